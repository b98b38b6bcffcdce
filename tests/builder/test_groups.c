/* Subgroup operations, cooperative matrices and device addresses. Each runs on an emulated GPU, and
 * on the Vulkan device if that has the feature. */
#include "builder/suites.h"
#include "kernels/emit.h"
#include "spirv/tensor_addressing.h"

#include <math.h>
#include <string.h>

static uint32_t subgroup_size(const runner *r)
{
    uint64_t size = 0;
    assert_ok(vkmat_target_limit(r->target, "subgroupSize", &size));
    return (uint32_t)size;
}

static void on_devices(void (*check)(const runner *), const char *feature, const char *emulated)
{
    const char *names[] = {NULL, emulated};
    for (size_t i = 0; i < COUNT(names); i++) {
        void *r = open_runner(names[i], NULL);
        bool able = vkmat_target_has(((runner *)r)->target, feature);
        assert_true(able || !names[i]);
        if (able)
            check(r);
        else
            print_message("the Vulkan device lacks %s, so only %s runs this\n", feature, emulated);
        close_runner(&r);
    }
}

/* ---- Subgroups ---- */

enum { SUBGROUP_COLUMN, LANE_COLUMN, FIRST_RESULT };

/* Where each invocation ran is read back, not assumed. */
static sheet start_lanes(const runner *r)
{
    sheet s = start_sheet(r, LOCAL_SIZE, 1);
    sheet_write(&s, vkmat_ir_builtin(s.b, VKMAT_IR_SUBGROUP_ID, 0));
    sheet_write(&s, vkmat_ir_builtin(s.b, VKMAT_IR_SUBGROUP_LANE, 0));
    return s;
}

/* LOCAL_SIZE if the subgroup of `row` has no such lane. */
static uint32_t row_of_lane(const sheet *s, uint32_t row, uint64_t lane)
{
    uint32_t other = 0;
    while (other < LOCAL_SIZE &&
           (sheet_result(s, SUBGROUP_COLUMN, other) != sheet_result(s, SUBGROUP_COLUMN, row) ||
            sheet_result(s, LANE_COLUMN, other) != lane))
        other++;
    return other;
}

static uint64_t identity(vkmat_rmw kind, vkmat_type type)
{
    static const double numbers[] = {[VKMAT_RMW_MAXIMUMF] = -INFINITY,
                                     [VKMAT_RMW_MINIMUMF] = INFINITY,
                                     [VKMAT_RMW_MAXNUMF] = NAN,
                                     [VKMAT_RMW_MINNUMF] = NAN,
                                     [VKMAT_RMW_MULF] = 1,
                                     [VKMAT_RMW_MULI] = 1,
                                     [VKMAT_RMW_ANDI] = UINT32_MAX,
                                     [VKMAT_RMW_MINU] = UINT32_MAX,
                                     [VKMAT_RMW_MINS] = INT32_MAX,
                                     [VKMAT_RMW_MAXS] = 0x80000000,
                                     [VKMAT_RMW_XORI] = 0};
    return bits_of(type, numbers[kind]);
}

/* Sums and products take the second operand column, on which they are exact. */
static uint32_t operand_column(vkmat_rmw kind)
{
    return kind == VKMAT_RMW_ADDF || kind == VKMAT_RMW_MULF;
}

static void check_span(const sheet *s, uint32_t column, vkmat_type type, vkmat_rmw kind,
                       vkmat_ir_span span)
{
    for (uint32_t row = 0; row < LOCAL_SIZE; row++) {
        uint64_t own = sheet_result(s, LANE_COLUMN, row);
        uint64_t end =
            span == VKMAT_IR_REDUCE ? LOCAL_SIZE : own + (span == VKMAT_IR_INCLUSIVE_SCAN);
        uint64_t wanted = identity(kind, type);
        for (uint64_t lane = 0; lane < end && row_of_lane(s, row, lane) < LOCAL_SIZE; lane++)
            wanted =
                combine_on_host(kind, type, wanted,
                                *sheet_operand(s, operand_column(kind), row_of_lane(s, row, lane)));
        uint64_t got = sheet_result(s, column, row);
        bool empty_sum = kind == VKMAT_RMW_ADDF && !wanted && number_of(type, got) == 0;
        if (!same_number(type, got, wanted) && !empty_sum)
            fail_msg("%s kind %d span %d row %u: %g, not %g", vkmat_type_name(type), kind, span,
                     row, number_of(type, got), number_of(type, wanted));
    }
}

