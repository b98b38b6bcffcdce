/* The runtime's objects, and what a backend does to them. Operations do not include this. */
#ifndef VM_RUNTIME_BACKEND_H
#define VM_RUNTIME_BACKEND_H

#include "interp/interp.h"
#include "runtime/plan.h"
#include "runtime/workspace.h"
#include "spirv/module.h"

/* The first two are the device's own memory, which is mapped only where it is unified. */
typedef enum vm_placement {
    VM_FOR_CALLER,  /* a buffer that the caller asked for */
    VM_FOR_SCRATCH, /* one of vkmat's own, whose memory is worth keeping for the next call */
    VM_FOR_HOST,    /* mapped, and cached if any such memory is; only copies touch it */
} vm_placement;

struct vkmat_buffer {
    vm_references references;
    vkmat_device *device;
    uint64_t size;
    uint64_t reach; /* bytes from its start that may be bound: `size`, padded */
    /* It starts `base` bytes into the memory that `identity` names. Buffers may share that. */
    uint64_t identity, base;
    uint64_t address;
    uint8_t *mapped;   /* NULL where the host cannot reach it */
    bool slow_to_read; /* through `mapped`, which is not cached */
    bool storage_only; /* it cannot be a uniform buffer */
    bool is_wrapped;
    /* A plan's stand-in for part of a workspace, whose buffers `identity` then numbers. */
    bool is_scratch;
    void *state;
};

/* One of a driver's figures about the code that it compiled, under the driver's own name. */
typedef struct vm_statistic {
    char name[64];
    bool is_real;
    int64_t integer;
    double real;
} vm_statistic;

struct vm_pipeline {
    vkmat_module *module;   /* NULL for a kernel that was refused */
    uint32_t subgroup_size; /* to require; 0 for any */
    /* A backend that compiles may fill in these four. The cache frees the statistics. */
    void *state;
    vm_statistic *statistics;
    uint32_t statistic_count, compiled_subgroup_size;

    /* The cache's own. */
    vm_figures figures;
    vm_pipeline *next;
    size_t users;
    bool pinned; /* compiled ahead, and so never dropped */
    char *refusal;
    vm_recipe recipe; /* owns its key */
    uint32_t entry_id;
    uint64_t hash;
};

/* A kernel's step, whose arrays the plan owns, or else a host step. */
typedef struct vm_planned {
    vm_step step;
    vkmat_status (*run)(const void *context);
    void *data;       /* the ranges and then the push constants, or the context */
    size_t first_set; /* the backend's */
} vm_planned;

/* Memory for fault words. A plan's word is at `offset`, and a stream's next free one. */
typedef struct vm_faults {
    vkmat_buffer *on_device;
    vkmat_buffer *copy; /* mapped, and written after each run; NULL if `on_device` is mapped */
    uint64_t offset;
} vm_faults;

typedef struct vm_scratch_part {
    vkmat_buffer *buffer;
    uint64_t total; /* its size, and those of the parts in use below it */
} vm_scratch_part;

struct vkmat_plan {
    vm_references references;
    vkmat_device *device;
    vm_plan_purpose purpose;
    vkmat_stream *stream; /* while it is being made for one */
    vm_planned *steps;
    size_t step_count, step_capacity;
    vm_pipeline **pipelines;
    size_t pipeline_count, pipeline_capacity;
    vkmat_buffer **held; /* the buffers that its steps use */
    size_t held_count, held_capacity;
    vm_scratch_part *scratch;
    size_t scratch_count, scratch_capacity;
    size_t scratch_top; /* the next part goes after part number `scratch_top` - 1 */
    bool is_aside;
    vkmat_workspace *workspace;
    bool shares_workspace;
    vm_backing
        *backing; /* if the backend has tied the plan to the workspace's memory of the time */
    vm_faults fault;
    char *fault_before, *fault_after;
    char kernel[128];
    const vkmat_module *module;
    vm_text explanation;
    vkmat_plan *next_spare;
    void *state;
};

