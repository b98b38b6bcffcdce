/* The state and the stages that every GEMM generator shares. */
#ifndef VM_KERNELS_GEMM_KERNEL_H
#define VM_KERNELS_GEMM_KERNEL_H

#include "kernels/bits.h"
#include "kernels/blocks.h"
#include "kernels/emit.h"
#include "kernels/expression.h"
#include "kernels/gemm/key.h"

typedef struct vm_matrix {
    const vm_operand_layout *layout;
    vm_array array;
    vkmat_value origin; /* of this workgroup's member of the batch */
    vkmat_value stride[VM_AXIS_COUNT];
    vkmat_value address; /* a u64 */
} vm_matrix;

/* Arrays of two are indexed by factor, VM_A or VM_B, and so by M or N. */
typedef struct vm_kernel {
    vkmat_builder *b;
    const vkmat_target *target;
    const vm_gemm_key *key;
    uint32_t invocations;
    uint32_t tile[2];
    vm_matrix matrix[VM_OPERAND_COUNT];
    vkmat_value extent[2], k;
    vkmat_value k_first, k_end; /* this workgroup's part of K; k_first is a multiple of a step */
    vkmat_value scale_phase, line_phase[2], alpha, beta;
    vm_expression_inputs leaves; /* only the scalars */
} vm_kernel;

/* ---- kernel.c ---- */

/* `outer` counts lines, even those that share an element. In a block format `inner` counts bytes.
 */
vkmat_value vm_index(const vm_kernel *kernel, vm_operand operand, vkmat_value outer,
                     vkmat_value inner);
/* The first row and column of this workgroup's tile. */
void vm_tile_origin(const vm_kernel *kernel, vkmat_value origin[2]);
/* x rounded down to a multiple of a power of two. */
vkmat_value vm_align_down(vkmat_builder *b, vkmat_value x, uint32_t multiple);

/* An invocation's sums, row by row, held in variables between the steps of a loop. */
typedef struct vm_sums {
    uint32_t count;
    vkmat_value variable[VM_MAX_SUMS], value[VM_MAX_SUMS];
} vm_sums;
void vm_sums_declare(vkmat_builder *b, vm_sums *sums, vkmat_ir_type type, uint32_t rows,
                     uint32_t columns);
void vm_sums_load(vkmat_builder *b, vm_sums *sums);
void vm_sums_store(vkmat_builder *b, const vm_sums *sums);

/* A loop along K that tests at its end. A software driver runs the body of a loop that tests at its
 * start once more, with no lane active. */
typedef struct vm_steps {
    vkmat_value k, end, counter;
    uint32_t depth;
    /* k, for a window. Such a driver reads uniform addresses even with no lane active, so this one
     * is always that of a step inside the factors. */
    vkmat_value safe_k;
} vm_steps;
vm_steps vm_steps_begin(const vm_kernel *kernel, vkmat_value first, vkmat_value end,
                        uint32_t depth);
void vm_steps_end(const vm_kernel *kernel, const vm_steps *steps);

/* ---- factor.c: reading A and B ---- */

/* `count` elements along one axis, from a coordinate that is a multiple of `count`, a power of
 * two. Past the outer edge it holds other elements, which only reach sums that are not stored. */
typedef struct vm_factor_run {
    vm_operand factor;
    vm_axis along;
    uint32_t count;
    vkmat_value outer, k;
    bool guarded; /* it may pass the end of K, and holds zeros there */
    /* If present, it is added to k. It is the part that a loop advances, and along K a multiple of
     * `count`. */
    vkmat_value step;
    vkmat_value located; /* see vm_factor_locate */
    /* Both optional, to spare work: a larger power of two that divides `step`, and a place along K
     * in the same block of scales that several runs have in common. */
    uint32_t step_multiple;
    vkmat_value scale_k;
} vm_factor_run;

/* `count` of its elements, from one of them on. */
vm_factor_run vm_part_of(vkmat_builder *b, const vm_factor_run *run, uint32_t element,
                         uint32_t count);

