/* Each kernel at the sizes, alignments and values that random operands seldom reach. Every test
 * runs on the Vulkan device, and on an emulated GPU with only what Vulkan 1.0 promises. */
#include "random_ops.h"

static uint64_t seed = 1;

static trial unary(vkmat_op_kind kind, vkmat_view like, layout how, contents what)
{
    trial t = trial_begin(kind);
    trial_add(&t, array_make(&seed, like, how, what));
    return t;
}

static void verify(trial *t, vkmat_device *device, layout output)
{
    trial_make_output(t, &seed, output);
    trial_verify(t, device, IN_BUFFERS);
}

static bool is_software(const vkmat_device *device)
{
    return vkmat_target_kind(vkmat_device_target(device)) == VKMAT_DEVICE_SOFTWARE;
}

static void transposes_tiles_of_every_width(void **state)
{
    static const vkmat_type types[] = {VKMAT_I64, VKMAT_F32, VKMAT_BF16, VKMAT_I8, VKMAT_U4};
    static const int64_t shapes[][3] = {
        {1, 80, 144}, {2, 67, 131}, {1, 71, 66}, {1, 70, 67}, {1, 65, 70}};
    for (size_t i = 0; i < COUNT(types) * COUNT(shapes); i++) {
        vkmat_type type = types[i / COUNT(shapes)];
        trial t = unary(VKMAT_OP_TRANSPOSE, shape_of(type, 3, shapes[i % COUNT(shapes)]), DENSE,
                        ANY_BITS);
        t.inputs[0].view.offset +=
            i % COUNT(shapes) == 3; /* into the canaries, which are random too */
        verify(&t, *state, DENSE);
        if (!is_software(*state))
            assert_string_equal(t.kernel, "transpose:tiles");
        else if (vkmat_type_bits(type) >= (i % COUNT(shapes) ? 32 : 8))
            assert_string_equal(t.kernel, "transpose:blocks");
        trial_end(&t);
    }
}

static void transposes_small_matrices_without_changing_a_bit(void **state)
{
    for (vkmat_type type = VKMAT_F64; type <= VKMAT_F16; type++) {
        trial t = unary(VKMAT_OP_TRANSPOSE, SHAPE(type, 500, 3, 4), DENSE, ANY_BITS);
        verify(&t, *state, DENSE);
        const char *feature = type == VKMAT_F64   ? "shaderFloat64"
                              : type == VKMAT_F16 ? "shaderFloat16"
                                                  : "Matrix";
        bool has_type = vkmat_target_has(vkmat_device_target(*state), feature);
        assert_string_equal(t.kernel, has_type ? "transpose" : "copy");
        trial_end(&t);
    }
}

static void tiles_along_more_axes_than_a_kernel_has(void **state)
{
    trial t = unary(VKMAT_OP_TILE, SHAPE(VKMAT_I4, 2, 2, 3, 2, 2, 3), DENSE, ANY_BITS);
    t.args.multiples = LIST(2, 2, 2, 2, 2, 3);
    verify(&t, *state, DENSE);
    trial_end(&t);
}

static void multiplies_more_matrices_than_there_are_workgroups(void **state)
{
    trial t = unary(VKMAT_OP_MATRIX_TIMES_MATRIX, SHAPE(VKMAT_F32, 65537, 2, 2), DENSE, MODERATE);
    trial_add(&t, array_make(&seed, t.inputs[0].view, DENSE, MODERATE));
    verify(&t, *state, DENSE);
    trial_end(&t);
}

static void casts_every_16_bit_float(void **state)
{
    for (vkmat_rounding rounding = 0; rounding <= VKMAT_ROUND_TO_NEAREST_AWAY; rounding++) {
        static const vkmat_type targets[] = {VKMAT_E4M3, VKMAT_I64, VKMAT_E5M2, VKMAT_I4,
                                             VKMAT_F64};
        trial t = unary(VKMAT_OP_CAST, SHAPE(rounding % 2 ? VKMAT_BF16 : VKMAT_F16, 65536), DENSE,
                        ANY_BITS);
        for (int64_t bits = 0; bits < 65536; bits++)
            set_bits(&t.inputs[0].view, bits, (uint64_t)bits);
        t.args.output.type = targets[rounding];
        t.args.rounding = rounding;
        verify(&t, *state, DENSE);
        trial_end(&t);
    }
}

