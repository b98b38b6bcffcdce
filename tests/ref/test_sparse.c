#include "matrices.h"

#include <math.h>

static void assert_values(vkmat_view actual, vkmat_view expected)
{
    vkmat_check_options exactly = VKMAT_CHECK_OPTIONS(.atol = &(double){0});
    vkmat_report report = VKMAT_REPORT();
    assert_ok(vkmat_compare(&actual, &expected, &exactly, &report));
    assert_passed(&report);
}

static void the_packed_form(void **state)
{
    (void)state;
    vkmat_view dense = ROW(VKMAT_F16, 0, 5, 0, 6, 0, 0, 7, 0, 8);
    vkmat_view values = zeros(VKMAT_F16, 1, 6);
    vkmat_view positions = zeros(VKMAT_U4, 1, 3);
    assert_ok(vkmat_sparse_compress(&dense, false, &values, &positions));
    assert_values(values, ROW(VKMAT_F16, 5, 6, 0, 7, 8, 0));
    assert_values(positions, ROW(VKMAT_U4, 1 + 4 * 3, 0 + 4 * 2, 0 + 4 * 1));
}

static void every_type_survives_and_multiplies_as_dense(void **state)
{
    (void)state;
    static const vkmat_type types[] = {VKMAT_F64,  VKMAT_F32, VKMAT_F16, VKMAT_BF16, VKMAT_E4M3,
                                       VKMAT_E5M2, VKMAT_I8,  VKMAT_U8,  VKMAT_I4,   VKMAT_U4};
    uint64_t seed = 1;
    for (size_t round = 0; round < 4 * COUNT(types); round++) {
        vkmat_type type = types[round / 4];
        int64_t k = 260 + (int64_t)round % 4;
        int64_t groups = (k + 3) / 4;
        vkmat_view full = vkmat_transposed(randomised(batch_of_zeros(type, 2, k, 3), 9, &seed));
        vkmat_view values = batch_of_zeros(type, 2, 3, 2 * groups);
        vkmat_view positions = batch_of_zeros(VKMAT_U4, 2, 3, groups);
        vkmat_view pruned = batch_of_zeros(type, 2, 3, k);
        assert_ok(vkmat_sparse_compress(&full, true, &values, &positions));
        assert_ok(vkmat_sparse_decompress(&values, &positions, &pruned));
        assert_ok(vkmat_sparse_compress(&pruned, false, &values, &positions));
        assert_ok(vkmat_sparse_decompress(&values, &positions, &full));
        assert_values(full, pruned);
        vkmat_view b = randomised(zeros(VKMAT_F32, k, 2), 1, &seed);
        vkmat_gemm_args dense =
            VKMAT_GEMM_ARGS(.a = pruned, .b = b, .d = batch_of_zeros(VKMAT_F32, 2, 3, 2));
        vkmat_gemm_args sparse = VKMAT_GEMM_ARGS(.a = values, .a_positions = positions, .b = b,
                                                 .d = batch_of_zeros(VKMAT_F32, 2, 3, 2));
        run_reference(&dense);
        run_reference(&sparse);
        assert_true(value_at(dense.d, 11) != 0);
        assert_values(sparse.d, dense.d);
    }
}

static void pruning_is_on_request_and_keeps_the_largest(void **state)
{
    (void)state;
    vkmat_view dense = ROW(VKMAT_F32, 1, 0, 0, 2, 3, -9, 3, 1, INFINITY, 1, -INFINITY, NAN);
    vkmat_view values = zeros(VKMAT_F32, 1, 6);
    vkmat_view positions = zeros(VKMAT_U4, 1, 3);
    assert_refused(vkmat_sparse_compress(&dense, false, &values, &positions), VKMAT_ERROR_INVALID,
                   "the four from [0, 4] on hold 4 non-zeros");
    assert_values(values, zeros(VKMAT_F32, 1, 6));
    assert_ok(vkmat_sparse_compress(&dense, true, &values, &positions));
    assert_values(values, ROW(VKMAT_F32, 1, 2, 3, -9, INFINITY, NAN));
}

static void any_positions_decompress(void **state)
{
    (void)state;
    vkmat_view values = ROW(VKMAT_I8, 1, 2, 3, 4);
    vkmat_view positions = ROW(VKMAT_U4, 2 + 4 * 2, 3 + 4 * 0);
    vkmat_view memory = ROW(VKMAT_I8, 9, 9, 9, 9, 9, 9, 9, 9);
    vkmat_view dense = memory;
    dense.shape[1] = 6;
    assert_ok(vkmat_sparse_decompress(&values, &positions, &dense));
    assert_values(memory, ROW(VKMAT_I8, 0, 0, 2, 0, 4, 0, 9, 9));
}

static void wrong_parts_are_refused(void **state)
{
    (void)state;
    vkmat_view dense = zeros(VKMAT_F32, 2, 8);
    vkmat_view values = zeros(VKMAT_F32, 2, 4);
    vkmat_view positions = zeros(VKMAT_U4, 2, 2);
    assert_refused(vkmat_sparse_compress(&dense, false, &dense, &positions), VKMAT_ERROR_INVALID,
                   "needs 2x4 f32");
    assert_refused(vkmat_sparse_decompress(&values, &values, &dense), VKMAT_ERROR_INVALID,
                   "needs 2x2 u4");
    assert_refused(vkmat_sparse_decompress(&values, NULL, &dense), VKMAT_ERROR_INVALID,
                   "positions is NULL");
    values.host = dense.host;
    assert_refused(vkmat_sparse_compress(&dense, false, &values, &positions), VKMAT_ERROR_INVALID,
                   "values overlaps dense");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_packed_form),
        cmocka_unit_test(every_type_survives_and_multiplies_as_dense),
        cmocka_unit_test(pruning_is_on_request_and_keeps_the_largest),
        cmocka_unit_test(any_positions_decompress),
        cmocka_unit_test(wrong_parts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, release_matrices);
}
