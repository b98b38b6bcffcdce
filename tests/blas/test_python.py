"""The library under Python: NumPy, every name through ctypes, and the default rule."""

import os
import re
from collections import Counter

import pytest
from preloading import (
    PRELOAD,
    WHEELS,
    calls_of_numpy,
    calls_on_device,
    needs_wheels,
    python,
    totals,
    unsanitized,
)

pytestmark = unsanitized

# Products of integers never reach a BLAS.
NUMPY = """
import numpy as np
random = np.random.default_rng(1)
a, b = random.integers(-9, 9, (150, 70)), random.integers(-9, 9, (70, 90))
for dtype in np.float32, np.float64:
    x, y = a.astype(dtype), b.astype(dtype)
    assert (x @ y == a @ b).all()
    assert (y.T @ x.T == b.T @ a.T).all()
    assert (x @ y[:, 3] == a @ b[:, 3]).all()
    assert (x.T @ x == a.T @ a).all()
    p, q = x + 1j * x[::-1], y + 1j * y[::-1]
    assert (p @ q == a @ b - a[::-1] @ b[::-1] + 1j * (a @ b[::-1] + a[::-1] @ b)).all()
"""
NUMPYS_CALLS = Counter(
    ["sgemm", "dgemm"] * 2 + ["sgemv", "dgemv", "ssyrk", "dsyrk", "cgemm", "zgemm"]
)


def test_numpy(tmp_path):
    assert calls_of_numpy(NUMPY, tmp_path) == NUMPYS_CALLS


@needs_wheels
def test_numpy_from_pypi(tmp_path):
    code = NUMPY + "assert 'scipy-openblas' in str(np.show_config('dicts'))"
    assert calls_of_numpy(code, tmp_path, PYTHONPATH=WHEELS) == NUMPYS_CALLS
    done = python(code, tmp_path, PYTHONPATH=WHEELS, VKMAT_BLAS_MIN_FLOPS="")
    assert "sgemm: 2 forwarded: too small" in done.stderr and "slow loop" not in done.stderr


PRODUCTS = """
import numpy as np
a, b = np.ones(({0}, {1}), "{3}"), np.ones(({1}, {2}), "{3}")
for _ in range({4}):
    assert (a @ b)[-1, -1] == {1}
"""


def outcomes(folder, *product, **variables):
    done = python(PRODUCTS.format(*product), folder, VKMAT_BLAS_MIN_FLOPS="", **variables)
    return re.findall(r"gemm: \d+ (?:forwarded: )?(.*)", done.stderr), done.stderr


def test_a_short_program_opens_no_device(tmp_path):
    reasons, log = outcomes(tmp_path, 1000, 1000, 1000, "f4", 1)
    assert len(reasons) == 1 and "using" not in log


def test_the_rule_weighs_bytes(tmp_path):
    reasons, _ = outcomes(tmp_path, 4000, 32, 4000, "f8", 1, VKMAT_DEVICE="emu:ampere")
    assert reasons == ["the device would be no faster"]


# Fortran's lists of arguments: letters, sizes, scalars, matrices and their leading dimensions.
SIMULATED = """
from ctypes import *
n, one = byref(c_int({order})), (c_double * 2)(1, 1)
x = create_string_buffer(16 * {order} ** 2), n
arguments = dict(
    gemm=(b"N", b"N", n, n, n, one, *x, *x, one, *x), hemm=(b"L", b"U", n, n, one, *x, *x, one, *x),
    syrk=(b"U", b"N", n, n, one, *x, one, *x), her2k=(b"U", b"N", n, n, one, *x, *x, one, *x),
    trmm=(b"R", b"U", b"N", b"N", n, n, one, *x, *x))
arguments["trsm"] = arguments["trmm"]
one[:] = [1.1, 1.1]  # as floats too, neither half is 0
for name in {routines}:
    for _ in range(10):
        getattr(CDLL(None), name + "_")(*arguments[name[1:]])
    print(flush=True)
"""
ROUTINES = ["sgemm", "zgemm", "chemm", "dsyrk", "cher2k", "strmm", "ztrsm"]


