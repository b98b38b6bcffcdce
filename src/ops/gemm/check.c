/* The public entrance to the GEMM reference. */
#include "base/status.h"
#include "ref/gemm.h"
#include "tensor/view.h"

static bool may_be_overwritten(const vm_gemm_spec *spec, vm_operand operand)
{
    return operand <= VM_B ? vm_gemm_is_structured(spec)
                           : operand == VM_C || vm_is_of_formula(operand);
}

vkmat_status vkmat_gemm_check(const vkmat_gemm_args *args, const vkmat_check_options *options,
                              vkmat_report *report)
{
    VM_REQUIRE(args);
    VM_REQUIRE(report);
    vkmat_gemm_args our_args;
    vkmat_check_options our_options;
    VM_TRY(vm_read_options("vkmat_gemm_args", args, &our_args, sizeof our_args));
    VM_TRY(vm_read_options("vkmat_check_options", options, &our_options, sizeof our_options));
    vm_gemm_spec spec;
    VM_TRY(vm_gemm_resolve(&our_args, &spec));
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        if (vm_view_present(&spec.view[operand]))
            VM_TRY(vm_view_check_host(vm_operand_name(operand), &spec.view[operand]));
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        if (may_be_overwritten(&spec, operand) && spec.view[operand].type &&
            vm_views_overlap(&spec.view[operand], &spec.view[VM_D]))
            return vm_invalid("%s overlaps D; the check needs a copy of %s from before the product",
                              vm_operand_name(operand), vm_operand_name(operand));
    return vm_ref_gemm_check(&spec, &our_options, report);
}
