#include "cases.h"

#include <math.h>
#include <string.h>

#define SIZES(rows, columns, depth) .batch = 1, .m = (rows), .n = (columns), .k = (depth)
#define CUBE(size) SIZES(size, size, size)
/* Models store their weights with K contiguous. */
#define INFERENCE(rows, size) SIZES(rows, size, size), .trans_b = true
#define BLOCKS(kind, rows) VKMAT_U8, INFERENCE(rows, 4096), .format = (kind)
#define ATTENTION(heads, kv_heads, queries, keys, width)                                           \
    VKMAT_F16, .batch = (kv_heads), .group = (heads) / (kv_heads), .m = (queries), .n = (keys),    \
               .k = (width)

/* The leading types of this list. */
static const vkmat_type types[] = {VKMAT_F32, VKMAT_F16, VKMAT_BF16, VKMAT_I8, VKMAT_F64};
enum { F32 = 1, F32_F16 = 2, FLOATS_TO_32 = 3, EVERY_TYPE = 5 };

/* Cold cases come first: a child's peak memory starts from its parent's. */
static const struct shape {
    size_t types;
    struct bench_case like;
} shapes[] = {
    {F32, {"first-result", {CUBE(256), .trans_b = true}, .cold = true}},
    {F32, {"peak-memory", {CUBE(1024), .trans_b = true}, .cold = true}},
    {FLOATS_TO_32, {"8192", {CUBE(8192), .queued = true}, .gpu_only = true}},
    {F32_F16, {"gemv-16384", {INFERENCE(1, 16384), .queued = true}, .gpu_only = true}},
    {F32, {"4096-from-host", {CUBE(4096), .from_host = true}, .gpu_only = true}},
    {F32, {"tiny", {CUBE(8)}}},
    {F32, {"tiny-from-host", {CUBE(8), .from_host = true}}},
    {EVERY_TYPE, {"64", {CUBE(64)}}},
    {EVERY_TYPE, {"128", {CUBE(128)}}},
    {EVERY_TYPE, {"256", {CUBE(256)}}},
    {EVERY_TYPE, {"512", {CUBE(512)}}},
    {EVERY_TYPE, {"1024", {CUBE(1024)}}},
    {EVERY_TYPE, {"2048", {CUBE(2048)}}},
    {0, {"f32-syrk-256", {VKMAT_F32, CUBE(256), .routine = SYRK}, {VKMAT_F32, CUBE(256)}}},
    {0, {"f64-syrk-256", {VKMAT_F64, CUBE(256), .routine = SYRK}, {VKMAT_F64, CUBE(256)}}},
    {0, {"f32-trsm-256", {VKMAT_F32, CUBE(256), .routine = TRSM}, {VKMAT_F32, CUBE(256)}}},
    {0, {"f64-trsm-256", {VKMAT_F64, CUBE(256), .routine = TRSM}, {VKMAT_F64, CUBE(256)}}},
    {0, {"c64-256", {VKMAT_C64, CUBE(256)}, {VKMAT_F32, CUBE(256)}}},
    {0, {"c128-256", {VKMAT_C128, CUBE(256)}, {VKMAT_F64, CUBE(256)}}},
    {0, {"f32-syrk-2048", {VKMAT_F32, CUBE(2048), .routine = SYRK}, {VKMAT_F32, CUBE(2048)}}},
    {0, {"f64-syrk-2048", {VKMAT_F64, CUBE(2048), .routine = SYRK}, {VKMAT_F64, CUBE(2048)}}},
    {0, {"f32-trsm-2048", {VKMAT_F32, CUBE(2048), .routine = TRSM}, {VKMAT_F32, CUBE(2048)}}},
    {0, {"f64-trsm-2048", {VKMAT_F64, CUBE(2048), .routine = TRSM}, {VKMAT_F64, CUBE(2048)}}},
    {0, {"c64-2048", {VKMAT_C64, CUBE(2048)}, {VKMAT_F32, CUBE(2048)}}},
    {0, {"c128-2048", {VKMAT_C128, CUBE(2048)}, {VKMAT_F64, CUBE(2048)}}},
    {0, {"f16-coopmat", {VKMAT_F16, CUBE(1024), .coopmat = true}}},
    {EVERY_TYPE, {"ragged", {SIZES(1000, 999, 1001)}, {CUBE(1024)}}},
    {EVERY_TYPE, {"nt", {CUBE(1024), .trans_b = true}, {CUBE(1024)}}},
    {EVERY_TYPE, {"tn", {CUBE(1024), .trans_a = true}, {CUBE(1024)}}},
    {EVERY_TYPE, {"tt", {CUBE(1024), .trans_a = true, .trans_b = true}, {CUBE(1024)}}},
    {F32_F16, {"fused", {CUBE(1024), .fused = true}, {CUBE(1024)}}},
    {EVERY_TYPE, {"gemv", {INFERENCE(1, 4096)}}},
    {F32, {"gemv-nn", {SIZES(1, 4096, 4096)}}},
    {EVERY_TYPE, {"8-rows", {INFERENCE(8, 4096)}}},
    {EVERY_TYPE, {"512-rows", {INFERENCE(512, 4096)}}},
    {0, {"q8_0-1-row", {BLOCKS(VKMAT_Q8_0, 1)}}},
    {0, {"q4_0-1-row", {BLOCKS(VKMAT_Q4_0, 1)}}},
    {0, {"q4_k-1-row", {BLOCKS(VKMAT_Q4_K, 1)}}},
    {0, {"q8_0-512-rows", {BLOCKS(VKMAT_Q8_0, 512)}}},
    {0, {"q4_0-512-rows", {BLOCKS(VKMAT_Q4_0, 512)}}},
    {0, {"q4_k-512-rows", {BLOCKS(VKMAT_Q4_K, 512)}}},
    {0,
     {"i8-scaled", {VKMAT_I8, INFERENCE(1, 4096), .scaled = true}, {VKMAT_I8, INFERENCE(1, 4096)}}},
    {0,
     {"i4-scaled", {VKMAT_I4, INFERENCE(1, 4096), .scaled = true}, {VKMAT_I8, INFERENCE(1, 4096)}}},
    {0,
     {"f16-sparse",
      {VKMAT_F16, SIZES(4096, 1, 4096), .sparse = true},
      {VKMAT_F16, SIZES(4096, 1, 4096)}}},
    {EVERY_TYPE, {"deep", {SIZES(64, 64, 65536)}}},
    {EVERY_TYPE, {"batch", {.batch = 4096, .m = 16, .n = 16, .k = 16}}},
    {F32, {"tenfold-m", {SIZES(5120, 512, 512)}, {CUBE(512)}}},
    {F32, {"tenfold-k", {SIZES(512, 512, 5120)}, {CUBE(512)}}},
    {F32, {"tenfold-all", {CUBE(1103)}, {CUBE(512)}}},
    /* SmolLM2-135M's heads, and Llama 3's at half their number. */
    {0, {"attention-64-512", {ATTENTION(9, 3, 512, 512, 64)}}},
    {0, {"attention-64-causal", {ATTENTION(9, 3, 512, 512, 64), .causal = true}}},
    {0, {"attention-64-1", {ATTENTION(9, 3, 1, 512, 64)}}},
    {0, {"attention-64-1-long", {ATTENTION(9, 3, 1, 8192, 64)}}},
    {0, {"attention-128-512", {ATTENTION(16, 4, 512, 512, 128)}}},
    {0, {"attention-128-causal", {ATTENTION(16, 4, 512, 512, 128), .causal = true}}},
    {0, {"attention-128-1", {ATTENTION(16, 4, 1, 512, 128)}}},
    {0, {"attention-128-1-long", {ATTENTION(16, 4, 1, 8192, 128)}}},
};

