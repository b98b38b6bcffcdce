/* Each rule of the gate, with a target that meets it and one that does not. */
#include "sources.h"
#include "spirv/module.h"

#include <stdio.h>
#include <string.h>

#define assert_gate_refuses(module, target, words)                                                 \
    assert_refused(vkmat_module_gate((module), (target)), VKMAT_ERROR_UNSUPPORTED, (words))

static void assert_message_has(const char *words)
{
    if (!strstr(vkmat_error_message(), words))
        fail_msg("\"%s\" is not in: %s", words, vkmat_error_message());
}

/* Takes over the module. It must pass with the feature, and be refused by its name without. */
static void assert_needs_feature(vkmat_module *module, vm_feature feature, const char *cause)
{
    vkmat_target target = generous_target();
    assert_ok(vkmat_module_gate(module, &target));
    target.has[feature] = false;
    assert_gate_refuses(module, &target, vm_feature_name(feature));
    assert_message_has(cause);
    vkmat_module_destroy(module);
}

#define ENABLE(extension) "#extension GL_" #extension " : enable\n"
#define BUFFER(members) "layout(binding = 0) buffer B { " members " };"
#define MAIN(statements) "void main() { " statements " }"

static const struct {
    vm_feature feature;
    const char *cause, *source;
} feature_rules[] = {
    {VM_shaderFloat64, "OpTypeFloat", BUFFER("double x;") MAIN("x *= x;")},
    {VM_shaderFloat16, "OpTypeFloat", BUFFER("float x;") MAIN("x = float16_t(x) * 2.0hf;")},
    {VM_shaderInt64, "OpTypeInt", BUFFER("int64_t x;") MAIN("x *= x;")},
    {VM_shaderInt16, "OpTypeInt", BUFFER("int x;") MAIN("x = int16_t(x) * 3s;")},
    {VM_shaderInt8, "OpTypeInt", BUFFER("int x;") MAIN("x = int8_t(x) * int8_t(x);")},
    {VM_storageBuffer16BitAccess, "16BitAccess", BUFFER("float16_t x, y;") MAIN("x = y;")},
    {VM_storageBuffer8BitAccess, "8BitAccess", BUFFER("int8_t x, y;") MAIN("x = y;")},
    {VM_storagePushConstant16, "StoragePushConstant16",
     "layout(push_constant) uniform P { float16_t y; };" BUFFER("float x;") MAIN("x = y;")},
    {VM_shaderBFloat16Type, "BFloat16",
     ENABLE(EXT_bfloat16) BUFFER("float x;") MAIN("x = float(bfloat16_t(x));")},
    {VM_shaderFloat8, "Float8",
     ENABLE(EXT_float_e4m3) BUFFER("float x;") MAIN("x = float(floate4m3_t(x));")},
    {VM_scalarBlockLayout, "scalar block layout",
     "layout(scalar, binding = 0) buffer B { vec3 x[]; };" MAIN("x[0] = x[1];")},
    {VM_bufferDeviceAddress, "PhysicalStorageBuffer",
     ENABLE(EXT_buffer_reference) "layout(buffer_reference) buffer R { int x; };" BUFFER("R r;")
         MAIN("r.x = 1;")},
    {VM_vulkanMemoryModel, "VulkanMemoryModel", "#pragma use_vulkan_memory_model\n" MAIN("")},
    {VM_maintenance4, "LocalSizeId", "layout(local_size_x_id = 0) in;" MAIN("")},
    {VM_shaderBufferInt64Atomics, "OpAtomicIAdd on 64-bit integers in a buffer",
     ENABLE(EXT_shader_atomic_int64) BUFFER("int64_t x;") MAIN("atomicAdd(x, 1l);")},
    {VM_shaderSharedInt64Atomics, "in shared memory",
     ENABLE(EXT_shader_atomic_int64) "shared int64_t x;" MAIN("atomicAdd(x, 1l);")},
    {VM_shaderBufferFloat32AtomicAdd, "OpAtomicFAddEXT",
     ENABLE(EXT_shader_atomic_float) BUFFER("float x;") MAIN("atomicAdd(x, 1.0);")},
    {VM_shaderSharedFloat64AtomicAdd, "64-bit floats in shared memory",
     ENABLE(EXT_shader_atomic_float) "shared double x;" MAIN("atomicAdd(x, 1.0lf);")},
    {VM_shaderBufferFloat32Atomics, "OpAtomicExchange",
     ENABLE(EXT_shader_atomic_float) BUFFER("float x;") MAIN("atomicExchange(x, 1.0);")},
    {VM_shaderBufferFloat32AtomicMinMax, "OpAtomicFMaxEXT",
     ENABLE(EXT_shader_atomic_float2) BUFFER("float x;") MAIN("atomicMax(x, 1.0);")},
    {VM_VK_SUBGROUP_FEATURE_ARITHMETIC_BIT, "OpGroupNonUniformFAdd",
     ENABLE(KHR_shader_subgroup_arithmetic) BUFFER("float x;") MAIN("x = subgroupAdd(x);")},
    {VM_shaderSubgroupExtendedTypes, "OpGroupNonUniformIAdd",
     ENABLE(KHR_shader_subgroup_arithmetic) ENABLE(EXT_shader_subgroup_extended_types_int64)
         BUFFER("int64_t x;") MAIN("x = subgroupAdd(x);")},
    {VM_subgroupBroadcastDynamicId, "OpGroupNonUniformBroadcast",
     ENABLE(KHR_shader_subgroup_ballot) BUFFER("uint x;") MAIN("x = subgroupBroadcast(x, x);")},
    {VM_shaderIntegerDotProduct, "OpSDot",
     ENABLE(EXT_integer_dot_product) BUFFER("int x;") MAIN("x = dotPacked4x8EXT(x, x);")},
    {VM_shaderZeroInitializeWorkgroupMemory, "starts as zero",
     ENABLE(EXT_null_initializer) "shared int x = {};" MAIN("x++;")},
    {VM_workgroupMemoryExplicitLayout, "WorkgroupMemoryExplicitLayout",
     ENABLE(EXT_shared_memory_block) "shared S { int x; };" MAIN("x = 1;")},
};

