#version 450
#extension GL_GOOGLE_include_directive : require
// Copies between any two strided arrays. extra[0] is the source's stride along a row.

#define OPERANDS 2
#include "walk.glsl"
#include "elements.glsl"

uint element_at(Place place, uint step)
{
    return load_element(place.offset.y + step * walk.extra[0]);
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
            store_run(place.offset.x, load_run(place.offset.y));
    }
}
