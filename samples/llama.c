/* Runs a Llama-family language model from a GGUF file, wholly on the device, with its weights as
 * they are stored. Token ids go in, and the greedy continuation comes out.
 * docs/programs.md says how to get a model and run it. The device is VKMAT_DEVICE, else the best.
 *
 * Embeddings are a gather, and rotary embedding is one map. The product for V and the rotation of K
 * write f16 straight into the cache. Residuals and SwiGLU are fused into the products, and the
 * argmax writes the array that the next token's gather reads. */
#include "files/gguf.h"
#include "files/system.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vkmat/vkmat.h>

enum { MOST_STEPS = 16, MOST_LAYERS = 256, MOST_TOKENS = 1 << 17 };
enum { ATTENTION_NORM, QUERY, KEY, VALUE, OUTPUT, MLP_NORM, GATE, UP, DOWN, WEIGHTS };

typedef struct weight {
    vkmat_view view;
    vkmat_format format;
} weight;

typedef struct layer {
    weight weights[WEIGHTS];
    vkmat_view keys, values; /* the cache: [position, head, width] */
} layer;

typedef struct model {
    vkmat_device *device;
    vkmat_stream *stream;
    int64_t layer_count, size, hidden_size, heads, cache_heads, width;
    double epsilon, rope_base;
    weight embedding, final_norm, head;
    layer layers[MOST_LAYERS];
    vkmat_view tokens, logits; /* [position]: the prompt, then each result; [1, vocabulary] */
    vkmat_view cosines, sines; /* [position, 1, width / 2, 2] */
    vkmat_view x, normed, query, key, rotated, hidden; /* [token of the prompt, ...] */
    vkmat_buffer *buffers[12 * MOST_LAYERS];
    size_t buffer_count;
} model;

static void must(outcome result)
{
    if (result == SUCCESS)
        return;
    (void)fprintf(stderr, "llama: %s\n", failure_message());
    exit((int)result);
}

static void check(vkmat_status status)
{
    must(from_library(status));
}

/* ---- Loading ---- */

