/* vkmat-run op */
#include "command.h"
#include "op_names.h"
#include "operand.h"
#include "report.h"
#include "sparse.h"
#include "timing.h"

typedef struct op_settings {
    integer_list perm, start, size, multiples, padding, shape;
    optional_number value, epsilon;
    const char *predicate, *positions;
    vkmat_type type, to;
    int32_t axis;
    int rounding, rmw;
    uint32_t fastmath, columns;
    bool saturate, prune, explain;
} op_settings;

/* Rows of `options`, and so bits of session->options_given. */
enum {
    SCALAR,
    PERM,
    AXIS,
    START,
    SIZE,
    MULTIPLES,
    PADDING,
    VALUE,
    SHAPE,
    TO,
    ROUNDING,
    SATURATE,
    PRED,
    KIND,
    FASTMATH,
    POSITIONS,
    PRUNE,
    COLUMNS,
    EPSILON,
    PARTICULAR_OPTIONS /* those after it go with every operation */
};

#define AT(field) offsetof(op_settings, field)

static const option_spec options[] = {
    [SCALAR] = {"scalar", "X", parse_number, AT(value), "the factor"},
    [PERM] = {"perm", "I,...", parse_integers, AT(perm),
              "the input's axis for each of the result's (default: the last two swap)"},
    [AXIS] = {"axis", "N", parse_integer, AT(axis), "the axis, counting from 0; -1 is the last"},
    [START] = {"start", "I,...", parse_integers, AT(start), "the first element, on each axis"},
    [SIZE] = {"size", "N,...", parse_integers, AT(size), "how many elements, on each axis"},
    [MULTIPLES] = {"multiples", "N,...", parse_integers, AT(multiples), "the repeats of each axis"},
    [PADDING] = {"padding", "N,...", parse_integers, AT(padding),
                 "the elements before and after, for each axis in turn"},
    [VALUE] = {"value", "X", parse_number, AT(value), "what to pad with (default 0)"},
    [SHAPE] = {"shape", "N,...", parse_integers, AT(shape), "the result's shape"},
    [TO] = {"to", "T", parse_type, AT(to), "the result's type"},
    [ROUNDING] = {"rounding", "MODE", parse_rounding, AT(rounding),
                  "to_nearest_even (default), downward, upward, toward_zero or to_nearest_away"},
    [SATURATE] = {"saturate", NULL, parse_flag, AT(saturate), "clamp values past the type's range"},
    [PRED] = {"pred", "P", parse_text, AT(predicate),
              "cmpf: false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true; "
              "cmpi: eq ne slt sle sgt sge ult ule ugt uge"},
    [KIND] = {"kind", "K", parse_rmw, AT(rmw),
              "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf "
              "muli ori xori"},
    [FASTMATH] = {"fastmath", "F,...", parse_fastmath, AT(fastmath),
                  "liberties with floats: none (default), reassoc nnan ninf nsz arcp contract afn, "
                  "or fast for all"},
    [POSITIONS] = {"positions", "FILE", parse_text, AT(positions),
                   "where to write the positions; -o gets the values"},
    [PRUNE] = {"prune", NULL, parse_flag, AT(prune),
               "keep the two largest of each four instead of refusing"},
    [COLUMNS] = {"columns", "K", parse_count, AT(columns),
                 "the dense matrix's columns (default: four for each position)"},
    [EPSILON] = {"epsilon", "X", parse_number, AT(epsilon),
                 "what a norm adds under its root (default 1e-5)"},
    {"type", "T", parse_type, AT(type), "convert the operands first, to nearest even"},
    {"explain", NULL, parse_flag, AT(explain), "say why the kernel was chosen"},
    {0},
};

#define BIT(option) (1U << (option))
#define NO_KERNEL ((vkmat_op_kind)0)

