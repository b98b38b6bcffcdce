/* Casts, comparisons and maps. */
#include "ref/blocks.h"
#include "ref/number.h"
#include "ref/op_sink.h"

#include <math.h>

void vm_sink_converted(vm_sink *sink, const int64_t *index)
{
    const vm_op_spec *spec = sink->spec;
    const vkmat_view *input = &spec->inputs[0];
    uint32_t axes = input->rank - (spec->format != VKMAT_FORMAT_NONE);
    int64_t offset = input->offset;
    for (uint32_t axis = 0; axis < axes; axis++)
        offset += index[axis] * input->stride[axis];
    if (!spec->format) {
        vm_sink_cast(sink, input, offset);
        return;
    }
    double value = 0;
    vm_ref_decode_blocks(spec->format, (const uint8_t *)input->host + offset, index[axes], 1,
                         &value);
    vm_sink_value(sink, vm_ref_encode(vkmat_type_real(spec->output.type), value, spec->rounding,
                                      spec->saturate));
}

vkmat_status vm_ref_op_cast(const vm_op_spec *spec, vm_sink *sink)
{
    while (spec->format && vm_sink_wants_more(sink))
        vm_sink_converted(sink, sink->cursor.index);
    const vkmat_view *input = &spec->inputs[0];
    vm_cursor cursor = vm_cursor_begin(input);
    for (; vm_sink_wants_more(sink); vm_cursor_next(&cursor))
        vm_sink_cast(sink, input, cursor.offset);
    return VKMAT_OK;
}

static bool floats_compare(vkmat_cmpf predicate, double x, double y)
{
    bool unordered = isnan(x) || isnan(y);
    const bool results[] = {
        [VKMAT_CMPF_FALSE] = false,
        [VKMAT_CMPF_OEQ] = x == y,
        [VKMAT_CMPF_OGT] = x > y,
        [VKMAT_CMPF_OGE] = x >= y,
        [VKMAT_CMPF_OLT] = x < y,
        [VKMAT_CMPF_OLE] = x <= y,
        [VKMAT_CMPF_ONE] = !unordered && x != y,
        [VKMAT_CMPF_ORD] = !unordered,
        [VKMAT_CMPF_UEQ] = unordered || x == y,
        [VKMAT_CMPF_UGT] = unordered || x > y,
        [VKMAT_CMPF_UGE] = unordered || x >= y,
        [VKMAT_CMPF_ULT] = unordered || x < y,
        [VKMAT_CMPF_ULE] = unordered || x <= y,
        [VKMAT_CMPF_UNE] = x != y,
        [VKMAT_CMPF_UNO] = unordered,
        [VKMAT_CMPF_TRUE] = true,
    };
    return results[predicate];
}

static bool integers_compare(vkmat_cmpi predicate, vkmat_type type, uint64_t x, uint64_t y)
{
    int64_t signed_x = vm_ref_as_signed(type, x);
    int64_t signed_y = vm_ref_as_signed(type, y);
    const bool results[] = {
        [VKMAT_CMPI_EQ] = x == y,
        [VKMAT_CMPI_NE] = x != y,
        [VKMAT_CMPI_SLT] =
            signed_x<signed_y, [VKMAT_CMPI_SLE] = signed_x <= signed_y, [VKMAT_CMPI_SGT] = signed_x>
                signed_y,
        [VKMAT_CMPI_SGE] = signed_x >= signed_y,
        [VKMAT_CMPI_ULT] = x<y, [VKMAT_CMPI_ULE] = x <= y, [VKMAT_CMPI_UGT] = x> y,
        [VKMAT_CMPI_UGE] = x >= y,
    };
    return results[predicate];
}

vkmat_status vm_ref_comparison(const vm_op_spec *spec, vm_sink *sink)
{
    vkmat_type type = spec->inputs[0].type;
    vm_cursor first = vm_cursor_begin(&spec->inputs[0]);
    vm_cursor second = vm_cursor_begin(&spec->inputs[1]);
    while (vm_sink_wants_more(sink)) {
        uint64_t x = vm_element_bits(first.view, first.offset);
        uint64_t y = vm_element_bits(second.view, second.offset);
        vm_sink_bits(
            sink, vkmat_type_is_float(type)
                      ? floats_compare(spec->cmpf, vm_ref_decode(type, x), vm_ref_decode(type, y))
                      : integers_compare(spec->cmpi, type, x, y));
        vm_cursor_next(&first);
        vm_cursor_next(&second);
    }
    return VKMAT_OK;
}

vkmat_status vm_ref_map(const vm_op_spec *spec, vm_sink *sink)
{
    vm_cursor cursors[VM_EXPRESSION_OPERANDS];
    for (uint32_t i = 0; i < spec->input_count; i++)
        cursors[i] = vm_cursor_begin(&spec->inputs[i]);
    vm_ref_inputs inputs = {0};
    while (vm_sink_wants_more(sink)) {
        for (uint32_t i = 0; i < spec->input_count; i++) {
            const vkmat_view *input = &spec->inputs[i];
            inputs.array[i] = vm_enclosure_of(
                vm_ref_decode(input->type, vm_element_bits(input, cursors[i].offset)));
            vm_cursor_next(&cursors[i]);
        }
        vm_sink_enclosure(sink, sink->tally
                                    ? vm_ref_enclose(&spec->formula, spec->arithmetic, &inputs)
                                    : vm_enclosure_of(vm_ref_evaluate(&spec->formula,
                                                                      spec->arithmetic, &inputs)));
    }
    return VKMAT_OK;
}
