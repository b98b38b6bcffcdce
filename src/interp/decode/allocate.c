/* Finishing a program. Temporaries that live within one block share cells, which keeps a long
 * unrolled body in the cache. */
#include "interp/decode/decoder.h"

#include <stdlib.h>

#define SPANS_BLOCKS UINT32_MAX

typedef struct temporary {
    uint32_t block;    /* the only one that uses it, counted from 1; or SPANS_BLOCKS */
    uint32_t last_use; /* an index of an operand */
    uint32_t row;      /* of cells, counted from 1; 0 until it has one */
    uint32_t next_free;
} temporary;

typedef struct allocator {
    vm_program *program;
    temporary *temporaries;
    uint32_t first_free; /* a temporary whose row is free, counted from 1 */
    uint32_t rows;
} allocator;

static void resolve(vm_decoder *d, uint32_t *target, const uint32_t *new_index)
{
    if (*target == VM_EXIT)
        return;
    if (d->labels[*target] == VM_EXIT)
        vm_decoder_fail(d, VKMAT_ERROR_UNSUPPORTED,
                        "the interpreter does not implement irreducible control flow");
    else
        *target = new_index[d->labels[*target]];
}

static void compact(vm_decoder *d, uint32_t *new_index)
{
    vm_op *ops = d->program->ops;
    uint32_t kept = 0;
    for (size_t i = 0; i < d->op_count; i++) {
        new_index[i] = kept;
        if (!(ops[i].flags & VM_OP_DEAD))
            ops[kept++] = ops[i];
    }
    d->op_count = kept;
    for (size_t i = 0; i < d->op_count; i++)
        if (ops[i].run == vm_run_branch)
            resolve(d, &ops[i].branch.otherwise, new_index);
    for (size_t i = 0; i < d->case_count; i++)
        resolve(d, &d->program->cases[i].target, new_index);
}

static temporary *temporary_at(const allocator *a, uint32_t operand)
{
    vm_slot slot = a->program->operands[operand];
    return slot & (VM_SLOT_UNIFORM | VM_SLOT_VARIABLE) ? NULL : &a->temporaries[slot];
}

static uint32_t end_of_operands(const vm_op *op)
{
    return op->operands + op->inputs + op->outputs;
}

static void find_lifetimes(const allocator *a, const vm_op *end)
{
    uint32_t block = 1;
    for (const vm_op *op = a->program->ops; op < end; op++) {
        for (uint32_t i = op->operands; i < end_of_operands(op); i++) {
            temporary *t = temporary_at(a, i);
            if (!t)
                continue;
            bool begins = !t->block && i >= op->operands + op->inputs;
            t->block = begins || t->block == block ? block : SPANS_BLOCKS;
            t->last_use = i;
        }
        block += op->run == vm_run_branch || op->run == vm_run_unreachable;
    }
}

static void give_row(allocator *a, temporary *t)
{
    if (t->block == SPANS_BLOCKS || !a->first_free) {
        t->row = ++a->rows;
        return;
    }
    const temporary *finished = &a->temporaries[a->first_free - 1];
    t->row = finished->row;
    a->first_free = finished->next_free;
}

/* Rows are freed only after the op, so that no output shares one with an input. */
static void allocate_op(allocator *a, const vm_op *op)
{
    vm_program *program = a->program;
    for (uint32_t i = op->operands; i < end_of_operands(op); i++) {
        temporary *t = temporary_at(a, i);
        if (t && !t->row)
            give_row(a, t);
    }
    for (uint32_t i = op->operands; i < end_of_operands(op); i++) {
        temporary *t = temporary_at(a, i);
        vm_slot *slot = &program->operands[i];
        if (t && t->block != SPANS_BLOCKS && t->last_use == i) {
            t->next_free = a->first_free;
            a->first_free = *slot + 1;
        }
        uint32_t row = t ? program->variable_count + t->row - 1 : *slot & ~VM_SLOT_VARIABLE;
        if (!(*slot & VM_SLOT_UNIFORM))
            *slot = program->uniform_count + row * program->lanes;
    }
}

static void allocate_cells(vm_decoder *d, allocator *a)
{
    vm_program *program = d->program;
    find_lifetimes(a, program->ops + d->op_count);
    for (size_t i = 0; i < d->op_count; i++)
        allocate_op(a, &program->ops[i]);
    uint64_t scalars = (uint64_t)program->variable_count + a->rows;
    program->cell_count = (size_t)(program->uniform_count + scalars * program->lanes);
    if (scalars * program->lanes > VM_MAX_CELLS)
        vm_decoder_fail(d, VKMAT_ERROR_UNSUPPORTED,
                        "the module is too large for the interpreter: a workgroup's invocations "
                        "together hold more than %d scalars",
                        VM_MAX_CELLS);
}

void vm_allocate(vm_decoder *d)
{
    uint32_t *new_index = calloc(d->op_count + 1, sizeof *new_index);
    allocator a = {d->program, calloc(d->temporary_count + 1, sizeof *a.temporaries)};
    if (new_index && a.temporaries) {
        compact(d, new_index);
        allocate_cells(d, &a);
    } else {
        d->status = vm_out_of_memory();
    }
    free(new_index);
    free(a.temporaries);
}
