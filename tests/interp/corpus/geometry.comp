#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void main()
{
    vec3 a = real3(0), b = real3(3), n = normalize(real3(6));
    put(dot(a, b)); put(length(a)); put(distance(a, b)); put(cross(a, b)); put(n);
    put(faceforward(a, b, n)); put(reflect(a, n)); put(refract(normalize(a), n, 1.3));
    put(a * b.zxy + 2 * n); put(mix(a, b, greaterThan(a, n)));
    vec4 v = real4(9);
    v[word(0) % 4] = 7;
    put(v); put((v * 2)[word(1) % 4]); put(v.wzyx.xz); put(word(0));
}
