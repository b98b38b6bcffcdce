/* Each operation's reference gives its results, in row-major order, to a sink that either writes
 * them to the output or judges the output by them. */
#ifndef VM_REF_OP_SINK_H
#define VM_REF_OP_SINK_H

#include "ref/expression.h"
#include "ref/tally.h"
#include "tensor/op_spec.h"
#include "tensor/view.h"

typedef struct vm_sink {
    const vm_op_spec *spec;
    vm_cursor cursor; /* the next element of the output */
    int64_t position;
    int64_t end;     /* the output's count, or the position once the check is cancelled */
    vm_tally *tally; /* NULL when writing */
    vkmat_status status;
} vm_sink;

/* A reference stops once this is false. What it gives after that is ignored. */
static inline bool vm_sink_wants_more(const vm_sink *sink)
{
    return sink->position < sink->end;
}

/* A result of float arithmetic, which a device computes in f64, or in f32 for narrower types. */
typedef struct vm_estimate {
    long double value;
    long double error; /* that the arithmetic may make, before the result is rounded to its type */
    bool may_overflow; /* a step on the way may give infinity or NaN, although `value` need not */
} vm_estimate;

/* These very bits, which for a complex output are those of a real number. */
void vm_sink_bits(vm_sink *sink, uint64_t bits);
/* The same, except that one NaN is as good as another. */
void vm_sink_value(vm_sink *sink, uint64_t bits);
/* The element of an input at this offset: its very bits, or its value as a cast converts it. */
void vm_sink_copy(vm_sink *sink, const vkmat_view *input, int64_t offset);
void vm_sink_cast(vm_sink *sink, const vkmat_view *input, int64_t offset);
void vm_sink_estimate(vm_sink *sink, vm_estimate estimate);
/* A result in f32 or f64 that is then rounded to nearest even, as the spec's `saturate` says. */
void vm_sink_enclosure(vm_sink *sink, vm_enclosure result);

/* The limits of the arithmetic that a device uses for a type. */
typedef struct vm_precision {
    double epsilon, least_normal, largest;
} vm_precision;
vm_precision vm_precision_for(vkmat_type type);

typedef vkmat_status vm_op_reference(const vm_op_spec *spec, vm_sink *sink);
vm_op_reference vm_ref_product, vm_ref_scaling, vm_ref_op_cast, vm_ref_comparison, vm_ref_reduce,
    vm_ref_scatter, vm_ref_map;
vm_op_reference vm_ref_transpose, vm_ref_reverse, vm_ref_slice, vm_ref_tile, vm_ref_pad,
    vm_ref_concat;
vm_op_reference vm_ref_softmax, vm_ref_rms_norm, vm_ref_layer_norm, vm_ref_argmax, vm_ref_gather;

/* Gives the first input's element at this index, which in a block format counts values, converted
 * as a cast does. */
void vm_sink_converted(vm_sink *sink, const int64_t *index);

/* An integer's bits, sign-extended from the type's width whatever its signedness. */
int64_t vm_ref_as_signed(vkmat_type type, uint64_t bits);

#endif
