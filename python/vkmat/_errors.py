"""What checks raise and warn with."""

from __future__ import annotations

import warnings
from inspect import currentframe
from pathlib import Path
from types import FrameType
from typing import Any


class CheckError(AssertionError):
    """A result is wrong, or a shader is faulty. The message is the report.

    For a shader, `report` holds the same as data: the JSON of `vkmat-run shader`.
    """

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}


class CheckWarning(UserWarning):
    """A check was inconclusive, a finding was allowed, or a shader's input was converted."""


def warn(message: str) -> None:
    """Warns at the line that called into this package."""
    frame: FrameType | None = currentframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CheckWarning, stacklevel=level)
