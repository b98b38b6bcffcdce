#version 450
// needs: shaderFloat64 shaderInt64
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void put(uint64_t x) { put(unpack32(x)); }

void main()
{
    uint64_t a = pack64(uvec2(word(0), word(1))), b = pack64(uvec2(word(2), word(3)));
    int64_t s = int64_t(a);
    put(a + b); put(a * b); put(a / (b >> 40 | 1)); put(a % (b >> 20 | 1)); put(a << word(4) % 64);
    put(uint64_t(s >> 37)); put(uint64_t(s / 1000)); put(uint64_t(min(s, int64_t(b))));
    put(uint64_t(int64_t(int(word(5))))); put(s < int64_t(b)); put(float(a)); put(float(s));
    double x = real(0), y = real(1);
    // What is left after the leading 24 bits shows whether the arithmetic was in doubles.
    double product = x * y;
    put(float((product - double(real(0) * real(1))) * 1e6)); put(float(x / (y + 3)));
    put(float(sqrt(x * x + 1))); put(float(floor(x * 1e10))); put(uint64_t(int64_t(x * 1e15)));
    put(unpackDouble2x32(x)); put(float(packDouble2x32(uvec2(word(6), 0x3FF12345))));
    put(float((dmat2(x, y, 1, 2) * dvec2(y, x)).y)); put(float(double(s)));
    switch (uint(a % 3)) {
    case 0: put(1u); break;
    default: put(2u);
    }
}
