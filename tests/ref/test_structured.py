"""The reference's complex and structured products and solves, against NumPy in long double."""

import os

import ml_dtypes
import numpy as np
import pytest
from products import (
    HERMITIAN,
    INVERSE,
    LOWER,
    RANK_2K,
    UNIT,
    UPPER,
    Product,
    dense,
    random_case,
    stored,
    uniform,
)

CASES = 5000 if os.environ.get("VKMAT_TEST_THOROUGH") else 300

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_every_kind_of_product_is_rounded_once_and_writes_only_its_triangle():
    for seed in range(CASES):
        product, d = random_case(np.random.default_rng(seed))
        product.compute(d)
        exact, kept = np.broadcast_to(product.exact(), d.shape), stored(d.shape, product.of_d)
        facts = ml_dtypes.finfo(d.dtype)
        noise = 1e-14 if (product.of_a | product.of_b) & INVERSE else 1e-17
        bound = float(facts.eps) / 2 * abs(exact) + noise * max(abs(exact).max(), 1)
        assert np.all((abs(dense(d, 0) - exact) <= bound + facts.smallest_subnormal)[kept]), seed
        assert np.all(d[~kept] == 77), seed


@pytest.mark.parametrize("structure", [LOWER, UPPER | UNIT, LOWER | INVERSE, UPPER | INVERSE])
def test_d_may_be_the_general_factor(structure):
    triangle, general = uniform(np.random.default_rng(1), "c64", 2, 3, 20, 20)
    for product in (
        Product(triangle, general, alpha=2j, of_a=structure),
        Product(general, triangle, alpha=2j, of_b=structure),
    ):
        apart = product.compute(np.empty_like(general))
        np.testing.assert_array_equal(product.compute(general), apart)


def test_d_may_be_c():
    a, b, c = uniform(np.random.default_rng(2), "c128", 3, 20, 20)
    product = Product(a, b, c, 1 + 1j, 0.5, of_d=UPPER | HERMITIAN | RANK_2K)
    apart = product.compute(c.copy())
    np.testing.assert_array_equal(product.compute(c), apart)
    assert not c.diagonal().imag.any()


def test_with_alpha_0_only_c_is_read():
    nans, c = np.full((2, 2), np.nan, "c8"), np.array([[1 + 2j, 9], [3j, 4]], "c8")
    product = Product(nans, nans, c, 0, 1j, of_d=LOWER | HERMITIAN | RANK_2K)
    assert product.compute(c).tolist() == [[0, 9], [-3, 0]]
    assert not Product(nans, nans, alpha=0, of_a=LOWER | INVERSE).compute(c).any()


def test_an_infinity_meets_no_zero_of_a_structure():
    a, b = np.ones((2, 2), "f4"), np.array([[1], [complex(np.inf, 2)]], "c8")
    d = Product(a, b, of_a=LOWER).compute(np.zeros_like(b))
    assert d.ravel().tolist() == [1, complex(np.inf, 2)]


def test_division_needs_no_square_of_the_diagonal():
    for size in (1e-300, 1e300):
        a = np.array([[(3 + 4j) * size]])
        d = Product(a, a * 2j, of_a=LOWER | INVERSE).compute(np.zeros_like(a))
        assert abs(d[0, 0] - 2j) < 1e-15
