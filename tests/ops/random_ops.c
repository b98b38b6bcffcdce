#include "random_ops.h"

#include "tensor/expression.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <stdio.h>
#include <string.h>

enum { LAST_KIND = VKMAT_OP_ARGMAX };

typedef struct maker {
    const vkmat_device *device;
    uint64_t seed;
    int64_t elements;
    bool is_complex;
    trial t;
} maker;

static int64_t pick(maker *m, int64_t low, int64_t high)
{
    return random_between(&m->seed, low, high);
}

static vkmat_type any_type(maker *m)
{
    return (vkmat_type)pick(m, VKMAT_F64, VKMAT_BOOL);
}

/* For the operations that take complex numbers too. */
static vkmat_type any_or_complex_type(maker *m)
{
    return m->is_complex ? (vkmat_type)pick(m, VKMAT_C64, VKMAT_C128) : any_type(m);
}

/* Makes one end of a conversion complex, or both. */
static void choose_complex_ends(maker *m, vkmat_type *from, vkmat_type *to)
{
    int64_t ends = pick(m, 0, 3);
    *from = ends == 0 ? any_type(m) : any_or_complex_type(m);
    *to = ends == 1 ? (vkmat_type)pick(m, VKMAT_F64, VKMAT_U4) : any_or_complex_type(m);
}

/* Sizes are often multiples of 8, which the widest kernels need. */
static vkmat_view any_shape(maker *m, vkmat_type type, int64_t lowest_rank, int64_t highest_rank,
                            int64_t elements)
{
    vkmat_view view = {.type = type, .rank = (uint32_t)pick(m, lowest_rank, highest_rank)};
    uint32_t first = (uint32_t)pick(m, 0, VKMAT_MAX_RANK);
    for (uint32_t done = 0; done < view.rank; done++) {
        int64_t most = done + 1 == view.rank ? elements : done + 2 == view.rank ? 48 : 3;
        int64_t size = pick(m, 1, most < elements ? most : elements);
        if (size > 8 && pick(m, 0, 1))
            size -= size % 8;
        elements = elements > size ? elements / size : 1;
        view.shape[(first + done) % view.rank] = size;
    }
    return view;
}

static void add_input(maker *m, vkmat_view like, contents what)
{
    trial_add(&m->t, array_make(&m->seed, like, pick(m, 0, 2) ? REPEATING : DENSE, what));
}

/* Drops some leading axes and sets some sizes to 1, so that it still broadcasts to the same. */
static vkmat_view shrunk(maker *m, vkmat_view view)
{
    uint32_t dropped = pick(m, 0, 3) ? 0 : (uint32_t)pick(m, 0, view.rank);
    view.rank -= dropped;
    for (uint32_t axis = 0; axis < view.rank; axis++)
        view.shape[axis] = pick(m, 0, 7) ? view.shape[axis + dropped] : 1;
    return view;
}

static void add_matrices(maker *m, vkmat_view batch, int64_t rows, int64_t columns, contents what)
{
    batch = shrunk(m, batch);
    if (rows)
        batch.shape[batch.rank++] = rows;
    batch.shape[batch.rank++] = columns;
    add_input(m, batch, what);
}

static void make_matrix_op(maker *m)
{
    bool has_f64 = can_combine(m->device, VKMAT_RMW_ADDF, VKMAT_F64);
    vkmat_type type = (vkmat_type)pick(m, has_f64 ? VKMAT_F64 : VKMAT_F32, VKMAT_F16);
    vkmat_view batch = any_shape(m, type, 0, 4, m->elements / 8);
    contents what = (contents)pick(m, ANY_BITS, SMALL_WHOLES);
    int64_t rows = pick(m, 2, 4);
    int64_t inner = pick(m, 2, 4);
    int64_t columns = pick(m, 2, 4);
    vkmat_op_kind kind = m->t.args.kind;
    bool left_vector = kind == VKMAT_OP_VECTOR_TIMES_MATRIX || kind == VKMAT_OP_OUTER_PRODUCT;
    add_matrices(m, batch, left_vector ? 0 : rows, inner, what);
    if (kind == VKMAT_OP_MATRIX_TIMES_MATRIX || kind == VKMAT_OP_VECTOR_TIMES_MATRIX)
        add_matrices(m, batch, inner, columns, what);
    else if (kind == VKMAT_OP_MATRIX_TIMES_VECTOR || kind == VKMAT_OP_OUTER_PRODUCT)
        add_matrices(m, batch, 0, left_vector ? columns : inner, what);
    m->t.args.value = 10 * random_real(&m->seed);
}