static void check_combinations(const runner *r, vkmat_type type)
{
    static const double specials[] = {0, -0.0, 0, -0.0, 1.5, -2, 0x1p-140, INFINITY, -INFINITY};
    sheet s = start_lanes(r);
    uint64_t seed = type;
    for (uint32_t row = 0; row < LOCAL_SIZE; row++) {
        double special = specials[random_between(&seed, 0, row < 16 ? 3 : COUNT(specials) - 1)];
        *sheet_operand(&s, 0, row) = type == VKMAT_U32
                                         ? (uint32_t)random_bits(&seed)
                                         : bits_of(type, row % 21 == 11 ? NAN : special);
        *sheet_operand(&s, 1, row) = bits_of(type, random_bits(&seed) % 2 ? -2 : 0.5);
    }
    vkmat_value operands[] = {sheet_read(&s, 0, type), sheet_read(&s, 1, type)};
    struct {
        vkmat_rmw kind;
        vkmat_ir_span span;
    } columns[FIRST_RESULT + 3 * 16];
    for (vkmat_rmw kind = 0; kind <= VKMAT_RMW_XORI; kind++) {
        for (vkmat_ir_span span = 0; span <= VKMAT_IR_EXCLUSIVE_SCAN; span++) {
            if (!kind_takes(kind, type) || kind == VKMAT_RMW_ASSIGN)
                continue;
            columns[s.columns].kind = kind;
            columns[s.columns].span = span;
            sheet_write(&s,
                        vkmat_ir_subgroup_combine(s.b, kind, span, operands[operand_column(kind)]));
        }
    }
    run_sheet(&s);
    for (uint32_t column = FIRST_RESULT; column < s.columns; column++)
        check_span(&s, column, type, columns[column].kind, columns[column].span);
    release_sheet(&s);
}

static void check_reductions(const runner *r)
{
    check_combinations(r, VKMAT_U32);
    check_combinations(r, VKMAT_F32);
    if (r->has_type[VKMAT_F64] && r->has_type[VKMAT_I64] &&
        vkmat_target_has(r->target, "shaderSubgroupExtendedTypes"))
        check_combinations(r, VKMAT_F64);
}

static void subgroups_reduce_and_scan_every_kind(void **state)
{
    (void)state;
    on_devices(check_reductions, "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT", "emu:rdna3");
}

static void check_exchanges(const runner *r)
{
    sheet s = start_lanes(r);
    for (uint32_t row = 0; row < LOCAL_SIZE; row++)
        *sheet_operand(&s, 0, row) = row * row / 3;
    vkmat_value x = sheet_read(&s, 0, VKMAT_U32);
    vkmat_value lane = vkmat_ir_builtin(s.b, VKMAT_IR_SUBGROUP_LANE, 0);
    sheet_write(&s, vkmat_ir_subgroup_shuffle(s.b, x, ir_xor_u32(s.b, lane, 3)));
    sheet_write(&s, vkmat_ir_subgroup_first(s.b, x));
    sheet_write(&s, vkmat_ir_subgroup_elect(s.b));
    vkmat_value odd = ir_equals_u32(s.b, ir_and_u32(s.b, x, 1), 1);
    sheet_write(&s, vkmat_ir_extract(s.b, vkmat_ir_subgroup_ballot(s.b, odd), 0));
    run_sheet(&s);
    for (uint32_t row = 0; row < LOCAL_SIZE; row++) {
        uint64_t own = sheet_result(&s, LANE_COLUMN, row);
        uint64_t ballot = 0;
        for (uint32_t i = 0; i < 32 && row_of_lane(&s, row, i) < LOCAL_SIZE; i++)
            ballot |= *sheet_operand(&s, 0, row_of_lane(&s, row, i)) % 2 << i;
        const uint64_t wanted[] = {*sheet_operand(&s, 0, row_of_lane(&s, row, own ^ 3)),
                                   *sheet_operand(&s, 0, row_of_lane(&s, row, 0)), own == 0,
                                   ballot};
        for (uint32_t i = 0; i < COUNT(wanted); i++)
            assert_int_equal(sheet_result(&s, FIRST_RESULT + i, row), wanted[i]);
    }
    release_sheet(&s);
}

