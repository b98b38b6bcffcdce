/* Reading, writing and copying the elements of host views, which need not be aligned. */
#include "base/arith.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <string.h>

/* The side of the squares that a transpose is copied in: both sides' lines stay in the cache. */
enum { TILE = 32 };

typedef union element {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64, widest[2];
} element;

static unsigned char *byte_of_nibble(const vkmat_view *view, int64_t offset)
{
    return (unsigned char *)view->host + (offset - (offset & 1)) / 2;
}

static unsigned nibble_at(const vkmat_view *view, int64_t offset)
{
    return *byte_of_nibble(view, offset) >> (offset & 1) * 4 & 15U;
}

static void set_nibble(const vkmat_view *view, int64_t offset, unsigned nibble)
{
    unsigned char *byte = byte_of_nibble(view, offset);
    *byte = (unsigned char)(offset & 1 ? (*byte & 0x0FU) | nibble << 4 : (*byte & 0xF0U) | nibble);
}

uint64_t vm_element_bits(const vkmat_view *view, int64_t offset)
{
    const unsigned char *base = view->host;
    element value;
    switch (vm_type(view->type)->bits) {
    case 4:
        return nibble_at(view, offset);
    case 8:
        return base[offset];
    case 16:
        memcpy(&value.u16, base + offset * 2, 2);
        return value.u16;
    case 32:
        memcpy(&value.u32, base + offset * 4, 4);
        return value.u32;
    default:
        memcpy(&value.u64, base + offset * 8, 8);
        return value.u64;
    }
}

void vm_element_set_bits(const vkmat_view *view, int64_t offset, uint64_t bits)
{
    unsigned char *base = view->host;
    switch (vm_type(view->type)->bits) {
    case 4:
        set_nibble(view, offset, bits & 15U);
        break;
    case 8:
        base[offset] = (uint8_t)bits;
        break;
    case 16:
        memcpy(base + offset * 2, &(uint16_t){(uint16_t)bits}, 2);
        break;
    case 32:
        memcpy(base + offset * 4, &(uint32_t){(uint32_t)bits}, 4);
        break;
    default:
        memcpy(base + offset * 8, &bits, 8);
    }
}

uint64_t vm_part_bits(const vkmat_view *view, int64_t offset, int part)
{
    if (!vm_type_is_complex(view->type))
        return part ? 0 : vm_element_bits(view, offset);
    vkmat_view parts = {.host = view->host, .type = vkmat_type_real(view->type)};
    return vm_element_bits(&parts, 2 * offset + part);
}

void vm_part_set_bits(const vkmat_view *view, int64_t offset, int part, uint64_t bits)
{
    if (vm_type_is_complex(view->type)) {
        vkmat_view parts = {.host = view->host, .type = vkmat_type_real(view->type)};
        vm_element_set_bits(&parts, 2 * offset + part, bits);
    } else if (part == 0) {
        vm_element_set_bits(view, offset, bits);
    }
}

/* One axis of a copy: its length, and its stride on each side. */
typedef struct axis {
    int64_t size, from, to;
} axis;

typedef struct copy {
    const vkmat_view *source, *destination;
    uint32_t bits, rank;
    axis axes[VKMAT_MAX_RANK];
    bool transposes; /* the source is densest along the last axis but one */
} copy;

static void copy_nibbles(const copy *job, int64_t from, int64_t to, axis run)
{
    bool whole_bytes = run.from == 1 && run.to == 1 && (from & 1) == (to & 1);
    for (int64_t i = 0; i < run.size;) {
        int64_t bytes = whole_bytes && !((to + i) & 1) ? (run.size - i) / 2 : 0;
        if (bytes) {
            memmove(byte_of_nibble(job->destination, to + i), byte_of_nibble(job->source, from + i),
                    (size_t)bytes);
            i += 2 * bytes;
        } else {
            set_nibble(job->destination, to + i * run.to,
                       nibble_at(job->source, from + i * run.from));
            i++;
        }
    }
}

