/* The reference product, against values worked out independently. */
#include "matrices.h"

#include <math.h>

#define REAL(value) (&(double){value})

/* The one element of a row times a column, which the check must also accept. */
static double result_of(vkmat_type type, vkmat_gemm_args args)
{
    args.d = zeros(type, 1, 1);
    run_reference(&args);
    vkmat_report report = check_sampled(&args, 1, 0);
    assert_passed(&report);
    return value_at(args.d, 0);
}
#define RESULT(type, ...) result_of(type, (vkmat_gemm_args)VKMAT_GEMM_ARGS(__VA_ARGS__))

static void strides_batches_and_blocks(void **state)
{
    (void)state;
    enum { BATCH = 2, M = 131, N = 133, K = 259 };
    uint64_t seed = 1;
    vkmat_view a = randomised(batch_of_zeros(VKMAT_I8, BATCH, K, M), 0, &seed);
    vkmat_view b = randomised(zeros(VKMAT_U8, K, N), 0, &seed);
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = vkmat_transposed(a), .d = batch_of_zeros(VKMAT_I32, BATCH, M, N));
    assert_ok(vkmat_view_reverse(&b, 1, &args.b));
    run_reference(&args);
    for (int i = 0; i < BATCH * M * N; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++)
            sum += ((int8_t *)a.host)[(i / (M * N) * K + k) * M + i / N % M] *
                   ((uint8_t *)b.host)[k * N + N - 1 - i % N];
        assert_int_equal(((int32_t *)args.d.host)[i], sum);
    }
}

static void sums_are_wider_than_the_accumulator(void **state)
{
    (void)state;
    assert_true(RESULT(VKMAT_F32, .a = ROW(VKMAT_F32, 0x1p30, 1, -0x1p30),
                       .b = COLUMN(VKMAT_F32, 1, 1, 1)) == 1);
    assert_true(RESULT(VKMAT_F64, .a = ROW(VKMAT_F64, 0x1p80, 1, -0x1p80),
                       .b = COLUMN(VKMAT_F64, 1, 1, 1)) == 1);
    /* (1 + e)(1 - e) - 1 */
    assert_true(RESULT(VKMAT_F64, .a = ROW(VKMAT_F64, 1 + 0x1p-40),
                       .b = COLUMN(VKMAT_F64, 1 - 0x1p-40), .c = ROW(VKMAT_F64, -1)) == -0x1p-80);
}

static void blas_rules(void **state)
{
    (void)state;
    vkmat_view nan = ROW(VKMAT_F32, NAN);
    vkmat_view three = ROW(VKMAT_F32, 3);
    assert_true(RESULT(VKMAT_F32, .a = three, .b = three, .c = nan, .beta = REAL(0)) == 9);
    assert_true(RESULT(VKMAT_F32, .a = nan, .b = nan, .c = three, .alpha = REAL(0)) == 3);
    assert_true(RESULT(VKMAT_F32, .a = zeros(VKMAT_F32, 1, 0), .b = zeros(VKMAT_F32, 0, 1),
                       .c = three, .alpha = REAL(INFINITY), .beta = REAL(2)) == 6);
    vkmat_gemm_args empty =
        VKMAT_GEMM_ARGS(.a = zeros(VKMAT_F32, 0, 1), .b = three, .d = zeros(VKMAT_F32, 0, 1));
    run_reference(&empty);
    assert_true(check_sampled(&empty, 1, 0).passed);
    vkmat_view c = ROW(VKMAT_F32, 1);
    run_reference(&(vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = three, .b = three, .c = c, .d = c));
    assert_true(value_at(c, 0) == 10);
}

static void integers_wrap_or_clamp_once(void **state)
{
    (void)state;
    vkmat_view a = ROW(VKMAT_I8, 100, -100);
    vkmat_view b = COLUMN(VKMAT_U8, 5, 2);
    vkmat_view top = ROW(VKMAT_I32, INT32_MAX);
    assert_true(RESULT(VKMAT_I32, .a = a, .b = b, .c = top) == INT32_MIN + 299.0);
    assert_true(RESULT(VKMAT_I32, .a = a, .b = b, .c = top, .saturate = 1) == INT32_MAX);
    assert_true(RESULT(VKMAT_I32, .a = a, .b = b, .c = top, .bias = ROW(VKMAT_I16, -301),
                       .saturate = 1) == INT32_MAX - 1);
    assert_true(RESULT(VKMAT_I32, .a = a, .b = b, .c = top, .activation = VKMAT_ACTIVATION_RELU) ==
                0);
    assert_true(RESULT(VKMAT_I32, .a = a, .b = b, .c = top, .alpha = REAL(-2), .beta = REAL(2)) ==
                -602);
    assert_true(RESULT(VKMAT_I8, .a = a, .b = b) == 44);
    assert_true(RESULT(VKMAT_I8, .a = a, .b = b, .saturate = 1) == 127);
}