def places(folder, host, device, routines=ROUTINES, order=512, **variables):
    """For each routine, where its ten calls ran: H for the host's BLAS, D for the device."""
    return python(
        SIMULATED.format(order=order, routines=routines),
        folder,
        LD_PRELOAD=f"{PRELOAD['LD_PRELOAD']}:{os.environ['SIMULATION']}",
        VKMAT_BLAS_MIN_FLOPS="",
        VKMAT_DEVICE="emu:ampere",
        HOST_SECONDS=str(host),
        DEVICE_SECONDS=str(device),
        **variables,
    ).stdout.split()


def test_each_routine_moves_to_a_device_that_is_faster(tmp_path):
    assert [each[4:] for each in places(tmp_path, 1, 0.5)] == ["D" * 6] * len(ROUTINES)


@pytest.mark.parametrize("device", [0.7, 100])
def test_each_routine_leaves_a_device_that_gains_too_little_after_two_calls(device, tmp_path):
    tried = [(each.count("D"), each[4:]) for each in places(tmp_path, 1, device)]
    assert tried == [(2, "H" * 6)] * len(ROUTINES)


def test_each_routine_stops_asking_a_device_that_refuses_it(tmp_path):
    tried = places(tmp_path, 1, 1e-4, DEVICE_REFUSES="1")
    assert [(each.count("H"), each.count("D")) for each in tried] == [(10, 3)] * len(ROUTINES)


def test_a_device_is_never_tried_beside_a_blas_that_is_fast_enough(tmp_path):
    assert places(tmp_path, 1e-5, 1, ["zgemm"], order=128) == ["H" * 10]


def test_a_software_driver_that_is_not_wanted_leaves_no_threads(tmp_path):
    """They would hang the exit of a forked child."""
    code = SIMULATED.format(order=512, routines=["sgemm"])
    done = python(
        code + "import os; print(len(os.listdir('/proc/self/task')))",
        tmp_path,
        LD_PRELOAD=f"{PRELOAD['LD_PRELOAD']}:{os.environ['SIMULATION']}",
        VKMAT_BLAS_MIN_FLOPS="",
        VKMAT_DEVICE="",
        HOST_SECONDS="1",
        DEVICE_SECONDS="0.1",
    )
    if "ran on the device" in done.stderr and not re.search("llvmpipe|SwiftShader", done.stderr):
        pytest.skip("there is a GPU")
    assert "forwarded: there is no GPU" in done.stderr
    assert done.stdout.split() == ["H" * 10, "1"]