/* The elements as key->sum, decoded, less any zero point, and scaled if vm_scales_elements. */
void vm_factor_load(vm_kernel *kernel, const vm_factor_run *run, vkmat_value *values);
/* The scale, and any offset, of the group that holds the first element of a run. */
vm_block_factors vm_group_factors(vm_kernel *kernel, const vm_factor_run *run);
/* Whether one access fetches the run, and nothing but decoding remains. If so it finds the run's
 * place without the step, to which loads then add one product. GPU compilers leave index arithmetic
 * in a loop, so this is called before it. */
bool vm_factor_locate(const vm_kernel *kernel, vm_factor_run *run);
/* A located run as it is stored, `later` places further along K, which must be 0 for a longer run
 * along K. */
vkmat_value vm_factor_fetch(vm_kernel *kernel, const vm_factor_run *run, uint32_t later);

/* A run along K of a factor that is not plain, within one group, as it was fetched. */
typedef struct vm_raw_run {
    vm_block_run blocks; /* of a format; else the rest */
    vkmat_value words[VM_MAX_RUN / 4];
    vkmat_value scale, zero; /* as key->sum; the first only if vm_scales_elements */
} vm_raw_run;

/* The longest run that can be fetched raw: 0, or from 4 to VM_MAX_RUN. */
uint32_t vm_longest_raw_run(const vm_kernel *kernel, vm_operand factor);
/* The two halves of vm_factor_load. A guarded run is moved back inside, but is not made zeros. */
void vm_raw_fetch(vm_kernel *kernel, const vm_factor_run *run, vm_raw_run *raw);
void vm_raw_values(const vm_kernel *kernel, const vm_factor_run *run, const vm_raw_run *raw,
                   vkmat_value *values);
/* The type in which a raw run's words hold its elements. */
vkmat_type vm_stored_type(const vm_gemm_key *key, vm_operand factor);

/* ---- bytes.c: raw runs of integers, four to a word ---- */

/* Each integer is its byte, of `type`, less `bias`: a u32, or none. */
typedef struct vm_quads {
    vkmat_value words[VM_MAX_RUN / 4];
    vkmat_type type;
    vkmat_value bias;
} vm_quads;

/* The type that holds a factor's integers without a bias: i8 or u8. */
vkmat_type vm_byte_type(const vm_gemm_key *key, vm_operand factor);
/* With a bias where that takes fewer instructions; then every byte is below 128. */
vm_quads vm_raw_codes(const vm_kernel *kernel, const vm_factor_run *run, const vm_raw_run *raw);
vm_quads vm_without_bias(vkmat_builder *b, vm_quads codes, uint32_t count);
/* The sum of `count` bytes, as an i32. */
vkmat_value vm_sum_of_bytes(vkmat_builder *b, const vkmat_value *words, vkmat_type type,
                            uint32_t count);

/* Adds one group's products to a sum, given the sum of them `unscaled`. `totals` has, for a factor
 * whose partner has an offset, the sum of its own elements. All are f32, or matrices of it. */
vkmat_value vm_add_group(vkmat_builder *b, vkmat_value sum, vkmat_value unscaled,
                         const vm_block_factors by[2], const vkmat_value totals[2]);

/* ---- skip.c ---- */

/* Shortens the workgroup's part of K to the terms that its tile needs, or ends the workgroup. */
void vm_skip_terms(vm_kernel *kernel, vkmat_value constant);

/* ---- add_up.c ---- */

/* For workers that lie along K, each with a part of every sum of the tile: adds and stores them. */
void vm_add_up_and_store(vm_kernel *kernel, const vkmat_value origin[2], vm_sums *sums);

/* ---- window.c ---- */

/* An operand from one subgroup-uniform index on, through its address. Elements of 4 bits start at
 * a whole word. */
typedef struct vm_window {
    vkmat_value array;
    vkmat_type type;
    uint32_t width;     /* the elements of one load */
    vkmat_value latest; /* what it last loaded */
    uint32_t latest_index;
} vm_window;

vm_window vm_window_at(vm_kernel *kernel, vm_operand operand, vkmat_value index);
/* Each lane's element is lane / `sharing` * `apart` past an offset. */
typedef struct vm_spread {
    uint32_t sharing, apart;
} vm_spread;
#define VM_SAME_FOR_ALL ((vm_spread){1, 0})
#define VM_ONE_FOR_EACH ((vm_spread){1, 1})

