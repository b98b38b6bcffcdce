/* Every rule has a program that breaks it, and the message names the operation and the types. */
#include "builder/harness.h"
#include "kernels/emit.h"

#include <stdio.h>

#define F32 vkmat_ir_scalar(VKMAT_F32)
#define U32 vkmat_ir_scalar(VKMAT_U32)
#define VECTOR(n) vkmat_ir_vector(VKMAT_F32, n)
#define MATRIX(r, c) vkmat_ir_matrix(VKMAT_F32, r, c)
#define COOP(use, type, r, c) vkmat_ir_coop(VKMAT_IR_COOP_##use, VKMAT_##type, r, c)
#define ANY(type) ir_zero(b, type)
#define YES vkmat_ir_int(b, vkmat_ir_scalar(VKMAT_BOOL), 1)
#define ELEMENT(type, flags) element_at(b, vkmat_ir_buffer(b, "x", 0, type, flags), 0)

static vkmat_builder *fresh(vkmat_environment environment, uint32_t spirv)
{
    vkmat_builder_options options =
        VKMAT_BUILDER_OPTIONS(.environment = environment, .spirv = spirv);
    vkmat_builder *b = NULL;
    assert_ok(vkmat_builder_create(&options, &b));
    return b;
}

#define REFUSED_AS(environment, spirv, status, words, ...)                                         \
    do {                                                                                           \
        vkmat_builder *b = fresh(environment, spirv);                                              \
        vkmat_module *module = NULL;                                                               \
        __VA_ARGS__;                                                                               \
        assert_refused(ir_finish(b, &module), status, words);                                      \
        assert_null(module);                                                                       \
    } while (0)
#define REFUSED(words, ...) REFUSED_AS(VKMAT_VULKAN, 0, VKMAT_ERROR_INVALID, words, __VA_ARGS__)

static void name_type(char *text, size_t size, vkmat_ir_type type)
{
    const char *element = vkmat_type_name(type.element);
    if (type.form == VKMAT_IR_MATRIX)
        snprintf(text, size, "%ux%u %s matrix", type.rows, type.columns, element);
    else if (type.form == VKMAT_IR_VECTOR)
        snprintf(text, size, "vector of %u %s", type.rows, element);
    else
        snprintf(text, size, "%s", element);
}

/* The result's rows and columns as two digits; 0 where the operands are illegal. */
static uint32_t legal_result(size_t op, vkmat_ir_type x, vkmat_ir_type y)
{
    bool x_matrix = x.columns > 1, x_vector = !x_matrix && x.rows > 1;
    bool y_matrix = y.columns > 1, y_vector = !y_matrix && y.rows > 1;
    const uint32_t results[] = {
        x_matrix && y_matrix && x.columns == y.rows ? 10 * x.rows + y.columns : 0,
        x_matrix && y_vector && x.columns == y.rows ? 10 * x.rows + 1 : 0,
        x_vector && y_matrix && x.rows == y.rows ? 10 * y.columns + 1 : 0,
        x_vector && y_vector ? 10 * x.rows + y.rows : 0,
        x_matrix && y.rows == 1 ? 10 * x.rows + x.columns : 0};
    return x.element == y.element ? results[op] : 0;
}

static void check_product(size_t op, vkmat_ir_type x, vkmat_ir_type y)
{
    static const struct {
        const char *name;
        vkmat_value (*call)(vkmat_builder *, vkmat_value, vkmat_value);
    } ops[] = {{"MatrixTimesMatrix", vkmat_ir_matrix_times_matrix},
               {"MatrixTimesVector", vkmat_ir_matrix_times_vector},
               {"VectorTimesMatrix", vkmat_ir_vector_times_matrix},
               {"OuterProduct", vkmat_ir_outer_product},
               {"MatrixTimesScalar", vkmat_ir_matrix_times_scalar}};
    vkmat_builder *b = fresh(VKMAT_VULKAN, 0);
    vkmat_ir_type result = vkmat_ir_type_of(b, ops[op].call(b, ANY(x), ANY(y)));
    assert_int_equal(10 * result.rows + result.columns, legal_result(op, x, y));
    if (!result.rows) {
        char left[32], right[32], words[128];
        name_type(left, sizeof left, x);
        name_type(right, sizeof right, y);
        snprintf(words, sizeof words, "%s: %s times %s: ", ops[op].name, left, right);
        vkmat_module *module = NULL;
        assert_refused(vkmat_builder_finish(b, &module), VKMAT_ERROR_INVALID, words);
    }
    vkmat_builder_destroy(b);
}

