/* Whatever takes a vkmat_type either works with a complex one, or refuses it. */
#include "support/support.h"

#include "ops/tuning/rules.h"

#include <math.h>

#define VECTOR(data, type, count) vkmat_host_array((data), (type), 1, (int64_t[]){count})
#define assert_invalid(call, words) assert_refused((call), VKMAT_ERROR_INVALID, (words))

static vkmat_status convert(vkmat_view source, vkmat_view destination)
{
    return vkmat_convert(&source, &destination);
}

static void real_numbers_convert_to_complex_ones(void **state)
{
    (void)state;
    const int64_t wholes[] = {-3, (INT64_C(1) << 53) + (1 << 29) + 1};
    float narrow[] = {9, 9, 9, 9};
    assert_ok(convert(VECTOR(wholes, VKMAT_I64, 2), VECTOR(narrow, VKMAT_C64, 2)));
    const float rounded_once[] = {-3, 0, 0x1.000002p53F, 0};
    assert_memory_equal(narrow, rounded_once, sizeof narrow);
}

static void complex_types_convert_to_each_other_by_any_strides(void **state)
{
    (void)state;
    const double wide[] = {1, 0.1, 2, -1e300, 3, -0.0, 4, 7};
    float narrow[8];
    vkmat_view matrix = vkmat_host_matrix(wide, VKMAT_C128, 2, 2);
    assert_ok(convert(vkmat_transposed(matrix), vkmat_host_matrix(narrow, VKMAT_C64, 2, 2)));
    const float turned[] = {1, 0.1F, 3, -0.0F, 2, -INFINITY, 4, 7};
    assert_memory_equal(narrow, turned, sizeof narrow);

    double back[4];
    vkmat_view reversed = VECTOR(narrow, VKMAT_C64, 2);
    assert_ok(vkmat_view_reverse(&reversed, 0, &reversed));
    assert_ok(convert(reversed, VECTOR(back, VKMAT_C128, 2)));
    const double widened[] = {3, -0.0, 1, 0.1F};
    assert_memory_equal(back, widened, sizeof back);
}

static void no_imaginary_part_is_lost_in_a_conversion(void **state)
{
    (void)state;
    double values[] = {1, 0, 2, -0.0, 300, 0};
    int16_t wholes[3] = {0};
    vkmat_view source = VECTOR(values, VKMAT_C128, 3);
    assert_invalid(convert(source, VECTOR(wholes, VKMAT_I8, 3)), "element [2] is 300");
    values[5] = -1e-300;
    assert_invalid(convert(source, VECTOR(wholes, VKMAT_I16, 3)), "element [2] is 300-1e-300i");
    values[5] = NAN;
    assert_invalid(convert(source, VECTOR(wholes, VKMAT_BOOL, 3)), "it is not real");
    assert_int_equal(wholes[0], 0);
    values[5] = 0;
    assert_ok(convert(source, VECTOR(wholes, VKMAT_I16, 3)));
    assert_memory_equal(wholes, ((int16_t[]){1, 2, 300}), sizeof wholes);
}

static void views_of_128_bit_elements_are_measured_safely(void **state)
{
    (void)state;
    uint64_t bytes = 0;
    vkmat_view view = VECTOR(NULL, VKMAT_C128, (INT64_C(1) << 56) - 1);
    assert_ok(vkmat_view_dense_size(&view, &bytes));
    assert_int_equal(bytes, (UINT64_C(1) << 60) - 16);
    view.shape[0]++;
    assert_invalid(vkmat_view_dense_size(&view, &bytes), "too large");
    view.shape[0] = 2;
    view.stride[0] = INT64_C(1) << 56;
    assert_invalid(vkmat_view_dense_size(&view, &bytes), "reaches too far");

    double values[4] = {0};
    assert_invalid(convert(VECTOR(values, VKMAT_C128, 1), VECTOR(values + 1, VKMAT_C64, 1)),
                   "overlaps");
    view = VECTOR(values, VKMAT_C128, 1);
    view.stride[0] = INT64_MAX; /* of an axis with one element, so it is never used */
    assert_ok(convert(view, VECTOR(values + 2, VKMAT_C64, 1)));
}

