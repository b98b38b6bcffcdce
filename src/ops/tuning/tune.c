/* The search: each family's default is timed, and then the neighbours of the fastest so far. */
#include "base/array.h"
#include "ops/tuning/table.h"
#include "ops/tuning/trial.h"
#include "runtime/device.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <vkmat/tune.h>

enum { DEFAULT_SECONDS = 60, MOST_PROBLEMS = 6, SCALINGS = 20, MOVES = SCALINGS + 3 };
static const double worthwhile_gain = 1.03; /* less is noise */

typedef struct tried {
    vm_tiling tiling;
    double seconds; /* infinite if refused or wrong */
    uint32_t next_move;
} tried;

typedef struct search {
    vkmat_device *device;
    const vkmat_tune_options *options;
    const vm_problem *wanted;
    vm_product product; /* of `wanted`, which the winner is recorded for */
    vm_problem timed;   /* the same, or a smaller one that stands in for it */
    vm_operands operands;
    double start, deadline;
    tried *items;
    size_t count, capacity;
    tried best;
    double default_seconds;
    json_t *outcomes;
} search;

static double gflops(const vm_problem *problem, double seconds)
{
    return 2e-9 * (double)problem->m * (double)problem->n * (double)problem->k / seconds;
}

static bool was_tried(const search *s, const vm_tiling *tiling)
{
    for (size_t i = 0; i < s->count; i++)
        if (memcmp(&s->items[i].tiling, tiling, sizeof *tiling) == 0)
            return true;
    return false;
}

static vkmat_status remember(search *s, const vm_tiling *tiling, double seconds)
{
    VM_TRY(VM_RESERVE(s->items, s->capacity, s->count + 1));
    s->items[s->count++] = (tried){*tiling, seconds};
    return VKMAT_OK;
}

static vkmat_status note(search *s, json_t *outcome)
{
    return json_array_append_new(s->outcomes, outcome) == 0 ? VKMAT_OK : vm_out_of_memory();
}

static vkmat_status measure(search *s, const vkmat_plan *plan, const vm_tiling *tiling)
{
    double seconds = 0;
    VM_TRY(vm_time_plan(s->device, plan, s->best.seconds, s->deadline, &seconds));
    const char *outcome = "slower";
    bool right = true;
    if (seconds * worthwhile_gain < s->best.seconds) {
        VM_TRY(vm_kernel_is_right(&s->operands, &s->timed, tiling, &right));
        outcome = right ? "passed" : "wrong";
        if (right)
            s->best = (tried){*tiling, seconds};
    }
    VM_TRY(remember(s, tiling, right ? seconds : INFINITY));
    return note(s, json_pack("{s:s, s:s, s:f}", "kernel", vm_tiling_name_of(tiling).text, "outcome",
                             outcome, "gflops", gflops(&s->timed, seconds)));
}

/* `kernel` is a full name, a family or "auto". */
static vkmat_status try_kernel(search *s, const char *kernel)
{
    vkmat_gemm_args args = s->operands.resident;
    args.kernel = kernel;
    vkmat_plan *plan = NULL;
    vm_tiling planned;
    vkmat_status status = vkmat_gemm_plan(s->device, &args, &plan);
    if (status == VKMAT_OK)
        status = vm_tiling_parse(vkmat_plan_kernel(plan), &planned);
    if (status == VKMAT_OK && !was_tried(s, &planned))
        status = measure(s, plan, &planned);
    vkmat_plan_destroy(plan);
    if (status != VKMAT_ERROR_UNSUPPORTED || strcmp(kernel, "auto") == 0)
        return status;
    return note(s, json_pack("{s:s, s:s, s:s}", "kernel", kernel, "outcome", "refused", "reason",
                             vkmat_error_message()));
}

/* Even moves double and odd ones halve: one parameter, or two that go together. */
static vm_tiling scaled(vm_tiling t, uint32_t move)
{
    uint32_t *const changes[SCALINGS / 2][2] = {
        {&t.k},
        {&t.n},
        {&t.m},
        {&t.split},
        {&t.n, &t.columns},
        {&t.m, &t.rows},
        {&t.k, &t.columns},
        {&t.columns},
        {&t.rows},
        {&t.subgroup},
    };
    uint32_t *const *change = changes[move / 2];
    if (change[0] == &t.split && !t.split)
        t.split = 1;
    for (size_t i = 0; i < 2 && change[i]; i++)
        *change[i] = move % 2 ? *change[i] / 2 : *change[i] * 2;
    if (t.split == 1)
        t.split = 0;
    return t;
}

