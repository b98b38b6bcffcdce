/* SPIRV-Tools states its version only at run time. */
#include <spirv-tools/libspirv.h>
#include <stdio.h>

int main(void)
{
    return puts(spvSoftwareVersionString()) < 0;
}
