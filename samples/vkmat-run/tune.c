/* vkmat-run tune */
#include "command.h"
#include "report.h"

#include <math.h>
#include <vkmat/tune.h>

typedef struct tune_settings {
    optional_number seconds;
    integer_list shape;
    vkmat_type type, a_type, b_type;
} tune_settings;

static outcome parse_seconds(const char *text, void *field)
{
    TRY(parse_number(text, field));
    double value = ((const optional_number *)field)->value;
    return value > 0 && isfinite(value) ? SUCCESS : bad_input("%s is not a time above 0", text);
}

static outcome parse_problem(const char *text, void *field)
{
    const integer_list *list = field;
    if (parse_integers(text, field) != SUCCESS || list->count != 3 || list->items[0] < 1 ||
        list->items[1] < 1 || list->items[2] < 1)
        return bad_input("'%s' is not three sizes from 1 up, such as 512x4096x4096", text);
    return SUCCESS;
}

#define AT(field) offsetof(tune_settings, field)

static const option_spec options[] = {
    {"seconds", "X", parse_seconds, AT(seconds), "the time budget (default 60)"},
    {"shape", "MxNxK", parse_problem, AT(shape),
     "tune this product (default: a square, a few rows and one row)"},
    {"a-type", "T", parse_type, AT(a_type), "the type of A (default: f32 and f16 in turn)"},
    {"b-type", "T", parse_type, AT(b_type), "the type of B"},
    {"type", "T", parse_type, AT(type), "both --a-type and --b-type"},
    {0},
};

static outcome run_tune(tool_session *session, const void *given)
{
    const tune_settings *settings = given;
    const int64_t *shape = settings->shape.items;
    vkmat_tune_options how =
        VKMAT_TUNE_OPTIONS(.seconds = settings->seconds.value, .m = shape[0], .n = shape[1],
                           .k = shape[2],
                           .a_type = settings->a_type ? settings->a_type : settings->type,
                           .b_type = settings->b_type ? settings->b_type : settings->type,
                           .progress = show_progress);
    TRY(session_open_device(session));
    char *text = NULL;
    TRY_LIBRARY(vkmat_tune(session->device, &how, &text));
    say(session, "%s\n", text);
    report_json(session, "tuning", json_loads(text, 0, NULL));
    vkmat_free(text);
    return SUCCESS;
}

const tool_command tune_command = {
    .name = "tune",
    .operands = "",
    .summary = "search for the fastest GEMM kernels on a device, and remember them",
    .description =
        "Times GEMM kernels on the device within a time budget. A kernel counts only after\n"
        "it passes the check at ragged sizes. The winners go into the tuning file, which\n"
        "later runs and the library read.\n",
    .takes = TAKES_DEVICE | TAKES_RUNNING | TAKES_TUNING,
    .options = options,
    .settings_size = sizeof(tune_settings),
    .run = run_tune,
};