static void floats_round_once_into_the_output(void **state)
{
    (void)state;
    vkmat_view one = ROW(VKMAT_F32, 1);
    assert_true(RESULT(VKMAT_I8, .a = ROW(VKMAT_F32, 2.5), .b = one) == 2);
    assert_true(RESULT(VKMAT_U4, .a = ROW(VKMAT_F32, 99), .b = one) == 15);
    assert_true(RESULT(VKMAT_I8, .a = ROW(VKMAT_F32, NAN), .b = one) == 0);
    assert_true(RESULT(VKMAT_F16, .a = ROW(VKMAT_F32, 1e5), .b = one) == INFINITY);
    assert_true(RESULT(VKMAT_F16, .a = ROW(VKMAT_F32, 1e5), .b = one, .saturate = 1) == 65504);
    assert_true(isnan(RESULT(VKMAT_E4M3, .a = ROW(VKMAT_F32, 1e5), .b = one)));
    /* Through f32 this would be a tie, and round down. */
    assert_true(RESULT(VKMAT_F16, .a = ROW(VKMAT_F32, 1 + 0x1p-11), .b = one,
                       .bias = ROW(VKMAT_F32, 0x1p-40)) == 1 + 0x1p-10);
}

static void activations(void **state)
{
    (void)state;
    static const struct {
        vkmat_activation activation;
        double x, y;
    } cases[] = {
        {VKMAT_ACTIVATION_RELU, -1, 0},
        {VKMAT_ACTIVATION_GELU, 1, 0.8413447460685429},
        {VKMAT_ACTIVATION_GELU, -2, -0.04550026389635842},
        {VKMAT_ACTIVATION_SILU, 1, 0.7310585786300049},
        {VKMAT_ACTIVATION_SILU, -INFINITY, 0},
    };
    vkmat_view one = ROW(VKMAT_F64, 1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        vkmat_activation activation = cases[i].activation;
        double y =
            RESULT(VKMAT_F64, .a = ROW(VKMAT_F64, cases[i].x), .b = one, .activation = activation);
        assert_true(fabs(y - cases[i].y) < 1e-15);
        assert_true(
            isnan(RESULT(VKMAT_F64, .a = ROW(VKMAT_F64, NAN), .b = one, .activation = activation)));
    }
}

static void scales(void **state)
{
    (void)state;
    vkmat_view a = ROW(VKMAT_I4, 1, 2, 3);
    vkmat_view b = COLUMN(VKMAT_F16, 1, 10, 100);
    assert_true(RESULT(VKMAT_F32, .a = a, .b = b, .a_scale = ROW(VKMAT_F16, 0.5),
                       .b_scale = ROW(VKMAT_F32, 4), .bias = ROW(VKMAT_F32, 1)) == 643);
    assert_true(RESULT(VKMAT_F32, .a = a, .b = b, .a_scale = ROW(VKMAT_F16, 2, 0.5),
                       .b_scale = COLUMN(VKMAT_F32, 1, 3), .scale_block = 2) == 42 + 450);
}

static void sparse_a_is_its_dense_matrix(void **state)
{
    (void)state;
    vkmat_view a = ROW(VKMAT_F32, 1, 2, 3, 4);
    vkmat_view b = COLUMN(VKMAT_F32, 1, 10, 100, 1000, 1e4, 1e5);
    /* Positions 3 and 0; then 1, and 3, which lies past K. */
    assert_true(RESULT(VKMAT_F32, .a = a, .b = b, .a_positions = ROW(VKMAT_U4, 3, 13)) == 301002);
    /* Both at position 1, and both at 0. */
    vkmat_view doubled = ROW(VKMAT_U4, 5, 0);
    assert_true(RESULT(VKMAT_F32, .a = a, .b = b, .a_positions = doubled) == 40020);
    set_value(b, 2, INFINITY);
    assert_true(isnan(RESULT(VKMAT_F32, .a = a, .b = b, .a_positions = doubled)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strides_batches_and_blocks),
        cmocka_unit_test(sums_are_wider_than_the_accumulator),
        cmocka_unit_test(blas_rules),
        cmocka_unit_test(integers_wrap_or_clamp_once),
        cmocka_unit_test(floats_round_once_into_the_output),
        cmocka_unit_test(activations),
        cmocka_unit_test(scales),
        cmocka_unit_test(sparse_a_is_its_dense_matrix),
    };
    return cmocka_run_group_tests(tests, NULL, release_matrices);
}
