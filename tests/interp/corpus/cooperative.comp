#version 450
// needs: cooperativeMatrix tuple:8x8x8
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

#define TILE(type, use) coopmat<type, gl_ScopeSubgroup, 8, 8, gl_MatrixUse##use>
const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;
const int BY_COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;
shared uvec4 staged[64];

void main()
{
    staged[LOCAL] = uvec4(packHalf2x16(real4(0).xy), packHalf2x16(real4(0).zw),
                          packHalf2x16(real4(4).xy), packHalf2x16(real4(4).zw));
    barrier();
    uint corner = (gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID) % 16 * 8 * COLUMNS +
                  gl_WorkGroupID.x * 64;
    TILE(float16_t, A) a;
    TILE(float16_t, B) b;
    TILE(float, Accumulator) c;
    coopMatLoad(a, staged, gl_SubgroupID, 2, BY_ROWS);
    coopMatLoad(b, staged, gl_SubgroupID + 8, 3, BY_COLUMNS);
    coopMatLoad(c, reals, gl_SubgroupID * 8, 64, BY_COLUMNS);
    c = coopMatMulAdd(a, b, c);
    coopMatStore(c, real_results, corner, COLUMNS, BY_ROWS);
    c = -c * 0.5 + c * c;
    for (int i = 0; i < c.length(); i++)
        c[i] = max(c[i], 0.25);
    coopMatStore(c, real_results, corner + 8, COLUMNS, BY_COLUMNS);
    TILE(float16_t, Accumulator) narrow = coopMatMulAdd(a, b, TILE(float16_t, Accumulator)(1));
    coopMatStore(TILE(float, Accumulator)(narrow), real_results, corner + 16, COLUMNS, BY_ROWS);

    TILE(int8_t, A) p;
    TILE(int8_t, B) q;
    coopMatLoad(p, words, gl_SubgroupID * 4, 4, BY_ROWS);
    coopMatLoad(q, words, 512, 8, BY_ROWS);
    coopMatStore(coopMatMulAdd(p, q, TILE(int, Accumulator)(-7)), word_results, corner, COLUMNS, BY_ROWS);
}
