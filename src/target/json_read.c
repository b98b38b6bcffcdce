/* Reading a profile. Keys that it does not know are left alone, so that others can add theirs. */
#include "target/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_TILE = 4096 };

/* The readers of single values leave `value` alone when an optional key is missing. */
static vkmat_status require_keys(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        if (!json_object_get(object, *keys))
            return vm_invalid("\"%s\" is missing", *keys);
    return VKMAT_OK;
}

static vkmat_status read_text(const json_t *object, const char *key, char value[256])
{
    const json_t *json = json_object_get(object, key);
    if (!json)
        return VKMAT_OK;
    if (!json_is_string(json) || json_string_length(json) > 255)
        return vm_invalid("\"%s\" must be a string of at most 255 bytes", key);
    memcpy(value, json_string_value(json), json_string_length(json) + 1);
    return VKMAT_OK;
}

static vkmat_status read_number(const json_t *object, const char *key, uint32_t least,
                                uint32_t most, uint32_t *value)
{
    const json_t *json = json_object_get(object, key);
    if (!json)
        return VKMAT_OK;
    json_int_t number = json_integer_value(json);
    if (!json_is_integer(json) || number < least || number > most)
        return vm_invalid("\"%s\" must be a whole number from %" PRIu32 " to %" PRIu32, key, least,
                          most);
    *value = (uint32_t)number;
    return VKMAT_OK;
}

static vkmat_status read_flag(const json_t *object, const char *key, bool *value)
{
    const json_t *json = json_object_get(object, key);
    if (json && !json_is_boolean(json))
        return vm_invalid("\"%s\" must be true or false", key);
    *value = json_is_true(json);
    return VKMAT_OK;
}

static vkmat_status read_choice(const json_t *object, const char *key, const char *const *names,
                                uint32_t *value)
{
    char name[256] = "";
    VM_TRY(read_text(object, key, name));
    for (*value = 0; names[*value]; ++*value)
        if (!*name || strcmp(name, names[*value]) == 0)
            return VKMAT_OK;
    return vm_invalid("\"%s\" is '%s', not a name such as '%s'", key, name, names[1]);
}

/* "1.MINOR" or "1.MINOR.PATCH". */
static vkmat_status read_version(const json_t *object, const char *key, uint32_t *minor,
                                 uint32_t *patch)
{
    char text[256] = "";
    VM_TRY(read_text(object, key, text));
    bool well_formed = strncmp(text, "1.", 2) == 0 && isdigit((unsigned char)text[2]);
    char *end = text + 3;
    unsigned long last = well_formed && *end == '.' ? strtoul(end + 1, &end, 10) : 0;
    if (!well_formed || *end || last > 0xFFF)
        return vm_invalid("\"%s\" is '%s', not a version such as '1.3'", key, text);
    *minor = (uint32_t)(text[2] - '0');
    *patch = (uint32_t)last;
    return VKMAT_OK;
}

static vkmat_status read_type(const json_t *object, const char *key, vkmat_type *type)
{
    char name[256] = "";
    VM_TRY(read_text(object, key, name));
    VM_TRY(vkmat_type_parse(name, type));
    if (vkmat_type_bits(*type) < 8 || *type == VKMAT_BOOL || vkmat_type_real(*type) != *type)
        return vm_invalid("there are no cooperative matrices of %s", name);
    return VKMAT_OK;
}

static vkmat_status read_tuple(const json_t *json, vkmat_tuple *tuple)
{
    VM_TRY(require_keys(json, (const char *[]){"m", "n", "k", "a", "b", "c", "result", NULL}));
    VM_TRY(read_number(json, "m", 1, LARGEST_TILE, &tuple->m));
    VM_TRY(read_number(json, "n", 1, LARGEST_TILE, &tuple->n));
    VM_TRY(read_number(json, "k", 1, LARGEST_TILE, &tuple->k));
    VM_TRY(read_number(json, "invocations", 0, LARGEST_TILE, &tuple->invocations));
    VM_TRY(read_type(json, "a", &tuple->a));
    VM_TRY(read_type(json, "b", &tuple->b));
    VM_TRY(read_type(json, "c", &tuple->c));
    VM_TRY(read_type(json, "result", &tuple->result));
    uint32_t scope = 0;
    bool saturating = false;
    bool flexible = false;
    VM_TRY(read_choice(json, "scope", vm_scope_names, &scope));
    VM_TRY(read_flag(json, "saturating", &saturating));
    VM_TRY(read_flag(json, "flexible", &flexible));
    tuple->scope = (vkmat_scope)scope;
    tuple->saturating = saturating;
    tuple->flexible = flexible;
    if (tuple->scope == VKMAT_SCOPE_WORKGROUP && !tuple->invocations)
        return vm_invalid("workgroup scope needs \"invocations\"");
    return VKMAT_OK;
}