static void every_pair_of_shapes_is_taken_or_refused_by_name(void **state)
{
    (void)state;
    vkmat_ir_type types[13];
    for (uint32_t i = 0; i < COUNT(types); i++)
        types[i] = i < 4 ? VECTOR(i + 1) : MATRIX(2 + (i - 4) / 3, 2 + (i - 4) % 3);
    for (size_t op = 0; op < 5; op++) {
        for (size_t pair = 0; pair < COUNT(types) * COUNT(types); pair++) {
            vkmat_ir_type y = types[pair % COUNT(types)];
            check_product(op, types[pair / COUNT(types)], y);
            y.element = VKMAT_F64;
            check_product(op, types[pair / COUNT(types)], y);
        }
    }
}

static void types_and_shapes_are_checked(void **state)
{
    (void)state;
    REFUSED("the pointer is to 4x4 f32 matrix, but the value is 3x3 f32 matrix",
            vkmat_ir_store(b, ELEMENT(MATRIX(4, 4), 0),
                           vkmat_ir_matrix_times_matrix(b, ANY(MATRIX(3, 4)), ANY(MATRIX(4, 3)))));
    REFUSED("Transpose: needs a matrix, but got vector of 3",
            vkmat_ir_transpose(b, ANY(VECTOR(3))));
    REFUSED("the components must be f16, f32 or f64",
            vkmat_ir_outer_product(b, ANY(vkmat_ir_vector(VKMAT_I32, 2)),
                                   ANY(vkmat_ir_vector(VKMAT_I32, 2))));
    REFUSED("2 to 4 rows and 2 to 4 columns", ANY(MATRIX(5, 2)));
    REFUSED("2 to 4 rows and 2 to 4 columns", ANY(MATRIX(2, 1)));
    REFUSED("a matrix holds f16, f32 or f64", ANY(vkmat_ir_matrix(VKMAT_I32, 2, 2)));
    REFUSED("a vector has 2 to 4", ANY(VECTOR(5)));
    REFUSED("names no type", ANY(vkmat_ir_scalar((vkmat_type)99)));
    REFUSED("vkmat_ir_decode", ANY(vkmat_ir_scalar(VKMAT_I4)));
    REFUSED("has 3 parts, but got 1", vkmat_ir_compose(b, VECTOR(3), (vkmat_value[]){ANY(F32)}, 1));
    REFUSED("part 1 of 2x2 f32 matrix cannot be vector of 3",
            vkmat_ir_compose(b, MATRIX(2, 2), (vkmat_value[]){ANY(VECTOR(2)), ANY(VECTOR(3))}, 2));
    REFUSED("4x2 f32 matrix has no part 2", vkmat_ir_extract(b, ANY(MATRIX(4, 2)), 2));
    REFUSED("takes a square matrix, but got 2x3",
            vkmat_ir_math(b, "determinant", (vkmat_value[]){ANY(MATRIX(2, 3))}, 1));
    REFUSED("256 does not fit in 8 bits", vkmat_ir_int(b, vkmat_ir_scalar(VKMAT_U8), 256));
    REFUSED("takes vkmat_ir_float", vkmat_ir_int(b, F32, 1));
    REFUSED("takes vkmat_ir_int", vkmat_ir_float(b, U32, 1));
}

#define MULTIPLY_ADD(x, y, z, saturate)                                                            \
    vkmat_ir_coop_multiply_add(b, ANY(x), ANY(y), ANY(z), saturate)

