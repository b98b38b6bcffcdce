/* Every combination of type and option, in the interpreter. The usual run takes every so many
 * combinations where there are thousands; the thorough run takes all, on the Vulkan device too. */
#include "random_ops.h"

#include "ref/number.h"

#include <math.h>
#include <spirv/unified1/spirv.h>

enum { TYPES = VKMAT_BOOL, MODES = 5, SAMPLES = 256 };

static uint64_t seed = 1;

static void verify(trial *t, vkmat_device *device)
{
    trial_make_output(t, &seed, DENSE);
    trial_verify(t, device, IN_BUFFERS);
    trial_end(t);
}

/* Half of the elements become values of `to`, or ties between two of them, or next to those. */
static void aim_at_ties(const vkmat_view *view, vkmat_type to)
{
    array near = array_make(&seed, SHAPE(to, SAMPLES / 2), DENSE, ANY_BITS);
    for (int64_t i = 0; i < SAMPLES / 2; i++) {
        uint64_t bits = get_bits(&near.view, i) >> (vkmat_type_is_float(to) ? 0 : i % 64);
        double tie = vm_ref_decode(to, bits) / 2 + vm_ref_decode(to, bits + i % 2) / 2;
        uint64_t rounded = vm_ref_encode(view->type, tie, VKMAT_ROUND_TO_NEAREST_EVEN, false);
        set_bits(view, i, rounded + (uint64_t)random_between(&seed, -1, 1));
    }
    array_free(&near);
}

static void casts_between_every_pair_of_types(void **state)
{
    /* 11 shares no factor with the counts, so every pair of types comes up about once. */
    for (int i = 0; i < TYPES * TYPES * MODES * 2; i += rounds(11, 1)) {
        trial t = trial_begin(VKMAT_OP_CAST);
        t.args.saturate = (uint32_t)i % 2;
        t.args.rounding = (vkmat_rounding)(i / 2 % MODES);
        t.args.output.type = (vkmat_type)(1 + i / 2 / MODES % TYPES);
        vkmat_type from = (vkmat_type)(1 + i / 2 / MODES / TYPES);
        trial_add(&t, array_make(&seed, SHAPE(from, SAMPLES), DENSE, ANY_BITS));
        if (from != VKMAT_BOOL)
            aim_at_ties(&t.inputs[0].view, t.args.output.type);
        verify(&t, *state);
    }
}

/* A column against a row: each of the values meets itself and all the others. */
static void compares_with_every_predicate(void **state)
{
    for (vkmat_type type = VKMAT_F64; type <= VKMAT_BOOL; type++) {
        bool floats = vkmat_type_is_float(type);
        for (int p = type % rounds(3, 1); p < (floats ? 16 : 10); p += rounds(3, 1)) {
            trial t = trial_begin(floats ? VKMAT_OP_CMPF : VKMAT_OP_CMPI);
            t.args.cmpf = (vkmat_cmpf)p;
            t.args.cmpi = floats ? VKMAT_CMPI_EQ : (vkmat_cmpi)p;
            trial_add(&t, array_make(&seed, SHAPE(type, 48, 1), DENSE, ANY_BITS));
            trial_add(&t, array_make(&seed, SHAPE(type, 48), DENSE, ANY_BITS));
            static const double special[] = {0.0, -0.0, INFINITY, -INFINITY, NAN};
            for (int64_t i = 0; i < 48; i++) {
                if (i < (int64_t)COUNT(special))
                    set_bits(&t.inputs[0].view, i, vm_ref_encode(type, special[i], 0, false));
                set_bits(&t.inputs[1].view, i, get_bits(&t.inputs[0].view, i));
            }
            verify(&t, *state);
        }
    }
}

static void combine(vkmat_device *device, vkmat_op_kind kind, vkmat_rmw rmw, vkmat_type type)
{
    contents what = rmw == VKMAT_RMW_ADDF || rmw == VKMAT_RMW_MULF ? MODERATE : ANY_BITS;
    trial t = trial_begin(kind);
    t.args.rmw = rmw;
    t.args.axis = 1;
    trial_add(&t, array_make(&seed, SHAPE(type, 100, 3), DENSE, what));
    if (kind == VKMAT_OP_SCATTER) {
        trial_add(&t, random_indices(&seed, VKMAT_I32, 150, 100));
        trial_add(&t, array_make(&seed, SHAPE(type, 150, 3), DENSE, what));
    }
    verify(&t, device);
}