static void each_feature_is_needed_by_name(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(feature_rules); i++)
        assert_needs_feature(compile(feature_rules[i].source, 6), feature_rules[i].feature,
                             feature_rules[i].cause);
}

static void either_of_two_features_will_do(void **state)
{
    (void)state;
    vkmat_module *module =
        compile("layout(std430, binding = 1) uniform U { float y[2]; };" BUFFER("float x;")
                    MAIN("x = y[1];"),
                6);
    vkmat_target target = generous_target();
    target.has[VM_scalarBlockLayout] = false;
    assert_ok(vkmat_module_gate(module, &target));
    target.has[VM_uniformBufferStandardLayout] = false;
    assert_gate_refuses(module, &target, "uniformBufferStandardLayout or scalarBlockLayout");
    vkmat_module_destroy(module);
}

static void float_controls_go_by_width(void **state)
{
    (void)state;
    assembly_parts parts = {4, "OpCapability DenormPreserve OpCapability RoundingModeRTZ",
                            "OpExecutionMode %main DenormPreserve 32"};
    assert_needs_feature(assemble(parts), VM_shaderDenormPreserveFloat32, "32-bit floats");
    parts.modes = "OpExecutionMode %main RoundingModeRTZ 16";
    assert_needs_feature(assemble(parts), VM_shaderRoundingModeRTZFloat16, "16-bit floats");
}

