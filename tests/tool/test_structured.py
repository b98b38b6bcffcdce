"""Complex, symmetric and triangular products and solves in vkmat-run gemm, against NumPy."""

import re

import numpy as np
import pytest

CPU = "--device=cpu"


@pytest.fixture
def gaussian(whole):
    """Makes complex arrays with small whole parts, whose sums and products are exact."""
    return lambda *shape, dtype="c8": (whole(*shape) + 1j * whole(*shape)).astype(dtype)


def only(triangle, matrix):
    """With NaN outside the triangle, where nothing may be read."""
    inside = np.tri(matrix.shape[-1], dtype=bool)
    return np.where(inside if triangle == "lower" else inside.T, matrix, np.nan)


def adjoint(matrix):
    return matrix.conj().mT


def assert_product(tool, right, *arguments, device=CPU):
    got = tool.result("gemm", *arguments, "--strict", *([device] if device else []))
    assert got.dtype == right.dtype
    np.testing.assert_array_equal(got, right)


@pytest.mark.parametrize(
    ("dtype", "device"), [("c8", None), ("c16", CPU), ("c8", "--device=emu:rdna3")]
)
def test_a_complex_product(tool, gaussian, dtype, device):
    a, b, c = (gaussian(*shape, dtype=dtype) for shape in [(2, 7, 5), (7, 6), (5, 6)])
    right = (1 - 2j) * adjoint(a) @ b.conj() + 3j * c
    options = ("--trans-a", "--conj-a", "--conj-b", "--alpha=1-2i", "--beta=3j", "--c", c)
    assert_product(tool, right, a, b, *options, device=device)


def test_real_operands_make_a_complex_product(tool, whole, gaussian):
    a, b, c = whole(3, 4), whole(4, 5), gaussian(3, 5)
    assert_product(tool, (a @ b).astype("c8"), a, b, "--type=c64")
    assert_product(tool, (a @ b).astype("c16"), a, b, "--out-type=c128")
    assert_product(tool, a @ b + c, a, b, "--c", c)
    assert_product(tool, c.T @ a + 1, c.T, a.astype("i1"), "--c", np.ones((5, 4), "i4"))
    assert_product(tool, (a @ b).astype("f8") * 1j, a.astype("i8"), b.astype("i8"), "--alpha=1i")
    assert "it is not real" in tool.refusal("gemm", c.T, a, "--type=f32", CPU)
    assert "imaginary parts" in tool.refusal("gemm", c.T, a, "--out-type=f32", CPU)
    assert "takes no activation" in tool.refusal("gemm", c.T, a, "--act=relu", CPU)


@pytest.mark.parametrize("text", ["2j", "-1j", "(1.5-2j)", "1e-2+1e+2j", "-1e+1j", "-3"])
def test_alpha_is_read_as_python_reads_it(tool, text):
    one = np.ones((1, 1), "c16")
    assert_product(tool, one * complex(text), one, one, "--alpha", text)


@pytest.mark.parametrize(
    "text", ["1+2", "1+2ii", "2i+1", "1+-2i", "(1+2i", "1 2i", "1e999+1i", "()"]
)
def test_a_malformed_alpha_is_refused(tool, text):
    assert "--alpha: " in tool.refusal("gemm", "random:2x2", "random:2x2", f"--alpha={text}")


@pytest.mark.parametrize("triangle", ["lower", "upper"])
def test_a_structure_describes_the_file_before_it_is_transposed(tool, gaussian, triangle):
    a, b = gaussian(2, 5, 5), gaussian(5, 5)
    part = np.tril(a, -1) if triangle == "lower" else np.triu(a, 1)
    eye = np.eye(5, dtype="f4")
    matrices = {
        "unit": part + eye,
        "symmetric": part + part.mT + a * eye,
        "hermitian": part + adjoint(part) + a.real * eye,
    }
    for name, matrix in matrices.items():
        stored, flags = only(triangle, a), f"{triangle},{name}"
        assert_product(tool, matrix.mT @ b, stored, b, "--trans-a", "--a-structure", flags)
        options = ("--trans-b", "--conj-b", "--b-structure", flags)
        assert_product(tool, b @ adjoint(matrix), b, stored, *options)


