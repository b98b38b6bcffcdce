/* SPIRV-Tools states its version only at run time. */
#include <spirv-tools/libspirv.h>
#include <stdio.h>

int main(void)
{
    /* This brings in enough of a static library to need the C++ runtime. */
    spvContextDestroy(spvContextCreate(SPV_ENV_UNIVERSAL_1_0));
    return puts(spvSoftwareVersionString()) < 0;
}
