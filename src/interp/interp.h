/* The SPIR-V interpreter: runs a compute module as a given target would, and reports its faults. */
#ifndef VM_INTERP_INTERP_H
#define VM_INTERP_INTERP_H

#include <string.h>
#include <vkmat/dispatch.h>
#include <vkmat/target.h>

/* A module decoded for one target. Immutable, so threads may run it at once. */
typedef struct vm_program vm_program;

/* Memory that the module can reach through a descriptor, a device address, or both. A Kernel
 * module's pointer arguments are bindings 0, 1, ... of set 0. */
typedef struct vm_region {
    uint8_t *data;
    uint64_t size;
    uint64_t address; /* of data[0]; 0 when it has none */
    uint32_t set, binding;
    bool bound;       /* whether set and binding apply */
    bool read_only;   /* the module does not write to it, so it needs no watching for races */
    const char *name; /* for findings through its address; may be NULL */
} vm_region;

/* What a run notes about the writes to one region. The caller zeroes both arrays. */
typedef struct vm_trace {
    uint8_t *written; /* for each byte; NULL when the region is not traced */
    /* For each 4 bytes, how far a right device's value may lie from the one written. It is
     * infinite for a value that depends on the order of atomic operations. */
    double *bound;
} vm_trace;

/* A bound stays with a float's bits when they are packed into a word or stored as another type, so
 * its own last bits name the float type that it measures. */
enum { VM_BOUND_MARK = 0x5A00, VM_BOUND_MARK_MASK = 0xFFFF };

/* No type, for the bound of an integer. */
static inline vkmat_type vm_bounded_type(double bound)
{
    uint64_t bits = 0;
    memcpy(&bits, &bound, sizeof bits);
    uint64_t type = (bits & VM_BOUND_MARK_MASK) ^ VM_BOUND_MARK;
    return type <= UINT8_MAX ? (vkmat_type)type : VKMAT_TYPE_DEFAULT;
}

/* Asks for a running error bound beside every value. */
typedef struct vm_tracing {
    const vm_trace *traces; /* one for each region */
    uint64_t close_calls;   /* set by the run: branches decided within rounding error */
    vkmat_progress_fn progress;
    void *progress_user;
} vm_tracing;

typedef enum vm_site_kind {
    VM_SITE_LOAD,
    VM_SITE_STORE,
    VM_SITE_ATOMIC,
    VM_SITE_COOP_LOAD,
    VM_SITE_COOP_STORE,
    VM_SITE_TENSOR_LOAD,
    VM_SITE_TENSOR_STORE,
} vm_site_kind;

/* "load", "cooperative store" */
const char *vm_site_kind_name(vm_site_kind kind);

/* An instruction that accessed shared or global memory, and what that cost by the model in
 * docs/statistics.md. One that copies, or that reaches several variables, has a site for each. */
typedef struct vm_site {
    uint32_t instruction; /* its index in the module */
    vm_site_kind kind;
    uint32_t memory;     /* the same for all sites of one variable; 0 for device addresses */
    bool shared;         /* or else global */
    uint32_t lane_bytes; /* of a cooperative matrix, an invocation's share */
    char *variable;      /* "shared variable 'tile'", "binding 0 'A'" or "address" */
    char *place;         /* "gemm.comp:14" or "instruction 57" */

    uint64_t requests; /* executions by a subgroup, or by a cooperative matrix's scope */
    uint64_t bytes;    /* the distinct ones of each request */
    /* Cycles of shared memory, whose excess is the bank conflicts, or sectors of global memory. */
    uint64_t cost, ideal;
} vm_site;

/* Starts zeroed, and adds up any number of runs of one module. A run that fails leaves what it had
 * counted. It does not refer to the program, and only one run at a time may use it. */
typedef struct vm_traffic {
    vm_site *sites; /* in the module's order */
    size_t site_count, site_room;
    uint64_t instructions; /* once for each subgroup with an active invocation */
    uint64_t barriers;     /* of a whole workgroup, once for each workgroup */
} vm_traffic;

/* Leaves it zeroed. */
void vm_traffic_release(vm_traffic *traffic);

/* What becomes of findings, as vkmat_dispatch_args describes. Zeroed, the first ends the run. */
typedef struct vm_finding_policy {
    uint64_t allow;
    vkmat_finding_fn on_finding;
    void *user;
} vm_finding_policy;

/* Refuses kinds that are unknown, or that cannot be allowed. */
vkmat_status vm_check_allowed(uint64_t kinds);

enum { VM_DEFAULT_STEP_BUDGET = 10000000 };

typedef struct vm_launch {
    const vm_region *regions;
    uint32_t region_count;
    const void *push; /* a Kernel module's other arguments, laid out as push constants */
    uint32_t push_size;
    uint32_t groups[3];
    uint64_t step_budget; /* per invocation; 0 for the default */
    vm_tracing *tracing;  /* may be NULL */
    vm_traffic *traffic;  /* may be NULL */
    vm_finding_policy leniency;
} vm_launch;

/* `subgroup_size` 0 is the target's default. An instruction that the interpreter lacks is
 * VKMAT_ERROR_UNSUPPORTED, by name. */
vkmat_status vm_program_create(const vkmat_module *module, const vkmat_target *target,
                               uint32_t subgroup_size, vm_program **program);
void vm_program_destroy(vm_program *program);
uint32_t vm_program_subgroup_size(const vm_program *program);

/* A finding that is not allowed is VKMAT_ERROR_FINDING; the message has the instruction and the
 * invocation. */
vkmat_status vm_program_run(const vm_program *program, const vm_launch *launch);

#endif