size_t cases_list(struct bench_case cases[MAX_CASES])
{
    size_t count = 0;
    for (const struct shape *shape = shapes; shape < shapes + COUNT(shapes); shape++) {
        if (!shape->types)
            cases[count++] = shape->like;
        for (size_t t = 0; t < shape->types; t++) {
            struct bench_case *added = &cases[count++];
            *added = shape->like;
            added->problem.type = added->baseline.type = types[t];
            snprintf(added->name, sizeof added->name, "%s-%.24s", vkmat_type_name(types[t]),
                     shape->like.name);
        }
    }
    return count;
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 11;
}

/* Drawing from a converted table is far quicker than converting each element. */
static void fill(char *data, size_t bytes, vkmat_type type, double range, uint64_t state)
{
    enum { VALUES = 1 << 13 };
    static double reals[VALUES], table[VALUES];
    for (size_t i = 0; i < VALUES; i++)
        reals[i] = ((double)next_random(&state) * 0x1p-52 - 1) * range;
    vkmat_view from = vkmat_host_matrix(reals, VKMAT_F64, 1, VALUES);
    vkmat_view to = vkmat_host_matrix(table, type, 1, VALUES);
    if (vkmat_convert(&from, &to))
        die(4, "%s", vkmat_error_message());

    size_t size = vkmat_type_bits(type) / 8;
    for (size_t at = 0; at < bytes; at += size)
        memcpy(data + at, (char *)table + (next_random(&state) >> 40) * size, size);
}

