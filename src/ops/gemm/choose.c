#include "ops/gemm/choose.h"

#include "ops/gemm/schedule.h"
#include "ops/tuning/table.h"
#include "ref/gemm.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <string.h>

enum {
    LARGEST_SCALE_BLOCK = 1 << 30,
    /* A few spills, mostly outside the loop, cost less than the next smaller tile does. */
    TOLERATED_SPILLS = 16,
};

typedef struct chooser {
    vkmat_plan *plan;
    vkmat_device *device;
    vm_product product;
    uint32_t subgroup_size;
    bool any_family;   /* the caller named none */
    bool quiet;        /* no reason is put into words */
    uint32_t hopeless; /* a bit for each family that has no tuple for the types */
    bool has_order;
    vm_method order; /* every candidate must sum as this does */
    vm_candidates candidates;
    vm_text log, reasons;  /* each refusal, and each different reason */
    size_t least_spilling; /* of the candidates that were passed over */
    uint64_t least_spills; /* 0 if none was */
} chooser;

/* ---- Plans without a choice ---- */

static vkmat_status run_reference(const void *spec)
{
    return vm_ref_gemm(spec);
}

static vkmat_status plan_reference(vkmat_plan *plan, const vm_gemm_spec *spec)
{
    vm_gemm_spec on_host = *spec;
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        VM_TRY(vm_plan_view_on_host(plan, &on_host.view[operand]));
    vm_plan_set_kernel(plan, "reference", NULL);
    vm_text_append(vm_plan_explanation(plan), "reference: taken: this device is the CPU\n");
    return vm_plan_add_host(plan, run_reference, &on_host, sizeof on_host);
}

static vkmat_status plan_nothing(vkmat_plan *plan)
{
    vm_plan_set_kernel(plan, "none", NULL);
    vm_text_append(vm_plan_explanation(plan), "none: taken: D has no elements\n");
    return VKMAT_OK;
}

static vkmat_status plan_epilogue(chooser *c)
{
    vm_method method = {.tiling = {.m = 1, VM_FINISH_COLUMNS, 1, 1, VM_FINISH_COLUMNS}};
    vm_outline outline = {0};
    VM_TRY(vm_schedule_product(c->plan, c->device, &c->product, &method, &outline));
    vm_plan_set_kernel(c->plan, "epilogue", outline.main);
    vm_text_append(vm_plan_explanation(c->plan), "epilogue: taken: K or alpha is 0\n");
    return VKMAT_OK;
}

/* ---- Candidates ---- */

static void say(vm_text *text, const char *words)
{
    vm_text_add(text, words, strlen(words));
}

static void say_of(vm_text *text, const vm_tiling *tiling, const char *words)
{
    vm_tiling_name name = vm_tiling_name_of(tiling);
    vm_text_add(text, name.text, name.length);
    say(text, words);
}

static void explain_taken(chooser *c, size_t index, const vm_method *method,
                          const vm_outline *outline)
{
    vm_text *text = vm_plan_explanation(c->plan);
    if (!text)
        return;
    const vm_candidate *taken = &c->candidates.items[index];
    vm_tiling named = taken->tiling;
    if (!named.uniform)
        named.subgroup = method->tiling.subgroup;
    if (outline->slices > 1 && outline->slices <= VM_LARGEST_NUMBER && !named.split)
        named.split = (uint32_t)outline->slices;
    vm_plan_set_kernel(c->plan, vm_tiling_name_of(&named).text, outline->main);

    say(text, vm_text_chars(&c->log));
    say_of(text, &taken->tiling, ": taken: ");
    say(text, taken->origin);
    say(text, "; ");
    vm_method_describe(method, &c->product, text);
    if (outline->slices > 1)
        vm_text_append(text, "; K in %" PRId64 " slices", outline->slices);
    if (outline->dispatches > 1)
        vm_text_append(text, "; %" PRId64 " dispatches", outline->dispatches);
    say(text, "\n");
    for (size_t later = index + 1; later < c->candidates.count; later++)
        say_of(text, &c->candidates.items[later].tiling, ": not tried: ranked lower\n");
    if (c->candidates.ignored && *c->candidates.ignored)
        vm_text_append(text, "%s\n", c->candidates.ignored);
    text->failed |= c->log.failed;
}

