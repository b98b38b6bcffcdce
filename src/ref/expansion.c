#include "ref/expansion.h"

#include "base/arith.h"
#include "base/status.h"
#include "ref/number.h"

#include <float.h>
#include <stdlib.h>

/* Roundings of a term, beyond a real product's. A complex alpha has more than a scale has. A device
 * divides to 2.5 gaps, perhaps into a reciprocal, and a complex division has six more steps. */
enum { ALPHA_ROUNDINGS = 2, DIVISION_ROUNDINGS = 4, COMPLEX_DIVISION_ROUNDINGS = 12 };

static int parts_of(const vm_gemm_spec *spec)
{
    return vm_type_is_complex(spec->view[VM_D].type) ? VM_PARTS : 1;
}

/* Returns what multiplies the whole sum. For a complex alpha that is a power of two, so that the
 * weights are exact. */
static double split_alpha(vm_expansion *e)
{
    double real = e->alpha.part[VM_REAL];
    double imaginary = e->alpha.part[VM_IMAGINARY];
    e->weight = (vm_complex){{real != 0 || imaginary == 0, imaginary != 0}};
    if (real == 0 || imaginary == 0 || !vm_complex_is_finite(e->alpha))
        return real + imaginary;
    int most = vm_largest_exponent(vm_type(e->given->accumulator));
    double scale = ldexp(1, (int)vm_min(ilogb(fmax(fabs(real), fabs(imaginary))) + 1, most));
    e->weight = (vm_complex){{real / scale, imaginary / scale}};
    return scale;
}

/* Neighbours are those that a kernel would add up first, which is what the orders of
 * partial_sums.h measure. */
static void list_terms(vm_expansion *e)
{
    for (int mirrored = 0; mirrored <= !!(e->given->d_structure & VKMAT_RANK_2K); mirrored++)
        for (int of_alpha = 0; of_alpha < VM_PARTS; of_alpha++)
            for (int left = 0; left < parts_of(e->given) && e->weight.part[of_alpha] != 0; left++)
                e->term[e->term_count++] = (vm_real_term){mirrored, of_alpha, left};
}

static vkmat_view type_alone(vkmat_view view)
{
    view.type = view.type ? vkmat_type_real(view.type) : view.type;
    view.host = NULL;
    return view;
}

static void describe_real(vm_expansion *e)
{
    const vm_gemm_spec *given = e->given;
    vm_gemm_spec *real = &e->real;
    *real = (vm_gemm_spec){.m = given->m,
                           .n = given->n * parts_of(given),
                           .batch = given->batch,
                           .alpha = split_alpha(e),
                           .beta = e->beta.part[VM_REAL],
                           .accumulator = given->accumulator,
                           .formula = given->formula,
                           .formula_type = given->formula_type};
    list_terms(e);
    real->k = given->k * e->term_count;
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        real->view[operand] = type_alone(given->view[operand]);
    if (!e->is_solve)
        return;
    real->view[VM_C] = real->view[e->solution];
    real->view[e->solution] = real->view[VM_D];
    real->view[VM_D].type = given->accumulator;
}

static void allow_for_solving(const vm_expansion *e, vm_ref_matrix *product)
{
    double gap = vm_ref_epsilon(e->real.view[e->solution].type);
    product->coarseness = gap > product->epsilon ? gap : 0;
    product->more_roundings += product->parts > 1 ? COMPLEX_DIVISION_ROUNDINGS : DIVISION_ROUNDINGS;
}

vkmat_status vm_expansion_begin(const vm_gemm_spec *given, vm_expansion *e, vm_ref_matrix *product)
{
    bool is_solve = vm_ref_is_solve(given);
    *e = (vm_expansion){
        .given = given,
        .alpha = is_solve ? (vm_complex){{-1, 0}} : vm_ref_alpha(given),
        .beta = is_solve ? vm_ref_alpha(given) : vm_ref_beta(given),
        .is_solve = is_solve,
        .solution = VM_B - vm_ref_inverted(given),
    };
    describe_real(e);
    vm_ref_matrix_begin(&e->real, product);
    product->expansion = e;
    product->parts = parts_of(given);
    product->triangle = given->d_structure & VM_TRIANGLE;
    product->more_roundings = given->alpha_imaginary != 0 ? ALPHA_ROUNDINGS : 0;
    if (!is_solve)
        return VKMAT_OK;
    allow_for_solving(e, product);
    e->breakdowns =
        calloc((size_t)(e->solution == VM_A ? given->m : given->n), sizeof *e->breakdowns);
    e->scratch = calloc((size_t)given->k, sizeof *e->scratch);
    return e->breakdowns && e->scratch ? VKMAT_OK : vm_out_of_memory();
}

void vm_expansion_select(vm_expansion *e, int64_t matrix)
{
    e->factor[VM_A] = vm_structured_of(e->given, VM_A, matrix);
    e->factor[VM_B] = vm_structured_of(e->given, VM_B, matrix);
    e->c = vm_structured_of(e->given, VM_C, matrix);
    e->d = vm_structured_of(e->given, VM_D, matrix);
    if (!e->is_solve)
        return;
    bool turned = e->solution == VM_B;
    e->c = turned ? vm_structured_turned(e->factor[VM_B]) : e->factor[VM_A];
    e->factor[e->solution] = turned ? vm_structured_turned(e->d) : e->d;
    vm_residual_find_breakdowns(e);
}

void vm_expansion_release(vm_expansion *e)
{
    free(e->breakdowns);
    free(e->scratch);
}

/* ---- Lines ---- */

