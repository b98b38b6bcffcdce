#include "runtime/kernel.h"

#include "runtime/backend.h"

#include <stdio.h>

static const char source[] = "OpCapability Shader\n"
                             "OpMemoryModel Logical GLSL450\n"
                             "OpEntryPoint GLCompute %%main \"main\" %%group\n"
                             "OpExecutionMode %%main LocalSize 1 1 1\n"
                             "OpDecorate %%group BuiltIn WorkgroupId\n"
                             "OpDecorate %%words ArrayStride 4\n"
                             "OpDecorate %%Data BufferBlock\n"
                             "OpMemberDecorate %%Data 0 Offset 0\n"
                             "OpDecorate %%data DescriptorSet 0\n"
                             "OpDecorate %%data Binding 0\n"
                             "OpDecorate %%Push Block\n"
                             "OpMemberDecorate %%Push 0 Offset 0\n"
                             "%%void = OpTypeVoid\n"
                             "%%function = OpTypeFunction %%void\n"
                             "%%u32 = OpTypeInt 32 0\n"
                             "%%u32x3 = OpTypeVector %%u32 3\n"
                             "%%words = OpTypeRuntimeArray %%u32\n"
                             "%%Data = OpTypeStruct %%words\n"
                             "%%Push = OpTypeStruct %%u32\n"
                             "%%to_group = OpTypePointer Input %%u32x3\n"
                             "%%to_data = OpTypePointer Uniform %%Data\n"
                             "%%to_word = OpTypePointer Uniform %%u32\n"
                             "%%to_push = OpTypePointer PushConstant %%Push\n"
                             "%%to_first = OpTypePointer PushConstant %%u32\n"
                             "%%group = OpVariable %%to_group Input\n"
                             "%%data = OpVariable %%to_data Uniform\n"
                             "%%push = OpVariable %%to_push PushConstant\n"
                             "%%zero = OpConstant %%u32 0\n"
                             "%%three = OpConstant %%u32 3\n"
                             "%%addend = OpConstant %%u32 %u\n"
                             "%%main = OpFunction %%void None %%function\n"
                             "%%entry = OpLabel\n"
                             "%%id = OpLoad %%u32x3 %%group\n"
                             "%%i = OpCompositeExtract %%u32 %%id 0\n"
                             "%%pushed = OpAccessChain %%to_first %%push %%zero\n"
                             "%%first = OpLoad %%u32 %%pushed\n"
                             "%%index = OpIAdd %%u32 %%first %%i\n"
                             "%%word = OpAccessChain %%to_word %%data %%zero %%index\n"
                             "%%x = OpLoad %%u32 %%word\n"
                             "%%tripled = OpIMul %%u32 %%x %%three\n"
                             "%%y = OpIAdd %%u32 %%tripled %%addend\n"
                             "OpStore %%word %%y\n"
                             "OpReturn\n"
                             "OpFunctionEnd\n";

vkmat_status emit_step(const vkmat_target *target, const void *key, vkmat_module **module)
{
    (void)target;
    char text[sizeof source + 16];
    snprintf(text, sizeof text, source, *(const uint32_t *)key);
    return vkmat_module_from_assembly(text, module);
}

vkmat_status add_step(vkmat_plan *plan, const vkmat_view *view, uint32_t addend, uint64_t work)
{
    vm_bound_range bound = {0};
    uint32_t first = 0;
    VM_TRY(vm_view_check_resident(plan->device, "the words", view));
    assert_true(vm_view_range(plan->device, view, &bound.range, &first));
    vm_step step = {
        .ranges = &bound,
        .range_count = 1,
        .push = &first,
        .push_size = sizeof first,
        .groups = {(uint32_t)view->shape[0], 1, 1},
        .work = work,
    };
    VM_TRY(vm_plan_pipeline(plan, &(vm_recipe){emit_step, &addend, sizeof addend}, &step.pipeline));
    vm_plan_set_kernel(plan, "step", step.pipeline);
    return vm_plan_add(plan, &step);
}

vkmat_status plan_steps(vkmat_device *device, const vkmat_view *view, uint32_t addend,
                        uint32_t count, uint64_t work, vkmat_plan **plan)
{
    vkmat_plan *building = NULL;
    VM_TRY(vm_plan_create(device, &building));
    vkmat_status status = VKMAT_OK;
    for (uint32_t i = 0; i < count && status == VKMAT_OK; i++)
        status = add_step(building, view, addend, work);
    return vm_plan_finish(building, status, plan);
}

uint32_t after_steps(uint32_t x, uint32_t addend, uint32_t count)
{
    while (count--)
        x = 3 * x + addend;
    return x;
}

vkmat_view host_words(uint32_t *words, int64_t count)
{
    return vkmat_host_array(words, VKMAT_U32, 1, &count);
}

vkmat_view counting_words(vkmat_device *device, int64_t count)
{
    uint32_t words[256];
    assert_true(count <= (int64_t)COUNT(words));
    for (uint32_t i = 0; i < count; i++)
        words[i] = i;
    vkmat_view view = host_words(words, count);
    assert_ok(vkmat_upload(device, &view, &view));
    return view;
}

uint32_t word_at(const vkmat_view *view, int64_t index)
{
    uint32_t word = 0;
    assert_ok(vkmat_buffer_read(view->buffer, (uint64_t)(view->offset + index) * 4, &word, 4));
    return word;
}

vkmat_device *open_with(vkmat_device_options options)
{
    options.struct_size = sizeof options;
    options.tuning_file = "";
    vkmat_device *device = NULL;
    assert_ok(vkmat_device_open(&options, &device));
    return device;
}
