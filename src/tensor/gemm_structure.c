/* The rules for products with complex operands or a vkmat_structure. */
#include "base/array.h"
#include "tensor/gemm_spec.h"

#include <inttypes.h>

enum {
    FACTOR_FLAGS =
        VM_TRIANGLE | VM_MIRRORED | VKMAT_UNIT_DIAGONAL | VKMAT_CONJUGATE | VKMAT_INVERSE,
    RESULT_FLAGS = VM_TRIANGLE | VM_MIRRORED | VKMAT_RANK_2K,
};

bool vm_gemm_has_complex_input(const vkmat_gemm_args *args)
{
    const vkmat_view *inputs[] = {&args->a,       &args->b,       &args->c,      &args->bias,
                                  &args->a_scale, &args->b_scale, &args->a_zero, &args->b_zero};
    bool found = args->alpha_imaginary != 0 || args->beta_imaginary != 0;
    for (size_t i = 0; i < VM_COUNT(inputs); i++)
        found |= vm_type_is_complex(inputs[i]->type);
    return found;
}

/* NULL if the flags make sense together. */
static const char *conflict_in(uint32_t flags, bool is_result)
{
    if (flags & ~(uint32_t)(FACTOR_FLAGS | RESULT_FLAGS))
        return "has a flag that is no vkmat_structure";
    if (flags & ~(uint32_t)(is_result ? RESULT_FLAGS : FACTOR_FLAGS))
        return is_result
                   ? "cannot be conjugated, inverted or given a unit diagonal: only a factor can"
                   : "cannot be a rank-2k update: only D can";
    if ((flags & VM_TRIANGLE) == VM_TRIANGLE)
        return "cannot be both lower and upper";
    if ((flags & VM_MIRRORED) == VM_MIRRORED)
        return "cannot be both symmetric and Hermitian";
    if (flags & ~(uint32_t)VKMAT_CONJUGATE && !(flags & VM_TRIANGLE))
        return "needs its triangle named too: lower or upper";
    if (flags & VM_MIRRORED && flags & (VKMAT_UNIT_DIAGONAL | VKMAT_INVERSE))
        return "is symmetric or Hermitian, and only a triangular factor can be inverted or have a "
               "unit diagonal";
    if (flags & VKMAT_RANK_2K && !(flags & VM_MIRRORED))
        return "is a rank-2k update, so it must be symmetric or Hermitian";
    return NULL;
}

static vkmat_status read_flags(vm_operand operand, uint32_t flags, bool is_complex, int64_t rows,
                               int64_t columns, uint32_t *structure)
{
    const char *conflict = conflict_in(flags, operand == VM_D);
    if (conflict)
        return vm_invalid("%s %s", vm_operand_name(operand), conflict);
    if (flags & VM_TRIANGLE && rows != columns)
        return vm_invalid("%s is %" PRId64 "x%" PRId64 "; to have a triangle it must be square",
                          vm_operand_name(operand), rows, columns);
    if (!is_complex && flags & VKMAT_HERMITIAN)
        flags ^= VM_MIRRORED;
    *structure = is_complex ? flags : flags & ~(uint32_t)VKMAT_CONJUGATE;
    return VKMAT_OK;
}

/* The first argument that only a general real product takes; NULL if there is none. */
static const char *first_extra(const vkmat_gemm_args *args, const vm_gemm_spec *spec)
{
    for (vm_operand operand = VM_BIAS; operand < VM_WITH; operand++)
        if (spec->view[operand].type)
            return vm_operand_name(operand);
    const struct {
        const char *name;
        bool given;
    } extras[] = {
        {"activation", args->activation != VKMAT_ACTIVATION_NONE},
        {"expression", args->expression != NULL},
        {"saturate", args->saturate != 0},
        {"batch_invariant", args->batch_invariant != 0},
        {"block format", args->a_format || args->b_format},
        {"b_packing", args->b_packing != VKMAT_PACKING_NONE},
        {"compute", args->compute != VKMAT_TYPE_DEFAULT},
        {"accumulator but f32 or f64",
         args->accumulator && args->accumulator != VKMAT_F32 && args->accumulator != VKMAT_F64},
    };
    for (size_t i = 0; i < VM_COUNT(extras); i++)
        if (extras[i].given)
            return extras[i].name;
    return NULL;
}

static vkmat_status check_operands(const vkmat_gemm_args *args, const vm_gemm_spec *spec,
                                   const char *kind)
{
    const char *extra = first_extra(args, spec);
    if (extra)
        return vm_invalid("a %s product takes no %s", kind, extra);
    const vkmat_type types[] = {args->a.type, args->b.type, args->c.type, args->d.type};
    for (size_t i = 0; i < VM_COUNT(types); i++)
        if (vkmat_type_name(types[i]) && !vkmat_type_is_float(vkmat_type_real(types[i])))
            return vm_invalid("%c is %s; a %s product takes floats and complex numbers, so convert "
                              "it first",
                              "ABCD"[i], vkmat_type_name(types[i]), kind);
    if (vkmat_type_is_float(args->d.type) && vm_gemm_has_complex_input(args))
        return vm_invalid("D is %s, which would lose the imaginary parts; it must be c64 or c128",
                          vkmat_type_name(args->d.type));
    return VKMAT_OK;
}

static vkmat_status check_solve(const vkmat_gemm_args *args)
{
    if (args->a_structure & args->b_structure & VKMAT_INVERSE)
        return vm_invalid("only one of A and B can be inverted; solve twice");
    if (vm_view_present(&args->c))
        return vm_invalid("a triangular solve takes no C");
    if (args->d_structure)
        return vm_invalid("a triangular solve writes all of D, so D cannot have a triangle");
    return VKMAT_OK;
}

vkmat_status vm_gemm_resolve_structure(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    if (args->reserved)
        return vm_invalid("vkmat_gemm_args: reserved must be 0");
    bool is_complex = vm_gemm_has_complex_input(args) || vm_type_is_complex(args->d.type);
    VM_TRY(read_flags(VM_A, args->a_structure, vm_type_is_complex(args->a.type), spec->m, spec->k,
                      &spec->structure[VM_A]));
    VM_TRY(read_flags(VM_B, args->b_structure, vm_type_is_complex(args->b.type), spec->k, spec->n,
                      &spec->structure[VM_B]));
    VM_TRY(read_flags(VM_D, args->d_structure, is_complex, spec->m, spec->n, &spec->d_structure));
    uint32_t all = spec->structure[VM_A] | spec->structure[VM_B] | spec->d_structure;
    if (all & VKMAT_INVERSE)
        VM_TRY(check_solve(args));
    if (!is_complex && !all)
        return VKMAT_OK;
    return check_operands(args, spec, is_complex ? "complex" : "symmetric or triangular");
}
