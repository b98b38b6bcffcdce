/* Finding the files that a shader includes. */
#ifndef VM_GLSL_INCLUDES_H
#define VM_GLSL_INCLUDES_H

#include <glslang/Include/glslang_c_interface.h>
#include <vkmat/glsl.h>

/* The context of the callbacks. Starts zeroed, but for the options. */
typedef struct vm_includes {
    const vkmat_glsl_options *options;
    uint32_t count;
    bool out_of_memory;
    /* Why a file that is there was not included: glslang would only say that it is missing. */
    const char *refusal;
} vm_includes;

glsl_include_callbacks_t vm_include_callbacks(void);

/* The text after any UTF-8 byte order mark, which glslang takes for a token. */
const char *vm_without_mark(const char *text);

#endif