/* Sums of small whole numbers are exact, so they show one element dropped or taken twice. */
static void reduces_long_axes_exactly(void **state)
{
    static const int64_t shapes[][2] = {{1, 100003}, {1025, 5}, {3, 1056}, {33, 32}};
    for (size_t i = 0; i < 2 * COUNT(shapes); i++) {
        trial t =
            unary(VKMAT_OP_REDUCE, shape_of(VKMAT_F32, 2, shapes[i / 2]), DENSE, SMALL_WHOLES);
        t.args.axis = (int32_t)(i % 2);
        verify(&t, *state, DENSE);
        vkmat_op_args args = t.args;
        args.inputs = &t.inputs[0].view;
        args.output = t.output.view;
        vkmat_report report = VKMAT_REPORT();
        vkmat_check_options exact = VKMAT_CHECK_OPTIONS(.atol = &(double){0});
        assert_ok(vkmat_op_check(&args, &exact, &report));
        assert_passed(&report);
        trial_end(&t);
    }
}

static void sums_narrow_floats_in_f32(void **state)
{
    uint16_t ones[4096];
    uint16_t sum = 0;
    for (size_t i = 0; i < COUNT(ones); i++)
        ones[i] = 0x3F80;
    ones[0] = 0x4580; /* 4096, to which bf16 cannot add 1 */
    vkmat_view input = vkmat_host_array(ones, VKMAT_BF16, 1, (int64_t[]){COUNT(ones)});
    vkmat_op_args args = VKMAT_OP_ARGS(.kind = VKMAT_OP_REDUCE, .inputs = &input, .input_count = 1,
                                       .output = vkmat_host_array(&sum, VKMAT_BF16, 0, NULL));
    assert_ok(vkmat_op(*state, &args));
    assert_int_equal(sum, 0x4600);
}

static void gives_the_same_sum_every_time(void **state)
{
    trial t = unary(VKMAT_OP_REDUCE, SHAPE(VKMAT_F32, 40000), DENSE, MODERATE);
    verify(&t, *state, DENSE);
    uint64_t first = get_bits(&t.output.view, 0);
    for (int run = 0; run < 3; run++) {
        verify(&t, *state, DENSE);
        assert_int_equal(get_bits(&t.output.view, 0), first);
    }
    trial_end(&t);
}

static trial scatter_of(vkmat_rmw rmw, vkmat_type type, int64_t rows, int64_t count)
{
    trial t = unary(VKMAT_OP_SCATTER, SHAPE(type, rows), DENSE, SMALL_WHOLES);
    trial_add(&t, random_indices(&seed, VKMAT_I64, count, rows));
    trial_add(&t, array_make(&seed, SHAPE(type, count), DENSE, ANY_BITS));
    t.args.rmw = rmw;
    return t;
}

