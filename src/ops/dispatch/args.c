/* Checking a dispatch's arguments against its module and device, and packing its host views. */
#include "interp/interp.h"
#include "ops/dispatch/dispatch.h"
#include "runtime/backend.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* After a packed copy, so that it can be moved in whole vectors. */
enum { SLACK = 16 };

static vkmat_status settle_target(vm_dispatch *dispatch)
{
    const vkmat_device *device = dispatch->device;
    vkmat_dispatch_args *args = &dispatch->args;
    dispatch->target = vm_target_for(device, args->module);
    if (!args->step_budget)
        args->step_budget = device->step_budget;
    args->subgroup_size =
        vm_subgroup_size_for(args->module, dispatch->target,
                             args->subgroup_size ? args->subgroup_size : device->subgroup_size);
    return vm_gate(args->module, dispatch->target, args->subgroup_size);
}

static vkmat_status settle_groups(const vkmat_target *target, uint32_t groups[3])
{
    static const vm_limit limits[] = {VM_maxComputeWorkGroupCountX, VM_maxComputeWorkGroupCountY,
                                      VM_maxComputeWorkGroupCountZ};
    if (!groups[0])
        return vm_invalid("groups[0] is 0: a dispatch needs at least one workgroup");
    for (uint32_t axis = 0; axis < 3; axis++) {
        groups[axis] += !groups[axis];
        uint64_t limit = target->limit[limits[axis]];
        if (groups[axis] > limit)
            return vm_unsupported("%u workgroups along %c need a larger %s; %s has %" PRIu64,
                                  groups[axis], "XYZ"[axis], vm_limit_name(limits[axis]),
                                  target -> name, limit);
    }
    return VKMAT_OK;
}

static bool gets_address(const vm_dispatch *dispatch, const vkmat_member *member)
{
    for (uint32_t i = 0; i < dispatch->bound_count; i++)
        if (dispatch->descriptors[i].set == VKMAT_SET_ADDRESS &&
            dispatch->descriptors[i].binding == member->offset)
            return member->scalars * vkmat_type_bits(member->type) == 64;
    return false;
}

/* The caller may leave out what follows the last member that does not get an address. */
static uint64_t push_bytes_needed(const vm_dispatch *dispatch)
{
    const vkmat_block *block = vm_push_block(dispatch->args.module);
    for (uint32_t i = block ? block->member_count : 0; i-- > 0;) {
        const vkmat_member *member = vkmat_block_member(block, i);
        if (!gets_address(dispatch, member))
            return i + 1 == block->member_count
                       ? block->size
                       : member->offset + member->scalars * vkmat_type_bits(member->type) / 8;
    }
    return 0;
}

static vkmat_status copy_push(vm_dispatch *dispatch)
{
    vkmat_dispatch_args *args = &dispatch->args;
    uint32_t size = args->module->push_size;
    uint32_t given = args->push ? args->push_size : 0;
    if (given < push_bytes_needed(dispatch))
        return vm_invalid("the push constants take %u bytes, but %u were given", size, given);
    dispatch->push = calloc((size_t)size + SLACK, 1);
    if (!dispatch->push)
        return vm_out_of_memory();
    if (given)
        memcpy(dispatch->push, args->push, given < size ? given : size);
    args->push = dispatch->push;
    args->push_size = size;
    return VKMAT_OK;
}

void vm_dispatch_set_address(const vm_dispatch *dispatch, const vm_bound *bound, uint64_t address)
{
    uint8_t *bytes = bound->holder ? bound->holder->bytes : dispatch->push;
    if (!bytes)
        return;
    bytes += bound->held_at;
    vm_bound *noted = &dispatch->bound[bound - dispatch->bound];
    memcpy(&noted->stand_in, bytes, sizeof address);
    memcpy(bytes, &address, sizeof address);
    noted->address = address;
}

