#include "ops/tuning/table.h"

#include "base/array.h"
#include "base/platform.h"
#include "ops/tuning/rules.h"
#include "runtime/device.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const unsigned char shipped_defaults[] = {
#include "tuning_defaults.inc"
};

vkmat_status vm_table_path(const vkmat_device *device, char **path)
{
    *path = NULL;
    VM_TRY(device->tuning_file ? vm_copy_string(device->tuning_file, path)
                               : vm_environment("VKMAT_TUNING_FILE", path));
    if (*path) {
        if (!**path) {
            free(*path);
            *path = NULL;
        }
        return VKMAT_OK;
    }
    vkmat_status status = vm_cache_path("tuning.json", path);
    return status == VKMAT_ERROR_MEMORY ? status : VKMAT_OK; /* a user without a cache folder */
}

/* ---- Loading ---- */

static void release_table(void *table)
{
    free(((vm_rules *)table)->items);
    free(table);
}

static size_t read_some(void *buffer, size_t size, void *file)
{
    return fread(buffer, 1, size, file);
}

/* False if the file cannot be opened. Jansson's own way of opening one is not UTF-8 on Windows. */
static bool load_json(const char *path, json_t **document, json_error_t *error)
{
    FILE *file = vm_file_open(path, "rb");
    *document = file ? json_load_callback(read_some, file, 0, error) : NULL;
    if (file)
        fclose(file);
    return file != NULL;
}

static vkmat_status read_rules_at(const char *path, const vkmat_target *target, vm_rules *table)
{
    json_error_t error;
    json_t *document = NULL;
    if (!load_json(path, &document, &error))
        return VKMAT_OK;
    if (!document)
        return vm_invalid("it is not JSON in UTF-8 without a byte-order mark: line %d, column %d",
                          error.line, error.column);
    vkmat_status status = vm_rules_read(document, target, true, table);
    json_decref(document);
    return status;
}

/* A file that is missing, corrupt or of another version is ignored: it only ever holds advice. */
static vkmat_status read_tuning_file(const vkmat_device *device, vm_rules *table)
{
    char *path = NULL;
    VM_TRY(vm_table_path(device, &path));
    vkmat_status status = path ? read_rules_at(path, &device->target, table) : VKMAT_OK;
    if (status != VKMAT_OK)
        snprintf(table->ignored, sizeof table->ignored, "%s: ignored: %s", path,
                 vkmat_error_message());
    free(path);
    return status == VKMAT_ERROR_MEMORY ? status : VKMAT_OK;
}

static vkmat_status read_defaults(const vkmat_device *device, vm_rules *table)
{
    json_t *document = json_loadb((const char *)shipped_defaults, sizeof shipped_defaults, 0, NULL);
    if (!document)
        return vm_out_of_memory();
    vkmat_status status = vm_rules_read(document, &device->target, false, table);
    json_decref(document);
    return status;
}

/* Under the lock. */
static vkmat_status ensure_loaded(vkmat_device *device)
{
    if (device->tuning)
        return VKMAT_OK;
    vm_rules *table = calloc(1, sizeof *table);
    if (!table)
        return vm_out_of_memory();
    vkmat_status status = read_tuning_file(device, table);
    if (status == VKMAT_OK)
        status = read_defaults(device, table);
    if (status != VKMAT_OK) {
        release_table(table);
        return status;
    }
    device->tuning = table;
    device->release_tuning = release_table;
    return VKMAT_OK;
}

/* ---- Looking up ---- */

static void propose(vm_candidates *candidates, const vm_rule *rule, const char *origin)
{
    for (size_t i = 0; i < candidates->count; i++)
        if (memcmp(&candidates->items[i].tiling, &rule->tiling, sizeof rule->tiling) == 0)
            return;
    if (candidates->count < VM_MAX_CANDIDATES)
        candidates->items[candidates->count++] =
            (vm_candidate){rule->tiling, rule->workgroups, origin, !rule->tuned};
}

static void look_up(const vm_rules *table, const vm_product *product, vm_family family, bool orders,
                    vm_candidates *candidates)
{
    const vm_rule *end = table->items + table->count;
    bool any = family == VM_FAMILY_COUNT;
    vm_product_facts facts = vm_facts_of(product, orders);
    candidates->ignored = table->ignored;
    for (const vm_rule *rule = table->items; rule < end; rule++)
        if (rule->for_this_device && rule->sets_order == orders && vm_rule_covers(rule, &facts) &&
            (any || rule->tiling.family == family))
            propose(candidates, rule, rule->tuned ? "tuned" : "a default");
    /* The last rules are the most general, so they go first here. */
    for (const vm_rule *rule = end; !any && rule-- > table->items && !rule->tuned;)
        if (rule->tiling.family == family && !rule->sets_order)
            propose(candidates, rule, "of the family asked for");
}

