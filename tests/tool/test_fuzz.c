/* Seeded mutations of valid files. Every reader must give a whole array, or refuse with a message,
 * and under the sanitizers it must do so without a fault or a leak. */
#include "support/support.h"

/* The tool has its own macros of these names. */
#undef COUNT
#undef fail
#include "files/packed.h"

#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 1024, QUICK_ROUNDS = 20000, THOROUGH_ROUNDS = 2000000 };

typedef struct sample {
    unsigned char bytes[CAPACITY];
    size_t size;
} sample;

/* What the formats give a meaning to, since random bytes alone rarely get past the first check. */
static const char *const tokens[] = {
    ",",
    ";",
    "\t",
    " ",
    "|",
    "\n",
    "\r\n",
    "\"",
    "\"\"",
    "'",
    "#",
    "%",
    "-",
    "+",
    ".",
    "e",
    "D",
    "0",
    "1",
    "000",
    "1,234",
    "1.234,5",
    "nan",
    "-inf",
    "1e999",
    "1e-999",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999",
    "\xef\xbb\xbf",
    "\xc2\xa0",
    "\xe2\x88\x92",
    "sep=;\n",
    "#N/A",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    ":",
    "True",
    ">f8",
    "|b1",
    "BF16",
    "F8_E4M3",
    "BOOL",
    "null",
    "symmetric",
    "skew-symmetric",
    "pattern",
    "integer",
    "complex",
    "hermitian",
    "j",
    "V1",
    "# name: ",
};

static sample from_text(const char *text)
{
    sample made = {.size = strlen(text)};
    memcpy(made.bytes, text, made.size);
    return made;
}

static void splice(sample *file, size_t at, size_t removed, const void *added, size_t count)
{
    removed = removed < file->size - at ? removed : file->size - at;
    if (file->size - removed + count > CAPACITY)
        return;
    memmove(file->bytes + at + count, file->bytes + at + removed, file->size - at - removed);
    memcpy(file->bytes + at, added, count);
    file->size += count - removed;
}

static void mutate(sample *file, uint64_t *seed)
{
    size_t at = random_bits(seed) % (file->size + 1);
    size_t from = random_bits(seed) % (file->size + 1);
    size_t length = random_bits(seed) % 12;
    const char *token = tokens[random_bits(seed) % COUNT(tokens)];
    unsigned char byte = (unsigned char)random_bits(seed);
    sample before = *file;
    /* Counts and offsets of a binary header, in place. */
    static const uint64_t extremes[] = {0, 1, 9, 255, UINT32_MAX, UINT64_C(1) << 62, UINT64_MAX};
    switch (random_bits(seed) % 10) {
    case 8:
    case 9:
        splice(file, at, length < 6 ? 1 : 8, &extremes[byte % COUNT(extremes)], length < 6 ? 1 : 8);
        break;
    case 0:
        file->size = at;
        break;
    case 1:
        splice(file, at, 1, &byte, 1);
        break;
    case 2:
        splice(file, at, length, "", 0);
        break;
    case 3:
        splice(file, at, 0, before.bytes + from,
               length < before.size - from ? length : before.size - from);
        break;
    default:
        splice(file, at, length % 3, token, strlen(token));
    }
}

/* Makes a binary file around a header that may have been mutated. */
typedef void framing(sample *header);

static void frame(sample *header, const char *magic, size_t length_width)
{
    static const unsigned char elements[24] = {1, 2, 3};
    unsigned char length[8] = {(unsigned char)header->size, (unsigned char)(header->size >> 8)};
    splice(header, header->size, 0, elements, sizeof elements);
    splice(header, 0, 0, length, length_width);
    splice(header, 0, 0, magic, *magic ? 8 : 0);
}

static void frame_npy_1(sample *header)
{
    frame(header, NPY_MAGIC "\x01", 2);
}

static void frame_npy_3(sample *header)
{
    frame(header, NPY_MAGIC "\x03", 4);
}

static void frame_safetensors(sample *header)
{
    frame(header, "", 8);
}

static bool reads(const sample *file, const read_options *options)
{
    /* An exact copy, so that a read past its end is a fault. */
    void *bytes = malloc(file->size + !file->size);
    assert_non_null(bytes);
    memcpy(bytes, file->bytes, file->size);
    vkmat_view array = {0};
    set_failure_message("%s", "");
    outcome result = source_read_array(&(byte_source){.memory = bytes, .size = file->size}, "w",
                                       options, &array);
    free(bytes);
    if (result != SUCCESS) {
        assert_int_equal(result, BAD_INPUT);
        assert_true(strlen(failure_message()) > 10);
        assert_null(array.host);
        return false;
    }
    if (array_count(&array))
        assert_true(element_text(&array, array_count(&array) - 1).chars[0]);
    array_release(&array);
    return true;
}

