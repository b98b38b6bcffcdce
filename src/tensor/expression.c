/* A recursive-descent parser with C's precedence:
 *
 *     choice  = binary [ "?" choice ":" choice ]
 *     binary  = unary { operator unary }
 *     unary   = ( "-" | "+" | "!" ) unary | number | name | call | "(" choice ")"
 *     call    = name "(" choice { "," choice } ")"
 */
#include "tensor/expression.h"

#include "base/array.h"
#include "base/status.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { OR = 1, AND, EQUALITY, ORDER, SUM, PRODUCT };

typedef struct term_row {
    const char *name;
    uint8_t arity;
    uint8_t precedence; /* of a binary operator */
    bool is_condition;
} term_row;

static const term_row rows[VM_TERM_X] = {
    [VM_TERM_NEGATE] = {"-", 1},
    [VM_TERM_NOT] = {"!", 1, 0, true},
    [VM_TERM_ADD] = {"+", 2, SUM},
    [VM_TERM_SUBTRACT] = {"-", 2, SUM},
    [VM_TERM_MULTIPLY] = {"*", 2, PRODUCT},
    [VM_TERM_DIVIDE] = {"/", 2, PRODUCT},
    [VM_TERM_LESS_EQUAL] = {"<=", 2, ORDER, true},
    [VM_TERM_GREATER_EQUAL] = {">=", 2, ORDER, true},
    [VM_TERM_LESS] = {"<", 2, ORDER, true},
    [VM_TERM_GREATER] = {">", 2, ORDER, true},
    [VM_TERM_EQUAL] = {"==", 2, EQUALITY, true},
    [VM_TERM_NOT_EQUAL] = {"!=", 2, EQUALITY, true},
    [VM_TERM_AND] = {"&&", 2, AND, true},
    [VM_TERM_OR] = {"||", 2, OR, true},
    [VM_TERM_ABS] = {"abs", 1},
    [VM_TERM_CEIL] = {"ceil", 1},
    [VM_TERM_CLAMP] = {"clamp", 3},
    [VM_TERM_COS] = {"cos", 1},
    [VM_TERM_ERF] = {"erf", 1},
    [VM_TERM_EXP] = {"exp", 1},
    [VM_TERM_FLOOR] = {"floor", 1},
    [VM_TERM_GELU] = {"gelu", 1},
    [VM_TERM_GELU_TANH] = {"gelu_tanh", 1},
    [VM_TERM_ISINF] = {"isinf", 1, 0, true},
    [VM_TERM_ISNAN] = {"isnan", 1, 0, true},
    [VM_TERM_LOG] = {"log", 1},
    [VM_TERM_MAX] = {"max", 2},
    [VM_TERM_MIN] = {"min", 2},
    [VM_TERM_POW] = {"pow", 2},
    [VM_TERM_RELU] = {"relu", 1},
    [VM_TERM_ROUND] = {"round", 1},
    [VM_TERM_RSQRT] = {"rsqrt", 1},
    [VM_TERM_SELECT] = {"select", 3},
    [VM_TERM_SIGMOID] = {"sigmoid", 1},
    [VM_TERM_SILU] = {"silu", 1},
    [VM_TERM_SIN] = {"sin", 1},
    [VM_TERM_SQRT] = {"sqrt", 1},
    [VM_TERM_TANH] = {"tanh", 1},
    [VM_TERM_TRUNC] = {"trunc", 1},
};

uint32_t vm_term_arity(vm_term term)
{
    return term < VM_TERM_X ? rows[term].arity : 0;
}

const char *vm_term_name(vm_term term)
{
    return rows[term].name;
}

uint32_t vm_expression_length(const vm_expression *form)
{
    const uint8_t *end = memchr(form->terms, VM_TERM_END, sizeof form->terms);
    return end ? (uint32_t)(end - form->terms) : VM_EXPRESSION_TERMS;
}

bool vm_expression_is_condition(const vm_expression *form)
{
    uint32_t length = vm_expression_length(form);
    return length && form->terms[length - 1] < VM_TERM_X &&
           rows[form->terms[length - 1]].is_condition;
}

