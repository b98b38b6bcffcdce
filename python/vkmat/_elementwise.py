"""NumPy's ufuncs, and so the operators. NumPy chooses the result's type, and the library computes.

Floats go through an expression. An expression would round and clamp integers, so those are stacked
and reduced, which is exact in every width and wraps as NumPy does.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _array, _launch, _views
from ._device import Device
from ._native import constants
from ._types import DType, Shape, type_of

_EXPRESSIONS = {
    "add": "a + b",
    "subtract": "a - b",
    "multiply": "a * b",
    "divide": "a / b",
    "power": "pow(a, b)",
    "maximum": "max(a, b)",
    "minimum": "min(a, b)",
    "negative": "-a",
    "positive": "a",
    "conjugate": "a",
    "absolute": "abs(a)",
    "square": "a * a",
    "rint": "round(a)",
    "equal": "a == b",
    "not_equal": "a != b",
    "less": "a < b",
    "less_equal": "a <= b",
    "greater": "a > b",
    "greater_equal": "a >= b",
    "logical_and": "a && b",
    "logical_or": "a || b",
    "logical_not": "!a",
    "isfinite": "!isnan(a) && !isinf(a)",
    **{name: f"{name}(a)" for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")},
    **{name: f"{name}(a)" for name in ("floor", "ceil", "trunc", "isnan", "isinf")},
}
_EXACT_POWERS = {2: "a * a", 1: "a", -1: "1 / a", 0.5: "sqrt(a)"}
_OF_BOOLS = {
    "bitwise_and": "a && b",
    "bitwise_or": "a || b",
    "bitwise_xor": "a != b",
    "invert": "!a",
    "add": "a || b",
}

# a + bi and c + di give these parts. Scaling keeps the squares in range.
_C, _D = "(abs(c) >= abs(d) ? 1 : c / d)", "(abs(c) >= abs(d) ? (d == 0 ? 0 : d / c) : 1)"
_RATIO = "(min(abs(a), abs(b)) / max(abs(a), abs(b)))"
_OF_COMPLEX = {
    "add": ("a + c", "b + d"),
    "subtract": ("a - c", "b - d"),
    "multiply": ("a * c - b * d", "a * d + b * c"),
    "divide": (
        f"(a * {_C} + b * {_D}) / (c * {_C} + d * {_D})",
        f"(b * {_C} - a * {_D}) / (c * {_C} + d * {_D})",
    ),
    "negative": ("-a", "-b"),
    "positive": ("a", "b"),
    "conjugate": ("a", "-b"),
    "square": ("a * a - b * b", "2 * a * b"),
    "absolute": (
        "isinf(a) || isinf(b) ? inf : a == 0 ? abs(b) : "
        f"max(abs(a), abs(b)) * sqrt(1 + {_RATIO} * {_RATIO})",
    ),
    "equal": ("a == c && b == d",),
    "not_equal": ("a != c || b != d",),
    "isnan": ("isnan(a) || isnan(b)",),
}

# "{}" is S for signed integers, and U for the rest.
_COMPARISONS = {
    "equal": "CMPI_EQ",
    "not_equal": "CMPI_NE",
    "less": "CMPI_{}LT",
    "less_equal": "CMPI_{}LE",
    "greater": "CMPI_{}GT",
    "greater_equal": "CMPI_{}GE",
}
_COMBINATIONS = {
    "add": "RMW_ADDI",
    "multiply": "RMW_MULI",
    "maximum": "RMW_MAX{}",
    "minimum": "RMW_MIN{}",
    "bitwise_and": "RMW_ANDI",
    "bitwise_or": "RMW_ORI",
    "bitwise_xor": "RMW_XORI",
}


def _all_ones(array: _array.Array) -> Any:
    return np.array(-1).astype(array.dtype)


_FROM_OTHER_UFUNCS: dict[str, Callable[..., Any]] = {
    "subtract": lambda a, b: a + -b,
    "negative": lambda a: a * _all_ones(a),
    "invert": lambda a: a ^ _all_ones(a),
    "square": lambda a: a * a,
    "absolute": lambda a: a.copy() if a._type.kind == "u" else np.maximum(a, -a),
    **dict.fromkeys(["positive", "conjugate", "floor", "ceil", "trunc"], lambda a: a.copy()),
}

# For these, an integer matters only as zero or not.
_OF_TRUTHS = {"logical_and", "logical_or", "logical_not", "isnan", "isinf", "isfinite"}

_PYTHON_NUMBERS = (int, float, complex)


def for_integers(name: str, dtype: DType) -> int:
    return constants[name.format("S" if type_of(dtype).kind == "i" else "U")]


def _refusal(ufunc: np.ufunc, dtype: DType) -> TypeError:
    return TypeError(
        f"vkmat has no {ufunc.__name__} of {dtype}; convert with astype, or compute it in NumPy "
        "after np.asarray"
    )


@functools.cache
def _loop_types(ufunc: np.ufunc, given: tuple[Any, ...]) -> tuple[DType, ...]:
    """Those of the inputs, and then the result's."""
    floats = [each for each in given if isinstance(each, np.dtype) and type_of(each).kind == "f"]
    if floats:  # a Python number would widen the floats of ml_dtypes, as it does not NumPy's own
        given = tuple(floats[0] if each is int or each is float else each for each in given)
    return ufunc.resolve_dtypes((*given, None))


