/* The elementwise integer instructions of GLSL.std.450 and OpenCL.std. */
#include "interp/decode/extended.h"

/* With a second kind, that then takes the third operand. */
static vm_slot integer(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot result = vm_integer(d, c->kind, c->width, c->x[0], c->x[1]);
    return c->second_kind ? vm_integer(d, c->second_kind, c->width, result, c->x[2]) : result;
}

static vm_slot signed_absolute(vm_decoder *d, const vm_scalar_call *c)
{
    return vm_integer(d, VM_KIND_SMAX, c->width, c->x[0],
                      vm_integer(d, SpvOpISub, c->width, VM_ZERO, c->x[0]));
}

static vm_slot signed_sign(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot raised = vm_integer_with(d, VM_KIND_SMAX, c->width, c->x[0], vm_ones(c->width));
    return vm_integer_with(d, VM_KIND_SMIN, c->width, raised, 1);
}

static vm_slot sign_bits(vm_decoder *d, uint32_t width, vm_slot x)
{
    return vm_integer_with(d, SpvOpShiftRightArithmetic, width, x, width - 1);
}

static vm_slot signed_highest_bit(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot signs = sign_bits(d, c->width, c->x[0]);
    return vm_integer(d, VM_KIND_HIGHEST_BIT, c->width,
                      vm_integer(d, SpvOpBitwiseXor, c->width, c->x[0], signs), VM_ZERO);
}

static vm_slot leading_zeros(vm_decoder *d, const vm_scalar_call *c)
{
    return vm_integer(d, SpvOpISub, c->width, vm_literal(d, c->width - 1), integer(d, c));
}

static vm_slot trailing_zeros(vm_decoder *d, const vm_scalar_call *c)
{
    return vm_integer_with(d, VM_KIND_UMIN, c->width, integer(d, c), c->width);
}

/* The kinds are those of the maximum and the minimum. */
static vm_slot difference(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot least = vm_integer(d, c->second_kind, c->width, c->x[0], c->x[1]);
    return vm_integer(d, SpvOpISub, c->width, vm_integer(d, c->kind, c->width, c->x[0], c->x[1]),
                      least);
}

/* Half the sum, without overflow. The first kind shifts; the second subtracts to round up. */
static vm_slot halved_sum(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot differing = vm_integer(d, SpvOpBitwiseXor, c->width, c->x[0], c->x[1]);
    vm_slot base = vm_integer(d, c->second_kind == SpvOpISub ? SpvOpBitwiseOr : SpvOpBitwiseAnd,
                              c->width, c->x[0], c->x[1]);
    return vm_integer(d, c->second_kind, c->width, base,
                      vm_integer_with(d, c->kind, c->width, differing, 1));
}

static vm_slot rotate(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot left = vm_integer_with(d, SpvOpUMod, 64, c->x[1], c->width);
    vm_slot right =
        vm_integer_with(d, SpvOpUMod, 64, vm_integer(d, SpvOpISub, 64, VM_ZERO, left), c->width);
    vm_slot high = vm_integer(d, SpvOpShiftLeftLogical, c->width, c->x[0], left);
    return vm_integer(d, SpvOpBitwiseOr, c->width, high,
                      vm_integer(d, SpvOpShiftRightLogical, c->width, c->x[0], right));
}

/* The sum is made at twice the width. It fits if its high half only extends its low half. */
static vm_slot saturated_multiply_add(vm_decoder *d, const vm_scalar_call *c)
{
    uint32_t width = c->width;
    bool is_signed = c->kind == VM_KIND_SMUL_HIGH;
    vm_slot low =
        vm_integer(d, SpvOpIAdd, width, vm_integer(d, SpvOpIMul, width, c->x[0], c->x[1]), c->x[2]);
    vm_slot carry = vm_integer(d, SpvOpULessThan, width, low, c->x[2]);
    vm_slot high = vm_integer(d, SpvOpIAdd, width, integer(d, c), carry);
    vm_slot extension = VM_ZERO, limit = vm_literal(d, vm_ones(width) >> is_signed);
    if (is_signed) {
        high = vm_integer(d, SpvOpIAdd, width, high, sign_bits(d, width, c->x[2]));
        extension = sign_bits(d, width, low);
        limit = vm_integer(d, SpvOpBitwiseXor, width, limit, sign_bits(d, width, high));
    }
    return vm_select(d, c->result, vm_integer(d, SpvOpIEqual, width, high, extension), low, limit);
}

