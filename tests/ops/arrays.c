#include "arrays.h"

#include "ref/number.h"
#include "runtime/backend.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CANARY_ELEMENTS = 32 };

vkmat_view shape_of(vkmat_type type, uint32_t rank, const int64_t *sizes)
{
    return vkmat_host_array(NULL, type, rank, sizes);
}

uint64_t get_bits(const vkmat_view *view, int64_t position)
{
    return vm_element_bits(view, vm_view_offset_at(view, position));
}

void set_bits(const vkmat_view *view, int64_t position, uint64_t bits)
{
    vm_element_set_bits(view, vm_view_offset_at(view, position), bits);
}

static bool one_in(uint64_t *seed, int64_t n)
{
    return random_between(seed, 1, n) == 1;
}

static void scramble(uint64_t *seed, vkmat_view *view, layout how)
{
    uint32_t order[VKMAT_MAX_RANK] = {0};
    bool shuffles = one_in(seed, 2);
    for (uint32_t i = 0; i < view->rank; i++) {
        uint32_t place = shuffles ? (uint32_t)random_between(seed, 0, i) : i;
        order[i] = order[place];
        order[place] = i;
    }
    int64_t stride = one_in(seed, 6) ? random_between(seed, 2, 3) : 1;
    for (uint32_t i = view->rank; i-- > 0;) {
        uint32_t axis = order[i];
        view->stride[axis] = how == REPEATING && one_in(seed, 5) ? 0
                             : one_in(seed, 5)                   ? -stride
                                                                 : stride;
        stride *= view->shape[axis] ? view->shape[axis] : 1;
        stride += one_in(seed, 3) ? random_between(seed, 1, 3) : 0;
    }
    view->offset = one_in(seed, 2) ? random_between(seed, 1, 9) : 0;
}

static uint64_t edge_bits(uint64_t *seed, vkmat_type type)
{
    const vm_type_info *info = vm_type(type);
    uint64_t sign = (uint64_t)1 << (info->bits - 1);
    uint64_t last_binade = sign - ((uint64_t)1 << info->mantissa_bits);
    const uint64_t edges[] = {0, 1, 2, sign - 1, last_binade, last_binade - 1};
    return edges[random_between(seed, 0, COUNT(edges) - 1)] | (one_in(seed, 2) ? sign : 0);
}

static uint64_t random_element(uint64_t *seed, vkmat_type type, contents what)
{
    double value =
        what == SMALL_WHOLES ? (double)random_between(seed, 0, 3) : 2 * random_real(seed);
    if (type == VKMAT_BOOL)
        return one_in(seed, 2);
    if (what == SMALL_WHOLES || (what == MODERATE && vkmat_type_is_float(type)))
        return vm_ref_encode(type, value, VKMAT_ROUND_TO_NEAREST_EVEN, false);
    return one_in(seed, 3) ? edge_bits(seed, type)
                           : random_bits(seed) >> (64 - vm_type(type)->bits);
}

array array_make(uint64_t *seed, vkmat_view like, layout how, contents what)
{
    array a = {.view = shape_of(like.type, like.rank, like.shape)};
    if (how != DENSE)
        scramble(seed, &a.view, how);
    vm_span span = vm_view_span(&a.view);
    int64_t below = (a.view.offset - span.first + 31) / 32 * 32;
    a.view.offset += CANARY_ELEMENTS + below;
    int64_t elements = vm_view_span(&a.view).end + CANARY_ELEMENTS;
    a.bytes = (size_t)(elements * vkmat_type_bits(like.type) / 8);
    uint8_t *bytes = malloc(a.bytes);
    assert_non_null(bytes);
    for (size_t i = 0; i < a.bytes; i++)
        bytes[i] = (uint8_t)random_bits(seed);
    a.view.host = bytes;
    vm_cursor cursor = vm_cursor_begin(&a.view);
    for (int64_t left = vm_view_count(&a.view); left > 0; left--, vm_cursor_next(&cursor))
        for (int part = 0; part <= vm_type_is_complex(like.type); part++)
            vm_part_set_bits(&a.view, cursor.offset, part,
                             random_element(seed, vkmat_type_real(like.type), what));
    return a;
}

void array_free(array *a)
{
    free(a->view.host);
    *a = (array){0};
}

static array array_copy(const array *a)
{
    array copy = *a;
    copy.view.host = malloc(a->bytes);
    assert_non_null(copy.view.host);
    memcpy(copy.view.host, a->view.host, a->bytes);
    return copy;
}

trial trial_begin(vkmat_op_kind kind)
{
    return (trial){.args = VKMAT_OP_ARGS(.kind = kind)};
}

void trial_add(trial *t, array input)
{
    assert_true(t->args.input_count < MOST_INPUTS);
    t->inputs[t->args.input_count++] = input;
}

/* The inputs, and then the output. */
static array *operand(trial *t, uint32_t i)
{
    return i < t->args.input_count ? &t->inputs[i] : &t->output;
}

