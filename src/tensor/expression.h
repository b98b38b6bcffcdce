/* Expressions such as "silu(x) * a + 0.5", which serve as a GEMM's epilogue and as map.
 * docs/operations.md has the language. kernels/expression.h emits one, and ref/expression.h
 * evaluates it. */
#ifndef VM_TENSOR_EXPRESSION_H
#define VM_TENSOR_EXPRESSION_H

#include <vkmat/gemm.h>

enum {
    VM_EXPRESSION_OPERANDS = 8, /* a to h */
    VM_EXPRESSION_TERMS = 64,   /* names, numbers, operators and calls */
    VM_EXPRESSION_CONSTANTS = 16,
    VM_EXPRESSION_NESTING = 16,
};

/* A function needs a value here, and a row in each of the three files named expression.c. */
typedef enum vm_term {
    VM_TERM_END,
    VM_TERM_NEGATE,
    VM_TERM_NOT,
    VM_TERM_ADD,
    VM_TERM_SUBTRACT,
    VM_TERM_MULTIPLY,
    VM_TERM_DIVIDE,
    VM_TERM_LESS_EQUAL,
    VM_TERM_GREATER_EQUAL,
    VM_TERM_LESS,
    VM_TERM_GREATER,
    VM_TERM_EQUAL,
    VM_TERM_NOT_EQUAL,
    VM_TERM_AND,
    VM_TERM_OR,
    VM_TERM_ABS, /* the first that is called by name */
    VM_TERM_CEIL,
    VM_TERM_CLAMP,
    VM_TERM_COS,
    VM_TERM_ERF,
    VM_TERM_EXP,
    VM_TERM_FLOOR,
    VM_TERM_GELU,
    VM_TERM_GELU_TANH,
    VM_TERM_ISINF,
    VM_TERM_ISNAN,
    VM_TERM_LOG,
    VM_TERM_MAX,
    VM_TERM_MIN,
    VM_TERM_POW,
    VM_TERM_RELU,
    VM_TERM_ROUND,
    VM_TERM_RSQRT,
    VM_TERM_SELECT,
    VM_TERM_SIGMOID,
    VM_TERM_SILU,
    VM_TERM_SIN,
    VM_TERM_SQRT,
    VM_TERM_TANH,
    VM_TERM_TRUNC,
    /* The leaves. Each but the first is followed by others of its sort. */
    VM_TERM_X,
    VM_TERM_ARRAY,
    VM_TERM_SCALAR = VM_TERM_ARRAY + VM_EXPRESSION_OPERANDS,
    VM_TERM_CONSTANT = VM_TERM_SCALAR + VM_EXPRESSION_OPERANDS,
} vm_term;

/* The form that goes in a kernel's key. It is all bytes, a multiple of 8 of them, and those that
 * are not used are zero. All zero is no expression, which gives `x`. */
typedef struct vm_expression {
    uint8_t terms[VM_EXPRESSION_TERMS];            /* vm_term, in postfix order */
    uint8_t constants[VM_EXPRESSION_CONSTANTS][8]; /* doubles */
} vm_expression;

/* The value of a per-call scalar, as the caller stored it. */
typedef struct vm_scalar {
    uint64_t bits;
    vkmat_type type;
    uint32_t operand; /* 0 for a */
} vm_scalar;

/* An expression with what one call gave it. It holds no pointer. The form numbers its arrays from
 * 0, and its scalars from 0, each in the caller's order. */
typedef struct vm_formula {
    vm_expression form;
    uint32_t array_count, scalar_count;
    uint8_t array_operand[VM_EXPRESSION_OPERANDS]; /* each array's place among the operands */
    vm_scalar scalars[VM_EXPRESSION_OPERANDS];
} vm_formula;

/* `operands` are a, b, c, ... One of rank 0 in host memory is a scalar, and its value is copied.
 * The others are arrays, whose views are left for the caller to check and to broadcast. Every
 * operand must be used. `x` is a name only with `has_x`. A message says where the text is wrong. */
vkmat_status vm_formula_parse(const char *text, const vkmat_view *operands, uint32_t operand_count,
                              bool has_x, vm_formula *formula);

/* Makes every `x` of the form activation(x), and no expression just that. A NaN passes through each
 * activation, and minus infinity gives 0. Refused if the form gets too long. */
vkmat_status vm_expression_activate(vm_expression *form, vkmat_activation activation);

/* An expression is computed in f32 or f64, and no integer is rounded on its way in or out:
 * - The arithmetic is f64 if `least` is, or if an array or the result is f64, i32 or u32. Otherwise
 *   it is f32, which holds every value of the narrower types.
 * - An array or a result of 64-bit integers is refused.
 * - A scalar never changes the arithmetic. A float is rounded to it, and an integer that it cannot
 *   hold is refused.
 * `operands` are those that were parsed. `least` is for the sake of `x`, or VKMAT_F32. */
vkmat_status vm_formula_arithmetic(const vm_formula *formula, const vkmat_view *operands,
                                   vkmat_type result, vkmat_type least, vkmat_type *arithmetic);

static inline bool vm_expression_present(const vm_expression *form)
{
    return form->terms[0] != VM_TERM_END;
}

uint32_t vm_expression_length(const vm_expression *form);
/* Whether the result is always 0 or 1, because the last term compares or is logical. */
bool vm_expression_is_condition(const vm_expression *form);
double vm_expression_constant(const vm_expression *form, uint32_t index);

/* How many values a term takes, which is 0 for a leaf. */
uint32_t vm_term_arity(vm_term term);
/* Its name or its sign, if it is no leaf. */
const char *vm_term_name(vm_term term);

#endif