static const struct {
    vm_limit limit;
    uint64_t needed;
    const char *source;
} limit_rules[] = {
    {VM_maxComputeWorkGroupInvocations, 2048,
     "layout(local_size_x = 64, local_size_y = 32) in;" MAIN("")},
    {VM_maxComputeWorkGroupSizeX, 2000, "layout(local_size_x = 2000) in;" MAIN("")},
    {VM_maxComputeWorkGroupSizeY, 9, "layout(local_size_y = 9) in;" MAIN("")},
    {VM_maxComputeWorkGroupSizeZ, 65, "layout(local_size_z = 65) in;" MAIN("")},
    {VM_maxComputeSharedMemorySize, 16 + 16 * 100,
     "shared vec4 y; shared vec3 x[100], unused[9];" MAIN("x[0] = y.xyz;")},
    {VM_maxPushConstantsSize, 132,
     "layout(push_constant) uniform P { mat4 m[2]; float y; };" BUFFER("float x;") MAIN("x = y;")},
    {VM_maxBoundDescriptorSets, 5,
     "layout(set = 4, binding = 0) buffer B { int x; };" MAIN("x++;")},
    {VM_maxPerStageDescriptorStorageBuffers, 2,
     "layout(binding = 0) buffer A { int z; }; layout(binding = 7) buffer C { int y; };" BUFFER(
         "int x;") MAIN("x = y + z;")},
    {VM_maxPerStageDescriptorUniformBuffers, 1,
     "layout(binding = 1) uniform U { int y; };" BUFFER("int x;") MAIN("x = y;")},
    {VM_maxStorageBufferRange, 4000, BUFFER("int x[1000];") MAIN("x[0]++;")},
    {VM_maxUniformBufferRange, 16 * 99 + 4,
     "layout(binding = 1) uniform U { int y[100]; };" BUFFER("int x;") MAIN("x = y[0];")},
};

static void each_limit_holds_to_the_last_unit(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(limit_rules); i++) {
        vkmat_module *module = compile(limit_rules[i].source, 6);
        vkmat_target target = generous_target();
        target.limit[limit_rules[i].limit] = limit_rules[i].needed;
        assert_ok(vkmat_module_gate(module, &target));
        target.limit[limit_rules[i].limit]--;
        assert_gate_refuses(module, &target, vm_limit_name(limit_rules[i].limit));
        vkmat_module_destroy(module);
    }
}

static void limits_apply_after_specialization(void **state)
{
    (void)state;
    const char *source = "layout(constant_id = 0) const int n = 4; layout(local_size_x_id = 1) in;"
                         "shared float x[n * 2 + 1];" MAIN("x[0] = 1;");
    vkmat_target target = generous_target();
    target.limit[VM_maxComputeSharedMemorySize] = 804;
    target.limit[VM_maxComputeWorkGroupInvocations] = 128;
    static const struct {
        int32_t values[2];
        vkmat_status status;
        const char *words;
    } cases[] = {
        {{100, 128}, VKMAT_OK, ""},
        {{101, 128}, VKMAT_ERROR_UNSUPPORTED, "812 bytes of shared memory"},
        {{100, 129}, VKMAT_ERROR_UNSUPPORTED, "129 invocations"},
        {{-1, 1}, VKMAT_ERROR_INVALID, "an array with a positive length"},
        {{1, 0}, VKMAT_ERROR_INVALID, "a positive local size"},
    };
    /* The local size is the WorkgroupSize constant at 1.0, and LocalSizeId at 1.6. */
    for (uint32_t minor = 0; minor <= 6; minor += 6) {
        for (size_t i = 0; i < COUNT(cases); i++) {
            vkmat_module *module = specialize(compile(source, minor), cases[i].values, 2);
            assert_refused(vkmat_module_gate(module, &target), cases[i].status, cases[i].words);
            vkmat_module_destroy(module);
        }
    }
}