double vm_expression_constant(const vm_expression *form, uint32_t index)
{
    double value = 0;
    memcpy(&value, form->constants[index], sizeof value);
    return value;
}

/* ---- Text ---- */

typedef struct parser {
    const char *text, *at;
    vm_expression *form;
    uint32_t term_count, constant_count, depth;
    uint32_t operand_count;
    uint32_t used;                        /* a bit for each operand */
    uint8_t leaf[VM_EXPRESSION_OPERANDS]; /* each operand's term */
    bool has_x;
} parser;

/* Not <ctype.h>'s, which follow the locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static char peek(parser *p)
{
    while (*p->at == ' ' || (*p->at >= '\t' && *p->at <= '\r'))
        p->at++;
    return *p->at;
}

static bool take(parser *p, char c)
{
    if (peek(p) != c)
        return false;
    p->at++;
    return true;
}

/* Puts the place in front of this thread's message. */
static vkmat_status refuse_at(const parser *p, const char *place)
{
    char excerpt[24] = {0};
    for (size_t i = 0; i + 1 < sizeof excerpt && place[i]; i++)
        excerpt[i] = (char)(place[i] >= ' ' && place[i] <= '~' ? place[i] : '?');
    size_t column = (size_t)(place - p->text) + 1;
    if (!*place)
        return vm_invalid("expression, at column %zu (the end): %s", column, vkmat_error_message());
    return vm_invalid("expression, at column %zu (\"%s\"): %s", column, excerpt,
                      vkmat_error_message());
}
#define REFUSE(p, place, ...) (vm_set_message(__VA_ARGS__), refuse_at(p, place))

static vkmat_status expect(parser *p, char c)
{
    return take(p, c) ? VKMAT_OK : REFUSE(p, p->at, "expected an operator or '%c'", c);
}

static vkmat_status append(parser *p, uint32_t term, const char *place)
{
    if (p->term_count == VM_EXPRESSION_TERMS)
        return REFUSE(p, place, "more than %d names, numbers and operators", VM_EXPRESSION_TERMS);
    p->form->terms[p->term_count++] = (uint8_t)term;
    return VKMAT_OK;
}

/* ---- Numbers and names ---- */

static vkmat_status append_constant(parser *p, double value, const char *place)
{
    uint8_t bytes[sizeof value];
    memcpy(bytes, &value, sizeof bytes);
    uint32_t index = 0;
    while (index < p->constant_count && memcmp(p->form->constants[index], bytes, sizeof bytes) != 0)
        index++;
    if (index == VM_EXPRESSION_CONSTANTS)
        return REFUSE(p, place, "more than %d different numbers", VM_EXPRESSION_CONSTANTS);
    memcpy(p->form->constants[index], bytes, sizeof bytes);
    p->constant_count += index == p->constant_count;
    return append(p, VM_TERM_CONSTANT + index, place);
}

enum { MOST_DIGITS = 64, HUGE_EXPONENT = 9999 };

/* Reads "e-5", if that is what follows. */
static int take_exponent(parser *p)
{
    if (*p->at != 'e' && *p->at != 'E')
        return 0;
    const char *digit = p->at + 1 + (p->at[1] == '-' || p->at[1] == '+');
    int sign = p->at[1] == '-' ? -1 : 1;
    int size = 0;
    for (; is_digit(*digit); p->at = ++digit)
        size = size < HUGE_EXPONENT ? size * 10 + (*digit - '0') : size;
    return sign * size;
}

/* strtod gets the digits without the point, which is all of a number that a locale changes. */
static double value_of(char *digits, int count, int exponent)
{
    char *end = digits + count;
    *end++ = 'e';
    *end++ = exponent < 0 ? '-' : '+';
    for (int unit = 100000; unit > 0; unit /= 10)
        *end++ = (char)('0' + abs(exponent) / unit % 10);
    *end = 0;
    return strtod(digits, NULL);
}

