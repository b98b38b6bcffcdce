/* From the options of vkmat-run gemm to the library's arguments. */
#include "gemm_problem.h"
#include "sparse.h"

#include <math.h>
#include <string.h>

vkmat_type float_type_of(const gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    bool wide = problem->a.type == VKMAT_F64 || problem->b.type == VKMAT_F64 ||
                settings->accumulator == VKMAT_F64 || settings->out_type == VKMAT_F64;
    return wide ? VKMAT_F64 : VKMAT_F32;
}

static outcome load_sparse(gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    vkmat_gemm_args *args = &problem->args;
    if (settings->a_positions) {
        if (settings->trans_a || settings->prune)
            return bad_input("--a-positions cannot go with --trans-a or --prune");
        return sparse_load_positions(problem->session, settings->a_positions, &args->a_positions);
    }
    if (!settings->sparse_a && !settings->prune)
        return SUCCESS;
    const char *operand = problem->session->operands[0];
    bool prune = settings->prune || operand_is_random(operand);
    return in_context(
        sparse_compress(problem->session, &problem->a, prune, &args->a, &args->a_positions),
        operand);
}

/* NumPy's integers are 64 bits wide unless it is told otherwise, and the library takes 32. */
static outcome load_addend(gemm_problem *problem, const char *operand, vkmat_type type,
                           unsigned how, vkmat_view *addend)
{
    if (!operand)
        return SUCCESS;
    TRY(operand_read(problem->session, operand, type, how, addend));
    bool is_wide =
        addend->type == VKMAT_I64 || addend->type == VKMAT_U64 || addend->type == VKMAT_U32;
    return is_wide ? in_context(operand_convert(problem->session, type, addend), operand) : SUCCESS;
}

/* C and the bias, which as text or random numbers take the type of the sums. Neither D's own type
 * nor the expression is in the arguments yet, so that the result's type is that of the sums. */
static outcome load_addends(gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    vkmat_gemm_args *args = &problem->args;
    vkmat_view d;
    TRY_LIBRARY(vkmat_gemm_result(args, &d));
    bool float_result = settings->out_type ? vkmat_type_is_float(settings->out_type)
                                           : problem->session->options.expression != NULL;
    vkmat_type type = VKMAT_F32;
    if (d.type == VKMAT_F64 || settings->out_type == VKMAT_F64)
        type = VKMAT_F64;
    else if (d.type == VKMAT_I32 && !float_result)
        type = VKMAT_I32;
    TRY(load_addend(problem, settings->bias, type, READ_VECTOR, &args->bias));
    return load_addend(problem, settings->c, type, 0, &args->c);
}

/* As text or random numbers its operands are floats, even in an integer product. */
static outcome load_expression(gemm_problem *problem)
{
    const text_list *with = &problem->settings->with;
    vkmat_gemm_args *args = &problem->args;
    if (with->count && !problem->session->options.expression)
        return bad_input("--with gives an operand of --expr, so it needs one");
    for (size_t i = 0; i < with->count; i++)
        TRY(operand_read_term(problem->session, with->items[i], float_type_of(problem), 0,
                              &problem->with[i]));
    args->expression = problem->session->options.expression;
    args->with = problem->with;
    args->with_count = (uint32_t)with->count;
    return SUCCESS;
}

/* A result that has more digits than --out-type was not made in that type. */
static void remark_on_rounding(const char *name, const vkmat_view *from, const vkmat_view *to)
{
    for (uint64_t i = 0; i < array_count(from); i++) {
        if (array_value(from, i) == array_value(to, i) || isnan(array_value(from, i)))
            continue;
        notice("%s holds values that %s does not, such as %s, and is judged after rounding them; "
               "without --out-type their digits count",
               name, vkmat_type_name(to->type), element_text(from, i).chars);
        return;
    }
}

/* The file's type is D's, since it says how D was rounded. But 64 bits are NumPy's habit, and no
 * claim that the sums were that precise. */
