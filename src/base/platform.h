/* Everything that the library needs from the operating system beyond ISO C. Paths and
 * variables go through here too, since ISO C's calls do not take UTF-8 on Windows. */
#ifndef VM_BASE_PLATFORM_H
#define VM_BASE_PLATFORM_H

#include "base/status.h"

#include <stdio.h>

typedef struct vm_mutex vm_mutex;
vkmat_status vm_mutex_create(vm_mutex **mutex);
void vm_mutex_destroy(vm_mutex *mutex);
void vm_mutex_lock(vm_mutex *mutex);
void vm_mutex_unlock(vm_mutex *mutex);

/* One lock for the whole process, for set-up that happens once. */
void vm_process_lock(void);
void vm_process_unlock(void);

/* A number that is different in the child of any later fork. */
unsigned vm_fork_generation(void);

/* A monotonic clock. */
double vm_seconds(void);

/* An environment variable's value, to be freed, or NULL if it is not set. */
vkmat_status vm_environment(const char *name, char **value);

/* As fopen, errno included. */
FILE *vm_file_open(const char *path, const char *mode);
void vm_file_remove(const char *path);

/* The path of `name` in the user's cache folder, to be freed. The folder may not exist yet. */
vkmat_status vm_cache_path(const char *name, char **path);

/* Writes the file whole or not at all, creating its folders. */
vkmat_status vm_file_replace(const char *path, const void *data, size_t size);

/* Runs `update` while no other process is in an update of the same path. */
vkmat_status vm_file_locked(const char *path, vkmat_status (*update)(void *), void *context);

#endif
