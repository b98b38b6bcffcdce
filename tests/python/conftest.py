"""The tests import the vkmat that is on Python's path: the build's under ctest, or a wheel's."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest


@pytest.fixture
def whole():
    """Makes arrays of small whole numbers, whose sums and products are exact."""
    generator = np.random.default_rng(7)

    def make(*shape, dtype="f4"):
        values = generator.integers(-4, 5, shape)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * generator.integers(-4, 5, shape)
        return values.astype(dtype)

    return make


@pytest.fixture
def script(tmp_path):
    """Runs Python in a process of its own, and gives what it printed."""

    def run(text, code=0, **options):
        done = subprocess.run(
            [sys.executable, "-c", "import numpy as np, vkmat\n" + textwrap.dedent(text)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            **options,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
