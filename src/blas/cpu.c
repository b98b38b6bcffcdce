/* A plain product, for a process that has no other BLAS. It allocates nothing, because a BLAS
 * routine has no way to fail. */
#include "blas/call.h"

enum { STRIP = 64 };

typedef double complex number;

static int64_t offset_of(const vkmat_view *view, int64_t row, int64_t column)
{
    return view->offset + row * view->stride[1] + column * view->stride[2];
}

static inline number stored(const vkmat_view *view, int64_t row, int64_t column)
{
    int64_t at = offset_of(view, row, column);
    return view->type == VKMAT_F32   ? ((const float *)view->host)[at]
           : view->type == VKMAT_F64 ? ((const double *)view->host)[at]
           : view->type == VKMAT_C64 ? ((const float complex *)view->host)[at]
                                     : ((const double complex *)view->host)[at];
}

/* Never asked for the zeros of a triangular matrix. */
static number load_structured(const vm_matrix *matrix, int64_t row, int64_t column)
{
    uint32_t structure = matrix->structure;
    if (row == column && structure & VKMAT_UNIT_DIAGONAL)
        return 1;
    vm_columns kept = vm_stored_columns(matrix, row);
    bool mirrors = column < kept.first || column >= kept.end;
    number value = stored(&matrix->view, mirrors ? column : row, mirrors ? row : column);
    if (structure & VKMAT_HERMITIAN)
        return row == column ? creal(value) : mirrors ? conj(value) : value;
    return structure & VKMAT_CONJUGATE ? conj(value) : value;
}

static inline number load(const vm_matrix *matrix, int64_t row, int64_t column)
{
    return matrix->structure ? load_structured(matrix, row, column)
                             : stored(&matrix->view, row, column);
}

static void store(const vm_matrix *matrix, int64_t row, int64_t column, number value)
{
    const vkmat_view *view = &matrix->view;
    int64_t at = offset_of(view, row, column);
    if (row == column && matrix->structure & VKMAT_HERMITIAN)
        value = creal(value);
    if (view->type == VKMAT_F32)
        ((float *)view->host)[at] = (float)creal(value);
    else if (view->type == VKMAT_F64)
        ((double *)view->host)[at] = creal(value);
    else if (view->type == VKMAT_C64)
        ((float complex *)view->host)[at] = (float complex)value;
    else
        ((double complex *)view->host)[at] = value;
}

/* A real infinity must not meet an imaginary part of zero, which would make a NaN. */
static inline number times(number x, number y)
{
    return cimag(x) == 0 && cimag(y) == 0 ? creal(x) * creal(y) : x * y;
}

static number over(number x, number y)
{
    return cimag(x) == 0 && cimag(y) == 0 ? creal(x) / creal(y) : x / y;
}

/* Part of a row of A B. A solve leaves out the diagonal's term, which is the unknown. */
static void add_terms(const vm_matrices *product, int64_t row, vm_columns strip, number *sums)
{
    const vm_matrix *a = &product->a;
    vm_columns terms =
        vm_is_triangular(a) ? vm_stored_columns(a, row) : (vm_columns){0, a->view.shape[2]};
    for (int64_t k = terms.first; k < terms.end; k++) {
        if (k == row && a->structure & VKMAT_INVERSE)
            continue;
        number factor = load(a, row, k);
        for (int64_t j = strip.first; j < strip.end; j++)
            sums[j - strip.first] += times(factor, load(&product->b, k, j));
    }
}

static void compute_strip(const vm_matrices *product, int64_t row, vm_columns strip)
{
    const vm_matrix *c = &product->c;
    bool multiplies = product->alpha != 0 && product->a.view.shape[2] > 0;
    number sums[STRIP] = {0}, mirrored[STRIP] = {0};
    if (multiplies)
        add_terms(product, row, strip, sums);
    if (multiplies && c->structure & VKMAT_RANK_2K) {
        vm_matrices turned = vm_blas_transposed(product);
        add_terms(&turned, row, strip, mirrored);
    }
    for (int64_t j = strip.first; j < strip.end; j++) {
        number value = product->beta == 0 ? 0 : times(product->beta, load(c, row, j));
        number sum = sums[j - strip.first];
        if (multiplies && product->a.structure & VKMAT_INVERSE)
            value = over(times(product->alpha, load(c, row, j)) - sum, load(&product->a, row, row));
        else if (multiplies)
            value += times(product->alpha, sum);
        if (multiplies && c->structure & VKMAT_RANK_2K) {
            number mirror = times(product->alpha, mirrored[j - strip.first]);
            value += c->structure & VKMAT_HERMITIAN ? conj(mirror) : mirror;
        }
        store(c, row, j, value);
    }
}

/* Where B is C, a product needs the rows that are not yet written, and a solve those that are. */
static void compute_member(const vm_matrices *product)
{
    uint32_t structure = product->a.structure;
    bool upward = structure & (structure & VKMAT_INVERSE ? VKMAT_UPPER : VKMAT_LOWER);
    int64_t rows = product->c.view.shape[1];
    for (int64_t i = 0; i < rows; i++) {
        int64_t row = upward ? rows - 1 - i : i;
        vm_columns all = vm_stored_columns(&product->c, row);
        for (int64_t j = all.first; j < all.end; j += STRIP)
            compute_strip(product, row, (vm_columns){j, all.end - j < STRIP ? all.end : j + STRIP});
    }
}

void vm_blas_on_cpu(const vm_matrices *product)
{
    vm_matrices member = vm_is_triangular(&product->b) ? vm_blas_transposed(product) : *product;
    for (int64_t i = 0; i < product->c.view.shape[0]; i++) {
        compute_member(&member);
        member.a.view.offset += member.a.view.stride[0];
        member.b.view.offset += member.b.view.stride[0];
        member.c.view.offset += member.c.view.stride[0];
    }
}
