/* Compiling GLSL compute shaders. This is a library of its own, vkmat_glsl, so that a program that
 * does not need glslang does not load it. */
#ifndef VKMAT_GLSL_H
#define VKMAT_GLSL_H

#include <vkmat/module.h>

typedef struct vkmat_glsl_options {
    size_t struct_size;
    /* Of the source, for messages and line information. #include "FILE" looks beside the file that
     * says it, and then in the include folders; #include <FILE> only in those. */
    const char *path;
    const char *const *include_folders;
    const char *const *defines; /* each "NAME", which is 1, or "NAME=VALUE" */
    uint32_t include_folder_count, define_count;
    uint32_t spirv; /* the VKMAT_SPIRV version to emit; default: the lowest that will do */
    uint32_t reserved;
} vkmat_glsl_options;
#define VKMAT_GLSL_OPTIONS(...)                                                                    \
    {                                                                                              \
        .struct_size = sizeof(vkmat_glsl_options), __VA_ARGS__                                     \
    }

/* The module is validated, is not optimised, and knows the source line of each instruction. A
 * refusal's message has the compiler's errors, as FILE:LINE: TEXT. `options` may be NULL. */
VKMAT_API vkmat_status vkmat_module_from_glsl(const char *source, const vkmat_glsl_options *options,
                                              vkmat_module **module);

#endif
