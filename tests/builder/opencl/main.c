/* The portable tests as Kernel modules, on a real OpenCL runtime. */
#define CL_TARGET_OPENCL_VERSION 300

#include "builder/suites.h"

#include <CL/cl.h>
#include <string.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

#define assert_cl(call) assert_int_equal((call), CL_SUCCESS)

static cl_kernel compile(const vkmat_module *module)
{
    size_t word_count = 0;
    const uint32_t *words = vkmat_module_words(module, &word_count);
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithIL(context, words, 4 * word_count, &error);
    assert_cl(error);
    if (clBuildProgram(program, 1, &device, NULL, NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fail_msg("the kernel did not build:\n%s", log);
    }
    cl_kernel kernel = clCreateKernel(program, "main", &error);
    assert_cl(error);
    assert_cl(clReleaseProgram(program));
    return kernel;
}

/* The tests' push constants are all u32. */
static void run_kernel(const runner *r, const vkmat_module *module, const launch *work)
{
    (void)r;
    cl_kernel kernel = compile(module);
    cl_mem buffers[MAX_BUFFERS] = {0};
    cl_uint count = 0;
    for (; count < MAX_BUFFERS && work->buffers[count].data; count++) {
        buffers[count] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, work->buffers[count].size,
                                        work->buffers[count].data, NULL);
        assert_cl(clSetKernelArg(kernel, count, sizeof(cl_mem), &buffers[count]));
    }
    for (cl_uint i = 0; i < work->push_size / 4; i++)
        assert_cl(clSetKernelArg(kernel, count + i, 4, (const uint32_t *)work->push + i));
    size_t local = vkmat_module_describe(module)->local_size[0];
    size_t global = local * work->groups;
    assert_cl(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    for (cl_uint i = 0; i < count; i++) {
        assert_cl(clEnqueueReadBuffer(queue, buffers[i], CL_TRUE, 0, work->buffers[i].size,
                                      work->buffers[i].data, 0, NULL, NULL));
        assert_cl(clReleaseMemObject(buffers[i]));
    }
    assert_cl(clReleaseKernel(kernel));
}

static bool device_lists(cl_device_info list, const char *name)
{
    static char text[1 << 14];
    assert_cl(clGetDeviceInfo(device, list, sizeof text, text, NULL));
    return strstr(text, name) != NULL;
}

static int open_runtime(void **state)
{
    static runner r = {.run = run_kernel};
    cl_platform_id platform = NULL;
    assert_cl(clGetPlatformIDs(1, &platform, NULL));
    assert_cl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    assert_non_null(queue);
    for (char name[] = "SPIR-V_1.0"; device_lists(CL_DEVICE_IL_VERSION, name); name[9]++)
        r.newest_spirv = VKMAT_SPIRV(1, name[9] - '0');
    assert_int_not_equal(r.newest_spirv, 0);
    for (vkmat_type type = VKMAT_I64; type <= VKMAT_U8; type++)
        r.has_type[type] = true;
    r.has_type[VKMAT_F32] = r.has_type[VKMAT_BOOL] = true;
    r.has_type[VKMAT_F64] = device_lists(CL_DEVICE_EXTENSIONS, "cl_khr_fp64");
    r.has_type[VKMAT_F16] = device_lists(CL_DEVICE_EXTENSIONS, "cl_khr_fp16");
    print_message("SPIR-V up to 1.%u, f16 %d, f64 %d\n", r.newest_spirv >> 8 & 0xff,
                  r.has_type[VKMAT_F16], r.has_type[VKMAT_F64]);
    *state = &r;
    return 0;
}

static int close_runtime(void **state)
{
    (void)state;
    return clReleaseCommandQueue(queue) || clReleaseContext(context);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {PORTABLE_TESTS(LIST_TEST)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, open_runtime, close_runtime);
}
