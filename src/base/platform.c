#ifndef _WIN32
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#endif

#include "base/platform.h"

#include "base/array.h"
#include "utf8/utf8.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32

struct vm_mutex {
    SRWLOCK handle;
};
static const vm_mutex unlocked = {SRWLOCK_INIT};
static vm_mutex process_mutex = {SRWLOCK_INIT};

static const char home_variable[] = "LOCALAPPDATA";
static const char cache_in_home[] = "";

void vm_mutex_destroy(vm_mutex *mutex)
{
    free(mutex);
}

void vm_mutex_lock(vm_mutex *mutex)
{
    AcquireSRWLockExclusive(&mutex->handle);
}

void vm_mutex_unlock(vm_mutex *mutex)
{
    ReleaseSRWLockExclusive(&mutex->handle);
}

double vm_seconds(void)
{
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

unsigned vm_fork_generation(void)
{
    return 0;
}

static unsigned long process_id(void)
{
    return GetCurrentProcessId();
}

static bool run_locked(const char *path, vkmat_status (*update)(void *), void *context,
                       vkmat_status *status)
{
    HANDLE file = utf8_create_file(path, GENERIC_WRITE, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    bool locked =
        LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &(OVERLAPPED){0}) || utf8_win32_failed();
    if (locked) {
        *status = update(context);
        /* Closing frees the lock only when the system gets round to it. */
        UnlockFileEx(file, 0, 1, 0, &(OVERLAPPED){0});
    }
    CloseHandle(file);
    return locked;
}

#else

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

struct vm_mutex {
    pthread_mutex_t handle;
};
static const vm_mutex unlocked = {PTHREAD_MUTEX_INITIALIZER};
static vm_mutex process_mutex = {PTHREAD_MUTEX_INITIALIZER};

static const char home_variable[] = "HOME";
#ifdef __APPLE__
static const char cache_in_home[] = "/Library/Caches";
#else
static const char cache_in_home[] = "/.cache";
#endif

void vm_mutex_destroy(vm_mutex *mutex)
{
    if (mutex)
        pthread_mutex_destroy(&mutex->handle);
    free(mutex);
}

void vm_mutex_lock(vm_mutex *mutex)
{
    pthread_mutex_lock(&mutex->handle);
}

void vm_mutex_unlock(vm_mutex *mutex)
{
    pthread_mutex_unlock(&mutex->handle);
}

double vm_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static atomic_uint forks;

static void count_fork(void)
{
    atomic_fetch_add(&forks, 1);
}

static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, count_fork);
}

/* Every call on a device asks, and getpid would be a system call. */
unsigned vm_fork_generation(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, watch_forks);
    return atomic_load_explicit(&forks, memory_order_relaxed);
}

static unsigned long process_id(void)
{
    return (unsigned long)getpid();
}

/* flock, unlike fcntl's locks, also keeps two threads of one process apart. */
static bool run_locked(const char *path, vkmat_status (*update)(void *), void *context,
                       vkmat_status *status)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    int result = 0;
    do
        result = flock(file, LOCK_EX);
    while (result != 0 && errno == EINTR);
    if (result == 0)
        *status = update(context);
    close(file);
    return result == 0;
}

#endif

vkmat_status vm_mutex_create(vm_mutex **mutex)
{
    vm_mutex *created = malloc(sizeof *created);
    if (!created)
        return vm_out_of_memory();
    *created = unlocked;
    *mutex = created;
    return VKMAT_OK;
}

void vm_process_lock(void)
{
    vm_mutex_lock(&process_mutex);
}

void vm_process_unlock(void)
{
    vm_mutex_unlock(&process_mutex);
}

vkmat_status vm_environment(const char *name, char **value)
{
    if (utf8_getenv(name, value))
        return VKMAT_OK;
    return errno == EILSEQ ? vm_invalid("the variable %s is not valid Unicode", name)
                           : vm_out_of_memory();
}

/* Leaves `path` alone if the variable names no folder. */
static vkmat_status path_under(const char *variable, const char *cache, const char *name,
                               char **path)
{
    char *folder = NULL;
    VM_TRY(vm_environment(variable, &folder));
    vkmat_status status = VKMAT_OK;
    if (folder && *folder) {
        vm_text text = {0};
        vm_text_append(&text, "%s%s/vkmat/%s", folder, cache, name);
        status = vm_text_take(&text, path);
    }
    free(folder);
    return status;
}

vkmat_status vm_cache_path(const char *name, char **path)
{
    *path = NULL;
    VM_TRY(path_under("XDG_CACHE_HOME", "", name, path));
    if (!*path)
        VM_TRY(path_under(home_variable, cache_in_home, name, path));
    if (!*path)
        return vm_fail(VKMAT_ERROR_IO, "there is no cache folder: set XDG_CACHE_HOME or %s",
                       home_variable);
    return VKMAT_OK;
}

FILE *vm_file_open(const char *path, const char *mode)
{
    return utf8_fopen(path, mode);
}

void vm_file_remove(const char *path)
{
    (void)utf8_remove(path);
}

/* The name of a file beside `path`, whose folders are made. A folder that cannot be made shows when
 * the file is opened. */
static vkmat_status prepare_sibling(const char *path, const char *suffix, char **sibling)
{
    vm_text text = {0};
    vm_text_append(&text, "%s%s", path, suffix);
    VM_TRY(vm_text_take(&text, sibling));
    for (char *end = *sibling + 1; (end = strpbrk(end, UTF8_SEPARATORS)); end++) {
        char separator = *end;
        *end = '\0';
        (void)utf8_mkdir(*sibling);
        *end = separator;
    }
    return VKMAT_OK;
}

static bool write_file(const char *path, const void *data, size_t size)
{
    FILE *file = vm_file_open(path, "wb");
    if (!file)
        return false;
    bool written = fwrite(data, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

vkmat_status vm_file_replace(const char *path, const void *data, size_t size)
{
    static atomic_uint serial;
    char suffix[48];
    snprintf(suffix, sizeof suffix, ".%lu-%u.part", process_id(), atomic_fetch_add(&serial, 1));
    char *part = NULL;
    VM_TRY(prepare_sibling(path, suffix, &part));
    vkmat_status status = VKMAT_OK;
    if (!write_file(part, data, size) || !utf8_rename(part, path)) {
        status = vm_fail(VKMAT_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
        vm_file_remove(part);
    }
    free(part);
    return status;
}

vkmat_status vm_file_locked(const char *path, vkmat_status (*update)(void *), void *context)
{
    char *lock = NULL;
    VM_TRY(prepare_sibling(path, ".lock", &lock));
    vkmat_status status = VKMAT_OK;
    if (!run_locked(lock, update, context, &status))
        status = vm_fail(VKMAT_ERROR_IO, "cannot lock %s: %s", lock, strerror(errno));
    free(lock);
    return status;
}
