/* The judgement of one element. Nearly every element is settled by what chance would make of its
 * partial sums. Only one that is not has its terms read again and measured, order by order, until
 * some order explains it. */
#include "base/status.h"
#include "ref/product.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Once the verdict is known, measuring only refines the counts, and stops after so many terms. */
#define REFINING_WORK 0x1p25

typedef struct hearing {
    vm_judge *judge;
    const vm_ref_matrix *product;
    const vm_element *element; /* one variant */
    double actual;
} hearing;

/* A term is infinite only if a factor is. */
static vkmat_status read_terms(const hearing *h)
{
    const vm_ref_matrix *product = h->product;
    int64_t k = product->spec->k;
    if (!h->judge->terms && (uint64_t)k < SIZE_MAX / sizeof(double) - VM_LANES)
        h->judge->terms = malloc((size_t)(k + VM_LANES) * sizeof(double));
    if (!h->judge->terms)
        return vm_out_of_memory();
    vm_factor a = product->a;
    vm_factor b = product->b;
    a.rounded = h->element->variant & 1 ? product->spec->encoding[VM_A].rounded : 0;
    b.rounded = h->element->variant & 2 ? product->spec->encoding[VM_B].rounded : 0;
    vm_line_facts unused = {.fractional = true};
    for (int64_t start = 0; start < k; start += VM_CHUNK) {
        double *terms = h->judge->terms + start;
        double line[VM_CHUNK];
        vm_ref_matrix_load(product, &a, h->element->row, start, terms, &unused);
        int64_t count = vm_ref_matrix_load(product, &b, h->element->column, start, line, &unused);
        for (int64_t i = 0; i < count; i++) {
            bool finite = isfinite(terms[i]) && isfinite(line[i]);
            bool skipped = product->skips_zeros && (terms[i] == 0 || line[i] == 0);
            terms[i] = skipped ? 0 : terms[i] * line[i];
            terms[i] = finite && isinf(terms[i]) ? copysign(DBL_MAX, terms[i]) : terms[i];
        }
    }
    return vm_ref_advance(h->judge->pace, 32 * (double)k);
}

/* Without reading the terms again. Measuring them can only give more. */
static double guessed_reach(const vm_ref_matrix *product, vm_dot dot)
{
    double least_spread = dot.magnitude / sqrt(fmax((double)product->spec->k, 1));
    return fmax(vm_reach_by_chance(dot.sum, least_spread, dot.magnitude), dot.high - dot.low);
}

static bool only_counts(const vm_judge *judge)
{
    return judge->failed && judge->work > REFINING_WORK;
}

/* The order that explained the last element is tried first. */
static vkmat_status measure(const hearing *h, vm_standing goal, vm_verdict *verdict)
{
    VM_TRY(read_terms(h));
    vm_judge *judge = h->judge;
    vm_dot dot = h->element->dot;
    int64_t k = h->product->spec->k;
    double reach = vm_reach_by_chance(dot.sum, vm_spread(judge->terms, k), dot.magnitude);
    reach = fmax(reach, guessed_reach(h->product, dot));
    *verdict = vm_element_weigh(h->product, h->element, reach, h->actual);
    vm_order next = {0};
    for (vm_order order = judge->likely; verdict->standing < goal; order = next) {
        double measured = order.lanes ? vm_reach_in_order(judge->terms, k, order) : 0;
        if (measured > reach) {
            reach = measured;
            judge->likely = order;
            *verdict = vm_element_weigh(h->product, h->element, reach, h->actual);
        }
        judge->work += judge->failed || judge->unsure ? (double)k + 64 : 0;
        VM_TRY(vm_ref_advance(judge->pace, 4 * (double)k));
        if (!vm_order_next(&next, k))
            break;
    }
    judge->excess = fmax(judge->excess, reach / guessed_reach(h->product, dot));
    return VKMAT_OK;
}

static void keep_better(vm_verdict *best, vm_verdict other, double actual)
{
    if (other.standing > best->standing ||
        (other.standing == best->standing &&
         !(fabs(actual - other.expected) > fabs(actual - best->expected))))
        *best = other;
}

static vkmat_status look_at_orders(const hearing *h, vm_verdict *best)
{
    const vm_judge *judge = h->judge;
    if (only_counts(judge))
        return VKMAT_OK;
    vm_standing goal = vm_element_weigh(h->product, h->element, INFINITY, h->actual).standing;
    if (goal == VM_CONFIRMED && judge->work > REFINING_WORK)
        goal = VM_UNJUDGED;
    if (goal <= best->standing)
        return VKMAT_OK;
    vm_verdict verdict;
    VM_TRY(measure(h, goal, &verdict));
    keep_better(best, verdict, h->actual);
    return VKMAT_OK;
}

/* The smaller total is lost in the sum and the magnitude if the other dwarfs it. */
static vkmat_status totals_by_sign(const hearing *h, vm_term_totals *totals)
{
    vm_dot dot = h->element->dot;
    int64_t k = h->product->spec->k;
    *totals = (vm_term_totals){{dot.magnitude / 2 + dot.sum / 2, dot.magnitude / 2 - dot.sum / 2},
                               isfinite(dot.sum) ? 0 : dot.sum};
    if (dot.magnitude - fabs(dot.sum) > 0x1p-24 * dot.magnitude || k == 0 || only_counts(h->judge))
        return VKMAT_OK;
    VM_TRY(read_terms(h));
    h->judge->work += h->judge->failed ? 32 * (double)k : 0;
    *totals = (vm_term_totals){0};
    for (const double *term = h->judge->terms; term < h->judge->terms + k; term++) {
        totals->of_sign[*term < 0] += fabs(*term);
        totals->special += isfinite(*term) ? 0 : *term;
    }
    return VKMAT_OK;
}

static vkmat_status look_at_overflow(const hearing *h, vm_verdict *best)
{
    vm_term_totals totals;
    if (best->standing != VM_WRONG || !vm_element_may_overflow(h->product, h->element))
        return VKMAT_OK;
    VM_TRY(totals_by_sign(h, &totals));
    if (!vm_overflow_explains(h->product, h->element, &totals, h->actual))
        return VKMAT_OK;
    /* Where the true result has no finite value either, one is as good as another. */
    best->standing = isfinite(best->expected) || isfinite(h->actual) ? VM_UNJUDGED : VM_CONFIRMED;
    best->impasse = &vm_overflow_impasse;
    return VKMAT_OK;
}

vkmat_status vm_judge_element(vm_judge *judge, const vm_ref_matrix *product,
                              const vm_element *element, double actual, vm_verdict *best)
{
    double allowance = only_counts(judge) ? fmax(judge->excess, 1) : 1;
    *best = (vm_verdict){.expected = NAN};
    for (const vm_element *at = element; at && best->standing < VM_CONFIRMED; at = at->otherwise) {
        double reach = allowance * guessed_reach(product, at->dot);
        keep_better(best, vm_element_weigh(product, at, reach, actual), actual);
    }
    if (product->spec->accumulator == VKMAT_I32 || vm_check_has_tolerance(judge->pace->options))
        return VKMAT_OK;
    for (const vm_element *at = element; at && best->standing < VM_CONFIRMED; at = at->otherwise) {
        hearing h = {judge, product, at, actual};
        VM_TRY(look_at_orders(&h, best));
        VM_TRY(look_at_overflow(&h, best));
    }
    judge->failed |= best->standing == VM_WRONG;
    judge->unsure |= best->standing == VM_UNJUDGED;
    return VKMAT_OK;
}

void vm_judge_release(vm_judge *judge)
{
    free(judge->terms);
}
