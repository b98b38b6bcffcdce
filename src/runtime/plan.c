/* Building plans, and asking them about themselves. */
#include "base/arith.h"
#include "runtime/backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

vkmat_status vm_plan_create(vkmat_device *device, vkmat_plan **plan)
{
    VM_TRY(vm_device_alive(device));
    vkmat_plan *created = calloc(1, sizeof *created);
    if (!created)
        return vm_out_of_memory();
    created->device = vm_device_retain(device);
    *plan = created;
    return VKMAT_OK;
}

vkmat_status vm_plan_make(vkmat_device *device, const vm_plan_order *order, vkmat_plan **plan)
{
    VM_TRY(vm_device_alive(device));
    if (order->workspace && order->workspace->device != device)
        return vm_invalid("the workspace belongs to another device");
    vkmat_plan *created = order->stream ? order->stream->spare_plans : NULL;
    if (created)
        order->stream->spare_plans = created->next_spare;
    else
        VM_TRY(vm_plan_create(device, &created));
    created->purpose = order->purpose;
    created->stream = order->stream;
    created->workspace = vm_workspace_retain(order->workspace);
    created->shares_workspace = order->workspace != NULL;
    return vm_plan_finish(created, order->planner(created, order->context), plan);
}

vkmat_status vm_plan_compile(vkmat_device *device, vm_plan_order order)
{
    order.purpose = VM_TO_COMPILE;
    vkmat_plan *plan = NULL;
    VM_TRY(vm_plan_make(device, &order, &plan));
    vkmat_plan_destroy(plan);
    return VKMAT_OK;
}

vkmat_device *vm_plan_device(const vkmat_plan *plan)
{
    return plan->device;
}

vm_plan_mark vm_plan_mark_of(const vkmat_plan *plan)
{
    return (vm_plan_mark){plan->step_count, plan->pipeline_count, plan->held_count,
                          plan->scratch_count, plan->scratch_top};
}

void vm_plan_rewind(vkmat_plan *plan, vm_plan_mark mark)
{
    while (plan->step_count > mark.steps)
        free(plan->steps[--plan->step_count].data);
    while (plan->pipeline_count > mark.pipelines)
        vm_pipeline_release(plan->device, plan->pipelines[--plan->pipeline_count]);
    while (plan->held_count > mark.held)
        vkmat_buffer_destroy(plan->held[--plan->held_count]);
    while (plan->scratch_count > mark.scratch)
        free(plan->scratch[--plan->scratch_count].buffer);
    plan->scratch_top = mark.scratch_top;
}

vkmat_plan *vm_plan_retain(const vkmat_plan *plan)
{
    /* The count is no part of what makes a plan immutable. */
    vkmat_plan *held = (vkmat_plan *)plan;
    vm_retain(&held->references);
    return held;
}

void vm_plan_empty(vkmat_plan *plan)
{
    plan->device->backend->release_plan(plan);
    vm_plan_rewind(plan, (vm_plan_mark){0});
    vm_faults_release(&plan->fault);
    vm_backing_release(plan->backing);
    vkmat_workspace_destroy(plan->workspace);
    free(plan->fault_before);
    free(plan->fault_after);
    plan->state = plan->fault_before = plan->fault_after = NULL;
    plan->backing = NULL;
    plan->workspace = NULL;
}

void vkmat_plan_destroy(vkmat_plan *plan)
{
    if (!plan || !vm_device_lets_go(plan->device, &plan->references))
        return;
    vm_plan_empty(plan);
    vm_device_release(plan->device);
    vm_text_release(&plan->explanation);
    free(plan->steps);
    free((void *)plan->pipelines);
    free((void *)plan->held);
    free(plan->scratch);
    free(plan);
}

static vm_compiling compiling_for(const vkmat_plan *plan)
{
    if (plan->stream && plan->stream->never_compiles)
        return VM_COMPILE_NEVER;
    return plan->purpose == VM_TO_COMPILE ? VM_COMPILE_AND_PIN : VM_COMPILE_IF_NEEDED;
}

static vkmat_status hold_pipeline(vkmat_plan *plan, const vm_recipe *recipe,
                                  const vkmat_module *module, const vm_pipeline **pipeline)
{
    VM_TRY(VM_RESERVE(plan->pipelines, plan->pipeline_capacity, plan->pipeline_count + 1));
    vm_pipeline **slot = &plan->pipelines[plan->pipeline_count];
    VM_TRY(vm_pipeline_acquire(plan->device, recipe, module, compiling_for(plan), slot));
    plan->pipeline_count++;
    *pipeline = *slot;
    return VKMAT_OK;
}

