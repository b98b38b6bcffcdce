/* The GLSL kernels, as the build compiled them. */
#include "base/status.h"
#include "kernels/access.h"
#include "kernels/ops/kernels.h"
#include "tensor/type.h"

#include <stdlib.h>
#include <string.h>
#include <vkmat/module.h>

static const uint32_t copy_1_0[] = {
#include "copy_1.0.inc"
};
static const uint32_t copy_1_4[] = {
#include "copy_1.4.inc"
};
static const uint32_t fill_1_0[] = {
#include "fill_1.0.inc"
};
static const uint32_t fill_1_4[] = {
#include "fill_1.4.inc"
};
static const uint32_t transpose_tiles_1_0[] = {
#include "transpose_tiles_1.0.inc"
};
static const uint32_t transpose_tiles_1_4[] = {
#include "transpose_tiles_1.4.inc"
};
static const uint32_t transpose_blocks_1_0[] = {
#include "transpose_blocks_1.0.inc"
};
static const uint32_t transpose_blocks_1_4[] = {
#include "transpose_blocks_1.4.inc"
};
static const uint32_t copy_int64[] = {
#include "copy_int64.inc"
};
static const uint32_t transpose_blocks_int64[] = {
#include "transpose_blocks_int64.inc"
};

typedef struct program {
    const uint32_t *words;
    size_t bytes;
} program;

enum { FROM_1_0, FROM_1_4, WITH_INT64, VARIANTS };

#define PROGRAM(words)                                                                             \
    {                                                                                              \
        words, sizeof(words)                                                                       \
    }
static const program programs[][VARIANTS] = {
    [VM_COPY] = {PROGRAM(copy_1_0), PROGRAM(copy_1_4), PROGRAM(copy_int64)},
    [VM_FILL] = {PROGRAM(fill_1_0), PROGRAM(fill_1_4), PROGRAM(fill_1_4)},
    [VM_TRANSPOSE_TILES] = {PROGRAM(transpose_tiles_1_0), PROGRAM(transpose_tiles_1_4),
                            PROGRAM(transpose_tiles_1_4)},
    [VM_TRANSPOSE_BLOCKS] = {PROGRAM(transpose_blocks_1_0), PROGRAM(transpose_blocks_1_4),
                             PROGRAM(transpose_blocks_int64)},
};

static vkmat_status for_target(vm_shader shader, const vkmat_target *target, vkmat_module **module)
{
    program source = programs[shader][target->spirv < VKMAT_SPIRV(1, 4)  ? FROM_1_0
                                      : vm_prefers_64_bit_access(target) ? WITH_INT64
                                                                         : FROM_1_4];
    uint32_t *words = malloc(source.bytes);
    if (!words)
        return vm_out_of_memory();
    memcpy(words, source.words, source.bytes);
    words[1] = target->spirv;
    vkmat_status status = vkmat_module_from_spirv(words, source.bytes, module);
    free(words);
    return status;
}

vkmat_status vm_emit_shader(const vkmat_target *target, const void *key, vkmat_module **module)
{
    const vm_shader_key *k = key;
    /* By constant_id. Only one program has the last. */
    const uint32_t numbers[] = {
        k->walk.local_size, k->walk.rank, vm_type(k->walk.type[0])->bits, k->run,
        k->by_elements,     k->odd_rows};
    uint32_t count = (uint32_t)VM_COUNT(numbers) - (k->shader != VM_TRANSPOSE_BLOCKS);
    vkmat_spec_value values[VM_COUNT(numbers)];
    for (uint32_t id = 0; id < VM_COUNT(numbers); id++)
        values[id] = (vkmat_spec_value){
            .id = id, .value = vkmat_host_array(&numbers[id], VKMAT_U32, 0, NULL)};
    vkmat_module *general = NULL;
    VM_TRY(for_target(k->shader, target, &general));
    vkmat_status status = vkmat_module_specialize(general, NULL, values, count, module);
    vkmat_module_destroy(general);
    return status;
}
