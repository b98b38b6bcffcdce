#include "ops/structured/structured.h"
#include "runtime/transfer.h"

#include <stdlib.h>

static uint32_t structure_of(const vm_gemm_spec *spec, vm_operand operand)
{
    return operand <= VM_B ? spec->structure[operand] : spec->d_structure;
}

static vkmat_view line_of(const vkmat_view *view, uint32_t along, int64_t line, vm_span kept)
{
    uint32_t across = 2 * view->rank - 3 - along;
    return vm_view_narrow(vm_view_narrow(*view, across, line, 1), along, kept.first,
                          kept.end - kept.first);
}

static void copy_triangle(vkmat_view source, vkmat_view target, uint32_t structure)
{
    uint32_t columns = source.rank - 1;
    for (uint32_t axis = 0; axis + 1 < columns; axis++)
        if (target.stride[axis] == 0)
            source.shape[axis] = target.shape[axis] = 1;
    bool by_rows = llabs(source.stride[columns]) <= llabs(source.stride[columns - 1]);
    bool leads = by_rows == !!(structure & VKMAT_LOWER); /* a line ends at the diagonal */
    int64_t unit = !!(structure & VKMAT_UNIT_DIAGONAL);
    int64_t size = source.shape[columns];
    for (int64_t line = 0; line < size; line++) {
        vm_span kept = leads ? (vm_span){0, line + 1 - unit} : (vm_span){line + unit, size};
        vkmat_view from = line_of(&source, columns - !by_rows, line, kept);
        vkmat_view to = line_of(&target, columns - !by_rows, line, kept);
        vm_view_copy(&from, &to);
    }
}

/* A factor that is D itself is absent from the spec, and all of it is read. */
static bool d_is_a_factor(const vm_gemm_spec *spec)
{
    return spec->k && !(spec->view[VM_A].type && spec->view[VM_B].type);
}

vkmat_status vm_borrow_triangles(vm_gemm_spec *spec, bool reads_d, vm_triangle_copies *copies)
{
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++) {
        vkmat_view *view = &spec->view[operand];
        uint32_t structure = structure_of(spec, operand);
        if (!view->type || view->buffer || !(structure & VM_TRIANGLE))
            continue;
        uint64_t bytes = 0;
        vkmat_view copy = vm_compacted(view, &bytes);
        copy.host = copies->memory[operand] = bytes <= SIZE_MAX ? calloc(1, (size_t)bytes) : NULL;
        if (!copy.host)
            return vm_out_of_memory();
        if (operand == VM_D && d_is_a_factor(spec))
            vm_view_copy(view, &copy);
        else if (operand != VM_D || reads_d)
            copy_triangle(*view, copy, structure);
        copies->given[operand] = *view;
        *view = copy;
    }
    return VKMAT_OK;
}

vkmat_status vm_return_triangles(const vm_gemm_spec *spec, vm_triangle_copies *copies,
                                 vkmat_status status)
{
    if (status == VKMAT_OK && copies->memory[VM_D])
        copy_triangle(spec->view[VM_D], copies->given[VM_D], spec->d_structure);
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        free(copies->memory[operand]);
    return status;
}