def _expression(text: str, inputs: Sequence[Any], **options: Any) -> Any:
    """As a map, but `text` need not use every input."""
    used = sorted(set(re.findall(r"\b[a-d]\b", text)))
    renamed = re.sub(r"\b[a-d]\b", lambda name: "abcd"[used.index(name[0])], text)
    taken = [inputs["abcd".index(name)] for name in used]
    return _launch.op("MAP", taken, expression=renamed, **options)


def _float_operand(value: Any, dtype: DType) -> Any:
    if type(value) in _PYTHON_NUMBERS:
        return _launch.scalar(value, dtype)
    # An expression refuses 64-bit integers, and would take f64 for the 32-bit ones.
    return value.astype(dtype) if type_of(value.dtype).kind in "iu" else value


def _of_floats(
    ufunc: np.ufunc, inputs: list[Any], types: tuple[DType, ...], out: Any, device: Device
) -> Any:
    name = ufunc.__name__
    text = _OF_BOOLS.get(name) if types[0].kind == "b" else None
    text = text or _EXPRESSIONS.get(name)
    if name == "power" and type(inputs[1]) in (int, float) and inputs[1] in _EXACT_POWERS:
        text, inputs = _EXACT_POWERS[inputs[1]], inputs[:1]
    if not text:
        raise _refusal(ufunc, types[0])
    operands = [_float_operand(*pair) for pair in zip(inputs, types, strict=False)]
    dtype = types[-1] if out is None else None
    return _launch.op("MAP", operands, expression=text, out=out, dtype=dtype, device=device)


def _uploaded(inputs: list[Any], types: tuple[DType, ...], device: Device) -> list[_array.Array]:
    pairs = zip(inputs, types, strict=False)
    return [_array.asarray(value, dtype, device=device) for value, dtype in pairs]


def _of_complex(
    ufunc: np.ufunc, inputs: list[Any], types: tuple[DType, ...], device: Device
) -> Any:
    if ufunc is np.power and type(inputs[1]) is int and inputs[1] == 2:
        ufunc, inputs = np.square, inputs[:1]
    texts = _OF_COMPLEX.get(ufunc.__name__)
    if not texts:
        raise _refusal(ufunc, types[0])
    arrays = _uploaded(inputs, types, device)
    parts = [part for array in arrays for part in (array.real, array.imag)]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    result = _array.empty(shape, types[-1], device=device)
    outputs = (result.real, result.imag) if len(texts) == 2 else (result,)
    for text, output in zip(texts, outputs, strict=True):
        _expression(text, parts, out=output)
    return result


