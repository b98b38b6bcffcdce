#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Other views of binding 0, each with a layout of its own.
layout(binding = 0, row_major) readonly buffer ByRows { mat3x2 by_rows[]; };
layout(binding = 0, std140) readonly buffer Padded { mat2x4 padded[]; };
layout(binding = 0) readonly buffer ByColumns { mat4 by_columns[]; };

void put(mat3 m) { put(m[0]); put(m[1]); put(m[2]); }

void main()
{
    mat3 a = mat3(real3(0), real3(3), real3(6)) + mat3(4);
    mat4 b = by_columns[ID] + mat4(5);
    mat3x2 c = by_rows[ID];
    put(a * transpose(a)); put(a * real3(9)); put(real3(9) * a); put(a * real(12));
    put(outerProduct(real3(0), real3(13))); put(matrixCompMult(a, a));
    put(determinant(a)); put(determinant(b)); put(determinant(mat2(a)));
    put(inverse(a)); put(inverse(b)[1]); put(inverse(b)[3]); put(inverse(mat2(a))[0]);
    put((c * a)[2]); put((padded[ID] * c)[1]);
    put(word(0));
    put(by_rows[ID][word(0) % 3]); put(by_rows[ID][1][word(1) % 2]); put(a[word(2) % 3]);
}
