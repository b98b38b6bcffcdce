/* The elementwise part of a structured product. It makes a factor dense, and finishes a result:
 *
 *     for (each of this invocation's elements that lies in the result's triangle) {
 *         x = X's element: stored, mirrored from Y, 1 or 0, as its structure says;
 *         result = alpha * (x + y_scaling * Y) + beta * C;
 *     }
 */
#include "kernels/emit.h"
#include "kernels/ops/complex.h"
#include "kernels/ops/walk.h"
#include "tensor/gemm_spec.h"

typedef struct blend {
    vm_walk walk;
    const vm_blend_key *key;
    vm_complex alpha, beta;
} blend;

static vkmat_ir_type part_type(const blend *s)
{
    return vkmat_ir_scalar(s->key->arithmetic);
}

/* As words, which need no alignment among the other push constants. */
static vkmat_value declare_part(blend *s, const char *name, const char *part)
{
    vkmat_builder *b = s->walk.b;
    uint32_t count = vkmat_type_bits(s->key->arithmetic) / 32;
    vkmat_value words[2];
    for (uint32_t i = 0; i < count; i++) {
        char text[32];
        (void)snprintf(text, sizeof text, "%s%s%s", name, part, i ? "_high" : "");
        words[i] = ir_push_u32(b, text);
    }
    return vkmat_ir_bitcast(b, vm_words_of(b, words, count), part_type(s));
}

static vm_complex declare_scalar(blend *s, const char *name, vm_scaling scaling)
{
    vm_complex scalar = {{0}};
    if (scaling >= VM_BY_REAL)
        scalar.real = declare_part(s, name, "");
    if (scaling == VM_BY_COMPLEX)
        scalar.imaginary = declare_part(s, name, "_imaginary");
    return scalar;
}

static vm_complex scaled(vkmat_builder *b, vm_complex x, vm_scaling scaling, vm_complex scalar)
{
    switch (scaling) {
    case VM_BY_ONE:
        return x;
    case VM_BY_I:
        return vm_times_i(b, x);
    case VM_BY_MINUS_I:
        return vm_complex_negate(b, vm_times_i(b, x));
    default:
        return vm_complex_fma(b, scalar, x, (vm_complex){0});
    }
}

static vm_complex load(blend *s, vm_blended which, bool conjugated)
{
    uint32_t operand = s->key->operand[which];
    vm_complex x =
        vm_complex_load(&s->walk.array[operand], s->walk.offset[operand], s->key->arithmetic);
    return conjugated ? vm_conjugate(s->walk.b, x) : x;
}

/* Compares the element's column with its row. */
static vkmat_value lies(const blend *s, vkmat_cmpi relation)
{
    return vkmat_ir_cmpi(s->walk.b, relation, s->walk.offset[s->key->walk.operand_count - 1],
                         ir_u32(s->walk.b, 0));
}

static vkmat_value is_in_triangle(const blend *s, uint32_t structure)
{
    if (structure & VKMAT_UNIT_DIAGONAL)
        return lies(s, structure & VKMAT_LOWER ? VKMAT_CMPI_SLT : VKMAT_CMPI_SGT);
    return lies(s, structure & VKMAT_LOWER ? VKMAT_CMPI_SLE : VKMAT_CMPI_SGE);
}

static vm_complex with_real_diagonal(const blend *s, vm_complex x, uint32_t structure)
{
    vkmat_builder *b = s->walk.b;
    if (structure & VKMAT_HERMITIAN && x.imaginary.id)
        x.imaginary =
            vkmat_ir_select(b, lies(s, VKMAT_CMPI_EQ), ir_zero(b, part_type(s)), x.imaginary);
    return x;
}

static void assign(vkmat_builder *b, vm_complex variables, vm_complex x)
{
    vkmat_ir_store(b, variables.real, x.real);
    if (x.imaginary.id)
        vkmat_ir_store(b, variables.imaginary, x.imaginary);
}

