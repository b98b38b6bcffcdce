#include "kernels/ops/complex.h"

#include "kernels/emit.h"
#include "tensor/type.h"

#include <float.h>

static vkmat_value like(vkmat_builder *b, vkmat_value x, double value)
{
    return vkmat_ir_float(b, vkmat_ir_type_of(b, x), value);
}

/* ---- Memory. While a complex array is reached, it passes for one of its parts. ---- */

vm_complex vm_complex_load(vm_array *array, vkmat_value index, vkmat_type part)
{
    vkmat_builder *b = array->b;
    vkmat_type type = array->type;
    if (!vm_type_is_complex(type))
        return (vm_complex){ir_convert(b, vm_load(array, index), part)};
    vkmat_value parts[2];
    array->type = vkmat_type_real(type);
    vm_load_run(array, ir_mul_u32(b, index, 2), 2, parts);
    array->type = type;
    return (vm_complex){ir_convert(b, parts[0], part), ir_convert(b, parts[1], part)};
}

void vm_complex_store(vm_array *array, vkmat_value index, vm_complex x)
{
    vkmat_builder *b = array->b;
    vkmat_type type = array->type;
    uint32_t count = vm_type_is_complex(type) ? 2 : 1;
    vkmat_value parts[2] = {x.real, x.imaginary.id ? x.imaginary : like(b, x.real, 0)};
    array->type = vkmat_type_real(type);
    vm_store_run(array, ir_mul_u32(b, index, count), count, parts, false);
    array->type = type;
}

/* ---- Variables ---- */

vm_complex vm_complex_variable(vkmat_builder *b, vm_complex initial)
{
    vm_complex variable = {vkmat_ir_variable(b, initial.real)};
    if (initial.imaginary.id)
        variable.imaginary = vkmat_ir_variable(b, initial.imaginary);
    return variable;
}

vm_complex vm_complex_get(vkmat_builder *b, vm_complex variable)
{
    vm_complex x = {vkmat_ir_load(b, variable.real)};
    if (variable.imaginary.id)
        x.imaginary = vkmat_ir_load(b, variable.imaginary);
    return x;
}

void vm_complex_set(vkmat_builder *b, vm_complex variable, vm_complex x)
{
    vkmat_ir_store(b, variable.real, x.real);
    if (variable.imaginary.id)
        vkmat_ir_store(b, variable.imaginary, x.imaginary);
}

/* ---- Sums and products, in which an absent part is an exact zero ---- */

static vkmat_value negated(vkmat_builder *b, vkmat_value x)
{
    return x.id ? vkmat_ir_unary(b, VKMAT_IR_NEG, x) : x;
}

static vkmat_value sum_of(vkmat_builder *b, vkmat_value x, vkmat_value y)
{
    return !x.id ? y : !y.id ? x : ir_add(b, x, y);
}

static vkmat_value product_plus(vkmat_builder *b, vkmat_value x, vkmat_value y, vkmat_value sum)
{
    return !x.id || !y.id ? sum : sum.id ? vkmat_ir_fma(b, x, y, sum) : ir_mul(b, x, y);
}

vm_complex vm_conjugate(vkmat_builder *b, vm_complex x)
{
    return (vm_complex){x.real, negated(b, x.imaginary)};
}

vm_complex vm_times_i(vkmat_builder *b, vm_complex x)
{
    return (vm_complex){x.imaginary.id ? negated(b, x.imaginary) : like(b, x.real, 0), x.real};
}

vm_complex vm_complex_negate(vkmat_builder *b, vm_complex x)
{
    return (vm_complex){negated(b, x.real), negated(b, x.imaginary)};
}

vm_complex vm_complex_add(vkmat_builder *b, vm_complex x, vm_complex y)
{
    vkmat_value real = sum_of(b, x.real, y.real);
    return (vm_complex){real, sum_of(b, x.imaginary, y.imaginary)};
}

