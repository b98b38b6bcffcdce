/* Short names for the builder calls that generators make on every line. */
#ifndef VM_KERNELS_EMIT_H
#define VM_KERNELS_EMIT_H

#include <vkmat/builder.h>

static inline vkmat_value ir_u32(vkmat_builder *b, uint32_t value)
{
    return vkmat_ir_u32(b, value);
}

#define VM_BINARY(name, op)                                                                        \
    static inline vkmat_value ir_##name(vkmat_builder *b, vkmat_value x, vkmat_value y)            \
    {                                                                                              \
        return vkmat_ir_binary(b, op, x, y);                                                       \
    }                                                                                              \
    static inline vkmat_value ir_##name##_u32(vkmat_builder *b, vkmat_value x, uint32_t y)         \
    {                                                                                              \
        return vkmat_ir_binary(b, op, x, vkmat_ir_u32(b, y));                                      \
    }
VM_BINARY(add, VKMAT_IR_ADD)
VM_BINARY(sub, VKMAT_IR_SUB)
VM_BINARY(mul, VKMAT_IR_MUL)
VM_BINARY(div, VKMAT_IR_DIVU)
VM_BINARY(rem, VKMAT_IR_REMU)
VM_BINARY(and, VKMAT_IR_AND)
VM_BINARY(or, VKMAT_IR_OR)
VM_BINARY(xor, VKMAT_IR_XOR)
VM_BINARY(shl, VKMAT_IR_SHL)
VM_BINARY(shr, VKMAT_IR_SHRU)
#undef VM_BINARY

/* Comparisons and minima of unsigned integers. */
static inline vkmat_value ir_less(vkmat_builder *b, vkmat_value x, vkmat_value y)
{
    return vkmat_ir_cmpi(b, VKMAT_CMPI_ULT, x, y);
}

static inline vkmat_value ir_at_least(vkmat_builder *b, vkmat_value x, vkmat_value y)
{
    return vkmat_ir_cmpi(b, VKMAT_CMPI_UGE, x, y);
}

static inline vkmat_value ir_equals_u32(vkmat_builder *b, vkmat_value x, uint32_t y)
{
    return vkmat_ir_cmpi(b, VKMAT_CMPI_EQ, x, ir_u32(b, y));
}

static inline vkmat_value ir_min(vkmat_builder *b, vkmat_value x, vkmat_value y)
{
    return vkmat_ir_combine(b, VKMAT_RMW_MINU, x, y);
}

static inline vkmat_value ir_push_u32(vkmat_builder *b, const char *name)
{
    return vkmat_ir_push(b, name, vkmat_ir_scalar(VKMAT_U32));
}

static inline vkmat_value ir_zero(vkmat_builder *b, vkmat_ir_type type)
{
    return vkmat_type_is_float(type.element) ? vkmat_ir_float(b, type, 0)
                                             : vkmat_ir_int(b, type, 0);
}

static inline vkmat_value ir_read(vkmat_builder *b, vkmat_value array, vkmat_value index)
{
    return vkmat_ir_load(b, vkmat_ir_at(b, array, index));
}

static inline void ir_write(vkmat_builder *b, vkmat_value array, vkmat_value index,
                            vkmat_value value)
{
    vkmat_ir_store(b, vkmat_ir_at(b, array, index), value);
}

static inline vkmat_value ir_convert(vkmat_builder *b, vkmat_value x, vkmat_type to)
{
    return vkmat_ir_cast(b, x, to, VKMAT_ROUND_TO_NEAREST_EVEN);
}

/* Finishes and destroys the builder. */
static inline vkmat_status ir_finish(vkmat_builder *b, vkmat_module **module)
{
    vkmat_status status = vkmat_builder_finish(b, module);
    vkmat_builder_destroy(b);
    return status;
}

#endif
