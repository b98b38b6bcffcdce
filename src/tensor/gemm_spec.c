#include "tensor/gemm_spec.h"

#include "base/arith.h"
#include "base/status.h"
#include "tensor/format.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *vm_operand_name(vm_operand operand)
{
    static const char *const names[VM_OPERAND_COUNT] = {
        "A",      "B",      "C",           "bias",   "a_scale", "b_scale",
        "a_zero", "b_zero", "a_positions", "with_a", "with_b",  "with_c",
        "with_d", "with_e", "with_f",      "with_g", "with_h",  "D",
    };
    return names[operand];
}

static int64_t rows_of(const vkmat_view *view)
{
    return view->shape[view->rank - 2];
}

static int64_t columns_of(const vkmat_view *view)
{
    return view->shape[view->rank - 1];
}

static bool has(const vm_gemm_spec *spec, vm_operand operand)
{
    return spec->view[operand].type != VKMAT_TYPE_DEFAULT;
}

/* ---- Vectors, as in NumPy's matmul ---- */

/* `from_last` is 0 for a new last axis. */
static void add_axis(vkmat_view *view, uint32_t from_last)
{
    uint32_t axis = view->rank++;
    for (; axis > 0 && from_last > 0; axis--, from_last--) {
        view->shape[axis] = view->shape[axis - 1];
        view->stride[axis] = view->stride[axis - 1];
    }
    view->shape[axis] = 1;
    view->stride[axis] = 0;
}

static void widen_vector_factors(vm_gemm_spec *spec)
{
    for (vm_operand operand = VM_A; operand <= VM_POSITIONS; operand++) {
        vm_operand factor = vm_factor_of(operand);
        if (operand <= VM_B)
            spec->is_vector[factor] = spec->view[factor].rank == 1;
        if (!vm_is_like_d(operand) && spec->is_vector[factor] && spec->view[operand].rank == 1)
            add_axis(&spec->view[operand], factor == VM_A);
    }
}

static uint32_t vector_count(const vm_gemm_spec *spec)
{
    return spec->is_vector[VM_A] + spec->is_vector[VM_B];
}

/* An input with more axes than D may have those of the vectors already, as a column of text has. */
static bool has_vector_axes(const vm_gemm_spec *spec, const vkmat_view *view, uint32_t d_rank)
{
    return view->rank > d_rank && view->rank >= 2 &&
           (!spec->is_vector[VM_A] || rows_of(view) == 1) &&
           (!spec->is_vector[VM_B] || columns_of(view) == 1);
}

static vkmat_status add_vector_axes(vm_gemm_spec *spec, uint32_t d_rank)
{
    for (vm_operand operand = VM_C; vector_count(spec) && operand < VM_OPERAND_COUNT; operand++) {
        vkmat_view *view = &spec->view[operand];
        if (!has(spec, operand) || !vm_is_like_d(operand) || has_vector_axes(spec, view, d_rank))
            continue;
        if (view->rank + vector_count(spec) > VKMAT_MAX_RANK)
            return vm_invalid("%s is %s; a batch has at most %d axes", vm_operand_name(operand),
                              vm_shape_of(view).text, VKMAT_MAX_RANK - 2);
        if (spec->is_vector[VM_B])
            add_axis(view, 0);
        if (spec->is_vector[VM_A])
            add_axis(view, 1);
    }
    return VKMAT_OK;
}

/* `view` is D, or has its axes. */
static vkmat_view without_vector_axes(const vm_gemm_spec *spec, vkmat_view view)
{
    uint32_t row = view.rank - 2;
    if (spec->is_vector[VM_A]) {
        view.shape[row] = view.shape[row + 1];
        view.stride[row] = view.stride[row + 1];
    }
    for (uint32_t i = 0; i < vector_count(spec); i++) {
        view.rank--;
        view.shape[view.rank] = view.stride[view.rank] = 0;
    }
    return view;
}

vkmat_view vm_gemm_given_d(const vm_gemm_spec *spec)
{
    return without_vector_axes(spec, spec->view[VM_D]);
}

/* ---- Operands and sizes ---- */