/* A format whose rounds have a higher `cost` gets fewer. */
static void fuzz_sample(const sample *valid, framing *add_frame, int cost)
{
    uint64_t seed = valid->size;
    int rounds = (getenv("VKMAT_TEST_THOROUGH") ? THOROUGH_ROUNDS : QUICK_ROUNDS) / cost;
    int accepted = 0;
    array_set_limit(1 << 16);
    for (int round = 0; round < rounds; round++) {
        sample file = *valid;
        vkmat_format format = VKMAT_FORMAT_NONE;
        read_options options = {.path = "fuzzed", .format = &format};
        for (int i = 0; i < round % 4; i++)
            mutate(&file, &seed);
        if (add_frame)
            add_frame(&file);
        if (round % 3 == 1)
            mutate(&file, &seed);
        if (round % 5 == 1) {
            options.type = (vkmat_type)random_between(&seed, VKMAT_F64, VKMAT_C128);
            options.decimal = (decimal_mark)random_between(&seed, DECIMAL_AUTO, DECIMAL_COMMA);
            options.header_rows = (optional_count){(uint32_t)round % 3, round % 3 != 0};
            options.label_columns = (optional_count){(uint32_t)round % 7 / 3, round % 7 != 0};
            options.round = options.vector = round % 2;
        }
        accepted += reads(&file, &options);
        assert_true(accepted); /* the first round is the file itself */
    }
    assert_true(accepted > rounds / 10 && accepted < rounds - rounds / 10);
}

static void fuzz(const char *text, framing *add_frame)
{
    sample valid = from_text(text);
    fuzz_sample(&valid, add_frame, 1);
}

static void npy_files(void **state)
{
    (void)state;
    fuzz("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }   \n", frame_npy_1);
    fuzz("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 2), }\n", frame_npy_3);
}

static void safetensors_files(void **state)
{
    (void)state;
    fuzz("{\"__metadata__\":{\"a\":\"b\"},\"v\":{\"dtype\":\"U8\",\"shape\":[12],"
         "\"data_offsets\":[0,12]},\"w\":{\"dtype\":\"F16\",\"shape\":[2,3],"
         "\"data_offsets\":[12,24]}}",
         frame_safetensors);
}

/* Each letter of `fields` takes an argument: text, or an int to be written in 4 or 8 bytes. */
static void append_fields(sample *file, const char *fields, ...)
{
    va_list arguments;
    va_start(arguments, fields);
    for (; *fields; fields++) {
        const char *text = *fields == 't' ? va_arg(arguments, const char *) : "";
        uint64_t number = *fields == 't' ? strlen(text) : (uint64_t)va_arg(arguments, int);
        splice(file, file->size, 0, &number, *fields == '4' ? 4 : 8);
        splice(file, file->size, 0, text, strlen(text));
    }
    va_end(arguments);
}

static void gguf_files(void **state)
{
    (void)state;
    sample file = from_text(GGUF_MAGIC);
    append_fields(&file, "488", 3, 2, 3);
    append_fields(&file, "t44", "general.alignment", 4, 8);
    append_fields(&file, "t448tt", "words", 9, 8, 2, "a", "bc");
    append_fields(&file, "t448484", "lists", 9, 9, 1, 5, 1, 7);
    append_fields(&file, "t4848", "v", 1, 2, 0, 0);
    append_fields(&file, "t48848", "w", 2, 32, 2, VKMAT_Q4_0, 8);
    file.size += 128;
    fuzz_sample(&file, NULL, 1);
}

static void matrix_market_files(void **state)
{
    (void)state;
    fuzz("%%MatrixMarket matrix array real symmetric\n% c\n2 2\n1.5\n-2\n3e0\n", NULL);
    fuzz("%%MatrixMarket matrix coordinate integer general\n3 4 3\n1 1 5\n3 4 -2\n2 1 7\n", NULL);
    fuzz("%MatrixMarket matrix coordinate complex hermitian\n2 2 2\n2 1 5 1\n1 2 -2 3\n", NULL);
}

static void text_tables(void **state)
{
    (void)state;
    fuzz("Title\r\n\"a\";\"b;c\"\r\n1,5;2\r\n\r\n-3,25;1.000,5\r\n", NULL);
    fuzz(",0,1\n0,1.5,2.0\n1,\"3\",4e1\n", NULL);
    fuzz("# NumPy\n  1.0e+00\t 2\n  3 nan\n", NULL);
    fuzz("V1\tV2\n1\t(1+2j)\t2\t\n2\t4.5\t-3i\t\n", NULL);
    fuzz("# name: A\n# type: matrix\n# rows: 2\n# columns: 1\n 1\n 2\n\n", NULL);
}

static bool put_in_sample(void *file, const void *data, size_t bytes)
{
    splice(file, ((sample *)file)->size, 0, data, bytes);
    return true;
}

static void packed_files(void **state)
{
    (void)state;
    if (packing_is_available() != SUCCESS) {
        print_message("%s\n", failure_message());
        skip();
    }
    write_job job = {.array = vkmat_host_matrix((float[]){1, 2, 3, 4, 5, 6}, VKMAT_F32, 2, 3)};
    for (int is_zip = 0; is_zip < 2; is_zip++) {
        sample file = {0};
        byte_sink sink = {.put = put_in_sample, .target = &file};
        assert_int_equal(packed_write(&sink, is_zip ? "w.npy" : NULL, npy_write, &job), SUCCESS);
        fuzz_sample(&file, NULL, 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(npy_files),   cmocka_unit_test(safetensors_files),
        cmocka_unit_test(gguf_files),  cmocka_unit_test(matrix_market_files),
        cmocka_unit_test(text_tables), cmocka_unit_test(packed_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