/* More updates than some drivers let one invocation loop over. */
static void scatters_many_updates_into_one_element(void **state)
{
    static const struct {
        vkmat_rmw rmw;
        vkmat_type type;
        const char *kernel;
    } cases[] = {{VKMAT_RMW_ADDI, VKMAT_I32, "scatter:atomics"},
                 {VKMAT_RMW_ADDI, VKMAT_I64, "scatter:lists"},
                 {VKMAT_RMW_ASSIGN, VKMAT_F32, "scatter:lists"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        trial t = scatter_of(cases[i].rmw, cases[i].type, 1, 70000);
        verify(&t, *state, DENSE);
        assert_string_equal(t.kernel, cases[i].kernel);
        trial_end(&t);
    }
}

static void applies_no_update_when_an_index_is_bad(void **state)
{
    static const int64_t bad[] = {9, -1, INT64_MIN, (int64_t)1 << 32, UINT32_MAX};
    for (size_t i = 0; i < 2 * COUNT(bad); i++) {
        trial t = scatter_of(VKMAT_RMW_ADDI, i % 2 ? VKMAT_I32 : VKMAT_I64, 9, 300);
        set_bits(&t.inputs[1].view, 257, (uint64_t)bad[i / 2]);
        trial_make_output(&t, &seed, DENSE);
        uint64_t untouched = get_bits(&t.output.view, 4);
        assert_refused(trial_run(&t, *state, ON_HOST), VKMAT_ERROR_INVALID,
                       "indices[257] is out of range");
        assert_int_equal(get_bits(&t.output.view, 4), untouched);
        assert_refused(trial_run(&t, *state, IN_BUFFERS), VKMAT_ERROR_INVALID,
                       "indices[257] is out of range");
        for (int64_t row = 0; row < 9; row++)
            assert_int_equal(get_bits(&t.output.view, row), get_bits(&t.inputs[0].view, row));
        trial_end(&t);
    }
}

static void takes_a_negative_narrow_index_for_bad(void **state)
{
    trial t = unary(VKMAT_OP_SCATTER, SHAPE(VKMAT_I32, 300), DENSE, ANY_BITS);
    trial_add(&t, random_indices(&seed, VKMAT_I8, 2, 300));
    trial_add(&t, array_make(&seed, SHAPE(VKMAT_I32, 2), DENSE, ANY_BITS));
    t.args.rmw = VKMAT_RMW_ADDI;
    set_bits(&t.inputs[1].view, 1, 0xFF);
    trial_make_output(&t, &seed, DENSE);
    assert_refused(trial_run(&t, *state, IN_BUFFERS), VKMAT_ERROR_INVALID, "indices[1]");
    assert_refused(trial_run(&t, *state, ON_HOST), VKMAT_ERROR_INVALID, "the index is -1");
    trial_end(&t);
}

/* Runs with the output in the buffer of input `replaced`, and checks against the untouched copy. */
static void verify_in_place(trial *t, vkmat_device *device, uint32_t replaced)
{
    vkmat_view views[MOST_INPUTS];
    trial_make_output(t, &seed, DENSE);
    for (uint32_t i = 0; i < t->args.input_count; i++)
        assert_ok(vkmat_upload(device, &t->inputs[i].view, &views[i]));
    vkmat_op_args args = t->args;
    args.inputs = views;
    args.output = views[replaced];
    args.output.type = t->output.view.type;
    assert_ok(vkmat_op(device, &args));
    assert_ok(vkmat_download(&args.output, &t->output.view));
    vkmat_report report = trial_check(t);
    assert_passed(&report);
    for (uint32_t i = 0; i < t->args.input_count; i++)
        vkmat_buffer_destroy(views[i].buffer);
    trial_end(t);
}

static void works_in_place(void **state)
{
    trial t = unary(VKMAT_OP_MATRIX_TIMES_MATRIX, SHAPE(VKMAT_F32, 99, 4, 4), DENSE, MODERATE);
    trial_add(&t, array_make(&seed, t.inputs[0].view, DENSE, MODERATE));
    verify_in_place(&t, *state, 0);

    t = unary(VKMAT_OP_MATRIX_TIMES_VECTOR, SHAPE(VKMAT_F16, 3, 3), DENSE, MODERATE);
    trial_add(&t, array_make(&seed, SHAPE(VKMAT_F16, 99, 3), DENSE, MODERATE));
    verify_in_place(&t, *state, 1);

    t = unary(VKMAT_OP_CAST, SHAPE(VKMAT_I32, 99), DENSE, ANY_BITS);
    t.args.output.type = VKMAT_F32;
    verify_in_place(&t, *state, 0);

    t = scatter_of(VKMAT_RMW_MAXS, VKMAT_I16, 50, 99);
    verify_in_place(&t, *state, 0);
}

static void does_empty_work(void **state)
{
    for (vkmat_rmw rmw = 0; rmw <= VKMAT_RMW_XORI; rmw++) {
        vkmat_type type = rmw_takes(rmw, VKMAT_I16) ? VKMAT_I16 : VKMAT_F16;
        trial t = unary(VKMAT_OP_REDUCE, SHAPE(type, 3, 0), DENSE, ANY_BITS);
        t.args.rmw = rmw;
        t.args.axis = rmw <= VKMAT_RMW_ANDI || rmw >= VKMAT_RMW_MULF;
        if (rmw != VKMAT_RMW_ASSIGN)
            verify(&t, *state, DENSE);
        trial_end(&t);
    }
    trial t = unary(VKMAT_OP_MATRIX_TIMES_SCALAR, SHAPE(VKMAT_F32, 0, 2, 2), DENSE, ANY_BITS);
    verify(&t, *state, DENSE);
    assert_string_equal(t.kernel, "none");
    trial_end(&t);
    t = unary(VKMAT_OP_PAD, SHAPE(VKMAT_I16, 0, 2), DENSE, ANY_BITS);
    t.args.padding = LIST(1, 2, 0, 1);
    verify(&t, *state, DENSE);
    trial_end(&t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transposes_tiles_of_every_width),
        cmocka_unit_test(transposes_small_matrices_without_changing_a_bit),
        cmocka_unit_test(tiles_along_more_axes_than_a_kernel_has),
        cmocka_unit_test(multiplies_more_matrices_than_there_are_workgroups),
        cmocka_unit_test(casts_every_16_bit_float),
        cmocka_unit_test(reduces_long_axes_exactly),
        cmocka_unit_test(sums_narrow_floats_in_f32),
        cmocka_unit_test(gives_the_same_sum_every_time),
        cmocka_unit_test(scatters_many_updates_into_one_element),
        cmocka_unit_test(applies_no_update_when_an_index_is_bad),
        cmocka_unit_test(takes_a_negative_narrow_index_for_bad),
        cmocka_unit_test(works_in_place),
        cmocka_unit_test(does_empty_work),
    };
    return run_on(NULL, tests, COUNT(tests)) +
           run_on("emu:vulkan-1.0-minimum", tests, COUNT(tests));
}
