/* Built-in inputs, and operations across the active lanes of each subgroup. */
#include "interp/execute/machine.h"

/* The bits of one word of a lane mask that stand for the lanes below `count`. */
static uint64_t lanes_below(uint32_t count, uint32_t word)
{
    return count <= 32 * word ? 0 : vm_ones(count - 32 * word < 32 ? count - 32 * word : 32);
}

static uint64_t subgroup_builtin(const vm_program *program, uint32_t id, uint32_t word,
                                 uint32_t lane)
{
    uint32_t size = program->subgroup_size, place = lane % size;
    uint64_t before = lanes_below(place, word), up_to = lanes_below(place + 1, word);
    switch (id) {
    case SpvBuiltInSubgroupId:
        return lane / size;
    case SpvBuiltInNumSubgroups:
    case SpvBuiltInNumEnqueuedSubgroups:
        return (program->lanes + size - 1) / size;
    case SpvBuiltInSubgroupLocalInvocationId:
        return place;
    case SpvBuiltInSubgroupEqMask:
        return up_to ^ before;
    case SpvBuiltInSubgroupLtMask:
        return before;
    case SpvBuiltInSubgroupLeMask:
        return up_to;
    case SpvBuiltInSubgroupGtMask:
        return lanes_below(size, word) ^ up_to;
    case SpvBuiltInSubgroupGeMask:
        return lanes_below(size, word) ^ before;
    default:
        return size;
    }
}

static uint64_t builtin(const vm_machine *m, uint32_t id, uint32_t component, uint32_t lane)
{
    const uint32_t *size = m->program->module->local_size;
    uint32_t axis = component % 3;
    uint32_t pitch = axis == 0 ? 1 : axis == 1 ? size[0] : size[0] * size[1];
    switch (id) {
    case SpvBuiltInLocalInvocationId:
        return lane / pitch % size[axis];
    case SpvBuiltInGlobalInvocationId:
        return (uint64_t)m->group[axis] * size[axis] + lane / pitch % size[axis];
    case SpvBuiltInLocalInvocationIndex:
        return lane;
    case SpvBuiltInWorkgroupId:
        return m->group[axis];
    case SpvBuiltInNumWorkgroups:
        return m->launch->groups[axis];
    case SpvBuiltInWorkgroupSize:
    case SpvBuiltInEnqueuedWorkgroupSize:
        return size[axis];
    case SpvBuiltInGlobalSize:
        return (uint64_t)m->launch->groups[axis] * size[axis];
    case SpvBuiltInGlobalOffset:
    case SpvBuiltInDeviceIndex:
        return 0;
    default:
        return subgroup_builtin(m->program, id, component, lane);
    }
}

void vm_run_builtin(vm_machine *m, const vm_op *op)
{
    vm_row result = vm_result_row(m, op);
    VM_EACH_LANE (lane, m, op)
        VM_AT(result, *lane) = (vm_cell){
            builtin(m, op->builtin.id, op->builtin.component, *lane) & vm_ones(op->width), 0};
}

/* The end of the run of active lanes that are in one group of `size` with active[first]. */
static uint32_t end_of_group(const vm_machine *m, uint32_t first, uint32_t size)
{
    uint32_t end = first, limit = (m->active[first] / size + 1) * size;
    while (end < m->active_count && m->active[end] < limit)
        end++;
    return end;
}

static bool is_active(const vm_machine *m, uint32_t first, uint32_t end, uint64_t lane)
{
    if (end - first == m->program->subgroup_size)
        return true;
    for (uint32_t i = first; i < end; i++)
        if (m->active[i] == lane)
            return true;
    return false;
}

void vm_run_shuffle(vm_machine *m, const vm_op *op)
{
    vm_row values = vm_row_of(m, op, 0), places = vm_row_of(m, op, 1);
    vm_row result = vm_result_row(m, op);
    uint32_t size = m->program->subgroup_size;
    for (uint32_t first = 0, end; first < m->active_count; first = end) {
        end = end_of_group(m, first, size);
        for (uint32_t i = first; i < end; i++) {
            vm_cell place = VM_AT(places, m->active[i]);
            uint64_t source = (m->active[i] & ~(size - 1)) + place.bits;
            vm_cell value = {0, vm_taint(VM_TAINT_UNDEFINED, op->instruction)};
            if (vm_tainted(place.doubt))
                value = place;
            else if (place.bits < size && is_active(m, first, end, source))
                value = VM_AT(values, source);
            VM_AT(result, m->active[i]) = value;
        }
    }
}

void vm_run_first(vm_machine *m, const vm_op *op)
{
    vm_row values = vm_row_of(m, op, 0), result = vm_result_row(m, op);
    for (uint32_t first = 0, end; first < m->active_count; first = end) {
        end = end_of_group(m, first, m->program->subgroup_size);
        for (uint32_t i = first; i < end; i++)
            VM_AT(result, m->active[i]) = VM_AT(values, m->active[first]);
    }
}

void vm_run_combine(vm_machine *m, const vm_op *op)
{
    vm_row values = vm_row_of(m, op, 0), result = vm_result_row(m, op);
    bool inclusive = op->group.operation == SpvGroupOperationInclusiveScan;
    bool exclusive = op->group.operation == SpvGroupOperationExclusiveScan;
    for (uint32_t first = 0, end; first < m->active_count; first = end) {
        end = end_of_group(m, first, op->group.cluster);
        vm_cell total = {op->group.identity, 0};
        for (uint32_t i = first; i < end; i++) {
            vm_cell before = total, value = VM_AT(values, m->active[i]);
            total = i == first ? value : vm_apply(m, op, total, value);
            VM_AT(result, m->active[i]) = exclusive ? before : total;
        }
        for (uint32_t i = first; i < end && !inclusive && !exclusive; i++)
            VM_AT(result, m->active[i]) = total;
    }
}
