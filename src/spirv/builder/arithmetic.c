/* Unary, binary and ternary arithmetic. */
#include "spirv/builder/floats.h"

#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/OpenCL.std.h>
#include <string.h>

/* An operation's instruction for each class of type; OpNop where it has none. */
typedef struct operation {
    const char *name;
    SpvOp on_floats, on_integers, on_bools;
    bool takes_coop;
} operation;

static const operation unary_ops[] = {
    [VKMAT_IR_NEG] = {"neg", SpvOpFNegate, SpvOpSNegate, SpvOpNop, true},
    [VKMAT_IR_NOT] = {"not", SpvOpNop, SpvOpNot, SpvOpLogicalNot},
    [VKMAT_IR_BIT_COUNT] = {"bit_count", SpvOpNop, SpvOpBitCount},
    [VKMAT_IR_IS_NAN] = {"is_nan", SpvOpIsNan},
    [VKMAT_IR_IS_INF] = {"is_inf", SpvOpIsInf},
};

static const operation binary_ops[] = {
    [VKMAT_IR_ADD] = {"add", SpvOpFAdd, SpvOpIAdd, SpvOpNop, true},
    [VKMAT_IR_SUB] = {"sub", SpvOpFSub, SpvOpISub, SpvOpNop, true},
    [VKMAT_IR_MUL] = {"mul", SpvOpFMul, SpvOpIMul, SpvOpNop, true},
    [VKMAT_IR_DIVF] = {"divf", SpvOpFDiv, SpvOpNop, SpvOpNop, true},
    [VKMAT_IR_DIVS] = {"divs", SpvOpNop, SpvOpSDiv, SpvOpNop, true},
    [VKMAT_IR_DIVU] = {"divu", SpvOpNop, SpvOpUDiv, SpvOpNop, true},
    [VKMAT_IR_REMF] = {"remf", SpvOpFRem},
    [VKMAT_IR_REMS] = {"rems", SpvOpNop, SpvOpSRem},
    [VKMAT_IR_REMU] = {"remu", SpvOpNop, SpvOpUMod},
    [VKMAT_IR_AND] = {"and", SpvOpNop, SpvOpBitwiseAnd, SpvOpLogicalAnd},
    [VKMAT_IR_OR] = {"or", SpvOpNop, SpvOpBitwiseOr, SpvOpLogicalOr},
    [VKMAT_IR_XOR] = {"xor", SpvOpNop, SpvOpBitwiseXor, SpvOpLogicalNotEqual},
    [VKMAT_IR_SHL] = {"shl", SpvOpNop, SpvOpShiftLeftLogical},
    [VKMAT_IR_SHRS] = {"shrs", SpvOpNop, SpvOpShiftRightArithmetic},
    [VKMAT_IR_SHRU] = {"shru", SpvOpNop, SpvOpShiftRightLogical},
};

/* OpNop, and an error, for a type that the operation does not take. */
static SpvOp choose(vkmat_builder *b, const operation *row, vkmat_ir_type type)
{
    SpvOp op = SpvOpNop;
    if (vm_ir_is_ieee(type.element))
        op = row->on_floats;
    else if (vm_type_is_integer(type.element))
        op = row->on_integers;
    else if (type.element == VKMAT_BOOL)
        op = row->on_bools;
    if (op != SpvOpNop && (vm_ir_is_plain(type) || (vm_ir_is_coop(type) && row->takes_coop)))
        return op;
    bool needs_cast = row->on_floats != SpvOpNop && vm_ir_is_storage_float(type.element);
    vm_ir_invalid(b, "%s: does not take %s%s", row->name, vm_ir_describe(type).text,
                  needs_cast ? "; cast it to f32 first" : "");
    return SpvOpNop;
}

bool vm_ir_check_pair(vkmat_builder *b, const char *op, vkmat_value x, vkmat_value y, bool coop)
{
    if (!vm_ir_check_values(b, op, VM_VALUES(x, y)))
        return false;
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    if (!vm_ir_same_type(type, vkmat_ir_type_of(b, y)))
        vm_ir_invalid(b, "%s: the operands differ: %s and %s", op, vm_ir_describe(type).text,
                      vm_ir_describe_value(b, y).text);
    else if (!vm_ir_is_plain(type) && !(coop && vm_ir_is_coop(type)))
        vm_ir_invalid(b, "%s: does not take %s", op, vm_ir_describe(type).text);
    return vm_ir_ok(b);
}

void vkmat_ir_set_overflow(vkmat_builder *b, uint32_t flags)
{
    if (flags & ~(uint32_t)(VKMAT_IR_NSW | VKMAT_IR_NUW))
        vm_ir_invalid(b, "set_overflow: 0x%x holds an unknown flag", flags);
    else if (b)
        b->overflow = flags;
}