static vkmat_status read_vector_tuple(const json_t *json, vm_vector_tuple *tuple)
{
    VM_TRY(require_keys(
        json, (const char *[]){"input", "interpretation", "matrix", "bias", "result", NULL}));
    VM_TRY(read_type(json, "input", &tuple->input));
    VM_TRY(read_type(json, "interpretation", &tuple->interpretation));
    VM_TRY(read_type(json, "matrix", &tuple->matrix));
    VM_TRY(read_type(json, "bias", &tuple->bias));
    VM_TRY(read_type(json, "result", &tuple->result));
    bool packed = false;
    bool transpose = false;
    VM_TRY(read_flag(json, "packed", &packed));
    VM_TRY(read_flag(json, "transpose", &transpose));
    tuple->packed = packed;
    tuple->transpose = transpose;
    return VKMAT_OK;
}

static vkmat_status read_length(const json_t *root, const char *key, uint32_t most, uint32_t *count)
{
    const json_t *list = json_object_get(root, key);
    if (list && (!json_is_array(list) || json_array_size(list) > most))
        return vm_invalid("\"%s\" must be an array of at most %" PRIu32, key, most);
    *count = (uint32_t)json_array_size(list);
    return VKMAT_OK;
}

static vkmat_status read_matrix_tuples(const json_t *list, const char *noun, vkmat_tuple *tuples)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (read_tuple(json_array_get(list, i), &tuples[i]) != VKMAT_OK)
            return vm_invalid("%s %zu: %s", noun, i, vkmat_error_message());
    return VKMAT_OK;
}

static vkmat_status read_tuples(const json_t *root, vkmat_target *target)
{
    VM_TRY(read_length(root, "tuples", VM_MAX_TUPLES, &target->tuple_count));
    VM_TRY(read_length(root, "nv_tuples", VM_MAX_NV_TUPLES, &target->nv_tuple_count));
    VM_TRY(read_length(root, "vector_tuples", VM_MAX_NV_TUPLES, &target->vector_tuple_count));
    VM_TRY(read_matrix_tuples(json_object_get(root, "tuples"), "tuple", target->tuples));
    VM_TRY(read_matrix_tuples(json_object_get(root, "nv_tuples"), "NV tuple", target->nv_tuples));
    const json_t *vectors = json_object_get(root, "vector_tuples");
    for (uint32_t i = 0; i < target->vector_tuple_count; i++)
        if (read_vector_tuple(json_array_get(vectors, i), &target->vector_tuples[i]) != VKMAT_OK)
            return vm_invalid("vector tuple %" PRIu32 ": %s", i, vkmat_error_message());
    return VKMAT_OK;
}

static vkmat_status read_features(json_t *features, vkmat_target *target)
{
    if (!json_is_object(features))
        return vm_invalid("\"features\" must be an object");
    for (void *at = json_object_iter(features); at; at = json_object_iter_next(features, at)) {
        const char *name = json_object_iter_key(at);
        vm_feature feature = vm_feature_named(name);
        if (feature == VM_FEATURE_COUNT)
            return vm_invalid("vkmat %s knows no feature \"%s\"", vkmat_version(), name);
        VM_TRY(read_flag(features, name, &target->has[feature]));
    }
    /* Vulkan 1.3 requires both, so silence about the second is not taken to forbid plain atomics.
     */
    if (!json_object_get(features, vm_feature_name(VM_vulkanMemoryModelDeviceScope)))
        target->has[VM_vulkanMemoryModelDeviceScope] = target->has[VM_vulkanMemoryModel];
    return VKMAT_OK;
}

/* A saved profile has these features off already. This keeps the reason for a refusal to give. */
static void read_withheld(const json_t *withheld, vkmat_target *target)
{
    for (vm_feature i = 0; i < VM_FEATURE_COUNT; i++)
        target->withheld[i] = json_object_get(withheld, vm_feature_name(i)) != NULL;
}

