#include "ops/array/grid.h"

#include "base/arith.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <string.h>

static int64_t magnitude(int64_t x)
{
    return x < 0 ? -x : x;
}

vm_grid vm_grid_over(const vkmat_view *views, uint32_t count, uint32_t rank)
{
    vm_grid grid = {.rank = rank, .operand_count = count};
    for (uint32_t i = 0; i < count; i++) {
        grid.core[i] = views[i];
        grid.core[i].rank -= rank;
        for (uint32_t axis = 0; axis < grid.core[i].rank; axis++) {
            grid.core[i].shape[axis] = views[i].shape[rank + axis];
            grid.core[i].stride[axis] = views[i].stride[rank + axis];
        }
        for (uint32_t axis = 0; axis < rank; axis++) {
            grid.axis[rank - 1 - axis].size = views[i].shape[axis];
            grid.axis[rank - 1 - axis].stride[i] = views[i].stride[axis];
        }
    }
    return grid;
}

void vm_grid_split_complex(vm_grid *grid, uint32_t count)
{
    vm_grid_axis parts = {.size = 2};
    for (uint32_t i = 0; i < count; i++) {
        if (!vm_type_is_complex(grid->core[i].type)) {
            parts.size = 1;
            continue;
        }
        parts.stride[i] = 1;
        grid->core[i] = vm_view_part(grid->core[i], 0);
        for (vm_grid_axis *axis = grid->axis; axis < grid->axis + grid->rank; axis++)
            axis->stride[i] *= axis->size > 1 ? 2 : 0;
    }
    if (parts.size == 1)
        return;
    memmove(grid->axis + 1, grid->axis, grid->rank++ * sizeof *grid->axis);
    grid->axis[0] = parts;
}

int64_t vm_grid_points(const vm_grid *grid)
{
    int64_t points = 1;
    for (uint32_t axis = 0; axis < grid->rank; axis++)
        points *= grid->axis[axis].size;
    return points;
}

/* A grid keeps at least one axis. */
static void drop_unit_axes(vm_grid *grid)
{
    uint32_t kept = 0;
    for (uint32_t axis = 0; axis < grid->rank; axis++)
        if (grid->axis[axis].size != 1)
            grid->axis[kept++] = grid->axis[axis];
    if (kept == 0)
        grid->axis[kept++] = (vm_grid_axis){.size = 1};
    grid->rank = kept;
}

static void flip(vm_grid *grid, vm_grid_axis *axis)
{
    for (uint32_t i = 0; i < grid->operand_count; i++) {
        grid->core[i].offset += (axis->size - 1) * axis->stride[i];
        axis->stride[i] = -axis->stride[i];
    }
}

static bool continues(const vm_grid *grid, const vm_grid_axis *inner, const vm_grid_axis *outer)
{
    for (uint32_t i = 0; i < grid->operand_count; i++)
        if (outer->stride[i] != inner->stride[i] * inner->size)
            return false;
    return true;
}

void vm_grid_simplify(vm_grid *grid, uint32_t lead)
{
    drop_unit_axes(grid);
    if (vm_grid_points(grid) == 0)
        return;
    for (uint32_t sorted = 0; sorted < grid->rank; sorted++) {
        vm_grid_axis axis = grid->axis[sorted];
        if (axis.stride[lead] < 0)
            flip(grid, &axis);
        uint32_t place = sorted;
        for (; place > 0 && grid->axis[place - 1].stride[lead] > axis.stride[lead]; place--)
            grid->axis[place] = grid->axis[place - 1];
        grid->axis[place] = axis;
    }
    uint32_t last = 0;
    for (uint32_t axis = 1; axis < grid->rank; axis++) {
        if (continues(grid, &grid->axis[last], &grid->axis[axis]))
            grid->axis[last].size *= grid->axis[axis].size;
        else
            grid->axis[++last] = grid->axis[axis];
    }
    grid->rank = last + 1;
}

static void narrow(vm_grid *grid, uint32_t axis, int64_t start, int64_t count)
{
    for (uint32_t i = 0; i < grid->operand_count; i++)
        grid->core[i].offset += start * grid->axis[axis].stride[i];
    grid->axis[axis].size = count;
}

