/* Arithmetic and comparisons, against the host's. */
#include "builder/suites.h"
#include "tensor/type.h"

#include <inttypes.h>
#include <math.h>

static const vkmat_type float_types[] = {VKMAT_F16, VKMAT_F32, VKMAT_F64};

static uint64_t wrap(vkmat_type type, uint64_t x)
{
    return x & UINT64_MAX >> (64 - vkmat_type_bits(type));
}

static int64_t as_signed(vkmat_type type, uint64_t x)
{
    uint64_t sign = UINT64_C(1) << (vkmat_type_bits(type) - 1);
    return (int64_t)((wrap(type, x) ^ sign) - sign);
}

bool kind_takes(vkmat_rmw kind, vkmat_type type)
{
    bool on_floats = kind == VKMAT_RMW_ADDF || kind == VKMAT_RMW_MULF ||
                     kind == VKMAT_RMW_MAXIMUMF || kind == VKMAT_RMW_MAXNUMF ||
                     kind == VKMAT_RMW_MINIMUMF || kind == VKMAT_RMW_MINNUMF;
    return kind == VKMAT_RMW_ASSIGN || on_floats == vkmat_type_is_float(type);
}

static uint64_t combine_floats(vkmat_rmw kind, vkmat_type type, uint64_t x_bits, uint64_t y_bits)
{
    double x = number_of(type, x_bits);
    double y = number_of(type, y_bits);
    if (kind == VKMAT_RMW_ADDF || kind == VKMAT_RMW_MULF)
        return bits_of(type, kind == VKMAT_RMW_ADDF ? x + y : x * y);
    if (isnan(x) || isnan(y)) {
        bool nan_wins = kind == VKMAT_RMW_MAXIMUMF || kind == VKMAT_RMW_MINIMUMF;
        return (bool)isnan(x) == nan_wins ? x_bits : y_bits;
    }
    bool less = x < y || (x == y && signbit(x));
    return less == (kind == VKMAT_RMW_MINIMUMF || kind == VKMAT_RMW_MINNUMF) ? x_bits : y_bits;
}

uint64_t combine_on_host(vkmat_rmw kind, vkmat_type type, uint64_t x, uint64_t y)
{
    if (vkmat_type_is_float(type) && kind != VKMAT_RMW_ASSIGN)
        return combine_floats(kind, type, x, y);
    bool less = as_signed(type, x) < as_signed(type, y);
    const uint64_t results[] = {[VKMAT_RMW_ADDI] = x + y,         [VKMAT_RMW_ANDI] = x & y,
                                [VKMAT_RMW_ASSIGN] = y,           [VKMAT_RMW_MAXS] = less ? y : x,
                                [VKMAT_RMW_MAXU] = x < y ? y : x, [VKMAT_RMW_MINS] = less ? x : y,
                                [VKMAT_RMW_MINU] = x < y ? x : y, [VKMAT_RMW_MULI] = x * y,
                                [VKMAT_RMW_ORI] = x | y,          [VKMAT_RMW_XORI] = x ^ y};
    return wrap(type, results[kind]);
}

/* Checks a row's columns in the order in which they were written. */
typedef struct cursor {
    const sheet *s;
    vkmat_type type;
    uint32_t row, column;
} cursor;

static void expect_next(cursor *at, const char *what, uint64_t wanted)
{
    uint64_t got = sheet_result(at->s, at->column, at->row);
    if (!same_number(at->type, got, wanted))
        fail_msg("%s (column %u) of %s 0x%" PRIx64 " and 0x%" PRIx64 ": 0x%" PRIx64
                 ", not 0x%" PRIx64,
                 what, at->column, vkmat_type_name(at->type), *sheet_operand(at->s, 0, at->row),
                 *sheet_operand(at->s, 1, at->row), got, wanted);
    at->column++;
}

static void write_combinations(sheet *s, vkmat_type type, vkmat_value x, vkmat_value y)
{
    for (vkmat_rmw kind = 0; kind <= VKMAT_RMW_XORI; kind++) {
        if (kind_takes(kind, type) && kind != VKMAT_RMW_ADDF && kind != VKMAT_RMW_MULF)
            sheet_write(s, vkmat_ir_combine(s->b, kind, x, y));
    }
}

