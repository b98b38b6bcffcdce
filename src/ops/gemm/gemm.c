/* The public GEMM: checks on memory, and staging of host operands. */
#include "base/status.h"
#include "ops/ahead.h"
#include "ops/gemm/choose.h"
#include "ops/panels.h"
#include "ops/structured/structured.h"
#include "runtime/staging.h"
#include "tensor/view.h"

#include <inttypes.h>

typedef struct request {
    vm_gemm_spec spec;
    vm_gemm_wishes wishes;
    vkmat_workspace *workspace;
    uint32_t in_place; /* a bit for each input that is D itself */
} request;

static vkmat_status check_overlap(const vm_gemm_spec *spec)
{
    const vkmat_view *d = &spec->view[VM_D];
    if (vm_view_overlaps_itself(d))
        return vm_invalid("D overlaps itself: its strides give two elements one place");
    for (vm_operand operand = VM_A; operand < VM_D; operand++) {
        const vkmat_view *view = &spec->view[operand];
        if (!view->type || vm_gemm_in_place(spec, operand))
            continue;
        if (view->buffer && d->buffer ? vm_resident_views_overlap(view, d)
                                      : vm_views_overlap(view, d))
            return vm_invalid("D overlaps %s; it may only be C or an operand of the expression "
                              "itself, element for element, or the factor beside a triangular one",
                              vm_operand_name(operand));
    }
    return VKMAT_OK;
}

static vkmat_status read_request(vkmat_device *device, const vkmat_gemm_args *given,
                                 bool host_allowed, request *r)
{
    vkmat_gemm_args args;
    VM_TRY(vm_read_options("vkmat_gemm_args", given, &args, sizeof args));
    *r = (request){.wishes = vm_gemm_wishes_of(&args), .workspace = args.workspace};
    VM_TRY(vm_gemm_resolve(&args, &r->spec));
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++) {
        const vkmat_view *view = &r->spec.view[operand];
        const char *name = vm_operand_name(operand);
        if (view->type)
            VM_TRY(host_allowed && !view->buffer ? vm_view_check_host(name, view)
                                                 : vm_view_check_resident(device, name, view));
        r->in_place |= (uint32_t)vm_gemm_in_place(&r->spec, operand) << operand;
    }
    return check_overlap(&r->spec);
}

static vkmat_status plan_request(vkmat_plan *plan, const void *context)
{
    const request *r = context;
    return (vm_gemm_is_structured(&r->spec) ? vm_plan_structured : vm_plan_gemm)(plan, &r->spec,
                                                                                 &r->wishes);
}

vkmat_status vkmat_gemm_plan(vkmat_device *device, const vkmat_gemm_args *args, vkmat_plan **plan)
{
    VM_REQUIRE(device);
    VM_REQUIRE(args);
    VM_REQUIRE(plan);
    request r;
    VM_TRY(read_request(device, args, false, &r));
    return vm_plan_make(device, &(vm_plan_order){plan_request, &r, r.workspace}, plan);
}

vkmat_status vkmat_stream_gemm(vkmat_stream *stream, const vkmat_gemm_args *args)
{
    VM_REQUIRE(stream);
    VM_REQUIRE(args);
    request r;
    VM_TRY(read_request(vm_stream_device(stream), args, false, &r));
    return vm_stream_put(stream, (vm_plan_order){plan_request, &r, r.workspace});
}

/* ---- Compiling ahead ---- */

typedef struct range {
    vkmat_device *device;
    vkmat_gemm_args least, most;
} range;

static vkmat_status compile_point(void *context, vm_sweep *sweep)
{
    const range *ends = context;
    const vkmat_gemm_args *near = &ends->least;
    vkmat_gemm_args at = ends->most;
#define SWEEP(operand) VM_TRY(vm_sweep_view(sweep, #operand, &near->operand, &at.operand))
    SWEEP(a);
    SWEEP(b);
    SWEEP(c);
    SWEEP(d);
    SWEEP(bias);
    SWEEP(a_scale);
    SWEEP(b_scale);
    SWEEP(a_positions);
    SWEEP(a_zero);
    SWEEP(b_zero);
    vkmat_view with[VM_EXPRESSION_OPERANDS];
    for (uint32_t i = 0; i < at.with_count; i++) {
        with[i] = ends->most.with[i];
        VM_TRY(vm_sweep_view(sweep, "with", &near->with[i], &with[i]));
    }
    at.with = with;
    request r;
    VM_TRY(read_request(ends->device, &at, false, &r));
    return vm_plan_compile(ends->device, (vm_plan_order){plan_request, &r, r.workspace});
}

