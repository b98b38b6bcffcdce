/* One feed-forward block of a BERT-style model, with f32, f16 and int8 weights:
 *
 *     y = gelu(x W1' + b1) W2' + b2
 *
 * usage: sample_feed_forward model.safetensors [LAYER]
 *
 * Try the file of sentence-transformers/all-MiniLM-L6-v2. LAYER is "encoder.layer.0" by default. */
#include "files/files.h"
#include "files/system.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <vkmat/vkmat.h>

enum { TOKENS = 128, TIMED_RUNS = 5 };

/* Weights are stored as PyTorch keeps them: a row for each output. */
typedef struct dense_layer {
    vkmat_view weights, bias, scales;
} dense_layer;

typedef struct block {
    vkmat_view x, hidden, y;
    dense_layer layers[2];
} block;

typedef struct precision {
    const char *name;
    vkmat_type activations, weights;
} precision;

static void must(outcome result)
{
    if (result == SUCCESS)
        return;
    fprintf(stderr, "feed_forward: %s\n", failure_message());
    exit((int)result);
}

static void check(vkmat_status status)
{
    must(from_library(status));
}

static vkmat_view new_matrix(vkmat_type type, int64_t rows, int64_t columns)
{
    vkmat_view matrix = vkmat_host_matrix(NULL, type, rows, columns);
    must(array_allocate(&matrix, &matrix));
    return matrix;
}

static vkmat_view load_tensor(const char *path, const char *layer, const char *part, uint32_t rank)
{
    char name[FILENAME_MAX + 256];
    snprintf(name, sizeof name, "%s:%s.%s", path, layer, part);
    vkmat_view stored;
    vkmat_view tensor;
    must(array_read(name, NULL, &stored));
    if (stored.rank != rank)
        must(bad_input("%s is %s; it needs %u axes", name, shape_text(&stored).chars, rank));
    must(array_convert(&stored, VKMAT_F32, &tensor));
    array_release(&stored);
    return tensor;
}

/* The block follows a layer norm, so its input has a variance near 1, as these numbers do. */
static block load_block(const char *path, const char *layer)
{
    block host = {0};
    host.layers[0].weights = load_tensor(path, layer, "intermediate.dense.weight", 2);
    host.layers[0].bias = load_tensor(path, layer, "intermediate.dense.bias", 1);
    host.layers[1].weights = load_tensor(path, layer, "output.dense.weight", 2);
    host.layers[1].bias = load_tensor(path, layer, "output.dense.bias", 1);
    host.x = new_matrix(VKMAT_F32, TOKENS, host.layers[0].weights.shape[1]);
    uint32_t state = 1;
    for (uint64_t i = 0; i < array_count(&host.x); i++) {
        state = state * 1664525 + 1013904223;
        ((float *)host.x.host)[i] = (float)(sqrt(3) * (state * 0x1p-31 - 1));
    }
    return host;
}

static vkmat_view upload_as(vkmat_device *device, const vkmat_view *host, vkmat_type type)
{
    vkmat_view converted;
    vkmat_view resident;
    must(array_convert(host, type, &converted));
    check(vkmat_upload(device, &converted, &resident));
    array_release(&converted);
    return resident;
}

/* Each output's weights get a scale that takes the largest of them to 127. */
static void upload_quantized(vkmat_device *device, const vkmat_view *weights, dense_layer *layer)
{
    int64_t outputs = weights->shape[0];
    int64_t inputs = weights->shape[1];
    vkmat_view scaled = new_matrix(VKMAT_F32, outputs, inputs);
    vkmat_view scales = new_matrix(VKMAT_F32, 1, outputs);
    for (int64_t n = 0; n < outputs; n++) {
        const float *row = (const float *)weights->host + n * inputs;
        float largest = 0;
        for (int64_t k = 0; k < inputs; k++)
            largest = fmaxf(largest, fabsf(row[k]));
        float scale = largest > 0 ? largest / 127 : 1;
        ((float *)scales.host)[n] = scale;
        for (int64_t k = 0; k < inputs; k++)
            ((float *)scaled.host)[n * inputs + k] = row[k] / scale;
    }
    layer->weights = upload_as(device, &scaled, VKMAT_I8);
    layer->scales = upload_as(device, &scales, VKMAT_F32);
    array_release(&scaled);
    array_release(&scales);
}

static vkmat_view new_activations(vkmat_device *device, vkmat_type type, int64_t columns)
{
    vkmat_view matrix = vkmat_buffer_matrix(NULL, type, TOKENS, columns);
    check(vkmat_buffer_create(device, array_bytes(&matrix), &matrix.buffer));
    return matrix;
}

