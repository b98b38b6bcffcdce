/* The sums of a product, block by block, so that memory does not grow with the operands.
 *
 * A product of two values up to f32 is exact in a double, and so is any sum of integer ones. An f64
 * product keeps the rounding error of each step as well (Ogita, Rump and Oishi's Dot2). */
#include "base/arith.h"
#include "base/status.h"
#include "ref/product.h"
#include "ref/structure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 128 };

/* One chunk of up to BLOCK lines. */
typedef struct panel {
    double *values;
    int64_t count;
    int64_t line[BLOCK];
    vm_line_facts facts[BLOCK];
} panel;

/* Each factor as it is, and rounded if it may be. A variant has a bit for each that is rounded. */
enum { VARIANTS = 4 };
struct vm_ref_sums {
    panel a[2], b[2];
    int64_t pitch, dot_count;
    uint32_t may_round;
    vm_dot dots[]; /* `dot_count` for each variant up to `may_round` */
};

vkmat_status vm_ref_sums_create(const vm_gemm_spec *spec, vm_ref_sums **workspace)
{
    int64_t rows = vm_min(spec->m, BLOCK);
    int64_t columns = vm_min(spec->n, BLOCK);
    int64_t pitch = vm_round_up(vm_min(spec->k, VM_CHUNK), VM_LANES);
    uint32_t may_round =
        (spec->encoding[VM_A].rounded ? 1 : 0) + (spec->encoding[VM_B].rounded ? 2 : 0);
    int64_t dots = rows * columns * (may_round + 1);
    int64_t versions = may_round ? 2 : 1;
    vm_ref_sums *room = malloc(sizeof *room + (size_t)dots * sizeof(vm_dot) +
                               (size_t)(versions * (rows + columns) * pitch) * sizeof(double));
    if (!room)
        return vm_out_of_memory();
    room->pitch = pitch;
    room->dot_count = rows * columns;
    room->may_round = may_round;
    for (int64_t i = 0; i < versions; i++) {
        room->a[i].values = (double *)(room->dots + dots) + i * (rows + columns) * pitch;
        room->b[i].values = room->a[i].values + rows * pitch;
    }
    *workspace = room;
    return VKMAT_OK;
}

static void add_plain(const double *a, const double *b, int64_t count, vm_dot *dot)
{
    double sum[VM_LANES] = {0};
    double magnitude[VM_LANES] = {0};
    for (int64_t i = 0; i < count; i += VM_LANES) {
        const double term[VM_LANES] = {a[i] * b[i], a[i + 1] * b[i + 1], a[i + 2] * b[i + 2],
                                       a[i + 3] * b[i + 3]};
        /* Written out, so that compilers keep the lanes in vector registers. */
        sum[0] += term[0];
        sum[1] += term[1];
        sum[2] += term[2];
        sum[3] += term[3];
        magnitude[0] += fabs(term[0]);
        magnitude[1] += fabs(term[1]);
        magnitude[2] += fabs(term[2]);
        magnitude[3] += fabs(term[3]);
    }
    for (int lane = 0; lane < VM_LANES; lane++) {
        dot->sum += sum[lane];
        dot->magnitude += magnitude[lane];
    }
}

static void add_compensated(const double *a, const double *b, int64_t count, vm_dot *dot)
{
    vm_dot total = *dot;
    for (int64_t i = 0; i < count; i++) {
        double term = a[i] * b[i];
        double sum = total.sum + term;
        double taken = sum - total.sum;
        total.tail += (total.sum - (sum - taken)) + (term - taken) + fma(a[i], b[i], -term);
        total.sum = sum;
        total.magnitude += fabs(term);
    }
    if (!isfinite(total.tail))
        total.tail = 0;
    *dot = total;
}

void vm_dot_add(vm_dot *dot, const double *a, const double *b, int64_t count, bool compensated)
{
    int64_t plain = compensated ? 0 : count - count % VM_LANES;
    if (plain > 0)
        add_plain(a, b, plain, dot);
    if (plain < count)
        add_compensated(a + plain, b + plain, count - plain, dot);
}

static void choose_lines(panel *to, vm_lines lines, int parts, int64_t from)
{
    to->count = vm_min(lines.count * parts - from, BLOCK);
    for (int64_t i = 0; i < to->count; i++) {
        int64_t entry = (from + i) / parts;
        int64_t line = lines.list ? lines.list[entry] : lines.first + entry * lines.step;
        to->line[i] = line * parts + i % parts;
        to->facts[i] = (vm_line_facts){0};
    }
}

