/* Builds a program that transforms points by a mat4, asks where it can run, and runs it. */
#include <stdio.h>
#include <vkmat/vkmat.h>

static vkmat_status build(vkmat_module **module)
{
    vkmat_builder *b = NULL;
    vkmat_status status = vkmat_builder_create(NULL, &b);
    vkmat_value matrices =
        vkmat_ir_buffer(b, "matrix", 0, vkmat_ir_matrix(VKMAT_F32, 4, 4), VKMAT_IR_READ_ONLY);
    vkmat_value points = vkmat_ir_buffer(b, "points", 1, vkmat_ir_vector(VKMAT_F32, 4), 0);
    vkmat_value matrix = vkmat_ir_load(b, vkmat_ir_at(b, matrices, vkmat_ir_u32(b, 0)));
    vkmat_value point = vkmat_ir_at(b, points, vkmat_ir_builtin(b, VKMAT_IR_GLOBAL_ID, 0));
    vkmat_ir_store(b, point, vkmat_ir_matrix_times_vector(b, matrix, vkmat_ir_load(b, point)));
    if (status == VKMAT_OK)
        status = vkmat_builder_finish(b, module);
    vkmat_builder_destroy(b);
    return status;
}

int main(void)
{
    /* A quarter turn about z, then a step of (10, 20, 30). */
    float matrix[4][4] = {{0, -1, 0, 10}, {1, 0, 0, 20}, {0, 0, 1, 30}, {0, 0, 0, 1}};
    float points[3][4] = {{1, 0, 0, 1}, {0, 1, 0, 1}, {1, 2, 3, 1}};
    vkmat_binding bindings[] = {{0, 0, vkmat_host_matrix(matrix, VKMAT_F32, 4, 4)},
                                {0, 1, vkmat_host_matrix(points, VKMAT_F32, 3, 4)}};
    vkmat_module *module = NULL;
    vkmat_device *device = NULL;
    bool failed = build(&module) || vkmat_device_open(NULL, &device) ||
                  vkmat_module_gate(module, vkmat_device_target(device));
    vkmat_dispatch_args args = VKMAT_DISPATCH_ARGS(.module = module, .bindings = bindings,
                                                   .binding_count = 2, .groups = {3});
    failed = failed || vkmat_dispatch(device, &args);
    if (failed)
        fprintf(stderr, "%s\n", vkmat_error_message());
    for (int i = 0; i < 3 && !failed; i++)
        printf("%g %g %g\n", points[i][0], points[i][1], points[i][2]);
    vkmat_device_close(device);
    vkmat_module_destroy(module);
    return failed;
}