static vkmat_list list_of(maker *m, int which, size_t count)
{
    return (vkmat_list){m->t.lists[which], count};
}

static void make_permutation(maker *m, uint32_t rank, int64_t *perm)
{
    for (uint32_t i = 0; i < rank; i++) {
        int64_t place = pick(m, 0, i);
        perm[i] = perm[place];
        perm[place] = i;
    }
}

static void make_lists(maker *m, const vkmat_view *view)
{
    vkmat_op_args *args = &m->t.args;
    int64_t *first = m->t.lists[0];
    int64_t *second = m->t.lists[1];
    make_permutation(m, view->rank, first);
    for (size_t axis = 0; axis < view->rank; axis++) {
        if (args->kind == VKMAT_OP_SLICE) {
            first[axis] = pick(m, 0, view->shape[axis] / 2);
            second[axis] = pick(m, 1, view->shape[axis] - first[axis]);
        } else if (args->kind == VKMAT_OP_TILE) {
            first[axis] = pick(m, 1, view->rank > 3 ? 2 : 4);
        } else if (args->kind == VKMAT_OP_PAD) {
            second[2 * axis] = pick(m, 0, view->rank > 3 ? 1 : 9);
            second[2 * axis + 1] = pick(m, 0, view->rank > 3 ? 1 : 9);
        } else {
            second[axis] = view->shape[first[axis]];
        }
    }
    args->perm = args->start = args->multiples = list_of(m, 0, view->rank);
    args->size = args->shape = list_of(m, 1, view->rank);
    args->padding = list_of(m, 1, 2 * (size_t)view->rank);
}

static void make_layout_op(maker *m)
{
    vkmat_op_args *args = &m->t.args;
    bool grows = args->kind == VKMAT_OP_TILE || args->kind == VKMAT_OP_PAD;
    vkmat_view view =
        any_shape(m, any_or_complex_type(m), 1, VKMAT_MAX_RANK, m->elements / (grows ? 8 : 1));
    args->axis = (int32_t)pick(m, 0, view.rank - 1);
    args->value = view.type == VKMAT_BOOL ? 1 : vm_type(view.type)->is_signed ? -3 : 5;
    make_lists(m, &view);
    add_input(m, view, ANY_BITS);
    for (int64_t more = args->kind == VKMAT_OP_CONCAT ? pick(m, 0, 3) : 0; more > 0; more--) {
        view.shape[args->axis] = pick(m, 0, 2 + view.shape[args->axis] / 2);
        add_input(m, view, ANY_BITS);
    }
}

static void make_elementwise_op(maker *m)
{
    vkmat_op_args *args = &m->t.args;
    vkmat_type type = args->kind == VKMAT_OP_CMPF   ? (vkmat_type)pick(m, VKMAT_F64, VKMAT_E5M2)
                      : args->kind == VKMAT_OP_CMPI ? (vkmat_type)pick(m, VKMAT_I64, VKMAT_BOOL)
                                                    : any_type(m);
    vkmat_view view = any_shape(m, type, 0, VKMAT_MAX_RANK, m->elements);
    if (m->is_complex)
        choose_complex_ends(m, &view.type, &args->output.type);
    add_input(m, view, ANY_BITS);
    if (args->kind != VKMAT_OP_CAST)
        add_input(m, shrunk(m, view), ANY_BITS);
    args->output.type = m->is_complex ? args->output.type : any_type(m);
    args->rounding = (vkmat_rounding)pick(m, 0, VKMAT_ROUND_TO_NEAREST_AWAY);
    args->saturate = (uint32_t)pick(m, 0, 1);
    args->cmpf = (vkmat_cmpf)pick(m, 0, VKMAT_CMPF_TRUE);
    args->cmpi = (vkmat_cmpi)pick(m, 0, VKMAT_CMPI_UGE);
}

bool rmw_takes(vkmat_rmw rmw, vkmat_type type)
{
    switch (rmw) {
    case VKMAT_RMW_ASSIGN:
        return true;
    case VKMAT_RMW_ADDF:
    case VKMAT_RMW_MULF:
    case VKMAT_RMW_MAXIMUMF:
    case VKMAT_RMW_MAXNUMF:
    case VKMAT_RMW_MINIMUMF:
    case VKMAT_RMW_MINNUMF:
        return vkmat_type_is_float(type);
    case VKMAT_RMW_ADDI:
    case VKMAT_RMW_MAXS:
    case VKMAT_RMW_MINS:
        return vm_type_is_integer(type);
    default:
        return !vkmat_type_is_float(type);
    }
}

