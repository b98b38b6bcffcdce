"""The one way from operands to the library: queue an operation, or run it into a NumPy array."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _array, _errors, _native
from ._device import Device, DeviceLike, device_for
from ._native import View, constants
from ._types import Host, can_view, download, host_view, to_host, type_number

# By their fields in C: an array, a list of them, or None. A View is a scalar in host memory.
Operands = dict[str, Any]


def scalar(value: Any, dtype: DTypeLike | None = None) -> View:
    """An operand of an expression that is copied by the call, and needs no buffer."""
    return host_view(to_host(value, dtype))


def operand(value: Any) -> _array.Array | Host:
    return value if isinstance(value, _array.Array) else to_host(value)


def expression_operands(values: Iterable[Any]) -> list[Any]:
    """Numbers become scalars, so that another value needs no other kernel."""
    arrays = map(operand, values)
    return [scalar(each) if type(each) is np.ndarray and not each.ndim else each for each in arrays]


def common_device(values: Iterable[Any], asked: DeviceLike = None) -> Device:
    """That of the device arrays among `values`, else the one that is asked for."""
    device = None if asked is None else device_for(asked)
    for value in values:
        if isinstance(value, _array.Array) and value._device is not device:
            if device is not None:
                raise ValueError(
                    f"the operands are on two devices, {device} and {value._device}; "
                    "move one with vkmat.asarray(array, device=...)"
                )
            device = value._device
    return device or device_for(None)


def _each(operands: Operands, convert: Callable[[Any], Any]) -> dict[str, Any]:
    return {
        name: [convert(item) for item in value] if type(value) is list else convert(value)
        for name, value in operands.items()
        if value is not None
    }


def _flat(operands: Operands) -> list[Any]:
    return [
        item for value in operands.values() for item in (value if type(value) is list else (value,))
    ]


def _where_it_lies(value: Any) -> View:
    if isinstance(value, _array.Array):
        return value._view
    return value if isinstance(value, View) else host_view(value)


def _on_device(device: Device, value: Any) -> View:
    if isinstance(value, _array.Array):
        return value._view
    return value if isinstance(value, View) else device._native.upload(host_view(value))


def _snapshot(value: Any) -> View:
    return value if isinstance(value, View) else host_view(np.array(value))


def _shares_memory(value: Any, out: Any) -> bool:
    if isinstance(value, _array.Array):
        return isinstance(out, _array.Array) and value._view.shares_buffer(out._view)
    both_on_host = isinstance(value, np.ndarray) and isinstance(out, np.ndarray)
    return both_on_host and np.may_share_memory(value, out)


def _may_share_a_word(value: Any, out: Any) -> bool:
    """Narrow elements are stored by atomics on a whole word, which no input may be read from."""
    on_device = isinstance(out, _array.Array)
    return on_device and value is not out and out.dtype.itemsize < 4 and _shares_memory(value, out)


def _run_on_host(device: Device, family: str, fields: dict[str, Any], out: Host) -> None:
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if can_view(out):
        _native.run(device._native, family, fields, host_view(out))
        return
    stand_in = host_view(out.astype(out.dtype.newbyteorder("=")))
    _native.run(device._native, family, fields, stand_in)
    out[...] = download(device._native.upload(stand_in))


def _start(
    device: Device, family: str, operands: Operands, settings: dict[str, Any], out: Any, dtype: Any
) -> Any:
    if isinstance(out, np.ndarray):
        _run_on_host(device, family, _each(operands, _where_it_lies) | settings, out)
        return out
    fields = _each(operands, lambda value: _on_device(device, value)) | settings
    if out is None:
        made = _native.enqueue(device._native, family, fields, type_number(dtype))
        return _array.Array._of(made, device)
    _native.enqueue(device._native, family, fields, out._view)
    return out


def _judge(device: Device, family: str, fields: dict[str, Any], result: Any) -> None:
    __tracebackhide__ = True
    verdict, report = _native.check(device._native, family, fields, _snapshot(result))
    if verdict == constants["VERDICT_FAILED"]:
        raise _errors.CheckError(report)
    if verdict == constants["VERDICT_INCONCLUSIVE"]:
        _errors.warn(report)


def require_output(out: Any, dtype: DTypeLike | None = None) -> None:
    if out is None:
        return
    if not isinstance(out, _array.Array | np.ndarray):
        raise TypeError(f"out must be a vkmat.Array or a NumPy array, not {type(out).__name__}")
    if dtype is not None and np.dtype(dtype) != out.dtype:
        raise TypeError(f"dtype is {np.dtype(dtype)}, but out is {out.dtype}")


def launch(
    family: str,
    operands: Operands,
    settings: dict[str, Any],
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    check: bool = False,
) -> _array.Array:
    """Gives `out`, or else a new Array of `dtype` or of the type that the library chooses."""
    require_output(out, dtype)
    inputs = _flat(operands)
    device = common_device([*inputs, out], device)
    before = _each(operands, _snapshot) | settings if check else None
    result = None
    try:
        if not any(_may_share_a_word(value, out) for value in inputs):
            result = _start(device, family, operands, settings, out, dtype)
    except ValueError:
        # The library refuses an output that overlaps an input, where NumPy copies the input.
        if not any(_shares_memory(value, out) for value in inputs):
            raise
    if result is None:
        apart = _each(operands, lambda value: value.copy() if _shares_memory(value, out) else value)
        result = _start(device, family, apart, settings, out, dtype)
    if before is not None:
        _judge(device, family, before, result)
    return cast("_array.Array", result)


def result_of(
    device: Device, family: str, operands: Operands, settings: dict[str, Any], dtype: Any
) -> tuple[int, tuple[int, ...]]:
    """The type and shape that `launch` would make."""
    fields = _each(operands, _where_it_lies) | settings
    return _native.result(device._native, family, fields, type_number(dtype))


def op(
    kind: str,
    inputs: list[Any],
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    check: bool = False,
    **settings: Any,
) -> _array.Array:
    """One of vkmat_op's operations, by its name in C."""
    settings["kind"] = constants[f"OP_{kind}"]
    return launch(
        "op", {"inputs": inputs}, settings, out=out, dtype=dtype, device=device, check=check
    )
