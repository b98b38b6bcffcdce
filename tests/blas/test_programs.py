"""Other people's programs, unmodified, with every product on the device."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("VKMAT_SANITIZE")),
    reason="a sanitized library cannot be preloaded into an ordinary program",
)

PRELOAD = {
    "LD_PRELOAD": os.environ["VKMAT_BLAS"],
    "VKMAT_BLAS_MIN_FLOPS": "0",
    "VKMAT_BLAS_LOG": "2",
}


def installed(pattern, package):
    found = sorted(Path("/usr/lib").glob(f"*/{pattern}"))
    if not found:
        pytest.skip(f"needs Debian's package {package}")
    return found[0]


def run(command, folder, variables, given=""):
    env = {**os.environ, **variables}
    done = subprocess.run(
        command, input=given, cwd=folder, env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def calls_on_device(log):
    """One count for each process, none of which may have forwarded."""
    if "shaderFloat64" in log:
        pytest.skip("the device has no f64")
    lines = re.findall(r"vkmat_blas: (\d+) on device, (\d+) forwarded", log)
    assert all(forwarded == "0" for _, forwarded in lines), log
    return [int(count) for count, _ in lines]


def only(routine, settings):
    """A netlib input file with its other routines switched off."""
    return re.sub(rf"(?im)^(?!{routine} )(\w+ +)T(\s+put F)", r"\1F\2", settings)


@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize(("level", "name"), [(2, "gemv"), (3, "gemm")])
@pytest.mark.parametrize("interface", ["fortran", "cblas"])
def test_netlib(interface, level, name, precision, tmp_path):
    routine = precision + name
    program, settings, passes = f"xblat{level}{precision}", f"{precision}blat{level}.in", 2
    if interface == "cblas":
        routine = f"cblas_{routine}"
        program, settings, passes = f"x{precision}cblat{level}", f"{precision}in{level}", 3
    tester = installed(f"blas/{program}", "libblas-test")
    # The CBLAS testers use a variable that only netlib's own library has.
    path = os.pathsep.join(filter(None, [str(tester.parent), os.environ.get("LD_LIBRARY_PATH")]))
    given = only(routine, (tester.parent / settings).read_text())
    done = run([tester], tmp_path, {**PRELOAD, "LD_LIBRARY_PATH": path}, given)
    summary = done.stdout + "".join(file.read_text() for file in tmp_path.glob("*.out"))
    assert len(re.findall(rf"(?i){routine} +PASSED THE", summary)) == passes, summary
    assert "PASSED THE TESTS OF ERROR-EXITS" in summary
    assert "*****" not in summary, summary
    assert calls_on_device(done.stderr)[0] > 1000


NUMPY = """
import numpy as np
random = np.random.default_rng(1)
a, b = random.integers(-9, 9, (150, 70)), random.integers(-9, 9, (70, 90))
for dtype in np.float32, np.float64:
    x, y = a.astype(dtype), b.astype(dtype)
    assert (x @ y == a @ b).all()
    assert (y.T @ x.T == b.T @ a.T).all()
    assert (x @ y[:, 3] == a @ b[:, 3]).all()
assert (np.ones((1000, 1000), np.float32) @ np.ones((1000, 1000), np.float32) == 1000).all()
"""


def test_numpy(tmp_path):
    import numpy as np

    if "scipy-openblas" in json.dumps(np.show_config("dicts")):
        pytest.skip("this NumPy is a PyPI wheel, whose own BLAS has other symbol names")
    command = [sys.executable, "-W", "error", "-c", NUMPY]
    assert calls_on_device(run(command, tmp_path, PRELOAD).stderr)[0] >= 7
    by_size = run(command, tmp_path, {**PRELOAD, "VKMAT_BLAS_MIN_FLOPS": "", "VKMAT_BLAS_LOG": "1"})
    assert re.fullmatch(r"vkmat_blas: 1 on device, [1-9]\d* forwarded\n", by_size.stderr)


def two_devices(folder):
    """Variables that offer two devices: the driver under test, and a copy of it."""
    drivers = os.environ.get("VK_DRIVER_FILES") or os.environ.get("VK_ADD_DRIVER_FILES")
    if not drivers:
        pytest.skip("needs VK_DRIVER_FILES, as ./dev sets it, to make a second device")
    manifest = Path(drivers.split(os.pathsep)[0])
    description = json.loads(manifest.read_text())
    library = manifest.parent / description["ICD"]["library_path"]
    if not library.exists():
        pytest.skip(f"cannot copy the driver of {manifest} to make a second device")
    description["ICD"]["library_path"] = shutil.copy(library, folder / "second.so").as_posix()
    (folder / "second.json").write_text(json.dumps(description))
    return {"VK_DRIVER_FILES": os.pathsep.join([str(manifest), str(folder / "second.json")])}


def for_two_ranks(settings):
    for value, label in [
        ("2", "number of process grids"),
        ("1 2", "values of P"),
        ("2 1", "values of Q"),
        ("8", "number of tests problems"),
    ]:
        settings = re.sub(rf"(?m)^[\d \t]+(?={label})", f"{value} ", settings)
    return settings


@pytest.mark.parametrize(("precision", "level"), [("d", 3), ("s", 3), ("d", 2)])
def test_pblas_on_two_ranks(precision, level, tmp_path):
    name = f"{precision}pb{level}tst"
    tester = installed(f"scalapack/openmpi-tests/PBLAS/{name}", "scalapack-mpi-test")
    mpirun = shutil.which("mpirun.openmpi") or pytest.skip("needs Debian's package openmpi-bin")
    data = f"P{precision.upper()}BLAS{level}TST.dat"
    (tmp_path / data).write_text(for_two_ranks((tester.parent / data).read_text()))
    command = [mpirun, "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
    command += ["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1", "-n", "2"]
    command += ["sh", "-c", 'VKMAT_DEVICE=$OMPI_COMM_WORLD_LOCAL_RANK exec env "$@"', "sh"]
    command += [*(f"{key}={value}" for key, value in PRELOAD.items()), tester]
    done = run(command, tmp_path, two_devices(tmp_path))
    rows = re.findall(r"(?m)^\s*\|\s+(P\w+)\s+(\d+)\s+(\d+)\s+(\d+)\s+(\d+)\s*$", done.stdout)
    assert len(rows) >= 7, done.stdout
    for routine, *figures in rows:
        assert figures == ["16", "16", "0", "0"], f"{routine}\n{done.stdout}"
    calls = calls_on_device(done.stderr)
    assert len(calls) == 2
    assert min(calls) > 0
