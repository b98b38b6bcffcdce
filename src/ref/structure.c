#include "ref/structure.h"

#include "ref/number.h"

#include <math.h>

vm_structured vm_structured_of(const vm_gemm_spec *spec, vm_operand operand, int64_t matrix)
{
    const vkmat_view *view = &spec->view[operand];
    if (!vm_view_present(view))
        return (vm_structured){0};
    bool is_complex = vm_type_is_complex(view->type);
    vkmat_view numbers = is_complex ? vm_view_part(*view, VM_REAL) : *view;
    uint32_t last = view->rank - 1;
    vm_structured rows = {
        .numbers = numbers,
        .offset = vm_view_offset_at(&numbers, matrix * view->shape[last - 1] * view->shape[last]),
        .line_stride = numbers.stride[last - 1],
        .step = numbers.stride[last],
        .structure = operand <= VM_B ? spec->structure[operand] : spec->d_structure,
        .is_complex = is_complex,
    };
    return operand == VM_B ? vm_structured_turned(rows) : rows;
}

vm_structured vm_structured_turned(vm_structured matrix)
{
    int64_t step = matrix.line_stride;
    matrix.line_stride = matrix.step;
    matrix.step = step;
    if (matrix.structure & VM_TRIANGLE)
        matrix.structure ^= VM_TRIANGLE;
    return matrix;
}

vm_complex vm_structured_at(const vm_structured *matrix, int64_t line, int64_t at)
{
    uint32_t structure = matrix->structure;
    bool mirrored = !vm_in_triangle(structure, line, at);
    vm_complex value = {0};
    if (!matrix->numbers.type || (mirrored && !(structure & VM_MIRRORED)))
        return value;
    if (line == at && structure & VKMAT_UNIT_DIAGONAL)
        return (vm_complex){{1, 0}};
    bool hermitian = structure & VKMAT_HERMITIAN;
    int64_t offset = matrix->offset + (mirrored ? at * matrix->line_stride + line * matrix->step
                                                : line * matrix->line_stride + at * matrix->step);
    int64_t parts = matrix->is_complex && !(hermitian && line == at) ? VM_PARTS : 1;
    vm_ref_decode_run(&matrix->numbers, offset, 1, parts, value.part);
    if ((hermitian && mirrored) != !!(structure & VKMAT_CONJUGATE))
        value.part[VM_IMAGINARY] = -value.part[VM_IMAGINARY];
    return value;
}

void vm_structured_set(const vm_structured *matrix, int64_t line, int64_t at, vm_complex value)
{
    int64_t offset = matrix->offset + line * matrix->line_stride + at * matrix->step;
    if (line == at && matrix->structure & VKMAT_HERMITIAN)
        value.part[VM_IMAGINARY] = 0;
    for (int part = 0; part <= matrix->is_complex; part++)
        vm_element_set_bits(&matrix->numbers, offset + part,
                            vm_ref_encode(matrix->numbers.type, value.part[part],
                                          VKMAT_ROUND_TO_NEAREST_EVEN, false));
}

static vm_complex as_received(const vm_gemm_spec *spec, double real, double imaginary)
{
    if (spec->accumulator == VKMAT_F64)
        return (vm_complex){{real, imaginary}};
    return (vm_complex){{(float)real, (float)imaginary}};
}

/* With nothing to multiply, even an infinite alpha adds nothing. */
vm_complex vm_ref_alpha(const vm_gemm_spec *spec)
{
    return spec->k ? as_received(spec, spec->alpha, spec->alpha_imaginary) : (vm_complex){0};
}

vm_complex vm_ref_beta(const vm_gemm_spec *spec)
{
    return as_received(spec, spec->beta, spec->beta_imaginary);
}

/* Smith's method, which squares nothing. */
vm_complex vm_complex_quotient(vm_complex top, vm_complex bottom)
{
    double a = top.part[VM_REAL];
    double b = top.part[VM_IMAGINARY];
    double c = bottom.part[VM_REAL];
    double d = bottom.part[VM_IMAGINARY];
    if (d == 0)
        return (vm_complex){{a / c, b / c}};
    if (fabs(c) >= fabs(d))
        return (vm_complex){{fma(b, d / c, a) / fma(d, d / c, c), //
                             fma(-a, d / c, b) / fma(d, d / c, c)}};
    return (vm_complex){{fma(a, c / d, b) / fma(c, c / d, d), //
                         fma(b, c / d, -a) / fma(c, c / d, d)}};
}
