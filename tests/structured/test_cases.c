/* What random trials would seldom meet: each kernel's way of skipping, memory, and refusals. */
#define _DEFAULT_SOURCE
#include "kernels/ops/kernels.h"
#include "structured/trial.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static vkmat_device *open_with(vkmat_device_options options)
{
    vkmat_device *device = NULL;
    options.struct_size = sizeof options;
    options.tuning_file = "";
    assert_ok(vkmat_device_open(&options, &device));
    return device;
}
#define OPEN(...) open_with((vkmat_device_options){__VA_ARGS__})

static trial of_type(vkmat_type type, int64_t m, int64_t n, int64_t k)
{
    return (trial){m, n, k, .a = {type}, .b = {type}, .d = {type}, .alpha = {1}};
}

/* The triangle spans several tiles and steps, and ends inside one of each. */
static void run_each_triangle(vkmat_device *device, vkmat_type type, const char *kernel,
                              int64_t size)
{
    for (int which = 0; which < 6; which++) {
        enum { SHORT = 16 };
        trial t = of_type(type, which / 2 == 1 ? SHORT : size, which / 2 == 0 ? SHORT : size,
                          which / 2 == 2 ? SHORT : size);
        trial_operand *operands[] = {&t.a, &t.b, &t.d};
        operands[which / 2]->structure = which % 2 ? VKMAT_UPPER : VKMAT_LOWER;
        t.d.type = type == VKMAT_F16 ? VKMAT_F32 : type;
        t.kernel = kernel;
        run_trial(device, t);
    }
}

static void every_family_skips_only_what_is_needless(void **state)
{
    (void)state;
    vkmat_device *device = OPEN(.name = "emu:hopper");
    static const char *const kernels[] = {"tiled:16x8x8/4x4", "tiled:8x8x4/4x4+split3",
                                          "blocked:3x32x4/1x16", "gemv:4x2x32/1x32"};
    for (size_t i = 0; i < COUNT(kernels); i++)
        run_each_triangle(device, VKMAT_F32, kernels[i], 37);
    run_each_triangle(device, VKMAT_F16, "coopmat:16x32x16/1x1", 41);
    run_each_triangle(device, VKMAT_F16, "coopmat2:32x32x16/1x32", 40);
    run_each_triangle(device, VKMAT_C64, "blocked:3x8x1/1x8", 19);
    run_each_triangle(device, VKMAT_F32, "blocked:3x32x4/1x32+uniform+packed", 37);
    vkmat_device_close(device);
}

/* What the GEMM kernel executes. */
static uint64_t instructions_for(uint32_t a_structure, uint32_t d_structure)
{
    enum { SIZE = 64 };
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    static float zeros[SIZE * SIZE];
    vkmat_view host = vkmat_host_matrix(zeros, VKMAT_F32, SIZE, SIZE);
    vkmat_gemm_args args = VKMAT_GEMM_ARGS(.a_structure = a_structure, .d_structure = d_structure,
                                           .kernel = "tiled:8x8x8/4x4");
    assert_ok(vkmat_upload(device, &host, &args.a));
    assert_ok(vkmat_upload(device, &host, &args.d));
    args.b = args.a;
    vkmat_plan *plan = NULL;
    assert_ok(vkmat_gemm_plan(device, &args, &plan));
    char *json = NULL;
    assert_ok(vkmat_statistics(device, &(vkmat_statistics_args)VKMAT_STATISTICS_ARGS(.plan = plan),
                               &json));
    const char *key = "\"executed_instructions\":";
    uint64_t count = strtoull(strstr(json, key) + strlen(key), NULL, 10);
    vkmat_free(json);
    vkmat_plan_destroy(plan);
    vkmat_buffer_destroy(args.a.buffer);
    vkmat_buffer_destroy(args.d.buffer);
    vkmat_device_close(device);
    return count;
}

static void a_triangle_halves_the_work(void **state)
{
    (void)state;
    uint64_t most = instructions_for(0, 0) * 7 / 10;
    for (uint32_t triangle = VKMAT_LOWER; triangle <= VKMAT_UPPER; triangle++) {
        assert_uint_in_range(instructions_for(triangle, 0), 1, most);
        assert_uint_in_range(instructions_for(0, triangle), 1, most);
    }
}

