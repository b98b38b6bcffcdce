/* vkmat-run gemm */
#include "command.h"
#include "files/number.h"
#include "gemm_problem.h"
#include "op_names.h"
#include "statistics.h"

#include <stdio.h>

static outcome parse_activation(const char *text, void *field)
{
    static const char *const names[] = {
        [VKMAT_ACTIVATION_NONE] = "none",
        [VKMAT_ACTIVATION_RELU] = "relu",
        [VKMAT_ACTIVATION_GELU] = "gelu",
        [VKMAT_ACTIVATION_SILU] = "silu",
    };
    return parse_choice(text, names, COUNT(names), field);
}

static outcome parse_packing(const char *text, void *field)
{
    return parse_choice(text, packings, COUNT(packings), field);
}

static outcome parse_complex(const char *text, void *field)
{
    complex_number *number = field;
    complex_text words;
    optional_number imaginary = {0};
    bool has_parts = split_complex(text, &words);
    if (has_parts)
        TRY(parse_number(words.parts[1], &imaginary));
    number->imaginary = imaginary.value;
    return parse_number(has_parts ? words.parts[0] : text, &number->real);
}

#define AT(field) offsetof(gemm_settings, field)

static const option_spec options[] = {
    {"c", "FILE", parse_text, AT(c), "the operand C"},
    {"alpha", "X", parse_complex, AT(alpha), "the factor of A B, such as 2 or 1-2i (default 1)"},
    {"beta", "X", parse_complex, AT(beta), "the factor of C (default 1 with --c)"},
    {"trans-a", NULL, parse_flag, AT(trans_a), "swap the last two axes of A"},
    {"trans-b", NULL, parse_flag, AT(trans_b), "swap the last two axes of B"},
    {"conj-a", NULL, parse_flag, AT(conj_a), "conjugate A"},
    {"conj-b", NULL, parse_flag, AT(conj_b), "conjugate B"},
    {"a-structure", "S,...", parse_structure, AT(a_structure),
     "read only the lower or upper triangle of A, as it is stored; add symmetric or hermitian to "
     "mirror it, unit for ones on its diagonal, or inverse to solve with it"},
    {"b-structure", "S,...", parse_structure, AT(b_structure), "the same for B"},
    {"d-structure", "S,...", parse_structure, AT(d_structure),
     "compute only the lower or upper triangle of D, and leave the rest zero; add symmetric or "
     "hermitian to mirror it, and then rank-2k to add the (conjugate) transpose of alpha A B"},
    {"a-type", "T", parse_type, AT(a_type), "convert A first, to nearest even"},
    {"b-type", "T", parse_type, AT(b_type), "convert B first, to nearest even"},
    {"type", "T", parse_type, AT(type), "both --a-type and --b-type"},
    {"acc", "T", parse_type, AT(accumulator),
     "the least precision to sum in (default: f64 with an f64 or c128 operand, i32 for integers, "
     "else "
     "f32)"},
    {"out-type", "T", parse_type, AT(out_type),
     "the type of D (default: the accumulator's, and complex if an input is)"},
    {"bias", "FILE", parse_text, AT(bias), "one value to add to each column"},
    {"act", "NAME", parse_activation, AT(activation), "the activation: relu, gelu or silu"},
    {"with", "IN", parse_texts, AT(with),
     "the next operand of --expr, in which x is the value so far"},
    {"saturate", NULL, parse_flag, AT(saturate), "clamp results past the range of D's type"},
    {"a-scale", "FILE", parse_text, AT(a_scale),
     "scales of A, after any transposing: a number, one for each row, or M x blocks"},
    {"b-scale", "FILE", parse_text, AT(b_scale),
     "scales of B, after any transposing: a number, one for each column, or blocks x N"},
    {"scale-block", "N", parse_count, AT(scale_block), "the elements along K that share a scale"},
    {"scale-block-n", "N", parse_count, AT(scale_block_n), "the columns of B that share a scale"},
    {"a-zero", "FILE", parse_text, AT(a_zero),
     "zero points of A, shaped like its scales; or a number"},
    {"b-zero", "FILE", parse_text, AT(b_zero),
     "zero points of B: a value is (stored - zero) * scale"},
    {"trans-a-scale", NULL, parse_flag, AT(trans_a_scale),
     "swap the last two axes of --a-scale and --a-zero"},
    {"trans-b-scale", NULL, parse_flag, AT(trans_b_scale),
     "swap the last two axes of --b-scale and --b-zero"},
    {"a-packing", "NAME", parse_packing, AT(a_packing),
     "A's integers each hold several 4-bit values: u4, i4, e2m1 or mxfp4"},
    {"b-packing", "NAME", parse_packing, AT(b_packing),
     "the same for B, or as a checkpoint packs it: gptq, gptq-v2 or awq"},
    {"compute", "T", parse_type, AT(compute),
     "allow rounding A and B to f16 or bf16, or floats to i8 blocks, for a faster kernel"},
    {"sparse-a", NULL, parse_flag, AT(sparse_a),
     "A has at most two non-zeros in each four along K: multiply its 2:4 form"},
    {"prune", NULL, parse_flag, AT(prune),
     "as --sparse-a, but keep the two largest of each four instead of refusing"},
    {"a-positions", "FILE", parse_text, AT(a_positions),
     "A is already in 2:4 form, and these are its positions"},
    {"batch-invariant", NULL, parse_flag, AT(batch_invariant),
     "give a row the same bits however many rows are multiplied with it"},
    {"kernel", "NAME", parse_text, AT(kernel),
     "auto, a family such as coopmat, or a full name from --explain"},
    {"explain", NULL, parse_flag, AT(explain),
     "list the candidate kernels, and why each was taken or refused"},
    {"given", "D", parse_text, AT(given),
     "check this D, computed elsewhere, instead of computing one; it needs no driver"},
    {"exhaustive", NULL, parse_flag, AT(exhaustive),
     "as --check, but compute every element however large the product is"},
    {"memory-budget", "SIZE", parse_bytes, AT(memory_budget),
     "compute the product a part at a time if it needs more device memory than this"},
    {"work-budget", "N", parse_unsigned, AT(work_budget),
     "the most multiply-adds in one submission, against a GPU's watchdog"},
    {0},
};

