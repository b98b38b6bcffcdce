/* Whatever the tool writes, it reads back: every format, type and shape, with any bits. */
#define _XOPEN_SOURCE 700 /* NOLINT(*-reserved-identifier,cert-dcl*) */

#include "support/support.h"

/* The tool has its own macros of these names. */
#undef COUNT
#undef fail
#include "files/packed.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool same_number(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

/* It starts with 0, 1, 2, which could pass for an index, and then has random bits and extremes. */
static vkmat_view make_array(vkmat_view like, uint64_t *seed)
{
    vkmat_view array;
    assert_int_equal(array_allocate(&like, &array), SUCCESS);
    vkmat_view parts = array_parts(&array);
    uint32_t bits = vkmat_type_bits(parts.type);
    uint64_t sign = UINT64_C(1) << (bits - 1);
    for (uint64_t i = 0; i < array_count(&parts); i++) {
        const uint64_t edges[] = {0, 1, 2, sign, sign - 1, UINT64_MAX};
        uint64_t value = i < COUNT(edges) ? edges[i] : random_bits(seed);
        array_set_bits(&parts, i, like.type == VKMAT_BOOL ? value & 1 : value);
    }
    return array;
}

static void assert_same_values(const vkmat_view *written, const vkmat_view *read)
{
    assert_int_equal(array_count(read), array_count(written));
    bool is_float = vkmat_type_is_float(vkmat_type_real(written->type));
    for (uint64_t i = 0; i < array_count(written); i++) {
        assert_true(same_number(array_value(written, i), array_value(read, i)));
        assert_true(same_number(array_imaginary(written, i), array_imaginary(read, i)));
        assert_true(is_float || array_integer(written, i) == array_integer(read, i));
    }
}

static bool is_table(const char *name)
{
    return names_format(name, ".csv") || names_format(name, ".tsv") || names_format(name, ".txt");
}

static void round_trip(const char *name, const vkmat_view *array)
{
    bool is_text = is_table(name) || names_format(name, ".mtx");
    bool fits = !(is_text && array->rank > 2) && !(is_table(name) && !array_count(array)) &&
                !(array->type == VKMAT_C128 && strstr(name, ".safetensors"));
    assert_int_equal(array_write(name, array), fits ? SUCCESS : BAD_INPUT);
    if (!fits)
        return;
    /* Text has no type of its own, and no rank. */
    vkmat_view read;
    read_options options = {.type = is_text ? array->type : VKMAT_TYPE_DEFAULT};
    outcome result = array_read(name, &options, &read);
    assert_string_equal(result == SUCCESS ? "" : failure_message(), "");
    if (!is_text || array->rank == 2)
        assert_string_equal(shape_text(&read).chars, shape_text(array).chars);
    assert_same_values(array, &read);
    array_release(&read);
}

static void round_trips(const char *const *names)
{
    static const vkmat_view shapes[] = {
        {.rank = 2, .shape = {5, 7}}, {.rank = 2, .shape = {6, 2}},    {.rank = 2, .shape = {0, 3}},
        {.rank = 1, .shape = {9}},    {.rank = 3, .shape = {2, 1, 3}}, {.rank = 0},
    };
    uint64_t seed = 1;
    /* Every write waits for the disk, so a folder in memory is far quicker. */
    char in_memory[] = "/dev/shm/vkmat-XXXXXX", on_disk[] = "/tmp/vkmat-XXXXXX";
    const char *folder = mkdtemp(in_memory) ? in_memory : mkdtemp(on_disk);
    assert_non_null(folder);
    for (; *names; names++) {
        char name[FILENAME_MAX];
        snprintf(name, sizeof name, "%s/%s", folder, *names);
        for (vkmat_type type = VKMAT_F64; vkmat_type_name(type); type++) {
            for (size_t i = 0; i < COUNT(shapes); i++) {
                vkmat_view like = shapes[i];
                like.type = type;
                vkmat_view array = make_array(like, &seed);
                round_trip(name, &array);
                array_release(&array);
            }
        }
        file_name file;
        assert_int_equal(split_name(name, &file), SUCCESS);
        assert_int_equal(remove(file.path), 0);
    }
    assert_int_equal(remove(folder), 0);
}

static void plain_formats(void **state)
{
    (void)state;
    round_trips((const char *[]){"trip.npy", "trip.safetensors:w", "trip.mtx", "trip.csv",
                                 "trip.tsv", "trip.txt", NULL});
}

static void packed_formats(void **state)
{
    (void)state;
    if (packing_is_available() != SUCCESS) {
        print_message("%s\n", failure_message());
        skip();
    }
    round_trips((const char *[]){"trip.npz:w", "trip.npy.gz", "trip.mtx.gz", "trip.csv.gz", NULL});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(plain_formats),
                                       cmocka_unit_test(packed_formats)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