static void expect_combinations(cursor *at, uint64_t x, uint64_t y)
{
    for (vkmat_rmw kind = 0; kind <= VKMAT_RMW_XORI; kind++) {
        if (kind_takes(kind, at->type) && kind != VKMAT_RMW_ADDF && kind != VKMAT_RMW_MULF)
            expect_next(at, "combine", combine_on_host(kind, at->type, x, y));
    }
}

enum { SPECIALS = 24 };

static uint64_t special_float(vkmat_type type, uint32_t index)
{
    uint64_t infinity = bits_of(type, INFINITY);
    uint64_t normal = UINT64_C(1) << vm_type(type)->mantissa_bits;
    uint64_t one = bits_of(type, 1);
    const uint64_t sizes[SPECIALS / 2] = {
        0,   1,       2,        normal - 1,   normal,       normal + 1,
        one, one + 1, infinity, infinity - 1, infinity + 1, bits_of(type, NAN)};
    return sizes[index / 2] | (index % 2 ? bits_of(type, -0.0) : 0);
}

static void expect_comparisons(cursor *at, double x, double y)
{
    bool unordered = isnan(x) || isnan(y);
    const bool ordered[] = {false, x == y, x > y,          x >= y,
                            x < y, x <= y, x < y || x > y, !unordered};
    for (size_t i = 0; i < COUNT(ordered); i++)
        expect_next(at, "ordered cmpf", ordered[i]);
    for (size_t i = 1; i < COUNT(ordered) - 1; i++)
        expect_next(at, "unordered cmpf", ordered[i] || unordered);
    expect_next(at, "uno", unordered);
    expect_next(at, "true", true);
    expect_next(at, "is_nan", isnan(x) != 0);
    expect_next(at, "is_inf", isinf(x) != 0);
}

static void check_special_floats(const runner *r, vkmat_type type)
{
    sheet s = start_sheet(r, SPECIALS * SPECIALS, type == VKMAT_F32 ? 2 : 1);
    for (uint32_t row = 0; row < s.rows; row++) {
        *sheet_operand(&s, 0, row) = special_float(type, row / SPECIALS);
        *sheet_operand(&s, 1, row) = special_float(type, row % SPECIALS);
    }
    vkmat_value x = sheet_read(&s, 0, type);
    vkmat_value y = sheet_read(&s, 1, type);
    for (vkmat_cmpf predicate = 0; predicate <= VKMAT_CMPF_TRUE; predicate++)
        sheet_write(&s, vkmat_ir_cmpf(s.b, predicate, x, y));
    sheet_write(&s, vkmat_ir_unary(s.b, VKMAT_IR_IS_NAN, x));
    sheet_write(&s, vkmat_ir_unary(s.b, VKMAT_IR_IS_INF, x));
    write_combinations(&s, type, x, y);
    sheet_write(&s, vkmat_ir_math(s.b, "fmin", (vkmat_value[]){x, y}, 2));
    sheet_write(&s, vkmat_ir_math(s.b, "fmax", (vkmat_value[]){x, y}, 2));
    run_sheet(&s);
    for (uint32_t row = 0; row < s.rows; row++) {
        cursor at = {&s, type, row};
        uint64_t left = *sheet_operand(&s, 0, row);
        uint64_t right = *sheet_operand(&s, 1, row);
        expect_comparisons(&at, number_of(type, left), number_of(type, right));
        expect_combinations(&at, left, right);
        expect_next(&at, "fmin", combine_on_host(VKMAT_RMW_MINNUMF, type, left, right));
        expect_next(&at, "fmax", combine_on_host(VKMAT_RMW_MAXNUMF, type, left, right));
    }
    release_sheet(&s);
}

void comparisons_and_extrema_see_special_values(void **state)
{
    const runner *r = *state;
    for (size_t i = 0; i < COUNT(float_types); i++) {
        if (r->has_type[float_types[i]])
            check_special_floats(r, float_types[i]);
    }
}

