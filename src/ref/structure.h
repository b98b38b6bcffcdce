/* The matrix that a complex or structured operand stands for. */
#ifndef VM_REF_STRUCTURE_H
#define VM_REF_STRUCTURE_H

#include "tensor/gemm_spec.h"

enum { VM_REAL, VM_IMAGINARY, VM_PARTS };

typedef struct vm_complex {
    double part[VM_PARTS];
} vm_complex;

vm_complex vm_complex_quotient(vm_complex top, vm_complex bottom);

/* One matrix of an operand, as lines: B's columns, and the rows of any other. */
typedef struct vm_structured {
    vkmat_view numbers; /* of the real type; zeroed if the operand is absent */
    int64_t offset, line_stride, step;
    uint32_t structure; /* with the lines as rows */
    bool is_complex;
} vm_structured;

vm_structured vm_structured_of(const vm_gemm_spec *spec, vm_operand operand, int64_t matrix);
vm_structured vm_structured_turned(vm_structured matrix);

static inline bool vm_in_triangle(uint32_t structure, int64_t row, int64_t column)
{
    return !(structure & (row < column ? VKMAT_LOWER : row > column ? VKMAT_UPPER : 0));
}

/* Reads only what the structure says is stored. An absent operand is zero. */
vm_complex vm_structured_at(const vm_structured *matrix, int64_t line, int64_t at);
/* Rounds once. */
void vm_structured_set(const vm_structured *matrix, int64_t line, int64_t at, vm_complex value);

/* As a kernel receives them. */
vm_complex vm_ref_alpha(const vm_gemm_spec *spec);
vm_complex vm_ref_beta(const vm_gemm_spec *spec);

static inline bool vm_ref_is_solve(const vm_gemm_spec *spec)
{
    return (spec->structure[VM_A] | spec->structure[VM_B]) & VKMAT_INVERSE;
}

/* The factor of a solve that is the triangle. */
static inline vm_operand vm_ref_inverted(const vm_gemm_spec *spec)
{
    return spec->structure[VM_A] & VKMAT_INVERSE ? VM_A : VM_B;
}

/* structure_gemm.c: vm_ref_gemm for a spec that is structured, and not empty. */
vkmat_status vm_ref_structured_gemm(const vm_gemm_spec *spec);

#endif