@pytest.mark.parametrize(("triangle", "device"), [("lower", None), ("upper", CPU)])
def test_d_is_the_whole_matrix_that_its_triangle_stands_for(tool, gaussian, triangle, device):
    a, b, c = gaussian(2, 6, 4), gaussian(2, 6, 4), gaussian(6, 6)
    c += adjoint(c)
    product = a @ adjoint(b)
    options = (a, b, "--trans-b", "--conj-b", "--c", only(triangle, c), "--d-structure")
    right = product + adjoint(product) + c
    assert_product(tool, right, *options, f"{triangle},hermitian,rank-2k", device=device)
    cut = np.tril if triangle == "lower" else np.triu
    assert_product(tool, cut(product + c), *options, triangle, device=device)
    assert_product(tool, a @ a.mT, a, a, "--trans-b", f"--d-structure={triangle},symmetric")


def test_it_says_what_the_other_triangle_holds(tool, whole):
    a = whole(4, 3, dtype="f2")
    syrk = ("gemm", a, a, "--trans-b", "--out-type=f16", CPU)
    assert "the rest is zero" in tool.run(*syrk, "--d-structure=upper").stdout
    report = tool.json(*syrk, "--d-structure=upper,hermitian")
    assert report["other_triangle"] == "mirrored"
    assert report["result"]["values"] == (a @ a.T).tolist()
    vector = whole(3)
    assert_product(tool, vector @ vector, vector, vector, "--d-structure=lower,symmetric")


def test_integers_with_a_structure_lose_no_digits(tool):
    a = np.array([[4097, 0], [3, 2]], "i4")
    assert_product(tool, (a @ a.T).astype("f8"), a, a, "--trans-b", "--d-structure=lower,symmetric")
    right = np.array([[1 / 2, 0], [-3 / 4, 1 / 2]])
    a[0, 0] = 2
    assert_product(
        tool, right, a.astype("i1"), np.eye(2, dtype="i1"), "--a-structure=lower,inverse"
    )


@pytest.mark.parametrize("options", [(), ("--memory-budget=15K",)])
def test_a_solve(tool, gaussian, options):
    a, b = gaussian(40, 40) + 40 * np.eye(40, dtype="f4"), gaussian(40, 9)
    flags = ("--trans-a", "--conj-a", "--a-structure=lower,inverse", "--alpha=2i", "--strict")
    got = tool.result("gemm", only("lower", a), b, *flags, *options)
    right = np.linalg.solve(adjoint(np.tril(a)).astype("c16"), 2j * b)
    np.testing.assert_allclose(got, right, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "flags"), [("f32", "lower"), ("c64", "upper,unit"), ("f16", "lower,unit")]
)
def test_a_random_triangle_is_well_conditioned(tool, name, flags):
    structure = f"--b-structure={flags},inverse"
    inverse = tool.result("gemm", np.eye(96, dtype="f4"), f"random:2x96x96:{name}", structure, CPU)
    assert np.all(np.linalg.cond(inverse) < 20)
    assert np.count_nonzero(inverse) > 96 * 96


def test_a_given_result_is_judged_in_its_triangle(tool, gaussian):
    a = gaussian(5, 3)
    d = only("lower", a @ adjoint(a))
    herk = ("gemm", a, a, "--trans-b", "--conj-b", "--d-structure=lower,hermitian", "--strict")
    assert "only the lower one is judged" in tool.run(*herk, "--given", d).stdout
    assert "is c128, and is judged as c64" in tool.run(*herk, "--given", d.astype("c16")).stderr
    tool.run(*herk, "--given", d.real, code=1)
    d[3, 1] += 1j
    worst = tool.json(*herk, "--given", d, code=1)["check"]["worst"]
    assert worst["index"] == [3, 1]
    assert worst["actual_imaginary"] - worst["expected_imaginary"] == 1


