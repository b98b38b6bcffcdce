"""Products, solves, quantised weights, expressions and attention, against NumPy."""

import math

import numpy as np
import pytest
import vkmat
from python_helpers import close, same


@pytest.mark.parametrize(
    ("left", "right"),
    [((5, 7), (7, 3)), ((7,), (7, 3)), ((7,), (7,)), ((2, 1, 5, 7), (3, 7, 2)), ((5, 0), (0, 3))],
)
def test_shapes_are_numpys(left, right, whole):
    a, b = whole(*left), whole(*right)
    x, y = vkmat.asarray(a), vkmat.asarray(b)
    for product in x @ y, a @ y, x @ b, np.matmul(x, y), vkmat.matmul(a, b):
        same(product, a @ b)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("f2", "f2", "f2"),
        ("f4", "bfloat16", "f4"),
        ("f2", "bfloat16", "f4"),
        ("f2", "int4", "f2"),
        ("float8_e4m3fn", "float8_e5m2", "f4"),
        ("i1", "i1", "i4"),
        ("i8", "i4", "i8"),
        ("i4", "f4", "f8"),
        ("c8", "f8", "c16"),
    ],
)
def test_result_types(left, right, result, whole):
    a, b = whole(3, 5).astype(left), whole(5, 2).astype(right)
    expected = a.astype(result) @ b.astype(result)
    same(vkmat.asarray(a, device="cpu") @ vkmat.asarray(b, device="cpu"), expected)


def test_wide_integers_are_exact_whatever_the_options():
    a = vkmat.asarray(np.int16([[30001, 2]]), device="cpu")
    exact = np.array([[30001**2 + 4]])
    same(vkmat.matmul(a, a.T, check=True), exact.astype("i2"))
    same(vkmat.matmul(a, a.T, dtype="i8"), exact)
    same(vkmat.matmul(a, a.T, vkmat.empty((1, 1), "i4", device="cpu")), exact.astype("i4"))
    same(vkmat.matmul(a, a.T, alpha=2), 2.0 * exact)
    assert np.matmul(a > 0, a.T > 0, out=np.empty((1, 1))) == 1
    with pytest.raises(OverflowError, match=r"2\*\*53"):
        vkmat.matmul([[2**53 + 1]], [[1]], activation="relu", device="cpu")


def test_the_epilogue(whole):
    a, b, c, bias, gate = whole(5, 7), whole(7, 3), whole(5, 3), whole(3), whole(5, 1)
    result = vkmat.matmul(
        a, b, c=c, alpha=2, beta=-1, bias=bias, activation="relu", check=True,
        expression="x * a + b", operands=[vkmat.asarray(gate), 0.5],
    )  # fmt: skip
    same(result, np.maximum(2 * a @ b - c + bias, 0) * gate + 0.5)
    large = vkmat.matmul(a, b, alpha=1e5, dtype="f2", saturate=True, device="cpu")
    same(large, np.clip(1e5 * (a @ b), -65504, 65504).astype("f2"))


def test_out_on_the_device_and_on_the_host(whole):
    a, b, c = whole(5, 7), whole(7, 3), whole(5, 3)
    out = vkmat.asarray(c)
    assert vkmat.matmul(a, b, out, c=out, check=True) is out
    same(out, a @ b + c)
    for host in np.zeros((3, 10), "f4")[:, ::2].T, np.zeros((5, 3), ">f4"):
        assert vkmat.matmul(a, vkmat.asarray(b) * 2, out=host) is host
        assert host.tolist() == (2 * a @ b).tolist()
    square = whole(4, 4)
    expected = square @ square
    assert vkmat.matmul(square, square, out=square).tolist() == expected.tolist()


def test_host_operands_may_be_larger_than_a_buffer(whole):
    device = vkmat.Device(limits={"maxMemoryAllocationSize": 1 << 20})
    a, b = whole(2048, 256), whole(256, 8)
    with pytest.raises(MemoryError, match="maxMemoryAllocationSize"):
        vkmat.asarray(a, device=device)
    out = vkmat.matmul(a, b, out=np.empty((2048, 8), "f4"), device=device)
    assert np.array_equal(out, a @ b)


def test_a_check_raises_with_the_report(whole, monkeypatch):
    """The fault is planted where the library is called: the product gets another alpha."""
    enqueue = vkmat._native.enqueue
    monkeypatch.setattr(
        vkmat._native,
        "enqueue",
        lambda d, f, fields, out: enqueue(d, f, fields | {"alpha": 2}, out),
    )
    with pytest.raises(vkmat.CheckError, match="(?s)of 15 elements.*expected"):
        vkmat.matmul(whole(5, 7), whole(7, 3), check=True)