vkmat_status vm_plan_pipeline(vkmat_plan *plan, const vm_recipe *recipe,
                              const vm_pipeline **pipeline)
{
    return hold_pipeline(plan, recipe, NULL, pipeline);
}

vkmat_status vm_plan_module_pipeline(vkmat_plan *plan, const vkmat_module *module,
                                     uint32_t subgroup_size, const vm_pipeline **pipeline)
{
    return hold_pipeline(plan, &(vm_recipe){.subgroup_size = subgroup_size}, module, pipeline);
}

static vkmat_status hold_buffer(vkmat_plan *plan, vkmat_buffer *buffer)
{
    if (!buffer || buffer->is_scratch)
        return VKMAT_OK;
    VM_TRY(VM_RESERVE(plan->held, plan->held_capacity, plan->held_count + 1));
    plan->held[plan->held_count++] = vm_buffer_retain(buffer);
    return VKMAT_OK;
}

vkmat_status vm_plan_buffer(vkmat_plan *plan, uint64_t bytes, vkmat_buffer **buffer)
{
    VM_TRY(vm_buffer_create(plan->device, bytes, VM_FOR_SCRATCH, buffer));
    vkmat_status status = hold_buffer(plan, *buffer);
    vkmat_buffer_destroy(*buffer);
    return status;
}

const vm_range *vm_step_range(const vm_step *step, uint32_t set, uint32_t binding)
{
    for (uint32_t i = 0; i < step->range_count; i++)
        if (step->ranges[i].set == set && step->ranges[i].binding == binding)
            return &step->ranges[i].range;
    return NULL;
}

static vkmat_status check_range(const vkmat_device *device, const vm_range *range, bool uniform)
{
    if (!range || !range->buffer || !range->size)
        return vm_invalid("nothing is bound to it");
    const vkmat_buffer *buffer = range->buffer;
    int64_t start = (int64_t)buffer->base + range->offset;
    if (buffer->device != device)
        return vm_invalid("its buffer belongs to another device");
    if (start < 0 || range->offset + (int64_t)range->size > (int64_t)buffer->reach)
        return vm_invalid("it reaches outside its buffer");
    if (uniform && buffer->storage_only)
        return vm_invalid("its buffer was not wrapped with VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT");
    const uint64_t *limit = device->target.limit;
    vm_limit longest = uniform ? VM_maxUniformBufferRange : VM_maxStorageBufferRange;
    if (range->size > limit[longest])
        return vm_unsupported("its %" PRIu64 " bytes are beyond %s, %" PRIu64, range->size,
                              vm_limit_name(longest), limit[longest]);
    vm_limit alignment =
        uniform ? VM_minUniformBufferOffsetAlignment : VM_minStorageBufferOffsetAlignment;
    if ((uint64_t)start % limit[alignment])
        return vm_unsupported("it starts at byte %" PRId64 ", not a multiple of %s, %" PRIu64,
                              start, vm_limit_name(alignment), limit[alignment]);
    return VKMAT_OK;
}

/* Drivers check none of this, and an emulated device must refuse what a real one cannot do. */
static vkmat_status check_step(const vkmat_device *device, const vm_step *step)
{
    const vkmat_module *module = step->pipeline->module;
    for (uint32_t axis = 0; axis < 3; axis++) {
        vm_limit limit = (vm_limit)(VM_maxComputeWorkGroupCountX + axis);
        if (step->groups[axis] > device->target.limit[limit])
            return vm_unsupported("%" PRIu32 " workgroups are beyond %s, %" PRIu64,
                                  step->groups[axis], vm_limit_name(limit),
                                  device->target.limit[limit]);
    }
    if (step->push_size < module->push_size)
        return vm_invalid("the kernel takes %" PRIu32 " bytes of push constants, and got %" PRIu32,
                          module->push_size, step->push_size);
    for (uint32_t i = 0; i < module->descriptor_count; i++) {
        const vm_descriptor *descriptor = &module->descriptors[i];
        const vm_range *range = vm_step_range(step, descriptor->set, descriptor->binding);
        vkmat_status status = check_range(device, range, descriptor->uniform);
        if (status != VKMAT_OK)
            return vm_fail(status, "binding %" PRIu32 ".%" PRIu32 ": %s", descriptor->set,
                           descriptor->binding, vkmat_error_message());
    }
    return VKMAT_OK;
}

