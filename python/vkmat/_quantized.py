"""Quantised matrices, which products read as they are stored."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _array, _indexing, _launch, _native, _products
from ._device import Device, DeviceLike
from ._types import Shape, constant


class Quantized:
    """A quantised matrix on a device, for `@` and `matmul`. Nothing is expanded or repacked.

    With `format`, such as "q4_k" or "q8_0", `data` is a GGUF tensor's bytes, a row for each row of
    the matrix. Such a matrix also has `astype`, and `matrix[indices]` looks up rows.

    Otherwise a value is (data - zero) * scale. `data` holds 8-bit or 4-bit integers or any floats,
    and `scale` and `zero` lie the same way round as it does. An element of theirs covers `block`
    values along the axis that is summed, or a tile of `block` = (rows, columns), or by default a
    whole row or column.

    With `packing`, which is "gptq", "gptq_v2" or "awq", the three are a checkpoint's qweight,
    scales and qzeros, and the matrix is [inputs, outputs].
    """

    __array_ufunc__ = None  # so that NumPy leaves `host @ matrix` to this class

    def __init__(
        self,
        data: ArrayLike,
        format: str | None = None,
        *,
        scale: ArrayLike | None = None,
        zero: ArrayLike | None = None,
        block: int | tuple[int, int] | None = None,
        packing: str | None = None,
        device: DeviceLike = None,
    ) -> None:
        if format is None and scale is None and zero is None and packing is None:
            raise TypeError("a quantised matrix needs a format, a scale or a zero point")
        place = _launch.common_device((data, scale, zero), device)
        self._data = _array.asarray(data, device=place)
        if self._data.ndim < 2:
            raise ValueError(f"data must be a matrix or a batch of them, not {self._data.shape}")
        self._scale, self._zero = _factor(scale, "scale", place), _factor(zero, "zero", place)
        self._block, self._packing = block, constant("packing", packing, "PACKING_")
        self._is_transposed = False
        self._format: int | None = None
        self._shape = _unpacked_shape(self._data.shape, self._packing)
        if format is not None:
            self._take_format(format)

    def _take_format(self, name: str) -> None:
        self._format, values, size = _native.parse_format(name.lower())
        *rows, length = self._data.shape
        if self._data.dtype != np.uint8 or length % size:
            raise ValueError(
                f"rows of {name} are uint8, in blocks of {size} bytes, "
                f"but these are {length} of {self._data.dtype}"
            )
        if self._data._view.strides[-1] != 1:
            self._data = self._data.copy()
        self._shape = (*rows, length // size * values)

    @property
    def device(self) -> Device:
        """Where it lies."""
        return self._data.device

    @property
    def shape(self) -> Shape:
        """That of the values that it stands for."""
        *batch, rows, columns = self._shape
        return (*batch, columns, rows) if self._is_transposed else self._shape

    @property
    def T(self) -> Quantized:
        """A view with the last two axes swapped."""
        flipped = copy.copy(self)
        flipped._is_transposed = not self._is_transposed
        return flipped

    def _fields(self, side: str) -> tuple[_launch.Operands, dict[str, Any]]:
        """The operands and settings that make it factor "a" or "b" of a product."""
        if self._format and self._is_transposed != (side == "b"):
            raise ValueError("a block format is summed along its rows: write x @ w.T, or w @ x")
        if self._packing and (side == "a" or self._is_transposed):
            raise ValueError("packed weights are [inputs, outputs]: write x @ w")
        arrays = {side: self._data, f"{side}_scale": self._scale, f"{side}_zero": self._zero}
        operands = {
            name: array.mT if self._is_transposed else array
            for name, array in arrays.items()
            if array is not None
        }
        settings = {f"{side}_format": self._format, "b_packing": self._packing}
        settings["scale_block"], settings["scale_block_n"] = self._blocks(side)
        return operands, {name: value for name, value in settings.items() if value is not None}

    def _blocks(self, side: str) -> tuple[int | None, int | None]:
        """What a scale covers along the summed axis, and across it."""
        if not isinstance(self._block, tuple | list):
            return self._block, None
        along, across = self._block if self._is_transposed == (side == "a") else self._block[::-1]
        if side == "a" and across != 1:
            raise ValueError("only the right factor's scales can cover tiles")
        return along, across if side == "b" else None

    def _require_format(self, action: str) -> None:
        if not self._format or self._scale is not None or self._zero is not None:
            raise TypeError(f"only a matrix in a block format, and without scales, can be {action}")

    def astype(self, dtype: DTypeLike) -> _array.Array:
        """Expands a block format."""
        self._require_format("expanded")
        values: _array.Array = _launch.op("CAST", [self._data], format=self._format, dtype=dtype)
        return values.mT if self._is_transposed else values

    def __getitem__(self, indices: ArrayLike) -> _array.Array:
        """These rows of a block format, in float32, as for token embeddings."""
        self._require_format("indexed")
        if self._is_transposed or isinstance(indices, tuple | slice):
            raise IndexError("a quantised matrix takes an integer, or an array of them, for rows")
        rows = _indexing.checked_indices(indices, len(self._data))
        values: _array.Array = _launch.op("GATHER", [self._data, rows], format=self._format)
        return values

    def __matmul__(self, other: ArrayLike | Quantized) -> _array.Array:
        return _products.matmul(self, other)

    def __rmatmul__(self, other: ArrayLike) -> _array.Array:
        return _products.matmul(other, self)

    def __repr__(self) -> str:
        return f"<vkmat.Quantized {'x'.join(map(str, self.shape))} on {self.device.name}>"


def _factor(values: ArrayLike | None, name: str, device: Device) -> _array.Array | None:
    if values is None:
        return None
    # NumPy would give a Python number 64 bits, which the product has no use for.
    narrow: dict[type, DTypeLike] = {float: "f4", int: "i4" if name == "zero" else "f4"}
    array = _array.asarray(values, narrow.get(type(values)), device=device)
    if array.ndim == 1 and array.size > 1:
        raise ValueError(
            f"{name} has one axis; give it two, to say whether rows or columns have one"
        )
    return array.reshape(1, 1) if array.ndim < 2 else array


def _unpacked_shape(shape: Shape, packing: int | None) -> Shape:
    *batch, rows, columns = shape
    if packing == _native.constants["PACKING_AWQ"]:
        return (*batch, rows, columns * 8)
    return (*batch, rows * 8, columns) if packing else shape
