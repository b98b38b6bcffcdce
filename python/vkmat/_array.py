"""The device array."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from . import _elementwise, _indexing, _launch, _products, _quantized, _reductions, _types, _views
from ._device import Device, DeviceLike, device_for
from ._native import View, constants
from ._types import BY_NUMBER, DType, Host, Shape

Axes = int | Sequence[int] | None

_DLPACK_CPU = 1, 0


def _is_operand(value: object) -> bool:
    """Anything else gets its own turn at an operator."""
    if isinstance(value, Array | int | float | complex | list | tuple):
        return True
    is_array = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    return is_array and getattr(value, "__array_ufunc__", True) is not None


def _forward(ufunc: np.ufunc) -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike) -> Any:
        return _elementwise.apply(ufunc, (self, other)) if _is_operand(other) else NotImplemented

    return method


def _reflected(ufunc: np.ufunc) -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike) -> Any:
        return _elementwise.apply(ufunc, (other, self)) if _is_operand(other) else NotImplemented

    return method


def _in_place(ufunc: np.ufunc) -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike) -> Any:
        return _elementwise.apply(ufunc, (self, other), self)

    return method


def _unary(ufunc: np.ufunc) -> Callable[[Array], Array]:
    def method(self: Array) -> Any:
        return _elementwise.apply(ufunc, (self,))

    return method


class Array:
    """An array of up to six axes in a device's memory. Make one with `asarray`.

    Operators, the common ufuncs such as np.exp, indexing and the methods follow NumPy, and give
    device arrays. They queue their work. np.asarray(array), item() and the like wait for it, and
    raise if it failed or was interrupted.
    """

    __slots__ = ("__weakref__", "_device", "_view")
    _view: View
    _device: Device

    def __init__(self, *_: object) -> None:
        raise TypeError("make an Array with vkmat.asarray, vkmat.zeros or vkmat.empty")

    @staticmethod
    def _of(view: View, device: Device) -> Array:
        array = object.__new__(Array)
        array._view, array._device = view, device
        return array

    def _with(self, view: View) -> Array:
        return Array._of(view, self._device)

    @property
    def _type(self) -> _types.Type:
        return BY_NUMBER[self._view.type]

    @property
    def device(self) -> Device:
        """Where it lies."""
        return self._device

    @property
    def dtype(self) -> DType:
        """One of NumPy's types, or of ml_dtypes'."""
        return BY_NUMBER[self._view.type].dtype

    @property
    def shape(self) -> Shape:
        """The lengths of its axes."""
        return self._view.shape

    @property
    def ndim(self) -> int:
        """The number of its axes."""
        return len(self._view.shape)

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self._view.shape)

    @property
    def nbytes(self) -> int:
        """The bytes of its elements on the device, where 4-bit values are packed."""
        return (self.size * self._type.bits + 7) // 8

    # ---- Views ----

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        view = self._view
        return self._with(view.relaid(view.shape[::-1], view.strides[::-1], view.offset))

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return self._with(_views.part(self._view, 0)) if self._type.kind == "c" else self

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or zeros if it is real."""
        if self._type.kind == "c":
            return self._with(_views.part(self._view, 1))
        return zeros(self.shape, self.dtype, device=self._device)

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        if self._type.kind != "c":
            raise TypeError(f"an array of {self.dtype} has no imaginary parts to set")
        self.imag[...] = value

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in this order, or reversed."""
        order = axes[0] if len(axes) == 1 else axes or None
        if order is None:
            return self.T
        order = normalize_axis_tuple(order, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"the array has {self.ndim} axes, and {len(order)} were given")
        return self._with(_views.permuted(self._view, order))

    def swapaxes(self, first: int, second: int) -> Array:
        """A view with these two axes swapped."""
        order = list(range(self.ndim))
        first, second = (normalize_axis_index(axis, len(order)) for axis in (first, second))
        order[first], order[second] = second, first
        return self._with(_views.permuted(self._view, order))

    def reshape(self, *shape: Any, order: str = "C") -> Array:
        """A view where the strides allow it, and else a copy. One length may be -1."""
        if order != "C":
            return self.T.reshape(_fortran_shape(shape, order)).T
        lengths = _views.as_shape(shape[0] if len(shape) == 1 else shape)
        lengths = _views.resolved_shape(lengths, self.size)
        view = self._view.reshaped(lengths)
        if view is None:
            dense = self.copy()._view
            view = dense.relaid(lengths, _types.dense_strides(lengths), 0)
        return self._with(view)

    def ravel(self) -> Array:
        """The elements along one axis: a view where the strides allow it."""
        return self.reshape(-1)

    def view(self, dtype: DTypeLike) -> Array:
        """The same bits as another type. A byte is two 4-bit values, the first in its low bits."""
        return self._with(_views.retyped(self._view, _types.type_of(dtype)))

    def __getitem__(self, key: Any) -> Array:
        """Integers, slices, None and ... give a view. One array of indices gives a copy."""
        return _indexing.get(self, key)

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        _indexing.put(self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    # ---- Copies ----

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Converts the values. Floats are rounded to nearest, or truncated to integers."""
        if not copy and np.dtype(dtype) == self.dtype:
            return self
        result = empty(self.shape, dtype, device=self._device)
        assign(result, self)
        return result

    def copy(self) -> Array:
        """A dense, row-major copy."""
        return self.astype(self.dtype)

    def conj(self) -> Array:
        """The complex conjugate. A product needs no such copy: see `matmul`."""
        result: Array = _elementwise.apply(np.conjugate, (self,))
        return result

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (np.asarray(self), self._device)

    # ---- Reductions ----

    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array:
        """The sum over these axes, or all. Narrow floats are added in float32."""
        dtype = _reductions.working_type(self, dtype, out)
        return stored(_reductions.total(self, axis, dtype, keepdims), out)

    def mean(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array:
        """The mean over these axes, or all."""
        dtype = _reductions.working_type(self, dtype, out)
        return stored(_reductions.mean(self, axis, dtype, keepdims), out)

    def max(self, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
        """The greatest over these axes, or all; NaN if there is one."""
        return stored(_reductions.extreme(self, "MAX", axis, keepdims), out)

    def min(self, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
        """The least over these axes, or all; NaN if there is one."""
        return stored(_reductions.extreme(self, "MIN", axis, keepdims), out)

    def any(self, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
        """Whether any element along these axes, or all, is not zero."""
        return stored(_reductions.truth(self, "RMW_ORI", axis, keepdims), out)

    def all(self, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
        """Whether no element along these axes, or all, is zero."""
        return stored(_reductions.truth(self, "RMW_ANDI", axis, keepdims), out)

    def argmax(
        self, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
    ) -> Array:
        """The index of the first greatest element along the axis, or of the flattened array."""
        return stored(_reductions.argmax(self, axis, keepdims), out)

    # ---- Operators ----

    __add__, __radd__, __iadd__ = _forward(np.add), _reflected(np.add), _in_place(np.add)
    __sub__, __rsub__ = _forward(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _forward(np.multiply), _reflected(np.multiply)
    __isub__, __imul__ = _in_place(np.subtract), _in_place(np.multiply)
    __truediv__, __rtruediv__ = _forward(np.divide), _reflected(np.divide)
    __pow__, __rpow__ = _forward(np.power), _reflected(np.power)
    __itruediv__, __ipow__ = _in_place(np.divide), _in_place(np.power)
    __and__, __rand__ = _forward(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _forward(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __rxor__ = _forward(np.bitwise_xor), _reflected(np.bitwise_xor)
    __iand__, __ior__ = _in_place(np.bitwise_and), _in_place(np.bitwise_or)
    __ixor__ = _in_place(np.bitwise_xor)
    __lt__, __le__ = _forward(np.less), _forward(np.less_equal)
    __gt__, __ge__ = _forward(np.greater), _forward(np.greater_equal)
    __eq__, __ne__ = _forward(np.equal), _forward(np.not_equal)  # type: ignore[assignment]
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    def __matmul__(self, other: ArrayLike | _quantized.Quantized) -> Array:
        return _products.product(self, other)

    def __rmatmul__(self, other: ArrayLike) -> Array:
        return _products.product(other, self)

    def __imatmul__(self, other: ArrayLike | _quantized.Quantized) -> Array:
        if len(np.shape(other)) < 2:
            raise ValueError("@= needs a matrix on its right, or the result would lose an axis")
        return _products.as_ufunc(self, other, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        outputs = options.pop("out", (None,))
        if method != "__call__" or options or ufunc.nout != 1:
            what = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
            having = f" with {', '.join(options)}" if options else ""
            raise TypeError(f"vkmat has no {what}{having}; compute it in NumPy after np.asarray")
        if ufunc is np.matmul:
            return _products.as_ufunc(inputs[0], inputs[1], outputs[0])
        return _elementwise.apply(ufunc, inputs, outputs[0])

    # ---- Values, which are waited for ----

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise ValueError("a device array reaches NumPy only as a copy")
        array = _types.download(self._view)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """A capsule that holds a copy in host memory."""
        if copy is False:
            raise BufferError("a device array is exported only as a copy")
        _types.teach_dlpack()
        return _types.download(self._view).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def item(self) -> Any:
        """Its only element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements is not one number")
        return _types.download(self._view).item()

    def tolist(self) -> Any:
        """Its elements, as nested lists of Python numbers."""
        return _types.download(self._view).tolist()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("the truth of an array is ambiguous; use its any() or all()")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self._type.kind not in "iu":
            raise TypeError("only an integer array without axes can stand for an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __str__(self) -> str:
        return str(_types.download(self._view))

    def __repr__(self) -> str:
        try:
            values = np.array2string(np.asarray(self), separator=", ", prefix="Array(")
        except (RuntimeError, IndexError) as error:
            values = f"<{error}>"
        return f"Array({values}, dtype={self.dtype}, device={self._device.name!r})"


def _fortran_shape(shape: tuple[Any, ...], order: str) -> Shape:
    if order != "F":
        raise ValueError(f"order is {order!r}, and must be 'C' or 'F'")
    return _views.as_shape(shape[0] if len(shape) == 1 else shape)[::-1]


def _unpickled(values: Host, device: Device) -> Array:
    return asarray(values, device=device)


def assign(target: Array, value: ArrayLike) -> None:
    """target[...] = value"""
    if isinstance(value, Array):
        source = value
    else:
        source = asarray(value, target.dtype, device=target.device)
    if source._type.kind == "c" and target._type.kind != "c":
        if target._type.kind != "b":
            raise TypeError(f"{target.dtype} would lose the imaginary parts; take .real or abs()")
        source = source != 0
    source = source._with(_views.broadcast(source._view, target.shape))
    if source.dtype == target.dtype:
        _launch.op("COPY", [source], out=target)
        return
    truncates = source._type.kind == "f" and target._type.kind in "iu"
    rounding = constants["ROUND_TOWARD_ZERO"] if truncates else None
    _launch.op("CAST", [source], out=target, rounding=rounding)


def stored(result: Array, out: Any) -> Array:
    """Gives `out`, after copying the result there, or the result if that is None."""
    if out is None:
        return result
    _launch.require_output(out)
    if result.shape != out.shape:
        raise ValueError(f"the result has shape {result.shape}, and out has {out.shape}")
    out[...] = result
    return cast(Array, out)


def asarray(
    values: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Array:
    """Copies anything that NumPy or DLPack can read to a device.

    An Array that already has the type and the device is returned as it is. As in NumPy, Python's
    floats become float64, which is slow on most GPUs and missing on some: give `dtype`.
    """
    if isinstance(values, Array) and (device is None or device_for(device) is values.device):
        return values if dtype is None else values.astype(dtype, copy=False)
    host = _types.to_host(values, dtype)
    if 0 in host.strides:  # on the device it would still be a broadcast, and could not be written
        host = host.copy()
    place = device_for(device)
    return Array._of(place._native.upload(_types.host_view(host)), place)


def from_dlpack(values: Any, *, device: DeviceLike = None) -> Array:
    """Copies a host array that speaks DLPack, such as a PyTorch tensor on the CPU, to a device."""
    host = values if isinstance(values, Array) else _types.from_capsule(values)
    return asarray(host, device=device)


def empty(
    shape: int | Sequence[int], dtype: DTypeLike = np.float32, *, device: DeviceLike = None
) -> Array:
    """A new array with undefined contents. Unlike NumPy's, it is float32 by default."""
    place = device_for(device)
    view = place._native.empty(_types.type_of(dtype).number, _views.as_shape(shape))
    return Array._of(view, place)


def zeros(
    shape: int | Sequence[int], dtype: DTypeLike = np.float32, *, device: DeviceLike = None
) -> Array:
    """A new array of zeros. Unlike NumPy's, it is float32 by default."""
    array = empty(shape, dtype, device=device)
    assign(array, 0)
    return array
