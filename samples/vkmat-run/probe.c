/* vkmat-run probe */
#include "command.h"
#include "report.h"

#include <stdio.h>
#include <string.h>
#include <vkmat/gemm.h>
#include <vkmat/target.h>

enum { HEADING_WIDTH = 16, LINE_WIDTH = 100, LIMIT_WIDTH = 52 };

typedef struct probe_settings {
    bool verify;
} probe_settings;

static const option_spec options[] = {
    {"verify", NULL, parse_flag, offsetof(probe_settings, verify),
     "run each shape and type of the cooperative matrices (tensor cores): is it right, how "
     "precise, and how fast?"},
    {0},
};

/* Words in lines under one heading. */
typedef struct paragraph {
    const tool_session *session;
    const char *heading;
    size_t column; /* 0 before the first word of a line */
} paragraph;

static void end_line(paragraph *text)
{
    if (text->column)
        say(text->session, "\n");
    text->column = 0;
}

static void add_word(paragraph *text, const char *word)
{
    if (text->column + 1 + strlen(word) > LINE_WIDTH)
        end_line(text);
    if (!text->column) {
        say(text->session, "%-*s", HEADING_WIDTH, text->heading);
        text->heading = "";
        text->column = HEADING_WIDTH;
    }
    say(text->session, " %s", word);
    text->column += 1 + strlen(word);
}

static const char *yes_or_no(bool answer)
{
    return answer ? "yes" : "no";
}

static void print_capabilities(const tool_session *session, const vkmat_target *target)
{
    say_line(session, "capabilities", "Matrix %s, Shader %s, Kernel %s",
             yes_or_no(vkmat_target_has(target, "Matrix")),
             yes_or_no(vkmat_target_has(target, "Shader")),
             yes_or_no(vkmat_target_has(target, "Kernel")));
}

