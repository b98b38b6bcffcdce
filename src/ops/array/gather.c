/* Planning a gather: one dispatch for each window of the table's rows that can be bound. And a
 * cast from a block format, which reads its input as a gather reads a table. */
#include "base/arith.h"
#include "ops/array/plan.h"
#include "tensor/format.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <string.h>

enum { OUTPUT, TABLE, INDICES, POSITIONS };
enum { WORD_BITS = 32, WIDEST_BITS = 128 };

typedef struct gather {
    vm_gather_push push;
    vm_range fault;
    const vm_op_spec *spec;
    vkmat_format format; /* the spec's, unless there is nothing to read */
} gather;

/* The widest that whole rows of both the table and the output allow. */
static uint32_t run_of(const vm_piece *piece, uint32_t row_stride)
{
    vm_grid_axis row = piece->grid.axis[0];
    uint32_t bits = vm_type(piece->grid.core[OUTPUT].type)->bits;
    uint32_t sizes = WIDEST_BITS / bits | (uint32_t)row.size | row_stride;
    if (piece->grid.core[TABLE].type != piece->grid.core[OUTPUT].type)
        sizes |= VM_LONGEST_RUN;
    uint32_t run = sizes & (~sizes + 1);
    for (uint32_t i = OUTPUT; i <= TABLE; i++)
        run = row.stride[i] == 1 ? vm_piece_alignment(piece, i, 0, run) : 1;
    return run * bits < WORD_BITS ? 1 : run;
}

/* Makes each point a block. The innermost axis must be the one along which they lie. */
static void count_in_blocks(vm_grid *grid, vkmat_format format)
{
    const vm_format_info *info = vm_format(format);
    vm_grid_axis *line = &grid->axis[0];
    for (uint32_t i = OUTPUT; i <= TABLE; i++) {
        vkmat_view *core = &grid->core[i];
        core->shape[core->rank] = i == OUTPUT ? info->length : info->bytes;
        core->stride[core->rank] = line->stride[i];
        line->stride[i] *= core->shape[core->rank++];
    }
    line->size /= info->length;
}

/* Adds an innermost axis for the elements of a block, and returns how many make a run. */
static uint32_t enter_blocks(vm_piece *piece, const gather *g, vm_fetch_key *key)
{
    vm_grid *grid = &piece->grid;
    int64_t stride = grid->core[OUTPUT].stride[0];
    memmove(grid->axis + 1, grid->axis, grid->rank++ * sizeof *grid->axis);
    grid->axis[0] = (vm_grid_axis){vm_format(g->format)->length, {[OUTPUT] = stride}};
    key->alignment =
        vm_piece_alignment(piece, TABLE, 0, 16 | vm_format(g->format)->bytes | g->push.row_stride);
    return stride == 1 ? vm_piece_alignment(piece, OUTPUT, 0, VM_LONGEST_RUN) : 1;
}

static vkmat_status plan_piece(vm_op_job *job, const vm_piece *piece, const void *context)
{
    const gather *g = context;
    bool has_indices = piece->grid.operand_count > INDICES;
    vm_piece runs = *piece;
    vm_fetch_key key = {
        .format = g->format, .rounding = g->spec->rounding, .saturate = g->spec->saturate};
    uint32_t run = g->format ? enter_blocks(&runs, g, &key) : run_of(piece, g->push.row_stride);
    vm_op_kernel kernel = {.name = g->spec->rules->name,
                           .emit = has_indices ? vm_emit_gather : vm_emit_expand,
                           .key = &key.walk,
                           .key_size = sizeof key,
                           .push = &g->push,
                           .push_size = has_indices ? sizeof g->push : 0,
                           .ranges = &g->fault,
                           .range_count = has_indices,
                           .run = run,
                           .cost = run,
                           .computes = true};
    runs.grid.axis[0].size /= run;
    return vm_piece_dispatch(job, &runs, &kernel);
}

static vkmat_status plan_grid(vm_op_job *job, vm_grid grid, const gather *g)
{
    vm_grid_split_complex(&grid, TABLE + 1);
    if (g->format)
        count_in_blocks(&grid, g->format);
    vm_grid_simplify(&grid, OUTPUT);
    vm_grid_limits cut = {vm_most_axes_of(&grid, sizeof g->push), vm_most_points(job, 1, false),
                          plan_piece, g};
    if (g->format) {
        cut.most_axes = vm_most_axes(grid.operand_count, sizeof g->push) - 1;
        cut.most_points /= vm_format(g->format)->length;
    }
    return vm_grid_cut(job, &grid, &cut);
}

