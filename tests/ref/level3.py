"""Level 3 of a real BLAS, whose results the check must pass."""

import ctypes
import sys
from pathlib import Path

import numpy as np
from products import (
    CONJUGATE,
    HERMITIAN,
    INVERSE,
    LOWER,
    NAMES,
    RANK_2K,
    SYMMETRIC,
    TRIANGLE,
    UNIT,
    UPPER,
    Product,
)

# OpenBLAS comes with the SDK's NumPy. Debian's libblas3 is netlib's.
LIBRARIES = [
    *Path(sys.prefix, "lib").glob("libopenblas.so.0"),
    *Path("/usr/lib").glob("*/blas/libblas.so.3"),
]
ROUTINES = ["gemm", "symm", "hemm", "syrk", "herk", "syr2k", "her2k", "trmm", "trsm"]
LETTERS = {"f32": "s", "f64": "d", "c64": "c", "c128": "z"}


def call(library, routine, dtype, *arguments):
    """A string is that many flags, and a matrix is followed by its leading dimension."""
    given, lengths = [], []
    for each in arguments:
        if isinstance(each, str):
            given += [ctypes.c_char_p(letter.encode()) for letter in each]
            lengths += [ctypes.c_size_t(1)] * len(each)
        elif isinstance(each, int):
            given.append(ctypes.byref(ctypes.c_int(each)))
        elif isinstance(each, np.ndarray):
            given += [each.ctypes, ctypes.byref(ctypes.c_int(len(each)))]
        else:
            given.append(np.array(each, dtype).ctypes)
    function = f"{LETTERS[NAMES[np.dtype(dtype)]]}{routine}_"
    getattr(ctypes.CDLL(str(library)), function)(*given, *lengths)


def applied(trans, x, structure=0):
    """The view and the structure that a BLAS flag makes of a matrix."""
    if trans == "N":
        return x, structure
    return x.T, structure ^ (TRIANGLE if structure else 0) | (CONJUGATE if trans == "C" else 0)


def run(library, routine, generator, make, size, other):
    """One call with random flags, as a product and its result. `make(rows, columns, structure)`
    gives the operands. `size` is K, and `other` the remaining sizes."""
    dtype = make(1, 1, 0).dtype
    if dtype.kind != "c":
        routine = routine.replace("he", "sy")
    scalars = [1.0, -0.7, 0.3 + 1.1j, 1 - 1j][: 4 if dtype.kind == "c" else 2]
    alpha, beta = (scalars[i] for i in generator.integers(len(scalars), size=2))
    side, uplo, trans, trans_b, diagonal = (
        str(generator.choice(list(each))) for each in ("LR", "LU", "NTC", "NTC", "NU")
    )
    triangle = LOWER if uplo == "L" else UPPER
    mirror = HERMITIAN if routine[0] == "h" else SYMMETRIC

    def operand(rows, columns, structure=0, trans="N"):
        shape = (rows, columns) if trans == "N" else (columns, rows)
        return np.asfortranarray(make(*shape, structure))

    def blas(*arguments):
        call(library, routine, dtype, *arguments)

    if routine == "gemm":
        a, b = operand(other, size, 0, trans), operand(size, other, 0, trans_b)
        c = operand(other, other)
        blas(trans + trans_b, other, other, size, alpha, a, b, beta, d := c.copy("F"))
        (a, of_a), (b, of_b) = applied(trans, a), applied(trans_b, b)
        return Product(a, b, c, alpha, beta, of_a, of_b), d
    if routine[-1] == "k":
        across, twice = "C" if mirror == HERMITIAN else "T", "2" in routine
        trans, trans_b = ("N", across) if trans == "N" else (across, "N")
        if mirror == HERMITIAN:
            alpha, beta = alpha if twice else alpha.real, beta.real
        a, c = operand(other, size, 0, trans), operand(other, other, triangle | mirror)
        b = operand(other, size, 0, trans) if twice else a
        blas(uplo + trans, other, size, alpha, *[a, b][: 1 + twice], beta, d := c.copy("F"))
        (a, of_a), (b, of_b) = applied(trans, a), applied(trans_b, b)
        return Product(a, b, c, alpha, beta, of_a, of_b, triangle | mirror | RANK_2K * twice), d
    shape = (size, other) if side == "L" else (other, size)
    b, c = operand(*shape), None
    if routine[0] == "t":
        of_a = triangle | UNIT * (diagonal == "U") | INVERSE * (routine == "trsm")
        a = operand(size, size, of_a)
        blas(side + uplo + trans + diagonal, *shape, alpha, a, d := b.copy("F"))
        (a, of_a), beta = applied(trans, a, of_a), 0
    else:
        of_a = triangle | mirror
        a, c = operand(size, size, of_a), operand(*shape)
        blas(side + uplo, *shape, alpha, a, b, beta, d := c.copy("F"))
    if side == "L":
        return Product(a, b, c, alpha, beta, of_a=of_a), d
    return Product(b, a, c, alpha, beta, of_b=of_a), d
