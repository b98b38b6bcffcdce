/* GLSL.std.450 and OpenCL.std, by name. */
#include "interp/decode/decoder.h"

#include <stdio.h>

/* One scalar of an elementwise instruction. */
typedef struct call {
    const char *name;
    uint32_t kind, second_kind; /* from its row */
    vm_slot x[3];
    vkmat_type types[3], result;
    uint32_t width; /* of x[0] */
} call;

static vm_slot function(vm_decoder *d, const call *c)
{
    return vm_call(d, c->name, c->result, c->x[0], c->x[1]);
}

/* For a function that takes or gives an integer: a double holds both sides exactly. */
static vm_slot function_in_doubles(vm_decoder *d, const call *c)
{
    vm_slot x = vm_convert(d, c->types[0], VKMAT_F64, c->x[0]), y = VM_ZERO;
    if (c->types[1])
        y = vm_convert(d, c->types[1] == VKMAT_U32 ? VKMAT_I32 : c->types[1], VKMAT_F64, c->x[1]);
    return vm_convert(d, VKMAT_F64, c->result == VKMAT_U32 ? VKMAT_I32 : c->result,
                      vm_call(d, c->name, VKMAT_F64, x, y));
}

static vm_slot absolute(vm_decoder *d, const call *c)
{
    return vm_absolute(d, c->result, c->x[0]);
}

static vm_slot fused(vm_decoder *d, const call *c)
{
    return vm_fma(d, c->result, c->x[0], c->x[1], c->x[2]);
}

static vm_slot clamp_between(vm_decoder *d, vkmat_type type, vm_slot x, double low, double high)
{
    x = vm_call(d, "NMax", type, x, vm_float_literal(d, type, low));
    return vm_call(d, "NMin", type, x, vm_float_literal(d, type, high));
}

static vm_slot clamp(vm_decoder *d, const call *c)
{
    bool loose = !strcmp(c->name, "FClamp");
    vm_slot raised = vm_call(d, loose ? "FMax" : "NMax", c->result, c->x[0], c->x[1]);
    return vm_call(d, loose ? "FMin" : "NMin", c->result, raised, c->x[2]);
}

/* Devices use either x (1 - a) + y a or x + (y - x) a. Each rounds at a size where the other does
 * not, so the second is worked out as well, for its error bound alone. */
static vm_slot mix(vm_decoder *d, const call *c)
{
    vkmat_type type = c->result;
    vm_slot rise = vm_float(d, SpvOpFSub, type, c->x[1], c->x[0]);
    vm_slot stepped = vm_fma(d, type, rise, c->x[2], c->x[0]);
    if (d->module->environment == VKMAT_OPENCL)
        return stepped;
    vm_slot rest = vm_float(d, SpvOpFSub, type, vm_float_literal(d, type, 1), c->x[2]);
    vm_slot blended =
        vm_fma(d, type, c->x[1], c->x[2], vm_float(d, SpvOpFMul, type, c->x[0], rest));
    return vm_integer(d, SpvOpUConvert, c->width, blended, stepped);
}

static vm_slot smooth_step(vm_decoder *d, const call *c)
{
    vkmat_type type = c->result;
    vm_slot along = vm_float(d, SpvOpFSub, type, c->x[2], c->x[0]);
    vm_slot t = vm_float(d, SpvOpFDiv, type, along, vm_float(d, SpvOpFSub, type, c->x[1], c->x[0]));
    t = clamp_between(d, type, t, 0, 1);
    vm_slot ease = vm_fma(d, type, t, vm_float_literal(d, type, -2), vm_float_literal(d, type, 3));
    return vm_float(d, SpvOpFMul, type, vm_float(d, SpvOpFMul, type, t, t), ease);
}

/* With a second kind, that then takes the third operand. */
static vm_slot integer(vm_decoder *d, const call *c)
{
    vm_slot result = vm_integer(d, c->kind, c->width, c->x[0], c->x[1]);
    return c->second_kind ? vm_integer(d, c->second_kind, c->width, result, c->x[2]) : result;
}

static vm_slot signed_absolute(vm_decoder *d, const call *c)
{
    return vm_integer(d, VM_KIND_SMAX, c->width, c->x[0],
                      vm_integer(d, SpvOpISub, c->width, VM_ZERO, c->x[0]));
}

static vm_slot signed_sign(vm_decoder *d, const call *c)
{
    vm_slot raised = vm_integer_with(d, VM_KIND_SMAX, c->width, c->x[0], vm_ones(c->width));
    return vm_integer_with(d, VM_KIND_SMIN, c->width, raised, 1);
}