static void fill_bits(unsigned char *data, size_t bytes, uint64_t state)
{
    for (size_t at = 0; at < bytes; at++)
        data[at] = (unsigned char)(next_random(&state) >> 40);
}

/* The formats that are timed start each block with one or two f16 factors, made about 0.01 here. */
static void fill_blocks(unsigned char *data, size_t bytes, vkmat_format format)
{
    vkmat_format_info info = VKMAT_FORMAT_INFO();
    if (vkmat_format_describe(format, &info))
        die(4, "%s", vkmat_error_message());
    fill_bits(data, bytes, 2);
    for (size_t at = 0; at < bytes; at += info.block_bytes)
        data[at + 1] = data[at + 3] = 0x21;
}

/* A random triangle is so ill-conditioned that its solution overflows. With this diagonal the other
 * terms of a row still weigh about as much as it does. */
static void strengthen_diagonal(const vkmat_view *a, double range)
{
    double value = range * sqrt((double)a->shape[0]);
    vkmat_view from = {.host = &value, .type = VKMAT_F64, .rank = 1, .shape = {a->shape[0]}};
    vkmat_view diagonal = *a;
    diagonal.rank = 1;
    diagonal.stride[0] += a->stride[1];
    if (vkmat_convert(&from, &diagonal))
        die(4, "%s", vkmat_error_message());
}

/* The bytes of an operand from where `part` starts. */
static size_t bytes_from(const vkmat_view *part, const void *start, size_t bytes)
{
    return bytes - (size_t)((const char *)part->host - (const char *)start);
}

struct operands cases_operands(const struct problem *problem)
{
    struct operands operands = operands_allocate(problem);
    vkmat_gemm_args args = operands_args(&operands);
    vkmat_type type = vkmat_type_real(problem->type);
    /* A long sum's error bound would hide operands narrowed to f16, but their overflow shows. */
    bool is_narrow = type == VKMAT_F16 || problem->format || problem->scaled;
    double range = is_narrow ? 1 : type == VKMAT_I8 ? 127 : 1e5;
    fill(operands.a, operands.a_bytes, vkmat_type_real(problem_a_type(problem)), range, 1);
    if (problem->routine == TRSM)
        strengthen_diagonal(&args.a, range);
    if (problem->format)
        fill_blocks(operands.b, operands.b_bytes, (vkmat_format)problem->format);
    else if (problem->scaled)
        fill_bits(operands.b, operands.b_bytes, 2);
    else
        fill(operands.b, operands.b_bytes, type, range, 2);
    if (problem->scaled)
        fill(args.b_scale.host, bytes_from(&args.b_scale, operands.b, operands.b_bytes), VKMAT_F16,
             1, 3);
    if (problem->sparse)
        fill_bits(args.a_positions.host,
                  bytes_from(&args.a_positions, operands.a, operands.a_bytes), 3);
    return operands;
}
