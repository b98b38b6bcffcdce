"""The C API, from python/native. Types and other enums are their numbers in C."""

from typing import Any, final

version: str
constants: dict[str, int]  # by their names in C, without VKMAT_

class DeviceError(RuntimeError):
    """There is no Vulkan driver, or it failed, or the device was lost."""

@final
class View:
    """A vkmat_view that holds its memory. Strides and offsets count elements."""

    def __new__(
        cls,
        owner: object,
        address: int,
        type: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        /,
    ) -> View:
        """Of host memory."""
    @property
    def type(self) -> int: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def offset(self) -> int: ...
    def relaid(
        self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int, type: int = ..., /
    ) -> View: ...
    def reshaped(self, shape: tuple[int, ...], /) -> View | None: ...
    def shares_buffer(self, other: object, /) -> bool: ...
    def download(self, host: View, /) -> None: ...

@final
class Device:
    """A vkmat_device and its queue."""

    def __new__(cls, name: str | None, disable: str | None, limits: str | None, /) -> Device: ...
    def profile(self) -> str: ...
    def empty(self, type: int, shape: tuple[int, ...], /) -> View: ...
    def upload(self, host: View, /) -> View: ...
    def finish(self) -> None: ...
    def raise_unreported(self) -> None: ...

def parse_type(name: str, /) -> tuple[int, int]:
    """Its number and bits."""

def parse_format(name: str, /) -> tuple[int, int, int]:
    """Its number, and a block's values and bytes."""

def adopt_all_devices() -> None: ...

# `family` is "gemm", "op" or "attention", and `fields` are those of its struct of arguments. An
# output that is a number is the type of one to be made, and 0 leaves that to the library.
def result(
    device: Device, family: str, fields: dict[str, Any], output: int, /
) -> tuple[int, tuple[int, ...]]: ...
def enqueue(device: Device, family: str, fields: dict[str, Any], output: View | int, /) -> View: ...
def run(device: Device, family: str, fields: dict[str, Any], output: View, /) -> None: ...
def check(
    device: Device, family: str, fields: dict[str, Any], output: View, /
) -> tuple[int, str]: ...
