/* The rules of the operations that interpret values. */
#include "tensor/op_spec.h"

#include "base/status.h"
#include "tensor/format.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>

enum { MOST_BATCH_AXES = VKMAT_MAX_RANK - 2 };

/* NumPy's rule, on the leading axes of two views. */
static vkmat_status common_shape(const vm_op_spec *spec, const uint32_t ranks[2],
                                 vkmat_view *common)
{
    const vkmat_view *views = spec->inputs;
    common->rank = ranks[0] > ranks[1] ? ranks[0] : ranks[1];
    for (uint32_t back = 1; back <= common->rank; back++) {
        int64_t x = back <= ranks[0] ? views[0].shape[ranks[0] - back] : 1;
        int64_t y = back <= ranks[1] ? views[1].shape[ranks[1] - back] : 1;
        if (x != y && x != 1 && y != 1)
            return vm_invalid("%s: cannot broadcast %s with %s: the %s %" PRId64 " and %" PRId64
                              " differ, and neither is 1",
                              spec->rules->name, vm_shape_of(&views[0]).text,
                              vm_shape_of(&views[1]).text,
                              ranks[0] == views[0].rank ? "sizes" : "batch sizes", x, y);
        common->shape[common->rank - back] = x == 1 ? y : x;
    }
    return VKMAT_OK;
}

/* ---- Matrix operations ---- */

/* An operand whose last `axes` axes are a vector (1) or a matrix (2). */
static vkmat_status check_matrix_operand(const vm_op_spec *spec, uint32_t input, uint32_t axes)
{
    const vkmat_view *view = &spec->inputs[input];
    vm_op_label label = vm_op_operand(spec, input);
    if (view->type != VKMAT_F16 && view->type != VKMAT_F32 && view->type != VKMAT_F64)
        return vm_invalid("%s has type %s; it must be f16, f32 or f64", label.text,
                          vkmat_type_name(view->type));
    bool fits = view->rank >= axes;
    for (uint32_t back = 1; fits && back <= axes; back++)
        fits = view->shape[view->rank - back] >= 2 && view->shape[view->rank - back] <= 4;
    if (!fits)
        return vm_invalid("%s is %s, but must end in %s; gemm takes other sizes", label.text,
                          vm_shape_of(view).text,
                          axes == 1 ? "a vector of 2 to 4 components"
                                    : "a matrix of 2 to 4 rows and 2 to 4 columns");
    if (view->rank - axes > MOST_BATCH_AXES)
        return vm_invalid("%s is %s, but a batch may have at most %d axes", label.text,
                          vm_shape_of(view).text, MOST_BATCH_AXES);
    return vm_op_same_type(spec, input);
}

static vkmat_view as_matrix(vkmat_view vector, bool is_row)
{
    vector.shape[vector.rank] = 1;
    vector.stride[vector.rank++] = 0;
    return is_row ? vkmat_transposed(vector) : vector;
}

static int64_t size_from_end(const vkmat_view *view, uint32_t back)
{
    return view->shape[view->rank - 1 - back];
}

static vkmat_status broadcast_batch(vkmat_view matrix, vkmat_view batch, vkmat_view *result)
{
    batch.shape[batch.rank++] = size_from_end(&matrix, 1);
    batch.shape[batch.rank++] = size_from_end(&matrix, 0);
    return vkmat_view_broadcast(&matrix, batch.shape, batch.rank, result);
}

