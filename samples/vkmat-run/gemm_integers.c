/* Products of integers that are wider than the library multiplies. */
#include "gemm_problem.h"

#include <math.h>

typedef struct magnitudes {
    double largest;
    double largest_row; /* the greatest sum of magnitudes along the last axis */
    bool whole;
} magnitudes;

static magnitudes measure(const vkmat_view *array)
{
    magnitudes found = {.whole = true};
    uint64_t count = array->type ? array_count(array) : 0;
    uint64_t length = array->rank ? (uint64_t)array->shape[array->rank - 1] : 1;
    double row = 0;
    for (uint64_t i = 0; i < count && found.whole; i++) {
        double size = fabs(array_value(array, i));
        row = (i % length ? row : 0) + size;
        found.largest = fmax(found.largest, size);
        found.largest_row = fmax(found.largest_row, row);
        found.whole = isfinite(size) && size == trunc(size);
    }
    return found;
}

/* No partial sum of A B is larger. NaN unless both hold only whole numbers. */
static double largest_sum(const gemm_problem *problem)
{
    magnitudes a = measure(&problem->a), b = measure(&problem->b);
    return a.whole && b.whole ? a.largest_row * b.largest : NAN;
}

static bool is_plain(const gemm_problem *problem, bool is_b)
{
    const gemm_settings *settings = problem->settings;
    return !problem->format[is_b] && !(is_b ? settings->b_packing : settings->a_packing);
}

static bool holds_integers(const gemm_problem *problem, bool is_b)
{
    vkmat_type type = (is_b ? problem->b : problem->a).type;
    return problem->wide_integer[is_b] ||
           (!problem->format[is_b] && !vkmat_type_is_float(vkmat_type_real(type)));
}

static bool has_wide_factor(const gemm_problem *problem)
{
    return problem->wide_integer[0] || problem->wide_integer[1];
}

/* Whether the options leave a product of integers one. */
static bool keeps_integers(const gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    return !needs_floats(problem) && holds_integers(problem, false) &&
           holds_integers(problem, true) && !settings->a_scale && !settings->b_scale &&
           !settings->a_zero && !settings->b_zero && !settings->compute &&
           !problem->session->options.expression && settings->activation <= VKMAT_ACTIVATION_RELU &&
           !vkmat_type_is_float(vkmat_type_real(settings->accumulator)) &&
           !vkmat_type_is_float(vkmat_type_real(settings->out_type));
}

/* f32 is preferred, since some devices lack f64. */
static bool needs_f64(const gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    if (float_type_of(problem) == VKMAT_F64)
        return true;
    if (needs_floats(problem) && holds_integers(problem, false) && holds_integers(problem, true))
        return true;
    for (int is_b = 0; is_b < 2; is_b++)
        if (problem->wide_integer[is_b] &&
            measure(is_b ? &problem->b : &problem->a).largest > 0x1p24)
            return true;
    return keeps_integers(problem) && (settings->c || settings->bias ||
                                       settings->alpha.real.given || !is_plain(problem, false) ||
                                       !is_plain(problem, true) || largest_sum(problem) >= 0x1p24);
}

outcome convert_wide_factors(gemm_problem *problem)
{
    vkmat_view *factors[] = {&problem->a, &problem->b};
    for (int is_b = 0; is_b < 2; is_b++)
        if (is_plain(problem, is_b) && holds_integers(problem, is_b) &&
            (vkmat_type_bits(factors[is_b]->type) > 8 || needs_floats(problem)))
            problem->wide_integer[is_b] = factors[is_b]->type;
    if (!has_wide_factor(problem))
        return SUCCESS;
    vkmat_type type = needs_f64(problem) ? VKMAT_F64 : VKMAT_F32;
    for (int is_b = 0; is_b < 2; is_b++) {
        const char *operand = problem->session->operands[is_b];
        if (!problem->wide_integer[is_b])
            continue;
        if (is_b && problem->b.type == VKMAT_I32 && !holds_integers(problem, false))
            notice("%s is i32, and is multiplied as %s; if it holds packed weights, name their "
                   "--b-packing",
                   operand, vkmat_type_name(type));
        if (measure(factors[is_b]).largest >= 0x1p53)
            notice("%s reaches 2^53, from where f64 rounds integers", operand);
        TRY(in_context(operand_convert(problem->session, type, factors[is_b]), operand));
    }
    return SUCCESS;
}

/* The same as largest_sum, for all of D. */
static double largest_result(const gemm_problem *problem)
{
    const vkmat_gemm_args *args = &problem->args;
    double alpha = args->alpha ? fabs(*args->alpha) : 1, beta = args->beta ? fabs(*args->beta) : 1;
    magnitudes c = measure(&args->c), bias = measure(&args->bias);
    if (!c.whole || !bias.whole || alpha != trunc(alpha) || beta != trunc(beta))
        return NAN;
    return alpha * largest_sum(problem) + beta * c.largest + bias.largest;
}

/* Text does not say that its numbers are integers, so they stay floats. */
static void remark_on_whole_floats(const gemm_problem *problem)
{
    bool chosen_for_user = problem->session->f32_text || has_wide_factor(problem);
    bool solves = (problem->args.a_structure | problem->args.b_structure) & VKMAT_INVERSE;
    if (chosen_for_user && !solves && problem->a.type == VKMAT_F32 &&
        problem->b.type == VKMAT_F32 && float_type_of(problem) == VKMAT_F32 &&
        largest_sum(problem) > 0x1p24)
        notice("A and B hold whole numbers whose sums may pass 2^24, where f32 rounds them; "
               "--type i64 is exact");
}

outcome choose_integer_result(gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    if (!has_wide_factor(problem) || !keeps_integers(problem)) {
        remark_on_whole_floats(problem);
        return SUCCESS;
    }
    bool packed = !is_plain(problem, false) || !is_plain(problem, true);
    double largest = packed ? NAN : largest_result(problem);
    if (largest >= 0x1p53)
        notice("the sums may pass 2^53, so they are rounded as f64");
    bool library_clamps =
        settings->saturate && settings->out_type && vkmat_type_bits(settings->out_type) <= 32;
    if (isnan(largest) || largest >= 0x1p53 || library_clamps)
        return SUCCESS;
    problem->integer_result = VKMAT_I32;
    for (int is_b = 0; is_b < 2; is_b++)
        if (problem->wide_integer[is_b] == VKMAT_U32 ||
            vkmat_type_bits(problem->wide_integer[is_b]) == 64)
            problem->integer_result = VKMAT_I64;
    if (settings->out_type)
        problem->integer_result = settings->out_type;
    problem->args.d.type = VKMAT_TYPE_DEFAULT;
    return SUCCESS;
}

outcome make_integer_result(const gemm_problem *problem, vkmat_view *result)
{
    vkmat_type type = problem->integer_result;
    if (type == VKMAT_I32 && !problem->settings->out_type && measure(result).largest > INT32_MAX) {
        notice("the result is i64, since i32 cannot hold it");
        type = VKMAT_I64;
    }
    return in_context(operand_convert(problem->session, type, result), "D");
}
