/* Calls with seeded random operands, most of them wrong. */
#include "builder/harness.h"
#include "kernels/emit.h"
#include "runtime/heap.h"

#define ANY(type) ir_zero(b, type)

enum { POOL = 48, CALLS = 44 };

typedef struct chaos {
    vkmat_builder *b;
    uint64_t seed;
    vkmat_value pool[POOL];
    uint32_t count;
} chaos;

static uint32_t below(chaos *c, uint32_t limit)
{
    return (uint32_t)random_between(&c->seed, 0, limit - 1);
}

static vkmat_ir_type some_type(chaos *c)
{
    static const vkmat_type common[] = {VKMAT_F32, VKMAT_U32, VKMAT_BOOL, VKMAT_I32};
    vkmat_type element = below(c, 2) ? common[below(c, 4)] : (vkmat_type)(1 + below(c, 14));
    uint32_t form = below(c, 8);
    uint32_t rows = 2 + below(c, 3);
    if (form == 0)
        return vkmat_ir_matrix(element, rows, 2 + below(c, 3));
    if (form == 1)
        return vkmat_ir_coop((vkmat_ir_form)(VKMAT_IR_COOP_A + below(c, 3)), element, 16, 16);
    return vkmat_ir_vector(element, form < 4 ? rows : 1);
}

static vkmat_value call_on_values(vkmat_builder *b, uint32_t call, const vkmat_value *v,
                                  vkmat_ir_type type, uint32_t n)
{
    static const char *const names[] = {"erf",    "pow",      "round", "exp",  "inverse",
                                        "cross",  "dot",      "ldexp", "fmin", "clamp",
                                        "length", "copysign", "abs"};
    switch (call) {
    case 0:
        return vkmat_ir_unary(b, (vkmat_ir_unary_op)(n % 6), v[0]);
    case 1:
        return vkmat_ir_binary(b, (vkmat_ir_binary_op)(n % 16), v[0], v[1]);
    case 2:
        return vkmat_ir_combine(b, (vkmat_rmw)(n % 17), v[0], v[1]);
    case 3:
        return vkmat_ir_fma(b, v[0], v[1], v[2]);
    case 4:
        return vkmat_ir_select(b, v[2], v[0], v[1]);
    case 5:
        return vkmat_ir_cmpf(b, (vkmat_cmpf)(n % 17), v[0], v[1]);
    case 6:
        return vkmat_ir_cmpi(b, (vkmat_cmpi)(n % 11), v[0], v[1]);
    case 7:
        return vkmat_ir_dot_packed(b, v[0], VKMAT_I8, v[1], VKMAT_U8);
    case 8:
        return vkmat_ir_cast(b, v[0], type.element, (vkmat_rounding)(n % 6));
    case 9:
        return vkmat_ir_bitcast(b, v[0], type);
    case 10:
        return vkmat_ir_decode(b, v[0], (vkmat_type)(n % 19));
    case 11:
        return vkmat_ir_encode(b, v[0], (vkmat_type)(n % 19), (vkmat_rounding)(n % 5), n % 2);
    case 12:
        return vkmat_ir_math(b, names[n % COUNT(names)], v, n % 4);
    case 13:
        return vkmat_ir_compose(b, type, v, 1 + n % 3);
    case 14:
        return vkmat_ir_extract(b, v[0], n % 5);
    case 15:
        return vkmat_ir_matrix_times_scalar(b, v[0], v[2]);
    case 16:
        return vkmat_ir_outer_product(b, v[0], v[1]);
    case 17:
        return vkmat_ir_transpose(b, v[0]);
    case 18:
        return vkmat_ir_subgroup_combine(b, (vkmat_rmw)(n % 17), (vkmat_ir_span)(n % 4), v[0]);
    case 19:
        return vkmat_ir_subgroup_shuffle(b, v[0], v[2]);
    case 20:
        return vkmat_ir_subgroup_first(b, v[0]);
    case 21:
        return vkmat_ir_subgroup_ballot(b, v[0]);
    default:
        return vkmat_ir_coop_multiply_add(b, v[0], v[1], v[2], n % 2);
    }
}