static vkmat_status gather_expression(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    if (!args->expression && args->with_count)
        return vm_invalid("with_count is %" PRIu32 ", but there is no expression",
                          args->with_count);
    if (!args->expression)
        return VKMAT_OK;
    VM_TRY(vm_formula_parse(args->expression, args->with, args->with_count, true, &spec->formula));
    for (uint32_t i = 0; i < spec->formula.array_count; i++) {
        uint32_t place = spec->formula.array_operand[i];
        VM_TRY(vm_view_check(vm_operand_name(VM_WITH + place), &args->with[place]));
        spec->view[VM_WITH + place] = args->with[place];
    }
    return VKMAT_OK;
}

static vkmat_status gather_inputs(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    const vkmat_view *given[VM_WITH] = {&args->a,      &args->b,       &args->c,
                                        &args->bias,   &args->a_scale, &args->b_scale,
                                        &args->a_zero, &args->b_zero,  &args->a_positions};
    memset(spec, 0, sizeof *spec);
    for (vm_operand operand = VM_A; operand < VM_WITH; operand++) {
        const char *name = vm_operand_name(operand);
        if (!vm_view_present(given[operand]) && operand <= VM_B)
            return vm_invalid("%s is missing", name);
        if (!vm_view_present(given[operand]))
            continue;
        VM_TRY(vm_view_check(name, given[operand]));
        if (operand <= VM_B && given[operand]->rank == 0)
            return vm_invalid("%s is a scalar; it must be a vector, a matrix or a batch of them",
                              name);
        spec->view[operand] = *given[operand];
    }
    widen_vector_factors(spec);
    return gather_expression(args, spec);
}

static vkmat_status resolve_sparse_depth(const vm_gemm_spec *spec)
{
    const vkmat_view *positions = &spec->view[VM_POSITIONS];
    int64_t groups = vm_ceil_div(spec->k, 4);
    if (positions->type != VKMAT_U4)
        return vm_invalid("a_positions is %s; it must be u4", vkmat_type_name(positions->type));
    if (columns_of(&spec->view[VM_A]) != 2 * groups)
        return vm_invalid("B has %" PRId64 " rows, so a 2:4 sparse A needs %" PRId64
                          " values in each row; A is %s",
                          spec->k, 2 * groups, vm_shape_of(&spec->view[VM_A]).text);
    if (positions->rank < 2 || rows_of(positions) != spec->m || columns_of(positions) != groups)
        return vm_invalid("a_positions is %s; it must be %" PRId64 "x%" PRId64,
                          vm_shape_of(positions).text, spec->m, groups);
    return VKMAT_OK;
}

static vkmat_status resolve_sizes(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    const vkmat_view *a = &spec->view[VM_A];
    const vkmat_view *b = &spec->view[VM_B];
    VM_TRY(vm_gemm_resolve_encodings(args, spec));
    int64_t depth = vm_format_values(args->a_format, columns_of(a));
    int64_t n_stride = spec->n > 1 ? llabs(b->stride[b->rank - 1]) : 0;
    spec->b_line = n_stride && n_stride < llabs(b->stride[b->rank - 2]) ? spec->n : 0;
    if (has(spec, VM_POSITIONS))
        return resolve_sparse_depth(spec);
    if (depth != spec->k && (args->a_format || args->b_format || args->b_packing))
        return vm_invalid("the values in a row of A (%" PRId64
                          ") must be as many as in a column of "
                          "B (%" PRId64 "), once they are unpacked",
                          depth, spec->k);
    if (depth != spec->k)
        return vm_invalid(
            "A is %s and B is %s: A's columns (%" PRId64 ") must equal B's rows (%" PRId64 ")%s",
            vm_shape_of(&args->a).text, vm_shape_of(&args->b).text, columns_of(a), spec->k,
            !spec->is_vector[VM_B] && columns_of(a) == columns_of(b) ? "; B transposed would fit"
                                                                     : "");
    return VKMAT_OK;
}

