/* What the lowerings of extended instructions share. Their operands start at word 5. */
#ifndef VM_INTERP_DECODE_EXTENDED_H
#define VM_INTERP_DECODE_EXTENDED_H

#include "interp/decode/decoder.h"

/* One scalar of an elementwise instruction. */
typedef struct vm_scalar_call {
    const char *name;
    uint32_t kind, second_kind; /* from its row */
    vm_slot x[3];
    vkmat_type types[3], result;
    uint32_t width; /* of x[0] */
    bool is_vector;
} vm_scalar_call;

typedef vm_slot vm_lowering(vm_decoder *d, const vm_scalar_call *c);

/* A table of these ends with an empty one. */
typedef struct vm_extended_row {
    const char *glsl, *opencl;
    vm_lowering *lower;
    uint32_t kind, second_kind;
} vm_extended_row;

extern const vm_extended_row vm_integer_rows[];

vm_slot vm_clamp_between(vm_decoder *d, vkmat_type type, vm_slot x, double low, double high);
/* False for an instruction that neither packs nor unpacks. */
bool vm_lower_packing(vm_decoder *d, const char *name);

#endif