typedef struct vm_recorded {
    vkmat_plan *plan;
    vm_backing *backing;
    double *seconds; /* the backend adds the run's time to it; NULL if that is not wanted */
    bool failed;     /* to be submitted whole */
    bool is_streams; /* nothing else holds the plan */
    /* For a plan with a fault word that other runs share: a word of the stream's, to which the
     * backend copies it when this run ends. */
    vm_faults outcome;
} vm_recorded;

/* Only `submit` is required. After `record` or `submit` has failed, nothing that was unsubmitted is
 * left. After `wait` has, nothing is running, unless it timed out or was cancelled. */
typedef struct vm_stream_kind {
    vkmat_status (*open)(vkmat_stream *stream);
    void (*release)(vkmat_stream *stream);
    vkmat_status (*record)(vkmat_stream *stream, const vm_recorded *run);
    vkmat_status (*submit)(vkmat_stream *stream);
    vkmat_status (*wait)(vkmat_stream *stream, uint64_t timeout_ns);
} vm_stream_kind;

struct vkmat_stream {
    vkmat_device *device;
    const vm_stream_kind *kind;
    vm_recorded *runs; /* recorded since the last wait; the first `submitted` have started */
    size_t submitted, count, capacity;
    vkmat_workspace *workspace;
    vm_faults faults;
    vkmat_plan
        *spare_plans; /* emptied, so that the next operations need not allocate their arrays */
    bool never_compiles;
    bool is_hosts;    /* what it records counts as submitted, and it must not allocate */
    bool is_borrowed; /* by a call that will wait for it anyway */
    vkmat_stream *next_idle;
    void *state;
};

typedef struct vm_buffer_copy {
    const vkmat_buffer *from, *to;
    uint64_t from_offset, to_offset, bytes;
} vm_buffer_copy;

/* Each `release` takes the object in whatever state its maker left it, also after a failure. */
typedef struct vm_backend {
    void (*release_device)(vkmat_device *device);

    /* Provides `reach` bytes. */
    vkmat_status (*allocate)(vkmat_buffer *buffer, vm_placement placement);
    void (*release_buffer)(vkmat_buffer *buffer);

    vkmat_status (*compile)(vkmat_device *device, vm_pipeline *pipeline);
    void (*release_pipeline)(vkmat_device *device, vm_pipeline *pipeline);
    /* For a pipeline with statistics: appends its machine code, if the driver shows it. */
    vkmat_status (*list)(vkmat_device *device, const vm_pipeline *pipeline, vm_text *text);
    /* Only an interpreter has it: runs the plan, and adds up what its main kernel does. */
    vkmat_status (*count)(const vkmat_plan *plan, vm_traffic *traffic);

    vkmat_status (*prepare)(vkmat_plan *plan);
    void (*release_plan)(vkmat_plan *plan);

    const vm_stream_kind *streams;
    /* For a backend with memory that is not mapped; they record too. A copy may run at the same
     * time as any other copy or plan, on any stream, unless an `order` is submitted between. */
    vkmat_status (*copy)(vkmat_stream *stream, const vm_buffer_copy *copy);
    vkmat_status (*order)(vkmat_stream *stream);
} vm_backend;

/* Opening a device: create it, let a backend start on it, and close it if that fails. A backend
 * fills in the target and calls vm_device_configure, which narrows it and sets the budgets. */
vkmat_status vm_device_create(vkmat_device **device);
vkmat_status vm_device_configure(vkmat_device *device, const vkmat_device_options *options,
                                 uint64_t default_memory_budget);
vkmat_status vm_reference_start(vkmat_device *device, const vkmat_device_options *options);
vkmat_status vm_emulation_start(vkmat_device *device, const char *profile,
                                const vkmat_device_options *options);

vkmat_device *vm_device_retain(vkmat_device *device);
void vm_device_release(vkmat_device *device);
/* Whether this process is the child of a fork, and the device its parent's. Any call of the driver
 * could then hang, so its objects are never freed. */
