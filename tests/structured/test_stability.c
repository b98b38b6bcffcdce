/* The solve is backward stable, however ill-conditioned the triangle and whatever its scale. The
 * residual is computed here, apart from the library's own check, which must agree. */
#include "structured/trial.h"
#include "target/target.h"

#include <complex.h>
#include <float.h>
#include <math.h>

enum { SIZE = 72, COLUMNS = 3 };

static const char *const devices[] = {NULL, "emu:rdna3"};
static float complex a[SIZE][SIZE], b[SIZE][COLUMNS], x[SIZE][COLUMNS];

/* The complex matrix, or its real parts. */
static vkmat_view view_of(void *data, vkmat_type type, int64_t columns)
{
    vkmat_view view = vkmat_host_matrix(data, type, SIZE, columns);
    for (int axis = 0; type == VKMAT_F32 && axis < 2; axis++)
        view.stride[axis] *= 2;
    return view;
}

static double complex random_number(uint64_t *seed, vkmat_type type)
{
    double real = random_real(seed);
    return CMPLX(real, type == VKMAT_C64 ? random_real(seed) : 0);
}

/* A random triangle's condition number grows as 2 to the power of its size. B is made of a solution
 * of ordinary size, which is the case that multiplying by an inverse gets wrong. */
static void make_system(vkmat_type type, double scale)
{
    uint64_t seed = 7;
    double complex solution[SIZE];
    for (int i = 0; i < SIZE; i++) {
        solution[i] = random_number(&seed, type) / SIZE;
        double complex sum = 0;
        for (int j = 0; j <= i; j++) {
            a[i][j] = (float complex)(scale * random_number(&seed, type));
            sum += (double complex)a[i][j] * solution[j];
        }
        for (int j = 0; j < COLUMNS; j++) {
            b[i][j] = (float complex)(sum / (j + 1));
            x[i][j] = 0;
        }
    }
}

/* The largest |B - A X| / (|A| |X|) of any element, in units of f32's epsilon. */
static double backward_error(void)
{
    double worst = 0;
    for (int i = 0; i < SIZE; i++) {
        for (int j = 0; j < COLUMNS; j++) {
            double complex residual = b[i][j];
            double size = 0;
            for (int k = 0; k <= i; k++) {
                residual -= (double complex)a[i][k] * (double complex)x[k][j];
                size += cabs(a[i][k]) * cabs(x[k][j]);
            }
            double error = cabs(residual) / size / FLT_EPSILON;
            worst = error > worst || isnan(error) ? error : worst;
        }
    }
    return worst;
}

/* A lower bound: the first column of the inverse, against the first column of A. */
static double condition_number(void)
{
    double complex column[SIZE];
    double largest = 0;
    for (int i = 0; i < SIZE; i++) {
        column[i] = i == 0;
        for (int k = 0; k < i; k++)
            column[i] -= (double complex)a[i][k] * column[k];
        column[i] /= (double complex)a[i][i];
        largest = fmax(largest, cabs(column[i]));
    }
    return largest * cabs(a[0][0]);
}

static vkmat_gemm_args solve(vkmat_device *device, vkmat_type type)
{
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = view_of(a, type, SIZE), .a_structure = VKMAT_LOWER | VKMAT_INVERSE,
                        .b = view_of(b, type, COLUMNS), .d = view_of(x, type, COLUMNS));
    assert_ok(vkmat_gemm(device, &args));
    return args;
}

static void assert_stable(const char *name, vkmat_type type)
{
    vkmat_device *device = open_device(name, NULL);
    static const double scales[] = {1, 0x1p-80, 0x1p70};
    for (size_t i = 0; i < COUNT(scales); i++) {
        make_system(type, scales[i]);
        vkmat_gemm_args args = solve(device, type);
        print_message("%s: condition number above %.0e, backward error %.2f epsilon\n",
                      vkmat_type_name(type), condition_number(), backward_error());
        assert_true(condition_number() > 1 / FLT_EPSILON);
        assert_true(backward_error() < 4);
        vkmat_report report = VKMAT_REPORT();
        assert_ok(vkmat_gemm_check(&args, NULL, &report));
        assert_passed(&report);
    }
    vkmat_device_close(device);
}