EVERY_NAME = """
from ctypes import *
import numpy as np
blas, random = CDLL(None), np.random.default_rng(2)
def times(x, y):
    return (x[..., :, :, None] * y[..., None, :, :]).sum(-2)
def routines(a, b, c):
    "Each one's arguments, and what it leaves in c, with alpha 2 and beta 3."
    low, x, y, z = np.tri(2) > 0, a[0], b[0], c[0]
    unit = np.tril(x, -1) + np.eye(2)
    yield "gemm", "N N 2 2 2 alpha a 2 b 2 beta c 2", 2 * times(x, y) + 3 * z
    yield ("gemm_batch_strided", "N C 2 2 2 alpha a 2 4 b 2 0 beta c 2 4 2",
           2 * times(a, y.conj().T) + 3 * c)
    yield ("gemv", "N 2 2 alpha a 2 b 1 beta c 1",
           np.where([True, False], 2 * times(x, y) + 3 * z, z))
    yield "trmm", "left L N U 2 2 alpha a 2 c 2", 2 * times(unit, z)
    yield "trsm", "left L N U 2 2 alpha a 2 c 2", 2 * times(2 * np.eye(2) - unit, z)
    mirrors = [("sy", "beta", np.transpose), ("he", "real_beta", lambda m: m.conj().T)]
    for name, beta, mirror in mirrors[:1 + np.iscomplexobj(x)]:
        def whole(m):
            return np.tril(m, -1) + mirror(np.tril(m, -1)) + np.eye(2) * (m + mirror(m)) / 2
        def update(m):
            return np.where(low, whole(2 * m + 3 * z), z)
        yield name + "mm", "left L 2 2 alpha a 2 b 2 beta c 2", 2 * times(whole(x), y) + 3 * z
        yield (name + "rk", f"L N 2 2 {beta.replace('beta', 'alpha')} a 2 {beta} c 2",
               update(times(x, mirror(x))))
        yield (name + "r2k", f"L N 2 2 alpha a 2 b 2 {beta} c 2",
               update(times(x, mirror(y)) + times(y, mirror(x))))
def arguments(words, is_cblas, integer, arrays):
    dtype = arrays["c"].dtype
    real = c_float if dtype.char in "fF" else c_double
    yield from [102] * is_cblas
    for word in words.split():
        if word in arrays:
            yield c_void_p(arrays[word].ctypes.data)
        elif word.isdigit():
            yield integer(int(word)) if is_cblas else (integer * 2)(int(word), -1)
        elif word.endswith(("alpha", "beta")):
            value, is_real = 2 + word.endswith("beta"), dtype.kind == "f" or "real" in word
            yield real(value) if is_cblas and is_real else (real * 2)(value, 7 * is_real)
        else:
            yield dict(N=111, C=113, L=122, U=132, left=141)[word] if is_cblas else word.encode()
forms = ["{}_", "{}_64_", "cblas_{}", "cblas_{}64_"]
forms += ["scipy_" + form for form in forms] + ["cblas_{}_64"]
for letter, dtype in zip("sdcz", "fdFD"):
    parts = random.integers(-9, 9, (2, 3, 2, 2, 2))
    given = (parts[0] + 1j * parts[1] if letter in "cz" else parts[0]).astype(dtype)
    for name, words, wanted in routines(*given):
        for form in forms:
            arrays = dict(zip("abc", given.swapaxes(-1, -2).copy()))
            integer = c_int64 if "64" in form else c_int32
            symbol = form.format(letter + name)
            getattr(blas, symbol)(*arguments(words, "cblas" in form, integer, arrays))
            found = arrays["c"].swapaxes(-1, -2)
            assert (found[:wanted.size // 4] == wanted).all(), symbol
"""


def test_every_name_of_every_routine(tmp_path):
    calls = calls_of_numpy(EVERY_NAME, tmp_path, VKMAT_DEVICE="cpu")
    assert list(calls.values()) == [9] * 38


@needs_wheels
def test_every_name_reaches_a_blas_that_has_only_two_and_no_batches(tmp_path):
    log = python(EVERY_NAME, tmp_path, PYTHONPATH=WHEELS, VKMAT_BLAS_MIN_FLOPS="").stderr
    assert totals(log)[0][1] >= 9 * 38 and "slow loop" not in log


def test_unloading_leaves_no_more_threads_each_time(tmp_path):
    code = """
import _ctypes, ctypes, os
for _ in range(3):
    blas, x, c = ctypes.CDLL(os.environ["VKMAT_BLAS"]), ctypes.c_float(1), ctypes.c_float()
    a = ctypes.byref(x)
    blas.cblas_sgemv(102, 111, 1, 1, x, a, 1, a, 1, c, ctypes.byref(c), 1)
    _ctypes.dlclose(blas._handle)
    print(len(os.listdir("/proc/self/task")))
"""
    done = python(code, tmp_path, LD_PRELOAD="")
    assert len(set(done.stdout.split())) == 1
    assert calls_on_device(done.stderr) == {"sgemv": 3}