/* A driver that counts no spills may still show the memory that they go to. */
static uint64_t spills_of(const vm_pipeline *pipeline)
{
    const vm_figures *figures = vm_pipeline_figures(pipeline);
    return figures->known[VM_SPILLS] ? figures->value[VM_SPILLS]
                                     : figures->value[VM_SCRATCH_BYTES] / sizeof(uint32_t);
}

static vkmat_status check_spills(chooser *c, size_t index, const vm_pipeline *pipeline)
{
    uint64_t spills = spills_of(pipeline);
    if (!c->candidates.items[index].is_guess || spills <= TOLERATED_SPILLS)
        return VKMAT_OK;
    if (!c->least_spills || spills < c->least_spills) {
        c->least_spilling = index;
        c->least_spills = spills;
    }
    return vm_unsupported("the driver reports %" PRIu64 " register spills", spills);
}

/* Advice gives way to a caller's wish, and to a timing on this device. */
static vkmat_status check_advice(const chooser *c, const vm_candidate *candidate)
{
    if (!c->any_family || !candidate->is_guess ||
        !vm_family_has_tuple(vm_traits(&candidate->tiling)))
        return VKMAT_OK;
    const char *reason = vm_target_avoids(&c->device->target, VM_AVOID_MATRICES);
    return reason ? vm_method_refuse(c, "is not a default here: %s", reason) : VKMAT_OK;
}

static vkmat_status fit(const chooser *c, const vm_candidate *candidate, vm_method *method)
{
    *method = (vm_method){
        .tiling = candidate->tiling, .workgroups = candidate->workgroups, .quiet = c->quiet};
    if (c->has_order && method->tiling.family == c->order.tiling.family)
        method->tuple = c->order.tuple;
    VM_TRY(check_advice(c, candidate));
    VM_TRY(vm_method_fit(method, &c->device->target, &c->product, c->subgroup_size));
    if (c->has_order && !vm_methods_sum_alike(method, &c->order))
        return vm_method_refuse(method, "sums in another order than batch invariance has fixed");
    return VKMAT_OK;
}

static vkmat_status try_candidate(chooser *c, size_t index)
{
    vm_method method;
    vkmat_status status = fit(c, &c->candidates.items[index], &method);
    c->hopeless |= (uint32_t)method.hopeless << method.tiling.family;
    VM_TRY(status);
    vm_plan_mark before = vm_plan_mark_of(c->plan);
    vm_outline outline = {0};
    status = vm_schedule_product(c->plan, c->device, &c->product, &method, &outline);
    if (status == VKMAT_OK)
        status = check_spills(c, index, outline.main);
    if (status == VKMAT_OK)
        explain_taken(c, index, &method, &outline);
    else
        vm_plan_rewind(c->plan, before);
    return status;
}

static void log_refusal(chooser *c, const vm_tiling *tiling)
{
    if (c->quiet)
        return;
    say_of(&c->log, tiling, ": refused:");
    size_t start = c->log.length;
    /* The gate's reasons take several lines. */
    for (const char *line = vkmat_error_message(); *line;) {
        line += strspn(line, " \n");
        size_t length = strcspn(line, "\n");
        say(&c->log, " ");
        vm_text_add(&c->log, line, length);
        line += length;
    }
    const char *reason = c->log.failed ? "" : vm_text_chars(&c->log) + start;
    if (!strstr(vm_text_chars(&c->reasons), reason)) {
        say(&c->reasons, c->reasons.length ? ";" : "");
        say(&c->reasons, reason);
    }
    say(&c->log, "\n");
}

static vkmat_status refuse(const chooser *c, const char *wish)
{
    return vm_unsupported("kernel %s cannot run this product on %s:%s", wish ? wish : "auto",
                          c->device->target.name, vm_text_chars(&c->reasons));
}

