// Writes rows of elements narrower than a word, which may start and end anywhere in one.
//
// With RUN elements to a word, point i of a row writes the ith word that the row touches, so only
// a row's two ends need atomics. With RUN 1 the elements are not neighbours, and all need them.
// The including file defines element_at(place, step): the element `step` past the point's.

void write_row_word(Place place)
{
    uint skew = place.offset.x % RUN;
    uint mask = 0;
    uint bits = 0;
#define GATHER(k)                                                          \
    if (k < RUN) {                                                         \
        if (place.index.x * RUN + k - skew < walk.extent[0]) {             \
            uint shift = place_in_word(place.offset.x + k - skew);         \
            mask |= ELEMENT_MASK << shift;                                 \
            bits |= element_at(place, k - skew) << shift;                  \
        }                                                                  \
    }
    EACH_OF_8(GATHER)
    store_masked(place.offset.x, mask, bits);
}
