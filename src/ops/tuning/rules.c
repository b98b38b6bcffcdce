#include "ops/tuning/rules.h"

#include "base/arith.h"
#include "base/array.h"

#include <string.h>

static const char format_name[] = "vkmat-tuning";
static const char *const measure_names[VM_MEASURE_COUNT] = {"m",     "n",       "k",
                                                            "batch", "outputs", "format_block"};
static const char *const along_keys[] = {"a_along", "b_along"};

/* ---- Devices ---- */

/* What a tuned entry is keyed by. */
static json_t *identity_of(const vkmat_target *target)
{
    return json_pack("{s:s, s:I, s:I, s:s, s:s, s:I}", "name", target->name, "vendor_id",
                     (json_int_t)target->vendor_id, "device_id", (json_int_t)target->device_id,
                     "driver", target->driver, "driver_info", target->driver_info, "driver_version",
                     (json_int_t)target->driver_version);
}

/* The identity, and what else an entry can match. NULL when out of memory. */
static json_t *description_of(const vkmat_target *target)
{
    json_t *description = identity_of(target);
    bool software = target->kind == VKMAT_DEVICE_SOFTWARE;
    bool fast_dot = target->has[VM_integerDotProduct4x8BitPackedSignedAccelerated];
    json_t *traits = json_pack("{s:b, s:b, s:b, s:I}", "software", software, "uniform_loads",
                               vm_target_favours_uniform_loads(target), "fast_dot", fast_dot,
                               "subgroup_size", (json_int_t)target->limit[VM_subgroupSize]);
    bool complete = json_object_update(description, traits) == 0;
    json_decref(traits);
    if (complete)
        return description;
    json_decref(description);
    return NULL;
}

static bool matches(json_t *wanted, const json_t *description)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (wanted, key, value)
        if (!json_equal(value, json_object_get(description, key)))
            return false;
    return true;
}

/* ---- Reading ---- */

static vkmat_status read_range(const json_t *range, int64_t *least, int64_t *most)
{
    if (!range)
        return VKMAT_OK;
    *least = json_integer_value(json_array_get(range, 0));
    *most = json_integer_value(json_array_get(range, 1));
    if (*least < 1 || json_array_size(range) > 2 || (json_array_size(range) == 2 && *most < *least))
        return vm_invalid("a range is not [least] or [least, most]");
    return VKMAT_OK;
}

static vkmat_status read_type(const json_t *name, vkmat_type *type)
{
    if (name && !json_is_string(name))
        return vm_invalid("a type is not a string");
    if (name)
        VM_TRY(vkmat_type_parse(json_string_value(name), type));
    if (vkmat_type_real(*type) != *type)
        return vm_invalid("a rule is for %s, but complex products follow the rules for %s",
                          vkmat_type_name(*type), vkmat_type_name(vkmat_type_real(*type)));
    return VKMAT_OK;
}

static vkmat_status read_factor(const json_t *name, vkmat_type *type, vkmat_format *format)
{
    if (json_is_string(name) && vkmat_format_parse(json_string_value(name), format) == VKMAT_OK)
        return VKMAT_OK;
    return read_type(name, type);
}

static vkmat_status read_conditions(const json_t *object, vm_rule *rule)
{
    for (size_t i = 0; i < VM_MEASURE_COUNT; i++)
        VM_TRY(
            read_range(json_object_get(object, measure_names[i]), &rule->least[i], &rule->most[i]));
    VM_TRY(read_factor(json_object_get(object, "a"), &rule->type[VM_A], &rule->format[VM_A]));
    VM_TRY(read_factor(json_object_get(object, "b"), &rule->type[VM_B], &rule->format[VM_B]));
    VM_TRY(read_type(json_object_get(object, "compute"), &rule->compute));
    VM_TRY(read_type(json_object_get(object, "sum"), &rule->sum));
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        const char *along = json_string_value(json_object_get(object, along_keys[factor]));
        if (along)
            rule->not_along[factor] = strcmp(along, "k") == 0 ? 1 << VM_OUTER : 1 << VM_DEPTH;
    }
    rule->needs_block_scales = json_is_true(json_object_get(object, "block_scales"));
    rule->sets_order = !rule->tuned && json_is_true(json_object_get(object, "batch_invariant"));
    rule->workgroups = vm_max(0, json_integer_value(json_object_get(object, "workgroups")));
    return VKMAT_OK;
}

