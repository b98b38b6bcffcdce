/* The instructions of GLSL.std.450 and OpenCL.std, by name. */
#ifndef VM_SPIRV_BUILDER_EXTENDED_H
#define VM_SPIRV_BUILDER_EXTENDED_H

#include "spirv/builder/ir.h"

/* Checks operands against a signature (see extended.c), and gives the result's type. */
bool vm_ir_check_signature(vkmat_builder *b, const char *op, const char *signature,
                           const vkmat_value *operands, uint32_t count, vkmat_ir_type *result);

/* The instruction `name` of the environment's own set; `op` is what messages call it. */
vkmat_value vm_ir_instruction(vkmat_builder *b, const char *op, const char *name,
                              const vkmat_value *operands, uint32_t count);

#endif
