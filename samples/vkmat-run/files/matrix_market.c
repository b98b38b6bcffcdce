/* Matrix Market: a banner, comments, a line of sizes, and one entry a line. */
#include "formats.h"
#include "number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORDS = 5 };
typedef enum market_field { REAL, DOUBLE, INTEGER, UNSIGNED, PATTERN } market_field;
typedef enum market_symmetry { GENERAL, SYMMETRIC, HERMITIAN, SKEW } market_symmetry;

typedef struct market_reader {
    char *rest;
    size_t line;
    char *words[MOST_WORDS];
    size_t word_count; /* may be more than were kept */
    bool coordinate;
    market_field field;
    market_symmetry symmetry;
    int64_t rows, columns, entries;
    int64_t row, column; /* of the next entry of an array */
    number_reader numbers;
    vkmat_view seen; /* which elements the coordinates have named */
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
    static const char *const fields[] = {"real",    "double", "integer", "unsigned-integer",
                                         "pattern", NULL};
    static const char *const symmetries[] = {"general", "symmetric", "hermitian", "skew-symmetric",
                                             NULL};
    char **words = reader->words;
    if (!next_words(reader, true) || reader->word_count != 5 ||
        !equals_folded(words[0], MATRIX_MARKET_MAGIC) || !equals_folded(words[1], "matrix"))
        return bad_input("expected a banner such as '%%%%MatrixMarket matrix array real general'");
    int layout = find_word(words[2], layouts);
    int kind = find_word(words[3], fields);
    int mirror = find_word(words[4], symmetries);
    if (layout < 0)
        return bad_input("the format is '%.40s', not array or coordinate", words[2]);
    if (kind < 0 || (kind == PATTERN && !layout))
        return bad_input("the field is '%.40s', not real, integer, or pattern with coordinates",
                         words[3]);
    if (mirror < 0)
        return bad_input("the symmetry is '%.40s', not general, symmetric or skew-symmetric",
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
    bool integers = reader->field == INTEGER || reader->field == UNSIGNED;
    vkmat_type own = !integers ? VKMAT_F32 : reader->field == INTEGER ? VKMAT_I32 : VKMAT_U32;
    vkmat_view like = {.type = options->type ? options->type : own,
                       .rank = 2,
                       .shape = {reader->rows, reader->columns}};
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
    reader->numbers = (number_reader){.round = options->round, .exact_integers = integers};
    reader->row = reader->symmetry == SKEW;
    TRY(array_allocate(&like, &reader->numbers.array));
    like.type = VKMAT_U4;
    return reader->coordinate ? array_allocate(&like, &reader->seen) : SUCCESS;
}

static outcome store_element(market_reader *reader, int64_t row, int64_t column, const char *value,
                             bool negate)
{
    uint64_t index = (uint64_t)(row * reader->columns + column);
    if (reader->coordinate) {
        /* Some programs add such entries up and others keep the last. */
        if (array_bits(&reader->seen, index))
            return bad_input("row %" PRId64 ", column %" PRId64 " is given twice%s", row + 1,
                             column + 1,
                             reader->symmetry == GENERAL ? "" : ", counting its mirror image");
        array_set_bits(&reader->seen, index, 1);
    }
    return number_store(&reader->numbers, value, negate, index);
}

static outcome store_entry(market_reader *reader, int64_t row, int64_t column, const char *value)
{
    TRY(store_element(reader, row, column, value, false));
    double stored = array_value(&reader->numbers.array, (uint64_t)(row * reader->columns + column));
    if (reader->symmetry == SKEW && row == column && stored != 0)
        return bad_input("a skew-symmetric matrix has only zeros on its diagonal");
    if (reader->symmetry == GENERAL || row == column)
        return SUCCESS;
    /* NOLINTNEXTLINE(readability-suspicious-call-argument): the mirror image */
    return store_element(reader, column, row, value, reader->symmetry == SKEW);
}

static outcome read_coordinate_entry(market_reader *reader)
{
    int64_t row = 0;
    int64_t column = 0;
    TRY(parse_whole(reader->words[0], "a row", &row));
    TRY(parse_whole(reader->words[1], "a column", &column));
    if (row < 1 || row > reader->rows || column < 1 || column > reader->columns)
        return bad_input("row %" PRId64 ", column %" PRId64 " is outside the %s matrix, counting "
                         "from 1",
                         row, column, shape_text(&reader->seen).chars);
    return store_entry(reader, row - 1, column - 1,
                       reader->field == PATTERN ? "1" : reader->words[2]);
}

/* An array runs down its columns; a symmetric one only through its lower triangle. */
static outcome read_array_entry(market_reader *reader)
{
    TRY(store_entry(reader, reader->row, reader->column, reader->words[0]));
    if (++reader->row == reader->rows) {
        reader->column++;
        reader->row = reader->symmetry == GENERAL ? 0 : reader->column + (reader->symmetry == SKEW);
    }
    return SUCCESS;
}

static outcome read_matrix(market_reader *reader, const read_options *options)
{
    TRY(read_banner(reader));
    TRY(read_sizes(reader, options));
    size_t words = !reader->coordinate ? 1 : reader->field == PATTERN ? 2 : 3;
    for (int64_t i = 0; i < reader->entries; i++) {
        show_count("reading", (uint64_t)i, (uint64_t)reader->entries);
        if (!next_words(reader, false))
            return bad_input("truncated: it ends after %" PRId64 " of %" PRId64 " entries", i,
                             reader->entries);
        if (reader->word_count != words)
            return bad_input("expected %zu numbers, found %zu", words, reader->word_count);
        TRY(reader->coordinate ? read_coordinate_entry(reader) : read_array_entry(reader));
    }
    if (next_words(reader, false))
        return bad_input("there are more than the %" PRId64 " entries that the sizes call for",
                         reader->entries);
    number_remark(&reader->numbers, options);
    return SUCCESS;
}

outcome matrix_market_read(char *text, const read_options *options, vkmat_view *array)
{
    market_reader reader = {0};
    reader.rest = text;
    outcome result = read_matrix(&reader, options);
    array_release(&reader.seen);
    *array = reader.numbers.array;
    return result == SUCCESS ? SUCCESS
                             : fail(result, "line %zu: %s", reader.line, failure_message());
}

outcome matrix_market_write(FILE *file, const void *context)
{
    const vkmat_view *array = &((const write_job *)context)->array;
    int64_t rows = array->rank > 0 ? array->shape[0] : 1;
    int64_t columns = array->rank > 1 ? array->shape[1] : 1;
    const char *integers = array->type == VKMAT_U64 ? "unsigned-integer" : "integer";
    fprintf(file, "%%%%MatrixMarket matrix array %s general\n%" PRId64 " %" PRId64 "\n",
            vkmat_type_is_float(array->type) ? "real" : integers, rows, columns);
    for (int64_t i = 0; i < rows * columns && !ferror(file); i++) {
        show_count("writing", (uint64_t)i, (uint64_t)(rows * columns));
        fprintf(file, "%s\n", element_text(array, (uint64_t)(i % rows * columns + i / rows)).chars);
    }
    return SUCCESS;
}
