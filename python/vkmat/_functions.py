"""Expressions, attention, softmax, the norms and concatenation.

`out`, `dtype`, `device` and `check` mean the same in each as in `matmul`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from . import _array, _launch
from ._device import DeviceLike
from ._types import Host


def map(
    expression: str,
    /,
    *operands: ArrayLike,
    out: _array.Array | Host | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """Computes an elementwise expression, such as "silu(a) * b + 0.5", in one kernel.

    The operands are a, b, ... h, and broadcast. Pass a number that changes as an operand, since
    each text is compiled. The operators are C's, with `?:`. The functions are abs, floor, ceil,
    trunc, round, min, max, clamp, isnan, isinf, sqrt, rsqrt, log, exp, pow, sin, cos, tanh, erf,
    relu, sigmoid, silu, gelu and gelu_tanh. It is computed in float32, or float64 if an array
    needs that, and an integer result is rounded and clamped.

    `out`, `dtype`, `device` and `check` are as in `matmul`.
    """
    inputs = _launch.expression_operands(operands)
    return _launch.op(
        "MAP", inputs, expression=expression, out=out, dtype=dtype, device=device, check=check
    )


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    /,
    *,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    out: _array.Array | Host | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """softmax(scale * q @ k.mT + mask) @ v, without storing the scores.

    Each is [..., heads, length, width] in float32, float16 or bfloat16, and may be any view, such
    as the live part of a cache. The heads of `k` and `v` divide those of `q`.

    Args:
        mask: Floats that are added to the scores, or bools of which False hides a key.
        causal: The last query sees every key, and each one before it one key fewer.
        scale: 1 / sqrt(width) by default.

    `out`, `dtype`, `device` and `check` are as in `matmul`.
    """
    given = {"q": q, "k": k, "v": v, "mask": mask}
    arrays = {name: _launch.operand(value) for name, value in given.items() if value is not None}
    if "mask" in arrays and arrays["mask"].dtype == np.bool_:
        device = _launch.common_device([*arrays.values(), out], device)
        arrays["mask"] = map("a ? 0 : -inf", arrays["mask"], dtype=np.float16, device=device)
    settings = {"causal": bool(causal), "scale": scale}
    return _launch.launch(
        "attention", arrays, settings, out=out, dtype=dtype, device=device, check=check
    )


def softmax(
    x: ArrayLike,
    /,
    axis: int = -1,
    *,
    out: _array.Array | Host | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """exp(x) / sum(exp(x)) along an axis. A row that is all minus infinity gives zeros.

    `out`, `dtype`, `device` and `check` are as in `matmul`.
    """
    array = _launch.operand(x)
    axis = normalize_axis_index(axis, array.ndim)
    return _launch.op(
        "SOFTMAX", [array], axis=axis, out=out, dtype=dtype, device=device, check=check
    )


def _present(*values: Any) -> list[Any]:
    return [_launch.operand(value) for value in values if value is not None]


def rms_norm(
    x: ArrayLike,
    /,
    weight: ArrayLike | None = None,
    *,
    epsilon: float = 1e-5,
    out: _array.Array | Host | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """x / sqrt(mean(x ** 2) + epsilon) * weight, along the last axis.

    `out`, `dtype`, `device` and `check` are as in `matmul`.
    """
    inputs = _present(x, weight)
    return _launch.op(
        "RMS_NORM", inputs, epsilon=epsilon, out=out, dtype=dtype, device=device, check=check
    )


def layer_norm(
    x: ArrayLike,
    /,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    epsilon: float = 1e-5,
    out: _array.Array | Host | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """(x - mean) / sqrt(variance + epsilon) * weight + bias, along the last axis.

    `out`, `dtype`, `device` and `check` are as in `matmul`.
    """
    if weight is None and bias is not None:
        weight = np.ones(1, np.float32)
    inputs = _present(x, weight, bias)
    return _launch.op(
        "LAYER_NORM", inputs, epsilon=epsilon, out=out, dtype=dtype, device=device, check=check
    )


def concatenate(
    arrays: Sequence[ArrayLike], /, axis: int = 0, *, device: DeviceLike = None
) -> _array.Array:
    """Joins arrays along an axis, as np.concatenate does."""
    if not len(arrays):
        raise ValueError("there must be at least one array to concatenate")
    place = _launch.common_device(arrays, device)
    operands = [_launch.operand(array) for array in arrays]
    axis = normalize_axis_index(axis, operands[0].ndim)
    dtype = np.result_type(*(operand.dtype for operand in operands))
    inputs = [_array.asarray(operand, dtype, device=place) for operand in operands]
    return _launch.op("CONCAT", inputs, axis=axis)