static vkmat_status parse_number(parser *p)
{
    const char *start = p->at;
    char digits[MOST_DIGITS + 16];
    int count = 0;
    int point = -1;
    for (; is_digit(*p->at) || (*p->at == '.' && point < 0); p->at++) {
        if (*p->at == '.')
            point = count;
        else if (count == MOST_DIGITS)
            return REFUSE(p, start, "a number has at most %d digits", MOST_DIGITS);
        else
            digits[count++] = *p->at;
    }
    int exponent = take_exponent(p) - (point < 0 ? 0 : count - point);
    if (count == 0 || is_letter(*p->at) || *p->at == '.')
        return REFUSE(p, start, "expected a number such as 2, 0.5 or 1e-5");
    double value = value_of(digits, count, exponent);
    if (isinf(value))
        return REFUSE(p, start, "the number is too large; infinity is written inf");
    return append_constant(p, value, start);
}

static bool spells(const char *start, size_t length, const char *name)
{
    return *name == *start && strncmp(name, start, length) == 0 && !name[length];
}

static vm_term function_named(const char *start, size_t length)
{
    for (vm_term term = VM_TERM_ABS; term < VM_TERM_X; term++)
        if (spells(start, length, rows[term].name))
            return term;
    return VM_TERM_END;
}

static vkmat_status refuse_name(const parser *p, const char *start, size_t length)
{
    if (function_named(start, length))
        return REFUSE(p, p->at, "expected '(' after a function's name");
    const char *x = p->has_x ? "x, " : "";
    if (p->operand_count <= 1)
        return REFUSE(p, start, "unknown name; with %s operand the names are %s%sinf, nan and pi",
                      p->operand_count ? "one" : "no", x, p->operand_count ? "a, " : "");
    return REFUSE(p, start,
                  "unknown name; with %" PRIu32
                  " operands the names are %sa to %c, inf, nan and pi",
                  p->operand_count, x, (char)('a' + p->operand_count - 1));
}

static vkmat_status parse_leaf(parser *p, const char *start, size_t length)
{
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"inf", INFINITY}, {"nan", NAN}, {"pi", 3.14159265358979323846}};
    uint32_t operand = (uint32_t)(*start - 'a');
    if (length == 1 && operand < p->operand_count) {
        p->used |= 1U << operand;
        return append(p, p->leaf[operand], start);
    }
    if (p->has_x && spells(start, length, "x"))
        return append(p, VM_TERM_X, start);
    for (size_t i = 0; i < VM_COUNT(constants); i++)
        if (spells(start, length, constants[i].name))
            return append_constant(p, constants[i].value, start);
    return refuse_name(p, start, length);
}

/* ---- The grammar ---- */

static vkmat_status parse_choice(parser *p);
static vkmat_status parse_unary(parser *p);

/* Every recursion that the grammar does not bound passes through here. */
static vkmat_status parse_nested(parser *p, vkmat_status (*parse)(parser *))
{
    if (p->depth == VM_EXPRESSION_NESTING)
        return REFUSE(p, p->at - 1, "nested more than %d deep", VM_EXPRESSION_NESTING);
    p->depth++;
    VM_TRY(parse(p));
    p->depth--;
    return VKMAT_OK;
}

static vkmat_status refuse_function(const parser *p, const char *start)
{
    vm_text known = {0};
    for (vm_term term = VM_TERM_ABS; term < VM_TERM_X; term++)
        vm_text_append(&known, " %s", rows[term].name);
    vm_set_message("unknown function; the functions are%s", vm_text_chars(&known));
    vm_text_release(&known);
    return refuse_at(p, start);
}

static vkmat_status parse_call(parser *p, const char *start, size_t length)
{
    vm_term term = function_named(start, length);
    if (!term)
        return refuse_function(p, start);
    int count = 0;
    do {
        VM_TRY(parse_nested(p, parse_choice));
        count++;
    } while (take(p, ','));
    VM_TRY(expect(p, ')'));
    if (count != rows[term].arity)
        return REFUSE(p, start, "%s takes %d argument%s, not %d", rows[term].name, rows[term].arity,
                      rows[term].arity == 1 ? "" : "s", count);
    return append(p, term, start);
}

