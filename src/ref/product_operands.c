/* Reading a product's operands as doubles. */
#include "base/arith.h"
#include "ref/blocks.h"
#include "ref/expansion.h"
#include "ref/number.h"
#include "ref/product.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

static double nibble_at(const vm_plane *plane, int64_t row, int64_t column)
{
    static const int awq_places[] = {0, 4, 1, 5, 2, 6, 3, 7};
    int64_t *packed = plane->sharing > 1 ? &row : &column;
    *packed += plane->sharing > 1 ? plane->phase : 0;
    int place = (int)(*packed % 8);
    *packed /= 8;
    uint64_t word = vm_element_bits(plane->view, vm_plane_offset(plane, row, column));
    return (double)(word >> 4 * (plane->packing == VKMAT_PACKING_AWQ ? awq_places[place] : place) &
                    15);
}

double vm_plane_value(const vm_plane *plane, int64_t row, int64_t column, double if_absent)
{
    double value = if_absent;
    if (plane->packing)
        return nibble_at(plane, row, column);
    if (plane->sharing > 1)
        row = (row + plane->phase) / plane->sharing;
    if (plane->view)
        vm_ref_decode_run(plane->view, vm_plane_offset(plane, row, column), 0, 1, &value);
    return value;
}

/* B, its scale and its zero are turned, so that a line is a row of either factor. */
static vm_plane plane_of(const vm_gemm_spec *spec, vm_operand operand, int64_t matrix)
{
    const vkmat_view *view = &spec->view[operand];
    if (!vm_view_present(view))
        return (vm_plane){0};
    uint32_t last = view->rank - 1;
    uint32_t turned = vm_factor_of(operand) == VM_B;
    uint32_t sharing = vm_lines_sharing(spec->encoding, operand);
    bool packed = operand == VM_B || (operand == VM_B_ZERO && sharing > 1);
    return (vm_plane){
        .view = view,
        .offset = vm_view_offset_at(view, matrix * view->shape[last - 1] * view->shape[last]),
        .row_stride = view->stride[last - 1 + turned],
        .column_stride = view->stride[last - turned],
        .sharing = sharing,
        .phase = spec->line_phase,
        .packing = packed ? spec->encoding[VM_B].packing : VKMAT_PACKING_NONE,
    };
}

static vm_factor factor_of(const vm_gemm_spec *spec, vm_operand values, vm_operand scale,
                           int64_t matrix)
{
    vm_factor factor = {.which = values,
                        .values = plane_of(spec, values, matrix),
                        .zero = plane_of(spec, vm_zero_of(values), matrix),
                        .format = spec->encoding[values].format};
    vm_plane scales = plane_of(spec, scale, matrix);
    if (scales.view && scales.view->shape[scales.view->rank - (scale == VM_A_SCALE ? 1 : 2)] > 1)
        factor.block_scale = scales;
    else
        factor.line_scale = scales;
    return factor;
}

void vm_ref_matrix_select(vm_ref_matrix *product, int64_t matrix)
{
    const vm_gemm_spec *spec = product->spec;
    product->a = factor_of(spec, VM_A, VM_A_SCALE, matrix);
    product->a.positions = plane_of(spec, VM_POSITIONS, matrix);
    product->b = factor_of(spec, VM_B, VM_B_SCALE, matrix);
    product->c = plane_of(spec, VM_C, matrix);
    product->bias = plane_of(spec, VM_BIAS, matrix);
    for (uint32_t i = 0; i < spec->formula.array_count; i++)
        product->arrays[i] = plane_of(spec, VM_WITH + spec->formula.array_operand[i], matrix);
    product->d = plane_of(spec, VM_D, matrix);
    product->first_result = matrix * spec->m * spec->n;
}

void vm_ref_matrix_begin(const vm_gemm_spec *spec, vm_ref_matrix *product)
{
    bool narrow = spec->accumulator != VKMAT_F64 && spec->accumulator != VKMAT_I32;
    *product = (vm_ref_matrix){
        .spec = spec,
        .alpha = narrow ? (float)spec->alpha : spec->alpha,
        .beta = narrow ? (float)spec->beta : spec->beta,
        .working = narrow ? VKMAT_F32 : VKMAT_F64,
        .parts = 1,
    };
    /* An addition never loses more than its smaller operand, which caps the growth. */
    product->epsilon = spec->accumulator == VKMAT_I32 ? 0 : vm_ref_epsilon(spec->accumulator);
    product->growth = fmin(expm1((double)spec->k * product->epsilon), 2);
    /* With nothing to multiply, even an infinite alpha adds nothing. */
    if (spec->k == 0)
        product->alpha = 0;
    vm_ref_matrix_select(product, 0);
}

/* The denormals of e4m3 and e2m1 are normal in every type that a device computes in, and the least
 * e8m0 is not. */
double vm_flush_limit(vkmat_type type)
{
    if (!vkmat_type_is_float(type) || type == VKMAT_E4M3 || type == VKMAT_E2M1)
        return 0;
    return vm_ref_least_normal(type == VKMAT_E8M0 ? VKMAT_F32 : type);
}

