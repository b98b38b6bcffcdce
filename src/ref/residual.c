/* The judgement of a triangular solve. A solver is backward stable if each element of alpha B - A D
 * is within rounding of the same element of |A| |D|, whatever A's condition. That is a product's
 * bound. What a product lacks is a solution that stops being finite part of the way along. */
#include "base/status.h"
#include "ref/expansion.h"
#include "ref/number.h"

static const vm_impasse singular = {
    "the triangle has a zero or a denormal on its diagonal, so a right device may give infinities "
    "or NaNs, and those cannot be checked",
    "solve with a triangle that is not singular"};
static const vm_impasse not_finite = {
    "an operand holds an infinity or a NaN, and past it no residual can be formed",
    "check a solve of finite operands"};

static const vm_structured *triangle_of(const vm_expansion *e)
{
    return &e->factor[VM_B - e->solution];
}

/* Turns a place in a line of the solution into its step in the substitution, and back. */
static int64_t in_order(const vm_expansion *e, int64_t index)
{
    return triangle_of(e)->structure & VKMAT_LOWER ? index : e->given->k - 1 - index;
}

static vm_complex right_side(const vm_expansion *e, int64_t line, int64_t at)
{
    return e->solution == VM_A ? vm_structured_at(&e->c, line, at)
                               : vm_structured_at(&e->c, at, line);
}

static bool is_singular_at(const vm_expansion *e, int64_t at)
{
    vm_complex pivot = vm_structured_at(triangle_of(e), at, at);
    double least = fmax(vm_flush_limit(triangle_of(e)->numbers.type),
                        vm_ref_least_normal(e->real.accumulator));
    return fabs(pivot.part[VM_REAL]) < least && fabs(pivot.part[VM_IMAGINARY]) < least;
}

/* ---- Where a line of the solution breaks down ---- */

/* The size of what a step divides by its pivot, going by the device's own solution so far. */
static double dividend_size(const vm_expansion *e, int64_t line, int64_t step, bool *special)
{
    int64_t at = in_order(e, step);
    vm_complex given = right_side(e, line, at);
    double size = vm_complex_size(e->beta) * vm_complex_size(given);
    *special = !vm_complex_is_finite(given) || !vm_complex_is_finite(e->beta);
    for (int64_t known = 0; known <= step; known++) {
        vm_complex entry = vm_structured_at(triangle_of(e), at, in_order(e, known));
        vm_complex x = vm_structured_at(&e->factor[e->solution], line, in_order(e, known));
        *special |= !vm_complex_is_finite(entry);
        size += known < step ? vm_complex_size(entry) * vm_complex_size(x) : 0;
    }
    return size;
}

/* Whether the step itself may give what is not finite. Alpha may be applied last. The margin is for
 * rounding, and for the sums of parts in a complex division. */
static vm_breakdown breakdown_at(const vm_expansion *e, int64_t line, int64_t step)
{
    int64_t at = in_order(e, step);
    bool special = false;
    double size = (e->d.is_complex ? 4 : 2) * dividend_size(e, line, step, &special);
    if (special)
        return (vm_breakdown){step, VM_CONFIRMED, &not_finite};
    if (is_singular_at(e, at))
        return (vm_breakdown){step, VM_UNJUDGED, &singular};
    double pivot = vm_complex_size(vm_structured_at(triangle_of(e), at, at));
    double room = vm_ref_largest(e->real.accumulator) * fmin(vm_complex_size(e->beta), 1);
    bool fits = size < room && size / pivot < fmin(room, vm_ref_largest(e->d.numbers.type));
    return (vm_breakdown){step, fits ? VM_WRONG : VM_UNJUDGED, &vm_overflow_impasse};
}

/* A device that truncates overflows to the largest number. */
static vm_breakdown first_breakdown(const vm_expansion *e, int64_t line)
{
    double largest = vm_ref_largest(e->d.numbers.type);
    for (int64_t step = 0; step < e->given->k; step++) {
        vm_complex x = vm_structured_at(&e->factor[e->solution], line, in_order(e, step));
        if (fabs(x.part[VM_REAL]) < largest && fabs(x.part[VM_IMAGINARY]) < largest)
            continue;
        vm_breakdown found = breakdown_at(e, line, step);
        if (found.standing != VM_WRONG || !vm_complex_is_finite(x))
            return found;
    }
    return (vm_breakdown){e->given->k, VM_CONFIRMED};
}

