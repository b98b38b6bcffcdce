"""Users' shaders, run by the package's vkmat-run.

So a test gets the very verdicts of the command line, from one checker, and a shader that crashes
its driver fails one test and not the whole run.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _errors, _loader, _tool, _types
from ._device import Device, DeviceLike, name_of
from ._native import DeviceError
from ._types import Host, type_of
from ._views import as_shape

# Mappings are invariant in their keys, which are names or binding numbers.
Inputs = Mapping[Any, ArrayLike | bytes]
Outputs = Mapping[Any, Host]
Report = dict[str, Any]

_CHECK_FAILED, _BAD_INPUT, _UNSUPPORTED = 1, 2, 3
_SAFETENSORS_NAMES = {"e4m3": "F8_E4M3", "e5m2": "F8_E5M2", "e8m0": "F8_E8M0"}
# The tool's advice, as this module spells it.
_SPELLINGS = [
    (r"--in (\S+?)=OPERAND", r'inputs["\1"]'),
    (r"--(in|out) \S+=raw:(FILE|\.\.\.)", "naming it in raw"),
    (r"--out with FILE:SHAPE:TYPE", "an entry in outputs"),
    (r"--push (\S+?)=VALUE, or --zero-push", r'push["\1"]'),
    (r"--(in|out|expect|push|spec) ([^\s=]+)=\S+:", r"\2:"),
    (r"--allow ([a-z,-]+)", r'allow="\1"'),
    (r"--(rtol|atol|allow|strict|expect|check|push|groups|step-budget|subgroup-size)\b", r"\1"),
    (r"--in\b", "input"),
    (r"\braw:(?=\s|$)", "raw"),
]


class Shader:
    """A compute shader to inspect, run on NumPy arrays and check. Loading compiles and validates.

    Args:
        source: The path of a .comp, .glsl, .spv or .spvasm file; GLSL or SPIR-V assembly as text
            of several lines; or binary SPIR-V.
        defines: GLSL macros. `include_dirs` are searched for its includes.
        constants: Specialization constants, by name or id.
        entry: The entry point; by default main, else the first compute one.
        allow: Kinds of finding that are only warnings, such as "race", "uninitialised" or
            "invalid", which repairs a module that breaks rules that drivers tolerate.

    A buffer goes by its binding's number, "SET.NUMBER", or the name of its block, instance or only
    member. An array is laid out as the shader declares the buffer, and converted to its types.
    `bytes`, and the arrays of buffers that are named in `raw`, go unchanged.
    """

    def __init__(
        self,
        source: str | bytes | os.PathLike[str],
        *,
        defines: Mapping[str, object] | None = None,
        include_dirs: Iterable[str | os.PathLike[str]] = (),
        constants: Mapping[Any, float] | None = None,
        entry: str | None = None,
        allow: str | Iterable[str] = (),
    ) -> None:
        self._file, self._content = _located(source)
        self._flags = [
            *(f"--define={name}={_word(value)}" for name, value in (defines or {}).items()),
            *(f"--include={Path(folder).absolute()}" for folder in _listed(include_dirs)),
            *(f"--spec={name}={_word(value)}" for name, value in (constants or {}).items()),
            *([f"--entry={entry}"] if entry else []),
            *(f"--allow={kind}" for kind in _listed(allow)),
        ]
        with _Call(self, "inspect", "cpu") as call:
            call.finish(quietly=True)

    def inspect(
        self,
        device: DeviceLike = None,
        *,
        groups: int | Sequence[int] = 1,
        subgroup_size: int | None = None,
    ) -> Report:
        """What it declares and needs, as `vkmat-run inspect --json` gives it.

        The key "runs" says whether it can run on the device, and "needs" which needs are "met".
        """
        with _Call(self, "inspect", device) as call:
            call.launch(groups, subgroup_size)
            return call.finish()

    def run(
        self,
        inputs: Inputs,
        outputs: Outputs,
        *,
        push: Mapping[Any, ArrayLike] | None = None,
        groups: int | Sequence[int] = 1,
        raw: Collection[Any] = (),
        subgroup_size: int | None = None,
        device: DeviceLike = None,
    ) -> None:
        """Runs it, and fills the arrays of `outputs`.

        A buffer starts as its array in `inputs`, or else as zeros. `push` sets push constants and
        the members of uniform blocks, by name. `groups` counts workgroups along up to three axes.
        """
        __tracebackhide__ = True
        with _Call(self, "shader", device) as call:
            call.launch(groups, subgroup_size)
            call.bind(inputs, outputs, {}, push or {}, raw)
            call.finish()

    def check(
        self,
        inputs: Inputs,
        outputs: Outputs | None = None,
        *,
        expect: Inputs | None = None,
        push: Mapping[Any, ArrayLike] | None = None,
        groups: int | Sequence[int] = 1,
        raw: Collection[Any] = (),
        subgroup_size: int | None = None,
        device: DeviceLike = None,
        rtol: float | None = None,
        atol: float | None = None,
        strict: bool = False,
        step_budget: int | None = None,
    ) -> Report:
        """Runs it as `run` does, and raises CheckError, with the report, if anything is wrong.

        The interpreter looks for races, overruns and undefined values. The device's results are
        compared with the interpreter's, and with the arrays in `expect`. Without `rtol` or `atol`
        the tolerance comes from the arrays' types and shapes. An inconclusive check is a
        CheckWarning; with `strict` it is an error, as are elements that were never written.
        `step_budget` is the instructions that one invocation may execute.

        Returns the report of `vkmat-run shader --json`.
        """
        __tracebackhide__ = True
        with _Call(self, "shader", device) as call:
            call.launch(groups, subgroup_size)
            call.bind(inputs, outputs or {}, expect or {}, push or {}, raw)
            call.options(rtol=rtol, atol=atol, step_budget=step_budget)
            call.flags.append("--strict" if strict else "--check")
            return call.finish()

    def __repr__(self) -> str:
        return f"<vkmat.Shader {self._file}>"


def _located(source: str | bytes | os.PathLike[str]) -> tuple[str, bytes | None]:
    """The name of its file, and what to write there if it has none."""
    if isinstance(source, bytes | bytearray | memoryview):
        return "shader.spv", bytes(source)
    if isinstance(source, str) and "\n" in source:
        is_assembly = re.search(r"^\s*OpCapability\b", source, re.MULTILINE)
        return "shader.spvasm" if is_assembly else "shader.comp", source.encode()
    path = Path(source).absolute()
    path.open("rb").close()  # for the OSError that says what is wrong
    return str(path), None


def _listed(items: Any) -> Iterable[Any]:
    return [items] if isinstance(items, str | int | os.PathLike) else list(items)


def _word(value: object) -> str:
    return str(int(value)) if isinstance(value, bool | np.bool_) else str(value)


def _as_reals(array: Host) -> Host:
    """A shader holds a complex number as a vector of two. The result is a view."""
    return array[..., None].view(array.real.dtype) if array.dtype.kind == "c" else array


def _save(path: Path, array: Host) -> None:
    """As safetensors, which unlike .npy can name the types of ml_dtypes."""
    name = type_of(array.dtype).name
    entry = {
        "dtype": _SAFETENSORS_NAMES.get(name, name.upper()),
        "shape": array.shape,
        "data_offsets": [0, array.nbytes],
    }
    header = json.dumps({"array": entry}).encode()
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.write(array.tobytes())


def _storable(value: Any, is_raw: bool) -> Host:
    if isinstance(value, bytes | bytearray | memoryview):
        return np.frombuffer(value, np.uint8)
    array = _as_reals(_types.to_host(value))
    row = type_of(array.dtype)
    if row.bits >= 8:
        return array
    return _types.packed(array) if is_raw else array.astype("f4" if row.kind == "f" else "i1")


def _in_our_words(message: str) -> str:
    for pattern, replacement in _SPELLINGS:
        message = re.sub(pattern, replacement, message)
    return message


class _Call:
    """One run of the tool, in a folder of its own."""

    def __init__(self, shader: Shader, command: str, device: DeviceLike) -> None:
        self.temporary = tempfile.TemporaryDirectory(prefix="vkmat-")
        self.folder = Path(self.temporary.name)
        self.shader, self.command = shader, command
        self.flags = [*shader._flags]
        self.outputs: dict[Path, Host] = {}
        self.files = 0
        name, disable, limits = (
            device._options if isinstance(device, Device) else (name_of(device), "", "")
        )
        if name.startswith("emu:") and os.path.isfile(name[4:]):
            name = f"emu:{os.path.abspath(name[4:])}"
        self.options(device=name or None, disable=disable or None, limit=limits or None)

    def __enter__(self) -> _Call:
        return self

    def __exit__(self, *_: object) -> None:
        self.temporary.cleanup()

    def options(self, **values: object) -> None:
        self.flags += [
            f"--{name.replace('_', '-')}={value}"
            for name, value in values.items()
            if value is not None
        ]

    def launch(self, groups: int | Sequence[int], subgroup_size: int | None) -> None:
        self.options(groups=",".join(map(str, as_shape(groups))), subgroup_size=subgroup_size)

    def file_for(self, name: object, extension: str) -> Path:
        """The tool's notices name the file, so that is called after the buffer."""
        self.files += 1
        label = re.sub(r"\W", "_", str(name))
        return self.folder / f"{label}.{self.files}.{extension}"

    def operand(self, name: object, value: Any, is_raw: bool) -> str:
        is_raw = is_raw or isinstance(value, bytes | bytearray | memoryview)
        path = self.file_for(name, "safetensors")
        _save(path, _storable(value, is_raw))
        return f"{name}={'raw:' * is_raw}{path.name}"

    def output(self, name: object, array: Host, is_raw: bool) -> str:
        if not isinstance(array, np.ndarray) or not array.flags.writeable:
            raise TypeError(f"the output {name} must be a NumPy array that can be written")
        path, reals = self.file_for(name, "npy"), _as_reals(array)
        self.outputs[path] = reals
        shape = "x".join(map(str, reals.shape or (1,)))
        return f"{name}={'raw:' * is_raw}{path.name}:{shape}:{type_of(reals.dtype).name}"

    def bind(
        self, inputs: Inputs, outputs: Outputs, expect: Inputs, push: Inputs, raw: Collection[Any]
    ) -> None:
        raws = {str(name) for name in _listed(raw)}
        if unknown := raws - {str(name) for name in (*inputs, *outputs, *expect)}:
            raise ValueError(f"raw names {', '.join(sorted(unknown))}, for which there is no array")
        for flag, arrays in ("in", inputs), ("expect", expect):
            for name, value in arrays.items():
                self.flags.append(f"--{flag}={self.operand(name, value, str(name) in raws)}")
        for name, array in outputs.items():
            self.flags.append(f"--out={self.output(name, array, str(name) in raws)}")
        for name, value in push.items():
            numbers = _as_reals(_types.to_host(value)).ravel().tolist()
            self.flags.append(f"--push={name}={','.join(map(_word, numbers))}")

    def finish(self, quietly: bool = False) -> Report:
        __tracebackhide__ = True
        if self.shader._content is not None:
            (self.folder / self.shader._file).write_bytes(self.shader._content)
        done = subprocess.run(
            [_tool.PROGRAM, self.command, self.shader._file, "--json", *self.flags],
            cwd=self.folder,
            env=_tool.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if not done.stdout.endswith("}\n"):
            raise DeviceError(f"the shader's process died ({done.returncode})\n{done.stderr}")
        report: Report = json.loads(done.stdout)
        for path, array in self.outputs.items():
            if path.exists():  # also after a failed check, as its evidence
                array[...] = np.load(path).reshape(array.shape)
        if "error" in report and "runs" not in report:
            raise _exception(report)
        if not quietly and "error" not in report:
            for remark in _remarks(report, done.stderr):
                _errors.warn(_in_our_words(remark))
        return report


def _descriptions(report: Report) -> list[str]:
    checks = report.get("checks", [])
    return [check["description"].rstrip() for check in checks if check["verdict"] != "passed"]


def _remarks(report: Report, stderr: str) -> list[str]:
    notices = re.split(r"^vkmat-run: ", stderr, flags=re.MULTILINE)[1:]
    about_the_shader = [notice.rstrip() for notice in notices if "no GPU was found" not in notice]
    return about_the_shader + _descriptions(report)


def _exception(report: Report) -> Exception:
    code, message = report["error"]["code"], _in_our_words(report["error"]["message"])
    if code == _CHECK_FAILED:
        findings = [f"[{each['kind']}] {each['message']}" for each in report.get("findings", [])]
        details = findings + [_in_our_words(text) for text in _descriptions(report)]
        heading = "the shader is faulty" if "finding" in report.get("check", {}) else message
        lines = [f"{heading}, on {report.get('device')}:", *details]
        return _errors.CheckError("\n".join(lines), report)
    kinds = {_BAD_INPUT: ValueError, _UNSUPPORTED: NotImplementedError}
    return kinds.get(code, DeviceError)(_loader.with_advice(message))