typedef struct operation {
    const char *name;
    vkmat_op_kind kind;
    uint32_t inputs;       /* 0 for any number */
    uint32_t needs, takes; /* options */
    uint32_t optional;     /* how many of the inputs may be left out */
    const char *roles;     /* of the inputs, unless their count says enough */
} operation;

static const operation operations[] = {
    {"matrix-times-matrix", VKMAT_OP_MATRIX_TIMES_MATRIX, 2, 0, BIT(FASTMATH)},
    {"matrix-times-vector", VKMAT_OP_MATRIX_TIMES_VECTOR, 2, 0, BIT(FASTMATH)},
    {"vector-times-matrix", VKMAT_OP_VECTOR_TIMES_MATRIX, 2, 0, BIT(FASTMATH)},
    {"outer-product", VKMAT_OP_OUTER_PRODUCT, 2, 0, BIT(FASTMATH)},
    {"matrix-times-scalar", VKMAT_OP_MATRIX_TIMES_SCALAR, 1, BIT(SCALAR), BIT(FASTMATH)},
    {"transpose", VKMAT_OP_TRANSPOSE, 1, 0, BIT(PERM)},
    {"reverse", VKMAT_OP_REVERSE, 1, BIT(AXIS)},
    {"slice", VKMAT_OP_SLICE, 1, BIT(START) | BIT(SIZE)},
    {"tile", VKMAT_OP_TILE, 1, BIT(MULTIPLES)},
    {"concat", VKMAT_OP_CONCAT, 0, BIT(AXIS)},
    {"pad", VKMAT_OP_PAD, 1, BIT(PADDING), BIT(VALUE)},
    {"reshape", VKMAT_OP_RESHAPE, 1, BIT(SHAPE)},
    {"copy", VKMAT_OP_COPY, 1},
    {"cast", VKMAT_OP_CAST, 1, BIT(TO), BIT(ROUNDING) | BIT(SATURATE) | BIT(FASTMATH)},
    {"cmpf", VKMAT_OP_CMPF, 2, BIT(PRED), BIT(FASTMATH)},
    {"cmpi", VKMAT_OP_CMPI, 2, BIT(PRED)},
    {"reduce", VKMAT_OP_REDUCE, 1, BIT(KIND) | BIT(AXIS), BIT(FASTMATH)},
    {"scatter", VKMAT_OP_SCATTER, 3, BIT(KIND), BIT(FASTMATH),
     .roles = "a destination, indices and updates"},
    {"map", VKMAT_OP_MAP, 0, 0, BIT(TO) | BIT(SATURATE) | BIT(FASTMATH)},
    {"softmax", VKMAT_OP_SOFTMAX, 1, BIT(AXIS), BIT(TO) | BIT(FASTMATH)},
    {"rms-norm", VKMAT_OP_RMS_NORM, 2, 0, BIT(EPSILON) | BIT(TO) | BIT(FASTMATH), 1, "X [WEIGHT]"},
    {"layer-norm", VKMAT_OP_LAYER_NORM, 3, 0, BIT(EPSILON) | BIT(TO) | BIT(FASTMATH), 2,
     "X [WEIGHT [BIAS]]"},
    {"gather", VKMAT_OP_GATHER, 2, 0, BIT(TO) | BIT(ROUNDING) | BIT(SATURATE),
     .roles = "a table and indices"},
    {"argmax", VKMAT_OP_ARGMAX, 1, BIT(AXIS), BIT(TO)},
    {"compress", NO_KERNEL, 1, 0, BIT(POSITIONS) | BIT(PRUNE)},
    {"decompress", NO_KERNEL, 2, 0, BIT(COLUMNS)},
};

