#version 450
// needs: VK_SUBGROUP_FEATURE_ARITHMETIC_BIT VK_SUBGROUP_FEATURE_BALLOT_BIT VK_SUBGROUP_FEATURE_VOTE_BIT
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void main()
{
    uint a = word(0);
    float x = real(0);
    put(gl_SubgroupSize); put(gl_SubgroupInvocationID); put(gl_SubgroupID); put(gl_NumSubgroups);
    put(subgroupAdd(a)); put(subgroupMul(a | 1)); put(subgroupMin(a)); put(subgroupMax(int(a)));
    put(subgroupAnd(a)); put(subgroupOr(a)); put(subgroupXor(a)); put(subgroupXor(x < 0));
    put(subgroupInclusiveAdd(a)); put(subgroupExclusiveMin(int(a))); put(subgroupExclusiveAnd(a));
    put(subgroupAdd(real3(0))); put(subgroupMul(1 + x / 8)); put(subgroupMax(x));
    put(subgroupExclusiveAdd(x)); put(subgroupInclusiveMin(x)); put(subgroupBroadcast(x, 1));
    put(subgroupAll(x < 0.9)); put(subgroupAny(x > 0.9)); put(subgroupAllEqual(a % 9 > 0));
    uvec4 votes = subgroupBallot(x < 0 || gl_SubgroupInvocationID == 2);
    put(votes.xy); put(subgroupBallotBitCount(votes)); put(subgroupBallotInclusiveBitCount(votes));
    put(subgroupBallotExclusiveBitCount(votes)); put(subgroupBallotBitExtract(votes, a % 4));
    put(subgroupBallotFindLSB(votes)); put(subgroupBallotFindMSB(votes));
    put(subgroupInverseBallot(votes)); put(gl_SubgroupLtMask.x); put(gl_SubgroupGeMask.x & 15);
    // Only the lanes on each side take part, and all of them again afterwards.
    if (a % 3 == 0) {
        put(subgroupAdd(a)); put(subgroupElect());
    } else {
        put(subgroupBroadcastFirst(a)); put(subgroupExclusiveAdd(1u));
    }
    uint company = 0;
    for (uint i = 0; i < a % 4; i++)
        company += subgroupAdd(1u);
    put(company); put(subgroupAdd(1u));
}
