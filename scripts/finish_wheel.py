"""Adds the Vulkan loader to a wheel that auditwheel has repaired, and others' licences.

finish_wheel.py WHEEL FOLDER SDK SPIRV-HEADERS VOLK
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Package = dict[str, Any]

LOADER = "lib/libvulkan.so.1"
COMPILED_IN = ["libarchive", "xxhash", "libvulkan-headers", "spirv-headers"]
INTRODUCTION = """\
This wheel holds the following, as conda-forge built them. Each package has the recipe that names
its source. Their licences are in the folders beside this file. You may replace the shared libraries
in vkmat.libs with your own builds.

"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def packages_in(*prefixes: Path) -> list[Package]:
    records = [path for prefix in prefixes for path in prefix.glob("conda-meta/*.json")]
    return [json.loads(path.read_bytes()) for path in records]


def owner_of(file: str, packages: list[Package]) -> Package:
    for package in packages:
        if file in package["files"]:
            return package
    sys.exit(f"the wheel would hold {file}, which is not the SDK's, so its licence is unknown")


def unpacked(package: Package) -> Path:
    """As it was downloaded: it has its licence, and names no folder of this machine."""
    folder = Path(package["extracted_package_dir"])
    if not (folder / "info/licenses").is_dir():
        sys.exit(f"{folder} has no licence. If conda's cache was cleaned, make the SDK again")
    return folder


def add_licences(folder: Path, packages: list[Package], volk: Path) -> None:
    lines = []
    for package in packages:
        name, licence = package["name"], package["license"]
        if re.search(r"(?<!L)GPL", licence):
            sys.exit(f"the wheel would hold {name}, which is under {licence}")
        shutil.copytree(unpacked(package) / "info/licenses", folder / name)
        lines.append(f"{name} {package['version']} ({package['build']}): {licence}\n")
    header = (volk / "volk.h").read_text()
    (folder / "volk").mkdir()
    (folder / "volk/LICENSE").write_text(header[header.rindex("/**\n * Copyright") :])
    (folder / "BUNDLED.txt").write_text(f"{INTRODUCTION}{''.join(lines)}volk: MIT\n")


def finish(tree: Path, packages: list[Package], volk: Path) -> None:
    # volk opens the loader by name, so auditwheel cannot know of it.
    loader = tree / "vkmat/loader" / Path(LOADER).name
    loader.parent.mkdir()
    run("strip", "--strip-unneeded", "-o", loader, unpacked(owner_of(LOADER, packages)) / LOADER)
    copies = [re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in tree.glob("vkmat.libs/*")]
    names = {owner_of(file, packages)["name"] for file in [LOADER, *(f"lib/{c}" for c in copies)]}
    held = {package["name"]: package for package in packages if package["name"] in names}
    held |= {package["name"]: package for package in packages if package["name"] in COMPILED_IN}
    add_licences(next(tree.glob("*.dist-info")) / "licenses", [held[n] for n in sorted(held)], volk)


def main() -> None:
    wheel, folder, sdk, spirv_headers, volk = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        run(sys.executable, "-m", "wheel", "unpack", "--dest", work, wheel)
        (tree,) = Path(work).iterdir()
        finish(tree, packages_in(sdk, spirv_headers), volk)
        run(sys.executable, "-m", "wheel", "pack", "--dest-dir", folder, tree)
    for finished in folder.glob("*.whl"):
        print(f"{finished}: {finished.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
