#version 450
// The engine's last pass: squashes the network's outputs into (-1, 1).
layout(local_size_x = 64) in;
layout(binding = 0) buffer Arena { float values[]; };
layout(push_constant) uniform Pass { uint first, count, frame; };

void main()
{
    uint i = gl_GlobalInvocationID.x;
    if (i < count)
        values[first + i] /= 1.0 + abs(values[first + i]);
}
