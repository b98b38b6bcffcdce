#version 450
// A 40x50 product over 128 terms, with a choice of faults.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) buffer Product { float c[]; };
const uint ROWS = 40, COLUMNS = 50, DEPTH = 128;

float input_value(float x)
{
#ifdef NARROWED
    return unpackHalf2x16(packHalf2x16(vec2(x))).x;
#else
    return x;
#endif
}

void main()
{
    uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x, place = column;
    if (row >= ROWS || column >= COLUMNS)
        return;
    uint terms = DEPTH;
#if defined(DROPPED_TERM)
    terms -= uint(row == 7 && column == 9);
#elif defined(BAD_EDGE_TILE)
    terms -= uint(row >= 32 && column >= 48) * 8;
#elif defined(SWAPPED_TILES)
    place = row < 8 && column < 16 ? column ^ 8 : column;
#elif defined(UNWRITTEN_EDGE)
    if (column >= 48)
        return;
#endif
    float sum = 0;
    for (uint i = 0; i < terms; i++) {
#ifdef REVERSED
        uint k = terms - 1 - i;
#else
        uint k = i;
#endif
        sum += input_value(a[row * DEPTH + k]) * input_value(b[k * COLUMNS + column]);
    }
#ifdef ONE_NAN
    sum = row == 39 && column == 0 ? uintBitsToFloat(0x7FC00000u) : sum;
#endif
    c[row * COLUMNS + place] = sum;
}