#define ARRAY(type, ...)                                                                           \
    vkmat_buffer_array(NULL, type, COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

static vkmat_view allocated(model *m, vkmat_view view)
{
    uint64_t bytes = 0;
    check(vkmat_view_dense_size(&view, &bytes));
    check(vkmat_buffer_create(m->device, bytes, &view.buffer));
    m->buffers[m->buffer_count++] = view.buffer;
    return view;
}

/* Takes the host array over. */
static vkmat_view uploaded(model *m, vkmat_view host)
{
    vkmat_view view;
    check(vkmat_upload(m->device, &host, &view));
    array_release(&host);
    m->buffers[m->buffer_count++] = view.buffer;
    return view;
}

static weight load_weight(model *m, const gguf_file *file, const char *name, int64_t index)
{
    char full[64];
    (void)(index < 0 ? snprintf(full, sizeof full, "%s.weight", name)
                     : snprintf(full, sizeof full, "blk.%d.%s.weight", (int)index, name));
    weight w;
    must(gguf_tensor(file, full, &w.view, &w.format));
    w.view = uploaded(m, w.view);
    return w;
}

static int64_t load_size(const gguf_file *file, const char *key, int64_t most)
{
    double value = gguf_number_or(file, key, 0);
    if (!(value >= 1 && value <= (double)most))
        must(bad_input("%s must be there, and from 1 to %d: is this a llama?", key, (int)most));
    return (int64_t)value;
}

static void load_sizes(model *m, const gguf_file *file)
{
    m->layer_count = load_size(file, "llama.block_count", MOST_LAYERS);
    m->size = load_size(file, "llama.embedding_length", 1 << 20);
    m->hidden_size = load_size(file, "llama.feed_forward_length", 1 << 20);
    m->heads = load_size(file, "llama.attention.head_count", m->size);
    m->cache_heads = load_size(file, "llama.attention.head_count_kv", m->heads);
    m->width = m->size / m->heads;
    must(gguf_number(file, "llama.attention.layer_norm_rms_epsilon", &m->epsilon));
    m->rope_base = gguf_number_or(file, "llama.rope.freq_base", 10000);
    if (gguf_number_or(file, "llama.rope.dimension_count", (double)m->width) != (double)m->width ||
        gguf_number_or(file, "llama.rope.scaling.factor", 1) != 1 ||
        gguf_number_or(file, "llama.rope.scale_linear", 1) != 1)
        must(fail(UNSUPPORTED, "the model's rotary embedding is scaled or partial"));
}

static void load_model(model *m, const char *path, int64_t positions)
{
    gguf_file *file = NULL;
    must(gguf_open(path, &file));
    load_sizes(m, file);
    m->embedding = load_weight(m, file, "token_embd", -1);
    m->final_norm = load_weight(m, file, "output_norm", -1);
    m->head =
        gguf_has_tensor(file, "output.weight") ? load_weight(m, file, "output", -1) : m->embedding;
    if (gguf_tensor_count(file) > m->buffer_count + WEIGHTS * (size_t)m->layer_count)
        must(fail(UNSUPPORTED, "the model has further tensors, such as biases or rope_freqs"));
    vkmat_view cache = ARRAY(VKMAT_F16, positions, m->cache_heads * m->width);
    static const char *const names[WEIGHTS] = {"attn_norm", "attn_q",      "attn_k",
                                               "attn_v",    "attn_output", "ffn_norm",
                                               "ffn_gate",  "ffn_up",      "ffn_down"};
    for (layer *l = m->layers; l < m->layers + m->layer_count; l++) {
        for (size_t i = 0; i < WEIGHTS; i++)
            l->weights[i] = load_weight(m, file, names[i], l - m->layers);
        l->keys = allocated(m, cache);
        l->values = allocated(m, cache);
    }
    gguf_close(file);
}

/* A pair (u, v) becomes (u cos - v sin, v cos + u sin), so the first sine of each is negated. */
static vkmat_view rotation_table(model *m, int64_t positions, bool sines)
{
    vkmat_view table = ARRAY(VKMAT_F32, positions, 1, m->width / 2, 2);
    must(array_allocate(&table, &table));
    float *next = table.host;
    for (int64_t position = 0; position < positions; position++)
        for (int64_t i = 0; i < m->width / 2 * 2; i++) {
            double angle =
                (double)position * pow(m->rope_base, (double)(i - i % 2) / -(double)m->width);
            *next++ = (float)(!sines ? cos(angle) : i % 2 ? sin(angle) : -sin(angle));
        }
    return uploaded(m, table);
}

static void make_activations(model *m, int64_t rows, int64_t positions)
{
    m->tokens = allocated(m, ARRAY(VKMAT_I32, positions));
    m->cosines = rotation_table(m, positions, false);
    m->sines = rotation_table(m, positions, true);
    m->x = allocated(m, ARRAY(VKMAT_F32, rows, m->size));
    m->normed = allocated(m, m->x);
    m->query = allocated(m, m->x);
    m->rotated = allocated(m, m->x);
    m->key = allocated(m, ARRAY(VKMAT_F32, rows, m->cache_heads * m->width));
    m->hidden = allocated(m, ARRAY(VKMAT_F32, rows, m->hidden_size));
    m->logits = allocated(m, ARRAY(VKMAT_F32, 1, m->head.view.shape[0]));
}

/* ---- The network, as lists of steps ---- */

/* One of the three has a size. */
typedef struct step {
    vkmat_gemm_args gemm;
    vkmat_op_args op;
    vkmat_attention_args attention;
    vkmat_view inputs[4];
} step;

/* The steps for `count` tokens from position `first`. */
typedef struct pass {
    int64_t first, count;
    step steps[MOST_STEPS];
    size_t step_count;
} pass;

static vkmat_view rows(vkmat_view view, int64_t first, int64_t count)
{
    view.offset += first * view.stride[0];
    view.shape[0] = count;
    return view;
}

static vkmat_op_args *add_op(pass *p, vkmat_op_kind kind, vkmat_view output, uint32_t count,
                             const vkmat_view *inputs)
{
    step *s = &p->steps[p->step_count++];
    *s = (step){.op = VKMAT_OP_ARGS(kind, count, s->inputs, output)};
    memcpy(s->inputs, inputs, count * sizeof *inputs);
    return &s->op;
}

static vkmat_gemm_args *add_product(pass *p, vkmat_view x, weight w, vkmat_view d)
{
    step *s = &p->steps[p->step_count++];
    *s = (step){VKMAT_GEMM_ARGS(.a = x, .b = vkmat_transposed(w.view), .b_format = w.format, .d = d,
                                .with = s->inputs),
                .inputs = {d}};
    return &s->gemm;
}

static void add_norm(const model *m, pass *p, vkmat_view x, weight w, vkmat_view normed)
{
    add_op(p, VKMAT_OP_RMS_NORM, normed, 2, (vkmat_view[]){x, w.view})->epsilon = &m->epsilon;
}

/* [token, heads * width] as [token, heads, width / 2, 2]. */
static vkmat_view as_pairs(const model *m, vkmat_view x)
{
    check(vkmat_view_reshape(&x, (int64_t[]){x.shape[0], x.shape[1] / m->width, m->width / 2, 2}, 4,
                             &x));
    return x;
}

/* The same as [heads, token, width]. */
static vkmat_view as_heads(const model *m, vkmat_view x)
{
    check(vkmat_view_reshape(&x, (int64_t[]){x.shape[0], x.shape[1] / m->width, m->width}, 3, &x));
    check(vkmat_view_permute(&x, (int64_t[]){1, 0, 2}, 3, &x));
    return x;
}

static void add_rotation(const model *m, pass *p, vkmat_view x, vkmat_view rotated)
{
    vkmat_view inputs[] = {as_pairs(m, x), rows(m->cosines, p->first, p->count), as_pairs(m, x),
                           rows(m->sines, p->first, p->count)};
    check(vkmat_view_reverse(&inputs[0], 3, &inputs[2]));
    add_op(p, VKMAT_OP_MAP, as_pairs(m, rotated), 4, inputs)->expression = "a * b + c * d";
}

static void describe_layer(const model *m, const layer *l, pass *p)
{
    vkmat_view x = rows(m->x, 0, p->count), normed = rows(m->normed, 0, p->count);
    vkmat_view query = rows(m->query, 0, p->count), key = rows(m->key, 0, p->count);
    vkmat_view rotated = rows(m->rotated, 0, p->count), hidden = rows(m->hidden, 0, p->count);
    add_norm(m, p, x, l->weights[ATTENTION_NORM], normed);
    add_product(p, normed, l->weights[QUERY], query);
    add_product(p, normed, l->weights[KEY], key);
    add_product(p, normed, l->weights[VALUE], rows(l->values, p->first, p->count));
    add_rotation(m, p, query, rotated);
    add_rotation(m, p, key, rows(l->keys, p->first, p->count));
    p->steps[p->step_count++] = (step){
        .attention = VKMAT_ATTENTION_ARGS(.q = as_heads(m, rotated),
                                          .k = as_heads(m, rows(l->keys, 0, p->first + p->count)),
                                          .v = as_heads(m, rows(l->values, 0, p->first + p->count)),
                                          .output = as_heads(m, query), .causal = true)};
    add_product(p, query, l->weights[OUTPUT], x)->c = x;

    add_norm(m, p, x, l->weights[MLP_NORM], normed);
    add_product(p, normed, l->weights[UP], hidden);
    vkmat_gemm_args *gate = add_product(p, normed, l->weights[GATE], hidden);
    gate->expression = "silu(x) * a";
    gate->with_count = 1;
    add_product(p, hidden, l->weights[DOWN], x)->c = x;
}

/* Part -1 looks the tokens up, and the part after the layers leaves the next token after them. */
static void describe(const model *m, int64_t part, pass *p)
{
    p->step_count = 0;
    if (part < 0) {
        vkmat_view inputs[] = {m->embedding.view, rows(m->tokens, p->first, p->count)};
        add_op(p, VKMAT_OP_GATHER, rows(m->x, 0, p->count), 2, inputs)->format =
            m->embedding.format;
    } else if (part < m->layer_count) {
        describe_layer(m, &m->layers[part], p);
    } else {
        add_norm(m, p, rows(m->x, p->count - 1, 1), m->final_norm, rows(m->normed, 0, 1));
        add_product(p, rows(m->normed, 0, 1), m->head, m->logits);
        vkmat_view next = rows(m->tokens, p->first + p->count, 1);
        add_op(p, VKMAT_OP_ARGMAX, next, 1, &m->logits)->axis = 1;
    }
}

/* ---- Running ---- */

/* For `count` tokens at each position from `first` to `last`. */
static void compile_ahead(const model *m, int64_t first, int64_t last, int64_t count)
{
    static pass near, far;
    near.first = first, far.first = last, near.count = far.count = count;
    for (int64_t part = -1; part <= m->layer_count; part++) {
        describe(m, part, &near);
        describe(m, part, &far);
        for (step *x = near.steps, *y = far.steps; y < far.steps + far.step_count; x++, y++) {
            y->gemm.workspace = y->op.workspace = y->attention.workspace =
                vkmat_stream_workspace(m->stream);
            check(y->gemm.struct_size ? vkmat_gemm_compile(m->device, &x->gemm, &y->gemm)
                  : y->op.struct_size
                      ? vkmat_op_compile(m->device, &x->op, &y->op)
                      : vkmat_attention_compile(m->device, &x->attention, &y->attention));
        }
    }
}

static void run(const model *m, int64_t first, int64_t count)
{
    static pass p;
    p.first = first, p.count = count;
    for (int64_t part = -1; part <= m->layer_count; part++) {
        describe(m, part, &p);
        for (const step *s = p.steps; s < p.steps + p.step_count; s++)
            check(s->gemm.struct_size ? vkmat_stream_gemm(m->stream, &s->gemm)
                  : s->op.struct_size ? vkmat_stream_op(m->stream, &s->op)
                                      : vkmat_stream_attention(m->stream, &s->attention));
    }
    check(vkmat_stream_submit(m->stream));
    check(vkmat_stream_wait(m->stream, VKMAT_WAIT_FOREVER));
}

typedef struct request {
    const char *path;
    int32_t tokens[MOST_TOKENS];
    int64_t prompt, generate;
    bool json;
} request;

static int32_t read_number(const char *option, const char **text, int least)
{
    char *end = NULL;
    long long value = strtoll(*text, &end, 10);
    if (end == *text || value < least || value > INT32_MAX || (*end && *end != ','))
        must(bad_input("%s: '%s' is no 32-bit whole number of at least %d", option, *text, least));
    *text = end + (*end == ',');
    return (int32_t)value;
}

static void read_arguments(char **words, request *r)
{
    for (; *words; words++) {
        const char *value = words[1];
        if (strcmp(*words, "--json") == 0)
            r->json = true;
        else if (strcmp(*words, "--generate") == 0 && value)
            r->generate = read_number(*words++, &value, 1);
        else if (strcmp(*words, "--prompt") == 0 && value)
            for (words++; *value && r->prompt < MOST_TOKENS;)
                r->tokens[r->prompt++] = read_number("--prompt", &value, 0);
        else if (**words != '-' && !r->path)
            r->path = *words;
        else if (strcmp(*words, "--help") != 0)
            must(bad_input("'%s' is not expected here, or lacks its value", *words));
    }
    if (!r->path || !r->prompt)
        must(bad_input("usage: sample_llama MODEL.gguf --prompt 1,2,3 [--generate N] [--json]"));
    if (r->prompt + r->generate > MOST_TOKENS)
        must(bad_input("the prompt and --generate come to more than %d tokens", MOST_TOKENS));
}

static void print_result(const request *r, double prompt_seconds, double generate_seconds)
{
    printf(r->json ? "{\"tokens\": [" : "tokens    ");
    for (int64_t i = 0; i < r->generate; i++)
        printf(i ? ",%d" : "%d", r->tokens[r->prompt + i]);
    printf(r->json ? "], \"prompt_seconds\": %.6f, \"generate_seconds\": %.6f}\n"
                   : "\nprompt    %.3f s\nthe rest  %.3f s\n",
           prompt_seconds, generate_seconds);
}

int main(int argc, char **argv)
{
    static request r = {.generate = 16};
    static model m;
    read_arguments(argv + (argc > 0), &r);
    int64_t positions = r.prompt + r.generate;
    check(vkmat_device_open(NULL, &m.device));
    check(vkmat_stream_create(m.device, &m.stream));
    load_model(&m, r.path, positions);
    for (int64_t i = 0; i < r.prompt; i++)
        if (r.tokens[i] >= m.embedding.view.shape[0])
            must(bad_input("the token %d is outside the model's vocabulary", r.tokens[i]));
    make_activations(&m, r.prompt, positions);
    check(vkmat_buffer_write(m.tokens.buffer, 0, r.tokens, (uint64_t)positions * sizeof *r.tokens));
    compile_ahead(&m, 0, 0, r.prompt);
    if (r.generate > 1)
        compile_ahead(&m, r.prompt, positions - 2, 1);
    vkmat_stream_forbid_compiling(m.stream, true);

    double start = seconds_now();
    run(&m, 0, r.prompt);
    double first_token = seconds_now();
    for (int64_t position = r.prompt; position < positions - 1; position++)
        run(&m, position, 1);
    double rest = seconds_now() - first_token;
    check(vkmat_buffer_read(m.tokens.buffer, 0, r.tokens, (uint64_t)positions * sizeof *r.tokens));
    print_result(&r, first_token - start, rest);
    vkmat_device_close(m.device);
    vkmat_stream_destroy(m.stream);
    while (m.buffer_count)
        vkmat_buffer_destroy(m.buffers[--m.buffer_count]);
    return 0;
}
