"""Devices, and what becomes of them in a fork."""

from __future__ import annotations

import json
import os
import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from . import _loader, _native

# A device's name, and the features and limits that narrow it, as the library takes them.
_Options = tuple[str, str, str]


def _needs_no_driver(name: str) -> bool:
    return name == "cpu" or name.startswith("emu:")


class Device:
    """Where arrays live and work runs.

    `name` is an index, part of a device's name, "cpu" for the CPU reference, or "emu:PROFILE" for
    an emulated GPU; `vkmat-run probe` lists them. The default is VKMAT_DEVICE, else the best GPU,
    else a software driver. `disable` hides features, such as "coopmat" or "f64", and `limits`
    tightens Vulkan's limits by name.

    The same arguments give the same object, which closes once nothing uses it. Any number of
    threads may use it. Wherever a function takes a device, its name will do.
    """

    _native: _native.Device
    _options: _Options

    def __new__(
        cls,
        name: str | int | None = None,
        *,
        disable: str | Iterable[str] = (),
        limits: Mapping[str, int] | None = None,
    ) -> Device:
        options = (
            name_of(name),
            disable if isinstance(disable, str) else ",".join(sorted(disable)),
            ",".join(f"{limit}={value}" for limit, value in sorted((limits or {}).items())),
        )
        with _opening:
            self = _open.get(options)
            if self is None:
                self = super().__new__(cls)
                self._native, self._options = _open_native(options), options
                _open[options] = self
        return self

    @property
    def name(self) -> str:
        """What the driver calls it."""
        return str(self.profile["name"])

    @property
    def profile(self) -> dict[str, Any]:
        """Its features, limits and matrix units, as `vkmat-run probe --json` gives them."""
        profile: dict[str, Any] = json.loads(self._native.profile())
        return profile

    def synchronize(self) -> None:
        """Waits for all queued work, and raises its first error that nothing has raised yet."""
        self._native.finish()
        self._native.raise_unreported()

    def __repr__(self) -> str:
        # Device(0) and Device() may be one GPU, which an error about mixing them must tell apart.
        asked, *narrowing = self._options
        opened = f"opened as {asked!r}" if asked else "the default"
        narrowed = ", ".join(filter(None, narrowing))
        return f"<vkmat.Device {self.name}, {opened}{narrowed and f', narrowed by {narrowed}'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, self._options


DeviceLike = Device | str | int | None

_opening = threading.RLock()
_open: weakref.WeakValueDictionary[_Options, Device] = weakref.WeakValueDictionary()
# Nobody holds a device that is given by its name, and it must not lose its compiled kernels.
_named: dict[str, Device] = {}


def _reopen(name: str, disable: str, limits: str) -> Device:
    pairs = (limit.split("=") for limit in limits.split(",") if limit)
    return Device(name, disable=disable, limits={limit: int(value) for limit, value in pairs})


def name_of(name: str | int | None) -> str:
    if not isinstance(name, str | int | None):
        raise TypeError(f"a device's name is a string or an index, not {type(name).__name__}")
    return os.environ.get("VKMAT_DEVICE", "") if name in (None, "") else str(name)


def _open_native(options: _Options) -> _native.Device:
    name, disable, limits = options
    if not _needs_no_driver(name):
        _loader.load_if_lacking()
    try:
        return _native.Device(name, disable or None, limits or None)
    except _native.DeviceError as error:
        raise _native.DeviceError(_loader.with_advice(str(error))) from None


def device_for(device: DeviceLike) -> Device:
    if isinstance(device, Device):
        return device
    name = name_of(device)
    return _named.get(name) or _named.setdefault(name, Device(name))


def _before_fork() -> None:
    """The child can go on with a device that needs no driver, if its arrays are complete."""
    for (name, _, _), device in list(_open.items()):
        if _needs_no_driver(name):
            device._native.finish()


def _in_child() -> None:
    global _opening
    _opening = threading.RLock()
    _native.adopt_all_devices()
    for options in list(_open):
        if not _needs_no_driver(options[0]):
            del _open[options]
            _named.pop(options[0], None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
