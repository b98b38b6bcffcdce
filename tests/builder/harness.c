#include "builder/harness.h"

#include "kernels/emit.h"
#include "ref/number.h"

#include <math.h>
#include <stdlib.h>

static void run_on_device(const runner *r, const vkmat_module *module, const launch *work)
{
    vkmat_binding bindings[MAX_BUFFERS] = {{0}};
    uint32_t count = 0;
    for (; count < MAX_BUFFERS && work->buffers[count].data; count++) {
        int64_t size = (int64_t)work->buffers[count].size;
        vkmat_view bytes = vkmat_host_array(work->buffers[count].data, VKMAT_U8, 1, &size);
        bindings[count].binding = count;
        assert_ok(vkmat_upload(r->device, &bytes, &bindings[count].view));
    }
    vkmat_dispatch_args args =
        VKMAT_DISPATCH_ARGS(.module = module, .bindings = bindings, .binding_count = count,
                            .push = work->push, .push_size = work->push_size,
                            .groups = {work->groups});
    assert_ok(vkmat_dispatch(r->device, &args));
    for (uint32_t i = 0; i < count; i++) {
        assert_ok(vkmat_buffer_read(bindings[i].view.buffer, 0, work->buffers[i].data,
                                    work->buffers[i].size));
        vkmat_buffer_destroy(bindings[i].view.buffer);
    }
}

runner *open_runner(const char *name, const char *disable)
{
    static const char *const features[VKMAT_BOOL + 1] = {[VKMAT_F64] = "shaderFloat64",
                                                         [VKMAT_F16] = "shaderFloat16",
                                                         [VKMAT_I64] = "shaderInt64",
                                                         [VKMAT_U64] = "shaderInt64",
                                                         [VKMAT_I16] = "shaderInt16",
                                                         [VKMAT_U16] = "shaderInt16",
                                                         [VKMAT_I8] = "shaderInt8",
                                                         [VKMAT_U8] = "shaderInt8",
                                                         [VKMAT_F32] = "Shader",
                                                         [VKMAT_I32] = "Shader",
                                                         [VKMAT_U32] = "Shader",
                                                         [VKMAT_BOOL] = "Shader",
                                                         [VKMAT_BF16] = "shaderBFloat16Type",
                                                         [VKMAT_E4M3] = "shaderFloat8",
                                                         [VKMAT_E5M2] = "shaderFloat8"};
    runner *r = calloc(1, sizeof *r);
    assert_non_null(r);
    r->device = open_device(name, disable);
    r->target = vkmat_device_target(r->device);
    r->newest_spirv = vkmat_target_spirv(r->target);
    r->run = run_on_device;
    for (size_t type = 0; type < COUNT(features); type++)
        r->has_type[type] = features[type] && vkmat_target_has(r->target, features[type]);
    return r;
}

int close_runner(void **state)
{
    runner *r = *state;
    if (r)
        vkmat_device_close(r->device);
    free(r);
    return 0;
}

bool thorough(void)
{
    return getenv("VKMAT_TEST_THOROUGH") != NULL;
}

vkmat_builder *start_program(const runner *r, uint32_t spirv, uint32_t local_size)
{
    vkmat_builder_options options =
        VKMAT_BUILDER_OPTIONS(.target = r->target, .environment = VKMAT_OPENCL, .spirv = spirv,
                              .local_size = {local_size});
    vkmat_builder *b = NULL;
    assert_ok(vkmat_builder_create(&options, &b));
    return b;
}

vkmat_module *finish_program(vkmat_builder *b)
{
    vkmat_module *module = NULL;
    assert_ok(ir_finish(b, &module));
    return module;
}

void run_program(const runner *r, vkmat_builder *b, const launch *work)
{
    vkmat_module *module = finish_program(b);
    r->run(r, module, work);
    vkmat_module_destroy(module);
}

vkmat_value element_at(vkmat_builder *b, vkmat_value array, uint32_t index)
{
    return vkmat_ir_at(b, array, ir_u32(b, index));
}

double number_of(vkmat_type type, uint64_t bits)
{
    return vm_ref_decode(type, bits);
}

uint64_t bits_of(vkmat_type type, double number)
{
    return vm_ref_encode(type, number, VKMAT_ROUND_TO_NEAREST_EVEN, false);
}

bool same_number(vkmat_type type, uint64_t x, uint64_t y)
{
    return x == y || (isnan(number_of(type, x)) && isnan(number_of(type, y)));
}

/* ---- Sheets ---- */