static void take_back_addresses(const vm_dispatch *dispatch)
{
    for (const vm_bound *at = dispatch->bound; at < dispatch->bound + dispatch->bound_count; at++)
        if (at->holder && at->address &&
            memcmp(at->holder->bytes + at->held_at, &at->address, sizeof at->address) == 0)
            memcpy(at->holder->bytes + at->held_at, &at->stand_in, sizeof at->stand_in);
}

static vkmat_status add_bound(vm_dispatch *dispatch, uint32_t set, uint32_t binding)
{
    const vkmat_dispatch_args *args = &dispatch->args;
    vm_descriptor *descriptor = &dispatch->descriptors[dispatch->bound_count];
    vm_bound *bound = &dispatch->bound[dispatch->bound_count++];
    uint32_t matches = 0;
    binding = vm_plain_binding(binding);
    uint32_t flagged = binding;
    for (uint32_t i = 0; i < args->binding_count; i++) {
        if (args->bindings[i].set == set &&
            vm_plain_binding(args->bindings[i].binding) == binding) {
            flagged = args->bindings[i].binding;
            bound->view = args->bindings[i].view;
            matches++;
        }
    }
    VM_TRY(vm_descriptor_at(args->module, set, flagged, descriptor));
    bound->descriptor = descriptor;
    bound->held_at = binding;
    snprintf(bound->name, sizeof bound->name, "%s", vm_name_binding(args->module, descriptor).text);
    if (matches > 1)
        return vm_invalid("%s is given twice", bound->name);
    if (!vm_view_present(&bound->view))
        return vm_invalid("%s is missing: the shader uses it, and no view was given", bound->name);
    return vm_view_split_complex(bound->name, &bound->view);
}

static vkmat_status match_expected(const vm_dispatch *dispatch, const vkmat_binding *expected)
{
    VM_TRY(vm_view_check_host("an expected array", &expected->view));
    vkmat_view scalars = expected->view;
    VM_TRY(vm_view_split_complex("an expected array", &scalars));
    for (uint32_t i = 0; i < dispatch->bound_count; i++) {
        vm_bound *bound = &dispatch->bound[i];
        if (bound->descriptor->set != expected->set ||
            bound->descriptor->binding != vm_plain_binding(expected->binding) ||
            !bound->descriptor->written)
            continue;
        if (!vm_views_same_shape(&bound->view, &scalars))
            return vm_invalid("%s is %s, but its expected array is %s", bound->name,
                              vm_shape_of(&bound->view).text, vm_shape_of(&scalars).text);
        bound->expected = scalars;
        return VKMAT_OK;
    }
    return vm_invalid("binding %u.%s has an expected array, but the shader does not write to it",
                      expected->set, vm_name_number(vm_plain_binding(expected->binding)).text);
}

static bool is_held_in_block(const vkmat_module *module, const vkmat_binding *binding)
{
    const vkmat_address *address = vm_address_at(module, vm_plain_binding(binding->binding));
    return address && address->block->kind != VKMAT_BLOCK_PUSH;
}

static vkmat_status add_addresses(vm_dispatch *dispatch, bool in_blocks)
{
    const vkmat_dispatch_args *args = &dispatch->args;
    for (uint32_t i = 0; i < args->binding_count; i++)
        if (args->bindings[i].set == VKMAT_SET_ADDRESS &&
            is_held_in_block(args->module, &args->bindings[i]) == in_blocks)
            VM_TRY(add_bound(dispatch, VKMAT_SET_ADDRESS, args->bindings[i].binding));
    return VKMAT_OK;
}

static void find_holder(const vm_dispatch *dispatch, vm_bound *bound)
{
    const vkmat_address *address = vm_address_at(dispatch->args.module, bound->descriptor->binding);
    uint32_t binding = address->block->binding | VKMAT_BINDING_ELEMENT(address->element);
    bound->held_at = address->offset;
    for (uint32_t i = 0; i < dispatch->bound_count; i++)
        if (dispatch->descriptors[i].set == address->block->set &&
            dispatch->descriptors[i].binding == binding)
            bound->holder = &dispatch->bound[i];
}

