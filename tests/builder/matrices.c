/* The six matrix ops in every shape, type and SPIR-V version. One module holds all the shapes of a
 * type and version, and its operands and results lie in buffers as real matrices. */
#include "builder/suites.h"

#include <math.h>
#include <string.h>

/* A slot, counted in components, is a multiple of every array stride in every layout. */
enum { SLOT = 144, CELLS = 72 };

typedef enum matrix_op {
    TIMES_MATRIX,
    TIMES_VECTOR,
    VECTOR_TIMES,
    OUTER_PRODUCT,
    TRANSPOSE,
    TIMES_SCALAR
} matrix_op;

/* A vector has one column. */
typedef struct shape {
    uint32_t rows, columns;
} shape;

typedef struct cell {
    matrix_op op;
    shape left, right, result;
} cell;

typedef struct program {
    vkmat_builder *b;
    vkmat_type type;
    uint32_t layout;
    vkmat_value arrays[2][5][5];   /* by binding and shape */
    vkmat_value operands[2][5][5]; /* by slot and shape */
    unsigned char in[2 * SLOT * 8], out[CELLS * SLOT * 8];
} program;

static void list_cells(cell *cells)
{
    size_t count = 0;
    for (uint32_t r = 2; r <= 4; r++) {
        for (uint32_t c = 2; c <= 4; c++) {
            for (uint32_t k = 2; k <= 4; k++)
                cells[count++] = (cell){TIMES_MATRIX, {r, k}, {k, c}, {r, c}};
            cells[count++] = (cell){TIMES_VECTOR, {r, c}, {c, 1}, {r, 1}};
            cells[count++] = (cell){VECTOR_TIMES, {r, 1}, {r, c}, {c, 1}};
            cells[count++] = (cell){OUTER_PRODUCT, {r, 1}, {c, 1}, {r, c}};
            cells[count++] = (cell){TRANSPOSE, {r, c}, {1, 1}, {c, r}};
            cells[count++] = (cell){TIMES_SCALAR, {r, c}, {1, 1}, {r, c}};
        }
    }
    assert_int_equal(count, CELLS);
}

/* Where an entry lies, in components. Entry (rows, 0) or (0, columns) is the next element. */
static uint32_t place(uint32_t layout, shape of, uint32_t row, uint32_t column)
{
    bool by_rows = of.columns > 1 && layout & VKMAT_IR_ROW_MAJOR;
    uint32_t line = by_rows ? of.columns : of.rows;
    if (line == 3 && !(layout & VKMAT_IR_SCALAR_LAYOUT))
        line = 4;
    return by_rows ? row * line + column : column * line + row;
}

static vkmat_value slot_pointer(program *p, uint32_t binding, shape of, uint32_t slot)
{
    vkmat_value *array = &p->arrays[binding][of.rows][of.columns];
    vkmat_ir_type type = of.columns > 1 ? vkmat_ir_matrix(p->type, of.rows, of.columns)
                                        : vkmat_ir_vector(p->type, of.rows);
    if (!array->id)
        *array = vkmat_ir_buffer(p->b, NULL, binding, type,
                                 p->layout | (binding ? 0 : VKMAT_IR_READ_ONLY));
    bool by_rows = of.columns > 1 && p->layout & VKMAT_IR_ROW_MAJOR;
    uint32_t stride = place(p->layout, of, by_rows ? of.rows : 0, by_rows ? 0 : of.columns);
    return element_at(p->b, *array, slot * SLOT / stride);
}

static double entry(const program *p, const unsigned char *bytes, uint32_t slot, shape of,
                    uint32_t row, uint32_t column)
{
    size_t size = vkmat_type_bits(p->type) / 8;
    uint64_t bits = 0;
    memcpy(&bits, bytes + (slot * SLOT + place(p->layout, of, row, column)) * size, size);
    return number_of(p->type, bits);
}

static void start_matrices(program *p, const runner *r, vkmat_type type, uint32_t spirv,
                           uint32_t layout)
{
    *p = (program){.b = start_program(r, spirv, 1), .type = type, .layout = layout};
    size_t size = vkmat_type_bits(type) / 8;
    uint64_t seed = spirv + type;
    for (size_t i = 0; i < 2 * SLOT; i++) {
        uint64_t bits = bits_of(type, (double)random_between(&seed, -9, 9) / 2);
        memcpy(p->in + i * size, &bits, size);
    }
}

/* Loaded once: each access to memory is dear to a software driver's compiler. */
static vkmat_value operand(program *p, uint32_t slot, shape of)
{
    vkmat_value *value = &p->operands[slot][of.rows][of.columns];
    if (!value->id)
        *value = vkmat_ir_load(p->b, slot_pointer(p, 0, of, slot));
    return *value;
}

static void emit_cell(program *p, const cell *c, uint32_t slot)
{
    static vkmat_value (*const products[])(vkmat_builder *, vkmat_value, vkmat_value) = {
        [TIMES_MATRIX] = vkmat_ir_matrix_times_matrix,
        [TIMES_VECTOR] = vkmat_ir_matrix_times_vector,
        [VECTOR_TIMES] = vkmat_ir_vector_times_matrix,
        [OUTER_PRODUCT] = vkmat_ir_outer_product,
        [TIMES_SCALAR] = vkmat_ir_matrix_times_scalar};
    vkmat_value left = operand(p, 0, c->left);
    vkmat_value right = operand(p, 1, c->right);
    vkmat_value result =
        c->op == TRANSPOSE ? vkmat_ir_transpose(p->b, left) : products[c->op](p->b, left, right);
    vkmat_ir_store(p->b, slot_pointer(p, 1, c->result, slot), result);
}

