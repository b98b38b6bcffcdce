/* Vectors and matrices, and the six matrix ops: SPIR-V's own instructions for Vulkan, and vector
 * arithmetic for OpenCL, which lacks the Matrix capability. */
#include "spirv/builder/ir.h"

/* 0 for a type without parts that can be named. */
static uint32_t part_count(vkmat_ir_type type)
{
    if (vm_ir_is_coop(type))
        return 0;
    return type.form == VKMAT_IR_MATRIX ? type.columns : type.rows;
}

static vkmat_ir_type part_type(vkmat_ir_type type)
{
    return vkmat_ir_vector(type.element, type.form == VKMAT_IR_MATRIX ? type.rows : 1);
}

vkmat_value vkmat_ir_compose(vkmat_builder *b, vkmat_ir_type type, const vkmat_value *parts,
                             uint32_t count)
{
    if (!vm_ir_check_type(b, "compose", &type))
        return VM_NO_VALUE;
    uint32_t needed = vm_ir_is_coop(type) ? 1 : part_count(type);
    if (count != needed)
        return vm_ir_invalid(b, "compose: %s has %u parts, but got %u", vm_ir_describe(type).text,
                             needed, count);
    if (!vm_ir_check_values(b, "compose", parts, count))
        return VM_NO_VALUE;
    vkmat_value exact[4] = {{0}};
    for (uint32_t i = 0; i < count; i++) {
        if (!vm_ir_same_type(vkmat_ir_type_of(b, parts[i]), part_type(type)))
            return vm_ir_invalid(b, "compose: part %u of %s cannot be %s", i,
                                 vm_ir_describe(type).text, vm_ir_describe_value(b, parts[i]).text);
        exact[i] = vm_ir_retype(b, parts[i], part_type(type));
    }
    if (type.form == VKMAT_IR_SCALAR)
        return exact[0];
    return vm_ir_apply(b, SpvOpCompositeConstruct, type, 0, exact, count);
}

vkmat_value vkmat_ir_extract(vkmat_builder *b, vkmat_value composite, uint32_t index)
{
    if (!vm_ir_check(b, "extract", composite, VM_IR_VALUE))
        return VM_NO_VALUE;
    vm_ir_entry entry = vm_ir_get(b, composite);
    if (index >= part_count(entry.type))
        return vm_ir_invalid(b, "extract: %s has no part %u", vm_ir_describe(entry.type).text,
                             index);
    if (entry.type.form == VKMAT_IR_SCALAR)
        return composite;
    if (entry.constant)
        return vm_ir_constant(b, part_type(entry.type), entry.bits);
    return vm_ir_emit(b, SpvOpCompositeExtract, part_type(entry.type), VM_WORDS(entry.id, index));
}

/* ---- The expansions ---- */

static vkmat_value entry_at(vkmat_builder *b, vkmat_value matrix, uint32_t row, uint32_t column)
{
    return vkmat_ir_extract(b, vkmat_ir_extract(b, matrix, column), row);
}

static vkmat_value scale(vkmat_builder *b, vkmat_value vector, vkmat_value scalar)
{
    return vm_ir_apply(b, SpvOpVectorTimesScalar, vkmat_ir_type_of(b, vector), b->fastmath,
                       VM_VALUES(vector, scalar));
}

static vkmat_value weigh_columns(vkmat_builder *b, vkmat_value matrix, vkmat_value weights)
{
    vkmat_value sum = VM_NO_VALUE;
    for (uint32_t c = 0; c < vkmat_ir_type_of(b, matrix).columns; c++) {
        vkmat_value column = vkmat_ir_extract(b, matrix, c);
        vkmat_value term = scale(b, column, vkmat_ir_extract(b, weights, c));
        sum = c ? vkmat_ir_binary(b, VKMAT_IR_ADD, sum, term) : term;
    }
    return sum;
}

static vkmat_value row_of(vkmat_builder *b, vkmat_value matrix, uint32_t row)
{
    vkmat_ir_type type = vkmat_ir_type_of(b, matrix);
    vkmat_value entries[4] = {{0}};
    for (uint32_t c = 0; c < type.columns; c++)
        entries[c] = entry_at(b, matrix, row, c);
    return vkmat_ir_compose(b, vkmat_ir_vector(type.element, type.columns), entries, type.columns);
}

