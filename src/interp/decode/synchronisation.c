/* Atomics and barriers. */
#include "interp/decode/decoder.h"

#include <stdlib.h>

typedef struct atomic {
    uint32_t opcode;
    uint32_t kind;
    uint32_t value_word; /* 0 when the value is 1, or plays no part */
    const char *function;
} atomic;

static const atomic atomics[] = {
    {SpvOpAtomicLoad, SpvOpAtomicLoad},
    {SpvOpAtomicStore, SpvOpAtomicExchange, 4},
    {SpvOpAtomicExchange, SpvOpAtomicExchange, 6},
    {SpvOpAtomicCompareExchange, SpvOpAtomicCompareExchange, 7},
    {SpvOpAtomicCompareExchangeWeak, SpvOpAtomicCompareExchange, 7},
    {SpvOpAtomicIIncrement, SpvOpIAdd},
    {SpvOpAtomicIDecrement, SpvOpISub},
    {SpvOpAtomicIAdd, SpvOpIAdd, 6},
    {SpvOpAtomicISub, SpvOpISub, 6},
    {SpvOpAtomicSMin, VM_KIND_SMIN, 6},
    {SpvOpAtomicUMin, VM_KIND_UMIN, 6},
    {SpvOpAtomicSMax, VM_KIND_SMAX, 6},
    {SpvOpAtomicUMax, VM_KIND_UMAX, 6},
    {SpvOpAtomicAnd, SpvOpBitwiseAnd, 6},
    {SpvOpAtomicOr, SpvOpBitwiseOr, 6},
    {SpvOpAtomicXor, SpvOpBitwiseXor, 6},
    {SpvOpAtomicFAddEXT, SpvOpFAdd, 6},
    {SpvOpAtomicFMinEXT, VM_KIND_FUNCTION, 6, "NMin"},
    {SpvOpAtomicFMaxEXT, VM_KIND_FUNCTION, 6, "NMax"},
};

enum {
    BOTH_WAYS = SpvMemorySemanticsAcquireReleaseMask | SpvMemorySemanticsSequentiallyConsistentMask,
    ACQUIRING = SpvMemorySemanticsAcquireMask | BOTH_WAYS,
    RELEASING = SpvMemorySemanticsReleaseMask | BOTH_WAYS,
    OF_BUFFERS = SpvMemorySemanticsUniformMemoryMask | SpvMemorySemanticsCrossWorkgroupMemoryMask,
};

static vm_semantics semantics_of(vm_decoder *d, vm_level scope, uint32_t mask)
{
    vm_model *model = &d->program->model;
    uint8_t classes = (mask & SpvMemorySemanticsWorkgroupMemoryMask ? 1 << VM_SHARED : 0) |
                      (mask & OF_BUFFERS ? 1 << VM_BUFFERS : 0);
    if (mask & OF_BUFFERS && mask & SpvMemorySemanticsMakeAvailableMask && scope > model->available)
        model->available = scope;
    if (mask & OF_BUFFERS && mask & SpvMemorySemanticsMakeVisibleMask && scope > model->visible)
        model->visible = scope;
    return (vm_semantics){(uint8_t)scope, mask & ACQUIRING ? classes : 0,
                          mask & RELEASING ? classes : 0};
}

/* Outside the Vulkan memory model an atomic orders its own class without naming it. */
static vm_semantics atomic_semantics(vm_decoder *d, uint32_t pointer_word, uint32_t storage)
{
    vm_model *model = &d->program->model;
    uint32_t mask = vm_known_integer(d, vm_operand_word(d, pointer_word + 2));
    if (!model->vulkan)
        mask |= storage == SpvStorageClassWorkgroup ? SpvMemorySemanticsWorkgroupMemoryMask
                                                    : OF_BUFFERS;
    vm_semantics semantics =
        semantics_of(d, vm_level_of(d, vm_operand_word(d, pointer_word + 1)), mask);
    semantics.replaces = d->at->opcode == SpvOpAtomicStore;
    model->has_ordered_atomics |= semantics.acquires || semantics.releases;
    d->program->sharing[d->origin] = (vm_sharing){semantics.scope};
    return semantics;
}