/* Such a batch is otherwise one product with more rows, which would have another triangle. */
static void triangles_that_share_their_other_factor(void **state)
{
    (void)state;
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    trial t = of_type(VKMAT_F32, 24, 8, 24);
    t.batch = 3;
    t.a.structure = VKMAT_UPPER;
    t.b.broadcast = true;
    t.kernel = "tiled:8x8x4/4x4";
    run_trial(device, t);
    vkmat_device_close(device);
}

static void a_complex_matrix_is_not_copied_to_multiply_a_vector(void **state)
{
    (void)state;
    enum { SIZE = 40 };
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    for (int way = 0; way < 8; way++) {
        trial t = of_type(VKMAT_C64, way & 1 ? 1 : SIZE, way & 1 ? SIZE : 1, SIZE);
        t.a.by_columns = t.b.by_columns = way & 2;
        t.a.structure = t.b.structure = way & 4 ? VKMAT_CONJUGATE : 0;
        assert_uint_in_range(run_trial(device, t).scratch, 1, SIZE * 8 * 4);
    }
    vkmat_device_close(device);
}

static void scratch_memory_follows_the_budget(void **state)
{
    (void)state;
    vkmat_device *device = OPEN(.name = "emu:rdna3", .memory_budget = 8192);
    trial t = of_type(VKMAT_C64, 8, 8, 8);
    t.batch = 16;
    assert_uint_in_range(run_trial(device, t).scratch, 1, 2048);
    t = of_type(VKMAT_F32, 4, 600, 4);
    t.a.structure = VKMAT_LOWER;
    t.in_place = true;
    assert_uint_in_range(run_trial(device, t).scratch, 1, 4 * 4 * 256);
    t.on_host = true;
    run_trial(device, t);
    t.a.structure |= VKMAT_INVERSE;
    run_trial(device, t);
    vkmat_device_close(device);
}

static void the_products_of_a_solve_share_their_scratch_memory(void **state)
{
    (void)state;
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    trial t = of_type(VKMAT_C64, 256, 4, 256);
    t.a.structure = VKMAT_LOWER | VKMAT_INVERSE;
    t.kernel = "tiled:8x8x4/4x4";
    trial_outcome outcome = run_trial(device, t);
    assert_int_equal(outcome.scratch, 2 * 128 * 4 * 8); /* the largest product's, alone */
    assert_string_equal(outcome.kernel, t.kernel);
    assert_null(strstr(strstr(outcome.explanation, "taken") + 1, "taken"));
    vkmat_device_close(device);
}

/* The kernel holds 128 bytes of a column at a time, and is given at most 64 rows. */
static void solves_end_on_either_side_of_a_block_and_a_leaf(void **state)
{
    (void)state;
    static const vkmat_type types[] = {VKMAT_F32, VKMAT_F64, VKMAT_C64, VKMAT_C128};
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    for (size_t i = 0; i < COUNT(types); i++) {
        int64_t block = VM_SOLVED_BLOCK_BYTES * 8 / vkmat_type_bits(types[i]);
        const int64_t sizes[] = {1, block - 1, block, block + 1, 63, 64, 65, 129};
        for (int way = 0; way < 4 * (int)COUNT(sizes); way++) {
            int64_t size = sizes[way / 4];
            bool on_left = way & 1;
            trial t = of_type(types[i], on_left ? size : 2, on_left ? 2 : size, size);
            (on_left ? &t.a : &t.b)->structure =
                VKMAT_INVERSE | (way & 2 ? VKMAT_UPPER : VKMAT_LOWER);
            t.in_place = true;
            t.kernel = "tiled:8x8x4/4x4";
            run_trial(device, t);
        }
    }
    vkmat_device_close(device);
}

/* Each element has a page, and those of the upper triangle can be neither read nor written. */
static vkmat_view guarded_lower_triangle(int64_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, page * (size_t)(size * size), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j <= i; j++) {
            void *element = memory + page * (size_t)(i * size + j);
            assert_int_equal(mprotect(element, page, PROT_READ | PROT_WRITE), 0);
            *(float *)element = 1;
        }
    }
    vkmat_view view = vkmat_host_matrix(memory, VKMAT_F32, size, size);
    view.stride[0] *= (int64_t)(page / sizeof(float));
    view.stride[1] *= (int64_t)(page / sizeof(float));
    return view;
}

