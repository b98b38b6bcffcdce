/* Subgroup operations at the sizes that no driver here has, against plain loops. */
#include "interp/shaders.h"

enum { LANES = 200, RESULTS = 8 };

/* The last subgroup is partial at most sizes, and a third of the lanes sit out. */
static const char source[] =
    "#extension GL_KHR_shader_subgroup_ballot : require\n"
    "#extension GL_KHR_shader_subgroup_arithmetic : require\n"
    "layout(local_size_x = 200) in; layout(binding = 0) buffer Out { uint results[][8]; };"
    "void main() { uint t = gl_LocalInvocationID.x; if (t % 3 == 0) return;"
    "uvec4 votes = subgroupBallot(true);"
    "results[t] = uint[](gl_SubgroupID * 1000 + gl_NumSubgroups, subgroupAdd(t),"
    "subgroupExclusiveAdd(t), subgroupBallotBitCount(votes), "
    "subgroupBallotExclusiveBitCount(votes),"
    "subgroupBallotFindLSB(votes), subgroupBallotFindMSB(votes),"
    "uint(subgroupInverseBallot(votes)) + subgroupBallotBitCount(gl_SubgroupGtMask)); }";

static void assert_lane(uint32_t size, uint32_t lane)
{
    uint32_t first = lane / size * size;
    uint32_t expected[RESULTS] = {lane / size * 1000 + (LANES + size - 1) / size};
    for (uint32_t other = first; other < first + size && other < LANES; other++) {
        if (other % 3 == 0)
            continue;
        expected[1] += other;
        expected[2] += other < lane ? other : 0;
        expected[5] = expected[3]++ ? expected[5] : other - first;
        expected[4] += other < lane;
        expected[6] = other - first;
    }
    expected[7] = first + size - lane;
    assert_memory_equal(&buffers[0].words[lane * RESULTS], expected, sizeof expected);
}

static void every_size_from_1_to_128(void **state)
{
    (void)state;
    for (uint32_t size = 1; size <= 128; size *= 2) {
        assert_ok(interpret(compile(source, NULL), (trial){size}));
        for (uint32_t lane = 0; lane < LANES; lane++)
            if (lane % 3)
                assert_lane(size, lane);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_size_from_1_to_128)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