static void cooperative_rules_are_checked(void **state)
{
    (void)state;
    vkmat_ir_type a = COOP(A, F16, 16, 8), right = COOP(B, F16, 8, 32);
    vkmat_ir_type sum = COOP(ACCUMULATOR, F32, 16, 32), shared_sum = sum;
    shared_sum.scope = VKMAT_SCOPE_WORKGROUP;
    REFUSED("16x8 f16 cooperative A times 16x32 f16 cooperative B",
            MULTIPLY_ADD(a, COOP(B, F16, 16, 32), sum, false));
    REFUSED("A's rows and B's columns",
            MULTIPLY_ADD(a, right, COOP(ACCUMULATOR, F32, 8, 32), false));
    REFUSED("A's rows and B's columns",
            MULTIPLY_ADD(a, right, COOP(ACCUMULATOR, F32, 16, 8), false));
    REFUSED("a cooperative A, B and accumulator", MULTIPLY_ADD(right, a, sum, false));
    REFUSED("the scopes must be the same", MULTIPLY_ADD(a, right, shared_sum, false));
    REFUSED("all floats or all integers", MULTIPLY_ADD(COOP(A, I8, 16, 8), right, sum, false));
    REFUSED("only integers saturate", MULTIPLY_ADD(a, right, sum, true));
    REFUSED("component types must be the same", vkmat_ir_matrix_times_scalar(b, ANY(a), ANY(F32)));
    REFUSED("needs a cooperative matrix", vkmat_ir_coop_length(b, MATRIX(2, 2)));
    REFUSED("an element of an array",
            vkmat_ir_coop_load(b, a, vkmat_ir_variable(b, ANY(F32)), ANY(U32), VKMAT_IR_BY_ROWS));
    REFUSED("the stride must be a scalar u32",
            vkmat_ir_coop_store(b, ANY(a), ELEMENT(F32, 0), ANY(F32), VKMAT_IR_BY_ROWS));
    REFUSED("the stride is 20 bytes, and for 16x8 f16 cooperative A must be a multiple of 16",
            vkmat_ir_coop_load(b, a, ELEMENT(F32, 0), ir_u32(b, 5), VKMAT_IR_BY_ROWS));
    REFUSED("must be a multiple of 8",
            vkmat_ir_coop_store(b, ANY(COOP(A, I8, 8, 32)), ELEMENT(U32, 0), ir_u32(b, 3),
                                VKMAT_IR_BY_COLUMNS));
    REFUSED("only a load may have a stride of 0",
            vkmat_ir_coop_store(b, ANY(a), ELEMENT(F32, 0), ir_u32(b, 0), VKMAT_IR_BY_ROWS));
    REFUSED("bitcast: cannot see", vkmat_ir_bitcast(b, ANY(sum), COOP(ACCUMULATOR, U32, 16, 32)));
    REFUSED("remf: does not take", vkmat_ir_binary(b, VKMAT_IR_REMF, ANY(a), ANY(a)));
    REFUSED("has no layout", vkmat_ir_buffer(b, "x", 0, a, 0));
    REFUSED_AS(VKMAT_VULKAN, 0, VKMAT_ERROR_UNSUPPORTED, "only the default rounding",
               vkmat_ir_cast(b, ANY(sum), VKMAT_F16, VKMAT_ROUND_UPWARD));
    REFUSED_AS(VKMAT_OPENCL, 0, VKMAT_ERROR_UNSUPPORTED, "OpenCL has no 16x8", ANY(a));
    for (uint32_t minor = 0; minor < 3; minor++) {
        REFUSED_AS(VKMAT_VULKAN, VKMAT_SPIRV(1, minor), VKMAT_ERROR_UNSUPPORTED,
                   "a cooperative matrix needs SPIR-V 1.3", ANY(a));
        REFUSED_AS(VKMAT_VULKAN, VKMAT_SPIRV(1, minor), VKMAT_ERROR_UNSUPPORTED,
                   "a subgroup operation needs SPIR-V 1.3", vkmat_ir_subgroup_elect(b));
    }
}

