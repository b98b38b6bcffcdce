/* The operand rules of the extended instructions. Their numbers come from the grammar.
 *
 * A signature has a letter for the result, then one for each operand. The first operand's letter
 * says what its type T may be:
 *   f  f16, f32 or f64, scalar or vector     h  f16 or f32         g  f32       c  3 floats
 *   i  integer, scalar or vector             w  32-bit integer     a  float or integer
 *   m  square matrix
 * Elsewhere these letters mean T itself, and others a type that follows from T:
 *   s  its component      n  i32 of its shape     k  integer of its shape and width
 *   F  float of its shape and width               W  integer twice as wide
 *   P  pointer to T       N  pointer to n
 * These mean one type anywhere:
 *   u  u32    U  2 u32    d  f64    2, 4  so many f32 */
#include "spirv/builder/extended.h"

#include "spirv/module.h"

#include <string.h>

enum { HIGHEST_NUMBER = 255 };

typedef struct family {
    const char *signature, *names;
} family;

static const family glsl_families[] = {
    {"ff", "Round RoundEven Trunc FAbs FSign Floor Ceil Fract Sqrt InverseSqrt Normalize"},
    {"hh", "Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Exp Log "
           "Exp2 Log2"},
    {"hhh", "Atan2 Pow"},
    {"fff", "FMin FMax NMin NMax Step Reflect"},
    {"ffff", "FClamp NClamp FMix SmoothStep Fma FaceForward"},
    {"ccc", "Cross"},
    {"fffs", "Refract"},
    {"sf", "Length"},
    {"sff", "Distance"},
    {"sm", "Determinant"},
    {"mm", "MatrixInverse"},
    {"ffP", "Modf"},
    {"ffN", "Frexp"},
    {"ffn", "Ldexp"},
    {"ii", "SAbs SSign"},
    {"ww", "FindILsb FindSMsb FindUMsb"},
    {"iii", "UMin SMin UMax SMax"},
    {"iiii", "UClamp SClamp"},
    {"u4", "PackSnorm4x8 PackUnorm4x8"},
    {"u2", "PackSnorm2x16 PackUnorm2x16 PackHalf2x16"},
    {"dU", "PackDouble2x32"},
    {"4u", "UnpackSnorm4x8 UnpackUnorm4x8"},
    {"2u", "UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16"},
    {"Ud", "UnpackDouble2x32"},
    {NULL, NULL},
};

static const family opencl_families[] = {
    {"ff",
     "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erfc erf "
     "exp exp2 exp10 expm1 fabs floor lgamma log log2 log10 log1p logb rint round rsqrt sin "
     "sinh sinpi sqrt tan tanh tanpi tgamma trunc degrees radians sign normalize"},
    {"fff", "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr "
            "remainder fmax_common fmin_common step"},
    {"ffff", "fma mad fclamp mix smoothstep"},
    {"gg", "half_cos half_exp half_exp2 half_exp10 half_log half_log2 half_log10 half_recip "
           "half_rsqrt half_sin half_sqrt half_tan native_cos native_exp native_exp2 native_exp10 "
           "native_log native_log2 native_log10 native_recip native_rsqrt native_sin native_sqrt "
           "native_tan fast_normalize"},
    {"ggg", "half_divide half_powr native_divide native_powr"},
    {"ccc", "cross"},
    {"sf", "length"},
    {"sff", "distance"},
    {"sg", "fast_length"},
    {"sgg", "fast_distance"},
    {"ffP", "fract modf sincos"},
    {"ffN", "frexp lgamma_r"},
    {"fffN", "remquo"},
    {"ffn", "ldexp pown rootn"},
    {"nf", "ilogb"},
    {"Fi", "nan"},
    {"ii", "s_abs u_abs clz ctz popcount"},
    {"iii", "s_abs_diff u_abs_diff s_add_sat u_add_sat s_hadd u_hadd s_rhadd u_rhadd s_max u_max "
            "s_min u_min s_mul_hi u_mul_hi rotate s_sub_sat u_sub_sat"},
    {"iiii", "s_clamp u_clamp s_mad_hi u_mad_hi s_mad_sat u_mad_sat"},
    {"www", "s_mul24 u_mul24"},
    {"wwww", "s_mad24 u_mad24"},
    {"Wii", "s_upsample u_upsample"},
    {"aaaa", "bitselect"},
    {"aaak", "select"},
    {NULL, NULL},
};

static bool lists(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = strstr(names, name); at; at = strstr(at + 1, name)) {
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    }
    return false;
}

/* What T should have been; NULL if it is that. */
static const char *unmet_class(char letter, vkmat_ir_type type)
{
    bool floats = vm_ir_is_plain(type) && vm_ir_is_ieee(type.element);
    bool integers = vm_ir_is_plain(type) && vm_type_is_integer(type.element);
    uint32_t bits = vkmat_type_bits(type.element);
    switch (letter) {
    case 'f':
        return floats ? NULL : "f16, f32 or f64";
    case 'h':
        return floats && bits <= 32 ? NULL : "f16 or f32";
    case 'g':
        return floats && bits == 32 ? NULL : "f32";
    case 'c':
        return floats && type.rows == 3 ? NULL : "a vector of 3 floats";
    case 'i':
        return integers ? NULL : "integers";
    case 'w':
        return integers && bits == 32 ? NULL : "32-bit integers";
    case 'a':
        return floats || integers ? NULL : "floats or integers";
    case 'm':
        return type.form == VKMAT_IR_MATRIX && type.rows == type.columns ? NULL : "a square matrix";
    default:
        return NULL;
    }
}