/* The third operand is a shift amount. Every division is defined. */
static void fill_integers(sheet *s, vkmat_type type)
{
    uint64_t seed = type;
    uint64_t sign = UINT64_C(1) << (vkmat_type_bits(type) - 1);
    const uint64_t edges[] = {1, 7, sign - 1, sign, sign + 1, (uint64_t)-7, (uint64_t)-2, 0};
    for (uint32_t row = 0; row < s->rows; row++) {
        uint64_t x = wrap(type, row < 64 ? edges[row / 8] : random_bits(&seed));
        uint64_t y = wrap(type, row < 64 ? edges[row % 8] : random_bits(&seed) >> row % 64);
        *sheet_operand(s, 0, row) = x;
        *sheet_operand(s, 1, row) = y == 0 || (x == sign && as_signed(type, y) == -1) ? 3 : y;
        *sheet_operand(s, 2, row) = row % vkmat_type_bits(type);
    }
}

static void expect_integers(cursor *at, uint64_t x, uint64_t y, uint64_t shift)
{
    int64_t sx = as_signed(at->type, x);
    int64_t sy = as_signed(at->type, y);
    uint64_t ones = 0;
    for (uint64_t rest = x; rest; rest >>= 1)
        ones += rest & 1;
    const uint64_t results[] = {0 - x,
                                ~x,
                                ones,
                                x + y,
                                x - y,
                                x * y,
                                (uint64_t)(sx / sy),
                                x / y,
                                (uint64_t)(sx % sy),
                                x % y,
                                x & y,
                                x | y,
                                x ^ y,
                                x << shift,
                                sx < 0 ? ~(~(uint64_t)sx >> shift) : x >> shift,
                                x >> shift,
                                x * y + x,
                                x < y ? y : x};
    const bool comparisons[] = {
        x == y, x != y, sx<sy, sx <= sy, sx> sy, sx >= sy, x<y, x <= y, x> y, x >= y};
    for (size_t i = 0; i < COUNT(results); i++)
        expect_next(at, "arithmetic", wrap(at->type, results[i]));
    for (size_t i = 0; i < COUNT(comparisons); i++)
        expect_next(at, "cmpi", comparisons[i]);
    expect_combinations(at, x, y);
}

/* The two operands differ in signedness, which must change nothing. */
static void check_integers(const runner *r, vkmat_type type, vkmat_type other, uint32_t width)
{
    sheet s = start_sheet(r, 256, width);
    fill_integers(&s, type);
    vkmat_value x = sheet_read(&s, 0, type);
    vkmat_value y = sheet_read(&s, 1, other);
    vkmat_value shift = sheet_read(&s, 2, VKMAT_U32);
    for (vkmat_ir_unary_op op = 0; op <= VKMAT_IR_BIT_COUNT; op++)
        sheet_write(&s, vkmat_ir_unary(s.b, op, x));
    for (vkmat_ir_binary_op op = 0; op <= VKMAT_IR_SHRU; op++) {
        if (op != VKMAT_IR_DIVF && op != VKMAT_IR_REMF)
            sheet_write(&s, vkmat_ir_binary(s.b, op, x, op >= VKMAT_IR_SHL ? shift : y));
    }
    sheet_write(&s, vkmat_ir_fma(s.b, x, y, x));
    sheet_write(&s, vkmat_ir_select(s.b, vkmat_ir_cmpi(s.b, VKMAT_CMPI_ULT, x, y), y, x));
    for (vkmat_cmpi predicate = 0; predicate <= VKMAT_CMPI_UGE; predicate++)
        sheet_write(&s, vkmat_ir_cmpi(s.b, predicate, x, y));
    write_combinations(&s, type, x, y);
    run_sheet(&s);
    for (uint32_t row = 0; row < s.rows; row++)
        expect_integers(&(cursor){&s, type, row}, *sheet_operand(&s, 0, row),
                        *sheet_operand(&s, 1, row), *sheet_operand(&s, 2, row));
    release_sheet(&s);
}

