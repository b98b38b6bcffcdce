/* The bound admits what any right device may give, and little more. */
#include "matrices.h"

#include "ref/number.h"

#include <math.h>

/* A device's arithmetic. */
typedef struct machine {
    vkmat_rounding rounding;
    bool flushes, starts_from_c;
    int64_t splits;
} machine;

static double flushed(const machine *how, vkmat_type type, double value)
{
    bool may = how->flushes && vkmat_type_is_float(type) && type != VKMAT_E4M3;
    return may && fabs(value) < vm_ref_least_normal(type) ? 0 : value;
}

static double rounded(const machine *how, vkmat_type type, double value)
{
    return flushed(how, type,
                   vm_ref_decode(type, vm_ref_encode(type, value, how->rounding, false)));
}

static double input(const machine *how, vkmat_view view, int64_t position, double if_absent)
{
    return view.type ? flushed(how, view.type, value_at(view, position)) : if_absent;
}

static double simulate_sum(const machine *how, const vkmat_gemm_args *args, int64_t i, int64_t j,
                           double total)
{
    int64_t depth = args->b.shape[0];
    int64_t n = args->b.shape[1];
    vkmat_type type = args->accumulator;
    for (int64_t split = 0; split < how->splits; split++) {
        double sum = split ? 0 : total;
        for (int64_t k = split; k < depth; k += how->splits) {
            double b = input(how, args->b, k * n + j, 0);
            if (args->scale_block)
                b = rounded(how, type, b * input(how, args->b_scale, k / 8 * n + j, 1));
            double term = rounded(how, type, input(how, args->a, i * depth + k, 0) * b);
            sum = rounded(how, type, sum + term);
        }
        total = split ? rounded(how, type, total + sum) : sum;
    }
    return total;
}

static double activated(vkmat_activation activation, vkmat_type working, double x)
{
    float narrow = (float)x;
    if (activation == VKMAT_ACTIVATION_GELU)
        return working == VKMAT_F64 ? x / 2 * (1 + erf(x / sqrt(2)))
                                    : narrow / 2 * (1 + erff(narrow / sqrtf(2)));
    if (activation == VKMAT_ACTIVATION_SILU)
        return working == VKMAT_F64 ? x / (1 + exp(-x)) : narrow / (1 + expf(-narrow));
    return activation == VKMAT_ACTIVATION_RELU && x < 0 ? 0 : x;
}

static void simulate(const machine *how, const vkmat_gemm_args *args)
{
    int64_t n = args->d.shape[1];
    vkmat_type working = args->accumulator == VKMAT_F64 ? VKMAT_F64 : VKMAT_F32;
    for (int64_t at = 0; at < args->d.shape[0] * n; at++) {
        double c = input(how, args->c, at, 0);
        double x = simulate_sum(how, args, at / n, at % n, how->starts_from_c ? c : 0);
        if (!how->starts_from_c) {
            x = rounded(how, working, x * input(how, args->a_scale, at / n, 1));
            x = rounded(how, working, x * (working == VKMAT_F64 ? 0.3 : 0.3F));
            x = rounded(how, working, x + c);
        }
        x = rounded(how, working, x + input(how, args->bias, at % n, 0));
        set_value(args->d, at, activated(args->activation, working, x));
        set_value(args->d, at, input(how, args->d, at, 0));
    }
}

static vkmat_gemm_args random_product(const machine *how, uint64_t *seed)
{
    static const struct {
        vkmat_type a, b, accumulator;
        double tiny;
    } kinds[] = {
        {VKMAT_F64, VKMAT_F64, VKMAT_F64, 1e-307},   {VKMAT_F32, VKMAT_F32, VKMAT_F32, 1e-37},
        {VKMAT_F16, VKMAT_F16, VKMAT_F32, 2e-4},     {VKMAT_F16, VKMAT_F16, VKMAT_F16, 2e-4},
        {VKMAT_BF16, VKMAT_BF16, VKMAT_BF16, 1e-37}, {VKMAT_E4M3, VKMAT_E5M2, VKMAT_F32, 0.03},
        {VKMAT_F16, VKMAT_I4, VKMAT_F32, 2e-4},
    };
    static const vkmat_type outputs[] = {VKMAT_F32, VKMAT_F16, VKMAT_BF16, VKMAT_E4M3, VKMAT_I8};
    static const double alpha = 0.3;
    size_t kind = random_bits(seed) % COUNT(kinds);
    vkmat_type sum = kinds[kind].accumulator;
    int64_t m = random_between(seed, 1, 5);
    int64_t n = random_between(seed, 1, 9);
    int64_t k = random_between(seed, 1, random_bits(seed) % 4 ? 20 : 300);
    double size = random_bits(seed) % 3 ? 2 : kinds[kind].tiny;
    vkmat_gemm_args args = VKMAT_GEMM_ARGS(.accumulator = sum);
    args.a = randomised(zeros(kinds[kind].a, m, k), size, seed);
    args.b = randomised(zeros(kinds[kind].b, k, n), 3, seed);
    args.d = zeros(random_bits(seed) % 2 ? sum : outputs[random_bits(seed) % COUNT(outputs)], m, n);
    args.activation = (vkmat_activation)(random_bits(seed) % 4);
    if (random_bits(seed) % 2)
        args.c = randomised(zeros(sum, m, n), size * 50, seed);
    if (random_bits(seed) % 2)
        args.bias = randomised(zeros(VKMAT_F32, 1, n), size, seed);
    if (random_bits(seed) % 3 == 0) {
        args.b_scale = randomised(zeros(VKMAT_F16, (k + 7) / 8, n), 2, seed);
        args.scale_block = 8;
    }
    if (!how->starts_from_c) {
        args.a_scale = randomised(zeros(VKMAT_F32, m, 1), 4, seed);
        args.alpha = &alpha;
    }
    return args;
}

