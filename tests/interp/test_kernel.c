/* Kernel modules: OpenCL.std against values that follow from its specification. */
#include "interp/shaders.h"
#include "ref/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct known {
    const char *name;
    /* The operands: f is an f32, n an i32 and b an i8. In capitals, a pointer to one. */
    const char *kinds;
    double operands[3];
    double result; /* then the operand behind a pointer is what it should be left holding */
} known;

#define PI 3.14159265358979323846

/* clang-format off */
static const known table[] = {
    {"round", "f", {2.5}, 3}, {"rint", "f", {2.5}, 2}, {"fmin", "ff", {NAN, 2}, 2},
    {"pow", "ff", {-2, 3}, -8}, {"powr", "ff", {-2, 3}, NAN}, {"pown", "fn", {-2, -3}, -0.125},
    {"rootn", "fn", {-27, 3}, -3}, {"rootn", "fn", {-4, 2}, NAN}, {"ldexp", "fn", {3, -2}, 0.75},
    {"ilogb", "f", {0.3}, -2}, {"ilogb", "f", {0}, INT32_MIN}, {"logb", "f", {10}, 3},
    {"fma", "fff", {1 + 0x1p-12, 1 + 0x1p-12, -1}, 0x1p-11 + 0x1p-24}, {"mad", "fff", {2, 3, 4}, 10},
    {"sinpi", "f", {1e9}, 0}, {"sinpi", "f", {2.5}, 1}, {"cospi", "f", {-3}, -1},
    {"tanpi", "f", {0.25}, 1}, {"asinpi", "f", {0.5}, 1 / 6.0}, {"acospi", "f", {-1}, 1},
    {"atanpi", "f", {1}, 0.25}, {"atan2pi", "ff", {1, -1}, 0.75}, {"degrees", "f", {1}, 180 / PI},
    {"cbrt", "f", {-8}, -2}, {"exp10", "f", {3}, 1000}, {"log10", "f", {1000}, 3},
    {"expm1", "f", {0x1p-40}, 0x1p-40}, {"log1p", "f", {0x1p-40}, 0x1p-40},
    {"erf", "f", {1}, 0.8427007929}, {"erfc", "f", {1}, 0.1572992071}, {"tgamma", "f", {5}, 24},
    {"lgamma", "f", {201}, 863.2319872}, {"lgamma_r", "fN", {-0.5, -1}, 1.2655121235},
    {"fdim", "ff", {1, 3}, 0}, {"hypot", "ff", {3e30, 4e30}, 5e30}, {"copysign", "ff", {2, -1}, -2},
    {"maxmag", "ff", {-3, 2}, -3}, {"minmag", "ff", {-3, 2}, 2}, {"sign", "f", {NAN}, 0},
    {"fmod", "ff", {-7, 4}, -3}, {"remainder", "ff", {-7, 4}, 1}, {"remquo", "ffN", {-403, 4, -101}, 1},
    {"nextafter", "ff", {0, -1}, -0x1p-149}, {"nextafter", "ff", {-0x1p-148, 1}, -0x1p-149},
    {"nextafter", "ff", {0x1p-148, 1}, 0x3p-149}, {"nan", "n", {0}, NAN},
    {"fract", "fF", {-1.25, -2}, 0.75}, {"modf", "fF", {-1.25, -1}, -0.25},
    {"frexp", "fN", {12, 4}, 0.75}, {"sincos", "fF", {0, 1}, 0}, {"fclamp", "fff", {5, 1, 2}, 2},
    {"mix", "fff", {2, 6, 0.25}, 3}, {"step", "ff", {1, 0.5}, 0}, {"smoothstep", "fff", {0, 2, 1}, 0.5},
    {"native_divide", "ff", {1, 4}, 0.25}, {"half_recip", "f", {8}, 0.125},
    {"length", "f", {-3e30}, 3e30}, {"fast_distance", "ff", {1, 4}, 3}, {"normalize", "f", {0}, 0},
    {"s_abs", "n", {-5}, 5}, {"clz", "n", {0}, 32}, {"clz", "b", {16}, 3}, {"ctz", "b", {0}, 8},
    {"ctz", "n", {48}, 4}, {"popcount", "n", {-2}, 31}, {"rotate", "bb", {-127, 9}, 3},
    {"s_abs_diff", "bb", {-100, 20}, 120}, {"u_abs_diff", "bb", {-1, -3}, 2},
    {"s_add_sat", "bb", {100, 100}, 127}, {"u_add_sat", "bb", {-56, 100}, -1},
    {"s_sub_sat", "bb", {-100, 100}, -128}, {"u_sub_sat", "bb", {1, 2}, 0},
    {"s_hadd", "bb", {-128, -1}, -65}, {"s_rhadd", "bb", {127, 126}, 127},
    {"u_hadd", "bb", {-1, -2}, -2}, {"u_rhadd", "bb", {-1, 0}, -128},
    {"s_mul_hi", "bb", {-128, 4}, -2}, {"u_mad_hi", "bbb", {-128, 4, 1}, 3},
    {"s_mad_sat", "bbb", {20, 10, -100}, 100}, {"s_mad_sat", "bbb", {-20, 10, 50}, -128},
    {"u_mad_sat", "bbb", {16, 15, 16}, -1}, {"u_mad_sat", "bbb", {10, 10, 1}, 101},
    {"s_mad24", "nnn", {-3, 4, 5}, -7}, {"s_clamp", "nnn", {-9, -2, 2}, -2},
    {"s_upsample", "bb", {-1, 1}, -255}, {"bitselect", "nnn", {0xF0, 0x0F, 0x3C}, 0xCC},
    {"select", "ffn", {1, 2, 4}, 2},
};
/* clang-format on */

