// Every shader here runs as 2 workgroups of 64 on random inputs. Each call of put() fills one
// column of the outputs, so the error map shows which expression is wrong.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Reals { float reals[]; };   // 4096, from -1 to 1
layout(binding = 1) readonly buffer Words { uint words[]; };    // 4096
layout(binding = 2) buffer RealResults { float real_results[]; };
layout(binding = 3) buffer WordResults { uint word_results[]; };

#ifndef COLUMNS
#define COLUMNS 128
#endif
uint real_count = 0, word_count = 0;

#define ID gl_GlobalInvocationID.x
#define LOCAL gl_LocalInvocationID.x

float real(uint i) { return reals[ID * 32 + i]; }
uint word(uint i) { return words[ID * 32 + i] * 2654435761u + words[ID * 32 + 31 - i]; }
vec3 real3(uint i) { return vec3(real(i), real(i + 1), real(i + 2)); }
vec4 real4(uint i) { return vec4(real3(i), real(i + 3)); }

void put(float x) { real_results[ID * COLUMNS + real_count++] = x; }
void put(uint x) { word_results[ID * COLUMNS + word_count++] = x; }
void put(int x) { put(uint(x)); }
void put(bool x) { put(x ? 1u : 0u); }
void put(vec2 v) { put(v.x); put(v.y); }
void put(vec3 v) { put(v.xy); put(v.z); }
void put(vec4 v) { put(v.xy); put(v.zw); }
void put(uvec2 v) { put(v.x); put(v.y); }
