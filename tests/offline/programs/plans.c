/* Plans every kind of operation on the default device, and runs nothing. For each plan it prints a
 * line of JSON: the work, the kernel that it got, and the spills of all its kernels together. */
#include "gemm/combinations.h"

#include "base/arith.h"
#include "runtime/backend.h"
#include "support/blocks.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 40 << 20, SCALE_BLOCK = 32 };

static vkmat_device *device;
static vkmat_buffer *in, *out;

static void require(vkmat_status status, const char *work)
{
    if (status == VKMAT_OK)
        return;
    (void)fprintf(stderr, "%s: %s\n", work, vkmat_error_message());
    exit(1);
}

/* Null if the driver gives no count for one of them. */
static json_t *spills_of(const vkmat_plan *plan)
{
    json_int_t spills = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        const vm_figures *figures = vm_pipeline_figures(plan->steps[i].step.pipeline);
        if (!figures->known[VM_SPILLS])
            return json_null();
        spills += (json_int_t)figures->value[VM_SPILLS];
    }
    return json_integer(spills);
}

static void print_plan(const char *work, vkmat_plan *plan)
{
    json_t *line =
        json_pack("{s:s, s:s, s:s, s:o}", "work", work, "kernel", vkmat_plan_kernel(plan),
                  "explanation", vkmat_plan_explanation(plan), "spills", spills_of(plan));
    json_dumpf(line, stdout, 0);
    putchar('\n');
    json_decref(line);
    vkmat_plan_destroy(plan);
}

static bool can_compute(vkmat_type type)
{
    return vkmat_type_real(type) != VKMAT_F64 ||
           vkmat_target_has(vkmat_device_target(device), "shaderFloat64");
}

/* ---- Products ---- */

/* Between them they reach every rule of the default table. */
static const struct shape {
    int64_t m, n, k;
    const char *layout; /* as in BLAS: whether A and B are transposed */
    bool is_common;
} shapes[] = {
    {1024, 1024, 1024, "NN", true}, {1024, 1024, 1024, "NT", true}, {1024, 1024, 1024, "TN"},
    {1, 2048, 2048, "NT", true},    {1, 2048, 2048, "NN", true},    {1, 512, 512, "NT"},
    {4, 2048, 2048, "NT"},          {4, 2048, 2048, "NN"},          {8, 2048, 2048, "NT"},
    {8, 2048, 2048, "NN"},          {16, 1024, 1024, "NT"},         {16, 16, 4096, "NN"},
    {256, 256, 2048, "NT", true},   {2048, 2048, 256, "NN"},        {1025, 1027, 1023, "NN"},
};

static vkmat_view input(vkmat_type type, int64_t rows, int64_t columns, char letter)
{
    return letter == 'T' ? vkmat_transposed(vkmat_buffer_matrix(in, type, columns, rows))
                         : vkmat_buffer_matrix(in, type, rows, columns);
}

static vkmat_view scale(const gemm_case *c, scaling how, int64_t lines, int64_t k)
{
    if (how == NO_SCALE)
        return (vkmat_view){0};
    return input(VKMAT_F16, how == PER_TENSOR ? 1 : lines,
                 how == PER_BLOCK ? vm_ceil_div(k, c->scale_block) : 1, 'N');
}