static outcome find_operation(const tool_session *session, const operation **found)
{
    const char *names[COUNT(operations)];
    for (size_t i = 0; i < COUNT(operations); i++)
        names[i] = operations[i].name;
    int choice = 0;
    TRY(parse_choice(session->operands[0], names, COUNT(names), &choice));
    const operation *op = *found = &operations[choice];
    size_t count = session->operand_count - 1;
    if (op->inputs ? count > op->inputs || count + op->optional < op->inputs : count == 0)
        return bad_input("%s takes %s, not %zu", op->name,
                         op->roles ? op->roles
                                   : (const char *[]){"one or more operands", "one operand",
                                                      "two operands"}[op->inputs],
                         count);
    if (!session->options.expression == (op->kind == VKMAT_OP_MAP))
        return session->options.expression ? bad_input("--expr does not go with %s", op->name)
                                           : bad_input("%s needs --expr E", op->name);
    for (unsigned i = 0; i < PARTICULAR_OPTIONS; i++) {
        bool given = session->options_given & BIT(i);
        if (given && !((op->needs | op->takes) & BIT(i)))
            return bad_input("--%s does not go with %s", options[i].name, op->name);
        if (!given && op->needs & BIT(i))
            return bad_input("%s needs --%s %s", op->name, options[i].name, options[i].argument);
    }
    return SUCCESS;
}

/* For text and random operands, which an operation on integers must not read as f32. */
static vkmat_type natural_type(const vkmat_op_args *args)
{
    if (args->kind != VKMAT_OP_REDUCE && args->kind != VKMAT_OP_SCATTER)
        return args->kind == VKMAT_OP_CMPI ? VKMAT_I32 : VKMAT_TYPE_DEFAULT;
    switch (args->rmw) {
    case VKMAT_RMW_MAXU:
    case VKMAT_RMW_MINU:
        return VKMAT_U32;
    case VKMAT_RMW_ADDI:
    case VKMAT_RMW_ANDI:
    case VKMAT_RMW_MAXS:
    case VKMAT_RMW_MINS:
    case VKMAT_RMW_MULI:
    case VKMAT_RMW_ORI:
    case VKMAT_RMW_XORI:
        return VKMAT_I32;
    default:
        return VKMAT_TYPE_DEFAULT;
    }
}

static bool is_vector_operand(const vkmat_op_args *args, uint32_t index)
{
    vkmat_op_kind kind = args->kind;
    if (kind == VKMAT_OP_RMS_NORM || kind == VKMAT_OP_LAYER_NORM)
        return index > 0;
    return kind == VKMAT_OP_OUTER_PRODUCT || (kind == VKMAT_OP_MATRIX_TIMES_VECTOR && index == 1) ||
           (kind == VKMAT_OP_VECTOR_TIMES_MATRIX && index == 0);
}

static outcome load_inputs(tool_session *session, vkmat_type type, vkmat_op_args *args)
{
    vkmat_view *inputs = session_allocate(session, args->input_count * sizeof *inputs);
    if (!inputs)
        return SYSTEM_FAILED;
    args->inputs = inputs;
    bool takes_blocks = args->kind == VKMAT_OP_CAST || args->kind == VKMAT_OP_GATHER;
    for (uint32_t i = 0; i < args->input_count; i++) {
        const char *operand = session->operands[i + 1];
        unsigned how = (type ? READ_CONVERTED : 0) | (is_vector_operand(args, i) ? READ_VECTOR : 0);
        vkmat_type wanted = type ? type : i ? inputs[0].type : natural_type(args);
        if (args->kind == VKMAT_OP_MAP)
            TRY(operand_read_term(session, operand, type, how, &inputs[i]));
        else if ((args->kind == VKMAT_OP_SCATTER || args->kind == VKMAT_OP_GATHER) && i == 1)
            TRY(operand_load_indices(session, operand, inputs[0].shape[0], &inputs[i]));
        else
            TRY(operand_read_blocks(session, operand, wanted, how, &inputs[i],
                                    takes_blocks ? &args->format : NULL));
    }
    if (args->format && type)
        return bad_input("%s is %s, which --type cannot convert; use --to", session->operands[1],
                         format_info(args->format).name);
    return SUCCESS;
}

static vkmat_list list_of(const integer_list *list)
{
    return (vkmat_list){list->given ? list->items : NULL, list->count};
}