bool vm_device_is_inherited(const vkmat_device *device);
/* Drops a reference to one of the device's objects, and says whether to free it. */
bool vm_device_lets_go(const vkmat_device *device, vm_references *references);

/* Destroys its idle streams and its pipelines. No plan may be left. */
void vm_device_drop_caches(vkmat_device *device);

/* The device's target; but "cpu" runs Kernel modules too, as an OpenCL device. */
const vkmat_target *vm_target_for(const vkmat_device *device, const vkmat_module *module);

/* VKMAT_ERROR_DEVICE_LOST, for good, once it has been lost. */
vkmat_status vm_device_alive(const vkmat_device *device);

vkmat_status vm_buffer_create(vkmat_device *device, uint64_t bytes, vm_placement placement,
                              vkmat_buffer **buffer);
/* vkmat_buffer_destroy undoes it. It accepts NULL. */
vkmat_buffer *vm_buffer_retain(vkmat_buffer *buffer);
vkmat_status vm_check_buffer_size(const vkmat_device *device, uint64_t bytes);
uint64_t vm_buffer_reach(uint64_t bytes);

typedef enum vm_compiling {
    VM_COMPILE_IF_NEEDED,
    VM_COMPILE_AND_PIN,
    VM_COMPILE_NEVER
} vm_compiling;

/* A recipe with no emitter stands for `module`. Each success is paired with a release. */
vkmat_status vm_pipeline_acquire(vkmat_device *device, const vm_recipe *recipe,
                                 const vkmat_module *module, vm_compiling compiling,
                                 vm_pipeline **pipeline);
void vm_pipeline_release(vkmat_device *device, vm_pipeline *pipeline);
void vm_pipelines_destroy(vkmat_device *device);
void vm_pipeline_find_figures(vm_pipeline *pipeline);

/* NULL when the step has none at this place. */
const vm_range *vm_step_range(const vm_step *step, uint32_t set, uint32_t binding);

/* vkmat_plan_destroy undoes it. */
vkmat_plan *vm_plan_retain(const vkmat_plan *plan);
/* Lets go of all that it holds but its device and the room in its arrays. */
void vm_plan_empty(vkmat_plan *plan);

/* ---- scratch.c ---- */

vkmat_status vm_check_against_workspace(const vkmat_plan *plan, const vm_step *step);
vkmat_status vm_plan_reserve_scratch(vkmat_plan *plan, vm_growth growth);
/* The scratch memory for a run that is recorded now, to be released; NULL if it needs none. */
vm_backing *vm_plan_backing(const vkmat_plan *plan);

/* A step's range and its push constants, with real memory in place of the stand-ins. */
vm_range vm_backed_range(const vm_range *range, const vm_backing *backing);
typedef struct vm_push_room {
    uint32_t words[128]; /* more than any kernel with scratch addresses has */
} vm_push_room;
const void *vm_backed_push(const vm_step *step, const vm_backing *backing, vm_push_room *room);

/* Gives the stream a fresh page of fault words, for the plans that are made for it. */
vkmat_status vm_stream_new_faults(vkmat_stream *stream);
void vm_faults_release(vm_faults *faults);
/* A word of the stream's page, which holds 0. */
vkmat_status vm_stream_fault_word(vkmat_stream *stream, vm_faults *word);
/* The buffer in which the host reads the word. */
vkmat_buffer *vm_faults_shown(const vm_faults *word);
/* The error, if any, that this word of a run of the plan stands for. */
vkmat_status vm_fault_status(const vkmat_plan *plan, const vm_faults *word);

/* ---- stream.c ---- */

vkmat_status vm_stream_create(vkmat_device *device, const vm_stream_kind *kind,
                              vkmat_stream **stream);
/* An idle stream for one call. Giving it back takes, and returns, how that call went. */
vkmat_status vm_stream_borrow(vkmat_device *device, vkmat_stream **stream);
vkmat_status vm_stream_give_back(vkmat_stream *stream, vkmat_status status);

#endif
