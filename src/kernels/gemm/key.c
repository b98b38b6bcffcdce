#include "kernels/gemm/key.h"

typedef struct word_list {
    uint8_t *words;
    uint32_t count;
} word_list;

static void add(word_list *list, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        list->words[list->count++] = (uint8_t)(first + i);
}

/* The outermost axis takes what is left of the matrix's number, so its size is not needed. */
static void add_batch_sizes(word_list *list, const vm_gemm_key *key)
{
    uint32_t before = list->count;
    for (vm_axis axis = VM_BATCH; axis < (vm_axis)VM_AXIS_COUNT; axis++)
        add(list, VM_WORD_BATCH + axis - VM_BATCH, vm_spans_axis(key, axis));
    list->count -= list->count > before && !key->sliced;
}

static void add_operand(word_list *list, const vm_gemm_key *key, vm_operand operand)
{
    const vm_operand_layout *layout = &key->layout[operand];
    add(list, vm_word_of(operand), 1);
    for (uint32_t axis = 0; axis < VM_AXIS_COUNT; axis++)
        add(list, vm_word_of(operand) + 1 + axis, layout->stride[axis] == VM_STRIDE_ANY);
}

uint32_t vm_gemm_words(const vm_gemm_key *key, uint8_t words[VM_WORD_COUNT])
{
    word_list list = {words};
    uint32_t scalar = key->arithmetic == VKMAT_F64 ? 2 : 1;
    add(&list, VM_WORD_M, 3);
    add(&list, VM_WORD_SLICE_DEPTH, key->sliced);
    add(&list, VM_WORD_NEEDED, vm_skips_terms(key));
    add(&list, VM_WORD_SCALE_PHASE, key->scale_block[VM_A] || key->scale_block[VM_B]);
    for (vm_operand factor = VM_A; factor <= VM_B; factor++)
        add(&list, VM_WORD_LINE_PHASE + factor, key->encoding[factor].lines != 0);
    add(&list, VM_WORD_ALPHA, scalar);
    add(&list, VM_WORD_BETA, vm_key_has(key, VM_C) ? scalar : 0);
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        add(&list, VM_WORD_ADDRESSES + 2 * operand, key->layout[operand].by_address ? 2 : 0);
    add_batch_sizes(&list, key);
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        if (key->layout[operand].type)
            add_operand(&list, key, operand);
    return list.count;
}

bool vm_scales_elements(const vm_gemm_key *key, vm_operand factor)
{
    return vm_has_groups(key, factor) &&
           (vm_traits(&key->tiling)->multiplier == VM_BY_FMA || key->encoding[factor].rounded);
}

bool vm_factor_is_plain(const vm_gemm_key *key, vm_operand factor)
{
    bool encoded = key->encoding[factor].format || key->encoding[factor].packing;
    return !vm_is_sparse(key, factor) && !encoded && !key->layout[vm_zero_of(factor)].type &&
           !vm_scales_elements(key, factor);
}