/* Called with a constant `size`, so that each element is one load and one store. */
static inline void copy_spaced(unsigned char *to, const unsigned char *from, axis run, int64_t size)
{
    for (int64_t i = 0; i < run.size; i++) {
        element value;
        memcpy(&value, from + i * run.from * size, (size_t)size);
        memcpy(to + i * run.to * size, &value, (size_t)size);
    }
}

static void copy_run(const copy *job, int64_t from, int64_t to, axis run)
{
    if (job->bits == 4) {
        copy_nibbles(job, from, to, run);
        return;
    }
    int64_t size = job->bits / 8;
    const unsigned char *source = (const unsigned char *)job->source->host + from * size;
    unsigned char *destination = (unsigned char *)job->destination->host + to * size;
    if (run.from == 1 && run.to == 1)
        memmove(destination, source, (size_t)(run.size * size));
    else if (size == 1)
        copy_spaced(destination, source, run, 1);
    else if (size == 2)
        copy_spaced(destination, source, run, 2);
    else if (size == 4)
        copy_spaced(destination, source, run, 4);
    else if (size == 8)
        copy_spaced(destination, source, run, 8);
    else
        copy_spaced(destination, source, run, 16);
}

static void copy_tiles(const copy *job, int64_t from, int64_t to, axis rows, axis columns)
{
    for (int64_t top = 0; top < rows.size; top += TILE) {
        for (int64_t left = 0; left < columns.size; left += TILE) {
            axis run = {vm_min(TILE, columns.size - left), columns.from, columns.to};
            for (int64_t row = top; row < vm_min(top + TILE, rows.size); row++)
                copy_run(job, from + row * rows.from + left * run.from,
                         to + row * rows.to + left * run.to, run);
        }
    }
}

static void copy_from_axis(const copy *job, uint32_t level, int64_t from, int64_t to)
{
    axis outer = job->axes[level];
    if (level + 1 == job->rank)
        copy_run(job, from, to, outer);
    else if (level + 2 == job->rank && job->transposes)
        copy_tiles(job, from, to, outer, job->axes[level + 1]);
    else
        for (int64_t i = 0; i < outer.size; i++)
            copy_from_axis(job, level + 1, from + i * outer.from, to + i * outer.to);
}

static int64_t magnitude(int64_t stride)
{
    return stride < 0 ? -stride : stride;
}

/* The axes longer than 1, in the destination's memory order. */
static void sort_axes(copy *job)
{
    for (uint32_t i = 0; i < job->source->rank; i++) {
        axis next = {job->source->shape[i], job->source->stride[i], job->destination->stride[i]};
        if (next.size == 1)
            continue;
        uint32_t place = job->rank++;
        for (; place > 0 && magnitude(job->axes[place - 1].to) < magnitude(next.to); place--)
            job->axes[place] = job->axes[place - 1];
        job->axes[place] = next;
    }
    if (job->rank == 0)
        job->axes[job->rank++] = (axis){1, 1, 1};
}

static void merge_axes(copy *job)
{
    uint32_t last = 0;
    for (uint32_t i = 1; i < job->rank; i++) {
        axis outer = job->axes[last];
        axis inner = job->axes[i];
        if (outer.from == inner.size * inner.from && outer.to == inner.size * inner.to)
            inner.size *= outer.size;
        else
            last++;
        job->axes[last] = inner;
    }
    job->rank = last + 1;
}

static void find_transpose(copy *job)
{
    uint32_t last = job->rank - 1;
    uint32_t densest = last;
    for (uint32_t i = 0; i < last; i++)
        if (job->axes[i].from && magnitude(job->axes[i].from) < magnitude(job->axes[densest].from))
            densest = i;
    job->transposes = densest != last;
    if (job->transposes) {
        axis displaced = job->axes[last - 1];
        job->axes[last - 1] = job->axes[densest];
        job->axes[densest] = displaced;
    }
}

void vm_view_copy(const vkmat_view *source, const vkmat_view *destination)
{
    if (vm_view_count(source) == 0)
        return;
    copy job = {.source = source, .destination = destination, .bits = vm_type(source->type)->bits};
    sort_axes(&job);
    merge_axes(&job);
    find_transpose(&job);
    copy_from_axis(&job, 0, source->offset, destination->offset);
}
