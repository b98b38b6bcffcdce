"""array[key]: a view, or with an array of indices a gather or a scatter."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from . import _array, _launch, _views
from ._native import constants
from ._types import Host, type_of


class _Selection(NamedTuple):
    view: _array.Array  # by all of the key but its array of indices
    indices: Any = None
    axis: int = 0  # of `view`, that they index
    place: int = 0  # of their axes in the result


def _is_integer(entry: Any) -> bool:
    return isinstance(entry, int | np.integer) and not isinstance(entry, bool)


def _is_basic(entry: Any) -> bool:
    return entry is None or entry is Ellipsis or type(entry) is slice or _is_integer(entry)


def checked_indices(entry: Any, length: int) -> _array.Array | Host:
    """Those on the host may count from the end. The device checks its own as it uses them."""
    indices = _launch.operand(entry)
    if isinstance(entry, list | tuple) and not indices.size:
        indices = indices.astype(np.int32)
    if indices.dtype.kind not in "iu":
        raise IndexError(
            f"indices must be integers, slices, None, ... or an integer array, not {indices.dtype}."
            ' For a mask, use vkmat.map("a ? b : c", mask, x, y)'
        )
    if isinstance(indices, _array.Array) or not indices.size:
        return indices
    for index in int(indices.min()), int(indices.max()):
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for an axis with size {length}")
    return np.asarray(indices.astype(np.int64) % length)


def _select(array: _array.Array, key: Any) -> _Selection:
    key = key if isinstance(key, tuple) else (key,)
    entries = _views.with_ellipsis_expanded(key, array.ndim)
    if all(map(_is_basic, key)):
        return _Selection(array._with(_views.indexed(array._view, entries)))
    position, *others = (place for place, entry in enumerate(entries) if not _is_basic(entry))
    if others:
        raise IndexError("only one axis at a time can be indexed by an array")
    entry, entries[position] = entries[position], slice(None)
    view = array._with(_views.indexed(array._view, entries))
    axis = sum(not _is_integer(before) for before in entries[:position])
    # NumPy counts integers as arrays here, and puts the result's axes first if those lie apart.
    advanced = [at for at, each in enumerate(key) if _is_integer(each) or not _is_basic(each)]
    lie_together = advanced[-1] - advanced[0] < len(advanced)
    indices = checked_indices(entry, view.shape[axis])
    return _Selection(view, indices, axis, axis if lie_together else 0)


def _moved(array: _array.Array, start: int, count: int, place: int) -> _array.Array:
    """With `count` axes from `start` moved to `place`."""
    moving = range(start, start + count)
    order = [axis for axis in range(array.ndim) if axis not in moving]
    order[place:place] = moving
    return array._with(_views.permuted(array._view, order))


def _parts(array: _array.Array) -> tuple[_array.Array, ...]:
    return (array.real, array.imag) if type_of(array.dtype).kind == "c" else (array,)


def get(array: _array.Array, key: Any) -> _array.Array:
    view, indices, axis, place = _select(array, key)
    if indices is None:
        return view
    table = _moved(view, axis, 1, 0)
    return _moved(_launch.op("GATHER", [table, indices]), 0, indices.ndim, place)


def _is_same_view(value: Any, view: _array.Array) -> bool:
    if not isinstance(value, _array.Array) or not view._view.shares_buffer(value._view):
        return False
    one, other = ((v.type, v.offset, v.shape, v.strides) for v in (view._view, value._view))
    return one == other


def put(array: _array.Array, key: Any, value: Any) -> None:
    view, indices, axis, place = _select(array, key)
    if indices is None:
        if not _is_same_view(value, view):  # as it is after `array[key] += ...`
            _array.assign(view, value)
        return
    table = _moved(view, axis, 1, 0)
    updates = _array.empty((*indices.shape, *table.shape[1:]), table.dtype, device=table.device)
    _array.assign(_moved(updates, 0, indices.ndim, place), value)
    updates = updates.reshape(indices.size, *table.shape[1:])
    for out, source in zip(_parts(table), _parts(updates), strict=True):
        _launch.op("SCATTER", [out, indices.ravel(), source], out=out, rmw=constants["RMW_ASSIGN"])
