#include "channel.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

json_t *problem_to_json(const struct problem *p)
{
    return json_pack("{ss si si si si sb sb sb sb sb si sb sb si sb sb si}", "type",
                     vkmat_type_name(p->type), "batch", p->batch, "m", p->m, "n", p->n, "k", p->k,
                     "trans_a", p->trans_a, "trans_b", p->trans_b, "coopmat", p->coopmat,
                     "from_host", p->from_host, "queued", p->queued, "group", p->group, "causal",
                     p->causal, "fused", p->fused, "format", p->format, "scaled", p->scaled,
                     "sparse", p->sparse, "routine", p->routine);
}

bool problem_from_json(json_t *json, struct problem *p)
{
    return !vkmat_type_parse(text_of(json, "type"), &p->type) &&
           !json_unpack(json, "{si si si si sb sb sb sb sb si sb sb si sb sb si}", "batch",
                        &p->batch, "m", &p->m, "n", &p->n, "k", &p->k, "trans_a", &p->trans_a,
                        "trans_b", &p->trans_b, "coopmat", &p->coopmat, "from_host", &p->from_host,
                        "queued", &p->queued, "group", &p->group, "causal", &p->causal, "fused",
                        &p->fused, "format", &p->format, "scaled", &p->scaled, "sparse", &p->sparse,
                        "routine", &p->routine);
}

bool problem_is_complex(const struct problem *p)
{
    return vkmat_type_real(p->type) != p->type;
}

double problem_flops(const struct problem *p)
{
    if (p->group)
        return 4.0 * p->batch * p->group * p->m * (p->n - p->causal * (p->m - 1) / 2.0) * p->k;
    double for_a_term = (p->routine == GEMM ? 2 : 1) * (problem_is_complex(p) ? 4 : 1);
    return for_a_term * p->batch * p->m * p->n * p->k;
}

vkmat_type problem_a_type(const struct problem *p)
{
    return p->group || p->format || p->scaled ? VKMAT_F32 : p->type;
}

static vkmat_type result_type(const struct problem *p)
{
    vkmat_type type = problem_a_type(p);
    if (type == VKMAT_F64 || problem_is_complex(p))
        return type;
    return type == VKMAT_I8 ? VKMAT_I32 : VKMAT_F32;
}

static size_t bytes_of(vkmat_type type, int batch, int rows, int columns)
{
    return (size_t)batch * rows * columns * vkmat_type_bits(type) / 8;
}

/* K, in the elements that each factor is stored in. */
static int a_depth(const struct problem *p)
{
    return p->sparse ? p->k / 2 : p->k;
}

static int b_depth(const struct problem *p)
{
    vkmat_format_info info = VKMAT_FORMAT_INFO();
    if (!p->format || vkmat_format_describe((vkmat_format)p->format, &info))
        return p->k;
    return p->k / (int)info.block_length * (int)info.block_bytes;
}

static vkmat_view matrices(const void *data, vkmat_type type, int batch, int rows, int columns,
                           bool transposed)
{
    int64_t shape[] = {batch, transposed ? columns : rows, transposed ? rows : columns};
    vkmat_view view = vkmat_host_array(data, type, batch > 1 ? 3 : 2, shape + (batch == 1));
    return transposed ? vkmat_transposed(view) : view;
}

struct operands operands_allocate(const struct problem *p)
{
    struct operands operands = {.problem = *p,
                                .a_bytes = bytes_of(problem_a_type(p), p->batch, p->m, a_depth(p)),
                                .b_bytes = bytes_of(p->type, p->batch, b_depth(p), p->n),
                                .d_bytes = bytes_of(result_type(p), p->batch, p->m, p->n)};
    operands.a_bytes += p->sparse ? bytes_of(VKMAT_U4, 1, p->m, p->k / 4) : 0;
    operands.b_bytes += p->scaled ? bytes_of(VKMAT_F16, 1, p->k / SCALE_BLOCK, p->n) : 0;
    if (p->routine == SYRK)
        operands.b_bytes = 0;
    if (p->group) {
        operands.a_bytes = operands.d_bytes = bytes_of(VKMAT_F32, p->batch * p->group, p->m, p->k);
        operands.b_bytes *= 2;
    }
    operands.a = allocate(operands.a_bytes);
    operands.b = allocate(operands.b_bytes);
    operands.d = memset(allocate(operands.d_bytes), 0xff, operands.d_bytes);
    operands.with[0] = matrices(operands.a, p->type, p->batch, p->m, p->k, false);
    operands.with[1] = matrices(operands.b, p->type, p->batch, p->k, p->n, false);
    return operands;
}