static vkmat_status read_rule(const json_t *object, vm_rule rule, vm_rules *rules)
{
    VM_TRY(read_conditions(object, &rule));
    const json_t *kernels = json_object_get(object, "kernels");
    if (json_array_size(kernels) == 0)
        return vm_invalid("a rule lists no kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const char *name = json_string_value(json_array_get(kernels, i));
        VM_TRY(vm_tiling_parse(name ? name : "", &rule.tiling));
        VM_TRY(VM_RESERVE(rules->items, rules->capacity, rules->count + 1));
        rules->items[rules->count++] = rule;
    }
    return VKMAT_OK;
}

static vkmat_status read_entries(const json_t *document, const json_t *description, bool tuned,
                                 vm_rules *rules)
{
    const char *format = json_string_value(json_object_get(document, "format"));
    const json_t *entries = json_object_get(document, "devices");
    if (!format || strcmp(format, format_name) != 0 || !json_is_array(entries))
        return vm_invalid("it is not a vkmat tuning file");
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (version != VM_TUNING_VERSION)
        return vm_fail(version > VM_TUNING_VERSION ? VKMAT_ERROR_UNSUPPORTED : VKMAT_ERROR_INVALID,
                       "it has version %lld; this release reads version %d", (long long)version,
                       VM_TUNING_VERSION);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *match = json_object_get(json_array_get(entries, i), "match");
        const json_t *list = json_object_get(json_array_get(entries, i), "rules");
        if (!json_is_object(match) || !json_is_array(list))
            return vm_invalid("a device lacks \"match\" or \"rules\"");
        vm_rule rule = {.for_this_device = matches(match, description), .tuned = tuned};
        for (size_t j = 0; j < json_array_size(list); j++)
            VM_TRY(read_rule(json_array_get(list, j), rule, rules));
    }
    return VKMAT_OK;
}

vkmat_status vm_rules_read(const json_t *document, const vkmat_target *target, bool tuned,
                           vm_rules *rules)
{
    json_t *description = description_of(target);
    if (!description)
        return vm_out_of_memory();
    size_t before = rules->count;
    vkmat_status status = read_entries(document, description, tuned, rules);
    if (status != VKMAT_OK)
        rules->count = before;
    json_decref(description);
    return status;
}

static int64_t measure_of(const vm_product *product, size_t measure)
{
    const int64_t *size = product->size;
    if (measure < VM_MEASURE_BATCH)
        return size[measure];
    if (measure == VM_MEASURE_FORMAT_BLOCK)
        return vm_max(vm_format(product->encoding[VM_A].format)->length,
                      vm_format(product->encoding[VM_B].format)->length);
    return vm_members(size) * (measure == VM_MEASURE_OUTPUTS ? size[VM_DIM_M] * size[VM_DIM_N] : 1);
}

/* Leave to round counts only where it could be used. */
static vkmat_type compute_of(const vm_product *product)
{
    return product->encoding[VM_A].rounded | product->encoding[VM_B].rounded;
}

/* Its own, or those that rounding to 8 bits would give it. */
static bool has_block_scales(const vm_product *product)
{
    return vm_scale_group(product, VM_A) || vm_scale_group(product, VM_B) ||
           compute_of(product) == VKMAT_I8;
}

static bool has_factor(const vm_rule *rule, const vm_product *product, vm_operand factor)
{
    if (!rule->type[factor] && !rule->format[factor])
        return true;
    return rule->format[factor] == product->encoding[factor].format &&
           (rule->format[factor] || rule->type[factor] == product->view[factor].type);
}