def test_an_inconclusive_check_warns_at_the_callers_line():
    a = np.random.default_rng(0).uniform(-1, 1, (2, 4096)).astype("f2")
    with pytest.warns(vkmat.CheckWarning, match="(?i)inconclusive") as caught:
        vkmat.matmul(np.hstack([a, -a]), np.hstack([a, a]).T, accumulator="f2", check=True)
    assert caught[0].filename == __file__


def with_nan_above(matrix):
    return np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan).astype(matrix.dtype)


def test_complex_and_structured_products(whole):
    a, b, c = whole(4, 4, dtype="c8"), whole(4, 3, dtype="c8"), whole(4, 3, dtype="c8")
    lower, strictly = with_nan_above(a), np.tril(a, -1)
    same(vkmat.matmul(a, b, c=c, alpha=2j, beta=1 - 1j), 2j * a @ b + (1 - 1j) * c)
    same(vkmat.matmul(a.real, b.real, alpha=1j, device="cpu"), 1j * (a.real @ b.real))
    hermitian = strictly + strictly.conj().T + np.diag(a.diagonal().real)
    same(vkmat.matmul(lower, b, a_structure="lower hermitian", check=True), hermitian @ b)
    same(vkmat.matmul(b.T, lower, b_structure="lower", device="cpu"), b.T @ np.tril(a))
    gram = vkmat.matmul(b, b.T, b_structure="conjugate", out_structure="upper hermitian")
    same(gram, np.triu(b @ b.conj().T))


@pytest.mark.parametrize(("dtype", "trans"), [("f4", "N"), ("f4", "T"), ("c8", "C")])
def test_solves(dtype, trans, whole):
    a = np.tril(whole(6, 6, dtype=dtype), -1) + 2 * np.eye(6, dtype=dtype)
    x = whole(2, 6, 3, dtype=dtype)
    b = {"N": a, "T": a.T, "C": a.conj().T}[trans] @ x
    close(vkmat.solve_triangular(with_nan_above(a), b, lower=True, trans=trans, check=True), x)


def test_a_solve_in_place_with_a_unit_diagonal(whole):
    a, x = np.triu(whole(5, 5), 1), whole(5)
    b = vkmat.asarray((a + np.eye(5, dtype="f4")) @ x)
    assert vkmat.solve_triangular(a, b, unit_diagonal=True, out=b) is b
    same(b, x)


def test_a_block_format(whole):
    values, scales = whole(6, 2, 32, dtype="i1"), whole(6, 2, 1, dtype="f2") / 2
    data = np.concatenate([scales.view("u1"), values.view("u1")], -1).reshape(6, -1)
    dense, x = (values * scales.astype("f4")).reshape(6, 64), whole(3, 64)
    w = vkmat.Quantized(data, "Q8_0")
    assert (w.shape, w.T.shape) == ((6, 64), (64, 6))
    same(x @ w.T, x @ dense.T)
    same(w @ x[0], dense @ x[0])
    same(w.T.astype("f2"), dense.T.astype("f2"))
    same(w[[5, -2]], dense[[5, -2]])
    with pytest.raises(ValueError, match=r"x @ w\.T"):
        whole(3, 6) @ w
    with pytest.raises(ValueError, match="blocks of 18 bytes"):
        vkmat.Quantized(data, "q4_0")


@pytest.mark.parametrize("device", [None, "cpu"])
def test_scales_and_zero_points_lie_as_the_data_does(device, whole):
    """The scales are square, so they would also fit the wrong way round."""
    data, scale, zero = whole(4, 32, dtype="int4"), whole(4, 4), whole(4, 4, dtype="i1")
    dense = (data.astype("f4") - zero.repeat(8, 1)) * scale.repeat(8, 1)
    w, x = vkmat.Quantized(data, scale=scale, zero=zero, block=8, device=device), whole(3, 32)
    same(vkmat.matmul(x, w.T, check=True), x @ dense.T)
    same(w @ x.T, dense @ x.T)


def test_scales_by_row_tile_and_tensor(whole):
    data, x = whole(8, 32, dtype="float8_e4m3fn"), whole(3, 32)
    for scale, block, spread in [
        (whole(8, 1), None, lambda scale: scale),
        (whole(2, 2), (4, 16), lambda scale: scale.repeat(4, 0).repeat(16, 1)),
        (0.5, None, lambda scale: scale),
    ]:
        w = vkmat.Quantized(data, scale=scale, block=block, device="cpu")
        same(x @ w.T, x @ (data.astype("f4") * spread(scale)).T)


def test_a_zero_point_that_is_a_python_number():
    w = vkmat.Quantized(np.uint8([[130], [127]]), scale=0.5, zero=128, device="cpu")
    same(np.float32([[4, 2]]) @ w, np.float32([[3]]))