bool can_combine(const vkmat_device *device, vkmat_rmw rmw, vkmat_type type)
{
    return type != VKMAT_F64 || (rmw != VKMAT_RMW_ADDF && rmw != VKMAT_RMW_MULF) ||
           vkmat_target_has(vkmat_device_target(device), "shaderFloat64");
}

array random_indices(uint64_t *seed, vkmat_type type, int64_t count, int64_t rows)
{
    array indices = array_make(seed, SHAPE(type, count), SCRAMBLED, ANY_BITS);
    int64_t limit = vkmat_type_bits(type) < 32 ? 1 << (vkmat_type_bits(type) - 1) : rows;
    for (int64_t i = 0; i < count; i++)
        set_bits(&indices.view, i,
                 (uint64_t)random_between(seed, 0, (rows < limit ? rows : limit) - 1));
    return indices;
}

static void make_combining_op(maker *m)
{
    vkmat_op_args *args = &m->t.args;
    bool scatters = args->kind == VKMAT_OP_SCATTER;
    vkmat_type type = VKMAT_TYPE_DEFAULT;
    args->rmw = (vkmat_rmw)pick(m, 0, VKMAT_RMW_XORI);
    if (args->rmw == VKMAT_RMW_ASSIGN && !scatters)
        args->rmw = VKMAT_RMW_ADDF;
    do
        type = any_type(m);
    while (!rmw_takes(args->rmw, type) || !can_combine(m->device, args->rmw, type));
    contents what = (contents)pick(m, ANY_BITS, SMALL_WHOLES);
    vkmat_view view = any_shape(m, type, 1, pick(m, 0, 1) ? 2 : VKMAT_MAX_RANK, m->elements);
    args->axis = (int32_t)pick(m, 0, view.rank - 1);
    add_input(m, view, what);
    if (!scatters)
        return;
    int64_t rows = view.shape[0];
    view.shape[0] = pick(m, 0, 2 * rows + 2);
    trial_add(&m->t, random_indices(&m->seed, (vkmat_type)pick(m, VKMAT_I64, VKMAT_U4),
                                    view.shape[0], rows));
    add_input(m, view, what);
}

/* ---- Maps ---- */

static void say(maker *m, const char *word)
{
    size_t length = strlen(m->t.expression);
    (void)snprintf(m->t.expression + length, sizeof m->t.expression - length, "%s", word);
}

/* A tree whose leaves are the operands from `first` to `end`, or a number if there are none. */
static void say_tree(maker *m, int64_t first, int64_t end, int calls)
{
    static const char *const numbers[] = {"0", "1", "2", "0.3", "-1.5", "1e30", "inf", "pi"};
    if (end - first <= 1 && (calls == 0 || pick(m, 0, 1))) {
        say(m, first < end ? (char[]){(char)('a' + first), 0} : numbers[pick(m, 0, 7)]);
        return;
    }
    vm_term term = (vm_term)(calls && pick(m, 0, 1) ? pick(m, VM_TERM_NEGATE, VM_TERM_X - 1)
                                                    : pick(m, VM_TERM_ADD, VM_TERM_DIVIDE));
    uint32_t arity = vm_term_arity(term);
    bool infix = term >= VM_TERM_ADD && term < VM_TERM_ABS;
    say(m, infix ? "" : vm_term_name(term));
    for (uint32_t i = 0; i < arity; i++) {
        say(m, i == 0 ? "(" : infix ? vm_term_name(term) : ",");
        say_tree(m, first + (end - first) * i / arity, first + (end - first) * (i + 1) / arity,
                 calls ? calls - 1 : 0);
    }
    say(m, ")");
}

static vkmat_type computable_type(maker *m, bool floats_only)
{
    bool has_f64 = can_combine(m->device, VKMAT_RMW_ADDF, VKMAT_F64);
    for (;;) {
        vkmat_type type = pick(m, 0, 1) ? VKMAT_F32 : any_type(m);
        bool is_float = vkmat_type_is_float(type);
        if (type == VKMAT_F64 || (!is_float && vkmat_type_bits(type) == 32)
                ? has_f64
                : vkmat_type_bits(type) < 64)
            if (is_float || !floats_only)
                return type;
    }
}

static void make_map(maker *m)
{
    vkmat_view view = any_shape(m, VKMAT_F32, 0, VKMAT_MAX_RANK, m->elements);
    int64_t count = pick(m, 0, 2) ? pick(m, 1, 3) : pick(m, 4, MOST_INPUTS);
    contents what = (contents)pick(m, ANY_BITS, SMALL_WHOLES);
    for (int64_t i = 0; i < count; i++) {
        view.type = computable_type(m, false);
        vkmat_view like = i ? shrunk(m, view) : view;
        /* One of rank 0 is a scalar on the host, and there a wide integer might be refused. */
        like.type = like.rank || vkmat_type_bits(like.type) < 32 ? like.type : VKMAT_F32;
        add_input(m, like, what);
    }
    say_tree(m, 0, count, 3);
    m->t.args.expression = m->t.expression;
    m->t.args.output.type = pick(m, 0, 1) ? VKMAT_TYPE_DEFAULT : computable_type(m, false);
    m->t.args.saturate = (uint32_t)pick(m, 0, 1);
}

