/* Planning casts, comparisons and maps. */
#include "base/arith.h"
#include "kernels/expression.h"
#include "ops/array/plan.h"
#include "tensor/type.h"

enum {
    WORTH_TWO_DISPATCHES = 1 << 16, /* elements */
    MOST_PACKED = 1 << 20,          /* elements of one input, at a time */
    PACKED_BITS = 64,               /* of the widest element */
};

typedef struct elementwise {
    const vm_op_spec *spec;
    vm_emit_fn emit;
    /* If the device has too few bindings: how many, and where inputs go to share the last. */
    uint32_t binding_count;
    vkmat_buffer *packed;
    int64_t packed_elements; /* for each of those inputs */
} elementwise;

static void choose_loads(const vm_piece *piece, uint32_t run, vm_elementwise_key *key)
{
    for (uint32_t i = 1; run > 1 && i < piece->grid.operand_count; i++) {
        int64_t stride = piece->grid.axis[0].stride[i];
        if (stride == 0)
            key->repeated |= 1U << i;
        else if (stride != 1 || vm_piece_alignment(piece, i, 0, run) < run)
            key->spread |= 1U << i;
    }
}

static uint32_t push_size_of(const vm_op_spec *spec)
{
    return sizeof(uint32_t) * vm_expression_push_words(&spec->formula.form, spec->arithmetic);
}

/* The whole runs of each row. */
static vkmat_status dispatch(vm_op_job *job, vm_piece *piece, const elementwise *e, uint32_t run)
{
    const vm_op_spec *spec = e->spec;
    vm_elementwise_key key = {.rounding = spec->rounding,
                              .saturate = spec->saturate,
                              .cmpf = spec->cmpf,
                              .cmpi = spec->cmpi,
                              .arithmetic = spec->arithmetic,
                              .form = spec->formula.form};
    uint32_t push[VM_OP_PUSH_WORDS];
    choose_loads(piece, run, &key);
    vm_formula_write_scalars(&spec->formula, spec->arithmetic, push);
    vm_op_kernel kernel = {.name = spec->rules->name,
                           .emit = e->emit,
                           .key = &key.walk,
                           .key_size = sizeof key,
                           .push = push,
                           .push_size = push_size_of(spec),
                           .run = run,
                           .cost = run,
                           .computes = true};
    for (uint32_t i = 0; i < spec->input_count; i++)
        kernel.in_place |= vm_op_in_place(spec, i);
    piece->grid.axis[0].size /= run;
    return vm_piece_dispatch(job, piece, &kernel);
}

/* A run fills whole words of the output, so it is stored without atomics. In f64, which is short of
 * registers, it fills no more than it must. Small work takes a run that divides its rows, since
 * what a run leaves over is another dispatch. */
static uint32_t run_of(const vm_piece *piece, vkmat_type arithmetic)
{
    vm_grid_axis row = piece->grid.axis[0];
    uint32_t bits = vm_type(piece->grid.core[0].type)->bits;
    uint32_t run = (uint32_t)vm_max(32 / bits, arithmetic == VKMAT_F64 ? 1 : 4);
    bool is_small = row.size < 4 * run || vm_grid_points(&piece->grid) < WORTH_TWO_DISPATCHES;
    while (is_small && row.size % run != 0)
        run /= 2;
    return row.stride[0] == 1 ? vm_piece_alignment(piece, 0, 0, run) : 1;
}

/* Copies one input's part of the piece to its place in the shared binding, dense. */
static vkmat_status pack(vm_op_job *job, const elementwise *e, vm_piece *piece, uint32_t operand)
{
    vkmat_view source = piece->grid.core[operand];
    vkmat_view target = {.buffer = e->packed, .type = source.type};
    target.offset = (operand + 1 - e->binding_count) * e->packed_elements *
                    (PACKED_BITS / vm_type(source.type)->bits);
    vm_grid copy = {.rank = piece->grid.rank, .operand_count = 2, .core = {target, source}};
    int64_t stride = 1;
    for (uint32_t i = 0; i < copy.rank; i++) {
        vm_grid_axis *axis = &piece->grid.axis[i];
        copy.axis[i] =
            (vm_grid_axis){axis->stride[operand] ? axis->size : 1, {stride, axis->stride[operand]}};
        axis->stride[operand] = axis->stride[operand] ? stride : 0;
        stride *= copy.axis[i].size;
    }
    piece->first[operand] = target.offset;
    return vm_op_copy_grid(job, copy);
}