static double expected_entry(const program *p, const cell *c, uint32_t i, uint32_t j)
{
#define LEFT(row, column) entry(p, p->in, 0, c->left, row, column)
#define RIGHT(row, column) entry(p, p->in, 1, c->right, row, column)
    if (c->op == TRANSPOSE)
        return LEFT(j, i);
    if (c->op == TIMES_SCALAR)
        return LEFT(i, j) * RIGHT(0, 0);
    if (c->op == OUTER_PRODUCT)
        return LEFT(i, 0) * RIGHT(j, 0);
    double sum = 0;
    for (uint32_t k = 0; k < c->right.rows; k++)
        sum += c->op == VECTOR_TIMES ? LEFT(k, 0) * RIGHT(k, i) : LEFT(i, k) * RIGHT(k, j);
    return sum;
}

static void check_cell(const program *p, const cell *c, uint32_t slot)
{
    for (uint32_t i = 0; i < c->result.rows; i++) {
        for (uint32_t j = 0; j < c->result.columns; j++) {
            double got = entry(p, p->out, slot, c->result, i, j);
            if (got != expected_entry(p, c, i, j))
                fail_msg("op %d on %s %ux%u and %ux%u, layout %u: (%u, %u) is %g, not %g", c->op,
                         vkmat_type_name(p->type), c->left.rows, c->left.columns, c->right.rows,
                         c->right.columns, p->layout, i, j, got, expected_entry(p, c, i, j));
        }
    }
}

/* NULL if the runner can take the module. */
static const char *reason_to_refuse(const runner *r, vkmat_type type, uint32_t spirv)
{
    if (spirv > r->newest_spirv)
        return "SPIR-V 1.";
    if (!r->has_type[type])
        return type == VKMAT_F64 ? "shaderFloat64" : "shaderFloat16";
    if (type == VKMAT_F16 && r->target && !vkmat_target_has(r->target, "storageBuffer16BitAccess"))
        return "storageBuffer16BitAccess";
    return NULL;
}

static launch launch_of(program *p)
{
    return (launch){{{p->in, sizeof p->in}, {p->out, sizeof p->out}}, .groups = 1};
}

static void check_version(const runner *r, const cell *cells, vkmat_type type, uint32_t minor)
{
    static program p;
    uint32_t layout = minor % 2 ? VKMAT_IR_ROW_MAJOR : 0;
    if (minor % 4 >= 2 && (!r->target || vkmat_target_has(r->target, "scalarBlockLayout")))
        layout |= VKMAT_IR_SCALAR_LAYOUT;
    start_matrices(&p, r, type, VKMAT_SPIRV(1, minor), layout);
    for (uint32_t i = 0; i < CELLS; i++)
        emit_cell(&p, &cells[i], i);
    vkmat_module *module = finish_program(p.b);
    assert_int_equal(vkmat_module_describe(module)->spirv, VKMAT_SPIRV(1, minor));
    const char *reason = reason_to_refuse(r, type, VKMAT_SPIRV(1, minor));
    launch work = launch_of(&p);
    if (!reason)
        r->run(r, module, &work);
    else if (r->target)
        assert_refused(vkmat_module_gate(module, r->target), VKMAT_ERROR_UNSUPPORTED, reason);
    for (uint32_t i = 0; i < CELLS && !reason; i++)
        check_cell(&p, &cells[i], i);
    vkmat_module_destroy(module);
}

void matrix_ops_hold_in_every_shape_type_and_version(void **state)
{
    cell cells[CELLS];
    list_cells(cells);
    for (vkmat_type type = VKMAT_F64; type <= VKMAT_F16; type++) {
        for (uint32_t minor = 0; minor <= 6; minor++)
            check_version(*state, cells, type, minor);
    }
}

/* By elimination, which the builder does not use. */
static double determinant_of(const program *p, uint32_t n)
{
    double m[4][4] = {{0}};
    for (uint32_t i = 0; i < n * n; i++)
        m[i / n][i % n] = entry(p, p->in, 0, (shape){n, n}, i / n, i % n);
    double product = 1;
    for (uint32_t k = 0; k < n; k++) {
        product *= m[k][k];
        for (uint32_t i = k + 1; i < n; i++) {
            for (uint32_t j = k + 1; j < n; j++)
                m[i][j] -= m[i][k] / m[k][k] * m[k][j];
        }
    }
    return product;
}

static void check_inverse(const program *p, uint32_t n)
{
    shape square = {n, n};
    double wanted = determinant_of(p, n);
    assert_true(fabs(entry(p, p->out, n, (shape){1, 1}, 0, 0) - wanted) < 1e-5 * fabs(wanted));
    for (uint32_t i = 0; i < n * n; i++) {
        double sum = 0;
        for (uint32_t k = 0; k < n; k++)
            sum += entry(p, p->in, 0, square, i / n, k) * entry(p, p->out, 4 + n, square, k, i % n);
        assert_true(fabs(sum - (i / n == i % n)) < 1e-4);
    }
}

void determinants_and_inverses_are_right(void **state)
{
    static program p;
    start_matrices(&p, *state, VKMAT_F32, 0, 0);
    for (uint32_t n = 2; n <= 4; n++) {
        vkmat_value matrix = operand(&p, 0, (shape){n, n});
        vkmat_ir_store(p.b, slot_pointer(&p, 1, (shape){1, 1}, n),
                       vkmat_ir_math(p.b, "determinant", &matrix, 1));
        vkmat_ir_store(p.b, slot_pointer(&p, 1, (shape){n, n}, 4 + n),
                       vkmat_ir_math(p.b, "inverse", &matrix, 1));
    }
    launch work = launch_of(&p);
    run_program(*state, p.b, &work);
    for (uint32_t n = 2; n <= 4; n++)
        check_inverse(&p, n);
}