static outcome load_arguments(tool_session *session, const op_settings *settings,
                              vkmat_op_kind kind, vkmat_op_args *args)
{
    int predicate = 0;
    if (settings->predicate)
        TRY(in_context(
            (kind == VKMAT_OP_CMPF ? parse_cmpf : parse_cmpi)(settings->predicate, &predicate),
            "--pred"));
    *args = (vkmat_op_args)
        VKMAT_OP_ARGS(.kind = kind, .input_count = (uint32_t)session->operand_count - 1,
                      .output = {.type = settings->to}, .perm = list_of(&settings->perm),
                      .start = list_of(&settings->start), .size = list_of(&settings->size),
                      .multiples = list_of(&settings->multiples),
                      .padding = list_of(&settings->padding), .shape = list_of(&settings->shape),
                      .value = settings->value.value, .axis = settings->axis,
                      .rounding = (vkmat_rounding)settings->rounding,
                      .saturate = settings->saturate,
                      .cmpf = (vkmat_cmpf)(kind == VKMAT_OP_CMPF ? predicate : 0),
                      .cmpi = (vkmat_cmpi)(kind == VKMAT_OP_CMPI ? predicate : 0),
                      .rmw = (vkmat_rmw)settings->rmw, .fastmath = settings->fastmath,
                      .expression = session->options.expression,
                      .epsilon = settings->epsilon.given ? &settings->epsilon.value : NULL);
    TRY(load_inputs(session, settings->type, args));
    if (args->axis < 0 && args->axis >= -(int32_t)args->inputs[0].rank)
        args->axis += (int32_t)args->inputs[0].rank;
    if (settings->value.rounded_integer &&
        !vkmat_type_is_float(vkmat_type_real(args->inputs[0].type)))
        return bad_input("--value passes through f64, which cannot hold this integer exactly");
    vkmat_view output;
    TRY_LIBRARY(vkmat_op_result(args, &output));
    vkmat_type from = args->inputs[0].type;
    if (type_is_complex(from) && !type_is_complex(output.type))
        notice("%s is %s, and --to %s keeps only its real parts", session->operands[1],
               vkmat_type_name(from), vkmat_type_name(output.type));
    return in_context(operand_allocate(session, &output, &args->output), "the result");
}

/* The floating-point operations that the result stands for. */
static double count_operations(const vkmat_op_args *args)
{
    const vkmat_view *left = &args->inputs[0];
    double results = (double)array_count(&args->output);
    switch (args->kind) {
    case VKMAT_OP_MATRIX_TIMES_MATRIX:
    case VKMAT_OP_MATRIX_TIMES_VECTOR:
    case VKMAT_OP_VECTOR_TIMES_MATRIX:
        return 2 * results * (double)left->shape[left->rank - 1];
    case VKMAT_OP_OUTER_PRODUCT:
    case VKMAT_OP_MATRIX_TIMES_SCALAR:
        return results;
    case VKMAT_OP_REDUCE:
        return vkmat_type_is_float(left->type) ? (double)array_count(left) : 0;
    default:
        return 0;
    }
}

/* Read and written. A slice or a gather reads only what it writes. */
static double count_bytes(const vkmat_op_args *args)
{
    uint64_t bytes = array_bytes(&args->output);
    bool picks = args->kind == VKMAT_OP_SLICE || args->kind == VKMAT_OP_GATHER;
    for (uint32_t i = 0; i < args->input_count; i++)
        bytes += array_bytes(picks && i == 0 ? &args->output : &args->inputs[i]);
    return (double)bytes;
}