static void arithmetic_rules_are_checked(void **state)
{
    (void)state;
    vkmat_ir_type bf16 = vkmat_ir_scalar(VKMAT_BF16);
    REFUSED("add: the operands differ: f32 and u32", ir_add(b, ANY(F32), ANY(U32)));
    REFUSED("the operands differ: f32 and vector of 2", ir_mul(b, ANY(F32), ANY(VECTOR(2))));
    REFUSED("mul: does not take 2x2", ir_mul(b, ANY(MATRIX(2, 2)), ANY(MATRIX(2, 2))));
    REFUSED("divu: does not take f32", ir_div(b, ANY(F32), ANY(F32)));
    REFUSED("cast it to f32 first", ir_add(b, ANY(bf16), ANY(bf16)));
    REFUSED("is_nan: does not take u32", vkmat_ir_unary(b, VKMAT_IR_IS_NAN, ANY(U32)));
    REFUSED("cmpf: needs f16", vkmat_ir_cmpf(b, VKMAT_CMPF_OEQ, ANY(U32), ANY(U32)));
    REFUSED("cmpi: needs integers", ir_less(b, ANY(F32), ANY(F32)));
    REFUSED("minu does not take f32", ir_min(b, ANY(F32), ANY(F32)));
    REFUSED("u32 cannot choose", vkmat_ir_select(b, ANY(U32), ANY(F32), ANY(F32)));
    REFUSED("cannot see f32 as vector of 2", vkmat_ir_bitcast(b, ANY(F32), VECTOR(2)));
    REFUSED("the bits must be u32", vkmat_ir_decode(b, ANY(F32), VKMAT_F16));
    REFUSED("at most 32 bits", vkmat_ir_encode(b, ANY(F32), VKMAT_F64, 0, false));
    REFUSED("must be i8 or u8", vkmat_ir_dot_packed(b, ANY(U32), VKMAT_I4, ANY(U32), VKMAT_I8));
    REFUSED("every kind but assign",
            vkmat_ir_subgroup_combine(b, VKMAT_RMW_ASSIGN, VKMAT_IR_REDUCE, ANY(F32)));
    REFUSED("names no operation", vkmat_ir_binary(b, (vkmat_ir_binary_op)99, ANY(U32), ANY(U32)));
    REFUSED("names no rounding", vkmat_ir_cast(b, ANY(F32), VKMAT_F16, (vkmat_rounding)5));
    REFUSED("unknown flag", vkmat_ir_set_fastmath(b, 128));
    REFUSED("unknown flag", vkmat_ir_set_overflow(b, 4));
}

#define MATH(name, type) vkmat_ir_math(b, name, (vkmat_value[]){ANY(type)}, 1)

static void each_extended_set_stays_in_its_environment(void **state)
{
    (void)state;
    REFUSED_AS(VKMAT_VULKAN, 0, VKMAT_ERROR_UNSUPPORTED, "OpenCL.std.round needs the Kernel",
               MATH("OpenCL.std.round", F32));
    REFUSED_AS(VKMAT_OPENCL, 0, VKMAT_ERROR_UNSUPPORTED, "GLSL.std.450.Round needs the Shader",
               MATH("GLSL.std.450.Round", F32));
    REFUSED("GLSL.std.450 has no instruction 'round'", MATH("GLSL.std.450.round", F32));
    REFUSED("tanh trunc", MATH("sine", F32));
    REFUSED("pow: takes 2 operands, but got 1", MATH("pow", F32));
    REFUSED("sin: takes f16 or f32, but got f64", MATH("sin", vkmat_ir_scalar(VKMAT_F64)));
    REFUSED("NULL", vkmat_ir_math(b, NULL, NULL, 0));
}