/* ---- Rows ---- */

static void make_row_op(maker *m)
{
    static const double epsilons[] = {0, 1e-12, 0.5};
    vkmat_op_args *args = &m->t.args;
    bool finds = args->kind == VKMAT_OP_ARGMAX;
    vkmat_view view = any_shape(m, finds ? any_type(m) : computable_type(m, true), 1,
                                pick(m, 0, 2) ? 2 : VKMAT_MAX_RANK, m->elements);
    add_input(m, view, (contents)pick(m, ANY_BITS, SMALL_WHOLES));
    args->axis = (int32_t)pick(m, -(int64_t)view.rank, view.rank - 1);
    args->epsilon = pick(m, 0, 1) ? NULL : &epsilons[pick(m, 0, 2)];
    if (pick(m, 0, 1))
        args->output.type =
            finds ? (vkmat_type)pick(m, VKMAT_I64, VKMAT_U16) : computable_type(m, true);
    int64_t most = args->kind == VKMAT_OP_LAYER_NORM ? 2 : args->kind == VKMAT_OP_RMS_NORM;
    for (int64_t more = pick(m, 0, most); more > 0; more--) {
        view.type = computable_type(m, true);
        add_input(m, pick(m, 0, 1) ? SHAPE(view.type, view.shape[view.rank - 1]) : shrunk(m, view),
                  MODERATE);
    }
}

static void make_gather(maker *m)
{
    vkmat_view table = any_shape(m, any_type(m), 1, 4, m->elements);
    if (m->is_complex)
        choose_complex_ends(m, &table.type, &m->t.args.output.type);
    add_input(m, table, ANY_BITS);
    vkmat_view like =
        any_shape(m, (vkmat_type)pick(m, VKMAT_I64, VKMAT_U4), 0, 3, table.shape[0] + 3);
    array indices = array_make(&m->seed, like, REPEATING, ANY_BITS);
    array values = random_indices(&m->seed, like.type, vm_view_count(&like), table.shape[0]);
    for (int64_t i = 0; i < vm_view_count(&like); i++)
        set_bits(&indices.view, i, get_bits(&values.view, i));
    array_free(&values);
    trial_add(&m->t, indices);
}

static void verify_one(maker *m, vkmat_device *device, vkmat_op_kind kind, residence where)
{
    m->t = trial_begin(kind);
    if (kind <= VKMAT_OP_MATRIX_TIMES_SCALAR)
        make_matrix_op(m);
    else if (kind <= VKMAT_OP_COPY)
        make_layout_op(m);
    else if (kind <= VKMAT_OP_CMPI)
        make_elementwise_op(m);
    else if (kind <= VKMAT_OP_SCATTER)
        make_combining_op(m);
    else if (kind == VKMAT_OP_MAP)
        make_map(m);
    else if (kind == VKMAT_OP_GATHER)
        make_gather(m);
    else
        make_row_op(m);
    trial_make_output(&m->t, &m->seed, pick(m, 0, 2) ? SCRAMBLED : DENSE);
    trial_verify(&m->t, device, where);
    trial_end(&m->t);
}

void verify_on(vkmat_device_options options, residence where, uint64_t seed, int turns,
               int64_t elements)
{
    vkmat_device *device = open_with(options);
    maker m = {.device = device, .seed = seed, .elements = elements};
    for (int i = 0; i < LAST_KIND * rounds(turns, 30); i++)
        verify_one(&m, device, (vkmat_op_kind)(LAST_KIND - i % LAST_KIND), where);
    vkmat_device_close(device);
}

void verify_complex_on(vkmat_device_options options, residence where, uint64_t seed, int turns,
                       int64_t elements)
{
    vkmat_device *device = open_with(options);
    maker m = {.device = device, .seed = seed, .elements = elements, .is_complex = true};
    for (int turn = 0; turn < rounds(turns, 60); turn++) {
        for (int kind = VKMAT_OP_TRANSPOSE; kind <= VKMAT_OP_CAST; kind++)
            verify_one(&m, device, (vkmat_op_kind)kind, where);
        verify_one(&m, device, VKMAT_OP_GATHER, where);
    }
    vkmat_device_close(device);
}