/* The batch axes that the inputs broadcast to, then M and N. */
static vkmat_status result_shape(vm_gemm_spec *spec, vkmat_type type, vkmat_view *d)
{
    VM_TRY(add_vector_axes(spec, (uint32_t)vm_max(spec->view[VM_A].rank, spec->view[VM_B].rank) -
                                     vector_count(spec)));
    uint32_t rank = 2;
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        if (has(spec, operand) && spec->view[operand].rank > rank)
            rank = spec->view[operand].rank;
    int64_t shape[VKMAT_MAX_RANK] = {1, 1, 1, 1, 1, 1};
    for (vm_operand operand = VM_A; operand < VM_D; operand++) {
        const vkmat_view *view = &spec->view[operand];
        for (uint32_t axis = 0; has(spec, operand) && axis + 2 < view->rank; axis++) {
            int64_t *size = &shape[rank - view->rank + axis];
            if (*size != 1 && view->shape[axis] != 1 && view->shape[axis] != *size)
                return vm_invalid("%s is %s: its batch of %" PRId64
                                  " does not broadcast with the batch of %" PRId64 " before it",
                                  vm_operand_name(operand), vm_shape_of(view).text,
                                  view->shape[axis], *size);
            if (view->shape[axis] != 1)
                *size = view->shape[axis];
        }
    }
    shape[rank - 2] = spec->m;
    shape[rank - 1] = spec->n;
    *d = without_vector_axes(spec, vkmat_host_array(NULL, type, rank, shape));
    return vm_view_check("D", d);
}

/* ---- Types ---- */

static bool is_small_integer(vkmat_type type)
{
    return vm_type_is_integer(type) && vm_type(type)->bits <= 8;
}

static bool fits_i32(vkmat_type type)
{
    return vm_type_is_integer(type) && vm_type_widens(type, VKMAT_I32);
}

static vkmat_type value_type(const vm_gemm_spec *spec, vm_operand factor)
{
    const vm_encoding *encoding = &spec->encoding[factor];
    return encoding->format ? VKMAT_F32 : encoding->packing ? VKMAT_U4 : spec->view[factor].type;
}

static bool multiplies_integers(const vm_gemm_spec *spec)
{
    return is_small_integer(value_type(spec, VM_A)) && is_small_integer(value_type(spec, VM_B)) &&
           !has(spec, VM_A_SCALE) && !has(spec, VM_B_SCALE) && !has(spec, VM_A_ZERO) &&
           !has(spec, VM_B_ZERO);
}

static vkmat_status check_operand_type(vm_operand operand, vkmat_type type, bool integer_product)
{
    const char *name = vm_operand_name(operand);
    bool is_float = vkmat_type_is_float(vkmat_type_real(type));
    if (operand <= VM_B && !is_float && !is_small_integer(type))
        return vm_invalid(
            "%s is %s; a product takes floats, or i8, u8, i4 or u4, so convert it first", name,
            vkmat_type_name(type));
    if ((operand == VM_A_SCALE || operand == VM_B_SCALE) && !is_float)
        return vm_invalid("%s is %s; a scale must be a float", name, vkmat_type_name(type));
    if (operand == VM_D && !vm_type_takes_results(type))
        return vm_invalid("D is %s, which nothing is rounded to", vkmat_type_name(type));
    if (integer_product && !fits_i32(type))
        return vm_invalid("%s is %s; an integer product needs i32 or a narrower integer there%s",
                          name, vkmat_type_name(type),
                          is_float ? ", and a float D makes it a float product" : "");
    if (!is_float && !fits_i32(type))
        return vm_invalid("%s is %s; it must be a float, i32 or a narrower integer", name,
                          vkmat_type_name(type));
    return VKMAT_OK;
}

static vkmat_status check_accumulator(const vm_gemm_spec *spec, vkmat_type asked,
                                      vkmat_type compute)
{
    if (asked == VKMAT_TYPE_DEFAULT)
        return VKMAT_OK;
    if (asked != VKMAT_F64 && asked != VKMAT_F32 && asked != VKMAT_F16 && asked != VKMAT_BF16 &&
        asked != VKMAT_I32)
        return vm_invalid("the accumulator must be f64, f32, f16, bf16 or i32");
    for (vm_operand operand = VM_A; operand <= VM_B; operand++)
        if (!vm_type_widens(vkmat_type_real(value_type(spec, operand)), asked) && asked != compute)
            return vm_invalid("%s is %s, which an accumulator of %s cannot hold",
                              vm_operand_name(operand), vkmat_type_name(value_type(spec, operand)),
                              vkmat_type_name(asked));
    return VKMAT_OK;
}