static vkmat_ir_type type_for(char letter, vkmat_ir_type type)
{
    static const vkmat_type floats_by_words[] = {VKMAT_F16, VKMAT_F32, VKMAT_F64};
    const vm_type_info *info = vm_type(type.element);
    switch (letter) {
    case 's':
        return vkmat_ir_scalar(type.element);
    case 'n':
    case 'N':
        return vm_ir_with_element(type, VKMAT_I32);
    case 'k':
        return vm_ir_as_unsigned(type);
    case 'F':
        return vm_ir_with_element(type, floats_by_words[info->bits / 32]);
    case 'W':
        return vm_ir_with_element(type, vm_ir_integer(2 * info->bits, info->is_signed));
    case 'u':
        return vkmat_ir_scalar(VKMAT_U32);
    case 'U':
        return vkmat_ir_vector(VKMAT_U32, 2);
    case 'd':
        return vkmat_ir_scalar(VKMAT_F64);
    case '2':
    case '4':
        return vkmat_ir_vector(VKMAT_F32, (uint32_t)(letter - '0'));
    default:
        return type;
    }
}

static bool is_pointer(char letter)
{
    return letter == 'P' || letter == 'N';
}

static void check_operand(vkmat_builder *b, const char *op, char letter, vkmat_ir_type first,
                          vkmat_value operand)
{
    vkmat_ir_type needed = type_for(letter, first);
    if (!vm_ir_check(b, op, operand, is_pointer(letter) ? VM_IR_POINTER : VM_IR_VALUE))
        return;
    if (!vm_ir_same_type(needed, vkmat_ir_type_of(b, operand)))
        vm_ir_invalid(b, "%s: needs an operand of %s, but got %s", op, vm_ir_describe(needed).text,
                      vm_ir_describe_value(b, operand).text);
    if (is_pointer(letter) && vm_ir_get(b, operand).storage != SpvStorageClassFunction)
        vm_ir_invalid(b, "%s: the second result goes to a vkmat_ir_variable", op);
}

bool vm_ir_check_signature(vkmat_builder *b, const char *op, const char *signature,
                           const vkmat_value *operands, uint32_t count, vkmat_ir_type *result)
{
    size_t arity = strlen(signature) - 1;
    if (count != arity)
        vm_ir_invalid(b, "%s: takes %zu operand%s, but got %u", op, arity, arity == 1 ? "" : "s",
                      count);
    if (!vm_ir_check_values(b, op, operands, 1))
        return false;
    vkmat_ir_type first = vkmat_ir_type_of(b, operands[0]);
    const char *unmet = unmet_class(signature[1], first);
    if (unmet)
        vm_ir_invalid(b, "%s: takes %s, but got %s", op, unmet, vm_ir_describe(first).text);
    for (uint32_t i = 0; i < count; i++)
        check_operand(b, op, signature[1 + i], first, operands[i]);
    *result = type_for(signature[0], first);
    return vm_ir_ok(b);
}

/* Past HIGHEST_NUMBER for an unknown name. */
static uint32_t number_of(const char *set, const char *name)
{
    uint32_t number = 0;
    for (; number <= HIGHEST_NUMBER; number++) {
        const char *known = vm_extended_name(set, number);
        if (known && strcmp(known, name) == 0)
            break;
    }
    return number;
}

vkmat_value vm_ir_instruction(vkmat_builder *b, const char *op, const char *name,
                              const vkmat_value *operands, uint32_t count)
{
    const char *set = b->opencl ? "OpenCL.std" : "GLSL.std.450";
    uint32_t number = number_of(set, name);
    if (number > HIGHEST_NUMBER)
        return vm_ir_invalid(b, "math: %s has no instruction '%s'", set, name);
    const family *row = b->opencl ? opencl_families : glsl_families;
    while (row->names && !lists(row->names, name))
        row++;
    if (!row->names)
        return vm_ir_unsupported(b,
                                 "%s: the builder offers only the arithmetic of %s, without "
                                 "structs, memory, shuffles or interpolation",
                                 op, set);
    vkmat_ir_type result = {0};
    if (!vm_ir_check_signature(b, op, row->signature, operands, count, &result))
        return VM_NO_VALUE;
    vkmat_ir_type first = vkmat_ir_type_of(b, operands[0]);
    vkmat_value exact[3] = {{0}};
    for (uint32_t i = 0; i < count; i++) {
        char letter = row->signature[1 + i];
        exact[i] = is_pointer(letter) ? operands[i]
                                      : vm_ir_retype(b, operands[i], type_for(letter, first));
    }
    return vm_ir_extended(b, number, result, b->fastmath, exact, count);
}
