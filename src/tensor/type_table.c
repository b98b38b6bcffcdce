/* The element types. */
#include "tensor/type.h"

const vm_type_info vm_types[VM_TYPE_COUNT] = {
    [VKMAT_F64] = VM_FLOAT_ROW("f64", 64, 11, 52, VM_IEEE_SPECIALS, 0x1p-1022),
    [VKMAT_F32] = VM_FLOAT_ROW("f32", 32, 8, 23, VM_IEEE_SPECIALS, 0x1p-126),
    [VKMAT_F16] = VM_FLOAT_ROW("f16", 16, 5, 10, VM_IEEE_SPECIALS, 0x1p-14),
    [VKMAT_BF16] = VM_FLOAT_ROW("bf16", 16, 8, 7, VM_IEEE_SPECIALS, 0x1p-126),
    [VKMAT_E4M3] = VM_FLOAT_ROW("e4m3", 8, 4, 3, VM_LAST_IS_NAN, 0x1p-6),
    [VKMAT_E5M2] = VM_FLOAT_ROW("e5m2", 8, 5, 2, VM_IEEE_SPECIALS, 0x1p-14),
    [VKMAT_I64] = {"i64", 64, .is_signed = true},
    [VKMAT_U64] = {"u64", 64},
    [VKMAT_I32] = {"i32", 32, .is_signed = true},
    [VKMAT_U32] = {"u32", 32},
    [VKMAT_I16] = {"i16", 16, .is_signed = true},
    [VKMAT_U16] = {"u16", 16},
    [VKMAT_I8] = {"i8", 8, .is_signed = true},
    [VKMAT_U8] = {"u8", 8},
    [VKMAT_I4] = {"i4", 4, .is_signed = true},
    [VKMAT_U4] = {"u4", 4},
    [VKMAT_BOOL] = {"bool", 8},
    [VKMAT_E2M1] = VM_FLOAT_ROW("e2m1", 4, 2, 1, VM_ALL_FINITE, 1),
    [VKMAT_E8M0] = VM_FLOAT_ROW("e8m0", 8, 8, 0, VM_LAST_IS_NAN, 0x1p-127),
    [VKMAT_C64] = {"c64", 64, .is_signed = true, .part = VKMAT_F32},
    [VKMAT_C128] = {"c128", 128, .is_signed = true, .part = VKMAT_F64},
};