static vkmat_status match_bindings(vm_dispatch *dispatch)
{
    const vkmat_dispatch_args *args = &dispatch->args;
    const vkmat_module *module = args->module;
    if (args->binding_count)
        VM_REQUIRE(args->bindings);
    size_t most = (size_t)module->descriptor_count + args->binding_count + 1;
    dispatch->bound = calloc(most, sizeof *dispatch->bound);
    dispatch->descriptors = calloc(most, sizeof *dispatch->descriptors);
    if (!dispatch->bound || !dispatch->descriptors)
        return vm_out_of_memory();
    VM_TRY(add_addresses(dispatch, true));
    uint32_t held = dispatch->bound_count;
    for (uint32_t i = 0; i < module->descriptor_count; i++)
        VM_TRY(add_bound(dispatch, module->descriptors[i].set, module->descriptors[i].binding));
    for (uint32_t i = 0; i < held; i++)
        find_holder(dispatch, &dispatch->bound[i]);
    return add_addresses(dispatch, false);
}

static vkmat_status check_range(const vm_dispatch *dispatch, const vm_bound *bound)
{
    vm_limit limit =
        bound->descriptor->uniform ? VM_maxUniformBufferRange : VM_maxStorageBufferRange;
    if (bound->descriptor->set == VKMAT_SET_ADDRESS)
        limit = VM_maxMemoryAllocationSize;
    if (bound->size > dispatch->target->limit[limit])
        return vm_unsupported("%s takes %" PRIu64
                              " bytes, which needs a larger %s; %s has %" PRIu64,
                              bound->name, bound->size, vm_limit_name(limit),
                              dispatch->target->name, dispatch->target->limit[limit]);
    return VKMAT_OK;
}

static vkmat_status measure_resident(const vm_dispatch *dispatch, vm_bound *bound)
{
    VM_TRY(vm_view_check_resident(dispatch->device, bound->name, &bound->view));
    vm_span span = vm_view_span(&bound->view);
    if (vm_view_has_gaps(&bound->view))
        return vm_invalid("%s must be dense, since a shader gets a range of memory and no strides; "
                          "this buffer view is %s with strides %s. Copy it with VKMAT_OP_COPY, or "
                          "bind all that it spans",
                          bound->name, vm_shape_of(&bound->view).text,
                          vm_index_text(bound->view.stride, bound->view.rank).text);
    bound->size = ((uint64_t)(span.end - span.first) * vkmat_type_bits(bound->view.type) + 7) / 8;
    uint64_t fixed = vm_fixed_size(dispatch->args.module, bound->descriptor);
    if (!bound->size || bound->size < fixed)
        return vm_invalid("%s is too small: its view spans %" PRIu64
                          " bytes, and the shader declares at least %" PRIu64,
                          bound->name, bound->size, fixed ? fixed : 1);
    return check_range(dispatch, bound);
}

/* Each host view is copied on its own, so the shader could not see one through the other. */
static vkmat_status check_written(const vm_dispatch *dispatch, const vm_bound *bound)
{
    if (vm_view_overlaps_itself(&bound->view))
        return vm_invalid("%s is written, but its view overlaps itself", bound->name);
    for (const vm_bound *other = dispatch->bound; other < bound; other++)
        if (other->layout && other->descriptor->written &&
            vm_views_overlap(&other->view, &bound->view))
            return vm_invalid("%s and %s are both written, and their host views overlap",
                              other->name, bound->name);
    return VKMAT_OK;
}

static vkmat_status pack_host(const vm_dispatch *dispatch, vm_bound *bound)
{
    VM_TRY(vm_view_check_host(bound->name, &bound->view));
    if (bound->descriptor->written)
        VM_TRY(check_written(dispatch, bound));
    VM_TRY(
        vm_layout_create(dispatch->args.module, bound->descriptor, &bound->view, &bound->layout));
    bound->size = vm_layout_size(bound->layout);
    VM_TRY(check_range(dispatch, bound));
    bound->bytes = bound->size < SIZE_MAX - SLACK ? calloc((size_t)bound->size + SLACK, 1) : NULL;
    if (!bound->bytes)
        return vm_out_of_memory();
    vkmat_status status = vm_layout_pack(bound->layout, &bound->view, bound->bytes);
    return status == VKMAT_OK ? status
                              : vm_fail(status, "%s: %s", bound->name, vkmat_error_message());
}

