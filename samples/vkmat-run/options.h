/* Options as tables, from which both the parser and --help are made. */
#ifndef RUN_OPTIONS_H
#define RUN_OPTIONS_H

#include "files/files.h"

#include <vkmat/ops.h>

enum { LIST_LIMIT = 256 };

typedef struct text_list {
    const char *items[LIST_LIMIT];
    size_t count;
} text_list;

typedef struct integer_list {
    int64_t items[LIST_LIMIT];
    size_t count;
    bool given;
} integer_list;

typedef struct optional_number {
    double value;
    bool given;
    bool rounded_integer; /* it was written as a whole number that f64 cannot hold */
} optional_number;

/* Stores `text` in `field`. The caller puts the option's name in front of a failure's message. */
typedef outcome option_parser(const char *text, void *field);

option_parser parse_flag;           /* bool */
option_parser parse_text;           /* const char * */
option_parser parse_texts;          /* text_list: the option may be repeated */
option_parser parse_number;         /* optional_number */
option_parser parse_unsigned;       /* uint64_t */
option_parser parse_bytes;          /* uint64_t, at least 1, from "4096", "64K", "2G" */
option_parser parse_count;          /* uint32_t, at least 1 */
option_parser parse_optional_count; /* optional_count, from 0 up */
option_parser parse_integer;        /* int32_t */
option_parser parse_integers;       /* integer_list, from "1,2,3" */
option_parser parse_type;           /* vkmat_type */

/* The position of `text` in `names`, which may have NULL gaps. A failure lists the names. */
outcome parse_choice(const char *text, const char *const *names, size_t count, int *choice);

/* A table ends with a zeroed row. */
typedef struct option_spec {
    const char *name;     /* without the dashes */
    const char *argument; /* its name in --help; NULL for a flag */
    option_parser *parse;
    size_t offset; /* of the field in the command's settings */
    const char *help;
    char letter; /* the short form, if any */
} option_spec;

/* The groups of shared options that a command takes. All take --json and --help. */
enum {
    TAKES_DEVICE = 1,      /* --device --spirv --disable --limit */
    TAKES_RUNNING = 2,     /* --subgroup-size --step-budget */
    TAKES_RESULTS = 4,     /* --check --rtol --atol --emit --repeat, and how operands are read */
    TAKES_OUTPUT = 8,      /* -o */
    TAKES_TUNING = 16,     /* --tuning-file */
    TAKES_STATISTICS = 32, /* --stats --listing */
    TAKES_EXPRESSION = 64, /* --expr */
};

typedef struct common_options {
    const char *device, *emit, *output, *tuning_file, *listing, *expression;
    text_list disable, limits;
    optional_number rtol, atol;
    uint64_t seed, step_budget, max_bytes;
    uint64_t memory_budget, work_budget; /* for the device; gemm sets them */
    int decimal;                         /* a decimal_mark */
    optional_count header_rows, label_columns;
    uint32_t spirv, subgroup_size;
    uint32_t repeat; /* 0 when not given */
    bool check, strict, stats, json, help;
} common_options;

#endif