def _integer_power(base: _array.Array, exponent: Any) -> Any:
    if type(exponent) is not int or exponent < 0:
        raise TypeError("the power of an integer array must be a Python int, and not negative")
    if exponent < 2:
        return base.copy() if exponent else base * 0 + 1
    half = _integer_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _compare_integers(ufunc: np.ufunc, a: _array.Array, b: _array.Array) -> Any:
    if a.dtype == b.dtype:
        return _launch.op("CMPI", [a, b], cmpi=for_integers(_COMPARISONS[ufunc.__name__], a.dtype))
    # No type holds both int64 and uint64. A negative number is less than any of the latter.
    signed, if_negative = (a, ufunc(-1, 0)) if a._type.kind == "i" else (b, ufunc(0, -1))
    usual = _compare_integers(ufunc, a.view(np.uint64), b.view(np.uint64))
    return usual | (signed < 0) if if_negative else usual & (signed >= 0)


def _lies_outside(value: Any, dtype: DType) -> bool:
    row = type_of(dtype)
    least = -(1 << row.bits - 1) if row.kind == "i" else 0
    return type(value) is int and not least <= value < least + (1 << row.bits)


def _of_integers(
    ufunc: np.ufunc, inputs: list[Any], types: tuple[DType, ...], device: Device
) -> Any:
    name, dtype = ufunc.__name__, types[0]
    if name == "power":
        return _integer_power(_array.asarray(inputs[0], dtype, device=device), inputs[1])
    if name in _COMPARISONS and any(map(_lies_outside, inputs, types)):
        # Then every element compares with that number as zero does.
        answer = ufunc(*((1 if each > 0 else -1) if type(each) is int else 0 for each in inputs))
        shape = np.broadcast_shapes(*map(np.shape, inputs))
        return _array.asarray(np.full(shape, answer), device=device)
    arrays = _uploaded(inputs, types, device)
    if name in _COMPARISONS:
        return _compare_integers(ufunc, *arrays)
    if name in _FROM_OTHER_UFUNCS:
        return _FROM_OTHER_UFUNCS[name](*arrays)
    if name not in _COMBINATIONS:
        raise _refusal(ufunc, dtype)
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    stack = _array.empty((2, int(np.prod(shape))), dtype, device=device)
    for row, array in zip(stack, arrays, strict=True):
        row.reshape(shape)[...] = array
    rmw = for_integers(_COMBINATIONS[name], dtype)
    return _launch.op("REDUCE", [stack], rmw=rmw, axis=0).reshape(shape)


def require_same_kind(ufunc: np.ufunc, dtype: DType, out: Any) -> None:
    _launch.require_output(out)
    order = "buifc"
    if order.index(type_of(dtype).kind) > order.index(type_of(out.dtype).kind):
        raise TypeError(f"{ufunc.__name__} gives {dtype}, which an output of {out.dtype} would cut")


def _expression_can_write(dtype: DType) -> bool:
    return dtype.kind != "c" and not (dtype.kind in "iu" and dtype.itemsize == 8)


def _spread(result: _array.Array, shape: Shape) -> _array.Array:
    """A ufunc's operands also broadcast to its output."""
    if result.ndim > len(shape):
        raise ValueError(f"the result has shape {result.shape}, and out has {shape}")
    return result._with(_views.broadcast(result._view, shape))


def apply(ufunc: np.ufunc, values: Sequence[Any], out: Any = None) -> Any:
    """ufunc(*values, out=out), where one of them is a device array."""
    device = _launch.common_device([*values, out])
    inputs: list[Any] = [
        value if type(value) in _PYTHON_NUMBERS else _launch.operand(value) for value in values
    ]
    given = tuple(type(each) if type(each) in _PYTHON_NUMBERS else each.dtype for each in inputs)
    types = _loop_types(ufunc, given)
    if out is not None:
        require_same_kind(ufunc, types[-1], out)
    if ufunc.__name__ in _OF_TRUTHS and type_of(types[0]).kind in "iu":
        return apply(ufunc, [each != 0 for each in inputs], out)
    kind = type_of(types[0]).kind
    if kind not in "fb":
        result = (_of_complex if kind == "c" else _of_integers)(ufunc, inputs, types, device)
    elif out is None or _expression_can_write(out.dtype):
        return _of_floats(ufunc, inputs, types, out, device)
    else:
        result = _of_floats(ufunc, inputs, types, None, device)
    return result if out is None else _array.stored(_spread(result, out.shape), out)
