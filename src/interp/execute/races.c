/* Data races, on shared memory and on buffers.
 *
 * Two accesses race when different parties make them, one writes, they are not atomics in each
 * other's scope, and nothing orders them. Each granule of memory remembers its last write, and two
 * well-chosen accesses of each other intent, which stand for any number. That loses a race only
 * where those two are ordered and a third is not: by atomics, or by a fence or a subgroup barrier
 * that only some lanes reach.
 *
 * A page's granule is the narrowest access to it, and takes 8 bytes for the write and 16 for each
 * other intent that occurs. A buffer that is never written has no history. */
#include "interp/execute/machine.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PAGE_SHIFT = 12, PAGE_SIZE = 1 << PAGE_SHIFT, WIDEST_SHIFT = 6 };

/* ---- Pages ---- */

typedef struct extent {
    uintptr_t first, end;
} extent;

static extent extent_of(const vm_area *area)
{
    return (extent){(uintptr_t)area->data, (uintptr_t)area->data + (uintptr_t)area->size};
}

/* Regions that overlap, as an operand in place and its result do, have one history. False if none
 * of those joined to this one is written, so that nothing in it can race. */
static bool joint_extent(const vm_machine *m, const vm_area *regions, uint32_t index, extent *joint)
{
    bool written = false;
    *joint = extent_of(&regions[index]);
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t i = 0; i < m->launch->region_count; i++) {
            extent other = extent_of(&regions[i]);
            if (other.end <= joint->first || joint->end <= other.first)
                continue;
            written |= !m->launch->regions[i].read_only;
            grew |= other.first < joint->first || other.end > joint->end;
            joint->first = other.first < joint->first ? other.first : joint->first;
            joint->end = other.end > joint->end ? other.end : joint->end;
        }
    }
    return written;
}

static vkmat_status add_pages(vm_machine *m, uint64_t size, vm_page **pages)
{
    size_t count = (size_t)((size + PAGE_SIZE - 1) >> PAGE_SHIFT);
    *pages = calloc(count + 1, sizeof **pages); /* one of no size ends the list */
    if (!*pages)
        return vm_out_of_memory();
    m->histories[m->history_count++] = *pages;
    for (size_t i = 0; i < count; i++, size -= PAGE_SIZE)
        (*pages)[i] =
            (vm_page){.size = size < PAGE_SIZE ? (uint16_t)size : PAGE_SIZE, .shift = WIDEST_SHIFT};
    return VKMAT_OK;
}

vkmat_status vm_histories_begin(vm_machine *m, vm_page **shared)
{
    vm_area *regions = m->areas + m->program->memory_count;
    m->histories = (vm_page **)calloc((size_t)m->launch->region_count + 1, sizeof *m->histories);
    if (!m->histories)
        return vm_out_of_memory();
    for (uint32_t i = 0; i < m->launch->region_count; i++) {
        extent joint;
        vm_page *pages = NULL;
        if (regions[i].pages || !joint_extent(m, regions, i, &joint))
            continue;
        VM_TRY(add_pages(m, joint.end - joint.first, &pages));
        for (vm_area *area = regions + i; area < regions + m->launch->region_count; area++) {
            if (extent_of(area).first - joint.first < joint.end - joint.first) {
                area->pages = pages;
                area->page_offset = extent_of(area).first - joint.first;
            }
        }
    }
    return add_pages(m, m->program->shared_size, shared);
}

void vm_histories_end(vm_machine *m)
{
    for (uint32_t i = 0; i < m->history_count; i++) {
        for (vm_page *page = m->histories[i]; page->size; page++)
            for (uint32_t plane = 0; plane < VM_PLANES; plane++)
                free(page->planes[plane]);
        free(m->histories[i]);
    }
    free((void *)m->histories);
}

/* The entries that a plane has for each granule. */
VM_INLINE uint32_t width_of(uint32_t plane)
{
    return plane == VM_WRITE || plane == VM_CHANNEL_PLANE ? 1 : 2;
}

