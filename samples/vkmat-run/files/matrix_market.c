/* Matrix Market: a banner, comments, a line of sizes, and one entry a line. */
#include "formats.h"
#include "number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORDS = 5 };
typedef enum market_field { REAL, DOUBLE, INTEGER, UNSIGNED, PATTERN, COMPLEX } market_field;
typedef enum market_symmetry { GENERAL, SYMMETRIC, HERMITIAN, SKEW } market_symmetry;

/* Where there is a symmetry, it has been moved to the lower triangle. */
typedef struct market_entry {
    int64_t row, column;
    const char *parts[2]; /* real and imaginary */
    size_t line;
    bool moved;
} market_entry;

typedef struct market_reader {
    char *rest;
    size_t line;
    char *words[MOST_WORDS];
    size_t word_count; /* may be more than were kept */
    bool coordinate;
    market_field field;
    market_symmetry symmetry;
    int64_t rows, columns, entries;
    vkmat_view array;
    number_reader numbers; /* over the array's parts */
    market_entry *listed;  /* the entries that have coordinates */
} market_reader;

/* Splits the next line that is not blank or, after the banner, a comment. False at the end. */
static bool next_words(market_reader *reader, bool is_banner)
{
    reader->word_count = 0;
    for (char *line = NULL; !reader->word_count && (line = text_next_line(&reader->rest));) {
        reader->line++;
        if (!is_banner)
            line[strcspn(line, "%")] = '\0';
        for (line += strspn(line, " \t"); *line; line += strspn(line, " \t")) {
            if (reader->word_count++ < MOST_WORDS)
                reader->words[reader->word_count - 1] = line;
            line += strcspn(line, " \t");
            if (*line)
                *line++ = '\0';
        }
    }
    return reader->word_count != 0;
}

static int find_word(const char *word, const char *const *known)
{
    for (int i = 0; known[i]; i++)
        if (equals_folded(word, known[i]))
            return i;
    return -1;
}

static outcome read_banner(market_reader *reader)
{
    static const char *const layouts[] = {"array", "coordinate", NULL};
    static const char *const fields[] = {"real",    "double",  "integer", "unsigned-integer",
                                         "pattern", "complex", NULL};
    static const char *const symmetries[] = {"general", "symmetric", "hermitian", "skew-symmetric",
                                             NULL};
    char **words = reader->words;
    if (!next_words(reader, true) || reader->word_count != 5 ||
        !equals_folded(words[0] + strspn(words[0], "%"), "matrixmarket") ||
        !equals_folded(words[1], "matrix"))
        return bad_input("expected a banner such as '%%%%MatrixMarket matrix array real general'");
    int layout = find_word(words[2], layouts);
    int kind = find_word(words[3], fields);
    int mirror = find_word(words[4], symmetries);
    if (layout < 0)
        return bad_input("the format is '%.40s', not array or coordinate", words[2]);
    if (kind < 0 || (kind == PATTERN && !layout))
        return bad_input(
            "the field is '%.40s', not real, complex, integer, or pattern with coordinates",
            words[3]);
    if (mirror < 0)
        return bad_input(
            "the symmetry is '%.40s', not general, symmetric, hermitian or skew-symmetric",
            words[4]);
    reader->coordinate = layout;
    reader->field = (market_field)kind;
    reader->symmetry = (market_symmetry)mirror;
    return SUCCESS;
}

static outcome parse_whole(const char *word, const char *what, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoll(word, &end, 10);
    if (*end || errno || *value < 0)
        return bad_input("'%.40s' cannot be %s", word, what);
    return SUCCESS;
}

static bool holds_integers(const market_reader *reader)
{
    return reader->field == INTEGER || reader->field == UNSIGNED;
}

static outcome read_sizes(market_reader *reader, const read_options *options)
{
    if (!next_words(reader, false) || reader->word_count != 2U + reader->coordinate)
        return bad_input("expected the numbers of %s",
                         reader->coordinate ? "rows, columns and entries" : "rows and columns");
    TRY(parse_whole(reader->words[0], "a number of rows", &reader->rows));
    TRY(parse_whole(reader->words[1], "a number of columns", &reader->columns));
    if (reader->symmetry != GENERAL && reader->rows != reader->columns)
        return bad_input("a symmetric matrix cannot be %" PRId64 "x%" PRId64, reader->rows,
                         reader->columns);
    static const vkmat_type own[] = {
        [REAL] = VKMAT_F32,     [DOUBLE] = VKMAT_F32,  [INTEGER] = VKMAT_I64,
        [UNSIGNED] = VKMAT_U64, [PATTERN] = VKMAT_F32, [COMPLEX] = VKMAT_C64};
    vkmat_view like = {.rank = 2, .shape = {reader->rows, reader->columns}};
    TRY(number_type(options, own[reader->field], &like.type));
    uint64_t bytes = 0;
    TRY(array_size(&like, &bytes));
    reader->entries = reader->rows * reader->columns;
    if (reader->coordinate)
        TRY(parse_whole(reader->words[2], "a number of entries", &reader->entries));
    else if (reader->symmetry != GENERAL)
        reader->entries = reader->rows * (reader->rows + (reader->symmetry == SKEW ? -1 : 1)) / 2;
    /* Each entry takes at least a digit and a line's end. */
    if ((uint64_t)reader->entries > (strlen(reader->rest) + 1) / 2)
        return bad_input("truncated: %" PRId64 " entries cannot fit in the %zu bytes that follow",
                         reader->entries, strlen(reader->rest));
    TRY(array_allocate(&like, &reader->array));
    reader->numbers = (number_reader){.array = array_parts(&reader->array),
                                      .round = options->round,
                                      .exact_integers = holds_integers(reader)};
    return SUCCESS;
}