/* `d_type` may still be VKMAT_TYPE_DEFAULT. */
static vkmat_type choose_accumulator(const vm_gemm_spec *spec, vkmat_type asked, vkmat_type d_type)
{
    bool floats_by_default =
        vkmat_type_is_float(asked) || vm_expression_present(&spec->formula.form);
    bool integer_result = d_type ? vm_type_is_integer(d_type) : !floats_by_default;
    if (multiplies_integers(spec) && integer_result)
        return VKMAT_I32;
    bool any_f64 = vkmat_type_real(d_type) == VKMAT_F64;
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        any_f64 |= vkmat_type_real(spec->view[operand].type) == VKMAT_F64;
    if (any_f64)
        return VKMAT_F64;
    return vkmat_type_is_float(asked) ? asked : VKMAT_F32;
}

/* ---- Scalars ---- */

static bool is_i32(double value)
{
    return value >= INT32_MIN && value <= INT32_MAX && value == trunc(value);
}

static vkmat_status check_integer_scalars(const vm_gemm_spec *spec)
{
    if (!is_i32(spec->alpha) || !is_i32(spec->beta))
        return vm_invalid("an integer product needs integer alpha and beta; they are %g and %g",
                          spec->alpha, spec->beta);
    bool plain = (spec->alpha == 0 || spec->alpha == 1) && (spec->beta == 0 || spec->beta == 1);
    if (spec->saturate && !plain)
        return vm_invalid("a saturating integer product needs alpha and beta of 0 or 1; they are "
                          "%g and %g",
                          spec->alpha, spec->beta);
    return VKMAT_OK;
}

/* Rounding such a factor to f32 would turn the whole result into zeros or infinities. */
static vkmat_status check_fits_f32(const char *name, double real, double imaginary)
{
    double value = fabs(imaginary) > fabs(real) ? imaginary : real;
    if (value != 0 && isfinite(value) && (fabs(value) < 0x1p-126 || fabs(value) > 0x1.fffffep127))
        return vm_invalid("%s is %g, outside the range of f32; ask for an f64 accumulator", name,
                          value);
    return VKMAT_OK;
}

static vkmat_status resolve_scalars(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    spec->alpha = args->alpha ? *args->alpha : 1;
    spec->beta = args->beta ? *args->beta : has(spec, VM_C);
    spec->alpha_imaginary = args->alpha_imaginary;
    spec->beta_imaginary = args->beta_imaginary;
    spec->batch_invariant = args->batch_invariant != 0;
    spec->saturate = args->saturate != 0;
    if (spec->beta != 0 && !has(spec, VM_C))
        return vm_invalid("beta is %g, but C is missing", spec->beta);
    if (spec->beta_imaginary != 0 && !has(spec, VM_C))
        return vm_invalid("beta_imaginary is %g, but C is missing", spec->beta_imaginary);
    if (spec->accumulator == VKMAT_I32)
        return check_integer_scalars(spec);
    if (spec->accumulator == VKMAT_F64)
        return VKMAT_OK;
    VM_TRY(check_fits_f32("alpha", spec->alpha, spec->alpha_imaginary));
    return check_fits_f32("beta", spec->beta, spec->beta_imaginary);
}

/* ---- The end of the epilogue ---- */

static vkmat_status resolve_formula(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    if ((unsigned)args->activation > VKMAT_ACTIVATION_SILU)
        return vm_invalid("activation %d is none of vkmat_activation", (int)args->activation);
    spec->formula_type = spec->accumulator == VKMAT_F64 ? VKMAT_F64 : VKMAT_F32;
    if (args->expression)
        VM_TRY(vm_formula_arithmetic(&spec->formula, args->with, args->d.type, spec->formula_type,
                                     &spec->formula_type));
    if (spec->accumulator != VKMAT_I32)
        return vm_expression_activate(&spec->formula.form, args->activation);
    /* f32 does not hold every i32, and few devices have f64. */
    spec->integer_relu = args->activation == VKMAT_ACTIVATION_RELU;
    if (args->activation > VKMAT_ACTIVATION_RELU)
        return vm_invalid("an integer product's only activation is relu; give D a float type");
    return VKMAT_OK;
}

/* ---- Broadcasting ---- */

