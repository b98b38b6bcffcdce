"""Where libvkmat_blas runs a call. blas_client checks each result itself."""

import os
import re
import subprocess

import pytest


def run(steps, client="blas_client", **variables):
    env = {**os.environ, "VKMAT_BLAS_LOG": "1", "VKMAT_BLAS_MIN_FLOPS": "0", **variables}
    done = subprocess.run(
        [client, *steps.split()], env=env, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def counts(done):
    lines = re.findall(r"^vkmat_blas: (\d+) on device, (\d+) forwarded$", done.stderr, re.M)
    return [(int(device), int(forwarded)) for device, forwarded in lines]


def test_every_call_on_the_device():
    assert counts(run("flags every-gemm gemv unread batch triangles shut")) == [(26, 0)]


def test_small_calls_stay_on_the_cpu():
    steps = "every-gemm gemv unread doubles batch triangles shut"
    done = run(steps, VKMAT_BLAS_MIN_FLOPS="", VKMAT_BLAS_LOG="2")
    assert counts(done) == [(0, 26)]
    assert "vkmat_blas: sgemv: 2 forwarded: too small\n" in done.stderr
    assert done.stderr.count("slow loop") == 1


@pytest.mark.parametrize("log", ["0", "1"])
def test_each_plugin_reaches_its_own_blas_with_its_own_arguments(log):
    done = run("plugins", VKMAT_BLAS_MIN_FLOPS="", VKMAT_BLAS_LOG=log)
    calls = ["101 111 113 2 1 1 2 5 1 6 1 3 7 1", "102 111 111 1 1 0 2 5 1 6 0 3 7 1"]
    names = ["FIRST", "SECOND", "FIRST"]
    assert done.stdout.splitlines() == [f"{name}: {call}" for name in names for call in calls]


def test_a_tracer_before_the_library_does_not_get_its_calls_back():
    done = run("plugins", "blas_traced_client", VKMAT_BLAS_MIN_FLOPS="")
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == ["FIRST", "traced"] * 6


def test_the_rounding_mode_is_each_calls_own():
    done = run("rounding", VKMAT_BLAS_LOG="2")
    assert "dgemm: 1 forwarded: the rounding mode" in done.stderr
    assert counts(done) == [(1, 1)] or "shaderFloat64" in done.stderr


def test_a_rounding_mode_of_the_vector_unit_alone_counts():
    assert counts(run("sse")) == [(0, 1)]


def test_the_threshold_is_twice_the_multiplications():
    flops = 2 * 67 * 5 * 7
    for threshold, expected in [(flops, (1, 0)), (flops + 1, (0, 1))]:
        done = run("gemm", VKMAT_BLAS_MIN_FLOPS=str(threshold), VKMAT_DEVICE="cpu")
        assert counts(done) == [expected]


def test_silent_by_default():
    done = run("gemm", VKMAT_BLAS_LOG="", VKMAT_DEVICE="cpu")
    assert done.stdout + done.stderr == ""


def test_a_bad_setting_is_named():
    done = run("gemm", VKMAT_BLAS_MIN_FLOPS="lots")
    assert "VKMAT_BLAS_MIN_FLOPS is 'lots'" in done.stderr
    assert counts(done) == [(0, 1)]


@pytest.mark.parametrize("scope", ["global", "local"])
def test_forwards_to_the_next_blas(scope):
    assert run(f"{scope} every-gemm", VKMAT_BLAS_MIN_FLOPS="").stdout == "other sgemm\n" * 16
    assert run(f"{scope} gemm", VKMAT_DEVICE="cpu").stdout == ""


def test_a_batch_goes_to_the_gemm_of_a_blas_that_is_not_the_callers():
    assert run("global batch", VKMAT_BLAS_MIN_FLOPS="").stdout == "other batch\n"
    assert run("local batch", VKMAT_BLAS_MIN_FLOPS="").stdout == "other sgemm\n" * 2


@pytest.mark.parametrize("scope", ["global", "local"])
def test_a_blas_that_is_loaded_later_is_found(scope):
    done = run(f"every-gemm {scope} every-gemm", VKMAT_BLAS_MIN_FLOPS="")
    assert (done.stdout, counts(done)) == ("other sgemm\n" * 16, [(0, 32)])


def test_forwards_what_the_device_cannot_do():
    done = run("gemm doubles gemm", VKMAT_DEVICE="emu:vulkan-1.0-minimum", VKMAT_BLAS_LOG="2")
    assert counts(done) == [(2, 1)]
    assert "shaderFloat64" in done.stderr


def test_forwards_without_a_device():
    done = run("gemm gemv", VKMAT_DEVICE="no such device", VKMAT_BLAS_LOG="2")
    assert counts(done) == [(0, 3)]
    assert "no such device" in done.stderr


def test_a_failure_half_way_leaves_c_for_the_next_blas():
    steps = "every-gemm gemv batch triangles shut"
    assert counts(run(steps, "blas_failing_client", VKMAT_DEVICE="cpu")) == [(0, 23)]


def test_bad_arguments_without_a_handler():
    assert run("bad", VKMAT_BLAS_LOG="0").stderr.splitlines() == [
        "vkmat_blas: argument 9 of cblas_sgemm is not valid",
        "vkmat_blas: argument 8 of SGEMV is not valid",
    ]


def test_threads_share_the_device():
    assert counts(run("threads")) == [(64, 0)]


def test_a_child_forked_early_opens_its_own_device():
    done = run("global child gemm", VKMAT_BLAS_LOG="2")
    assert (done.stdout, done.stderr.count("vkmat_blas: using")) == ("", 2)


def test_a_child_forked_late_forwards():
    done = run("global gemm child gemm")
    assert (done.stdout, counts(done)) == ("other sgemm\n", [(2, 0)])


def test_forking_while_another_thread_is_in_a_call():
    assert run("forks", VKMAT_BLAS_MIN_FLOPS="", VKMAT_BLAS_LOG="0").stderr.count("slow loop") == 1


def test_a_thread_with_a_small_stack_forwards():
    done = run("small-stack", VKMAT_BLAS_LOG="2")
    assert "1 forwarded: the thread's stack is too small" in done.stderr


@pytest.mark.parametrize("steps", ["at-exit gemm", "gemm at-exit"])
def test_a_call_from_an_exit_handler_forwards(steps):
    assert counts(run(steps)) == [(1, 1)]


def test_exit_waits_for_a_thread_that_is_compiling():
    assert counts(run("daemon", MESA_SHADER_CACHE_DISABLE="true"))[0][0] >= 1
