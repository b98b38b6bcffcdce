/* ref_products: computes or checks each product that tests/ref/products.py writes to its standard
 * input. A request is followed by the memory that its views are in, and a reply by that memory. */
#include "ref/gemm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <vkmat/device.h>

typedef struct operand {
    char type[8]; /* empty if it is absent */
    int64_t start, offset, rank, shape[3], stride[3], structure;
} operand;

typedef struct request {
    char device[32]; /* empty for a check */
    operand a, b, c, d;
    double alpha[2], beta[2], rtol, atol; /* a NaN is no tolerance */
    int64_t sums_in_f64, period, seed, cancel, bytes;
} request;

static vkmat_view view_of(const operand *given, char *memory)
{
    vkmat_view view = {0};
    if (!given->type[0] || vkmat_type_parse(given->type, &view.type))
        return view;
    view = vkmat_host_array(memory + given->start, view.type, (uint32_t)given->rank, given->shape);
    view.offset = given->offset;
    for (uint32_t axis = 0; axis < view.rank; axis++)
        view.stride[axis] = given->stride[axis];
    return view;
}

/* The first request that names a device opens it for all. */
static vkmat_status compute(const char *name, const vkmat_gemm_args *args, vkmat_device **device)
{
    vkmat_device_options options = VKMAT_DEVICE_OPTIONS(.name = name);
    vkmat_status status = *device ? VKMAT_OK : vkmat_device_open(&options, device);
    return status ? status : vkmat_gemm(*device, args);
}

static void cancel(void *user, const char *stage, double fraction)
{
    (void)user;
    (void)stage;
    if (fraction >= 0 && fraction <= 1)
        vkmat_cancel();
}

static vkmat_status check(const request *r, const vkmat_gemm_args *args, vkmat_report *report)
{
    vkmat_check_options options =
        VKMAT_CHECK_OPTIONS(.rtol = isnan(r->rtol) ? NULL : &r->rtol,
                            .atol = isnan(r->atol) ? NULL : &r->atol,
                            .progress = r->cancel ? cancel : NULL, .seed = (uint32_t)r->seed);
    if (!r->period)
        return vkmat_gemm_check(args, &options, report);
    vm_gemm_spec spec;
    vkmat_status status = vm_gemm_resolve(args, &spec);
    return status ? status : vm_ref_gemm_check_sampled(&spec, &options, r->period, report);
}

static void answer(const request *r, char *memory, vkmat_device **device)
{
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = view_of(&r->a, memory), .b = view_of(&r->b, memory),
                        .c = view_of(&r->c, memory), .d = view_of(&r->d, memory), .alpha = r->alpha,
                        .beta = r->beta, .alpha_imaginary = r->alpha[1],
                        .beta_imaginary = r->beta[1], .a_structure = (uint32_t)r->a.structure,
                        .b_structure = (uint32_t)r->b.structure,
                        .d_structure = (uint32_t)r->d.structure,
                        .accumulator = r->sums_in_f64 ? VKMAT_F64 : VKMAT_TYPE_DEFAULT);
    vkmat_report report = VKMAT_REPORT();
    char *text = NULL;
    vkmat_status status =
        r->device[0] ? compute(r->device, &args, device) : check(r, &args, &report);
    if (status == VKMAT_OK && !r->device[0])
        status = vkmat_report_describe(&report, &text);
    if (status != VKMAT_OK)
        printf("error: %s\n", vkmat_error_message());
    printf("%s%c", text ? text : "", 0);
    vkmat_free(text);
}

int main(void)
{
    request r;
    vkmat_device *device = NULL;
    bool whole = true;
    while (whole && fread(&r, sizeof r, 1, stdin) == 1) {
        size_t bytes = (size_t)r.bytes;
        char *memory = malloc(bytes);
        whole = memory && fread(memory, 1, bytes, stdin) == bytes;
        if (whole)
            answer(&r, memory, &device);
        whole = whole && fwrite(memory, 1, bytes, stdout) == bytes && fflush(stdout) == 0;
        free(memory);
    }
    vkmat_device_close(device);
    return !whole;
}
