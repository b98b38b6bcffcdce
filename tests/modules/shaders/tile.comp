// One tile of D = A B, with its shape and local size as specialization constants.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(constant_id = 0) const int M = 16;
layout(constant_id = 1) const int N = 16;
layout(constant_id = 2) const int K = 16;
layout(local_size_x = 64, local_size_x_id = 3) in;

layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) writeonly buffer D { float d[]; };

void main()
{
    if (gl_SubgroupID != 0)
        return;
    coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> left;
    coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right;
    coopMatLoad(left, a, 0, K, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(right, b, 0, N, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStore(
        coopMatMulAdd(left, right, coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0)),
        d, 0, N, gl_CooperativeMatrixLayoutRowMajor);
}