static void versions_are_refused_by_name(void **state)
{
    (void)state;
    vkmat_target target = generous_target();
    for (uint32_t minor = 0; minor <= 6; minor++) {
        vkmat_module *module = assemble((assembly_parts){minor});
        for (uint32_t newest = 0; newest <= 6; newest++) {
            target.spirv = VKMAT_SPIRV(1, newest);
            assert_int_equal(vkmat_module_gate(module, &target),
                             minor <= newest ? VKMAT_OK : VKMAT_ERROR_UNSUPPORTED);
        }
        assert_int_equal(vkmat_module_describe(module)->lowest_spirv, VKMAT_SPIRV(1, 0));
        vkmat_module_destroy(module);
    }
    vkmat_module *module = assemble((assembly_parts){6, "OpCapability GroupNonUniform"});
    target.spirv = VKMAT_SPIRV(1, 5);
    assert_gate_refuses(module, &target,
                        "SPIR-V 1.6 (the module's header) needs Vulkan 1.3, or compiling it for an "
                        "older version, down to 1.3; it takes SPIR-V up to 1.5");
    vkmat_module_destroy(module);
}

static void an_extension_needs_its_vulkan_extension_or_version(void **state)
{
    (void)state;
    vkmat_module *module =
        assemble((assembly_parts){0, "OpExtension \"SPV_KHR_storage_buffer_storage_class\""});
    vkmat_target target = generous_target();
    target.vulkan = 1U << 22;
    assert_ok(vkmat_module_gate(module, &target));
    target.has[VM_VK_KHR_storage_buffer_storage_class] = false;
    assert_gate_refuses(module, &target, "Vulkan 1.1 or VK_KHR_storage_buffer_storage_class");
    target.vulkan |= 1U << 12;
    assert_ok(vkmat_module_gate(module, &target));
    vkmat_module_destroy(module);
}

static void a_refusal_lists_every_unmet_need(void **state)
{
    (void)state;
    vkmat_module *module = compile(
        "layout(local_size_x = 512) in;" BUFFER("double x; int64_t y;") MAIN("x = double(y);"), 6);
    vkmat_target target = generous_target();
    target.spirv = VKMAT_SPIRV(1, 3);
    target.has[VM_shaderFloat64] = target.has[VM_shaderInt64] = false;
    target.limit[VM_maxComputeWorkGroupInvocations] = 256;
    assert_gate_refuses(module, &target, "cannot run on the test target");
    char whole[4096];
    snprintf(whole, sizeof whole, "%s", vkmat_error_message());
    uint32_t unmet = 0;
    const vkmat_need *need = NULL;
    for (uint32_t i = 0; (need = vkmat_module_need(module, i)); i++) {
        if (vkmat_need_gate(need, &target) == VKMAT_OK)
            continue;
        unmet++;
        assert_non_null(strstr(whole, vkmat_error_message()));
        assert_message_has(need->cause);
        assert_message_has(need->remedy);
    }
    assert_int_equal(unmet, 4);
    vkmat_module_destroy(module);
}

static void what_no_device_can_run_is_explained(void **state)
{
    (void)state;
    const struct {
        vkmat_module *module;
        const char *words;
    } cases[] = {
        {load_shader("kernel.spvasm"), "compile it with clspv"},
        {load_shader("graph.spvasm"), "VK_ARM_data_graph"},
        {assemble((assembly_parts){0, "OpExtension \"SPV_ACME_unheard_of\""}), "do not list it"},
        {assemble((assembly_parts){0, "OpCapability Geometry"}), "enables that on no device"},
        {assemble((assembly_parts){.decorations = "%group = OpDecorationGroup"}),
         "--flatten-decorations"},
        {compile("layout(binding = 0, r32f) uniform image2D i;" MAIN(
                     "imageStore(i, ivec2(0), vec4(0));"),
                 6),
         "binds no images"},
        {compile("layout(binding = 0) buffer B { int x; } b[2];" MAIN("b[1].x++;"), 6),
         "arrays of descriptors"},
    };
    const vkmat_target target = generous_target();
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_gate_refuses(cases[i].module, &target, cases[i].words);
        vkmat_module_destroy(cases[i].module);
    }
}

