/* One small kernel, so that the runtime is tested apart from the operations built on it. */
#ifndef TESTS_RUNTIME_KERNEL_H
#define TESTS_RUNTIME_KERNEL_H

#include "runtime/plan.h"
#include "support/support.h"

/* Its key is a u32, the addend. Each workgroup turns one u32 of binding 0 from x into 3 x + addend,
 * which tells in what order steps ran. */
vkmat_status emit_step(const vkmat_target *target, const void *key, vkmat_module **module);

/* Adds the kernel, over a dense resident view of u32. */
vkmat_status add_step(vkmat_plan *plan, const vkmat_view *view, uint32_t addend, uint64_t work);

/* A plan of `count` steps with this addend. */
vkmat_status plan_steps(vkmat_device *device, const vkmat_view *view, uint32_t addend,
                        uint32_t count, uint64_t work, vkmat_plan **plan);

/* What `count` steps make of x. */
uint32_t after_steps(uint32_t x, uint32_t addend, uint32_t count);

vkmat_view host_words(uint32_t *words, int64_t count);
/* The first `count` words of a buffer are 0, 1, 2, ... */
vkmat_view counting_words(vkmat_device *device, int64_t count);
uint32_t word_at(const vkmat_view *view, int64_t index);

vkmat_device *open_with(vkmat_device_options options);

#endif
