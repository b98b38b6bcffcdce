"""The package's copy of vkmat-run."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from . import _loader

PROGRAM = Path(__file__).parent / "bin" / "vkmat-run"


def environment() -> dict[str, str]:
    """This process's, with the way to a Vulkan loader if the system has none."""
    variables = dict(os.environ)
    if folder := _loader.load_if_lacking():
        folders = [variables.get("LD_LIBRARY_PATH"), str(folder)]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    return variables


def main() -> None:
    """The command vkmat-run."""
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(PROGRAM, ["vkmat-run", *sys.argv[1:]], environment())