static vkmat_status parse_name(parser *p)
{
    const char *start = p->at;
    while (is_letter(*p->at) || is_digit(*p->at))
        p->at++;
    size_t length = (size_t)(p->at - start);
    return take(p, '(') ? parse_call(p, start, length) : parse_leaf(p, start, length);
}

static vkmat_status parse_unary(parser *p)
{
    char c = peek(p);
    const char *start = p->at;
    if (is_digit(c) || c == '.')
        return parse_number(p);
    if (is_letter(c))
        return parse_name(p);
    if (take(p, '(')) {
        VM_TRY(parse_nested(p, parse_choice));
        return expect(p, ')');
    }
    if (!take(p, '-') && !take(p, '+') && !take(p, '!'))
        return REFUSE(p, start, "expected a number, a name or '('");
    VM_TRY(parse_nested(p, parse_unary));
    return c == '+' ? VKMAT_OK : append(p, c == '-' ? VM_TERM_NEGATE : VM_TERM_NOT, start);
}

static vm_term operator_at(parser *p)
{
    char c = peek(p);
    for (vm_term term = VM_TERM_ADD; term < VM_TERM_ABS; term++) {
        const char *sign = rows[term].name;
        if (sign[0] == c && (!sign[1] || sign[1] == p->at[1]))
            return term;
    }
    return VM_TERM_END;
}

/* Operators that bind more tightly than `precedence`. */
static vkmat_status parse_binary(parser *p, int precedence)
{
    VM_TRY(parse_unary(p));
    int previous = 0;
    for (vm_term term = operator_at(p); rows[term].precedence > precedence; term = operator_at(p)) {
        const char *start = p->at;
        int own = rows[term].precedence;
        /* C and Python give "a < b < c" different meanings. */
        if (own == previous && (own == ORDER || own == EQUALITY))
            return REFUSE(p, start, "comparisons do not chain; join them with &&");
        p->at += strlen(rows[term].name);
        VM_TRY(parse_binary(p, own));
        VM_TRY(append(p, term, start));
        previous = own;
    }
    return VKMAT_OK;
}

static vkmat_status parse_choice(parser *p)
{
    VM_TRY(parse_binary(p, 0));
    const char *start = p->at;
    if (!take(p, '?'))
        return VKMAT_OK;
    VM_TRY(parse_nested(p, parse_choice));
    VM_TRY(expect(p, ':'));
    VM_TRY(parse_nested(p, parse_choice));
    return append(p, VM_TERM_SELECT, start);
}

/* ---- Operands ---- */

static char letter_of(uint32_t operand)
{
    return (char)('a' + operand);
}

static vkmat_status take_operand(parser *p, const vkmat_view *view, uint32_t operand,
                                 vm_formula *formula)
{
    char name[] = "operand a";
    name[sizeof name - 2] = letter_of(operand);
    VM_TRY(vm_require_real(name, view->type, "an expression"));
    if (view->rank != 0 || view->buffer || !view->host) {
        p->leaf[operand] = (uint8_t)(VM_TERM_ARRAY + formula->array_count);
        formula->array_operand[formula->array_count++] = (uint8_t)operand;
        return VKMAT_OK;
    }
    if (vm_view_check_host("a scalar", view) != VKMAT_OK)
        return vm_invalid("operand %c, %s", letter_of(operand), vkmat_error_message());
    p->leaf[operand] = (uint8_t)(VM_TERM_SCALAR + formula->scalar_count);
    formula->scalars[formula->scalar_count++] =
        (vm_scalar){vm_element_bits(view, view->offset), view->type, operand};
    return VKMAT_OK;
}

