#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void main()
{
    uint a = word(0), b = word(1), small = word(2) % 31 + 1, carry, high, low;
    int s = int(a), t = int(b), signed_high, signed_low;
    put(a + b); put(a - b); put(a * b); put(a / small); put(a % small); put(-s);
    put(s / int(small)); put(s / -int(small + 1)); put(abs(s >> 1) % int(small));
    put(a & b); put(a | b); put(a ^ b); put(~a);
    put(a << small); put(a >> small); put(s >> small);
    put(a < b); put(a <= a); put(a > b); put(a >= b); put(a == b); put(a != b);
    put(s < t); put(s <= t); put(s > t); put(s >= s);
    put(min(a, b)); put(max(a, b)); put(min(s, t)); put(max(s, t));
    put(clamp(a, 1u << 30, 3u << 30)); put(clamp(s, -(1 << 30), 1 << 29)); put(sign(s >> 30));
    put(bitCount(a)); put(bitfieldReverse(a));
    put(findLSB(a << small)); put(findMSB(a >> small)); put(findMSB(s >> small));
    int offset = int(word(3) % (33 - small));
    put(bitfieldExtract(a, offset, int(small))); put(bitfieldExtract(s, offset, int(small)));
    put(bitfieldInsert(a, b, offset, int(small))); put(bitfieldExtract(a, 0, 32));
    put(uaddCarry(a, b, carry)); put(carry); put(usubBorrow(a, b, carry)); put(carry);
    umulExtended(a, b, high, low); put(high); put(low);
    imulExtended(s, t, signed_high, signed_low); put(signed_high); put(signed_low);
    bvec3 order = lessThan(uvec3(a, b, word(4)), uvec3(word(5), word(6), word(7)));
    put(any(order)); put(all(order)); put(order.x ^^ order.y); put(not(order).z == order.x);
    put(float(a)); put(float(s)); put(int(real(0) * 1000)); put(uint(abs(real(1)) * 1000));
}
