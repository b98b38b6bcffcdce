/* A second BLAS that announces each call. Like some real ones, it builds the Fortran routine on the
 * CBLAS one, which the dynamic linker finds in libvkmat_blas. */
#include "blas.h"

#include <stdio.h>

static int transpose(const char *letter)
{
    return *letter == 'N' ? CblasNoTrans : CblasTrans;
}

void sgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const float *alpha, const float *a, const int *lda, const float *b, const int *ldb,
            const float *beta, float *c, const int *ldc)
{
    puts("other sgemm");
    cblas_sgemm(CblasColMajor, transpose(trans_a), transpose(trans_b), *m, *n, *k, *alpha, a, *lda,
                b, *ldb, *beta, c, *ldc);
}

void cblas_sgemm_batch_strided(int layout, int trans_a, int trans_b, int m, int n, int k,
                               float alpha, const float *a, int lda, int stride_a, const float *b,
                               int ldb, int stride_b, float beta, float *c, int ldc, int stride_c,
                               int members)
{
    puts("other batch");
    for (long i = 0; i < members; i++)
        cblas_sgemm(layout, trans_a, trans_b, m, n, k, alpha, a + i * stride_a, lda,
                    b + i * stride_b, ldb, beta, c + i * stride_c, ldc);
}
