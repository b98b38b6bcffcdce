/* Small modules and targets for the tests. Each function fails the test rather than return. */
#ifndef TESTS_MODULES_SOURCES_H
#define TESTS_MODULES_SOURCES_H

#include "support/support.h"
#include "target/target.h"

#include <vkmat/glsl.h>

#define ENABLE(extension) "#extension GL_" #extension " : enable\n"

/* GLSL after a #version line and the extensions that the tests use, for SPIR-V 1.`minor`. */
vkmat_module *compile(const char *source, uint32_t minor);
/* A file of tests/modules/shaders: GLSL for the lowest version that will do, or assembly. */
vkmat_module *load_shader(const char *name);

/* What goes into a Shader module whose entry point is %main, with a local size of 1. It declares
 * %void, %bool, %u32, %f32 and the constants %c0 to %c4 itself. */
typedef struct assembly_parts {
    uint32_t minor;
    const char *capabilities, *modes, *decorations, *declarations, *body;
} assembly_parts;
vkmat_module *assemble(assembly_parts parts);

/* Takes over `module`, and gives its specialization constants 0, 1, ... these values. */
vkmat_module *specialize(vkmat_module *module, const int32_t *values, uint32_t count);

/* Vulkan 1.4 with every feature, large limits, subgroups of 8 to 64 (32 by default), no tuples. */
vkmat_target generous_target(void);

#define assert_gate_refuses(module, target, words)                                                 \
    assert_refused(vkmat_module_gate((module), (target)), VKMAT_ERROR_UNSUPPORTED, (words))
/* Of the latest refusal. */
void assert_message_has(const char *words);

#endif