static void subtract_product(vm_complex *total, vm_complex x, vm_complex y)
{
    for (int p = 0; p < VM_PARTS; p++)
        for (int q = 0; q < VM_PARTS; q++)
            total->part[p ^ q] -= (p & q ? -1 : 1) * x.part[p] * y.part[q];
}

/* Solves a line with an error of a device's size in every step, since such errors may grow where
 * the true solution does not. A device's own are other ones, hence the wide margin. */
static bool may_overflow_somewhere(const vm_expansion *e, int64_t line)
{
    vm_complex *x = e->scratch;
    double gaps = (double)e->given->k * vm_ref_epsilon(e->real.accumulator);
    double room = 0x1p-24 * vm_ref_largest(e->real.accumulator) * fmin(vm_complex_size(e->beta), 1);
    for (int64_t step = 0; step < e->given->k; step++) {
        int64_t at = in_order(e, step);
        vm_complex rest = {0}; /* negated, and so is x */
        subtract_product(&rest, e->beta, right_side(e, line, at));
        double size = vm_complex_size(rest);
        for (int64_t known = 0; known < step; known++) {
            vm_complex entry = vm_structured_at(triangle_of(e), at, in_order(e, known));
            subtract_product(&rest, entry, x[known]);
            size += vm_complex_size(entry) * vm_complex_size(x[known]);
        }
        rest.part[VM_REAL] += copysign(gaps * size, rest.part[VM_REAL]);
        x[step] = vm_complex_quotient(rest, vm_structured_at(triangle_of(e), at, at));
        if (!(fmax(size, vm_complex_size(x[step])) < room) ||
            2 * vm_complex_size(x[step]) > vm_ref_largest(e->d.numbers.type))
            return true;
    }
    return false;
}

/* Why some step of this line may rightly give an infinity or a NaN; NULL if none may. */
static const vm_impasse *flaw_in(const vm_expansion *e, int64_t line)
{
    for (int64_t step = 0; step < e->given->k; step++) {
        bool special = false;
        dividend_size(e, line, step, &special);
        if (special)
            return &not_finite;
        if (is_singular_at(e, in_order(e, step)))
            return &singular;
    }
    return may_overflow_somewhere(e, line) ? &vm_overflow_impasse : NULL;
}

/* A later step's infinity may meet the triangle's zeros, and turn earlier steps into NaNs, as in
 * OpenBLAS. Looking for one takes quadratic time, so the first line that needs it speaks for all:
 * after that the check has failed, or cannot pass. */
void vm_residual_find_breakdowns(vm_expansion *e)
{
    const vm_impasse *flaw = NULL;
    bool searched = false;
    for (int64_t line = 0; line < (e->solution == VM_A ? e->given->m : e->given->n); line++) {
        vm_breakdown *found = &e->breakdowns[line];
        *found = first_breakdown(e, line);
        if (found->standing != VM_WRONG ||
            !isnan(vm_complex_size(
                vm_structured_at(&e->factor[e->solution], line, in_order(e, found->step)))))
            continue;
        flaw = searched ? flaw : flaw_in(e, line);
        searched = true;
        if (flaw)
            *found = (vm_breakdown){found->step, VM_UNJUDGED, flaw};
    }
}

bool vm_residual_exists(const vm_expansion *e, int64_t row, int64_t column)
{
    const int64_t index[] = {row, column};
    return in_order(e, index[VM_B - e->solution]) < e->breakdowns[index[e->solution]].step;
}

/* ---- One element ---- */

/* Of a finite element of the solution, whose line of the triangle is not finite. Such an entry may
 * be skipped where it meets a zero. */
static vm_standing standing_despite_triangle(const vm_expansion *e, int64_t line, int64_t at)
{
    for (int64_t step = 0; step <= in_order(e, at); step++) {
        int64_t known = in_order(e, step);
        if (!vm_complex_is_finite(vm_structured_at(triangle_of(e), at, known)) &&
            vm_complex_size(vm_structured_at(&e->factor[e->solution], line, known)) != 0)
            return VM_WRONG;
    }
    return VM_UNJUDGED;
}

