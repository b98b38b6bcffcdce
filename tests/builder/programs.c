/* Control flow, shared memory and atomics. */
#include "builder/suites.h"
#include "kernels/emit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The Collatz steps of each number from 1 to n, in strides, at most `cap` for each. */
static uint32_t steps_on_host(uint32_t n, uint32_t stride, uint32_t cap)
{
    uint32_t total = 0;
    for (uint32_t start = 1; start < n; start += stride) {
        for (uint32_t x = start, steps = 0; x != 1 && steps != cap; steps++, total++)
            x = x % 2 ? 3 * x + 1 : x / 2;
    }
    return total;
}

static void emit_collatz(vkmat_builder *b, vkmat_value start, vkmat_value cap, vkmat_value total)
{
    vkmat_value state =
        vkmat_ir_variable(b, vkmat_ir_compose(b, vkmat_ir_vector(VKMAT_U32, 2),
                                              (vkmat_value[]){start, ir_u32(b, 0)}, 2));
    vkmat_value number = element_at(b, state, 0);
    vkmat_value steps = element_at(b, state, 1);
    vkmat_ir_loop(b);
    vkmat_value x = vkmat_ir_load(b, number);
    vkmat_ir_break_if(b, vkmat_ir_cmpi(b, VKMAT_CMPI_EQ, vkmat_ir_load(b, steps), cap));
    vkmat_ir_if(b, ir_equals_u32(b, ir_and_u32(b, x, 1), 1));
    vkmat_ir_break_if(b, ir_equals_u32(b, x, 1));
    vkmat_ir_store(b, number, ir_add_u32(b, ir_mul_u32(b, x, 3), 1));
    vkmat_ir_else(b);
    vkmat_ir_store(b, number, ir_shr_u32(b, x, 1));
    vkmat_ir_end(b);
    vkmat_ir_store(b, steps, ir_add_u32(b, vkmat_ir_load(b, steps), 1));
    vkmat_ir_end(b);
    vkmat_ir_store(b, total, ir_add(b, vkmat_ir_load(b, total), vkmat_ir_load(b, steps)));
}

void control_flow_follows_the_host(void **state)
{
    const runner *r = *state;
    const uint32_t push[] = {100, 30};
    vkmat_builder *b = start_program(r, 0, LOCAL_SIZE);
    vkmat_value results = vkmat_ir_buffer(b, "results", 0, vkmat_ir_scalar(VKMAT_U32), 0);
    vkmat_value n = vkmat_ir_builtin(b, VKMAT_IR_GLOBAL_ID, 0);
    vkmat_ir_return_if(b, ir_at_least(b, n, ir_push_u32(b, "count")));
    vkmat_value total = vkmat_ir_variable(b, ir_u32(b, 0));
    vkmat_value start =
        vkmat_ir_for(b, ir_u32(b, 1), n, vkmat_ir_spec(b, "stride", 7, ir_u32(b, 3)));
    vkmat_value cap = ir_push_u32(b, "cap");
    emit_collatz(b, start, cap, total);
    vkmat_ir_end(b);
    ir_write(b, results, n, ir_add(b, vkmat_ir_load(b, total), cap));

    uint32_t got[2 * LOCAL_SIZE] = {0};
    run_program(r, b, &(launch){{{got, sizeof got}}, push, sizeof push, 2});
    for (uint32_t i = 0; i < COUNT(got); i++)
        assert_int_equal(got[i], i < push[0] ? steps_on_host(i, 3, push[1]) + push[1] : 0);
}

