/* What the benchmark and its workers say to each other.
 *
 * Each library runs in a process of its own: their settings are environment variables, their
 * memory is measured apart, and one that crashes spoils only its own figure. A message is one line
 * of JSON, and every request gets one reply, which has a "status":
 *
 *   (none)                              the greeting: "device"
 *   {"do": "load", ...problem}, A, B    "kernel", "scratch_bytes"; or the status "unsupported"
 *   {"do": "run", "count": N}           "seconds" for one product, and perhaps "device_seconds"
 *   {"do": "read"}                      "peak_bytes", and then D */
#ifndef BENCH_CHANNEL_H
#define BENCH_CHANNEL_H

#include <jansson.h>
#include <stdio.h>
#include <vkmat/vkmat.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { SCALE_BLOCK = 32 };

/* SYRK is the lower triangle of A A', and has no B. TRSM solves A D = B for a lower triangle A. */
enum { GEMM, SYRK, TRSM };

/* D = A B, `batch` times over. Each matrix is dense, and row-major unless it is transposed. */
struct problem {
    vkmat_type type;
    int batch, m, n, k;
    int trans_a, trans_b;
    int coopmat;   /* only cooperative-matrix kernels may run it */
    int fused;     /* D = silu(A B) * A + B, as SwiGLU with a residual; the matrices are square */
    int from_host; /* the time includes moving the operands */
    int queued;    /* the products of one sample are submitted together */
    /* With either of these A is f32, and B is [N, K]: in a block format, or of `type` and followed
     * by an f16 scale for each SCALE_BLOCK along K. */
    int format, scaled;
    int sparse; /* A is 2:4 sparse: its values, and then their positions */
    /* With a group it is attention: `batch` heads of N keys of width K, and for each of them
     * `group` heads of M queries. A is Q, in f32, and B is K and then V. */
    int group, causal;
    int routine;
};

struct operands {
    struct problem problem;
    void *a, *b, *d;
    size_t a_bytes, b_bytes, d_bytes;
    vkmat_view with[2]; /* of a fused product */
};

json_t *problem_to_json(const struct problem *problem);
bool problem_from_json(json_t *json, struct problem *problem);
vkmat_type problem_a_type(const struct problem *problem);
bool problem_is_complex(const struct problem *problem);
double problem_flops(const struct problem *problem);

/* A and B are undefined. D is all ones, a NaN, so that an element left unwritten shows. */
struct operands operands_allocate(const struct problem *problem);
void operands_free(struct operands *operands);
vkmat_gemm_args operands_args(const struct operands *operands);
vkmat_attention_args operands_attention(const struct operands *operands);

/* Consumes the message. */
bool channel_send(FILE *channel, json_t *message);
bool channel_send_bytes(FILE *channel, const void *bytes, size_t count);
/* NULL once the other side has gone. */
json_t *channel_receive(FILE *channel);

const char *text_of(const json_t *object, const char *key);
/* NaN when it is absent. */
double number_of(const json_t *object, const char *key);

double seconds_now(void);
/* These end the process. */
_Noreturn void die(int code, const char *format, ...);
void *allocate(size_t bytes);

#endif
