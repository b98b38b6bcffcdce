"""Packs a build for a machine that has only a Vulkan driver: pack.py BUILD BUNDLE DOWNLOADS

The tool and its libraries lie open in bin/ and lib/. Every test program holds its own copy of
vkmat, so those go in one archive, which has to store it only once.
"""

from __future__ import annotations

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
LIMIT_BYTES = 50_000_000
OPEN_PROGRAMS = ("vkmat-run", "vkmat-bench", "bench_bandwidth")
# These must match the host's kernel and driver, so they are the host's own.
C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|util)\.so|.*ld-linux")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def copy_stripped(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    output_of("strip", "--strip-unneeded", "-o", folder / source.name, source)


def copy_binaries(binaries: Iterable[Path], folder: Path, lib: Path, common: Path) -> None:
    """Copies them into `folder`, and into `lib` what they need that `common` lacks."""
    for binary in binaries:
        copy_stripped(binary, folder)
        for name, path in re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", binary)):
            if not (C_LIBRARY.match(name) or (lib / name).exists() or (common / name).exists()):
                copy_stripped(Path(path), lib)


def shell_line(test: dict[str, Any], build: Path) -> str:
    """The test's command, with this machine's folders replaced by the run script's variables."""
    properties = {each["name"]: each["value"] for each in test["properties"]}
    words = ["env", *properties.get("ENVIRONMENT", []), *test["command"]]
    words = ["python3" if re.search(r"/python[\d.]*$", word) else word for word in words]
    line = " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)
    return line.replace(str(build), "'\"$VKMAT_BUILD_DIR\"'").replace(str(ROOT), "'\"$PWD\"'")


def pack_tests(build: Path, payload: Path, common: Path) -> None:
    listing = output_of("ctest", "--test-dir", build, "--show-only=json-v1", "-LE", "host|external")
    (payload / "commands").mkdir()
    for test in json.loads(listing)["tests"]:
        (payload / "commands" / test["name"]).write_text(f"exec {shell_line(test, build)}\n")
    programs = [path for path in (build / "bin").iterdir() if path.name not in OPEN_PROGRAMS]
    copy_binaries(programs, payload / "bin", payload / "lib", common)
    copy_binaries((build / "lib").glob("*.so"), payload / "lib", payload / "lib", common)
    for helper in (build / "tests").rglob("*.so.*"):
        copy_stripped(helper, payload / helper.parent.relative_to(build))
    # Tests read their data from the repository.
    files = output_of("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard")
    for file in filter(None, files.split("\0")):
        (payload / "source" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, payload / "source" / file)


def loader_of(build: Path) -> Path:
    found = re.search(r"VKMAT_vulkan_LIBRARY:\w+=(.*)", (build / "CMakeCache.txt").read_text())
    assert found
    return Path(found[1] + ".1")


def pack(build: Path, bundle: Path, downloads: Path) -> None:
    lib, tools = bundle / "lib", downloads / "bundle"
    shutil.rmtree(bundle, ignore_errors=True)
    programs = [build / "bin" / name for name in OPEN_PROGRAMS]
    copy_binaries([*programs, tools / "bin/zstd"], bundle / "bin", lib, lib)
    copy_binaries([loader_of(build)], lib, lib, lib)
    headless = [tools / "lib/libEGL.so.1", tools / "lib/libXext.so.6"]
    copy_binaries(headless, bundle / "headless", bundle / "headless", lib)
    shutil.copy(Path(__file__).with_name("run.sh"), bundle / "run")
    shutil.copy(ROOT / "LICENSE", bundle)

    with tempfile.TemporaryDirectory() as folder:
        payload = Path(folder)
        pack_tests(build, payload, lib)
        # ggml comes along once ./dev bench has fetched it.
        ggml = downloads.glob("bench/lib/libggml-vulkan.so.0")
        copy_binaries(ggml, payload / "lib", payload / "lib", lib)
        compress = shlex.join([str(tools / "bin/zstd"), "-12", "--long=27", "-T0"])
        output_of("tar", "-I", compress, "-cf", bundle / "tests.tar.zst", "-C", payload, ".")


def main() -> None:
    build, bundle, downloads = map(Path, sys.argv[1:])
    pack(build, bundle, downloads)
    size = sum(path.stat().st_size for path in bundle.rglob("*"))
    if size >= LIMIT_BYTES:
        sys.exit(f"{bundle} takes {size / 1e6:.0f} MB, and must stay under {LIMIT_BYTES / 1e6:.0f}")
    print(f"{bundle}: {size / 1e6:.0f} MB. Copy the folder to the host, and start its `run` there.")


if __name__ == "__main__":
    main()