/* The part of the right factor that goes with a term, and its sign: i times i is -1. */
typedef struct pick {
    int part;
    double sign;
} pick;

static pick right_pick(const vm_expansion *e, vm_real_term term, int result_part)
{
    int part = term.left_part ^ term.alpha_part ^ result_part;
    bool conjugated = term.mirrored && result_part && e->given->d_structure & VKMAT_HERMITIAN;
    return (pick){part, (term.left_part + term.alpha_part + part >= 2) != conjugated ? -1 : 1};
}

static void note_solve_facts(const vm_expansion *e, vm_operand which, double *values, int64_t count,
                             vm_line_facts *facts)
{
    double least = which == e->solution ? vm_ref_least_normal(e->real.view[which].type) : 0;
    for (double *value = values; value < values + count; value++) {
        facts->vanishing += fabs(*value) < least;
        facts->dropped |= !isfinite(*value);
        *value = isfinite(*value) ? *value : 0;
    }
    facts->fractional = true; /* even a whole quotient need not be exact */
}

void vm_expansion_load(const vm_expansion *e, vm_operand which, int64_t line, int64_t start,
                       int64_t count, double *values, vm_line_facts *facts)
{
    int parts = which == VM_B ? parts_of(e->given) : 1;
    int per_step = e->term_count;
    int per_half = e->term[per_step - 1].mirrored ? per_step / 2 : per_step;
    int64_t steps = count / per_step;
    double flush_limit = 0;
    for (int first = 0; first < per_step; first += per_half) {
        vm_operand source = first ? VM_B - which : which;
        vm_complex entries[VM_CHUNK];
        for (int64_t step = 0; step < steps; step++)
            entries[step] =
                vm_structured_at(&e->factor[source], line / parts, start / per_step + step);
        flush_limit = fmax(flush_limit, vm_flush_limit(e->real.view[source].type));
        for (int t = first; t < first + per_half; t++) {
            pick chosen = which == VM_A ? (pick){e->term[t].left_part, 1}
                                        : right_pick(e, e->term[t], (int)(line % parts));
            for (int64_t step = 0; step < steps; step++)
                values[step * per_step + t] = chosen.sign * entries[step].part[chosen.part];
        }
    }
    if (e->is_solve)
        note_solve_facts(e, which, values, count, facts);
    /* Before the weights, which are at most 1, can hide that the values are whole or normal. */
    vm_gather_facts(values, count, flush_limit, facts);
    for (int t = 0; which == VM_A && t < per_step; t++)
        for (int64_t i = t; i < count; i += per_step)
            values[i] *= e->weight.part[e->term[t].alpha_part];
}

/* ---- Elements ---- */

vm_ref_epilogue vm_expansion_epilogue(const vm_ref_matrix *product, int64_t row, int64_t column)
{
    const vm_expansion *e = product->expansion;
    int part = (int)(column % product->parts);
    vm_complex c = vm_structured_at(&e->c, row, column / product->parts);
    double imaginary = part == VM_REAL ? -e->beta.part[VM_IMAGINARY] : e->beta.part[VM_IMAGINARY];
    return (vm_ref_epilogue){
        .a_scale = 1,
        .b_scale = 1,
        .factor = product->alpha,
        .c = product->beta != 0 ? c.part[part] : 0,
        .bias = imaginary != 0 ? imaginary * c.part[!part] : 0,
        .bias_may_flush = fabs(c.part[!part]) < vm_flush_limit(e->real.view[VM_C].type),
    };
}

/* An element of the solution that is zero or denormal may have been anything below the normal
 * range, even before it was multiplied by alpha. */
static double solution_flushes(const vm_expansion *e, const vm_element *at)
{
    const vm_line_facts *x = e->solution == VM_A ? at->a : at->b;
    const vm_line_facts *triangle = e->solution == VM_A ? at->b : at->a;
    double least = fmax(vm_ref_least_normal(e->real.view[e->solution].type),
                        vm_ref_least_normal(e->real.accumulator) * vm_complex_size(e->beta));
    return least * fmin(triangle->total, (double)x->vanishing * triangle->peak);
}

double vm_expansion_flushes(const vm_ref_matrix *product, const vm_element *at)
{
    const vm_expansion *e = product->expansion;
    if (e->is_solve)
        return solution_flushes(e, at);
    if (product->alpha == 0 || (e->alpha.part[VM_REAL] == 1 && e->alpha.part[VM_IMAGINARY] == 0))
        return 0;
    /* Alpha may go into a factor first. Then its values and every sum are flushed at that scale. */
    double tiny = vm_ref_least_normal(e->real.accumulator) / fmin(fabs(product->alpha), 1);
    return 2 * tiny * fmin(at->a->total + at->b->total + (double)e->real.k, DBL_MAX);
}

bool vm_expansion_is_summed(const vm_ref_matrix *product, int64_t row, int64_t column)
{
    uint32_t structure = product->expansion->d.structure;
    return vm_in_triangle(structure, row, column / product->parts) &&
           !(structure & VKMAT_HERMITIAN && column == VM_PARTS * row + VM_IMAGINARY);
}

double vm_expansion_actual(const vm_ref_matrix *product, int64_t row, int64_t column)
{
    const vm_expansion *e = product->expansion;
    int64_t whole = column / product->parts;
    if (e->is_solve)
        return vm_residual_exists(e, row, whole) ? 0 : NAN;
    vm_structured as_stored = e->d;
    as_stored.structure &= VM_TRIANGLE;
    return vm_structured_at(&as_stored, row, whole).part[column % product->parts];
}
