/* Every rule of the ready-made operations has a failing case, refused by name. */
#include "arrays.h"

#define F32(...) SHAPE(VKMAT_F32, __VA_ARGS__)
#define I32(...) SHAPE(VKMAT_I32, __VA_ARGS__)
#define ARGS(...) (&(vkmat_op_args)VKMAT_OP_ARGS(__VA_ARGS__))
#define REFUSED(words, name, ...)                                                                  \
    assert_refused(vkmat_op_result(ARGS(.kind = VKMAT_OP_##name, __VA_ARGS__), &(vkmat_view){0}),  \
                   VKMAT_ERROR_INVALID, words)

static void arguments_of_any_kind(void **state)
{
    (void)state;
    vkmat_view result;
    assert_refused(vkmat_op_result(NULL, &result), VKMAT_ERROR_INVALID, "args is NULL");
    assert_refused(vkmat_op_result(ARGS(.kind = 99), &result), VKMAT_ERROR_INVALID, "kind 99");
    REFUSED("cmpf takes 2 inputs, but was given 1", CMPF, INPUTS(F32(2)));
    REFUSED("concat takes 1 to", CONCAT, .input_count = 0);
    REFUSED("inputs is NULL", COPY, .input_count = 1);
    REFUSED("input 1 has a negative size", CMPF, INPUTS(F32(2), F32(-2)));
    REFUSED("too large", COPY, INPUTS(F32(INT64_MAX, 2)));
    REFUSED("fastmath", COPY, .fastmath = 128, INPUTS(F32(2)));
}

static void matrix_shapes_and_types(void **state)
{
    (void)state;
    REFUSED("matrix-times-matrix: cannot multiply 3x4 by 3x4", MATRIX_TIMES_MATRIX,
            INPUTS(F32(3, 4), F32(3, 4)));
    REFUSED("cannot multiply 3x4 by 3", MATRIX_TIMES_VECTOR, INPUTS(F32(3, 4), F32(3)));
    REFUSED("cannot multiply 4 by 3x4", VECTOR_TIMES_MATRIX, INPUTS(F32(4), F32(3, 4)));
    REFUSED("input 1 is 5, but must end in a vector", OUTER_PRODUCT, INPUTS(F32(4), F32(5)));
    REFUSED("must end in a matrix", MATRIX_TIMES_SCALAR, INPUTS(F32(1, 4)));
    REFUSED("must end in a matrix", MATRIX_TIMES_SCALAR, INPUTS(F32(4)));
    REFUSED("must be f16, f32 or f64", MATRIX_TIMES_SCALAR, INPUTS(I32(2, 2)));
    REFUSED("input 1 has type f16", OUTER_PRODUCT, INPUTS(F32(2), SHAPE(VKMAT_F16, 2)));
    REFUSED("batch sizes 5 and 6", OUTER_PRODUCT, INPUTS(F32(5, 2), F32(6, 2)));
    REFUSED("at most 4 axes", OUTER_PRODUCT, INPUTS(F32(1, 1, 1, 1, 1, 2), F32(2)));
}

static void layout_rules(void **state)
{
    (void)state;
    vkmat_view a = F32(4, 5);
    REFUSED("below the input's rank, 2", REVERSE, .axis = 2, INPUTS(a));
    REFUSED("axis -1", CONCAT, .axis = -1, INPUTS(a));
    REFUSED("start has 1 entries", SLICE, .start = LIST(0), .size = LIST(1, 1), INPUTS(a));
    REFUSED("size has 3 entries", SLICE, .start = LIST(0, 0), .size = LIST(1, 1, 1), INPUTS(a));
    REFUSED("negative", SLICE, .start = LIST(0, -1), .size = LIST(1, 1), INPUTS(a));
    REFUSED("positive", SLICE, .start = LIST(0, 0), .size = LIST(0, 1), INPUTS(a));
    REFUSED("exceeds", SLICE, .start = LIST(0, 3), .size = LIST(1, 3), INPUTS(a));
    REFUSED("multiples has 1 entries", TILE, .multiples = LIST(2), INPUTS(a));
    REFUSED("multiples is NULL", TILE, .multiples.count = 2, INPUTS(a));
    REFUSED("at least 1", TILE, .multiples = LIST(1, 0), INPUTS(a));
    REFUSED("overflows", TILE, .multiples = LIST(1, INT64_MAX), INPUTS(a));
    REFUSED("not a permutation", TRANSPOSE, .perm = LIST(1, 1), INPUTS(a));
    REFUSED("not a permutation", TRANSPOSE, .perm = LIST(0, 2), INPUTS(a));
    REFUSED("perm has 3 entries", TRANSPOSE, .perm = LIST(0, 1, 2), INPUTS(a));
    REFUSED("ranks differ", CONCAT, INPUTS(a, F32(4)));
    REFUSED("input 2 is 4x6", CONCAT, INPUTS(a, a, F32(4, 6)));
    REFUSED("input 1 has type i32", CONCAT, INPUTS(a, I32(4, 5)));
    REFUSED("needs two for each axis", PAD, .padding = LIST(1, 1), INPUTS(a));
    REFUSED("after axis 1 is negative", PAD, .padding = LIST(1, 1, 0, -1), INPUTS(a));
    REFUSED("overflows", PAD, .padding = LIST(INT64_MAX, 1, 0, 0), INPUTS(a));
    REFUSED("not a value of i32", PAD, .padding = LIST(1, 1), .value = 0.5, INPUTS(I32(2)));
    REFUSED("not a value of i4", PAD, .padding = LIST(1, 1), .value = 8,
            INPUTS(SHAPE(VKMAT_I4, 2)));
    REFUSED("counts differ", RESHAPE, .shape = LIST(3, 7), INPUTS(a));
    REFUSED("rank 7", RESHAPE, .shape = LIST(1, 1, 1, 1, 1, 4, 5), INPUTS(a));
}

static void value_rules(void **state)
{
    (void)state;
    REFUSED("the output has no element type", CAST, INPUTS(F32(2)));
    REFUSED("rounding 5", CAST, .rounding = 5, .output.type = VKMAT_F16, INPUTS(F32(2)));
    REFUSED("use cmpi", CMPF, INPUTS(I32(2), I32(2)));
    REFUSED("use cmpf", CMPI, INPUTS(F32(2), F32(2)));
    REFUSED("predicate 10", CMPI, .cmpi = 10, INPUTS(I32(2), I32(2)));
    REFUSED("cannot broadcast 2x3 with 2", CMPI, INPUTS(I32(2, 3), I32(2)));
    REFUSED("every kind but assign", REDUCE, .rmw = VKMAT_RMW_ASSIGN, INPUTS(F32(2)));
    REFUSED("addf combines floats", REDUCE, INPUTS(I32(2)));
    REFUSED("maxs combines integers", REDUCE, .rmw = VKMAT_RMW_MAXS, INPUTS(F32(2)));
    REFUSED("kind 16", REDUCE, .rmw = 16, INPUTS(F32(2)));
    REFUSED("axis 1", REDUCE, .axis = 1, INPUTS(F32(2)));
    REFUSED("is empty", REDUCE, .rmw = VKMAT_RMW_MAXNUMF, INPUTS(F32(0, 2)));
    REFUSED("a scalar", SCATTER, INPUTS(shape_of(VKMAT_F32, 0, NULL), I32(1), F32(1)));
    REFUSED("must be 1-D", SCATTER, INPUTS(F32(4), I32(1, 1), F32(1)));
    REFUSED("integer type", SCATTER, INPUTS(F32(4), F32(1), F32(1)));
    REFUSED("need updates of 2x3", SCATTER, INPUTS(F32(4, 3), I32(2), F32(2, 4)));
    REFUSED("the update array has type i32", SCATTER, INPUTS(F32(4), I32(2), I32(2)));
}

static void assert_op_refused(vkmat_device *device, vkmat_op_kind kind, vkmat_view input,
                              vkmat_view output, const char *words)
{
    assert_refused(vkmat_op(device, ARGS(.kind = kind, .output = output, INPUTS(input))),
                   VKMAT_ERROR_INVALID, words);
}

static void memory_rules(void **state)
{
    (void)state;
    vkmat_device *device = open_device("emu:hopper", NULL);
    vkmat_device *other = open_device("emu:hopper", NULL);
    vkmat_buffer *ours = NULL;
    vkmat_buffer *theirs = NULL;
    assert_ok(vkmat_buffer_create(device, 256, &ours));
    assert_ok(vkmat_buffer_create(other, 256, &theirs));
    float memory[16] = {0};
    vkmat_view host = vkmat_host_matrix(memory, VKMAT_F32, 4, 4);
    vkmat_view resident = vkmat_buffer_matrix(ours, VKMAT_F32, 4, 4);
    vkmat_view moved = resident;

    assert_op_refused(device, VKMAT_OP_TRANSPOSE, host, host, "the input overlaps the output");
    assert_op_refused(device, VKMAT_OP_REVERSE, resident, resident, "overlaps the output");
    moved.offset = 15;
    assert_op_refused(device, VKMAT_OP_CAST, resident, moved, "overlaps the output");
    moved.offset = 49;
    assert_op_refused(device, VKMAT_OP_COPY, host, moved, "copy: the output");
    moved = resident;
    moved.stride[0] = 3;
    assert_op_refused(device, VKMAT_OP_COPY, host, moved, "the output overlaps itself");
    assert_op_refused(device, VKMAT_OP_COPY, vkmat_buffer_matrix(theirs, VKMAT_F32, 4, 4), host,
                      "another device");
    assert_op_refused(device, VKMAT_OP_COPY, F32(4, 4), host, "the input has no memory");
    assert_refused(vkmat_op(device, ARGS(.kind = VKMAT_OP_MATRIX_TIMES_MATRIX, .output = host,
                                         INPUTS(F32(3, 4), F32(4, 3)))),
                   VKMAT_ERROR_INVALID, "the output is 4x4 f32, but the result is 3x3 f32");
    vkmat_plan *plan = NULL;
    vkmat_op_args copy = VKMAT_OP_ARGS(.kind = VKMAT_OP_COPY, .output = resident, INPUTS(host));
    assert_refused(vkmat_op_plan(device, &copy, &plan), VKMAT_ERROR_INVALID, "copy: the input");
    assert_refused(vkmat_op_check(&copy, NULL, &(vkmat_report)VKMAT_REPORT()), VKMAT_ERROR_INVALID,
                   "the output must be in host memory");
    vkmat_buffer_destroy(ours);
    vkmat_buffer_destroy(theirs);
    vkmat_device_close(device);
    vkmat_device_close(other);
}

static void f64_arithmetic_needs_the_feature(void **state)
{
    (void)state;
    vkmat_device *device = open_device("emu:hopper", "f64");
    double input[4] = {0};
    double output[4];
    vkmat_op_args args = VKMAT_OP_ARGS(.kind = VKMAT_OP_MATRIX_TIMES_SCALAR,
                                       .output = vkmat_host_matrix(output, VKMAT_F64, 2, 2),
                                       INPUTS(vkmat_host_matrix(input, VKMAT_F64, 2, 2)));
    assert_refused(vkmat_op(device, &args), VKMAT_ERROR_UNSUPPORTED, "shaderFloat64");
    vkmat_device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_of_any_kind), cmocka_unit_test(matrix_shapes_and_types),
        cmocka_unit_test(layout_rules),          cmocka_unit_test(value_rules),
        cmocka_unit_test(memory_rules),          cmocka_unit_test(f64_arithmetic_needs_the_feature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