static void lanes_exchange_values(void **state)
{
    (void)state;
    on_devices(check_exchanges, "VK_SUBGROUP_FEATURE_SHUFFLE_BIT", "emu:hopper");
}

/* ---- Cooperative matrices. Binding 0 holds A by rows, then B by columns; binding 1 holds C. ----
 */

enum { TILE_BYTES = 4096 };

typedef struct tiles {
    vkmat_tuple t;
    unsigned char operands[2 * TILE_BYTES], sum[TILE_BYTES], result[TILE_BYTES];
} tiles;

static double get(const unsigned char *bytes, vkmat_type type, uint32_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes + index * vkmat_type_bits(type) / 8, vkmat_type_bits(type) / 8);
    return number_of(type, bits);
}

/* An integer accumulator starts near its limit, so that it wraps or saturates. */
static void fill(unsigned char *bytes, vkmat_type type, uint64_t *seed)
{
    size_t size = vkmat_type_bits(type) / 8;
    for (size_t at = 0; at < TILE_BYTES; at += size) {
        uint64_t bits = size == 1 ? random_bits(seed) : bits_of(type, INFINITY) - at;
        if (vkmat_type_is_float(type))
            bits = bits_of(type, (double)random_between(seed, -2, 2));
        memcpy(bytes + at, &bits, size);
    }
}

static vkmat_value emit_product(vkmat_builder *b, vkmat_tuple t, vkmat_value sum)
{
    /* B passes through shared memory in the widest words that fit one of its columns. */
    uint32_t column_bytes = t.k * vkmat_type_bits(t.b) / 8;
    uint32_t word_bytes = column_bytes < 16 ? 4 : 16;
    uint32_t count = TILE_BYTES / word_bytes;
    vkmat_ir_type word = vkmat_ir_vector(VKMAT_U32, word_bytes / 4);
    vkmat_value words = vkmat_ir_buffer(b, "words", 0, word, VKMAT_IR_READ_ONLY);
    vkmat_value staged = vkmat_ir_shared(b, "staged", word, count);
    vkmat_value i = vkmat_ir_for(b, vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 0), ir_u32(b, count),
                                 vkmat_ir_builtin(b, VKMAT_IR_SUBGROUP_SIZE, 0));
    ir_write(b, staged, i, ir_read(b, words, ir_add_u32(b, i, count)));
    vkmat_ir_end(b);
    vkmat_ir_barrier(b, VKMAT_SCOPE_SUBGROUP);
    vkmat_value own = vkmat_ir_buffer(b, "a", 0, vkmat_ir_scalar(t.a), VKMAT_IR_READ_ONLY);
    vkmat_value left = vkmat_ir_coop_load(b, vkmat_ir_coop(VKMAT_IR_COOP_A, t.a, t.m, t.k),
                                          element_at(b, own, 0), ir_u32(b, t.k), VKMAT_IR_BY_ROWS);
    vkmat_value right = vkmat_ir_coop_load(
        b, vkmat_ir_coop(VKMAT_IR_COOP_B, t.b, t.k, t.n), element_at(b, staged, 0),
        ir_u32(b, column_bytes / word_bytes), VKMAT_IR_BY_COLUMNS);
    return vkmat_ir_coop_multiply_add(b, left, right, sum, t.saturating);
}

/* x becomes -(3 x + 1) / 2 + c, through each kind of elementwise operation. */
static vkmat_value emit_elementwise(vkmat_builder *b, vkmat_value x, vkmat_value c)
{
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    vkmat_ir_type scalar = vkmat_ir_scalar(type.element);
    vkmat_value held =
        vkmat_ir_variable(b, vkmat_ir_matrix_times_scalar(b, x, vkmat_ir_float(b, scalar, 3)));
    vkmat_value i = vkmat_ir_for(b, ir_u32(b, 0), vkmat_ir_coop_length(b, type), ir_u32(b, 1));
    ir_write(b, held, i, ir_add(b, ir_read(b, held, i), vkmat_ir_float(b, scalar, 1)));
    vkmat_ir_end(b);
    vkmat_value two = vkmat_ir_compose(b, type, (vkmat_value[]){vkmat_ir_float(b, scalar, 2)}, 1);
    x = vkmat_ir_unary(b, VKMAT_IR_NEG,
                       vkmat_ir_binary(b, VKMAT_IR_DIVF, vkmat_ir_load(b, held), two));
    return ir_convert(b, ir_convert(b, ir_add(b, x, c), VKMAT_F16), type.element);
}

