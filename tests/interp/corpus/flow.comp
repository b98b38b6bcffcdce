#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

uint first_factor(uint n)
{
    for (uint i = 2; i * i <= n; i++)
        if (n % i == 0)
            return i;
    return n;
}

uint classify(uint n, inout uint calls)
{
    calls++;
    uint result = 0;
    switch (n % 7) {
    case 0: result += 1;
    case 3: result += 10; break;
    case 1: return first_factor(n % 1000);
    default: result = 100;
    case 5: result *= 3;
    }
    return result;
}

void main()
{
    uint n = word(0) % 100 + 1, steps = 0, calls = 0, total = 0;
    while (n != 1) {
        n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        steps++;
    }
    put(steps); put(real(0));
    for (uint i = 0; i < 8; i++) {
        if (word(i) % 3 == 0)
            continue;
        uint j = 0;
        do {
            total += classify(word(i) + j, calls);
            if (total % 11 == 0)
                break;
        } while (++j < i);
        if (i > 2 && classify(total, calls) == 10 || word(i) % 17 == 0)
            break;
    }
    put(total); put(calls);
    // Phis that swap must be read before either is written.
    uint a = word(1), b = word(2);
    for (uint i = 0; i < steps % 5; i++) {
        uint kept = a;
        a = b;
        b = kept;
    }
    put(a); put(b);
    if (a % 2 == 0)
        return;
    put(first_factor(a % 5000));
}
