#version 450
// needs: VK_SUBGROUP_FEATURE_SHUFFLE_BIT VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT VK_SUBGROUP_FEATURE_CLUSTERED_BIT VK_SUBGROUP_FEATURE_QUAD_BIT shaderSubgroupRotate
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void main()
{
    uint a = word(0), lane = gl_SubgroupInvocationID;
    put(subgroupShuffle(real3(0), word(1) % gl_SubgroupSize)); put(subgroupShuffleXor(a, 3));
    uint up = subgroupShuffleUp(a, 1), down = subgroupShuffleDown(a, 2);
    put(lane >= 1 ? up : 0); put(lane + 2 < gl_SubgroupSize ? down : 0);
    put(subgroupClusteredAdd(a, 2)); put(subgroupClusteredMax(real(0), 4));
    put(subgroupQuadBroadcast(a, 2)); put(subgroupQuadSwapHorizontal(a));
    put(subgroupQuadSwapVertical(a)); put(subgroupQuadSwapDiagonal(a));
    put(subgroupRotate(a, 3));
}
