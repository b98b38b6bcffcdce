#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

struct Entry { vec3 position; bool marked; };
shared Entry entries[64];
shared float sums[64];
shared uint bins[8], tile[8][9], lowest, flags;
shared int highest;

void main()
{
    entries[LOCAL] = Entry(real3(0), word(0) % 2 == 0);
    sums[LOCAL] = real(3);
    tile[LOCAL / 8][LOCAL % 8] = word(1);
    if (LOCAL < 8)
        bins[LOCAL] = 0;
    if (LOCAL == 0) {
        lowest = ~0u;
        highest = -1 << 31;
        flags = 0;
    }
    barrier();
    Entry other = entries[63 - LOCAL];
    put(other.position); put(other.marked); put(tile[LOCAL % 8][LOCAL / 8]);
    atomicAdd(bins[word(2) % 8], 1); atomicMin(lowest, word(3)); atomicMax(highest, int(word(4)));
    atomicXor(flags, word(5));
    for (uint reach = 32; reach > 0; reach /= 2) {
        if (LOCAL < reach)
            sums[LOCAL] += sums[LOCAL + reach];
        barrier();
    }
    put(sums[0]); put(bins[LOCAL % 8]); put(lowest); put(highest); put(flags);
}
