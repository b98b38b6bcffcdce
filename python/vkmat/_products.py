"""Matrix products and triangular solves."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _array, _elementwise, _launch, _native, _quantized
from ._device import Device, DeviceLike
from ._types import BY_NUMBER, DType, Host, constant, type_number, type_of

_STRUCTURES = [
    "lower",
    "upper",
    "symmetric",
    "hermitian",
    "unit_diagonal",
    "conjugate",
    "inverse",
    "rank_2k",
]


def _structure(argument: str, words: str | None) -> int:
    flags = 0
    for word in (words or "").replace(",", " ").split():
        if word not in _STRUCTURES:
            raise ValueError(f"{argument} has {word!r}; its words are {', '.join(_STRUCTURES)}")
        flags |= _native.constants[word.upper()]
    return flags


@functools.cache
def _result_type(*dtypes: DType) -> DType | None:
    """NumPy's, among the floats of 16 bits or more. With none it is the type of the sums."""
    rows = [row for row in map(type_of, dtypes) if row.kind in "fc" and row.bits >= 16]
    if not rows:
        return None
    if len({row.dtype for row in rows}) == 1:
        return rows[0].dtype
    return np.result_type(*(row.dtype if row.bits > 16 else np.float32 for row in rows))


@functools.cache
def _is_factor_type(dtype: DType) -> bool:
    row = type_of(dtype)
    return row.kind in "fc" or (row.kind in "iu" and row.bits <= 8)


def _largest(array: _array.Array) -> int:
    return max(abs(int(array.max())), abs(int(array.min()))) if array.size else 0


def _widened(a: Any, b: Any, device: Device) -> tuple[_array.Array, _array.Array]:
    """The library multiplies no integers wider than 8 bits, but float64 holds their sums."""
    a, b = _array.asarray(a, device=device), _array.asarray(b, device=device)
    if _largest(a) * _largest(b) * max(a.shape[-1:], default=1) > 2**53:
        raise OverflowError("these integers' sums could pass 2**53; convert them to floats")
    return a.astype(np.float64), b.astype(np.float64)


def _of_wide_integers(
    a: Any, b: Any, out: Any, dtype: Any, device: Device, check: bool
) -> _array.Array:
    """The exact sums, which then wrap as NumPy's do if the result's type is too narrow."""
    _launch.require_output(out, dtype)
    exact = matmul(*_widened(a, b, device), check=check).astype(np.int64)
    if dtype is None:
        own = np.result_type(a.dtype, b.dtype)
        dtype = own if out is None or own == np.bool_ else out.dtype
    return _array.stored(exact.astype(dtype, copy=False), out)


def _factor(value: Any) -> Any:
    return value if isinstance(value, _quantized.Quantized) else _launch.operand(value)


def _are_wide_integers(a: Any, b: Any) -> bool:
    if isinstance(a, _quantized.Quantized) or isinstance(b, _quantized.Quantized):
        return False
    are_integers = type_of(a.dtype).kind in "biu" and type_of(b.dtype).kind in "biu"
    return are_integers and not (_is_factor_type(a.dtype) and _is_factor_type(b.dtype))


def _add_factor(side: str, value: Any, operands: dict[str, Any], settings: dict[str, Any]) -> None:
    if not isinstance(value, _quantized.Quantized):
        is_taken = _is_factor_type(value.dtype)
        operands[side] = value if is_taken else value.astype(np.result_type(value.dtype, "f4"))
        return
    its_operands, its_settings = value._fields(side)
    block = its_settings.get("scale_block")
    if block and settings.get("scale_block", block) != block:
        raise ValueError(f"the factors' blocks differ: {settings['scale_block']} and {block}")
    operands |= its_operands
    settings |= its_settings


def _add_scalar(name: str, value: complex | None, settings: dict[str, Any]) -> None:
    if value is not None:
        number = complex(value)
        settings[name], settings[f"{name}_imaginary"] = number.real, number.imag


def _default_type(operands: dict[str, Any], settings: dict[str, Any]) -> DType | None:
    added = (operands.get(name) for name in ("a", "b", "c", "bias"))
    dtypes = [array.dtype for array in added if array is not None]
    if settings.get("alpha_imaginary") or settings.get("beta_imaginary"):
        dtypes.append(np.dtype(np.complex64))
    return _result_type(*dtypes)


def product(a: Any, b: Any) -> _array.Array:
    """a @ b. Small products are common, so two plain arrays go straight to the library."""
    if type(a) is type(b) is _array.Array and a._device is b._device:
        left, right = a._view, b._view
        if left.type == right.type and left.type in _OWN_RESULT:
            made = _native.enqueue(a._device._native, "gemm", {"a": left, "b": right}, left.type)
            return a._with(made)
    return matmul(a, b)


def as_ufunc(a: Any, b: Any, out: Any) -> _array.Array:
    """np.matmul and @=, which unlike `matmul` do not round a float into an integer `out`."""
    a, b = _factor(a), _factor(b)
    if out is not None:
        for factor in a, b:
            dtype = np.float32 if isinstance(factor, _quantized.Quantized) else factor.dtype
            if type_of(dtype).kind in "fc":
                _elementwise.require_same_kind(np.matmul, np.dtype(dtype), out)
    return matmul(a, b, out)


_OWN_RESULT = {number for number, row in BY_NUMBER.items() if _result_type(row.dtype) is not None}