static uint64_t expected_entry(const tiles *p, uint32_t row, uint32_t column)
{
    vkmat_tuple t = p->t;
    double c = get(p->sum, t.c, row * t.n + column);
    double sum = c;
    for (uint32_t k = 0; k < t.k; k++)
        sum += get(p->operands, t.a, row * t.k + k) *
               get(p->operands + TILE_BYTES, t.b, column * t.k + k);
    if (t.c == VKMAT_F32)
        sum = -(3 * sum + 1) / 2 + c;
    return vkmat_type_is_float(t.c) || t.saturating ? bits_of(t.c, sum) : (uint32_t)(int64_t)sum;
}

static void check_tuple(const runner *r, vkmat_tuple t, uint32_t spirv)
{
    static tiles p;
    uint64_t seed = t.a * 32 + t.b;
    p.t = t;
    fill(p.operands, t.a, &seed);
    fill(p.operands + TILE_BYTES, t.b, &seed);
    fill(p.sum, t.c, &seed);
    memcpy(p.result, p.sum, TILE_BYTES);
    vkmat_builder *b = start_program(r, spirv, subgroup_size(r));
    vkmat_value first = element_at(b, vkmat_ir_buffer(b, "c", 1, vkmat_ir_scalar(t.c), 0), 0);
    vkmat_value c = vkmat_ir_coop_load(b, vkmat_ir_coop(VKMAT_IR_COOP_ACCUMULATOR, t.c, t.m, t.n),
                                       first, ir_u32(b, t.n), VKMAT_IR_BY_ROWS);
    vkmat_value d = emit_product(b, t, c);
    vkmat_ir_coop_store(b, t.c == VKMAT_F32 ? emit_elementwise(b, d, c) : d, first, ir_u32(b, t.n),
                        VKMAT_IR_BY_ROWS);
    run_program(r, b,
                &(launch){{{p.operands, sizeof p.operands}, {p.result, TILE_BYTES}}, .groups = 1});
    for (uint32_t i = 0; i < t.m * t.n; i++) {
        double wanted = number_of(t.c, expected_entry(&p, i / t.n, i % t.n));
        /* RDNA3 adds even whole numbers inexactly. */
        if (!(fabs(get(p.result, t.c, i) - wanted) <= 0.125))
            fail_msg("%s times %s into %s, entry %u: %.10g, not %.10g", vkmat_type_name(t.a),
                     vkmat_type_name(t.b), vkmat_type_name(t.c), i, get(p.result, t.c, i), wanted);
    }
}

static void check_tuples(const runner *r)
{
    uint32_t checked = 0;
    const vkmat_tuple *t = NULL;
    for (uint32_t i = 0; (t = vkmat_target_tuple(r->target, i)); i++) {
        if (t->flexible || t->scope != VKMAT_SCOPE_SUBGROUP || t->c != t->result)
            continue;
        for (uint32_t minor = 3; VKMAT_SPIRV(1, minor) <= r->newest_spirv; minor++)
            check_tuple(r, *t, VKMAT_SPIRV(1, minor));
        checked++;
    }
    assert_true(checked > 0);
}

static void every_listed_tuple_multiplies_at_each_version(void **state)
{
    (void)state;
    on_devices(check_tuples, "cooperativeMatrix", "emu:rdna4");
}

