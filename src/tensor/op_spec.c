/* What the checks of all ready-made operations share. */
#include "tensor/op_spec.h"

#include "base/status.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { ANY_COUNT = 0, MOST_INPUTS = 1 << 20 };

static const struct {
    const char *name;
    vm_op_rule *infer;
    uint32_t input_count;
    uint32_t replaceable; /* how many of its first inputs the output may be */
} kinds[] = {
    [VKMAT_OP_MATRIX_TIMES_MATRIX] = {"matrix-times-matrix", vm_infer_product, 2, 2},
    [VKMAT_OP_MATRIX_TIMES_VECTOR] = {"matrix-times-vector", vm_infer_product, 2, 2},
    [VKMAT_OP_VECTOR_TIMES_MATRIX] = {"vector-times-matrix", vm_infer_product, 2, 2},
    [VKMAT_OP_OUTER_PRODUCT] = {"outer-product", vm_infer_product, 2, 0},
    [VKMAT_OP_MATRIX_TIMES_SCALAR] = {"matrix-times-scalar", vm_infer_scaling, 1, 1},
    [VKMAT_OP_TRANSPOSE] = {"transpose", vm_infer_transpose, 1, 0},
    [VKMAT_OP_REVERSE] = {"reverse", vm_infer_reverse, 1, 0},
    [VKMAT_OP_SLICE] = {"slice", vm_infer_slice, 1, 0},
    [VKMAT_OP_TILE] = {"tile", vm_infer_tile, 1, 0},
    [VKMAT_OP_CONCAT] = {"concat", vm_infer_concat, ANY_COUNT, 0},
    [VKMAT_OP_PAD] = {"pad", vm_infer_pad, 1, 0},
    [VKMAT_OP_RESHAPE] = {"reshape", vm_infer_reshape, 1, 0},
    [VKMAT_OP_COPY] = {"copy", vm_infer_copy, 1, 0},
    [VKMAT_OP_CAST] = {"cast", vm_infer_cast, 1, 1},
    [VKMAT_OP_CMPF] = {"cmpf", vm_infer_comparison, 2, 2},
    [VKMAT_OP_CMPI] = {"cmpi", vm_infer_comparison, 2, 2},
    [VKMAT_OP_REDUCE] = {"reduce", vm_infer_reduce, 1, 0},
    [VKMAT_OP_SCATTER] = {"scatter", vm_infer_scatter, 3, 1},
};

const char *vm_op_name(vkmat_op_kind kind)
{
    return (size_t)kind < VM_COUNT(kinds) ? kinds[kind].name : NULL;
}

vm_op_label vm_op_operand(const vm_op_spec *spec, uint32_t operand)
{
    static const char *const scatter[] = {"the destination", "the index array", "the update array"};
    const char *role = operand == spec->input_count     ? "the output"
                       : spec->kind == VKMAT_OP_SCATTER ? scatter[operand % VM_COUNT(scatter)]
                       : spec->input_count == 1         ? "the input"
                                                        : NULL;
    vm_op_label label;
    if (role)
        (void)snprintf(label.text, sizeof label.text, "%s: %s", vm_op_name(spec->kind), role);
    else
        (void)snprintf(label.text, sizeof label.text, "%s: input %" PRIu32, vm_op_name(spec->kind),
                       operand);
    return label;
}

vkmat_status vm_op_take_axis(const vkmat_op_args *args, vm_op_spec *spec)
{
    uint32_t rank = spec->inputs[0].rank;
    if (args->axis < 0 || (uint32_t)args->axis >= rank)
        return vm_invalid("%s: axis %" PRId32
                          " must be at least 0 and below the input's rank, %" PRIu32,
                          vm_op_name(spec->kind), args->axis, rank);
    spec->axis = (uint32_t)args->axis;
    return VKMAT_OK;
}

vkmat_status vm_op_same_type(const vm_op_spec *spec, uint32_t input)
{
    vkmat_type wanted = spec->inputs[0].type;
    if (spec->inputs[input].type == wanted)
        return VKMAT_OK;
    return vm_invalid("%s has type %s, but must have the first input's type, %s",
                      vm_op_operand(spec, input).text, vkmat_type_name(spec->inputs[input].type),
                      vkmat_type_name(wanted));
}