/* Gives a plane granules of 1 << shift bytes, each with the history of the one that it lay in. */
static bool remake_plane(vm_machine *m, vm_page *page, uint32_t plane, uint32_t shift)
{
    uint32_t count = ((page->size - 1U) >> shift) + 1, width = width_of(plane);
    uint64_t *old = page->planes[plane], *fresh = calloc((size_t)count * width, sizeof *fresh);
    if (!fresh) {
        m->status = vm_out_of_memory();
        return false;
    }
    for (uint32_t i = 0; old && i < count; i++)
        for (uint32_t entry = 0; entry < width; entry++)
            fresh[i * width + entry] = old[(i >> (page->shift - shift)) * width + entry];
    free(old);
    page->planes[plane] = fresh;
    return true;
}

/* Makes sure of a plane, and of granules whose width divides `edges`. */
static bool prepare_page(vm_machine *m, vm_page *page, uint32_t plane, uint32_t edges)
{
    uint32_t shift = page->shift;
    while (edges & ((1U << shift) - 1))
        shift--;
    for (uint32_t i = 0; i < VM_PLANES; i++)
        if ((page->planes[i] ? shift < page->shift : i == plane) &&
            !remake_plane(m, page, i, shift))
            return false;
    page->shift = (uint8_t)shift;
    return true;
}

uint64_t *vm_channel_number(vm_machine *m, vm_spot spot, bool make)
{
    uint64_t at = spot.area->page_offset + (uint64_t)spot.offset;
    vm_page *page = spot.area->pages ? &spot.area->pages[at >> PAGE_SHIFT] : NULL;
    if (!page ||
        !(page->planes[VM_CHANNEL_PLANE] || (make && prepare_page(m, page, VM_CHANNEL_PLANE, 0))))
        return NULL;
    return &page->planes[VM_CHANNEL_PLANE][at % PAGE_SIZE >> page->shift];
}

/* ---- Judging two accesses ---- */

/* The access that is being made. */
typedef struct newcomer {
    const vm_op *op;
    vm_agent agent;
    const vm_area *area;
    vm_access access;
    vm_access quiet; /* all accesses below this one are ordered before it */
} newcomer;

typedef enum verdict { ORDERED, UNORDERED, PRIVATE, OUT_OF_REACH, OUT_OF_SCOPE } verdict;

VM_INLINE bool is_atomic(vm_intent intent)
{
    return intent >= VM_ATOMIC_READ;
}

VM_INLINE bool is_write(vm_intent intent)
{
    return intent == VM_WRITE || intent == VM_ATOMIC_WRITE;
}

static vm_sharing sharing_of(const vm_machine *m, vm_access access)
{
    return m->program->sharing[vm_instruction_of(access)];
}

/* Whether a write is made available, or a read visible, as far as `distance`. */
static bool reaches(const vm_machine *m, vm_access access, vm_intent intent, vm_level distance)
{
    const vm_model *model = &m->program->model;
    return sharing_of(m, access).reach >= distance ||
           (is_write(intent) ? model->available : model->visible) >= distance;
}

/* Shared memory is coherent. A buffer's accesses must also get past the caches. */
static verdict judge_on_buffer(const vm_machine *m, vm_access earlier, vm_intent deed,
                               vm_access now, vm_intent intent)
{
    vm_level distance = vm_distance(m, earlier, now);
    /* A read or an atomic is complete when its lane gets to a barrier, as GLSL sees it. */
    bool waited_for = m->program->model.glsl && deed != VM_WRITE && distance < VM_DEVICE &&
                      vm_happens_before(m, VM_SHARED, earlier, now);
    if (!waited_for && !vm_happens_before(m, VM_BUFFERS, earlier, now))
        return UNORDERED;
    if (sharing_of(m, earlier).is_private || sharing_of(m, now).is_private)
        return PRIVATE;
    if (is_write(deed) && (!reaches(m, earlier, deed, distance) ||
                           (!is_write(intent) && !reaches(m, now, intent, distance))))
        return OUT_OF_REACH;
    return ORDERED;
}

