/* The elementwise functions of GLSL.std.450 and OpenCL.std. */
#include "interp/program.h"

#define PI 3.14159265358979323846

/* ISO C's lgamma writes a global, so it is not for threads. */
static double log_gamma(double x)
{
    if (x <= -100)
        return log(PI / fabs(sin(PI * fmod(x, 1)))) - log_gamma(1 - x);
    if (x < 100)
        return x <= 0 && x == floor(x) ? INFINITY : log(fabs(tgamma(x)));
    double r = 1 / (x * x);
    double series = (1.0 / 12 - r * (1.0 / 360 - r / 1260)) / x;
    return isinf(x) ? x : (x - 0.5) * log(x) - x + 0.5 * log(2 * PI) + series;
}

static double sin_pi(double x)
{
    double turn = remainder(x, 2);
    return sin(PI * (fabs(turn) > 0.5 ? copysign(1, turn) - turn : turn));
}

static double root(double x, double n)
{
    if (n == 0 || (x < 0 && fmod(n, 2) == 0))
        return NAN;
    return copysign(pow(fabs(x), 1 / n), fmod(n, 2) == 0 ? 1 : x);
}

static double floored_remainder(double x, double y)
{
    double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* OpenCL promises seven bits of the quotient, where C promises three. */
static double low_quotient(double x, double y)
{
    double near = fmod(fabs(x), 128 * fabs(y));
    double count = nearbyint((near - remainder(near, y)) / fabs(y));
    return copysign(fmod(count, 128), x) * copysign(1, y);
}

#define UNARY(name, formula)                                                                       \
    static double name(double x)                                                                   \
    {                                                                                              \
        return formula;                                                                            \
    }
#define BINARY(name, formula)                                                                      \
    static double name(double x, double y)                                                         \
    {                                                                                              \
        return formula;                                                                            \
    }

/* clang-format off */
UNARY(sign_of, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0)
UNARY(fraction, x - floor(x))
UNARY(finite_fraction, isinf(x) || x == 0 ? copysign(0, x) : x - floor(x))
UNARY(gamma_sign, x > 0 ? 1 : x == 0 ? copysign(1, x) : fmod(floor(x), 2) == 0 ? 1 : -1)
UNARY(signed_fraction, copysign(isinf(x) ? 0 : x - trunc(x), x))
UNARY(significand_of, frexp(x, &(int){0}))
UNARY(exponent_of, x == 0 || !isfinite(x) ? 0 : logb(x) + 1)
UNARY(integer_log, isnan(x) ? INFINITY : logb(x))
UNARY(radians, x * (PI / 180))
UNARY(degrees, x * (180 / PI))
UNARY(inverse_root, 1 / sqrt(x))
UNARY(reciprocal, 1 / x)
UNARY(power_of_ten, pow(10, x))
UNARY(cos_pi, sin_pi(0.5 - fabs(remainder(x, 2))))
UNARY(tan_pi, sin_pi(x) / cos_pi(x))
UNARY(asin_pi, asin(x) / PI)
UNARY(acos_pi, acos(x) / PI)
UNARY(atan_pi, atan(x) / PI)
BINARY(atan2_pi, atan2(x, y) / PI)
BINARY(lesser, y < x ? y : x)
BINARY(greater, x < y ? y : x)
BINARY(lesser_magnitude, fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
BINARY(greater_magnitude, fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))
BINARY(step_at, y < x ? 0 : 1)
BINARY(quotient, x / y)
BINARY(scaled, ldexp(x, (int)fmax(-9999, fmin(y, 9999))))
BINARY(positive_power, x < 0 || isnan(x + y) || (y == 0 && (x == 0 || isinf(x))) ||
                       (x == 1 && isinf(y)) ? NAN : pow(fabs(x), y))
/* clang-format on */

/* The accuracies are those of the Vulkan specification's table for f32. Where it says that one is
 * inherited from a formula, the figures here cover that formula. No device runs OpenCL.std, so
 * functions that only it has need none. A name of neither set is the decoder's own. */
static const vm_function functions[] = {
    /* Round may take a half either way, which a nudge to its argument allows for. */
    {"Round", NULL, nearbyint, .input_ulps = 0.5F},
    {"RoundEven", "rint", nearbyint},
    {"Trunc", "trunc", trunc},
    {"Floor", "floor", floor},
    {"Ceil", "ceil", ceil},
    {"FSign", "sign", sign_of},
    {"Fract", NULL, fraction},
    {"Radians", "radians", radians, .ulps = 3},
    {"Degrees", "degrees", degrees, .ulps = 3},
    {"Sin", "sin", sin, NULL, 1, 2, 0x1p-11F},
    {"Cos", "cos", cos, NULL, 1, 2, 0x1p-11F},
    {"Tan", "tan", tan, NULL, 3, 2, 0x1p-10F, VM_STEEP},
    {"Asin", "asin", asin, NULL, 4096, 2, 0x1p-12F},
    {"Acos", "acos", acos, NULL, 4096, 2, 0x1p-12F},
    {"Atan", "atan", atan, .ulps = 4096},
    {"Atan2", "atan2", NULL, atan2, .ulps = 4096},
    {"Sinh", "sinh", sinh, NULL, 5, 2, 0x1p-21F},
    {"Cosh", "cosh", cosh, NULL, 5, 2},
    {"Tanh", "tanh", tanh, NULL, 12, 2, 0x1p-21F},
    {"Asinh", "asinh", asinh, NULL, 4, 6, 0x1p-20F},
    {"Acosh", "acosh", acosh, NULL, 4, 6, 0x1p-20F},
    {"Atanh", "atanh", atanh, NULL, 4, 2, 0x1p-20F},
    {"Pow", NULL, NULL, pow, 4, 6, 0, VM_POSITIVE_BASE},
    {"Exp", "exp", exp, NULL, 3, 2},
    {"Exp2", "exp2", exp2, NULL, 3, 3},
    {"Log", "log", log, NULL, 3, 0, 0x1p-21F},
    {"Log2", "log2", log2, NULL, 3, 0, 0x1p-21F},
    {"Sqrt", "sqrt", sqrt, .ulps = 4.5F},
    {"InverseSqrt", "rsqrt", inverse_root, .ulps = 2},
    {"FMin", "fmin_common", NULL, lesser, .quirk = VM_NAN_UNSPECIFIED},
    {"FMax", "fmax_common", NULL, greater, .quirk = VM_NAN_UNSPECIFIED},
    {"NMin", "fmin", NULL, fmin},
    {"NMax", "fmax", NULL, fmax},
    {"Step", "step", NULL, step_at},
    {"OpFRem", "fmod", NULL, fmod, 1, 3},
    {"OpFMod", NULL, NULL, floored_remainder, 1, 3},
    {"Ldexp", "ldexp", NULL, scaled},
    {"Fraction", NULL, signed_fraction},
    {"Significand", NULL, significand_of},
    {"Exponent", NULL, exponent_of},
    {"Unbounded fract", NULL, finite_fraction},
    {"Sign of gamma", NULL, gamma_sign},
    {"Low quotient", NULL, NULL, low_quotient},
    {NULL, "ilogb", integer_log},
    {NULL, "round", round},
    {NULL, "acospi", acos_pi},
    {NULL, "asinpi", asin_pi},
    {NULL, "atanpi", atan_pi},
    {NULL, "atan2pi", NULL, atan2_pi},
    {NULL, "sinpi", sin_pi},
    {NULL, "cospi", cos_pi},
    {NULL, "tanpi", tan_pi},
    {NULL, "cbrt", cbrt},
    {NULL, "erf", erf},
    {NULL, "erfc", erfc},
    {NULL, "exp10", power_of_ten},
    {NULL, "expm1", expm1},
    {NULL, "log10", log10},
    {NULL, "log1p", log1p},
    {NULL, "logb", logb},
    {NULL, "lgamma", log_gamma},
    {NULL, "tgamma", tgamma},
    {NULL, "recip", reciprocal},
    {NULL, "divide", NULL, quotient},
    {NULL, "copysign", NULL, copysign},
    {NULL, "fdim", NULL, fdim},
    {NULL, "hypot", NULL, hypot},
    {NULL, "maxmag", NULL, greater_magnitude},
    {NULL, "minmag", NULL, lesser_magnitude},
    {NULL, "pow", NULL, pow},
    {NULL, "pown", NULL, pow},
    {NULL, "powr", NULL, positive_power},
    {NULL, "rootn", NULL, root},
    {NULL, "remainder", NULL, remainder},
};

const vm_function *vm_function_named(const char *name)
{
    for (const vm_function *f = functions; f < functions + VM_COUNT(functions); f++)
        if ((f->glsl && !strcmp(f->glsl, name)) || (f->opencl && !strcmp(f->opencl, name)))
            return f;
    return NULL;
}