vkmat_status vm_op_set_result(vm_op_spec *spec, vkmat_type type, uint32_t rank,
                              const int64_t *shape)
{
    spec->output = vkmat_host_array(NULL, type, rank, shape);
    return vm_view_check(vm_op_operand(spec, spec->input_count).text, &spec->output);
}

static vkmat_status check_common(const vkmat_op_args *args)
{
    const char *name = vm_op_name(args->kind);
    if (!name)
        return vm_invalid("kind %d is not a vkmat_op_kind", (int)args->kind);
    uint32_t wanted = kinds[args->kind].input_count;
    if (wanted == ANY_COUNT && (args->input_count == 0 || args->input_count > MOST_INPUTS))
        return vm_invalid("%s takes 1 to %d inputs, but was given %" PRIu32, name, MOST_INPUTS,
                          args->input_count);
    if (wanted != ANY_COUNT && args->input_count != wanted)
        return vm_invalid("%s takes %" PRIu32 " input%s, but was given %" PRIu32, name, wanted,
                          wanted == 1 ? "" : "s", args->input_count);
    if (!args->inputs)
        return vm_invalid("%s: inputs is NULL", name);
    if (args->fastmath & ~(uint32_t)VKMAT_FASTMATH_FAST)
        return vm_invalid("%s: fastmath 0x%" PRIx32 " has bits that are no vkmat_fastmath flag",
                          name, args->fastmath);
    if (args->reserved)
        return vm_invalid("%s: reserved must be 0", name);
    return VKMAT_OK;
}

static vkmat_status fill_in(const vkmat_op_args *args, vm_op_spec *spec)
{
    spec->kind = args->kind;
    spec->value = args->value;
    spec->fastmath = args->fastmath;
    spec->input_count = args->input_count;
    for (uint32_t i = 0; i < args->input_count; i++) {
        VM_TRY(vm_view_check(vm_op_operand(spec, i).text, &args->inputs[i]));
        spec->inputs[i] = args->inputs[i];
    }
    return kinds[args->kind].infer(args, spec);
}

static vkmat_status take_output(const vkmat_view *output, vm_op_spec *spec)
{
    vm_op_label label = vm_op_operand(spec, spec->input_count);
    VM_TRY(vm_view_check(label.text, output));
    if (output->type != spec->output.type || !vm_views_same_shape(output, &spec->output))
        return vm_invalid("%s is %s %s, but the result is %s %s", label.text,
                          vm_shape_of(output).text, vkmat_type_name(output->type),
                          vm_shape_of(&spec->output).text, vkmat_type_name(spec->output.type));
    if (vm_view_overlaps_itself(output))
        return vm_invalid("%s overlaps itself: with strides %s, two of its elements are one",
                          label.text, vm_index_text(output->stride, output->rank).text);
    spec->output = *output;
    return VKMAT_OK;
}

static vkmat_status make_spec(const vkmat_op_args *given, bool with_output, vm_op_spec **result)
{
    vkmat_op_args args;
    VM_TRY(vm_read_options("vkmat_op_args", given, &args, sizeof args));
    VM_TRY(check_common(&args));
    vm_op_spec *spec = calloc(1, vm_op_spec_size(args.input_count));
    if (!spec)
        return vm_out_of_memory();
    vkmat_status status = fill_in(&args, spec);
    if (status == VKMAT_OK && with_output)
        status = take_output(&args.output, spec);
    if (status == VKMAT_OK)
        *result = spec;
    else
        free(spec);
    return status;
}

vkmat_status vm_op_infer(const vkmat_op_args *args, vm_op_spec **spec)
{
    return make_spec(args, false, spec);
}

vkmat_status vm_op_resolve(const vkmat_op_args *args, vm_op_spec **spec)
{
    return make_spec(args, true, spec);
}

/* Without the axis of one that makes a vector a matrix. */
static vkmat_view as_vector(vkmat_view matrix)
{
    if (matrix.shape[matrix.rank - 2] == 1)
        matrix = vkmat_transposed(matrix);
    matrix.rank -= matrix.shape[matrix.rank - 1] == 1;
    return matrix;
}

bool vm_op_in_place(const vm_op_spec *spec, uint32_t input)
{
    vkmat_view view = spec->inputs[input];
    if (input >= kinds[spec->kind].replaceable ||
        vm_type(view.type)->bits != vm_type(spec->output.type)->bits)
        return false;
    if (view.rank > spec->output.rank)
        view = as_vector(view);
    view.type = spec->output.type;
    return vm_views_identical(&view, &spec->output);
}
