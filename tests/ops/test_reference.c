/* The references against results worked out by hand, and their checks against planted faults. */
#include "random_ops.h"

#include "ref/number.h"

#include <math.h>

static vkmat_view holding(vkmat_view shape, const void *data)
{
    shape.host = (void *)data;
    return shape;
}
#define F32(shape, ...) holding(shape, (float[]){__VA_ARGS__})
#define MATRIX(rows, columns, ...) F32(SHAPE(VKMAT_F32, rows, columns), __VA_ARGS__)
#define VECTOR(...) F32(SHAPE(VKMAT_F32, COUNT(((float[]){__VA_ARGS__}))), __VA_ARGS__)
#define ARRAY(type, ctype, ...)                                                                    \
    holding(SHAPE(type, COUNT(((ctype[]){__VA_ARGS__}))), (ctype[]){__VA_ARGS__})
#define GIVES(device, expected, ...)                                                               \
    assert_gives(device, (vkmat_op_args)VKMAT_OP_ARGS(__VA_ARGS__), expected)

static void assert_gives(vkmat_device *device, vkmat_op_args args, vkmat_view expected)
{
    uint64_t result[32] = {0};
    uint64_t bytes = 0;
    assert_ok(vkmat_view_dense_size(&expected, &bytes));
    args.output = holding(expected, result);
    assert_ok(vkmat_op(device, &args));
    assert_memory_equal(result, expected.host, bytes);
}

static void matrix_operations(void **state)
{
    vkmat_view a = MATRIX(2, 3, 1, 2, 3, 4, 5, 6);
    GIVES(*state, MATRIX(2, 2, 301, 230, 604, 560), .kind = VKMAT_OP_MATRIX_TIMES_MATRIX,
          INPUTS(a, MATRIX(3, 2, 1, 0, 0, 100, 100, 10)));
    GIVES(*state, VECTOR(321, 654), .kind = VKMAT_OP_MATRIX_TIMES_VECTOR,
          INPUTS(a, VECTOR(1, 10, 100)));
    GIVES(*state, VECTOR(41, 52, 63), .kind = VKMAT_OP_VECTOR_TIMES_MATRIX,
          INPUTS(VECTOR(1, 10), a));
    GIVES(*state, MATRIX(2, 3, 1, 2, 3, 10, 20, 30), .kind = VKMAT_OP_OUTER_PRODUCT,
          INPUTS(VECTOR(1, 10), VECTOR(1, 2, 3)));
    GIVES(*state, MATRIX(2, 3, -2, -4, -6, -8, -10, -12), .kind = VKMAT_OP_MATRIX_TIMES_SCALAR,
          .value = -2, INPUTS(a));
    GIVES(*state, MATRIX(2, 2, 1, 4, 3, 6), .kind = VKMAT_OP_MATRIX_TIMES_VECTOR,
          INPUTS(a, MATRIX(2, 3, 1, 0, 0, 0, 0, 1)));
}

static void layout_operations(void **state)
{
    vkmat_view a = MATRIX(2, 3, 1, 2, 3, 4, 5, 6);
    GIVES(*state, MATRIX(3, 2, 1, 4, 2, 5, 3, 6), .kind = VKMAT_OP_TRANSPOSE, INPUTS(a));
    GIVES(*state, F32(SHAPE(VKMAT_F32, 3, 1, 2), 1, 4, 2, 5, 3, 6), .kind = VKMAT_OP_TRANSPOSE,
          .perm = LIST(2, 0, 1), INPUTS(holding(SHAPE(VKMAT_F32, 1, 2, 3), a.host)));
    GIVES(*state, MATRIX(2, 3, 3, 2, 1, 6, 5, 4), .kind = VKMAT_OP_REVERSE, .axis = 1, INPUTS(a));
    GIVES(*state, MATRIX(1, 2, 5, 6), .kind = VKMAT_OP_SLICE, .start = LIST(1, 1),
          .size = LIST(1, 2), INPUTS(a));
    GIVES(*state, MATRIX(2, 6, 1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6), .kind = VKMAT_OP_TILE,
          .multiples = LIST(1, 2), INPUTS(a));
    GIVES(*state, MATRIX(2, 4, 1, 2, 3, 7, 4, 5, 6, 8), .kind = VKMAT_OP_CONCAT, .axis = 1,
          INPUTS(a, MATRIX(2, 1, 7, 8)));
    GIVES(*state, MATRIX(3, 4, 9, 9, 9, 9, 1, 2, 3, 9, 4, 5, 6, 9), .kind = VKMAT_OP_PAD,
          .padding = LIST(1, 0, 0, 1), .value = 9, INPUTS(a));
    GIVES(*state, MATRIX(2, 3, 1, 4, 2, 5, 3, 6), .kind = VKMAT_OP_RESHAPE, .shape = LIST(2, 3),
          INPUTS(vkmat_transposed(a)));
    GIVES(*state, holding(SHAPE(VKMAT_U4, 3), (uint8_t[]){0x23, 0x01}), .kind = VKMAT_OP_REVERSE,
          INPUTS(holding(SHAPE(VKMAT_U4, 3), (uint8_t[]){0x21, 0xF3})));
}

