"""Arrays, against NumPy's."""

import copy
import operator
import pickle
import random

import ml_dtypes
import numpy as np
import pytest
import vkmat
from python_helpers import close, same

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "int4", "uint4"]
TYPES = ["f2", "f4", "f8", "c8", "c16", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


@pytest.mark.parametrize("dtype", [*TYPES, *NARROW, "float8_e8m0fnu"])
def test_every_type_goes_there_and_back(dtype):
    host = (2 ** (np.arange(15) % 3)).reshape(3, 5).astype(dtype)
    array = vkmat.asarray(host)
    same(array, host)
    same(array[1:, ::-2].T, host[1:, ::-2].T)
    assert np.asarray(array).tobytes() == host.tobytes()


@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_types_have_the_values_of_ml_dtypes(dtype):
    host = np.arange(-6, 7, dtype="f4").astype(dtype)
    same(vkmat.asarray(host).astype("f4"), host.astype("f4"))


def test_awkward_host_arrays(whole):
    host = whole(4, 6)
    records = np.zeros(6, [("flag", "u1"), ("value", "f4")])
    records["value"] = host[0]
    for awkward in (
        host[::-1, 1::2],
        host.T,
        host[:0],
        host[1, 2],
        records["value"],
        host.astype(">f4"),
    ):
        same(vkmat.asarray(awkward), np.asarray(awkward, "f4"))
    spread = vkmat.asarray(np.broadcast_to(host[0], (4, 6)))
    spread[1] = 9
    assert np.asarray(spread)[:, 0].tolist() == [host[0, 0], 9, host[0, 0], host[0, 0]]
    same(vkmat.asarray([[1, 2]]), [[1, 2]])
    same(vkmat.asarray([1, 2], np.float16), np.float16([1, 2]))


def test_an_upload_is_a_copy_and_an_array_is_not_copied_again(whole):
    host = whole(5)
    array, before = vkmat.asarray(host), host.copy()
    host += 1
    same(array, before)
    assert vkmat.asarray(array, "f4", device=array.device) is array
    moved = vkmat.asarray(array, device="emu:rdna3")
    assert moved.device is vkmat.Device("emu:rdna3")
    same(moved, before)


def random_key(choose, rank):
    def bound():
        return choose.choice([None, *range(-7, 8)])

    def entry():
        return choose.choice(
            [choose.randrange(-3, 3), slice(bound(), bound(), choose.choice([None, 2, -1, -3]))]
        )

    key = [entry() for _ in range(choose.randint(0, rank))]
    if key and choose.random() < 0.4:
        key[choose.randrange(len(key))] = choose.choice([[2, -1, 0], np.array([[1], [0]])])
    for extra in None, Ellipsis:
        if choose.random() < 0.3:
            key.insert(choose.randint(0, len(key)), extra)
    return tuple(key)


def test_indexing_follows_numpy():
    choose, host = random.Random(1), np.arange(3 * 4 * 5, dtype="f4").reshape(3, 4, 5)
    array = vkmat.asarray(host, device="cpu")
    for turn in range(400):
        key = random_key(choose, 3)
        same(array[key], host[key])
        if not any(isinstance(entry, list) and 2 in entry for entry in key):
            values = np.arange(host[key].size, dtype="f4").reshape(host[key].shape) + turn
            array[key] = host[key] = values
            same(array, host)


def test_slices_and_reshapes_are_views(whole):
    host = whole(4, 6)
    array = vkmat.asarray(host)
    for each in array, host:
        each.T[1::2, ::-1][0] = 7
        each.reshape(2, -1, 3)[1, 2] = np.float32([1, 2, 3])
        each[0] += 1
        each[[3, 1], 2:4] = -8
        each.T.reshape(-1)[0] = 99  # a copy
    same(array, host)
    same(array.reshape((3, 8), order="F"), host.reshape((3, 8), order="F"))
    cube, its = array.reshape(2, 3, 4), host.reshape(2, 3, 4)
    same(cube.transpose(1, -1, 0), its.transpose(1, -1, 0))
    same(cube.mT, its.mT)
    same(array.view("u2")[:, 2:].view("i4"), host.view("u2")[:, 2:].view("i4"))
    same(vkmat.asarray(np.uint8([0x21, 0xF3])).view("uint4"), np.array([1, 2, 3, 15], "uint4"))


def test_overlapping_operands_are_read_first(whole):
    host = whole(6, 6)
    array = vkmat.asarray(host)
    for each in array, host:
        each[1:] = each[:-1]
        each += each.T
        each @= each
        each[...] = each[::-1]
    same(array, host)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_neighbours_in_one_word_do_not_race(dtype):
    host = np.arange(16).astype(dtype)
    array = vkmat.asarray(host, device="emu:vulkan-1.0-minimum")
    for each in array, host:
        each[::2] = each[1::2]
        np.add(each[:5], 1, out=each[5:10])
    same(array, host)


ARITHMETIC = [operator.add, operator.sub, operator.mul]
ORDER = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("f4", "f4"),
        ("f2", "f4"),
        ("f2", "i1"),
        ("i8", "f4"),
        ("u1", "i1"),
        ("i8", "u4"),
        ("f8", "?"),
    ],
)
def test_operators_have_numpys_types_and_values(left, right, whole):
    a, b = whole(3, 1, 4).astype("i8").astype(left), whole(5, 4).astype("i8").astype(right)
    x, y = (vkmat.asarray(each, device="cpu") for each in (a, b))
    for function in *ARITHMETIC, *ORDER, np.maximum, np.minimum:
        for operands, hosts in (
            ((x, y), (a, b)),
            ((a, y), (a, b)),
            ((x, 3), (a, 3)),
            ((2.5, y), (2.5, b)),
        ):
            same(function(*operands), function(*hosts))