static void ill_conditioned_triangles_leave_a_small_residual(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(devices); i++) {
        assert_stable(devices[i], VKMAT_F32);
        assert_stable(devices[i], VKMAT_C64);
    }
}

/* Each quotient is a solve of one row. */
static void divide(vkmat_device *device, vkmat_type type, int64_t count, void *dividends,
                   void *divisors, void *quotients)
{
    const int64_t shape[] = {count, 1, 1};
    assert_ok(vkmat_gemm(
        device,
        &(vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = vkmat_host_array(divisors, type, 3, shape),
                                          .a_structure = VKMAT_UPPER | VKMAT_INVERSE,
                                          .b = vkmat_host_array(dividends, type, 3, shape),
                                          .d = vkmat_host_array(quotients, type, 3, shape))));
}

/* The reciprocal of the first is denormal, which a device may flush to zero. */
static void extreme_divisors_divide_as_on_a_cpu(void **state)
{
    (void)state;
    float divisors[] = {0x1.8p127F, 0x1.8p-126F, 0, INFINITY, 3};
    float dividends[] = {0x1.8p126F, 0x1.8p-100F, -1, 5, INFINITY};
    const float quotients[] = {0.5F, 0x1p26F, -INFINITY, 0, INFINITY};
    for (size_t i = 0; i < COUNT(devices); i++) {
        float got[COUNT(divisors)];
        vkmat_device *device = open_device(devices[i], NULL);
        divide(device, VKMAT_F32, COUNT(got), dividends, divisors, got);
        assert_memory_equal(got, quotients, sizeof got);
        vkmat_device_close(device);
    }
}

/* The interpreter keeps denormals, and the reciprocals of these overflow. */
static void a_denormal_divides_where_it_is_kept(void **state)
{
    (void)state;
    vkmat_device *device = open_device("emu:rdna3", NULL);
    float singles[2];
    divide(device, VKMAT_F32, 2, (float[]){0x1p-40F, 0}, (float[]){0x1p-149F, 0x1p-130F}, singles);
    assert_memory_equal(singles, ((float[]){0x1p109F, 0}), sizeof singles);
    double parts[2];
    divide(device, VKMAT_C128, 1, (double[]){0x1p-100, 0x1p-99}, (double[]){0, 0x1p-1074}, parts);
    assert_memory_equal(parts, ((double[]){0x1p975, -0x1p974}), sizeof parts);
    vkmat_device_close(device);
}

/* Where Fma is not fused, as in lavapipe 22.3, such a quotient times its divisor may overflow. */
static void the_largest_dividend_has_a_finite_quotient(void **state)
{
    (void)state;
    enum { TRIES = 64 };
    double dividends[TRIES], divisors[TRIES], got[TRIES];
    for (int i = 0; i < TRIES; i++) {
        dividends[i] = DBL_MAX;
        divisors[i] = 3 + i / 7.0;
    }
    vkmat_device *device = open_device(NULL, NULL);
    if (!vkmat_device_target(device)->has[VM_shaderFloat64]) {
        vkmat_device_close(device);
        device = open_device("emu:rdna3", NULL);
    }
    divide(device, VKMAT_F64, TRIES, dividends, divisors, got);
    for (int i = 0; i < TRIES; i++)
        assert_true(fabs(got[i] / (DBL_MAX / divisors[i]) - 1) < 4 * DBL_EPSILON);
    vkmat_device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ill_conditioned_triangles_leave_a_small_residual),
        cmocka_unit_test(extreme_divisors_divide_as_on_a_cpu),
        cmocka_unit_test(a_denormal_divides_where_it_is_kept),
        cmocka_unit_test(the_largest_dividend_has_a_finite_quotient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