static void the_other_triangle_of_a_host_matrix_is_not_touched(void **state)
{
    (void)state;
    static const char *const names[] = {NULL, "cpu", "emu:rdna3"};
    for (size_t i = 0; i < COUNT(names); i++) {
        vkmat_device *device = OPEN(.name = names[i]);
        vkmat_view a = guarded_lower_triangle(3);
        vkmat_view d = guarded_lower_triangle(3);
        assert_ok(vkmat_gemm(
            device,
            &(vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = a, .a_structure = VKMAT_LOWER | VKMAT_SYMMETRIC,
                                              .b = vkmat_transposed(a), .b_structure = VKMAT_UPPER,
                                              .c = d, .d = d, .d_structure = VKMAT_LOWER)));
        assert_true(((float *)d.host)[2 * d.stride[0] + d.stride[1]] == 3);
        munmap(a.host, 3 * (size_t)a.stride[0] * sizeof(float));
        munmap(d.host, 3 * (size_t)d.stride[0] * sizeof(float));
        vkmat_device_close(device);
    }
}

static void a_factor_that_is_a_triangular_d_is_read_in_full(void **state)
{
    (void)state;
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    for (int way = 0; way < 4; way++) {
        trial t = of_type(VKMAT_F32, 5, 5, 5);
        (way & 1 ? &t.a : &t.b)->structure = VKMAT_LOWER;
        t.d.structure = VKMAT_LOWER;
        t.in_place = true;
        t.on_host = way & 2;
        run_trial(device, t);
    }
    vkmat_device_close(device);
}

static void a_triangle_may_be_of_a_type_without_a_zero(void **state)
{
    (void)state;
    uint8_t a[] = {127, 0xFF, 128, 129}; /* 1, NaN, 2 and 4 */
    float b[] = {3, 5}, d[2];
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    assert_ok(vkmat_gemm(
        device, &(vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = vkmat_host_matrix(a, VKMAT_E8M0, 2, 2),
                                                  .a_structure = VKMAT_LOWER,
                                                  .b = vkmat_host_matrix(b, VKMAT_F32, 2, 1),
                                                  .d = vkmat_host_matrix(d, VKMAT_F32, 2, 1))));
    assert_memory_equal(d, ((float[]){3, 26}), sizeof d);
    vkmat_device_close(device);
}

static void a_triangle_beyond_the_budget_is_refused(void **state)
{
    (void)state;
    static float a[64 * 64], b[64];
    vkmat_device *device = OPEN(.name = "emu:rdna3", .memory_budget = 8192);
    vkmat_view x = vkmat_host_matrix(b, VKMAT_F32, 64, 1);
    assert_refused(
        vkmat_gemm(device,
                   &(vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = vkmat_host_matrix(a, VKMAT_F32, 64, 64),
                                                     .a_structure = VKMAT_LOWER, .b = x, .d = x)),
        VKMAT_ERROR_MEMORY, "a triangle, which cannot be cut");
    vkmat_device_close(device);
}

static void solves_compile_ahead_and_go_on_a_stream(void **state)
{
    (void)state;
    enum { SIZE = 72 };
    static float a[SIZE][SIZE], x[SIZE];
    for (int i = 0; i < SIZE; i++) {
        x[i] = 1;
        for (int j = 0; j <= i; j++)
            a[i][j] = 1;
    }
    vkmat_device *device = OPEN(.name = "emu:rdna3");
    vkmat_view host[] = {vkmat_host_matrix(a, VKMAT_F32, SIZE, SIZE),
                         vkmat_host_array(x, VKMAT_F32, 1, (int64_t[]){SIZE})};
    vkmat_gemm_args args = VKMAT_GEMM_ARGS(.a_structure = VKMAT_LOWER | VKMAT_INVERSE);
    assert_ok(vkmat_upload(device, &host[0], &args.a));
    assert_ok(vkmat_upload(device, &host[1], &args.b));
    args.d = args.b;
    assert_ok(vkmat_gemm_compile(device, NULL, &args));
    vkmat_stream *stream = NULL;
    assert_ok(vkmat_stream_create(device, &stream));
    vkmat_stream_forbid_compiling(stream, true);
    assert_ok(vkmat_stream_gemm(stream, &args));
    assert_ok(vkmat_stream_gemm(stream, &args));
    assert_ok(vkmat_stream_submit(stream));
    assert_ok(vkmat_stream_wait(stream, VKMAT_WAIT_FOREVER));
    assert_ok(vkmat_download(&args.d, &host[1]));
    for (int i = 0; i < SIZE; i++) /* second differences */
        assert_true(x[i] == (i == 0 ? 1 : i == 1 ? -1 : 0));
    vkmat_stream_destroy(stream);
    vkmat_buffer_destroy(args.a.buffer);
    vkmat_buffer_destroy(args.b.buffer);
    vkmat_device_close(device);
}