static vm_slot signed_highest_bit(vm_decoder *d, const call *c)
{
    vm_slot signs = vm_integer_with(d, SpvOpShiftRightArithmetic, c->width, c->x[0], c->width - 1);
    return vm_integer(d, VM_KIND_HIGHEST_BIT, c->width,
                      vm_integer(d, SpvOpBitwiseXor, c->width, c->x[0], signs), VM_ZERO);
}

static vm_slot leading_zeros(vm_decoder *d, const call *c)
{
    return vm_integer(d, SpvOpISub, c->width, vm_literal(d, c->width - 1), integer(d, c));
}

static vm_slot trailing_zeros(vm_decoder *d, const call *c)
{
    return vm_integer_with(d, VM_KIND_UMIN, c->width, integer(d, c), c->width);
}

typedef vm_slot lowering(vm_decoder *d, const call *c);

static const struct row {
    const char *glsl, *opencl;
    lowering *lower;
    uint32_t kind, second_kind;
} rows[] = {
    {"Fma", "fma", fused},
    {"", "mad", fused},
    {"FAbs", "fabs", absolute},
    {"FClamp", "", clamp},
    {"NClamp", "fclamp", clamp},
    {"FMix", "mix", mix},
    {"SmoothStep", "smoothstep", smooth_step},
    {"Ldexp", "ldexp", function_in_doubles},
    {"", "pown", function_in_doubles},
    {"", "rootn", function_in_doubles},
    {"", "ilogb", function_in_doubles},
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
};

/* Applies `lower` to each scalar of the first `arity` operands. */
static vm_value map(vm_decoder *d, lowering *lower, call c, uint32_t arity, uint32_t type)
{
    vm_value operands[3], result = vm_new_value(d, type);
    for (uint32_t i = 0; i < 3; i++) {
        operands[i] = i < arity ? vm_operand(d, 5 + i) : vm_new_parts(d, 1);
        c.types[i] = vm_facts(d, operands[i].type)->element;
    }
    c.result = vm_facts(d, type)->element;
    c.width = vm_width_of(d, operands[0].type);
    for (uint32_t part = 0; part < result.count; part++) {
        for (uint32_t i = 0; i < 3; i++)
            c.x[i] = vm_part(d, operands[i], part);
        vm_set_part(d, result, part, lower(d, &c));
    }
    return result;
}

static bool lower_elementwise(vm_decoder *d, const char *name)
{
    const struct row plain = {.lower = function}, *row = rows;
    while (row < rows + VM_COUNT(rows) && strcmp(row->glsl, name) && strcmp(row->opencl, name))
        row++;
    if (row == rows + VM_COUNT(rows) && !vm_function_named(name))
        return false;
    row = row == rows + VM_COUNT(rows) ? &plain : row;
    call c = {name, row->kind, row->second_kind};
    vm_define(d, map(d, row->lower, c, d->at->word_count - 5U, d->at->type_id));
    return true;
}

/* Two functions of one operand: the second's result goes through a pointer, or into a struct. */
static void lower_pair(vm_decoder *d, const char *first_name, const char *second_name)
{
    vm_value pointer = {0};
    uint32_t first_type = vm_operand(d, 5).type, second_type = vm_type_word(d, d->at->type_id, 3);
    if (d->at->word_count > 6) {
        pointer = vm_value_of(d, vm_operand_word(d, 6));
        second_type = pointer.cursor.type;
    }
    bool whole = !vm_is_float(vm_facts(d, second_type)->element);
    vm_value first = map(d, function, (call){first_name}, 1, first_type);
    vm_value second =
        map(d, whole ? function_in_doubles : function, (call){second_name}, 1, second_type);
    vm_value result = vm_new_result(d);
    for (uint32_t i = 0; i < result.count; i++)
        vm_set_part(d, result, i,
                    i < first.count ? vm_part(d, first, i) : vm_part(d, second, i - first.count));
    if (pointer.type)
        vm_store_through(d, pointer, second, 0);
}

static bool lower_two_results(vm_decoder *d, const char *name)
{
    static const char *const pairs[][3] = {
        {"Modf", "Fraction", "Trunc"},
        {"ModfStruct", "Fraction", "Trunc"},
        {"modf", "Fraction", "Trunc"},
        {"Frexp", "Significand", "Exponent"},
        {"frexp", "Significand", "Exponent"},
        {"FrexpStruct", "Significand", "Exponent"},
        {"sincos", "Sin", "Cos"},
        {"fract", "Fract", "Floor"},
    };
    for (size_t i = 0; i < VM_COUNT(pairs); i++) {
        if (!strcmp(pairs[i][0], name)) {
            lower_pair(d, pairs[i][1], pairs[i][2]);
            return true;
        }
    }
    return false;
}