def test_arithmetic_on_the_device(whole):
    a, b = whole(3, 4), whole(4) + 5
    x, y = vkmat.asarray(a), vkmat.asarray(b)
    same(-abs(x) * y + 1 - x**2, -abs(a) * b + 1 - a**2)
    close(np.exp(x) / y + np.sqrt(y) - 2**x, np.exp(a) / b + np.sqrt(b) - 2**a)
    same((x > 0) & ~(y == 5) | (x < -3), (a > 0) & ~(b == 5) | (a < -3))
    tenth = np.float16([0.1, 0.2])
    same(vkmat.asarray(tenth) == 0.1, tenth == 0.1)
    same(vkmat.asarray(a, "bfloat16") * 0.5, (a / 2).astype("bfloat16"))


def test_a_wider_scalar_is_not_rounded():
    host = np.float32([0.1, 1])
    same(vkmat.asarray(host, device="cpu") == np.float64(0.1), host == np.float64(0.1))
    same(vkmat.asarray(host, device="cpu") + np.float64(0.1), host + np.float64(0.1))


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_integers_are_exact_and_wrap(dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.max, limits.min, limits.max // 3, 5], dtype)
    b, x, y = a[::-1], vkmat.asarray(a), vkmat.asarray(a[::-1])
    for function in *ARITHMETIC, operator.xor, operator.lt, np.maximum:
        same(function(x, y), function(a, b))
    for function in operator.neg, operator.invert, abs, lambda each: each**5:
        same(function(x), function(a))


def test_integers_compare_with_what_their_type_cannot_hold():
    small, signed, unsigned = np.uint8([0, 255]), np.int64([[-1], [5]]), np.uint64([5, 2**64 - 1])
    u, s, big = (vkmat.asarray(each, device="cpu") for each in (small, signed, unsigned))
    for function in ORDER:
        for number in -1, 255, 256, 2**70:
            same(function(u, number), function(small, number))
        same(function(s, big), function(signed, unsigned))
        same(function(big, s), function(unsigned, signed))
    same(np.less(-1, u), np.less(-1, small))
    for function in np.logical_not, np.isfinite, np.isnan:
        same(function(u), function(small))
    same(np.logical_and(u, u[::-1] + 2), np.logical_and(small, small[::-1] + 2))


def test_floats_that_no_integer_holds_are_clamped():
    same(
        vkmat.asarray(np.float32([300, -1, np.nan]), device="cpu").astype("u1"),
        np.uint8([255, 0, 0]),
    )


def test_complex_division_by_extremes():
    a = np.complex64([1 + 2j, 1 + 2j, 3e30 + 1e30j, 1e-30j])
    b = np.complex64([np.inf, complex(1, -np.inf), 1e30 - 2e30j, 1e-30])
    close(vkmat.asarray(a) / vkmat.asarray(b), a / b)


def test_the_parts_can_be_assigned():
    z = vkmat.asarray(np.complex64([1 + 2j]), device="cpu")
    z.real += 1
    z.imag = 7
    same(z, np.complex64([2 + 7j]))


def test_complex_arithmetic(whole):
    a, b = whole(3, 4, dtype="c8"), whole(4, dtype="c8") + 9
    x, y = vkmat.asarray(a), vkmat.asarray(b)
    same(x * y - x.conj() + 2j, a * b - a.conj() + 2j)
    close(x / y, a / b)
    close(abs(x * 1e30) / 1e30, abs(a))
    same(x == x[0], a == a[0])
    same(x.sum(0), a.sum(0))
    x.imag[...], a.imag = x.real, a.real
    x[[2, 0]] = a[[2, 0]] = b
    same(x[[1, 2]], a[[1, 2]])


@pytest.mark.parametrize("dtype", ["f4", "f2", "i2", "?"])
def test_reductions(dtype, whole):
    host = whole(3, 4, 2, dtype=dtype)
    array = vkmat.asarray(host, device=None if dtype == "f4" else "cpu")
    for axis, keepdims in (None, False), (1, True), (-1, False), ((2, 0), True), ((), False):
        for function in np.sum, np.max, np.min, np.any, np.all:
            same(function(array, axis, keepdims=keepdims), function(host, axis, keepdims=keepdims))
        assert array.mean(axis).dtype == host.mean(axis).dtype
        close(np.mean(array, axis), np.mean(host, axis), 1e-3)
    for axis in None, 0, -1:
        same(np.argmax(array, axis), np.argmax(host, axis))


def test_casts_and_joining(whole):
    host = np.float32([-2.7, -0.5, 0, 1.5, 2.5])
    for dtype in "i4", "f2", "?", "c8":
        same(vkmat.asarray(host).astype(dtype), host.astype(dtype))
    a, b = whole(2, 3), whole(2, 1, dtype="f2")
    same(vkmat.concatenate([vkmat.asarray(a), b], -1), np.concatenate([a, b], -1))
    same(vkmat.zeros((2, 0, 3)) + 1, np.zeros((2, 0, 3), "f4"))
    same(vkmat.zeros(3, "int4"), np.zeros(3, "int4"))


def test_out(whole):
    a = whole(3, 4)
    x, out, host = vkmat.asarray(a), vkmat.zeros((4, 3)), np.ones((3, 4), "f4")
    assert np.multiply(x, 2, out=out.T).shape == (3, 4)
    same(out, 2 * a.T)
    host += x
    assert type(host) is np.ndarray
    assert host.tolist() == (a + 1).tolist()
    assert x.sum(0, out=out[:, 0]).tolist() == a.sum(0).tolist() == np.asarray(out)[:, 0].tolist()


def test_out_of_a_wider_type():
    large = vkmat.asarray(np.float16([6e4, 6e4, 1]), device="cpu")
    same(large.sum(out=vkmat.empty((), device="cpu")), np.float32(120001))
    assert large.mean(out=np.empty((), "f8")) == 120001 / 3
    for dtype in "i8", "c8":
        out = vkmat.empty((2, 3), dtype, device="cpu")
        same(np.greater(large, 1, out=out), np.array([[1, 1, 0]] * 2, dtype))


def test_python_values(whole):
    array = vkmat.asarray(np.float32([[1.5, 2], [0, 4]]))
    assert (float(array[0, 0]), int(array[1, 1]), bool(array[1, 0])) == (1.5, 4, False)
    assert (len(array), array.size, array.nbytes, f"{array.max():.2f}") == (2, 4, 16, "4.00")
    assert [row.tolist() for row in array] == [[1.5, 2], [0, 4]]
    assert "abcd"[array.argmax()] == "d"
    assert repr(array[0]) == f"Array([1.5, 2. ], dtype=float32, device={array.device.name!r})"
    for twin in copy.copy(array), copy.deepcopy(array), pickle.loads(pickle.dumps(array)):
        twin += 1
        assert twin.device is array.device
        same(twin, np.asarray(array) + 1)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack(whole):
    host = whole(3, 4).T
    for take in vkmat.from_dlpack, vkmat.asarray:
        same(take(OnlyDLPack(host)), host)
    assert np.from_dlpack(vkmat.asarray(host) + 1).tolist() == (host + 1).tolist()
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(vkmat.asarray(host), copy=False)
    if hasattr(np.dtypes, "register_dlpack_dtype"):
        narrow = host.astype(ml_dtypes.bfloat16)
        same(vkmat.from_dlpack(OnlyDLPack(vkmat.asarray(narrow))), narrow)


def assign(array, key, value):
    array[key] = value


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda x: x[2], IndexError, "index 2 is out of bounds for axis 0"),
        (lambda x: x[0, 0, 0], IndexError, "too many indices"),
        (lambda x: x[[0, -3]], IndexError, "index -3 is out of bounds"),
        (lambda x: x[1.0], IndexError, "must be integers"),
        (lambda x: x[True], IndexError, "For a mask"),
        (lambda x: x[x > 0], IndexError, "For a mask"),
        (lambda x: x[[0], [1]], IndexError, "one axis at a time"),
        (lambda x: x[::0], ValueError, "step cannot be zero"),
        (lambda x: x[(None,) * 5], ValueError, "at most 6 axes"),
        (lambda x: x.reshape(4, -1), ValueError, "cannot reshape an array of size 6"),
        (lambda x: x.reshape(-2, -3), ValueError, "cannot reshape"),
        (lambda x: x.sum(2), np.exceptions.AxisError, "axis 2"),
        (lambda x: x.transpose(0, 0), ValueError, "repeated"),
        (lambda x: x.T.view("u1"), ValueError, "contiguous"),
        (lambda x: x + x.T, ValueError, "3x2.*2x3"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: x + vkmat.zeros(3, device="emu:ampere"), ValueError, "two devices"),
        (lambda x: assign(x, 0, [1, 2]), ValueError, r"\(2,\) does not broadcast to \(3,\)"),
        (lambda x: operator.iadd(x[0], x), ValueError, "3"),
        (lambda x: operator.imul(x.astype("i4"), 0.5), TypeError, "would cut"),
        (lambda x: operator.imatmul(x.astype("i4"), x.T @ x), TypeError, "would cut"),
        (lambda x: operator.imatmul(x[:, :2], x[0, :2]), ValueError, "needs a matrix"),
        (lambda x: x.sum(0, out=x), ValueError, r"shape \(3,\), and out has \(2, 3\)"),
        (lambda x: x.sum(out=[]), TypeError, "not list"),
        (lambda x: setattr(x, "imag", 1), TypeError, "no imaginary parts"),
        (lambda x: x + vkmat.zeros(3, device="cpu"), ValueError, "opened as 'cpu'"),
        (lambda x: x.astype("u1") + 300, OverflowError, "300"),
        (lambda x: x.astype("i4") ** -1, TypeError, "not negative"),
        (lambda x: x.astype("c8").astype("f4"), TypeError, "imaginary parts"),
        (lambda x: np.arctan(x), TypeError, "no arctan of float32"),
        (lambda x: np.add(x, x, where=True), TypeError, "with where"),
        (lambda x: bool(x), ValueError, "ambiguous"),
        (lambda x: np.asarray(x, copy=False), ValueError, "only as a copy"),
        (lambda x: hash(x), TypeError, "unhashable"),
        (lambda x: vkmat.asarray(["a"]), TypeError, "no type <U1"),
        (lambda x: vkmat.asarray(np.ma.masked_equal([1, 2], 2)), TypeError, "mask"),
        (lambda x: vkmat.empty(-1), ValueError, "-1"),
        (lambda x: vkmat.empty(2**45), MemoryError, "bytes"),
        (lambda x: vkmat.empty((2**40, 2**40)), ValueError, "large|many"),
        (lambda x: vkmat.Array([1]), TypeError, "vkmat.asarray"),
        (lambda x: vkmat.Device("emu:nothing"), (ValueError, OSError), "rdna3"),
        (lambda x: vkmat.Device(1.5), TypeError, "string or an index"),
    ],
)
def test_refusals(action, error, words):
    with pytest.raises(error, match=words):
        action(vkmat.zeros((2, 3)))
