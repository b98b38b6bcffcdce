/* Math by name, against the host's C library. */
#include "builder/suites.h"
#include "ref/number.h"

#include <math.h>

static void expect_close(const char *name, double x, double y, double got, double wanted,
                         double tolerance)
{
    bool same = (got == wanted && signbit(got) == signbit(wanted)) || (isnan(got) && isnan(wanted));
    if (!same && !(wanted != 0 && isfinite(wanted) && fabs(got - wanted) <= tolerance))
        fail_msg("%s(%.17g, %.17g) is %.17g, not %.17g", name, x, y, got, wanted);
}

enum { NAMED = 39 };
typedef struct named_results {
    struct {
        const char *name;
        uint32_t arity;
        double value;
    } rows[NAMED];
} named_results;

/* 0 < x < 1 < y < z. A name that starts with '>' takes y for its operand. */
static named_results results_in_c(double x, double y, double z)
{
    double pi = acos(-1);
    return (named_results){{
        {"abs", 1, x},
        {"fabs", 1, x},
        {"acos", 1, acos(x)},
        {">acosh", 1, acosh(y)},
        {"asin", 1, asin(x)},
        {"asinh", 1, asinh(x)},
        {"atan", 1, atan(x)},
        {"atan2", 2, atan2(x, y)},
        {"atanh", 1, atanh(x)},
        {"ceil", 1, 1},
        {"clamp", 3, y},
        {"copysign", 2, x},
        {"cos", 1, cos(x)},
        {"cosh", 1, cosh(x)},
        {"degrees", 1, x * 180 / pi},
        {"distance", 2, y - x},
        {"dot", 2, x * y},
        {"erf", 1, erf(x)},
        {"exp", 1, exp(x)},
        {"exp2", 1, exp2(x)},
        {">floor", 1, floor(y)},
        {"fma", 3, x * y + z},
        {"length", 1, x},
        {"log", 1, log(x)},
        {"log2", 1, log2(x)},
        {"mix", 3, x + (y - x) * z},
        {"normalize", 1, 1},
        {"pow", 2, pow(x, y)},
        {"radians", 1, x * pi / 180},
        {">rint", 1, rint(y)},
        {"rsqrt", 1, 1 / sqrt(x)},
        {"sin", 1, sin(x)},
        {"sinh", 1, sinh(x)},
        {"smoothstep", 3, 1},
        {"sqrt", 1, sqrt(x)},
        {"step", 2, 1},
        {"tan", 1, tan(x)},
        {"tanh", 1, tanh(x)},
        {">trunc", 1, trunc(y)},
    }};
}

void bare_math_names_mean_what_c_means(void **state)
{
    sheet s = start_sheet(*state, 24, 1);
    vkmat_value operands[SHEET_OPERANDS];
    for (uint32_t i = 0; i < SHEET_OPERANDS; i++)
        operands[i] = sheet_read(&s, i, VKMAT_F32);
    for (uint32_t row = 0; row < s.rows; row++) {
        *sheet_operand(&s, 0, row) = bits_of(VKMAT_F32, (row + 4) / 32.0);
        *sheet_operand(&s, 1, row) = bits_of(VKMAT_F32, (row + 9) / 8.0);
        *sheet_operand(&s, 2, row) = bits_of(VKMAT_F32, 5);
    }
    named_results names = results_in_c(0.5, 2, 5);
    for (size_t i = 0; i < NAMED; i++) {
        bool of_y = names.rows[i].name[0] == '>';
        sheet_write(&s, vkmat_ir_math(s.b, names.rows[i].name + of_y, operands + of_y,
                                      names.rows[i].arity));
    }
    run_sheet(&s);
    for (uint32_t row = 0; row < s.rows; row++) {
        double x = number_of(VKMAT_F32, *sheet_operand(&s, 0, row));
        double y = number_of(VKMAT_F32, *sheet_operand(&s, 1, row));
        named_results wanted = results_in_c(x, y, 5);
        /* Vulkan promises only 2^-11 for the sine and what is made from it. */
        for (uint32_t i = 0; i < NAMED; i++)
            expect_close(wanted.rows[i].name, x, y, number_of(VKMAT_F32, sheet_result(&s, i, row)),
                         wanted.rows[i].value, 2e-3);
    }
    release_sheet(&s);
}

void pow_and_round_follow_c_at_the_edges(void **state)
{
    static const double values[] = {0,  -0.0, 1,  -1,  0.5,      -0.5,      2.5, -2.5,         2,
                                    -2, 3,    -3, 1.5, INFINITY, -INFINITY, NAN, 0x1.fffffep-2};
    uint32_t count = COUNT(values);
    sheet s = start_sheet(*state, count * count, 2);
    for (uint32_t row = 0; row < s.rows; row++) {
        *sheet_operand(&s, 0, row) = bits_of(VKMAT_F32, values[row / count]);
        *sheet_operand(&s, 1, row) = bits_of(VKMAT_F32, values[row % count]);
    }
    vkmat_value operands[] = {sheet_read(&s, 0, VKMAT_F32), sheet_read(&s, 1, VKMAT_F32)};
    sheet_write(&s, vkmat_ir_math(s.b, "pow", operands, 2));
    sheet_write(&s, vkmat_ir_math(s.b, "round", operands, 1));
    sheet_write(&s, vkmat_ir_math(s.b, "copysign", operands, 2));
    run_sheet(&s);
    for (uint32_t row = 0; row < s.rows; row++) {
        double x = values[row / count];
        double y = values[row % count];
        expect_close("pow", x, y, number_of(VKMAT_F32, sheet_result(&s, 0, row)), pow(x, y),
                     1e-5 * fabs(pow(x, y)));
        expect_close("round", x, 0, number_of(VKMAT_F32, sheet_result(&s, 1, row)), round(x), 0);
        expect_close("copysign", x, y, number_of(VKMAT_F32, sheet_result(&s, 2, row)),
                     copysign(x, y), 0);
    }
    release_sheet(&s);
}

static void check_erf_and_exp(const runner *r, vkmat_type type)
{
    static const double edges[] = {0,     INFINITY, -INFINITY, NAN, 1e30,
                                   -1e30, 1e-30,    709.7,     710, -708};
    sheet s = start_sheet(r, 8192, 1);
    uint64_t seed = 3;
    for (uint32_t row = 0; row < s.rows; row++) {
        double x = row < COUNT(edges) ? edges[row] : random_real(&seed) * (row % 2 ? 7 : 1.5);
        *sheet_operand(&s, 0, row) = bits_of(type, x);
    }
    vkmat_value operand = sheet_read(&s, 0, type);
    sheet_write(&s, vkmat_ir_math(s.b, "erf", &operand, 1));
    sheet_write(&s, vkmat_ir_math(s.b, "exp", &operand, 1));
    run_sheet(&s);
    double tolerance = 4 * vm_ref_epsilon(type);
    for (uint32_t row = 0; row < s.rows; row++) {
        double x = number_of(type, *sheet_operand(&s, 0, row));
        expect_close("erf", x, 0, number_of(type, sheet_result(&s, 0, row)), erf(x),
                     tolerance * fabs(erf(x)));
        if (type == VKMAT_F64)
            expect_close("exp", x, 0, number_of(type, sheet_result(&s, 1, row)), exp(x),
                         tolerance * exp(x));
    }
    release_sheet(&s);
}

void erf_and_exp_are_accurate(void **state)
{
    const runner *r = *state;
    for (vkmat_type type = VKMAT_F64; type <= VKMAT_F16; type++) {
        if (r->has_type[type])
            check_erf_and_exp(r, type);
    }
}