/* `values` has room for whole groups. */
static void load_sparse(const vm_factor *factor, int64_t line, int64_t start, int64_t count,
                        double *values)
{
    for (int64_t at = 0; at < count; at += 4) {
        int64_t group = (start + at) / 4;
        int positions = (int)vm_plane_value(&factor->positions, line, group, 0);
        memset(values + at, 0, 4 * sizeof *values);
        values[at + positions % 4] = vm_plane_value(&factor->values, line, 2 * group, 0);
        values[at + positions / 4] = vm_plane_value(&factor->values, line, 2 * group + 1, 0);
    }
}

void vm_gather_facts(const double *values, int64_t count, double flush_limit, vm_line_facts *facts)
{
    vm_line_facts found = *facts;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i]);
        found.peak = size > found.peak ? size : found.peak;
        found.total += size;
        found.flushable += size < flush_limit ? size : 0;
        found.special |= !isfinite(size);
        found.fractional = found.fractional || !(size < 0x1p53) || size != (double)(int64_t)size;
    }
    *facts = found;
}

/* And subtracts the zero points, which may come without block scales. */
static void apply_block_scales(const vm_ref_matrix *product, const vm_factor *factor, int64_t line,
                               int64_t start, int64_t count, double *values, vm_line_facts *facts)
{
    const vkmat_view *scales = factor->block_scale.view;
    int64_t block = scales ? product->spec->scale_block : product->spec->k;
    double value_limit = vm_flush_limit(factor->values.view->type);
    double scale_limit = scales ? vm_flush_limit(scales->type) : 0;
    double result_limit = vm_flush_limit(product->spec->accumulator);
    for (int64_t at = 0; at < count;) {
        double scale = vm_plane_value(&factor->block_scale, line, (start + at) / block, 1);
        double zero = vm_plane_value(&factor->zero, line, (start + at) / block, 0) +
                      (factor->zero.packing == VKMAT_PACKING_GPTQ);
        int64_t length = vm_min(count - at, block - (start + at) % block);
        double peak = 1;
        for (int64_t i = at; i < at + length; i++) {
            peak = fabs(values[i] - zero) > peak ? fabs(values[i] - zero) : peak;
            values[i] = (values[i] - zero) * scale;
        }
        facts->ceiling = fmax(facts->ceiling, peak * vm_at_least_one(scale));
        double limit = fmax(value_limit * fabs(scale), result_limit);
        vm_gather_facts(values + at, length, fabs(scale) < scale_limit ? INFINITY : limit, facts);
        facts->special_scale |= !isfinite(scale);
        at += length;
    }
    facts->fractional = true;
}

static void load_blocks(const vm_factor *factor, int64_t line, int64_t start, int64_t count,
                        double *values, vm_line_facts *facts)
{
    const vm_plane *plane = &factor->values;
    const uint8_t *bytes = (const uint8_t *)plane->view->host + vm_plane_offset(plane, line, 0);
    facts->reach =
        fmax(facts->reach, vm_ref_decode_blocks(factor->format, bytes, start, count, values));
    facts->ceiling = fmax(facts->reach, UINT8_MAX);
    facts->fractional = true;
    /* MXFP4's least scales are denormal, and its integers go up to 12. */
    vm_gather_facts(values, count, 16 * vm_flush_limit(VKMAT_F32), facts);
}

static void load_elements(const vm_ref_matrix *product, const vm_factor *factor, int64_t line,
                          int64_t start, int64_t count, double *values, vm_line_facts *facts)
{
    const vm_plane *plane = &factor->values;
    if (factor->positions.view)
        load_sparse(factor, line, start, count, values);
    else if (!plane->packing)
        vm_ref_decode_run(plane->view, vm_plane_offset(plane, line, start), plane->column_stride,
                          count, values);
    for (int64_t i = 0; plane->packing && i < count; i++)
        values[i] = nibble_at(plane, line, start + i);
    if (factor->block_scale.view || factor->zero.view)
        apply_block_scales(product, factor, line, start, count, values, facts);
    else
        vm_gather_facts(values, count, vm_flush_limit(plane->view->type), facts);
}

int64_t vm_ref_matrix_load(const vm_ref_matrix *product, const vm_factor *factor, int64_t line,
                           int64_t start, double *values, vm_line_facts *facts)
{
    int64_t count = vm_min(product->spec->k - start, VM_CHUNK);
    if (product->expansion)
        vm_expansion_load(product->expansion, factor->which, line, start, count, values, facts);
    else if (factor->format)
        load_blocks(factor, line, start, count, values, facts);
    else
        load_elements(product, factor, line, start, count, values, facts);
    if (factor->rounded) {
        double total = facts->total;
        double doubt = vm_ref_round_chunk(factor, values, count);
        facts->flushable += doubt;
        facts->doubtful += doubt;
        facts->fractional |= factor->rounded == VKMAT_I8;
        vm_gather_facts(values, count, vm_flush_limit(factor->rounded), facts);
        facts->total = total;
    }
    while (count % VM_LANES)
        values[count++] = 0;
    return count;
}