static size_t part_count(const market_reader *reader)
{
    return reader->field == COMPLEX ? 2 : 1;
}

static bool mirror_negates(const market_reader *reader, size_t part)
{
    return reader->symmetry == SKEW || (reader->symmetry == HERMITIAN && part == 1);
}

/* Stores it, and its mirror image. */
static outcome store_entry(market_reader *reader, const market_entry *entry)
{
    uint64_t width = type_is_complex(reader->array.type) ? 2 : 1;
    uint64_t lower = (uint64_t)(entry->row * reader->columns + entry->column) * width;
    for (size_t part = 0; part < part_count(reader); part++) {
        bool negates = mirror_negates(reader, part);
        TRY(number_store(&reader->numbers, entry->parts[part], negates && entry->moved,
                         lower + part));
        if (negates && entry->row == entry->column &&
            array_value(&reader->numbers.array, lower + part) != 0)
            return bad_input("a %s on its diagonal",
                             reader->symmetry == SKEW ? "skew-symmetric matrix has only zeros"
                                                      : "Hermitian matrix has only real numbers");
        if (reader->symmetry == GENERAL || entry->row == entry->column)
            continue;
        uint64_t upper = (uint64_t)(entry->column * reader->columns + entry->row) * width;
        TRY(number_store(&reader->numbers, entry->parts[part], negates && !entry->moved,
                         upper + part));
    }
    return SUCCESS;
}

/* Reads the line of entry `index`, and takes its value. */
static outcome next_entry(market_reader *reader, int64_t index, market_entry *entry)
{
    size_t first = reader->coordinate ? 2 : 0;
    size_t words = first + (reader->field == PATTERN ? 0 : part_count(reader));
    show_count("reading", (uint64_t)index, (uint64_t)reader->entries);
    if (!next_words(reader, false))
        return bad_input("truncated: it ends after %" PRId64 " of %" PRId64 " entries", index,
                         reader->entries);
    if (reader->word_count != words)
        return bad_input("expected %zu numbers, found %zu", words, reader->word_count);
    entry->line = reader->line;
    for (size_t part = 0; part < part_count(reader); part++)
        entry->parts[part] = reader->field == PATTERN ? "1" : reader->words[first + part];
    return SUCCESS;
}

static outcome check_ends(market_reader *reader)
{
    if (next_words(reader, false))
        return bad_input("there are more than the %" PRId64 " entries that the sizes call for",
                         reader->entries);
    return SUCCESS;
}

/* An array runs down its columns; a symmetric one only through its lower triangle. */
static outcome read_array(market_reader *reader)
{
    market_entry entry = {.row = reader->symmetry == SKEW};
    for (int64_t i = 0; i < reader->entries; i++) {
        TRY(next_entry(reader, i, &entry));
        TRY(store_entry(reader, &entry));
        if (++entry.row == reader->rows) {
            entry.column++;
            entry.row = reader->symmetry == GENERAL ? 0 : entry.column + (reader->symmetry == SKEW);
        }
    }
    return check_ends(reader);
}

static outcome take_coordinates(const market_reader *reader, market_entry *entry)
{
    int64_t row = 0;
    int64_t column = 0;
    TRY(parse_whole(reader->words[0], "a row", &row));
    TRY(parse_whole(reader->words[1], "a column", &column));
    if (row < 1 || row > reader->rows || column < 1 || column > reader->columns)
        return bad_input("row %" PRId64 ", column %" PRId64 " is outside the %s matrix, counting "
                         "from 1",
                         row, column, shape_text(&reader->array).chars);
    entry->moved = reader->symmetry != GENERAL && row < column;
    entry->row = (entry->moved ? column : row) - 1;
    entry->column = (entry->moved ? row : column) - 1;
    return SUCCESS;
}

