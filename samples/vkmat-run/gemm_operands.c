/* From the options of vkmat-run gemm to the library's arguments. */
#include "gemm_problem.h"
#include "sparse.h"

#include <math.h>
#include <string.h>

vkmat_type float_type_of(const gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    const vkmat_type types[] = {problem->a.type, problem->b.type, settings->accumulator,
                                settings->out_type};
    for (size_t i = 0; i < COUNT(types); i++)
        if (vkmat_type_real(types[i]) == VKMAT_F64)
            return VKMAT_F64;
    return VKMAT_F32;
}

static vkmat_type complex_of(vkmat_type part)
{
    return part == VKMAT_F64 ? VKMAT_C128 : VKMAT_C64;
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
    bool is_integer = !vkmat_type_is_float(vkmat_type_real(addend->type));
    if (!is_wide && !(is_integer && needs_floats(problem)))
        return SUCCESS;
    return in_context(operand_convert(problem->session, type, addend), operand);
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
    if (is_complex_product(problem))
        type = complex_of(float_type_of(problem));
    else if (d.type == VKMAT_F64 || settings->out_type == VKMAT_F64)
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

static bool changed(double before, double after)
{
    return before != after && !isnan(before);
}

/* A result that has more digits than --out-type was not made in that type. */
static void remark_on_rounding(const char *name, const vkmat_view *from, const vkmat_view *to)
{
    for (uint64_t i = 0; i < array_count(from); i++) {
        if (!changed(array_value(from, i), array_value(to, i)) &&
            !changed(array_imaginary(from, i), array_imaginary(to, i)))
            continue;
        notice("%s holds values that %s does not, such as %s, and is judged after rounding them; "
               "without --out-type their digits count",
               name, vkmat_type_name(to->type), element_text(from, i).chars);
        return;
    }
}

/* The file's type is D's, since it says how D was rounded. But 64 bits are NumPy's habit, and no
 * claim that the sums were that precise. */
static vkmat_type judged_type(const gemm_problem *problem, vkmat_type stored, vkmat_type wanted)
{
    if (problem->settings->out_type)
        return wanted;
    vkmat_type part = vkmat_type_real(stored), wanted_part = vkmat_type_real(wanted);
    if (vkmat_type_bits(part) == 64 &&
        (vkmat_type_is_float(wanted_part) || !vkmat_type_is_float(part)))
        part = wanted_part;
    return type_is_complex(stored) || type_is_complex(wanted) ? complex_of(part) : part;
}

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
    vkmat_type type = judged_type(problem, d->type, wanted->type);
    if (type == d->type)
        return SUCCESS;
    if (!settings->out_type && vkmat_type_real(d->type) == VKMAT_F64 &&
        vkmat_type_real(type) == VKMAT_F32)
        notice("%s is %s, and is judged as %s; --acc f64 asks for all its digits", settings->given,
               vkmat_type_name(d->type), vkmat_type_name(type));
    const vkmat_view original = *d;
    TRY(in_context(operand_convert(problem->session, type, d), settings->given));
    if (settings->out_type)
        remark_on_rounding(settings->given, &original, d);
    return remark_on_overflow(settings->given, &original, d);
}

outcome load_problem(gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    if ((settings->beta.real.value != 0 || settings->beta.imaginary != 0) && !settings->c)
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
    args->alpha = settings->alpha.real.given ? &settings->alpha.real.value : NULL;
    args->beta = settings->beta.real.given ? &settings->beta.real.value : NULL;
    args->alpha_imaginary = settings->alpha.imaginary;
    args->beta_imaginary = settings->beta.imaginary;
    args->a_structure = structure_of(problem, false);
    args->b_structure = structure_of(problem, true);
    args->d_structure = settings->d_structure;
    args->activation = (vkmat_activation)settings->activation;
    args->d.type = settings->out_type;
    TRY(choose_integer_result(problem));
    vkmat_view d;
    TRY_LIBRARY(vkmat_gemm_result(args, &d));
    TRY(settings->given ? in_context(load_given(problem, &d), "--given")
                        : in_context(operand_allocate(problem->session, &d, &args->d), "D"));
    problem->operations = operation_count(problem, &d);
    return SUCCESS;
}