static vkmat_status broadcast_to(vm_gemm_spec *spec, vm_operand operand, int64_t rows,
                                 int64_t columns)
{
    if (!has(spec, operand))
        return VKMAT_OK;
    vkmat_view *view = &spec->view[operand];
    vkmat_view wanted = spec->view[VM_D];
    wanted.shape[wanted.rank - 2] = rows;
    wanted.shape[wanted.rank - 1] = columns;
    if (vm_views_same_shape(view, &wanted))
        return VKMAT_OK;
    vkmat_view given = *view;
    if (vkmat_view_broadcast(&given, wanted.shape, wanted.rank, view) == VKMAT_OK)
        return VKMAT_OK;
    if (vm_is_like_d(operand) && given.rank >= 2) {
        given = without_vector_axes(spec, given);
        wanted = without_vector_axes(spec, wanted);
    }
    return vm_invalid("%s is %s, which does not broadcast to %s", vm_operand_name(operand),
                      vm_shape_of(&given).text, vm_shape_of(&wanted).text);
}

/* A scale or a zero point. */
static vkmat_status broadcast_to_blocks(vm_gemm_spec *spec, vm_operand operand, int64_t blocks)
{
    const vkmat_view *view = &spec->view[operand];
    bool is_left = vm_factor_of(operand) == VM_A;
    if (has(spec, operand) && view->rank < 2 && vm_view_count(view) != 1)
        return vm_invalid("%s has shape %s; it needs two axes: %s", vm_operand_name(operand),
                          vm_shape_of(view).text, is_left ? "M x blocks" : "blocks x N");
    if (is_left)
        return broadcast_to(spec, operand, spec->m, blocks);
    return broadcast_to(spec, operand, blocks,
                        vm_ceil_div(spec->n, vm_lines_sharing(spec->encoding, operand)));
}

static vkmat_status resolve_scale(vm_gemm_spec *spec, vm_operand factor)
{
    const vkmat_view *scale = &spec->view[vm_scale_of(factor)];
    const char *name = vm_operand_name(vm_scale_of(factor));
    int64_t blocks = 1;
    if (scale->rank >= 2)
        blocks = factor == VM_A ? columns_of(scale) : rows_of(scale);
    if (blocks != 1 && spec->encoding[factor].format)
        return vm_invalid("%s is %s, which has %" PRId64 " blocks along K; with a block format it "
                          "must have one",
                          name, vm_shape_of(scale).text, blocks);
    if (blocks != 1 && spec->scale_block == 0)
        return vm_invalid("%s is %s, which has %" PRId64 " blocks along K, but scale_block is 0",
                          name, vm_shape_of(scale).text, blocks);
    if (blocks != 1 && blocks != vm_ceil_div(spec->k, spec->scale_block))
        return vm_invalid("%s is %s, which has %" PRId64 " blocks; K = %" PRId64
                          " in blocks of %" PRId64 " makes %" PRId64,
                          name, vm_shape_of(scale).text, blocks, spec->k, spec->scale_block,
                          vm_ceil_div(spec->k, spec->scale_block));
    VM_TRY(broadcast_to_blocks(spec, vm_scale_of(factor), blocks));
    return broadcast_to_blocks(spec, vm_zero_of(factor), blocks);
}

static vkmat_status broadcast_inputs(vm_gemm_spec *spec)
{
    const vkmat_view *bias = &spec->view[VM_BIAS];
    if (has(spec, VM_BIAS) && !spec->is_vector[VM_B] &&
        (bias->rank == 0 || columns_of(bias) != spec->n || (bias->rank > 1 && rows_of(bias) != 1)))
        return vm_invalid("bias is %s; it needs one value for each of the %" PRId64 " columns",
                          vm_shape_of(bias).text, spec->n);
    VM_TRY(broadcast_to(spec, VM_A, spec->m, columns_of(&spec->view[VM_A])));
    VM_TRY(broadcast_to(spec, VM_B, rows_of(&spec->view[VM_B]), columns_of(&spec->view[VM_B])));
    for (vm_operand operand = VM_C; operand < VM_D; operand++)
        if (vm_is_like_d(operand))
            VM_TRY(broadcast_to(spec, operand, spec->m, spec->n));
    VM_TRY(broadcast_to(spec, VM_POSITIONS, spec->m, vm_ceil_div(spec->k, 4)));
    VM_TRY(resolve_scale(spec, VM_A));
    return resolve_scale(spec, VM_B);
}

