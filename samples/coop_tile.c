/* Multiplies one cooperative-matrix tile of ones by one of twos, in a shape that the device lists.
 */
#include <stdio.h>
#include <vkmat/vkmat.h>

enum { MOST = 64 * 64 };

static vkmat_value first(vkmat_builder *b, uint32_t binding, vkmat_type type, uint32_t flags)
{
    vkmat_value array = vkmat_ir_buffer(b, NULL, binding, vkmat_ir_scalar(type), flags);
    return vkmat_ir_at(b, array, vkmat_ir_u32(b, 0));
}

static vkmat_status build(const vkmat_target *target, vkmat_tuple t, vkmat_module **module)
{
    uint64_t lanes = 0;
    vkmat_target_limit(target, "subgroupSize", &lanes);
    vkmat_builder_options options = VKMAT_BUILDER_OPTIONS(.local_size = {(uint32_t)lanes});
    vkmat_builder *b = NULL;
    vkmat_status status = vkmat_builder_create(&options, &b);
    vkmat_value left = vkmat_ir_coop_load(b, vkmat_ir_coop(VKMAT_IR_COOP_A, t.a, t.m, t.k),
                                          first(b, 0, t.a, VKMAT_IR_READ_ONLY),
                                          vkmat_ir_u32(b, t.k), VKMAT_IR_BY_ROWS);
    vkmat_value twos = vkmat_ir_float(b, vkmat_ir_coop(VKMAT_IR_COOP_B, t.b, t.k, t.n), 2);
    vkmat_value zeros =
        vkmat_ir_float(b, vkmat_ir_coop(VKMAT_IR_COOP_ACCUMULATOR, t.c, t.m, t.n), 0);
    vkmat_ir_coop_store(b, vkmat_ir_coop_multiply_add(b, left, twos, zeros, false),
                        first(b, 1, t.c, 0), vkmat_ir_u32(b, t.n), VKMAT_IR_BY_ROWS);
    if (status == VKMAT_OK)
        status = vkmat_builder_finish(b, module);
    vkmat_builder_destroy(b);
    return status;
}

static vkmat_status run(vkmat_device *device)
{
    /* If the device lists no f16 tile, the gate says so of this one. */
    vkmat_tuple t = {16, 16, 16, VKMAT_F16, VKMAT_F16, VKMAT_F32};
    const vkmat_target *target = vkmat_device_target(device);
    const vkmat_tuple *listed = NULL;
    for (uint32_t i = 0; (listed = vkmat_target_tuple(target, i)); i++) {
        if (listed->a == t.a && listed->c == t.c && listed->scope == t.scope && !listed->flexible)
            t = *listed;
    }
    static float a[MOST], d[MOST];
    for (int i = 0; i < MOST; i++)
        a[i] = 1;
    vkmat_binding bindings[] = {{0, 0, vkmat_host_matrix(a, VKMAT_F32, t.m, t.k)},
                                {0, 1, vkmat_host_matrix(d, VKMAT_F32, t.m, t.n)}};
    vkmat_module *module = NULL;
    vkmat_status status = build(target, t, &module);
    vkmat_dispatch_args args = VKMAT_DISPATCH_ARGS(.module = module, .bindings = bindings,
                                                   .binding_count = 2, .groups = {1});
    if (status == VKMAT_OK)
        status = vkmat_dispatch(device, &args);
    if (status == VKMAT_OK)
        printf("%ux%ux%u: %g ... %g\n", t.m, t.n, t.k, d[0], d[t.m * t.n - 1]);
    vkmat_module_destroy(module);
    return status;
}

int main(void)
{
    vkmat_device *device = NULL;
    bool failed = vkmat_device_open(NULL, &device) || run(device);
    if (failed)
        fprintf(stderr, "%s\n", vkmat_error_message());
    vkmat_device_close(device);
    return failed;
}
