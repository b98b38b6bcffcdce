#include "number.h"

#include "formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* The exact decimal expansion of any double is shorter. */
enum { LONGEST_NUMBER = 1200, LARGEST_EXPONENT = 100000 };

typedef struct decimal_number {
    const char *whole, *fraction;
    size_t whole_digits, fraction_digits;
    long exponent;
    bool negative;
    bool is_plain; /* digits alone */
} decimal_number;

static bool parse_decimal(const char *text, decimal_number *number)
{
    *number = (decimal_number){.negative = *text == '-'};
    text += *text == '-' || *text == '+';
    number->whole = text;
    number->whole_digits = strspn(text, DIGITS);
    text += number->whole_digits;
    number->is_plain = !*text;
    text += *text == '.';
    number->fraction = text;
    number->fraction_digits = strspn(text, DIGITS);
    text += number->fraction_digits;
    if (number->whole_digits + number->fraction_digits == 0)
        return false;
    if (!*text)
        return true;
    const char *digits = text + 1 + (text[1] == '-' || text[1] == '+');
    if (!strchr("eEdD", *text) || !*digits || digits[strspn(digits, DIGITS)]) /* D is Fortran's */
        return false;
    long exponent = strtol(digits, NULL, 10);
    exponent = exponent < LARGEST_EXPONENT ? exponent : LARGEST_EXPONENT;
    number->exponent = text[1] == '-' ? -exponent : exponent;
    return true;
}

static bool is_nonfinite(const char *text)
{
    text += *text == '-' || *text == '+';
    return equals_folded(text, "nan") || equals_folded(text, "inf") ||
           equals_folded(text, "infinity");
}

bool is_number(const char *text)
{
    decimal_number number;
    return parse_decimal(text, &number) || is_nonfinite(text);
}

static unsigned digit_at(const decimal_number *number, long position)
{
    size_t at = (size_t)position;
    if (position < 0 || at >= number->whole_digits + number->fraction_digits)
        return 0;
    return (unsigned)(at < number->whole_digits ? number->whole[at]
                                                : number->fraction[at - number->whole_digits]) -
           '0';
}

/* The magnitude rounded to the nearest even integer. False if it needs more than 64 bits. */
static bool round_magnitude(const decimal_number *number, uint64_t *magnitude, bool *exact)
{
    long point = (long)number->whole_digits + number->exponent;
    long digits = (long)(number->whole_digits + number->fraction_digits);
    uint64_t value = 0;
    for (long i = 0; i < point && (value || i < digits); i++) {
        if (value > (UINT64_MAX - digit_at(number, i)) / 10)
            return false;
        value = value * 10 + digit_at(number, i);
    }
    unsigned tenths = digit_at(number, point);
    bool beyond = false;
    for (long i = point < 0 ? 0 : point + 1; i < digits; i++)
        beyond |= digit_at(number, i) != 0;
    bool up = tenths > 5 || (tenths == 5 && (beyond || value % 2));
    *exact = !tenths && !beyond;
    *magnitude = value + up;
    return !up || value != UINT64_MAX;
}

static outcome out_of_range(const char *text, vkmat_type type)
{
    return bad_input("%.40s is beyond the range of %s", text, vkmat_type_name(type));
}

static outcome store_integer(const number_reader *reader, const char *text,
                             const decimal_number *number, uint64_t index)
{
    vkmat_type type = reader->array.type;
    bool is_signed = type_is_signed_integer(type);
    uint64_t most = type == VKMAT_BOOL ? 1 : UINT64_MAX >> (64 - vkmat_type_bits(type) + is_signed);
    if (number->negative)
        most = is_signed ? most + 1 : 0;
    uint64_t magnitude = 0;
    bool exact = false;
    if (!round_magnitude(number, &magnitude, &exact) || magnitude > most)
        return out_of_range(text, type);
    if (!exact && !reader->round)
        return bad_input("%.40s is not a whole number, as %s needs", text, vkmat_type_name(type));
    array_set_bits(&reader->array, index, number->negative ? 0 - magnitude : magnitude);
    return SUCCESS;
}

static outcome store_float(const vkmat_view *array, const char *text, bool negate, uint64_t index)
{
    char spelled[LONGEST_NUMBER + 1];
    memcpy(spelled, text, strlen(text) + 1);
    char *fortran_exponent = strpbrk(spelled, "dD");
    if (fortran_exponent)
        *fortran_exponent = 'e';
    double value = array->type == VKMAT_F32 ? strtof(spelled, NULL) : strtod(spelled, NULL);
    value = negate && value != 0 ? -value : value;
    if (array->type == VKMAT_F32) {
        ((float *)array->host)[index] = (float)value;
    } else if (array->type == VKMAT_F64) {
        ((double *)array->host)[index] = value;
    } else {
        vkmat_view wide = vkmat_host_matrix(&value, VKMAT_F64, 1, 1);
        vkmat_view narrow = vkmat_host_matrix(array->host, array->type, 1, 1);
        narrow.offset = (int64_t)index;
        TRY_LIBRARY(vkmat_convert(&wide, &narrow));
    }
    return SUCCESS;
}

static outcome note_rounding(number_reader *reader, const char *text, const decimal_number *number,
                             double stored)
{
    uint64_t magnitude = 0;
    bool exact = false;
    if (!number->is_plain || reader->round || !round_magnitude(number, &magnitude, &exact) ||
        (fabs(stored) < 0x1p64 && (uint64_t)fabs(stored) == magnitude))
        return SUCCESS;
    if (reader->exact_integers)
        return bad_input("%s cannot hold the integer %.40s exactly; ask for another type",
                         vkmat_type_name(reader->array.type), text);
    if (!reader->rounded_integer.chars[0])
        snprintf(reader->rounded_integer.chars, sizeof reader->rounded_integer.chars, "%.40s",
                 text);
    return SUCCESS;
}

outcome number_store(number_reader *reader, const char *text, bool negate, uint64_t index)
{
    const vkmat_view *array = &reader->array;
    if (array->type == VKMAT_BOOL && (equals_folded(text, "true") || equals_folded(text, "false")))
        text = equals_folded(text, "true") ? "1" : "0";
    decimal_number number;
    bool finite = parse_decimal(text, &number);
    if (!finite && !is_nonfinite(text))
        return bad_input("'%.40s' is not a number", text);
    if (strlen(text) > LONGEST_NUMBER)
        return bad_input("the number is longer than %d characters", LONGEST_NUMBER);
    number.negative ^= negate;
    if (!vkmat_type_is_float(array->type))
        return finite ? store_integer(reader, text, &number, index)
                      : out_of_range(text, array->type);
    TRY(store_float(array, text, negate, index));
    if (!finite)
        return SUCCESS;
    double stored = array_value(array, index);
    return isfinite(stored) ? note_rounding(reader, text, &number, stored)
                            : out_of_range(text, array->type);
}

void number_remark(const number_reader *reader, const read_options *options)
{
    if (reader->rounded_integer.chars[0])
        remark(options, "read as %s, which rounds %s; ask for another type to keep it",
               vkmat_type_name(reader->array.type), reader->rounded_integer.chars);
}