static void right_devices_pass(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        machine how = {.rounding =
                           round & 1 ? VKMAT_ROUND_TOWARD_ZERO : VKMAT_ROUND_TO_NEAREST_EVEN,
                       .flushes = round & 2,
                       .starts_from_c = round & 4,
                       .splits = round % 3 + 1};
        vkmat_gemm_args args = random_product(&how, &seed);
        simulate(&how, &args);
        vkmat_report report = check_sampled(&args, round % 5 ? 1 : 3, 0);
        if (!report.passed)
            print_error("round %d\n", round);
        assert_passed(&report);
        release_matrices(state);
    }
}

/* All terms of one sign and every addition truncated: the worst case comes near the bound. */
static void the_bound_is_nearly_attained(void **state)
{
    (void)state;
    enum { K = 4096 };
    vkmat_gemm_args args = VKMAT_GEMM_ARGS(.a = zeros(VKMAT_F32, 1, K), .b = zeros(VKMAT_F32, K, 1),
                                           .d = zeros(VKMAT_F32, 1, 1), .accumulator = VKMAT_F32);
    for (int k = 0; k < K; k++) {
        set_value(args.a, k, k ? 0x1.fp-24 : 1);
        set_value(args.b, k, 1);
    }
    simulate(&(machine){VKMAT_ROUND_TOWARD_ZERO, .starts_from_c = true, .splits = 1}, &args);
    vkmat_report report = check_sampled(&args, 1, 0);
    assert_passed(&report);
    assert_true(report.worst_expected - report.worst_actual > 0.9 * report.worst_bound);
}

static bool accepts(vkmat_view a, vkmat_view b, vkmat_type accumulator, vkmat_view d)
{
    vkmat_gemm_args args = VKMAT_GEMM_ARGS(.a = a, .b = b, .d = d, .accumulator = accumulator);
    return check_sampled(&args, 1, 0).passed;
}

static void nan_and_infinity_must_agree(void **state)
{
    (void)state;
    const double values[] = {1, INFINITY, -INFINITY, NAN, 0x1.fffffep127};
    for (size_t i = 0; i < COUNT(values); i++)
        for (size_t j = 0; j < COUNT(values); j++) {
            bool at_the_edge = i == 4 && j == 1;
            assert_int_equal(accepts(ROW(VKMAT_F32, values[i]), ROW(VKMAT_F32, 1), VKMAT_F32,
                                     ROW(VKMAT_F32, values[j])),
                             i == j || at_the_edge);
        }
}

static void an_activation_of_minus_infinity_is_no_nan(void **state)
{
    (void)state;
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = ROW(VKMAT_F32, -INFINITY), .b = ROW(VKMAT_F32, 1),
                        .d = ROW(VKMAT_F32, NAN), .activation = VKMAT_ACTIVATION_GELU);
    assert_false(check_sampled(&args, 1, 0).passed);
    set_value(args.d, 0, 0);
    assert_true(check_sampled(&args, 1, 0).passed);
}

static void overflow_passes_only_where_it_can_happen(void **state)
{
    (void)state;
    vkmat_view a = ROW(VKMAT_F16, 200, 200, -200);
    vkmat_view b = COLUMN(VKMAT_F16, 200, 200, 200);
    assert_true(accepts(a, b, VKMAT_F16, ROW(VKMAT_F32, 40000)));
    assert_true(accepts(a, b, VKMAT_F16, ROW(VKMAT_F32, INFINITY)));
    assert_false(accepts(a, b, VKMAT_F16, ROW(VKMAT_F32, -INFINITY)));
    assert_false(accepts(a, b, VKMAT_F16, ROW(VKMAT_F32, NAN)));
    assert_false(accepts(a, b, VKMAT_F32, ROW(VKMAT_F32, INFINITY)));
}

static void outputs_get_no_slack_beyond_their_rounding(void **state)
{
    (void)state;
    vkmat_view one = ROW(VKMAT_F32, 1);
    assert_true(accepts(ROW(VKMAT_F32, 2.4), one, VKMAT_F32, ROW(VKMAT_I8, 2)));
    assert_false(accepts(ROW(VKMAT_F32, 2.4), one, VKMAT_F32, ROW(VKMAT_I8, 3)));
    assert_false(accepts(ROW(VKMAT_F32, 1.1), one, VKMAT_F32, ROW(VKMAT_E4M3, 1)));
    assert_false(accepts(ROW(VKMAT_F32, 500), one, VKMAT_F32, ROW(VKMAT_E4M3, 448)));
    assert_false(accepts(ROW(VKMAT_F32, 1e5), one, VKMAT_F32, ROW(VKMAT_F16, 65504)));
    assert_false(accepts(ROW(VKMAT_F32, 0.1), one, VKMAT_F64, ROW(VKMAT_F64, 0.1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_devices_pass),
        cmocka_unit_test(the_bound_is_nearly_attained),
        cmocka_unit_test(nan_and_infinity_must_agree),
        cmocka_unit_test(an_activation_of_minus_infinity_is_no_nan),
        cmocka_unit_test(overflow_passes_only_where_it_can_happen),
        cmocka_unit_test(outputs_get_no_slack_beyond_their_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, release_matrices);
}