static void casts_and_comparisons(void **state)
{
    static const int8_t rounded[][4] = {
        {2, -2, 127, 0}, {2, -3, 127, 0}, {3, -2, 127, 0}, {2, -2, 127, 0}, {3, -3, 127, 0}};
    for (vkmat_rounding mode = 0; mode <= VKMAT_ROUND_TO_NEAREST_AWAY; mode++)
        GIVES(*state, holding(SHAPE(VKMAT_I8, 4), rounded[mode]), .kind = VKMAT_OP_CAST,
              .rounding = mode, INPUTS(VECTOR(2.5f, -2.5f, 1e9f, NAN)));
    /* Less, equal, greater and unordered, as the predicates' bits. */
    static const uint8_t truth[] = {0, 2, 4, 6, 1, 3, 5, 7, 10, 12, 14, 9, 11, 13, 8, 15};
    for (vkmat_cmpf p = 0; p <= VKMAT_CMPF_TRUE; p++)
        GIVES(*state,
              ARRAY(VKMAT_BOOL, uint8_t, truth[p] & 1, truth[p] >> 1 & 1, truth[p] >> 2 & 1,
                    truth[p] >> 3),
              .kind = VKMAT_OP_CMPF, .cmpf = p,
              INPUTS(VECTOR(-INFINITY, -0.0f, 1e-45f, NAN), VECTOR(0)));
    vkmat_view x = ARRAY(VKMAT_U8, uint8_t, 200, 1, 0);
    vkmat_view one = ARRAY(VKMAT_U8, uint8_t, 1);
    GIVES(*state, ARRAY(VKMAT_BOOL, uint8_t, 1, 0, 1), .kind = VKMAT_OP_CMPI,
          .cmpi = VKMAT_CMPI_SLT, INPUTS(x, one));
    GIVES(*state, ARRAY(VKMAT_BOOL, uint8_t, 0, 1, 1), .kind = VKMAT_OP_CMPI,
          .cmpi = VKMAT_CMPI_ULE, INPUTS(x, one));
}

static void reductions_and_scatters(void **state)
{
    vkmat_view zeros = MATRIX(2, 2, -0.0f, 0, 0, -0.0f);
    GIVES(*state, VECTOR(0, 0), .kind = VKMAT_OP_REDUCE, .rmw = VKMAT_RMW_MAXIMUMF, INPUTS(zeros));
    GIVES(*state, VECTOR(-0.0f, -0.0f), .kind = VKMAT_OP_REDUCE, .rmw = VKMAT_RMW_MINIMUMF,
          INPUTS(zeros));
    vkmat_view with_nan = MATRIX(2, 2, NAN, 1, 2, NAN);
    GIVES(*state, VECTOR(2, 1), .kind = VKMAT_OP_REDUCE, .rmw = VKMAT_RMW_MINNUMF,
          INPUTS(with_nan));
    GIVES(*state, VECTOR(NAN, NAN), .kind = VKMAT_OP_REDUCE, .rmw = VKMAT_RMW_MAXIMUMF,
          INPUTS(with_nan));
    GIVES(*state, VECTOR(6, 120), .kind = VKMAT_OP_REDUCE, .rmw = VKMAT_RMW_MULF, .axis = 1,
          INPUTS(MATRIX(2, 3, 1, 2, 3, 4, 5, 6)));
    vkmat_view indices = ARRAY(VKMAT_I32, int32_t, 2, 0, 2);
    GIVES(*state, VECTOR(21, 2, 43), .kind = VKMAT_OP_SCATTER,
          INPUTS(VECTOR(1, 2, 3), indices, VECTOR(10, 20, 30)));
    GIVES(*state, VECTOR(20, 2, 30), .kind = VKMAT_OP_SCATTER, .rmw = VKMAT_RMW_ASSIGN,
          INPUTS(VECTOR(1, 2, 3), indices, VECTOR(10, 20, 30)));
}

