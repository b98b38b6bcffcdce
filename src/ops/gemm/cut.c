#include "ops/gemm/cut.h"

#include "base/arith.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LONGEST_PIECE = 1 << 30, /* so that no 32-bit coordinate wraps */
    VECTOR_BYTES = 16,
    ALIGNED_ELEMENTS = 32,  /* a piece that starts here keeps any type's 16-byte alignment */
    LEAST_SLICE_STEPS = 16, /* a shorter slice spends too much on its partial sums */
    LONG_K = 16,            /* times M and N: from here on, cutting K is cheaper than repacking */
    DEEP_PIECE = 4096,      /* beyond this, half of K still dwarfs storing its partial sums */
};

typedef struct cutter {
    const vkmat_device *device;
    const uint64_t *limit;
    const vm_product *product;
    const vm_tiling *tiling;
    int64_t workgroups; /* that keep the device busy */
    int64_t scratch_budget;
    bool repeated, gathers;
    vm_cut cut;
} cutter;

static int64_t tile_side(const cutter *c, vm_dimension dimension)
{
    const int64_t sides[] = {1, c->tiling->m, c->tiling->n, c->tiling->k};
    return sides[dimension];
}

static int64_t tiles_along(const cutter *c, const int64_t *size, vm_dimension dimension)
{
    return vm_ceil_div(size[dimension], tile_side(c, dimension));
}

/* Products of sizes that only need comparing. */
static int64_t times(int64_t x, int64_t y)
{
    int64_t product = 0;
    return vm_checked_mul(x, y, &product) && product < INT64_MAX / 16 ? product : INT64_MAX / 16;
}

static int64_t sum_bytes(const cutter *c, int64_t rows, int64_t columns)
{
    return times(times(rows, vm_round_up(columns, 4)), vm_type(c->product->sum)->bits / 8);
}

/* ---- Slices of K ---- */

static int64_t largest_magnitude(vkmat_type type)
{
    const vm_type_info *info = vm_type(type);
    return info->is_signed ? INT64_C(1) << (info->bits - 1) : (INT64_C(1) << info->bits) - 1;
}

/* The deepest slice whose sum cannot wrap where it must not, and whose loops the driver finishes.
 */
static int64_t safe_depth(const cutter *c)
{
    const vm_product *product = c->product;
    const vm_tiling *tiling = c->tiling;
    int64_t other_loops =
        tiling->k + (int64_t)tiling->m * tiling->n / tiling->rows / tiling->columns;
    int64_t steps = vm_min((int64_t)c->limit[VM_maxLoopIterations] - 2 * other_loops,
                           LONGEST_PIECE / tiling->k);
    if (product->sum == VKMAT_I32 && (product->saturate || product->arithmetic != VKMAT_I32))
        steps = vm_min(steps, INT32_MAX / largest_magnitude(product->view[VM_A].type) /
                                  largest_magnitude(product->view[VM_B].type) / tiling->k);
    return steps * tiling->k;
}

static int64_t wanted_slices(const cutter *c)
{
    const int64_t *size = c->product->size;
    if (c->tiling->split)
        return c->tiling->split;
    if (size[VM_DIM_BATCH] > 1)
        return 1;
    int64_t tiles = times(tiles_along(c, size, VM_DIM_M), tiles_along(c, size, VM_DIM_N));
    int64_t affordable = c->scratch_budget / 2 / sum_bytes(c, size[VM_DIM_M], size[VM_DIM_N]);
    int64_t worthwhile = size[VM_DIM_K] / c->tiling->k / LEAST_SLICE_STEPS;
    return vm_max(1, vm_min(c->workgroups / tiles, vm_min(affordable, worthwhile)));
}

static vkmat_status choose_slice_depth(cutter *c)
{
    int64_t k = c->product->size[VM_DIM_K];
    c->cut.slice_depth = 1;
    if (k == 0)
        return VKMAT_OK;
    int64_t safe = safe_depth(c);
    if (safe <= 0)
        return vm_unsupported("its loops do not fit maxLoopIterations");
    int64_t slices = vm_max(wanted_slices(c), vm_ceil_div(k, safe));
    c->cut.slice_depth = vm_round_up(vm_ceil_div(k, slices), c->tiling->k);
    return VKMAT_OK;
}

