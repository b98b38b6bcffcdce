#include "sources.h"

#include <stdio.h>
#include <string.h>

enum { TEXT_SIZE = 16384 };

vkmat_module *compile(const char *source, uint32_t minor)
{
    char text[TEXT_SIZE];
    snprintf(text, sizeof text,
             "#version 450\n"
             "#extension GL_EXT_shader_explicit_arithmetic_types : enable\n"
             "#extension GL_EXT_scalar_block_layout : enable\n"
             "#extension GL_KHR_memory_scope_semantics : enable\n%s\n",
             source);
    vkmat_glsl_options options = VKMAT_GLSL_OPTIONS(.spirv = VKMAT_SPIRV(1, minor));
    vkmat_module *module = NULL;
    assert_ok(vkmat_module_from_glsl(text, &options, &module));
    return module;
}

vkmat_module *load_shader(const char *name)
{
    char path[256];
    char text[TEXT_SIZE] = "";
    snprintf(path, sizeof path, "tests/modules/shaders/%s", name);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t length = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    assert_true(length > 0 && length < sizeof text - 1);
    vkmat_glsl_options options = VKMAT_GLSL_OPTIONS(.path = path);
    vkmat_module *module = NULL;
    assert_ok(strstr(name, ".spvasm") ? vkmat_module_from_assembly(text, &module)
                                      : vkmat_module_from_glsl(text, &options, &module));
    return module;
}

static const char *or_nothing(const char *text)
{
    return text ? text : "";
}

vkmat_module *assemble(assembly_parts parts)
{
    char text[TEXT_SIZE];
    snprintf(
        text, sizeof text,
        "; Version: 1.%u\nOpCapability Shader\n%s\nOpMemoryModel Logical GLSL450\n"
        "OpEntryPoint GLCompute %%main \"main\"\nOpExecutionMode %%main LocalSize 1 1 1\n"
        "%s\n%s\n%%void = OpTypeVoid\n%%bool = OpTypeBool\n%%u32 = OpTypeInt 32 0\n"
        "%%f32 = OpTypeFloat 32\n%%c0 = OpConstant %%u32 0\n%%c1 = OpConstant %%u32 1\n"
        "%%c2 = OpConstant %%u32 2\n%%c3 = OpConstant %%u32 3\n%%c4 = OpConstant %%u32 4\n"
        "%s\n%%signature = OpTypeFunction %%void\n%%main = OpFunction %%void None %%signature\n"
        "%%start = OpLabel\n%s\nOpReturn\nOpFunctionEnd\n",
        parts.minor, or_nothing(parts.capabilities), or_nothing(parts.modes),
        or_nothing(parts.decorations), or_nothing(parts.declarations), or_nothing(parts.body));
    vkmat_module *module = NULL;
    assert_ok(vkmat_module_from_assembly(text, &module));
    return module;
}

vkmat_module *specialize(vkmat_module *module, const int32_t *values, uint32_t count)
{
    vkmat_spec_value list[8] = {{0}};
    assert_true(count <= COUNT(list));
    for (uint32_t i = 0; i < count; i++)
        list[i] = (vkmat_spec_value){i, .value = vkmat_host_array(&values[i], VKMAT_I32, 0, NULL)};
    vkmat_module *specialized = NULL;
    assert_ok(vkmat_module_specialize(module, NULL, list, count, &specialized));
    vkmat_module_destroy(module);
    return specialized;
}

vkmat_target generous_target(void)
{
    vkmat_target target = {
        .name = "the test target", .vulkan = 1U << 22 | 4U << 12, .spirv = VKMAT_SPIRV(1, 6)};
    for (size_t i = 0; i < VM_FEATURE_COUNT; i++)
        target.has[i] = true;
    for (size_t i = 0; i < VM_LIMIT_COUNT; i++)
        target.limit[i] = 1 << 20;
    target.limit[VM_subgroupSize] = 32;
    target.limit[VM_minSubgroupSize] = 8;
    target.limit[VM_maxSubgroupSize] = 64;
    target.limit[VM_cooperativeMatrixWorkgroupScopeReservedSharedMemory] = 0;
    return target;
}

void assert_message_has(const char *words)
{
    if (!strstr(vkmat_error_message(), words))
        fail_msg("\"%s\" is not in: %s", words, vkmat_error_message());
}
