"""What the libraries export, against the headers and the committed baseline."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from package_helpers import BUILD, ROOT, cached, run

BASELINE = set((Path(__file__).parent / "abi.txt").read_text().splitlines())


def abi_of(root):
    headers = cached("VKMAT_SDK_INCLUDE_DIR")
    return set(run(sys.executable, root / "scripts/abi.py", f"-I{headers}").splitlines())


def exports(file):
    table = "--dynamic" if file.endswith(".so") else "--extern-only"
    symbols = run("nm", table, "--defined-only", BUILD / "lib" / file)
    return set(re.findall(r"^[0-9a-f]+ \w (\S+)", symbols, re.MULTILINE))


@pytest.fixture(scope="module")
def abi():
    return abi_of(ROOT)


def test_nothing_in_the_baseline_has_changed_or_gone(abi):
    assert sorted(BASELINE - abi) == [], "this breaks programs that are already built"


def test_the_baseline_has_every_addition(abi):
    assert sorted(abi - BASELINE) == [], "record these with ./dev abi"


def test_no_public_struct_has_implicit_padding():
    """A later field could land in it, and an older caller's struct_size would not tell."""
    folders = ["-I", ROOT / "include", "-isystem", cached("VKMAT_SDK_INCLUDE_DIR")]
    headers = sorted((ROOT / "include/vkmat").glob("*.h"))
    run(cached("CMAKE_C_COMPILER"), "-fsyntax-only", "-Werror=padded", *folders, *headers)


@pytest.mark.parametrize(
    ("header", "before", "after", "fact"),
    [
        ("view.h", "int64_t offset;", "int32_t offset;", "offset, int64_t"),
        ("view.h", "VKMAT_MAX_RANK 6", "VKMAT_MAX_RANK 7", "struct vkmat_view"),
        ("core.h", "VKMAT_F16 = 3", "VKMAT_F16 = 30", "constant VKMAT_F16"),
        ("device.h", "probe(uint32_t", "probe(uint64_t", "function vkmat_probe"),
    ],
)
def test_a_planted_break_is_seen(abi, tmp_path, header, before, after, fact):
    for folder in ("include", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    changed = tmp_path / "include/vkmat" / header
    changed.write_text(changed.read_text().replace(before, after))
    assert any(fact in lost for lost in abi - abi_of(tmp_path))


@pytest.mark.parametrize("suffix", [".so", ".a"])
def test_the_libraries_export_what_the_headers_declare_and_no_more(abi, suffix):
    declared = set(re.findall(r"^function (\w+)", "\n".join(abi), re.MULTILINE))
    assert exports("libvkmat" + suffix) | exports("libvkmat_glsl" + suffix) == declared


@pytest.mark.parametrize("suffix", [".so", ".a"])
def test_the_blas_library_exports_only_blas(suffix):
    general = ["gemm", "gemv", "gemm_batch_strided", "symm", "syrk", "syr2k", "trmm", "trsm"]
    routines = [kind + name for kind in "sdcz" for name in general]
    routines += [kind + name for kind in "cz" for name in ("hemm", "herk", "her2k")]
    forms = ["{}_", "{}_64_", "cblas_{}", "cblas_{}64_"]
    forms += [f"scipy_{form}" for form in forms] + ["cblas_{}_64"]
    required = {form.format(name) for name in routines for form in forms}
    assert exports("libvkmat_blas" + suffix) - {"xerbla_", "cblas_xerbla"} == required


def test_every_struct_that_can_grow_is_tested_at_other_sizes():
    headers = "".join(path.read_text() for path in (ROOT / "include/vkmat").glob("*.h"))
    structs = dict(re.findall(r"typedef struct (\w+) \{(.*?)\n\}", headers, re.DOTALL))
    table = (ROOT / "tests/modules/test_structs.c").read_text()
    sized = {name for name, fields in structs.items() if "struct_size;" in fields}
    assert sized == set(re.findall(r"\bROW\((vkmat_\w+)", table))
    reserving = {name for name, fields in structs.items() if re.search(r"\breserved;", fields)}
    only_read_by_callers = {"vkmat_address", "vkmat_member", "vkmat_spec_constant"}
    tested = {"vkmat_spec_value", *re.findall(r"\bRESERVED\((vkmat_\w+)", table)}
    assert reserving - only_read_by_callers == tested