VM_INLINE verdict judge(const vm_machine *m, const newcomer *now, vm_intent intent,
                        vm_access earlier, vm_intent deed)
{
    if (earlier < now->quiet || (vm_party_of(earlier) == vm_party_of(now->access) &&
                                 vm_time_of(earlier) >= m->ordering.group_start))
        return ORDERED;
    if (vm_time_of(earlier) == vm_time_of(now->access))
        return UNORDERED;
    if (now->area->granules)
        return vm_happens_before(m, VM_SHARED, earlier, now->access) ? ORDERED : UNORDERED;
    return judge_on_buffer(m, earlier, deed, now->access, intent);
}

/* ---- Reporting ---- */

static const char *advice(const vm_machine *m, const newcomer *now, vm_access rival, verdict why)
{
    if (why == PRIVATE)
        return "; under the Vulkan memory model both must be coherent or nonprivate "
               "(NonPrivatePointer)";
    if (why == OUT_OF_REACH)
        return m->program->model.glsl
                   ? "; between workgroups the buffer must be coherent"
                   : "; the write must be made available and the read visible, in a scope that "
                     "holds both, as they are on a coherent buffer";
    if (why == OUT_OF_SCOPE)
        return "; atomics must be in each other's scope";
    if (vm_distance(m, rival, now->access) == VM_DEVICE)
        return "; only atomics with a release and an acquire order workgroups";
    if (!now->area->granules && vm_happens_before(m, VM_SHARED, rival, now->access))
        return "; the barrier between them orders only shared memory, so put "
               "memoryBarrierBuffer() before it (UniformMemory)";
    return "";
}

static vm_words describe_rival(const vm_machine *m, vm_access rival)
{
    uint32_t party = vm_party_of(rival);
    vm_agent agent = party == VM_PARTY_WORKGROUP ? VM_COOPERATIVE
                     : party & VM_PARTY_SUBGROUP ? (party - VM_PARTY_SUBGROUP) | VM_COOPERATIVE
                                                 : party;
    vm_words who = vm_describe_agent(m, agent);
    if (vm_time_of(rival) >= m->ordering.group_start)
        return who;
    const uint32_t *groups = m->launch->groups;
    size_t group = vm_workgroup_of(m, rival);
    return vm_phrase("%s of workgroup (%zu, %zu, %zu)", who.text, group % groups[0],
                     group / groups[0] % groups[1], group / groups[0] / groups[1]);
}

static void report_race(vm_machine *m, const newcomer *now, vm_intent intent, uint64_t at,
                        vm_access rival, vm_intent deed, verdict why)
{
    static const char *const names[] = {"read", "write", "atomic read", "atomic write"};
    static const char *const deeds[] = {"a read", "a write", "an atomic access",
                                        "an atomic access"};
    const char *hint = advice(m, now, rival, why);
    VM_FIND(m, now->op, now->agent, VKMAT_FINDING_RACE,
            "data race on byte %" PRIu64 " of %s: %s separates this %s from %s by %s at %s%s",
            at - now->area->page_offset, vm_describe_area(m, now->area).text,
            *hint ? "nothing" : "no barrier", names[intent], deeds[deed],
            describe_rival(m, rival).text,
            vm_describe_instruction(m, vm_instruction_of(rival)).text, hint);
}

/* ---- Watching an access ---- */

static bool in_scope(const vm_machine *m, vm_access earlier, vm_access now)
{
    vm_level distance = vm_distance(m, earlier, now);
    return sharing_of(m, earlier).reach >= distance && sharing_of(m, now).reach >= distance;
}