vkmat_status vm_plan_expand(vm_op_job *job, const vm_op_spec *spec)
{
    vkmat_view views[] = {spec->output, spec->inputs[0]};
    uint32_t rank = spec->output.rank;
    views[TABLE].shape[rank - 1] = spec->output.shape[rank - 1];
    return plan_grid(job, vm_grid_over(views, VM_COUNT(views), rank),
                     &(gather){.spec = spec, .format = spec->format});
}

/* The output's axes are those of the indices, and then those of a row. */
static vm_grid grid_of(const vm_op_spec *spec, const vkmat_view *output, const vkmat_view *table)
{
    vkmat_view views[VM_GATHER_OPERANDS] = {*output, *table, spec->inputs[VM_INDICES],
                                            spec->positions};
    uint32_t first = views[INDICES].rank;
    for (uint32_t i = TABLE; i <= POSITIONS; i++) {
        views[i].rank = output->rank;
        for (uint32_t axis = 0; axis < output->rank; axis++) {
            views[i].shape[axis] = output->shape[axis];
            if (i == TABLE)
                views[i].stride[axis] = axis < first ? 0 : table->stride[axis - first + 1];
            else if (axis >= first)
                views[i].stride[axis] = 0;
        }
    }
    return vm_grid_over(views, VM_GATHER_OPERANDS, output->rank);
}

static vkmat_status plan_window(vm_op_job *job, vm_grid grid, const gather *g, int64_t stride)
{
    vkmat_view *window = &grid.core[TABLE];
    window->offset += g->push.first_row * stride;
    window->rank = 1;
    window->shape[0] = vm_max(g->push.window_rows, 1);
    window->stride[0] = stride;
    return plan_grid(job, grid, g);
}

/* With nothing to copy, an empty window of a stand-in leaves the kernel only the indices' check. */
static vkmat_status plan_check(vm_op_job *job, const vm_op_spec *spec, const gather *g)
{
    vkmat_view word = {.type = VKMAT_U32};
    VM_TRY(vm_op_dense_scratch(job, &word, &word));
    VM_TRY(vkmat_view_broadcast(&word, spec->positions.shape, spec->positions.rank, &word));
    return plan_window(job, grid_of(spec, &word, &word), g, 0);
}

static int64_t window_height(const vm_op_job *job, const vkmat_view *table)
{
    if (vm_view_range(job->device, table, &(vm_range){0}, &(uint32_t){0}))
        return table->shape[0];
    return vm_max(vm_longest_core(job, table->type) / vm_max(imaxabs(table->stride[0]), 1), 1);
}

vkmat_status vm_plan_gather(vm_op_job *job, const vm_op_spec *spec)
{
    const vkmat_view *table = &spec->inputs[VM_TABLE];
    int64_t rows = table->shape[0];
    int64_t count = vm_view_span(&spec->positions).end;
    if (rows >= UINT32_MAX || count >= UINT32_MAX)
        return vm_unsupported("there are %" PRId64 " rows and %" PRId64
                              " indices, but a device takes fewer than %" PRIu32 " of each",
                              rows, count, UINT32_MAX);
    if (vm_view_count(&spec->positions) == 0)
        return VKMAT_OK;
    gather g = {{.rows = (uint32_t)rows}, .spec = spec};
    VM_TRY(vm_op_index_fault(job, spec, &g.fault));
    if (vm_view_count(table) == 0)
        return plan_check(job, spec, &g);
    g.format = spec->format;
    g.push.row_stride = (uint32_t)vm_view_real(*table).stride[0];
    vm_grid grid = grid_of(spec, &spec->output, table);
    int64_t height = window_height(job, table);
    for (int64_t first = 0; first < rows; first += height) {
        g.push.first_row = (uint32_t)first;
        g.push.window_rows = (uint32_t)vm_min(height, rows - first);
        VM_TRY(plan_window(job, grid, &g, table->stride[0]));
    }
    return vm_type_is_complex(table->type) ? VKMAT_OK : vm_op_clear_imaginary(job, &spec->output);
}