static void assert_caught(trial *t, int64_t position, uint64_t bits)
{
    uint64_t right = get_bits(&t->output.view, position);
    set_bits(&t->output.view, position, bits);
    vkmat_report report = trial_check(t);
    assert_false(report.passed);
    assert_int_equal(report.mismatches, 1);
    set_bits(&t->output.view, position, right);
}

/* `slip` is how many units in the last place the check must notice. */
static void plant_faults(vkmat_device *device, trial t, uint64_t slip)
{
    uint64_t seed = 2;
    trial_make_output(&t, &seed, SCRAMBLED);
    trial_verify(&t, device, ON_HOST);
    vkmat_type type = t.output.view.type;
    uint64_t right = get_bits(&t.output.view, 5);
    assert_caught(&t, 5, right ^ slip);
    assert_caught(&t, 5, vm_ref_encode(type, NAN, 0, false));
    assert_caught(&t, 5, vm_ref_encode(type, INFINITY, 0, false));
    trial_end(&t);
}

static trial on_positives(vkmat_op_kind kind, vkmat_view like, uint32_t count)
{
    static uint64_t seed = 1;
    trial t = trial_begin(kind);
    for (uint32_t i = 0; i < count; i++) {
        trial_add(&t, array_make(&seed, like, DENSE, MODERATE));
        for (int64_t at = 0; at < like.shape[0] * like.stride[0]; at++)
            set_bits(&t.inputs[i].view, at,
                     vm_ref_encode(like.type, 1 + random_real(&seed) / 8, 0, false));
    }
    return t;
}

static void checks_catch_planted_faults(void **state)
{
    plant_faults(*state, on_positives(VKMAT_OP_MATRIX_TIMES_MATRIX, SHAPE(VKMAT_F32, 3, 4, 4), 2),
                 16);
    plant_faults(*state, on_positives(VKMAT_OP_MATRIX_TIMES_MATRIX, SHAPE(VKMAT_F16, 3, 4, 4), 2),
                 2);
    plant_faults(*state, on_positives(VKMAT_OP_OUTER_PRODUCT, SHAPE(VKMAT_F64, 3, 4), 2), 4);
    plant_faults(*state, on_positives(VKMAT_OP_REDUCE, SHAPE(VKMAT_F32, 20000, 6), 1), 256);
    plant_faults(*state, on_positives(VKMAT_OP_REVERSE, SHAPE(VKMAT_F64, 9), 1), 1);
    trial t = on_positives(VKMAT_OP_REDUCE, SHAPE(VKMAT_F32, 20, 6), 1);
    t.args.rmw = VKMAT_RMW_MULF;
    plant_faults(*state, t, 64);
    t = on_positives(VKMAT_OP_CAST, SHAPE(VKMAT_F32, 9), 1);
    t.args.output.type = VKMAT_BF16;
    plant_faults(*state, t, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrix_operations),           cmocka_unit_test(layout_operations),
        cmocka_unit_test(casts_and_comparisons),       cmocka_unit_test(reductions_and_scatters),
        cmocka_unit_test(checks_catch_planted_faults),
    };
    return run_on("cpu", tests, COUNT(tests));
}