static void combines_by_every_kind(void **state)
{
    for (int i = 0; i < 16 * TYPES; i++) {
        vkmat_rmw rmw = (vkmat_rmw)(i % 16);
        vkmat_type type = (vkmat_type)(1 + i / 16);
        if (!rmw_takes(rmw, type) || !can_combine(*state, rmw, type))
            continue;
        if (rmw != VKMAT_RMW_ASSIGN)
            combine(*state, VKMAT_OP_REDUCE, rmw, type);
        combine(*state, VKMAT_OP_SCATTER, rmw, type);
    }
}

static bool has_opcode(const vkmat_module *module, uint32_t opcode)
{
    size_t count = 0;
    const uint32_t *words = vkmat_module_words(module, &count);
    for (size_t i = 5; i < count; i += words[i] >> SpvWordCountShift)
        if ((words[i] & SpvOpCodeMask) == opcode)
            return true;
    return false;
}

static void assert_instruction(trial *t, vkmat_device *device, uint32_t opcode)
{
    vkmat_view views[MOST_INPUTS];
    vkmat_op_args args = t->args;
    args.inputs = views;
    trial_make_output(t, &seed, DENSE);
    for (uint32_t i = 0; i < args.input_count; i++)
        assert_ok(vkmat_upload(device, &t->inputs[i].view, &views[i]));
    assert_ok(vkmat_upload(device, &t->output.view, &args.output));
    vkmat_plan *plan = NULL;
    assert_ok(vkmat_op_plan(device, &args, &plan));
    assert_true(has_opcode(vkmat_plan_module(plan), opcode));
    vkmat_plan_destroy(plan);
    vkmat_buffer_destroy(args.output.buffer);
    for (uint32_t i = 0; i < args.input_count; i++)
        vkmat_buffer_destroy(views[i].buffer);
}

static void multiply(vkmat_device *device, vkmat_op_kind kind, uint32_t opcode, vkmat_view left,
                     const vkmat_view *right)
{
    trial t = trial_begin(kind);
    t.args.value = 0.3;
    trial_add(&t, array_make(&seed, left, DENSE, MODERATE));
    if (right)
        trial_add(&t, array_make(&seed, *right, DENSE, MODERATE));
    if (kind != VKMAT_OP_TRANSPOSE || left.type != VKMAT_F16 ||
        vkmat_target_has(vkmat_device_target(device), "shaderFloat16"))
        assert_instruction(&t, device, opcode);
    verify(&t, device);
}

static void multiplies_every_shape_with_its_own_instruction(void **state)
{
    for (int i = can_combine(*state, VKMAT_RMW_ADDF, VKMAT_F64) ? 0 : 27; i < 3 * 27; i++) {
        vkmat_type type = (vkmat_type)(VKMAT_F64 + i / 27);
        int64_t r = 2 + i % 3, k = 2 + i / 3 % 3, c = 2 + i / 9 % 3;
        vkmat_view matrix = SHAPE(type, 5, r, k);
        vkmat_view other = SHAPE(type, 5, k, c);
        multiply(*state, VKMAT_OP_MATRIX_TIMES_MATRIX, SpvOpMatrixTimesMatrix, matrix, &other);
        if (c > 2)
            continue;
        vkmat_view column = SHAPE(type, 5, r);
        vkmat_view row = SHAPE(type, 5, k);
        multiply(*state, VKMAT_OP_MATRIX_TIMES_VECTOR, SpvOpMatrixTimesVector, matrix, &row);
        multiply(*state, VKMAT_OP_VECTOR_TIMES_MATRIX, SpvOpVectorTimesMatrix, column, &matrix);
        multiply(*state, VKMAT_OP_OUTER_PRODUCT, SpvOpOuterProduct, column, &row);
        multiply(*state, VKMAT_OP_MATRIX_TIMES_SCALAR, SpvOpMatrixTimesScalar, matrix, NULL);
        multiply(*state, VKMAT_OP_TRANSPOSE, SpvOpTranspose, matrix, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(casts_between_every_pair_of_types),
        cmocka_unit_test(compares_with_every_predicate),
        cmocka_unit_test(combines_by_every_kind),
        cmocka_unit_test(multiplies_every_shape_with_its_own_instruction),
    };
    int failures = run_on("emu:rdna4", tests, COUNT(tests));
    if (rounds(0, 1))
        failures += run_on("emu:vulkan-1.0-minimum", tests, COUNT(tests)) +
                    run_on(NULL, tests, COUNT(tests));
    return failures;
}
