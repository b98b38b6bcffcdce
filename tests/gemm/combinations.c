#include "gemm/combinations.h"

gemm_case combination(size_t index, bool sparse)
{
    static const gemm_case types[COMBINATIONS] = {
        {.a = VKMAT_F32, .b = VKMAT_F32},
        {.a = VKMAT_F16, .b = VKMAT_F16},
        {.a = VKMAT_F16, .b = VKMAT_F16, .accumulator = VKMAT_F16},
        {.a = VKMAT_BF16, .b = VKMAT_BF16},
        {.a = VKMAT_BF16, .b = VKMAT_BF16, .accumulator = VKMAT_BF16},
        {.a = VKMAT_E4M3, .b = VKMAT_E4M3},
        {.a = VKMAT_E4M3, .b = VKMAT_E5M2},
        {.a = VKMAT_E5M2, .b = VKMAT_E4M3},
        {.a = VKMAT_E5M2, .b = VKMAT_E5M2},
        {.a = VKMAT_I8, .b = VKMAT_I8},
        {.a = VKMAT_I8, .b = VKMAT_U8, .saturate = true, .c = VKMAT_I32},
        {.a = VKMAT_U8, .b = VKMAT_I8},
        {.a = VKMAT_U8, .b = VKMAT_U8, .saturate = true},
        {.a = VKMAT_I4, .b = VKMAT_I4, .saturate = true},
        {.a = VKMAT_I4, .b = VKMAT_U4},
        {.a = VKMAT_U4, .b = VKMAT_I4, .saturate = true},
        {.a = VKMAT_U4, .b = VKMAT_U4},
        {.a = VKMAT_F16, .b = VKMAT_I8, .b_scale = PER_LINE},
        {.a = VKMAT_F16, .b = VKMAT_I4, .b_scale = PER_BLOCK, .scale_block = 32},
        {.a = VKMAT_F16, .b = VKMAT_E4M3, .b_scale = PER_TENSOR},
        {.a = VKMAT_F16, .b = VKMAT_BF16},
        {.a = VKMAT_I4, .b = VKMAT_F32, .a_scale = PER_BLOCK, .scale_block = 16},
        {.a = VKMAT_BF16, .b = VKMAT_F32},
        {.a = VKMAT_I8, .b = VKMAT_I8, .a_scale = PER_LINE, .b_scale = PER_LINE},
        {.a = VKMAT_F64, .b = VKMAT_F64},
    };
    gemm_case c = types[index];
    c.m = 19;
    c.n = 21;
    c.k = 43;
    c.sparse = sparse;
    c.fractions = index % 2 == sparse;
    c.seed = index;
    return c;
}
