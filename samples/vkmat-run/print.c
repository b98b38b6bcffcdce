/* Arrays that are shown rather than saved. */
#include "operand.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_ELEMENTS = 256, MOST_COLUMNS = 16, LONGEST_VECTOR = 64 };

static uint64_t row_length(const vkmat_view *array)
{
    return array->rank ? (uint64_t)array->shape[array->rank - 1] : 1;
}

static bool is_small(const vkmat_view *array)
{
    uint64_t count = array_count(array);
    return count <= LONGEST_VECTOR || (count <= MOST_ELEMENTS && row_length(array) <= MOST_COLUMNS);
}

static json_t *json_element(const vkmat_view *array, uint64_t index)
{
    if (type_is_complex(array->type))
        return json_pack("[oo]", json_double(array_value(array, index)),
                         json_double(array_imaginary(array, index)));
    if (vkmat_type_is_float(array->type))
        return json_double(array_value(array, index));
    if (array->type == VKMAT_BOOL)
        return json_boolean(array_bits(array, index));
    if (array->type == VKMAT_U64 && array_integer(array, index) < 0)
        return json_string(element_text(array, index).chars);
    return json_integer(array_integer(array, index));
}

/* Nested lists, from `axis` inwards. */
static json_t *json_values(tool_session *session, const vkmat_view *array, uint32_t axis,
                           uint64_t *next)
{
    if (axis == array->rank)
        return json_element(array, (*next)++);
    json_t *list = json_array();
    for (int64_t i = 0; array_count(array) && i < array->shape[axis]; i++)
        json_add(session, list, NULL, json_values(session, array, axis + 1, next));
    return list;
}

static void print_values(const tool_session *session, const vkmat_view *array)
{
    uint64_t count = array_count(array);
    uint64_t columns = row_length(array);
    uint64_t matrix = array->rank > 2 ? columns * (uint64_t)array->shape[array->rank - 2] : count;
    size_t width = 0;
    for (uint64_t i = 0; i < count; i++) {
        size_t length = strlen(element_text(array, i).chars);
        width = length > width ? length : width;
    }
    for (uint64_t i = 0; i < count; i++)
        say(session, "%s  %*s%s", i && i % matrix == 0 ? "\n" : "", (int)width,
            element_text(array, i).chars, (i + 1) % columns ? "" : "\n");
}

typedef struct summary {
    double least, most, mean; /* of the finite values, or of their magnitudes if they are complex */
    uint64_t nans, infinities;
} summary;

static summary summarise(const vkmat_view *array)
{
    summary found = {.least = NAN, .most = NAN};
    uint64_t count = array_count(array);
    for (uint64_t i = 0; i < count; i++) {
        double value = array_value(array, i);
        if (type_is_complex(array->type))
            value = hypot(value, array_imaginary(array, i));
        show_count("summarising", i, count);
        found.nans += isnan(value) != 0;
        found.infinities += isinf(value) != 0;
        if (!isfinite(value))
            continue;
        found.least = fmin(found.least, value);
        found.most = fmax(found.most, value);
        found.mean += value / (double)count;
    }
    found.mean *= (double)count / (double)(count - found.nans - found.infinities);
    return found;
}

static json_t *report_summary(const tool_session *session, const vkmat_view *array)
{
    summary found = summarise(array);
    if (!isnan(found.least))
        say(session, ", %sfrom %g to %g, mean %g",
            type_is_complex(array->type) ? "magnitudes " : "", found.least, found.most, found.mean);
    if (found.nans)
        say(session, ", %" PRIu64 " NaN", found.nans);
    if (found.infinities)
        say(session, ", %" PRIu64 " infinite", found.infinities);
    say(session, "\n");
    return json_pack("{s:o, s:o, s:o, s:I, s:I}", "min", json_double(found.least), "max",
                     json_double(found.most), "mean", json_double(found.mean), "nans",
                     (json_int_t)found.nans, "infinities", (json_int_t)found.infinities);
}

outcome report_array(tool_session *session, const char *key, const vkmat_view *array)
{
    const char *type = vkmat_type_name(array->type);
    /* Narrow floats are far quicker to widen all at once than one by one. */
    vkmat_view wide = *array;
    if (vkmat_type_is_float(array->type) && vkmat_type_bits(array->type) < 32)
        TRY(operand_convert(session, VKMAT_F32, &wide));
    json_t *object = json_pack("{s:s, s:o}", "type", type, "shape", json_shape(array));
    say(session, "%-*s %s %s", LABEL_WIDTH, key, shape_text(array).chars, type);
    if (is_small(array)) {
        uint64_t next = 0;
        say(session, "\n");
        print_values(session, array);
        json_add(session, object, "values", json_values(session, array, 0, &next));
    } else {
        json_add(session, object, "summary", report_summary(session, &wide));
    }
    report_json(session, key, object);
    return SUCCESS;
}
