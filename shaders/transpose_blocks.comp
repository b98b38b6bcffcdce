#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// A transpose for software drivers, on which shared memory and barriers are slow. The source is
// dense along axis 0 and the target along axis 1; extra[0] is the target's stride along axis 0, and
// extra[1] the source's along axis 1. A workgroup takes one tile, and an invocation turns a square
// block of it in registers. The extents are whole blocks.

#define OPERANDS 2
#include "walk.glsl"
#include "elements.glsl"

const uint SIDE = 64;
const uint BLOCK = 128 / BITS;
const uint PER_CACHE_LINE = 512 / BITS;

// With runs of two 32-bit elements, a bit for each row of a block that starts at an odd element: the
// target's four rows, then the source's.
layout(constant_id = 5) const uint ODD_ROWS = 0;

// A row of a block moves in runs, and what lies outside them by words.
uvec4 load_row(uint element, uint row)
{
    if (RUN == BLOCK)
        return load_run(element);
    if (BITS * RUN == 32)
        return uvec4(source_words[element], source_words[element + 1], source_words[element + 2],
                     source_words[element + 3]);
    if ((ODD_ROWS >> 4 + row & 1) != 0)
        return uvec4(source_words[element], load_run(element + 1).xy, source_words[element + 3]);
    return uvec4(load_run(element).xy, load_run(element + RUN).xy);
}

void store_row(uint element, uint row, uvec4 words)
{
    if (RUN == BLOCK) {
        store_run(element, words);
    } else if (BITS * RUN == 32) {
        [[unroll]] for (uint i = 0; i < 4; i++)
            target_words[element + i] = words[i];
    } else if ((ODD_ROWS >> row & 1) != 0) {
        target_words[element] = words.x;
        store_run(element + 1, words.yzyz);
        target_words[element + 3] = words.w;
    } else {
        store_run(element, words);
        store_run(element + RUN, words.zwzw);
    }
}

void turn_block(uint target, uint source)
{
    uvec4 rows[BLOCK];
    [[unroll]] for (uint y = 0; y < BLOCK; y++)
        rows[y] = load_row(source + y * walk.extra[1], y);
    [[unroll]] for (uint x = 0; x < BLOCK; x++) {
        uvec4 column = uvec4(0);
        [[unroll]] for (uint y = 0; y < BLOCK; y++) {
            uint element = rows[y][x * BITS / 32] >> place_in_word(x) & ELEMENT_MASK;
            column[y * BITS / 32] |= element << place_in_word(y);
            if (BITS == 64)
                column[(2 * y + 1) % 4] = rows[y][(2 * x + 1) % 4];
        }
        store_row(target + x * walk.extra[0], x, column);
    }
}

// Reads a word of each of the tile's cache lines. In these tight loops the processor waits for many
// lines at once, whereas among the long instruction sequences above it waits for each in turn.
uint fetch_lines(uvec2 origin, uvec2 size)
{
    uint seen = 0;
    for (uint y = gl_LocalInvocationID.x; y < size.y; y += gl_WorkGroupSize.x)
        [[unroll]] for (uint x = 0; x <= SIDE; x += PER_CACHE_LINE)
            seen |= source_words[word_of(origin.y + y * walk.extra[1] + min(x, size.x - 1))];
    for (uint x = gl_LocalInvocationID.x; x < size.x; x += gl_WorkGroupSize.x)
        [[unroll]] for (uint y = 0; y <= SIDE; y += PER_CACHE_LINE)
            seen |= target_words[word_of(origin.x + x * walk.extra[0] + min(y, size.y - 1))];
    return seen;
}

void main()
{
    Place place = locate(gl_WorkGroupID.x);
    uvec2 size = min(uvec2(walk.extent[0], walk.extent[1]) - place.index * SIDE, uvec2(SIDE));
    // The span is 1, so this adds nothing, but a compiler cannot know that and drop the reads.
    uvec2 origin = place.offset + (fetch_lines(place.offset, size) & walk.span - 1);
    const uint ACROSS = SIDE / BLOCK;
    for (uint i = gl_LocalInvocationID.x; i < size.x / BLOCK * ACROSS; i += gl_WorkGroupSize.x) {
        uint x = i / ACROSS * BLOCK;
        uint y = i % ACROSS * BLOCK;
        if (y < size.y)
            turn_block(origin.x + x * walk.extra[0] + y, origin.y + y * walk.extra[1] + x);
    }
}
