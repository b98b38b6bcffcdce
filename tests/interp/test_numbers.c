/* The interpreter's conversions against the reference's, with which they share no code. */
#include "interp/number.h"
#include "interp/shaders.h"
#include "ref/number.h"

static const vkmat_type narrow_types[] = {VKMAT_F16, VKMAT_BF16, VKMAT_E4M3, VKMAT_E5M2};

static void assert_same(vkmat_type type, uint64_t ours, uint64_t theirs)
{
    if (!isnan(vm_ref_decode(type, ours)) || !isnan(vm_ref_decode(type, theirs)))
        assert_int_equal(ours, theirs);
}

static void assert_rounds_alike(vkmat_type type, double value)
{
    for (vkmat_rounding mode = 0; mode <= VKMAT_ROUND_TOWARD_ZERO; mode++)
        for (int saturate = 0; saturate < 2; saturate++)
            assert_same(type, vm_round_double(type, value, mode, saturate),
                        vm_ref_encode(type, value, mode, saturate));
}

static void every_narrow_pattern_and_the_ties_beside_it(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(narrow_types); i++) {
        vkmat_type type = narrow_types[i];
        for (uint64_t bits = 0; bits >> vkmat_type_bits(type) == 0; bits++) {
            double value = vm_ref_decode(type, bits);
            assert_same(VKMAT_F64, vm_double_bits(vm_float_value(type, bits)),
                        vm_double_bits(value));
            double tie = (value + vm_ref_decode(type, bits ^ (bits ? bits ^ (bits - 1) : 1))) / 2;
            const double probes[] = {value, tie, nextafter(tie, 0), nextafter(tie, 2 * tie),
                                     2 * value - tie};
            for (size_t j = 0; j < COUNT(probes); j++)
                assert_rounds_alike(type, probes[j]);
        }
    }
}

static void random_doubles_and_long_integers(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        vkmat_type type = (vkmat_type)random_between(&seed, VKMAT_F64, VKMAT_E5M2);
        vkmat_rounding mode = (vkmat_rounding)random_between(&seed, 0, VKMAT_ROUND_TOWARD_ZERO);
        int exponent =
            (int)(i % 8 ? random_between(&seed, -160, 140) : random_between(&seed, -1080, 1024));
        if (type != VKMAT_F64)
            assert_rounds_alike(type, ldexp(random_real(&seed), exponent));
        /* A run of zeros in the middle makes near ties. */
        uint64_t whole = random_bits(&seed) & ~(vm_ones(i % 44 + 1) << 1);
        whole >>= random_between(&seed, 0, 12);
        assert_same(type, vm_round_integer(type, false, whole, mode, false),
                    vm_ref_cast(VKMAT_U64, whole, type, mode, false));
        assert_same(type, vm_round_integer(type, true, whole / 2, mode, false),
                    vm_ref_cast(VKMAT_I64, 0 - whole / 2, type, mode, false));
    }
}

static void shaders_convert_to_bf16_and_fp8(void **state)
{
    (void)state;
    const float inputs[] = {1.00390625F, 1.01171875F, 0.001F, -300, 464, 465, 1e6F};
    memcpy(buffers[0].reals, inputs, sizeof inputs);
    const char *source = "layout(local_size_x = 7) in;"
                         "layout(binding = 0) buffer In { float x[]; };"
                         "layout(binding = 1) buffer Out { vec4 y[]; };"
                         "void main() { uint i = gl_LocalInvocationID.x; floate4m3_t clamped;"
                         "saturatedConvertEXT(clamped, x[i]);"
                         "y[i] = vec4(float(bfloat16_t(x[i])), float(floate4m3_t(x[i])),"
                         "float(floate5m2_t(x[i])), float(clamped)); }";
    assert_ok(interpret(compile(source, NULL), (trial){0}));
    const vkmat_type types[] = {VKMAT_BF16, VKMAT_E4M3, VKMAT_E5M2, VKMAT_E4M3};
    for (size_t i = 0; i < 4 * COUNT(inputs); i++) {
        vkmat_type type = types[i % 4];
        assert_same(type, vm_ref_cast(VKMAT_F32, buffers[1].words[i], type, 0, false),
                    vm_ref_encode(type, inputs[i / 4], 0, i % 4 == 3));
    }
}

static void float_controls_are_obeyed(void **state)
{
    (void)state;
    const char *source =
        "#ifdef CONTROLS\n"
        "spirv_execution_mode(capabilities = [4465], 4460, 32);\n" /* DenormFlushToZero */
        "spirv_execution_mode(capabilities = [4468], 4463, 32);\n" /* RoundingModeRTZ */
        "#endif\n"
        "layout(binding = 0) buffer Data { float x[]; };"
        "void main() { x[4] = x[0] * x[0]; x[5] = x[1] / x[2]; x[6] = x[1] - x[3];"
        "x[7] = fma(x[1], x[1], -x[3]); }";
    memcpy(buffers[0].reals, (float[]){0x1p-70F, 1, 3, 0x1p-90F}, 4 * sizeof(float));
    assert_ok(interpret(compile(source, NULL), (trial){0}));
    assert_memory_equal(buffers[0].reals + 4, ((float[]){0x1p-140F, 0x1.555556p-2F, 1, 1}), 16);
    assert_ok(interpret(compile(source, "CONTROLS"), (trial){0}));
    assert_memory_equal(buffers[0].reals + 4,
                        ((float[]){0, 0x1.555554p-2F, 0x1.fffffep-1F, 0x1.fffffep-1F}), 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_narrow_pattern_and_the_ties_beside_it),
        cmocka_unit_test(random_doubles_and_long_integers),
        cmocka_unit_test(shaders_convert_to_bf16_and_fp8),
        cmocka_unit_test(float_controls_are_obeyed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