static vm_tiling neighbour(vm_tiling t, uint32_t move)
{
    if (move < SCALINGS)
        return scaled(t, move);
    if (move == SCALINGS)
        t.m += 2; /* the blocked family's rows need not be a power of two */
    else if (move == SCALINGS + 1)
        *(vm_traits(&t)->options & VM_TAKES_TRANSPOSING ? &t.transposing : &t.packed) ^= 1;
    else
        t.single ^= 1;
    return t;
}

static tried *fastest_with_moves_left(const search *s)
{
    tried *fastest = NULL;
    for (tried *item = s->items; item < s->items + s->count; item++)
        if (item->next_move < MOVES && isfinite(item->seconds) &&
            (!fastest || item->seconds < fastest->seconds))
            fastest = item;
    return fastest;
}

static vkmat_status report_progress(const search *s)
{
    return vm_progress(s->options->progress, s->options->progress_user, "tuning",
                       fmin(1, (vm_seconds() - s->start) / s->options->seconds));
}

static vkmat_status try_neighbour(search *s, tried *from)
{
    vm_tiling_name name;
    vm_tiling next = neighbour(from->tiling, from->next_move++);
    name = vm_tiling_name_of(&next);
    if (vm_tiling_parse(name.text, &next) != VKMAT_OK || was_tried(s, &next))
        return VKMAT_OK;
    VM_TRY(try_kernel(s, name.text));
    return was_tried(s, &next) ? VKMAT_OK : remember(s, &next, INFINITY);
}

static vkmat_status resolve_wanted(search *s)
{
    vkmat_gemm_args shapes;
    vm_gemm_spec spec;
    VM_TRY(vm_problem_shapes(s->wanted, &shapes));
    VM_TRY(vm_gemm_resolve(&shapes, &spec));
    vm_product_of(&spec, &s->product);
    return VKMAT_OK;
}

static vkmat_status explore(search *s)
{
    VM_TRY(resolve_wanted(s));
    VM_TRY(report_progress(s));
    VM_TRY(vm_operands_within(s->device, s->wanted, s->deadline - vm_seconds(), &s->timed,
                              &s->operands));
    VM_TRY(try_kernel(s, "auto"));
    s->default_seconds = s->best.seconds;
    for (vm_family family = 0; family < VM_FAMILY_COUNT && vm_seconds() < s->deadline; family++) {
        VM_TRY(report_progress(s));
        VM_TRY(try_kernel(s, vm_family_of(family)->name));
    }
    for (tried *from; vm_seconds() < s->deadline && (from = fastest_with_moves_left(s));) {
        VM_TRY(report_progress(s));
        VM_TRY(try_neighbour(s, from));
    }
    if (!isfinite(s->best.seconds))
        return vm_fail(VKMAT_ERROR_DEVICE, "no kernel passed the check on %s",
                       s->device->target.name);
    return VKMAT_OK;
}

static vkmat_status record_winner(const search *s, json_t *results)
{
    const vm_problem *p = s->wanted, *timed = &s->timed;
    vm_tiling winner = s->best.tiling;
    /* Splitting K fills the device, which a larger D does by itself. */
    if (timed->m < p->m || timed->n < p->n)
        winner.split = 0;
    vm_tiling_name name = vm_tiling_name_of(&winner);
    VM_TRY(vm_table_record(s->device, &s->product, name.text));
    json_t *result = json_pack(
        "{s:I, s:I, s:I, s:s, s:s, s:b, s:[I, I, I], s:s, s:f, s:f, s:O}", "m", (json_int_t)p->m,
        "n", (json_int_t)p->n, "k", (json_int_t)p->k, "a_type", vkmat_type_name(p->a_type),
        "b_type", p->b_format ? vm_format(p->b_format)->name : vkmat_type_name(p->b_type),
        "b_transposed", p->b_transposed, "timed_at", (json_int_t)timed->m, (json_int_t)timed->n,
        (json_int_t)timed->k, "kernel", name.text, "gflops", gflops(timed, s->best.seconds),
        "gflops_before", gflops(timed, s->default_seconds), "candidates", s->outcomes);
    return json_array_append_new(results, result) == 0 ? VKMAT_OK : vm_out_of_memory();
}

static vkmat_status tune_problem(search s, json_t *results)
{
    s.best.seconds = INFINITY;
    s.outcomes = json_array();
    vkmat_status status = explore(&s);
    if (status == VKMAT_OK)
        status = record_winner(&s, results);
    json_decref(s.outcomes);
    free(s.items);
    vm_operands_release(&s.operands);
    return status;
}

