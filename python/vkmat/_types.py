"""NumPy's types and arrays, as the library sees them."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native

Host = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]


class Type(NamedTuple):
    dtype: DType
    name: str
    kind: str  # as NumPy's, which says "V" for most of ml_dtypes
    number: int
    bits: int


def _row(scalar: Any, name: str, kind: str) -> Type:
    return Type(np.dtype(scalar), name, kind, *_native.parse_type(name))


_ROWS = [
    *(_row(f"float{bits}", f"f{bits}", "f") for bits in (16, 32, 64)),
    *(_row(f"complex{bits}", f"c{bits}", "c") for bits in (64, 128)),
    *(_row(f"int{bits}", f"i{bits}", "i") for bits in (8, 16, 32, 64)),
    *(_row(f"uint{bits}", f"u{bits}", "u") for bits in (8, 16, 32, 64)),
    _row(np.bool_, "bool", "b"),
    _row(ml_dtypes.bfloat16, "bf16", "f"),
    _row(ml_dtypes.float8_e4m3fn, "e4m3", "f"),
    _row(ml_dtypes.float8_e5m2, "e5m2", "f"),
    _row(ml_dtypes.float8_e8m0fnu, "e8m0", "f"),
    _row(ml_dtypes.float4_e2m1fn, "e2m1", "f"),
    _row(ml_dtypes.int4, "i4", "i"),
    _row(ml_dtypes.uint4, "u4", "u"),
]
BY_NUMBER = {row.number: row for row in _ROWS}
_BY_DTYPE = {row.dtype: row for row in _ROWS}


def type_of(dtype: DTypeLike) -> Type:
    found = _BY_DTYPE.get(np.dtype(dtype))
    if not found:
        known = ", ".join(row.dtype.name for row in _ROWS)
        raise TypeError(f"vkmat has no type {np.dtype(dtype)}; it has {known}")
    return found


def type_number(dtype: DTypeLike | None) -> int:
    """0, the library's default, for None."""
    return 0 if dtype is None else type_of(dtype).number


def constant(argument: str, value: str | None, prefix: str) -> int | None:
    """The member of a C enum that a word such as "gelu" names."""
    if value is None:
        return None
    found = _native.constants.get(prefix + str(value).upper().replace("-", "_"))
    if found is None:
        names = [name for name in _native.constants if name.startswith(prefix)]
        known = ", ".join(repr(name.removeprefix(prefix).lower()) for name in names)
        raise ValueError(f"{argument} is {value!r}, and must be one of {known}")
    return found


def teach_dlpack() -> None:
    """NumPy 2.5 exchanges ml_dtypes' types once it is told their codes in DLPack."""
    register = getattr(np.dtypes, "register_dlpack_dtype", None)
    codes = {"bf16": 4, "e4m3": 10, "e5m2": 12, "e8m0": 14}
    for row in _ROWS:
        if register and row.name in codes:
            with contextlib.suppress(ValueError):  # somebody has given it another dtype
                register((codes[row.name], row.bits), row.dtype)


def to_host(value: Any, dtype: DTypeLike | None = None) -> Host:
    """As np.asarray, in native byte order, and through DLPack where that is all there is."""
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        try:
            value = np.asarray(value) if hasattr(value, "__array__") else from_capsule(value)
        except TypeError:  # as PyTorch's bfloat16 gives
            value = from_capsule(value)
    if hasattr(value, "mask") and np.ma.isMaskedArray(value):
        raise TypeError("vkmat would ignore the mask of a masked array; use its filled()")
    array: Host = np.asarray(value, dtype)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def from_capsule(value: Any) -> Host:
    teach_dlpack()
    return np.from_dlpack(value)


def dense_strides(shape: Shape) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def can_view(array: Host) -> bool:
    """Whether the library can use the array's own memory."""
    return (
        array.dtype.isnative
        and type_of(array.dtype).bits >= 8
        and array.flags.aligned
        and not any(stride % array.itemsize for stride in array.strides)
    )


def packed(array: Host) -> Host:
    """ml_dtypes gives each 4-bit value a byte, and the library packs two in one."""
    nibbles = np.zeros(array.size + array.size % 2, np.uint8)
    nibbles[: array.size] = array.view(np.uint8).ravel() & 15
    pairs: Host = nibbles[::2] | nibbles[1::2] << 4
    return pairs


def host_view(array: Host) -> _native.View:
    """Of the array's memory if `can_view`, and else of a copy."""
    row = type_of(array.dtype)
    if row.bits < 8:
        memory, strides = packed(array), dense_strides(array.shape)
    else:
        memory = array if can_view(array) else array.copy()
        strides = tuple([stride // memory.itemsize for stride in memory.strides])
    return _native.View(memory, memory.ctypes.data, row.number, array.shape, strides)


def download(view: _native.View) -> Host:
    """Waits for the view's values, and gives a new array of them."""
    row, shape = BY_NUMBER[view.type], view.shape
    array = np.empty(shape, row.dtype)
    memory = array if row.bits >= 8 else np.zeros((array.size + 1) // 2, np.uint8)
    view.download(_native.View(memory, memory.ctypes.data, row.number, shape, dense_strides(shape)))
    if memory is not array:
        nibbles = np.stack([memory & 15, memory >> 4], axis=-1).ravel()
        array = nibbles[: array.size].view(row.dtype).reshape(shape)
    return array