static vkmat_status share_last_binding(vm_op_job *job, const elementwise *e, vm_piece *piece)
{
    uint32_t last = e->binding_count - 1;
    for (uint32_t i = last; i < piece->grid.operand_count; i++)
        VM_TRY(pack(job, e, piece, i));
    int64_t elements = (piece->grid.operand_count - last) * e->packed_elements;
    piece->range[last] = (vm_range){e->packed, 0, (uint64_t)elements * PACKED_BITS / 8};
    piece->binding_count = e->binding_count;
    return VKMAT_OK;
}

static vkmat_status plan_piece(vm_op_job *job, const vm_piece *piece, const void *context)
{
    const elementwise *e = context;
    vm_piece part = *piece;
    if (e->packed)
        VM_TRY(share_last_binding(job, e, &part));
    uint32_t run = run_of(&part, e->spec->arithmetic);
    int64_t length = part.grid.axis[0].size;
    int64_t rest = length % run;
    if (rest) {
        vm_piece tail = part;
        vm_piece_narrow(&tail, 0, length - rest, rest);
        VM_TRY(dispatch(job, &tail, e, 1));
    }
    return dispatch(job, &part, e, run);
}

/* Vulkan promises only four storage buffers to a kernel. */
static vkmat_status prepare_packing(vm_op_job *job, elementwise *e, const vm_grid *grid,
                                    vm_grid_limits *cut)
{
    uint64_t bindings = job->device->target.limit[VM_maxPerStageDescriptorStorageBuffers];
    if (grid->operand_count <= bindings || bindings < 2)
        return VKMAT_OK;
    e->binding_count = (uint32_t)bindings;
    int64_t sharers = grid->operand_count + 1 - e->binding_count;
    uint64_t affordable = job->device->target.limit[VM_maxMemoryAllocationSize] / 2;
    int64_t room =
        vm_min(vm_longest_core(job, VKMAT_U64), (int64_t)(affordable / (PACKED_BITS / 8)));
    room = vm_min(room / sharers, MOST_PACKED);
    cut->most_points = vm_min(cut->most_points, room);
    e->packed_elements = vm_round_up(vm_min(vm_grid_points(grid), vm_max(room, 1)), 4);
    return vm_plan_scratch(job->plan, (uint64_t)(sharers * e->packed_elements) * PACKED_BITS / 8,
                           &e->packed);
}

static vkmat_status plan(vm_op_job *job, const vm_op_spec *spec, vm_emit_fn emit)
{
    elementwise e = {spec, emit};
    uint32_t count = 1 + spec->input_count;
    vkmat_view views[VM_OP_OPERANDS] = {spec->output};
    for (uint32_t i = 1; i < count; i++)
        views[i] = spec->inputs[i - 1];
    vm_grid grid = vm_grid_over(views, count, spec->output.rank);
    vm_grid_split_complex(&grid, count);
    vm_grid_simplify(&grid, 0);
    vm_grid_limits cut = {vm_most_axes_of(&grid, push_size_of(spec)), vm_most_points(job, 1, false),
                          plan_piece, &e};
    VM_TRY(prepare_packing(job, &e, &grid, &cut));
    return vm_grid_cut(job, &grid, &cut);
}

vkmat_status vm_plan_cast(vm_op_job *job, const vm_op_spec *spec)
{
    VM_TRY(spec->format ? vm_plan_expand(job, spec) : plan(job, spec, vm_emit_cast));
    return vm_type_is_complex(spec->inputs[0].type) ? VKMAT_OK
                                                    : vm_op_clear_imaginary(job, &spec->output);
}

vkmat_status vm_plan_comparison(vm_op_job *job, const vm_op_spec *spec)
{
    return plan(job, spec, vm_emit_comparison);
}

vkmat_status vm_plan_map(vm_op_job *job, const vm_op_spec *spec)
{
    if (spec->arithmetic == VKMAT_F64 && !job->device->target.has[VM_shaderFloat64])
        return vm_unsupported(
            "with an operand or an output of f64, i32 or u32 it is computed in f64, "
            "but the device lacks shaderFloat64; cast those to or from f32");
    return plan(job, spec, vm_emit_map);
}
