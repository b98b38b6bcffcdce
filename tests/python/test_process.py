"""Queued work, its errors, Ctrl-C, threads, collection and fork.

Long work here would take minutes, so a test that ends has stopped it."""

import gc
import itertools
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import vkmat
from python_helpers import same


def long_product(device, out=None):
    """Its factors are broadcast, so they take no memory."""
    ones = np.broadcast_to(np.float32(1), (4096, 1 << 14))
    return vkmat.matmul(ones, ones.T, device=device, out=out)


@pytest.fixture
def ctrl_c():
    """Another thread presses it, which it can do only if the waiting thread has let the GIL go."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.06, os.kill, (os.getpid(), signal.SIGINT))
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("device", [None, "cpu", "emu:rdna3"])
def test_work_is_queued_and_ctrl_c_stops_it(device, ctrl_c):
    before = vkmat.zeros(3, device=device) + 1
    product = long_product(device)
    later = product[0] + 1
    assert before.tolist() == [1, 1, 1]  # what came earlier is not held up
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
        np.asarray(later)
    for lost in product, later, later * 2:
        with pytest.raises(RuntimeError, match="interrupted"):
            np.asarray(lost)
    assert "interrupted" in repr(later)
    before.device.synchronize()
    later[...] = 5
    assert (later[:3] + before).tolist() == [6, 6, 6]


def test_ctrl_c_stops_a_call_that_waits(ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
        long_product("cpu", out=np.empty((4096, 4096), "f4"))


def test_a_process_ends_without_finishing_its_work(script):
    script("""
        ones = np.broadcast_to(np.float32(1), (4096, 1 << 14))
        kept = vkmat.matmul(ones, ones.T)
        cycle = [vkmat.matmul(ones, ones.T, device="cpu")]
        cycle.append(cycle)
    """)


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_bad_index_spoils_only_what_depends_on_it(device, whole):
    host = whole(4, 3)
    table = vkmat.asarray(host, device=device)
    good, bad = (table[vkmat.asarray([1, last], device=device)] for last in (3, 4))
    derived, independent = bad + 1, good + 1
    same(independent, host[[1, 3]] + 1)
    for _ in range(2):
        with pytest.raises(IndexError, match="gather"):
            np.asarray(derived)
    table.device.synchronize()  # it has been raised
    table[vkmat.asarray([4], device=device)]
    with pytest.raises(IndexError, match="gather"):
        table.device.synchronize()
    table.device.synchronize()


def test_a_long_chain_that_is_never_waited_for():
    x = vkmat.zeros(4)
    for _ in range(1500):
        x = x + 1
    assert x.tolist() == [1500] * 4


def test_threads_share_a_device(whole):
    host = whole(16, 16)
    shared = vkmat.asarray(host)

    def work(number):
        total = vkmat.zeros((16, 16))
        for turn in range(40):
            total += shared @ shared * number
            if turn % 7 == number:
                same(total, host @ host * number * (turn + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_objects_go_in_any_order():
    for order in itertools.permutations(["device", "base", "view"]):
        held = {"device": vkmat.Device("cpu", disable="f64")}
        held["base"] = vkmat.zeros((2, 3), device=held["device"]) + 1
        held["view"] = held["base"].T[1:]
        result, device = held["view"] * 2, weakref.ref(held["device"])
        for name in order:
            del held[name]
        assert result.tolist() == [[2, 2], [2, 2]]
        cycle = [result]
        cycle.append(cycle)
        del result, cycle
        gc.collect(1)
        assert device() is None


def test_fork(script):
    printed = script("""
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        on_driver, on_cpu = vkmat.zeros(2) + 1, vkmat.zeros(2, device="cpu") + 1
        ready = vkmat.asarray([1.0])
        if os.fork() == 0:
            for action in on_driver.tolist, ready.copy:
                try:
                    action()
                except vkmat.DeviceError as error:
                    print("refused:", "fork" in str(error))
            print("child:", (on_cpu + 1).tolist())
            raise SystemExit
        print("parent:", os.wait()[1], (on_driver + 1).tolist())
    """)
    assert printed == "refused: True\n" * 2 + "child: [2.0, 2.0]\nparent: 0 [2.0, 2.0]\n"


def test_without_a_driver(script, tmp_path):
    hidden = {"VK_DRIVER_FILES": str(tmp_path / "none.json"), "VKMAT_DEVICE": ""}
    printed = script(
        """
        shader = vkmat.Shader("#version 450\\nvoid main() {}\\n")
        for action in lambda: vkmat.zeros(1), shader.inspect:
            try:
                action()
            except vkmat.DeviceError as error:
                print(error)
        for name in "cpu", "emu:rdna3":
            print(vkmat.matmul([2.0], [3.0], device=name))
        """,
        env={**os.environ, **hidden, "VK_ADD_DRIVER_FILES": ""},
    )
    assert printed.count("mesa-vulkan-drivers") == 2
    assert printed.endswith("6.0\n6.0\n")
