#version 450
// needs: shaderBufferFloat32AtomicAdd shaderSharedFloat32AtomicAdd
#extension GL_EXT_shader_atomic_float : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

shared float total;

void main()
{
    if (LOCAL == 0)
        total = 0;
    barrier();
    atomicAdd(total, real(0));
    atomicAdd(real_results[COLUMNS - 1 - word(0) % 4], real(1));
    barrier();
    put(total); put(word(0));
}
