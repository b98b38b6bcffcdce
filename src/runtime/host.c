/* The backend that runs on the calling thread: "cpu" and the emulated devices. */
#include "interp/interp.h"
#include "runtime/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_BUDGET (UINT64_C(1) << 32)

static void release_device(vkmat_device *device)
{
    vkmat_target_destroy(device->state);
}

const vkmat_target *vm_target_for(const vkmat_device *device, const vkmat_module *module)
{
    return device->is_reference && module->environment == VKMAT_OPENCL ? device->state
                                                                       : &device->target;
}

/* Each buffer lies across a multiple of 4 GiB, so that a kernel which drops a carry between the
 * halves of an address is caught, and far from any other, so that one which strays is too. */
static uint64_t invent_address(uint64_t size)
{
    static atomic_uint serial;
    uint64_t boundary = (uint64_t)(atomic_fetch_add(&serial, 1) % (1U << 22) + 1) << 40;
    return boundary - size / 2 / 256 * 256;
}

static vkmat_status allocate(vkmat_buffer *buffer, vm_placement placement)
{
    (void)placement;
    buffer->mapped = buffer->reach <= SIZE_MAX ? malloc((size_t)buffer->reach) : NULL;
    if (!buffer->mapped)
        return vm_out_of_memory();
    /* NaN in every float type, so that reading what was never written shows. */
    memset(buffer->mapped, 0xFF, (size_t)buffer->reach);
    buffer->identity = (uintptr_t)buffer->mapped;
    if (buffer->device->target.has[VM_bufferDeviceAddress])
        buffer->address = invent_address(buffer->reach);
    return VKMAT_OK;
}

static void release_buffer(vkmat_buffer *buffer)
{
    free(buffer->mapped);
}

static vkmat_status compile(vkmat_device *device, vm_pipeline *pipeline)
{
    vm_program *program = NULL;
    VM_TRY(vm_program_create(pipeline->module, vm_target_for(device, pipeline->module),
                             pipeline->subgroup_size, &program));
    pipeline->state = program;
    pipeline->compiled_subgroup_size = vm_program_subgroup_size(program);
    return VKMAT_OK;
}

static void release_pipeline(vkmat_device *device, vm_pipeline *pipeline)
{
    (void)device;
    if (pipeline->state)
        vm_program_destroy(pipeline->state);
}

/* A plan's runs share its fault word, so they take turns, as they do on a queue. */
static vkmat_status prepare(vkmat_plan *plan)
{
    vm_mutex *turn = NULL;
    VM_TRY(vm_mutex_create(&turn));
    plan->state = turn;
    return VKMAT_OK;
}

static void release_plan(vkmat_plan *plan)
{
    vm_mutex_destroy(plan->state);
}

static bool has_descriptor(const vkmat_module *module, const vm_bound_range *bound)
{
    for (uint32_t i = 0; i < module->descriptor_count; i++)
        if (module->descriptors[i].set == bound->set &&
            module->descriptors[i].binding == bound->binding)
            return true;
    return false;
}

static vm_region region_of(const vkmat_module *module, const vm_bound_range *bound,
                           const vm_backing *backing)
{
    vm_range range = vm_backed_range(&bound->range, backing);
    const vkmat_buffer *buffer = range.buffer;
    return (vm_region){
        .data = buffer->mapped + range.offset,
        .size = range.size,
        .address = buffer->address ? buffer->address + (uint64_t)range.offset : 0,
        .set = bound->set,
        .binding = bound->binding,
        .bound = has_descriptor(module, bound),
        .read_only = bound->read_only,
    };
}

static vkmat_status interpret(const vkmat_device *device, const vm_step *step,
                              const vm_backing *backing, vm_traffic *traffic)
{
    vm_region *regions = calloc(step->range_count + 1, sizeof *regions);
    if (!regions)
        return vm_out_of_memory();
    vm_push_room room;
    vm_launch launch = {
        .regions = regions,
        .push = vm_backed_push(step, backing, &room),
        .push_size = step->push_size,
        .groups = {step->groups[0], step->groups[1], step->groups[2]},
        .step_budget = step->step_budget ? step->step_budget : device->step_budget,
        .traffic = traffic,
        .leniency = step->leniency,
    };
    for (uint32_t i = 0; i < step->range_count; i++)
        if (step->ranges[i].range.buffer)
            regions[launch.region_count++] =
                region_of(step->pipeline->module, &step->ranges[i], backing);
    vkmat_status status = vm_program_run(step->pipeline->state, &launch);
    free(regions);
    return status;
}

typedef struct place {
    const vkmat_plan *plan;
    size_t step;
} place;

