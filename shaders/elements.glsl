// The operands as units of 4, 8 and 16 bytes. Narrower elements are parts of a word.

const uint PER_WORD = BITS < 32 ? 32 / BITS : 1;
const uint ELEMENT_MASK = BITS < 32 ? (1u << (BITS & 31)) - 1 : 0xFFFFFFFFu;

layout(binding = 0) buffer TargetWords { uint target_words[]; };
layout(binding = 0) writeonly buffer TargetPairs { uvec2 target_pairs[]; };
layout(binding = 0) writeonly buffer TargetQuads { uvec4 target_quads[]; };

uint place_in_word(uint element)
{
    return element % PER_WORD * BITS;
}

// Sets the bits under `mask`. Other invocations may be setting the word's other bits.
void store_masked(uint element, uint mask, uint bits)
{
    if (BITS >= 32 || mask == 0xFFFFFFFFu) {
        target_words[element / PER_WORD] = bits;
    } else if (mask != 0) {
        atomicAnd(target_words[element / PER_WORD], ~mask);
        atomicOr(target_words[element / PER_WORD], bits);
    }
}

// RUN elements that make one, two or four words.
void store_run(uint element, uvec4 words)
{
    if (BITS * RUN == 128)
        target_quads[element / RUN] = words;
    else if (BITS * RUN == 64)
        target_pairs[element / RUN] = words.xy;
    else
        target_words[element / RUN] = words.x;
}

#if OPERANDS == 2
layout(binding = 1) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 1) readonly buffer SourcePairs { uvec2 source_pairs[]; };
layout(binding = 1) readonly buffer SourceQuads { uvec4 source_quads[]; };

uvec4 load_run(uint element)
{
    if (BITS * RUN == 128)
        return source_quads[element / RUN];
    if (BITS * RUN == 64)
        return source_pairs[element / RUN].xyxy;
    return uvec4(source_words[element / RUN]);
}

// An element of up to 32 bits.
uint load_element(uint element)
{
    return source_words[element / PER_WORD] >> place_in_word(element) & ELEMENT_MASK;
}
#endif
