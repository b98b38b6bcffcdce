"""The binary formats, Matrix Market, and how files are written."""

import gzip
import io
import json
import os
import resource
import signal
import tarfile
import zipfile

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

CODES = ["f8", "f4", "f2", "i8", "u8", "i4", "u4", "i2", "u2", "i1", "u1", "b1", "c8", "c16"]
CUBE = np.arange(24).reshape(2, 3, 4)


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize("code", CODES)
def test_npy_in_either_byte_order(tool, code):
    for order in "<>":
        same(tool.read(CUBE.astype(order + code)), CUBE.astype(code))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions_in_fortran_order(tool, version):
    stored = npy(np.asfortranarray(CUBE.astype(">f4")), version)
    same(tool.read(tool.file("a.npy", stored)), CUBE.astype("f4"))


@pytest.mark.parametrize("shape", [(5,), (0, 3), (1, 2, 1, 2, 1, 2)])
def test_npy_is_written_as_numpy_writes_it(tool, shape):
    array = np.ones(shape, "f4")
    written = tool.write(array, "out.npy").read_bytes()
    same(np.load(io.BytesIO(written)), array)
    assert (len(written) - array.nbytes) % 64 == 0


def test_a_pipe_is_read(tool):
    tool.run("op", "copy", "/dev/stdin", "--device=cpu", "-o", "out.npy", input="1 2\n3 4\n")
    assert np.load(tool.folder / "out.npy").tolist() == [[1, 2], [3, 4]]


GOOD = npy(np.ones((2, 3), "f4"))
HUGE = GOOD.replace(b"(2, 3), }" + b" " * 16, b"(2000000000, 3000000000)}")
BAD_NPY = {
    "truncated: a 2x3 array of f32 takes 24 bytes, but 23": GOOD[:-1],
    "truncated: it ends at byte 40": GOOD[:40],
    "more than one array": GOOD + GOOD,
    "version 4.0": GOOD[:6] + b"\4" + GOOD[7:],
    "past the limit of 17179869184 bytes": HUGE,
    "expected a dimension": GOOD.replace(b"(2, 3)", b"(2,-3)"),
    "not a number type": npy(np.array(["one"])),
    "pickled": npy(np.array([None])),
    "named fields": npy(np.zeros(2, [("x", "f4")])),
    "--type bf16": npy(np.ones(2, ml_dtypes.bfloat16)),
    "more than 6 axes": npy(np.ones((1,) * 7)),
    "the file is empty": b"",
    "truncated or damaged": b"PK\3\4" + bytes(40),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "does not start with": b"1 2\n3 4\n",
}


@pytest.mark.parametrize("cause", BAD_NPY)
def test_a_bad_npy_names_its_cause(tool, cause):
    message = tool.unreadable(tool.file("bad.npy", BAD_NPY[cause]))
    assert "bad.npy: " in message
    assert cause in message


def test_the_size_limit_can_be_set(tool):
    assert "limit of 64 bytes" in tool.unreadable(np.ones(17, "f4"), "--max-bytes", 64)


NARROW = {
    "bf16": ("BF16", ml_dtypes.bfloat16),
    "e4m3": ("F8_E4M3", ml_dtypes.float8_e4m3fn),
    "e5m2": ("F8_E5M2", ml_dtypes.float8_e5m2),
}


@pytest.mark.parametrize("name", NARROW)
def test_narrow_floats_keep_their_bits_in_safetensors_and_widen_in_npy(tool, name):
    label, dtype = NARROW[name]
    array = np.linspace(-9, 9, 12).astype(dtype).reshape(3, 4)
    model = tool.safetensors("m.safetensors", {"x": ("U8", np.ones(3, "u1")), "w": (label, array)})
    same(tool.read(model + ":w"), array.astype("f4"))
    written = tool.write(model + ":w", "out.safetensors:a.b").read_bytes()
    end = 8 + int.from_bytes(written[:8], "little")
    entry = {"dtype": label, "shape": [3, 4], "data_offsets": [0, array.nbytes]}
    assert json.loads(written[8:end]) == {"a.b": entry}
    assert written[end:] == array.tobytes()


@pytest.mark.parametrize(("name", "code", "values"), [("i4", "i1", [-8, 7, 1]), ("u4", "u1", [15])])
def test_four_bit_results_widen(tool, name, code, values):
    same(tool.read(np.array(values), "--type", name), np.array(values, code))


ML_DTYPES = {
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e8m0": "float8_e8m0fnu",
    "e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
}


@pytest.mark.parametrize("name", ML_DTYPES)
def test_npy_from_ml_dtypes_is_read_as_the_type_given(tool, name):
    values = np.array([[1, 2, 4], [2, 4, 1], [4, 4, 2]]) * (1 if name in ("e8m0", "u4") else -1)
    stored = np.asfortranarray(values.astype(getattr(ml_dtypes, ML_DTYPES[name])))
    assert_array_equal(tool.read(stored, "--type", name), values)