static void only_compute_stages_run(void **state)
{
    (void)state;
    vkmat_module *module = NULL;
    assert_ok(vkmat_module_from_assembly(
        "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint Vertex %1 \"main\" "
        "%2 = OpTypeVoid %3 = OpTypeFunction %2 %1 = OpFunction %2 None %3 %4 = OpLabel OpReturn "
        "OpFunctionEnd",
        &module));
    const vkmat_target target = generous_target();
    assert_gate_refuses(module, &target, "the Vertex stage");
    vkmat_module_destroy(module);
}

static void opencl_takes_kernel_and_not_shader(void **state)
{
    (void)state;
    vkmat_target target = generous_target();
    target.environment = VKMAT_OPENCL;
    vkmat_module *kernel = load_shader("kernel.spvasm");
    vkmat_module *shader = assemble((assembly_parts){0});
    assert_ok(vkmat_module_gate(kernel, &target));
    assert_gate_refuses(shader, &target, "capability Matrix");
    target.has[VM_shaderInt64] = false;
    assert_gate_refuses(kernel, &target, "capability Int64");
    vkmat_module_destroy(kernel);
    vkmat_module_destroy(shader);
}

/* ---- Cooperative matrices ---- */

static vkmat_target listing(vkmat_tuple tuple)
{
    vkmat_target target = generous_target();
    target.tuples[target.tuple_count++] = tuple;
    return target;
}

static vkmat_tuple half_tuple(uint32_t m, uint32_t n, uint32_t k)
{
    return (vkmat_tuple){m, n, k, VKMAT_F16, VKMAT_F16, VKMAT_F32, VKMAT_F32};
}

static void a_hard_coded_tile_is_refused_with_the_listed_shapes(void **state)
{
    (void)state;
    vkmat_module *module = load_shader("tile.comp");
    vkmat_target target = listing(half_tuple(8, 8, 8));
    assert_gate_refuses(module, &target, "the multiply-add 16x16x16 f16*f16+f32->f32");
    assert_message_has("OpCooperativeMatrixMulAddKHR at tile.comp:2");
    assert_message_has("\n  8x8x8 f16*f16+f32->f32");
    module = specialize(module, (int32_t[]){8, 8, 8}, 3);
    assert_ok(vkmat_module_gate(module, &target));
    target.has[VM_cooperativeMatrix] = false;
    assert_gate_refuses(module, &target, "cooperativeMatrix");
    vkmat_module_destroy(module);
}

/* Each of its matrices appears in some listed tuple, but no one tuple has them all. */
static void a_multiply_add_must_match_one_whole_tuple(void **state)
{
    (void)state;
    vkmat_module *module = specialize(load_shader("tile.comp"), (int32_t[]){16, 8, 32}, 3);
    vkmat_target target = listing(half_tuple(16, 16, 32));
    target.tuples[target.tuple_count++] = half_tuple(8, 8, 32);
    target.tuples[target.tuple_count++] = half_tuple(16, 8, 16);
    assert_gate_refuses(module, &target, "the multiply-add 16x8x32");
    assert_null(strstr(vkmat_error_message(), "a cooperative"));
    target.tuples[target.tuple_count++] = half_tuple(16, 8, 32);
    assert_ok(vkmat_module_gate(module, &target));
    module = specialize(module, (int32_t[]){0}, 1);
    assert_refused(vkmat_module_gate(module, &target), VKMAT_ERROR_INVALID, "a positive size");
    vkmat_module_destroy(module);
}

