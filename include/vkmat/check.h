/* What a comparison with the CPU found. A check returns VKMAT_OK when it could be carried out;
 * the report has the verdict. */
#ifndef VKMAT_CHECK_H
#define VKMAT_CHECK_H

#include <vkmat/view.h>

#define VKMAT_MAP_ROWS 16
#define VKMAT_MAP_COLUMNS 64

typedef enum vkmat_verdict {
    VKMAT_VERDICT_PASSED = 1,
    VKMAT_VERDICT_FAILED = 2,
    /* Nothing is provably wrong, but the result cannot be told from a wrong one. */
    VKMAT_VERDICT_INCONCLUSIVE = 3,
} vkmat_verdict;

typedef struct vkmat_report {
    size_t struct_size;
    uint64_t elements;
    uint64_t mismatches;
    uint64_t unwritten; /* elements known never to have been written */
    /* The element whose error is largest relative to its bound. */
    int64_t worst_index[VKMAT_MAX_RANK];
    double worst_actual, worst_expected, worst_bound;
    uint32_t rank;
    uint32_t passed; /* no element is provably wrong: `verdict` may still be inconclusive */
    /* Where the errors lie, over the last two axes: '.' right, 'x' some wrong, 'X' all wrong,
     * '?' unwritten. Each row is a string. */
    uint32_t map_rows, map_columns;
    char map[VKMAT_MAP_ROWS][VKMAT_MAP_COLUMNS + 8];
    char subject[64];  /* what was compared, such as "D" or a binding's name */
    char method[128];  /* how, such as "every element against a derived bound" */
    uint64_t unjudged; /* elements that are neither provably wrong nor confirmed */
    vkmat_verdict verdict;
    /* If it is inconclusive: why, and what would settle it. */
    char reason[188], remedy[192];
    /* Of a complex element, worst_actual and worst_expected are the real parts. */
    double worst_actual_imaginary, worst_expected_imaginary;
} vkmat_report;
#define VKMAT_REPORT()                                                                             \
    {                                                                                              \
        .struct_size = sizeof(vkmat_report)                                                        \
    }

typedef struct vkmat_check_options {
    size_t struct_size;
    /* With either set, |actual - expected| <= atol + rtol |expected| replaces the derived bound. */
    const double *rtol, *atol;
    vkmat_progress_fn progress;
    void *progress_user;
    uint32_t exhaustive; /* compute every element of a product, however large it is */
    uint32_t seed;       /* of a large product's random projections */
} vkmat_check_options;
#define VKMAT_CHECK_OPTIONS(...)                                                                   \
    {                                                                                              \
        .struct_size = sizeof(vkmat_check_options), __VA_ARGS__                                    \
    }

/* Compares two host views of one shape. Integers must match exactly, and so must NaNs and
 * infinities. Without a tolerance, floats may differ by a few units in the last place of the
 * narrower type at the data's magnitude. Of complex numbers, errors and magnitudes are moduli.
 * `options` may be NULL. */
VKMAT_API vkmat_status vkmat_compare(const vkmat_view *actual, const vkmat_view *expected,
                                     const vkmat_check_options *options, vkmat_report *report);

/* The report in words, with the map when it failed. Release the text with vkmat_free. */
VKMAT_API vkmat_status vkmat_report_describe(const vkmat_report *report, char **text);

#endif
