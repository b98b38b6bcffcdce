/* Attention as dispatches. Usually there is one. The keys are cut into slices where the rows alone
 * would leave the device idle, or a limit demands it; each slice's result then goes to scratch
 * memory, and a second dispatch merges them. Work beyond a limit is cut into pieces along any axis.
 */
#include "ops/attention/plan.h"

#include "base/arith.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <string.h>

enum {
    ROW_PASS_INVOCATIONS = 64,
    LONGEST_SIDE = 1 << 28,  /* so that a kernel's sums of rows and keys cannot wrap */
    MOST_SCRATCH = 1 << 25,  /* bytes, unless a single row needs more */
    OTHER_ITERATIONS = 2048, /* of the loops before and after the one along the keys */
};

typedef struct scheduler {
    vkmat_plan *plan;
    const vkmat_device *device;
    const uint64_t *limit;
    const vm_attention_key *key;
    const vm_pipeline *pipeline;
    vm_attention_outline *outline;
    int64_t length[VM_ATTENTION_RANK]; /* of a piece, along the axes of vm_attention_narrow */
    int64_t slice_keys;
    vkmat_buffer *scratch; /* NULL if the main pass writes the output */
} scheduler;

/* ---- Keys ---- */

static bool is_aligned(const vkmat_device *device, const vkmat_view *view, int64_t outer_stride)
{
    int64_t vector = 128 / vkmat_type_bits(view->type);
    vkmat_view start = {view->buffer, .offset = view->offset, view->type};
    vm_range range;
    uint32_t first = 0;
    if (view->buffer && vm_view_count(view))
        vm_view_range(device, &start, &range, &first);
    int64_t all = first | outer_stride | view->shape[VM_ACROSS];
    for (uint32_t axis = 0; axis < VM_ACROSS; axis++)
        all |= view->stride[axis];
    return all % vector == 0;
}

vm_attention_key vm_attention_key_of(const vkmat_device *device, const vm_attention_series *series)
{
    const vkmat_view *views = series->first.view;
    vm_attention_key key = {.width = (uint16_t)views[VM_Q].shape[VM_ACROSS],
                            .v_width = (uint16_t)views[VM_V].shape[VM_ACROSS]};
    for (vm_attention_operand operand = VM_Q; operand < VM_ATTENTION_OPERANDS; operand++) {
        const vkmat_view *view = &views[operand];
        key.type[operand] = (uint8_t)view->type;
        /* The mask's layout changes with the length. */
        if (operand != VM_MASK && view->stride[VM_ACROSS] == 1)
            key.layout[operand] =
                operand != VM_ATTENDED && is_aligned(device, view, series->stride[operand])
                    ? VM_LINE_ALIGNED
                    : VM_LINE_CONTIGUOUS;
    }
    if (key.type[VM_MASK] &&
        device->target.limit[VM_maxPerStageDescriptorStorageBuffers] < VM_ATTENTION_OPERANDS) {
        key.q_in_scratch = true;
        key.type[VM_Q] = key.type[VM_ATTENDED] = VKMAT_F32;
        key.layout[VM_Q] = key.layout[VM_ATTENDED] = VM_LINE_CONTIGUOUS;
    }
    return key;
}

vkmat_status vm_attention_pipeline(vkmat_plan *plan, vm_attention_key *key,
                                   const vm_pipeline **pipeline)
{
    uint8_t words[VM_ATTENTION_WORDS];
    uint64_t room = vm_plan_device(plan)->target.limit[VM_maxPushConstantsSize];
    key->batched = true;
    key->batched = 4 * (uint64_t)vm_attention_words(key, words) <= room;
    return vm_plan_pipeline(plan, &(vm_recipe){vm_emit_attention, key, sizeof *key, key->subgroup},
                            pipeline);
}

/* A pass of merge.c. */
static vm_attention_key row_pass_key(vm_attention_pass pass, vkmat_type from, const vkmat_view *to)
{
    uint16_t width = (uint16_t)to->shape[VM_ACROSS];
    return (vm_attention_key){width,
                              width,
                              .rows = 1,
                              .invocations = ROW_PASS_INVOCATIONS,
                              .pass = (uint8_t)pass,
                              .type = {[VM_Q] = (uint8_t)from, [VM_ATTENDED] = (uint8_t)to->type}};
}

/* ---- One dispatch ---- */

typedef struct dispatch {
    const vm_attention_key *key;
    uint32_t words[VM_ATTENTION_WORDS];
    vm_bound_range ranges[VM_ATTENTION_OPERANDS];
    vm_step step;
} dispatch;

