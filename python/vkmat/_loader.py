"""Finding the Vulkan loader, and saying what to install when there is no driver."""

from __future__ import annotations

import ctypes
import functools
from pathlib import Path

_NAME = "libvulkan.so.1"
_BUNDLED = Path(__file__).parent / "loader" / _NAME

_ADVICE = """
To use a GPU, install its Vulkan driver. For AMD and Intel that is mesa-vulkan-drivers on Debian,
Ubuntu and Fedora, which also has lavapipe, a driver for the CPU. NVIDIA's comes with its own
driver; a container needs NVIDIA_DRIVER_CAPABILITIES=all.
With no driver, vkmat.Device("cpu") and emulated GPUs such as vkmat.Device("emu:rdna3") work,
slowly. Setting VKMAT_DEVICE to either makes it the default."""


@functools.cache
def load_if_lacking() -> Path | None:
    """Loads the wheel's loader if the system has none, and then gives its folder.

    The system's own comes first, since it knows where that system keeps its drivers.
    """
    if not _BUNDLED.exists():
        return None
    try:
        ctypes.CDLL(_NAME)
    except OSError:
        ctypes.CDLL(str(_BUNDLED))  # the library then finds it by its name
        return _BUNDLED.parent
    return None


def with_advice(message: str) -> str:
    """Adds to the library's message, if that is about a missing driver."""
    return message + _ADVICE if '"cpu" needs none' in message else message
