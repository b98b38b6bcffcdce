/* Targets: a device as plain data. The gate, the planner and the generators see only this.
 *
 * Features, extensions and limits go by their Vulkan names ("shaderFloat64",
 * "VK_KHR_spirv_1_4", "maxStorageBufferRange"). Any number of threads may read a target. */
#ifndef VKMAT_TARGET_H
#define VKMAT_TARGET_H

#include <vkmat/core.h>

typedef enum vkmat_device_kind {
    VKMAT_DEVICE_OTHER = 0,
    VKMAT_DEVICE_INTEGRATED = 1,
    VKMAT_DEVICE_DISCRETE = 2,
    VKMAT_DEVICE_VIRTUAL = 3,
    VKMAT_DEVICE_SOFTWARE = 4,
} vkmat_device_kind;

typedef enum vkmat_scope {
    VKMAT_SCOPE_SUBGROUP = 0,
    VKMAT_SCOPE_WORKGROUP = 1,
} vkmat_scope;

/* One cooperative-matrix multiply-add that a device lists: result = A (m x k) B (k x n) + C. */
typedef struct vkmat_tuple {
    uint32_t m, n, k;
    vkmat_type a, b, c, result;
    vkmat_scope scope;
    uint32_t saturating;
    uint32_t flexible;    /* m, n and k are granularities: any multiple will do */
    uint32_t invocations; /* workgroup scope: the workgroup size that it needs */
} vkmat_tuple;

/* A built-in profile by name, or else a file written by `vkmat-run probe --json`. */
VKMAT_API vkmat_status vkmat_target_load(const char *name_or_path, vkmat_target **target);
/* The built-in profiles' names; NULL past the last. */
VKMAT_API const char *vkmat_target_builtin(uint32_t index);
VKMAT_API vkmat_status vkmat_target_from_json(const char *json, vkmat_target **target);
/* Release the text with vkmat_free. */
VKMAT_API vkmat_status vkmat_target_to_json(const vkmat_target *target, char **json);
VKMAT_API vkmat_status vkmat_target_copy(const vkmat_target *target, vkmat_target **copy);
VKMAT_API void vkmat_target_destroy(vkmat_target *target);

/* Narrowing. `features` is a comma-separated list of Vulkan names or short ones ("coopmat", "f16",
 * "f64", "int8", ...). `limits` is a comma-separated list of NAME=VALUE; none can be loosened. */
VKMAT_API vkmat_status vkmat_target_disable(vkmat_target *target, const char *features);
VKMAT_API vkmat_status vkmat_target_restrict(vkmat_target *target, const char *limits);
/* Emit exactly this VKMAT_SPIRV version, and accept nothing newer. */
VKMAT_API vkmat_status vkmat_target_set_spirv(vkmat_target *target, uint32_t version);

VKMAT_API const char *vkmat_target_name(const vkmat_target *target);
VKMAT_API vkmat_device_kind vkmat_target_kind(const vkmat_target *target);
VKMAT_API uint32_t vkmat_target_spirv(const vkmat_target *target);
/* Also answers for the capabilities "Matrix", "Shader" and "Kernel". False for an unknown name. */
VKMAT_API bool vkmat_target_has(const vkmat_target *target, const char *feature);
VKMAT_API vkmat_status vkmat_target_limit(const vkmat_target *target, const char *name,
                                          uint64_t *value);
/* NULL past the last. Valid until the target is changed or destroyed. */
VKMAT_API const vkmat_tuple *vkmat_target_tuple(const vkmat_target *target, uint32_t index);

#endif