#define assert_gemm_refused(words, ...)                                                            \
    assert_refused(vkmat_gemm_result(&(vkmat_gemm_args)VKMAT_GEMM_ARGS(__VA_ARGS__), &result),     \
                   VKMAT_ERROR_INVALID, words)

static void nonsense_is_refused_by_name(void **state)
{
    (void)state;
    vkmat_view result;
    vkmat_view x = vkmat_host_matrix(NULL, VKMAT_F32, 4, 4);
    vkmat_view z = vkmat_host_matrix(NULL, VKMAT_C64, 4, 4);
    const uint32_t solve = VKMAT_LOWER | VKMAT_INVERSE;
    assert_gemm_refused("A has a flag that is no", .a = x, .b = x, .a_structure = 256);
    assert_gemm_refused("both lower and upper", .a = x, .b = x, .b_structure = 3);
    assert_gemm_refused("B needs its triangle", .a = x, .b = x, .b_structure = VKMAT_SYMMETRIC);
    assert_gemm_refused("only a triangular", .a = x, .b = x,
                        .a_structure = solve | VKMAT_SYMMETRIC);
    assert_gemm_refused("only a factor", .a = x, .b = x, .d_structure = solve);
    assert_gemm_refused("only D", .a = x, .b = x, .a_structure = VKMAT_LOWER | VKMAT_RANK_2K);
    assert_gemm_refused("must be symmetric", .a = x, .b = x,
                        .d_structure = VKMAT_LOWER | VKMAT_RANK_2K);
    assert_gemm_refused("A is 3x4", .a = vkmat_host_matrix(NULL, VKMAT_F32, 3, 4), .b = x,
                        .a_structure = VKMAT_LOWER);
    assert_gemm_refused("solve twice", .a = x, .b = x, .a_structure = solve, .b_structure = solve);
    assert_gemm_refused("takes no C", .a = x, .b = x, .c = x, .a_structure = solve);
    assert_gemm_refused("lose the imaginary", .a = z, .b = x, .d.type = VKMAT_F32);
    assert_gemm_refused("lose the imaginary", .a = x, .b = x, .d.type = VKMAT_F32,
                        .alpha_imaginary = 1);
    assert_gemm_refused("complex product takes no bias", .a = x, .b = x, .bias = z);
    assert_gemm_refused("takes no activation", .a = z, .b = z, .activation = VKMAT_ACTIVATION_RELU);
    assert_gemm_refused("B is i8", .a = z, .b = vkmat_host_matrix(NULL, VKMAT_I8, 4, 4));
    assert_gemm_refused("C is missing", .a = z, .b = z, .beta_imaginary = 1);
    assert_gemm_refused("range of f32", .a = z, .b = z, .alpha_imaginary = 1e300);
    assert_gemm_refused("reserved", .a = x, .b = x, .reserved = 1);
    assert_ok(vkmat_gemm_result(
        &(vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = z, .b = vkmat_host_matrix(NULL, VKMAT_F64, 4, 4)),
        &result));
    assert_int_equal(result.type, VKMAT_C128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_family_skips_only_what_is_needless),
        cmocka_unit_test(a_triangle_halves_the_work),
        cmocka_unit_test(triangles_that_share_their_other_factor),
        cmocka_unit_test(a_complex_matrix_is_not_copied_to_multiply_a_vector),
        cmocka_unit_test(scratch_memory_follows_the_budget),
        cmocka_unit_test(the_products_of_a_solve_share_their_scratch_memory),
        cmocka_unit_test(solves_end_on_either_side_of_a_block_and_a_leaf),
        cmocka_unit_test(the_other_triangle_of_a_host_matrix_is_not_touched),
        cmocka_unit_test(a_factor_that_is_a_triangular_d_is_read_in_full),
        cmocka_unit_test(a_triangle_may_be_of_a_type_without_a_zero),
        cmocka_unit_test(a_triangle_beyond_the_budget_is_refused),
        cmocka_unit_test(solves_compile_ahead_and_go_on_a_stream),
        cmocka_unit_test(nonsense_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