vkmat_status vm_formula_parse(const char *text, const vkmat_view *operands, uint32_t operand_count,
                              bool has_x, vm_formula *formula)
{
    if (!text)
        return vm_invalid("the expression is NULL");
    if (operand_count > VM_EXPRESSION_OPERANDS)
        return vm_invalid("an expression takes at most %d operands, not %" PRIu32,
                          VM_EXPRESSION_OPERANDS, operand_count);
    if (operand_count && !operands)
        return vm_invalid("the expression's %" PRIu32 " operands are NULL", operand_count);
    *formula = (vm_formula){0};
    parser p = {text, text, &formula->form, .operand_count = operand_count, .has_x = has_x};
    for (uint32_t i = 0; i < operand_count; i++)
        VM_TRY(take_operand(&p, &operands[i], i, formula));
    VM_TRY(parse_choice(&p));
    if (peek(&p))
        return REFUSE(&p, p.at, "expected an operator or the end");
    for (uint32_t i = 0; i < operand_count; i++)
        if (!(p.used >> i & 1))
            return vm_invalid("operand %c is given, but the expression does not use it",
                              letter_of(i));
    return VKMAT_OK;
}

vkmat_status vm_expression_activate(vm_expression *form, vkmat_activation activation)
{
    static const uint8_t functions[] = {[VKMAT_ACTIVATION_RELU] = VM_TERM_RELU,
                                        [VKMAT_ACTIVATION_GELU] = VM_TERM_GELU,
                                        [VKMAT_ACTIVATION_SILU] = VM_TERM_SILU};
    if ((size_t)activation >= VM_COUNT(functions))
        return vm_invalid("activation %d is not a vkmat_activation", (int)activation);
    if (activation == VKMAT_ACTIVATION_NONE)
        return VKMAT_OK;
    if (!vm_expression_present(form))
        form->terms[0] = VM_TERM_X;
    uint32_t length = vm_expression_length(form);
    for (uint32_t i = length; i-- > 0;) {
        if (form->terms[i] != VM_TERM_X)
            continue;
        if (length == VM_EXPRESSION_TERMS)
            return vm_invalid("expression: with the activation of each x, it has more than %d "
                              "names, numbers and operators",
                              VM_EXPRESSION_TERMS);
        memmove(&form->terms[i + 1], &form->terms[i], length++ - i);
        form->terms[i + 1] = functions[activation];
    }
    return VKMAT_OK;
}

/* ---- The arithmetic ---- */

static bool holds(vkmat_type arithmetic, vm_scalar scalar)
{
    const vm_type_info *info = vm_type(scalar.type);
    if (info->exponent_bits || info->bits < 32)
        return true;
    bool negative = info->is_signed && scalar.bits >> (info->bits - 1);
    uint64_t size = (negative ? ~scalar.bits + 1 : scalar.bits) & UINT64_MAX >> (64 - info->bits);
    uint64_t lowest_bit = size & (~size + 1);
    return !size || size / lowest_bit >> (vm_type(arithmetic)->mantissa_bits + 1) == 0;
}

static bool is_too_wide(vkmat_type type)
{
    return type == VKMAT_I64 || type == VKMAT_U64;
}

static bool needs_f64(vkmat_type type)
{
    return type == VKMAT_F64 || type == VKMAT_I32 || type == VKMAT_U32;
}

vkmat_status vm_formula_arithmetic(const vm_formula *formula, const vkmat_view *operands,
                                   vkmat_type result, vkmat_type least, vkmat_type *arithmetic)
{
    static const char reason[] = "an expression is computed in floats, which cannot hold every";
    if (is_too_wide(result))
        return vm_invalid("the result is %s, but %s such integer; cast it afterwards",
                          vkmat_type_name(result), reason);
    bool wide = least == VKMAT_F64 || needs_f64(result);
    for (uint32_t i = 0; i < formula->array_count; i++) {
        vkmat_type type = operands[formula->array_operand[i]].type;
        if (is_too_wide(type))
            return vm_invalid("operand %c is %s, but %s such integer; cast it first",
                              letter_of(formula->array_operand[i]), vkmat_type_name(type), reason);
        wide |= needs_f64(type);
    }
    *arithmetic = wide ? VKMAT_F64 : VKMAT_F32;
    for (uint32_t i = 0; i < formula->scalar_count; i++)
        if (!holds(*arithmetic, formula->scalars[i]))
            return vm_invalid("operand %c is an integer that %s, the expression's arithmetic, "
                              "cannot hold; pass a float if it may be rounded",
                              letter_of(formula->scalars[i].operand), vkmat_type_name(*arithmetic));
    return VKMAT_OK;
}
