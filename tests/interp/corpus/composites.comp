#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(constant_id = 0) const uint COUNT = 3;
const uint TWICE = COUNT * 2 + (COUNT > 2 ? 1 : 0);
const uint PRIMES[5] = uint[](2, 3, 5, 7, 11);

struct Item { uint key; vec2 parts[2]; };
struct Stored { vec2 pair; float rest[2]; };
layout(binding = 0) readonly buffer Records { Stored head; Stored records[]; };
Item kept = Item(9, vec2[](vec2(1, 2), vec2(3, 4)));

void exchange(inout Item a, inout Item b)
{
    Item was = a;
    a = b;
    b = was;
}

void main()
{
    Item items[TWICE];
    for (uint i = 0; i < TWICE; i++)
        items[i] = Item(word(i) % 100, vec2[](real3(i).xy, real3(i).zy));
    for (uint i = 1; i < TWICE; i++)
        for (uint j = i; j > 0 && items[j - 1].key > items[j].key; j--)
            exchange(items[j - 1], items[j]);
    exchange(kept, items[word(9) % COUNT]);
    for (uint i = 0; i < TWICE; i++) {
        put(items[i].key); put(items[i].parts[i % 2]);
    }
    put(kept.parts[1][word(10) % 2]); put(PRIMES[word(11) % 5]);
    // A store at a computed index, between accesses at known ones.
    uint cells[2] = uint[](1, 2);
    cells[word(12) % 2] = 3;
    put(cells[0]);
    cells[1] = 4;
    uint seen = cells[word(13) % 2];
    cells[1] = 5;
    put(seen + cells[1]);
    Stored record = records[word(14) % 1000];
    put(record.pair + head.pair); put(record.rest[1]); put(records.length());
    put(gl_NumWorkGroups.xy); put(gl_WorkGroupID.x); put(gl_LocalInvocationIndex);
}