static void plan_product(const gemm_case *c, const struct shape *s)
{
    char work[128];
    (void)snprintf(work, sizeof work,
                   "gemm %" PRId64 "x%" PRId64 "x%" PRId64 " %s %s %s%s%s%s%s%s%s", s->m, s->n,
                   s->k, s->layout, vkmat_type_name(c->a), vkmat_type_name(c->b),
                   c->scale_block ? " scaled" : "", c->sparse ? " sparse" : "",
                   c->bias ? " bias gelu" : "", c->expression ? " fused" : "",
                   c->batch_invariant ? " invariant" : "", c->batch[0] ? " heads" : "");
    int64_t groups = vm_ceil_div(s->k, 4);
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = input(c->a, s->m, c->sparse ? 2 * groups : s->k, s->layout[0]),
                        .b = input(c->b, s->k, s->n, s->layout[1]),
                        .a_scale = scale(c, c->a_scale, s->m, s->k),
                        .b_scale = vkmat_transposed(scale(c, c->b_scale, s->n, s->k)),
                        .scale_block = c->scale_block, .accumulator = c->accumulator,
                        .saturate = c->saturate, .activation = c->activation, .d.type = c->d);
    if (c->sparse)
        args.a_positions = input(VKMAT_U4, s->m, groups, s->layout[0]);
    if (c->bias)
        args.bias = vkmat_buffer_array(in, c->bias, 1, &s->n);
    vkmat_view with[] = {input(c->d, s->m, s->n, 'N'), input(VKMAT_F32, s->m, s->n, 'N')};
    args.expression = c->expression;
    args.with = with;
    args.with_count = c->expression ? COUNT(with) : 0;
    args.batch_invariant = c->batch_invariant;
    if (c->batch[0]) { /* the heads of a group share one B */
        args.a = vkmat_buffer_array(in, c->a, 4, (int64_t[]){c->batch[0], c->batch[1], s->m, s->k});
        args.a.stride[1] = 2 * args.a.stride[0];
        args.b = vkmat_transposed(
            vkmat_buffer_array(in, c->b, 4, (int64_t[]){c->batch[0], 1, s->n, s->k}));
    }
    vkmat_view d;
    require(vkmat_gemm_result(&args, &d), work);
    args.d = d;
    args.d.buffer = out;
    vkmat_plan *plan = NULL;
    require(vkmat_gemm_plan(device, &args, &plan), work);
    print_plan(work, plan);
}

static void plan_shapes(gemm_case c, bool rare_too)
{
    for (const struct shape *s = shapes; s < shapes + COUNT(shapes); s++)
        if (can_compute(c.a) && (s->is_common || rare_too))
            plan_product(&c, s);
}

/* Many rows, and perhaps one too. */
static void plan_some(gemm_case c, bool one_row_too)
{
    if (thorough()) {
        plan_shapes(c, true);
        return;
    }
    plan_product(&c, &shapes[1]);
    if (one_row_too)
        plan_product(&c, &shapes[3]);
}

static void plan_products(void)
{
    const gemm_case usual[] = {
        {.a = VKMAT_F32, .b = VKMAT_F32},
        {.a = VKMAT_F16, .b = VKMAT_F16},
        {.a = VKMAT_I8, .b = VKMAT_I8},
        {.a = VKMAT_F16, .b = VKMAT_I4, .b_scale = PER_BLOCK, .scale_block = SCALE_BLOCK},
    };
    for (size_t i = 0; i < COUNT(usual); i++)
        plan_shapes(usual[i], thorough());
    gemm_case layer = {.a = VKMAT_F16, .b = VKMAT_F16, .d = VKMAT_F16, .bias = VKMAT_F32};
    layer.activation = VKMAT_ACTIVATION_GELU;
    plan_product(&layer, &shapes[1]);
    for (size_t i = 0; i < (thorough() ? COUNT(usual) : 2); i++) {
        gemm_case c = usual[i];
        c.batch_invariant = true;
        plan_some(c, i == 1);
        c = usual[i];
        c.d = VKMAT_F16;
        c.expression = "silu(x) * a + b";
        plan_some(c, i == 1);
    }
    plan_product(&(gemm_case){.a = VKMAT_F16, .b = VKMAT_F16, .batch = {4, 3}},
                 &(struct shape){256, 256, 128, "NT"});
    plan_product(&(gemm_case){.a = VKMAT_F16, .b = VKMAT_F16, .sparse = true}, &shapes[1]);
    for (size_t i = 0; thorough() && i < COMBINATIONS; i++)
        plan_shapes(combination(i, false), false);
}

