#version 450
// The engine's first pass: makes up the network's inputs.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Arena { float values[]; };
layout(push_constant) uniform Pass { uint first, count, frame; };

void main()
{
    uint i = gl_GlobalInvocationID.x;
    if (i < count)
        values[first + i] = float((i * 7u + frame * 3u) % 17u) / 8.0 - 1.0;
}
