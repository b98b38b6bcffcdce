/* The reference for complex and structured products, and for the triangular solve.
 *
 * Both factors are copied first, so D may be one of them. What is zero by structure, or because an
 * operand or a scalar is real, is left out of the sums and never meets an infinity. */
#include "base/arith.h"
#include "base/status.h"
#include "ref/product.h"
#include "ref/structure.h"

#include <math.h>
#include <stdlib.h>

enum { BLOCK = 16 }; /* lines of A that meet a line of B while it is in the cache */

/* A factor in doubles: [line][part][K]. */
typedef struct lines {
    double *values;
    int64_t count, length;
    int parts;
    uint32_t structure;
} lines;

typedef struct work {
    const vm_gemm_spec *spec;
    lines factor[2];
    vm_complex alpha, beta;
} work;

/* A complex number with the rounding errors of its making. */
typedef struct wide {
    vm_dot part[VM_PARTS];
} wide;

static double *part_of(const lines *factor, int64_t line, int part)
{
    return factor->values + (line * factor->parts + part) * factor->length;
}

static vm_complex entry_of(const lines *factor, int64_t line, int64_t at)
{
    vm_complex value = {0};
    for (int part = 0; part < factor->parts; part++)
        value.part[part] = part_of(factor, line, part)[at];
    return value;
}

static void set_entry(const lines *factor, int64_t line, int64_t at, vm_complex value)
{
    for (int part = 0; part < factor->parts && part < VM_PARTS; part++)
        part_of(factor, line, part)[at] = value.part[part];
}

static void load(lines *factor, vm_structured matrix)
{
    factor->structure = matrix.structure;
    for (int64_t line = 0; line < factor->count; line++)
        for (int64_t at = 0; at < factor->length; at++)
            set_entry(factor, line, at, vm_structured_at(&matrix, line, at));
}

static void add_times(vm_dot *total, double factor, vm_dot value)
{
    vm_dot_add(total, (double[]){factor}, &value.sum, 1, true);
    total->tail += isfinite(factor * value.tail) ? factor * value.tail : 0;
}

static void add_scaled(wide *total, vm_complex scalar, wide value)
{
    for (int s = 0; s < VM_PARTS; s++)
        for (int v = 0; v < VM_PARTS && scalar.part[s] != 0; v++)
            add_times(&total->part[s ^ v], s & v ? -scalar.part[s] : scalar.part[s], value.part[v]);
}

static wide widened(vm_complex value)
{
    return (wide){{{.sum = value.part[VM_REAL]}, {.sum = value.part[VM_IMAGINARY]}}};
}

static vm_complex rounded(wide value)
{
    return (vm_complex){{value.part[VM_REAL].sum + value.part[VM_REAL].tail,
                         value.part[VM_IMAGINARY].sum + value.part[VM_IMAGINARY].tail}};
}

static wide dot_over(const work *w, const int64_t line[2], vm_span span)
{
    const lines *a = &w->factor[VM_A];
    const lines *b = &w->factor[VM_B];
    wide total = {0};
    for (int p = 0; p < a->parts && span.first < span.end; p++) {
        for (int q = 0; q < b->parts; q++) {
            vm_dot dot = {0};
            vm_dot_add(&dot, part_of(a, line[VM_A], p) + span.first,
                       part_of(b, line[VM_B], q) + span.first, span.end - span.first,
                       w->spec->accumulator == VKMAT_F64);
            add_times(&total.part[p ^ q], p & q ? -1 : 1, dot);
        }
    }
    return total;
}

/* ---- Products ---- */

/* An element of alpha A B. */
static wide product_at(const work *w, int64_t row, int64_t column)
{
    const int64_t line[] = {row, column};
    vm_span span = {0, w->spec->k};
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        uint32_t structure = w->factor[factor].structure;
        if (vm_is_triangular(structure) && structure & VKMAT_LOWER)
            span.end = vm_min(span.end, line[factor] + 1);
        else if (vm_is_triangular(structure))
            span.first = vm_max(span.first, line[factor]);
    }
    wide total = {0};
    add_scaled(&total, w->alpha, dot_over(w, line, span));
    return total;
}

