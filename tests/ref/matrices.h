/* Host matrices of any type for the reference's tests. They last until release_matrices. */
#ifndef TESTS_REF_MATRICES_H
#define TESTS_REF_MATRICES_H

#include "support/support.h"

vkmat_view zeros(vkmat_type type, int64_t rows, int64_t columns);
vkmat_view batch_of_zeros(vkmat_type type, int64_t batch, int64_t rows, int64_t columns);
vkmat_view matrix_of(vkmat_type type, int64_t rows, int64_t columns, const double *values);
#define ROW(type, ...) matrix_of(type, 1, COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})
#define COLUMN(type, ...) vkmat_transposed(ROW(type, __VA_ARGS__))

/* Floats from -size to size; integers over their whole range. */
vkmat_view randomised(vkmat_view view, double size, uint64_t *seed);
vkmat_view converted(vkmat_view view, vkmat_type type);
/* A cmocka teardown. */
int release_matrices(void **state);

/* By row-major position. */
double value_at(vkmat_view view, int64_t position);
void set_value(vkmat_view view, int64_t position, double value);

void run_reference(const vkmat_gemm_args *args);
/* A period of 1 computes every element. */
vkmat_report check_sampled(const vkmat_gemm_args *args, int64_t period, uint32_t seed);

#endif