static void arithmetic_on_arrays_refuses_them(void **state)
{
    (void)state;
    float values[8] = {0};
    vkmat_view z = vkmat_host_matrix(values, VKMAT_C64, 2, 2);
    vkmat_view x = vkmat_host_matrix(values, VKMAT_F32, 2, 2);
    vkmat_view result;
    const struct {
        vkmat_op_kind kind;
        uint32_t inputs;
    } kinds[] = {{VKMAT_OP_MATRIX_TIMES_MATRIX, 2},
                 {VKMAT_OP_MATRIX_TIMES_SCALAR, 1},
                 {VKMAT_OP_CMPF, 2},
                 {VKMAT_OP_CMPI, 2},
                 {VKMAT_OP_REDUCE, 1},
                 {VKMAT_OP_SCATTER, 3},
                 {VKMAT_OP_MAP, 1},
                 {VKMAT_OP_SOFTMAX, 1},
                 {VKMAT_OP_LAYER_NORM, 1},
                 {VKMAT_OP_ARGMAX, 1}};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        vkmat_op_args args = VKMAT_OP_ARGS(kinds[i].kind, kinds[i].inputs, (vkmat_view[]){z, z, z},
                                           .rmw = VKMAT_RMW_ADDI, .expression = "a");
        assert_invalid(vkmat_op_result(&args, &result), "an f32 view with twice the offset");
    }
    vkmat_op_args map = VKMAT_OP_ARGS(VKMAT_OP_MAP, 1, &x, {.type = VKMAT_C128}, .expression = "a");
    assert_invalid(vkmat_op_result(&map, &result), "the output is c128");

    vkmat_view scalar = vkmat_host_array(values, VKMAT_C64, 0, NULL);
    vkmat_gemm_args gemm =
        VKMAT_GEMM_ARGS(.a = x, .b = x, .expression = "x * a", .with = &scalar, .with_count = 1);
    assert_invalid(vkmat_gemm_result(&gemm, &result), "operand a is c64");
    vkmat_attention_args attention = VKMAT_ATTENTION_ARGS(.q = z, .k = z, .v = z);
    assert_invalid(vkmat_attention_result(&attention, &result), "c64");
    assert_invalid(vkmat_sparse_compress(&z, true, &z, &z), "dense is c64");
    assert_invalid(vkmat_sparse_decompress(&z, &z, &z), "dense is c64");
}

static void tuning_refuses_them(void **state)
{
    vkmat_tune_options options = VKMAT_TUNE_OPTIONS(.b_type = VKMAT_C128);
    assert_invalid(vkmat_tune(*state, &options, NULL), "kernels of f64");
    json_t *document =
        json_pack("{s:s, s:i, s:[{s:{}, s:[{s:s, s:[s]}]}]}", "format", "vkmat-tuning", "version",
                  VM_TUNING_VERSION, "devices", "match", "rules", "a", "c64", "kernels", "tiled");
    vm_rules rules = {0};
    assert_invalid(vm_rules_read(document, vkmat_device_target(*state), true, &rules),
                   "a rule is for c64");
    json_decref(document);
}

/* out[0] = in[place] + shift, with a specialization constant and a push constant. */
static vkmat_status build_shader(vkmat_ir_type pair, vkmat_module **module)
{
    vkmat_builder *b = NULL;
    assert_ok(vkmat_builder_create(NULL, &b));
    vkmat_value in = vkmat_ir_buffer(b, "in", 0, pair, VKMAT_IR_READ_ONLY);
    vkmat_value out = vkmat_ir_buffer(b, "out", 1, pair, 0);
    vkmat_value place = vkmat_ir_spec(b, "place", 0, vkmat_ir_u32(b, 0));
    vkmat_value x = vkmat_ir_load(b, vkmat_ir_at(b, in, place));
    vkmat_ir_store(b, vkmat_ir_at(b, out, vkmat_ir_u32(b, 0)),
                   vkmat_ir_binary(b, VKMAT_IR_ADD, x, vkmat_ir_push(b, "shift", pair)));
    vkmat_status status = vkmat_builder_finish(b, module);
    vkmat_builder_destroy(b);
    return status;
}

