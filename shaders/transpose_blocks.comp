#version 450
#extension GL_GOOGLE_include_directive : require
// What transpose_tiles.comp does, for drivers on which shared memory and barriers are slow. An
// invocation turns a square of 32-bit elements in registers. The grid holds only whole squares.

#define OPERANDS 2
#include "walk.glsl"
#include "elements.glsl"

const uint SIDE = 16;

void turn_4x4(uint target, uint source)
{
    uvec4 a = load_run(source);
    uvec4 b = load_run(source + walk.extra[0]);
    uvec4 c = load_run(source + 2 * walk.extra[0]);
    uvec4 d = load_run(source + 3 * walk.extra[0]);
    for (uint i = 0; i < 4; i++)
        store_run(target + i * walk.extra[1], uvec4(a[i], b[i], c[i], d[i]));
}

void main()
{
    uint end = end_point();
    for (uint point = first_point() + gl_LocalInvocationID.x; point < end;
         point += gl_WorkGroupSize.x) {
        Place place = locate(point);
        turn_4x4(place.offset.x, place.offset.y);
    }
}