static vkmat_status bind(const scheduler *s, dispatch *d, vm_attention_operand operand,
                         const vkmat_view *view)
{
    uint32_t *words = &d->words[vm_attention_word(operand, 0)];
    vm_range range = {view->buffer, 0, vkmat_buffer_size(view->buffer)};
    words[VM_ATTENTION_OFFSET] = (uint32_t)view->offset;
    if (view->buffer != s->scratch &&
        !vm_view_range(s->device, view, &range, &words[VM_ATTENTION_OFFSET]))
        return vm_unsupported("a piece of %s exceeds maxStorageBufferRange",
                              vm_attention_operand_name(operand));
    for (uint32_t axis = VM_INNER_BATCH; axis < VM_ATTENTION_RANK; axis++)
        words[axis] = (uint32_t)view->stride[axis];
    uint64_t address = vm_buffer_address(range.buffer) + (uint64_t)range.offset;
    words[VM_ATTENTION_ADDRESS] = (uint32_t)address;
    words[VM_ATTENTION_ADDRESS + 1] = (uint32_t)(address >> 32);
    if (operand != VM_Q || !d->key->q_in_scratch)
        d->ranges[d->step.range_count++] = (vm_bound_range){
            0, vm_attention_binding(d->key, operand), range, operand != VM_ATTENDED};
    return VKMAT_OK;
}

/* The caller has filled in what concerns the keys. */
static vkmat_status add_dispatch(scheduler *s, dispatch *d, const vkmat_view *views)
{
    const int64_t *shape = views[VM_ATTENDED].shape;
    int64_t rows = shape[VM_GROUP] * shape[VM_LINE];
    d->words[VM_ATTENTION_ROWS] = (uint32_t)rows;
    d->words[VM_ATTENTION_GROUP] = (uint32_t)shape[VM_GROUP];
    for (vm_attention_operand operand = VM_Q; operand < VM_ATTENTION_OPERANDS; operand++)
        if (d->key->type[operand])
            VM_TRY(bind(s, d, operand, &views[operand]));
    uint8_t used[VM_ATTENTION_WORDS];
    uint32_t push[VM_ATTENTION_WORDS];
    uint32_t count = vm_attention_words(d->key, used);
    for (uint32_t i = 0; i < count; i++)
        push[i] = d->words[used[i]];
    vm_step step = d->step;
    step.ranges = d->ranges;
    step.push = push;
    step.push_size = 4 * count;
    step.groups[0] = (uint32_t)vm_ceil_div(rows, d->key->rows);
    step.groups[1] = (uint32_t)shape[VM_HEAD];
    step.groups[2] *= (uint32_t)shape[VM_INNER_BATCH];
    s->outline->dispatches++;
    return vm_plan_add(s->plan, &step);
}

static vkmat_status add_row_pass(scheduler *s, vm_attention_pass pass, const vkmat_view *from,
                                 const vkmat_view *to, int64_t slices)
{
    vm_attention_key key = row_pass_key(pass, from->type, to);
    dispatch d = {
        &key, .step = {.groups = {[2] = 1}, .work = (uint64_t)(vm_view_count(to) * (slices + 1))}};
    VM_TRY(vm_attention_pipeline(s->plan, &key, &d.step.pipeline));
    d.words[VM_ATTENTION_SLICES] = (uint32_t)slices;
    d.words[VM_ATTENTION_SLICE_STRIDE] = (uint32_t)from->stride[VM_OUTER_BATCH];
    return add_dispatch(s, &d,
                        (vkmat_view[VM_ATTENTION_OPERANDS]){[VM_Q] = *from, [VM_ATTENDED] = *to});
}

static double work_of(const scheduler *s, const int64_t *length)
{
    double work = s->key->width + s->key->v_width;
    for (uint32_t axis = 0; axis < VM_ATTENTION_RANK; axis++)
        work *= (double)length[axis];
    return work;
}