def test_complex_values_are_printed_and_made(tool):
    copy = ("op", "copy", "--device=cpu")
    values = np.array([1.5 - 2j, complex(np.inf, 0.25)], "c8")
    assert tool.run(*copy, values).stdout.split()[-2:] == ["1.5-2j", "inf+0.25j"]
    assert tool.json(*copy, values)["result"]["values"] == [[1.5, -2], ["inf", 0.25]]
    made = tool.read("random:20x20:c128")
    assert np.ptp(made.real) > 1.9 < np.ptp(made.imag)
    assert abs(np.corrcoef(made.real.flat, made.imag.flat)[0, 1]) < 0.2
    assert tool.json(*copy, made)["result"]["summary"]["max"] == pytest.approx(abs(made).max())
    assert "no type that holds c128" in tool.refusal(*copy, made, "-o", "a.safetensors")


def test_complex_npy_in_fortran_order_and_the_other_byte_order(tool):
    for code in ("c8", "c16"):
        array = (CUBE + 1j / (CUBE + 1)).astype(code)
        same(tool.read(np.asfortranarray(array.astype(">" + code))), array)


def test_a_wrong_tensor_name_lists_the_names(tool):
    one = ("F32", np.ones(2, "f4"))
    model = tool.safetensors("m.safetensors", {"up.weight": one, "down.weight": one})
    for operand in (model, model + ":side"):
        assert tool.unreadable(operand).split()[-2:] == ["up.weight", "down.weight"]


def test_a_model_is_not_replaced_by_one_tensor(tool):
    one = ("F32", np.ones(2, "f4"))
    model = tool.safetensors("m.safetensors", {"a": one, "b": one})
    assert "holds 2 tensors" in tool.unreadable(model + ":a", "-o", model + ":b")
    same(tool.read(model + ":a"), one[1])


def test_only_the_tensor_asked_for_is_read(tool):
    tensors = {"small": ("I32", np.arange(3, dtype="i4")), "large": ("U8", np.ones(9999, "u1"))}
    model = tool.safetensors("m.safetensors", tensors)
    os.truncate(tool.folder / model, 1000)
    same(tool.read(model + ":small", "--max-bytes", 900), tensors["small"][1])
    assert "tensor 'large': truncated" in tool.unreadable(model + ":large")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"[0, 24]", b"[0, 20]", "takes 24 bytes, but its data_offsets are 0 to 20"),
        (b"F32", b"X32", "dtype is 'X32'"),
        (b"[2, 3]", b"[2,-3]", "dimension 1"),
        (b'"shape"', b'"shape:', "of the safetensors header"),
        (b"\0\0\0\0{", b"\0\0\0\1{", "past the limit"),
    ],
)
def test_a_bad_safetensors_header_names_its_cause(tool, old, new, cause):
    path = tool.folder / tool.safetensors("m.safetensors", {"w": ("F32", np.ones((2, 3), "f4"))})
    path.write_bytes(path.read_bytes().replace(old, new))
    assert cause in tool.unreadable("m.safetensors:w")


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.mtx"))
    return file.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tool, save):
    large = np.random.default_rng(3).standard_normal((300, 100)) * 1j
    save(tool.folder / "a.npz", w=CUBE, größe=large)
    same(tool.read("a.npz:w"), CUBE)
    same(tool.read("a.npz:w.npy", "--max-bytes=1K"), CUBE)
    same(tool.read("a.npz:größe"), large)
    for operand in ("a.npz", "a.npz:x"):
        assert tool.unreadable(operand).split()[-2:] == ["w", "größe"]
    assert "holds 2 tensors" in tool.unreadable("a.npz:w", "-o", "a.npz:w")
    save(tool.folder / "a.npz", CUBE)
    same(tool.read("a.npz"), CUBE)


def test_numpy_and_gzip_read_what_is_packed(tool):
    with np.load(tool.write(CUBE, "a.npz:größe")) as archive:
        same(archive["größe"], CUBE)
    same(np.loadtxt(tool.write(CUBE[0], "a.txt.gz"), "i8"), CUBE[0])


@pytest.mark.parametrize("name", ["a\\b", "__MACOSX/a"])
def test_a_name_that_could_not_be_read_back_is_not_written(tool, name):
    assert "cannot name" in tool.refusal("op", "copy", CUBE, "--device=cpu", "-o", "a.npz:" + name)
    assert not list(tool.folder.glob("*npz*"))


