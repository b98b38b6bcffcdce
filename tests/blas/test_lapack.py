"""Factorisations by LAPACK and ScaLAPACK, with their level 3 on the device."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from preloading import (
    PRELOAD,
    THOROUGH,
    WHEELS,
    calls_of_numpy,
    calls_on_device,
    installed,
    needs_wheels,
    run,
    totals,
    unsanitized,
)

pytestmark = unsanitized

# The order is above LAPACK's block size. The residuals are computed without a BLAS.
FACTORISATIONS = """
import numpy as np
random, n = np.random.default_rng(3), 72
for dtype in "dD":
    real, imaginary = random.uniform(-1, 1, (2, n, n))
    a = (real + 1j * imaginary if dtype.isupper() else real).astype(dtype)
    def check(left, right, wanted):
        residual = abs(np.einsum("ik,kj", left, right) - wanted)
        bound = n * np.finfo(dtype).eps * np.einsum("ik,kj", abs(left), abs(right))
        assert (residual <= bound).all()
    b = a[::-1, :5] + 1
    check(a, np.linalg.solve(a, b), b)
    positive = a + a.conj().T + n * np.eye(n)
    factor = np.linalg.cholesky(positive)
    check(factor, factor.conj().T, positive)
"""


def test_numpy_solves_and_factorises_through_netlibs_lapack(tmp_path):
    """As docs/blas.md tells a user to do it."""
    lapack = installed("lapack/liblapack.so.3", "liblapack3")
    preload = f"{PRELOAD['LD_PRELOAD']} {lapack}"
    wanted = {"dgemm", "dtrsm", "dsyrk", "zgemm", "ztrsm", "zherk"}
    assert set(calls_of_numpy(FACTORISATIONS, tmp_path, LD_PRELOAD=preload)) == wanted


@pytest.mark.parametrize("path", ["", pytest.param(WHEELS, marks=needs_wheels)])
def test_openblas_does_lu_and_cholesky_without_calling_us(path, tmp_path):
    assert not calls_of_numpy(FACTORISATIONS, tmp_path, PYTHONPATH=path)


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


def on_two_ranks(name, data, values, folder):
    """Runs one of ScaLAPACK's testers with some lines of its input replaced."""
    tester = installed(f"scalapack/openmpi-tests/{name}", "scalapack-mpi-test")
    mpirun = shutil.which("mpirun.openmpi") or pytest.skip("needs Debian's package openmpi-bin")
    settings = (tester.parent / data).read_text()
    grids = {"number of process grids": "2", "values of P": "1 2", "values of Q": "2 1"}
    for label, value in {**grids, **values}.items():
        settings, found = re.subn(rf"(?mi)^[\d \t]+(?={label}\b)", f"{value} ", settings)
        assert found == 1, label
    (folder / data).write_text(settings)
    command = [mpirun, "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
    command += ["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1", "-n", "2"]
    command += ["sh", "-c", 'VKMAT_DEVICE=$OMPI_COMM_WORLD_LOCAL_RANK exec env "$@"', "sh"]
    command += [*(f"{key}={value}" for key, value in PRELOAD.items()), tester]
    done = run(command, folder, two_devices(folder))
    assert [on_device > 0 for on_device, _ in totals(done.stderr)] == [True, True], done.stderr
    return done.stdout, calls_on_device(done.stderr)


@pytest.mark.parametrize("precision", "sdcz" if THOROUGH else "d")
def test_scalapacks_lu_on_two_ranks(precision, tmp_path):
    fewer = {"number of problems sizes": "1", "values of M": "17", "values of N": "17"}
    fewer |= {"number of NB's": "1", "values of NB": "4", "number of NBRHS's": "1"}
    fewer |= {"number of NRHS's": "1", "values of NRHS": "3", "values of NBRHS": "3"}
    report, calls = on_two_ranks(f"x{precision}lu", "LU.dat", {} if THOROUGH else fewer, tmp_path)
    counts = re.findall(r"(\d+) tests (?:completed and passed|completed and failed|skip)", report)
    assert int(counts[0]) >= 2 and counts[1:] == ["0", "0"], report
    assert {precision + "gemm", precision + "trsm"} <= set(calls)


PBLAS = [(precision, level) for precision in "sdcz" for level in (2, 3)]


@pytest.mark.parametrize(("precision", "level"), PBLAS if THOROUGH else [("d", 3)])
def test_pblas_on_two_ranks(precision, level, tmp_path):
    data = f"P{precision.upper()}BLAS{level}TST.dat"
    values = {"number of tests problems": "8"}
    report, _ = on_two_ranks(f"PBLAS/{precision}pb{level}tst", data, values, tmp_path)
    rows = re.findall(r"(?m)^\s*\|\s+(P\w+)\s+(\d+)\s+(\d+)\s+(\d+)\s+(\d+)\s*$", report)
    assert len(rows) >= 7, report
    for routine, *figures in rows:
        # Half of the problems ask for a plain transpose, which a Hermitian update does not take.
        skipped = 8 if routine.endswith(("HERK", "HER2K")) else 0
        assert list(map(int, figures)) == [16, 16 - skipped, 0, skipped], f"{routine}\n{report}"
