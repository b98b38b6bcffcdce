/* The 2:4 sparse form, on the host. */
#include "base/arith.h"
#include "base/status.h"
#include "ref/number.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <math.h>
#include <vkmat/gemm.h>

enum { GROUP = 4, KEPT = 2 };
enum { DENSE, VALUES, POSITIONS, PARTS };

static const char *const part_names[PARTS] = {"dense", "values", "positions"};

/* One group of four: where it starts in each of the three views. */
typedef struct group {
    const vkmat_view *const *part;
    int64_t offset[PARTS];
    int64_t row, first;
    uint32_t length; /* below four only at the end of a row */
} group;

static int64_t row_length(const vkmat_view *view)
{
    return view->shape[view->rank - 1];
}

static int64_t offset_in(const group *at, int part, uint32_t place)
{
    const vkmat_view *view = at->part[part];
    return at->offset[part] + place * view->stride[view->rank - 1];
}

static uint64_t bits_in(const group *at, int part, uint32_t place)
{
    return vm_element_bits(at->part[part], offset_in(at, part, place));
}

static void set_bits_in(const group *at, int part, uint32_t place, uint64_t bits)
{
    vm_element_set_bits(at->part[part], offset_in(at, part, place), bits);
}

static vkmat_status each_group(const vkmat_view *const *part, vkmat_status (*visit)(const group *))
{
    static const int64_t per_group[PARTS] = {GROUP, KEPT, 1};
    int64_t groups = row_length(part[POSITIONS]);
    int64_t count = vm_view_count(part[POSITIONS]);
    for (int64_t position = 0; position < count; position++) {
        group at = {.part = part, .row = position / groups, .first = position % groups * GROUP};
        at.length = (uint32_t)vm_min(GROUP, row_length(part[DENSE]) - at.first);
        for (int i = 0; i < PARTS; i++)
            at.offset[i] = vm_view_offset_at(part[i], at.row * row_length(part[i]) +
                                                          position % groups * per_group[i]);
        VM_TRY(visit(&at));
    }
    return VKMAT_OK;
}

static vm_shape_text place_of(const group *at)
{
    const vkmat_view *dense = at->part[DENSE];
    int64_t index[VKMAT_MAX_RANK];
    vm_view_index_at(dense, at->row * row_length(dense) + at->first, index);
    return vm_index_text(index, dense->rank);
}

/* A NaN outranks everything, so that pruning never hides one. */
static double weight(const group *at, uint32_t place)
{
    if (place >= at->length)
        return 0;
    double value = vm_ref_decode(at->part[DENSE]->type, bits_in(at, DENSE, place));
    return isnan(value) ? INFINITY : fmin(fabs(value), 0x1.fffffffffffffp1023);
}

static vkmat_status require_sparse(const group *at)
{
    int non_zeros = 0;
    for (uint32_t place = 0; place < GROUP; place++)
        non_zeros += weight(at, place) != 0;
    if (non_zeros > KEPT)
        return vm_invalid("the matrix is not 2:4 sparse: the four from %s on hold %d non-zeros; "
                          "the most is 2",
                          place_of(at).text, non_zeros);
    return VKMAT_OK;
}

/* The two heaviest in rising position; of equals, the earlier. */
static vkmat_status compress_group(const group *at)
{
    double weights[GROUP];
    for (uint32_t place = 0; place < GROUP; place++)
        weights[place] = weight(at, place);
    uint32_t kept = 0;
    uint64_t positions = 0;
    for (uint32_t place = 0; place < GROUP; place++) {
        int ahead = 0;
        for (uint32_t other = 0; other < GROUP; other++)
            ahead +=
                other < place ? weights[other] >= weights[place] : weights[other] > weights[place];
        if (ahead >= KEPT)
            continue;
        set_bits_in(at, VALUES, kept, place < at->length ? bits_in(at, DENSE, place) : 0);
        positions |= (uint64_t)place << 2 * kept++;
    }
    set_bits_in(at, POSITIONS, 0, positions);
    return VKMAT_OK;
}

static vkmat_status decompress_group(const group *at)
{
    uint64_t positions = bits_in(at, POSITIONS, 0);
    uint64_t dense[GROUP] = {0};
    dense[positions & 3] = bits_in(at, VALUES, 0);
    dense[positions >> 2] = bits_in(at, VALUES, 1);
    for (uint32_t place = 0; place < at->length; place++)
        set_bits_in(at, DENSE, place, dense[place]);
    return VKMAT_OK;
}

static vkmat_status check_part(const vkmat_view *const *part, int which, vkmat_type type,
                               int64_t per_group)
{
    vkmat_view wanted = *part[DENSE];
    wanted.shape[wanted.rank - 1] = vm_ceil_div(row_length(part[DENSE]), GROUP) * per_group;
    if (part[which]->type != type || !vm_views_same_shape(part[which], &wanted))
        return vm_invalid("%s is %s %s; a dense %s matrix needs %s %s", part_names[which],
                          vm_shape_of(part[which]).text, vkmat_type_name(part[which]->type),
                          vm_shape_of(part[DENSE]).text, vm_shape_of(&wanted).text,
                          vkmat_type_name(type));
    return VKMAT_OK;
}

static vkmat_status check_parts(const vkmat_view *const *part)
{
    for (int i = 0; i < PARTS; i++)
        VM_TRY(vm_view_check_host(part_names[i], part[i]));
    VM_TRY(vm_require_real("dense", part[DENSE]->type, "the 2:4 sparse form"));
    if (part[DENSE]->rank == 0)
        return vm_invalid("dense is a scalar; it must be a vector, a matrix or a batch of them");
    VM_TRY(check_part(part, VALUES, part[DENSE]->type, KEPT));
    return check_part(part, POSITIONS, VKMAT_U4, 1);
}

static vkmat_status check_output(const vkmat_view *const *part, int output)
{
    for (int i = 0; i < PARTS; i++)
        if (i == output ? vm_view_overlaps_itself(part[i])
                        : vm_views_overlap(part[i], part[output]))
            return vm_invalid("%s overlaps %s", part_names[output],
                              i == output ? "itself" : part_names[i]);
    return VKMAT_OK;
}

vkmat_status vkmat_sparse_compress(const vkmat_view *dense, bool prune, const vkmat_view *values,
                                   const vkmat_view *positions)
{
    const vkmat_view *const part[PARTS] = {dense, values, positions};
    VM_TRY(check_parts(part));
    VM_TRY(check_output(part, VALUES));
    VM_TRY(check_output(part, POSITIONS));
    if (!prune)
        VM_TRY(each_group(part, require_sparse));
    return each_group(part, compress_group);
}

vkmat_status vkmat_sparse_decompress(const vkmat_view *values, const vkmat_view *positions,
                                     const vkmat_view *dense)
{
    const vkmat_view *const part[PARTS] = {dense, values, positions};
    VM_TRY(check_parts(part));
    VM_TRY(check_output(part, DENSE));
    return each_group(part, decompress_group);
}
