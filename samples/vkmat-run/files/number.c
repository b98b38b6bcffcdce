#include "number.h"

#include "formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* The exact decimal expansion of any double is shorter. */
enum { LARGEST_EXPONENT = 100000 };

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

static bool is_real_number(const char *text)
{
    decimal_number number;
    return parse_decimal(text, &number) || is_nonfinite(text);
}

bool split_complex(const char *text, complex_text *number)
{
    size_t length = strlen(text);
    if (*text == '(' && text[length - 1] == ')') {
        text++;
        length -= 2;
    }
    if (length < 2 || length > LONGEST_NUMBER || !strchr("ij", text[--length]))
        return false;
    size_t sign = length - 1;
    while (sign && (!strchr("+-", text[sign]) || strchr("eEdD", text[sign - 1])))
        sign--;
    snprintf(number->parts[0], sizeof number->parts[0], "%.*s", sign ? (int)sign : 1,
             sign ? text : "0");
    snprintf(number->parts[1], sizeof number->parts[1], "%.*s", (int)(length - sign), text + sign);
    return is_real_number(number->parts[0]) && is_real_number(number->parts[1]);
}

bool is_complex_number(const char *text)
{
    complex_text number;
    return split_complex(text, &number);
}

bool is_number(const char *text)
{
    return is_real_number(text) || is_complex_number(text);
}

bool is_truth_value(const char *text)
{
    return equals_folded(text, "true") || equals_folded(text, "false");
}

outcome number_type(const read_options *options, vkmat_type own, vkmat_type *type)
{
    *type = options->type ? options->type : own;
    if (!type_is_complex(own) || type_is_complex(*type))
        return SUCCESS;
    if (options->round)
        return bad_input("it is complex, and %s is not; ask for c64 or c128",
                         vkmat_type_name(*type));
    *type = *type == VKMAT_F64 ? VKMAT_C128 : VKMAT_C64;
    return SUCCESS;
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
    return bad_input("%.40s is beyond the range of %s%s", text, vkmat_type_name(type),
                     type == VKMAT_F32 ? "; ask for a wider type with --type" : "");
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
    /* e8m0 takes only exact values, and is written with the digits of f32. */
    bool as_f32 = array->type == VKMAT_F32 || array->type == VKMAT_E8M0;
    double value = as_f32 ? strtof(spelled, NULL) : strtod(spelled, NULL);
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

static bool is_zero(const decimal_number *number)
{
    return strspn(number->whole, "0") == number->whole_digits &&
           strspn(number->fraction, "0") == number->fraction_digits;
}

static outcome note_rounding(number_reader *reader, const char *text, const decimal_number *number,
                             double stored)
{
    uint64_t magnitude = 0;
    bool exact = false;
    if (stored == 0 && !reader->vanished.chars[0] && !is_zero(number))
        snprintf(reader->vanished.chars, sizeof reader->vanished.chars, "%.40s", text);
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

static outcome store_real(number_reader *reader, const char *text, bool negate, uint64_t index)
{
    const vkmat_view *array = &reader->array;
    if (array->type == VKMAT_BOOL && is_truth_value(text))
        text = equals_folded(text, "true") ? "1" : "0";
    decimal_number number;
    bool finite = parse_decimal(text, &number);
    if (!finite && !is_nonfinite(text))
        return bad_input("'%.40s' is not a %snumber", text, is_complex_number(text) ? "real " : "");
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

outcome number_store(number_reader *reader, const char *text, bool negate, uint64_t index)
{
    if (!type_is_complex(reader->array.type))
        return store_real(reader, text, negate, index);
    complex_text number;
    bool has_parts = split_complex(text, &number);
    const vkmat_view whole = reader->array;
    reader->array = array_parts(&whole);
    outcome result = store_real(reader, has_parts ? number.parts[0] : text, negate, 2 * index);
    if (result == SUCCESS)
        result = store_real(reader, has_parts ? number.parts[1] : "0", negate, 2 * index + 1);
    reader->array = whole;
    return result;
}

void number_remark(const number_reader *reader, const read_options *options)
{
    if (reader->vanished.chars[0])
        remark(options,
               "%s is too small for %s, and underflows to 0; ask for a wider type to keep it",
               reader->vanished.chars, vkmat_type_name(reader->array.type));
    if (reader->rounded_integer.chars[0])
        remark(options, "read as %s, which rounds %s; ask for another type to keep it",
               vkmat_type_name(reader->array.type), reader->rounded_integer.chars);
}
