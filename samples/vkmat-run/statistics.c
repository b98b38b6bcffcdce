#include "statistics.h"

#include "files/system.h"
#include "report.h"

#include <string.h>
#include <vkmat/statistics.h>

bool wants_statistics(const tool_session *session)
{
    return session->options.stats || session->options.listing;
}

static void print_number(const tool_session *session, const char *label, const char *name,
                         const json_t *value)
{
    if (json_is_integer(value))
        say_line(session, label, "%-34s %lld", name, (long long)json_integer_value(value));
    else
        say_line(session, label, "%-34s %g", name, json_number_value(value));
}

static void print_numbers(const tool_session *session, const char *label, json_t *object)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        if (json_is_number(value)) {
            print_number(session, label, key, value);
            label = "";
        }
    }
}

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_int_t excess_of(const json_t *access)
{
    return number_at(access, "transactions") - number_at(access, "ideal");
}

static bool alike(const json_t *x, const json_t *y)
{
    return strcmp(text_at(x, "variable"), text_at(y, "variable")) == 0 &&
           strcmp(text_at(x, "kind"), text_at(y, "kind")) == 0;
}

/* An unrolled kernel has hundreds of accesses, so those of one kind to one variable share a line,
 * which the first of them prints. */
static void print_access(const tool_session *session, const json_t *accesses, size_t first)
{
    const json_t *access = json_array_get(accesses, first), *worst = access, *other = NULL;
    json_int_t transactions = 0, ideal = 0;
    size_t i = 0;
    json_array_foreach(accesses, i, other)
    {
        if (!alike(access, other))
            continue;
        if (i < first)
            return;
        transactions += number_at(other, "transactions");
        ideal += number_at(other, "ideal");
        worst = excess_of(other) > excess_of(worst) ? other : worst;
    }
    const char *label = first ? "" : "memory";
    const char *kind = text_at(access, "kind"), *variable = text_at(access, "variable");
    if (transactions == ideal)
        say_line(session, label, "%s, %s: %lld transactions, the ideal", variable, kind,
                 (long long)transactions);
    else
        say_line(session, label, "%s, %s: %lld transactions, %.2f times the ideal; worst at %s",
                 variable, kind, (long long)transactions, (double)transactions / (double)ideal,
                 text_at(worst, "place"));
}

static outcome save_listing(const tool_session *session, json_t *statistics)
{
    const char *path = session->options.listing;
    const json_t *listing = json_object_get(statistics, "listing");
    if (!listing)
        return fail(UNSUPPORTED, "--listing: this device gives no listing of its machine code");
    TRY(in_context(write_bytes(path, json_string_value(listing), json_string_length(listing)),
                   path));
    json_object_del(statistics, "listing");
    return SUCCESS;
}

outcome report_statistics(tool_session *session, const vkmat_plan *plan, const vkmat_module *module)
{
    if (!wants_statistics(session))
        return SUCCESS;
    vkmat_statistics_args args = VKMAT_STATISTICS_ARGS(.plan = plan, .module = module,
                                                       .listing = session->options.listing != NULL);
    char *text = NULL;
    TRY_LIBRARY(vkmat_statistics(session->device, &args, &text));
    json_t *statistics = json_loads(text, 0, NULL);
    vkmat_free(text);
    report_json(session, "statistics", statistics);
    if (session->result_incomplete)
        return out_of_memory();
    print_numbers(session, "stats", statistics);
    print_numbers(session, "driver", json_object_get(statistics, "driver"));
    const json_t *accesses = json_object_get(statistics, "accesses");
    for (size_t i = 0; i < json_array_size(accesses); i++)
        print_access(session, accesses, i);
    const char *note = text_at(statistics, "note");
    if (note)
        say_line(session, "", "%s", note);
    return args.listing ? save_listing(session, statistics) : SUCCESS;
}