static void promise_no_wrap(vkmat_builder *b, SpvOp op, vkmat_value result)
{
    bool can_wrap = op == SpvOpIAdd || op == SpvOpISub || op == SpvOpIMul ||
                    op == SpvOpShiftLeftLogical || op == SpvOpSNegate;
    uint32_t flags = op == SpvOpSNegate ? b->overflow & VKMAT_IR_NSW : b->overflow;
    if (!can_wrap || !flags)
        return;
    /* No Vulkan device lists the extension, and without the promise the result merely wraps. */
    if (b->has_target && !b->opencl && b->version < VKMAT_SPIRV(1, 4))
        return;
    if (!b->version_is_fixed && !b->opencl)
        vm_ir_need_version(b, "nsw or nuw", VKMAT_SPIRV(1, 4));
    b->has_wrap_decorations = true;
    if (flags & VKMAT_IR_NSW)
        vm_ir_decorate(b, VM_WORDS(vm_ir_id(b, result), SpvDecorationNoSignedWrap));
    if (flags & VKMAT_IR_NUW)
        vm_ir_decorate(b, VM_WORDS(vm_ir_id(b, result), SpvDecorationNoUnsignedWrap));
}

static vkmat_value apply_flagged(vkmat_builder *b, SpvOp op, const vkmat_value *operands,
                                 size_t count)
{
    vkmat_value result =
        vm_ir_apply(b, op, vkmat_ir_type_of(b, operands[0]), b->fastmath, operands, count);
    promise_no_wrap(b, op, result);
    return result;
}

/* Vulkan counts the bits of 32-bit integers only. */
static vkmat_value count_bits(vkmat_builder *b, vkmat_value x, vkmat_value unused,
                              const void *context)
{
    (void)unused;
    (void)context;
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    vkmat_value bits = vm_ir_retype(b, x, vm_ir_as_unsigned(type));
    vkmat_value count = VM_NO_VALUE;
    for (uint32_t first = 0; first < vkmat_type_bits(type.element); first += 32) {
        vkmat_value rest = first ? vm_ir_opk(b, SpvOpShiftRightLogical, bits, first) : bits;
        vkmat_value word = vkmat_ir_cast(b, rest, VKMAT_U32, VKMAT_ROUND_TO_NEAREST_EVEN);
        vkmat_value ones = vm_ir_op1(b, SpvOpBitCount, VKMAT_U32, word);
        count = first ? vm_ir_op(b, SpvOpIAdd, count, ones) : ones;
    }
    return vkmat_ir_cast(b, count, type.element, VKMAT_ROUND_TO_NEAREST_EVEN);
}

static vkmat_value classify(vkmat_builder *b, vkmat_value x, vkmat_value unused, const void *op)
{
    (void)unused;
    return *(const SpvOp *)op == SpvOpIsNan ? vm_ir_is_nan(b, x) : vm_ir_is_inf(b, x);
}

vkmat_value vkmat_ir_unary(vkmat_builder *b, vkmat_ir_unary_op op, vkmat_value x)
{
    if ((unsigned)op >= VM_COUNT(unary_ops))
        return vm_ir_invalid(b, "unary: %d names no operation", (int)op);
    if (!vm_ir_check(b, unary_ops[op].name, x, VM_IR_VALUE))
        return VM_NO_VALUE;
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    SpvOp opcode = choose(b, &unary_ops[op], type);
    if (opcode == SpvOpBitCount)
        return vm_ir_map(b, count_bits, x, VM_NO_VALUE, NULL);
    if (opcode != SpvOpIsNan && opcode != SpvOpIsInf)
        return apply_flagged(b, opcode, &x, 1);
    if (vm_ir_promises(b, VM_IR_KEEPS_SPECIALS, type.element))
        return vm_ir_op1(b, opcode, VKMAT_BOOL, x);
    return vm_ir_map(b, classify, x, VM_NO_VALUE, &opcode);
}

/* These two instructions alone insist on unsigned types. */
static vkmat_value divide_unsigned(vkmat_builder *b, SpvOp op, vkmat_value x, vkmat_value y)
{
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    x = vm_ir_retype(b, x, vm_ir_as_unsigned(type));
    y = vm_ir_retype(b, y, vm_ir_as_unsigned(type));
    return vm_ir_retype(b, vm_ir_op(b, op, x, y), type);
}

/* A shift's amount may have any width. */
static vkmat_value match_shift_amount(vkmat_builder *b, vkmat_value x, vkmat_value amount)
{
    vkmat_type element = vm_ir_element(b, x);
    vkmat_type given = vm_ir_element(b, amount);
    if (!vm_type_is_integer(element) || !vm_type_is_integer(given) ||
        vkmat_type_bits(element) == vkmat_type_bits(given))
        return amount;
    return vkmat_ir_cast(b, amount, element, VKMAT_ROUND_TO_NEAREST_EVEN);
}