void shared_memory_is_visible_after_a_barrier(void **state)
{
    enum { GROUPS = 3 };
    vkmat_builder *b = start_program(*state, 0, LOCAL_SIZE);
    vkmat_ir_type triple = vkmat_ir_vector(VKMAT_U32, 3);
    vkmat_value results = vkmat_ir_buffer(b, "results", 0, triple, VKMAT_IR_WRITE_ONLY);
    vkmat_value shared = vkmat_ir_shared(b, "shared", triple, LOCAL_SIZE);
    vkmat_value local = vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 0);
    const vkmat_value ids[] = {vkmat_ir_builtin(b, VKMAT_IR_LOCAL_ID, 0),
                               vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_ID, 0),
                               vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_COUNT, 0)};
    ir_write(b, shared, local, vkmat_ir_compose(b, triple, ids, 3));
    vkmat_ir_barrier(b, VKMAT_SCOPE_WORKGROUP);
    ir_write(b, results, vkmat_ir_builtin(b, VKMAT_IR_GLOBAL_ID, 0),
             ir_read(b, shared, ir_xor_u32(b, local, LOCAL_SIZE - 1)));

    uint32_t got[GROUPS * LOCAL_SIZE][4] = {{0}};
    run_program(*state, b, &(launch){{{got, sizeof got}}, .groups = GROUPS});
    for (uint32_t i = 0; i < COUNT(got); i++) {
        const uint32_t wanted[] = {LOCAL_SIZE - 1 - i % LOCAL_SIZE, i / LOCAL_SIZE, GROUPS};
        assert_memory_equal(got[i], wanted, sizeof wanted);
    }
}

/* ---- Atomics: all invocations hit one place for each kind, in a buffer and in shared memory ----
 */

enum { KINDS = VKMAT_RMW_XORI + 1, TICKETS = 2 * KINDS, PLACES = TICKETS + 2 + LOCAL_SIZE };

/* Operands whose combination does not depend on the order. */
static uint64_t atomic_operand(uint64_t *seed, vkmat_rmw kind, vkmat_type type, uint32_t lane)
{
    uint64_t mask = UINT64_MAX >> (64 - vkmat_type_bits(type));
    uint64_t bit = UINT64_C(1) << random_between(seed, 0, vkmat_type_bits(type) / 2 - 1) * 2;
    if (kind == VKMAT_RMW_ASSIGN)
        return bits_of(type, 42);
    if (kind == VKMAT_RMW_ANDI || kind == VKMAT_RMW_ORI)
        return kind == VKMAT_RMW_ORI ? bit : ~bit & mask;
    if (!vkmat_type_is_float(type))
        return (random_bits(seed) | 1) & mask;
    if (kind == VKMAT_RMW_MULF)
        return bits_of(type, lane % 3 ? -2 : 0.5);
    if (kind == VKMAT_RMW_ADDF)
        return bits_of(type, (double)random_between(seed, -99, 99));
    if (kind == VKMAT_RMW_MINIMUMF)
        return bits_of(type, lane == 40 ? -0.0 : lane % 7);
    return bits_of(type, lane % 9 == 5 ? NAN : random_real(seed));
}

static void emit_atomics(vkmat_builder *b, vkmat_type element, bool in_shared)
{
    vkmat_ir_type type = vkmat_ir_scalar(element);
    vkmat_value operands = vkmat_ir_buffer(b, "operands", 0, type, VKMAT_IR_READ_ONLY);
    vkmat_value places = vkmat_ir_buffer(b, "places", 1, type, 0);
    vkmat_value lane = vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 0);
    for (vkmat_rmw kind = 0; kind <= VKMAT_RMW_XORI; kind++) {
        if (!kind_takes(kind, element))
            continue;
        vkmat_value x = ir_read(b, operands, ir_add_u32(b, lane, kind * LOCAL_SIZE));
        vkmat_ir_atomic(b, kind, element_at(b, places, kind), x);
        if (!in_shared)
            continue;
        vkmat_value shared = element_at(b, vkmat_ir_shared(b, NULL, type, 1), 0);
        vkmat_ir_if(b, ir_equals_u32(b, lane, 0));
        vkmat_ir_store(b, shared, vkmat_ir_load(b, element_at(b, places, KINDS + kind)));
        vkmat_ir_end(b);
        vkmat_ir_barrier(b, VKMAT_SCOPE_WORKGROUP);
        vkmat_ir_atomic(b, kind, shared, x);
        vkmat_ir_barrier(b, VKMAT_SCOPE_WORKGROUP);
        vkmat_ir_if(b, ir_equals_u32(b, lane, 0));
        vkmat_ir_store(b, element_at(b, places, KINDS + kind), vkmat_ir_load(b, shared));
        vkmat_ir_end(b);
    }
    /* Each invocation draws a ticket, and marks the place that its ticket names. */
    vkmat_value three = ir_convert(b, ir_u32(b, 3), element);
    vkmat_value one = ir_convert(b, ir_u32(b, 1), element);
    vkmat_rmw add = vkmat_type_is_float(element) ? VKMAT_RMW_ADDF : VKMAT_RMW_ADDI;
    vkmat_value ticket = vkmat_ir_atomic(b, add, element_at(b, places, TICKETS), one);
    vkmat_value index = ir_add_u32(b, ir_convert(b, ticket, VKMAT_U32), TICKETS - 1);
    vkmat_ir_compare_exchange(b, vkmat_ir_at(b, places, index), three, one);
    vkmat_ir_compare_exchange(b, element_at(b, places, TICKETS + 1), one, ticket);
}

