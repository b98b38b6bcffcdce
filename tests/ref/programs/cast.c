/* ref_cast FROM TO MODE SATURATE: the reference's cast of each 64-bit word on standard input. */
#include "ref/number.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    vkmat_type from = VKMAT_TYPE_DEFAULT;
    vkmat_type to = VKMAT_TYPE_DEFAULT;
    if (argc != 5 || vkmat_type_parse(argv[1], &from) || vkmat_type_parse(argv[2], &to))
        return 2;
    vkmat_rounding rounding = (vkmat_rounding)strtol(argv[3], NULL, 10);
    uint64_t bits = 0;
    while (fread(&bits, sizeof bits, 1, stdin) == 1) {
        bits = vm_ref_cast(from, bits, to, rounding, argv[4][0] == '1');
        if (fwrite(&bits, sizeof bits, 1, stdout) != 1)
            return 1;
    }
    return 0;
}
