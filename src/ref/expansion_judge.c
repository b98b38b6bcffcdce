/* One element of a complex or structured product. Its parts are judged as a real product's elements
 * are. What is added here is where complex arithmetic and a structure's zeros meet infinities. */
#include "base/status.h"
#include "ref/expansion.h"
#include "ref/number.h"

/* ---- Infinities and NaNs ---- */

static bool lines_are_special(const vm_element *at)
{
    return at->a->special || at->b->special;
}

/* Whether some of the zeros in the lines are not stored. BLAS then skips stored ones too. */
static bool may_skip_zeros(const vm_expansion *e)
{
    return !e->factor[VM_A].is_complex || !e->factor[VM_B].is_complex ||
           (e->factor[VM_A].structure | e->factor[VM_B].structure | e->d.structure) & VM_TRIANGLE;
}

/* The element again, without any term that has a zero factor. It points to `facts`. */
static vm_element without_zeros(const vm_ref_matrix *product, const vm_element *at,
                                vm_line_facts facts[2])
{
    const vm_gemm_spec *spec = product->spec;
    double limit = fmax(vm_flush_limit(spec->view[VM_A].type), //
                        vm_flush_limit(spec->view[VM_B].type));
    vm_element again = {at->row, at->column, .a = &facts[VM_A], .b = &facts[VM_B]};
    vm_line_facts unused = facts[VM_A] = facts[VM_B] = (vm_line_facts){.fractional = true};
    for (int64_t start = 0; start < spec->k; start += VM_CHUNK) {
        double a[VM_CHUNK];
        double b[VM_CHUNK];
        vm_ref_matrix_load(product, &product->a, at->row, start, a, &unused);
        int64_t count = vm_ref_matrix_load(product, &product->b, at->column, start, b, &unused);
        for (int64_t i = 0; i < count; i++)
            if (a[i] == 0 || b[i] == 0)
                a[i] = b[i] = 0;
        vm_gather_facts(a, count, limit, &facts[VM_A]);
        vm_gather_facts(b, count, limit, &facts[VM_B]);
        vm_dot_add(&again.dot, a, b, count, spec->accumulator == VKMAT_F64);
    }
    return again;
}

/* Complex arithmetic multiplies by zero parts as well, so a NaN may come wherever an input is not
 * finite. */
static bool has_special_input(const vm_ref_matrix *product, const vm_element *at)
{
    const vm_expansion *e = product->expansion;
    return lines_are_special(at) || !vm_complex_is_finite(e->alpha) ||
           !vm_complex_is_finite(e->beta) ||
           !vm_complex_is_finite(vm_structured_at(&e->c, at->row, at->column / product->parts));
}

/* Such an alpha mixes the parts, so what is an infinity in one order is a NaN in another. */
static bool mixes_parts(const vm_expansion *e)
{
    return e->alpha.part[VM_REAL] != 0 && e->alpha.part[VM_IMAGINARY] != 0;
}

bool vm_expansion_may_overflow(const vm_ref_matrix *product, const vm_element *parts, double gain)
{
    const vm_expansion *e = product->expansion;
    vm_complex c = vm_structured_at(&e->c, parts->row, parts->column / product->parts);
    double total = vm_complex_size(e->beta) * vm_complex_size(c);
    for (int part = 0; part < product->parts; part++)
        total += gain * parts[part].dot.magnitude;
    return !(total * (1 + product->growth) <= vm_ref_largest(product->spec->accumulator));
}

/* The real judge knows neither that one part's overflow spoils the other, nor that alpha may
 * overflow a factor. The weights of a complex alpha may have halved the magnitudes. */
static bool overflow_explains(const vm_ref_matrix *product, const vm_element *parts, double actual)
{
    const vm_expansion *e = product->expansion;
    if (has_special_input(product, parts) || (isfinite(actual) && !mixes_parts(e)))
        return false;
    double alpha = vm_complex_size(e->alpha);
    double gain = vm_at_least_one(product->alpha) * (mixes_parts(e) ? 2 : 1);
    return alpha * fmax(parts->a->peak, parts->b->peak) > vm_ref_largest(e->real.accumulator) ||
           (product->parts > 1 && vm_expansion_may_overflow(product, parts, gain));
}

/* ---- A product's parts ---- */

static vkmat_status judge_sum(vm_judge *judge, const vm_ref_matrix *product, const vm_element *at,
                              double actual, vm_verdict *verdict)
{
    if (isnan(actual) || !lines_are_special(at) || !may_skip_zeros(product->expansion))
        return vm_judge_element(judge, product, at, actual, verdict);
    vm_line_facts facts[2];
    vm_element again = without_zeros(product, at, facts);
    vm_ref_matrix skipping = *product;
    skipping.skips_zeros = true;
    VM_TRY(vm_ref_advance(judge->pace, 32 * (double)product->spec->k));
    return vm_judge_element(judge, &skipping, &again, actual, verdict);
}

