/* Atomics and barriers. */
#include "interp/decode/decoder.h"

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

static void lower_atomic(vm_decoder *d, const atomic *row)
{
    vm_value pointer = vm_value_of(d, vm_operand_word(d, d->at->result_id ? 3 : 1));
    const vm_type_facts *facts = vm_facts(d, pointer.cursor.type);
    if (facts->scalars != 1)
        vm_refuse(d, "on a vector");
    vm_op op = vm_access_op(d, vm_run_atomic, pointer, vm_width_of(d, pointer.cursor.type));
    op.access.alignment = op.width / 8;
    op.kind = row->kind;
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

/* Under GLSL's memory model every control barrier orders shared memory, as GLSL's barrier() does.
 */
static void lower_barrier(vm_decoder *d, bool waits)
{
    uint32_t scope = waits ? vm_known_integer(d, vm_operand_word(d, 1)) : SpvScopeInvocation;
    uint32_t semantics = vm_known_integer(d, vm_operand_word(d, waits ? 3 : 2));
    if (waits && scope != SpvScopeWorkgroup && scope != SpvScopeSubgroup)
        vm_refuse(d, "at a scope other than Workgroup or Subgroup");
    bool fences = semantics & SpvMemorySemanticsWorkgroupMemoryMask || (waits && !d->strict_fences);
    vm_emit(d, (vm_op){vm_run_barrier, .kind = scope, .flags = fences ? VM_OP_FENCE : 0});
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
