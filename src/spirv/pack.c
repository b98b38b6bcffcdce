/* Moving values between plain arrays and blocks. */
#include "spirv/runs.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static vkmat_status require_whole(vkmat_view real, vkmat_type to)
{
    const vkmat_view *source = &real;
    double value = 0;
    vkmat_view wide = vkmat_host_array(&value, VKMAT_F64, 0, NULL);
    vkmat_view element = vkmat_host_array(source->host, source->type, 0, NULL);
    vm_cursor at = vm_cursor_begin(source);
    for (int64_t left = vm_view_count(source); left > 0; left--, vm_cursor_next(&at)) {
        element.offset = at.offset;
        VM_TRY(vkmat_convert(&element, &wide));
        if (value != floor(value))
            return vm_invalid("element %s is %.15g, which %s cannot hold",
                              vm_index_text(at.index, source->rank).text, value,
                              vkmat_type_name(to));
    }
    return VKMAT_OK;
}

vkmat_status vm_convert_values(const vkmat_view *source, const vkmat_view *destination)
{
    if (vkmat_type_is_float(vkmat_type_real(source->type)) && vm_type_is_integer(destination->type))
        VM_TRY(require_whole(vm_view_real(*source), destination->type));
    return vkmat_convert(source, destination);
}

/* A run's scalars as a view of the block. */
static vkmat_view in_block(const vm_run *run, const uint8_t *bytes)
{
    int64_t size = vkmat_type_bits(run->type) / 8;
    vkmat_view view = {.host = (void *)(bytes + run->offset), .type = run->type, .rank = run->rank};
    for (uint32_t i = 0; i < run->rank; i++) {
        view.shape[i] = run->axes[i].count;
        view.stride[i] = size ? run->axes[i].bytes / size : 1;
    }
    return view;
}

/* The same as a view of a dense array. */
static vkmat_view in_array(const vm_run *run, const vkmat_view *dense)
{
    vkmat_view view = {.host = dense->host,
                       .offset = dense->offset + run->position,
                       .type = dense->type,
                       .rank = run->rank};
    for (uint32_t i = 0; i < run->rank; i++) {
        view.shape[i] = run->axes[i].count;
        view.stride[i] = run->axes[i].positions;
    }
    return view;
}

static vkmat_status move_runs(const vm_layout *layout, const vkmat_view *dense,
                              const uint8_t *bytes, bool to_block)
{
    for (const vm_run *run = layout->runs; run < layout->runs + layout->run_count; run++) {
        vkmat_view block = in_block(run, bytes);
        vkmat_view array = in_array(run, dense);
        vkmat_status status =
            to_block ? vm_convert_values(&array, &block) : vm_convert_values(&block, &array);
        if (status != VKMAT_OK)
            return layout->run_count == 1 ? status
                                          : vm_fail(status, "in the member at byte %" PRId64 ", %s",
                                                    run->offset, vkmat_error_message());
    }
    return VKMAT_OK;
}

static bool can_move_directly(const vm_layout *layout, const vkmat_view *view)
{
    int64_t stride = 1;
    for (uint32_t axis = view->rank; axis-- > 0; stride *= view->shape[axis])
        if (view->shape[axis] > 1 && view->stride[axis] != stride)
            return false;
    return view->type == layout->type;
}

/* A dense array of the view's shape, so that a value that does not fit is named by its index. */
static vkmat_status allocate_like(const vm_layout *layout, const vkmat_view *view,
                                  vkmat_view *dense)
{
    uint64_t size = 0;
    *dense =
        vkmat_host_array(NULL, layout->type ? layout->type : view->type, view->rank, view->shape);
    VM_TRY(vkmat_view_dense_size(dense, &size));
    dense->host = size < SIZE_MAX ? calloc((size_t)size + 1, 1) : NULL;
    return dense->host ? VKMAT_OK : vm_out_of_memory();
}

