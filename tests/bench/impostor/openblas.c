/* Stands in for OpenBLAS, with a planted FAULT, for row-major products without transposes. */
#include <stdlib.h>

enum { NONE, DROPS_A_TERM, GOES_WRONG_LATER, EXITS };
#ifndef FAULT
#define FAULT NONE
#endif
static const int fault = FAULT;

const char *openblas_get_config(void)
{
    return "an impostor";
}

void cblas_sgemm(int order, int op_a, int op_b, int m, int n, int k, float alpha, const float *a,
                 int lda, const float *b, int ldb, float beta, float *d, int ldd)
{
    static int calls;
    if (fault == EXITS)
        _Exit(1);
    if (fault == DROPS_A_TERM || (fault == GOES_WRONG_LATER && calls++))
        k--;
    for (int row = 0; row < m; row++) {
        for (int column = 0; column < n; column++) {
            float sum = 0;
            for (int i = 0; i < k; i++)
                sum += a[row * lda + i] * b[i * ldb + column];
            d[row * ldd + column] = sum;
        }
    }
}

void cblas_strsm(int order, int side, int uplo, int op_a, int diagonal, int m, int n, float alpha,
                 const float *a, int lda, float *b, int ldb)
{
    for (int row = 0; row < m; row++) {
        for (int column = 0; column < n; column++) {
            float rest = b[row * ldb + column];
            for (int i = fault == DROPS_A_TERM; i < row; i++)
                rest -= a[row * lda + i] * b[i * ldb + column];
            b[row * ldb + column] = rest / a[row * lda + row];
        }
    }
}

void cblas_ssyrk(int order, int uplo, int op_a, int n, int k, float alpha, const float *a, int lda,
                 float beta, float *d, int ldd)
{
    for (int row = 0; row < n; row++)
        for (int column = 0; column <= row; column++)
            cblas_sgemm(order, op_a, op_a, 1, 1, k, alpha, &a[row * lda], lda, &a[column * lda], 1,
                        beta, &d[row * ldd + column], ldd);
}

void cblas_cgemm(int order, int op_a, int op_b, int m, int n, int k, const void *alpha,
                 const float _Complex *a, int lda, const float _Complex *b, int ldb,
                 const void *beta, float _Complex *d, int ldd)
{
    for (int row = 0; row < m; row++) {
        for (int column = 0; column < n; column++) {
            float _Complex sum = 0;
            for (int i = fault == DROPS_A_TERM; i < k; i++)
                sum += a[row * lda + i] * b[i * ldb + column];
            d[row * ldd + column] = sum;
        }
    }
}

/* Looked up, but never called. */
char cblas_sgemv, cblas_dgemm, cblas_dgemv, cblas_dsyrk, cblas_dtrsm, cblas_zgemm;
