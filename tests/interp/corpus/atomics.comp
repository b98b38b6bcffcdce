#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// The last columns are shared by all invocations.
#define TOTAL(i) word_results[COLUMNS - 1 - (i)]

void main()
{
    atomicAdd(TOTAL(0), word(0)); atomicMax(TOTAL(1), word(1)); atomicOr(TOTAL(2), 1u << (ID % 29));
    atomicXor(TOTAL(3), word(2)); atomicAnd(TOTAL(4), word(3)); atomicMin(TOTAL(5), word(4));
    atomicExchange(word_results[ID * COLUMNS], word(5));
    put(real(0));
    uint seen = 0, expected;
    do {
        expected = seen;
        seen = atomicCompSwap(TOTAL(6), expected, floatBitsToUint(uintBitsToFloat(seen) + real(0)));
    } while (seen != expected);
}
