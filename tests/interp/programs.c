#include "interp/programs.h"

typedef struct generator {
    vkmat_builder *b;
    uint64_t seed;
    bool subgroups;
    vkmat_value reals[PROGRAM_VARIABLES], words[PROGRAM_VARIABLES], shared, lane;
} generator;

static uint32_t below(generator *g, size_t count)
{
    return (uint32_t)(random_bits(&g->seed) % count);
}

static vkmat_value with(generator *g, vkmat_ir_binary_op op, vkmat_value x, uint32_t y)
{
    return vkmat_ir_binary(g->b, op, x, vkmat_ir_u32(g->b, y));
}

static vkmat_value word(generator *g, int depth);

/* Only integers steer, so that rounding cannot send the device another way. */
static vkmat_value condition(generator *g, int depth)
{
    vkmat_cmpi predicate = (vkmat_cmpi)below(g, VKMAT_CMPI_UGE + 1);
    vkmat_value x = word(g, depth);
    return vkmat_ir_cmpi(g->b, predicate, x, word(g, depth));
}

static vkmat_value word(generator *g, int depth)
{
    static const vkmat_ir_binary_op plain[] = {VKMAT_IR_ADD, VKMAT_IR_SUB, VKMAT_IR_MUL,
                                               VKMAT_IR_XOR, VKMAT_IR_OR,  VKMAT_IR_AND};
    static const vkmat_ir_binary_op by_small[] = {VKMAT_IR_SHL,  VKMAT_IR_SHRS, VKMAT_IR_SHRU,
                                                  VKMAT_IR_DIVU, VKMAT_IR_DIVS, VKMAT_IR_REMU,
                                                  VKMAT_IR_REMS};
    static const vkmat_rmw extrema[] = {VKMAT_RMW_MINS, VKMAT_RMW_MAXS, VKMAT_RMW_MINU,
                                        VKMAT_RMW_MAXU};
    if (depth == 0)
        return below(g, 6) ? vkmat_ir_load(g->b, g->words[below(g, PROGRAM_VARIABLES)])
                           : vkmat_ir_u32(g->b, (uint32_t)random_bits(&g->seed));
    vkmat_value x = word(g, depth - 1), y = word(g, depth - 1);
    switch (below(g, 7)) {
    case 0:
        y = with(g, VKMAT_IR_OR, with(g, VKMAT_IR_AND, y, 31), 1);
        return vkmat_ir_binary(g->b, by_small[below(g, COUNT(by_small))], x, y);
    case 1:
        return vkmat_ir_combine(g->b, extrema[below(g, COUNT(extrema))], x, y);
    case 2:
        return vkmat_ir_select(g->b, condition(g, 0), x, y);
    case 3:
        return vkmat_ir_binary(g->b, VKMAT_IR_ADD, x, vkmat_ir_unary(g->b, below(g, 3), y));
    default:
        return vkmat_ir_binary(g->b, plain[below(g, COUNT(plain))], x, y);
    }
}

static vkmat_value constant(generator *g, double value)
{
    return vkmat_ir_float(g->b, vkmat_ir_scalar(VKMAT_F32), value);
}

static vkmat_value matrix_element(generator *g, vkmat_value x, vkmat_value y)
{
    vkmat_ir_type pair = vkmat_ir_vector(VKMAT_F32, 2);
    vkmat_value u = vkmat_ir_compose(g->b, pair, (vkmat_value[]){x, y}, 2);
    vkmat_value v = vkmat_ir_compose(g->b, pair, (vkmat_value[]){y, constant(g, 0.3)}, 2);
    vkmat_value m = vkmat_ir_transpose(g->b, vkmat_ir_outer_product(g->b, u, v));
    return vkmat_ir_extract(g->b, vkmat_ir_matrix_times_vector(g->b, m, v), below(g, 2));
}

static vkmat_value real(generator *g, int depth)
{
    static const char *const functions[] = {"sin", "cos", "tanh", "atan", "abs"};
    if (depth == 0)
        return vkmat_ir_load(g->b, g->reals[below(g, PROGRAM_VARIABLES)]);
    vkmat_value x = real(g, depth - 1), y = real(g, depth - 1);
    switch (below(g, 8)) {
    case 0:
        return vkmat_ir_binary(g->b, VKMAT_IR_DIVF, x, vkmat_ir_fma(g->b, y, y, constant(g, 1.5)));
    case 1:
        return vkmat_ir_math(g->b, functions[below(g, COUNT(functions))], &x, 1);
    case 2:
        return vkmat_ir_select(g->b, condition(g, 0), x, y);
    case 3:
        y = vkmat_ir_cast(g->b, word(g, 0), VKMAT_F32, (vkmat_rounding)below(g, 5));
        return vkmat_ir_fma(g->b, y, constant(g, 0x1p-32), x);
    case 4:
        return matrix_element(g, x, y);
    default:
        return vkmat_ir_binary(g->b, (vkmat_ir_binary_op)below(g, VKMAT_IR_MUL + 1), x, y);
    }
}