/* The element as key->sum; as it is stored, for 8 bits or more; and the word that holds a 4-bit
 * one. */
vkmat_value vm_window_load(vm_kernel *kernel, vm_window *window, uint32_t offset, vm_spread spread);
vkmat_value vm_window_bits(vm_kernel *kernel, vm_window *window, uint32_t offset, vm_spread spread);
vkmat_value vm_window_word(vm_kernel *kernel, vm_window *window, uint32_t offset);
/* The invocation's place in a workgroup that is one row of workers. */
vkmat_value vm_worker_index(const vm_kernel *kernel);

/* ---- lanes.c ---- */

typedef struct vm_lane_source {
    vkmat_value
        start; /* the index of the line's first element; absent if there is no such operand */
    vm_window window;
} vm_lane_source;

typedef struct vm_lanes {
    vm_operand factor;
    vm_lane_source elements, positions, scales, zeros;
    vkmat_value k;
    vm_block_factors group; /* of the latest elements, as are the rest */
    vkmat_value zero, kept;
} vm_lanes;

/* For a line of a factor that is read by address. lavapipe moves nothing out of a loop, so this is
 * called before it. */
void vm_lanes_place(const vm_kernel *kernel, vm_lanes *line, vm_operand factor, vkmat_value outer);
/* For a whole step, whose elements are then loaded in order. */
void vm_lanes_begin(vm_kernel *kernel, vm_lanes *line, vkmat_value k);
/* As vm_factor_load, of the element at `offset` + lane. */
vkmat_value vm_lanes_load(vm_kernel *kernel, vm_lanes *line, uint32_t offset);

/* ---- epilogue.c ---- */

/* What each operand of the epilogue holds at one place. */
typedef struct vm_terms {
    vkmat_value of[VM_D];
} vm_terms;

/* For a kernel whose workers lie side by side from `first_column`, and read them ahead of their
 * stores. Outside D it reads a place inside. */
void vm_load_terms(vm_kernel *kernel, vkmat_value row, vkmat_value first_column, vm_terms *terms);

/* Finishes and stores the sums of `count` neighbours in a row, from a column that is a multiple of
 * `count`. Those outside D are dropped. `loaded` has their terms, or is NULL. */
void vm_store_sums(vm_kernel *kernel, vkmat_value row, vkmat_value column, const vkmat_value *sums,
                   uint32_t count, const vm_terms *loaded);

/* Adds an i32 to a signed integer of two words, for sums that must not wrap. */
vm_bits vm_wide_add(vkmat_builder *b, vm_bits sum, vkmat_value term);

/* The same for one element inside D, in two halves. Without `sum.low` there is no product, and
 * `sum.high` may be absent. */
vkmat_value vm_finish(vm_kernel *kernel, vkmat_value row, vkmat_value column, vm_bits sum);
void vm_store_finished(vm_kernel *kernel, vkmat_value row, vkmat_value column, vkmat_value value);

/* ---- One file each. What a generator cannot do is VKMAT_ERROR_UNSUPPORTED. ---- */

vkmat_status vm_emit_coopmat2(vm_kernel *kernel);
vkmat_status vm_emit_coopmat(vm_kernel *kernel);
vkmat_status vm_emit_tiled(vm_kernel *kernel);
vkmat_status vm_emit_blocked(vm_kernel *kernel);
vkmat_status vm_emit_gemv(vm_kernel *kernel);
vkmat_status vm_emit_gemvdot(vm_kernel *kernel);
vkmat_status vm_emit_quantise(vm_kernel *kernel);
vkmat_status vm_emit_pack(vm_kernel *kernel);
vkmat_status vm_emit_finish(vm_kernel *kernel); /* and the copy */

/* Where a packed factor keeps element (outer, k) of one tile's step. */
static inline uint32_t vm_packed_stride(const vm_tiling *tiling, vm_operand factor, vm_axis axis)
{
    if (factor == VM_A)
        return axis == VM_OUTER ? tiling->k : 1;
    return axis == VM_OUTER ? 1 : tiling->n;
}

#endif