static vkmat_status report_place(const void *context)
{
    const place *at = context;
    return vm_report_progress(at->plan->device, "running",
                              (double)at->step / (double)at->plan->step_count);
}

static vkmat_status run_steps(const vkmat_plan *plan, const vm_backing *backing,
                              vm_traffic *traffic)
{
    if (plan->fault.on_device)
        memset(plan->fault.on_device->mapped + plan->fault.offset, 0, sizeof(uint32_t));
    for (size_t i = 0; i < plan->step_count; i++) {
        const vm_planned *planned = &plan->steps[i];
        bool is_main = !planned->run && planned->step.pipeline->module == plan->module;
        vm_pulse pulse = {report_place, &(place){plan, i}};
        vm_pulse *outer = vm_pulse_swap(&pulse);
        vkmat_status status = planned->run ? planned->run(planned->data)
                                           : interpret(plan->device, &planned->step, backing,
                                                       is_main ? traffic : NULL);
        vm_pulse_swap(outer);
        VM_TRY(status);
        if (plan->step_count > 1)
            VM_TRY(report_place(&(place){plan, i + 1}));
    }
    return VKMAT_OK;
}

/* The plans that this thread is in the middle of, while it calls a progress callback. */
typedef struct running {
    const vkmat_plan *plan;
    const struct running *outer;
} running;
static _Thread_local const running *innermost;

static vkmat_status require_free(const vkmat_plan *plan)
{
    for (const running *run = innermost; run; run = run->outer)
        if (run->plan == plan || (plan->scratch_count && run->plan->scratch_count &&
                                  plan->workspace == run->plan->workspace))
            return vm_invalid("a progress callback cannot use the plan or the workspace that is "
                              "running on %s",
                              plan->device->target.name);
    return VKMAT_OK;
}

static vkmat_status run_in_turn(const vkmat_plan *plan, const vm_faults *outcome,
                                vm_traffic *traffic)
{
    VM_TRY(require_free(plan));
    vm_mutex_lock(plan->state);
    vm_backing *backing = vm_plan_backing(plan);
    if (backing)
        vm_mutex_lock(plan->workspace->turn);
    running this_run = {plan, innermost};
    innermost = &this_run;
    vkmat_status status = run_steps(plan, backing, traffic);
    innermost = this_run.outer;
    if (outcome->on_device)
        memcpy(outcome->on_device->mapped + outcome->offset,
               plan->fault.on_device->mapped + plan->fault.offset, sizeof(uint32_t));
    if (backing)
        vm_mutex_unlock(plan->workspace->turn);
    vm_backing_release(backing);
    vm_mutex_unlock(plan->state);
    return status;
}

static vkmat_status count(const vkmat_plan *plan, vm_traffic *traffic)
{
    return run_in_turn(plan, &(vm_faults){0}, traffic);
}

static vkmat_status submit(vkmat_stream *stream)
{
    for (size_t i = stream->submitted; i < stream->count; i++) {
        const vm_recorded *run = &stream->runs[i];
        double started = vm_seconds();
        VM_TRY(run_in_turn(run->plan, &run->outcome, NULL));
        if (run->seconds)
            *run->seconds += vm_seconds() - started;
    }
    return VKMAT_OK;
}

static const vm_backend host_backend = {
    .release_device = release_device,
    .allocate = allocate,
    .release_buffer = release_buffer,
    .compile = compile,
    .release_pipeline = release_pipeline,
    .count = count,
    .prepare = prepare,
    .release_plan = release_plan,
    .streams = &(const vm_stream_kind){.submit = submit},
};

vkmat_status vm_emulation_start(vkmat_device *device, const char *profile,
                                const vkmat_device_options *options)
{
    vkmat_target *target = NULL;
    VM_TRY(vkmat_target_load(profile, &target));
    device->target = *target;
    snprintf(device->target.name, sizeof device->target.name, "%.240s (emulated)", target->name);
    vkmat_target_destroy(target);
    device->backend = &host_backend;
    return vm_device_configure(device, options, MEMORY_BUDGET);
}

vkmat_status vm_reference_start(vkmat_device *device, const vkmat_device_options *options)
{
    vm_target_unlimited(&device->target);
    device->is_reference = true;
    device->backend = &host_backend;
    VM_TRY(vm_device_configure(device, options, MEMORY_BUDGET));
    vkmat_target *opencl = NULL;
    VM_TRY(vkmat_target_copy(&device->target, &opencl));
    opencl->environment = VKMAT_OPENCL;
    device->state = opencl;
    return VKMAT_OK;
}