static block upload_block(vkmat_device *device, const block *host, precision types)
{
    block resident = {
        .x = upload_as(device, &host->x, types.activations),
        .hidden = new_activations(device, types.activations, host->layers[0].weights.shape[0]),
        .y = new_activations(device, types.activations, host->layers[1].weights.shape[0]),
    };
    for (int i = 0; i < 2; i++) {
        resident.layers[i].bias = upload_as(device, &host->layers[i].bias, VKMAT_F32);
        if (types.weights == VKMAT_I8)
            upload_quantized(device, &host->layers[i].weights, &resident.layers[i]);
        else
            resident.layers[i].weights = upload_as(device, &host->layers[i].weights, types.weights);
    }
    return resident;
}

static void release_view(vkmat_view *view)
{
    vkmat_buffer_destroy(view->buffer);
    array_release(view);
}

static void release_block(block *parts)
{
    release_view(&parts->x);
    release_view(&parts->hidden);
    release_view(&parts->y);
    for (int i = 0; i < 2; i++) {
        release_view(&parts->layers[i].weights);
        release_view(&parts->layers[i].bias);
        release_view(&parts->layers[i].scales);
    }
}

/* The scales, the bias and the activation are all part of the one GEMM kernel. */
static vkmat_plan *plan_layer(vkmat_device *device, const dense_layer *layer, vkmat_view in,
                              vkmat_view out, vkmat_activation activation)
{
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = in, .b = vkmat_transposed(layer->weights), .b_scale = layer->scales,
                        .bias = layer->bias, .activation = activation, .d = out);
    vkmat_plan *plan = NULL;
    check(vkmat_gemm_plan(device, &args, &plan));
    return plan;
}

/* Both products go in one submission. Returns the best time, in seconds. */
static double run_block(vkmat_device *device, const block *on, int runs)
{
    vkmat_plan *up = plan_layer(device, &on->layers[0], on->x, on->hidden, VKMAT_ACTIVATION_GELU);
    vkmat_plan *down = plan_layer(device, &on->layers[1], on->hidden, on->y, VKMAT_ACTIVATION_NONE);
    vkmat_stream *stream = NULL;
    check(vkmat_stream_create(device, &stream));
    double best = INFINITY;
    for (int i = 0; i < runs; i++) {
        check(vkmat_stream_record(stream, up));
        check(vkmat_stream_record(stream, down));
        double start = seconds_now();
        check(vkmat_stream_submit(stream));
        check(vkmat_stream_wait(stream, VKMAT_WAIT_FOREVER));
        best = fmin(best, seconds_now() - start);
    }
    vkmat_stream_destroy(stream);
    vkmat_plan_destroy(up);
    vkmat_plan_destroy(down);
    return best;
}

static double evaluate(vkmat_device *device, const block *host, precision types, int runs,
                       vkmat_view *y)
{
    block resident = upload_block(device, host, types);
    double seconds = run_block(device, &resident, runs);
    *y = new_matrix(types.activations, TOKENS, resident.y.shape[1]);
    check(vkmat_download(&resident.y, y));
    release_block(&resident);
    return seconds;
}

/* Without `other`, the norm of `one`. */
static double norm_of_difference(const vkmat_view *one, const vkmat_view *other)
{
    double sum = 0;
    for (uint64_t i = 0; i < array_count(one); i++)
        sum += pow(array_value(one, i) - (other ? array_value(other, i) : 0), 2);
    return sqrt(sum);
}

int main(int argc, char **argv)
{
    static const precision precisions[] = {
        {"f32", VKMAT_F32, VKMAT_F32},
        {"f16", VKMAT_F16, VKMAT_F16},
        {"int8", VKMAT_F32, VKMAT_I8},
    };
    if (argc < 2 || argc > 3)
        must(bad_input("usage: sample_feed_forward model.safetensors [LAYER]"));
    block host = load_block(argv[1], argc > 2 ? argv[2] : "encoder.layer.0");

    vkmat_device *device = NULL;
    check(vkmat_device_open(&(vkmat_device_options)VKMAT_DEVICE_OPTIONS(.name = "cpu"), &device));
    evaluate(device, &host, (precision){"f64", VKMAT_F64, VKMAT_F64}, 1, &host.y);
    vkmat_device_close(device);

    check(vkmat_device_open(NULL, &device));
    printf("%s\n%d tokens through %s and %s weights, against f64 on the CPU (norm %.6g)\n",
           vkmat_target_name(vkmat_device_target(device)), TOKENS,
           shape_text(&host.layers[0].weights).chars, shape_text(&host.layers[1].weights).chars,
           norm_of_difference(&host.y, NULL));
    for (size_t i = 0; i < COUNT(precisions); i++) {
        vkmat_view y;
        double seconds = evaluate(device, &host, precisions[i], TIMED_RUNS, &y);
        printf("%-5s relative error %.2e  %8.3f ms\n", precisions[i].name,
               norm_of_difference(&host.y, &y) / norm_of_difference(&host.y, NULL), seconds * 1e3);
        array_release(&y);
    }
    vkmat_device_close(device);
    release_block(&host);
    return 0;
}
