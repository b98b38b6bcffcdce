/* Holding a device to IEEE arithmetic, as far as it can promise it. */
#include "spirv/builder/ir.h"

static const vkmat_type widths[] = {VKMAT_F16, VKMAT_F32, VKMAT_F64};

static const struct {
    SpvExecutionMode mode;
    SpvCapability capability;
    vm_feature by_width[VM_COUNT(widths)];
} promises[] = {
    [VM_IR_KEEPS_SPECIALS] = {SpvExecutionModeSignedZeroInfNanPreserve,
                              SpvCapabilitySignedZeroInfNanPreserve,
                              {VM_shaderSignedZeroInfNanPreserveFloat16,
                               VM_shaderSignedZeroInfNanPreserveFloat32,
                               VM_shaderSignedZeroInfNanPreserveFloat64}},
    [VM_IR_KEEPS_DENORMALS] = {SpvExecutionModeDenormPreserve,
                               SpvCapabilityDenormPreserve,
                               {VM_shaderDenormPreserveFloat16, VM_shaderDenormPreserveFloat32,
                                VM_shaderDenormPreserveFloat64}},
    [VM_IR_ROUNDS_TO_EVEN] = {SpvExecutionModeRoundingModeRTE,
                              SpvCapabilityRoundingModeRTE,
                              {VM_shaderRoundingModeRTEFloat16, VM_shaderRoundingModeRTEFloat32,
                               VM_shaderRoundingModeRTEFloat64}},
};

bool vm_ir_promises(const vkmat_builder *b, vm_ir_promise promise, vkmat_type element)
{
    /* OpenCL leaves only denormals optional. */
    if (b->opencl)
        return promise != VM_IR_KEEPS_DENORMALS;
    return b->has[VM_VK_KHR_shader_float_controls] &&
           b->has[promises[promise].by_width[vkmat_type_bits(element) / 32]];
}

/* FPFastMathDefault takes ids, which execution modes can from SPIR-V 1.2. */
static bool has_controls2(const vkmat_builder *b)
{
    return b->has[VM_shaderFloatControls2] && b->version >= VKMAT_SPIRV(1, 2);
}

static bool has_all(uint32_t flags, uint32_t wanted)
{
    return (flags & wanted) == wanted;
}

static uint32_t mode_mask(const vkmat_builder *b, vkmat_type element, uint32_t flags)
{
    if (!vm_ir_promises(b, VM_IR_KEEPS_SPECIALS, element))
        flags |= VKMAT_FASTMATH_NNAN | VKMAT_FASTMATH_NINF | VKMAT_FASTMATH_NSZ;
    uint32_t mask = (flags & VKMAT_FASTMATH_NNAN ? SpvFPFastMathModeNotNaNMask : 0) |
                    (flags & VKMAT_FASTMATH_NINF ? SpvFPFastMathModeNotInfMask : 0) |
                    (flags & VKMAT_FASTMATH_NSZ ? SpvFPFastMathModeNSZMask : 0) |
                    (flags & VKMAT_FASTMATH_ARCP ? SpvFPFastMathModeAllowRecipMask : 0);
    if (b->opencl)
        return mask | (flags == VKMAT_FASTMATH_FAST ? SpvFPFastMathModeFastMask : 0);
    uint32_t transform = VKMAT_FASTMATH_REASSOC | VKMAT_FASTMATH_CONTRACT | VKMAT_FASTMATH_AFN;
    return mask | (flags & VKMAT_FASTMATH_CONTRACT ? SpvFPFastMathModeAllowContractMask : 0) |
           (flags & VKMAT_FASTMATH_REASSOC ? SpvFPFastMathModeAllowReassocMask : 0) |
           (has_all(flags, transform) ? SpvFPFastMathModeAllowTransformMask : 0);
}

void vm_ir_limit_liberties(vkmat_builder *b, vkmat_value result, uint32_t fastmath)
{
    uint32_t id = vm_ir_id(b, result);
    if (b->opencl || has_controls2(b)) {
        uint32_t mask = fastmath ? mode_mask(b, vm_ir_element(b, result), fastmath) : 0;
        if (mask)
            vm_ir_decorate(b, VM_WORDS(id, SpvDecorationFPFastMathMode, mask));
    } else if (!has_all(fastmath, VKMAT_FASTMATH_REASSOC | VKMAT_FASTMATH_CONTRACT)) {
        /* One decoration forbids both liberties, so it stays unless both are given. */
        vm_ir_decorate(b, VM_WORDS(id, SpvDecorationNoContraction));
    }
}

void vkmat_ir_set_fastmath(vkmat_builder *b, uint32_t flags)
{
    if (flags & ~(uint32_t)VKMAT_FASTMATH_FAST)
        vm_ir_invalid(b, "set_fastmath: 0x%x holds an unknown flag", flags);
    else if (b)
        b->fastmath = flags;
}

static void add_fast_math_default(vkmat_builder *b, vm_ir_words *modes, uint32_t main,
                                  vkmat_type element)
{
    vm_ir_need(b, SpvCapabilityFloatControls2);
    uint32_t type = vm_ir_type_id(b, vkmat_ir_scalar(element));
    uint32_t mask = vm_ir_literal(b, mode_mask(b, element, 0));
    vm_ir_append(b, modes,
                 VM_WORDS(5U << SpvWordCountShift | SpvOpExecutionModeId, main,
                          SpvExecutionModeFPFastMathDefault, type, mask));
}

vm_ir_words vm_ir_float_modes(vkmat_builder *b, uint32_t main)
{
    vm_ir_words modes = {0};
    if (b->opencl)
        vm_ir_append(b, &modes,
                     VM_WORDS(3U << SpvWordCountShift | SpvOpExecutionMode, main,
                              SpvExecutionModeContractionOff));
    if (b->opencl || !(b->declared[VKMAT_F16] || b->declared[VKMAT_F32] || b->declared[VKMAT_F64]))
        return modes;
    for (size_t w = 0; w < VM_COUNT(widths); w++) {
        if (has_controls2(b) && b->declared[widths[w]])
            add_fast_math_default(b, &modes, main, widths[w]);
        /* Unused widths too: some devices cannot set one width apart from another. */
        for (size_t p = 0; p < VM_COUNT(promises); p++) {
            bool superseded = p == VM_IR_KEEPS_SPECIALS && has_controls2(b);
            if (superseded || !vm_ir_promises(b, (vm_ir_promise)p, widths[w]))
                continue;
            vm_ir_need(b, promises[p].capability);
            vm_ir_append(b, &modes,
                         VM_WORDS(4U << SpvWordCountShift | SpvOpExecutionMode, main,
                                  promises[p].mode, vkmat_type_bits(widths[w])));
        }
    }
    return modes;
}