static vkmat_status specialize(const vkmat_module *module, double real, double imaginary,
                               vkmat_module **result)
{
    double parts[] = {real, imaginary};
    vkmat_spec_value value = {.value = vkmat_host_array(parts, VKMAT_C128, 0, NULL)};
    return vkmat_module_specialize(module, NULL, &value, 1, result);
}

static void a_shader_sees_pairs_of_floats(void **state)
{
    vkmat_module *general = NULL, *module = NULL;
    assert_invalid(build_shader(vkmat_ir_scalar(VKMAT_C64), &general), "no complex numbers");
    assert_ok(build_shader(vkmat_ir_vector(VKMAT_F32, 2), &general));
    assert_invalid(specialize(general, 1, 2, &module), "it is not real");
    assert_invalid(specialize(general, 0.5, 0, &module), "0.5, which u32 cannot hold");
    assert_ok(specialize(general, 1, 0, &module));

    double in[] = {1, 2, 3, 4}, shift[] = {10, 20}, right[] = {13, 24};
    float out[2] = {0}, push[2], packed[4];
    vkmat_view value = vkmat_host_array(shift, VKMAT_C128, 0, NULL);
    assert_ok(vkmat_module_set_push(module, "shift", &value, push, sizeof push));
    vkmat_binding bindings[] = {{0, 0, VECTOR(in, VKMAT_C128, 2)},
                                {0, 1, VECTOR(out, VKMAT_C64, 1)}};
    vkmat_binding expected = {0, 1, VECTOR(right, VKMAT_C128, 1)};
    vkmat_dispatch_args args = VKMAT_DISPATCH_ARGS(module, bindings, push, 2, sizeof push, {1},
                                                   .expected = &expected, .expected_count = 1);
    vkmat_report report = VKMAT_REPORT();
    assert_ok(vkmat_dispatch_check(*state, &args, NULL, &report));
    assert_passed(&report);
    assert_true(out[0] == 13 && out[1] == 24);
    right[1] = 25;
    assert_ok(vkmat_dispatch_check(*state, &args, NULL, &report));
    assert_int_equal(report.mismatches, 1);

    assert_ok(vkmat_module_pack(module, 0, 0, &bindings[0].view, packed, sizeof packed));
    assert_memory_equal(packed, ((float[]){1, 2, 3, 4}), sizeof packed);
    packed[3] = 5;
    assert_ok(vkmat_module_unpack(module, 0, 0, packed, sizeof packed, &bindings[0].view));
    assert_true(in[3] == 5);
    bindings[0].view = vkmat_host_array(in, VKMAT_C128, 6, (int64_t[]){1, 1, 1, 1, 1, 2});
    assert_invalid(vkmat_dispatch(*state, &args), "no axis for its two parts");
    vkmat_module_destroy(module);
    vkmat_module_destroy(general);
}

static int open_emulated(void **state)
{
    *state = open_device("emu:rdna3", NULL);
    return 0;
}

static int close_emulated(void **state)
{
    vkmat_device_close(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_numbers_convert_to_complex_ones),
        cmocka_unit_test(complex_types_convert_to_each_other_by_any_strides),
        cmocka_unit_test(no_imaginary_part_is_lost_in_a_conversion),
        cmocka_unit_test(views_of_128_bit_elements_are_measured_safely),
        cmocka_unit_test(arithmetic_on_arrays_refuses_them),
        cmocka_unit_test(tuning_refuses_them),
        cmocka_unit_test(a_shader_sees_pairs_of_floats),
    };
    return cmocka_run_group_tests(tests, open_emulated, close_emulated);
}
