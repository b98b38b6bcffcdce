/* Copying and filling strided arrays, with the kernels in shaders/. */
#include "base/arith.h"
#include "ops/op_plan.h"
#include "tensor/type.h"

enum {
    WORD_BITS = 32,
    WIDEST_BITS = 128,
    LEAST_TURNED = 16, /* below this many rows or columns, a transpose kernel is mostly idle */
};

typedef struct move {
    vm_shader shader;
    uint32_t run;
    bool by_elements;
    int64_t cost;
    uint32_t push[VM_SHADER_PUSHES]; /* extent[2], extra[2] */
} move;

static uint32_t bits_of(const vm_piece *piece)
{
    return vm_type(piece->grid.core[0].type)->bits;
}

static vkmat_status dispatch(vm_op_job *job, vm_piece piece, const move *m)
{
    static const char *const names[] = {"copy", "fill", "transpose:tiles", "transpose:blocks"};
    /* One kernel serves all types of a width. */
    uint32_t bits = bits_of(&piece);
    vkmat_type type = bits == 4    ? VKMAT_U4
                      : bits == 8  ? VKMAT_U8
                      : bits == 16 ? VKMAT_U16
                      : bits == 32 ? VKMAT_U32
                                   : VKMAT_U64;
    piece.grid.core[0].type = piece.grid.core[1].type = type;
    vm_shader_key key = {.shader = m->shader, .run = m->run, .by_elements = m->by_elements};
    vm_op_kernel kernel = {.name = names[m->shader],
                           .emit = vm_emit_shader,
                           .key = &key.walk,
                           .key_size = sizeof key,
                           .push = m->push,
                           .push_size = sizeof m->push,
                           .cost = m->cost,
                           .shares_points = m->shader == VM_TRANSPOSE_TILES};
    return vm_piece_dispatch(job, &piece, &kernel);
}

/* Without any assumption about strides or alignment. */
static vkmat_status move_elements(vm_op_job *job, vm_piece piece, move m)
{
    vm_grid_axis row = piece.grid.axis[0];
    m.by_elements = bits_of(&piece) < WORD_BITS;
    m.run = m.by_elements && row.stride[0] == 1 ? WORD_BITS / bits_of(&piece) : 1;
    m.cost = m.run;
    m.push[0] = (uint32_t)row.size;
    if (m.shader == VM_COPY)
        m.push[2] = (uint32_t)row.stride[1];
    int64_t worst_skew = m.run - vm_piece_alignment(&piece, 0, 0, m.run);
    vm_piece_group(&piece, 0, m.run, vm_ceil_div(worst_skew + row.size, m.run));
    return dispatch(job, piece, &m);
}

/* In the widest aligned runs that the rows allow, and what is left of them by elements. */
static vkmat_status move_rows(vm_op_job *job, const vm_piece *piece, const void *context)
{
    move m = *(const move *)context;
    vm_grid_axis row = piece->grid.axis[0];
    m.run = WIDEST_BITS / bits_of(piece);
    while (m.run > row.size)
        m.run /= 2;
    for (uint32_t i = 0; i < piece->grid.operand_count; i++)
        m.run = row.stride[i] == 1 ? vm_piece_alignment(piece, i, 0, m.run) : 1;
    if (m.run * bits_of(piece) < WORD_BITS)
        return move_elements(job, *piece, m);
    vm_piece part = *piece;
    m.cost = m.run;
    vm_piece_group(&part, 0, m.run, row.size / m.run);
    VM_TRY(dispatch(job, part, &m));
    part = *piece;
    int64_t rest = row.size % m.run;
    return vm_piece_narrow(&part, 0, row.size - rest, rest) ? move_elements(job, part, m)
                                                            : VKMAT_OK;
}

/* The axis along which the source is dense, if the target is dense along another; else 0. */
static uint32_t crossing_axis(const vm_grid *grid)
{
    if (grid->axis[0].stride[0] != 1 || grid->axis[0].stride[1] == 1 ||
        grid->axis[0].size < LEAST_TURNED)
        return 0;
    for (uint32_t axis = 1; axis < grid->rank; axis++)
        if (grid->axis[axis].stride[1] == 1 && grid->axis[axis].size >= LEAST_TURNED)
            return axis;
    return 0;
}

static move turning(const vm_piece *piece, vm_shader shader, uint32_t run, int64_t side)
{
    const vm_grid_axis *axis = piece->grid.axis;
    return (move){.shader = shader,
                  .run = run,
                  .cost = side * side,
                  .push = {(uint32_t)axis[0].size, (uint32_t)axis[1].size,
                           (uint32_t)axis[0].stride[1], (uint32_t)axis[1].stride[0]}};
}

static vkmat_status turn_tiles(vm_op_job *job, vm_piece piece)
{
    move m = turning(&piece, VM_TRANSPOSE_TILES, 1, VM_TILE_SIDE);
    for (uint32_t axis = 0; axis < 2; axis++)
        vm_piece_group(&piece, axis, VM_TILE_SIDE,
                       vm_ceil_div(piece.grid.axis[axis].size, VM_TILE_SIDE));
    return dispatch(job, piece, &m);
}

static const move plain_copy = {.shader = VM_COPY};

static vkmat_status copy_piece(vm_op_job *job, const vm_piece *piece, const void *context)
{
    (void)context;
    uint32_t crossing = crossing_axis(&piece->grid);
    if (!crossing)
        return move_rows(job, piece, &plain_copy);
    vm_piece turned = *piece;
    turned.grid.axis[1] = piece->grid.axis[crossing];
    turned.grid.axis[crossing] = piece->grid.axis[1];
    return turn_tiles(job, turned);
}

vkmat_status vm_op_copy_grid(vm_op_job *job, vm_grid grid)
{
    vm_grid_simplify(&grid, 0);
    vm_cut cut = {VM_SHADER_AXES, vm_most_points(job, 1, false), copy_piece, NULL};
    /* A tile takes a workgroup, and holds at least this many elements on average. */
    int64_t groups = (int64_t)job->device->target.limit[VM_maxComputeWorkGroupCountX];
    if (crossing_axis(&grid))
        cut.most_points = vm_min(cut.most_points, groups * LEAST_TURNED * LEAST_TURNED);
    return vm_grid_cut(job, &grid, &cut);
}

vkmat_status vm_op_copy(vm_op_job *job, const vkmat_view *source, const vkmat_view *target)
{
    return vm_op_copy_grid(job, vm_grid_over((vkmat_view[]){*target, *source}, 2, target->rank));
}

vkmat_status vm_op_fill(vm_op_job *job, const vkmat_view *target, uint64_t bits)
{
    for (uint32_t width = vm_type(target->type)->bits; width < 64; width *= 2)
        bits |= bits << width;
    move fill = {.shader = VM_FILL, .push = {0, 0, (uint32_t)bits, (uint32_t)(bits >> WORD_BITS)}};
    vm_grid grid = vm_grid_over(target, 1, target->rank);
    vm_grid_simplify(&grid, 0);
    return vm_grid_cut(job, &grid,
                       &(vm_cut){VM_SHADER_AXES, vm_most_points(job, 1, false), move_rows, &fill});
}