static outcome check(const gemm_problem *problem)
{
    if (!session_checks(problem->session) && !problem->settings->exhaustive &&
        !problem->settings->given)
        return SUCCESS;
    vkmat_check_options how = session_check_options(problem->session);
    how.exhaustive = problem->settings->exhaustive;
    vkmat_report report = VKMAT_REPORT();
    TRY_LIBRARY(vkmat_gemm_check(&problem->args, &how, &report));
    return report_check(problem->session, &report);
}

/* Such as " (lower,unit)", or nothing. */
static short_text remark_on_factor(const gemm_problem *problem, bool is_b)
{
    uint32_t flags = structure_of(problem, is_b);
    short_text text = {""};
    if (!is_b && problem->args.a_positions.type)
        return (short_text){" (2:4 sparse)"};
    if (flags)
        snprintf(text.chars, sizeof text.chars, " (%.100s)", structure_text(flags).chars);
    return text;
}

static void say_product(const gemm_problem *problem)
{
    vkmat_view a = values_of(problem, false), b = values_of(problem, true);
    say_line(problem->session, "product", "%s %s%s times %s %s%s", shape_text(&a).chars,
             type_name_of(problem, false).chars, remark_on_factor(problem, false).chars,
             shape_text(&b).chars, type_name_of(problem, true).chars,
             remark_on_factor(problem, true).chars);
}

static outcome check_given(const gemm_problem *problem)
{
    tool_session *session = problem->session;
    const gemm_settings *settings = problem->settings;
    const common_options *shared = &session->options;
    if (shared->output || shared->emit || shared->repeat || wants_statistics(session) ||
        settings->kernel || settings->explain)
        return bad_input("--given computes nothing, so it cannot go with -o, --emit, --repeat, "
                         "--stats, --listing, --kernel or --explain");
    TRY(check_outputs(session, &problem->args.d));
    say_product(problem);
    say_line(session, "given", "%s %s, from %s", shape_text(&problem->args.d).chars,
             vkmat_type_name(problem->args.d.type), settings->given);
    if (settings->d_structure)
        say_line(session, "triangle", "only the %s one is judged",
                 structure_text(settings->d_structure & (VKMAT_LOWER | VKMAT_UPPER)).chars);
    return check(problem);
}

static outcome run_gemm(tool_session *session, const void *settings)
{
    gemm_problem problem = {.session = session, .settings = settings};
    TRY(load_problem(&problem));
    if (problem.settings->given)
        return check_given(&problem);
    vkmat_view result = problem.args.d;
    TRY(check_outputs(session, &result));
    if (problem.settings->exhaustive)
        TRY(session_require_execution(session, "--exhaustive"));
    session->options.memory_budget = problem.settings->memory_budget;
    session->options.work_budget = problem.settings->work_budget;
    TRY(session_open_device(session));
    say_product(&problem);
    run_time time = {0};
    TRY(multiply(&problem, &time));
    if (session_only_compiles(session))
        return report_not_executed(session);
    report_speed(session, time, problem.operations, 0);
    TRY(complete_triangle(&problem));
    TRY(make_integer_result(&problem, &result));
    /* A result that fails its check is still written: it is the evidence. */
    TRY(report_result(session, &result));
    return check(&problem);
}

const tool_command gemm_command = {
    .name = "gemm",
    .operands = "A B",
    .summary = "multiply matrices: D = act(alpha A B + beta C + bias)",
    .description =
        "Computes D = act(alpha A B + beta C + bias). A is [..., M, K] and B is\n"
        "[..., K, N]; leading axes are a batch and broadcast, and a vector counts as a\n"
        "row on the left and a column on the right. Without -o, a small D is printed and\n"
        "a large one summarised.\n"
        "\n"
        "--expr fuses a last step into the product, such as 'silu(x) * a + b', where x is\n"
        "the value so far and a, b, ... are the --with operands.\n"
        "\n"
        "The rest of level-3 BLAS, for real or complex operands:\n"
        "  symm, hemm  A B --a-structure lower,symmetric (or hermitian)\n"
        "  syrk        A A --trans-b --d-structure lower,symmetric\n"
        "  herk        A A --trans-b --conj-b --d-structure lower,hermitian\n"
        "  syr2k       A B --trans-b --d-structure lower,symmetric,rank-2k\n"
        "  trmm        A B --a-structure upper,unit\n"
        "  trsm        A B --a-structure lower,inverse (D solves A D = alpha B)\n",
    .fewest_operands = 2,
    .most_operands = 2,
    .takes = TAKES_DEVICE | TAKES_RUNNING | TAKES_RESULTS | TAKES_OUTPUT | TAKES_TUNING |
             TAKES_STATISTICS | TAKES_EXPRESSION,
    .options = options,
    .settings_size = sizeof(gemm_settings),
    .run = run_gemm,
};
