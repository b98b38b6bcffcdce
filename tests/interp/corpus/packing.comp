#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void main()
{
    vec4 v = real4(0) * 1.25;
    put(packSnorm4x8(real4(0))); put(packUnorm4x8(real4(4)));
    put(unpackSnorm2x16(packSnorm2x16(v.xy))); put(unpackUnorm2x16(packUnorm2x16(v.zw)));
    put(unpackHalf2x16(packHalf2x16(v.xy)));
    put(unpackSnorm4x8(word(0))); put(unpackUnorm4x8(word(1)));
    put(unpackHalf2x16(word(2) & 0xBFFFBFFFu));
}
