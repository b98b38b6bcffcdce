/* What the checks of all ready-made operations share. */
#include "tensor/op_spec.h"

#include "base/status.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Labels are made for every call, so not by snprintf. */
static char *append(char *end, const char *text)
{
    size_t length = strlen(text);
    memcpy(end, text, length + 1);
    return end + length;
}

static void append_number(char *end, uint32_t number)
{
    for (uint32_t rest = number; rest >= 10; rest /= 10)
        end++;
    end[1] = 0;
    do
        *end-- = (char)('0' + number % 10);
    while (number /= 10);
}

vm_op_label vm_op_operand(const vm_op_spec *spec, uint32_t operand)
{
    const char *role = operand < VM_COUNT(spec->rules->roles) ? spec->rules->roles[operand] : NULL;
    vm_op_label label;
    char *end = append(append(label.text, spec->rules->name), ": ");
    if (operand == spec->input_count)
        append(end, "the output");
    else if (vm_expression_present(&spec->formula.form))
        append(append(end, "operand "),
               (char[]){(char)('a' + spec->formula.array_operand[operand]), 0});
    else if (role || spec->input_count == 1)
        append(end, role ? role : "the input");
    else
        append_number(append(end, "input "), operand);
    return label;
}

vkmat_status vm_op_take_axis(const vkmat_op_args *args, vm_op_spec *spec)
{
    uint32_t rank = spec->inputs[0].rank;
    if (args->axis < 0 || (uint32_t)args->axis >= rank)
        return vm_invalid("%s: axis %" PRId32
                          " must be at least 0 and below the input's rank, %" PRIu32,
                          spec->rules->name, args->axis, rank);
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
    if (spec->rounds && !vm_type_takes_results(type))
        return vm_invalid("%s has type %s, which no result can be rounded to",
                          vm_op_operand(spec, spec->input_count).text, vkmat_type_name(type));
    return vm_view_check(vm_op_operand(spec, spec->input_count).text, &spec->output);
}

static vkmat_status check_common(const vm_op_rules *rules, const vkmat_op_args *args)
{
    const char *name = rules->name;
    uint32_t least = rules->least_inputs, most = rules->most_inputs;
    if (least < most && (args->input_count < least || args->input_count > most))
        return vm_invalid("%s takes %" PRIu32 " to %" PRIu32 " inputs, but was given %" PRIu32,
                          name, least, most, args->input_count);
    if (least == most && args->input_count != least)
        return vm_invalid("%s takes %" PRIu32 " input%s, but was given %" PRIu32, name, least,
                          least == 1 ? "" : "s", args->input_count);
    if (!args->inputs && args->input_count)
        return vm_invalid("%s: inputs is NULL", name);
    if (args->fastmath & ~(uint32_t)VKMAT_FASTMATH_FAST)
        return vm_invalid("%s: fastmath 0x%" PRIx32 " has bits that are no vkmat_fastmath flag",
                          name, args->fastmath);
    if (args->reserved || args->reserved_2)
        return vm_invalid("%s: reserved must be 0", name);
    if (args->format && args->kind != VKMAT_OP_CAST && args->kind != VKMAT_OP_GATHER)
        return vm_invalid("%s takes no block format; cast the input first", name);
    return VKMAT_OK;
}

static vkmat_status check_type(const vm_op_spec *spec, uint32_t operand, vkmat_type type)
{
    if (spec->rules->takes_complex || !vm_type_is_complex(type))
        return VKMAT_OK;
    return vm_require_real(vm_op_operand(spec, operand).text, type, spec->rules->name);
}

static vkmat_status fill_in(const vkmat_op_args *args, vm_op_spec *spec)
{
    spec->kind = args->kind;
    spec->workspace = args->workspace;
    spec->value = args->value;
    spec->fastmath = args->fastmath;
    spec->input_count = args->input_count;
    for (uint32_t i = 0; i < args->input_count; i++) {
        VM_TRY(vm_view_check(vm_op_operand(spec, i).text, &args->inputs[i]));
        VM_TRY(check_type(spec, i, args->inputs[i].type));
        spec->inputs[i] = args->inputs[i];
    }
    VM_TRY(spec->rules->infer(args, spec));
    return check_type(spec, spec->input_count, spec->output.type);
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

vkmat_status vm_op_resolve(const vm_op_rules *rules, const vkmat_op_args *args, bool with_output,
                           vm_op_spec **spec)
{
    VM_TRY(check_common(rules, args));
    vm_op_spec *made = calloc(1, vm_op_spec_size(args->input_count));
    if (!made)
        return vm_out_of_memory();
    made->rules = rules;
    vkmat_status status = fill_in(args, made);
    if (status == VKMAT_OK && with_output)
        status = take_output(&args->output, made);
    if (status == VKMAT_OK)
        *spec = made;
    else
        free(made);
    return status;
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
    if (input >= spec->rules->replaceable || spec->format ||
        vm_type(view.type)->bits != vm_type(spec->output.type)->bits)
        return false;
    if (view.rank > spec->output.rank)
        view = as_vector(view);
    view.type = spec->output.type;
    return vm_views_identical(&view, &spec->output);
}
