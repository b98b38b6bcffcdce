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

/* Looked up, but never called. */
char cblas_sgemv, cblas_dgemm, cblas_dgemv;
