// C = A B through shared memory, at any size.
#version 450
#include "tiling.glsl"

layout(local_size_x = TILE, local_size_y = TILE) in;
layout(push_constant) uniform Sizes { uint m, n, k; } sizes;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };

shared float tile_a[TILE][TILE];
shared float tile_b[TILE][TILE];

void main()
{
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    float sum = 0;
    for (uint start = 0; start < sizes.k; start += TILE) {
        tile_a[y][x] = inside(row, start + x, sizes.m, sizes.k) ? a[row * sizes.k + start + x] : 0;
        tile_b[y][x] =
            inside(start + y, column, sizes.k, sizes.n) ? b[(start + y) * sizes.n + column] : 0;
        barrier();
        for (uint i = 0; i < TILE; i++)
            sum += tile_a[y][i] * tile_b[i][x];
#ifndef FORGET_BARRIER
        barrier();
#endif
    }
    if (inside(row, column, sizes.m, sizes.n))
        c[row * sizes.n + column] = sum;
}
