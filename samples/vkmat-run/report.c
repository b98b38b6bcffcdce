#include "report.h"

#include "files/files.h"
#include "files/system.h"
#include "operand.h"
#include "statistics.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <vkmat/module.h>

void say(const tool_session *session, const char *format, ...)
{
    if (session->options.json)
        return;
    clear_progress();
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

void say_line(const tool_session *session, const char *label, const char *format, ...)
{
    if (session->options.json)
        return;
    say(session, "%-*s ", session->label_width, label);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

/* Lines of text in the column of values. */
static void say_lines(const tool_session *session, const char *label, const char *text)
{
    for (; *text; label = "") {
        size_t length = strcspn(text, "\n");
        say_line(session, label, "%.*s", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

void notice(const char *format, ...)
{
    clear_progress();
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    fputs("vkmat-run: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

void json_add(tool_session *session, json_t *container, const char *key, json_t *value)
{
    if (key ? json_object_set_new(container, key, value) : json_array_append_new(container, value))
        session->result_incomplete = true;
}

void report_json(tool_session *session, const char *key, json_t *value)
{
    json_add(session, session->result, key, value);
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    /* Not UTF-8: a file's name, or a quotation from a damaged one. */
    size_t size = strlen(text) + 1;
    char *ascii = malloc(size);
    for (size_t i = 0; ascii && i < size; i++)
        ascii[i] = (char)((unsigned char)text[i] < 128 ? text[i] : '?');
    string = json_string(ascii);
    free(ascii);
    return string;
}

json_t *json_double(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

static json_t *json_integers(const int64_t *values, uint32_t count)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < count; i++) {
        if (json_array_append_new(list, json_integer(values[i]))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *json_shape(const vkmat_view *array)
{
    return json_integers(array->shape, array->rank);
}

void report_text(tool_session *session, const char *key, const char *text)
{
    say_lines(session, key, text);
    report_json(session, key, json_text(text));
}

/* Three significant digits, without an exponent. */
static int decimals(double value)
{
    return value >= 100 || value <= 0 ? 0 : (int)fmin(2 - floor(log10(value)), 9);
}

static void say_duration(const tool_session *session, double seconds)
{
    double value = seconds < 1 ? seconds * 1e3 : seconds;
    say(session, "%.*f %s", decimals(value), value, seconds < 1 ? "ms" : "s");
}

void report_speed(tool_session *session, run_time time, double operations, double bytes)
{
    double billions = time.wall > 0 ? 1e-9 / time.wall : 0;
    report_json(session, "seconds", json_double(time.wall));
    report_json(session, "device_seconds",
                time.device > 0 ? json_double(time.device) : json_null());
    report_json(session, "gflops", json_double(operations * billions));
    if (bytes > 0)
        report_json(session, "gigabytes_per_second", json_double(bytes * billions));
    say(session, "%-*s ", LABEL_WIDTH, "speed");
    say_duration(session, time.wall);
    if (time.device > 0) {
        say(session, " (");
        say_duration(session, time.device);
        say(session, session_is_simulated(session) ? " on the CPU)" : " on the device)");
    }
    if (operations > 0)
        say(session, ", %.*f GFLOP/s", decimals(operations * billions), operations * billions);
    if (bytes > 0)
        say(session, ", %.*f GB/s", decimals(bytes * billions), bytes * billions);
    if (session->options.repeat > 1)
        say(session, " (median of %u runs)", (unsigned)session->options.repeat);
    say(session, "\n");
}

outcome report_not_executed(tool_session *session)
{
    say_line(session, "result", "none, and no time: this driver only compiles kernels");
    report_json(session, "executed", json_false());
    return SUCCESS;
}

outcome report_plan(tool_session *session, const vkmat_plan *plan, bool explain)
{
    report_text(session, "kernel", vkmat_plan_kernel(plan));
    if (explain) {
        say_lines(session, "choices", vkmat_plan_explanation(plan));
        report_json(session, "explanation", json_text(vkmat_plan_explanation(plan)));
    }
    TRY(emit_module(session, vkmat_plan_module(plan)));
    return report_statistics(session, plan, NULL);
}

static json_t *check_json(tool_session *session, const vkmat_report *report)
{
    static const char *const verdicts[] = {[VKMAT_VERDICT_PASSED] = "passed",
                                           [VKMAT_VERDICT_FAILED] = "failed",
                                           [VKMAT_VERDICT_INCONCLUSIVE] = "inconclusive"};
    json_t *check = json_pack(
        "{s:b, s:s, s:o, s:o, s:I, s:I, s:I, s:I, s:{s:o, s:o, s:o, s:o}}", "passed",
        report->verdict == VKMAT_VERDICT_PASSED, "verdict", verdicts[report->verdict], "subject",
        json_text(report->subject), "method", json_text(report->method), "elements",
        (json_int_t)report->elements, "mismatches", (json_int_t)report->mismatches, "unwritten",
        (json_int_t)report->unwritten, "unjudged", (json_int_t)report->unjudged, "worst", "index",
        json_integers(report->worst_index, report->rank), "actual",
        json_double(report->worst_actual), "expected", json_double(report->worst_expected), "bound",
        json_double(report->worst_bound));
    if (report->worst_actual_imaginary != 0 || report->worst_expected_imaginary != 0) {
        json_t *worst = json_object_get(check, "worst");
        json_add(session, worst, "actual_imaginary", json_double(report->worst_actual_imaginary));
        json_add(session, worst, "expected_imaginary",
                 json_double(report->worst_expected_imaginary));
    }
    if (report->verdict == VKMAT_VERDICT_INCONCLUSIVE) {
        json_add(session, check, "reason", json_text(report->reason));
        json_add(session, check, "remedy", json_text(report->remedy));
    }
    if (!report->passed) {
        json_t *map = json_array();
        for (uint32_t row = 0; row < report->map_rows; row++)
            json_add(session, map, NULL, json_text(report->map[row]));
        json_add(session, check, "map", map);
    }
    return check;
}

static outcome satisfy_strict(const vkmat_report *report)
{
    if (report->verdict == VKMAT_VERDICT_INCONCLUSIVE)
        return fail(CHECK_FAILED, "--strict: the check is inconclusive");
    if (report->unjudged || report->unwritten)
        return fail(CHECK_FAILED, "--strict: some elements %s",
                    report->unjudged ? "are unjudged" : "were never written");
    return SUCCESS;
}

outcome report_check(tool_session *session, const vkmat_report *report)
{
    char *description = NULL;
    TRY_LIBRARY(vkmat_report_describe(report, &description));
    say_lines(session, "check", description);
    json_t *check = check_json(session, report);
    json_add(session, check, "description", json_text(description));
    report_json(session, "check", check);
    vkmat_free(description);
    if (!report->passed)
        return fail(CHECK_FAILED, "the check failed");
    return session->options.strict ? satisfy_strict(report) : SUCCESS;
}

outcome report_or_save(tool_session *session, const char *key, const char *path,
                       const vkmat_view *array)
{
    if (!path)
        return report_array(session, key, array);
    TRY(operand_save(path, array));
    say_line(session, key, "%s %s, written to %s", shape_text(array).chars,
             vkmat_type_name(array->type), path);
    report_json(session, key,
                json_pack("{s:s, s:o, s:o}", "type", vkmat_type_name(array->type), "shape",
                          json_shape(array), "file", json_text(path)));
    return SUCCESS;
}

outcome report_result(tool_session *session, const vkmat_view *array)
{
    return report_or_save(session, "result", session->options.output, array);
}

static outcome can_emit(const char *path)
{
    if (!has_extension(path, ".spv") && !has_extension(path, ".spvasm"))
        return bad_input("--emit: '%s' must end in .spv or .spvasm", path);
    return in_context(can_write(path), path);
}

outcome check_outputs(const tool_session *session, const vkmat_view *result)
{
    if (session->options.output || session_checks(session))
        TRY(session_require_execution(session, session->options.output ? "-o" : "--check"));
    if (session->options.listing)
        TRY(in_context(can_write(session->options.listing), session->options.listing));
    if (session->options.output)
        TRY(operand_can_save(session->options.output, result));
    if (result && vkmat_type_real(result->type) == VKMAT_F64 && session->f32_text)
        notice("%s: read as f32, though the result is %s; --type %s keeps all its digits",
               session->f32_text, vkmat_type_name(result->type), vkmat_type_name(result->type));
    return session->options.emit ? can_emit(session->options.emit) : SUCCESS;
}

outcome emit_module(tool_session *session, const vkmat_module *module)
{
    const char *path = session->options.emit;
    if (!path)
        return SUCCESS;
    TRY(can_emit(path));
    if (!module)
        return fail(UNSUPPORTED, "--emit: there is no one kernel to write, since this work is "
                                 "empty, streamed or done on the CPU");
    if (has_extension(path, ".spv")) {
        size_t count = 0;
        const uint32_t *words = vkmat_module_words(module, &count);
        return in_context(write_bytes(path, words, count * sizeof *words), path);
    }
    char *text = NULL;
    TRY_LIBRARY(vkmat_module_disassemble(module, &text));
    outcome result = write_bytes(path, text, strlen(text));
    vkmat_free(text);
    return in_context(result, path);
}
