"""Complex and structured products as NumPy arrays, for the library to compute and to check."""

import atexit
import dataclasses
import functools
import struct
import subprocess
from typing import Any

import ml_dtypes
import numpy as np

LOWER, UPPER, SYMMETRIC, HERMITIAN, UNIT, CONJUGATE, INVERSE, RANK_2K = (1 << i for i in range(8))
TRIANGLE, MIRRORED = LOWER | UPPER, SYMMETRIC | HERMITIAN
TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}


@dataclasses.dataclass
class Product:
    a: Any
    b: Any
    c: Any = None
    alpha: complex = 1
    beta: complex = 0
    of_a: int = 0
    of_b: int = 0
    of_d: int = 0
    sums_in_f64: bool = False

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def compute(self, d):
        assert not ask(self, d, device="cpu")
        return d

    def report(self, d, **options):
        return ask(self, d, **options)

    def verdict(self, d, **options):
        return self.report(d, **options).split(": ")[1].split(",")[0].lower()

    def exact(self):
        """In long double, from the dense matrices that the operands stand for."""
        a, b = dense(self.a, self.of_a), dense(self.b, self.of_b)
        if self.of_a & INVERSE:
            return substitute(a, self.alpha * b, self.of_a & LOWER)
        if self.of_b & INVERSE:
            return turned(substitute(turned(b), self.alpha * turned(a), self.of_b & UPPER))
        d = self.alpha * (a @ b)
        if self.of_d & RANK_2K:
            d = d + turned(d.conj() if self.of_d & HERMITIAN else d)
        if self.beta:
            d = d + self.beta * dense(self.c, self.of_d)
        return dense(d, self.of_d)

    def rounded(self, name):
        return narrowed(self.exact(), name)


def turned(x):
    return np.swapaxes(x, -1, -2)


def narrowed(x, name):
    return x.astype(TYPES[name]) if name[0] == "c" else x.real.astype("f8").astype(TYPES[name])


def stored(shape, structure):
    """Where a matrix of this structure is read or written."""
    rows, columns = np.indices(shape[-2:])
    keep = {0: rows >= 0, LOWER: rows >= columns, UPPER: rows <= columns}[structure & TRIANGLE]
    return np.broadcast_to(keep & ((rows != columns) | (not structure & UNIT)), shape)


def dense(x, structure):
    x = x if x.dtype.kind == "c" else x.astype("f8")
    x = np.where(stored(x.shape, structure), x, 0).astype(np.clongdouble)
    diagonal = np.eye(*x.shape[-2:], dtype=bool)
    if structure & HERMITIAN:
        x = np.where(diagonal, x.real, x + turned(x).conj())
    if structure & SYMMETRIC:
        x = np.where(diagonal, x, x + turned(x))
    if structure & UNIT:
        x = x + diagonal
    return x.conj() if structure & CONJUGATE else x


def substitute(a, b, lower):
    x = np.zeros(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], b.dtype)
    for i in range(a.shape[-1])[:: 1 if lower else -1]:
        row = slice(i, i + 1)
        x[..., row, :] = (b[..., row, :] - a[..., row, :] @ x) / a[..., row, row]
    return x


def uniform(generator, name, *shape):
    real, imaginary = generator.uniform(-1, 1, (2, *shape))
    return narrowed(real + 1j * imaginary, name)


def poisoned(x, structure):
    """With a NaN wherever it must not be read."""
    x[~stored(x.shape, structure)] = np.nan
    if structure & HERMITIAN and x.dtype.kind == "c":
        np.einsum("...ii->...i", x.imag)[...] = np.nan
    return x


