"""Every example in README.md and docs/ works, and every link leads somewhere.

A page's blocks run in order in one temporary folder, which has links to the repository's samples/
and tests/, to this build as build/dev, and the files of manual_inputs.py that the page mentions. A
block's tag says what becomes of it:

sh           It runs, and must succeed. The commands in ELSEWHERE are left out.
console      Each `$ ` command runs, and what is shown under it must be in its output, where `...`
             skips. It may fail only if what is shown tells of a failure.
c, glsl, cmake, python
             It is an excerpt of a file in samples/ or tests/, apart from white space. Otherwise C
             with a main() is built and run, and Python runs after the page's earlier Python.
TAG FILE     As in "```glsl sum.comp": it is saved under that name, for one of the page's commands
             to use, or for callers/PAGE.c to include. That program is built and run.
text, json   Not an example, but JSON must parse.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest
from manual_inputs import INPUTS

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["VKMAT_BUILD_DIR"])
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TOOL = "samples/vkmat-run/*.c"

# Commands that are too slow for this test, or need a network. Their flags must be in these files.
ELSEWHERE = {
    # command: (what runs it, where its flags are defined)
    r"\./dev (test|lint|build)\b": (".ci/run", ["dev"]),
    r"cmake (-S|--build) ": ("scripts/dev/sdk.sh", []),
    r"\./dev exec sample_feed_forward ": ("tests/tool/test_gemm.py", []),
    r"\./dev bench\b": ("tests/bench/test_harness.py", ["bench/**/*.c", "bench/**/*.py"]),
    r"\./dev wheel\b|pip install\b|eval ": ("tests/python/check_wheel.py", []),
    r"python samples/generate\.py\b": ("tests/python/check_wheel.py", []),
    r"\./dev offline\b": ("tests/offline/test_compilers.py", ["scripts/dev/offline.sh", TOOL]),
    r'mpirun |LD_PRELOAD=".*liblapack': ("tests/blas/test_lapack.py", []),
    r"python3 -m venv .* install gguf |\S+ samples/llama_gguf\.py |\./dev exec sample_llama ": (
        "tests/llama/test_sample.py",
        ["samples/llama.c", "samples/llama_gguf.py"],
    ),
}

DEV = """#!/bin/sh
case $1 in
run) shift; exec vkmat-run "$@" ;;
exec) shift; exec "$@" ;;
*) echo "./dev $1 needs a row in ELSEWHERE" >&2; exit 127 ;;
esac
"""
FAILURE = re.compile(
    "error|fail|cannot|imprecise|^vkmat-run: (?!no GPU)", re.IGNORECASE | re.MULTILINE
)
FENCE = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    tag: str
    file: str
    text: str


def blocks(page):
    for _, heading, text in FENCE.findall(page.read_text()):
        tag, _, file = heading.partition(" ")
        yield Block(tag, file, textwrap.dedent(text))


def cached(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def squeezed(text):
    return " ".join(text.split())


@functools.cache
def source_files():
    suffixes = {".c", ".cpp", ".h", ".comp", ".cmake", ".txt", ".py"}
    files = [*ROOT.glob("samples/**/*"), *set(ROOT.glob("tests/**/*")) - {Path(__file__).resolve()}]
    return [squeezed(f.read_text(errors="replace")) for f in files if f.suffix in suffixes]


def take_command(lines):
    """Removes one command from the list, with the lines that a backslash or a quote joins to it."""
    command = lines.pop(0)
    while lines:
        try:
            shlex.split(command, comments=True)
            break
        except ValueError:
            command += "\n" + lines.pop(0)
    return command


def runs_elsewhere(command):
    for pattern, (runner, definitions) in ELSEWHERE.items():
        if re.match(rf"(\w+=\S* +)*(?:{pattern})", command):
            assert (ROOT / runner).exists()
            known = "".join(f.read_text() for files in definitions for f in ROOT.glob(files))
            for flag in re.findall(r"(?<= --)[a-z][\w-]*", command) if definitions else []:
                assert re.search(rf'(--|"){flag}(?![\w-])', known), f"no --{flag} for: {command}"
            return True
    return False


def shows(output, shown):
    """SPIR-V ids vary with the compiler, so any will do."""
    parts = [re.escape(squeezed(part)) for part in shown.split("...")]
    return re.search(re.sub(r"%\d+", r"%\\d+", ".*?".join(parts)), squeezed(output))


class Reader:
    """Follows a page, in a folder that stands for both the checkout and the home folder."""

    def __init__(self, page, folder):
        self.folder = folder
        self.python = ""
        self.environment = {**os.environ, "HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
        for name, path in [("LD_LIBRARY_PATH", BUILD / "lib"), ("PYTHONPATH", BUILD / "python")]:
            self.environment[name] = os.pathsep.join(filter(None, [str(path), os.getenv(name)]))
        for name in ("samples", "tests"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").mkdir()
        (folder / "build/dev").symlink_to(BUILD)
        (folder / "dev").write_text(DEV)
        (folder / "dev").chmod(0o755)
        words = set(re.findall(r"[\w.-]+", "".join(block.text for block in blocks(page))))
        for name in words & INPUTS.keys():
            INPUTS[name](folder / name)

    def run(self, *command, may_fail=False):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        done = subprocess.run(command, cwd=self.folder, env=self.environment, text=True, **options)
        assert may_fail or done.returncode == 0, f"{command[-1]}\n{done.stdout}"
        return done.stdout

    def shell(self, script, may_fail=False):
        return self.run("bash", "-e", "-o", "pipefail", "-c", script, may_fail=may_fail)

    def script(self, text):
        lines, commands = text.splitlines(), []
        while lines:
            commands.append(take_command(lines))
        self.shell("\n".join(command for command in commands if not runs_elsewhere(command)))

    def session(self, text):
        before, *steps = re.split(r"^\$ ", text, flags=re.MULTILINE)
        assert not before, f"no command gives:\n{before}"
        for lines in map(str.splitlines, steps):
            command, shown = take_command(lines), "\n".join(lines)
            if not runs_elsewhere(command):
                failure = re.search(FAILURE, shown)
                output = self.shell(command, may_fail=bool(failure))
                assert shows(output, shown), f"$ {command}\n{output}\nis shown as\n{shown}"

    def c_program(self, source):
        flags = ["-Wall", "-Wextra", "-Werror", "-I.", f"-I{ROOT}/include", f"-L{BUILD}/lib"]
        flags += [f"-I{BUILD}/samples", "-idirafter", cached("VKMAT_vulkan_INCLUDE_DIR")]
        libraries = ["-lvkmat", "-lvkmat_glsl", cached("VKMAT_vulkan_LIBRARY"), "-lm"]
        self.run("cc", *flags, source, *libraries, "-o", "example")
        self.run("./example")

    def follow(self, block):
        if block.file:
            (self.folder / block.file).write_text(block.text)
        elif block.tag == "sh":
            self.script(block.text)
        elif block.tag == "console":
            self.session(block.text)
        elif block.tag == "json":
            json.loads(block.text)
        elif block.tag != "text":
            assert block.tag in ("c", "glsl", "cmake", "python"), f"no known tag:\n{block.text}"
            if not any(squeezed(block.text) in source for source in source_files()):
                self.program(block)

    def program(self, block):
        if block.tag == "python":
            self.python += block.text
            return
        assert block.tag == "c" and "main(" in block.text, f"nothing runs:\n{block.text}"
        (self.folder / "example.c").write_text(block.text)
        self.c_program("example.c")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    reader = Reader(page, tmp_path)
    caller = Path(__file__).parent / "callers" / f"{page.stem}.c"
    users = "".join(block.text for block in blocks(page) if not block.file)
    users += caller.read_text() if caller.exists() else ""
    for block in blocks(page):
        assert block.file in users, f"nothing uses {block.file}"
        reader.follow(block)
    if caller.exists():
        reader.c_program(caller)
    if reader.python:
        reader.run(sys.executable, "-c", reader.python)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize(
    "text",
    [
        "```\ntrue\n```",
        "```sh\nfalse\ntrue\n```",
        "```sh\n./dev bench --no-such-flag\n```",
        "```sh\n./dev no-such-command\n```",
        "```console\n$ echo one two\ntwo ... one\n```",
        "```console\n$ echo one; false\none\n```",
        "```c\nnowhere(in_the_repository);\n```",
        "```c\nint main(void) { return 42; }\n```",
        "```python\nraise SystemExit(42)\n```",
        "```glsl unused.comp\n```",
    ],
)
def test_a_wrong_example_is_caught(text, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError):
        test_examples(tmp_path / "page.md", tmp_path)
