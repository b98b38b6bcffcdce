/* What a call's arguments mean, and whether the standard allows them. */
#include "blas/call.h"

/* op(X), which is rows x columns. */
typedef struct operand {
    const void *data;
    int64_t step, stride;
    int64_t rows, columns;
    int option;
    uint32_t structure; /* of X as it is stored */
} operand;

/* C = A B, or B A if the call's side is the right. */
typedef struct operands {
    operand a, b, c;
} operands;

static bool is_transposed(int option)
{
    return option == VM_TRANSPOSED || option == VM_CONJUGATED;
}

static uint32_t structure_of(const vm_blas_call *call)
{
    return vm_routines[call->routine].structure | (call->uplo == VM_UPPER ? VKMAT_UPPER : 0) |
           (call->uplo == VM_LOWER ? VKMAT_LOWER : 0) |
           (call->diag == VM_UNIT ? VKMAT_UNIT_DIAGONAL : 0);
}

static operands operands_of(const vm_blas_call *call)
{
    operand a = {call->a, call->a_step, call->a_stride, call->m, call->k, call->trans_a};
    operand b = {call->b, call->b_step, call->b_stride, call->k, call->n, call->trans_b};
    operand c = {call->c, call->c_step, call->c_stride, call->m, call->n};
    vm_family family = vm_routines[call->routine].family;
    if (family == VM_GEMV) {
        a.rows = c.rows = is_transposed(a.option) ? call->n : call->m;
        a.columns = b.rows = is_transposed(a.option) ? call->m : call->n;
        b.columns = c.columns = 1;
    } else if (family == VM_SYMM || family == VM_TRMM) {
        a.rows = a.columns = call->side == VM_LEFT ? call->m : call->n;
        a.structure = structure_of(call);
        b = family == VM_TRMM ? c : (operand){b.data, b.step, 0, call->m, call->n};
    } else if (family == VM_SYRK || family == VM_SYR2K) {
        a.rows = c.rows = call->n;
        c.structure = structure_of(call);
        int mirror = c.structure & VKMAT_HERMITIAN ? VM_CONJUGATED : VM_TRANSPOSED;
        b.option = is_transposed(a.option) ? VM_AS_IT_IS : mirror;
        if (family == VM_SYRK)
            b.data = a.data, b.step = a.step;
    }
    return (operands){a, b, c};
}

/* ---- Checks ---- */

static bool is_outside(int option, int first, int last)
{
    return option < first || option > last;
}

/* A complex update is either symmetric or Hermitian, and takes only the transpose that says so. */
static bool is_bad_transpose(const vm_blas_call *call)
{
    const vm_routine_info *routine = &vm_routines[call->routine];
    bool is_update = routine->family == VM_SYRK || routine->family == VM_SYR2K;
    int other_mirror = routine->structure & VKMAT_HERMITIAN ? VM_TRANSPOSED : VM_CONJUGATED;
    return is_outside(call->trans_a, VM_AS_IT_IS, VM_CONJUGATED) ||
           (is_update && vm_is_complex(routine->type) && call->trans_a == other_mirror);
}

static bool is_too_short(const operand *x, int layout)
{
    bool by_rows = is_transposed(x->option) != (layout == VM_ROW_MAJOR);
    return x->step < 1 || x->step < (by_rows ? x->columns : x->rows);
}

/* Each field is 1 if that argument would be bad, in a routine that has it. */
static vm_blas_call faults_of(const vm_blas_call *call)
{
    operands x = operands_of(call);
    bool has_vectors = vm_routines[call->routine].family == VM_GEMV;
    return (vm_blas_call){
        .trans_a = is_bad_transpose(call),
        .trans_b = is_outside(call->trans_b, VM_AS_IT_IS, VM_CONJUGATED),
        .side = is_outside(call->side, VM_LEFT, VM_RIGHT),
        .uplo = is_outside(call->uplo, VM_UPPER, VM_LOWER),
        .diag = is_outside(call->diag, VM_NON_UNIT, VM_UNIT),
        .m = call->m < 0,
        .n = call->n < 0,
        .k = call->k < 0,
        .members = call->members < 0,
        .a_step = is_too_short(&x.a, call->layout),
        .b_step = has_vectors ? call->b_step == 0 : is_too_short(&x.b, call->layout),
        .c_step = has_vectors ? call->c_step == 0 : is_too_short(&x.c, call->layout),
        .a_stride = call->a_stride < 0,
        .b_stride = call->b_stride < 0,
        .c_stride = call->c_stride < 0,
    };
}

