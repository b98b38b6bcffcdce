/* The shared options, the parser and --help. */
#include "command.h"
#include "files/files.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static outcome parse_spirv(const char *text, void *field)
{
    static const char *const versions[] = {"1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6"};
    int minor = 0;
    TRY(parse_choice(text, versions, COUNT(versions), &minor));
    *(uint32_t *)field = VKMAT_SPIRV(1, minor);
    return SUCCESS;
}

static outcome parse_decimal_mark(const char *text, void *field)
{
    static const char *const marks[] = {[DECIMAL_POINT] = "point", [DECIMAL_COMMA] = "comma"};
    return parse_choice(text, marks, COUNT(marks), field);
}

static outcome parse_tolerance(const char *text, void *field)
{
    TRY(parse_number(text, field));
    double value = ((const optional_number *)field)->value;
    return value >= 0 && isfinite(value) ? SUCCESS
                                         : bad_input("%s is not a finite number from 0 up", text);
}

#define AT(field) offsetof(common_options, field)

static const struct {
    unsigned group; /* 0 for every command */
    option_spec spec;
} shared[] = {
    {TAKES_EXPRESSION,
     {"expr", "E", parse_text, AT(expression),
      "an expression, such as 'silu(a) * b + 0.5'. Its operands are a, b, c, ... in order; each "
      "broadcasts, and may be a plain number"}},
    {TAKES_OUTPUT,
     {"output", "FILE", parse_text, AT(output),
      "write the result: .npz[:NAME], .safetensors[:NAME], or .npy, .mtx, .csv, .tsv or .txt, "
      "which may end in .gz",
      'o'}},
    {TAKES_RESULTS, {"check", NULL, parse_flag, AT(check), "compare the result with the CPU's"}},
    {TAKES_RESULTS,
     {"strict", NULL, parse_flag, AT(strict),
      "check, and also exit 1 if that is inconclusive, or leaves elements unjudged or unwritten"}},
    {TAKES_RESULTS,
     {"rtol", "X", parse_tolerance, AT(rtol),
      "check against atol + rtol * abs(expected) instead of the derived bound"}},
    {TAKES_RESULTS,
     {"atol", "X", parse_tolerance, AT(atol),
      "the absolute part of that tolerance; either may be given alone"}},
    {TAKES_RESULTS,
     {"emit", "FILE", parse_text, AT(emit), "write the main kernel: .spv binary or .spvasm text"}},
    {TAKES_RESULTS,
     {"repeat", "N", parse_count, AT(repeat), "report the median time of N runs after a warm-up"}},
    {TAKES_RESULTS,
     {"seed", "N", parse_unsigned, AT(seed), "the seed of random: operands (default 0)"}},
    {TAKES_RESULTS,
     {"decimal", "MARK", parse_decimal_mark, AT(decimal),
      "point or comma: the decimal mark of text tables that leave it open"}},
    {TAKES_RESULTS,
     {"header-rows", "N", parse_optional_count, AT(header_rows),
      "the rows above the numbers in every text table; 0 for none (default: by its content)"}},
    {TAKES_RESULTS,
     {"label-columns", "N", parse_optional_count, AT(label_columns),
      "the columns of row names or an index in every text table; 0 for none"}},
    {TAKES_RESULTS,
     {"max-bytes", "SIZE", parse_bytes, AT(max_bytes), "refuse any larger array (default 16G)"}},
    {TAKES_STATISTICS,
     {"stats", NULL, parse_flag, AT(stats),
      "the main kernel's registers, spills and occupancy, from the driver; on emu:PROFILE, its "
      "bank conflicts and memory transactions"}},
    {TAKES_STATISTICS,
     {"listing", "FILE", parse_text, AT(listing),
      "as --stats, and write the driver's machine code"}},
    {TAKES_DEVICE,
     {"device", "D", parse_text, AT(device),
      "an index, part of a name, cpu or emu:PROFILE (default: VKMAT_DEVICE, else the best GPU, "
      "else a software driver)"}},
    {TAKES_DEVICE,
     {"spirv", "1.N", parse_spirv, AT(spirv),
      "emit exactly this SPIR-V version, and accept nothing newer"}},
    {TAKES_DEVICE,
     {"disable", "F,...", parse_texts, AT(disable),
      "hide features: coopmat, f16, f64, int8, ... or their Vulkan names"}},
    {TAKES_DEVICE,
     {"limit", "NAME=VALUE", parse_texts, AT(limits),
      "tighten a Vulkan limit, such as maxStorageBufferRange=65536; may be repeated"}},
    {TAKES_RUNNING,
     {"subgroup-size", "N", parse_count, AT(subgroup_size), "require this subgroup (warp) size"}},
    {TAKES_RUNNING,
     {"step-budget", "N", parse_unsigned, AT(step_budget),
      "the instructions that one interpreted invocation may execute"}},
    {TAKES_TUNING,
     {"tuning-file", "FILE", parse_text, AT(tuning_file),
      "where tuned kernels are kept (default: VKMAT_TUNING_FILE, else the user's cache); \"\" for "
      "none"}},
    {0, {"json", NULL, parse_flag, AT(json), "print one JSON object on stdout, and nothing else"}},
    {0, {"help", NULL, parse_flag, AT(help), "print this help", 'h'}},
};

enum {
    MOST_OPTIONS = 64 + COUNT(shared),
    FIRST_LONG_CODE = 256,
    HELP_COLUMN = 26,
    HELP_WIDTH = 80
};

