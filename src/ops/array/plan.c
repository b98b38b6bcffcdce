/* Planning an operation, and what all of the planners need. */
#include "ops/array/plan.h"

#include "base/arith.h"
#include "ops/array/kinds.h"
#include "ref/op.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ITERATIONS_PER_POINT = 64, /* more than any kernel without long loops needs */
    MOST_POINTS = 1 << 30,
};

/* How many invocations a workgroup has, and how many points each of them takes at most. */
typedef struct workgroup {
    int64_t size, repeats;
} workgroup;

static workgroup workgroup_for(const vkmat_target *target, bool long_loops)
{
    workgroup group = {128, 1};
    /* A software driver is fastest when one subgroup runs straight through memory. */
    if (target->kind == VKMAT_DEVICE_SOFTWARE)
        group = (workgroup){vm_max((int64_t)target->limit[VM_subgroupSize], VM_SMALLEST_WORKGROUP),
                            256};
    group.size = vm_min(group.size, (int64_t)target->limit[VM_maxComputeWorkGroupInvocations]);
    group.size = vm_min(group.size, (int64_t)target->limit[VM_maxComputeWorkGroupSizeX]);
    int64_t affordable = (int64_t)target->limit[VM_maxLoopIterations] /
                         (long_loops ? 2 * VM_LONGEST_LOOP : ITERATIONS_PER_POINT);
    group.repeats = vm_max(vm_min(group.repeats, affordable), 1);
    return group;
}

int64_t vm_most_points(const vm_op_job *job, int64_t cost, bool long_loops)
{
    const vkmat_target *target = &job->device->target;
    workgroup group = workgroup_for(target, long_loops);
    int64_t groups = (int64_t)target->limit[VM_maxComputeWorkGroupCountX];
    uint64_t affordable = job->device->work_budget / (uint64_t)cost;
    int64_t most = vm_min(groups * group.size * group.repeats, MOST_POINTS);
    return affordable < (uint64_t)most ? vm_max((int64_t)affordable, 1) : most;
}

uint32_t vm_most_axes(uint32_t operand_count, size_t push_size)
{
    uint32_t fixed = (uint32_t)(push_size / sizeof(uint32_t)) + 2 + operand_count;
    return (VM_OP_PUSH_WORDS - fixed) / (1 + operand_count);
}

uint32_t vm_most_axes_of(const vm_grid *grid, size_t push_size)
{
    uint32_t with_strides[VM_OP_OPERANDS + 1] = {0}; /* how many axes have that many */
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < grid->operand_count; i++)
            count += grid->axis[axis].stride[i] != 0;
        with_strides[count]++;
    }
    /* A piece may keep the costliest. */
    size_t words = push_size / sizeof(uint32_t) + 2 + grid->operand_count;
    uint32_t axes = 0;
    for (uint32_t count = grid->operand_count + 1; count-- > 0;)
        for (uint32_t left = with_strides[count]; left > 0; left--) {
            words += 1 + count;
            axes += words <= VM_OP_PUSH_WORDS;
        }
    return axes;
}

/* Each pattern of zero strides is another kernel. So they are left out only to make room, or where
 * that shows a driver that every invocation reads the same elements. */
static uint32_t still_axes(const vm_grid *grid, const vm_op_kernel *kernel, uint32_t operand)
{
    uint32_t axes = 0;
    for (uint32_t axis = 0; axis < grid->rank; axis++)
        axes |= (uint32_t)(grid->axis[axis].stride[operand] == 0) << axis;
    bool uniform = axes + 1 == 1U << grid->rank && vm_grid_points(grid) > 1 && !kernel->span;
    bool crowded = grid->rank > vm_most_axes(grid->operand_count, kernel->push_size);
    return kernel->computes && (uniform || crowded) ? axes : 0;
}

static void complete_key(const vm_op_job *job, const vm_piece *piece, const vm_op_kernel *kernel,
                         int64_t local_size)
{
    const vm_grid *grid = &piece->grid;
    vm_walk_key *key = kernel->key;
    *key = (vm_walk_key){.local_size = (uint32_t)local_size,
                         .rank = grid->rank,
                         .run = kernel->run ? kernel->run : 1,
                         .operand_count = grid->operand_count,
                         .binding_count = piece->binding_count,
                         .in_place = kernel->in_place,
                         .fastmath = kernel->computes ? job->fastmath : 0};
    for (uint32_t i = 0; i < grid->operand_count; i++) {
        key->type[i] = grid->core[i].type;
        key->still[i] = still_axes(grid, kernel, i);
    }
}

static void write_push(const vm_piece *piece, const vm_op_kernel *kernel, int64_t span,
                       uint32_t *words)
{
    const vm_grid *grid = &piece->grid;
    if (kernel->push_size)
        memcpy(words, kernel->push, kernel->push_size);
    words += kernel->push_size / sizeof *words;
    *words++ = (uint32_t)vm_grid_points(grid);
    *words++ = (uint32_t)span;
    for (uint32_t i = 0; i < grid->operand_count; i++)
        *words++ = (uint32_t)piece->first[i];
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        *words++ = (uint32_t)grid->axis[axis].size;
        for (uint32_t i = 0; i < grid->operand_count; i++)
            if (!(kernel->key->still[i] >> axis & 1))
                *words++ = (uint32_t)grid->axis[axis].stride[i];
    }
}

