"""sum, max and the like over any axes, from the library's reduction of one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from . import _array, _elementwise, _launch
from ._native import constants
from ._types import type_of

_Axes = int | Sequence[int] | None


def _chosen(array: _array.Array, axes: _Axes) -> tuple[int, ...]:
    every = range(array.ndim)
    return tuple(every if axes is None else sorted(normalize_axis_tuple(axes, array.ndim)))


def _reduce(
    array: _array.Array, axes: _Axes, keepdims: bool, kind: str = "REDUCE", **options: Any
) -> _array.Array:
    chosen, shape = _chosen(array, axes), array.shape
    kept = [axis for axis in range(len(shape)) if axis not in chosen]
    if len(chosen) == 1:
        axis = chosen[0]
    else:
        merged = math.prod(shape[axis] for axis in chosen)
        array = array.transpose([*kept, *chosen]).reshape([*(shape[axis] for axis in kept), merged])
        axis = len(kept)
    result: _array.Array = _launch.op(kind, [array], axis=axis, **options)
    if not keepdims:
        return result
    return result.reshape([shape[axis] if axis in kept else 1 for axis in range(len(shape))])


def working_type(array: _array.Array, dtype: DTypeLike | None, out: Any) -> DTypeLike | None:
    """A sum for a wider `out` must not be rounded to the array's own type on its way there."""
    _launch.require_output(out)
    if dtype is not None or out is None or type_of(out.dtype).kind not in "fc":
        return dtype
    return np.result_type(array.dtype, np.result_type(out.dtype, np.float32))


def total(
    array: _array.Array, axes: _Axes, dtype: DTypeLike | None, keepdims: bool
) -> _array.Array:
    if dtype is None:
        wide: dict[str, DTypeLike] = {"b": np.int64, "i": np.int64, "u": np.uint64}
        dtype = wide.get(array._type.kind, array.dtype)
    array = array.astype(dtype, copy=False)
    if array._type.kind != "c":
        rmw = constants["RMW_ADDF" if array._type.kind == "f" else "RMW_ADDI"]
        return _reduce(array, axes, keepdims, rmw=rmw)
    result = total(array.real, axes, None, keepdims).astype(dtype)
    result.imag[...] = total(array.imag, axes, None, keepdims)
    return result


def mean(array: _array.Array, axes: _Axes, dtype: DTypeLike | None, keepdims: bool) -> _array.Array:
    if dtype is None:
        dtype = array.dtype if array._type.kind in "fc" else np.float64
    summed = total(array, axes, dtype if type_of(dtype).bits >= 32 else np.float32, keepdims)
    count = math.prod(array.shape[axis] for axis in _chosen(array, axes))
    return (summed / count).astype(dtype, copy=False)


def extreme(array: _array.Array, which: str, axes: _Axes, keepdims: bool) -> _array.Array:
    """`which` is "MAX" or "MIN"."""
    if array._type.kind == "c":
        raise TypeError("complex numbers have no order; take .real or abs()")
    name = f"RMW_{which}IMUMF" if array._type.kind == "f" else f"RMW_{which}{{}}"
    return _reduce(array, axes, keepdims, rmw=_elementwise.for_integers(name, array.dtype))


def truth(array: _array.Array, rmw: str, axes: _Axes, keepdims: bool) -> _array.Array:
    return _reduce(array.astype(np.bool_, copy=False), axes, keepdims, rmw=constants[rmw])


def argmax(array: _array.Array, axis: int | None, keepdims: bool) -> _array.Array:
    return _reduce(array, axis, keepdims, "ARGMAX", dtype=np.int64)