static vkmat_op_args host_args(trial *t, vkmat_view *views)
{
    vkmat_op_args args = t->args;
    for (uint32_t i = 0; i <= args.input_count; i++)
        views[i] = operand(t, i)->view;
    args.inputs = views;
    if (t->output.view.host)
        args.output = t->output.view;
    return args;
}

void trial_make_output(trial *t, uint64_t *seed, layout how)
{
    vkmat_view views[MOST_INPUTS + 1];
    vkmat_view result;
    array_free(&t->output);
    vkmat_op_args args = host_args(t, views);
    assert_ok(vkmat_op_result(&args, &result));
    t->output = array_make(seed, result, how, ANY_BITS);
}

static vkmat_status run_in_buffers(trial *t, vkmat_device *device)
{
    vkmat_view views[MOST_INPUTS + 1];
    vkmat_op_args args = host_args(t, views);
    for (uint32_t i = 0; i <= args.input_count; i++) {
        assert_ok(vkmat_buffer_create(device, operand(t, i)->bytes, &views[i].buffer));
        assert_ok(vkmat_buffer_write(views[i].buffer, 0, views[i].host, operand(t, i)->bytes));
        views[i].host = NULL;
    }
    args.output = views[args.input_count];
    vkmat_plan *plan = NULL;
    vkmat_status status = vkmat_op_plan(device, &args, &plan);
    if (status == VKMAT_OK) {
        (void)snprintf(t->kernel, sizeof t->kernel, "%s", vkmat_plan_kernel(plan));
        t->steps = plan->step_count;
        status = vkmat_plan_run(plan);
    }
    vkmat_plan_destroy(plan);
    for (uint32_t i = 0; i <= args.input_count; i++) {
        array *a = operand(t, i);
        assert_ok(vkmat_buffer_read(views[i].buffer, 0, a->view.host, a->bytes));
        vkmat_buffer_destroy(views[i].buffer);
    }
    return status;
}

vkmat_status trial_run(trial *t, vkmat_device *device, residence where)
{
    uint32_t count = t->args.input_count;
    array before[MOST_INPUTS + 1];
    for (uint32_t i = 0; i <= count; i++)
        before[i] = array_copy(operand(t, i));
    vkmat_view views[MOST_INPUTS + 1];
    vkmat_op_args args = host_args(t, views);
    vkmat_status status = where == ON_HOST ? vkmat_op(device, &args) : run_in_buffers(t, device);
    vm_view_copy(&t->output.view, &before[count].view);
    for (uint32_t i = 0; i <= count; i++) {
        if (memcmp(before[i].view.host, operand(t, i)->view.host, before[i].bytes) != 0)
            fail_msg("operand %u changed outside the output's elements (kernel %s)", i, t->kernel);
        array_free(&before[i]);
    }
    return status;
}

vkmat_report trial_check(trial *t)
{
    vkmat_view views[MOST_INPUTS + 1];
    vkmat_op_args args = host_args(t, views);
    vkmat_report report = VKMAT_REPORT();
    assert_ok(vkmat_op_check(&args, NULL, &report));
    return report;
}

static void describe(trial *t, vkmat_device *device)
{
    const vkmat_op_args *args = &t->args;
    print_error("kind %d on %s, kernel %s: axis %d, rounding %d, saturate %u, cmpf %d, cmpi %d, "
                "rmw %d, expression %s\n",
                args->kind, vkmat_target_name(vkmat_device_target(device)), t->kernel, args->axis,
                args->rounding, args->saturate, args->cmpf, args->cmpi, args->rmw,
                args->expression ? args->expression : "none");
    for (uint32_t i = 0; i <= args->input_count; i++) {
        const vkmat_view *view = &operand(t, i)->view;
        print_error("  %s %s, strides %s, offset %lld\n", vm_shape_of(view).text,
                    vkmat_type_name(view->type), vm_index_text(view->stride, view->rank).text,
                    (long long)view->offset);
    }
}

void trial_verify(trial *t, vkmat_device *device, residence where)
{
    vkmat_status status = trial_run(t, device, where);
    if (status != VKMAT_OK)
        describe(t, device);
    assert_ok(status);
    vkmat_report report = trial_check(t);
    if (!report.passed)
        describe(t, device);
    assert_passed(&report);
}

void trial_end(trial *t)
{
    for (uint32_t i = 0; i <= t->args.input_count; i++)
        array_free(operand(t, i));
}

int rounds(int usual, int thorough)
{
    const char *setting = getenv("VKMAT_TEST_THOROUGH");
    return setting && strcmp(setting, "1") == 0 ? thorough : usual;
}

vkmat_device *open_with(vkmat_device_options options)
{
    vkmat_device *device = NULL;
    options.struct_size = sizeof options;
    assert_ok(vkmat_device_open(&options, &device));
    return device;
}

static const char *group_device;

static int open_group(void **state)
{
    *state = open_device(group_device, NULL);
    return 0;
}

static int close_group(void **state)
{
    vkmat_device_close(*state);
    return 0;
}

int run_on(const char *name, const struct CMUnitTest *tests, size_t count)
{
    group_device = name;
    return _cmocka_run_group_tests(name ? name : "vulkan", tests, count, open_group, close_group);
}