static void note_step(vm_op_job *job, const vm_op_kernel *kernel, const vm_step *step)
{
    if (step->pipeline != job->latest)
        vm_text_append(vm_plan_explanation(job->plan),
                       "%s: %" PRIu32 " workgroup%s of %" PRIu32 " invocation%s\n", kernel->name,
                       step->groups[0], step->groups[0] == 1 ? "" : "s", kernel->key->local_size,
                       kernel->key->local_size == 1 ? "" : "s");
    job->latest = step->pipeline;
    int64_t work = (int64_t)step->work;
    if (kernel->computes == job->main_computes ? work <= job->main_work : !kernel->computes)
        return;
    job->main_computes = kernel->computes;
    job->main_work = work;
    vm_plan_set_kernel(job->plan, kernel->name, step->pipeline);
}

vkmat_status vm_piece_dispatch(vm_op_job *job, const vm_piece *piece, const vm_op_kernel *kernel)
{
    const vm_grid *grid = &piece->grid;
    workgroup group = workgroup_for(&job->device->target, kernel->long_loops);
    if (kernel->one_point)
        group.repeats = 1;
    int64_t points = vm_grid_points(grid);
    int64_t span = kernel->span ? kernel->span : group.size * group.repeats;
    complete_key(job, piece, kernel, kernel->local_size ? kernel->local_size : group.size);
    kernel->key->loops = group.repeats > 1;

    vm_bound_range ranges[VM_OP_OPERANDS];
    uint32_t count = piece->binding_count;
    for (uint32_t i = 0; i < count + kernel->range_count; i++)
        ranges[i] =
            (vm_bound_range){.binding = i,
                             .range = i < count ? piece->range[i] : kernel->ranges[i - count],
                             .read_only = i > 0 && i < count};
    uint32_t push[VM_OP_PUSH_WORDS] = {0};
    write_push(piece, kernel, span, push);
    vm_step step = {.ranges = ranges,
                    .range_count = count + kernel->range_count,
                    .push = push,
                    .push_size = sizeof push,
                    .groups = {(uint32_t)vm_ceil_div(points, span), 1, 1},
                    .work = (uint64_t)(points * kernel->cost + kernel->delay)};
    vm_recipe recipe = {.emit = kernel->emit,
                        .key = kernel->key,
                        .key_size = kernel->key_size,
                        .subgroup_size = kernel->one_subgroup ? kernel->local_size : 0};
    VM_TRY(vm_plan_pipeline(job->plan, &recipe, &step.pipeline));
    note_step(job, kernel, &step);
    return vm_plan_add(job->plan, &step);
}

vkmat_status vm_op_dense_scratch(vm_op_job *job, const vkmat_view *like, vkmat_view *scratch)
{
    *scratch = vkmat_buffer_array(NULL, like->type, like->rank, like->shape);
    uint64_t bytes = 0;
    VM_TRY(vkmat_view_dense_size(scratch, &bytes));
    return vm_plan_scratch(job->plan, bytes, &scratch->buffer);
}

vkmat_status vm_op_scratch(vm_op_job *job, const vkmat_view *like, vkmat_type type,
                           vkmat_view *scratch)
{
    vkmat_view order = *like;
    order.type = type;
    VM_TRY(vm_op_dense_scratch(job, &order, scratch));
    for (uint32_t axis = 0; axis < order.rank; axis++) {
        int64_t own = imaxabs(order.stride[axis]);
        scratch->stride[axis] = 1;
        for (uint32_t other = 0; other < order.rank; other++) {
            int64_t theirs = imaxabs(order.stride[other]);
            if (theirs < own || (theirs == own && other > axis))
                scratch->stride[axis] *= order.shape[other];
        }
    }
    return VKMAT_OK;
}

vkmat_status vm_op_index_fault(vm_op_job *job, const vm_op_spec *spec, vm_range *word)
{
    char before[32];
    char after[96];
    (void)snprintf(before, sizeof before, "%s: indices[", spec->rules->name);
    (void)snprintf(after, sizeof after, "] is out of range: %s's first axis has size %" PRId64,
                   spec->rules->roles[0], spec->inputs[0].shape[0]);
    return vm_plan_fault_word(job->plan, before, after, word);
}

static vkmat_status run_reference(const void *context)
{
    const vm_op_spec *spec = context;
    return vm_ref_op(spec, vm_op_kind_of(spec->kind)->reference);
}

static vkmat_status add_reference(vkmat_plan *plan, vm_op_spec *copy)
{
    VM_TRY(vm_plan_view_on_host(plan, &copy->output));
    for (uint32_t i = 0; i < copy->input_count; i++)
        VM_TRY(vm_plan_view_on_host(plan, &copy->inputs[i]));
    vm_plan_set_kernel(plan, "reference", NULL);
    return vm_plan_add_host(plan, run_reference, copy, vm_op_spec_size(copy->input_count));
}

static vkmat_status plan_reference(vkmat_plan *plan, const vm_op_spec *spec)
{
    size_t size = vm_op_spec_size(spec->input_count);
    vm_op_spec *copy = malloc(size);
    if (!copy)
        return vm_out_of_memory();
    vkmat_status status = add_reference(plan, memcpy(copy, spec, size));
    free(copy);
    return status;
}

vkmat_status vm_plan_op(vkmat_plan *plan, const void *context)
{
    const vm_op_spec *spec = context;
    vm_op_job job = {vm_plan_device(plan), plan, spec->fastmath};
    vm_plan_set_kernel(plan, "none", NULL);
    vkmat_status status = VKMAT_OK;
    if (job.device->is_reference)
        status = plan_reference(plan, spec);
    else if (vm_view_count(&spec->output) > 0 || spec->rules->check_indices)
        status = vm_op_kind_of(spec->kind)->plan(&job, spec);
    if (status == VKMAT_ERROR_UNSUPPORTED)
        vm_set_message("%s: %s", spec->rules->name, vkmat_error_message());
    return status;
}