static vkmat_status add_main_pass(scheduler *s, const vm_attention_spec *piece)
{
    int64_t length[VM_ATTENTION_RANK];
    for (uint32_t axis = 0; axis < VM_ATTENTION_RANK; axis++)
        length[axis] = vm_attention_size(piece, axis);
    uint32_t slices = (uint32_t)vm_ceil_div(length[VM_KEYS], s->slice_keys);
    dispatch d = {s->key, .step = {s->pipeline, .groups = {[2] = slices},
                                   .work = (uint64_t)work_of(s, length)}};
    float scale = (float)piece->scale;
    memcpy(&d.words[VM_ATTENTION_SCALE], &scale, sizeof scale);
    d.words[VM_ATTENTION_KEYS] = (uint32_t)length[VM_KEYS];
    d.words[VM_ATTENTION_FIRST_SEES] =
        (uint32_t)vm_max(vm_min(piece->diagonal + 1, length[VM_KEYS]), -LONGEST_SIDE);
    d.words[VM_ATTENTION_SLICES] = slices;
    d.words[VM_ATTENTION_SLICE_KEYS] = (uint32_t)s->slice_keys;
    const vkmat_view *result = &piece->view[VM_ATTENDED];
    if (result->buffer == s->scratch)
        d.words[VM_ATTENTION_SLICE_STRIDE] = (uint32_t)result->stride[VM_OUTER_BATCH];
    return add_dispatch(s, &d, piece->view);
}

/* ---- One piece of the rows, with all their keys ---- */

static int64_t slice_line(const scheduler *s)
{
    return s->key->v_width + 2;
}

/* Dense f32 lines, `pitch` apart. The stride of the outer batch, which is 1 long, is the size. */
static vkmat_view in_scratch(const scheduler *s, const vkmat_view *like, int64_t offset,
                             int64_t pitch)
{
    vkmat_view view = {s->scratch, .offset = offset, VKMAT_F32, VM_ATTENTION_RANK};
    memcpy(view.shape, like->shape, sizeof view.shape);
    view.stride[VM_ACROSS] = 1;
    for (uint32_t axis = VM_ACROSS; axis-- > 0; pitch *= view.shape[axis])
        view.stride[axis] = pitch;
    return view;
}

static vkmat_status add_slices(scheduler *s, vm_attention_spec rows, int64_t keys)
{
    vkmat_view output = rows.view[VM_ATTENDED];
    int64_t start = 0;
    if (s->key->q_in_scratch) {
        vkmat_view copy = in_scratch(s, &rows.view[VM_Q], 0, s->key->width);
        VM_TRY(add_row_pass(s, VM_COPY_QUERIES, &rows.view[VM_Q], &copy, 0));
        rows.view[VM_Q] = copy;
        start = copy.stride[VM_OUTER_BATCH];
    }
    vkmat_view first_slice = in_scratch(s, &output, start, slice_line(s));
    int64_t slices = 0;
    for (int64_t key = 0; key < keys; key += s->length[VM_KEYS]) {
        vm_attention_spec piece = rows;
        int64_t count = vm_min(s->length[VM_KEYS], keys - key);
        vm_attention_narrow(&piece, VM_KEYS, key, count);
        piece.view[VM_ATTENDED] = first_slice;
        piece.view[VM_ATTENDED].offset += slices * first_slice.stride[VM_OUTER_BATCH];
        VM_TRY(add_main_pass(s, &piece));
        slices += vm_ceil_div(count, s->slice_keys);
    }
    s->outline->slices = vm_max(s->outline->slices, slices);
    return add_row_pass(s, VM_MERGE_SLICES, &first_slice, &output, slices);
}

static vkmat_status add_pieces(scheduler *s, const vm_attention_spec *spec)
{
    int64_t count = 1;
    for (uint32_t axis = 0; axis < VM_KEYS; axis++)
        count *= vm_ceil_div(vm_attention_size(spec, axis), s->length[axis]);
    for (int64_t number = 0; number < count; number++) {
        vm_attention_spec rows = *spec;
        int64_t rest = number;
        for (uint32_t axis = VM_KEYS; count > 1 && axis-- > 0;) {
            int64_t size = vm_attention_size(spec, axis);
            int64_t pieces = vm_ceil_div(size, s->length[axis]);
            int64_t start = rest % pieces * s->length[axis];
            vm_attention_narrow(&rows, axis, start, vm_min(s->length[axis], size - start));
            rest /= pieces;
        }
        int64_t keys = vm_attention_keys_seen(&rows, vm_attention_size(&rows, VM_LINE) - 1);
        if (keys)
            vm_attention_narrow(&rows, VM_KEYS, 0, keys);
        VM_TRY(s->scratch ? add_slices(s, rows, keys) : add_main_pass(s, &rows));
    }
    return VKMAT_OK;
}

/* ---- The size of a piece ---- */

static void halve(scheduler *s, uint32_t axis)
{
    s->length[axis] = vm_ceil_div(s->length[axis], 2);
}

