"""Products of operands as other programs store them: wide integers, and transposed scales."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

CPU = ("--device", "cpu")


def product(tool, *arguments):
    done = tool.run("gemm", *arguments, "--check", "-o", "d.npy")
    return np.load(tool.folder / "d.npy"), done.stderr


@pytest.mark.parametrize(("code", "result"), [("i2", "i4"), ("i4", "i4"), ("i8", "i8")])
def test_wide_integers_need_no_f64_while_their_sums_are_small(tool, whole, code, result):
    a, b = whole(2, 5, 9, dtype=code) * 200, whole(3, 9, dtype=code) * 300
    d, _ = product(tool, a, b, "--trans-b", "--disable=f64")
    assert_array_equal(d, a.astype(result) @ b.T, strict=True)


def test_an_integer_matrix_market_file_is_multiplied_exactly(tool):
    name = tool.file("a.mtx", "%%MatrixMarket matrix array integer general\n1 1\n4097\n")
    d, said = product(tool, name, name, *CPU)
    assert_array_equal(d, np.array([[4097**2]], "i4"), strict=True)
    assert said == ""


def test_whole_numbers_in_a_table_get_a_notice_where_f32_rounds_their_sums(tool):
    name = tool.file("a.csv", "4097\n")
    assert "--type i64 is exact" in product(tool, name, name, *CPU)[1]
    assert product(tool, name, name, "--type=i64", *CPU)[0].tolist() == [[4097**2]]
    assert product(tool, name, tool.file("b.csv", "4095\n"), *CPU)[1] == ""


def test_wide_integers_with_addends(tool, whole):
    a, c, bias = whole(4, 4, dtype="i8") * 99991, whole(4, 4, dtype="i8") * 2**40, np.arange(4)
    d, _ = product(tool, a, a, "--c", c, "--bias", bias, "--alpha=3", "--act=relu", *CPU)
    assert_array_equal(d, np.maximum(3 * a @ a + c + bias, 0), strict=True)
    assert_array_equal(product(tool, a, a, "--alpha=0.5", *CPU)[0], a @ a / 2, strict=True)


def test_an_integer_result_never_wraps(tool):
    a = np.array([[2**20 + 1]], "i4")
    d, said = product(tool, a, a, *CPU)
    assert d.tolist() == [[(2**20 + 1) ** 2]]
    assert "is i64" in said
    assert "i32" in tool.refusal("gemm", a, a, "--out-type=i32", *CPU)
    assert product(tool, a, a, "--out-type=i32", "--saturate", *CPU)[0].tolist() == [[2**31 - 1]]
    d, said = product(tool, a << 10, a << 10, *CPU)
    assert d.dtype == "f8"
    assert "2^53" in said


def test_a_given_integer_product_is_judged_exactly(tool):
    a = np.array([[4097]])
    tool.run("gemm", a, a, "--given", a @ a)
    tool.run("gemm", a, a, "--given", a @ a - 1, code=1)


def test_wide_integers_times_floats(tool, whole):
    a, b = whole(2, 3) / 4, whole(3, 2, dtype="i4")
    d, said = product(tool, a, b, *CPU)
    assert_array_equal(d, (a @ b).astype("f4"), strict=True)
    assert "--b-packing" in said


@pytest.mark.parametrize("side", "ab")
@pytest.mark.parametrize(("lines", "blocks"), [(3, 3), (5, 3), (5, 1)])
def test_scales_stored_like_a_transposed_factor(tool, whole, side, lines, blocks):
    x, w, scales = whole(2, 24), whole(lines, 24, dtype="i1"), whole(lines, blocks)
    expected = x @ (w * scales.repeat(24 // blocks, 1)).T
    factors, stored = (x, w), scales
    if side == "a":
        factors, stored, expected = (w.T, x.T), scales.T, expected.T
    options = [*factors, f"--trans-{side}", f"--{side}-scale", stored, *CPU]
    options += ["--scale-block=8"] * (blocks > 1)
    d, said = product(tool, *options)
    assert f"--trans-{side}-scale" in said
    assert np.array_equal(d, expected) == (lines != blocks)
    d, said = product(tool, *options, f"--trans-{side}-scale")
    assert_array_equal(d, expected)
    assert said == ""


def test_a_negative_axis_counts_from_the_last(tool, whole):
    a = whole(2, 3)
    assert_array_equal(tool.result("op", "reduce", a, "--kind=addf", "--axis=-1", *CPU), a.sum(-1))
    assert_array_equal(tool.result("op", "concat", a, a, "--axis", -1, *CPU), np.hstack([a, a]))
    assert_array_equal(tool.result("op", "reverse", a, "--axis=-2", *CPU), a[::-1])
    assert "axis -3" in tool.refusal("op", "reverse", a, "--axis=-3", *CPU)