def test_every_format_may_be_packed(tool):
    tool.safetensors("m", {"v": ("U8", np.ones(2, "u1")), "w": ("F32", np.ones((2, 3), "f4"))})
    plain = {
        "a.npy.gz": GOOD,
        "a.npz.gz:w": zipped({"v.npy": b"", "w.npy": GOOD}),
        "a.safetensors.gz:w": (tool.folder / "m").read_bytes(),
        "a.mtx.gz": b"%%MatrixMarket matrix array real general\n2 3\n" + b"1\n" * 6,
        "no-extension": b"1,1,1\n1,1,1\n",
    }
    for operand, content in plain.items():
        tool.file(operand.split(":")[0], gzip.compress(content))
        same(tool.read(operand), np.ones((2, 3), "f4"))
    members = {"data/": "", "data/a.csv": "1,2\n", "__MACOSX/data/._a.csv": "x"}
    assert tool.read(tool.file("a.zip", zipped(members))).tolist() == [[1, 2]]


STORED = gzip.compress(b"1 2 3\n" * 9, compresslevel=0)
BAD_PACKED = {
    "does not match its checksum": STORED.replace(b"2", b"7", 3),
    "truncated": STORED[:-20],
    "several gzip files": STORED + STORED,
    "the file is empty": gzip.compress(b""),
    "unpacked, it is past the limit of 65536": gzip.compress(b"1\n" * 10**6),
    "past the limit of 65536 bytes": zipped({"a.npy": npy(np.ones(10**4))}),
    "damaged": zipped({"a.csv": "1,2,3\n"}).replace(b"1,2,3", b"1,7,3"),
    "save the sheet as CSV": zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "scipy.io.mmwrite": zipped(dict.fromkeys(["data.npy", "format.npy", "shape.npy"], GOOD)),
    "within an archive": zipped({"a.npz": zipped({"a.npy": GOOD})}),
    "tar archive": tarred(),
    "the archive is empty": zipped({}),
    "FILE.zip:NAME": zipped({"a.csv": "1", "b.csv": "2"}),
}


@pytest.mark.parametrize("cause", BAD_PACKED)
def test_a_bad_archive_names_its_cause(tool, cause):
    assert cause in tool.unreadable(tool.file("packed", BAD_PACKED[cause]), "--max-bytes=64K")


MARKET = {
    "array real general\n% a comment\n\n2 3\n1\n2\n3\n4\n5\n6.5": [[1, 3, 5], [2, 4, 6.5]],
    "array real symmetric\r\n2 2\r\n1\r\n2\r\n3\r\n": [[1, 2], [2, 3]],
    "array real skew-symmetric\n2 2\n5\n": [[0, -5], [5, 0]],
    "coordinate real general\n2 3 2\n1 3 1.5D0\n2 1 -2\n": [[0, 0, 1.5], [-2, 0, 0]],
    "coordinate integer symmetric\n2 2 2\n2 1 16777217\n2 2 1\n": [[0, 16777217], [16777217, 1]],
    "array integer general\n1 2\n1\n9007199254740993\n": [[1, 2**53 + 1]],
    "array complex general\n1 2\n1 2\n3 -4\n": [[1 + 2j, 3 - 4j]],
    "array complex symmetric\n2 2\n1 1\n2 3\n4 0\n": [[1 + 1j, 2 + 3j], [2 + 3j, 4]],
    "array complex skew-symmetric\n2 2\n2 3\n": [[0, -2 - 3j], [2 + 3j, 0]],
    "array complex hermitian\n2 2\n1 0\n2 3\n4 0\n": [[1, 2 - 3j], [2 + 3j, 4]],
    "coordinate complex hermitian\n2 2 1\n1 2 2 3\n": [[0, 2 + 3j], [2 - 3j, 0]],
    "coordinate real skew-symmetric\n2 2 1\n1 2 5\n": [[0, 5], [-5, 0]],
    "Coordinate Pattern General\n2 2 1\n1 2\n": [[0, 1], [0, 0]],
}
BAD_MARKET = {
    "array quaternion general\n1 1\n1 2\n": "line 1: the field is 'quaternion'",
    "array complex general\n1 1\n1.5\n": "line 3: expected 2 numbers, found 1",
    "array complex hermitian\n1 1\n1 2\n": "line 3: a Hermitian matrix has only real",
    "array real general\n1 1\n1+2j\n": "line 3: '1+2j' is not a real number",
    f"coordinate integer general\n1 1 2\n1 1 {2**62}\n1 1 {2**62}\n": "line 4: the sum",
    "array real general\n2 2\n1.0\n2.0\n3.0\n": "ends after 3 of 4 entries",
    "array real general\n1 1\n1\n2\n": "line 4: there are more than the 1 entries",
    "array real general\n9999 9999\n1\n": "cannot fit in the 2 bytes",
    "array real symmetric\n2 3\n": "cannot be 2x3",
    "coordinate real general\n999999999 999999999 1\n1 1 1\n": "past the limit",
    "coordinate real general\n2 2 1\n0 1 5\n": "line 3: row 0, column 1 is outside",
    "coordinate real general\n2 2 1\n1 1 1,5\n": "line 3: '1,5' is not a number",
}


