// Transforms points that it reaches by device address.
#version 450
#extension GL_EXT_buffer_reference : require

layout(buffer_reference) readonly buffer Source { vec3 points[]; };
layout(buffer_reference) buffer Sink { float sums[]; };
layout(push_constant) uniform Push { float scale; Source source; Sink sink; };
layout(local_size_x = 1) in;

void main()
{
    uint i = gl_GlobalInvocationID.x;
    sink.sums[i] = scale * dot(source.points[i], vec3(1, 10, 100));
}
