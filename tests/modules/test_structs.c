/* Every public struct that starts with its size, as programs built against older and newer headers
 * would pass it. tests/package/test_abi.py fails if the table below lacks one. */
#include "runtime/engine.h"
#include "sources.h"

#include <string.h>

enum { NEWER_BYTES = 16, POISON = 0xA5 };

static struct {
    engine engine;
    vkmat_device *device, *adopted;
    vkmat_module *module;
    float x, y;
    vkmat_view in, out;
    vkmat_binding binding;
} with;

static const char shader[] = "#version 450\n"
                             "layout(constant_id = 0) const float factor = 2;"
                             "layout(binding = 0) buffer Y { float y; };"
                             "void main() { y *= factor; }";

static int set_up(void **state)
{
    start_spy(state);
    engine_create_instance(&with.engine, VK_API_VERSION_1_1);
    engine_create_device(&with.engine, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    with.adopted = engine_adopt(&with.engine);
    vkmat_device_options options = VKMAT_DEVICE_OPTIONS(.name = "emu:apple-m1", .tuning_file = "");
    assert_ok(vkmat_device_open(&options, &with.device));
    assert_ok(vkmat_module_from_glsl(shader, NULL, &with.module));
    with.in = vkmat_host_matrix(&with.x, VKMAT_F32, 1, 1);
    with.out = vkmat_host_matrix(&with.y, VKMAT_F32, 1, 1);
    with.binding.view = with.out;
    return 0;
}

static int tear_down(void **state)
{
    vkmat_module_destroy(with.module);
    vkmat_device_close(with.device);
    vkmat_device_close(with.adopted);
    engine_destroy(&with.engine);
    return check_no_objects(state);
}

/* ---- Valid contents, for the structs that need some ---- */

static void fill_gemm(void *args)
{
    *(vkmat_gemm_args *)args =
        (vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = with.in, .b = with.in, .d = with.out);
}

static void fill_op(void *args)
{
    *(vkmat_op_args *)args = (vkmat_op_args)VKMAT_OP_ARGS(.kind = VKMAT_OP_COPY, .inputs = &with.in,
                                                          .input_count = 1, .output = with.out);
}

static void fill_attention(void *args)
{
    *(vkmat_attention_args *)args =
        (vkmat_attention_args)VKMAT_ATTENTION_ARGS(.q = with.in, .k = with.in, .v = with.in,
                                                   .output = with.out);
}

static void fill_dispatch(void *args)
{
    *(vkmat_dispatch_args *)args =
        (vkmat_dispatch_args)VKMAT_DISPATCH_ARGS(.module = with.module, .bindings = &with.binding,
                                                 .binding_count = 1, .groups = {1});
}

static void fill_statistics(void *args)
{
    ((vkmat_statistics_args *)args)->module = with.module;
}

static void fill_tune(void *options)
{
    *(vkmat_tune_options *)options = (vkmat_tune_options){0, 1e-9, 1, 1, 1};
}

static void fill_host(void *host)
{
    *(vkmat_vulkan_host *)host = with.engine.host;
}

static void fill_range(void *range)
{
    *(vkmat_vulkan_range *)range = (vkmat_vulkan_range){0, with.engine.buffer, 0, 16};
}

/* ---- The calls that take them ---- */

#define CALL(name, call)                                                                           \
    static vkmat_status name(void *given)                                                          \
    {                                                                                              \
        vkmat_report report = VKMAT_REPORT();                                                      \
        vkmat_gemm_args gemm;                                                                      \
        vkmat_op_args op;                                                                          \
        vkmat_dispatch_args dispatch;                                                              \
        fill_gemm(&gemm);                                                                          \
        fill_op(&op);                                                                              \
        fill_dispatch(&dispatch);                                                                  \
        (void)report;                                                                              \
        return call;                                                                               \
    }
/* The same for one that makes something, `made`, which is released again. */
#define MAKE(name, type, call, release)                                                            \
    static vkmat_status name(void *given)                                                          \
    {                                                                                              \
        type *made = NULL; /* NOLINT(bugprone-macro-parentheses) */                                \
        vkmat_status status = call;                                                                \
        release(made);                                                                             \
        return status;                                                                             \
    }

CALL(run_gemm, vkmat_gemm(with.device, given))
CALL(gemm_result, vkmat_gemm_result(given, &gemm.d))
CALL(check_gemm, vkmat_gemm_check(given, NULL, &report))
CALL(run_op, vkmat_op(with.device, given))
CALL(op_result, vkmat_op_result(given, &op.output))
CALL(check_op, vkmat_op_check(given, NULL, &report))
CALL(run_attention, vkmat_attention(with.device, given))
CALL(attention_result, vkmat_attention_result(given, &op.output))
CALL(check_attention, vkmat_attention_check(given, NULL, &report))
CALL(run_dispatch, vkmat_dispatch(with.device, given))
CALL(check_dispatch, vkmat_dispatch_check(with.device, given, NULL, &report))
CALL(compare_with, vkmat_compare(&with.in, &with.in, given, &report))
CALL(check_gemm_with, vkmat_gemm_check(&gemm, given, &report))
CALL(check_op_with, vkmat_op_check(&op, given, &report))
CALL(check_dispatch_with, vkmat_dispatch_check(with.device, &dispatch, given, &report))
CALL(tune, vkmat_tune(with.device, given, NULL))
CALL(compare_into, vkmat_compare(&with.in, &with.in, NULL, given))
CALL(check_dispatch_into, vkmat_dispatch_check(with.device, &dispatch, NULL, given))
CALL(availability_into, vkmat_availability_of("OpTranspose", given))
CALL(describe_float_into, vkmat_float_describe(VKMAT_F16, given))
CALL(describe_format_into, vkmat_format_describe(VKMAT_MXFP4, given))
MAKE(open_with, vkmat_device, vkmat_device_open(given, &made), vkmat_device_close)
MAKE(adopt_with, vkmat_device, vkmat_vulkan_adopt(&with.engine.host, given, &made),
     vkmat_device_close)
MAKE(adopt, vkmat_device, vkmat_vulkan_adopt(given, NULL, &made), vkmat_device_close)
MAKE(wrap, vkmat_buffer, vkmat_vulkan_wrap(with.adopted, given, &made), vkmat_buffer_destroy)
MAKE(build, vkmat_builder, vkmat_builder_create(given, &made), vkmat_builder_destroy)
MAKE(compile_with, vkmat_module, vkmat_module_from_glsl(shader, given, &made), vkmat_module_destroy)
MAKE(statistics, char, vkmat_statistics(with.device, given, &made), vkmat_free)
MAKE(describe_report, char, vkmat_report_describe(given, &made), vkmat_free)

/* ---- The table ---- */

typedef struct row {
    const char *name;
    size_t size;
    vkmat_status (*call)(void *given);
    void (*fill)(void *zeroed); /* NULL if zeros will do */
    size_t needed;              /* the bytes that `fill` sets */
    size_t reserved;            /* the offset of that field, if there is one */
    bool is_result;             /* the library fills it */
} row;

#define ROW(type, ...)                                                                             \
    {                                                                                              \
#type, sizeof(type), __VA_ARGS__                                                           \
    }
#define UP_TO(type, field) .needed = (offsetof(type, field) + sizeof(((type *)0)->field))
#define RESERVED(type) .reserved = offsetof(type, reserved)

static const row rows[] = {
    ROW(vkmat_device_options, open_with, RESERVED(vkmat_device_options)),
    ROW(vkmat_device_options, adopt_with, RESERVED(vkmat_device_options)),
    ROW(vkmat_vulkan_host, adopt, fill_host, UP_TO(vkmat_vulkan_host, device)),
    ROW(vkmat_vulkan_range, wrap, fill_range, UP_TO(vkmat_vulkan_range, size)),
    ROW(vkmat_gemm_args, run_gemm, fill_gemm, UP_TO(vkmat_gemm_args, d), RESERVED(vkmat_gemm_args)),
    ROW(vkmat_gemm_args, gemm_result, fill_gemm, UP_TO(vkmat_gemm_args, d),
        RESERVED(vkmat_gemm_args)),
    ROW(vkmat_gemm_args, check_gemm, fill_gemm, UP_TO(vkmat_gemm_args, d),
        RESERVED(vkmat_gemm_args)),
    ROW(vkmat_op_args, run_op, fill_op, UP_TO(vkmat_op_args, output), RESERVED(vkmat_op_args)),
    ROW(vkmat_op_args, op_result, fill_op, UP_TO(vkmat_op_args, output), RESERVED(vkmat_op_args)),
    ROW(vkmat_op_args, check_op, fill_op, UP_TO(vkmat_op_args, output), RESERVED(vkmat_op_args)),
    ROW(vkmat_attention_args, run_attention, fill_attention, UP_TO(vkmat_attention_args, output),
        RESERVED(vkmat_attention_args)),
    ROW(vkmat_attention_args, attention_result, fill_attention, UP_TO(vkmat_attention_args, output),
        RESERVED(vkmat_attention_args)),
    ROW(vkmat_attention_args, check_attention, fill_attention, UP_TO(vkmat_attention_args, output),
        RESERVED(vkmat_attention_args)),
    ROW(vkmat_dispatch_args, run_dispatch, fill_dispatch, UP_TO(vkmat_dispatch_args, groups),
        RESERVED(vkmat_dispatch_args)),
    ROW(vkmat_dispatch_args, check_dispatch, fill_dispatch, UP_TO(vkmat_dispatch_args, groups),
        RESERVED(vkmat_dispatch_args)),
    ROW(vkmat_check_options, compare_with),
    ROW(vkmat_check_options, check_gemm_with),
    ROW(vkmat_check_options, check_op_with),
    ROW(vkmat_check_options, check_dispatch_with),
    ROW(vkmat_builder_options, build, RESERVED(vkmat_builder_options)),
    ROW(vkmat_glsl_options, compile_with, RESERVED(vkmat_glsl_options)),
    ROW(vkmat_statistics_args, statistics, fill_statistics,
        .needed = offsetof(vkmat_statistics_args, subgroup_size)),
    ROW(vkmat_tune_options, tune, fill_tune, UP_TO(vkmat_tune_options, k),
        RESERVED(vkmat_tune_options)),
    ROW(vkmat_report, describe_report),
    ROW(vkmat_report, compare_into, .is_result = true),
    ROW(vkmat_report, check_dispatch_into, .is_result = true),
    ROW(vkmat_availability, availability_into, .is_result = true),
    ROW(vkmat_float_info, describe_float_into, .is_result = true),
    ROW(vkmat_format_info, describe_format_into, .is_result = true),
};

typedef union storage {
    size_t struct_size;
    max_align_t alignment;
    uint8_t bytes[4096];
} storage;

/* Whatever lies past `size` would make the call fail if it were read. */
static storage sized(const row *r, size_t size)
{
    storage given = {.bytes = {0}};
    assert_true(r->size + NEWER_BYTES < sizeof given);
    if (r->fill)
        r->fill(&given);
    size_t kept = r->is_result ? 0 : size;
    memset(given.bytes + kept, POISON, sizeof given - kept);
    given.struct_size = size;
    return given;
}

static void expect(const row *r, storage *given, vkmat_status wanted, const char *words)
{
    size_t size = given->struct_size;
    vkmat_status got = r->call(given);
    if (got != wanted || (wanted != VKMAT_OK && !strstr(vkmat_error_message(), words)))
        fail_msg("row %d, %s of %zu bytes: %s (%s), where %s with '%s' is right", (int)(r - rows),
                 r->name, size, vkmat_status_name(got), got ? vkmat_error_message() : "",
                 vkmat_status_name(wanted), words);
    assert_int_equal(given->struct_size, size);
}

static void assert_all(const storage *given, size_t start, size_t end, uint8_t value)
{
    for (size_t i = start; i < end; i++)
        assert_int_equal(given->bytes[i], value);
}

/* Structs grow from an 8-byte boundary, so any of these might once have been released. */
static void every_older_size_works(void **state)
{
    (void)state;
    for (const row *r = rows; r < rows + COUNT(rows); r++) {
        storage whole = sized(r, r->size);
        expect(r, &whole, VKMAT_OK, "");
        for (size_t size = r->size - 8; size >= r->needed && size >= 8; size -= 8) {
            storage given = sized(r, size);
            expect(r, &given, VKMAT_OK, "");
            assert_memory_equal(given.bytes + 8, whole.bytes + 8, size - 8);
            assert_all(&given, size, sizeof given, POISON);
        }
    }
}

static void a_newer_size_works_if_its_new_fields_are_zero(void **state)
{
    (void)state;
    for (const row *r = rows; r < rows + COUNT(rows); r++) {
        storage given = sized(r, r->size + NEWER_BYTES);
        expect(r, &given, VKMAT_OK, "");
        assert_all(&given, r->size, r->size + NEWER_BYTES, 0);
        assert_all(&given, r->size + NEWER_BYTES, sizeof given, POISON);
    }
}

static void a_field_from_a_newer_version_is_refused(void **state)
{
    (void)state;
    for (const row *r = rows; r < rows + COUNT(rows); r++) {
        for (size_t byte = 0; byte < NEWER_BYTES && !r->is_result; byte++) {
            storage given = sized(r, r->size + NEWER_BYTES);
            given.bytes[r->size + byte] = 1;
            expect(r, &given, VKMAT_ERROR_UNSUPPORTED, r->name);
        }
        if (r->reserved) {
            storage given = sized(r, r->size);
            given.bytes[r->reserved] = 1;
            expect(r, &given, VKMAT_ERROR_INVALID, "reserved");
        }
    }
}

static void a_size_that_was_never_set_is_refused(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, SIZE_MAX};
    for (const row *r = rows; r < rows + COUNT(rows); r++) {
        for (size_t i = 0; i < COUNT(sizes); i++) {
            storage given = sized(r, r->size);
            given.struct_size = sizes[i];
            expect(r, &given, VKMAT_ERROR_INVALID, "struct_size");
        }
    }
}

/* An array's elements cannot grow, so `reserved` is all the room that they have. */
static void reserved_is_refused_in_any_element_of_an_array(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2; i++) {
        vkmat_spec_value values[2] = {{.value = with.in}, {.value = with.in}};
        vkmat_module *made = NULL;
        assert_ok(vkmat_module_specialize(with.module, NULL, values, 2, &made));
        vkmat_module_destroy(made);
        values[i].reserved = 1;
        assert_refused(vkmat_module_specialize(with.module, NULL, values, 2, &made),
                       VKMAT_ERROR_INVALID, "reserved");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_older_size_works),
        cmocka_unit_test(a_newer_size_works_if_its_new_fields_are_zero),
        cmocka_unit_test(a_field_from_a_newer_version_is_refused),
        cmocka_unit_test(a_size_that_was_never_set_is_refused),
        cmocka_unit_test(reserved_is_refused_in_any_element_of_an_array),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
