/* Every exported name, made from the table of routines. Each interface says, for each kind of
 * argument, what TYPE it has, how to READ it into a vm_blas_call and how to GIVE it from one.
 * T is (the integers' type, alpha's type, beta's type). */
#include "blas/shortcut.h"

#define FIRST(first, second, third) first
#define SECOND(first, second, third) second
#define THIRD(first, second, third) third
#define INTEGER(T) FIRST T
#define TYPE_OF_alpha(T) SECOND T
#define TYPE_OF_beta(T) THIRD T
#define PASS(kind, field, T) field

/* ---- Fortran. C callers leave out the letters' hidden lengths, so they are made anew. ---- */

/* The letters of an option, and the number of the first. */
#define LETTERS_trans_a "NTC", VM_AS_IT_IS
#define LETTERS_trans_b LETTERS_trans_a
#define LETTERS_side "LR", VM_LEFT
#define LETTERS_uplo "UL", VM_UPPER
#define LETTERS_diag "NU", VM_NON_UNIT

VM_INLINE int option_of(const char *letter, const char *letters, int first)
{
    for (int i = 0; letters[i]; i++)
        if ((*letter & ~('a' ^ 'A')) == letters[i])
            return first + i;
    return 0;
}

static void *letter_of(int option, const char *letters, int first)
{
    return (char *)letters + (option - first);
}

typedef void *address;
#define FORTRAN_PARAMETER(kind, field, T) address field
#define FORTRAN_READ(kind, field, T) .field = FORTRAN_READ_##kind(field, T)
#define FORTRAN_READ_OPTION(field, T) option_of(field, LETTERS_##field)
#define FORTRAN_READ_COUNT(field, T) (*(const INTEGER(T) *)(field))
#define FORTRAN_READ_SCALAR(field, T) field
#define FORTRAN_READ_ARRAY(field, T) field
#define FORTRAN_GIVE(kind, field, T) FORTRAN_GIVE_##kind(field, T)
#define FORTRAN_GIVE_OPTION(field, T) letter_of(call->field, LETTERS_##field)
#define FORTRAN_GIVE_COUNT(field, T) (&(INTEGER(T)){(INTEGER(T))call->field})
#define FORTRAN_GIVE_SCALAR(field, T) ((void *)call->field)
#define FORTRAN_GIVE_ARRAY(field, T) ((void *)call->field)

#define FORTRAN_IS_CBLAS false
#define FORTRAN_LAYOUT VM_COLUMN_MAJOR
#define FORTRAN_PARAMETERS(ARGUMENTS, T) ARGUMENTS(FORTRAN_PARAMETER, T)
#define FORTRAN_CALL(function, layout, ARGUMENTS, VALUE, T)                                        \
    ((void (*)(FORTRAN_PARAMETERS(ARGUMENTS, T), size_t, size_t, size_t, size_t))(function))(      \
        ARGUMENTS(VALUE, T), 1, 1, 1, 1)

/* ---- CBLAS ---- */