static vkmat_module *multiply_add(const char *scope, const char *a, const char *b, const char *c,
                                  const char *flags)
{
    char source[2048];
    snprintf(source, sizeof source,
             ENABLE(KHR_cooperative_matrix) ENABLE(
                 NV_cooperative_matrix2) "#pragma use_vulkan_memory_model\n"
                                         "layout(constant_id = 0) const int n = 16; "
                                         "layout(local_size_x_id = 1) in;"
                                         "layout(binding = 0) buffer B { uint x[]; }; shared uint "
                                         "spare[256];\n"
                                         "#define M(type, use) coopmat<type, gl_Scope%s, n, n, "
                                         "gl_MatrixUse##use>\n"
                                         "void main() { spare[0] = 0; "
                                         "coopMatStore(coopMatMulAdd(M(%s, A)(1), M(%s, B)(1), "
                                         "M(%s, Accumulator)(0)%s), x, 0, n, 0); }",
             scope, a, b, c, flags);
    return compile(source, 6);
}

static void signedness_and_saturation_are_part_of_the_tuple(void **state)
{
    (void)state;
    enum { A_SIGNED = 1, B_SIGNED = 2, SATURATING = 4, CASES = 8 };
    for (uint32_t used = 0; used < CASES; used++) {
        vkmat_module *module =
            multiply_add("Subgroup", used & A_SIGNED ? "int8_t" : "uint8_t",
                         used & B_SIGNED ? "int8_t" : "uint8_t", "int",
                         used & SATURATING ? ", gl_MatrixOperandsSaturatingAccumulation" : "");
        module = specialize(module, (int32_t[]){16, 32}, 2);
        for (uint32_t listed = 0; listed < CASES; listed++) {
            vkmat_target target =
                listing((vkmat_tuple){16, 16, 16, listed & A_SIGNED ? VKMAT_I8 : VKMAT_U8,
                                      listed & B_SIGNED ? VKMAT_I8 : VKMAT_U8, VKMAT_I32, VKMAT_I32,
                                      .saturating = (listed & SATURATING) != 0});
            assert_int_equal(vkmat_module_gate(module, &target),
                             used == listed ? VKMAT_OK : VKMAT_ERROR_UNSUPPORTED);
        }
        vkmat_module_destroy(module);
    }
}

static void subgroups_must_be_full(void **state)
{
    (void)state;
    vkmat_module *module = specialize(load_shader("tile.comp"), (int32_t[]){16, 16, 16, 16}, 4);
    vkmat_target target = listing(half_tuple(16, 16, 16));
    /* The default of 32 is too large, but the target can be asked for 16. */
    assert_ok(vkmat_module_gate(module, &target));
    assert_int_equal(vm_subgroup_size_for(module, &target, 0), 16);
    assert_ok(vm_gate(module, &target, 8));
    assert_refused(vm_gate(module, &target, 64), VKMAT_ERROR_UNSUPPORTED, "subgroup size is 64");
    assert_refused(vm_gate(module, &target, 4), VKMAT_ERROR_UNSUPPORTED, "it has 8 to 64");
    target.limit[VM_maxComputeWorkgroupSubgroups] = 1;
    assert_refused(vm_gate(module, &target, 8), VKMAT_ERROR_UNSUPPORTED,
                   "maxComputeWorkgroupSubgroups");
    target.has[VM_subgroupSizeControl] = false;
    assert_gate_refuses(module, &target,
                        "a multiple of the subgroup size; its subgroup size is 32");
    module = specialize(module, (int32_t[]){16, 16, 16, 96}, 4);
    assert_ok(vkmat_module_gate(module, &target));
    target.has[VM_computeFullSubgroups] = false;
    assert_gate_refuses(module, &target, "computeFullSubgroups");
    vkmat_module_destroy(module);
}

static void flexible_sizes_are_for_shaders_that_ask(void **state)
{
    (void)state;
    vkmat_target target = listing(half_tuple(8, 8, 8));
    target.tuples[0].flexible = 1;
    vkmat_module *plain = load_shader("tile.comp");
    vkmat_module *asking = specialize(
        multiply_add("Subgroup", "float16_t", "float16_t", "float", ""), (int32_t[]){16, 32}, 2);
    assert_gate_refuses(plain, &target, "only for shaders that enable NV_cooperative_matrix2");
    assert_ok(vkmat_module_gate(asking, &target));
    vkmat_module_destroy(plain);
    vkmat_module_destroy(asking);
}

