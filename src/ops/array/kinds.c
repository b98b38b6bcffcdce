#include "ops/array/kinds.h"

#include "base/status.h"
#include "tensor/view.h"

static vkmat_status plan_transpose(vm_op_job *job, const vm_op_spec *spec)
{
    return vm_op_is_matrix_transpose(&job->device->target, spec) ? vm_plan_matrix(job, spec)
                                                                 : vm_plan_layout(job, spec);
}

static bool is_a_copy(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target)
{
    (void)spec;
    return vm_views_same_shape(source, target);
}

/* clang-format off */
static const vm_op_kind kinds[] = {
    [VKMAT_OP_MATRIX_TIMES_MATRIX] = {{"matrix-times-matrix", vm_infer_product, 2, 2, .replaceable = 2},
                                      vm_ref_product, vm_plan_matrix, &vm_split_matrices},
    [VKMAT_OP_MATRIX_TIMES_VECTOR] = {{"matrix-times-vector", vm_infer_product, 2, 2, .replaceable = 2},
                                      vm_ref_product, vm_plan_matrix, &vm_split_matrices},
    [VKMAT_OP_VECTOR_TIMES_MATRIX] = {{"vector-times-matrix", vm_infer_product, 2, 2, .replaceable = 2},
                                      vm_ref_product, vm_plan_matrix, &vm_split_matrices},
    [VKMAT_OP_OUTER_PRODUCT] = {{"outer-product", vm_infer_product, 2, 2},
                                vm_ref_product, vm_plan_matrix, &vm_split_matrices},
    [VKMAT_OP_MATRIX_TIMES_SCALAR] = {{"matrix-times-scalar", vm_infer_scaling, 1, 1, .replaceable = 1},
                                      vm_ref_scaling, vm_plan_matrix, &vm_split_matrices},
    [VKMAT_OP_TRANSPOSE] = {{"transpose", vm_infer_transpose, 1, 1, .takes_complex = true},
                            vm_ref_transpose, plan_transpose, &vm_split_as_copy, vm_transpose_as_copy},
    [VKMAT_OP_REVERSE] = {{"reverse", vm_infer_reverse, 1, 1, .takes_complex = true},
                          vm_ref_reverse, vm_plan_layout, &vm_split_as_copy, vm_reverse_as_copy},
    [VKMAT_OP_SLICE] = {{"slice", vm_infer_slice, 1, 1, .takes_complex = true},
                        vm_ref_slice, vm_plan_layout, &vm_split_as_copy, vm_slice_as_copy},
    [VKMAT_OP_TILE] = {{"tile", vm_infer_tile, 1, 1, .takes_complex = true},
                       vm_ref_tile, vm_plan_tile, &vm_split_tile},
    [VKMAT_OP_CONCAT] = {{"concat", vm_infer_concat, 1, 1 << 20, .takes_complex = true},
                         vm_ref_concat, vm_plan_concat, &vm_split_concat},
    [VKMAT_OP_PAD] = {{"pad", vm_infer_pad, 1, 1, .takes_complex = true},
                      vm_ref_pad, vm_plan_pad, &vm_split_pad},
    [VKMAT_OP_RESHAPE] = {{"reshape", vm_infer_reshape, 1, 1, .takes_complex = true},
                          vm_ref_concat, vm_plan_layout, &vm_split_as_copy, vm_reshape_as_copy},
    [VKMAT_OP_COPY] = {{"copy", vm_infer_copy, 1, 1, .takes_complex = true},
                       vm_ref_concat, vm_plan_layout, &vm_split_elements, is_a_copy},
    [VKMAT_OP_CAST] = {{"cast", vm_infer_cast, 1, 1, .replaceable = 1, .takes_complex = true},
                       vm_ref_op_cast, vm_plan_cast, &vm_split_cast},
    [VKMAT_OP_CMPF] = {{"cmpf", vm_infer_comparison, 2, 2, .replaceable = 2},
                       vm_ref_comparison, vm_plan_comparison, &vm_split_elements},
    [VKMAT_OP_CMPI] = {{"cmpi", vm_infer_comparison, 2, 2, .replaceable = 2},
                       vm_ref_comparison, vm_plan_comparison, &vm_split_elements},
    [VKMAT_OP_REDUCE] = {{"reduce", vm_infer_reduce, 1, 1},
                         vm_ref_reduce, vm_plan_reduce, &vm_split_reduce},
    [VKMAT_OP_SCATTER] = {{"scatter", vm_infer_scatter, 3, 3, .replaceable = 1,
                           .roles = {"the destination", "the index array", "the update array"},
                           .check_indices = vm_op_check_indices},
                          vm_ref_scatter, vm_plan_scatter, &vm_split_scatter},
    [VKMAT_OP_MAP] = {{"map", vm_infer_map, 0, VM_EXPRESSION_OPERANDS, .replaceable = VM_EXPRESSION_OPERANDS},
                      vm_ref_map, vm_plan_map, &vm_split_elements},
    [VKMAT_OP_SOFTMAX] = {{"softmax", vm_infer_softmax, 1, 1, .replaceable = 1},
                          vm_ref_softmax, vm_plan_rows, &vm_split_rows},
    [VKMAT_OP_RMS_NORM] = {{"rms-norm", vm_infer_norm, 1, 2, .replaceable = 1,
                            .roles = {"the input", "the weight"}},
                           vm_ref_rms_norm, vm_plan_rows, &vm_split_rows},
    [VKMAT_OP_LAYER_NORM] = {{"layer-norm", vm_infer_norm, 1, 3, .replaceable = 1,
                              .roles = {"the input", "the weight", "the bias"}},
                             vm_ref_layer_norm, vm_plan_rows, &vm_split_rows},
    [VKMAT_OP_GATHER] = {{"gather", vm_infer_gather, 2, 2, .roles = {"the table", "the index array"},
                          .check_indices = vm_op_check_indices, .takes_complex = true},
                         vm_ref_gather, vm_plan_gather, &vm_split_gather},
    [VKMAT_OP_ARGMAX] = {{"argmax", vm_infer_argmax, 1, 1},
                         vm_ref_argmax, vm_plan_rows, &vm_split_argmax},
};
/* clang-format on */

const vm_op_kind *vm_op_kind_of(vkmat_op_kind kind)
{
    return (size_t)kind < VM_COUNT(kinds) && kinds[kind].plan ? &kinds[kind] : NULL;
}

bool vm_op_as_copy(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target)
{
    vm_op_restrider *as_copy = kinds[spec->kind].as_copy;
    *source = spec->inputs[0];
    *target = spec->output;
    return as_copy && as_copy(spec, source, target);
}

vkmat_status vm_op_read(const vkmat_op_args *given, bool with_output, vm_op_spec **spec)
{
    vkmat_op_args args;
    VM_TRY(vm_read_options("vkmat_op_args", given, &args, sizeof args));
    const vm_op_kind *kind = vm_op_kind_of(args.kind);
    if (!kind)
        return vm_invalid("kind %d is not a vkmat_op_kind", (int)args.kind);
    return vm_op_resolve(&kind->rules, &args, with_output, spec);
}
