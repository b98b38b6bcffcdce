/* Views against brute force: every offset listed, one by one. */
#include "support/support.h"
#include "tensor/view.h"

#include <string.h>

enum { ARENA = 4096 };
static unsigned char arena[ARENA * 8];

static const vkmat_type sizes[] = {VKMAT_U4, VKMAT_U8, VKMAT_F16, VKMAT_F32, VKMAT_F64};

static vkmat_view random_view(uint64_t *seed, vkmat_type type, int64_t most_stride)
{
    vkmat_view view = {.host = arena, .type = type, .rank = (uint32_t)random_between(seed, 0, 4)};
    for (uint32_t axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = random_between(seed, 1, 4);
        view.stride[axis] = random_between(seed, -most_stride, most_stride);
    }
    view.offset = 8192 * 4 / vkmat_type_bits(type) + random_between(seed, 0, 20);
    return view;
}

/* Marks the half bytes of each element, and says whether any was marked already. */
static bool paint(const vkmat_view *view, bool *painted)
{
    int64_t halves = vkmat_type_bits(view->type) / 4;
    int64_t base = 2 * ((unsigned char *)view->host - arena);
    bool met = false;
    for (int64_t i = 0; i < vm_view_count(view); i++)
        for (int64_t half = 0; half < halves; half++) {
            bool *at = &painted[base + vm_view_offset_at(view, i) * halves + half];
            met |= *at;
            *at = true;
        }
    return met;
}

static void overlap_agrees_with_brute_force(void **state)
{
    (void)state;
    enum { HALVES = 16384 };
    uint64_t seed = 1;
    int outcomes[2] = {0};
    for (int round = 0; round < 3000; round++) {
        vkmat_view x = random_view(&seed, sizes[random_bits(&seed) % COUNT(sizes)], 30);
        vkmat_view y = random_view(&seed, sizes[random_bits(&seed) % COUNT(sizes)], 30);
        y.host = arena + random_between(&seed, 0, 9);
        bool of_x[HALVES] = {false};
        bool of_y[HALVES] = {false};
        assert_int_equal(vm_view_overlaps_itself(&x), paint(&x, of_x));
        paint(&y, of_y);
        bool shared = false;
        for (int i = 0; i < HALVES; i++)
            shared |= of_x[i] & of_y[i];
        assert_int_equal(vm_views_overlap(&x, &y), shared);
        outcomes[shared]++;
    }
    assert_true(outcomes[0] > 300 && outcomes[1] > 300);
}

static void blocks_of_one_large_matrix_do_not_overlap(void **state)
{
    (void)state;
    vkmat_view whole = vkmat_host_matrix(arena, VKMAT_F64, 100000, 100000);
    vkmat_view left = vm_view_narrow(whole, 1, 0, 50000);
    vkmat_view right = vm_view_narrow(whole, 1, 50000, 50000);
    vkmat_view wider = vkmat_transposed(vm_view_narrow(whole, 1, 49999, 50001));
    assert_false(vm_views_overlap(&left, &right));
    assert_true(vm_views_overlap(&left, &wider));
    assert_true(vm_views_identical(&left, &left));
    assert_false(vm_views_identical(&left, &right));
}

static void copies_match_one_element_at_a_time(void **state)
{
    (void)state;
    static unsigned char copied[sizeof arena];
    static unsigned char wanted[sizeof arena];
    uint64_t seed = 2;
    for (size_t i = 0; i < sizeof arena; i++)
        arena[i] = (unsigned char)random_bits(&seed);
    for (int round = 0; round < 2000; round++) {
        vkmat_view from = random_view(&seed, sizes[round % COUNT(sizes)], round % 2 ? 4 : 30);
        if (round % 7 == 0)
            from = vkmat_transposed(vkmat_host_matrix(arena, from.type, 37, 45));
        vkmat_view to = vkmat_host_array(copied + 1, from.type, from.rank, from.shape);
        to.offset = round % 3;
        if (to.rank && round % 4 == 0)
            assert_ok(vkmat_view_reverse(&to, 0, &to));
        memset(copied, 0xA5, sizeof copied);
        memset(wanted, 0xA5, sizeof wanted);
        assert_ok(vkmat_convert(&from, &to));
        to.host = wanted + 1;
        for (int64_t i = 0; i < vm_view_count(&from); i++)
            vm_element_set_bits(&to, vm_view_offset_at(&to, i),
                                vm_element_bits(&from, vm_view_offset_at(&from, i)));
        assert_int_equal(memcmp(copied, wanted, sizeof copied), 0);
    }
}

