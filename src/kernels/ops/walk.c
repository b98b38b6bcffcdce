#include "kernels/ops/walk.h"

#include "base/status.h"
#include "kernels/emit.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const operand_names[VM_OP_OPERANDS] = {"result", "x", "y"};

vkmat_status vm_walk_create(const vkmat_target *target, const vm_walk_key *key, vm_walk *walk)
{
    *walk = (vm_walk){.key = key};
    vkmat_builder_options options =
        VKMAT_BUILDER_OPTIONS(.target = target, .local_size = {key->local_size});
    VM_TRY(vkmat_builder_create(&options, &walk->b));
    vkmat_ir_set_fastmath(walk->b, key->fastmath);
    for (uint32_t i = 0; i < key->operand_count; i++) {
        uint32_t flags = key->in_place ? VKMAT_IR_ALIASED : i > 0 ? VKMAT_IR_READ_ONLY : 0;
        walk->array[i] = (vm_array){.b = walk->b,
                                    .target = target,
                                    .name = operand_names[i],
                                    .type = key->type[i],
                                    .binding = i,
                                    .flags = flags,
                                    .by_64_bits = vm_prefers_64_bit_access(target)};
    }
    return VKMAT_OK;
}

static vkmat_value push_for_axis(vkmat_builder *b, const char *what, uint32_t axis)
{
    char name[32];
    (void)snprintf(name, sizeof name, "%s_%" PRIu32, what, axis);
    return ir_push_u32(b, name);
}

static void locate(vm_walk *walk)
{
    static const char *const firsts[] = {"result_first", "x_first", "y_first"};
    static const char *const strides[] = {"result_stride", "x_stride", "y_stride"};
    vkmat_builder *b = walk->b;
    const vm_walk_key *key = walk->key;
    for (uint32_t i = 0; i < key->operand_count && i < VM_OP_OPERANDS; i++)
        walk->offset[i] = ir_push_u32(b, firsts[i]);
    vkmat_value rest = walk->point;
    for (uint32_t axis = 0; axis < key->rank; axis++) {
        vkmat_value size = push_for_axis(b, "size", axis);
        vkmat_value index = rest;
        if (axis + 1 < key->rank) {
            rest = ir_div(b, rest, size);
            index = ir_sub(b, index, ir_mul(b, rest, size));
        }
        for (uint32_t i = 0; i < key->operand_count && i < VM_OP_OPERANDS; i++) {
            vkmat_value stride = push_for_axis(b, strides[i], axis);
            if (!(key->fixed >> i & 1))
                walk->offset[i] = ir_add(b, walk->offset[i], ir_mul(b, index, stride));
        }
    }
}

void vm_walk_begin(vm_walk *walk)
{
    vkmat_builder *b = walk->b;
    vkmat_value count = ir_push_u32(b, "count");
    vkmat_value span = ir_push_u32(b, "span");
    vkmat_value first = ir_mul(b, vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_ID, 0), span);
    vkmat_value end = ir_min(b, ir_add(b, first, span), count);
    vkmat_value mine = ir_add(b, first, vkmat_ir_builtin(b, VKMAT_IR_LOCAL_ID, 0));
    walk->point = vkmat_ir_for(b, mine, end, ir_u32(b, walk->key->local_size));
    locate(walk);
}

vkmat_status vm_walk_finish(vm_walk *walk, vkmat_module **module)
{
    vkmat_ir_end(walk->b);
    return ir_finish(walk->b, module);
}
