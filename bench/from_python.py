"""Times a warm 64x64x64 product from Python and from C, in turns: ./dev bench python"""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import vkmat

ROUNDS, SAMPLES, IN_A_QUEUE = 15, 101, 20


def median_time(work: Callable[[], object], products: int) -> float:
    times = []
    for _ in range(SAMPLES):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e6 / products)
    return median(times)


def main() -> None:
    host = (np.arange(64 * 64, dtype=np.float32) % 7).reshape(64, 64)
    a, b, out = vkmat.asarray(host), vkmat.asarray(host), np.empty_like(host)
    wait = a.device.synchronize
    # By their names in small_product.c.
    ways: dict[str, tuple[str, Callable[[], object]]] = {
        "resident": ("a @ b, waited for", lambda: (a @ b, wait())),
        "read": ("np.asarray(a @ b)", lambda: np.asarray(a @ b)),
        "queued": (
            f"{IN_A_QUEUE} queued, each",
            lambda: ([a @ b for _ in range(IN_A_QUEUE)], wait()),
        ),
        "host": ("NumPy arrays, with out=", lambda: vkmat.matmul(host, host, out=out)),
    }
    print(f"{a.device.name}\n{'microseconds':26}{'C':>8}{'Python':>8}{'ratio':>7}")
    pipe = subprocess.PIPE
    with subprocess.Popen("bench_small_product", stdin=pipe, stdout=pipe, text=True) as in_c:
        assert in_c.stdin and in_c.stdout
        for name, (title, work) in ways.items():
            rounds = []
            for _ in range(ROUNDS):
                print(name, file=in_c.stdin, flush=True)
                theirs = float(in_c.stdout.readline())
                rounds.append((theirs, median_time(work, IN_A_QUEUE if name == "queued" else 1)))
            c, python = map(median, zip(*rounds))
            ratio = median(ours / theirs for theirs, ours in rounds)
            print(f"{title:26}{c:8.1f}{python:8.1f}{ratio:7.2f}")
    if not (np.array_equal(a @ b, host @ host) and np.array_equal(out, host @ host)):
        raise SystemExit("the product is wrong")


if __name__ == "__main__":
    main()