enum { MOST_ARGUMENTS = 17 };
#define IS_SET(kind, field, faults) ((faults).field != 0)
#define IN_ORDER(family, faults) [family] = {family##_ARGUMENTS(IS_SET, faults)}

int vm_blas_bad_argument(const vm_blas_call *call, bool is_cblas)
{
    if (is_outside(call->layout, VM_ROW_MAJOR, VM_COLUMN_MAJOR))
        return 1;
    const vm_blas_call faults = faults_of(call);
    const bool bad[][MOST_ARGUMENTS] = {IN_ORDER(VM_GEMM, faults), IN_ORDER(VM_GEMM_BATCH, faults),
                                        IN_ORDER(VM_GEMV, faults), IN_ORDER(VM_SYMM, faults),
                                        IN_ORDER(VM_SYRK, faults), IN_ORDER(VM_SYR2K, faults),
                                        IN_ORDER(VM_TRMM, faults)};
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        if (bad[vm_routines[call->routine].family][i])
            return i + 1 + is_cblas;
    return 0;
}

/* ---- Meaning ---- */

static uint32_t turned(uint32_t structure)
{
    return structure & VM_TRIANGLE ? structure ^ VM_TRIANGLE : structure;
}

static vm_matrix transposed(const vm_matrix *matrix)
{
    return (vm_matrix){vkmat_transposed(matrix->view), turned(matrix->structure)};
}

vm_matrices vm_blas_transposed(const vm_matrices *product)
{
    return (vm_matrices){transposed(&product->b), transposed(&product->a), transposed(&product->c),
                         product->alpha, product->beta};
}

static vm_matrix matrix_of(const vm_blas_call *call, const operand *x)
{
    const vm_routine_info *routine = &vm_routines[call->routine];
    bool by_rows = is_transposed(x->option) != (call->layout == VM_ROW_MAJOR);
    bool conjugates = x->option == VM_CONJUGATED && vm_is_complex(routine->type);
    vkmat_view view = {
        .host = (void *)x->data,
        .type = routine->type,
        .rank = 3,
        .shape = {routine->family == VM_GEMM_BATCH ? call->members : 1, x->rows, x->columns},
        .stride = {x->stride, by_rows ? x->step : 1, by_rows ? 1 : x->step}};
    uint32_t structure = is_transposed(x->option) ? turned(x->structure) : x->structure;
    return (vm_matrix){view, structure | (conjugates ? VKMAT_CONJUGATE : 0)};
}

/* With a negative increment, BLAS starts from the far end. */
static void make_vector(vkmat_view *column, int64_t increment)
{
    column->stride[1] = increment;
    column->stride[2] = 1;
    column->offset = increment < 0 ? (1 - column->shape[1]) * increment : 0;
}

static double complex scalar_at(const void *address, vkmat_type type, bool is_complex)
{
    if (vkmat_type_real(type) == VKMAT_F32)
        return is_complex ? *(const float complex *)address : *(const float *)address;
    return is_complex ? *(const double complex *)address : *(const double *)address;
}

/* The product is turned so that C's rows are contiguous, as vkmat's usually are. */
vm_matrices vm_blas_matrices(const vm_blas_call *call)
{
    const vm_routine_info *routine = &vm_routines[call->routine];
    operands x = operands_of(call);
    bool on_right = call->side == VM_RIGHT;
    vm_matrices product = {matrix_of(call, on_right ? &x.b : &x.a),
                           matrix_of(call, on_right ? &x.a : &x.b), matrix_of(call, &x.c),
                           scalar_at(call->alpha, routine->type, routine->alpha_is_complex)};
    if (routine->family != VM_TRMM)
        product.beta = scalar_at(call->beta, routine->type, routine->beta_is_complex);
    if (routine->family != VM_GEMV)
        return call->layout == VM_ROW_MAJOR ? product : vm_blas_transposed(&product);
    /* An empty GEMV does not even scale y. */
    if (x.a.columns == 0)
        product.c.view.shape[1] = 0;
    make_vector(&product.b.view, call->b_step);
    make_vector(&product.c.view, call->c_step);
    return vm_blas_transposed(&product);
}