static void the_first_nibble_is_the_low_one(void **state)
{
    (void)state;
    unsigned char byte = 0x7F;
    int8_t values[2];
    vkmat_view packed = vkmat_host_matrix(&byte, VKMAT_I4, 1, 2);
    vkmat_view wide = vkmat_host_matrix(values, VKMAT_I8, 1, 2);
    assert_ok(vkmat_convert(&packed, &wide));
    assert_true(values[0] == -1 && values[1] == 7);
}

/* Strides can express a shape exactly when one step along each axis predicts every offset. */
static bool can_reshape(const vkmat_view *view, vkmat_view dense)
{
    dense.offset = view->offset;
    for (uint32_t axis = 0; axis < dense.rank; axis++)
        dense.stride[axis] = vm_view_offset_at(view, dense.stride[axis]) - view->offset;
    for (int64_t i = 0; i < vm_view_count(view); i++)
        if (vm_view_offset_at(&dense, i) != vm_view_offset_at(view, i))
            return false;
    return true;
}

static void reshape_succeeds_exactly_where_strides_allow(void **state)
{
    (void)state;
    uint64_t seed = 3;
    int outcomes[2] = {0};
    for (int round = 0; round < 5000; round++) {
        vkmat_view view = random_view(&seed, VKMAT_F32, 4);
        int64_t shape[3] = {1, 1, 1};
        for (int64_t left = vm_view_count(&view); left > 1; left /= left % 2 ? 3 : 2)
            shape[random_bits(&seed) % 3] *= left % 2 ? 3 : 2;
        bool possible = can_reshape(&view, vkmat_host_array(arena, VKMAT_F32, 3, shape));
        vkmat_view shaped;
        assert_int_equal(vkmat_view_reshape(&view, shape, 3, &shaped) == VKMAT_OK, possible);
        for (int64_t i = 0; possible && i < vm_view_count(&view); i++)
            assert_int_equal(vm_view_offset_at(&shaped, i), vm_view_offset_at(&view, i));
        outcomes[possible]++;
    }
    assert_true(outcomes[0] > 500 && outcomes[1] > 500);
}

static void assert_offsets(const vkmat_view *view, const char *shape, const int64_t *offsets)
{
    assert_string_equal(vm_shape_of(view).text, shape);
    vm_cursor at = vm_cursor_begin(view);
    for (int64_t i = 0; i < vm_view_count(view); i++, vm_cursor_next(&at))
        assert_int_equal(at.offset, offsets[i]);
}

static void layout_views_name_the_right_elements(void **state)
{
    (void)state;
    vkmat_view cube = vkmat_host_array(arena, VKMAT_I4, 3, (int64_t[]){2, 2, 3});
    vkmat_view view;
    assert_ok(vkmat_view_permute(&cube, (int64_t[]){2, 0, 1}, 3, &view));
    assert_offsets(&view, "3x2x2", (int64_t[]){0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11});
    assert_ok(vkmat_view_slice(&cube, (int64_t[]){1, 0, 1}, (int64_t[]){1, 2, 2}, 3, &view));
    assert_offsets(&view, "1x2x2", (int64_t[]){7, 8, 10, 11});
    assert_ok(vkmat_view_reverse(&view, 1, &view));
    assert_offsets(&view, "1x2x2", (int64_t[]){10, 11, 7, 8});
    assert_ok(vkmat_view_broadcast(&view, (int64_t[]){1, 2, 2, 2}, 4, &view));
    assert_offsets(&view, "1x2x2x2", (int64_t[]){10, 11, 7, 8, 10, 11, 7, 8});
}