static vm_complex result_at(const work *w, const vm_structured *c, int64_t i, int64_t j)
{
    wide total = product_at(w, i, j);
    if (w->spec->d_structure & VKMAT_RANK_2K) {
        wide mirror = product_at(w, j, i);
        add_times(&total.part[VM_REAL], 1, mirror.part[VM_REAL]);
        add_times(&total.part[VM_IMAGINARY], w->spec->d_structure & VKMAT_HERMITIAN ? -1 : 1,
                  mirror.part[VM_IMAGINARY]);
    }
    add_scaled(&total, w->beta, widened(vm_structured_at(c, i, j)));
    return rounded(total);
}

static vkmat_status multiply(const work *w, int64_t matrix)
{
    const vm_gemm_spec *spec = w->spec;
    vm_structured c = vm_structured_of(spec, VM_C, matrix);
    vm_structured d = vm_structured_of(spec, VM_D, matrix);
    for (int64_t first = 0; first < spec->m; first += BLOCK) {
        for (int64_t j = 0; j < spec->n; j++) {
            VM_TRY(vm_pulse_beat(4.0 * BLOCK * (double)spec->k));
            for (int64_t i = first; i < vm_min(first + BLOCK, spec->m); i++)
                if (vm_in_triangle(d.structure, i, j))
                    vm_structured_set(&d, i, j, result_at(w, &c, i, j));
        }
    }
    return VKMAT_OK;
}

/* ---- The solve ---- */

/* By substitution. On either side, a line of the triangle times a line of the solution is an
 * element of the right-hand side, whose copy becomes the solution. */
static vkmat_status solve(const work *w, int64_t matrix)
{
    vm_operand inverted = vm_ref_inverted(w->spec);
    const lines *triangle = &w->factor[inverted];
    const lines *x = &w->factor[VM_B - inverted];
    vm_structured d = vm_structured_of(w->spec, VM_D, matrix);
    bool forward = triangle->structure & VKMAT_LOWER;
    for (int64_t first = 0; first < x->count; first += BLOCK) {
        for (int64_t step = 0; step < x->length; step++) {
            VM_TRY(vm_pulse_beat(4.0 * BLOCK * (double)step));
            int64_t at = forward ? step : x->length - 1 - step;
            vm_span known = forward ? (vm_span){0, at} : (vm_span){at + 1, x->length};
            for (int64_t side = first; side < vm_min(first + BLOCK, x->count); side++) {
                const int64_t line[] = {inverted == VM_A ? at : side, inverted == VM_A ? side : at};
                wide rest = {0};
                add_scaled(&rest, w->alpha, widened(entry_of(x, side, at)));
                add_scaled(&rest, (vm_complex){{-1, 0}}, dot_over(w, line, known));
                vm_complex value = vm_complex_quotient(rounded(rest), entry_of(triangle, at, at));
                set_entry(x, side, at, value);
                vm_structured_set(&d, line[VM_A], line[VM_B], value);
            }
        }
    }
    return VKMAT_OK;
}

static bool make_room(work *w, vm_operand operand)
{
    const vm_gemm_spec *spec = w->spec;
    bool becomes_d = vm_ref_is_solve(spec) && operand != vm_ref_inverted(spec);
    lines *factor = &w->factor[operand];
    *factor = (lines){.count = operand == VM_A ? spec->m : spec->n,
                      .length = spec->k,
                      .parts = 1 + vm_type_is_complex(spec->view[becomes_d ? VM_D : operand].type)};
    factor->values =
        calloc((size_t)vm_max(factor->count * factor->length, 1), factor->parts * sizeof(double));
    return factor->values != NULL;
}

vkmat_status vm_ref_structured_gemm(const vm_gemm_spec *spec)
{
    work w = {spec, .alpha = vm_ref_alpha(spec), .beta = vm_ref_beta(spec)};
    bool has_room = make_room(&w, VM_A) && make_room(&w, VM_B);
    vkmat_status status = has_room ? VKMAT_OK : vm_out_of_memory();
    for (int64_t matrix = 0; status == VKMAT_OK && matrix < spec->batch; matrix++) {
        load(&w.factor[VM_A], vm_structured_of(spec, VM_A, matrix));
        load(&w.factor[VM_B], vm_structured_of(spec, VM_B, matrix));
        status = (vm_ref_is_solve(spec) ? solve : multiply)(&w, matrix);
    }
    free(w.factor[VM_A].values);
    free(w.factor[VM_B].values);
    return status;
}
