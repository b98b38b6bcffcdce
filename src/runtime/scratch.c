/* The memory that a plan has beside its operands: its part of a workspace, and its fault word. */
#include "base/arith.h"
#include "runtime/backend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Until it is recorded, an address in scratch memory is its buffer's number, from 1, above this
 * many bits of offset. */
enum { OFFSET_BITS = 48 };
enum { FAULT_WORDS = 256 }; /* in a stream's page */

static int64_t alignment_on(const vkmat_device *device)
{
    /* A target can be narrowed to a larger alignment than any driver has. */
    return vm_max((int64_t)device->target.limit[VM_minStorageBufferOffsetAlignment],
                  VM_SCRATCH_ALIGNMENT);
}

/* ---- While planning, scratch memory is stand-ins for buffers ---- */

static uint64_t largest_buffer(const vkmat_device *device)
{
    return device->target.limit[VM_maxMemoryAllocationSize] / 16 * 16;
}

static void place_after(const vkmat_plan *plan, const vkmat_buffer *last, vkmat_buffer *part)
{
    part->identity = last->identity;
    part->base =
        (uint64_t)vm_round_up((int64_t)(last->base + last->reach), alignment_on(plan->device));
    bool is_one_buffer = plan->workspace && plan->workspace->is_callers;
    if (!is_one_buffer && part->base + part->reach > largest_buffer(plan->device)) {
        part->identity++;
        part->base = 0;
    }
}

vkmat_status vm_plan_scratch(vkmat_plan *plan, uint64_t bytes, vkmat_buffer **buffer)
{
    vkmat_device *device = plan->device;
    VM_TRY(vm_check_buffer_size(device, bytes));
    VM_TRY(VM_RESERVE(plan->scratch, plan->scratch_capacity, plan->scratch_count + 1));
    vkmat_buffer *part = malloc(sizeof *part);
    if (!part)
        return vm_out_of_memory();
    *part = (vkmat_buffer){
        .device = device, .size = bytes, .reach = vm_buffer_reach(bytes), .is_scratch = true};
    const vm_scratch_part *below = plan->scratch_top ? &plan->scratch[plan->scratch_top - 1] : NULL;
    if (below)
        place_after(plan, below->buffer, part);
    if (device->target.has[VM_bufferDeviceAddress])
        part->address = ((part->identity + 1) << OFFSET_BITS) + part->base;
    plan->scratch[plan->scratch_count] =
        (vm_scratch_part){part, bytes + (below ? below->total : 0)};
    plan->scratch_top = ++plan->scratch_count;
    *buffer = part;
    return VKMAT_OK;
}

void vm_plan_reuse_scratch(vkmat_plan *plan, vm_plan_mark mark)
{
    plan->scratch_top = mark.scratch_top;
}

vkmat_status vm_check_against_workspace(const vkmat_plan *plan, const vm_step *step)
{
    if (!plan->workspace || !plan->workspace->is_callers)
        return VKMAT_OK;
    const vkmat_buffer *memory = plan->workspace->backing->buffers[0];
    if (step->scratch_addresses && !memory->address)
        return vm_unsupported("the workspace's buffer has no device address");
    int64_t end =
        (int64_t)(memory->base + memory->size / VM_SCRATCH_ALIGNMENT * VM_SCRATCH_ALIGNMENT);
    for (uint32_t i = 0; i < step->range_count; i++) {
        const vm_range *range = &step->ranges[i].range;
        const vkmat_buffer *buffer = range->buffer;
        if (!buffer || buffer->is_scratch || buffer->identity != memory->identity)
            continue;
        int64_t start = (int64_t)buffer->base + range->offset;
        if (start < end && start + (int64_t)range->size > (int64_t)memory->base)
            return vm_invalid("an operand overlaps the workspace's buffer");
    }
    return VKMAT_OK;
}

/* In the workspace's buffer `index`; 0 if the plan has none there. */
static uint64_t end_of_parts(const vkmat_plan *plan, size_t index)
{
    uint64_t end = 0;
    for (size_t i = 0; i < plan->scratch_count; i++) {
        const vkmat_buffer *part = plan->scratch[i].buffer;
        if (part->identity == index && part->base + part->reach > end)
            end = part->base + part->reach;
    }
    return end;
}

vkmat_status vm_plan_reserve_scratch(vkmat_plan *plan, vm_growth growth)
{
    if (plan->scratch_count && !plan->workspace)
        VM_TRY(vkmat_workspace_create(plan->device, NULL, &plan->workspace));
    for (size_t index = 0; end_of_parts(plan, index); index++)
        VM_TRY(vm_workspace_reserve(plan->workspace, index, end_of_parts(plan, index), growth));
    return VKMAT_OK;
}

uint64_t vkmat_plan_scratch_size(const vkmat_plan *plan)
{
    uint64_t size = 0;
    for (size_t i = 0; plan && i < plan->scratch_count; i++)
        size = plan->scratch[i].total > size ? plan->scratch[i].total : size;
    return size;
}