static vkmat_value expand_column(vkmat_builder *b, SpvOp op, const vkmat_value *operands,
                                 uint32_t c)
{
    switch (op) {
    case SpvOpMatrixTimesMatrix:
        return weigh_columns(b, operands[0], vkmat_ir_extract(b, operands[1], c));
    case SpvOpMatrixTimesScalar:
        return scale(b, vkmat_ir_extract(b, operands[0], c), operands[1]);
    case SpvOpOuterProduct:
        return scale(b, operands[0], vkmat_ir_extract(b, operands[1], c));
    default:
        return row_of(b, operands[0], c);
    }
}

static vkmat_value matrix_op(vkmat_builder *b, SpvOp op, vkmat_ir_type type, vkmat_value x,
                             vkmat_value y)
{
    const vkmat_value operands[] = {x, y};
    if (!b->opencl)
        return vm_ir_apply(b, op, type, b->fastmath, operands, y.id ? 2 : 1);
    if (op == SpvOpMatrixTimesVector)
        return weigh_columns(b, x, y);
    if (op == SpvOpVectorTimesMatrix)
        return weigh_columns(b, vkmat_ir_transpose(b, y), x);
    vkmat_value columns[4] = {{0}};
    for (uint32_t c = 0; c < type.columns; c++)
        columns[c] = expand_column(b, op, operands, c);
    return vkmat_ir_compose(b, type, columns, type.columns);
}

/* The determinant of the rows and columns whose bits are set, along its first column. */
static vkmat_value minor_of(vkmat_builder *b, vkmat_value matrix, uint32_t rows, uint32_t columns)
{
    uint32_t column = 0;
    while (!(columns >> column & 1))
        column++;
    uint32_t other_columns = columns & (columns - 1);
    vkmat_value sum = VM_NO_VALUE;
    for (uint32_t row = 0, terms = 0; row < 4; row++) {
        if (!(rows >> row & 1))
            continue;
        vkmat_value term = entry_at(b, matrix, row, column);
        if (other_columns)
            term = vkmat_ir_binary(b, VKMAT_IR_MUL, term,
                                   minor_of(b, matrix, rows & ~(1U << row), other_columns));
        sum = terms ? vkmat_ir_binary(b, terms % 2 ? VKMAT_IR_SUB : VKMAT_IR_ADD, sum, term) : term;
        terms++;
    }
    return sum;
}

vkmat_value vm_ir_expand_determinant(vkmat_builder *b, vkmat_value matrix)
{
    uint32_t all = (1U << vkmat_ir_type_of(b, matrix).rows) - 1;
    return minor_of(b, matrix, all, all);
}

vkmat_value vm_ir_expand_inverse(vkmat_builder *b, vkmat_value matrix)
{
    vkmat_ir_type type = vkmat_ir_type_of(b, matrix);
    uint32_t all = (1U << type.rows) - 1;
    vkmat_value determinant = vm_ir_expand_determinant(b, matrix);
    vkmat_value columns[4] = {{0}};
    for (uint32_t c = 0; c < type.columns; c++) {
        vkmat_value entries[4] = {{0}};
        for (uint32_t r = 0; r < type.rows; r++) {
            vkmat_value cofactor = minor_of(b, matrix, all & ~(1U << c), all & ~(1U << r));
            if ((r + c) % 2)
                cofactor = vkmat_ir_unary(b, VKMAT_IR_NEG, cofactor);
            entries[r] = vkmat_ir_binary(b, VKMAT_IR_DIVF, cofactor, determinant);
        }
        columns[c] = vkmat_ir_compose(b, part_type(type), entries, type.rows);
    }
    return vkmat_ir_compose(b, type, columns, type.columns);
}

/* ---- The rules ---- */

typedef struct product_rule {
    const char *name;
    SpvOp op;
    vkmat_ir_form left, right;
    const char *forms, *sizes; /* what the operands must be, in words */
} product_rule;

/* NULL if the operands obey it. */
static const char *broken_rule(const product_rule *rule, vkmat_ir_type left, vkmat_ir_type right)
{
    bool scales_coop = rule->op == SpvOpMatrixTimesScalar && vm_ir_is_coop(left);
    if ((left.form != rule->left && !scales_coop) || right.form != rule->right)
        return rule->forms;
    if (!vm_ir_same_type(vkmat_ir_scalar(left.element), vkmat_ir_scalar(right.element)))
        return "the component types must be the same";
    if (!vm_ir_is_ieee(left.element) && !(scales_coop && vm_type_is_integer(left.element)))
        return "the components must be f16, f32 or f64";
    uint32_t inner = left.form == VKMAT_IR_VECTOR ? left.rows : left.columns;
    return rule->sizes && inner != right.rows ? rule->sizes : NULL;
}

