/* What the writer and the reader of profiles share. */
#ifndef VM_TARGET_JSON_H
#define VM_TARGET_JSON_H

#include "target/target.h"

#define VM_PROFILE_FORMAT "vkmat-target"
enum { VM_PROFILE_VERSION = 1 };

/* Each is indexed by its enum, and ends with NULL. */
extern const char *const vm_environment_names[];
extern const char *const vm_device_kind_names[];
extern const char *const vm_scope_names[];

/* Messages start with `origin`. */
vkmat_status vm_target_parse(const char *origin, const char *json, size_t length,
                             vkmat_target **target);

#endif
