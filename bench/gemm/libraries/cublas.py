"""The benchmark's worker for cuBLAS, through PyTorch. channel.h describes the messages."""

from __future__ import annotations

import json
import os
import resource
import sys
import time
from typing import Any, Callable

# Whatever PyTorch prints must stay out of the replies.
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)


def reply(status: str = "ok", payload: bytes = b"", **facts: Any) -> None:
    replies.write(json.dumps({"status": status, **facts}).encode() + b"\n" + payload)
    replies.flush()


try:
    import torch
except ImportError as error:
    reply("absent", message=str(error))
    sys.exit(1)

TYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i8": torch.int8,
}


def seconds_for_one(work: Callable[[], object], count: int, queued: bool) -> float:
    start = time.perf_counter()
    for left in reversed(range(count)):
        work()
        if not queued or not left:
            torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def receive(problem: dict[str, Any], rows: int, columns: int, transposed: bool) -> Any:
    kind = TYPES[problem["type"]]
    size = problem["batch"] * rows * columns * kind.itemsize
    data = torch.frombuffer(bytearray(sys.stdin.buffer.read(size)), dtype=kind).cuda()
    stored = data.view(-1, columns, rows).mT if transposed else data.view(-1, rows, columns)
    return stored.squeeze(0)


def copy_bandwidth(source: Any) -> float:
    """Bytes read and written each second by a copy within the device."""
    copy = torch.empty_like(source)
    best = min(seconds_for_one(lambda: copy.copy_(source), 20, queued=True) for _ in range(3))
    return float(2 * source.nbytes / best)


class Product:
    def __init__(self, problem: dict[str, Any]) -> None:
        self.a = receive(problem, problem["m"], problem["k"], problem["trans_a"])
        self.b = receive(problem, problem["k"], problem["n"], problem["trans_b"])
        self.queued = problem["queued"]
        self.routine = torch.bmm if problem["batch"] > 1 else torch.mm
        if problem["type"] == "i8":
            self.routine = torch._int_mm
        self.options = {"out_dtype": torch.float32} if problem["type"] in ("f16", "bf16") else {}
        self.d: Any = None

    def multiply(self) -> None:
        self.d = self.routine(self.a, self.b, **self.options)


def load(problem: dict[str, Any]) -> Product:
    product = Product(problem)
    try:
        product.multiply()
    except (RuntimeError, TypeError) as error:
        reply("unsupported", message=str(error)[:500])
    else:
        reply(copy_bytes_per_second=copy_bandwidth(product.b) if product.queued else None)
    return product


def serve() -> None:
    if not torch.cuda.is_available():
        reply("absent", message="PyTorch sees no CUDA device")
        return
    # True f32, and f32 sums: what vkmat computes.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    reply(device=torch.cuda.get_device_name())
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if request["do"] == "load":
            product = load(request)
        elif request["do"] == "run":
            reply(seconds=seconds_for_one(product.multiply, request["count"], product.queued))
        else:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            reply(payload=product.d.cpu().numpy().tobytes(), peak_bytes=peak)


serve()
