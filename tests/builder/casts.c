/* Conversions, against the reference's, which shares no code with the builder. */
#include "builder/suites.h"
#include "ref/number.h"
#include "tensor/type.h"

#include <inttypes.h>
#include <math.h>

enum { MODES = 5, WIDE_ROWS = 6144 };

typedef struct conversion {
    vkmat_type to;
    vkmat_rounding rounding;
    bool saturate;
} conversion;

typedef struct conversions {
    sheet s;
    vkmat_type from;
    vkmat_value x;
    conversion columns[2 * MODES * VM_TYPE_COUNT];
} conversions;

static void add_encoding(conversions *c, vkmat_type to, int mode, bool saturate)
{
    c->columns[c->s.columns] = (conversion){to, (vkmat_rounding)mode, saturate};
    sheet_write(&c->s, vkmat_ir_encode(c->s.b, c->x, to, (vkmat_rounding)mode, saturate));
}

static void add_cast(conversions *c, vkmat_type to, int mode)
{
    c->columns[c->s.columns] = (conversion){to, (vkmat_rounding)mode, false};
    sheet_write(&c->s, vkmat_ir_cast(c->s.b, c->x, to, (vkmat_rounding)mode));
}

static void check_conversions(conversions *c)
{
    run_sheet(&c->s);
    for (uint32_t column = 0; column < c->s.columns; column++) {
        conversion how = c->columns[column];
        for (uint32_t row = 0; row < c->s.rows; row++) {
            uint64_t x = *sheet_operand(&c->s, 0, row);
            uint64_t wanted = vm_ref_cast(c->from, x, how.to, how.rounding, how.saturate);
            uint64_t got = sheet_result(&c->s, column, row);
            if (!same_number(how.to, got, wanted))
                fail_msg("%s 0x%" PRIx64 " to %s, mode %d, saturate %d: 0x%" PRIx64
                         ", not 0x%" PRIx64,
                         vkmat_type_name(c->from), x, vkmat_type_name(how.to), how.rounding,
                         how.saturate, got, wanted);
        }
    }
    release_sheet(&c->s);
}

static void check_every_pattern(const runner *r, vkmat_type from)
{
    static const vkmat_type targets[] = {VKMAT_F16, VKMAT_BF16, VKMAT_E4M3, VKMAT_E5M2, VKMAT_I8};
    uint32_t bits = vkmat_type_bits(from);
    conversions c = {start_sheet(r, 1U << bits, 1), from};
    uint64_t seed = from;
    for (uint32_t row = 0; row < c.s.rows; row++)
        *sheet_operand(&c.s, 0, row) = (uint32_t)(random_bits(&seed) << bits) | row;
    c.x = vkmat_ir_decode(c.s.b, sheet_read(&c.s, 0, VKMAT_U32), from);
    add_cast(&c, vkmat_ir_type_of(c.s.b, c.x).element, 0);
    for (size_t i = 0; i < COUNT(targets) && bits == 16; i++) {
        for (int mode = 0; mode < MODES; mode++) {
            if (vkmat_type_is_float(from) || i < 2 || thorough())
                add_encoding(&c, targets[i], mode, false);
        }
    }
    check_conversions(&c);
}

void every_16_bit_input_converts_exactly(void **state)
{
    for (vkmat_type from = VKMAT_F64; from < VKMAT_BOOL; from++) {
        if (vkmat_type_bits(from) <= 16)
            check_every_pattern(*state, from);
    }
}

/* A value of a narrower type or the midpoint after it, exactly or one step to either side. Both
 * ends of the narrower range come up often. */