vm_complex vm_complex_fma(vkmat_builder *b, vm_complex x, vm_complex y, vm_complex sum)
{
    sum.real = product_plus(b, x.real, y.real, sum.real);
    sum.real = product_plus(b, negated(b, x.imaginary), y.imaginary, sum.real);
    sum.imaginary = product_plus(b, x.real, y.imaginary, sum.imaginary);
    sum.imaginary = product_plus(b, x.imaginary, y.real, sum.imaginary);
    return sum;
}

/* ---- Division. Vulkan promises 2.5 ulp of f32, for f64 too, and nothing of a divisor that is
 * denormal or whose reciprocal is. So those are scaled, and the quotient corrected by its
 * remainder.
 * ---- */

typedef struct divisor {
    vkmat_value scale, scaled, reciprocal;
} divisor;

static vkmat_value magnitude(vkmat_builder *b, vkmat_value x)
{
    return vkmat_ir_math(b, "abs", &x, 1);
}

static bool is_f64(vkmat_builder *b, vkmat_value x)
{
    return vkmat_ir_type_of(b, x).element == VKMAT_F64;
}

static vkmat_value is_within(vkmat_builder *b, vkmat_value x, double in_f32, double in_f64)
{
    return vkmat_ir_cmpf(b, VKMAT_CMPF_OLE, magnitude(b, x),
                         like(b, x, is_f64(b, x) ? in_f64 : in_f32));
}

static divisor divisor_of(vkmat_builder *b, vkmat_value y)
{
    divisor d = {
        vkmat_ir_select(b, is_within(b, y, 0x1p124, 0x1p1020), like(b, y, 1), like(b, y, 0.0625))};
    d.scale = vkmat_ir_select(b, is_within(b, y, FLT_MIN, DBL_MIN), like(b, y, 0x1p64), d.scale);
    d.scaled = ir_mul(b, y, d.scale);
    d.reciprocal = vkmat_ir_binary(b, VKMAT_IR_DIVF, like(b, y, 1), d.scaled);
    return d;
}

static vkmat_value quotient(vkmat_builder *b, vkmat_value x, const divisor *d)
{
    int corrections = is_f64(b, x) ? 2 : 1;
    vkmat_value scaled = ir_mul(b, x, d->scale);
    vkmat_value first = ir_mul(b, scaled, d->reciprocal);
    vkmat_value better = first;
    for (int i = 0; i < corrections; i++) {
        vkmat_value remainder = vkmat_ir_fma(b, negated(b, better), d->scaled, scaled);
        better = vkmat_ir_fma(b, remainder, d->reciprocal, better);
    }
    /* An infinity leaves no remainder to speak of, and an unfused Fma may overflow on the way. */
    return vkmat_ir_select(b, is_within(b, better, FLT_MAX, DBL_MAX), better, first);
}

/* With y = size * unit, and unit's larger part 1: x / y = x * conj(unit) / |unit|^2 / size. */
vm_complex vm_complex_divide(vkmat_builder *b, vm_complex x, vm_complex y)
{
    if (!y.imaginary.id) {
        divisor d = divisor_of(b, y.real);
        vkmat_value real = quotient(b, x.real, &d);
        return (vm_complex){real, x.imaginary.id ? quotient(b, x.imaginary, &d) : x.imaginary};
    }
    vkmat_value parts[2] = {magnitude(b, y.real), magnitude(b, y.imaginary)};
    divisor size = divisor_of(b, vkmat_ir_combine(b, VKMAT_RMW_MAXNUMF, parts[0], parts[1]));
    parts[0] = quotient(b, y.real, &size);
    parts[1] = quotient(b, y.imaginary, &size);
    divisor norm =
        divisor_of(b, vkmat_ir_fma(b, parts[0], parts[0], ir_mul(b, parts[1], parts[1])));
    parts[0] = quotient(b, parts[0], &norm);
    parts[1] = quotient(b, negated(b, parts[1]), &norm);
    vm_complex turned = vm_complex_fma(b, x, (vm_complex){parts[0], parts[1]}, (vm_complex){0});
    parts[0] = quotient(b, turned.real, &size);
    return (vm_complex){parts[0], quotient(b, turned.imaginary, &size)};
}