static vkmat_status resolve_output(const vkmat_view *d, vm_gemm_spec *spec)
{
    if (!vm_view_present(d))
        return vm_invalid("D is missing");
    VM_TRY(vm_view_check("D", d));
    spec->view[VM_D] = *d;
    VM_TRY(add_vector_axes(spec, d->rank));
    const vkmat_view *matrix = &spec->view[VM_D];
    if (d->rank + vector_count(spec) < 2 || rows_of(matrix) != spec->m ||
        columns_of(matrix) != spec->n) {
        vkmat_view wanted =
            without_vector_axes(spec, vkmat_host_matrix(NULL, d->type, spec->m, spec->n));
        return vm_invalid("D is %s; A B is %s", vm_shape_of(d).text, vm_shape_of(&wanted).text);
    }
    spec->batch = vm_view_count(d) ? vm_view_count(d) / (spec->m * spec->n) : 0;
    return VKMAT_OK;
}

static void drop_unread_operands(vm_gemm_spec *spec)
{
    if (spec->beta == 0 && spec->beta_imaginary == 0)
        spec->view[VM_C] = (vkmat_view){0};
    if ((spec->alpha != 0 || spec->alpha_imaginary != 0) && spec->k != 0)
        return;
    spec->k = 0;
    spec->structure[VM_A] = spec->structure[VM_B] = 0;
    spec->d_structure &= ~(uint32_t)VKMAT_RANK_2K;
    memset(spec->encoding, 0, sizeof spec->encoding);
    for (vm_operand operand = VM_A; operand <= VM_POSITIONS; operand++)
        if (!vm_is_like_d(operand))
            spec->view[operand] = (vkmat_view){0};
}

static vkmat_status resolve_inputs(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    VM_TRY(gather_inputs(args, spec));
    VM_TRY(resolve_sizes(args, spec));
    VM_TRY(vm_gemm_resolve_structure(args, spec));
    VM_TRY(check_operand_type(VM_A, args->a.type, false));
    VM_TRY(check_operand_type(VM_B, value_type(spec, VM_B), false));
    VM_TRY(check_accumulator(spec, args->accumulator, args->compute));
    spec->accumulator = choose_accumulator(spec, args->accumulator, args->d.type);
    spec->scale_block = args->scale_block;
    if (spec->scale_block < 0)
        return vm_invalid("scale_block is %" PRId64 "; it cannot be negative", spec->scale_block);
    return VKMAT_OK;
}

vkmat_status vm_gemm_resolve(const vkmat_gemm_args *args, vm_gemm_spec *spec)
{
    VM_TRY(resolve_inputs(args, spec));
    VM_TRY(resolve_output(&args->d, spec));
    for (vm_operand operand = VM_C; operand < VM_OPERAND_COUNT; operand++)
        if (has(spec, operand) && !vm_is_of_formula(operand) &&
            !(operand == VM_B_ZERO && args->b_packing && args->b_zero.type == VKMAT_U32))
            VM_TRY(check_operand_type(operand, spec->view[operand].type,
                                      spec->accumulator == VKMAT_I32));
    VM_TRY(resolve_scalars(args, spec));
    VM_TRY(resolve_formula(args, spec));
    VM_TRY(broadcast_inputs(spec));
    drop_unread_operands(spec);
    return vm_gemm_resolve_compute(args->compute, spec);
}

bool vm_gemm_in_place(const vm_gemm_spec *spec, vm_operand operand)
{
    bool may_be_d = operand <= VM_B ? vm_is_triangular(spec->structure[VM_B - operand]) &&
                                          !(spec->structure[operand] & VM_TRIANGLE)
                                    : operand == VM_C || vm_is_of_formula(operand);
    return has(spec, operand) && may_be_d &&
           vm_views_identical(&spec->view[operand], &spec->view[VM_D]);
}

vkmat_status vkmat_gemm_result(const vkmat_gemm_args *args, vkmat_view *d)
{
    VM_REQUIRE(args);
    VM_REQUIRE(d);
    vkmat_gemm_args ours;
    VM_TRY(vm_read_options("vkmat_gemm_args", args, &ours, sizeof ours));
    vm_gemm_spec spec;
    VM_TRY(resolve_inputs(&ours, &spec));
    vkmat_type type =
        vm_gemm_has_complex_input(&ours) ? vm_complex_of(spec.accumulator) : spec.accumulator;
    VM_TRY(result_shape(&spec, ours.d.type ? ours.d.type : type, &ours.d));
    VM_TRY(vm_gemm_resolve(&ours, &spec));
    *d = ours.d;
    return VKMAT_OK;
}