vkmat_status vm_runs_fill(const vm_layout *layout, const vkmat_view *view, uint8_t *bytes)
{
    if (can_move_directly(layout, view))
        return move_runs(layout, view, bytes, true);
    vkmat_view dense;
    VM_TRY(allocate_like(layout, view, &dense));
    vkmat_status status = vm_convert_values(view, &dense);
    if (status == VKMAT_OK)
        status = move_runs(layout, &dense, bytes, true);
    free(dense.host);
    return status;
}

vkmat_status vm_layout_pack(const vm_layout *layout, const vkmat_view *view, uint8_t *bytes)
{
    memset(bytes, 0, (size_t)layout->size);
    return vm_runs_fill(layout, view, bytes);
}

vkmat_status vm_layout_unpack(const vm_layout *layout, const uint8_t *bytes, const vkmat_view *view)
{
    if (can_move_directly(layout, view))
        return move_runs(layout, view, bytes, false);
    vkmat_view dense;
    VM_TRY(allocate_like(layout, view, &dense));
    vkmat_status status = move_runs(layout, &dense, bytes, false);
    if (status == VKMAT_OK)
        status = vm_convert_values(&dense, view);
    free(dense.host);
    return status;
}

/* `scalars` is the array as the block takes it. */
static vkmat_status layout_at(const vkmat_module *module, uint32_t set, uint32_t binding,
                              const vkmat_view *array, vkmat_view *scalars, vm_layout **layout)
{
    VM_REQUIRE(module);
    VM_REQUIRE(array);
    VM_TRY(vm_view_check("the array", array));
    *scalars = *array;
    VM_TRY(vm_view_split_complex("the array", scalars));
    vm_descriptor descriptor;
    VM_TRY(vm_descriptor_at(module, set, binding, &descriptor));
    return vm_layout_create(module, &descriptor, scalars, layout);
}

vkmat_status vkmat_module_packed_size(const vkmat_module *module, uint32_t set, uint32_t binding,
                                      const vkmat_view *array, uint64_t *size)
{
    VM_REQUIRE(size);
    vm_layout *layout = NULL;
    VM_TRY(layout_at(module, set, binding, array, &(vkmat_view){0}, &layout));
    *size = layout->size;
    vm_layout_destroy(layout);
    return VKMAT_OK;
}

static vkmat_status move_block(const vkmat_module *module, uint32_t set, uint32_t binding,
                               const vkmat_view *array, void *bytes, uint64_t size, bool to_block)
{
    VM_REQUIRE(bytes);
    vm_layout *layout = NULL;
    vkmat_view scalars;
    VM_TRY(layout_at(module, set, binding, array, &scalars, &layout));
    vkmat_status status = vm_view_check_host("the array", array);
    if (status == VKMAT_OK && size < layout->size)
        status = vm_invalid("the block takes %" PRIu64 " bytes, but only %" PRIu64 " were given",
                            layout->size, size);
    if (status == VKMAT_OK)
        status = to_block ? vm_layout_pack(layout, &scalars, bytes)
                          : vm_layout_unpack(layout, bytes, &scalars);
    vm_layout_destroy(layout);
    return status;
}

vkmat_status vkmat_module_pack(const vkmat_module *module, uint32_t set, uint32_t binding,
                               const vkmat_view *array, void *bytes, uint64_t size)
{
    return move_block(module, set, binding, array, bytes, size, true);
}

vkmat_status vkmat_module_unpack(const vkmat_module *module, uint32_t set, uint32_t binding,
                                 const void *bytes, uint64_t size, const vkmat_view *array)
{
    return move_block(module, set, binding, array, (void *)bytes, size, false);
}

/* The first `length` characters of `name` are its name or its position. */
static vkmat_status find_member(const vkmat_block *block, const char *name, size_t length,
                                uint32_t *index)
{
    vm_text names = {0};
    for (*index = 0; *index < block->member_count; ++*index) {
        char position[16];
        snprintf(position, sizeof position, "%u", *index);
        const char *own = vkmat_block_member(block, *index)->name;
        if ((strncmp(name, position, length) == 0 && !position[length]) ||
            (*own && strncmp(name, own, length) == 0 && !own[length]))
            break;
        vm_text_append(&names, "%s%s", *index ? ", " : "", *own ? own : position);
    }
    vkmat_status status = VKMAT_OK;
    if (*index == block->member_count)
        status = vm_invalid("there is no %s \"%.*s\"; there are: %s",
                            block->kind == VKMAT_BLOCK_PUSH ? "push constant" : "member",
                            (int)length, name, vm_text_chars(&names));
    vm_text_release(&names);
    return status;
}

