"""The check of complex and structured products and solves: right results pass, and faults fail."""

import os

import level3
import numpy as np
import pytest
from products import (
    CONJUGATE,
    HERMITIAN,
    INVERSE,
    LOWER,
    NAMES,
    RANK_2K,
    SYMMETRIC,
    TRIANGLE,
    TYPES,
    UNIT,
    UPPER,
    Product,
    dense,
    narrowed,
    poisoned,
    random_case,
    stored,
    substitute,
    uniform,
)

EFFORT = 20 if os.environ.get("VKMAT_TEST_THOROUGH") else 1
PRECISIONS = ["f32", "c64", "f64", "c128"]
SOLVE = LOWER | INVERSE

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def generator():
    return np.random.default_rng(7)


def steady_triangle(generator, name, size):
    return narrowed(uniform(generator, name, size, size) / size**0.5 + 2 * np.eye(size), name)


def kinds(generator, name, size, other):
    """One product of each kind, with K = `size`."""
    a, b = uniform(generator, name, other, size), uniform(generator, name, size, other)
    c, square = uniform(generator, name, other, other), steady_triangle(generator, name, size)
    alpha = 0.375 - 1.25j if name[0] == "c" else -1.25
    return {
        "gemm": Product(a, b, c, alpha, alpha / 2, of_a=CONJUGATE),
        "hemm": Product(square, b, alpha=alpha, of_a=UPPER | HERMITIAN),
        "herk": Product(a, a.T, c, 1, 0.5, of_b=CONJUGATE, of_d=LOWER | HERMITIAN),
        "her2k": Product(a, b, c, alpha, 1, of_d=UPPER | HERMITIAN | RANK_2K),
        "trmm": Product(a, square, alpha=alpha, of_b=UPPER | UNIT | CONJUGATE),
        "left": Product(square, b, alpha=alpha, of_a=SOLVE | CONJUGATE),
        "right": Product(a, square, alpha=alpha, of_b=SOLVE | UNIT),
    }


KINDS = list(kinds(np.random.default_rng(), "f32", 1, 1))


def result_of(product, name):
    return product.compute(np.zeros((len(product.a), product.b.shape[1]), TYPES[name]))


# ---- Right results ----