/* A zeroed step at the plan's end, with `size` zeroed bytes of data. */
static vkmat_status append_step(vkmat_plan *plan, size_t size, vm_planned **planned)
{
    VM_TRY(VM_RESERVE(plan->steps, plan->step_capacity, plan->step_count + 1));
    void *data = calloc(1, size ? size : 1);
    if (!data)
        return vm_out_of_memory();
    *planned = &plan->steps[plan->step_count++];
    **planned = (vm_planned){.data = data};
    return VKMAT_OK;
}

vkmat_status vm_plan_add(vkmat_plan *plan, const vm_step *step)
{
    VM_TRY(check_step(plan->device, step));
    VM_TRY(vm_check_against_workspace(plan, step));
    for (uint32_t i = 0; i < step->range_count; i++)
        VM_TRY(hold_buffer(plan, step->ranges[i].range.buffer));
    size_t ranges_size = step->range_count * sizeof *step->ranges;
    uint32_t push_size = step->pipeline->module->push_size;
    uint32_t whole_words = (uint32_t)vm_round_up(push_size, 4);
    vm_planned *planned = NULL;
    VM_TRY(append_step(plan, ranges_size + whole_words, &planned));
    planned->step = *step;
    planned->step.push_size = whole_words;
    if (ranges_size)
        planned->step.ranges = memcpy(planned->data, step->ranges, ranges_size);
    if (push_size)
        planned->step.push = memcpy((char *)planned->data + ranges_size, step->push, push_size);
    return VKMAT_OK;
}

vkmat_status vm_plan_view_on_host(vkmat_plan *plan, vkmat_view *view)
{
    VM_TRY(hold_buffer(plan, view->buffer));
    *view = vm_view_on_host(view);
    return VKMAT_OK;
}

vkmat_status vm_plan_add_host(vkmat_plan *plan, vkmat_status (*run)(const void *context),
                              const void *context, size_t context_size)
{
    if (!plan->device->is_reference)
        return vm_invalid("only the reference device runs host steps");
    vm_planned *planned = NULL;
    VM_TRY(append_step(plan, context_size, &planned));
    planned->run = run;
    if (context_size)
        memcpy(planned->data, context, context_size);
    return VKMAT_OK;
}

void vm_plan_set_kernel(vkmat_plan *plan, const char *name, const vm_pipeline *pipeline)
{
    if (plan->is_aside)
        return;
    if (plan->purpose == VM_TO_KEEP)
        snprintf(plan->kernel, sizeof plan->kernel, "%s", name);
    plan->module = pipeline ? pipeline->module : NULL;
}

vm_text *vm_plan_explanation(vkmat_plan *plan)
{
    return plan->purpose == VM_TO_KEEP && !plan->is_aside ? &plan->explanation : NULL;
}

bool vm_plan_set_aside(vkmat_plan *plan, bool aside)
{
    bool was = plan->is_aside;
    plan->is_aside = aside;
    return was;
}

static vkmat_status make_ready(vkmat_plan *plan)
{
    if (plan->explanation.failed)
        return vm_out_of_memory();
    if (plan->purpose == VM_TO_COMPILE)
        return plan->workspace ? vm_plan_reserve_scratch(plan, VM_GROW_EXACTLY) : VKMAT_OK;
    vm_growth growth = !plan->stream            ? VM_GROW_EXACTLY
                       : plan->stream->is_hosts ? VM_GROW_NEVER
                                                : VM_GROW_AMPLY;
    VM_TRY(vm_plan_reserve_scratch(plan, growth));
    return plan->device->backend->prepare(plan);
}

vkmat_status vm_plan_finish(vkmat_plan *plan, vkmat_status status, vkmat_plan **result)
{
    if (status == VKMAT_OK)
        status = make_ready(plan);
    plan->stream = NULL;
    if (status == VKMAT_OK)
        *result = plan;
    else
        vkmat_plan_destroy(plan);
    return status;
}

const char *vkmat_plan_kernel(const vkmat_plan *plan)
{
    return plan ? plan->kernel : "";
}

const char *vkmat_plan_explanation(const vkmat_plan *plan)
{
    return plan ? vm_text_chars(&plan->explanation) : "";
}

const vkmat_module *vkmat_plan_module(const vkmat_plan *plan)
{
    return plan ? plan->module : NULL;
}