/* False if the element has a residual to be judged by. */
static bool judge_without_residual(const vm_expansion *e, const vm_element *at, int64_t column,
                                   vm_finding *found)
{
    const int64_t index[] = {at->row, column};
    int64_t line = index[e->solution];
    int64_t place = index[VM_B - e->solution];
    vm_complex x = vm_structured_at(&e->d, at->row, column);
    vm_verdict verdict = {.expected = NAN, .impasse = &not_finite, .size = NAN};
    if (!vm_residual_exists(e, at->row, column)) {
        verdict.standing = vm_complex_is_finite(x) ? VM_UNJUDGED : e->breakdowns[line].standing;
        verdict.impasse = e->breakdowns[line].impasse;
    } else if (!vm_complex_is_finite(right_side(e, line, place)) ||
               !vm_complex_is_finite(e->beta)) {
        verdict.standing = VM_WRONG;
    } else if ((e->solution == VM_A ? at->b : at->a)->dropped) {
        verdict.standing = standing_despite_triangle(e, line, place);
    } else {
        return false;
    }
    /* With a tolerance, only this agreement counts. */
    for (int part = 0; part <= e->d.is_complex; part++) {
        if (verdict.standing == VM_CONFIRMED)
            verdict.expected = x.part[part];
        else if (!vm_complex_is_finite(x))
            verdict.expected = found->part[part].expected;
        found->actual.part[part] = x.part[part];
        found->part[part] = verdict;
    }
    return true;
}

/* A complex division, or an alpha that is applied last, carries one part's error into the other. */
static vm_element with_other_part(vm_element at, vm_dot other)
{
    double swing = fmax(other.high - other.low, fabs(other.sum));
    at.dot.magnitude += other.magnitude;
    at.dot.high = fmax(at.dot.high, at.dot.low + swing);
    return at;
}

/* A right residual is all error, so a product's test for strays does not apply. One that only
 * underflow explains is harmless if it is within the rounding of a typical element, as in the tail
 * of a solution that decays. */
static void weigh_underflow(const vm_ref_matrix *product, const vm_element *at, double residual,
                            vm_verdict *verdict)
{
    double root = sqrt((double)product->spec->k);
    double tiny = vm_ref_least_normal(product->spec->accumulator);
    double flushed = vm_expansion_flushes(product, at) + 8 * (double)product->spec->k * tiny;
    verdict->stray = 0;
    bool excused = verdict->standing == VM_UNJUDGED && residual <= flushed;
    if (!excused && !(verdict->standing == VM_CONFIRMED && residual > verdict->size / 2))
        return;
    verdict->standing = VM_CONFIRMED;
    verdict->impasse = &vm_denormal_impasse;
    verdict->stray =
        residual * VM_USELESS_ERROR * root / fmax(product->coarseness, product->epsilon);
}

/* A pivot that is so large has a denormal reciprocal. */
static bool is_out_of_range(const vm_ref_matrix *product, const vm_element *parts)
{
    const vm_expansion *e = product->expansion;
    int64_t at = e->solution == VM_A ? parts->column / product->parts : parts->row;
    double pivot = vm_complex_size(vm_structured_at(triangle_of(e), at, at));
    return pivot * vm_ref_least_normal(e->real.accumulator) > 0.5 ||
           vm_expansion_may_overflow(product, parts, 1);
}

vkmat_status vm_residual_judge(vm_judge *judge, const vm_ref_matrix *product,
                               const vm_element *parts, vm_finding *found)
{
    for (int part = 0; part < product->parts; part++) {
        vm_ref_epilogue terms = vm_epilogue_at(product, &parts[part]);
        found->part[part].expected = product->beta * terms.c + terms.bias;
    }
    if (judge_without_residual(product->expansion, parts, parts->column / product->parts, found))
        return VKMAT_OK;
    for (int part = 0; part < product->parts; part++) {
        vm_element at =
            product->parts > 1 ? with_other_part(parts[part], parts[!part].dot) : parts[part];
        vm_verdict *verdict = &found->part[part];
        double wanted = verdict->expected;
        double residual = vm_element_x(product, &at);
        VM_TRY(vm_judge_element(judge, product, &at, 0, verdict));
        verdict->size = at.dot.magnitude + fabs(wanted);
        weigh_underflow(product, &at, fabs(residual), verdict);
        if (verdict->standing == VM_WRONG && is_out_of_range(product, parts))
            *verdict = (vm_verdict){.standing = VM_UNJUDGED, .impasse = &vm_overflow_impasse};
        verdict->expected = wanted;
        found->actual.part[part] = wanted - residual;
    }
    return VKMAT_OK;
}