static void lower_atomic(vm_decoder *d, const atomic *row)
{
    uint32_t pointer_word = d->at->result_id ? 3 : 1;
    vm_value pointer = vm_value_of(d, vm_operand_word(d, pointer_word));
    const vm_type_facts *facts = vm_facts(d, pointer.cursor.type);
    if (facts->scalars != 1)
        vm_refuse(d, "on a vector");
    vm_op op = vm_access_op(d, vm_run_atomic, pointer, vm_width_of(d, pointer.cursor.type));
    op.access.alignment = op.width / 8;
    op.kind = row->kind;
    op.semantics = atomic_semantics(d, pointer_word, vm_storage_of(d, pointer));
    op.function = row->function ? vm_function_named(row->function) : NULL;
    op.type = facts->element;
    op.flags |= vm_float_op(d, op.kind, op.type).flags;
    vm_slot value = row->value_word ? vm_scalar_operand(d, row->value_word) : vm_literal(d, 1);
    vm_slot comparator =
        row->kind == SpvOpAtomicCompareExchange ? vm_scalar_operand(d, 8) : VM_ZERO;
    vm_slot old = vm_temporary(d);
    vm_inputs(d, pointer);
    vm_input(d, value);
    vm_input(d, comparator);
    vm_output(d, old);
    vm_emit(d, op);
    if (d->at->result_id)
        vm_define_scalar(d, old);
}

/* An atomicAdd whose result is dropped tells its lane nothing of who came before it. */
void vm_find_listeners(vm_decoder *d)
{
    vm_program *program = d->program;
    bool *used = calloc((size_t)d->temporary_count + 1, sizeof *used);
    if (!used) {
        d->status = vm_out_of_memory();
        return;
    }
    for (const vm_op *op = program->ops; op < program->ops + d->op_count; op++)
        for (uint32_t i = op->operands; i < op->operands + op->inputs; i++)
            if (program->operands[i] < d->temporary_count)
                used[program->operands[i]] = true;
    for (vm_op *op = program->ops; op < program->ops + d->op_count; op++) {
        if (op->run == vm_run_atomic &&
            (op->semantics.acquires || used[program->operands[op->operands + op->inputs]])) {
            op->flags |= VM_OP_LISTENS;
            program->model.listens = true;
        }
    }
    free(used);
}

static void lower_barrier(vm_decoder *d, bool waits)
{
    uint32_t scope = waits ? vm_known_integer(d, vm_operand_word(d, 1)) : SpvScopeInvocation;
    vm_level reach = vm_level_of(d, vm_operand_word(d, 1 + waits));
    uint32_t mask = vm_known_integer(d, vm_operand_word(d, 2 + waits));
    if (waits && scope != SpvScopeWorkgroup && scope != SpvScopeSubgroup)
        vm_refuse(d, "at a scope other than Workgroup or Subgroup");
    /* Early compilers named the memory and no order. */
    if (!d->program->model.vulkan && !(mask & (ACQUIRING | RELEASING)))
        mask |= BOTH_WAYS;
    vm_emit(d, (vm_op){vm_run_barrier, .kind = scope, .semantics = semantics_of(d, reach, mask)});
}

bool vm_lower_synchronisation(vm_decoder *d)
{
    if (d->at->opcode == SpvOpControlBarrier || d->at->opcode == SpvOpMemoryBarrier) {
        lower_barrier(d, d->at->opcode == SpvOpControlBarrier);
        return true;
    }
    for (size_t i = 0; i < VM_COUNT(atomics); i++) {
        if (atomics[i].opcode == d->at->opcode) {
            lower_atomic(d, &atomics[i]);
            return true;
        }
    }
    return false;
}
