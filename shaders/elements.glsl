// The operands as units of 4, 8 and 16 bytes. Narrower elements are parts of a word.

const uint PER_WORD = BITS < 32 ? 32 / BITS : 1;
const uint ELEMENT_MASK = BITS < 32 ? (1u << (BITS & 31)) - 1 : 0xFFFFFFFFu;

// A software driver pays for each component that it loads or stores, whatever its width.
#ifdef WITH_INT64
#define Pair uint64_t
#define Quad u64vec2
#define TO_PAIR(words) packUint2x32(words)
#define FROM_PAIR(pair) unpackUint2x32(pair)
#define TO_QUAD(words) Quad(TO_PAIR(words.xy), TO_PAIR(words.zw))
#define FROM_QUAD(quad) uvec4(FROM_PAIR(quad.x), FROM_PAIR(quad.y))
#else
#define Pair uvec2
#define Quad uvec4
#define TO_PAIR(words) words
#define FROM_PAIR(pair) pair
#define TO_QUAD(words) words
#define FROM_QUAD(quad) quad
#endif

layout(binding = 0) buffer TargetWords { uint target_words[]; };
layout(binding = 0) writeonly buffer TargetPairs { Pair target_pairs[]; };
layout(binding = 0) writeonly buffer TargetQuads { Quad target_quads[]; };

uint word_of(uint element)
{
    return BITS == 64 ? 2 * element : element / PER_WORD;
}

uint place_in_word(uint element)
{
    return element % PER_WORD * BITS;
}

// Sets the bits under `mask`. Other invocations may be setting the word's other bits.
void store_masked(uint element, uint mask, uint bits)
{
    if (BITS >= 32 || mask == 0xFFFFFFFFu) {
        target_words[word_of(element)] = bits;
    } else if (mask != 0) {
        atomicAnd(target_words[word_of(element)], ~mask);
        atomicOr(target_words[word_of(element)], bits);
    }
}

// RUN elements that make one, two or four words.
void store_run(uint element, uvec4 words)
{
    if (BITS * RUN == 128)
        target_quads[element / RUN] = TO_QUAD(words);
    else if (BITS * RUN == 64)
        target_pairs[element / RUN] = TO_PAIR(words.xy);
    else
        target_words[element / RUN] = words.x;
}

#if OPERANDS == 2
layout(binding = 1) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 1) readonly buffer SourcePairs { Pair source_pairs[]; };
layout(binding = 1) readonly buffer SourceQuads { Quad source_quads[]; };

uvec4 load_run(uint element)
{
    if (BITS * RUN == 128) {
        Quad quad = source_quads[element / RUN];
        return FROM_QUAD(quad);
    }
    if (BITS * RUN == 64)
        return FROM_PAIR(source_pairs[element / RUN]).xyxy;
    return uvec4(source_words[element / RUN]);
}

// An element of up to 32 bits.
uint load_element(uint element)
{
    return source_words[word_of(element)] >> place_in_word(element) & ELEMENT_MASK;
}
#endif