static uint64_t near_a_tie(uint64_t *seed, vkmat_type from)
{
    vkmat_type narrow = (vkmat_type)random_between(seed, VKMAT_F32, VKMAT_U4);
    const vm_type_info *info = vm_type(narrow);
    uint64_t largest = bits_of(narrow, vm_ref_largest(narrow));
    uint64_t near = (uint64_t)random_between(seed, 0, 3);
    const uint64_t patterns[] = {near, largest - near,
                                 (UINT64_C(1) << info->mantissa_bits) - near % 2,
                                 1 + random_bits(seed) % largest};
    uint64_t pattern = patterns[random_between(seed, 0, 3)];
    double value = number_of(narrow, pattern);
    double step = pattern ? value - number_of(narrow, pattern - 1) : number_of(narrow, 1);
    value += step * (double)random_between(seed, 0, 2) / 2;
    return bits_of(from, random_bits(seed) % 2 ? value : -value) +
           (uint64_t)random_between(seed, -1, 1);
}

/* A few bits with zeros or ones below them: a tie at some precision, whatever the type. */
static uint64_t run_of_bits(uint64_t *seed, uint32_t bits)
{
    uint64_t pattern = (random_bits(seed) | 1) << random_between(seed, 0, bits - 1);
    pattern = (pattern << (64 - bits) >> (64 - bits)) + (uint64_t)random_between(seed, -1, 1);
    return random_bits(seed) % 2 ? pattern : pattern >> random_between(seed, 0, bits - 1);
}

static conversions start_hard_cases(const runner *r, vkmat_type from, uint32_t width)
{
    conversions c = {start_sheet(r, thorough() ? 16 * WIDE_ROWS : WIDE_ROWS, width), from};
    uint32_t bits = vkmat_type_bits(from);
    uint64_t seed = from;
    for (uint32_t row = 0; row < c.s.rows; row++) {
        uint64_t x = row % 2 ? near_a_tie(&seed, from) : run_of_bits(&seed, bits);
        *sheet_operand(&c.s, 0, row) = x << (64 - bits) >> (64 - bits);
    }
    static const double specials[] = {0, -0.0, INFINITY, -INFINITY, NAN, 0x1p63, -0x1p63, 0x1p64};
    for (uint32_t i = 0; i < COUNT(specials); i++)
        *sheet_operand(&c.s, 0, i) = bits_of(from, specials[i]);
    c.x = sheet_read(&c.s, 0, from);
    return c;
}

void wide_inputs_round_once_in_every_mode(void **state)
{
    const runner *r = *state;
    for (vkmat_type from = VKMAT_F64; from < VKMAT_BOOL; from++) {
        if (vkmat_type_bits(from) < 32 || !r->has_type[from])
            continue;
        conversions c = start_hard_cases(r, from, 1);
        for (vkmat_type to = VKMAT_F64; to <= VKMAT_BOOL; to++) {
            bool rounds = vkmat_type_is_float(from) || vkmat_type_is_float(to);
            bool sampled = !thorough() && vkmat_type_bits(to) < 32 && from != VKMAT_F32;
            for (int mode = 0; mode < (rounds ? MODES : 1); mode++) {
                bool chosen = !rounds || (from + to) % MODES == (unsigned)mode;
                if (vkmat_type_bits(to) == 64 && r->has_type[to])
                    add_cast(&c, to, mode);
                if (vkmat_type_bits(to) <= 32 && (chosen || !sampled || !mode))
                    add_encoding(&c, to, mode, false);
                if (vkmat_type_bits(to) <= 32 && (chosen || thorough()))
                    add_encoding(&c, to, mode, true);
            }
        }
        check_conversions(&c);
    }
}

void casts_between_the_device_types_are_exact(void **state)
{
    const runner *r = *state;
    for (vkmat_type from = VKMAT_F64; from <= VKMAT_BOOL; from++) {
        if (!r->has_type[from])
            continue;
        conversions c = start_hard_cases(r, from, from % 3 == 0 ? 2 : 1);
        for (vkmat_type to = VKMAT_F64; to <= VKMAT_BOOL; to++) {
            for (int mode = 0; mode < (thorough() ? MODES : 1) && r->has_type[to]; mode++)
                add_cast(&c, to, mode);
        }
        check_conversions(&c);
    }
}