static vkmat_status judge_part(vm_judge *judge, const vm_ref_matrix *product,
                               const vm_element *parts, int part, double actual,
                               vm_verdict *verdict)
{
    const vm_element *at = &parts[part];
    if (!vm_expansion_is_summed(product, at->row, at->column)) {
        *verdict = (vm_verdict){.standing = actual == 0 ? VM_CONFIRMED : VM_WRONG};
        return VKMAT_OK;
    }
    vm_verdict agreed = {.expected = actual, .standing = VM_CONFIRMED, .size = NAN};
    bool spoiled = !isfinite(actual) && product->parts > 1 && has_special_input(product, at);
    *verdict = agreed;
    if (spoiled && isnan(actual))
        return VKMAT_OK;
    VM_TRY(judge_sum(judge, product, at, actual, verdict));
    if (spoiled && isnan(verdict->expected) && mixes_parts(product->expansion))
        *verdict = agreed;
    if (verdict->standing == VM_WRONG && overflow_explains(product, parts, actual)) {
        bool either_is_finite = isfinite(verdict->expected) || isfinite(actual);
        verdict->standing = either_is_finite ? VM_UNJUDGED : VM_CONFIRMED;
        verdict->impasse = &vm_overflow_impasse;
    }
    return VKMAT_OK;
}

static vkmat_status judge_product(vm_judge *judge, const vm_ref_matrix *product,
                                  const vm_element *parts, vm_finding *found)
{
    for (int part = 0; part < product->parts; part++) {
        found->actual.part[part] = vm_expansion_actual(product, parts->row, parts[part].column);
        VM_TRY(
            judge_part(judge, product, parts, part, found->actual.part[part], &found->part[part]));
    }
    return VKMAT_OK;
}

/* ---- The tally ---- */

/* The bound on the modulus of the error that says what the parts' own verdicts do; NaN if none. */
static double joint_bound(const vm_finding *found, bool right)
{
    double bound = 0;
    for (int part = 0; part < VM_PARTS; part++) {
        const vm_verdict *verdict = &found->part[part];
        double error = fabs(found->actual.part[part] - verdict->expected);
        if (!right && verdict->standing == VM_WRONG)
            return error > verdict->bound ? verdict->bound : NAN;
        if (right && !(isfinite(error) && error <= verdict->bound))
            return NAN;
        bound = hypot(bound, verdict->bound) * (1 + 0x1p-50);
    }
    return bound;
}

static void tally_finding(const vm_finding *found, int64_t position, bool is_exactly_wrong,
                          vm_tally *tally)
{
    const vm_verdict *part = found->part;
    const vm_verdict *worse = &part[part[VM_IMAGINARY].standing < part[VM_REAL].standing];
    const vm_verdict *wilder = &part[part[VM_IMAGINARY].stray > part[VM_REAL].stray];
    const double expected[] = {part[VM_REAL].expected, part[VM_IMAGINARY].expected};
    bool has_tolerance = vm_check_has_tolerance(tally->options);
    if (worse->standing == VM_UNJUDGED && !has_tolerance)
        vm_tally_unjudged(tally, worse->impasse);
    vm_tally_size(tally, part[VM_REAL].size + part[VM_IMAGINARY].size, wilder->stray,
                  wilder->impasse);
    bool right = worse->standing != VM_WRONG;
    double bound = joint_bound(found, right);
    if (is_exactly_wrong || (isnan(bound) && !has_tolerance))
        vm_tally_exact_complex(tally, position, right, found->actual.part, expected);
    else
        vm_tally_complex(tally, position, found->actual.part, expected, bound);
}

vkmat_status vm_expansion_judge(vm_judge *judge, const vm_ref_matrix *product,
                                const vm_element *parts, vm_tally *tally)
{
    const vm_expansion *e = product->expansion;
    vm_finding found = {.part[VM_IMAGINARY].standing = VM_CONFIRMED};
    VM_TRY((e->is_solve ? vm_residual_judge : judge_product)(judge, product, parts, &found));
    int64_t position =
        (product->first_result + parts->row * product->spec->n + parts->column) / product->parts;
    /* No tolerance excuses an imaginary part on a Hermitian diagonal. */
    bool is_exactly_wrong = found.part[VM_IMAGINARY].standing == VM_WRONG &&
                            !vm_expansion_is_summed(product, parts->row, parts->column + 1);
    tally_finding(&found, position, is_exactly_wrong, tally);
    /* The real judge takes less trouble after a bad verdict, which may since have been excused. */
    judge->failed = tally->report.mismatches > 0;
    judge->unsure = tally->report.unjudged > 0;
    return VKMAT_OK;
}