vkmat_status vkmat_gemm_compile(vkmat_device *device, const vkmat_gemm_args *least,
                                const vkmat_gemm_args *most)
{
    VM_REQUIRE(device);
    VM_REQUIRE(most);
    range ends = {device};
    VM_TRY(
        vm_read_options("vkmat_gemm_args", least ? least : most, &ends.least, sizeof ends.least));
    VM_TRY(vm_read_options("vkmat_gemm_args", most, &ends.most, sizeof ends.most));
    if (ends.least.with_count != ends.most.with_count)
        return vm_invalid("with_count differs between the two ends of the range");
    /* This also vouches for the lists `with`. */
    request r;
    VM_TRY(read_request(device, &ends.least, false, &r));
    VM_TRY(read_request(device, &ends.most, false, &r));
    return vm_sweep_run(device, compile_point, &ends);
}

/* ---- Panels: blocks of D, each with the whole of K ---- */

static bool follows_axis(const vm_gemm_spec *spec, vm_operand operand, uint32_t axis)
{
    uint32_t row = spec->view[VM_D].rank - 2;
    vm_operand lacking = axis == row ? VM_B : VM_A;
    return spec->view[operand].type &&
           (axis < row || vm_is_like_d(operand) || vm_factor_of(operand) != lacking);
}

static void narrow(void *part, uint32_t axis, int64_t start, int64_t count)
{
    vm_gemm_spec *spec = &((request *)part)->spec;
    const vkmat_view *d = &spec->view[VM_D];
    bool is_n = axis == d->rank - 1;
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++) {
        uint32_t sharing = is_n ? vm_lines_sharing(spec->encoding, operand) : 1;
        vm_span kept = vm_stored_lines(sharing, spec->line_phase, start, count);
        if (follows_axis(spec, operand, axis))
            spec->view[operand] =
                vm_view_narrow(spec->view[operand], axis, kept.first, kept.end - kept.first);
    }
    if (is_n && spec->encoding[VM_B].lines)
        spec->line_phase = (spec->line_phase + start) % spec->encoding[VM_B].lines;
    spec->m = d->shape[d->rank - 2];
    spec->n = d->shape[d->rank - 1];
    spec->batch = vm_view_count(d) / (spec->m * spec->n);
}

typedef struct streaming {
    vm_panel_work work;
    vm_staging staging;
} streaming;

static vkmat_status plan_panel(vkmat_plan *plan, const void *context)
{
    request r = *(const request *)context;
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        if (r.in_place >> operand & 1)
            r.spec.view[operand] = r.spec.view[VM_D];
    return plan_request(plan, &r);
}

static vkmat_status start_panel(void *context, void *part)
{
    streaming *s = context;
    request *r = part;
    uint64_t budget = s->work.device->memory_budget;
    if (!vm_panel_fits(&s->work, part, budget))
        return vm_fail(VKMAT_ERROR_MEMORY,
                       "%s take %" PRIu64 " bytes, and the memory budget is %" PRIu64,
                       s->work.whole_axes ? "a triangle, which cannot be cut, and what it needs"
                                          : "one row of A and one column of B",
                       vm_panel_bytes(&s->work, part), budget);
    vkmat_view *views = r->spec.view;
    return vm_staging_run(&s->staging, &(vm_panel){views, VM_D, &views[VM_D], r->in_place != 0,
                                                   plan_panel, r, r->workspace});
}

static uint32_t axes_of_triangles(const vm_gemm_spec *spec)
{
    uint32_t axes = 0;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++)
        if ((spec->structure[factor] | spec->d_structure) & VM_TRIANGLE)
            axes |= 1U << (spec->view[VM_D].rank - 2 + factor);
    return axes;
}

static vkmat_status run_in_panels(vkmat_device *device, request *r)
{
    streaming s = {{device, r, sizeof *r, r->spec.view, &r->spec.view[VM_D], VM_D,
                    axes_of_triangles(&r->spec), narrow, start_panel, &s, "multiplying in panels"},
                   {{device}}};
    return vm_staging_finish(&s.staging, vm_for_each_panel(&s.work));
}

vkmat_status vkmat_gemm(vkmat_device *device, const vkmat_gemm_args *args)
{
    VM_REQUIRE(device);
    VM_REQUIRE(args);
    request r;
    VM_TRY(read_request(device, args, true, &r));
    if (r.spec.batch == 0)
        return VKMAT_OK;
    /* An input that is D is staged as D. */
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        if (r.in_place >> operand & 1)
            r.spec.view[operand] = (vkmat_view){0};
    vm_triangle_copies copies = {0};
    vkmat_status status = vm_borrow_triangles(&r.spec, r.in_place != 0, &copies);
    if (status == VKMAT_OK)
        status = run_in_panels(device, &r);
    return vm_return_triangles(&r.spec, &copies, status);
}
