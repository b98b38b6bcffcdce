/* What an access to a buffer says of the other invocations that it is meant for. */
#include "interp/decode/decoder.h"
#include "spirv/grammar.h"

vm_level vm_level_of(vm_decoder *d, uint32_t scope_id)
{
    switch (vm_known_integer(d, scope_id)) {
    case SpvScopeInvocation:
        return VM_INVOCATION;
    case SpvScopeSubgroup:
        return VM_SUBGROUP;
    case SpvScopeWorkgroup:
        return VM_WORKGROUP;
    default:
        return VM_DEVICE;
    }
}

static bool says_coherent(const vm_decoder *d, uint32_t id, uint32_t member)
{
    return vm_decoration(d->module, id, member, SpvDecorationCoherent) ||
           vm_decoration(d->module, id, member, SpvDecorationVolatile);
}

/* Of the members that an access chain goes into. */
static bool passes_coherent_member(const vm_decoder *d, const vm_instruction *chain, uint32_t word)
{
    const vm_instruction *base = vm_definition(d->module, vm_word(chain, 3));
    uint32_t type = base ? vm_type_word(d, base->type_id, 3) : 0;
    for (; word < chain->word_count; word++) {
        uint64_t member = 0;
        if (vm_type_word(d, type, 0) == SpvOpTypeStruct &&
            vm_constant(d->module, chain->words[word], 0, &member) &&
            says_coherent(d, type, (uint32_t)member))
            return true;
        type = vm_type_word(d, type, 2 + (uint32_t)member);
    }
    return false;
}

/* A pointer that cannot be followed back to its block gets the benefit of the doubt. */
static bool is_coherent(const vm_decoder *d, const vm_instruction *at)
{
    for (int depth = 0; at && depth < VM_MAX_DEPTH; depth++) {
        if (says_coherent(d, at->result_id, VM_NO_MEMBER))
            return true;
        bool sideways = at->opcode == SpvOpPtrAccessChain;
        if (!sideways && at->opcode != SpvOpAccessChain && at->opcode != SpvOpInBoundsAccessChain) {
            uint32_t block = vm_type_word(d, at->type_id, 3);
            return !depth || (at->opcode != SpvOpVariable &&
                              !vm_decoration(d->module, block, VM_NO_MEMBER, SpvDecorationBlock));
        }
        if (passes_coherent_member(d, at, 4 + sideways))
            return true;
        at = vm_definition(d->module, vm_word(at, 3));
    }
    return true;
}

/* The grammar finds these in any instruction that accesses memory, whatever its extension. */
typedef struct operands {
    vm_decoder *d;
    bool coherent, non_private;
    vm_level scope;
} operands;

static void see_id(void *context, const vm_instruction *at, uint32_t word)
{
    operands *seen = context;
    const vm_instruction *value = vm_definition(seen->d->module, at->words[word]);
    if (value && vm_type_word(seen->d, value->type_id, 0) == SpvOpTypePointer)
        seen->coherent |= is_coherent(seen->d, value);
}

static void see_scope(void *context, const vm_instruction *at, uint32_t word)
{
    operands *seen = context;
    vm_level scope = vm_level_of(seen->d, at->words[word]);
    seen->scope = scope > seen->scope ? scope : seen->scope;
}

static void see_enumerant(void *context, const vm_instruction *at, const vm_record *record)
{
    (void)at;
    operands *seen = context;
    seen->non_private |= strstr(record->name, "NonPrivatePointer") != NULL;
}

static vm_sharing sharing_on_buffer(vm_decoder *d)
{
    const vm_model *model = &d->program->model;
    operands seen = {d};
    if (model->glsl) {
        vm_visit_operands(d->at, &(vm_visitor){.id = see_id, .context = &seen});
        return (vm_sharing){seen.coherent ? VM_DEVICE : VM_WORKGROUP};
    }
    if (!model->vulkan)
        return (vm_sharing){VM_DEVICE};
    vm_visit_operands(d->at, &(vm_visitor){NULL, see_scope, see_enumerant, &seen});
    return (vm_sharing){(uint8_t)seen.scope, !seen.non_private};
}

void vm_note_sharing(vm_decoder *d, uint32_t storage, bool atomic)
{
    if (d->origin >> VM_INSTRUCTION_BITS)
        vm_refuse(d, "after a module's first 2^21 instructions");
    if (atomic) /* unless it names a scope, which a cooperative vector's sum does not */
        d->program->sharing[d->origin] = (vm_sharing){VM_DEVICE};
    else if (storage != SpvStorageClassWorkgroup && storage != SpvStorageClassPushConstant)
        d->program->sharing[d->origin] = sharing_on_buffer(d);
}