static uint32_t sheet_groups(const sheet *s)
{
    return (s->rows + LOCAL_SIZE * s->width - 1) / (LOCAL_SIZE * s->width);
}

static uint32_t padded_rows(const sheet *s)
{
    return sheet_groups(s) * LOCAL_SIZE * s->width;
}

sheet start_sheet(const runner *r, uint32_t rows, uint32_t width)
{
    sheet s = {.r = r, .b = start_program(r, 0, LOCAL_SIZE), .rows = rows, .width = width};
    vkmat_ir_type cell = vkmat_ir_vector(VKMAT_U32, 2);
    s.operands = vkmat_ir_buffer(s.b, "operands", 0, cell, VKMAT_IR_READ_ONLY);
    s.results = vkmat_ir_buffer(s.b, "results", 1, cell, VKMAT_IR_WRITE_ONLY);
    s.first_row = ir_mul_u32(s.b, vkmat_ir_builtin(s.b, VKMAT_IR_GLOBAL_ID, 0), width);
    s.in = calloc((size_t)SHEET_OPERANDS * padded_rows(&s), sizeof *s.in);
    assert_non_null(s.in);
    return s;
}

uint64_t *sheet_operand(const sheet *s, uint32_t column, uint32_t row)
{
    return &s->in[(size_t)column * padded_rows(s) + row];
}

static vkmat_value cell_index(const sheet *s, uint32_t column, uint32_t component)
{
    return ir_add_u32(s->b, s->first_row, column * padded_rows(s) + component);
}

static vkmat_value from_cell(vkmat_builder *b, vkmat_value cell, vkmat_type type)
{
    uint32_t bits = vkmat_type_bits(type);
    if (bits == 64)
        return vkmat_ir_bitcast(b, cell, vkmat_ir_scalar(type));
    vkmat_value word = vkmat_ir_extract(b, cell, 0);
    if (type == VKMAT_BOOL)
        return vkmat_ir_cmpi(b, VKMAT_CMPI_NE, ir_and_u32(b, word, 0xff), ir_u32(b, 0));
    return vkmat_ir_extract(b, vkmat_ir_bitcast(b, word, vkmat_ir_vector(type, 32 / bits)), 0);
}

static vkmat_value to_cell(vkmat_builder *b, vkmat_value x)
{
    vkmat_ir_type cell = vkmat_ir_vector(VKMAT_U32, 2);
    vkmat_type type = vkmat_ir_type_of(b, x).element;
    uint32_t bits = type ? vkmat_type_bits(type) : 32;
    if (bits == 64)
        return vkmat_ir_bitcast(b, x, cell);
    vkmat_value words[] = {ir_u32(b, 1), ir_u32(b, 0)};
    if (type == VKMAT_BOOL) {
        words[0] = vkmat_ir_select(b, x, words[0], words[1]);
    } else {
        vkmat_value copies = vkmat_ir_compose(b, vkmat_ir_vector(type, 32 / bits),
                                              (vkmat_value[]){x, x, x, x}, 32 / bits);
        words[0] =
            ir_shr_u32(b, vkmat_ir_bitcast(b, copies, vkmat_ir_scalar(VKMAT_U32)), 32 - bits);
    }
    return vkmat_ir_compose(b, cell, words, 2);
}

vkmat_value sheet_read(const sheet *s, uint32_t column, vkmat_type type)
{
    vkmat_value parts[4];
    for (uint32_t i = 0; i < s->width; i++)
        parts[i] = from_cell(s->b, ir_read(s->b, s->operands, cell_index(s, column, i)), type);
    return vkmat_ir_compose(s->b, vkmat_ir_vector(type, s->width), parts, s->width);
}

void sheet_write(sheet *s, vkmat_value value)
{
    for (uint32_t i = 0; i < s->width; i++)
        ir_write(s->b, s->results, cell_index(s, s->columns, i),
                 to_cell(s->b, vkmat_ir_extract(s->b, value, i)));
    s->columns++;
}

void run_sheet(sheet *s)
{
    size_t column_size = padded_rows(s) * sizeof(uint64_t);
    assert_true(s->columns > 0);
    s->out = calloc(s->columns, column_size);
    assert_non_null(s->out);
    launch work = {{{s->in, SHEET_OPERANDS * column_size}, {s->out, s->columns * column_size}},
                   .groups = sheet_groups(s)};
    run_program(s->r, s->b, &work);
}

uint64_t sheet_result(const sheet *s, uint32_t column, uint32_t row)
{
    return s->out[(size_t)column * padded_rows(s) + row];
}

void release_sheet(sheet *s)
{
    free(s->in);
    free(s->out);
}