@pytest.mark.parametrize("text", MARKET)
def test_matrix_market(tool, text):
    assert tool.read(tool.file("a.mtx", "%%MatrixMarket matrix " + text)).tolist() == MARKET[text]


REPEATED = {
    "real general\n1 2 4\n1 1 1e8\n1 2 7\n1 1 1\n1 1 -1e8\n": [[1, 7]],
    "integer symmetric\n2 2 2\n2 1 5\n1 2 6\n": [[0, 11], [11, 0]],
    "complex hermitian\n2 2 2\n2 1 1 2\n1 2 3 5\n": [[0, 4 + 3j], [4 - 3j, 0]],
    "pattern general\n1 1 2\n1 1\n1 1\n": [[2]],
}


@pytest.mark.parametrize("text", REPEATED)
def test_repeated_entries_are_added_up_with_a_notice(tool, text):
    array, said = tool.read_aloud(tool.file("a.mtx", "%%MatrixMarket matrix coordinate " + text))
    assert array.tolist() == REPEATED[text]
    assert "added up" in said


def test_a_banner_with_one_percent_sign(tool):
    name = tool.file("a", "%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 1e-60\n")
    assert tool.read(name, "--type=f64").tolist() == [[0, 1e-60]]
    assert "1e-60 is too small for f32" in tool.read_aloud(name)[1]


def test_a_conversion_that_underflows_is_mentioned(tool):
    for code, name in (("f8", "f32"), ("c16", "c64")):
        assert "becomes 0" in tool.read_aloud(np.array([1, 1e-60], code), "--type", name)[1]
        assert tool.read_aloud(np.array([0, 1e-30], code), "--type", name)[1] == ""


@pytest.mark.parametrize("text", BAD_MARKET)
def test_bad_matrix_market_names_its_cause(tool, text):
    assert BAD_MARKET[text] in tool.unreadable(tool.file("a.mtx", "%%MatrixMarket matrix " + text))


@pytest.mark.parametrize(("code", "name"), [("f4", "f32"), ("f8", "f64"), ("i8", "i64")])
@pytest.mark.parametrize("file", ["a.csv", "a.tsv", "a.txt", "a.mtx"])
def test_text_output_reads_back_exactly(tool, code, name, file):
    array = (np.random.default_rng(1).standard_normal((3, 4)) * 1e17).astype(code)
    path = tool.write(array, file)
    if file == "a.mtx":
        same(np.loadtxt(path, code, skiprows=2).reshape(4, 3).T, array)
    else:
        same(np.loadtxt(path, code, delimiter="," if file == "a.csv" else None), array)
    same(tool.read(file, "--type", name), array)


@pytest.mark.parametrize("row", [[0, 1, 2], [1.125, 2.125, 3.125], [10, 5, 100]])
def test_the_tool_never_finds_its_own_tables_ambiguous(tool, row):
    array = np.array([row, [1.125, 2.375, 3.625]], "f4")
    read, said = tool.read_aloud(tool.write(array, "a.csv"))
    same(read, array)
    assert said == ""


def test_an_empty_array_is_not_written_as_a_table(tool):
    assert "empty array" in tool.refusal("op", "copy", np.ones((0, 3)), "-o", "a.csv")


def test_a_failed_write_leaves_the_old_file(tool):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    old = tool.file("out.npy", "old")
    arguments = ("op", "copy", "random:99x99", "--device=cpu", "-o", old)
    assert "cannot write" in tool.run(*arguments, code=4, preexec_fn=limit_file_size).stderr
    assert [(path.name, path.read_text()) for path in tool.folder.iterdir()] == [(old, "old")]


def test_writing_through_a_link_keeps_the_link_and_the_mode(tool):
    real = tool.folder / tool.file("real.npy", "old")
    real.chmod(0o640)
    (tool.folder / "link.npy").symlink_to(real)
    assert tool.write(CUBE, "link.npy").is_symlink()
    same(np.load(real), CUBE)
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("name", "cause"),
    [("none/a.npy", "cannot write"), ("a.xlsx", "extension must be"), ("a.csv", "one matrix")],
)
def test_a_hopeless_output_is_refused_before_the_work(tool, name, cause):
    done = tool.run("op", "copy", CUBE, "--device=cpu", "-o", name, code=2)
    assert cause in done.stderr
    assert done.stdout == ""