/* ---- When recording ---- */

vm_backing *vm_plan_backing(const vkmat_plan *plan)
{
    if (!plan->scratch_count)
        return NULL;
    return plan->backing ? vm_backing_retain(plan->backing) : vm_workspace_backing(plan->workspace);
}

vm_range vm_backed_range(const vm_range *range, const vm_backing *backing)
{
    const vkmat_buffer *part = range->buffer;
    if (!part || !part->is_scratch)
        return *range;
    return (vm_range){backing->buffers[part->identity], (int64_t)part->base + range->offset,
                      range->size};
}

const void *vm_backed_push(const vm_step *step, const vm_backing *backing, vm_push_room *room)
{
    if (!step->scratch_addresses)
        return step->push;
    memcpy(room->words, step->push, step->push_size);
    for (uint32_t word = 0; word + 1 < step->push_size / 4; word++) {
        if (word >= 64 || !(step->scratch_addresses >> word & 1))
            continue;
        uint64_t address = (uint64_t)room->words[word + 1] << 32 | room->words[word];
        address = backing->buffers[(address >> OFFSET_BITS) - 1]->address +
                  address % (UINT64_C(1) << OFFSET_BITS);
        room->words[word] = (uint32_t)address;
        room->words[word + 1] = (uint32_t)(address >> 32);
    }
    return room->words;
}

/* ---- Fault words ---- */

void vm_faults_release(vm_faults *faults)
{
    vkmat_buffer_destroy(faults->on_device);
    vkmat_buffer_destroy(faults->copy);
    *faults = (vm_faults){0};
}

static vkmat_status create_faults(vkmat_device *device, uint64_t bytes, vm_faults *faults)
{
    vm_faults_release(faults);
    /* Every invocation reads the word, so it must not be on the far side of a bus. */
    VM_TRY(vm_buffer_create(device, bytes, VM_FOR_SCRATCH, &faults->on_device));
    vkmat_status status = faults->on_device->mapped
                              ? VKMAT_OK
                              : vm_buffer_create(device, bytes, VM_FOR_HOST, &faults->copy);
    if (status != VKMAT_OK)
        vm_faults_release(faults);
    return status;
}

vkmat_status vm_stream_new_faults(vkmat_stream *stream)
{
    uint64_t bytes = FAULT_WORDS * (uint64_t)alignment_on(stream->device);
    uint64_t most = largest_buffer(stream->device);
    return create_faults(stream->device, bytes < most ? bytes : most, &stream->faults);
}

vkmat_buffer *vm_faults_shown(const vm_faults *word)
{
    return word->copy ? word->copy : word->on_device;
}

static void clear(const vm_faults *word)
{
    memset(vm_faults_shown(word)->mapped + word->offset, 0, sizeof(uint32_t));
}

vkmat_status vm_stream_fault_word(vkmat_stream *stream, vm_faults *word)
{
    vm_faults *page = &stream->faults;
    if (!page->on_device || page->offset >= page->on_device->size) {
        if (stream->is_hosts)
            return vm_fail(VKMAT_ERROR_MEMORY,
                           "the stream already holds %d operations with indices to check, "
                           "and recording cannot allocate",
                           FAULT_WORDS);
        VM_TRY(vm_stream_new_faults(stream));
    }
    *word =
        (vm_faults){vm_buffer_retain(page->on_device), vm_buffer_retain(page->copy), page->offset};
    page->offset += (uint64_t)alignment_on(stream->device);
    clear(word);
    return VKMAT_OK;
}

vkmat_status vm_plan_fault_word(vkmat_plan *plan, const char *before, const char *after,
                                vm_range *word)
{
    if (plan->fault_before)
        return vm_invalid("a plan has only one fault word");
    VM_TRY(vm_copy_string(before, &plan->fault_before));
    VM_TRY(vm_copy_string(after, &plan->fault_after));
    VM_TRY(plan->stream ? vm_stream_fault_word(plan->stream, &plan->fault)
                        : create_faults(plan->device, sizeof(uint32_t), &plan->fault));
    clear(&plan->fault);
    *word = (vm_range){plan->fault.on_device, (int64_t)plan->fault.offset,
                       vm_buffer_reach(sizeof(uint32_t))};
    return VKMAT_OK;
}

vkmat_status vm_fault_status(const vkmat_plan *plan, const vm_faults *word)
{
    uint32_t fault = 0;
    if (word->on_device)
        memcpy(&fault, vm_faults_shown(word)->mapped + word->offset, sizeof fault);
    if (fault)
        return vm_invalid("%s%" PRIu32 "%s", plan->fault_before, fault - 1, plan->fault_after);
    return VKMAT_OK;
}

vkmat_status vkmat_plan_status(const vkmat_plan *plan)
{
    VM_REQUIRE(plan);
    VM_TRY(vm_device_alive(plan->device));
    return vm_fault_status(plan, &plan->fault);
}