/* A command's own options, and then the shared ones that it takes. */
typedef struct option_list {
    const option_spec *specs[MOST_OPTIONS];
    size_t count, own_count;
} option_list;

static option_list list_options(const tool_command *command)
{
    option_list list = {0};
    for (const option_spec *spec = command->options;
         spec && spec->name && list.count < MOST_OPTIONS - COUNT(shared); spec++)
        list.specs[list.count++] = spec;
    list.own_count = list.count;
    for (size_t i = 0; i < COUNT(shared); i++)
        if (!shared[i].group || shared[i].group & command->takes)
            list.specs[list.count++] = &shared[i].spec;
    return list;
}

typedef struct getopt_tables {
    struct option longs[MOST_OPTIONS + 1];
    char letters[2 * MOST_OPTIONS + 3];
} getopt_tables;

static int option_code(const option_list *list, size_t index)
{
    return list->specs[index]->letter ? list->specs[index]->letter : FIRST_LONG_CODE + (int)index;
}

static void fill_tables(const option_list *list, getopt_tables *tables)
{
    /* '-' keeps operands in order even under POSIXLY_CORRECT; ':' leaves the messages to us. */
    *tables = (getopt_tables){.letters = "-:"};
    char *letter = tables->letters + 2;
    for (size_t i = 0; i < list->count; i++) {
        const option_spec *spec = list->specs[i];
        tables->longs[i] =
            (struct option){spec->name, spec->argument ? required_argument : no_argument, NULL,
                            option_code(list, i)};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->argument)
            *letter++ = ':';
    }
}

static outcome bad_option(const tool_command *command, int code, const char *word)
{
    if (code == ':')
        return bad_input("%s needs a value", word);
    if (optopt && optopt < FIRST_LONG_CODE && strncmp(word, "--", 2) != 0)
        return bad_input("%s has no option -%c; see 'vkmat-run %s --help'", command->name, optopt,
                         command->name);
    if (optopt)
        return bad_input("%.*s takes no value", (int)strcspn(word, "="), word);
    return bad_input("%s has no option %s; see 'vkmat-run %s --help'", command->name, word,
                     command->name);
}

static outcome check_operand_count(const tool_command *command, const tool_session *session)
{
    size_t count = session->operand_count;
    if (session->options.help ||
        (count >= command->fewest_operands && count <= command->most_operands))
        return SUCCESS;
    if (count > command->most_operands)
        set_failure_message("'%s' is one operand too many",
                            session->operands[command->most_operands]);
    else
        set_failure_message("an operand is missing");
    return bad_input("%s; usage: vkmat-run %s%s%s [options]", failure_message(), command->name,
                     *command->operands ? " " : "", command->operands);
}

/* As getopt_long, except that a negative number is an operand where an expression may take one. */
static int next_option(const tool_command *command, int argc, char **argv,
                       const getopt_tables *tables)
{
    bool negative = optind < argc && argv[optind][0] == '-' &&
                    parse_number(argv[optind], &(optional_number){0}) == SUCCESS;
    if (!negative || !(command->takes & TAKES_EXPRESSION) || optind == 1)
        return getopt_long(argc, argv, tables->letters, tables->longs, NULL);
    optarg = argv[optind++];
    return 1;
}

outcome parse_command_line(const tool_command *command, int argc, char **argv,
                           tool_session *session, void *settings)
{
    option_list list = list_options(command);
    getopt_tables tables;
    fill_tables(&list, &tables);
    session->operands = (char **)session_allocate(session, (size_t)argc * sizeof *argv);
    if (!session->operands)
        return SYSTEM_FAILED;
    for (int code = 0; (code = next_option(command, argc, argv, &tables)) != -1;) {
        if (code == 1) {
            session->operands[session->operand_count++] = optarg;
            continue;
        }
        size_t i = 0;
        while (i < list.count && option_code(&list, i) != code)
            i++;
        if (i == list.count)
            return bad_option(command, code, argv[optind - 1]);
        if (i < list.own_count)
            session->options_given |= UINT64_C(1) << i;
        char *base = i < list.own_count ? settings : (void *)&session->options;
        outcome result = list.specs[i]->parse(optarg, base + list.specs[i]->offset);
        if (result != SUCCESS)
            return fail(result, "--%s: %s", list.specs[i]->name, failure_message());
    }
    while (optind < argc)
        session->operands[session->operand_count++] = argv[optind++];
    return check_operand_count(command, session);
}

static void print_option(const option_spec *spec)
{
    int column = spec->letter ? printf("  -%c, ", spec->letter) : printf("  ");
    column += printf("--%s%s%s", spec->name, spec->argument ? " " : "",
                     spec->argument ? spec->argument : "");
    bool fresh = true;
    for (const char *word = spec->help; *word; word += strspn(word, " "), fresh = false) {
        int length = (int)strcspn(word, " ");
        if (fresh ? column >= HELP_COLUMN - 1 : column + 1 + length > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, word);
        word += length;
    }
    putchar('\n');
}

void print_command_help(const tool_command *command)
{
    printf("usage: vkmat-run %s%s%s [options]\n\n%s\n", command->name,
           *command->operands ? " " : "", command->operands, command->description);
    option_list list = list_options(command);
    for (size_t i = 0; i < list.count; i++) {
        if (i == list.own_count)
            printf("%sShared options:\n", i ? "\n" : "");
        else if (i == 0)
            puts("Options:");
        print_option(list.specs[i]);
    }
}