static vm_slot upsample(vm_decoder *d, const vm_scalar_call *c)
{
    return vm_integer(d, SpvOpBitwiseOr, 64, c->x[1],
                      vm_integer_with(d, SpvOpShiftLeftLogical, 64, c->x[0], c->width));
}

static vm_slot select_bits(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot differing = vm_integer(d, SpvOpBitwiseXor, c->width, c->x[0], c->x[1]);
    return vm_integer(d, SpvOpBitwiseXor, c->width, c->x[0],
                      vm_integer(d, SpvOpBitwiseAnd, c->width, differing, c->x[2]));
}

/* A vector's components go by their sign bits. */
static vm_slot select_whole(vm_decoder *d, const vm_scalar_call *c)
{
    vm_slot chosen =
        vm_integer(d, c->is_vector ? SpvOpSLessThan : SpvOpINotEqual, c->width, c->x[2], VM_ZERO);
    return vm_select(d, c->result, chosen, c->x[1], c->x[0]);
}

const vm_extended_row vm_integer_rows[] = {
    {"SAbs", "s_abs", signed_absolute},
    {"", "u_abs", integer, SpvOpUConvert},
    {"SSign", "", signed_sign},
    {"SMin", "s_min", integer, VM_KIND_SMIN},
    {"SMax", "s_max", integer, VM_KIND_SMAX},
    {"UMin", "u_min", integer, VM_KIND_UMIN},
    {"UMax", "u_max", integer, VM_KIND_UMAX},
    {"SClamp", "s_clamp", integer, VM_KIND_SMAX, VM_KIND_SMIN},
    {"UClamp", "u_clamp", integer, VM_KIND_UMAX, VM_KIND_UMIN},
    {"FindILsb", "", integer, VM_KIND_LOWEST_BIT},
    {"FindUMsb", "", integer, VM_KIND_HIGHEST_BIT},
    {"FindSMsb", "", signed_highest_bit},
    {"", "clz", leading_zeros, VM_KIND_HIGHEST_BIT},
    {"", "ctz", trailing_zeros, VM_KIND_LOWEST_BIT},
    {"", "popcount", integer, SpvOpBitCount},
    {"", "s_add_sat", integer, VM_KIND_SADD_SATURATED},
    {"", "u_add_sat", integer, VM_KIND_UADD_SATURATED},
    {"", "s_sub_sat", integer, VM_KIND_SSUB_SATURATED},
    {"", "u_sub_sat", integer, VM_KIND_USUB_SATURATED},
    {"", "s_mul_hi", integer, VM_KIND_SMUL_HIGH},
    {"", "u_mul_hi", integer, VM_KIND_UMUL_HIGH},
    {"", "s_mad_hi", integer, VM_KIND_SMUL_HIGH, SpvOpIAdd},
    {"", "u_mad_hi", integer, VM_KIND_UMUL_HIGH, SpvOpIAdd},
    {"", "s_mad_sat", saturated_multiply_add, VM_KIND_SMUL_HIGH},
    {"", "u_mad_sat", saturated_multiply_add, VM_KIND_UMUL_HIGH},
    {"", "s_mul24", integer, SpvOpIMul},
    {"", "u_mul24", integer, SpvOpIMul},
    {"", "s_mad24", integer, SpvOpIMul, SpvOpIAdd},
    {"", "u_mad24", integer, SpvOpIMul, SpvOpIAdd},
    {"", "s_abs_diff", difference, VM_KIND_SMAX, VM_KIND_SMIN},
    {"", "u_abs_diff", difference, VM_KIND_UMAX, VM_KIND_UMIN},
    {"", "s_hadd", halved_sum, SpvOpShiftRightArithmetic, SpvOpIAdd},
    {"", "u_hadd", halved_sum, SpvOpShiftRightLogical, SpvOpIAdd},
    {"", "s_rhadd", halved_sum, SpvOpShiftRightArithmetic, SpvOpISub},
    {"", "u_rhadd", halved_sum, SpvOpShiftRightLogical, SpvOpISub},
    {"", "rotate", rotate},
    {"", "s_upsample", upsample},
    {"", "u_upsample", upsample},
    {"", "bitselect", select_bits},
    {"", "select", select_whole},
    {0},
};