static void expect_place(const unsigned char *places, vkmat_type type, uint32_t index,
                         uint64_t wanted)
{
    size_t size = vkmat_type_bits(type) / 8;
    uint64_t got = 0;
    memcpy(&got, places + index * size, size);
    if (!same_number(type, got, wanted))
        fail_msg("%s place %u (kind %u): 0x%" PRIx64 ", not 0x%" PRIx64, vkmat_type_name(type),
                 index, index % KINDS, got, wanted);
}

static void check_atomics(const runner *r, vkmat_type type, bool in_shared)
{
    size_t size = vkmat_type_bits(type) / 8;
    unsigned char operands[KINDS * LOCAL_SIZE * 8] = {0};
    unsigned char places[PLACES * 8];
    uint64_t wanted[KINDS] = {0};
    uint64_t three = bits_of(type, 3);
    uint64_t seed = type;
    for (size_t i = 0; i < PLACES; i++)
        memcpy(places + i * size, &three, size);
    for (vkmat_rmw kind = 0; kind <= VKMAT_RMW_XORI; kind++) {
        wanted[kind] = three;
        for (uint32_t lane = 0; lane < LOCAL_SIZE && kind_takes(kind, type); lane++) {
            uint64_t x = atomic_operand(&seed, kind, type, lane);
            memcpy(operands + (kind * LOCAL_SIZE + lane) * size, &x, size);
            wanted[kind] = combine_on_host(kind, type, wanted[kind], x);
        }
    }
    vkmat_builder *b = start_program(r, 0, LOCAL_SIZE);
    emit_atomics(b, type, in_shared);
    run_program(r, b,
                &(launch){{{operands, sizeof operands}, {places, sizeof places}}, .groups = 1});
    for (uint32_t i = 0; i < (in_shared ? 2 * KINDS : KINDS); i++)
        expect_place(places, type, i, wanted[i % KINDS]);
    expect_place(places, type, TICKETS, bits_of(type, 3 + LOCAL_SIZE));
    expect_place(places, type, TICKETS + 1, three);
    for (uint32_t i = TICKETS + 2; i < PLACES; i++)
        expect_place(places, type, i, bits_of(type, 1));
}

void every_atomic_kind_combines_all_invocations(void **state)
{
    const runner *r = *state;
    check_atomics(r, VKMAT_I32, true);
    check_atomics(r, VKMAT_F32, true);
    /* The interpreter takes Kernel modules by core OpenCL's rules, which lack these atomics. */
    bool has_64 = r->target ? vkmat_target_has(r->target, "shaderBufferInt64Atomics") : !r->device;
    if (!has_64 || !r->has_type[VKMAT_U64])
        return;
    bool in_shared = !r->target || vkmat_target_has(r->target, "shaderSharedInt64Atomics");
    check_atomics(r, VKMAT_U64, in_shared);
    if (r->has_type[VKMAT_F64])
        check_atomics(r, VKMAT_F64, in_shared);
}