static size_t list_problems(const vkmat_device *device, const vkmat_tune_options *options,
                            vm_problem *problems)
{
    vkmat_type types[] = {options->a_type ? options->a_type : VKMAT_F32, VKMAT_F16};
    bool one_size = options->m != 0;
    int64_t side = device->target.kind == VKMAT_DEVICE_SOFTWARE ? 1024 : 4096;
    bool one_kind = options->a_type || options->b_type || options->b_format ||
                    options->scale_block || options->compute;
    size_t count = 0;
    for (size_t i = 0; i < (one_size || one_kind ? 1 : 2); i++) {
        vkmat_type b_type = options->b_type ? options->b_type : types[i];
        if (one_size) {
            problems[count++] = (vm_problem){options->m, options->n, options->k,
                                             types[i],   b_type,     options->b_transposed != 0};
            continue;
        }
        problems[count++] =
            (vm_problem){side, side, side, types[i], b_type, options->b_transposed != 0};
        problems[count++] = (vm_problem){8, 4096, 4096, types[i], b_type, true};
        problems[count++] = (vm_problem){1, 4096, 4096, types[i], b_type, true};
    }
    for (vm_problem *p = problems; p < problems + count; p++) {
        p->b_type = options->b_format ? VKMAT_U8 : p->b_type;
        p->b_transposed |= options->b_format != VKMAT_FORMAT_NONE;
        p->b_format = options->b_format;
        p->scale_block = options->scale_block;
        p->compute = options->compute;
    }
    return count;
}

static vkmat_status tune_all(vkmat_device *device, const vkmat_tune_options *options,
                             json_t *results)
{
    vm_problem problems[MOST_PROBLEMS];
    size_t count = list_problems(device, options, problems);
    search s = {device, options, .start = vm_seconds()};
    for (size_t i = 0; i < count && (i == 0 || vm_seconds() < s.start + options->seconds); i++) {
        s.wanted = &problems[i];
        s.deadline = s.start + options->seconds * (double)(i + 1) / (double)count;
        VM_TRY(tune_problem(s, results));
    }
    return vm_progress(options->progress, options->progress_user, "tuning", 1);
}

static vkmat_status read_tune_options(const vkmat_tune_options *given, vkmat_tune_options *options)
{
    VM_TRY(vm_read_options("vkmat_tune_options", given, options, sizeof *options));
    if (options->reserved)
        return vm_invalid("vkmat_tune_options: reserved must be 0");
    if (!isfinite(options->seconds) || options->seconds < 0)
        return vm_invalid("the time budget is %g seconds; it must be positive", options->seconds);
    if (options->seconds == 0)
        options->seconds = DEFAULT_SECONDS;
    if (options->b_format && options->b_type)
        return vm_invalid("vkmat_tune_options: B has either a b_type or a b_format");
    const vkmat_type types[] = {options->a_type, options->b_type};
    for (size_t i = 0; i < VM_COUNT(types); i++)
        if (vkmat_type_real(types[i]) != types[i])
            return vm_invalid("a %s product runs on the kernels of %s, so tune that type",
                              vkmat_type_name(types[i]),
                              vkmat_type_name(vkmat_type_real(types[i])));
    bool any = options->m || options->n || options->k;
    if (any && (options->m < 1 || options->n < 1 || options->k < 1))
        return vm_invalid("a problem to tune needs M, N and K of at least 1");
    return VKMAT_OK;
}

static vkmat_status summarise(const vkmat_device *device, json_t *results, char **json)
{
    char *path = NULL;
    VM_TRY(vm_table_path(device, &path));
    json_t *summary = json_pack("{s:s, s:o?, s:O}", "device", device->target.name, "file",
                                path ? json_string(path) : NULL, "problems", results);
    char *text = json_dumps(summary, JSON_INDENT(2) | JSON_REAL_PRECISION(5));
    json_decref(summary);
    free(path);
    if (!text)
        return vm_out_of_memory();
    *json = text;
    return VKMAT_OK;
}

vkmat_status vkmat_tune(vkmat_device *device, const vkmat_tune_options *options, char **json)
{
    VM_REQUIRE(device);
    vkmat_tune_options ours;
    VM_TRY(read_tune_options(options, &ours));
    if (device->is_reference)
        return vm_unsupported("the CPU reference has no kernels to tune");
    VM_TRY(vm_table_check_writable(device));
    json_t *results = json_array();
    vkmat_status status = tune_all(device, &ours, results);
    if (status == VKMAT_OK && json)
        status = summarise(device, results, json);
    json_decref(results);
    return status;
}