vkmat_status vm_table_candidates(vkmat_device *device, const vm_product *product, vm_family family,
                                 bool orders, vm_candidates *candidates)
{
    candidates->count = 0;
    vm_mutex_lock(device->tuning_lock);
    vkmat_status status = ensure_loaded(device);
    if (status == VKMAT_OK)
        look_up(device->tuning, product, family, orders, candidates);
    vm_mutex_unlock(device->tuning_lock);
    return status;
}

/* ---- Recording ---- */

typedef struct winner {
    vkmat_device *device;
    const vm_product *product;
    const char *kernel;
    char *path;
} winner;

/* Under the lock. */
static vkmat_status put_first(const winner *w, json_t *empty)
{
    VM_TRY(ensure_loaded(w->device));
    vm_rules *table = w->device->tuning;
    VM_TRY(vm_rules_record(empty, &w->device->target, w->product, w->kernel));
    VM_TRY(vm_rules_read(empty, &w->device->target, true, table));
    vm_rule newest = table->items[table->count - 1];
    memmove(table->items + 1, table->items, (table->count - 1) * sizeof newest);
    table->items[0] = newest;
    return VKMAT_OK;
}

/* What the file holds, or an empty object in place of a missing or corrupt one. */
static vkmat_status read_for_update(const winner *w, json_t **document)
{
    json_error_t error;
    json_t *stored = NULL;
    if (load_json(w->path, &stored, &error) && !stored &&
        json_error_code(&error) == json_error_out_of_memory)
        return vm_out_of_memory();
    vm_rules rules = {0};
    vkmat_status status = vm_rules_read(stored, &w->device->target, true, &rules);
    free(rules.items);
    if (status == VKMAT_OK) {
        *document = stored;
        return VKMAT_OK;
    }
    json_decref(stored);
    if (status == VKMAT_ERROR_UNSUPPORTED)
        return vm_fail(VKMAT_ERROR_IO, "%s is left as it is: %s", w->path, vkmat_error_message());
    *document = status == VKMAT_ERROR_MEMORY ? NULL : json_object();
    return *document ? VKMAT_OK : vm_out_of_memory();
}

static vkmat_status update_file(void *context)
{
    const winner *w = context;
    json_t *document = NULL;
    VM_TRY(read_for_update(w, &document));
    vkmat_status status = vm_rules_record(document, &w->device->target, w->product, w->kernel);
    char *text = status == VKMAT_OK ? json_dumps(document, JSON_INDENT(1)) : NULL;
    if (status == VKMAT_OK)
        status = text ? vm_file_replace(w->path, text, strlen(text)) : vm_out_of_memory();
    free(text);
    json_decref(document);
    return status;
}

vkmat_status vm_table_record(vkmat_device *device, const vm_product *product, const char *kernel)
{
    winner w = {device, product, kernel};
    json_t *empty = json_object();
    vm_mutex_lock(device->tuning_lock);
    vkmat_status status = put_first(&w, empty);
    vm_mutex_unlock(device->tuning_lock);
    json_decref(empty);
    VM_TRY(status);
    VM_TRY(vm_table_path(device, &w.path));
    if (w.path)
        status = vm_file_locked(w.path, update_file, &w);
    free(w.path);
    return status;
}

/* Under the lock. Replacing a file takes the right to make another beside it. */
static vkmat_status rehearse_update(void *context)
{
    const winner *w = context;
    FILE *file = vm_file_open(w->path, "r+b");
    if (file ? fclose(file) != 0 : errno != ENOENT)
        return vm_fail(VKMAT_ERROR_IO, "cannot write %s: %s", w->path, strerror(errno));
    json_t *document = NULL;
    VM_TRY(read_for_update(w, &document));
    json_decref(document);
    vm_text beside = {0};
    vm_text_append(&beside, "%s.trial", w->path);
    vkmat_status status = beside.failed ? vm_out_of_memory() : vm_file_replace(beside.chars, "", 0);
    if (status == VKMAT_OK)
        vm_file_remove(beside.chars);
    vm_text_release(&beside);
    return status;
}

vkmat_status vm_table_check_writable(vkmat_device *device)
{
    winner w = {device};
    VM_TRY(vm_table_path(device, &w.path));
    vkmat_status status = w.path ? vm_file_locked(w.path, rehearse_update, &w) : VKMAT_OK;
    free(w.path);
    return status;
}