void integer_arithmetic_wraps_at_every_width(void **state)
{
    static const vkmat_type pairs[][2] = {{VKMAT_I32, VKMAT_U32},
                                          {VKMAT_U64, VKMAT_I64},
                                          {VKMAT_U16, VKMAT_I16},
                                          {VKMAT_I8, VKMAT_U8}};
    const runner *r = *state;
    for (size_t i = 0; i < COUNT(pairs); i++) {
        if (r->has_type[pairs[i][0]])
            check_integers(r, pairs[i][0], pairs[i][1], i == 0 ? 2 : 1);
    }
}

/* Operands on which every operation is exact, apart from a sum that absorbs the smaller term. */
static void check_floats(const runner *r, vkmat_type type)
{
    static const vkmat_ir_binary_op ops[] = {VKMAT_IR_ADD, VKMAT_IR_SUB, VKMAT_IR_MUL,
                                             VKMAT_IR_DIVF, VKMAT_IR_REMF};
    sheet s = start_sheet(r, 64, 1);
    double huge = ldexp(1, (int)vm_type(type)->mantissa_bits + 5);
    for (uint32_t row = 0; row < s.rows; row++) {
        *sheet_operand(&s, 0, row) = bits_of(type, (row - 31.5) / 8);
        *sheet_operand(&s, 1, row) = bits_of(type, ldexp(row % 2 ? 1 : -1, (int)row % 3));
        *sheet_operand(&s, 2, row) = bits_of(type, huge);
    }
    vkmat_value x = sheet_read(&s, 0, type);
    vkmat_value y = sheet_read(&s, 1, type);
    vkmat_value z = sheet_read(&s, 2, type);
    for (size_t i = 0; i < COUNT(ops); i++)
        sheet_write(&s, vkmat_ir_binary(s.b, ops[i], x, y));
    sheet_write(&s, vkmat_ir_unary(s.b, VKMAT_IR_NEG, x));
    sheet_write(&s, vkmat_ir_fma(s.b, x, y, x));
    sheet_write(&s,
                vkmat_ir_binary(s.b, VKMAT_IR_SUB, vkmat_ir_binary(s.b, VKMAT_IR_ADD, z, x), z));
    run_sheet(&s);
    for (uint32_t row = 0; row < s.rows; row++) {
        double p = number_of(type, *sheet_operand(&s, 0, row));
        double q = number_of(type, *sheet_operand(&s, 1, row));
        const double results[] = {p + q, p - q, p * q, p / q, fmod(p, q), -p, p * q + p, 0};
        cursor at = {&s, type, row};
        for (size_t i = 0; i < COUNT(results); i++)
            expect_next(&at, "arithmetic", bits_of(type, results[i]));
    }
    release_sheet(&s);
}

void float_arithmetic_matches_the_host(void **state)
{
    const runner *r = *state;
    for (size_t i = 0; i < COUNT(float_types); i++) {
        if (r->has_type[float_types[i]])
            check_floats(r, float_types[i]);
    }
}

void packed_dot_products_follow_each_signedness(void **state)
{
    static const vkmat_type types[] = {VKMAT_I8, VKMAT_U8};
    sheet s = start_sheet(*state, 256, 1);
    uint64_t seed = 1;
    for (uint32_t i = 0; i < 2 * s.rows; i++)
        *sheet_operand(&s, i % 2, i / 2) = i < 2 ? 0x80808080 : (uint32_t)random_bits(&seed);
    vkmat_value x = sheet_read(&s, 0, VKMAT_U32);
    vkmat_value y = sheet_read(&s, 1, VKMAT_I32);
    for (int pair = 0; pair < 4; pair++)
        sheet_write(&s, vkmat_ir_dot_packed(s.b, x, types[pair / 2], y, types[pair % 2]));
    run_sheet(&s);
    for (uint32_t row = 0; row < s.rows; row++) {
        cursor at = {&s, VKMAT_I32, row};
        for (int pair = 0; pair < 4; pair++) {
            double sum = 0;
            for (int bit = 0; bit < 32; bit += 8)
                sum += number_of(types[pair / 2], *sheet_operand(&s, 0, row) >> bit) *
                       number_of(types[pair % 2], *sheet_operand(&s, 1, row) >> bit);
            expect_next(&at, "dot_packed", bits_of(VKMAT_I32, sum));
        }
    }
    release_sheet(&s);
}
