#include <stdio.h>
#include <vkmat/glsl.h>

void sgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const float *alpha, const float *a, const int *lda, const float *b, const int *ldb,
            const float *beta, float *c, const int *ldc);

int main(void)
{
    vkmat_module *module;
    if (vkmat_module_from_glsl("#version 450\nvoid main() {}\n", NULL, &module)) {
        fprintf(stderr, "%s\n", vkmat_error_message());
        return 1;
    }
    vkmat_module_destroy(module);

    /* BLAS is column-major, so the operands change places. */
    const float a[] = {1, 2, 3, 4, 5, 6}, b[] = {1, 0, 0, 1, 1, 1}, one = 1, zero = 0;
    const int two = 2, three = 3;
    float d[4];
    sgemm_("N", "N", &two, &two, &three, &one, b, &two, a, &three, &zero, d, &two);
    printf("%g %g\n%g %g\n", d[0], d[1], d[2], d[3]);
    return 0;
}