/* Halves the outermost axis that can be, before `end`. */
static bool halve_any(scheduler *s, uint32_t end)
{
    for (uint32_t axis = 0; axis < end; axis++) {
        if (s->length[axis] > 1) {
            halve(s, axis);
            return true;
        }
    }
    return false;
}

static vkmat_status cut_to_binding(scheduler *s, vm_attention_operand operand,
                                   const vkmat_view *view)
{
    int64_t slack = (int64_t)s->limit[VM_minStorageBufferOffsetAlignment] + 32;
    int64_t most = (vm_min((int64_t)s->limit[VM_maxStorageBufferRange], INT32_MAX) - slack) * 8 /
                   vkmat_type_bits(view->type);
    int64_t line = operand == VM_MASK
                       ? 1
                       : 1 + (view->shape[VM_ACROSS] - 1) * imaxabs(view->stride[VM_ACROSS]);
    if (line > most)
        return vm_unsupported("one line of %s reaches over %" PRId64
                              " elements, and maxStorageBufferRange holds %" PRId64,
                              vm_attention_operand_name(operand), line, most);
    for (;;) {
        int64_t total = line;
        int64_t longest = 0;
        uint32_t worst = 0;
        for (uint32_t axis = 0; axis < VM_ATTENTION_RANK; axis++) {
            uint32_t own = vm_attention_view_axis(operand, axis);
            int64_t reach =
                own < VM_ATTENTION_RANK ? (s->length[axis] - 1) * imaxabs(view->stride[own]) : 0;
            total += reach;
            worst = reach > longest ? axis : worst;
            longest = vm_max(longest, reach);
        }
        if (total <= most)
            return VKMAT_OK;
        halve(s, worst);
    }
}

static int64_t piece_rows(const scheduler *s)
{
    return s->length[VM_GROUP] * s->length[VM_LINE];
}

static void cut_rows_to(scheduler *s, int64_t most)
{
    while (piece_rows(s) > vm_min(most, LONGEST_SIDE))
        halve(s, s->length[VM_LINE] > 1 ? VM_LINE : VM_GROUP);
}

/* The keys come last, since cutting them costs a merge, but before a tile of rows is broken up. */
static void cut_to_work_budget(scheduler *s)
{
    while (work_of(s, s->length) > (double)s->device->work_budget) {
        if (halve_any(s, VM_GROUP))
            continue;
        if (piece_rows(s) > s->key->rows)
            cut_rows_to(s, piece_rows(s) - 1);
        else if (s->length[VM_KEYS] > s->key->keys)
            halve(s, VM_KEYS);
        else
            return;
    }
}

/* A slice must repay its merge, which on a software driver is a dispatch of tens of microseconds.
 * Most drivers do not say how many cores there are. */
static int64_t keys_to_fill_device(const scheduler *s)
{
    const vkmat_target *target = &s->device->target;
    bool is_software = target->kind == VKMAT_DEVICE_SOFTWARE;
    int64_t cores = target->compute_units ? target->compute_units : 64;
    int64_t wanted = is_software ? 16 : cores * vm_max(512 / s->key->invocations, 1);
    int64_t workgroups =
        vm_ceil_div(piece_rows(s), s->key->rows) * s->length[VM_HEAD] * s->length[VM_INNER_BATCH];
    int64_t least = is_software ? 2048 : s->key->pass == VM_ATTEND_IN_SUBGROUP ? 128 : 256;
    int64_t slices = vm_min(wanted / workgroups, vm_ceil_div(s->length[VM_KEYS], least));
    return vm_ceil_div(s->length[VM_KEYS], vm_max(slices, 1));
}

static int64_t slices_in_piece(const scheduler *s)
{
    return vm_ceil_div(s->length[VM_KEYS], s->slice_keys);
}

static vkmat_status cut_keys(scheduler *s)
{
    int64_t steps = ((int64_t)s->limit[VM_maxLoopIterations] - OTHER_ITERATIONS) /
                    vm_attention_iterations(s->key);
    if (steps < 1)
        return vm_unsupported("its loops do not fit maxLoopIterations");
    s->slice_keys = vm_min(vm_ceil_div(keys_to_fill_device(s), s->key->keys), steps) * s->key->keys;
    while (slices_in_piece(s) * s->length[VM_INNER_BATCH] >
           (int64_t)s->limit[VM_maxComputeWorkGroupCountZ])
        halve(s, s->length[VM_INNER_BATCH] > 1 ? VM_INNER_BATCH : VM_KEYS);
    return VKMAT_OK;
}