@pytest.mark.parametrize(
    ("options", "cubes"),
    [
        ("--type=c64", 8),
        ("--a-type=c64", 4),
        ("--a-structure=lower,symmetric", 2),
        ("--b-structure=upper,inverse", 1),
        ("--d-structure=lower,hermitian --type=c128", 4),
        ("--d-structure=lower,symmetric,rank-2k", 2),
    ],
)
def test_the_speed_is_by_the_usual_operation_count(tool, options, cubes):
    report = tool.json("gemm", "random:8x8", "random:8x8", *options.split(), CPU)
    assert report["gflops"] * 1e9 * report["seconds"] == pytest.approx(cubes * 8**3, rel=1e-3)


def test_statistics_and_repeats(tool):
    solve = ("random:9x9:c64", "random:9x4:c64", "--a-structure=lower,inverse")
    report = tool.json("gemm", *solve, "--stats", "--repeat=2", "--strict", "--device=emu:rdna3")
    assert report["statistics"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--a-structure=left", "'left' is not one of lower upper symmetric"),
        ("--a-structure=lower,", "'' is not one of"),
        ("--a-structure=lower,upper --trans-a", "both lower and upper"),
        ("--a-structure=symmetric", "needs its triangle named"),
        ("--b-structure=lower,inverse", "must be square"),
        ("--d-structure=lower,unit", "only a factor can"),
        ("--a-structure=lower,inverse --type=i8", "must be of floats"),
        ("--beta=2i", "needs --c"),
    ],
)
def test_a_structure_that_makes_no_sense_is_refused(tool, options, cause):
    assert cause in tool.refusal("gemm", "random:3x3", "random:3x2", *options.split(), CPU)


def test_operations_on_complex_arrays(tool, gaussian):
    z = gaussian(3, 4, dtype="c16")
    np.testing.assert_array_equal(tool.result("op", "transpose", z, "--check"), z.T)
    done = tool.run("op", "cast", z, "--to=f64", "--check", "-o", "real.npy", CPU)
    assert "keeps only its real parts" in done.stderr
    np.testing.assert_array_equal(np.load(tool.folder / "real.npy"), z.real)
    assert "takes real numbers" in tool.refusal("op", "map", z, "--expr=2 * a", CPU)


def test_a_shader_takes_complex_arrays_as_pairs(tool, gaussian):
    source = """#version 450
    layout(binding = 0) buffer Z { vec2 z[]; };
    void main() { uint i = gl_GlobalInvocationID.x; z[i] = vec2(-z[i].y, z[i].x); }"""
    z = gaussian(2, 3) + 9
    run = ("shader", tool.file("turn.comp", source), "--groups=6", "--device=emu:rdna3")
    right = f"--expect=Z={tool.word(z * 1j)}"
    for given, out in [(z, "out.npy:c64"), (z.astype("c16"), "out.npy:2x3:c128")]:
        done = tool.run(*run, f"--in=Z={tool.word(given)}", f"--out=Z={out}", right, "--check")
        assert "each complex number as two values" in done.stderr
        np.testing.assert_array_equal(np.load(tool.folder / "out.npy"), given * 1j, strict=True)
    tool.run(*run, f"--in=Z=raw:{tool.word(z)}", "--out=Z=raw:out.npy:2x3:c64", right)
    np.testing.assert_array_equal(np.load(tool.folder / "out.npy"), z * 1j, strict=True)
    tool.run(*run, f"--in=Z={tool.word(z)}", f"--expect=Z={tool.word(z.conj() * 1j)}", code=1)
    assert "needs a shape" in tool.refusal(*run, "--in=Z=random:12", "--out=Z=out.npy:c64")


@pytest.mark.parametrize(
    "arguments",
    [
        "gemm random:4x4:c64 random:4x4 --a-packing=u4",
        "gemm random:4x4:c64 random:4x4 --sparse-a",
        "gemm random:4x4 random:4x4 --b-scale=random:4:c64",
        "gemm random:4x4 random:4x4 --bias=random:4:c64",
        "gemm random:4x4 random:4x4 --expr=x*a --with=random:4:c64",
        "attention random:4x8:c64 random:4x8 random:4x8",
        "op compress random:4x4:c128",
        "op gather random:4x4 random:2:c128",
        "op scatter random:4 random:2:c64 random:2 --kind=addf",
        "tune --type=c64",
    ],
)
def test_what_takes_only_real_numbers_says_so(tool, arguments):
    assert re.search("c64|c128|complex", tool.refusal(*arguments.split(), CPU))
