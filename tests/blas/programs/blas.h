/* The standard BLAS entry points, as a program's own cblas.h would declare them. */
#ifndef TESTS_BLAS_H
#define TESTS_BLAS_H

#include <vkmat/core.h>

enum { CblasRowMajor = 101, CblasColMajor = 102 };
enum { CblasNoTrans = 111, CblasTrans = 112, CblasConjTrans = 113 };
enum { CblasUpper = 121, CblasLower = 122, CblasNonUnit = 131, CblasLeft = 141 };

VKMAT_API void sgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n,
                      const int *k, const float *alpha, const float *a, const int *lda,
                      const float *b, const int *ldb, const float *beta, float *c, const int *ldc);
VKMAT_API void dgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n,
                      const int *k, const double *alpha, const double *a, const int *lda,
                      const double *b, const int *ldb, const double *beta, double *c,
                      const int *ldc);
VKMAT_API void sgemv_(const char *trans, const int *m, const int *n, const float *alpha,
                      const float *a, const int *lda, const float *x, const int *incx,
                      const float *beta, float *y, const int *incy);
VKMAT_API void dgemv_(const char *trans, const int *m, const int *n, const double *alpha,
                      const double *a, const int *lda, const double *x, const int *incx,
                      const double *beta, double *y, const int *incy);

VKMAT_API void cblas_sgemm(int layout, int trans_a, int trans_b, int m, int n, int k, float alpha,
                           const float *a, int lda, const float *b, int ldb, float beta, float *c,
                           int ldc);
VKMAT_API void cblas_dgemm(int layout, int trans_a, int trans_b, int m, int n, int k, double alpha,
                           const double *a, int lda, const double *b, int ldb, double beta,
                           double *c, int ldc);
VKMAT_API void cblas_sgemm_batch_strided(int layout, int trans_a, int trans_b, int m, int n, int k,
                                         float alpha, const float *a, int lda, int stride_a,
                                         const float *b, int ldb, int stride_b, float beta,
                                         float *c, int ldc, int stride_c, int members);
VKMAT_API void cblas_sgemv(int layout, int trans, int m, int n, float alpha, const float *a,
                           int lda, const float *x, int incx, float beta, float *y, int incy);
VKMAT_API void cblas_dgemv(int layout, int trans, int m, int n, double alpha, const double *a,
                           int lda, const double *x, int incx, double beta, double *y, int incy);
VKMAT_API void cblas_ssyrk(int layout, int uplo, int trans, int n, int k, float alpha,
                           const float *a, int lda, float beta, float *c, int ldc);
VKMAT_API void cblas_strmm(int layout, int side, int uplo, int trans, int diag, int m, int n,
                           float alpha, const float *a, int lda, float *b, int ldb);
VKMAT_API void cblas_strsm(int layout, int side, int uplo, int trans, int diag, int m, int n,
                           float alpha, const float *a, int lda, float *b, int ldb);

#endif