vkmat_value vkmat_ir_binary(vkmat_builder *b, vkmat_ir_binary_op op, vkmat_value x, vkmat_value y)
{
    if ((unsigned)op >= VM_COUNT(binary_ops))
        return vm_ir_invalid(b, "binary: %d names no operation", (int)op);
    if (op >= VKMAT_IR_SHL)
        y = match_shift_amount(b, x, y);
    if (!vm_ir_check_pair(b, binary_ops[op].name, x, y, true))
        return VM_NO_VALUE;
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    SpvOp opcode = choose(b, &binary_ops[op], type);
    if (opcode == SpvOpUDiv || opcode == SpvOpUMod)
        return divide_unsigned(b, opcode, x, y);
    /* Vulkan leaves OpSRem undefined for a negative operand. */
    if (opcode == SpvOpSRem && !b->opencl)
        return vm_ir_op(b, SpvOpISub, x, vm_ir_op(b, SpvOpIMul, vm_ir_op(b, SpvOpSDiv, x, y), y));
    if (vm_ir_is_coop(type))
        y = vm_ir_retype(b, y, type);
    return apply_flagged(b, opcode, VM_VALUES(x, y));
}

bool vm_ir_check_kind(vkmat_builder *b, const char *op, vkmat_rmw kind, vkmat_ir_type type)
{
    static const char *const names[] = {
        "addf",     "addi",    "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu",
        "minimumf", "minnumf", "mins", "minu",   "mulf",     "muli",    "ori",  "xori"};
    if ((unsigned)kind >= VM_COUNT(names)) {
        vm_ir_invalid(b, "%s: %d names no kind", op, (int)kind);
        return false;
    }
    bool on_floats = names[kind][strlen(names[kind]) - 1] == 'f';
    bool logical = kind == VKMAT_RMW_ANDI || kind == VKMAT_RMW_ORI || kind == VKMAT_RMW_XORI;
    bool fits = on_floats
                    ? vm_ir_is_ieee(type.element)
                    : vm_type_is_integer(type.element) || (logical && type.element == VKMAT_BOOL);
    if (!vm_ir_is_plain(type) || (!fits && kind != VKMAT_RMW_ASSIGN))
        vm_ir_invalid(b, "%s: %s does not take %s", op, names[kind], vm_ir_describe(type).text);
    return vm_ir_ok(b);
}

vkmat_value vkmat_ir_combine(vkmat_builder *b, vkmat_rmw kind, vkmat_value x, vkmat_value y)
{
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    if (!vm_ir_check_pair(b, "combine", x, y, false) || !vm_ir_check_kind(b, "combine", kind, type))
        return VM_NO_VALUE;
    y = vm_ir_retype(b, y, type);
    switch (kind) {
    case VKMAT_RMW_ASSIGN:
        return y;
    case VKMAT_RMW_ADDF:
    case VKMAT_RMW_ADDI:
        return vkmat_ir_binary(b, VKMAT_IR_ADD, x, y);
    case VKMAT_RMW_MULF:
    case VKMAT_RMW_MULI:
        return vkmat_ir_binary(b, VKMAT_IR_MUL, x, y);
    case VKMAT_RMW_ANDI:
        return vkmat_ir_binary(b, VKMAT_IR_AND, x, y);
    case VKMAT_RMW_ORI:
        return vkmat_ir_binary(b, VKMAT_IR_OR, x, y);
    case VKMAT_RMW_XORI:
        return vkmat_ir_binary(b, VKMAT_IR_XOR, x, y);
    case VKMAT_RMW_MAXS:
        return vm_ir_either(b, GLSLstd450SMax, OpenCLstd_SMax, VM_VALUES(x, y));
    case VKMAT_RMW_MAXU:
        return vm_ir_either(b, GLSLstd450UMax, OpenCLstd_UMax, VM_VALUES(x, y));
    case VKMAT_RMW_MINS:
        return vm_ir_either(b, GLSLstd450SMin, OpenCLstd_SMin, VM_VALUES(x, y));
    case VKMAT_RMW_MINU:
        return vm_ir_either(b, GLSLstd450UMin, OpenCLstd_UMin, VM_VALUES(x, y));
    default:
        return vm_ir_extremum(b, kind, x, y);
    }
}

vkmat_value vkmat_ir_fma(vkmat_builder *b, vkmat_value x, vkmat_value y, vkmat_value z)
{
    static const operation row = {"fma", SpvOpExtInst, SpvOpIMul};
    if (!vm_ir_check_pair(b, "fma", x, y, false) || !vm_ir_check_pair(b, "fma", x, z, false))
        return VM_NO_VALUE;
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    if (choose(b, &row, type) == SpvOpIMul)
        return vkmat_ir_binary(b, VKMAT_IR_ADD, vkmat_ir_binary(b, VKMAT_IR_MUL, x, y), z);
    return vm_ir_extended(b, b->opencl ? (uint32_t)OpenCLstd_Fma : GLSLstd450Fma, type, b->fastmath,
                          VM_VALUES(x, y, z));
}