/* Fills both of a factor's panels. */
static int64_t load_panels(const vm_ref_matrix *product, vm_operand which, int64_t start,
                           int64_t pitch, panel *panels)
{
    vm_factor factor = which == VM_A ? product->a : product->b;
    vkmat_type rounded = product->spec->encoding[which].rounded;
    int64_t length = 0;
    for (panel *to = panels; to <= panels + !!rounded; to++, factor.rounded = rounded)
        for (int64_t i = 0; i < to->count; i++)
            length = vm_ref_matrix_load(product, &factor, to->line[i], start,
                                        to->values + i * pitch, &to->facts[i]);
    return length;
}

static void add_chunk(vm_ref_sums *room, uint32_t variant, int64_t length, bool compensated)
{
    const panel *a = &room->a[variant % 2];
    const panel *b = &room->b[variant / 2];
    vm_dot *dot = room->dots + variant * room->dot_count;
    for (int64_t i = 0; i < a->count; i++) {
        for (int64_t j = 0; j < b->count; j++, dot++) {
            (compensated ? add_compensated : add_plain)(a->values + i * room->pitch,
                                                        b->values + j * room->pitch, length, dot);
            dot->low = dot->sum < dot->low ? dot->sum : dot->low;
            dot->high = dot->sum > dot->high ? dot->sum : dot->high;
        }
    }
}

static void sum_block(const vm_ref_matrix *product, vm_ref_sums *room)
{
    for (uint32_t variant = 0; variant <= room->may_round; variant++)
        memset(room->dots + variant * room->dot_count, 0,
               (size_t)(room->a->count * room->b->count) * sizeof(vm_dot));
    for (int64_t start = 0; start < product->spec->k; start += VM_CHUNK) {
        load_panels(product, VM_A, start, room->pitch, room->a);
        int64_t length = load_panels(product, VM_B, start, room->pitch, room->b);
        for (uint32_t variant = 0; variant <= room->may_round; variant++)
            if (!(variant & ~room->may_round))
                add_chunk(room, variant, length, product->spec->accumulator == VKMAT_F64);
    }
}

/* The exact one is the first, and leads to the others. */
static void list_variants(const vm_ref_sums *room, int64_t i, int64_t j, vm_element *variants)
{
    const vm_element *next = NULL;
    for (uint32_t variant = room->may_round + 1; variant-- > 0;) {
        if (variant & ~room->may_round)
            continue;
        variants[variant] =
            (vm_element){room->a->line[i],
                         room->b->line[j],
                         room->dots[variant * room->dot_count + i * room->b->count + j],
                         &room->a[variant % 2].facts[i],
                         &room->b[variant / 2].facts[j],
                         next,
                         variant};
        next = &variants[variant];
    }
}

static vkmat_status visit_block(const vm_ref_matrix *product, const vm_ref_sums *room,
                                vm_element_fn visit, void *context)
{
    vm_element variants[VARIANTS];
    for (int64_t i = 0; i < room->a->count; i++) {
        for (int64_t j = 0; j < room->b->count; j++) {
            list_variants(room, i, j, variants);
            VM_TRY(visit(context, product, variants));
        }
    }
    return VKMAT_OK;
}

static bool meets_triangle(const vm_ref_matrix *product, const vm_ref_sums *room)
{
    for (int64_t i = 0; i < room->a->count; i++)
        for (int64_t j = 0; j < room->b->count; j++)
            if (vm_in_triangle(product->triangle, room->a->line[i],
                               room->b->line[j] / product->parts))
                return true;
    return false;
}

vkmat_status vm_ref_matrix_visit(const vm_ref_matrix *product, vm_ref_sums *workspace,
                                 vm_lines rows, vm_lines columns, vm_element_fn visit,
                                 void *context)
{
    for (int64_t row = 0; row < rows.count; row += BLOCK) {
        for (int64_t column = 0; column < columns.count * product->parts; column += BLOCK) {
            for (int i = 0; i <= !!workspace->may_round; i++) {
                choose_lines(&workspace->a[i], rows, 1, row);
                choose_lines(&workspace->b[i], columns, product->parts, column);
            }
            if (!meets_triangle(product, workspace))
                continue;
            sum_block(product, workspace);
            VM_TRY(visit_block(product, workspace, visit, context));
        }
    }
    return VKMAT_OK;
}