static void memory_rules_are_checked(void **state)
{
    (void)state;
    REFUSED("store: the array is read-only",
            vkmat_ir_store(b, ELEMENT(F32, VKMAT_IR_READ_ONLY), ANY(F32)));
    REFUSED("load: the array is write-only", vkmat_ir_load(b, ELEMENT(F32, VKMAT_IR_WRITE_ONLY)));
    REFUSED("both read-only and write-only",
            ELEMENT(F32, VKMAT_IR_READ_ONLY | VKMAT_IR_WRITE_ONLY));
    REFUSED("needs a pointer, but got an array", vkmat_ir_load(b, vkmat_ir_shared(b, "x", F32, 1)));
    REFUSED("needs a value, but got a pointer", ir_add(b, ELEMENT(F32, 0), ANY(F32)));
    REFUSED("index 4 is outside a length of 4", element_at(b, vkmat_ir_shared(b, "x", F32, 4), 4));
    REFUSED("index 2 is outside a length of 2", element_at(b, ELEMENT(VECTOR(2), 0), 2));
    REFUSED("the index must be a scalar integer", vkmat_ir_at(b, ELEMENT(VECTOR(2), 0), ANY(F32)));
    REFUSED("cannot hold 0", vkmat_ir_shared(b, "x", F32, 0));
    REFUSED("a u64 or two u32", vkmat_ir_address(b, ANY(U32), F32, 0));
    REFUSED("push: needs a scalar or vector", vkmat_ir_push(b, "x", MATRIX(2, 2)));
    REFUSED("addi does not take f32",
            vkmat_ir_atomic(b, VKMAT_RMW_ADDI, ELEMENT(F32, 0), ANY(F32)));
    REFUSED("32 or 64 bits", vkmat_ir_atomic(b, VKMAT_RMW_ADDF, ELEMENT(VECTOR(2), 0), ANY(F32)));
    REFUSED("a buffer or a shared array",
            vkmat_ir_atomic(b, VKMAT_RMW_ADDI, vkmat_ir_variable(b, ANY(U32)), ANY(U32)));
    REFUSED("id 3 is already taken", vkmat_ir_spec(b, "x", 3, ANY(U32)),
            vkmat_ir_spec(b, "y", 3, ANY(F32)));
    REFUSED("must be a scalar constant", vkmat_ir_spec(b, "x", 0, ir_push_u32(b, "y")));
    REFUSED("has no axis 1", vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 1));
}

static void use_after_its_branch(vkmat_builder *b, void (*close)(vkmat_builder *))
{
    vkmat_ir_if(b, YES);
    vkmat_value inner = ir_add(b, ANY(U32), ANY(U32));
    close(b);
    ir_add(b, inner, inner);
}

static void control_flow_is_checked(void **state)
{
    (void)state;
    REFUSED("a branch or loop that has ended", use_after_its_branch(b, vkmat_ir_end));
    REFUSED("a branch or loop that has ended", use_after_its_branch(b, vkmat_ir_else));
    REFUSED("no branch or loop is open", vkmat_ir_end(b));
    REFUSED("lack their vkmat_ir_end", vkmat_ir_loop(b));
    REFUSED("not the first branch", vkmat_ir_if(b, YES), vkmat_ir_else(b), vkmat_ir_else(b));
    REFUSED("no loop to leave", vkmat_ir_if(b, YES), vkmat_ir_break_if(b, YES));
    REFUSED("the condition must be a scalar bool", vkmat_ir_if(b, ANY(U32)));
    REFUSED("a step of 0", vkmat_ir_for(b, ANY(U32), ANY(U32), ANY(U32)));
    REFUSED("no value of this builder", vkmat_ir_load(b, (vkmat_value){12345}));
    REFUSED_AS(VKMAT_VULKAN, 0, VKMAT_ERROR_UNSUPPORTED, "nest at most",
               for (int i = 0; i < 1000; i++) vkmat_ir_loop(b));
}

static void only_the_first_error_is_kept(void **state)
{
    (void)state;
    REFUSED("Transpose", vkmat_ir_transpose(b, ANY(F32)), vkmat_ir_end(b), ANY(VECTOR(9)));
    vkmat_builder *b = fresh(VKMAT_VULKAN, 0);
    vkmat_module *module = NULL;
    assert_ok(vkmat_builder_finish(b, &module));
    vkmat_module_destroy(module);
    assert_int_equal(ANY(U32).id, 0);
    assert_refused(ir_finish(b, &module), VKMAT_ERROR_INVALID, "already finished");
    vkmat_builder_options options = VKMAT_BUILDER_OPTIONS(.spirv = VKMAT_SPIRV(1, 7));
    assert_refused(vkmat_builder_create(&options, &b), VKMAT_ERROR_INVALID, "spirv");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_shapes_is_taken_or_refused_by_name),
        cmocka_unit_test(types_and_shapes_are_checked),
        cmocka_unit_test(cooperative_rules_are_checked),
        cmocka_unit_test(arithmetic_rules_are_checked),
        cmocka_unit_test(each_extended_set_stays_in_its_environment),
        cmocka_unit_test(memory_rules_are_checked),
        cmocka_unit_test(control_flow_is_checked),
        cmocka_unit_test(only_the_first_error_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
