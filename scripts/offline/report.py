"""Prints what GPUs' compilers make of the default kernels, which docs/performance.md sums up."""

from __future__ import annotations

import argparse
from concurrent.futures import ThreadPoolExecutor
from itertools import product as pairs

from gpus import GPUS, compile_on
from listing import inner_loop
from products import Product

PRODUCTS = [
    Product(1024, 1024, 1024, "f32", "f32"),
    Product(1024, 1024, 1024, "f16", "f16"),
    Product(1024, 1024, 1024, "f16", "f16", "NT"),
    Product(1024, 1024, 1024, "i8", "i8", "NT"),
    Product(1, 4096, 4096, "f16", "f16", "NT"),
]
HEADINGS = [
    "GPU",
    "product",
    "kernel",
    "registers",
    "occupancy",
    "inner loop",
    "each",
    "bytes/FLOP",
]


def cells_of(gpu: str, product: Product) -> list[str]:
    result, listing = compile_on(gpu, product.arguments())
    kernel, figures, loop = result["kernel"], result["statistics"], inner_loop(listing)
    spills = f", **{figures['spills']} spills**" if figures["spills"] else ""
    return [
        gpu,
        f"{product.a} {'GEMV' if product.m == 1 else product.layout}",
        f"`{kernel}`",
        f"{figures['registers']}{spills}",
        str(figures.get("occupancy", "")),
        f"{loop.length} for {loop.multiplies} `{loop.multiply}`" if loop else "",
        f"{loop.length / loop.multiplies:.2f}" if loop else "",
        f"{product.bytes_per_flop(kernel):.3f}",
    ]


def gpu_name(word: str) -> str:
    if word not in GPUS:
        raise argparse.ArgumentTypeError(f"'{word}' is none of {', '.join(GPUS)}")
    return word


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev offline report", description=__doc__)
    parser.add_argument("gpus", nargs="*", metavar="GPU", type=gpu_name, help="default: all")
    cases = pairs(parser.parse_args().gpus or GPUS, PRODUCTS)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda case: cells_of(*case), cases))
    for cells in [HEADINGS, ["---"] * len(HEADINGS), *rows]:
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
