#include "kernels/ops/combiner.h"

static bool is_signed_extreme(vkmat_rmw kind)
{
    return kind == VKMAT_RMW_MAXS || kind == VKMAT_RMW_MINS;
}

static vkmat_rmw kind_of_terms(vkmat_rmw kind)
{
    if (kind == VKMAT_RMW_MAXIMUMF || kind == VKMAT_RMW_MAXNUMF || kind == VKMAT_RMW_MAXS)
        return VKMAT_RMW_MAXU;
    if (kind == VKMAT_RMW_MINIMUMF || kind == VKMAT_RMW_MINNUMF || kind == VKMAT_RMW_MINS)
        return VKMAT_RMW_MINU;
    return kind;
}

vm_bits vm_term_of(vkmat_builder *b, vkmat_rmw kind, vkmat_type type, vm_bits element)
{
    if (vm_rmw_rounds(kind))
        return (vm_bits){.low = vm_bits_decode(b, type, element)};
    if (!vkmat_type_is_float(type))
        return is_signed_extreme(kind) ? vm_bits_xor(b, element, vm_sign_bit(type)) : element;
    /* NaN takes the end of the order at which it wins or loses. Both ends turn back into NaN. */
    bool at_top = kind == VKMAT_RMW_MAXIMUMF || kind == VKMAT_RMW_MINNUMF;
    vm_bits end = vm_bits_constant(b, type, at_top ? vm_all_bits(type) : 0);
    vkmat_value is_nan = vm_bits_is_nan(b, type, element);
    return vm_bits_select(b, is_nan, end, vm_bits_to_order(b, type, element));
}

vm_bits vm_terms_combine(vkmat_builder *b, vkmat_rmw kind, vm_bits x, vm_bits y)
{
    if (vm_rmw_rounds(kind))
        return (vm_bits){.low = vkmat_ir_combine(b, kind, x.low, y.low)};
    return vm_bits_combine(b, kind_of_terms(kind), x, y);
}

vm_bits vm_term_element(vkmat_builder *b, vkmat_rmw kind, vkmat_type type, vm_bits term)
{
    if (vm_rmw_rounds(kind))
        return vm_bits_encode(b, type, term.low);
    if (vkmat_type_is_float(type))
        return vm_bits_from_order(b, type, term);
    return is_signed_extreme(kind) ? vm_bits_xor(b, term, vm_sign_bit(type))
                                   : vm_bits_and(b, term, vm_all_bits(type));
}

static vm_bits each_word(vkmat_builder *b, vkmat_value (*make)(vkmat_builder *, vkmat_value),
                         vm_bits x)
{
    vm_bits made = {.low = make(b, x.low)};
    if (x.high.id)
        made.high = make(b, x.high);
    return made;
}

vm_bits vm_term_variable(vkmat_builder *b, vm_bits initial)
{
    return each_word(b, vkmat_ir_variable, initial);
}

vm_bits vm_term_load(vkmat_builder *b, vm_bits variable)
{
    return each_word(b, vkmat_ir_load, variable);
}

void vm_term_store(vkmat_builder *b, vm_bits variable, vm_bits term)
{
    vkmat_ir_store(b, variable.low, term.low);
    if (variable.high.id)
        vkmat_ir_store(b, variable.high, term.high);
}
