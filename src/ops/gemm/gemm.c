/* The public GEMM: checks on memory, and staging of host operands. */
#include "base/arith.h"
#include "base/status.h"
#include "ops/gemm/choose.h"
#include "ops/gemm/product.h"
#include "runtime/device.h"
#include "runtime/staging.h"
#include "tensor/view.h"

#include <inttypes.h>

typedef struct request {
    vkmat_device *device;
    vm_gemm_spec spec;
    vm_gemm_wishes wishes;
} request;

static bool in_place(const vm_gemm_spec *spec)
{
    return spec->view[VM_C].type && vm_views_identical(&spec->view[VM_C], &spec->view[VM_D]);
}

static vkmat_status check_overlap(const vm_gemm_spec *spec)
{
    const vkmat_view *d = &spec->view[VM_D];
    if (vm_view_overlaps_itself(d))
        return vm_invalid("D overlaps itself: its strides give two elements one place");
    for (vm_operand operand = VM_A; operand < VM_D; operand++) {
        const vkmat_view *view = &spec->view[operand];
        if (!view->type || (operand == VM_C && in_place(spec)))
            continue;
        if (view->buffer && d->buffer ? vm_resident_views_overlap(view, d)
                                      : vm_views_overlap(view, d))
            return vm_invalid("D overlaps %s; it may only be C itself, element for element",
                              vm_operand_name(operand));
    }
    return VKMAT_OK;
}

static vkmat_status read_request(vkmat_device *device, const vkmat_gemm_args *given,
                                 bool host_allowed, request *r)
{
    vkmat_gemm_args args;
    VM_TRY(vm_read_options("vkmat_gemm_args", given, &args, sizeof args));
    *r = (request){device, .wishes = {args.kernel, args.subgroup_size}};
    VM_TRY(vm_gemm_resolve(&args, &r->spec));
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++) {
        const vkmat_view *view = &r->spec.view[operand];
        const char *name = vm_operand_name(operand);
        if (view->type)
            VM_TRY(host_allowed && !view->buffer ? vm_view_check_host(name, view)
                                                 : vm_view_check_resident(device, name, view));
    }
    return check_overlap(&r->spec);
}

vkmat_status vkmat_gemm_plan(vkmat_device *device, const vkmat_gemm_args *args, vkmat_plan **plan)
{
    VM_REQUIRE(device);
    VM_REQUIRE(args);
    VM_REQUIRE(plan);
    request r;
    VM_TRY(read_request(device, args, false, &r));
    return vm_plan_gemm(device, &r.spec, &r.wishes, plan);
}

static vkmat_status stage(vm_staging *staging, vm_gemm_spec *spec)
{
    bool shared = in_place(spec);
    VM_TRY(vm_stage(staging, &spec->view[VM_D], shared ? VM_IN_OUT : VM_OUT));
    if (shared)
        spec->view[VM_C] = spec->view[VM_D];
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        VM_TRY(vm_stage(staging, &spec->view[operand], VM_IN));
    return VKMAT_OK;
}

static vkmat_status run_staged(const request *r, vm_gemm_spec spec)
{
    vm_staging staging = {r->device};
    vkmat_plan *plan = NULL;
    vkmat_status status = stage(&staging, &spec);
    if (status == VKMAT_OK)
        status = vm_plan_gemm(r->device, &spec, &r->wishes, &plan);
    if (status == VKMAT_OK)
        status = vkmat_plan_run(plan);
    vkmat_plan_destroy(plan);
    return vm_staging_finish(&staging, status);
}

/* ---- Panels: blocks of D, each with the whole of K ---- */

static bool follows_axis(const vm_gemm_spec *spec, vm_operand operand, uint32_t axis)
{
    uint32_t row = spec->view[VM_D].rank - 2;
    bool lacks_rows = operand == VM_B || operand == VM_B_SCALE;
    bool lacks_columns = operand == VM_A || operand == VM_A_SCALE || operand == VM_POSITIONS;
    return spec->view[operand].type && !(axis == row && lacks_rows) &&
           !(axis == row + 1 && lacks_columns);
}

static void narrow(vm_gemm_spec *spec, uint32_t axis, int64_t start, int64_t count)
{
    const vkmat_view *d = &spec->view[VM_D];
    count = vm_min(count, d->shape[axis] - start);
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        if (follows_axis(spec, operand, axis))
            spec->view[operand] = vm_view_narrow(spec->view[operand], axis, start, count);
    spec->m = d->shape[d->rank - 2];
    spec->n = d->shape[d->rank - 1];
    spec->batch = vm_view_count(d) / (spec->m * spec->n);
}

static uint64_t staged_bytes(const vm_gemm_spec *spec)
{
    uint64_t bytes = 0;
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        if (spec->view[operand].host && !spec->view[operand].buffer &&
            !(operand == VM_C && in_place(spec)))
            bytes += (uint64_t)vm_distinct_bytes(&spec->view[operand]);
    return bytes;
}

/* Halves whichever axis saves most, until the panel fits. */
static vkmat_status shrink_to_budget(const vkmat_device *device, vm_gemm_spec *panel)
{
    uint64_t budget = device->memory_budget;
    if (budget > device->target.limit[VM_maxMemoryAllocationSize])
        budget = device->target.limit[VM_maxMemoryAllocationSize];
    while (staged_bytes(panel) > budget) {
        vm_gemm_spec best = *panel;
        for (uint32_t axis = 0; axis < panel->view[VM_D].rank; axis++) {
            vm_gemm_spec half = *panel;
            narrow(&half, axis, 0, vm_ceil_div(panel->view[VM_D].shape[axis], 2));
            if (staged_bytes(&half) < staged_bytes(&best))
                best = half;
        }
        if (staged_bytes(&best) == staged_bytes(panel))
            return vm_fail(VKMAT_ERROR_MEMORY,
                           "one row of A and one column of B take %" PRIu64
                           " bytes, and the memory budget is %" PRIu64,
                           staged_bytes(panel), budget);
        *panel = best;
    }
    return VKMAT_OK;
}

static vkmat_status run_in_panels(const request *r)
{
    vm_gemm_spec first = r->spec;
    VM_TRY(shrink_to_budget(r->device, &first));
    const int64_t *length = first.view[VM_D].shape;
    vkmat_view grid = r->spec.view[VM_D];
    for (uint32_t axis = 0; axis < grid.rank; axis++)
        grid.shape[axis] = vm_ceil_div(grid.shape[axis], length[axis]);
    int64_t count = vm_view_count(&grid);
    for (int64_t number = 0; number < count; number++) {
        int64_t index[VKMAT_MAX_RANK];
        vm_view_index_at(&grid, number, index);
        vm_gemm_spec panel = r->spec;
        for (uint32_t axis = 0; axis < grid.rank; axis++)
            narrow(&panel, axis, index[axis] * length[axis], length[axis]);
        VM_TRY(run_staged(r, panel));
        if (r->device->progress && count > 1)
            r->device->progress(r->device->progress_user, "multiplying in panels",
                                (double)(number + 1) / (double)count);
    }
    return VKMAT_OK;
}

vkmat_status vkmat_gemm(vkmat_device *device, const vkmat_gemm_args *args)
{
    VM_REQUIRE(device);
    VM_REQUIRE(args);
    request r;
    VM_TRY(read_request(device, args, true, &r));
    return r.spec.batch == 0 ? VKMAT_OK : run_in_panels(&r);
}
