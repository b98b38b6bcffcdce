/* A validated module, indexed for the gate, reflection and the interpreter. */
#ifndef VM_SPIRV_MODULE_H
#define VM_SPIRV_MODULE_H

#include <vkmat/module.h>

typedef struct vm_instruction {
    const uint32_t *words; /* words[0] holds the opcode and the count */
    uint16_t opcode, word_count;
    uint32_t type_id, result_id; /* 0 when it has none */
} vm_instruction;

/* A descriptor that the entry point uses. Variables that alias one binding make one entry. */
typedef struct vm_descriptor {
    uint32_t set, binding;
    bool uniform; /* else a storage buffer */
    bool written;
} vm_descriptor;

/* Specializing rewrites the defaults of the OpSpecConstant instructions in a copy, so whoever reads
 * a module sees its final values, and a pipeline needs no specialization info. */
struct vkmat_module {
    uint32_t *words;
    size_t word_count;
    uint32_t version, id_bound;
    vkmat_environment environment;
    vm_instruction *instructions;
    size_t instruction_count;
    const vm_instruction **definitions; /* by id; NULL for an unused one */

    /* The chosen entry point. */
    uint32_t entry_id;
    const char *entry_name;
    uint32_t local_size[3];
    vm_descriptor *descriptors; /* by set, then binding */
    uint32_t descriptor_count;
    uint32_t push_size;
    bool needs_full_subgroups; /* it uses cooperative matrices */
};

/* Modules are shared by counting: vkmat_module_destroy drops one reference. */
vkmat_module *vm_module_retain(const vkmat_module *module);

/* "OpLoad" and so on, from the grammar. */
const char *vm_opcode_name(uint32_t opcode);
/* The name of an instruction of "GLSL.std.450" or "OpenCL.std"; NULL when unknown. */
const char *vm_extended_name(const char *set, uint32_t number);

/* vkmat_module_gate for a kernel that is to run at this subgroup size; 0 for the default. */
vkmat_status vm_gate(const vkmat_module *module, const vkmat_target *target,
                     uint32_t subgroup_size);

#endif
