#version 450
// needs: shaderFloat16 shaderInt8 shaderInt16 storageBuffer8BitAccess storageBuffer16BitAccess
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(binding = 1) readonly buffer Bytes { i8vec4 bytes[]; };
layout(binding = 1) readonly buffer Shorts { uint16_t shorts[]; };
shared uint8_t neighbours[64];

void main()
{
    f16vec2 h = f16vec2(real(0), real(1));
    put(float(h.x * h.y + h.x)); put(float(dot(h, h))); put(float(h.x / (h.y + 2.0hf)));
    put(float(exp(h.x))); put(float(sqrt(abs(h.y)))); put(float(fma(h.x, h.y, h.y)));
    put(vec2(unpackFloat2x16(word(0) & 0xBFFFBFFFu))); put(float(float16_t(int16_t(word(1)))));
    i8vec4 b = bytes[ID] + unpack8(int(word(2)));
    uint16_t s = shorts[ID * 3] + uint16_t(word(3));
    put(pack32(b * b.yzwx)); put(int(b.x >> 2)); put(int(max(b.y, b.z))); put(b.x < b.w);
    put(int(b.x / int8_t(3))); put(uint(s * s)); put(uint(s >> 3)); put(int(int16_t(s)));
    put(uint(uint8_t(s))); put(pack32(u16vec2(s, ~s))); put(float(b.z));
    neighbours[LOCAL] = uint8_t(s);
    barrier();
    put(uint(neighbours[LOCAL ^ 1]));
}