/* For an earlier access to the granule at `at` that is not plainly ordered. */
static bool races_with(vm_machine *m, const newcomer *now, vm_intent intent, uint64_t at,
                       vm_access earlier, vm_intent deed)
{
    bool both_atomic = is_atomic(intent) && is_atomic(deed);
    if (both_atomic && in_scope(m, earlier, now->access))
        return false;
    verdict why = judge(m, now, intent, earlier, deed);
    if (why == ORDERED)
        return false;
    /* The last workgroup resets the counter, though the others' atomics follow their fences. */
    vm_spot spot = {now->area, (int64_t)(at - now->area->page_offset)};
    if (is_atomic(deed) && !both_atomic && vm_distance(m, earlier, now->access) == VM_DEVICE) {
        const uint64_t *channel = vm_channel_number(m, spot, false);
        if (channel && vm_has_heard(m, *channel, earlier, now->access))
            return false;
    }
    if (vm_is_new_finding(m, now->op, VKMAT_FINDING_RACE))
        report_race(m, now, intent, at, earlier, deed, both_atomic ? OUT_OF_SCOPE : why);
    return true;
}

/* Keeps two unordered accesses, from different subgroups if there are such. Unless atomics order
 * just those two, whatever races with an access that is forgotten also races with one of them. */
VM_INLINE void remember(const vm_machine *m, const newcomer *now, vm_intent intent, vm_access *pair)
{
    if (judge(m, now, intent, pair[0], intent) == ORDERED)
        pair[0] = now->access;
    else if (vm_distance(m, pair[0], pair[1]) != VM_WORKGROUP ||
             judge(m, now, intent, pair[1], intent) == ORDERED)
        pair[1] = now->access;
}

VM_INLINE bool watch_granule(vm_machine *m, const newcomer *now, vm_intent intent, vm_page *page,
                             uint64_t at)
{
    static const vm_intent deeds[] = {VM_WRITE, VM_ATOMIC_WRITE, VM_READ, VM_ATOMIC_READ};
    size_t granule = at % PAGE_SIZE >> page->shift;
    bool raced = false;
    for (uint32_t i = 0; i < (is_write(intent) ? 4 : 2); i++) {
        uint32_t width = width_of(deeds[i]);
        vm_access *plane = page->planes[deeds[i]];
        for (size_t entry = granule * width; plane && entry < (granule + 1) * width; entry++) {
            if (plane[entry] >= now->quiet)
                raced |=
                    races_with(m, now, intent, at, plane[entry], deeds[i]) && is_write(deeds[i]);
            if (intent == VM_WRITE) /* whatever follows this write follows those too */
                plane[entry] = 0;
        }
    }
    if (intent == VM_WRITE)
        page->planes[VM_WRITE][granule] = now->access;
    else
        remember(m, now, intent, page->planes[intent] + 2 * granule);
    return raced;
}

VM_INLINE bool watch(vm_machine *m, const vm_op *op, vm_agent agent, vm_spot spot, uint32_t bytes,
                     vm_intent intent)
{
    const vm_area *area = spot.area;
    newcomer now = {op, agent, area, vm_access_now(m, op, agent),
                    area->granules ? (vm_access)m->ordering.settled[VM_SHARED] << VM_TIME_SHIFT
                                   : 1};
    uint64_t at = area->page_offset + (uint64_t)spot.offset, end = at + bytes;
    bool raced = false;
    do {
        vm_page *page = &area->pages[at >> PAGE_SHIFT];
        uint32_t edges = (uint32_t)(at | end);
        if ((!page->planes[intent] || edges & ((1U << page->shift) - 1)) &&
            !prepare_page(m, page, intent, edges))
            return false;
        raced |= watch_granule(m, &now, intent, page, at);
        at += 1U << page->shift;
    } while (at < end);
    return raced;
}

bool vm_watch(vm_machine *m, const vm_op *op, vm_agent agent, vm_spot spot, uint32_t bytes,
              vm_intent intent)
{
    if (intent == VM_READ) /* by far the commonest, so it gets code of its own */
        return watch(m, op, agent, spot, bytes, VM_READ);
    return watch(m, op, agent, spot, bytes, intent);
}
