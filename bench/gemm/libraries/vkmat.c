/* vkmat, through its public API and with the settings that a user gets. */
#include "libraries/library.h"

#include <string.h>

static vkmat_device *device;
static vkmat_stream *stream;
static vkmat_plan *plan;
static vkmat_gemm_args host, resident;
static vkmat_view with[2];
static bool queued;
static double latest_seconds;

static void must(vkmat_status status)
{
    if (status)
        worker_fail("failed", vkmat_error_message());
}

static void open_device(json_t *reply)
{
    must(vkmat_device_open(NULL, &device));
    must(vkmat_stream_create(device, &stream));
    json_object_set_new(reply, "device",
                        json_string(vkmat_target_name(vkmat_device_target(device))));
}

static vkmat_status plan_product(const struct operands *operands)
{
    resident.struct_size = sizeof resident;
    resident.kernel = operands->problem.coopmat ? "coopmat" : NULL;
    must(vkmat_upload(device, &host.a, &resident.a));
    if (operands->problem.routine == SYRK)
        resident.b = vkmat_transposed(resident.a);
    else
        must(vkmat_upload(device, &host.b, &resident.b));
    must(vkmat_upload(device, &host.d, &resident.d));
    for (uint32_t i = 0; i < host.with_count; i++)
        must(vkmat_upload(device, &host.with[i], &with[i]));
    if (host.b_scale.type)
        must(vkmat_upload(device, &host.b_scale, &resident.b_scale));
    if (host.a_positions.type)
        must(vkmat_upload(device, &host.a_positions, &resident.a_positions));
    resident.a_structure = host.a_structure;
    resident.d_structure = host.d_structure;
    resident.scale_block = host.scale_block;
    resident.b_format = host.b_format;
    resident.expression = host.expression;
    resident.with = with;
    resident.with_count = host.with_count;
    return vkmat_gemm_plan(device, &resident, &plan);
}

/* The plan keeps the inputs alive. `host.d` and `resident.d` stand for the output's memory. */
static vkmat_status plan_attention(const struct operands *operands)
{
    vkmat_attention_args args = operands_attention(operands);
    vkmat_view *inputs[] = {&args.q, &args.k, &args.v};
    for (size_t i = 0; i < COUNT(inputs); i++)
        must(vkmat_upload(device, inputs[i], inputs[i]));
    host.d =
        vkmat_host_matrix(operands->d, VKMAT_F32, 1, (int64_t)(operands->d_bytes / sizeof(float)));
    must(vkmat_upload(device, &host.d, &resident.d));
    args.output.host = NULL;
    args.output.buffer = resident.d.buffer;
    vkmat_status status = vkmat_attention_plan(device, &args, &plan);
    for (size_t i = 0; i < COUNT(inputs); i++)
        vkmat_buffer_destroy(inputs[i]->buffer);
    return status;
}

static const char *load(const struct operands *operands, json_t *reply)
{
    host = operands_args(operands);
    queued = operands->problem.queued;
    if (operands->problem.from_host)
        return NULL;

    vkmat_status status = (operands->problem.group ? plan_attention : plan_product)(operands);
    if (status == VKMAT_ERROR_UNSUPPORTED)
        return vkmat_error_message();
    must(status);
    json_object_set_new(reply, "kernel", json_string(vkmat_plan_kernel(plan)));
    json_object_set_new(reply, "scratch_bytes",
                        json_integer((json_int_t)vkmat_plan_scratch_size(plan)));
    return NULL;
}

/* Only the last product of a sample is timed, so that the timestamps add little to the sample. */
static vkmat_status record(bool is_last)
{
    vkmat_status status = is_last ? vkmat_stream_record_timed(stream, plan, &latest_seconds)
                                  : VKMAT_ERROR_UNSUPPORTED;
    return status == VKMAT_ERROR_UNSUPPORTED ? vkmat_stream_record(stream, plan) : status;
}

static double device_seconds(void)
{
    return latest_seconds;
}

static void run(int count)
{
    latest_seconds = 0;
    while (count--) {
        must(plan ? record(count == 0) : vkmat_gemm(device, &host));
        if (!plan || (queued && count))
            continue;
        must(vkmat_stream_submit(stream));
        must(vkmat_stream_wait(stream, VKMAT_WAIT_FOREVER));
    }
}

static void read_result(void)
{
    if (plan)
        must(vkmat_download(&resident.d, &host.d));
}

static void unload(void)
{
    vkmat_plan_destroy(plan);
    if (resident.b.buffer != resident.a.buffer)
        vkmat_buffer_destroy(resident.b.buffer);
    vkmat_buffer_destroy(resident.a.buffer);
    vkmat_buffer_destroy(resident.d.buffer);
    vkmat_buffer_destroy(resident.b_scale.buffer);
    vkmat_buffer_destroy(resident.a_positions.buffer);
    for (uint32_t i = 0; i < resident.with_count; i++)
        vkmat_buffer_destroy(with[i].buffer);
    plan = NULL;
    resident = (vkmat_gemm_args){0};
}

const struct library vkmat_library = {"vkmat",     open_device, load,          run,
                                      read_result, unload,      device_seconds};

/* Says which device vkmat chooses, so that the other libraries can be given the same one. */
static void describe_device(json_t *reply)
{
    open_device(reply);
    bool software = vkmat_target_kind(vkmat_device_target(device)) == VKMAT_DEVICE_SOFTWARE;
    json_object_set_new(reply, "software", json_boolean(software));
    vkmat_target *target;
    for (uint32_t index = 0; !vkmat_probe(index, &target) && target; index++) {
        bool chosen = !strcmp(vkmat_target_name(target), text_of(reply, "device"));
        vkmat_target_destroy(target);
        if (chosen) {
            json_object_set_new(reply, "index", json_sprintf("%u", index));
            return;
        }
    }
}

const struct library device_library = {"device", describe_device};