/* Copies a tile that hangs over both edges of a tensor, loading by columns and storing by rows. */
static void check_tensor_copy(const runner *r)
{
    enum { ROWS = 32, COLUMNS = 64, LINES = 40, LENGTH = 24, STRIDE = 32, SKIPPED = 8 };
    static float tensor[LINES][STRIDE], got[ROWS][COLUMNS];
    for (int i = 0; i < LINES * STRIDE; i++)
        tensor[i / STRIDE][i % STRIDE] = (float)i + 1;
    memset(got, 0xff, sizeof got);
    vkmat_builder *b = start_program(r, 0, 128);
    vkmat_ir_type type = vkmat_ir_coop(VKMAT_IR_COOP_ACCUMULATOR, VKMAT_F32, ROWS, COLUMNS);
    type.scope = VKMAT_SCOPE_WORKGROUP;
    vkmat_value from =
        vkmat_ir_buffer(b, "from", 0, vkmat_ir_scalar(VKMAT_F32), VKMAT_IR_READ_ONLY);
    vkmat_value to = vkmat_ir_buffer(b, "to", 1, vkmat_ir_scalar(VKMAT_F32), 0);
    vm_tensor_tile source = {
        element_at(b, from, 0), ir_u32(b, LINES),   ir_u32(b, LENGTH),   ir_u32(b, STRIDE),
        ir_u32(b, 1),           ir_u32(b, SKIPPED), VKMAT_IR_BY_COLUMNS, true};
    vm_tensor_tile whole = {
        element_at(b, to, 0), ir_u32(b, ROWS), ir_u32(b, COLUMNS), ir_u32(b, COLUMNS),
        ir_u32(b, 0),         ir_u32(b, 0),    VKMAT_IR_BY_ROWS,   false};
    vm_ir_store_tensor(b, vm_ir_load_tensor(b, type, &source), &whole);
    run_program(r, b, &(launch){{{tensor, sizeof tensor}, {got, sizeof got}}, .groups = 1});
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            bool inside = 1 + column < LINES && SKIPPED + row < LENGTH;
            assert_true(got[row][column] == (inside ? tensor[1 + column][SKIPPED + row] : 0));
        }
    }
}

static void tensor_addressing_clamps_and_transposes(void **state)
{
    (void)state;
    on_devices(check_tensor_copy, "cooperativeMatrixTensorAddressing", "emu:hopper");
}

/* ---- Device addresses ---- */

static void check_addresses(const runner *r)
{
    vkmat_builder *b = start_program(r, 0, LOCAL_SIZE);
    vkmat_value address = vkmat_ir_push(b, "points", vkmat_ir_vector(VKMAT_U32, 2));
    vkmat_value points = vkmat_ir_address(b, address, vkmat_ir_vector(VKMAT_F32, 4), 0);
    vkmat_value own =
        vkmat_ir_at(b, points, ir_add_u32(b, vkmat_ir_builtin(b, VKMAT_IR_GLOBAL_ID, 0), 1));
    vkmat_value point = vkmat_ir_load(b, own);
    vkmat_ir_store(b, own, ir_add(b, point, point));
    vkmat_ir_atomic(b, VKMAT_RMW_MAXIMUMF, element_at(b, element_at(b, points, 0), 2),
                    vkmat_ir_extract(b, point, 1));
    vkmat_module *module = finish_program(b);

    float data[4 * (LOCAL_SIZE + 1)];
    for (size_t i = 0; i < COUNT(data); i++)
        data[i] = (float)i;
    vkmat_view host = vkmat_host_matrix(data, VKMAT_F32, 1, COUNT(data));
    vkmat_binding binding = {VKMAT_SET_ADDRESS, 0};
    assert_ok(vkmat_upload(r->device, &host, &binding.view));
    uint64_t push = 0;
    vkmat_dispatch_args args =
        VKMAT_DISPATCH_ARGS(.module = module, .bindings = &binding, .binding_count = 1,
                            .push = &push, .push_size = sizeof push, .groups = {1});
    assert_ok(vkmat_dispatch(r->device, &args));
    assert_ok(vkmat_download(&binding.view, &host));
    for (size_t i = 0; i < COUNT(data); i++)
        assert_int_equal((size_t)data[i], i == 2 ? 4 * LOCAL_SIZE + 1 : i << (i >= 4));
    vkmat_buffer_destroy(binding.view.buffer);
    vkmat_module_destroy(module);
}

static void arrays_lie_at_device_addresses(void **state)
{
    (void)state;
    on_devices(check_addresses, "bufferDeviceAddress", "emu:rdna3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subgroups_reduce_and_scan_every_kind),
        cmocka_unit_test(lanes_exchange_values),
        cmocka_unit_test(every_listed_tuple_multiplies_at_each_version),
        cmocka_unit_test(tensor_addressing_clamps_and_transposes),
        cmocka_unit_test(arrays_lie_at_device_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