static vkmat_ir_type product_type(SpvOp op, vkmat_ir_type left, vkmat_ir_type right)
{
    switch (op) {
    case SpvOpMatrixTimesMatrix:
        return vkmat_ir_matrix(left.element, left.rows, right.columns);
    case SpvOpMatrixTimesVector:
        return vkmat_ir_vector(left.element, left.rows);
    case SpvOpVectorTimesMatrix:
        return vkmat_ir_vector(left.element, right.columns);
    case SpvOpOuterProduct:
        return vkmat_ir_matrix(left.element, left.rows, right.rows);
    default:
        return left;
    }
}

static vkmat_value multiply(vkmat_builder *b, const product_rule *rule, vkmat_value x,
                            vkmat_value y)
{
    if (!vm_ir_check_values(b, rule->name, VM_VALUES(x, y)))
        return VM_NO_VALUE;
    vkmat_ir_type left = vkmat_ir_type_of(b, x);
    vkmat_ir_type right = vkmat_ir_type_of(b, y);
    const char *broken = broken_rule(rule, left, right);
    if (broken)
        return vm_ir_invalid(b, "%s: %s times %s: %s", rule->name, vm_ir_describe(left).text,
                             vm_ir_describe(right).text, broken);
    y = vm_ir_retype(b, y, vm_ir_with_element(right, left.element));
    return matrix_op(b, rule->op, product_type(rule->op, left, right), x, y);
}

vkmat_value vkmat_ir_matrix_times_matrix(vkmat_builder *b, vkmat_value left, vkmat_value right)
{
    static const product_rule rule = {
        "MatrixTimesMatrix",     SpvOpMatrixTimesMatrix,
        VKMAT_IR_MATRIX,         VKMAT_IR_MATRIX,
        "both must be matrices", "the left needs as many columns as the right has rows"};
    return multiply(b, &rule, left, right);
}

vkmat_value vkmat_ir_matrix_times_vector(vkmat_builder *b, vkmat_value matrix, vkmat_value vector)
{
    static const product_rule rule = {"MatrixTimesVector",
                                      SpvOpMatrixTimesVector,
                                      VKMAT_IR_MATRIX,
                                      VKMAT_IR_VECTOR,
                                      "they must be a matrix and a vector",
                                      "the vector needs a component for each column"};
    return multiply(b, &rule, matrix, vector);
}

vkmat_value vkmat_ir_vector_times_matrix(vkmat_builder *b, vkmat_value vector, vkmat_value matrix)
{
    static const product_rule rule = {"VectorTimesMatrix",
                                      SpvOpVectorTimesMatrix,
                                      VKMAT_IR_VECTOR,
                                      VKMAT_IR_MATRIX,
                                      "they must be a vector and a matrix",
                                      "the vector needs a component for each row"};
    return multiply(b, &rule, vector, matrix);
}

vkmat_value vkmat_ir_matrix_times_scalar(vkmat_builder *b, vkmat_value matrix, vkmat_value scalar)
{
    static const product_rule rule = {"MatrixTimesScalar", SpvOpMatrixTimesScalar, VKMAT_IR_MATRIX,
                                      VKMAT_IR_SCALAR, "they must be a matrix and a scalar"};
    return multiply(b, &rule, matrix, scalar);
}

vkmat_value vkmat_ir_outer_product(vkmat_builder *b, vkmat_value column, vkmat_value row)
{
    static const product_rule rule = {"OuterProduct", SpvOpOuterProduct, VKMAT_IR_VECTOR,
                                      VKMAT_IR_VECTOR, "both must be vectors"};
    return multiply(b, &rule, column, row);
}

vkmat_value vkmat_ir_transpose(vkmat_builder *b, vkmat_value matrix)
{
    if (!vm_ir_check(b, "Transpose", matrix, VM_IR_VALUE))
        return VM_NO_VALUE;
    vkmat_ir_type type = vkmat_ir_type_of(b, matrix);
    if (type.form != VKMAT_IR_MATRIX)
        return vm_ir_invalid(b, "Transpose: needs a matrix, but got %s", vm_ir_describe(type).text);
    return matrix_op(b, SpvOpTranspose, vkmat_ir_matrix(type.element, type.columns, type.rows),
                     matrix, VM_NO_VALUE);
}
