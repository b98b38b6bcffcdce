#version 450
// needs: bufferDeviceAddress
// arguments: --in source=random:4096:f32
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Vectors { vec4 at[]; };
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Scalars { float at[]; };
layout(push_constant) uniform Push { Vectors source; };

Scalars moved(uint bytes)
{
    uvec2 address = uvec2(source);
    uint carry;
    address.x = uaddCarry(address.x, bytes, carry);
    return Scalars(uvec2(address.x, address.y + carry));
}

void main()
{
    put(source.at[ID * 3] + real(0)); put(source.at[word(0) % 1024].z);
    Scalars chosen = moved(word(1) % 2 == 0 ? 4 * ID : 4096);
    put(chosen.at[5]); put(word(2));
}