/* ---- What a piece needs ---- */

static vm_product first_piece(const cutter *c)
{
    vm_product piece = *c->product;
    for (vm_dimension dimension = 0; dimension < VM_DIM_COUNT; dimension++)
        vm_product_narrow(&piece, dimension, 0, c->cut.piece[dimension]);
    /* A later piece may start within a block, and so touch one more. */
    for (vm_operand factor = VM_A; factor <= VM_B; factor++)
        if (piece.scale_block[factor] && piece.size[VM_DIM_K] < c->product->size[VM_DIM_K])
            piece.view[vm_scale_of(factor)].shape[VM_DEPTH]++;
    return piece;
}

int64_t vm_gathered_bytes(const vkmat_view *view)
{
    return vm_round_up(vm_distinct_bytes(view), VECTOR_BYTES);
}

static void measure(cutter *c, const vm_product *piece)
{
    vm_cut *cut = &c->cut;
    const int64_t *size = piece->size;
    int64_t k = c->product->size[VM_DIM_K];
    int64_t depth = vm_max(size[VM_DIM_K], 1);
    cut->slices = vm_max(1, k / depth * vm_ceil_div(depth, cut->slice_depth) +
                                vm_ceil_div(k % depth, cut->slice_depth));
    cut->bytes[VM_SCRATCH_SLICES] =
        cut->slices > 1 ? times(cut->slices, sum_bytes(c, size[VM_DIM_M], size[VM_DIM_N])) : 0;
    for (vm_operand factor = VM_A; c->tiling->packed && factor <= VM_B; factor++) {
        vm_dimension outer = factor == VM_A ? VM_DIM_M : VM_DIM_N;
        cut->bytes[factor] = sum_bytes(c, vm_round_up(size[outer], tile_side(c, outer)),
                                       vm_round_up(depth, c->tiling->k));
    }
    cut->bytes[VM_SCRATCH_GATHERED] = 0;
    for (vm_operand operand = VM_A; c->gathers && operand < VM_OPERAND_COUNT; operand++)
        if (vm_is_gathered(operand) && vm_product_has(piece, operand))
            cut->bytes[VM_SCRATCH_GATHERED] += vm_gathered_bytes(&piece->view[operand]);
}

/* ---- Each of these names a dimension that must shrink, or VM_DIM_COUNT. ---- */

static vm_dimension too_many_workgroups(const cutter *c)
{
    int64_t x = (int64_t)c->limit[VM_maxComputeWorkGroupCountX];
    int64_t y = (int64_t)c->limit[VM_maxComputeWorkGroupCountY];
    int64_t z = (int64_t)c->limit[VM_maxComputeWorkGroupCountZ];
    int64_t most[VM_DIM_COUNT] = {z, y * c->tiling->m, x * c->tiling->n,
                                  times(z, c->cut.slice_depth)};
    if (c->cut.slices > 1 || c->tiling->packed || c->gathers)
        most[VM_DIM_BATCH] = 1;
    if (c->cut.slices > 1 || c->gathers) {
        most[VM_DIM_M] = y;
        most[VM_DIM_N] = vm_min(most[VM_DIM_N], x * VM_FINISH_COLUMNS);
    }
    if (c->tiling->packed || c->gathers) {
        most[VM_DIM_N] = vm_min(most[VM_DIM_N], c->gathers ? y : y * c->tiling->n);
        most[VM_DIM_K] = vm_min(most[VM_DIM_K], x * vm_min(c->tiling->k, VM_FINISH_COLUMNS / 2));
    }
    vm_dimension dimension = 0;
    while (dimension < VM_DIM_COUNT &&
           c->cut.piece[dimension] <= vm_min(most[dimension], LONGEST_PIECE))
        dimension++;
    return dimension;
}

