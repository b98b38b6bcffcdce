/* The layout operations, by their definitions: each output index names an input element. */
#include "ref/number.h"
#include "ref/op_sink.h"

static int64_t offset_at(const vkmat_view *view, const int64_t *index)
{
    int64_t offset = view->offset;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        offset += index[axis] * view->stride[axis];
    return offset;
}

/* The input's index along one axis. Outside the input, the output element is padding. */
typedef int64_t source_fn(const vm_op_spec *spec, const int64_t *index, size_t axis);

static vkmat_status pick_each(const vm_op_spec *spec, vm_sink *sink, source_fn *source_of)
{
    const vkmat_view *input = &spec->inputs[0];
    uint64_t padding = vm_ref_encode(vkmat_type_real(spec->output.type), spec->value,
                                     VKMAT_ROUND_TO_NEAREST_EVEN, false);
    while (vm_sink_wants_more(sink)) {
        int64_t source[VKMAT_MAX_RANK] = {0};
        bool inside = true;
        for (size_t axis = 0; axis < input->rank; axis++) {
            source[axis] = source_of(spec, sink->cursor.index, axis);
            inside &= source[axis] >= 0 && source[axis] < input->shape[axis];
        }
        if (inside)
            vm_sink_copy(sink, input, offset_at(input, source));
        else
            vm_sink_bits(sink, padding);
    }
    return VKMAT_OK;
}

static size_t place_in_permutation(const vm_op_spec *spec, size_t axis)
{
    size_t place = 0;
    while (spec->list[place] != (int64_t)axis)
        place++;
    return place;
}

#define LAYOUT(name, source)                                                                       \
    static int64_t name##_source(const vm_op_spec *spec, const int64_t *index, size_t axis)        \
    {                                                                                              \
        return source;                                                                             \
    }                                                                                              \
    vkmat_status vm_ref_##name(const vm_op_spec *spec, vm_sink *sink)                              \
    {                                                                                              \
        return pick_each(spec, sink, name##_source);                                               \
    }
/* clang-format off */
LAYOUT(transpose, index[place_in_permutation(spec, axis)])
LAYOUT(reverse, axis == spec->axis ? spec->output.shape[axis] - 1 - index[axis] : index[axis])
LAYOUT(slice, spec->list[axis] + index[axis])
LAYOUT(tile, index[axis] % spec->inputs[0].shape[axis])
LAYOUT(pad, index[axis] - spec->list[2 * axis])
/* clang-format on */

/* In row-major order the inputs take turns, each giving all that it has for one index of the axes
 * before `axis`. With one input and axis 0, this is a copy or a reshape. */
vkmat_status vm_ref_concat(const vm_op_spec *spec, vm_sink *sink)
{
    int64_t turns = 1;
    for (uint32_t axis = 0; axis < spec->axis; axis++)
        turns *= spec->output.shape[axis];
    for (int64_t turn = 0; turn < turns && vm_sink_wants_more(sink); turn++) {
        for (uint32_t i = 0; i < spec->input_count; i++) {
            const vkmat_view *input = &spec->inputs[i];
            int64_t share = vm_view_count(input) / turns;
            vm_cursor cursor = {.view = input, .offset = vm_view_offset_at(input, turn * share)};
            vm_view_index_at(input, turn * share, cursor.index);
            for (; share > 0 && vm_sink_wants_more(sink); share--, vm_cursor_next(&cursor))
                vm_sink_copy(sink, input, cursor.offset);
        }
    }
    return VKMAT_OK;
}

vkmat_status vm_ref_gather(const vm_op_spec *spec, vm_sink *sink)
{
    const vkmat_view *indices = &spec->inputs[VM_INDICES];
    const vkmat_view *table = &spec->inputs[VM_TABLE];
    while (vm_sink_wants_more(sink)) {
        uint64_t row = vm_element_bits(indices, offset_at(indices, sink->cursor.index));
        int64_t source[VKMAT_MAX_RANK] = {(int64_t)row};
        for (uint32_t axis = 1; axis < table->rank; axis++)
            source[axis] = sink->cursor.index[indices->rank + axis - 1];
        if (spec->format || table->type != spec->output.type)
            vm_sink_converted(sink, source);
        else
            vm_sink_copy(sink, table, offset_at(table, source));
    }
    return VKMAT_OK;
}
