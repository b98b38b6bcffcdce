#!/usr/bin/env python3
"""Compiles the default GEMM kernels for AMD GPUs with RADV, and reports what the compiler made.

Needs no GPU: ./dev exec scripts/radv_report.py
Prints a Markdown table. Fails if a kernel spills, or its inner loop lacks the expected instruction.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Product:
    a: str
    b: str
    instruction: str = "v_wmma"
    options: tuple[str, ...] = ()
    rows: int = 1024


COMMON = [
    Product("f16", "f16"),
    Product("f16", "f16", options=("--trans-b",)),
    Product("f16", "f16", options=("--subgroup-size", "32")),
    Product("f16", "f16", options=("--acc", "f16")),
    *(Product(a, b) for a in ("i8", "u8") for b in ("i8", "u8")),
    Product("f16", "i4", options=("--trans-b",)),
    Product("f16", "i4", options=("--b-scale", "random:32x1024", "--scale-block", "32")),
    Product("i8", "i8", "v_dot4", ("--kernel", "dot")),
    Product("f32", "f32", "v_fma"),
    Product("f16", "f16", "v_fma", ("--trans-b",), rows=1),
]
RDNA4_ONLY = [
    Product("bf16", "bf16"),
    Product("bf16", "bf16", options=("--acc", "bf16")),
    *(Product(a, b) for a in ("e4m3", "e5m2") for b in ("e4m3", "e5m2")),
]
STATISTICS = ["VGPRs", "SGPRs", "LDS size", "Spilled VGPRs", "Spilled SGPRs", "Scratch size"]


def compile_product(gpu: str, product: Product) -> str:
    depth = 1024 if product.rows > 1 else 4096
    b_shape = f"1024x{depth}" if "--trans-b" in product.options else f"{depth}x1024"
    command = [
        str(Path(__file__).with_name("radv-env.sh")),
        gpu,
        shutil.which("vkmat-run") or sys.exit("vkmat-run is not on the PATH: use ./dev exec"),
        "gemm",
        f"random:{product.rows}x{depth}:{product.a}",
        f"random:{b_shape}:{product.b}",
        *product.options,
    ]
    settings = {"RADV_DEBUG": "shaders,shaderstats,nocache", "VKMAT_TUNING_FILE": ""}
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return done.stderr + done.stdout


def loops(assembly: str) -> list[list[str]]:
    """The opcodes between each backward branch and its label."""
    labels: dict[str, int] = {}
    opcodes: list[str] = []
    found = []
    for words in filter(None, map(str.split, assembly.splitlines())):
        if words[0].endswith(":"):
            labels[words[0][:-1]] = len(opcodes)
        elif "branch" in words[0] and words[1] in labels:
            found.append(opcodes[labels[words[1]] :])
        else:
            opcodes.append(words[0])
    return found


def field(log: str, pattern: str) -> str:
    match = re.search(pattern, log, re.MULTILINE | re.DOTALL)
    return match[1] if match else sys.exit(f"RADV's output lacks {pattern}")


def report(gpu: str, product: Product) -> bool:
    log = compile_product(gpu, product)
    counts = [
        Counter(opcode for opcode in loop if opcode.startswith(product.instruction))
        for loop in loops(field(log, r"^disasm:(.*?)\*\*\* SHADER STATS"))
    ]
    inner = max(counts, key=Counter.total, default=Counter()).most_common(1)
    vgprs, sgprs, lds, *spills = (int(field(log, rf"^{name}: (\d+)")) for name in STATISTICS)
    cells = [
        gpu,
        " ".join([f"{product.a} x {product.b}", *product.options]),
        "`" + field(log, r"^kernel +(\S+)") + "`",
        f"{inner[0][1]} `{inner[0][0]}`" if inner else "none",
        *map(str, (vgprs, sgprs, lds, sum(spills))),
    ]
    print("| " + " | ".join(cells) + " |", flush=True)
    return bool(inner) and not any(spills)


def main() -> int:
    print("| GPU | product | kernel | in the inner loop | VGPRs | SGPRs | LDS bytes | spills |")
    print("| --- " * 8 + "|")
    cases = [("rdna3", p) for p in COMMON] + [("rdna4", p) for p in COMMON + RDNA4_ONLY]
    verdicts = [report(gpu, product) for gpu, product in cases]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