static vkmat_status read_args(const vkmat_dispatch_args *given, vkmat_dispatch_args *args)
{
    VM_TRY(vm_read_options("vkmat_dispatch_args", given, args, sizeof *args));
    if (args->reserved)
        return vm_invalid("vkmat_dispatch_args: reserved must be 0");
    return args->module ? VKMAT_OK : vm_invalid("vkmat_dispatch_args: module is NULL");
}

static vkmat_status gate(const vkmat_target *target, const vkmat_dispatch_args *given,
                         vkmat_dispatch_args *args)
{
    VM_TRY(read_args(given, args));
    args->subgroup_size = vm_subgroup_size_for(args->module, target, args->subgroup_size);
    VM_TRY(vm_gate(args->module, target, args->subgroup_size));
    return settle_groups(target, args->groups);
}

vkmat_status vkmat_dispatch_gate(const vkmat_target *target, const vkmat_dispatch_args *args)
{
    VM_REQUIRE(target);
    VM_REQUIRE(args);
    return gate(target, args, &(vkmat_dispatch_args){0});
}

vkmat_status vkmat_interpreter_gate(const vkmat_target *target, const vkmat_dispatch_args *args)
{
    VM_REQUIRE(target);
    VM_REQUIRE(args);
    vkmat_dispatch_args settled;
    VM_TRY(gate(target, args, &settled));
    vm_program *program = NULL;
    VM_TRY(vm_program_create(settled.module, target, settled.subgroup_size, &program));
    vm_program_destroy(program);
    return VKMAT_OK;
}

vkmat_status vm_dispatch_begin(vkmat_device *device, const vkmat_dispatch_args *args,
                               vm_dispatch *dispatch)
{
    *dispatch = (vm_dispatch){.device = device};
    VM_REQUIRE(device);
    VM_REQUIRE(args);
    VM_TRY(read_args(args, &dispatch->args));
    VM_TRY(vm_check_allowed(dispatch->args.allow));
    VM_TRY(settle_target(dispatch));
    VM_TRY(settle_groups(dispatch->target, dispatch->args.groups));
    VM_TRY(match_bindings(dispatch));
    VM_TRY(copy_push(dispatch));
    for (vm_bound *bound = dispatch->bound; bound < dispatch->bound + dispatch->bound_count;
         bound++)
        VM_TRY(bound->view.buffer ? measure_resident(dispatch, bound) : pack_host(dispatch, bound));
    const vkmat_binding *expected = dispatch->args.expected;
    if (dispatch->args.expected_count)
        VM_REQUIRE(expected);
    for (uint32_t i = 0; i < dispatch->args.expected_count; i++)
        VM_TRY(match_expected(dispatch, &expected[i]));
    return VKMAT_OK;
}

vkmat_status vm_dispatch_unpack(const vm_dispatch *dispatch)
{
    take_back_addresses(dispatch);
    for (uint32_t i = 0; i < dispatch->bound_count; i++) {
        const vm_bound *bound = &dispatch->bound[i];
        if (!bound->layout || !bound->descriptor->written)
            continue;
        vkmat_status status = vm_layout_unpack(bound->layout, bound->bytes, &bound->view);
        if (status != VKMAT_OK)
            return vm_fail(status, "%s: %s", bound->name, vkmat_error_message());
    }
    return VKMAT_OK;
}

void vm_dispatch_end(vm_dispatch *dispatch)
{
    for (uint32_t i = 0; i < dispatch->bound_count; i++) {
        vm_layout_destroy(dispatch->bound[i].layout);
        free(dispatch->bound[i].bytes);
    }
    free(dispatch->bound);
    free(dispatch->descriptors);
    free(dispatch->push);
    *dispatch = (vm_dispatch){0};
}
