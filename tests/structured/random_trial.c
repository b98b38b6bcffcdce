#include "structured/trial.h"

static bool one_in(uint64_t *seed, int64_t count)
{
    return random_between(seed, 1, count) == 1;
}

static uint32_t maybe(uint64_t *seed, int64_t one_time_in, uint32_t flags)
{
    return one_in(seed, one_time_in) ? flags : 0;
}

static uint32_t either(uint64_t *seed, uint32_t x, uint32_t y)
{
    return one_in(seed, 2) ? x : y;
}

static uint32_t any_triangle(uint64_t *seed)
{
    return either(seed, VKMAT_LOWER, VKMAT_UPPER);
}

static uint32_t triangular(uint64_t *seed)
{
    uint32_t triangle = any_triangle(seed);
    return triangle | maybe(seed, 3, VKMAT_UNIT_DIAGONAL);
}

static uint32_t mirrored(uint64_t *seed)
{
    uint32_t triangle = any_triangle(seed);
    return triangle | either(seed, VKMAT_SYMMETRIC, VKMAT_HERMITIAN);
}

/* Now and then an input is of a lesser type than the result. */
static trial_operand random_operand(uint64_t *seed, vkmat_type type, bool is_input)
{
    static const vkmat_type lesser[] = {VKMAT_F16, VKMAT_BF16, VKMAT_F32};
    trial_operand o = {type};
    if (is_input && one_in(seed, 6))
        o.type =
            type == VKMAT_C128 && one_in(seed, 2) ? VKMAT_C64 : lesser[random_between(seed, 0, 2)];
    o.by_columns = one_in(seed, 2);
    o.broadcast = is_input && one_in(seed, 4);
    o.offset = maybe(seed, 3, 3);
    o.padding = maybe(seed, 3, 5);
    o.gap = maybe(seed, 8, 1);
    return o;
}

static void random_scalar(uint64_t *seed, bool is_complex, double scalar[2])
{
    static const double values[][2] = {{1}, {1}, {-1}, {0.5}, {0}, {2}, {0, 1}, {0, -1}, {2, -3}};
    const double *value = values[random_between(seed, 0, is_complex ? 8 : 5)];
    scalar[0] = value[0];
    scalar[1] = value[1];
}

static void give_a_triangular_factor(uint64_t *seed, trial *t, uint32_t flags)
{
    bool on_left = one_in(seed, 2);
    trial_operand *other = on_left ? &t->b : &t->a;
    (on_left ? &t->a : &t->b)->structure |= triangular(seed) | flags;
    t->k = on_left ? t->m : t->n;
    if (flags || t->in_place) {
        t->c = (trial_operand){0};
        other->type = t->d.type;
        other->broadcast = false;
    }
}

static void give_structure(uint64_t *seed, trial *t)
{
    switch (random_between(seed, 0, 7)) {
    case 0:
        break;
    case 1: /* symm and hemm */
        if (one_in(seed, 2)) {
            t->a.structure |= mirrored(seed);
            t->k = t->m;
        } else {
            t->b.structure |= mirrored(seed);
            t->k = t->n;
        }
        break;
    case 2: /* syrk, herk and gemmt */
        t->d.structure = one_in(seed, 4) ? any_triangle(seed) : mirrored(seed);
        t->n = t->m;
        break;
    case 3:
        t->d.structure = mirrored(seed) | VKMAT_RANK_2K;
        t->n = t->m;
        break;
    case 4:
        give_a_triangular_factor(seed, t, 0);
        break;
    case 5: /* all at once */
        t->a.structure |= one_in(seed, 2) ? triangular(seed) : mirrored(seed);
        t->b.structure |= one_in(seed, 2) ? triangular(seed) : mirrored(seed);
        t->d.structure = one_in(seed, 2) ? any_triangle(seed) : 0;
        t->n = t->k = t->m;
        break;
    default:
        give_a_triangular_factor(seed, t, VKMAT_INVERSE);
        return;
    }
}

static int64_t random_size(uint64_t *seed, int64_t most)
{
    return one_in(seed, 6) ? 1 : random_between(seed, 1, most);
}

trial random_trial(uint64_t *seed, int64_t most, bool has_f64)
{
    static const vkmat_type types[] = {VKMAT_F32, VKMAT_C64, VKMAT_C64, VKMAT_F64, VKMAT_C128};
    vkmat_type type = types[random_between(seed, 0, has_f64 ? 4 : 2)];
    trial t = {.seed = *seed};
    t.m = random_size(seed, most);
    t.n = random_size(seed, most);
    t.k = one_in(seed, 20) ? 0 : random_size(seed, most);
    t.batch = one_in(seed, 4) ? 3 : 1;
    t.a = random_operand(seed, type, true);
    t.b = random_operand(seed, type, true);
    t.d = random_operand(seed, type, false);
    t.in_place = one_in(seed, 2);
    t.on_host = one_in(seed, 4);
    if (one_in(seed, 2))
        t.c = t.in_place ? t.d : random_operand(seed, type, true);
    t.a.structure = maybe(seed, 3, VKMAT_CONJUGATE);
    t.b.structure = maybe(seed, 3, VKMAT_CONJUGATE);
    bool wanted_c = t.c.type != VKMAT_TYPE_DEFAULT;
    give_structure(seed, &t);
    uint32_t triangles[] = {t.a.structure & ~(uint32_t)VKMAT_CONJUGATE,
                            t.b.structure & ~(uint32_t)VKMAT_CONJUGATE};
    bool one_is_triangular = !triangles[0] != !triangles[1] &&
                             !((triangles[0] | triangles[1]) & (VKMAT_SYMMETRIC | VKMAT_HERMITIAN));
    t.in_place &= wanted_c || one_is_triangular;
    random_scalar(seed, vkmat_type_real(type) != type, t.alpha);
    if (t.c.type)
        random_scalar(seed, vkmat_type_real(type) != type, t.beta);
    return t;
}
