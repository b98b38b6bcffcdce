#version 450
#extension GL_GOOGLE_include_directive : require
// Fills a strided array with one value. extra[] holds it, repeated to make 64 bits.

#define OPERANDS 1
#include "walk.glsl"
#include "elements.glsl"

uint element_at(Place place, uint step)
{
    return walk.extra[0] & ELEMENT_MASK;
}

#include "rows.glsl"

void main()
{
    uint end = end_point();
    for (uint point = first_point() + gl_LocalInvocationID.x; point < end;
         point += gl_WorkGroupSize.x) {
        Place place = locate(point);
        if (BY_ELEMENTS)
            write_row_word(place);
        else
            store_run(place.offset.x, uvec2(walk.extra[0], walk.extra[1]).xyxy);
    }
}
