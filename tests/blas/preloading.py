"""Running other people's programs, unmodified, with libvkmat_blas preloaded."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

THOROUGH = bool(os.environ.get("VKMAT_TEST_THOROUGH"))
WHEELS = Path(os.environ.get("VKMAT_DEV_DIR", ".dev"), "wheels").absolute()
PRELOAD = {
    "LD_PRELOAD": os.environ["VKMAT_BLAS"],
    "VKMAT_BLAS_MIN_FLOPS": "0",
    "VKMAT_BLAS_LOG": "2",
}

unsanitized = pytest.mark.skipif(
    bool(os.environ.get("VKMAT_SANITIZE")),
    reason="a sanitized library cannot be preloaded into an ordinary program",
)
needs_wheels = pytest.mark.skipif(
    not WHEELS.is_dir(), reason="PyPI's NumPy is not here; ./dev test fetches it"
)


def installed(pattern, package):
    found = sorted(Path("/usr/lib").glob(f"*/{pattern}"))
    if not found:
        pytest.skip(f"needs Debian's package {package}")
    return found[0]


def searching_first(*folders):
    later = filter(None, [os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join([*map(str, folders), *later])}


def run(command, folder, variables, given=""):
    env = {**os.environ, **variables}
    done = subprocess.run(
        command, input=given, cwd=folder, env=env, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def python(code, folder, **variables):
    return run([sys.executable, "-W", "error", "-c", code], folder, {**PRELOAD, **variables})


def totals(log):
    """For each process, the calls on the device and those forwarded."""
    lines = re.findall(r"vkmat_blas: (\d+) on device, (\d+) forwarded", log)
    return [(int(device), int(forwarded)) for device, forwarded in lines]


def calls_on_device(log):
    """By routine, over all processes. None of them may have forwarded a call."""
    if "shaderFloat64" in log:
        pytest.skip("the device has no f64")
    assert {forwarded for _, forwarded in totals(log)} == {0}, log
    calls = Counter()
    for routine, count in re.findall(r"vkmat_blas: (\w+): (\d+) ran on the device", log):
        calls[routine] += int(count)
    return calls


def calls_of_numpy(code, folder, **variables):
    """Less those that some versions make to try the BLAS out, as they are imported."""
    importing = python("import numpy", folder, **{**variables, "VKMAT_DEVICE": "cpu"})
    calls = calls_on_device(python(code, folder, **variables).stderr)
    return calls - calls_on_device(importing.stderr)