def test_the_reference_passes_and_any_one_wrong_element_fails():
    for seed in range(150 * EFFORT):
        generator = np.random.default_rng(seed)
        product, d = random_case(generator)
        product.compute(d)[~stored(d.shape, product.of_d)] = np.nan
        assert product.verdict(d, period=seed % 2 * 3) == "passed", seed
        place = tuple(generator.choice(np.argwhere(stored(d.shape, product.of_d))))
        part = d.imag if d.dtype.kind == "c" and seed % 3 else d.real
        part[place] += [2, np.nan, np.inf][seed // 3 % 3]
        assert product.verdict(d) == "failed", seed


def sprinkled(generator, x, _):
    x = x * (generator.random(x.shape) < 0.8)
    for part in (x.real, x.imag)[: generator.integers(3)]:
        part[tuple(generator.integers(x.shape))] = generator.choice([np.inf, -np.inf, np.nan])
    return x


DATA = {
    "uniform": lambda generator, x, largest: x,
    "positive": lambda generator, x, largest: abs(x.real) + 1j * abs(x.imag),
    "constant": lambda generator, x, largest: np.full_like(x, 0.1 + 0.7j),
    "alternating": lambda generator, x, _: (0.1 + 0.3j) * (-1) ** np.indices(x.shape).sum(0),
    "whole": lambda generator, x, largest: np.round(4 * x),
    "real": lambda generator, x, largest: x.real + 0j,
    "graded": lambda generator, x, largest: x * 10 ** generator.uniform(-6, 6, x.shape),
    "sparse": lambda generator, x, largest: x * (generator.random(x.shape) < 0.1),
    "underflowing": lambda generator, x, largest: x / largest**0.5 / 8,
    "overflowing": lambda generator, x, largest: x * largest**0.5,
    "not finite": sprinkled,
}


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("library", level3.LIBRARIES, ids=lambda path: path.name)
def test_a_blas_is_never_failed(library, data):
    for seed in range(36 * EFFORT):
        generator = np.random.default_rng([seed, len(data)])
        name, routine = PRECISIONS[seed % 4], level3.ROUTINES[seed % 9]

        def make(rows, columns, structure, generator=generator, name=name):
            x = uniform(generator, "c128", rows, columns)
            x = DATA[data](generator, x, float(np.finfo(TYPES[name]).max))
            return poisoned(narrowed(x, name), structure)

        sizes = int(generator.choice([1, 2, 5, 17, 70])), int(generator.choice([1, 4, 11]))
        product, d = level3.run(library, routine, generator, make, *sizes)
        may_break_down = routine == "trsm" and not np.isfinite(d).all()
        unsure = may_break_down or data in ("overflowing", "not finite")
        assert product.verdict(d) in ["passed", "inconclusive"][: 1 + unsure], (seed, routine)


def test_there_is_a_blas_to_try():
    assert level3.LIBRARIES


def chopped(x):
    """Rounded toward zero to f32, with denormals flushed."""
    near = x.astype("f4")
    near = np.where(abs(near) > abs(x), np.nextafter(near, np.float32(0)), near)
    return np.where(abs(near) < np.finfo("f4").tiny, 0, near).astype("f8")


def times(x, y):
    real = chopped(chopped(x.real * y.real) - chopped(x.imag * y.imag))
    return real + 1j * chopped(chopped(x.real * y.imag) + chopped(x.imag * y.real))


def plus(x, y):
    return chopped((x + y).real) + 1j * chopped((x + y).imag)


@pytest.mark.parametrize("data", ["uniform", "positive", "alternating", "real", "graded"])
@pytest.mark.parametrize("alpha_goes_into", ["a", "b", "sum"])
def test_a_device_that_truncates_is_never_failed(generator, data, alpha_goes_into):
    a, b = (
        narrowed(DATA[data](generator, uniform(generator, "c128", 4, 300), 0), "c64") for _ in "ab"
    )
    c, alpha, beta = uniform(generator, "c64", 4, 4), np.array(1 - 1j), np.array(0.25 + 3j)
    left, right = a.astype("c16"), b.T.astype("c16")
    left = times(alpha, left) if alpha_goes_into == "a" else left
    right = times(alpha, right) if alpha_goes_into == "b" else right
    d = np.zeros((4, 4), "c16")
    for column, row in zip(left.T, right):
        d = plus(d, times(column[:, None], row))
    d = times(alpha, d) if alpha_goes_into == "sum" else d
    d = plus(plus(d, d.T.conj()), times(beta, dense(c, UPPER | HERMITIAN).astype("c16")))
    np.fill_diagonal(d.imag, 0)
    product = Product(a, b.T, c, alpha, beta, of_d=UPPER | HERMITIAN | RANK_2K)
    assert product.verdict(d.astype("c8")) != "failed"


def test_alpha_may_flush_or_overflow_a_factor():
    a, b = np.array([[1e-30 + 0j]], "c8"), np.array([[1e30 + 0j]], "c8")
    zero, nan = np.zeros((1, 1), "c8"), np.full((1, 1), complex(np.inf, np.nan), "c8")
    assert Product(a, b, alpha=1e-10j).verdict(zero) == "inconclusive"
    assert Product(a, b, alpha=1e10j).verdict(nan) == "inconclusive"
    assert Product(a, b, alpha=1j).verdict(zero) == "failed"
    assert Product(a, b, alpha=1j).verdict(nan) == "failed"


def test_an_infinity_may_meet_a_structural_zero_or_not():
    product = Product(np.ones((2, 2), "f4"), np.array([[3], [np.inf]], "f4"), of_a=LOWER)

    def verdict(*values):
        return product.verdict(np.array(values, "f4")[:, None])

    assert verdict(3, np.inf) == verdict(np.nan, np.inf) == "passed"
    for wrong in ([4, np.inf], [np.inf, np.inf], [3, np.nan], [3, -np.inf], [3, 3]):
        assert verdict(*wrong) == "failed", wrong


def test_a_nan_input_excuses_only_the_elements_that_it_reaches(generator):
    a, b = uniform(generator, "c64", 2, 5, 5)
    a[1, 2] = np.nan
    product = Product(a, b)
    right = result_of(product, "c64")
    assert product.verdict(right) == "passed"
    assert "20 wrong of 25" in product.report(right * np.nan)
    assert "5 wrong of 25" in product.report(np.nan_to_num(right))


# ---- Faults ----


def narrow_inputs(product):
    def through_f16(x):
        return narrowed(x.real.astype("f2") + 1j * x.imag.astype("f2"), NAMES[x.dtype])

    return product.but(a=through_f16(product.a), b=through_f16(product.b))


def one_term_lost(product):
    a, b = product.a.copy(), product.b.copy()
    (b if product.of_b & INVERSE else a)[[5, 3], [3, 5]] = 0
    return product.but(a=a, b=b)


def toggled(flag, where):
    def fault(product):
        fields = [name for name in ("of_a", "of_b", "of_d") if getattr(product, name) & where]
        return fields and product.but(**{fields[0]: getattr(product, fields[0]) ^ flag})

    return fault


FAULTS = {
    "f16 inputs": narrow_inputs,
    "one term lost": one_term_lost,
    "other triangle": toggled(TRIANGLE, TRIANGLE),
    "unit diagonal read": toggled(UNIT, UNIT),
    "no mirror term": toggled(RANK_2K, RANK_2K),
    "beta ignored": lambda product: product.beta and product.but(beta=0),
}
COMPLEX_FAULTS = {
    "no conjugation": toggled(CONJUGATE, CONJUGATE),
    "symmetric for Hermitian": toggled(SYMMETRIC | HERMITIAN, HERMITIAN),
    "alpha conjugated": lambda each: each.alpha.imag and each.but(alpha=each.alpha.conjugate()),
    "beta real": lambda each: each.beta.imag and each.but(beta=each.beta.real),
}


@pytest.mark.parametrize("name", PRECISIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_planted_faults_fail(generator, kind, name):
    product = kinds(generator, name, 100, 12)[kind]
    assert product.verdict(result_of(product, name)) == "passed"
    for fault, plant in {**FAULTS, **(COMPLEX_FAULTS if name[0] == "c" else {})}.items():
        if faulty := plant(product):
            assert product.verdict(result_of(faulty, name)) == "failed", fault
    for value in (0, np.nan, np.inf):
        assert product.verdict(np.full_like(result_of(product, name), value)) == "failed", value


@pytest.mark.parametrize("name", ["f32", "c64"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_sampled_check_finds_a_lone_error(generator, kind, name):
    product = kinds(generator, name, 64, 64)[kind]
    right = result_of(product, name)
    assert "random projections" in product.report(right, period=32)
    assert product.verdict(right, period=32) == "passed"
    for seed in range(6 * EFFORT):
        d = right.copy()
        place = tuple(generator.choice(np.argwhere(stored(d.shape, product.of_d))))
        d[place] += 0.01j if name == "c64" and seed % 2 else 0.01
        assert product.verdict(d, period=32, seed=seed) == "failed", place


def test_whole_numbers_get_no_allowance(generator):
    a, b = np.round(3 * uniform(generator, "c64", 2, 2, 20000))
    product = Product(a, b.T, alpha=2 + 3j)
    d = result_of(product, "c64")
    assert product.verdict(d) == "passed"
    assert product.verdict(d + 1j) == "failed"


@pytest.mark.parametrize("options", [{}, {"period": 16}, {"atol": 1}])
def test_a_hermitian_diagonal_is_exactly_real(generator, options):
    product = kinds(generator, "c64", 8, 40)["herk"]
    d = result_of(product, "c64")
    d.imag[17, 17] = 1e-30
    report = product.report(d, **options)
    assert "FAILED, 1 wrong of 820 elements" in report
    assert "worst at [17, 17]" in report


def test_the_map_shows_where(generator):
    product = kinds(generator, "c64", 8, 3)["gemm"]
    d = result_of(product, "c64")
    d[1:, 2] += 1j
    assert product.report(d).split()[-3:] == ["...", "..X", "..X"]


def test_a_tolerance_is_on_the_modulus_and_for_a_solve_on_the_residual():
    one = np.ones((1, 1), "c16")
    for product, d in (
        (Product(one, 100 * one), (100 + 0.5j) * one),
        (Product(100 * one, 100 * one, of_a=SOLVE), (1 + 0.005j) * one),
    ):
        assert product.verdict(d) == "failed"
        assert product.verdict(d, rtol=0.006) == product.verdict(d, atol=0.6) == "passed"
        assert product.verdict(d, rtol=0.004) == product.verdict(d, atol=0.4) == "failed"
        assert product.verdict(d * np.nan, atol=np.inf) == "failed"


def test_a_factor_that_is_d_is_refused(generator):
    a, b = uniform(generator, "f32", 2, 4, 4)
    assert "error: B overlaps D" in Product(a, b, of_a=SOLVE).report(b)
    assert "error: A overlaps D" in Product(a, b, of_b=UPPER).report(a)


@pytest.mark.parametrize("kind", ["her2k", "left"])
def test_the_check_can_be_cancelled(generator, kind):
    product = kinds(generator, "c64", 256, 256)[kind]
    d = np.zeros((256, 256), "c8")
    assert "cancel" in product.report(d, period=1, cancel=True)


# ---- Solves ----


def solved(a, b):
    """By substitution in the operands' own precision."""
    return substitute(np.tril(a), b, True)


def ill_conditioned(generator, name, size):
    """A triangle with a condition of 1e30 or more, and a right side with a modest solution."""
    a = np.tril(uniform(generator, name, size, size))
    a[np.diag_indices(size)] = 0.4
    return a, narrowed(dense(a, 0) @ uniform(generator, name, size, 6), name)


@pytest.mark.parametrize("name", PRECISIONS)
def test_substitution_passes_and_inversion_fails_on_an_ill_conditioned_triangle(generator, name):
    size = 115 if name[0] == "c" else 210
    a, b = ill_conditioned(generator, name, size)
    inverse = solved(a, np.eye(size, dtype=a.dtype))
    assert float(abs(inverse).max()) * abs(a).sum(1).max() > 1e30
    for product, turn in (
        (Product(a, b, of_a=SOLVE), np.asarray),
        (Product(b.T, a.T, of_b=UPPER | INVERSE), np.transpose),
    ):
        for period in (0, 4):
            assert product.verdict(turn(solved(a, b)), period=period) == "passed"
            assert product.verdict(turn(inverse @ b), period=period) == "failed"


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_a_solution_may_be_rounded_to_a_narrow_d_and_no_more(generator, name):
    product = kinds(generator, "f32", 200, 8)["left"]
    d = product.rounded(name)
    assert product.verdict(d) == "passed"
    assert product.verdict(d.astype("f4")) == "failed"
    assert product.verdict(narrowed(product.rounded("e4m3").astype("f4"), name)) == "failed"


@pytest.mark.parametrize("data", ["uniform", "positive", "constant", "alternating", "real"])
def test_a_solver_that_truncates_and_applies_alpha_last_is_never_failed(generator, data):
    a, b = (DATA[data](generator, uniform(generator, "c128", 200, n), 0) for n in (200, 3))
    a, b = narrowed(np.eye(200) - a / 100, "c64"), narrowed(b * (1 + 1j), "c64")
    x, reciprocals = b.astype("c16"), plus(1 / a.diagonal().astype("c16"), 0)
    for i, reciprocal in enumerate(reciprocals):
        x[i] = times(x[i], reciprocal)
        x[i + 1 :] = plus(x[i + 1 :], -times(a[i + 1 :, i, None].astype("c16"), x[i]))
    d = times(np.array(1 - 1j), x).astype("c8")
    assert Product(a, b, alpha=1 - 1j, of_a=SOLVE).verdict(d) != "failed"


def test_a_division_may_be_off_by_two_and_a_half_gaps():
    a, b = np.array([[3]], "f4"), np.array([[3, 6]], "f4")
    gap = np.finfo("f4").eps
    assert Product(a, b, of_a=SOLVE).verdict(b / 3 * (1 + 3 * gap)) == "passed"
    assert Product(a, b, of_a=SOLVE).verdict(b / 3 * (1 + 40 * gap)) == "failed"


def test_a_solution_may_decay_to_nothing_but_not_be_all_denormal():
    a = (np.eye(60) - np.eye(60, k=-1) / 7).astype("f4")
    b = np.eye(60, 1, dtype="f4")
    flushed = chopped(solved(a, b).astype("f8")).astype("f4")
    assert flushed[-1] == 0
    assert Product(a, b, of_a=SOLVE).verdict(solved(a, b)) == "passed"
    assert Product(a, b, of_a=SOLVE).verdict(flushed) == "passed"
    assert "denormal" in Product(a * 1e20, b * 1e-20, of_a=SOLVE).report(0 * b)
    assert "denormal" in Product(a, b * 1e-40, of_a=SOLVE).report(0 * b)


@pytest.mark.parametrize("name", ["f32", "c128"])
@pytest.mark.parametrize("period", [0, 4])
def test_a_breakdown_is_inconclusive_and_excuses_no_earlier_error(generator, name, period):
    largest = float(np.finfo(TYPES[name]).max)
    for pivot, reason in ((0, "zero or a denormal"), (8 / largest, "overflow")):
        a, b = steady_triangle(generator, name, 20), 100 + uniform(generator, name, 20, 3)
        a[12, 12] = pivot
        product, d = Product(a, b, of_a=SOLVE), solved(a, b)
        assert reason in product.report(d, period=period)
        assert product.verdict(np.full_like(d, np.nan), period=period) == "inconclusive"
        assert product.verdict(np.where(np.isfinite(d), d, 1), period=period) == "failed"
        d[5, 1] += 0.1
        assert product.verdict(d, period=period) == "failed"


def test_a_nan_in_a_solve_must_come_through(generator):
    for operand in range(2):
        a, b = steady_triangle(generator, "f32", 9), uniform(generator, "f32", 9, 3)
        finite = solved(a, b)
        (a, b)[operand][4, 1] = np.nan
        assert Product(a, b, of_a=SOLVE).verdict(solved(a, b)) == "passed"
        assert Product(a, b, of_a=SOLVE).verdict(finite) == "failed"


def test_nans_fail_on_a_factor_of_an_lu(generator):
    """Its inverse is modest, though that of its magnitudes would overflow."""
    a = uniform(generator, "f32", 700, 700)
    for i in range(len(a)):
        pivot = i + abs(a[i:, i]).argmax()
        a[[i, pivot]] = a[[pivot, i]]
        a[i + 1 :, i] /= a[i, i]
        a[i + 1 :, i + 1 :] -= np.outer(a[i + 1 :, i], a[i, i + 1 :])
    b = uniform(generator, "f32", 700, 2)
    assert Product(a, b, of_a=SOLVE | UNIT).verdict(b * np.nan) == "failed"