/* ---- Quantised weights, which lie along K unless a checkpoint packs them ---- */

static void plan_quantised(gemm_case c, const struct shape *s)
{
    static const char *const packings[] = {
        [VKMAT_PACKING_GPTQ] = "gptq", [VKMAT_PACKING_AWQ] = "awq"};
    const char *b = c.b_format ? vm_format(c.b_format)->name : packings[c.packing];
    char work[128];
    (void)snprintf(work, sizeof work, "gemm %" PRId64 "x%" PRId64 "x%" PRId64 " NT %s %s%s%s", s->m,
                   s->n, s->k, vkmat_type_name(c.a), b ? b : vkmat_type_name(c.b),
                   c.compute ? " compute=" : "", c.compute ? vkmat_type_name(c.compute) : "");
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = input(c.a, s->m, s->k, 'N'),
                        .b = input(c.b_format ? VKMAT_U8 : c.b, vm_format_bytes(c.b_format, s->k),
                                   s->n, 'T'),
                        .d = vkmat_buffer_matrix(out, VKMAT_F32, s->m, s->n),
                        .b_format = c.b_format, .b_packing = c.packing, .compute = c.compute);
    if (c.packing) {
        bool is_awq = c.packing == VKMAT_PACKING_AWQ;
        args.scale_block = 128;
        args.b = input(VKMAT_I32, is_awq ? s->k : s->k / 8, is_awq ? s->n / 8 : s->n, 'N');
        args.b_scale = input(VKMAT_F16, s->k / 128, s->n, 'N');
        args.b_zero = input(VKMAT_I32, s->k / 128, s->n / 8, 'N');
    }
    vkmat_plan *plan = NULL;
    require(vkmat_gemm_plan(device, &args, &plan), work);
    print_plan(work, plan);
}

static void plan_precisions(gemm_case c)
{
    static const vkmat_type ways[][2] = {
        {VKMAT_F16}, {VKMAT_F32}, {VKMAT_F32, VKMAT_F16}, {VKMAT_F32, VKMAT_I8}};
    for (size_t i = 0; i < COUNT(ways); i++) {
        c.a = ways[i][0];
        c.compute = ways[i][1];
        for (const struct shape *s = shapes; s < shapes + COUNT(shapes); s++)
            if (strcmp(s->layout, "NT") == 0 && (s->is_common || s->m == 4 || s->m == 16))
                plan_quantised(c, s);
    }
}

static void plan_formats(void)
{
    plan_quantised((gemm_case){.a = VKMAT_F16, .b_format = VKMAT_Q4_K}, &shapes[1]);
    plan_quantised((gemm_case){.a = VKMAT_F32, .b_format = VKMAT_Q6_K}, &shapes[3]);
    plan_quantised((gemm_case){.a = VKMAT_F32, .b_format = VKMAT_Q4_0, .compute = VKMAT_I8},
                   &shapes[1]);
    plan_quantised((gemm_case){.a = VKMAT_F32, .b_format = VKMAT_Q4_K, .compute = VKMAT_I8},
                   &shapes[3]);
    if (!thorough())
        return;
    for (vkmat_format format = next_format(0); format; format = next_format(format))
        plan_precisions((gemm_case){.b_format = format});
    plan_precisions((gemm_case){.packing = VKMAT_PACKING_GPTQ});
    plan_precisions((gemm_case){.packing = VKMAT_PACKING_AWQ});
    plan_quantised((gemm_case){.a = VKMAT_F32, .b = VKMAT_F32, .compute = VKMAT_F16}, &shapes[1]);
    plan_quantised((gemm_case){.a = VKMAT_F32, .b = VKMAT_BF16, .compute = VKMAT_BF16}, &shapes[1]);
}

/* ---- Complex and structured products ---- */

