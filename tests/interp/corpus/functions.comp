#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

void main()
{
    float x = real(0), y = real(1), z = real(2), positive = abs(x) * 10 + 0.01, whole;
    int exponent;
    put(x + y); put(x - y); put(x * y); put(x / (y + 2)); put(-x); put(fma(x, y, z));
    put(mod(x * 10, 3)); put(abs(x)); put(sign(x)); put(floor(x * 9)); put(ceil(x * 9));
    put(trunc(x * 9)); put(round(x * 9)); put(roundEven(x * 9)); put(fract(x * 9));
    put(radians(x)); put(degrees(x)); put(sin(3 * x)); put(cos(3 * x)); put(tan(x));
    put(asin(x)); put(acos(x)); put(atan(5 * x)); put(atan(x, y));
    put(sinh(3 * x)); put(cosh(3 * x)); put(tanh(3 * x));
    put(asinh(3 * x)); put(acosh(1 + positive)); put(atanh(0.9 * x));
    put(pow(positive, y)); put(exp(3 * x)); put(exp2(4 * x)); put(log(positive));
    put(log2(positive)); put(sqrt(positive)); put(inversesqrt(positive));
    put(min(x, y)); put(max(x, y)); put(clamp(x, -0.5, 0.25)); put(mix(x, y, z));
    put(step(x, y)); put(smoothstep(-0.5, 0.5, x));
    put(modf(x * 9, whole)); put(whole); put(frexp(x, exponent)); put(exponent);
    put(ldexp(x, int(word(0) % 9) - 4));
    put(x < y); put(x <= y); put(x > y); put(x >= y); put(x == y); put(x != y);
    put(isnan(uintBitsToFloat(word(0) | 0x7F000000u))); put(isinf(x));
    put(floatBitsToUint(x * y + z));
}