static vkmat_status take_first_that_fits(chooser *c, const char *wish)
{
    for (size_t i = 0; i < c->candidates.count; i++) {
        if (c->quiet && c->hopeless >> c->candidates.items[i].tiling.family & 1)
            continue;
        vkmat_status status = try_candidate(c, i);
        if (status != VKMAT_ERROR_UNSUPPORTED)
            return status;
        log_refusal(c, &c->candidates.items[i].tiling);
    }
    if (c->least_spills) {
        vm_candidate *fallback = &c->candidates.items[c->least_spilling];
        fallback->is_guess = false;
        fallback->origin = "it spills the least";
        c->candidates.count = c->least_spilling + 1; /* the rest have been tried */
        return try_candidate(c, c->least_spilling);
    }
    return refuse(c, wish);
}

/* ---- Batch invariance. One small kernel fixes the order of the sums, whatever M is. The usual
 * candidates then compete, if they sum alike. ---- */

static vkmat_status choose_order(chooser *c, vm_family family, const char *wish,
                                 vm_candidate *taken)
{
    VM_TRY(vm_table_candidates(c->device, &c->product, family, true, &c->candidates));
    for (size_t i = 0; i < c->candidates.count; i++) {
        *taken = c->candidates.items[i];
        c->has_order = fit(c, taken, &c->order) == VKMAT_OK;
        if (c->has_order)
            return VKMAT_OK;
        log_refusal(c, &taken->tiling);
    }
    return refuse(c, wish);
}

static vkmat_status list_candidates(chooser *c, vm_family family, const char *wish)
{
    vm_candidates *list = &c->candidates;
    vm_candidate last = {0};
    if (c->product.invariant && c->product.sum != VKMAT_I32) /* whose sums are exact */
        VM_TRY(choose_order(c, family, wish, &last));
    VM_TRY(vm_table_candidates(c->device, &c->product, c->has_order ? VM_FAMILY_COUNT : family,
                               false, list));
    if (c->has_order) {
        list->count -= list->count == VM_MAX_CANDIDATES;
        list->items[list->count++] = last;
    }
    for (size_t i = 0; c->product.invariant && i < list->count; i++)
        list->items[i].tiling.split = 0;
    return VKMAT_OK;
}

/* A full name gives one candidate; `family` is VM_FAMILY_COUNT for any. */
static vkmat_status read_wish(const char *kernel, vm_family *family, vm_candidates *candidates)
{
    bool any = !kernel || !*kernel || strcmp(kernel, "auto") == 0;
    *family = any ? VM_FAMILY_COUNT : vm_family_named(kernel, strlen(kernel));
    if (any || *family != VM_FAMILY_COUNT)
        return VKMAT_OK;
    candidates->count = 1;
    candidates->items[0] = (vm_candidate){.origin = "asked for by name"};
    return vm_tiling_parse(kernel, &candidates->items[0].tiling);
}

static vkmat_status check_f64(const vkmat_target *target, vkmat_type arithmetic)
{
    if (arithmetic == VKMAT_F64 && !target->has[VM_shaderFloat64])
        return vm_unsupported("an f64 product needs shaderFloat64, which is not enabled on %s",
                              target->name);
    return VKMAT_OK;
}

vkmat_status vm_check_gemm_wishes(const vkmat_device *device, vkmat_type sum,
                                  const vm_gemm_wishes *wishes)
{
    vm_family family = VM_FAMILY_COUNT;
    vm_candidates candidates;
    VM_TRY(read_wish(wishes->kernel, &family, &candidates));
    return check_f64(&device->target, sum);
}