@pytest.mark.parametrize("packing", ["gptq_v2", "awq"])
def test_packed_checkpoints(packing, whole):
    def words(nibbles, order=range(8)):
        groups = nibbles.reshape(len(nibbles), -1, 8)[..., order].astype("u4")
        return (groups << np.arange(0, 32, 4, dtype="u4")).sum(-1, dtype="u4").view("i4")

    q, zero, scale, x = whole(32, 16) + 4, whole(2, 16) + 4, whole(2, 16, dtype="f2"), whole(3, 32)
    order = [0, 2, 4, 6, 1, 3, 5, 7] if packing == "awq" else range(8)
    data = words(q, order) if packing == "awq" else words(q.T).T
    w = vkmat.Quantized(
        data, scale=scale, zero=words(zero, order), block=16, packing=packing, device="cpu"
    )
    assert w.shape == (32, 16)
    same(x @ w, x @ ((q - zero.repeat(16, 0)) * scale.repeat(16, 0)))


def test_expressions_softmax_and_norms(whole):
    x, weight, bias = whole(3, 8), whole(8), whole(8)
    close(vkmat.map("silu(a) * b + c", x, weight, 2, check=True), x / (1 + np.exp(-x)) * weight + 2)
    close(vkmat.softmax(x, 0, check=True), np.exp(x) / np.exp(x).sum(0))
    mean_square = (x * x).mean(-1, keepdims=True)
    close(vkmat.rms_norm(x, weight, epsilon=1), x / np.sqrt(mean_square + 1) * weight)
    centred = x - x.mean(-1, keepdims=True)
    close(vkmat.layer_norm(x, bias=bias), centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) + bias)


def test_attention(whole):
    q, k, v = whole(4, 3, 8) / 2, whole(2, 9, 8, dtype="f2"), whole(2, 9, 8, dtype="f2")

    def expected(seen, scale):
        scores = np.where(seen, q @ k[:, :5].repeat(2, 0).mT * scale, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True) @ v[:, :5].repeat(2, 0)

    keys, values, mask = vkmat.asarray(k)[:, :5], vkmat.asarray(v)[:, :5], np.arange(5) % 2 == 0
    causal = vkmat.attention(q, keys, values, causal=True, check=True)
    close(causal, expected(np.tri(3, 5, 2), 1 / math.sqrt(8)), 1e-2)
    close(vkmat.attention(q, keys, values, mask=mask, scale=0.1), expected(mask, 0.1), 1e-2)


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda x: x @ x, ValueError, "2x3"),
        (lambda x: x @ 2.0, ValueError, "B"),
        (lambda x: vkmat.matmul(x, x.T, activation="tanh"), ValueError, "'relu', 'gelu', 'silu'"),
        (lambda x: vkmat.matmul(x, x.T, a_structure="low"), ValueError, "lower, upper"),
        (lambda x: vkmat.matmul(x, x.T, out=x), ValueError, "2x2"),
        (lambda x: vkmat.matmul(x, x.T, out=[]), TypeError, "not list"),
        (lambda x: vkmat.matmul(x, x.T, x[:, :2], dtype="f2"), TypeError, "out is float32"),
        (lambda x: vkmat.matmul(x, x.T, np.broadcast_to(0.0, (2, 2))), ValueError, "read-only"),
        (lambda x: vkmat.matmul(x, x.T, expression="x * a", operands=x), TypeError, "list"),
        (lambda x: vkmat.matmul(x, x.T, kernel="a\0b"), ValueError, "null"),
        (lambda x: vkmat.matmul(x, x.T, device="emu:ampere"), ValueError, "two devices"),
        (lambda x: vkmat.matmul([[2**40]], [[2**40]]), OverflowError, r"2\*\*53"),
        (lambda x: vkmat.solve_triangular(x, x.T), ValueError, "square"),
        (lambda x: vkmat.map("a + * b", x, x), ValueError, "column 5"),
        (lambda x: vkmat.attention(x, x.T, x), ValueError, "width"),
        (lambda x: vkmat.Quantized(x), TypeError, "needs a format"),
        (lambda x: vkmat.Quantized(x, "q9"), ValueError, "q8_0"),
        (lambda x: vkmat.Quantized(x, scale=x[0]), ValueError, "give it two"),
        (
            lambda x: vkmat.matmul(
                [[1.0]], [[1.0]], device=vkmat.Device("emu:rdna3", disable="f64")
            ),
            NotImplementedError,
            "shaderFloat64",
        ),
    ],
)
def test_refusals(action, error, words):
    with pytest.raises(error, match=words):
        action(vkmat.zeros((2, 3)))