static int64_t bindable_bytes(const cutter *c)
{
    return vm_min((int64_t)c->limit[VM_maxStorageBufferRange], INT32_MAX / 2);
}

static bool can_allocate(const cutter *c, int64_t bytes)
{
    return bytes + VECTOR_BYTES <= bindable_bytes(c) &&
           (uint64_t)bytes + VECTOR_BYTES <= c->limit[VM_maxMemoryAllocationSize];
}

static bool can_bind(const cutter *c, const vkmat_view *view, const vkmat_view *whole)
{
    vm_range range;
    uint32_t first = 0;
    if (!c->repeated && vm_views_same_shape(view, whole))
        return vm_view_range(c->device, whole, &range, &first);
    vm_span span = vm_view_span(view);
    int64_t alignment = (int64_t)c->limit[VM_minStorageBufferOffsetAlignment] + VECTOR_BYTES;
    return vm_ceil_div((span.end - span.first) * vm_type(view->type)->bits, 8) + alignment +
               VECTOR_BYTES <=
           bindable_bytes(c);
}

static vm_dimension widest_dimension(const vm_product *piece, vm_operand operand)
{
    const vkmat_view *view = &piece->view[operand];
    vm_axis widest = VM_BATCH;
    for (vm_axis axis = VM_OUTER; axis <= VM_DEPTH; axis++)
        if (llabs(view->stride[axis]) * (view->shape[axis] - 1) >
            llabs(view->stride[widest]) * (view->shape[widest] - 1))
            widest = axis;
    return vm_dimension_of(piece, operand, widest);
}

static vm_dimension operand_too_long(const cutter *c, const vm_product *piece)
{
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        if (vm_product_has(piece, operand) &&
            !can_bind(c, &piece->view[operand], &c->product->view[operand]))
            return widest_dimension(piece, operand);
    return VM_DIM_COUNT;
}

/* The longer side of D's piece, unless both are down to `tiles` tiles. */
static vm_dimension longer_side(const cutter *c, int64_t tiles)
{
    const int64_t *piece = c->cut.piece;
    bool m_can = piece[VM_DIM_M] > vm_max(1, tiles * c->tiling->m);
    bool n_can = piece[VM_DIM_N] > vm_max(1, tiles * c->tiling->n);
    if (m_can && (!n_can || piece[VM_DIM_M] > piece[VM_DIM_N]))
        return VM_DIM_M;
    return n_can ? VM_DIM_N : VM_DIM_COUNT;
}

static vm_dimension too_much_scratch(const cutter *c)
{
    const int64_t *piece = c->cut.piece;
    const int64_t *bytes = c->cut.bytes;
    int64_t total = 0;
    bool bindable = true;
    for (vm_scratch scratch = 0; scratch < VM_SCRATCH_COUNT; scratch++) {
        total += bytes[scratch];
        bindable &= can_allocate(c, bytes[scratch]);
    }
    if (bindable && total <= c->scratch_budget)
        return VM_DIM_COUNT;
    bool slices_lead =
        bytes[VM_SCRATCH_SLICES] > total / 4 || !can_allocate(c, bytes[VM_SCRATCH_SLICES]);
    int64_t long_k = LONG_K * vm_max(vm_max(piece[VM_DIM_M], piece[VM_DIM_N]), c->tiling->k);
    if (!slices_lead && piece[VM_DIM_K] > long_k)
        return VM_DIM_K;
    vm_dimension side = longer_side(c, bindable);
    return side == VM_DIM_COUNT && !bindable ? VM_DIM_K : side;
}

/* Whether halving a side would leave much of the device idle, while K is long enough to halve. */
static bool needs_its_tiles(const cutter *c)
{
    const int64_t *piece = c->cut.piece;
    int64_t tiles = times(tiles_along(c, piece, VM_DIM_M), tiles_along(c, piece, VM_DIM_N));
    return tiles < 2 * c->workgroups && piece[VM_DIM_K] <= c->cut.slice_depth &&
           piece[VM_DIM_K] > DEEP_PIECE;
}