@functools.cache
def server():
    process = subprocess.Popen(["ref_products"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(process.communicate)
    return process


def owner_of(x):
    return owner_of(x.base) if isinstance(x.base, np.ndarray) else x


def ask(product, d, device="", rtol=np.nan, atol=np.nan, period=0, seed=0, cancel=False):
    """Views keep their strides, and those that share memory here share it there."""
    memory, starts, request = bytearray(16), {}, struct.pack("32s", device.encode())
    structures = (product.of_a, product.of_b, product.of_d, product.of_d)
    for x, structure in zip((product.a, product.b, product.c, d), structures):
        if x is None:
            request += bytes(88)
            continue
        owner = owner_of(x)
        if id(owner) not in starts:
            starts[id(owner)] = len(memory)
            memory += owner.ravel("K").tobytes() + bytes(-owner.nbytes % 16)
        offset = (x.ctypes.data - owner.ctypes.data) // x.itemsize
        padding = [0] * (3 - x.ndim)
        layout = [*x.shape, *padding, *(each // x.itemsize for each in x.strides), *padding]
        name = NAMES[x.dtype].encode()
        request += struct.pack("8s10q", name, starts[id(owner)], offset, x.ndim, *layout, structure)
    alpha, beta = complex(product.alpha), complex(product.beta)
    request += struct.pack("6d", alpha.real, alpha.imag, beta.real, beta.imag, rtol, atol)
    request += struct.pack("5q", product.sums_in_f64, period, seed, cancel, len(memory))
    server().stdin.write(request + memory)
    server().stdin.flush()
    text = bytearray()
    while (byte := server().stdout.read(1)) != b"\0":
        assert byte, "ref_products has died"
        text += byte
    memory = server().stdout.read(len(memory))
    if device:
        owner = owner_of(d)
        owner.ravel("K")[...] = np.frombuffer(memory, owner.dtype, owner.size, starts[id(owner)])
    return text.decode()


def random_factor_structure(generator):
    kind = generator.choice([0, UNIT, SYMMETRIC, HERMITIAN])
    return int(kind | generator.choice([LOWER, UPPER]))


def laid_out(generator, x):
    """The same values by rows or by columns, with gaps, and perhaps backwards."""
    by_columns, step = generator.integers(2), generator.choice([1, 1, 2, -1])
    rows, columns = (turned(x) if by_columns else x).shape[-2:]
    room = np.zeros((*x.shape[:-2], rows + 1, columns * abs(step) + 3), x.dtype)
    view = room[..., 1:, 3:][..., ::step]
    view = turned(view) if by_columns else view
    view[...] = x
    return view


def random_case(generator, sizes=(1, 2, 3, 7, 20, 37)):
    """Any product that the library takes, and room for its D."""
    pick = generator.choice
    names = [
        ["f32"],
        ["f64"],
        ["c64"],
        ["c128"],
        ["f32", "f16", "bf16"],
        ["c64", "f32", "f16", "e4m3"],
        ["c128", "c64", "f64", "f32"],
    ][generator.integers(7)]
    is_complex = names[0][0] == "c"
    of_a, of_b = (random_factor_structure(generator) * (generator.random() < 0.4) for _ in "ab")
    of_d = int(pick([0, SYMMETRIC, HERMITIAN, SYMMETRIC | RANK_2K, HERMITIAN | RANK_2K]))
    of_d = (of_d | int(pick([LOWER, UPPER]))) * (generator.random() < 0.4)
    solves = generator.random() < 0.3
    if solves:
        inverted = INVERSE | int(pick([LOWER, UPPER]) | pick([0, UNIT]))
        of_a, of_b, of_d = (inverted, of_b, 0) if generator.integers(2) else (of_a, inverted, 0)
    of_d |= LOWER * (not (of_a or of_b or of_d or is_complex))
    m, n, k = (int(size) for size in pick(sizes, 3))
    m, n = k if of_a else m, k if of_b else n
    m, n = (k, k) if of_d else (m, n)
    k = k if of_a or of_b else int(pick(sizes))
    batch = (2,) if generator.random() < 0.3 else ()

    def operand(rows, columns, structure):
        x = uniform(generator, pick(names), *batch[: generator.integers(2)], rows, columns)
        if structure & INVERSE:
            x = narrowed(dense(x, 0) / np.sqrt(k) + 2 * np.eye(k), NAMES[x.dtype])
        return laid_out(generator, poisoned(x, structure))

    scalars = [1, -0.75, 0.375 + 1.25j, -2j][: 4 if is_complex else 2]
    a, b, alpha, beta = operand(m, k, of_a), operand(k, n, of_b), pick(scalars), pick(scalars)
    of_a, of_b = (each | int(pick([0, CONJUGATE])) for each in (of_a, of_b))
    product = Product(a, b, None, alpha, 0, of_a, of_b, of_d, generator.random() < 0.1)
    if not solves and generator.random() < 0.7:
        product = product.but(c=operand(m, n, of_d), beta=beta)
    result = pick([name for name in names if name[0] == "c" or not is_complex])
    return product, laid_out(generator, np.full((*batch, m, n), 77, TYPES[result]))
