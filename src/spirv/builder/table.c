/* The hash table in which types and constants are interned. */
#include "spirv/builder/ir.h"

#include <stdlib.h>
#include <string.h>

enum { RECORD_VALUE, RECORD_LENGTH, RECORD_KEY };

static size_t hash(const uint32_t *key, size_t length)
{
    uint64_t state = 0;
    for (size_t i = 0; i < length; i++) {
        state = (state + key[i]) * 0x9e3779b97f4a7c15U;
        state ^= state >> 32;
    }
    return (size_t)state;
}

/* The key's slot, or the empty one where it belongs. */
static uint32_t *probe(const vm_ir_table *table, const uint32_t *key, size_t length)
{
    for (size_t at = hash(key, length);; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot)
            return slot;
        const uint32_t *record = &table->records.words[*slot - 1];
        if (record[RECORD_LENGTH] == length &&
            memcmp(&record[RECORD_KEY], key, length * sizeof *key) == 0)
            return slot;
    }
}

static vkmat_status grow(vm_ir_table *table)
{
    size_t slot_count = table->slot_count ? 2 * table->slot_count : 256;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return vm_out_of_memory();
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    for (size_t at = 0; at < table->records.count;) {
        const uint32_t *record = &table->records.words[at];
        *probe(table, &record[RECORD_KEY], record[RECORD_LENGTH]) = (uint32_t)at + 1;
        at += RECORD_KEY + record[RECORD_LENGTH];
    }
    return VKMAT_OK;
}

uint32_t vm_ir_find(const vkmat_builder *b, const uint32_t *key, size_t length)
{
    const vm_ir_table *table = &b->interned;
    uint32_t slot = vm_ir_ok(b) && table->slots ? *probe(table, key, length) : 0;
    return slot ? table->records.words[slot - 1 + RECORD_VALUE] : 0;
}

void vm_ir_remember(vkmat_builder *b, uint32_t value, const uint32_t *key, size_t length)
{
    vm_ir_table *table = &b->interned;
    if (!vm_ir_ok(b) || (2 * table->used >= table->slot_count && !vm_ir_keep(b, grow(table))))
        return;
    size_t at = table->records.count;
    vm_ir_append(b, &table->records, VM_WORDS(value, (uint32_t)length));
    vm_ir_append(b, &table->records, key, length);
    if (!vm_ir_ok(b))
        return;
    *probe(table, key, length) = (uint32_t)at + 1;
    table->used++;
}