static vkmat_status check_needs(const chooser *c)
{
    const vkmat_target *target = &c->device->target;
    VM_TRY(check_f64(target, c->product.arithmetic));
    if (c->product.formula && c->product.formula_type == VKMAT_F64 &&
        !target->has[VM_shaderFloat64])
        return vm_unsupported("an expression with i32 or u32 in it is computed in f64, and "
                              "shaderFloat64 is not enabled on %s",
                              target->name);
    if (c->subgroup_size && !vm_target_allows_subgroup_size(target, c->subgroup_size))
        return vm_unsupported("subgroup size %u cannot be required on %s, which has %" PRIu64
                              " to %" PRIu64,
                              c->subgroup_size, target->name, target->limit[VM_minSubgroupSize],
                              target->limit[VM_maxSubgroupSize]);
    if (c->product.scale_block[VM_A] > LARGEST_SCALE_BLOCK ||
        c->product.scale_block[VM_B] > LARGEST_SCALE_BLOCK)
        return vm_unsupported("scale_block is above %d", LARGEST_SCALE_BLOCK);
    return VKMAT_OK;
}

/* ---- What asking for less precision would give ---- */

/* Whether the first candidate that fits would round, in which case the table ranks it higher. */
static bool would_round(chooser *c, vkmat_type compute, vm_method *method)
{
    vm_product_allow(&c->product, compute);
    if (!c->product.encoding[VM_A].rounded && !c->product.encoding[VM_B].rounded)
        return false;
    if (vm_table_candidates(c->device, &c->product, VM_FAMILY_COUNT, false, &c->candidates))
        return false;
    for (size_t i = 0; i < c->candidates.count; i++)
        if (fit(c, &c->candidates.items[i], method) == VKMAT_OK)
            return method->rounded[VM_A] || method->rounded[VM_B];
    return false;
}

static void explain_compute(chooser *c)
{
    static const vkmat_type choices[] = {VKMAT_F16, VKMAT_BF16, VKMAT_I8};
    vm_text *text = vm_plan_explanation(c->plan);
    if (!text || c->product.compute || c->product.sum != VKMAT_F32 || !c->any_family)
        return;
    for (size_t i = 0; i < VM_COUNT(choices); i++) {
        vm_method method;
        if (!would_round(c, choices[i], &method))
            continue;
        vm_text_append(text, "%s: not asked for: --compute %s would allow this faster path: ",
                       vm_tiling_name_of(&method.tiling).text, vkmat_type_name(choices[i]));
        vm_method_describe(&method, &c->product, text);
        vm_text_append(text, "\n");
    }
}

static vkmat_status plan_product(vkmat_plan *plan, const vm_gemm_spec *spec,
                                 const vm_gemm_wishes *wishes, bool quiet)
{
    vkmat_device *device = vm_plan_device(plan);
    chooser c = {plan, device, .quiet = quiet};
    vm_family family = VM_FAMILY_COUNT;
    VM_TRY(read_wish(wishes->kernel, &family, &c.candidates));
    c.any_family = family == VM_FAMILY_COUNT;
    if (spec->batch == 0)
        return plan_nothing(plan);
    if (device->is_reference)
        return plan_reference(plan, spec);
    c.subgroup_size = wishes->subgroup_size ? wishes->subgroup_size : device->subgroup_size;
    vm_product_of(spec, &c.product);
    VM_TRY(check_needs(&c));
    if (spec->k == 0)
        return plan_epilogue(&c);
    vkmat_status status =
        c.candidates.count ? VKMAT_OK : list_candidates(&c, family, wishes->kernel);
    if (status == VKMAT_OK)
        status = take_first_that_fits(&c, wishes->kernel);
    if (status == VKMAT_OK && c.candidates.items->is_guess)
        explain_compute(&c);
    vm_text_release(&c.reasons);
    vm_text_release(&c.log);
    return status;
}

/* A plan without an explanation needs the reasons only if it fails, and then it is made again. */
vkmat_status vm_plan_gemm(vkmat_plan *plan, const vm_gemm_spec *spec, const vm_gemm_wishes *wishes)
{
    if (vm_plan_explanation(plan))
        return plan_product(plan, spec, wishes, false);
    vm_plan_mark before = vm_plan_mark_of(plan);
    vkmat_status status = plan_product(plan, spec, wishes, true);
    if (status != VKMAT_ERROR_UNSUPPORTED)
        return status;
    vm_plan_rewind(plan, before);
    return plan_product(plan, spec, wishes, false);
}
