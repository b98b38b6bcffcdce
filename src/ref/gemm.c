/* The reference product, and the choice of which elements a check computes. */
#include "ref/gemm.h"

#include "base/arith.h"
#include "base/status.h"
#include "ref/expansion.h"
#include "ref/product.h"
#include "ref/tally.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static vm_lines all_of(int64_t count)
{
    return (vm_lines){.step = 1, .count = count};
}

static vkmat_status store_element(void *context, const vm_ref_matrix *product,
                                  const vm_element *element)
{
    (void)context;
    vm_element_set_bits(product->d.view,
                        vm_plane_offset(&product->d, element->row, element->column),
                        vm_element_result(product, element));
    return vm_pulse_beat((double)product->spec->k + 16);
}

vkmat_status vm_ref_gemm(const vm_gemm_spec *spec)
{
    if (spec->batch == 0)
        return VKMAT_OK;
    if (vm_gemm_is_structured(spec))
        return vm_ref_structured_gemm(spec);
    vm_ref_sums *workspace = NULL;
    VM_TRY(vm_ref_sums_create(spec, &workspace));
    vm_ref_matrix product;
    vm_ref_matrix_begin(spec, &product);
    vkmat_status status = VKMAT_OK;
    for (int64_t matrix = 0; matrix < spec->batch && status == VKMAT_OK; matrix++) {
        vm_ref_matrix_select(&product, matrix);
        status = vm_ref_matrix_visit(&product, workspace, all_of(spec->m), all_of(spec->n),
                                     store_element, NULL);
    }
    free(workspace);
    return status;
}

/* ---- The check ---- */

typedef struct check {
    const vm_gemm_spec *spec; /* as it was given; the product's is always plain and real */
    vm_ref_matrix product;
    vm_expansion expansion;
    vm_element parts[VM_PARTS]; /* of the element of a structured product that is being visited */
    vm_ref_sums *workspace;
    const vkmat_check_options *options;
    int64_t period; /* 1 computes every element */
    int64_t judged;
    double planned; /* about how many elements will be judged */
    vm_ref_pace pace;
    vm_judge judge;
    vm_tally tally;
} check;

vkmat_status vm_ref_advance(vm_ref_pace *pace, double work)
{
    pace->work_since_report += work;
    if (pace->work_since_report < 0x1p25 || !pace->options)
        return VKMAT_OK;
    pace->work_since_report = 0;
    return vm_progress(pace->options->progress, pace->options->progress_user, "checking",
                       pace->fraction);
}

static vkmat_status count_judged(check *c)
{
    c->pace.fraction = (double)++c->judged < c->planned ? (double)c->judged / c->planned : 1;
    return vm_ref_advance(&c->pace, c->product.parts * ((double)c->product.spec->k + 64));
}

static vkmat_status judge_part(void *context, const vm_ref_matrix *product,
                               const vm_element *element)
{
    check *c = context;
    int64_t part = element->column % product->parts;
    c->parts[part] = *element;
    if (part + 1 < product->parts ||
        !vm_in_triangle(product->triangle, element->row, element->column / product->parts))
        return VKMAT_OK;
    VM_TRY(vm_expansion_judge(&c->judge, product, c->parts, &c->tally));
    return count_judged(c);
}

static vkmat_status judge_element(void *context, const vm_ref_matrix *product,
                                  const vm_element *element)
{
    check *c = context;
    double actual = vm_plane_value(&product->d, element->row, element->column, 0);
    vm_verdict verdict;
    VM_TRY(vm_judge_element(&c->judge, product, element, actual, &verdict));
    bool right = verdict.standing != VM_WRONG;
    if (verdict.standing == VM_UNJUDGED && !vm_check_has_tolerance(c->options))
        vm_tally_unjudged(&c->tally, verdict.impasse);
    vm_tally_size(&c->tally, verdict.size, verdict.stray, verdict.impasse);
    int64_t position = product->first_result + element->row * product->spec->n + element->column;
    bool integers = vm_gemm_is_exact(product->spec);
    bool measurable = isfinite(actual) && isfinite(verdict.expected) &&
                      right == (fabs(actual - verdict.expected) <= verdict.bound);
    if (!integers && (measurable || vm_check_has_tolerance(c->options)))
        vm_tally_float(&c->tally, position, actual, verdict.expected, verdict.bound);
    else
        vm_tally_exact(&c->tally, position, right, actual, verdict.expected);
    return count_judged(c);
}

static vkmat_status judge(check *c, vm_lines rows, vm_lines columns)
{
    return vm_ref_matrix_visit(&c->product, c->workspace, rows, columns,
                               c->product.expansion ? judge_part : judge_element, c);
}

/* Takes the first of the ranked rows: a fixed share, and then the unexplained ones until
 * one of them is wrong. */
static vkmat_status judge_suspects(check *c, const int64_t *ranked, int64_t unexplained,
                                   int64_t *taken)
{
    const vm_gemm_spec *spec = c->spec;
    int64_t share = vm_ceil_div(spec->m, c->period);
    int64_t wanted = vm_min(spec->m, unexplained + share);
    *taken = 0;
    do {
        int64_t count = vm_min(wanted - *taken, vm_max(share, 128));
        VM_TRY(judge(c, (vm_lines){.list = ranked + *taken, .count = count}, all_of(spec->n)));
        *taken += count;
    } while (*taken < wanted && c->tally.report.mismatches == 0);
    return VKMAT_OK;
}

/* A step near the golden section that reaches every residue, which spreads a lattice evenly. */
static int64_t lattice_step(int64_t period)
{
    for (int64_t step = (int64_t)(0.618 * (double)period + 0.5);; step++) {
        int64_t x = step;
        for (int64_t y = period; y != 0;) {
            int64_t rest = x % y;
            x = y;
            y = rest;
        }
        if (x == 1)
            return step;
    }
}