vkmat_status vm_infer_product(const vkmat_op_args *args, vm_op_spec *spec)
{
    bool outer = args->kind == VKMAT_OP_OUTER_PRODUCT;
    uint32_t left_axes = outer || args->kind == VKMAT_OP_VECTOR_TIMES_MATRIX ? 1 : 2;
    uint32_t right_axes = outer || args->kind == VKMAT_OP_MATRIX_TIMES_VECTOR ? 1 : 2;
    VM_TRY(check_matrix_operand(spec, 0, left_axes));
    VM_TRY(check_matrix_operand(spec, 1, right_axes));
    vkmat_view *views = spec->inputs;
    vkmat_view left = left_axes == 1 ? as_matrix(views[0], !outer) : views[0];
    vkmat_view right = right_axes == 1 ? as_matrix(views[1], outer) : views[1];
    if (size_from_end(&left, 0) != size_from_end(&right, 1))
        return vm_invalid(
            "%s: cannot multiply %s by %s: the inner sizes %" PRId64 " and %" PRId64 " differ",
            spec->rules->name, vm_shape_of(&views[0]).text, vm_shape_of(&views[1]).text,
            size_from_end(&left, 0), size_from_end(&right, 1));
    vkmat_view result = {0};
    VM_TRY(common_shape(spec, (uint32_t[]){left.rank - 2, right.rank - 2}, &result));
    VM_TRY(broadcast_batch(left, result, &views[0]));
    VM_TRY(broadcast_batch(right, result, &views[1]));
    if (size_from_end(&left, 1) > 1)
        result.shape[result.rank++] = size_from_end(&left, 1);
    if (size_from_end(&right, 0) > 1)
        result.shape[result.rank++] = size_from_end(&right, 0);
    spec->rounds = true;
    return vm_op_set_result(spec, left.type, result.rank, result.shape);
}

vkmat_status vm_infer_scaling(const vkmat_op_args *args, vm_op_spec *spec)
{
    VM_TRY(check_matrix_operand(spec, 0, 2));
    spec->rounds = true;
    return vm_infer_copy(args, spec);
}

/* ---- Elementwise operations ---- */

vkmat_status vm_op_take_conversion(const vkmat_op_args *args, vm_op_spec *spec, vkmat_view *values)
{
    const char *name = spec->rules->name;
    if ((uint32_t)args->rounding > VKMAT_ROUND_TO_NEAREST_AWAY)
        return vm_invalid("%s: rounding %d is not a vkmat_rounding", name, (int)args->rounding);
    spec->rounding = args->rounding;
    spec->saturate = args->saturate != 0;
    spec->format = args->format;
    *values = spec->inputs[0];
    if (args->format) {
        VM_TRY(vm_format_check(vm_op_operand(spec, 0).text, values, 1, args->format));
        values->type = VKMAT_F32;
        values->shape[values->rank - 1] =
            vm_format_values(args->format, values->shape[values->rank - 1]);
    }
    if (vm_type_is_complex(values->type) && args->output.type == VKMAT_BOOL)
        return vm_require_real(vm_op_operand(spec, 0).text, values->type, "a cast to bool");
    bool only_moves = args->kind == VKMAT_OP_GATHER && args->output.type == values->type;
    if (!only_moves && !vm_type_takes_results(args->output.type))
        return vm_invalid("%s: the output has type %s, which no result can be rounded to", name,
                          vkmat_type_name(args->output.type));
    return VKMAT_OK;
}

vkmat_status vm_infer_cast(const vkmat_op_args *args, vm_op_spec *spec)
{
    vkmat_view values;
    VM_TRY(vm_op_take_conversion(args, spec, &values));
    return vm_op_set_result(spec, args->output.type, values.rank, values.shape);
}

static vkmat_status take_predicate(const vkmat_op_args *args, vm_op_spec *spec)
{
    bool floats = spec->kind == VKMAT_OP_CMPF;
    uint32_t predicate = floats ? (uint32_t)args->cmpf : (uint32_t)args->cmpi;
    const char *name = spec->rules->name;
    if (predicate > (floats ? (uint32_t)VKMAT_CMPF_TRUE : (uint32_t)VKMAT_CMPI_UGE))
        return vm_invalid("%s: predicate %" PRIu32 " is not a vkmat_%s", name, predicate, name);
    vkmat_type type = spec->inputs[0].type;
    if (vkmat_type_is_float(type) != floats)
        return vm_invalid("%s compares %s, but input 0 has type %s; use %s", name,
                          floats ? "floats" : "integers", vkmat_type_name(type),
                          floats ? "cmpi" : "cmpf");
    if (floats)
        spec->cmpf = args->cmpf;
    else
        spec->cmpi = args->cmpi;
    return VKMAT_OK;
}

vkmat_status vm_infer_comparison(const vkmat_op_args *args, vm_op_spec *spec)
{
    vkmat_view *views = spec->inputs;
    VM_TRY(take_predicate(args, spec));
    VM_TRY(vm_op_same_type(spec, 1));
    vkmat_view common = {0};
    VM_TRY(common_shape(spec, (uint32_t[]){views[0].rank, views[1].rank}, &common));
    for (uint32_t i = 0; i < 2; i++)
        VM_TRY(vkmat_view_broadcast(&views[i], common.shape, common.rank, &views[i]));
    return vm_op_set_result(spec, VKMAT_BOOL, common.rank, common.shape);
}

