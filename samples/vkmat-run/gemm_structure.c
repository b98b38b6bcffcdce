/* Complex, symmetric and triangular products in vkmat-run gemm. */
#include "gemm_problem.h"
#include "op_names.h"

#include <math.h>

enum {
    TRIANGLE = VKMAT_LOWER | VKMAT_UPPER,
    MIRRORED = VKMAT_SYMMETRIC | VKMAT_HERMITIAN,
};

bool is_complex_product(const gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    return type_is_complex(problem->a.type) || type_is_complex(problem->b.type) ||
           type_is_complex(problem->args.c.type) || type_is_complex(settings->out_type) ||
           settings->alpha.imaginary != 0 || settings->beta.imaginary != 0;
}

bool needs_floats(const gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    uint32_t flags = settings->a_structure | settings->b_structure | settings->d_structure;
    return flags & TRIANGLE || is_complex_product(problem);
}

uint32_t structure_of(const gemm_problem *problem, bool is_b)
{
    const gemm_settings *settings = problem->settings;
    uint32_t flags = is_b ? settings->b_structure : settings->a_structure;
    uint32_t triangle = flags & TRIANGLE;
    if ((is_b ? settings->trans_b : settings->trans_a) && triangle && triangle != TRIANGLE)
        flags ^= TRIANGLE;
    return flags | ((is_b ? settings->conj_b : settings->conj_a) ? VKMAT_CONJUGATE : 0);
}

/* Replaces a part x of an element with factor * x + term. The array is row-major, and its parts are
 * f32 or f64. */
static void change_part(const vkmat_view *array, uint64_t element, int part, double factor,
                        double term)
{
    uint64_t at = type_is_complex(array->type) ? 2 * element + (uint64_t)part : element;
    if (vkmat_type_real(array->type) == VKMAT_F64)
        ((double *)array->host)[at] = factor * ((double *)array->host)[at] + term;
    else
        ((float *)array->host)[at] = (float)(factor * ((float *)array->host)[at] + term);
}

/* The inverse of a uniform random triangle grows exponentially with its size. With a diagonal from
 * 1 to 3, or of ones, and the rest divided by the root of the size, it stays near 1. */
outcome condition_random_triangle(gemm_problem *problem, vkmat_view *factor)
{
    vkmat_type type = factor->type;
    if (!vkmat_type_is_float(vkmat_type_real(type)))
        return bad_input("a random triangle to solve with must be of floats, not %s",
                         vkmat_type_name(type));
    if (vkmat_type_bits(type) < 32)
        TRY(operand_convert(problem->session, VKMAT_F32, factor));
    uint64_t n = (uint64_t)factor->shape[factor->rank - 1], count = array_count(factor);
    double shrinking = 1 / sqrt((double)n);
    for (uint64_t i = 0; i < count; i++) {
        bool on_diagonal = i % n == i / n % n;
        for (int part = 0; part <= type_is_complex(type); part++)
            change_part(factor, i, part, on_diagonal ? 1 : shrinking, on_diagonal && !part ? 2 : 0);
    }
    return operand_convert(problem->session, type, factor);
}

double operation_count(const gemm_problem *problem, const vkmat_view *d)
{
    const vkmat_gemm_args *args = &problem->args;
    int64_t k = values_of(problem, true).shape[problem->b.rank > 1 ? problem->b.rank - 2 : 0];
    double count = 2 * (double)array_count(d) * (double)k;
    bool halved = args->d_structure & TRIANGLE;
    for (int is_b = 0; is_b < 2; is_b++) {
        uint32_t flags = structure_of(problem, is_b);
        halved |= flags & TRIANGLE && !(flags & MIRRORED);
        count *= type_is_complex((is_b ? problem->b : problem->a).type) ? 2 : 1;
    }
    return count * (halved ? 0.5 : 1) * (args->d_structure & VKMAT_RANK_2K ? 2 : 1);
}

/* In each matrix, between a row up to the diagonal and the column that is its mirror image. */
static outcome mirror_row(const vkmat_view *d, uint32_t flags, int64_t n, int64_t row)
{
    int64_t matrices = (int64_t)array_count(d) / (n * n);
    vkmat_view below = vkmat_host_matrix(d->host, d->type, matrices, row), above = below;
    below.offset = row * n;
    above.offset = row;
    below.stride[0] = above.stride[0] = n * n;
    above.stride[1] = n;
    const vkmat_view *to = flags & VKMAT_LOWER ? &above : &below;
    TRY_LIBRARY(vkmat_convert(flags & VKMAT_LOWER ? &below : &above, to));
    if (!(flags & VKMAT_HERMITIAN) || !type_is_complex(d->type))
        return SUCCESS;
    for (int64_t matrix = 0; matrix < matrices; matrix++)
        for (int64_t i = 0; i < row; i++)
            change_part(d, (uint64_t)(to->offset + matrix * n * n + i * to->stride[1]), 1, -1, 0);
    return SUCCESS;
}

/* A file does not carry the structure, so it gets the whole matrix that the triangle stands for. D
 * starts as zeros, and the library writes only the triangle. */
outcome complete_triangle(const gemm_problem *problem)
{
    const vkmat_view *d = &problem->args.d;
    uint32_t flags = problem->args.d_structure;
    if (!(flags & TRIANGLE))
        return SUCCESS;
    int64_t n = d->rank && array_count(d) ? d->shape[d->rank - 1] : 0;
    for (int64_t row = 1; flags & MIRRORED && row < n; row++)
        TRY(mirror_row(d, flags, n, row));
    say_line(problem->session, "triangle", "the %s one is computed, and the rest is %s",
             structure_text(flags & TRIANGLE).chars,
             !(flags & MIRRORED)                                   ? "zero"
             : flags & VKMAT_HERMITIAN && type_is_complex(d->type) ? "its conjugate mirror image"
                                                                   : "its mirror image");
    report_json(problem->session, "other_triangle",
                json_string(flags & MIRRORED ? "mirrored" : "zero"));
    return SUCCESS;
}
