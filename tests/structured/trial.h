/* One structured product on small whole numbers, whose result must be exact. Whatever may not be
 * read holds NaN, and whatever may not be written must still hold it afterwards. */
#ifndef TESTS_STRUCTURED_TRIAL_H
#define TESTS_STRUCTURED_TRIAL_H

#include "support/support.h"

#include <complex.h>

/* glibc defines this for gcc alone. */
#ifndef CMPLX
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif

typedef struct trial_operand {
    vkmat_type type; /* C is absent without one; the others default to f32 */
    uint32_t structure;
    bool by_columns, broadcast;
    int64_t offset, padding, gap; /* before the first element, after a line, and between elements */
} trial_operand;

typedef struct trial {
    int64_t m, n, k, batch;
    trial_operand a, b, c, d;
    double alpha[2], beta[2];
    bool in_place; /* D is C, or without a C the factor that is not triangular */
    bool on_host;
    const char *kernel;
    uint64_t seed;
} trial;

typedef struct trial_outcome {
    char kernel[128], explanation[2048];
    uint64_t scratch;
} trial_outcome;

trial_outcome run_trial(vkmat_device *device, trial t);

/* Sizes are up to `most`. */
trial random_trial(uint64_t *seed, int64_t most, bool has_f64);

#endif