static vkmat_status reserve_scratch(scheduler *s, int64_t slices)
{
    int64_t range = vm_min((int64_t)s->limit[VM_maxStorageBufferRange], INT32_MAX);
    if (slices > range / 4 / slice_line(s) - 1 - s->key->width / slice_line(s) ||
        2 * slices + OTHER_ITERATIONS > (int64_t)s->limit[VM_maxLoopIterations])
        return vm_unsupported(
            "%" PRId64 " slices of the keys do not fit maxStorageBufferRange and maxLoopIterations",
            slices);
    int64_t row_bytes =
        4 * (vm_max(slices, 1) * slice_line(s) + s->key->q_in_scratch * s->key->width);
    int64_t most_rows =
        vm_min(vm_min(range, MOST_SCRATCH), (int64_t)s->device->memory_budget / 4) / row_bytes;
    cut_rows_to(s, (int64_t)s->limit[VM_maxComputeWorkGroupCountX]);
    int64_t rows = 0;
    do
        rows = s->length[VM_INNER_BATCH] * s->length[VM_HEAD] * piece_rows(s);
    while (rows > most_rows && halve_any(s, VM_KEYS));
    return vm_plan_scratch(s->plan, (uint64_t)(rows * row_bytes), &s->scratch);
}

static vkmat_status cut(scheduler *s, const vm_attention_spec *spec)
{
    int64_t keys = vm_attention_size(spec, VM_KEYS);
    for (uint32_t axis = 0; axis < VM_KEYS; axis++)
        s->length[axis] = vm_attention_size(spec, axis);
    s->length[VM_OUTER_BATCH] = 1;
    s->length[VM_INNER_BATCH] = s->key->batched ? s->length[VM_INNER_BATCH] : 1;
    s->length[VM_HEAD] =
        vm_min(s->length[VM_HEAD], (int64_t)s->limit[VM_maxComputeWorkGroupCountY]);
    s->length[VM_KEYS] = vm_max(vm_min(keys, LONGEST_SIDE), 1);
    cut_rows_to(s, (int64_t)s->limit[VM_maxComputeWorkGroupCountX] * s->key->rows);
    for (vm_attention_operand operand = VM_Q; operand < VM_ATTENTION_OPERANDS; operand++)
        if (spec->view[operand].type && vm_view_count(&spec->view[operand]))
            VM_TRY(cut_to_binding(s, operand, &spec->view[operand]));
    cut_to_work_budget(s);
    VM_TRY(cut_keys(s));
    int64_t slices = vm_ceil_div(keys, s->length[VM_KEYS]) * slices_in_piece(s);
    return slices != 1 || s->key->q_in_scratch ? reserve_scratch(s, slices) : VKMAT_OK;
}

/* Two batch axes that every operand steps through evenly are one. */
static void join_batch_axes(vm_attention_spec *spec)
{
    int64_t inner = vm_attention_size(spec, VM_INNER_BATCH);
    vkmat_view *end = spec->view + VM_ATTENTION_OPERANDS;
    if (vm_attention_size(spec, VM_OUTER_BATCH) == 1)
        return;
    for (const vkmat_view *view = spec->view; inner > 1 && view < end; view++)
        if (view->stride[VM_OUTER_BATCH] != inner * view->stride[VM_INNER_BATCH])
            return;
    for (vkmat_view *view = spec->view; view < end; view++) {
        view->stride[VM_INNER_BATCH] = view->stride[inner > 1 ? VM_INNER_BATCH : VM_OUTER_BATCH];
        view->shape[VM_INNER_BATCH] *= view->shape[VM_OUTER_BATCH];
        view->shape[VM_OUTER_BATCH] = 1;
    }
}

vkmat_status vm_schedule_attention(vkmat_plan *plan, const vm_attention_series *series,
                                   const vm_attention_key *key, const vm_pipeline *pipeline,
                                   vm_attention_outline *outline)
{
    const vkmat_device *device = vm_plan_device(plan);
    scheduler s = {plan, device, device->target.limit, key, pipeline, outline};
    for (int64_t index = 0; index < series->count; index++) {
        vm_attention_spec spec = vm_attention_member(series, index);
        join_batch_axes(&spec);
        if (index == 0)
            VM_TRY(cut(&s, &spec));
        VM_TRY(add_pieces(&s, &spec));
    }
    /* More keys may need the merge, and must not wait for a compile then. */
    vm_attention_key merge =
        row_pass_key(VM_MERGE_SLICES, VKMAT_F32, &series->first.view[VM_ATTENDED]);
    return s.scratch ? VKMAT_OK : vm_attention_pipeline(plan, &merge, &pipeline);
}