/* Pairs each residue of the rows with one of the columns, so that every row, every column and every
 * tile of a few times `period` elements is met. `chosen` has room for `count` rows. */
static vkmat_status judge_lattice(check *c, const int64_t *rows, int64_t count, uint64_t seed,
                                  int64_t *chosen)
{
    int64_t period = c->period;
    int64_t step = lattice_step(period);
    int64_t first = (int64_t)(seed % (uint64_t)period);
    for (int64_t residue = 0; residue < period; residue++, first = (first + step) % period) {
        vm_lines lines = {.list = chosen};
        for (int64_t i = 0; i < count; i++)
            if (rows[i] % period == residue)
                chosen[lines.count++] = rows[i];
        int64_t columns = vm_ceil_div(vm_max(c->spec->n - first, 0), period);
        VM_TRY(judge(c, lines, (vm_lines){.first = first, .step = period, .count = columns}));
    }
    return VKMAT_OK;
}

static vkmat_status judge_sample(check *c, uint64_t seed)
{
    int64_t m = c->product.spec->m;
    int64_t *ranked = calloc((size_t)m, 2 * sizeof *ranked);
    if (!ranked)
        return vm_out_of_memory();
    int64_t unexplained = 0;
    vkmat_status status = vm_ref_matrix_screen(&c->product, seed, &c->pace, ranked, &unexplained);
    int64_t taken = 0;
    if (status == VKMAT_OK)
        status = judge_suspects(c, ranked, unexplained, &taken);
    if (status == VKMAT_OK)
        status = judge_lattice(c, ranked + taken, m - taken, seed, ranked + m);
    free(ranked);
    return status;
}

/* The check may spend 64 multiply-adds on each element of the operands, and always a fixed number.
 */
static int64_t sampling_period(const vm_ref_matrix *product)
{
    double m = (double)product->spec->m;
    double n = (double)product->spec->n;
    double k = (double)product->spec->k;
    double always = 0x1p27 / (double)product->spec->batch;
    double budget = fmax(always, 64 * (m * k + k * n + m * n));
    return m * n * k <= budget ? 1 : (int64_t)ceil(4 * m * n * k / budget);
}

static vkmat_status judge_matrices(check *c)
{
    const vm_gemm_spec *spec = c->spec;
    if (c->period == 0)
        c->period = sampling_period(&c->product);
    c->planned = (double)c->tally.report.elements * fmin(1, 2 / (double)c->period);
    VM_TRY(vm_ref_sums_create(c->product.spec, &c->workspace));
    uint64_t seed = c->options ? c->options->seed : 0;
    for (int64_t matrix = 0; matrix < spec->batch; matrix++) {
        vm_ref_matrix_select(&c->product, matrix);
        if (c->product.expansion)
            vm_expansion_select(&c->expansion, matrix);
        VM_TRY(c->period == 1 ? judge(c, all_of(spec->m), all_of(spec->n))
                              : judge_sample(c, seed + (uint64_t)matrix));
    }
    return VKMAT_OK;
}

static vkmat_status judge_batch(check *c)
{
    vkmat_status status = VKMAT_OK;
    if (vm_gemm_is_structured(c->spec))
        status = vm_expansion_begin(c->spec, &c->expansion, &c->product);
    else
        vm_ref_matrix_begin(c->spec, &c->product);
    if (status == VKMAT_OK)
        status = judge_matrices(c);
    vm_judge_release(&c->judge);
    vm_expansion_release(&c->expansion);
    free(c->workspace);
    return status;
}

static void describe_method(check *c, const vm_gemm_spec *spec)
{
    vkmat_report *report = &c->tally.report;
    const char *standard = "against a derived bound";
    if (vm_gemm_is_exact(spec))
        standard = "exactly";
    else if (vm_check_has_tolerance(c->options))
        standard = "against the given tolerance";
    const char *by = vm_ref_is_solve(spec) ? "by its residual, " : "";
    if ((uint64_t)c->judged == report->elements)
        (void)snprintf(report->method, sizeof report->method, "%severy element %s%s", by,
                       spec->d_structure ? "of the triangle " : "", standard);
    else
        (void)snprintf(report->method, sizeof report->method,
                       "%s%" PRId64 " of them %s, the rest %s", by, c->judged, standard,
                       vm_ref_hides_sums(c->product.spec) ? "against estimates"
                                                          : "by random projections");
}

/* A solve is judged by what its solution multiplies back to. */
static const char *subject_of(const vm_gemm_spec *spec)
{
    if (!vm_ref_is_solve(spec))
        return "D";
    return vm_ref_inverted(spec) == VM_A ? "A D" : "D B";
}

vkmat_status vm_ref_gemm_check_sampled(const vm_gemm_spec *spec, const vkmat_check_options *options,
                                       int64_t period, vkmat_report *report)
{
    VM_TRY(vm_check_options_valid(options));
    check c = {.spec = spec, .options = options, .period = period, .pace = {options}};
    c.judge.pace = &c.pace;
    vkmat_view d = vm_gemm_given_d(spec);
    vm_tally_begin(&c.tally, &d, options, subject_of(spec), "");
    if (spec->d_structure)
        c.tally.report.elements = (c.tally.report.elements + (uint64_t)(spec->batch * spec->n)) / 2;
    if (spec->batch > 0)
        VM_TRY(judge_batch(&c));
    describe_method(&c, spec);
    return vm_tally_finish(&c.tally, report);
}

vkmat_status vm_ref_gemm_check(const vm_gemm_spec *spec, const vkmat_check_options *options,
                               vkmat_report *report)
{
    return vm_ref_gemm_check_sampled(spec, options, options && options->exhaustive ? 1 : 0, report);
}