static void plan_routine(const char *name, vkmat_type type, const char *layout, int64_t n,
                         vkmat_gemm_args args)
{
    enum { SIZE = 1024 };
    char work[64];
    (void)snprintf(work, sizeof work, "%s %s %s", name, vkmat_type_name(type), layout);
    args.struct_size = sizeof args;
    args.a = input(type, SIZE, SIZE, layout[0]);
    args.b = input(type, SIZE, n, layout[1]);
    args.d = vkmat_buffer_matrix(out, type, SIZE, n);
    if (args.d_structure)
        args.c = args.d;
    args.alpha_imaginary = args.beta_imaginary = args.d_structure && vkmat_type_real(type) != type;
    vkmat_plan *plan = NULL;
    require(vkmat_gemm_plan(device, &args, &plan), work);
    print_plan(work, plan);
}

#define PLAN_ROUTINE(name, layout, n, ...)                                                         \
    plan_routine(#name, type, layout, n, (vkmat_gemm_args){__VA_ARGS__})

static void plan_level_3(vkmat_type type)
{
    PLAN_ROUTINE(trsm, "NN", 1024, .a_structure = VKMAT_LOWER | VKMAT_INVERSE);
    PLAN_ROUTINE(herk, "NT", 1024, .d_structure = VKMAT_LOWER | VKMAT_HERMITIAN);
    if (!thorough())
        return;
    PLAN_ROUTINE(trsm, "TT", 1024, .b_structure = VKMAT_UPPER | VKMAT_INVERSE | VKMAT_CONJUGATE);
    PLAN_ROUTINE(trsv, "NN", 1, .a_structure = VKMAT_UPPER | VKMAT_INVERSE | VKMAT_UNIT_DIAGONAL);
    PLAN_ROUTINE(trmm, "NN", 1024, .a_structure = VKMAT_LOWER);
    PLAN_ROUTINE(trmm, "TN", 1024, .a_structure = VKMAT_UPPER | VKMAT_UNIT_DIAGONAL);
    PLAN_ROUTINE(hemm, "NN", 1024, .b_structure = VKMAT_UPPER | VKMAT_HERMITIAN);
    PLAN_ROUTINE(her2k, "TN", 1024, .d_structure = VKMAT_UPPER | VKMAT_HERMITIAN | VKMAT_RANK_2K);
    PLAN_ROUTINE(gemv, "TN", 1, .a_structure = VKMAT_CONJUGATE);
}

static void plan_structured(void)
{
    static const vkmat_type types[] = {VKMAT_F32, VKMAT_C64, VKMAT_F64, VKMAT_C128, VKMAT_F16};
    for (size_t i = 0; i < (thorough() ? COUNT(types) : 1); i++)
        if (can_compute(types[i]))
            plan_level_3(types[i]);
}

/* ---- The other operations ---- */

#define ARRAY(type, ...)                                                                           \
    vkmat_buffer_array(in, type, COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
#define LIST(...) ((vkmat_list){(int64_t[]){__VA_ARGS__}, COUNT(((int64_t[]){__VA_ARGS__}))})
#define INPUTS(...)                                                                                \
    .inputs = (vkmat_view[]){__VA_ARGS__}, .input_count = COUNT(((vkmat_view[]){__VA_ARGS__}))
#define PLAN_OP(name, ...)                                                                         \
    plan_op(#name, (vkmat_op_args)VKMAT_OP_ARGS(.kind = VKMAT_OP_##name, __VA_ARGS__))

static void plan_op(const char *name, vkmat_op_args args)
{
    char work[64];
    (void)snprintf(work, sizeof work, "op %s %s", name, vkmat_type_name(args.inputs->type));
    vkmat_view output;
    require(vkmat_op_result(&args, &output), work);
    args.output = output;
    args.output.buffer = out;
    vkmat_plan *plan = NULL;
    require(vkmat_op_plan(device, &args, &plan), work);
    print_plan(work, plan);
}

static void plan_float_ops(vkmat_type type)
{
    vkmat_view matrices = ARRAY(type, 9999, 4, 4), vectors = ARRAY(type, 9999, 4);
    vkmat_view x = ARRAY(type, 1024, 1024);
    PLAN_OP(MATRIX_TIMES_MATRIX, INPUTS(matrices, matrices));
    PLAN_OP(MATRIX_TIMES_VECTOR, INPUTS(matrices, vectors));
    PLAN_OP(VECTOR_TIMES_MATRIX, INPUTS(vectors, matrices));
    PLAN_OP(OUTER_PRODUCT, INPUTS(vectors, vectors));
    PLAN_OP(MATRIX_TIMES_SCALAR, INPUTS(matrices), .value = 2);
    PLAN_OP(CMPF, INPUTS(x, x), .cmpf = VKMAT_CMPF_OLT);
    PLAN_OP(CAST, INPUTS(x), .output.type = VKMAT_E4M3, .saturate = true);
    PLAN_OP(REDUCE, INPUTS(x), .axis = 0, .rmw = VKMAT_RMW_ADDF);
    PLAN_OP(REDUCE, INPUTS(x), .axis = 1, .rmw = VKMAT_RMW_MAXIMUMF);
    PLAN_OP(SCATTER, INPUTS(x, ARRAY(VKMAT_I32, 1024), x), .rmw = VKMAT_RMW_ADDF);
}

static void plan_layers(vkmat_type type)
{
    vkmat_view x = ARRAY(type, 1024, 1024), row = ARRAY(type, 1024);
    vkmat_view ragged = ARRAY(type, 1023, 1021), ragged_row = ARRAY(type, 1021);
    vkmat_view halves = ARRAY(type, 64, 8, 2, 32), angles = ARRAY(type, 64, 1, 1, 32), partners;
    require(vkmat_view_reverse(&halves, 2, &partners), "partners");
    PLAN_OP(MAP, INPUTS(x, x, row), .expression = "silu(a) * b + c");
    PLAN_OP(MAP, INPUTS(halves, angles, partners, angles, ARRAY(type, 2, 1)),
            .expression = "a * b + c * d * e");
    PLAN_OP(MAP, INPUTS(x, x), .expression = "a > b ? gelu(a) : tanh(pow(a, b)) + sin(b)");
    PLAN_OP(SOFTMAX, INPUTS(x), .axis = 1);
    PLAN_OP(SOFTMAX, INPUTS(ragged), .axis = 0);
    PLAN_OP(RMS_NORM, INPUTS(x, row));
    PLAN_OP(LAYER_NORM, INPUTS(x, row, row));
    PLAN_OP(LAYER_NORM, INPUTS(ragged, ragged_row, ragged_row));
    PLAN_OP(LAYER_NORM, INPUTS(ARRAY(type, 1 << 20)));
    PLAN_OP(ARGMAX, INPUTS(ragged), .axis = 1);
    PLAN_OP(GATHER, INPUTS(x, ARRAY(VKMAT_I32, 64)));
}

static void plan_integer_ops(vkmat_type type)
{
    vkmat_view x = ARRAY(type, 1024, 1024);
    PLAN_OP(CMPI, INPUTS(x, x), .cmpi = VKMAT_CMPI_SLT);
    PLAN_OP(CAST, INPUTS(x), .output.type = VKMAT_F16);
    PLAN_OP(REDUCE, INPUTS(x), .axis = 1, .rmw = VKMAT_RMW_ADDI);
    PLAN_OP(SCATTER, INPUTS(x, ARRAY(VKMAT_I32, 1024), x), .rmw = VKMAT_RMW_ASSIGN);
}

static void plan_layout_ops(vkmat_type type)
{
    vkmat_view x = ARRAY(type, 1024, 1024), ragged = ARRAY(type, 1023, 1021);
    PLAN_OP(TRANSPOSE, INPUTS(x));
    PLAN_OP(TRANSPOSE, INPUTS(ragged));
    PLAN_OP(REVERSE, INPUTS(x), .axis = 1);
    PLAN_OP(SLICE, INPUTS(x), .start = LIST(1, 3), .size = LIST(500, 600));
    PLAN_OP(TILE, INPUTS(x), .multiples = LIST(1, 2));
    PLAN_OP(CONCAT, INPUTS(x, x), .axis = 1);
    PLAN_OP(PAD, INPUTS(x), .padding = LIST(1, 1, 2, 2));
    PLAN_OP(RESHAPE, INPUTS(vkmat_transposed(x)), .shape = LIST(512, 2048));
    PLAN_OP(COPY, INPUTS(x));
}

static void plan_ops(void)
{
    for (vkmat_type type = VKMAT_F64; type <= VKMAT_U4; type++) {
        if (!can_compute(type) || (type != VKMAT_F32 && type != VKMAT_I8 && !thorough()))
            continue;
        if (type <= VKMAT_F16)
            plan_float_ops(type);
        if (vkmat_type_is_float(type))
            plan_layers(type);
        if (!vkmat_type_is_float(type))
            plan_integer_ops(type);
        plan_layout_ops(type);
    }
    for (vkmat_format format = thorough() ? next_format(0) : VKMAT_MXFP4; format;
         format = next_format(format)) {
        vkmat_view blocks = ARRAY(VKMAT_U8, 1024, vm_format_bytes(format, 1024));
        PLAN_OP(CAST, INPUTS(blocks), .format = format, .output.type = VKMAT_F16);
        PLAN_OP(GATHER, INPUTS(blocks, ARRAY(VKMAT_I32, 64)), .format = format);
    }
}

/* ---- Attention ---- */

static void plan_attention(int64_t queries, int64_t width, vkmat_type q, vkmat_type cache,
                           bool masked)
{
    char work[64];
    (void)snprintf(work, sizeof work, "attention %" PRId64 "x%" PRId64 " %s %s%s", queries, width,
                   vkmat_type_name(q), vkmat_type_name(cache), masked ? " masked" : "");
    vkmat_attention_args args =
        VKMAT_ATTENTION_ARGS(.q = ARRAY(q, 8, queries, width), .k = ARRAY(cache, 2, 1024, width),
                             .causal = true);
    args.v = args.k;
    args.output = args.q;
    args.output.buffer = out;
    if (masked)
        args.mask = ARRAY(VKMAT_F16, queries, 1024);
    vkmat_plan *plan = NULL;
    require(vkmat_attention_plan(device, &args, &plan), work);
    print_plan(work, plan);
}

static void plan_attentions(void)
{
    plan_attention(1, 128, VKMAT_F32, VKMAT_F16, false);
    plan_attention(512, 128, VKMAT_F32, VKMAT_F16, true);
    plan_attention(512, 256, VKMAT_F16, VKMAT_F16, false);
    const int64_t widths[] = {32, 63, 64, 80, 96, 128, 192, 256};
    for (size_t i = 0; thorough() && i < 2 * COUNT(widths); i++)
        for (vkmat_type cache = VKMAT_F32; cache <= VKMAT_BF16; cache++)
            plan_attention(i % 2 ? 512 : 1, widths[i / 2], i % 4 < 2 ? VKMAT_F32 : cache, cache,
                           i % 3);
}

int main(void)
{
    device = open_with((vkmat_device_options)VKMAT_DEVICE_OPTIONS());
    require(vkmat_buffer_create(device, BUFFER_BYTES, &in), "inputs");
    require(vkmat_buffer_create(device, BUFFER_BYTES, &out), "outputs");
    plan_formats();
    plan_products();
    plan_structured();
    plan_ops();
    plan_attentions();
    vkmat_buffer_destroy(in);
    vkmat_buffer_destroy(out);
    vkmat_device_close(device);
    return 0;
}
