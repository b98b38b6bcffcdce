/* Compiling a module that has passed the gate. */
#include "base/arith.h"
#include "vk/vk.h"

#include <stdlib.h>

static vkmat_status create_set_layout(vm_vk *vk, const vkmat_module *module, uint32_t set,
                                      VkDescriptorSetLayout *layout)
{
    VkDescriptorSetLayoutBinding *bindings = calloc(module->descriptor_count, sizeof *bindings);
    if (!bindings)
        return vm_out_of_memory();
    VkDescriptorSetLayoutCreateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                            .pBindings = bindings};
    for (uint32_t i = 0; i < module->descriptor_count; i++) {
        const vm_descriptor *descriptor = &module->descriptors[i];
        if (descriptor->set != set)
            continue;
        if (vm_binding_element(descriptor->binding))
            bindings[info.bindingCount - 1].descriptorCount++;
        else
            bindings[info.bindingCount++] = (VkDescriptorSetLayoutBinding){
                descriptor->binding, vm_vk_descriptor_type(descriptor), 1,
                VK_SHADER_STAGE_COMPUTE_BIT};
    }
    vkmat_status status =
        VM_VK_CALL(vk, CreateDescriptorSetLayout, vk->host.device, &info, NULL, layout);
    free(bindings);
    return status;
}

static vkmat_status create_layout(vm_vk *vk, const vkmat_module *module, uint32_t set_count,
                                  vm_vk_pipeline *compiled)
{
    compiled->is_common = vm_vk_has_common_layout(vk, module);
    if (compiled->is_common)
        compiled->set_layouts[compiled->set_count++] = vk->common_layout;
    for (; compiled->set_count < set_count; compiled->set_count++)
        VM_TRY(create_set_layout(vk, module, compiled->set_count,
                                 &compiled->set_layouts[compiled->set_count]));
    VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                (uint32_t)vm_round_up(module->push_size, 4)};
    VkPipelineLayoutCreateInfo info = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = set_count,
        .pSetLayouts = compiled->set_layouts,
        .pushConstantRangeCount = push.size ? 1 : 0,
        .pPushConstantRanges = &push,
    };
    VkPipelineLayout layout = VK_NULL_HANDLE;
    VM_TRY(VM_VK_CALL(vk, CreatePipelineLayout, vk->host.device, &info, NULL, &layout));
    compiled->layout = layout;
    return VKMAT_OK;
}

/* From SPIR-V 1.6 a driver may pick any size unless one is required, and the gate has judged
 * cooperative matrices at the target's usual one. */
static void choose_subgroups(const vkmat_target *target, const vm_pipeline *pipeline,
                             VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *required,
                             VkPipelineShaderStageCreateInfo *stage)
{
    uint32_t size = pipeline->subgroup_size;
    if (!size && pipeline->module->needs_full_subgroups)
        size = (uint32_t)target->limit[VM_subgroupSize];
    if (!size)
        return;
    if (target->has[VM_subgroupSizeControl] &&
        target->limit[VM_minSubgroupSize] < target->limit[VM_maxSubgroupSize]) {
        required->requiredSubgroupSize = size;
        stage->pNext = required;
    }
    if (target->has[VM_computeFullSubgroups] && pipeline->module->local_size[0] % size == 0)
        stage->flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
}

static vkmat_status create_pipeline(vm_vk *vk, const vm_pipeline *pipeline, VkPipelineCache cache,
                                    VkPipelineCreateFlags flags, VkPipeline *handle)
{
    const vkmat_module *module = pipeline->module;
    const vm_vk_pipeline *compiled = pipeline->state;
    VkShaderModuleCreateInfo code = {
        VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = module->word_count * sizeof *module->words,
        .pCode = module->words,
    };
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = flags,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = module->entry_name},
        .layout = compiled->layout,
    };
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO};
    choose_subgroups(&vk->device->target, pipeline, &required, &info.stage);
    VM_TRY(VM_VK_CALL(vk, CreateShaderModule, vk->host.device, &code, NULL, &info.stage.module));
    vkmat_status status =
        VM_VK_CALL(vk, CreateComputePipelines, vk->host.device, cache, 1, &info, NULL, handle);
    vk->DestroyShaderModule(vk->host.device, info.stage.module, NULL);
    /* The device is unharmed when its compiler gives up, so a planner may try its next kernel. */
    if (status == VKMAT_ERROR_DEVICE)
        return vm_unsupported("the driver could not compile it: %s", vkmat_error_message());
    return status;
}

vkmat_status vm_vk_compile(vkmat_device *device, vm_pipeline *pipeline)
{
    const vkmat_module *module = pipeline->module;
    uint32_t count = module->descriptor_count;
    uint32_t set_count = count ? module->descriptors[count - 1].set + 1 : 0;
    vm_vk_pipeline *compiled =
        calloc(1, sizeof *compiled + set_count * sizeof *compiled->set_layouts);
    if (!compiled)
        return vm_out_of_memory();
    pipeline->state = compiled;
    vm_vk *vk = device->state;
    VM_TRY(create_layout(vk, module, set_count, compiled));
    bool reports = device->target.has[VM_pipelineExecutableInfo];
    /* We save no cache of our own: on lavapipe and RADV it adds nothing to Mesa's disk cache. */
    VM_TRY(create_pipeline(vk, pipeline, vk->host.pipeline_cache,
                           reports ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0,
                           &compiled->handle));
    vkmat_status status =
        reports ? vm_vk_read_statistics(vk, compiled->handle, pipeline) : VKMAT_OK;
    /* The kernel is as good without them. A lack of memory may pass, and so is not cached. */
    return status == VKMAT_ERROR_DEVICE ? VKMAT_OK : status;
}

/* Asking for a listing turns a driver's caches off, so it is done on a pipeline of its own. That
 * gets an empty cache, since Turnip would swap the new code for a cached twin that has no listing.
 */
vkmat_status vm_vk_list(vkmat_device *device, const vm_pipeline *pipeline, vm_text *text)
{
    vm_vk *vk = device->state;
    VkPipeline handle = VK_NULL_HANDLE;
    VkPipelineCache cache = VK_NULL_HANDLE;
    VkPipelineCacheCreateInfo empty = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
    VM_TRY(VM_VK_CALL(vk, CreatePipelineCache, vk->host.device, &empty, NULL, &cache));
    vkmat_status status = create_pipeline(
        vk, pipeline, cache, VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR, &handle);
    if (status == VKMAT_OK)
        status = vm_vk_read_listing(vk, handle, text);
    vk->DestroyPipeline(vk->host.device, handle, NULL);
    vk->DestroyPipelineCache(vk->host.device, cache, NULL);
    return status;
}

void vm_vk_release_pipeline(vkmat_device *device, vm_pipeline *pipeline)
{
    const vm_vk *vk = device->state;
    vm_vk_pipeline *compiled = pipeline->state;
    if (!compiled)
        return;
    vk->DestroyPipeline(vk->host.device, compiled->handle, NULL);
    vk->DestroyPipelineLayout(vk->host.device, compiled->layout, NULL);
    for (uint32_t set = 0; !compiled->is_common && set < compiled->set_count; set++)
        vk->DestroyDescriptorSetLayout(vk->host.device, compiled->set_layouts[set], NULL);
    free(compiled);
}