static vm_subject member_subject(const vkmat_module *module, const vkmat_block *block,
                                 uint32_t index)
{
    uint32_t type = vm_block_type(block);
    if (type)
        return (vm_subject){vm_word(vm_definition(module, type), 2 + index), type, index};
    for (size_t i = 0; i < module->variable_count && block->kind == VKMAT_BLOCK_PUSH; i++)
        if (module->variables[i].storage == SpvStorageClassPushConstant && index-- == 0)
            return (vm_subject){module->variables[i].type};
    return (vm_subject){0};
}

/* Follows a path such as "size.n", and adds up the offsets on the way. */
static vkmat_status follow_path(const vkmat_module *module, const vkmat_block *block,
                                const char *path, vm_subject *subject, uint64_t *offset)
{
    uint32_t index = 0;
    /* A name may have dots of its own. */
    size_t length = strlen(path);
    if (find_member(block, path, length, &index) != VKMAT_OK) {
        length = strcspn(path, ".");
        VM_TRY(find_member(block, path, length, &index));
    }
    const vkmat_member *member = vkmat_block_member(block, index);
    *subject = member_subject(module, block, index);
    *offset += member->offset;
    if (!path[length])
        return VKMAT_OK;
    if (!vkmat_member_structure(member) || member->array_stride)
        return vm_invalid("%.*s is not a struct", (int)length, path);
    return follow_path(module, vkmat_member_structure(member), path + length + 1, subject, offset);
}

static bool is_used(const vkmat_module *module, const vkmat_block *block)
{
    uint32_t i = 0;
    while (vkmat_module_block(module, i) && vkmat_module_block(module, i) != block)
        i++;
    return vkmat_module_block(module, i);
}

vkmat_status vkmat_module_set_member(const vkmat_module *module, const vkmat_block *block,
                                     const char *name, const vkmat_view *value, void *bytes,
                                     size_t size)
{
    VM_REQUIRE(module);
    VM_REQUIRE(name);
    VM_REQUIRE(value);
    VM_REQUIRE(bytes);
    if (!is_used(module, block))
        return vm_invalid("the block is not one that the module's entry point uses");
    VM_TRY(vm_view_check_host("the value", value));
    vkmat_view scalars = *value;
    VM_TRY(vm_view_split_complex("the value", &scalars));
    vm_subject subject;
    uint64_t offset = 0;
    VM_TRY(follow_path(module, block, name, &subject, &offset));
    bool is_push = block->kind == VKMAT_BLOCK_PUSH;
    uint64_t needed = is_push ? module->push_size : block->size;
    vm_layout layout = {0};
    vkmat_status status = vm_find_runs(module, &subject, vm_view_count(&scalars), &layout);
    if (status == VKMAT_OK && (size < needed || size < offset + layout.size))
        status = vm_invalid("%s %" PRIu64 " bytes, but only %zu were given",
                            is_push ? "the push constants take" : "the block takes", needed, size);
    if (status == VKMAT_OK)
        status = vm_runs_fill(&layout, &scalars, (uint8_t *)bytes + offset);
    free(layout.runs);
    return status == VKMAT_ERROR_INVALID
               ? vm_invalid("%s %s: %s", is_push ? "push constant" : "member", name,
                            vkmat_error_message())
               : status;
}

vkmat_status vkmat_module_set_push(const vkmat_module *module, const char *name,
                                   const vkmat_view *value, void *push, size_t size)
{
    VM_REQUIRE(module);
    VM_REQUIRE(push);
    const vkmat_block *block = vm_push_block(module);
    return block ? vkmat_module_set_member(module, block, name, value, push, size)
                 : vm_invalid("the entry point uses no push constants");
}
