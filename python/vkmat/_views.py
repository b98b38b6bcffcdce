"""Other views of the same memory, by NumPy's rules."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._native import View
from ._types import BY_NUMBER, Shape, Type, type_of


def as_shape(lengths: int | Sequence[int]) -> Shape:
    if isinstance(lengths, int | np.integer):
        return (int(lengths),)
    return tuple([operator.index(length) for length in lengths])


def with_ellipsis_expanded(key: tuple[Any, ...], rank: int) -> list[Any]:
    """One entry for each axis, and None for each new one."""
    dots = [place for place, entry in enumerate(key) if entry is Ellipsis]
    used = len(key) - len(dots) - sum(entry is None for entry in key)
    if len(dots) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > rank:
        raise IndexError(f"too many indices: the array has {rank} axes, and {used} were indexed")
    place = dots[0] if dots else len(key)
    return [*key[:place], *[slice(None)] * (rank - used), *key[place + 1 :]]


def indexed(view: View, entries: Sequence[Any]) -> View:
    """Each of `entries` is an integer, a slice or None."""
    shape, strides, offset = [], [], view.offset
    axes = enumerate(zip(view.shape, view.strides, strict=True))
    for entry in entries:
        if entry is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (length, stride) = next(axes)
        if isinstance(entry, slice):
            taken = range(length)[entry]
            shape.append(len(taken))
            strides.append(stride * taken.step if len(taken) > 1 else stride)
            offset += stride * taken.start if taken else 0
        elif -length <= entry < length:
            offset += stride * (int(entry) % length)
        else:
            raise IndexError(f"index {entry} is out of bounds for axis {axis} with size {length}")
    return view.relaid(tuple(shape), tuple(strides), offset)


def permuted(view: View, axes: Sequence[int]) -> View:
    shape, strides = view.shape, view.strides
    return view.relaid(
        tuple([shape[axis] for axis in axes]), tuple([strides[axis] for axis in axes]), view.offset
    )


def broadcast(view: View, shape: Shape) -> View:
    """As in an assignment, the view may have more axes than `shape`, if they are of length 1."""
    axes = list(zip(view.shape, view.strides, strict=True))
    while len(axes) > len(shape) and axes[0][0] == 1:
        del axes[0]
    axes[:0] = [(1, 0)] * (len(shape) - len(axes))
    if len(axes) > len(shape) or any(
        length not in (1, wanted) for (length, _), wanted in zip(axes, shape, strict=True)
    ):
        raise ValueError(f"an array of shape {view.shape} does not broadcast to {shape}")
    strides = tuple([stride if length != 1 else 0 for length, stride in axes])
    return view.relaid(shape, strides, view.offset)


def resolved_shape(shape: Shape, size: int) -> Shape:
    """With its -1 filled in."""
    known = math.prod(length for length in shape if length != -1)
    filled = shape
    if shape.count(-1) == 1 and known:
        filled = tuple(size // known if length == -1 else length for length in shape)
    if math.prod(filled) != size or min(filled, default=0) < 0:
        raise ValueError(f"cannot reshape an array of size {size} into shape {shape}")
    return filled


def retyped(view: View, new: Type) -> View:
    """The same bits. If the types differ in size, the last axis makes up for it."""
    old, shape, strides = BY_NUMBER[view.type], view.shape, view.strides
    if old.bits == new.bits:
        return view.relaid(shape, strides, view.offset, new.number)
    counts = [view.offset, *shape[-1:], *strides[:-1]]
    is_dense = bool(shape) and (strides[-1] == 1 or shape[-1] == 1)
    if not is_dense or any(count * old.bits % new.bits for count in counts):
        raise ValueError(
            f"to view {old.dtype} as {new.dtype}, the last axis must be contiguous, and its rows "
            "must start and end on whole elements of the new type"
        )
    offset, length, *outer = (count * old.bits // new.bits for count in counts)
    return view.relaid((*shape[:-1], length), (*outer, 1), offset, new.number)


def part(view: View, which: int) -> View:
    """The real parts of a complex view for 0, and the imaginary parts for 1."""
    real = type_of(np.finfo(BY_NUMBER[view.type].dtype).dtype)
    strides = tuple([2 * stride for stride in view.strides])
    return view.relaid(view.shape, strides, 2 * view.offset + which, real.number)