static void print_types(const tool_session *session, const vkmat_target *target)
{
    static const char *const types[][2] = {
        {"f64", "shaderFloat64"},
        {"f32", NULL},
        {"f16", "shaderFloat16"},
        {"bf16", "shaderBFloat16Type"},
        {"e4m3 e5m2", "shaderFloat8"},
        {"i64", "shaderInt64"},
        {"i32", NULL},
        {"i16", "shaderInt16"},
        {"i8", "shaderInt8"},
    };
    paragraph text = {session, "native types"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (!types[i][1] || vkmat_target_has(target, types[i][1]))
            add_word(&text, types[i][0]);
    end_line(&text);
}

static outcome print_subgroups(const tool_session *session, const vkmat_target *target)
{
    uint64_t usual = 0;
    uint64_t least = 0;
    uint64_t most = 0;
    TRY_LIBRARY(vkmat_target_limit(target, "subgroupSize", &usual));
    TRY_LIBRARY(vkmat_target_limit(target, "minSubgroupSize", &least));
    TRY_LIBRARY(vkmat_target_limit(target, "maxSubgroupSize", &most));
    say(session, "%-*s %u", HEADING_WIDTH, "subgroup size", (unsigned)usual);
    if (least != most)
        say(session, ", from %u to %u", (unsigned)least, (unsigned)most);
    say(session, "\n");
    return SUCCESS;
}

static void print_float_controls(const tool_session *session, const vkmat_target *target)
{
    static const char *const controls[] = {"SignedZeroInfNanPreserve", "DenormPreserve",
                                           "DenormFlushToZero", "RoundingModeRTE",
                                           "RoundingModeRTZ"};
    say(session, "\n%-*s %-26s f16  f32  f64\n", HEADING_WIDTH, "float controls", "");
    for (size_t i = 0; i < COUNT(controls); i++) {
        say(session, "%-*s %-26s", HEADING_WIDTH, "", controls[i]);
        for (int bits = 16; bits <= 64; bits *= 2) {
            char name[64];
            snprintf(name, sizeof name, "shader%sFloat%d", controls[i], bits);
            say(session, bits < 64 ? " %-4s" : " %s\n", yes_or_no(vkmat_target_has(target, name)));
        }
    }
}

/* One of a profile's objects, whose values are flags, numbers or reasons. */
static void print_section(const tool_session *session, json_t *profile, const char *heading)
{
    json_t *section = json_object_get(profile, heading);
    paragraph text = {session, heading};
    const char *name = NULL;
    json_t *value = NULL;
    if (json_object_size(section))
        say(session, "\n");
    json_object_foreach (section, name, value) {
        char row[4 * LINE_WIDTH];
        if (json_is_string(value))
            snprintf(row, sizeof row, "%s: %s", name, json_string_value(value));
        else
            snprintf(row, sizeof row, "%-*s %20lld", LIMIT_WIDTH, name,
                     (long long)json_integer_value(value));
        if (!json_is_false(value))
            add_word(&text, json_is_true(value) ? name : row);
    }
    end_line(&text);
}

static outcome print_profile(const tool_session *session, const vkmat_target *target,
                             json_t *profile)
{
    static const char *const rows[][2] = {
        {"kind", "kind"},     {"driver", "driver"}, {"driver_info", "driver version"},
        {"source", "source"}, {"vulkan", "Vulkan"}, {"spirv", "SPIR-V"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        const json_t *value = json_object_get(profile, rows[i][0]);
        if (json_string_length(value))
            say_line(session, rows[i][1], "%s", json_string_value(value));
    }
    print_capabilities(session, target);
    print_types(session, target);
    TRY(print_subgroups(session, target));
    print_float_controls(session, target);
    print_section(session, profile, "features");
    print_section(session, profile, "withheld");
    print_section(session, profile, "avoided");
    print_section(session, profile, "limits");
    return SUCCESS;
}

/* The result is the profile itself, so that it loads as emu:FILE. */
static outcome report_profile(tool_session *session, const vkmat_target *target)
{
    char *text = NULL;
    TRY_LIBRARY(vkmat_target_to_json(target, &text));
    json_t *profile = json_loads(text, 0, NULL);
    vkmat_free(text);
    outcome result = json_object_update(session->result, profile)
                         ? out_of_memory()
                         : print_profile(session, target, profile);
    json_decref(profile);
    return result;
}

static short_text tuple_text(const vkmat_tuple *tuple)
{
    short_text text;
    char scope[40] = "";
    if (tuple->scope == VKMAT_SCOPE_WORKGROUP)
        snprintf(scope, sizeof scope, ", workgroup of %u", (unsigned)tuple->invocations);
    snprintf(text.chars, sizeof text.chars, "%ux%ux%u %s x %s + %s -> %s%s%s%s", (unsigned)tuple->m,
             (unsigned)tuple->n, (unsigned)tuple->k, vkmat_type_name(tuple->a),
             vkmat_type_name(tuple->b), vkmat_type_name(tuple->c), vkmat_type_name(tuple->result),
             tuple->saturating ? ", saturating" : "", tuple->flexible ? ", any multiple" : "",
             scope);
    return text;
}

static int widest_tuple(const vkmat_target *target)
{
    size_t widest = 0;
    for (uint32_t i = 0; vkmat_target_tuple(target, i); i++) {
        size_t width = strlen(tuple_text(vkmat_target_tuple(target, i)).chars);
        widest = width > widest ? width : widest;
    }
    return (int)widest;
}

typedef struct faults {
    uint32_t wrong, imprecise;
} faults;

typedef struct measurement {
    vkmat_report report;
    double gflops;
    uint32_t kept_bits, assumed_bits; /* 0 for integers */
} measurement;

static outcome measure_tuple(vkmat_device *device, uint32_t index, measurement *found)
{
    TRY_LIBRARY(vkmat_tuple_verify(device, index, &found->report, &found->gflops));
    /* The bits of wrong sums would mean nothing. */
    if (found->report.passed)
        TRY_LIBRARY(vkmat_tuple_sum_bits(device, index, &found->kept_bits, &found->assumed_bits));
    return SUCCESS;
}

static void report_measurement(tool_session *session, const measurement *found, json_t *entry,
                               faults *count)
{
    bool wrong = !found->report.passed;
    bool imprecise = found->kept_bits < found->assumed_bits;
    say(session, "  %s", wrong ? "WRONG" : imprecise ? "IMPRECISE" : "right");
    json_add(session, entry, "passed", json_boolean(!wrong && !imprecise));
    if (found->assumed_bits) {
        say(session, ", %u of %u bits", (unsigned)found->kept_bits, (unsigned)found->assumed_bits);
        json_add(session, entry, "kept_bits", json_integer(found->kept_bits));
        json_add(session, entry, "assumed_bits", json_integer(found->assumed_bits));
    }
    say(session, ", %.3g GFLOP/s", found->gflops);
    json_add(session, entry, "gflops", json_double(found->gflops));
    count->wrong += wrong;
    count->imprecise += imprecise;
}

/* A tuple that no kernel can use is not a wrong one, and the others are still worth knowing. */
static outcome verify_tuple(tool_session *session, uint32_t index, json_t *entry, faults *count)
{
    measurement found = {VKMAT_REPORT()};
    outcome ran = measure_tuple(session->device, index, &found);
    if (ran == SUCCESS) {
        report_measurement(session, &found, entry, count);
        return SUCCESS;
    }
    say(session, "  %s: %s", ran == UNSUPPORTED ? "not tried" : "FAILED", failure_message());
    json_add(session, entry, "passed", ran == UNSUPPORTED ? json_null() : json_false());
    json_add(session, entry, "message", json_text(failure_message()));
    count->wrong += ran != UNSUPPORTED;
    return ran == UNSUPPORTED || ran == CHECK_FAILED ? SUCCESS : ran;
}

static outcome report_verdict(tool_session *session, faults count)
{
    bool passed = !count.wrong && !count.imprecise;
    report_json(session, "check",
                json_pack("{s:b, s:s}", "passed", passed, "verdict", passed ? "passed" : "failed"));
    if (count.wrong)
        return fail(CHECK_FAILED, "%u of the tuples gave wrong results", (unsigned)count.wrong);
    if (count.imprecise)
        return fail(CHECK_FAILED,
                    "%u of the tuples keep fewer mantissa bits in their sums than the error bound "
                    "assumes; they are marked IMPRECISE",
                    (unsigned)count.imprecise);
    return SUCCESS;
}

static outcome report_tuples(tool_session *session, const vkmat_target *target, bool verify)
{
    json_t *verdicts = verify ? json_array() : NULL;
    if (verify)
        report_json(session, "verify", json_incref(verdicts));
    say(session, "\n");
    say_line(session, "coop. matrices", "%s",
             vkmat_target_tuple(target, 0) ? "MxNxK A x B + C -> result" : "none");
    int width = verify ? widest_tuple(target) : 0;
    faults count = {0};
    outcome result = SUCCESS;
    for (uint32_t i = 0; result == SUCCESS && vkmat_target_tuple(target, i); i++) {
        short_text name = tuple_text(vkmat_target_tuple(target, i));
        say(session, "%*u %-*s", HEADING_WIDTH, (unsigned)i, width, name.chars);
        if (verify) {
            json_t *entry = json_pack("{s:i, s:s}", "index", (int)i, "tuple", name.chars);
            result = verify_tuple(session, i, entry, &count);
            json_add(session, verdicts, NULL, entry);
        }
        say(session, "\n");
    }
    json_decref(verdicts);
    return result == SUCCESS && verify ? report_verdict(session, count) : result;
}

/* Every Vulkan device, for --device to choose from. */
static outcome report_devices(tool_session *session)
{
    json_t *names = json_array();
    vkmat_status status = VKMAT_OK;
    say(session, "\n");
    vkmat_target *target = NULL;
    for (uint32_t i = 0; (status = vkmat_probe(i, &target)) == VKMAT_OK && target; i++) {
        say(session, "%-*s %u: %s\n", HEADING_WIDTH, i ? "" : "all devices", (unsigned)i,
            vkmat_target_name(target));
        json_add(session, names, NULL, json_text(vkmat_target_name(target)));
        vkmat_target_destroy(target);
    }
    report_json(session, "devices", names);
    return from_library(status);
}

static outcome run_probe(tool_session *session, const void *settings)
{
    const vkmat_target *target = NULL;
    session->label_width = HEADING_WIDTH;
    if (((const probe_settings *)settings)->verify)
        TRY(session_require_execution(session, "--verify"));
    TRY(session_target(session, &target));
    TRY(report_profile(session, target));
    TRY(report_tuples(session, target, ((const probe_settings *)settings)->verify));
    return session_is_simulated(session) ? SUCCESS : report_devices(session);
}

const tool_command probe_command = {
    .name = "probe",
    .operands = "",
    .summary = "describe a device: versions, types, limits and cooperative matrices",
    .description =
        "Describes the chosen device, after any narrowing, and names the others. With\n"
        "--json the result is a profile: save it, and --device emu:FILE behaves as this\n"
        "device on any machine.\n",
    .takes = TAKES_DEVICE | TAKES_RUNNING,
    .options = options,
    .settings_size = sizeof(probe_settings),
    .run = run_probe,
};