static vm_complex load_structured(blend *s)
{
    vkmat_builder *b = s->walk.b;
    uint32_t structure = s->key->x_structure;
    bool conjugated = structure & VKMAT_CONJUGATE;
    vkmat_value zero = ir_zero(b, part_type(s));
    vkmat_value unstored = zero;
    if (structure & VKMAT_UNIT_DIAGONAL)
        unstored =
            vkmat_ir_select(b, lies(s, VKMAT_CMPI_EQ), vkmat_ir_float(b, part_type(s), 1), zero);
    vm_complex held = {vkmat_ir_variable(b, unstored)};
    if (vm_type_is_complex(s->key->walk.type[s->key->operand[VM_BLEND_X]]))
        held.imaginary = vkmat_ir_variable(b, zero);
    vkmat_ir_if(b, is_in_triangle(s, structure));
    {
        assign(b, held, with_real_diagonal(s, load(s, VM_BLEND_X, conjugated), structure));
    }
    if (structure & VM_MIRRORED) {
        vkmat_ir_else(b);
        assign(b, held, load(s, VM_BLEND_Y, conjugated != !!(structure & VKMAT_HERMITIAN)));
    }
    vkmat_ir_end(b);
    vkmat_value real = vkmat_ir_load(b, held.real);
    return (vm_complex){real,
                        held.imaginary.id ? vkmat_ir_load(b, held.imaginary) : held.imaginary};
}

static vm_complex alpha_term(blend *s)
{
    vkmat_builder *b = s->walk.b;
    const vm_blend_key *key = s->key;
    if (key->x_structure & VM_TRIANGLE)
        return scaled(b, load_structured(s), key->alpha, s->alpha);
    bool conjugated = key->x_structure & VKMAT_CONJUGATE;
    vm_complex x = load(s, VM_BLEND_X, conjugated);
    if (!key->operand[VM_BLEND_Y])
        return scaled(b, x, key->alpha, s->alpha);
    vm_complex y = scaled(b, load(s, VM_BLEND_Y, conjugated), key->y_scaling, (vm_complex){0});
    if (!(key->structure & VKMAT_RANK_2K))
        return scaled(b, vm_complex_add(b, x, y), key->alpha, s->alpha);
    x = scaled(b, x, key->alpha, s->alpha);
    y = scaled(b, y, key->alpha, s->alpha);
    return vm_complex_add(b, x, key->structure & VKMAT_HERMITIAN ? vm_conjugate(b, y) : y);
}

static void blend_element(blend *s)
{
    vkmat_builder *b = s->walk.b;
    const vm_blend_key *key = s->key;
    vm_complex sum = key->operand[VM_BLEND_X] ? alpha_term(s) : (vm_complex){0};
    if (key->operand[VM_BLEND_C]) {
        vm_complex c = with_real_diagonal(s, load(s, VM_BLEND_C, false), key->structure);
        sum = vm_complex_add(b, sum, scaled(b, c, key->beta, s->beta));
    }
    if (!sum.real.id)
        sum.real = ir_zero(b, part_type(s));
    vm_complex_store(&s->walk.array[0], s->walk.offset[0],
                     with_real_diagonal(s, sum, key->structure));
}

vkmat_status vm_emit_blend(const vkmat_target *target, const void *key, vkmat_module **module)
{
    blend s = {.key = key};
    VM_TRY(vm_walk_create(target, &s.key->walk, &s.walk));
    s.alpha = declare_scalar(&s, "alpha", s.key->alpha);
    s.beta = declare_scalar(&s, "beta", s.key->beta);
    vm_walk_begin(&s.walk);
    {
        if (s.key->structure)
            vkmat_ir_if(s.walk.b, is_in_triangle(&s, s.key->structure));
        blend_element(&s);
        if (s.key->structure)
            vkmat_ir_end(s.walk.b);
    }
    return vm_walk_finish(&s.walk, module);
}
