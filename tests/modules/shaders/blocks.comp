// A little of everything that reflection and packing know of.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(constant_id = 7) const float gain = 1.5;
layout(constant_id = 8) const bool negate = false;
layout(constant_id = 0) const int taps = 2;
layout(local_size_x = 1) in;

struct Body {
    vec3 position;
    int count;
    mat2x3 frame;
};

layout(push_constant) uniform Push { vec3 shift; mat2 turn; int index; } push;
layout(set = 1, binding = 2) uniform Weights { float weight[taps]; };
layout(binding = 0) buffer Bodies { uint total; Body bodies[]; } world;
layout(binding = 5) buffer Spare { float spare[]; };

void main()
{
    Body body = world.bodies[push.index];
    body.position += push.shift * gain * weight[taps - 1];
    body.frame = body.frame * push.turn;
    body.count = negate ? -body.count : body.count;
    world.bodies[push.index] = body;
    world.total = world.bodies.length();
}