/* OpSelect takes no cooperative matrix, and no other matrix before SPIR-V 1.4. */
static vkmat_value select_by_branch(vkmat_builder *b, vkmat_value condition, vkmat_value if_true,
                                    vkmat_value if_false)
{
    vkmat_value chosen = vkmat_ir_variable(b, if_false);
    vkmat_ir_if(b, condition);
    vkmat_ir_store(b, chosen, if_true);
    vkmat_ir_end(b);
    return vkmat_ir_load(b, chosen);
}

vkmat_value vkmat_ir_select(vkmat_builder *b, vkmat_value condition, vkmat_value if_true,
                            vkmat_value if_false)
{
    if (!vm_ir_check_values(b, "select", VM_VALUES(condition, if_true, if_false)))
        return VM_NO_VALUE;
    vkmat_ir_type type = vkmat_ir_type_of(b, if_true);
    vkmat_ir_type test = vkmat_ir_type_of(b, condition);
    bool each = test.form == VKMAT_IR_VECTOR && type.form == test.form && type.rows == test.rows;
    if (test.element != VKMAT_BOOL || (test.form != VKMAT_IR_SCALAR && !each) ||
        !vm_ir_same_type(type, vkmat_ir_type_of(b, if_false)))
        return vm_ir_invalid(b, "select: %s cannot choose between %s and %s",
                             vm_ir_describe(test).text, vm_ir_describe(type).text,
                             vm_ir_describe_value(b, if_false).text);
    if_false = vm_ir_retype(b, if_false, type);
    if (!vm_ir_is_plain(type))
        return select_by_branch(b, condition, if_true, if_false);
    return vm_ir_pick(b, each ? condition : vm_ir_splat(b, condition, type.rows), if_true,
                      if_false);
}

static vkmat_value native_dot(vkmat_builder *b, vkmat_value x, bool x_signed, vkmat_value y,
                              bool y_signed)
{
    if (y_signed && !x_signed)
        return native_dot(b, y, true, x, false);
    vm_ir_need(b, SpvCapabilityDotProduct);
    vm_ir_need(b, SpvCapabilityDotProductInput4x8BitPacked);
    SpvOp op = x_signed ? SpvOpSUDot : SpvOpUDot;
    uint32_t left = vm_ir_id(b, vm_ir_retype(b, x, vkmat_ir_scalar(VKMAT_U32)));
    uint32_t right = vm_ir_id(b, vm_ir_retype(b, y, vkmat_ir_scalar(VKMAT_U32)));
    vkmat_value dot =
        vm_ir_emit(b, y_signed ? SpvOpSDot : op, vkmat_ir_scalar(x_signed ? VKMAT_I32 : VKMAT_U32),
                   VM_WORDS(left, right, SpvPackedVectorFormatPackedVectorFormat4x8Bit));
    return vm_ir_retype(b, dot, vkmat_ir_scalar(VKMAT_I32));
}

static vkmat_value byte_of(vkmat_builder *b, vkmat_value word, vkmat_type type, int64_t index)
{
    return vkmat_ir_decode(b, vm_ir_opk(b, SpvOpShiftRightLogical, word, 8 * index), type);
}

vkmat_value vkmat_ir_dot_packed(vkmat_builder *b, vkmat_value x, vkmat_type x_type, vkmat_value y,
                                vkmat_type y_type)
{
    if (!vm_ir_check_scalar(b, "dot_packed", "x", x, VKMAT_U32) ||
        !vm_ir_check_scalar(b, "dot_packed", "y", y, VKMAT_U32))
        return VM_NO_VALUE;
    if ((x_type != VKMAT_I8 && x_type != VKMAT_U8) || (y_type != VKMAT_I8 && y_type != VKMAT_U8))
        return vm_ir_invalid(b, "dot_packed: the packed types must be i8 or u8");
    if (b->has[VM_shaderIntegerDotProduct])
        return native_dot(b, x, x_type == VKMAT_I8, y, y_type == VKMAT_I8);
    vkmat_value sum = vm_ir_constant(b, vkmat_ir_scalar(VKMAT_I32), 0);
    for (int i = 0; i < 4; i++) {
        vkmat_value left = byte_of(b, x, x_type, i);
        sum = vm_ir_op(b, SpvOpIAdd, sum, vm_ir_op(b, SpvOpIMul, left, byte_of(b, y, y_type, i)));
    }
    return sum;
}
