/* Choosing the entry point, and finding its local size. */
#include "spirv/analysis.h"

#include <string.h>

/* Without a name: a compute entry point called "main", else the first compute one, else any. */
static int preference(const vm_instruction *entry, const char *name)
{
    bool computes =
        entry->words[1] == SpvExecutionModelGLCompute || entry->words[1] == SpvExecutionModelKernel;
    bool named = strcmp(vm_string_at(entry, 3), name ? name : "main") == 0;
    return name && !named ? 0 : 1 + named + 2 * computes;
}

static vkmat_status no_such_entry(const vkmat_module *module, const char *name)
{
    vm_text names = {0};
    for (size_t i = 0; i < module->first_function; i++)
        if (module->instructions[i].opcode == SpvOpEntryPoint)
            vm_text_append(&names, "%s\"%s\"", names.length ? ", " : "",
                           vm_string_at(&module->instructions[i], 3));
    vkmat_status status = vm_invalid("the module has no entry point \"%s\"; it has %s", name,
                                     names.length ? vm_text_chars(&names) : "none");
    vm_text_release(&names);
    return status;
}

/* 0, which the gate refuses, for a size that cannot be worked out. */
static uint32_t size_from(const vkmat_module *module, uint32_t id, uint32_t component)
{
    uint64_t size = 0;
    if (!vm_constant(module, id, component, &size))
        return 0;
    return size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
}

static void find_local_size(vkmat_module *module)
{
    uint32_t *size = module->local_size;
    size[0] = size[1] = size[2] = 1;
    /* Execution modes come before decorations, and the WorkgroupSize constant overrides them. */
    for (size_t i = 0; i < module->first_function; i++) {
        const vm_instruction *at = &module->instructions[i];
        bool is_mode = (at->opcode == SpvOpExecutionMode || at->opcode == SpvOpExecutionModeId) &&
                       at->words[1] == module->entry_id;
        bool is_constant = at->opcode == SpvOpDecorate && at->words[2] == SpvDecorationBuiltIn &&
                           vm_word(at, 3) == SpvBuiltInWorkgroupSize &&
                           vm_opcode(vm_definition(module, at->words[1])) != SpvOpVariable;
        for (uint32_t axis = 0; axis < 3; axis++) {
            if (is_mode && at->words[2] == SpvExecutionModeLocalSize)
                size[axis] = vm_word(at, 3 + axis);
            else if (is_mode && at->words[2] == SpvExecutionModeLocalSizeId)
                size[axis] = size_from(module, vm_word(at, 3 + axis), 0);
            else if (is_constant)
                size[axis] = size_from(module, at->words[1], axis);
        }
    }
}

vkmat_status vm_choose_entry(vkmat_module *module, const char *name)
{
    int best = 0;
    module->entry_name = "";
    for (size_t i = 0; i < module->first_function; i++) {
        const vm_instruction *entry = &module->instructions[i];
        if (entry->opcode == SpvOpEntryPoint && preference(entry, name) > best) {
            best = preference(entry, name);
            module->entry_model = entry->words[1];
            module->entry_id = entry->words[2];
            module->entry_name = vm_string_at(entry, 3);
        }
    }
    if (name && !best)
        return no_such_entry(module, name);
    find_local_size(module);
    return VKMAT_OK;
}
