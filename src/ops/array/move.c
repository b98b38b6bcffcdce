/* Copying and filling strided arrays, with the kernels in shaders/. */
#include "base/arith.h"
#include "ops/array/plan.h"
#include "tensor/type.h"
#include "tensor/view.h"

enum {
    WORD_BITS = 32,
    WIDEST_BITS = 128,
    LEAST_TURNED = 16, /* below this many rows or columns, a transpose kernel is mostly idle */
    BLOCKED_ITERATIONS = 1 << 14, /* more than the loops of transpose_blocks.comp can take */
};

typedef struct move {
    vm_shader shader;
    uint32_t run;
    bool by_elements;
    uint32_t odd_rows;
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
    vm_shader_key key = {
        .shader = m->shader, .run = m->run, .by_elements = m->by_elements, .odd_rows = m->odd_rows};
    vm_op_kernel kernel = {.name = names[m->shader],
                           .emit = vm_emit_shader,
                           .key = &key.walk,
                           .key_size = sizeof key,
                           .push = m->push,
                           .push_size = sizeof m->push,
                           .cost = m->cost,
                           .span =
                               m->shader == VM_TRANSPOSE_TILES || m->shader == VM_TRANSPOSE_BLOCKS};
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

static void swap_axes(vm_piece *piece, uint32_t x, uint32_t y)
{
    vm_grid_axis kept = piece->grid.axis[x];
    piece->grid.axis[x] = piece->grid.axis[y];
    piece->grid.axis[y] = kept;
}

/* A workgroup for each square tile of the two innermost axes. */
static vkmat_status turn_tiles(vm_op_job *job, vm_piece piece, move m)
{
    bool blocked = m.shader == VM_TRANSPOSE_BLOCKS;
    int64_t side = blocked ? VM_BLOCKED_SIDE : VM_TILE_SIDE;
    const vm_grid_axis *axis = piece.grid.axis;
    m.cost = vm_min(axis[0].size, side) * vm_min(axis[1].size, side);
    for (uint32_t i = 0; i < 2; i++) {
        m.push[i] = (uint32_t)axis[i].size;
        m.push[2 + i] = (uint32_t)axis[i].stride[i == blocked];
        vm_piece_group(&piece, i, side, vm_ceil_div(axis[i].size, side));
    }
    return dispatch(job, piece, &m);
}

/* The runs that the rows of a block allow. Operand i is dense along axis i. */
static move blocks_for(const vm_piece *piece)
{
    move m = {.shader = VM_TRANSPOSE_BLOCKS, .run = WIDEST_BITS / bits_of(piece)};
    if (vm_piece_alignment(piece, 1, 1, vm_piece_alignment(piece, 0, 0, m.run)) == m.run)
        return m;
    m.run = 1;
    if (bits_of(piece) != WORD_BITS)
        return m;
    for (uint32_t axis = 2; axis < piece->grid.rank; axis++)
        if ((piece->grid.axis[axis].stride[0] | piece->grid.axis[axis].stride[1]) & 1)
            return m;
    m.run = 2;
    for (uint32_t i = 0; i < 2; i++)
        for (uint32_t row = 0; row < 4; row++)
            m.odd_rows |= (uint32_t)((piece->first[i] + row * piece->grid.axis[!i].stride[i]) & 1)
                          << (4 * i + row);
    return m;
}

static const move plain_copy = {.shader = VM_COPY};

/* Whole blocks of 16 bytes a side, after the two edges that are left over. */
static vkmat_status turn_blocks(vm_op_job *job, vm_piece piece, move m)
{
    for (uint32_t axis = 0; axis < 2; axis++) {
        int64_t size = piece.grid.axis[axis].size;
        int64_t rest = size % (WIDEST_BITS / bits_of(&piece));
        vm_piece edge = piece;
        if (vm_piece_narrow(&edge, axis, size - rest, rest))
            VM_TRY(move_elements(job, edge, plain_copy));
        vm_piece_narrow(&piece, axis, 0, size - rest);
    }
    swap_axes(&piece, 0, 1);
    return turn_tiles(job, piece, m);
}

static vkmat_status turn(vm_op_job *job, const vm_piece *piece)
{
    const vkmat_target *target = &job->device->target;
    if (target->kind != VKMAT_DEVICE_SOFTWARE)
        return turn_tiles(job, *piece, (move){.shader = VM_TRANSPOSE_TILES, .run = 1});
    move m = blocks_for(piece);
    if (bits_of(piece) < 8 || bits_of(piece) * m.run < WORD_BITS ||
        target->limit[VM_maxLoopIterations] < BLOCKED_ITERATIONS)
        return move_elements(job, *piece, plain_copy);
    return turn_blocks(job, *piece, m);
}

static vkmat_status copy_piece(vm_op_job *job, const vm_piece *piece, const void *context)
{
    uint32_t crossing = crossing_axis(&piece->grid);
    if (!crossing)
        return move_rows(job, piece, context);
    vm_piece turned = *piece;
    swap_axes(&turned, 1, crossing);
    return turn(job, &turned);
}

/* The kernels move elements of up to 64 bits, which a c64 is. */
static void prepare(vm_grid *grid)
{
    if (vm_type(grid->core[0].type)->bits > 2 * WORD_BITS)
        vm_grid_split_complex(grid, grid->operand_count);
    vm_grid_simplify(grid, 0);
}

vkmat_status vm_op_copy_grid(vm_op_job *job, vm_grid grid)
{
    prepare(&grid);
    vm_grid_limits cut = {VM_SHADER_AXES, vm_most_points(job, 1, false), copy_piece, &plain_copy};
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
    if (bits && vm_type_is_complex(target->type)) {
        vkmat_view real = vm_view_part(*target, 0);
        VM_TRY(vm_op_fill(job, &real, bits));
        return vm_op_clear_imaginary(job, target);
    }
    for (uint32_t width = vm_type(target->type)->bits; width < 64; width *= 2)
        bits |= bits << width;
    move fill = {.shader = VM_FILL, .push = {0, 0, (uint32_t)bits, (uint32_t)(bits >> WORD_BITS)}};
    vm_grid grid = vm_grid_over(target, 1, target->rank);
    prepare(&grid);
    return vm_grid_cut(
        job, &grid,
        &(vm_grid_limits){VM_SHADER_AXES, vm_most_points(job, 1, false), move_rows, &fill});
}

vkmat_status vm_op_clear_imaginary(vm_op_job *job, const vkmat_view *target)
{
    if (!vm_type_is_complex(target->type))
        return VKMAT_OK;
    vkmat_view imaginary = vm_view_part(*target, 1);
    return vm_op_fill(job, &imaginary, 0);
}
