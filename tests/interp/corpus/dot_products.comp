#version 450
// needs: shaderIntegerDotProduct shaderInt8 shaderInt16
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void main()
{
    uint a = word(0), b = word(1);
    int near_limit = 0x7FFFF000 * (a % 2 == 0 ? 1 : -1);
    put(dotPacked4x8EXT(a, b)); put(dotPacked4x8EXT(int(a), int(b))); put(dotPacked4x8EXT(int(a), b));
    put(dotPacked4x8AccSatEXT(int(a), int(b), near_limit));
    put(dotPacked4x8AccSatEXT(a, b, 0xFFFF0000u));
    put(dotEXT(unpack8(int(a)), unpack8(int(b)))); put(dotEXT(unpack8(int(a)), unpack8(b)));
    put(dotEXT(unpack16(a & 0x7FFF7FFF), unpack16(b)));
    put(real(0));
}
