/* Numbers as text files spell them. */
#ifndef RUN_NUMBER_H
#define RUN_NUMBER_H

#include "files.h"

/* Digits with an optional sign, point and exponent, or a spelling of NaN or infinity; or a complex
 * number. */
bool is_number(const char *text);
/* True or false, in any case. */
bool is_truth_value(const char *text);
/* 1-2j, 1-2i or 2j, with or without brackets around it. */
bool is_complex_number(const char *text);

enum { LONGEST_NUMBER = 1200 };
typedef struct complex_text {
    char parts[2][LONGEST_NUMBER + 1];
} complex_text;
/* The same, and gives its real and imaginary parts. */
bool split_complex(const char *text, complex_text *number);

/* The type to read text as, whose own type is `own`. */
outcome number_type(const read_options *options, vkmat_type own, vkmat_type *type);

typedef struct number_reader {
    vkmat_view array;    /* row-major */
    bool round;          /* as in read_options */
    bool exact_integers; /* refuse an integer that a float type would round, unless `round` */
    short_text rounded_integer; /* the first that was rounded, if any */
    short_text vanished;        /* the first that became 0, if any */
} number_reader;

/* Stores the number, or its negative, as element `index`. An integer type gets it straight from the
 * digits. A value beyond the type's range is an error. */
outcome number_store(number_reader *reader, const char *text, bool negate, uint64_t index);
/* Tells the user if an integer lost digits in a float type that they did not choose, or if a
 * number became 0. */
void number_remark(const number_reader *reader, const read_options *options);

#endif
