"""The CPack archive, unpacked somewhere else, and the projects that use it."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from package_helpers import BUILD, ROOT, bare_environment, cached, run

CONSUMERS = Path(__file__).parent / "consumers"
PRODUCT = "4 5\n10 11\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run("cpack", "-B", folder / "packed", cwd=BUILD)
    (archive,) = (folder / "packed").glob("vkmat-*.tar.gz")
    run("tar", "-xf", archive, "-C", folder)
    shutil.rmtree(folder / "packed")
    (unpacked,) = folder.iterdir()
    return unpacked.rename(folder / "moved")


@pytest.fixture(scope="module")
def lib(prefix):
    return prefix / cached("CMAKE_INSTALL_LIBDIR")


def build_consumer(name, folder, prefix, *options):
    search = f"-DCMAKE_PREFIX_PATH={prefix};{cached('CMAKE_PREFIX_PATH')}"
    volk = f"-DVKMAT_VOLK_DIR={cached('VKMAT_VOLK_DIR')}"
    run("cmake", "-S", CONSUMERS / name, "-B", folder, search, volk, *options)
    run("cmake", "--build", folder, "--parallel", os.cpu_count())


def c_blocks(page):
    return re.findall(r"```c\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_archive_runs_the_main_job(prefix, tmp_path):
    operands = [shutil.copy(ROOT / "samples/data" / name, tmp_path) for name in ("a.npy", "b.npy")]
    tool = prefix / "bin/vkmat-run"
    text = run(tool, "gemm", *operands, "--check", "--json", env=bare_environment(), cwd=tmp_path)
    assert json.loads(text)["check"]["passed"]


@pytest.mark.skipif(cached("VKMAT_INSTALL_DEPENDENCIES") == "OFF", reason="configured without them")
def test_the_archive_needs_nothing_of_the_checkout_or_the_build(prefix, lib):
    allowed = (str(prefix), "/lib", "/usr/lib")
    for binary in [prefix / "bin/vkmat-run", *lib.glob("*.so")]:
        needed = re.findall(r"=> (.*)", run("ldd", binary, env=bare_environment()))
        assert needed
        assert [path for path in needed if not path.startswith(allowed)] == []
        run_path = re.search(r"PATH\).*\[(.*)\]", run("readelf", "-d", binary))[1]
        assert all(folder.startswith("$ORIGIN") for folder in run_path.split(":"))
    for text in [*lib.glob("cmake/vkmat/*"), *lib.glob("pkgconfig/*")]:
        assert str(ROOT) not in text.read_text()
        assert str(BUILD) not in text.read_text()


def test_the_man_page_is_installed(prefix):
    assert ".TH " in (prefix / "share/man/man1/vkmat-run.1").read_text()


@pytest.mark.parametrize("name", ["libvkmat", "libvkmat_glsl", "libvkmat_blas"])
def test_sonames(lib, name):
    assert f"soname: [{name}.so.0]" in run("readelf", "-d", lib / f"{name}.so")


def test_multiplying_does_not_load_glslang_or_link_the_loader(lib):
    assert not re.search("glslang|libvulkan", run("readelf", "-d", lib / "libvkmat.so"))


@pytest.mark.parametrize(
    ("name", "programs"),
    [
        ("find_package", ["shared", "static", "companions_shared", "companions_static"]),
        ("cxx", ["shared"]),
        ("loader_host", ["shared", "static"]),
        ("volk_host", ["shared", "static"]),
    ],
)
def test_cmake_consumers(prefix, tmp_path, name, programs):
    build_consumer(name, tmp_path, prefix)
    for program in programs:
        assert run(tmp_path / program) == PRODUCT


def test_pkg_config_builds_the_program_in_the_readme(lib, tmp_path):
    program = next(block for block in c_blocks("README.md") if "main(" in block)
    assert program == (ROOT / "samples/first.c").read_text()
    (tmp_path / "readme.c").write_text(program)

    dependencies = Path(cached("VKMAT_SPIRV-Tools_LIBRARY")).parent
    variables = ["SOURCE=readme.c", f"LDFLAGS=-L{dependencies}", f"PKG_CONFIG_PATH={lib}/pkgconfig"]
    environment = {**os.environ, **dict(variable.split("=", 1) for variable in variables)}
    run("make", "-f", CONSUMERS / "pkg_config/Makefile", cwd=tmp_path, env=environment)
    assert run(tmp_path / "shared", env=bare_environment()) == PRODUCT
    assert run(tmp_path / "static") == PRODUCT


def test_fetch_content_from_a_git_url(tmp_path):
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=lambda at, names: top_level_clutter(Path(at), names))
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=The working tree")
    build_consumer("fetch_content", tmp_path / "build", "", f"-DVKMAT_URL={origin.as_uri()}")
    assert run(tmp_path / "build/shared") == PRODUCT


def top_level_clutter(folder, names):
    return [name for name in names if folder == ROOT and name.startswith((".", "build"))]