#define CBLAS_PARAMETER(kind, field, T) CBLAS_TYPE_##kind(field, T) field
#define CBLAS_TYPE_OPTION(field, T) int
#define CBLAS_TYPE_COUNT(field, T) INTEGER(T)
#define CBLAS_TYPE_SCALAR(field, T) TYPE_OF_##field(T)
#define CBLAS_TYPE_ARRAY(field, T) address
#define CBLAS_READ(kind, field, T) .field = CBLAS_READ_##kind(field, T)
#define CBLAS_READ_OPTION(field, T) field
#define CBLAS_READ_COUNT(field, T) field
/* A copy, since taking a parameter's own address would rule out a tail call. */
#define CBLAS_READ_SCALAR(field, T)                                                                \
    _Generic(field, vm_by_address : (field), default : &(TYPE_OF_##field(T)){field})
#define CBLAS_READ_ARRAY(field, T) field
#define CBLAS_GIVE(kind, field, T) CBLAS_GIVE_##kind(call->field, CBLAS_TYPE_##kind(field, T))
#define CBLAS_GIVE_OPTION(value, type) value
#define CBLAS_GIVE_COUNT(value, type) (type)(value)
#define CBLAS_GIVE_SCALAR(value, type)                                                             \
    _Generic((type)0, vm_by_address : (value), default : *(type *)(value))
#define CBLAS_GIVE_ARRAY(value, type) (type)(value)

#define CBLAS_IS_CBLAS true
#define CBLAS_LAYOUT layout
#define CBLAS_PARAMETERS(ARGUMENTS, T) int layout, ARGUMENTS(CBLAS_PARAMETER, T)
#define CBLAS_CALL(function, layout, ARGUMENTS, VALUE, T)                                          \
    ((void (*)(CBLAS_PARAMETERS(ARGUMENTS, T)))(function))(layout, ARGUMENTS(VALUE, T))

/* ---- The names ---- */

/* X(number, symbol, interface, integer, the routine's row). First the usual names; then those with
 * 64-bit integers, which OpenBLAS and netlib spell differently in CBLAS; and those of the OpenBLAS
 * in PyPI's wheels of SciPy and NumPy. */
#define NAMES(X, name, ...)                                                                        \
    X(0, name##_, FORTRAN, int32_t, name, __VA_ARGS__)                                             \
    X(1, cblas_##name, CBLAS, int32_t, name, __VA_ARGS__)                                          \
    X(2, name##_64_, FORTRAN, int64_t, name, __VA_ARGS__)                                          \
    X(3, cblas_##name##64_, CBLAS, int64_t, name, __VA_ARGS__)                                     \
    X(4, cblas_##name##_64, CBLAS, int64_t, name, __VA_ARGS__)                                     \
    X(5, scipy_##name##_, FORTRAN, int32_t, name, __VA_ARGS__)                                     \
    X(6, scipy_cblas_##name, CBLAS, int32_t, name, __VA_ARGS__)                                    \
    X(7, scipy_##name##_64_, FORTRAN, int64_t, name, __VA_ARGS__)                                  \
    X(8, scipy_cblas_##name##64_, CBLAS, int64_t, name, __VA_ARGS__)

#define EXPORT_WITH(number, symbol, API, routine, family, type, ARGUMENTS, T)                      \
    VKMAT_API void symbol(API##_PARAMETERS(ARGUMENTS, T));                                         \
    void symbol(API##_PARAMETERS(ARGUMENTS, T))                                                    \
    {                                                                                              \
        vm_entry *entry = &vm_entries[routine][number];                                            \
        const void *caller = __builtin_return_address(0);                                          \
        vm_blas_function *next = vm_blas_shortcut(                                                 \
            entry, &(vm_blas_call){ARGUMENTS(API##_READ, T)}, caller, family, type);               \
        if (__builtin_expect(next != NULL, true)) {                                                \
            API##_CALL(next, layout, ARGUMENTS, PASS, T);                                          \
            return;                                                                                \
        }                                                                                          \
        vm_forwarding forwarding;                                                                  \
        next =                                                                                     \
            vm_blas_route(entry, &(vm_blas_call){routine, API##_LAYOUT, ARGUMENTS(API##_READ, T)}, \
                          caller, &forwarding);                                                    \
        if (next)                                                                                  \
            API##_CALL(next, layout, ARGUMENTS, PASS, T);                                          \
        if (next && forwarding.is_watched)                                                         \
            vm_blas_forwarded(&forwarding);                                                        \
    }
#define EXPORT(number, symbol, API, integer, name, family, structure, type, alpha, beta)           \
    EXPORT_WITH(number, symbol, API, VM_ROUTINE_##name, family, type, family##_ARGUMENTS,          \
                (integer, alpha, beta))
#define EXPORTS(...) NAMES(EXPORT, __VA_ARGS__)

VM_BLAS_ROUTINES(EXPORTS)

#define RELAY(API, integer, name, family, structure, type, alpha_type, beta_type)                  \
    static void name##_to_##API##_##integer(const vm_blas_call *call, vm_blas_function *function)  \
    {                                                                                              \
        API##_CALL(function, call->layout, family##_ARGUMENTS, API##_GIVE,                         \
                   (integer, alpha_type, beta_type));                                              \
    }
#define RELAYS(...)                                                                                \
    RELAY(FORTRAN, int32_t, __VA_ARGS__)                                                           \
    RELAY(FORTRAN, int64_t, __VA_ARGS__)                                                           \
    RELAY(CBLAS, int32_t, __VA_ARGS__)                                                             \
    RELAY(CBLAS, int64_t, __VA_ARGS__)

VM_BLAS_ROUTINES(RELAYS)

#define ENTRY(number, text, API, integer, name, ...)                                               \
    [VM_ROUTINE_##name][number] = {.symbol = #text,                                                \
                                   .routine = VM_ROUTINE_##name,                                   \
                                   .is_cblas = API##_IS_CBLAS,                                     \
                                   .has_wide_integers = sizeof(integer) == 8,                      \
                                   .relay = name##_to_##API##_##integer},
#define ENTRIES(...) NAMES(ENTRY, __VA_ARGS__)

vm_entry vm_entries[VM_ROUTINE_COUNT][VM_NAMES_OF_A_ROUTINE] = {VM_BLAS_ROUTINES(ENTRIES)};