/* Widens `common` by NumPy's rule, or leaves it and returns false. */
static bool stretch_to_hold(vkmat_view *common, const vkmat_view *view)
{
    vkmat_view wider = common->rank >= view->rank ? *common : *view;
    for (uint32_t back = 0; back < common->rank && back < view->rank; back++) {
        int64_t x = size_from_end(common, back);
        int64_t y = size_from_end(view, back);
        if (x != y && x != 1 && y != 1)
            return false;
        wider.shape[wider.rank - 1 - back] = x == 1 ? y : x;
    }
    *common = wider;
    return true;
}

/* As with NumPy's `out`, the output may be larger than the inputs make it. */
static vkmat_status shape_of_map(const vm_op_spec *spec, const vkmat_view *output,
                                 vkmat_view *common)
{
    for (uint32_t i = 0; i < spec->input_count; i++)
        if (!stretch_to_hold(common, &spec->inputs[i]))
            return vm_invalid("%s is %s, which does not broadcast with the %s of those before it",
                              vm_op_operand(spec, i).text, vm_shape_of(&spec->inputs[i]).text,
                              vm_shape_of(common).text);
    if (!output->buffer && !output->host)
        return VKMAT_OK;
    VM_TRY(vm_view_check("map: the output", output));
    (void)stretch_to_hold(common, output);
    return VKMAT_OK;
}

/* The float type that its arrays share, bools apart. Without one, the default. */
static vkmat_type shared_type(const vm_op_spec *spec)
{
    vkmat_type shared = VKMAT_TYPE_DEFAULT;
    for (uint32_t i = 0; i < spec->input_count; i++) {
        vkmat_type type = spec->inputs[i].type;
        if (type == VKMAT_BOOL)
            continue;
        if (!vkmat_type_is_float(type) || (shared && shared != type))
            return VKMAT_TYPE_DEFAULT;
        shared = type;
    }
    return shared;
}

vkmat_status vm_infer_map(const vkmat_op_args *args, vm_op_spec *spec)
{
    vm_formula *formula = &spec->formula;
    vkmat_type type = args->output.type;
    if (vm_formula_parse(args->expression, args->inputs, args->input_count, false, formula) ||
        vm_formula_arithmetic(formula, args->inputs, type, VKMAT_F32, &spec->arithmetic))
        return vm_invalid("map: %s", vkmat_error_message());
    spec->input_count = formula->array_count;
    for (uint32_t i = 0; i < spec->input_count; i++)
        spec->inputs[i] = args->inputs[formula->array_operand[i]];
    vkmat_view common = {0};
    VM_TRY(shape_of_map(spec, &args->output, &common));
    for (uint32_t i = 0; i < spec->input_count; i++)
        VM_TRY(vkmat_view_broadcast(&spec->inputs[i], common.shape, common.rank, &spec->inputs[i]));
    if (!type)
        type = vm_expression_is_condition(&formula->form) ? VKMAT_BOOL : shared_type(spec);
    spec->rounds = true;
    spec->saturate = args->saturate != 0;
    return vm_op_set_result(spec, type ? type : spec->arithmetic, common.rank, common.shape);
}

/* ---- Reduce and scatter ---- */

enum { FLOATS = 1, INTEGERS = 2, BOOLS = 4, EXTREME = 8 /* a minimum or maximum */ };