static bool bind(const vkmat_device *device, vm_piece *piece, uint32_t operand)
{
    const vm_grid *grid = &piece->grid;
    vkmat_view whole = grid->core[operand];
    piece->first[operand] = whole.offset;
    if (!whole.buffer)
        return true;
    piece->binding_count++;
    vm_span span = vm_view_span(&whole);
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        int64_t distance = (grid->axis[axis].size - 1) * grid->axis[axis].stride[operand];
        span.first += vm_min(distance, 0);
        span.end += vm_max(distance, 0);
    }
    whole = vkmat_buffer_array(whole.buffer, whole.type, 1, (int64_t[]){span.end - span.first});
    whole.offset = span.first;
    uint32_t first = 0;
    if (!vm_view_range(device, &whole, &piece->range[operand], &first))
        return false;
    piece->first[operand] = first + grid->core[operand].offset - span.first;
    return true;
}

typedef enum measure { REACH, SIZE, SMALLNESS } measure;

static uint32_t axis_with_most(const vm_grid *grid, measure what, uint32_t operand)
{
    uint32_t best = 0;
    int64_t best_score = INT64_MIN;
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        int64_t size = grid->axis[axis].size;
        int64_t score = what == REACH  ? (size - 1) * magnitude(grid->axis[axis].stride[operand])
                        : what == SIZE ? size
                                       : -size;
        if (score >= best_score) {
            best = axis;
            best_score = score;
        }
    }
    return best;
}

/* The cut falls at a power of two, which keeps the second part as aligned as the first. */
static vkmat_status cut_along(vm_op_job *job, const vm_grid *grid, uint32_t axis,
                              const vm_grid_limits *cut)
{
    int64_t size = grid->axis[axis].size;
    if (size == 1)
        return vm_unsupported("maxStorageBufferRange is %" PRIu64
                              " bytes, which is too little for this operation",
                              job->device->target.limit[VM_maxStorageBufferRange]);
    int64_t place = 1;
    while (place * 2 < size)
        place *= 2;
    vm_grid part = *grid;
    narrow(&part, axis, 0, place);
    VM_TRY(vm_grid_cut(job, &part, cut));
    narrow(&part, axis, place, size - place);
    return vm_grid_cut(job, &part, cut);
}

vkmat_status vm_grid_cut(vm_op_job *job, const vm_grid *grid, const vm_grid_limits *cut)
{
    if (vm_grid_points(grid) == 0)
        return VKMAT_OK;
    vm_piece piece = {.grid = *grid};
    drop_unit_axes(&piece.grid);
    grid = &piece.grid;
    if (grid->rank > cut->most_axes)
        return cut_along(job, grid, axis_with_most(grid, SMALLNESS, 0), cut);
    for (uint32_t i = 0; i < grid->operand_count; i++)
        if (!bind(job->device, &piece, i))
            return cut_along(job, grid, axis_with_most(grid, REACH, i), cut);
    if (vm_grid_points(grid) > vm_max(cut->most_points, 1))
        return cut_along(job, grid, axis_with_most(grid, SIZE, 0), cut);
    return cut->visit(job, &piece, cut->context);
}

int64_t vm_longest_core(const vm_op_job *job, vkmat_type type)
{
    /* Half of what can be bound, so that the rest leaves room for alignment and many points. */
    int64_t bytes = (int64_t)job->device->target.limit[VM_maxStorageBufferRange] / 2;
    return vm_min(bytes * 8 / vm_type(type)->bits, INT32_MAX / 2);
}

bool vm_piece_narrow(vm_piece *piece, uint32_t axis, int64_t start, int64_t count)
{
    narrow(&piece->grid, axis, start, count);
    for (uint32_t i = 0; i < piece->grid.operand_count; i++)
        piece->first[i] += start * piece->grid.axis[axis].stride[i];
    return count > 0;
}

void vm_piece_group(vm_piece *piece, uint32_t axis, int64_t group, int64_t count)
{
    piece->grid.axis[axis].size = count;
    for (uint32_t i = 0; i < piece->grid.operand_count; i++)
        piece->grid.axis[axis].stride[i] *= group;
}

uint32_t vm_piece_alignment(const vm_piece *piece, uint32_t operand, uint32_t except, uint32_t most)
{
    uint32_t low_bits = most | (uint32_t)piece->first[operand];
    for (uint32_t axis = 0; axis < piece->grid.rank; axis++)
        if (axis != except)
            low_bits |= (uint32_t)piece->grid.axis[axis].stride[operand];
    return low_bits & (~low_bits + 1);
}