#define assert_invalid(call, words) assert_refused(call, VKMAT_ERROR_INVALID, words)

static void layout_errors_name_their_cause(void **state)
{
    (void)state;
    vkmat_view m = vkmat_host_matrix(arena, VKMAT_F32, 2, 3);
    vkmat_view out;
    const int64_t ones[] = {1, 1};
    assert_invalid(vkmat_view_permute(&m, ones, 2, &out), "not a permutation");
    assert_invalid(vkmat_view_permute(&m, ones, 1, &out), "rank 2");
    assert_invalid(vkmat_view_reverse(&m, 2, &out), "axis 2");
    assert_invalid(vkmat_view_slice(&m, (int64_t[]){-1, 0}, ones, 2, &out), "negative");
    assert_invalid(vkmat_view_slice(&m, ones, (int64_t[]){1, 0}, 2, &out), "must be positive");
    assert_invalid(vkmat_view_slice(&m, ones, (int64_t[]){1, INT64_MAX}, 2, &out), "exceeds");
    assert_invalid(vkmat_view_reshape(&m, ones, 2, &out), "counts differ");
    assert_invalid(vkmat_view_broadcast(&m, (int64_t[]){4, 3}, 2, &out), "cannot broadcast");
}

static void bad_views_are_refused_by_name(void **state)
{
    (void)state;
    const struct {
        vkmat_view view;
        const char *words;
    } cases[] = {
        {vkmat_host_matrix(arena, VKMAT_TYPE_DEFAULT, 1, 1), "X has no element type"},
        {vkmat_host_matrix(arena, (vkmat_type)99, 1, 1), "not a vkmat_type"},
        {vkmat_host_array(arena, VKMAT_F32, 7, NULL), "rank 7"},
        {vkmat_host_matrix(arena, VKMAT_F32, 1, -2), "negative size"},
        {vkmat_host_matrix(arena, VKMAT_F32, INT64_MAX / 2, 4), "too large"},
        {{.type = VKMAT_U8, .rank = 1, .shape = {2}, .stride = {INT64_MIN}}, "too far"},
        {{.type = VKMAT_U8, .offset = INT64_MAX}, "too far"},
        {vkmat_host_matrix(NULL, VKMAT_F32, 1, 1), "no memory"},
        {vkmat_buffer_matrix((vkmat_buffer *)arena, VKMAT_F32, 1, 1), "device buffer"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_invalid(vm_view_check_host("X", &cases[i].view), cases[i].words);
    vkmat_view empty = vkmat_host_matrix(NULL, VKMAT_F32, 0, 5);
    assert_ok(vm_view_check_host("X", &empty));
}

static void conversion_refuses_before_it_writes(void **state)
{
    (void)state;
    float values[] = {1, 2, 127.5F, 4};
    int8_t narrow[4] = {0};
    vkmat_view from = vkmat_host_matrix(values, VKMAT_F32, 2, 2);
    vkmat_view to = vkmat_host_matrix(narrow, VKMAT_I8, 2, 2);
    assert_invalid(vkmat_convert(&from, &to), "element [1, 0] is 127.5, which i8 cannot hold");
    assert_int_equal(narrow[0], 0);
    vkmat_view turned = vkmat_transposed(from);
    assert_invalid(vkmat_convert(&from, &turned), "overlaps the source");
    to.stride[0] = 0;
    assert_invalid(vkmat_convert(&from, &to), "overlaps itself");
    to.shape[0] = 1;
    assert_invalid(vkmat_convert(&from, &to), "the destination is 1x2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlap_agrees_with_brute_force),
        cmocka_unit_test(blocks_of_one_large_matrix_do_not_overlap),
        cmocka_unit_test(copies_match_one_element_at_a_time),
        cmocka_unit_test(the_first_nibble_is_the_low_one),
        cmocka_unit_test(reshape_succeeds_exactly_where_strides_allow),
        cmocka_unit_test(layout_views_name_the_right_elements),
        cmocka_unit_test(layout_errors_name_their_cause),
        cmocka_unit_test(bad_views_are_refused_by_name),
        cmocka_unit_test(conversion_refuses_before_it_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
