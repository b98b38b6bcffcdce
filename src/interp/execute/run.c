/* Setting up a run, and deciding which lanes run next. */
#include "interp/execute/machine.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t step_budget(const vm_machine *m)
{
    return m->launch->step_budget ? m->launch->step_budget : VM_DEFAULT_STEP_BUDGET;
}

/* Activates the lanes that are furthest behind. */
static void reschedule(vm_machine *m)
{
    uint32_t count = m->program->lanes;
    for (uint32_t i = 0; i < m->active_count; i++)
        m->lanes[m->active[i]].steps += m->steps;
    uint32_t earliest = VM_EXIT;
    for (uint32_t lane = 0; lane < count; lane++)
        if (m->lanes[lane].waits_at < earliest)
            earliest = m->lanes[lane].waits_at;
    uint32_t active_count = 0, first_waiting = VM_EXIT;
    uint64_t most_steps = 0;
    for (uint32_t lane = 0; lane < count; lane++) {
        const vm_lane *state = &m->lanes[lane];
        if (state->waits_at == earliest) {
            m->active[active_count++] = lane;
            most_steps = vm_worse(most_steps, state->steps);
        } else if (state->waits_at < first_waiting) {
            first_waiting = state->waits_at;
        }
    }
    m->next_op = earliest;
    m->active_count = active_count;
    m->first_waiting = first_waiting;
    m->steps = 0;
    m->allowance = step_budget(m) - most_steps;
}

static void report_budget(vm_machine *m, const vm_op *op)
{
    uint32_t busiest = m->active[0];
    VM_EACH_LANE (lane, m, op)
        if (m->lanes[*lane].steps > m->lanes[busiest].steps)
            busiest = *lane;
    VM_FIND(m, op, busiest, VKMAT_FINDING_STEP_BUDGET,
            "the step budget of %" PRIu64 " instructions is spent: the loop is endless, or the "
            "budget must be raised",
            step_budget(m));
}

static void doubt_branch(vm_machine *m, const vm_op *op, uint32_t lane, vm_cell selector)
{
    if (vm_tainted(selector.doubt)) {
        /* The way that it takes is a guess, and so is all that the lane stores from here on. */
        if (!vm_allows(m, vm_report_taint(m, op, lane, selector, "a branch")))
            vm_stop_after_errors(m);
        m->lanes[lane].slack = INFINITY;
    } else if (m->bounding) {
        m->lanes[lane].slack = fmax(m->lanes[lane].slack, vm_as_double(selector.doubt));
        m->launch->tracing->close_calls++;
    }
}

static uint32_t target_for(const vm_program *program, const vm_op *op, uint64_t value)
{
    for (uint32_t i = 0; i < op->branch.case_count; i++)
        if (program->cases[op->branch.first_case + i].value == value)
            return program->cases[op->branch.first_case + i].target;
    return op->branch.otherwise;
}

void vm_run_branch(vm_machine *m, const vm_op *op)
{
    m->steps += op->branch.steps;
    if (m->steps > m->allowance) {
        report_budget(m, op);
        return;
    }
    vm_row selector = vm_row_of(m, op, 0);
    uint64_t first = VM_AT(selector, m->active[0]).bits;
    uint64_t differences = 0;
    for (uint32_t i = 0; i < (selector.mask ? m->active_count : 1); i++)
        differences |=
            (VM_AT(selector, m->active[i]).bits ^ first) | VM_AT(selector, m->active[i]).doubt;
    m->next_op = target_for(m->program, op, first);
    if (!differences && m->next_op < m->first_waiting)
        return;
    VM_EACH_LANE (lane, m, op) {
        vm_cell cell = VM_AT(selector, *lane);
        if (cell.doubt)
            doubt_branch(m, op, *lane, cell);
        m->lanes[*lane].waits_at = target_for(m->program, op, cell.bits);
    }
    reschedule(m);
}

void vm_run_unreachable(vm_machine *m, const vm_op *op)
{
    vm_report(m, op, m->active[0], "control reached a block that is declared unreachable");
}

/* `done` is how much of the current workgroup has run. */
static vkmat_status show_progress(const vm_machine *m, double done)
{
    const vm_tracing *tracing = m->launch->tracing;
    if (!tracing || !tracing->progress)
        return VKMAT_OK;
    for (int axis = 0; axis < 3; axis++)
        done = (m->group[axis] + done) / m->launch->groups[axis];
    return vm_progress(tracing->progress, tracing->progress_user, "interpreting", done);
}

static void reset_shared(vm_machine *m)
{
    const vm_program *program = m->program;
    for (uint32_t i = 0; i < program->memory_count; i++) {
        const vm_memory *memory = &program->memories[i];
        if (memory->kind != VM_MEMORY_SHARED)
            continue;
        vm_granule fresh = {memory->zeroed ? 0 : vm_taint(VM_TAINT_UNSET_SHARED, 0)};
        memset(m->areas[i].data, memory->zeroed ? 0 : 0xFF, memory->size);
        for (uint32_t j = 0; j << program->granule_shift < memory->size; j++)
            m->areas[i].granules[j] = fresh;
    }
}

