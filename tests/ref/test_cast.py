"""The reference's conversions, against ml_dtypes and against a search among a type's values."""

import subprocess

import ml_dtypes
import numpy as np
import pytest

NARROW = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
FLOATS = {**NARROW, "f32": np.float32, "f64": np.float64}
SMALL = {"i16": np.int16, "u16": np.uint16, "i8": np.int8, "u8": np.uint8}
INTEGERS = {**SMALL, "i32": np.int32, "u32": np.uint32, "i4": ml_dtypes.int4, "u4": ml_dtypes.uint4}
TYPES = {**FLOATS, **INTEGERS, "i64": np.int64, "u64": np.uint64}
EVEN, DOWN, UP, ZERO, AWAY = range(5)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def unsigned(name):
    return f"u{np.dtype(TYPES[name]).itemsize}"


def every(name):
    return np.arange(np.iinfo(unsigned(name)).max + 1).astype(unsigned(name)).view(TYPES[name])


def cast(values, source, target, mode=EVEN, saturate=False):
    words = values.view(unsigned(source)).astype(np.uint64).tobytes()
    command = ["ref_cast", source, target, str(mode), str(int(saturate))]
    output = subprocess.run(command, input=words, capture_output=True, check=True).stdout
    return np.frombuffer(output, np.uint64).astype(unsigned(target)).view(TYPES[target])


def assert_same(actual, expected):
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def finite_values(name):
    values = every(name).astype(np.float64)
    return np.unique(values[np.isfinite(values)])


def around_ties(name, wide):
    """Each value of a type, each midpoint, and their neighbours in the type `wide`."""
    grid = finite_values(name)
    beyond = grid[-1] + (grid[-1] - grid[-2]) / 2
    points = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2, [beyond, -beyond]]).astype(wide)
    return np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])


@pytest.mark.parametrize("source", [*NARROW, *SMALL])
def test_every_pattern_to_every_float(source):
    values = every(source)
    for target, dtype in FLOATS.items():
        assert_same(cast(values, source, target), values.astype(np.float32).astype(dtype))


@pytest.mark.parametrize("source", NARROW)
def test_every_pattern_to_every_integer(source):
    values = every(source)
    rounded = np.nan_to_num(np.rint(values.astype(np.float64)))
    for target, dtype in INTEGERS.items():
        limits = ml_dtypes.iinfo(dtype)
        expected = np.clip(rounded, int(limits.min), int(limits.max))
        np.testing.assert_array_equal(cast(values, source, target).astype(np.float64), expected)


@pytest.mark.parametrize("target", INTEGERS)
def test_integers_wrap_or_clamp(target):
    values, limits = every("i16"), ml_dtypes.iinfo(INTEGERS[target])
    assert_same(cast(values, "i16", target), values.astype(INTEGERS[target]))
    clamped = np.clip(values.astype(np.int64), int(limits.min), int(limits.max))
    assert_same(cast(values, "i16", target, saturate=True), clamped)


@pytest.mark.parametrize("target", NARROW)
def test_f32_at_ties_subnormals_and_overflow(target):
    values = around_ties(target, np.float32)
    assert_same(cast(values, "f32", target), values.astype(NARROW[target]))


@pytest.mark.parametrize("target", NARROW)
def test_f64_rounds_once_in_every_mode(target):
    grid = finite_values(target)
    values = around_ties(target, np.float64)
    values = values[np.abs(values) <= grid[-1]]
    down = grid[np.searchsorted(grid, values, "right") - 1]
    up = grid[np.searchsorted(grid, values, "left")]
    even = np.where(down.astype(NARROW[target]).view(unsigned(target)) & 1, up, down)
    outer, inner = np.where(values < 0, down, up), np.where(values < 0, up, down)
    middle = (down + up) / 2
    nearer = np.where(values < middle, down, up)
    tie = values == middle
    modes = [np.where(tie, even, nearer), down, up, inner, np.where(tie, outer, nearer)]
    for mode, expected in enumerate(modes):
        assert_same(cast(values, "f64", target, mode), np.copysign(expected, values))


@pytest.mark.parametrize("target", NARROW)
def test_past_the_range(target):
    top = finite_values(target)[-1]
    over = np.nan if target == "e4m3" else np.inf
    values = np.array([1e300, -1e300, np.inf, np.nan])
    for mode, expected in {DOWN: [top, -over], UP: [over, -top], ZERO: [top, -top]}.items():
        assert_same(cast(values, "f64", target, mode), np.array([*expected, over, np.nan]))
    assert_same(cast(values, "f64", target, AWAY, True), np.array([top, -top, top, np.nan]))


@pytest.mark.parametrize(("source", "target"), [("f64", "f32"), ("i64", "f32"), ("u64", "f64")])
def test_random_wide_patterns(source, target):
    values = np.random.default_rng(1).integers(0, 2**64, 200_000, np.uint64).view(TYPES[source])
    assert_same(cast(values, source, target), values.astype(TYPES[target]))