/* The exclusive or keeps the words well mixed, and the clamp keeps the reals in range. */
static void assign(generator *g)
{
    vkmat_value target = g->words[below(g, PROGRAM_VARIABLES)], value = word(g, 2);
    vkmat_value old = with(g, VKMAT_IR_MUL, vkmat_ir_load(g->b, target), 2654435761U);
    vkmat_ir_store(g->b, target, vkmat_ir_binary(g->b, VKMAT_IR_XOR, old, value));
    vkmat_value range[] = {real(g, 1), constant(g, -1), constant(g, 1)};
    vkmat_ir_store(g->b, g->reals[below(g, PROGRAM_VARIABLES)],
                   vkmat_ir_math(g->b, "clamp", range, 3));
}

/* Everything takes part in these, so they stand outside all constructs. */
static void exchange(generator *g)
{
    vkmat_value target = g->words[below(g, PROGRAM_VARIABLES)];
    if (g->subgroups && below(g, 2)) {
        vkmat_ir_span span = (vkmat_ir_span)below(g, 3);
        vkmat_ir_store(g->b, target,
                       vkmat_ir_subgroup_combine(g->b, VKMAT_RMW_ADDI, span, word(g, 1)));
        return;
    }
    vkmat_ir_store(g->b, vkmat_ir_at(g->b, g->shared, g->lane), word(g, 1));
    vkmat_ir_barrier(g->b, VKMAT_SCOPE_WORKGROUP);
    vkmat_value other = with(g, VKMAT_IR_REMU, word(g, 0), PROGRAM_LANES);
    vkmat_ir_atomic(g->b, VKMAT_RMW_XORI, vkmat_ir_at(g->b, g->shared, other), word(g, 0));
    vkmat_ir_barrier(g->b, VKMAT_SCOPE_WORKGROUP);
    vkmat_ir_store(g->b, target, vkmat_ir_load(g->b, vkmat_ir_at(g->b, g->shared, other)));
    vkmat_ir_barrier(g->b, VKMAT_SCOPE_WORKGROUP);
}

static void statement(generator *g, int depth)
{
    uint32_t choice = depth ? below(g, 3) : 0;
    if (choice == 0) {
        assign(g);
        return;
    }
    if (choice == 1) {
        vkmat_ir_if(g->b, condition(g, 1));
        statement(g, depth - 1);
        vkmat_ir_else(g->b);
    } else {
        vkmat_value limit = with(g, VKMAT_IR_REMU, word(g, 0), 4);
        vkmat_ir_for(g->b, vkmat_ir_u32(g->b, 0), limit, vkmat_ir_u32(g->b, 1));
        assign(g);
        vkmat_ir_break_if(g->b, condition(g, 0));
    }
    statement(g, depth - 1);
    vkmat_ir_end(g->b);
}

vkmat_module *random_program(uint64_t seed, const vkmat_builder_options *options, bool subgroups)
{
    generator g = {.seed = seed, .subgroups = subgroups};
    vkmat_builder_options sized = *options;
    sized.local_size[0] = PROGRAM_LANES;
    assert_ok(vkmat_builder_create(&sized, &g.b));
    vkmat_value arrays[] = {vkmat_ir_buffer(g.b, "reals", 0, vkmat_ir_scalar(VKMAT_F32), 0),
                            vkmat_ir_buffer(g.b, "words", 1, vkmat_ir_scalar(VKMAT_U32), 0)};
    vkmat_value *variables[] = {g.reals, g.words}, places[2 * PROGRAM_VARIABLES];
    g.shared = vkmat_ir_shared(g.b, "cells", vkmat_ir_scalar(VKMAT_U32), PROGRAM_LANES);
    g.lane = vkmat_ir_builtin(g.b, VKMAT_IR_LOCAL_INDEX, 0);
    vkmat_value first =
        with(&g, VKMAT_IR_MUL, vkmat_ir_builtin(g.b, VKMAT_IR_GLOBAL_ID, 0), PROGRAM_VARIABLES);
    for (uint32_t i = 0; i < COUNT(places); i++) {
        places[i] = vkmat_ir_at(g.b, arrays[i % 2], with(&g, VKMAT_IR_ADD, first, i / 2));
        variables[i % 2][i / 2] = vkmat_ir_variable(g.b, vkmat_ir_load(g.b, places[i]));
    }
    for (int i = 0; i < 3; i++) {
        statement(&g, 2);
        exchange(&g);
    }
    for (uint32_t i = 0; i < COUNT(places); i++)
        vkmat_ir_store(g.b, places[i], vkmat_ir_load(g.b, variables[i % 2][i / 2]));
    vkmat_module *module = NULL;
    assert_ok(vkmat_builder_finish(g.b, &module));
    vkmat_builder_destroy(g.b);
    return module;
}