static vkmat_status read_limits(const json_t *limits, vkmat_target *target)
{
    for (vm_limit i = 0; i < VM_LIMIT_COUNT; i++) {
        const json_t *value = json_object_get(limits, vm_limit_name(i));
        if (!value && i > VM_maxLoopIterations)
            continue;
        if (!json_is_integer(value) || json_integer_value(value) < 0)
            return vm_invalid("\"limits\" needs %s, a whole number", vm_limit_name(i));
        target->limit[i] = (uint64_t)json_integer_value(value);
    }
    return vm_target_check_limits(target);
}

static vkmat_status read_identity(const json_t *root, vkmat_target *target)
{
    VM_TRY(read_text(root, "name", target->name));
    VM_TRY(read_text(root, "driver", target->driver));
    VM_TRY(read_text(root, "driver_info", target->driver_info));
    VM_TRY(read_text(root, "source", target->source));
    VM_TRY(read_number(root, "vendor_id", 0, UINT32_MAX, &target->vendor_id));
    VM_TRY(read_number(root, "device_id", 0, UINT32_MAX, &target->device_id));
    VM_TRY(read_number(root, "driver_version", 0, UINT32_MAX, &target->driver_version));
    VM_TRY(read_number(root, "compute_units", 0, UINT32_MAX, &target->compute_units));
    VM_TRY(read_flag(root, "unified_memory", &target->unified_memory));
    uint32_t choice = 0;
    VM_TRY(read_choice(root, "environment", vm_environment_names, &choice));
    target->environment = (vkmat_environment)choice;
    VM_TRY(read_choice(root, "kind", vm_device_kind_names, &choice));
    target->kind = (vkmat_device_kind)choice;
    return VKMAT_OK;
}

static vkmat_status read_versions(const json_t *root, vkmat_target *target)
{
    uint32_t minor = 0;
    uint32_t patch = 0;
    VM_TRY(read_version(root, "vulkan", &minor, &patch));
    target->vulkan = VM_VULKAN(1, minor) | patch;
    VM_TRY(read_version(root, "spirv", &minor, &patch));
    target->spirv = VKMAT_SPIRV(1, minor);
    if (target->spirv > vm_target_newest_spirv(target))
        return vm_invalid("its Vulkan version does not take SPIR-V 1.%" PRIu32, minor);
    return VKMAT_OK;
}

static vkmat_status read_target(const json_t *root, vkmat_target *target)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, VM_PROFILE_FORMAT) != 0)
        return vm_invalid("not a profile: \"format\" is not \"" VM_PROFILE_FORMAT
                          "\", as `vkmat-run probe --json` writes it");
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version != VM_PROFILE_VERSION)
        return vm_invalid("its format has version %lld, and vkmat %s reads version %d",
                          (long long)version, vkmat_version(), VM_PROFILE_VERSION);
    VM_TRY(require_keys(root,
                        (const char *[]){"name", "vulkan", "spirv", "features", "limits", NULL}));
    VM_TRY(read_identity(root, target));
    VM_TRY(read_features(json_object_get(root, "features"), target));
    VM_TRY(read_versions(root, target));
    VM_TRY(read_limits(json_object_get(root, "limits"), target));
    VM_TRY(read_tuples(root, target));
    read_withheld(json_object_get(root, "withheld"), target);
    vm_target_settle(target);
    vm_target_apply_quirks(target);
    return VKMAT_OK;
}

vkmat_status vm_target_parse(const char *origin, const char *json, size_t length,
                             vkmat_target **target)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    size_t skipped = length >= 3 && memcmp(json, byte_order_mark, 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *root = json_loadb(json + skipped, length - skipped, JSON_REJECT_DUPLICATES, &error);
    if (!root && !*error.text)
        return vm_out_of_memory();
    if (!root)
        return vm_invalid("%s is not JSON in UTF-8: line %d, column %d: %s", origin, error.line,
                          error.column, error.text);
    vkmat_target parsed = {0};
    vkmat_status status = read_target(root, &parsed);
    json_decref(root);
    if (status != VKMAT_OK)
        return vm_fail(status, "%s: %s", origin, vkmat_error_message());
    return vkmat_target_copy(&parsed, target);
}

vkmat_status vkmat_target_from_json(const char *json, vkmat_target **target)
{
    VM_REQUIRE(json);
    VM_REQUIRE(target);
    return vm_target_parse("the profile", json, strlen(json), target);
}