static int compare_entries(const void *left, const void *right)
{
    const market_entry *a = left, *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* The sum is made in f64 or i64, so that it is rounded to the array's type only once. */
static outcome sum_part(market_reader *reader, const market_entry *first, const market_entry *end,
                        size_t part, short_text *text)
{
    union {
        double real;
        int64_t whole;
    } term = {0}, sum = {0};
    vkmat_type type = holds_integers(reader) ? VKMAT_I64 : VKMAT_F64;
    number_reader terms = {.array = vkmat_host_matrix(&term, type, 1, 1)};
    for (const market_entry *entry = first; entry < end; entry++) {
        reader->line = entry->line;
        TRY(number_store(&terms, entry->parts[part], entry->moved && mirror_negates(reader, part),
                         0));
        if (type == VKMAT_F64)
            sum.real += term.real;
        else if (term.whole > 0 ? sum.whole <= INT64_MAX - term.whole
                                : sum.whole >= INT64_MIN - term.whole)
            sum.whole += term.whole;
        else
            return bad_input("the sum of the entries at this place is beyond the range of i64");
    }
    terms.array.host = &sum;
    *text = element_text(&terms.array, 0);
    return SUCCESS;
}

static outcome store_sum(market_reader *reader, const market_entry *first, const market_entry *end)
{
    short_text sums[2];
    for (size_t part = 0; part < part_count(reader); part++)
        TRY(sum_part(reader, first, end, part, &sums[part]));
    return store_entry(reader,
                       &(market_entry){first->row, first->column, {sums[0].chars, sums[1].chars}});
}

/* SciPy and MATLAB add up the entries at one place, but some programs keep the last. */
static outcome store_listed(market_reader *reader, const read_options *options)
{
    const market_entry *end = reader->listed + reader->entries, *repeat = NULL;
    for (const market_entry *entry = reader->listed, *next = entry; entry < end; entry = next) {
        while (next < end && next->row == entry->row && next->column == entry->column)
            next++;
        reader->line = entry->line;
        TRY(next == entry + 1 ? store_entry(reader, entry) : store_sum(reader, entry, next));
        if (next > entry + 1 && !repeat)
            repeat = entry;
    }
    if (repeat)
        remark(options,
               "added up the entries that are repeated, as SciPy does, such as lines %zu and %zu%s",
               repeat[0].line, repeat[1].line,
               repeat[0].moved == repeat[1].moved ? "" : ", which are mirror images");
    return SUCCESS;
}

static outcome read_coordinates(market_reader *reader, const read_options *options)
{
    reader->listed = calloc((size_t)reader->entries + 1, sizeof *reader->listed);
    if (!reader->listed)
        return out_of_memory();
    for (int64_t i = 0; i < reader->entries; i++) {
        TRY(next_entry(reader, i, &reader->listed[i]));
        TRY(take_coordinates(reader, &reader->listed[i]));
    }
    TRY(check_ends(reader));
    qsort(reader->listed, (size_t)reader->entries, sizeof *reader->listed, compare_entries);
    return store_listed(reader, options);
}

/* Integers are read as 64 bits, which they keep only if one needs them. */
static void narrow_integers(vkmat_view *array)
{
    vkmat_view narrow;
    if (array_convert(array, array->type == VKMAT_I64 ? VKMAT_I32 : VKMAT_U32, &narrow) != SUCCESS)
        return;
    array_release(array);
    *array = narrow;
}

static outcome read_matrix(market_reader *reader, const read_options *options)
{
    TRY(read_banner(reader));
    TRY(read_sizes(reader, options));
    TRY(reader->coordinate ? read_coordinates(reader, options) : read_array(reader));
    number_remark(&reader->numbers, options);
    if (holds_integers(reader) && !options->type)
        narrow_integers(&reader->array);
    return SUCCESS;
}

outcome matrix_market_read(char *text, const read_options *options, vkmat_view *array)
{
    market_reader reader = {0};
    reader.rest = text;
    outcome result = read_matrix(&reader, options);
    free(reader.listed);
    *array = reader.array;
    return result == SUCCESS ? SUCCESS
                             : fail(result, "line %zu: %s", reader.line, failure_message());
}

static const char *field_name(vkmat_type type)
{
    if (type_is_complex(type))
        return "complex";
    if (vkmat_type_is_float(type))
        return "real";
    return type == VKMAT_U64 ? "unsigned-integer" : "integer";
}

outcome matrix_market_write(byte_sink *sink, const write_job *job)
{
    const vkmat_view *array = &job->array;
    int64_t rows = array->rank > 0 ? array->shape[0] : 1;
    int64_t columns = array->rank > 1 ? array->shape[1] : 1;
    int64_t width = type_is_complex(array->type) ? 2 : 1;
    vkmat_view parts = array_parts(array);
    short_text banner;
    snprintf(banner.chars, sizeof banner.chars,
             "%%%%MatrixMarket matrix array %s general\n%" PRId64 " %" PRId64 "\n",
             field_name(array->type), rows, columns);
    sink_text(sink, banner.chars);
    for (int64_t i = 0; i < rows * columns && !sink->failed; i++) {
        show_count("writing", (uint64_t)i, (uint64_t)(rows * columns));
        for (int64_t part = 0; part < width; part++) {
            sink_text(sink, element_text(&parts,
                                         (uint64_t)((i % rows * columns + i / rows) * width + part))
                                .chars);
            sink_text(sink, part + 1 < width ? " " : "\n");
        }
    }
    return SUCCESS;
}
