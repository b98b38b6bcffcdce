/* A plain product, for a process that has no other BLAS. It allocates nothing, because a BLAS
 * routine has no way to fail. */
#include "blas/call.h"

enum { STRIP = 64 };

static int64_t offset_of(const vkmat_view *matrix, int64_t row, int64_t column)
{
    return matrix->offset + row * matrix->stride[0] + column * matrix->stride[1];
}

static double load(const vkmat_view *matrix, int64_t row, int64_t column)
{
    int64_t at = offset_of(matrix, row, column);
    return matrix->type == VKMAT_F32 ? ((const float *)matrix->host)[at]
                                     : ((const double *)matrix->host)[at];
}

static void store(const vkmat_view *matrix, int64_t row, int64_t column, double value)
{
    int64_t at = offset_of(matrix, row, column);
    if (matrix->type == VKMAT_F32)
        ((float *)matrix->host)[at] = (float)value;
    else
        ((double *)matrix->host)[at] = value;
}

static void multiply_strip(const vm_matrices *product, int64_t row, int64_t first, int64_t count)
{
    int64_t depth = product->alpha == 0 ? 0 : product->a.shape[1];
    double sums[STRIP] = {0};
    for (int64_t k = 0; k < depth; k++) {
        double a = load(&product->a, row, k);
        for (int64_t j = 0; j < count; j++)
            sums[j] += a * load(&product->b, k, first + j);
    }
    for (int64_t j = 0; j < count; j++) {
        double kept = product->beta == 0 ? 0 : product->beta * load(&product->c, row, first + j);
        store(&product->c, row, first + j, depth ? product->alpha * sums[j] + kept : kept);
    }
}

void vm_blas_on_cpu(const vm_matrices *product)
{
    int64_t columns = product->c.shape[1];
    for (int64_t first = 0; first < columns; first += STRIP)
        for (int64_t row = 0; row < product->c.shape[0]; row++)
            multiply_strip(product, row, first, columns - first < STRIP ? columns - first : STRIP);
}