def matmul(
    a: ArrayLike | _quantized.Quantized,
    b: ArrayLike | _quantized.Quantized,
    /,
    out: _array.Array | Host | None = None,
    *,
    c: ArrayLike | None = None,
    alpha: complex | None = None,
    beta: complex | None = None,
    bias: ArrayLike | None = None,
    activation: str | None = None,
    expression: str | None = None,
    operands: Sequence[ArrayLike] = (),
    a_structure: str | None = None,
    b_structure: str | None = None,
    out_structure: str | None = None,
    dtype: DTypeLike | None = None,
    compute: DTypeLike | None = None,
    accumulator: DTypeLike | None = None,
    saturate: bool = False,
    batch_invariant: bool = False,
    kernel: str | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """expression(activation(alpha * a @ b + beta * c + bias)), in one pass and rounded once.

    Batches broadcast and either factor may be a vector, as in np.matmul. The result has `dtype`,
    else the widest type among the floats of 16 bits or more, else float32; 8-bit and 4-bit
    integers give int32. Wider integers go through float64, and are refused if that could round.
    They give NumPy's type for a plain product, and else float64.

    Args:
        out: Where the result goes, and what is returned. With a NumPy array the call waits, and
            streams host operands through the device, so they may be larger than its memory.
        alpha: 1 by default, as `beta` is.
        activation: "relu", "gelu" or "silu".
        expression: A last step such as "silu(x) * a", where x is the value so far, and a, b, ...
            are `operands`. See `map`.
        a_structure: Words that say what `a` stands for, as `b_structure` does for `b`. With "lower"
            or "upper" only that triangle is read. The rest is zero, unless "symmetric" or
            "hermitian" is added. There are also "unit_diagonal", "conjugate" and "inverse".
        out_structure: "lower" or "upper" computes only that triangle, and leaves the rest of `out`
            alone, or zero. With "symmetric" or "hermitian", "rank_2k" adds the product's transpose.
        compute: Allows rounding the factors to float16, bfloat16 or int8, for speed.
        accumulator: The least precision to sum in; by default float32, float64 or int32.
        saturate: Clamp the result to its type's range.
        batch_invariant: Give a row the same bits, whatever other rows there are.
        kernel: Require a family of kernels, such as "coopmat".
        device: Where to run, if no operand is on a device.
        check: Wait, compare with the CPU reference, and raise CheckError if the result is wrong.
    """
    a, b = _factor(a), _factor(b)
    given = {"c": c, "bias": bias}
    arrays: dict[str, Any] = {
        name: _launch.operand(value) for name, value in given.items() if value is not None
    }
    if isinstance(operands, _array.Array | np.ndarray):
        raise TypeError("operands is a list of arrays; for one, write operands=[array]")
    if operands:
        arrays["with"] = _launch.expression_operands(operands)
    options = {
        "activation": constant("activation", activation, "ACTIVATION_"),
        "expression": expression,
        "a_structure": _structure("a_structure", a_structure),
        "b_structure": _structure("b_structure", b_structure),
        "d_structure": _structure("out_structure", out_structure),
        "compute": type_number(compute),
        "accumulator": type_number(accumulator),
        "saturate": bool(saturate),
        "batch_invariant": bool(batch_invariant),
        "kernel": kernel,
    }
    settings: dict[str, Any] = {name: value for name, value in options.items() if value}
    _add_scalar("alpha", alpha, settings)
    _add_scalar("beta", beta, settings)
    if _are_wide_integers(a, b):
        device = _launch.common_device((a, b, out, c, bias, *operands), device)
        if not (arrays or settings):
            return _of_wide_integers(a, b, out, dtype, device, check)
        a, b = _widened(a, b, device)
    _add_factor("a", a, arrays, settings)
    _add_factor("b", b, arrays, settings)
    if out is None and dtype is None:
        dtype = _default_type(arrays, settings)
    if out is None and out_structure:
        device = _launch.common_device(arrays.values(), device)
        number, shape = _launch.result_of(device, "gemm", arrays, settings, dtype)
        out = _array.zeros(shape, BY_NUMBER[number].dtype, device=device)
    return _launch.launch(
        "gemm", arrays, settings, out=out, dtype=dtype, device=device, check=check
    )


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    /,
    *,
    lower: bool = False,
    trans: str | int = "N",
    unit_diagonal: bool = False,
    out: _array.Array | Host | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """Solves a @ x = b by substitution, as scipy.linalg.solve_triangular does. Batches broadcast.

    Only the upper triangle of `a` is read, or the `lower` one. `trans` "T" solves with its
    transpose, and "C" with its conjugate transpose. A zero on the diagonal gives infinities or
    NaNs. `out` may be `b`. To solve x @ a = b, use `matmul` with b_structure="upper inverse".
    """
    if trans not in ("N", "T", "C", 0, 1, 2):
        raise ValueError(f"trans is {trans!r}, and must be 'N', 'T' or 'C'")
    matrix, right = (_as_float(_launch.operand(value)) for value in (a, b))
    if trans not in ("N", 0):
        matrix, lower = matrix.mT, not lower
    words = ["inverse", "lower" if lower else "upper"]
    words += ["conjugate"] * (trans in ("C", 2)) + ["unit_diagonal"] * bool(unit_diagonal)
    return matmul(matrix, right, out, a_structure=" ".join(words), device=device, check=check)


def _as_float(array: Any) -> Any:
    is_float = type_of(array.dtype).kind in "fc"
    return array if is_float else array.astype(np.result_type(array.dtype, np.float32))