static outcome load_given(gemm_problem *problem, const vkmat_view *wanted)
{
    const gemm_settings *settings = problem->settings;
    vkmat_view *d = &problem->args.d;
    TRY(operand_read(problem->session, settings->given, wanted->type,
                     wanted->rank < 2 ? READ_VECTOR : 0, d));
    if (wanted->rank == 0 && array_count(d) == 1)
        *d = vkmat_host_array(d->host, d->type, 0, NULL);
    if (d->rank != wanted->rank || memcmp(d->shape, wanted->shape, d->rank * sizeof *d->shape) != 0)
        return bad_input("%s is %s, but the product is %s", settings->given, shape_text(d).chars,
                         shape_text(wanted).chars);
    if (d->type == wanted->type || (!settings->out_type && vkmat_type_bits(d->type) < 64))
        return SUCCESS;
    bool floats = vkmat_type_is_float(d->type);
    if (!settings->out_type && floats && !vkmat_type_is_float(wanted->type))
        return SUCCESS;
    vkmat_type type = !settings->out_type && floats ? VKMAT_F32 : wanted->type;
    if (!settings->out_type && floats)
        notice("%s is f64, and is judged as f32; --acc f64 asks for all its digits",
               settings->given);
    const vkmat_view original = *d;
    TRY(in_context(operand_convert(problem->session, type, d), settings->given));
    if (settings->out_type)
        remark_on_rounding(settings->given, &original, d);
    return remark_on_overflow(settings->given, &original, d);
}

outcome load_problem(gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    if (settings->beta.given && settings->beta.value != 0 && !settings->c)
        return bad_input("--beta multiplies C, so it needs --c");
    if (settings->scale_block && !settings->a_scale && !settings->b_scale)
        return bad_input("--scale-block needs --a-scale or --b-scale");
    if ((settings->scale_block_n || settings->trans_b_scale) && !settings->b_scale)
        return bad_input("--scale-block-n and --trans-b-scale need --b-scale");
    if (settings->trans_a_scale && !settings->a_scale)
        return bad_input("--trans-a-scale needs --a-scale");
    TRY(load_factor(problem, false, &problem->a));
    TRY(load_factor(problem, true, &problem->b));
    TRY(convert_wide_factors(problem));
    vkmat_gemm_args *args = &problem->args;
    *args = (vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = problem->a, .b = problem->b,
                                             .kernel = settings->kernel,
                                             .scale_block = settings->scale_block,
                                             .accumulator = settings->accumulator,
                                             .saturate = settings->saturate,
                                             .batch_invariant = settings->batch_invariant);
    args->a_format = problem->format[0];
    args->b_format = problem->format[1];
    args->b_packing = settings->b_packing < PACKED_U4 ? (vkmat_packing)settings->b_packing : 0;
    args->scale_block_n = settings->scale_block_n;
    args->compute = settings->compute;
    if (problem->wide_integer[0] || problem->wide_integer[1])
        args->accumulator = float_type_of(problem);
    TRY(load_sparse(problem));
    TRY(load_scales(problem));
    TRY(load_addends(problem));
    TRY(load_expression(problem));
    args->alpha = settings->alpha.given ? &settings->alpha.value : NULL;
    args->beta = settings->beta.given ? &settings->beta.value : NULL;
    args->activation = (vkmat_activation)settings->activation;
    args->d.type = settings->out_type;
    TRY(choose_integer_result(problem));
    vkmat_view d;
    TRY_LIBRARY(vkmat_gemm_result(args, &d));
    TRY(settings->given ? in_context(load_given(problem, &d), "--given")
                        : in_context(operand_allocate(problem->session, &d, &args->d), "D"));
    int64_t k = values_of(problem, true).shape[problem->b.rank > 1 ? problem->b.rank - 2 : 0];
    problem->operations = 2 * (double)array_count(&d) * (double)k;
    return SUCCESS;
}