/* One workgroup can take minutes, so it too reports now and then, and can be cancelled. */
static void run_workgroup(vm_machine *m)
{
    enum { OPS_BETWEEN_REPORTS = 1 << 14, OPS_BETWEEN_BEATS = 64 };
    memset(m->lanes, 0, m->program->lanes * sizeof *m->lanes);
    m->active_count = 0;
    reschedule(m);
    reset_shared(m);
    vm_ordering_begin_workgroup(m);
    bool counting = m->launch->traffic != NULL;
    for (uint32_t ops = 1; m->next_op != VM_EXIT && m->status == VKMAT_OK; ops++) {
        const vm_op *op = &m->program->ops[m->next_op++];
        (counting ? vm_run_counted : op->run)(m, op);
        if (ops % OPS_BETWEEN_REPORTS == 0 && m->status == VKMAT_OK)
            m->status = show_progress(m, 0);
        if (ops % OPS_BETWEEN_BEATS == 1 && m->status == VKMAT_OK)
            m->status = vm_pulse_beat(4.0 * OPS_BETWEEN_BEATS * m->program->lanes);
    }
}

static vkmat_status run_workgroups(vm_machine *m)
{
    const uint32_t *groups = m->launch->groups;
    for (m->group[2] = 0; m->group[2] < groups[2]; m->group[2]++)
        for (m->group[1] = 0; m->group[1] < groups[1]; m->group[1]++)
            for (m->group[0] = 0; m->group[0] < groups[0]; m->group[0]++) {
                run_workgroup(m);
                VM_TRY(m->status);
                VM_TRY(show_progress(m, 1));
            }
    vm_stop_after_errors(m);
    return m->status;
}

static vkmat_status bind_buffer(const vm_machine *m, const vm_memory *memory, vm_area *area)
{
    for (uint32_t i = 0; i < m->launch->region_count; i++) {
        const vm_region *region = &m->launch->regions[i];
        if (region->bound && region->set == memory->set && region->binding == memory->binding) {
            *area = m->areas[m->program->memory_count + i];
            return VKMAT_OK;
        }
    }
    return vm_invalid("the module uses binding %u of set %u, which has no buffer", memory->binding,
                      memory->set);
}

static vkmat_status bind_areas(vm_machine *m)
{
    const vm_program *program = m->program;
    const vm_launch *launch = m->launch;
    for (uint32_t i = 0; i < launch->region_count; i++) {
        const vm_region *region = &launch->regions[i];
        vm_area *area = &m->areas[program->memory_count + i];
        *area = (vm_area){region->data, region->size, region->address};
        if (launch->tracing)
            area->trace = launch->tracing->traces[i];
    }
    vm_page *shared_pages = NULL;
    VM_TRY(vm_histories_begin(m, &shared_pages));
    for (uint32_t i = 0; i < program->memory_count; i++) {
        const vm_memory *memory = &program->memories[i];
        vm_area *area = &m->areas[i];
        if (memory->kind == VM_MEMORY_BUFFER)
            VM_TRY(bind_buffer(m, memory, area));
        else if (memory->kind == VM_MEMORY_PUSH) /* the decoder allows no store to it */
            *area = (vm_area){(uint8_t *)launch->push, launch->push ? launch->push_size : 0};
        else if (memory->kind == VM_MEMORY_SHARED)
            *area = (vm_area){m->shared + memory->offset, memory->size,
                              .granules = m->granules + (memory->offset >> program->granule_shift),
                              .pages = shared_pages, .page_offset = memory->offset};
        area->variable = memory->variable;
    }
    m->last_addressed = m->areas;
    return VKMAT_OK;
}

static void *allocate(vm_machine *m, size_t count, size_t size)
{
    void *items = calloc(count + 1, size);
    if (!items)
        m->status = vm_out_of_memory();
    return items;
}

static vkmat_status prepare(vm_machine *m)
{
    const vm_program *program = m->program;
    while (1U << m->subgroup_shift < program->subgroup_size)
        m->subgroup_shift++;
    m->cells = allocate(m, program->cell_count, sizeof *m->cells);
    m->active = allocate(m, program->lanes, sizeof *m->active);
    m->lanes = allocate(m, program->lanes, sizeof *m->lanes);
    m->areas = allocate(m, program->memory_count + m->launch->region_count, sizeof *m->areas);
    m->shared = allocate(m, program->shared_size, 1);
    m->granules = allocate(m, program->shared_size >> program->granule_shift, sizeof *m->granules);
    m->elements = allocate(m, program->scratch_count, sizeof *m->elements);
    m->values = allocate(m, program->scratch_count, sizeof *m->values);
    m->errors = allocate(m, program->scratch_count, sizeof *m->errors);
    m->log.kinds = allocate(m, program->module->instruction_count, sizeof *m->log.kinds);
    VM_TRY(m->status);
    memcpy(m->cells, program->uniforms, program->uniform_count * sizeof *m->cells);
    VM_TRY(vm_ordering_begin(m));
    return bind_areas(m);
}

vkmat_status vm_program_run(const vm_program *program, const vm_launch *launch)
{
    vm_machine m = {.program = program, .launch = launch, .bounding = launch->tracing != NULL};
    vkmat_status status = prepare(&m);
    if (status == VKMAT_OK)
        status = run_workgroups(&m);
    void *owned[] = {m.cells,    m.active, m.lanes,  m.areas,           m.shared,   m.granules,
                     m.elements, m.values, m.errors, m.request.touches, m.log.kinds};
    for (size_t i = 0; i < VM_COUNT(owned); i++)
        free(owned[i]);
    vm_histories_end(&m);
    vm_ordering_end(&m);
    return status;
}
