#version 450
// A 128x128x128 product in 16x16 tiles, as it is usually first written.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
const uint SIZE = 128;
shared float a_tile[16][16], b_tile[16][16];

void main()
{
    uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    uint y = gl_LocalInvocationID.y, x = gl_LocalInvocationID.x;
    float sum = 0;
    for (uint start = 0; start < SIZE; start += 16) {
        a_tile[y][x] = a[row * SIZE + start + x];
        b_tile[y][x] = b[(start + y) * SIZE + column];
        barrier();
        for (uint k = 0; k < 16; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier();
    }
    c[row * SIZE + column] = sum;
}