static vkmat_type type_of(char kind)
{
    return kind == 'f' || kind == 'F' ? VKMAT_F32 : kind == 'b' ? VKMAT_I8 : VKMAT_I32;
}

/* The result goes to binding 0, and what is behind a pointer to binding 1. */
static vkmat_module *calling(const known *row, vkmat_type *result_type)
{
    vkmat_builder *b = NULL;
    vkmat_builder_options options = VKMAT_BUILDER_OPTIONS(.environment = VKMAT_OPENCL);
    assert_ok(vkmat_builder_create(&options, &b));
    uint32_t count = (uint32_t)strlen(row->kinds);
    bool points = row->kinds[count - 1] < 'a';
    vkmat_value operands[3], first = vkmat_ir_u32(b, 0);
    for (uint32_t i = 0; i < count; i++) {
        vkmat_ir_type type = vkmat_ir_scalar(type_of(row->kinds[i]));
        double value = row->kinds[i] < 'a' ? 77 : row->operands[i];
        operands[i] = type.element == VKMAT_F32 ? vkmat_ir_float(b, type, value)
                                                : vkmat_ir_int(b, type, (int64_t)value);
    }
    if (points)
        operands[count - 1] = vkmat_ir_variable(b, operands[count - 1]);
    char name[64];
    snprintf(name, sizeof name, "OpenCL.std.%s", row->name);
    vkmat_value results[] = {vkmat_ir_math(b, name, operands, count),
                             points ? vkmat_ir_load(b, operands[count - 1]) : first};
    for (uint32_t i = 0; i < 2; i++) {
        vkmat_value array = vkmat_ir_buffer(b, "out", i, vkmat_ir_type_of(b, results[i]), 0);
        vkmat_ir_store(b, vkmat_ir_at(b, array, first), results[i]);
    }
    *result_type = vkmat_ir_type_of(b, results[0]).element;
    vkmat_module *module = NULL;
    assert_ok(vkmat_builder_finish(b, &module));
    vkmat_builder_destroy(b);
    return module;
}

static void assert_holds(const known *row, int binding, vkmat_type type, double expected)
{
    double got = vm_ref_decode(type, buffers[binding].words[0]);
    double slack = type == VKMAT_F32 ? 2e-7 * fabs(expected) : 0;
    if (!(fabs(got - expected) <= slack) && !(isnan(got) && isnan(expected)))
        fail_msg("%s(%g, ...) gave %.9g, not %.9g", row->name, row->operands[0], got, expected);
}

static void known_values(void **state)
{
    (void)state;
    for (const known *row = table; row < table + COUNT(table); row++) {
        vkmat_type type;
        buffers[0].words[0] = 0;
        assert_ok(interpret(calling(row, &type), (trial){0}));
        assert_holds(row, 0, type, row->result);
        size_t last = strlen(row->kinds) - 1;
        if (row->kinds[last] < 'a')
            assert_holds(row, 1, type_of(row->kinds[last]), row->operands[last]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(known_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
