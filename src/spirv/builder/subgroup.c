/* Subgroup operations. */
#include "spirv/builder/floats.h"

/* `words` follow the scope. */
static vkmat_value emit_group_op(vkmat_builder *b, SpvOp op, SpvCapability capability,
                                 vkmat_ir_type type, const uint32_t *words, size_t count)
{
    if (vm_ir_is_storage_float(type.element))
        return vm_ir_invalid(b, "a subgroup operation does not take %s; cast it to f32 first",
                             vm_ir_describe(type).text);
    if (!vm_ir_need_version(b, "a subgroup operation", VKMAT_SPIRV(1, 3)))
        return VM_NO_VALUE;
    vm_ir_need(b, SpvCapabilityGroupNonUniform);
    vm_ir_need(b, capability);
    size_t start = b->sections[VM_IR_BODY].count;
    vkmat_value result = vm_ir_emit(b, op, type, VM_WORDS(vm_ir_literal(b, SpvScopeSubgroup)));
    vm_ir_extend(b, VM_IR_BODY, start, words, count);
    return result;
}

static vkmat_value reduce_or_scan(vkmat_builder *b, SpvOp op, vkmat_ir_span span, vkmat_value x)
{
    static const SpvGroupOperation spans[] = {
        SpvGroupOperationReduce, SpvGroupOperationInclusiveScan, SpvGroupOperationExclusiveScan};
    return emit_group_op(b, op, SpvCapabilityGroupNonUniformArithmetic, vkmat_ir_type_of(b, x),
                         VM_WORDS(spans[span], vm_ir_id(b, x)));
}

typedef struct extremum {
    bool minimum, nan_wins;
    vkmat_ir_span span;
} extremum;

/* Turns a float's bits into a signed integer of the same order, and back. */
static vkmat_value flip_negative(vkmat_builder *b, vkmat_value bits)
{
    int64_t top = (int64_t)vkmat_type_bits(vm_ir_element(b, bits)) - 1;
    vkmat_value sign = vm_ir_opk(b, SpvOpShiftRightArithmetic, bits, top);
    return vm_ir_op(b, SpvOpBitwiseXor, bits, vm_ir_opk(b, SpvOpShiftRightLogical, sign, 1));
}

/* The float instructions order neither NaN nor the zeros, so integers stand in. Both extreme
 * integers stand for a NaN: the one that wins, and the one that loses. */
static vkmat_value float_extremum(vkmat_builder *b, vkmat_value x, vkmat_value unused,
                                  const void *context)
{
    (void)unused;
    const extremum *how = context;
    vkmat_type given = vm_ir_element(b, x);
    vkmat_type wide = given == VKMAT_F64 ? VKMAT_F64 : VKMAT_F32;
    vkmat_ir_type type = vkmat_ir_scalar(vm_ir_integer(vkmat_type_bits(wide), true));
    vm_ir_format format = vm_ir_format_of(wide);
    uint64_t lowest = UINT64_C(1) << format.sign_bit;
    x = vkmat_ir_cast(b, x, wide, VKMAT_ROUND_TO_NEAREST_EVEN);
    vkmat_value key = flip_negative(b, vm_ir_retype(b, x, type));
    vkmat_value nan = vm_ir_constant(b, type, how->minimum == how->nan_wins ? lowest : ~lowest);
    key = reduce_or_scan(b, how->minimum ? SpvOpGroupNonUniformSMin : SpvOpGroupNonUniformSMax,
                         how->span, vm_ir_pick(b, vm_ir_is_nan(b, x), nan, key));
    /* The first lane gets the losing integer, and here only an infinity always loses. */
    if (how->nan_wins && how->span == VKMAT_IR_EXCLUSIVE_SCAN)
        key = vkmat_ir_combine(
            b, how->minimum ? VKMAT_RMW_MINS : VKMAT_RMW_MAXS, key,
            vm_ir_constant(b, type, how->minimum ? format.overflow : ~format.overflow));
    x = vm_ir_op1(b, SpvOpBitcast, wide, flip_negative(b, key));
    return vkmat_ir_cast(b, x, given, VKMAT_ROUND_TO_NEAREST_EVEN);
}