static vm_dimension too_much_work(const cutter *c)
{
    const int64_t *piece = c->cut.piece;
    int64_t work =
        times(times(piece[VM_DIM_BATCH], piece[VM_DIM_M]), times(piece[VM_DIM_N], piece[VM_DIM_K]));
    work = times(work, vm_product_cost(c->product, &c->device->target));
    if ((uint64_t)work <= c->device->work_budget)
        return VM_DIM_COUNT;
    if (piece[VM_DIM_BATCH] > 1)
        return VM_DIM_BATCH;
    if (needs_its_tiles(c))
        return VM_DIM_K;
    vm_dimension side = longer_side(c, 1);
    bool k_can = piece[VM_DIM_K] > LEAST_SLICE_STEPS * (int64_t)c->tiling->k;
    return side == VM_DIM_COUNT && k_can ? VM_DIM_K : side;
}

static vm_dimension must_shrink(cutter *c)
{
    vm_product piece = first_piece(c);
    measure(c, &piece);
    vm_dimension dimension = too_many_workgroups(c);
    if (dimension == VM_DIM_COUNT)
        dimension = operand_too_long(c, &piece);
    if (dimension == VM_DIM_COUNT)
        dimension = too_much_scratch(c);
    return dimension == VM_DIM_COUNT ? too_much_work(c) : dimension;
}

static bool halve(cutter *c, vm_dimension dimension)
{
    int64_t *piece = &c->cut.piece[dimension];
    int64_t least = dimension == VM_DIM_K && vm_product_has(c->product, VM_POSITIONS) ? 4 : 1;
    if (*piece <= least)
        return false;
    int64_t half = vm_max(vm_ceil_div(*piece, 2), least);
    int64_t multiple = ALIGNED_ELEMENTS;
    while (multiple < tile_side(c, dimension))
        multiple *= 2;
    while (multiple > half)
        multiple /= 2;
    *piece = vm_round_up(half, multiple);
    return true;
}

/* Errs on the high side: pieces need no more than the whole. */
static bool is_crowded(const cutter *c)
{
    uint64_t descriptors = 0;
    uint64_t words = VM_WORD_OPERANDS;
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++) {
        const vkmat_view *view = &c->product->view[operand];
        descriptors += view->type != VKMAT_TYPE_DEFAULT;
        words += view->type != VKMAT_TYPE_DEFAULT;
        for (uint32_t axis = 0; axis < view->rank; axis++)
            words += view->shape[axis] > 1 && view->stride[axis] != 0 && view->stride[axis] != 1;
    }
    return descriptors > c->limit[VM_maxPerStageDescriptorStorageBuffers] ||
           4 * words > c->limit[VM_maxPushConstantsSize];
}

vkmat_status vm_cut_product(const vkmat_device *device, const vm_product *product,
                            const vm_method *method, bool repeated, vm_cut *cut)
{
    cutter c = {device,          device->target.limit, product,
                &method->tiling, method->workgroups,   .repeated = repeated};
    c.gathers = is_crowded(&c);
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        c.scratch_budget += times(1, vm_distinct_bytes(&product->view[operand]));
    for (vm_dimension dimension = 0; dimension < VM_DIM_COUNT; dimension++)
        c.cut.piece[dimension] = product->size[dimension];
    VM_TRY(choose_slice_depth(&c));
    for (vm_dimension dimension; (dimension = must_shrink(&c)) != VM_DIM_COUNT;)
        if (!halve(&c, dimension))
            return vm_unsupported(
                "no piece of the product fits a maxStorageBufferRange of %" PRIu64,
                c.limit[VM_maxStorageBufferRange]);
    if ((uint64_t)c.cut.slices >= c.limit[VM_maxLoopIterations])
        return vm_unsupported("%" PRId64 " slices of K do not fit maxLoopIterations", c.cut.slices);
    *cut = c.cut;
    return VKMAT_OK;
}