static outcome run_on_device(tool_session *session, const vkmat_op_args *args, bool explain)
{
    vkmat_op_args resident = *args;
    vkmat_view *inputs = session_allocate(session, args->input_count * sizeof *inputs);
    if (!inputs)
        return SYSTEM_FAILED;
    resident.inputs = inputs;
    for (uint32_t i = 0; i < args->input_count; i++)
        TRY((args->expression ? operand_upload_term : operand_upload)(session, &args->inputs[i],
                                                                      &inputs[i]));
    TRY(operand_upload(session, &args->output, &resident.output));
    vkmat_plan *plan = NULL;
    TRY_LIBRARY(vkmat_op_plan(session->device, &resident, &plan));
    TRY(session_keep_plan(session, plan));
    TRY(report_plan(session, plan, explain));
    if (session_only_compiles(session))
        return SUCCESS;
    run_time time = {0};
    TRY(time_plan(session, plan, &time));
    report_speed(session, time, count_operations(args), count_bytes(args));
    return from_library(vkmat_download(&resident.output, &args->output));
}

static outcome run_op(tool_session *session, const void *given)
{
    const op_settings *settings = given;
    const operation *op = NULL;
    TRY(find_operation(session, &op));
    if (op->kind == NO_KERNEL && op->inputs == 1)
        return run_compress(session, settings->type, settings->prune, settings->positions);
    if (op->kind == NO_KERNEL)
        return run_decompress(session, settings->type, settings->columns);
    vkmat_op_args args;
    TRY(load_arguments(session, settings, op->kind, &args));
    TRY(check_outputs(session, &args.output));
    TRY(session_open_device(session));
    TRY(run_on_device(session, &args, settings->explain));
    if (session_only_compiles(session))
        return report_not_executed(session);
    TRY(report_result(session, &args.output));
    if (!session_checks(session))
        return SUCCESS;
    vkmat_check_options how = session_check_options(session);
    vkmat_report report = VKMAT_REPORT();
    TRY_LIBRARY(vkmat_op_check(&args, &how, &report));
    return report_check(session, &report);
}

const tool_command op_command = {
    .name = "op",
    .operands = "NAME IN...",
    .summary = "run an elementwise, row, layout, reduction or small-matrix operation",
    .description = "On batches of matrices and vectors with 2 to 4 rows and columns:\n"
                   "  matrix-times-matrix A B      matrix-times-vector A V\n"
                   "  vector-times-matrix V A      outer-product U V\n"
                   "  matrix-times-scalar A --scalar X\n"
                   "Layout, for every type:\n"
                   "  transpose A [--perm 2,0,1]   slice A --start 0,1 --size 2,3\n"
                   "  reverse A --axis N           pad A --padding 1,1,0,2 [--value X]\n"
                   "  tile A --multiples 1,3       concat A B... --axis N\n"
                   "  reshape A --shape 4,6        copy A\n"
                   "Arithmetic:\n"
                   "  cmpf A B --pred P            cast A --to T [--rounding MODE] [--saturate]\n"
                   "  cmpi A B --pred P            reduce A --kind K --axis N\n"
                   "  scatter DESTINATION INDICES UPDATES --kind K\n"
                   "  map A B... --expr 'silu(a) * b + 0.5' [--to T] [--saturate]\n"
                   "Rows:\n"
                   "  softmax X --axis N           rms-norm X [WEIGHT] [--epsilon X]\n"
                   "  argmax X --axis N            layer-norm X [WEIGHT [BIAS]] [--epsilon X]\n"
                   "  gather TABLE INDICES [--to T]\n"
                   "The 2:4 sparse form, on the CPU:\n"
                   "  compress A [--prune] [-o VALUES --positions POSITIONS]\n"
                   "  decompress VALUES POSITIONS [--columns K]\n\n"
                   "softmax, argmax and the norms also take --to, and gather the options of cast.\n"
                   "copy with --device cpu and -o converts between file formats.\n",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .takes = TAKES_DEVICE | TAKES_RUNNING | TAKES_RESULTS | TAKES_OUTPUT | TAKES_STATISTICS |
             TAKES_EXPRESSION,
    .options = options,
    .settings_size = sizeof(op_settings),
    .run = run_op,
};
