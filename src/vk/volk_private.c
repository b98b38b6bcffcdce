/* volk, with the hidden visibility of the rest of the library. */
#include <volk.c>