static vkmat_target workgroup_target(void)
{
    vkmat_tuple tuple = half_tuple(32, 16, 16);
    tuple.scope = VKMAT_SCOPE_WORKGROUP;
    tuple.flexible = 1;
    tuple.invocations = 128;
    vkmat_target target = listing(tuple);
    target.limit[VM_cooperativeMatrixFlexibleDimensionsMaxDimension] = 128;
    return target;
}

static void workgroup_scope_has_granularities_and_an_invocation_count(void **state)
{
    (void)state;
    static const struct {
        int32_t size_and_invocations[2];
        bool passes;
    } cases[] = {{{32, 128}, true},   {{128, 128}, true}, {{48, 128}, false},
                 {{160, 128}, false}, {{64, 256}, false}, {{64, 64}, false}};
    const vkmat_target target = workgroup_target();
    vkmat_module *module = multiply_add("Workgroup", "float16_t", "float16_t", "float", "");
    for (size_t i = 0; i < COUNT(cases); i++) {
        module = specialize(module, cases[i].size_and_invocations, 2);
        if (cases[i].passes)
            assert_ok(vkmat_module_gate(module, &target));
        else
            assert_gate_refuses(module, &target, "by a workgroup of 128 invocations");
    }
    vkmat_module_destroy(module);
}

static void workgroup_scope_needs_features_and_reserves_shared_memory(void **state)
{
    (void)state;
    vkmat_module *module = specialize(
        multiply_add("Workgroup", "float16_t", "float16_t", "float", ""), (int32_t[]){64, 128}, 2);
    vkmat_target target = workgroup_target();
    target.limit[VM_cooperativeMatrixWorkgroupScopeReservedSharedMemory] = 8192;
    target.limit[VM_maxComputeSharedMemorySize] = 8192 + 1024;
    assert_ok(vkmat_module_gate(module, &target));
    target.limit[VM_maxComputeSharedMemorySize]--;
    assert_gate_refuses(module, &target, "matrices of workgroup scope take 8192");
    target = workgroup_target();
    target.has[VM_cooperativeMatrixWorkgroupScope] = false;
    assert_gate_refuses(module, &target, "cooperativeMatrixWorkgroupScope");
    target = workgroup_target();
    target.has[VM_cooperativeMatrixFlexibleDimensions] = false;
    assert_gate_refuses(module, &target, "64x64x64");
    target = workgroup_target();
    target.tuples[0].scope = VKMAT_SCOPE_SUBGROUP;
    assert_gate_refuses(module, &target, "at workgroup scope");
    vkmat_module_destroy(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_feature_is_needed_by_name),
        cmocka_unit_test(either_of_two_features_will_do),
        cmocka_unit_test(float_controls_go_by_width),
        cmocka_unit_test(each_limit_holds_to_the_last_unit),
        cmocka_unit_test(limits_apply_after_specialization),
        cmocka_unit_test(versions_are_refused_by_name),
        cmocka_unit_test(an_extension_needs_its_vulkan_extension_or_version),
        cmocka_unit_test(a_refusal_lists_every_unmet_need),
        cmocka_unit_test(what_no_device_can_run_is_explained),
        cmocka_unit_test(only_compute_stages_run),
        cmocka_unit_test(opencl_takes_kernel_and_not_shader),
        cmocka_unit_test(a_hard_coded_tile_is_refused_with_the_listed_shapes),
        cmocka_unit_test(a_multiply_add_must_match_one_whole_tuple),
        cmocka_unit_test(signedness_and_saturation_are_part_of_the_tuple),
        cmocka_unit_test(subgroups_must_be_full),
        cmocka_unit_test(flexible_sizes_are_for_shaders_that_ask),
        cmocka_unit_test(workgroup_scope_has_granularities_and_an_invocation_count),
        cmocka_unit_test(workgroup_scope_needs_features_and_reserves_shared_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