void operands_free(struct operands *operands)
{
    free(operands->a);
    free(operands->b);
    free(operands->d);
    *operands = (struct operands){0};
}

vkmat_gemm_args operands_args(const struct operands *operands)
{
    const struct problem *p = &operands->problem;
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.expression = p->fused ? "silu(x) * a + b" : NULL, .with = operands->with,
                        .with_count = p->fused ? 2 : 0,
                        .a = matrices(operands->a, problem_a_type(p), p->batch, p->m, a_depth(p),
                                      p->trans_a),
                        .b_format = (vkmat_format)p->format,
                        .b = matrices(operands->b, p->type, p->batch, b_depth(p), p->n, p->trans_b),
                        .d = matrices(operands->d, result_type(p), p->batch, p->m, p->n, false));
    if (p->routine == SYRK) {
        args.b = vkmat_transposed(args.a);
        args.d_structure = VKMAT_LOWER | VKMAT_SYMMETRIC;
    }
    if (p->routine == TRSM)
        args.a_structure = VKMAT_LOWER | VKMAT_INVERSE;
    if (p->sparse)
        args.a_positions = matrices((char *)operands->a + bytes_of(p->type, 1, p->m, a_depth(p)),
                                    VKMAT_U4, 1, p->m, p->k / 4, false);
    if (p->scaled) {
        args.b_scale = matrices((char *)operands->b + bytes_of(p->type, 1, p->k, p->n), VKMAT_F16,
                                1, p->k / SCALE_BLOCK, p->n, true);
        args.scale_block = SCALE_BLOCK;
    }
    return args;
}

/* The output is [queries, heads, width] in memory, as ggml writes it. */
vkmat_attention_args operands_attention(const struct operands *operands)
{
    const struct problem *p = &operands->problem;
    int heads = p->batch * p->group;
    vkmat_attention_args args = VKMAT_ATTENTION_ARGS(
            .q = vkmat_host_array(operands->a, VKMAT_F32, 3, (int64_t[]){heads, p->m, p->k}),
            .k = vkmat_host_array(operands->b, p->type, 3, (int64_t[]){p->batch, p->n, p->k}),
            .output = vkmat_host_array(operands->d, VKMAT_F32, 3, (int64_t[]){p->m, heads, p->k}),
            .causal = (uint32_t)p->causal);
    args.v = args.k;
    args.v.host = (char *)operands->b + operands->b_bytes / 2;
    vkmat_view_permute(&args.output, (int64_t[]){1, 0, 2}, 3, &args.output);
    return args;
}

bool channel_send_bytes(FILE *channel, const void *bytes, size_t count)
{
    return fwrite(bytes, 1, count, channel) == count && !fflush(channel);
}

bool channel_send(FILE *channel, json_t *message)
{
    bool sent = !json_dumpf(message, channel, 0) && channel_send_bytes(channel, "\n", 1);
    json_decref(message);
    return sent;
}

json_t *channel_receive(FILE *channel)
{
    char line[4096];
    return fgets(line, sizeof line, channel) ? json_loads(line, 0, NULL) : NULL;
}

const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double number_of(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void die(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("vkmat-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(code);
}

void *allocate(size_t bytes)
{
    void *memory = aligned_alloc(64, bytes / 64 * 64 + 64);
    if (!memory)
        die(4, "out of memory for %zu bytes", bytes);
    return memory;
}
