/* Building a plan: pipelines from the device's cache, and the steps that use them. */
#ifndef VM_RUNTIME_PLAN_H
#define VM_RUNTIME_PLAN_H

#include "base/array.h"
#include "interp/interp.h"
#include "runtime/device.h"

typedef struct vm_pipeline vm_pipeline;

/* `key` is the recipe's. */
typedef vkmat_status (*vm_emit_fn)(const vkmat_target *target, const void *key,
                                   vkmat_module **module);

/* A kernel is cached by its emitter, its key's bytes and its subgroup size, so a key holds no
 * pointer and no uninitialised padding. */
typedef struct vm_recipe {
    vm_emit_fn emit;
    const void *key;
    size_t key_size;
    uint32_t subgroup_size; /* full subgroups of this size; 0 for the device's option, else any */
} vm_recipe;

/* What a driver's compiler says of a kernel, in the driver's own units. */
typedef enum vm_figure {
    VM_REGISTERS,
    VM_SPILLS,
    VM_SCRATCH_BYTES,
    VM_INSTRUCTIONS,
    VM_OCCUPANCY,
    VM_FIGURE_COUNT
} vm_figure;

typedef struct vm_figures {
    bool known[VM_FIGURE_COUNT];
    uint64_t value[VM_FIGURE_COUNT];
} vm_figures;

const vm_figures *vm_pipeline_figures(const vm_pipeline *pipeline);

typedef struct vm_bound_range {
    uint32_t set, binding;
    vm_range range;
    bool read_only; /* steps that only read the same bytes need no barrier between them */
} vm_bound_range;

typedef struct vm_step {
    const vm_pipeline *pipeline;
    /* What the kernel reaches, by descriptor or by address. One that the module has no descriptor
     * for is not bound, but is all that an emulated device lets an address reach. */
    const vm_bound_range *ranges;
    uint32_t range_count;
    const void *push;
    uint32_t push_size;
    uint32_t groups[3];    /* each at least 1, and within the target's limits */
    uint64_t work;         /* about how many multiply-adds, for the device's work budget */
    bool reaches_anywhere; /* by device addresses that its ranges need not cover */
    /* A bit for each word of the push constants that starts a 64-bit vm_buffer_address of scratch
     * memory. That is only an offset until the step is recorded. */
    uint64_t scratch_addresses;
    uint64_t step_budget;       /* on an emulated device; 0 for the device's */
    vm_finding_policy leniency; /* on an emulated device */
} vm_step;

/* Appends an operation's steps to a plan, which may hold those of other operations. */
typedef vkmat_status vm_planner(vkmat_plan *plan, const void *context);

typedef enum vm_plan_purpose {
    VM_TO_KEEP,     /* for the caller */
    VM_FOR_ONE_RUN, /* so it is not explained */
    VM_TO_COMPILE,  /* it never runs, and its kernels stay for the life of the device */
} vm_plan_purpose;

typedef struct vm_plan_order {
    vm_planner *planner;
    const void *context;
    vkmat_workspace *workspace; /* NULL for one of the plan's own */
    vm_plan_purpose purpose;
    vkmat_stream *stream; /* vm_stream_put sets it */
} vm_plan_order;

vkmat_status vm_plan_make(vkmat_device *device, const vm_plan_order *order, vkmat_plan **plan);
/* These two set the order's purpose, and leave no plan to the caller. */
vkmat_status vm_plan_compile(vkmat_device *device, vm_plan_order order);
vkmat_status vm_stream_put(vkmat_stream *stream, vm_plan_order order);
vkmat_device *vm_stream_device(const vkmat_stream *stream);

vkmat_status vm_plan_create(vkmat_device *device, vkmat_plan **plan);
vkmat_device *vm_plan_device(const vkmat_plan *plan);

/* How far a plan has got, so that a planner can try something and take it back. */
typedef struct vm_plan_mark {
    size_t steps, pipelines, held, scratch, scratch_top;
} vm_plan_mark;
vm_plan_mark vm_plan_mark_of(const vkmat_plan *plan);
void vm_plan_rewind(vkmat_plan *plan, vm_plan_mark mark);

/* Finds the kernel, or emits, gates and compiles it. The plan keeps it alive. The gate's refusal is
 * VKMAT_ERROR_UNSUPPORTED. */
vkmat_status vm_plan_pipeline(vkmat_plan *plan, const vm_recipe *recipe,
                              const vm_pipeline **pipeline);
/* The same for a finished module, cached by its words and entry point. */
vkmat_status vm_plan_module_pipeline(vkmat_plan *plan, const vkmat_module *module,
                                     uint32_t subgroup_size, const vm_pipeline **pipeline);

/* Part of the plan's workspace, with undefined contents. Only the plan's steps can reach it. */
vkmat_status vm_plan_scratch(vkmat_plan *plan, uint64_t bytes, vkmat_buffer **buffer);
/* No later step needs the scratch memory taken since the mark, so it may be handed out again. */
void vm_plan_reuse_scratch(vkmat_plan *plan, vm_plan_mark mark);

/* A buffer that the host can read and write too, which lasts as long as the plan. */
vkmat_status vm_plan_buffer(vkmat_plan *plan, uint64_t bytes, vkmat_buffer **buffer);

/* A u32 that is 0 when each run starts. If a kernel leaves n > 0 in it, the plan's status is
 * VKMAT_ERROR_INVALID with the message "<before><n - 1><after>". One to a plan. */
vkmat_status vm_plan_fault_word(vkmat_plan *plan, const char *before, const char *after,
                                vm_range *word);

/* The step is copied. */
vkmat_status vm_plan_add(vkmat_plan *plan, const vm_step *step);

/* On the reference device: makes it a host view of the same elements, which the plan keeps alive.
 */
vkmat_status vm_plan_view_on_host(vkmat_plan *plan, vkmat_view *view);
/* On the reference device. `run` gets a copy of `context`, which the plan keeps. */
vkmat_status vm_plan_add_host(vkmat_plan *plan, vkmat_status (*run)(const void *context),
                              const void *context, size_t context_size);

/* Names the main kernel; `pipeline` may be NULL. */
void vm_plan_set_kernel(vkmat_plan *plan, const char *name, const vm_pipeline *pipeline);
/* NULL for a plan that nobody can ask, which need not be explained. */
vm_text *vm_plan_explanation(vkmat_plan *plan);
/* While this is set, steps are neither explained nor the main kernel. Returns what it was. */
bool vm_plan_set_aside(vkmat_plan *plan, bool aside);

/* Ends the building. With `status` VKMAT_OK it makes the plan ready to record and hands it over;
 * with any other, or on failure, it destroys the plan and returns the error. */
vkmat_status vm_plan_finish(vkmat_plan *plan, vkmat_status status, vkmat_plan **result);

#endif