typedef struct packing {
    const char *name; /* after "Pack" or "Unpack" */
    vkmat_type field;
    uint32_t width;
    double low, scale; /* of a normalised field */
} packing;

static vm_slot pack_field(vm_decoder *d, const packing *p, vm_slot x)
{
    if (p->scale != 0) {
        x = clamp_between(d, VKMAT_F32, x, p->low, 1);
        x = vm_float(d, SpvOpFMul, VKMAT_F32, x, vm_float_literal(d, VKMAT_F32, p->scale));
        x = vm_call(d, "Round", VKMAT_F32, x, VM_ZERO);
    }
    return p->width == 32 ? x : vm_convert(d, VKMAT_F32, p->field, x);
}

static vm_slot unpack_field(vm_decoder *d, const packing *p, vm_slot x)
{
    if (p->width < 32)
        x = vm_convert(d, p->field, VKMAT_F32, x);
    if (p->scale == 0)
        return x;
    x = vm_float(d, SpvOpFDiv, VKMAT_F32, x, vm_float_literal(d, VKMAT_F32, p->scale));
    return clamp_between(d, VKMAT_F32, x, p->low, 1);
}

static bool lower_packing(vm_decoder *d, const char *name)
{
    static const packing packings[] = {
        {"Snorm4x8", VKMAT_I8, 8, -1, 127},
        {"Unorm4x8", VKMAT_U8, 8, 0, 255},
        {"Snorm2x16", VKMAT_I16, 16, -1, 32767},
        {"Unorm2x16", VKMAT_U16, 16, 0, 65535},
        {"Half2x16", VKMAT_F16, 16},
        {"Double2x32", VKMAT_U32, 32},
    };
    bool packs = !strncmp(name, "Pack", 4);
    if (!packs && strncmp(name, "Unpack", 6) != 0)
        return false;
    const packing *p = packings;
    while (p + 1 < packings + VM_COUNT(packings) && strcmp(p->name, name + (packs ? 4 : 6)) != 0)
        p++;
    vm_value source = vm_operand(d, 5);
    uint32_t whole = p->width == 32 ? 64 : 32, count = whole / p->width;
    vm_value fields =
        packs ? vm_new_parts(d, count) : vm_regroup(d, source, whole, count, p->width);
    for (uint32_t i = 0; i < count; i++)
        vm_set_part(d, fields, i,
                    packs ? pack_field(d, p, vm_part(d, source, i))
                          : unpack_field(d, p, vm_part(d, fields, i)));
    vm_define(d, packs ? vm_regroup(d, fields, p->width, 1, whole) : fields);
    return true;
}

/* OpenCL's faster forms may be as exact as the plain ones. */
static const char *without_prefix(const char *name)
{
    static const char *const prefixes[] = {"half_", "native_", "fast_"};
    for (size_t i = 0; i < VM_COUNT(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return name + strlen(prefixes[i]);
    return name;
}

bool vm_lower_extended(vm_decoder *d)
{
    const vm_instruction *import = vm_definition(d->module, vm_operand_word(d, 3));
    if (d->at->opcode != SpvOpExtInst || vm_opcode(import) != SpvOpExtInstImport)
        return false;
    const char *set = (const char *)(import->words + 2);
    if (!strncmp(set, "NonSemantic.", 12) || strstr(set, "DebugInfo")) {
        d->steps--;
        return true;
    }
    bool is_standard = !strcmp(set, "GLSL.std.450") || !strcmp(set, "OpenCL.std");
    const char *full_name = is_standard ? vm_extended_name(set, vm_operand_word(d, 4)) : NULL;
    const char *name = full_name ? without_prefix(full_name) : NULL;
    if (name && (lower_elementwise(d, name) || vm_lower_geometry(d, name) ||
                 lower_two_results(d, name) || lower_packing(d, name)))
        return true;
    char what[160];
    if (full_name)
        snprintf(what, sizeof what, "%s of %s", full_name, set);
    else
        snprintf(what, sizeof what, "%u of %.100s", vm_operand_word(d, 4), set);
    vm_refuse(d, what);
    return true;
}