static vkmat_value call_on_memory(vkmat_builder *b, uint32_t call, const vkmat_value *v,
                                  vkmat_ir_type type, uint32_t n)
{
    switch (call) {
    case 0:
        return vkmat_ir_push(b, "p", type);
    case 1:
        return vkmat_ir_spec(b, "s", n, v[0]);
    case 2:
        return vkmat_ir_builtin(b, (vkmat_ir_id)(n % 10), 0);
    case 3:
        return element_at(b, vkmat_ir_buffer(b, "b", n % 3, type, n % 32), 1);
    case 4:
        return element_at(b, vkmat_ir_shared(b, "s", type, 4), 1);
    case 5:
        return element_at(b, vkmat_ir_address(b, v[0], type, n % 32), 1);
    case 6:
        return vkmat_ir_variable(b, v[0]);
    case 7:
        return vkmat_ir_at(b, v[0], v[2]);
    case 8:
        return vkmat_ir_load(b, v[0]);
    case 9:
        vkmat_ir_store(b, v[0], ANY(vkmat_ir_type_of(b, v[0])));
        return ANY(type);
    case 10:
        return vkmat_ir_atomic(b, (vkmat_rmw)(n % 17), v[0], ANY(vkmat_ir_type_of(b, v[0])));
    case 11:
        return vkmat_ir_compare_exchange(b, v[0], v[2], v[2]);
    case 12:
        return vkmat_ir_coop_load(b, type, v[0], ir_u32(b, 16), (vkmat_ir_order)(n % 3));
    case 13:
        vkmat_ir_barrier(b, (vkmat_scope)(n % 3));
        return ANY(type);
    case 14:
        vkmat_ir_set_fastmath(b, n % 128);
        vkmat_ir_set_overflow(b, n % 4);
        return ANY(type);
    case 15:
        vkmat_ir_return_if(b, v[0]);
        return ANY(type);
    default:
        return ANY(type);
    }
}

/* Replays the calls that a builder accepted, each from its own seed, and tries one more. */
static bool accepts(chaos *c, const uint64_t *seeds, uint32_t count)
{
    for (c->count = 0; c->count < count; c->count++) {
        c->seed = seeds[c->count];
        vkmat_value v[3] = {{0}};
        for (int i = 0; i < 3 && c->count; i++)
            v[i] = i == 1 && below(c, 2) ? v[0] : c->pool[below(c, c->count)];
        vkmat_ir_type type = some_type(c);
        uint32_t n = below(c, 1 << 20);
        uint32_t call = below(c, CALLS);
        c->pool[c->count] = call < 23 ? call_on_values(c->b, call, v, type, n)
                                      : call_on_memory(c->b, call - 23, v, type, n);
    }
    return c->pool[count - 1].id != 0;
}

/* Fills `seeds` with calls that are all accepted. A builder of NULL takes every call too. */
static void find_program(const vkmat_builder_options *options, uint64_t seed, uint64_t *seeds)
{
    for (uint32_t count = 0; count < POOL;) {
        chaos c = {0};
        seeds[count] = random_bits(&seed);
        assert_false(accepts(&c, &seeds[count], 1));
        assert_ok(vkmat_builder_create(options, &c.b));
        count += accepts(&c, seeds, count + 1);
        vkmat_builder_destroy(c.b);
    }
}

static vkmat_status build_program(const vkmat_builder_options *options, const uint64_t *seeds)
{
    chaos c = {0};
    vkmat_status status = vkmat_builder_create(options, &c.b);
    if (status != VKMAT_OK)
        return status;
    accepts(&c, seeds, POOL);
    vkmat_module *module = NULL;
    status = ir_finish(c.b, &module);
    vkmat_module_destroy(module);
    return status;
}

static void for_programs(uint64_t count,
                         void (*check)(const vkmat_builder_options *, const uint64_t *seeds))
{
    static const char *const profiles[] = {"rdna4", "vulkan-1.0-minimum", "hopper"};
    for (uint64_t program = 0; program < count; program++) {
        vkmat_target *target = NULL;
        if (program % 5 < COUNT(profiles))
            assert_ok(vkmat_target_load(profiles[program % 5], &target));
        vkmat_builder_options options =
            VKMAT_BUILDER_OPTIONS(.target = target, .environment = program % 5 == 4,
                                  .spirv = program % 8 < 7 ? VKMAT_SPIRV(1, program % 8) : 0);
        uint64_t seeds[POOL];
        find_program(&options, program, seeds);
        check(&options, seeds);
        vkmat_target_destroy(target);
    }
}

static void check_valid(const vkmat_builder_options *options, const uint64_t *seeds)
{
    assert_ok(build_program(options, seeds));
}

/* The builder refuses a wrong call itself: the validator never has to. */
static void accepted_calls_make_a_valid_module(void **state)
{
    (void)state;
    for_programs(thorough() ? 4000 : 120, check_valid);
}

static void check_each_allocation(const vkmat_builder_options *options, const uint64_t *seeds)
{
    long live = heap.live;
    heap.failed = true;
    for (long failing = 1; heap.failed; failing++) {
        heap.failed = false;
        heap.countdown = failing;
        vkmat_status status = build_program(options, seeds);
        heap.countdown = 0;
        assert_int_equal(status, heap.failed ? VKMAT_ERROR_MEMORY : VKMAT_OK);
        assert_int_equal(heap.live, live);
        assert_true(heap.failed || failing > 20);
    }
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    for_programs(thorough() ? 100 : 5, check_each_allocation);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(accepted_calls_make_a_valid_module),
                                       cmocka_unit_test(each_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