static const struct {
    const char *name;
    uint32_t traits;
} combiners[] = {
    [VKMAT_RMW_ADDF] = {"addf", FLOATS},
    [VKMAT_RMW_ADDI] = {"addi", INTEGERS},
    [VKMAT_RMW_ANDI] = {"andi", INTEGERS | BOOLS},
    [VKMAT_RMW_ASSIGN] = {"assign", FLOATS | INTEGERS | BOOLS},
    [VKMAT_RMW_MAXIMUMF] = {"maximumf", FLOATS | EXTREME},
    [VKMAT_RMW_MAXNUMF] = {"maxnumf", FLOATS | EXTREME},
    [VKMAT_RMW_MAXS] = {"maxs", INTEGERS | EXTREME},
    [VKMAT_RMW_MAXU] = {"maxu", INTEGERS | BOOLS | EXTREME},
    [VKMAT_RMW_MINIMUMF] = {"minimumf", FLOATS | EXTREME},
    [VKMAT_RMW_MINNUMF] = {"minnumf", FLOATS | EXTREME},
    [VKMAT_RMW_MINS] = {"mins", INTEGERS | EXTREME},
    [VKMAT_RMW_MINU] = {"minu", INTEGERS | BOOLS | EXTREME},
    [VKMAT_RMW_MULF] = {"mulf", FLOATS},
    [VKMAT_RMW_MULI] = {"muli", INTEGERS | BOOLS},
    [VKMAT_RMW_ORI] = {"ori", INTEGERS | BOOLS},
    [VKMAT_RMW_XORI] = {"xori", INTEGERS | BOOLS},
};

const char *vm_op_rmw_name(vkmat_rmw kind)
{
    return (size_t)kind < VM_COUNT(combiners) ? combiners[kind].name : NULL;
}

static vkmat_status take_combiner(const vkmat_op_args *args, vm_op_spec *spec)
{
    const char *name = spec->rules->name;
    if (!vm_op_rmw_name(args->rmw))
        return vm_invalid("%s: kind %d is not a vkmat_rmw", name, (int)args->rmw);
    vkmat_type type = spec->inputs[0].type;
    uint32_t traits = combiners[args->rmw].traits;
    if (!(traits & (vkmat_type_is_float(type) ? FLOATS : type == VKMAT_BOOL ? BOOLS : INTEGERS)))
        return vm_invalid("%s: %s combines %s, but the elements have type %s", name,
                          vm_op_rmw_name(args->rmw), traits & FLOATS ? "floats" : "integers",
                          vkmat_type_name(type));
    spec->rmw = args->rmw;
    spec->rounds = args->rmw == VKMAT_RMW_ADDF || args->rmw == VKMAT_RMW_MULF;
    return VKMAT_OK;
}

vkmat_status vm_infer_reduce(const vkmat_op_args *args, vm_op_spec *spec)
{
    VM_TRY(take_combiner(args, spec));
    if (spec->rmw == VKMAT_RMW_ASSIGN)
        return vm_invalid("reduce takes every kind but assign");
    VM_TRY(vm_op_take_axis(args, spec));
    vkmat_view view = spec->inputs[0];
    if (view.shape[spec->axis] == 0 && combiners[spec->rmw].traits & EXTREME)
        return vm_invalid("reduce: axis %" PRIu32 " of %s is empty, and %s of nothing has no value",
                          spec->axis, vm_shape_of(&view).text, vm_op_rmw_name(spec->rmw));
    view = vm_view_with_axis_last(view, spec->axis);
    return vm_op_set_result(spec, view.type, view.rank - 1, view.shape);
}

vkmat_status vm_infer_scatter(const vkmat_op_args *args, vm_op_spec *spec)
{
    const vkmat_view *indices = &spec->inputs[VM_INDICES];
    vkmat_view wanted = spec->inputs[VM_DESTINATION];
    VM_TRY(take_combiner(args, spec));
    if (wanted.rank == 0)
        return vm_invalid("scatter: the destination is a scalar, but needs an axis to index");
    if (indices->rank != 1 || !vm_type_is_integer(indices->type))
        return vm_invalid("scatter: the indices are %s %s, but must be 1-D and of an integer type",
                          vm_shape_of(indices).text, vkmat_type_name(indices->type));
    VM_TRY(vm_op_same_type(spec, VM_UPDATES));
    wanted.shape[0] = indices->shape[0];
    if (!vm_views_same_shape(&spec->inputs[VM_UPDATES], &wanted))
        return vm_invalid(
            "scatter: the updates are %s, but %" PRId64 " indices into %s need updates of %s",
            vm_shape_of(&spec->inputs[VM_UPDATES]).text, indices->shape[0],
            vm_shape_of(&spec->inputs[VM_DESTINATION]).text, vm_shape_of(&wanted).text);
    return vm_infer_copy(args, spec);
}