vkmat_value vkmat_ir_subgroup_combine(vkmat_builder *b, vkmat_rmw kind, vkmat_ir_span span,
                                      vkmat_value x)
{
    static const SpvOp ops[VKMAT_RMW_XORI + 1][2] = {
        [VKMAT_RMW_ADDF] = {SpvOpGroupNonUniformFAdd},
        [VKMAT_RMW_ADDI] = {SpvOpGroupNonUniformIAdd},
        [VKMAT_RMW_MULF] = {SpvOpGroupNonUniformFMul},
        [VKMAT_RMW_MULI] = {SpvOpGroupNonUniformIMul},
        [VKMAT_RMW_MAXS] = {SpvOpGroupNonUniformSMax},
        [VKMAT_RMW_MAXU] = {SpvOpGroupNonUniformUMax},
        [VKMAT_RMW_MINS] = {SpvOpGroupNonUniformSMin},
        [VKMAT_RMW_MINU] = {SpvOpGroupNonUniformUMin},
        [VKMAT_RMW_ANDI] = {SpvOpGroupNonUniformBitwiseAnd, SpvOpGroupNonUniformLogicalAnd},
        [VKMAT_RMW_ORI] = {SpvOpGroupNonUniformBitwiseOr, SpvOpGroupNonUniformLogicalOr},
        [VKMAT_RMW_XORI] = {SpvOpGroupNonUniformBitwiseXor, SpvOpGroupNonUniformLogicalXor}};
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    if (!vm_ir_check(b, "subgroup_combine", x, VM_IR_VALUE) ||
        !vm_ir_check_kind(b, "subgroup_combine", kind, type))
        return VM_NO_VALUE;
    if (kind == VKMAT_RMW_ASSIGN)
        return vm_ir_invalid(b, "subgroup_combine: a reduction takes every kind but assign");
    if ((unsigned)span > VKMAT_IR_EXCLUSIVE_SCAN)
        return vm_ir_invalid(b, "subgroup_combine: %d names no span", (int)span);
    SpvOp op = ops[kind][type.element == VKMAT_BOOL];
    if (op == SpvOpGroupNonUniformUMin || op == SpvOpGroupNonUniformUMax)
        x = vm_ir_retype(b, x, vm_ir_as_unsigned(type));
    if (op != SpvOpNop)
        return vm_ir_retype(b, reduce_or_scan(b, op, span, x), type);
    extremum how = {.minimum = kind == VKMAT_RMW_MINIMUMF || kind == VKMAT_RMW_MINNUMF,
                    .nan_wins = kind == VKMAT_RMW_MINIMUMF || kind == VKMAT_RMW_MAXIMUMF,
                    .span = span};
    return vm_ir_map(b, float_extremum, x, VM_NO_VALUE, &how);
}

vkmat_value vkmat_ir_subgroup_shuffle(vkmat_builder *b, vkmat_value x, vkmat_value lane)
{
    if (!vm_ir_check_pair(b, "subgroup_shuffle", x, x, false) ||
        !vm_ir_check_scalar(b, "subgroup_shuffle", "the lane", lane, VKMAT_U32))
        return VM_NO_VALUE;
    lane = vm_ir_retype(b, lane, vkmat_ir_scalar(VKMAT_U32));
    return emit_group_op(b, SpvOpGroupNonUniformShuffle, SpvCapabilityGroupNonUniformShuffle,
                         vkmat_ir_type_of(b, x), VM_WORDS(vm_ir_id(b, x), vm_ir_id(b, lane)));
}

vkmat_value vkmat_ir_subgroup_first(vkmat_builder *b, vkmat_value x)
{
    if (!vm_ir_check_pair(b, "subgroup_first", x, x, false))
        return VM_NO_VALUE;
    return emit_group_op(b, SpvOpGroupNonUniformBroadcastFirst, SpvCapabilityGroupNonUniformBallot,
                         vkmat_ir_type_of(b, x), VM_WORDS(vm_ir_id(b, x)));
}

vkmat_value vkmat_ir_subgroup_elect(vkmat_builder *b)
{
    if (!vm_ir_ok(b))
        return VM_NO_VALUE;
    return emit_group_op(b, SpvOpGroupNonUniformElect, SpvCapabilityGroupNonUniform,
                         vkmat_ir_scalar(VKMAT_BOOL), NULL, 0);
}

vkmat_value vkmat_ir_subgroup_ballot(vkmat_builder *b, vkmat_value condition)
{
    if (!vm_ir_check_scalar(b, "subgroup_ballot", "the condition", condition, VKMAT_BOOL))
        return VM_NO_VALUE;
    return emit_group_op(b, SpvOpGroupNonUniformBallot, SpvCapabilityGroupNonUniformBallot,
                         vkmat_ir_vector(VKMAT_U32, 4), VM_WORDS(vm_ir_id(b, condition)));
}
