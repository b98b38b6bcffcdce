/* The layout operations, as copies and fills of strided views. */
#include "ops/array/plan.h"
#include "ref/number.h"
#include "tensor/view.h"

bool vm_transpose_as_copy(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target)
{
    return vkmat_view_permute(source, spec->list, target->rank, source) == VKMAT_OK;
}

bool vm_reverse_as_copy(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target)
{
    (void)target;
    return vkmat_view_reverse(source, (int32_t)spec->axis, source) == VKMAT_OK;
}

bool vm_slice_as_copy(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target)
{
    return vkmat_view_slice(source, spec->list, target->shape, target->rank, source) == VKMAT_OK;
}

bool vm_reshape_as_copy(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target)
{
    const vkmat_view *input = &spec->inputs[0];
    const vkmat_view *output = &spec->output;
    return vkmat_view_reshape(input, output->shape, output->rank, source) == VKMAT_OK ||
           vkmat_view_reshape(output, input->shape, input->rank, target) == VKMAT_OK;
}

static vkmat_status reshape_through_scratch(vm_op_job *job, const vm_op_spec *spec)
{
    vkmat_view dense;
    VM_TRY(vm_op_dense_scratch(job, &spec->inputs[0], &dense));
    VM_TRY(vm_op_copy(job, &spec->inputs[0], &dense));
    VM_TRY(vkmat_view_reshape(&dense, spec->output.shape, spec->output.rank, &dense));
    return vm_op_copy(job, &dense, &spec->output);
}

/* Each axis gains an outer one, along which the input stays where it is. */
vkmat_status vm_plan_tile(vm_op_job *job, const vm_op_spec *spec)
{
    const vkmat_view *input = &spec->inputs[0];
    vm_grid grid = vm_grid_over((vkmat_view[]){spec->output, *input}, 2, input->rank);
    for (uint32_t axis = 0; axis < input->rank; axis++) {
        int64_t step = spec->list[axis] > 1 ? input->shape[axis] * spec->output.stride[axis] : 0;
        grid.axis[grid.rank++] = (vm_grid_axis){.size = spec->list[axis], .stride = {step}};
    }
    return vm_op_copy_grid(job, grid);
}

vkmat_status vm_plan_concat(vm_op_job *job, const vm_op_spec *spec)
{
    int64_t start = 0;
    for (uint32_t i = 0; i < spec->input_count; i++) {
        int64_t length = spec->inputs[i].shape[spec->axis];
        vkmat_view part = vm_view_narrow(spec->output, spec->axis, start, length);
        VM_TRY(vm_op_copy(job, &spec->inputs[i], &part));
        start += length;
    }
    return VKMAT_OK;
}

/* Peels the padding off one axis after another, so that each element is written once. */
vkmat_status vm_plan_pad(vm_op_job *job, const vm_op_spec *spec)
{
    const vkmat_view *input = &spec->inputs[0];
    uint64_t bits = vm_ref_encode(vkmat_type_real(input->type), spec->value,
                                  VKMAT_ROUND_TO_NEAREST_EVEN, false);
    vkmat_view inside = spec->output;
    for (uint32_t axis = 0; axis < input->rank; axis++) {
        const int64_t *padding = &spec->list[(size_t)2 * axis];
        vkmat_view before = vm_view_narrow(inside, axis, 0, padding[0]);
        vkmat_view after =
            vm_view_narrow(inside, axis, padding[0] + input->shape[axis], padding[1]);
        VM_TRY(vm_op_fill(job, &before, bits));
        VM_TRY(vm_op_fill(job, &after, bits));
        inside = vm_view_narrow(inside, axis, padding[0], input->shape[axis]);
    }
    return vm_op_copy(job, input, &inside);
}

vkmat_status vm_plan_layout(vm_op_job *job, const vm_op_spec *spec)
{
    vkmat_view source;
    vkmat_view target;
    if (vm_op_as_copy(spec, &source, &target))
        return vm_op_copy(job, &source, &target);
    return reshape_through_scratch(job, spec);
}