vm_product_facts vm_facts_of(const vm_product *product, bool for_orders)
{
    vm_product_facts facts = {
        product, .along = {vm_fast_axis(&product->view[VM_A]), vm_fast_axis(&product->view[VM_B])}};
    for (size_t i = 0; i < VM_MEASURE_COUNT; i++)
        facts.measure[i] = measure_of(product, i);
    if (for_orders)
        facts.along[VM_B] = product->b_line ? VM_OUTER : VM_DEPTH;
    return facts;
}

bool vm_rule_covers(const vm_rule *rule, const vm_product_facts *facts)
{
    const vm_product *product = facts->product;
    for (size_t i = 0; i < VM_MEASURE_COUNT; i++)
        if (facts->measure[i] < rule->least[i] ||
            (rule->most[i] && facts->measure[i] > rule->most[i]))
            return false;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++)
        if (rule->not_along[factor] >> facts->along[factor] & 1)
            return false;
    if (rule->needs_block_scales && !has_block_scales(product))
        return false;
    if ((rule->compute || rule->tuned) && rule->compute != compute_of(product))
        return false;
    return has_factor(rule, product, VM_A) && has_factor(rule, product, VM_B) &&
           (!rule->sum || rule->sum == product->sum);
}

/* ---- Writing. Jansson's setters take NULL, and fail. ---- */

static const char *factor_name(const vm_product *product, vm_operand factor)
{
    vkmat_format format = product->encoding[factor].format;
    return format ? vm_format(format)->name : vkmat_type_name(product->view[factor].type);
}

static json_t *conditions_for(const vm_product *product)
{
    const vkmat_view *a = &product->view[VM_A];
    const vkmat_view *b = &product->view[VM_B];
    json_t *rule =
        json_pack("{s:s, s:s, s:s, s:o*, s:s*, s:s, s:s}", "a", factor_name(product, VM_A), "b",
                  factor_name(product, VM_B), "sum", vkmat_type_name(product->sum), "block_scales",
                  has_block_scales(product) ? json_true() : NULL, "compute",
                  vkmat_type_name(compute_of(product)), along_keys[VM_A],
                  vm_fast_axis(a) == VM_DEPTH ? "k" : "m", along_keys[VM_B],
                  vm_fast_axis(b) == VM_DEPTH ? "k" : "n");
    for (size_t i = 0; i < VM_MEASURE_OUTPUTS; i++) {
        json_int_t size = measure_of(product, i);
        json_t *range = json_pack("[I, I]", size / 2 + 1, 2 * size - 1);
        if (json_object_set_new(rule, measure_names[i], range) != 0) {
            json_decref(rule);
            return NULL;
        }
    }
    return rule;
}

static json_t *rules_of_device(json_t *document, const vkmat_target *target)
{
    json_t *entries = json_object_get(document, "devices");
    json_t *identity = identity_of(target);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        if (json_equal(json_object_get(entry, "match"), identity)) {
            json_decref(identity);
            return json_object_get(entry, "rules");
        }
    }
    json_t *entry = json_pack("{s:o, s:[]}", "match", identity, "rules");
    return json_array_insert_new(entries, 0, entry) == 0 ? json_object_get(entry, "rules") : NULL;
}

vkmat_status vm_rules_record(json_t *document, const vkmat_target *target,
                             const vm_product *product, const char *kernel)
{
    json_t *header = json_pack("{s:s, s:i, s:[]}", "format", format_name, "version",
                               VM_TUNING_VERSION, "devices");
    int failed = json_object_update_missing(document, header);
    json_decref(header);
    json_t *rules = failed ? NULL : rules_of_device(document, target);
    json_t *rule = rules ? conditions_for(product) : NULL;
    for (size_t i = json_array_size(rules); rule && i-- > 0;)
        if (matches(rule, json_array_get(rules, i)) &&
            json_object_size(json_array_get(rules, i)) <= json_object_size(rule) + 1)
            json_array_remove(rules, i);
    failed = json_object_set_new(rule, "kernels", json_pack("[s]", kernel)) ||
             json_array_insert(rules, 0, rule);
    json_decref(rule);
    return failed ? vm_out_of_memory() : VKMAT_OK;
}
