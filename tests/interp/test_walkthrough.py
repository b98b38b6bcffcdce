"""The manual's walk through two bugs gives the output that it shows."""

import re
import shlex
import subprocess
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "interpreter.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)


def without_ids(text):
    """Ids vary with the compiler, and which reader is named with the subgroup size."""
    return re.sub(r"%\d+|by invocation \(\d+", "", text)


def test_each_step_shows_what_the_page_says(tmp_path):
    lines = blocks("glsl")[0].splitlines()
    with_barrier = "\n".join([*lines[:18], "barrier();", *lines[18:]])
    corrected = with_barrier.replace("row < n ?", "row < n && start + x < n ?")
    command = shlex.split(blocks("sh")[0].replace("\\\n", ""))
    steps = zip(["\n".join(lines), with_barrier, corrected], blocks("text"), [1, 1, 0], strict=True)
    for source, shown, status in steps:
        (tmp_path / "gemm.comp").write_text(source)
        done = subprocess.run(
            [*command, "--device", "cpu"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status
        assert without_ids(shown) in without_ids(done.stdout + done.stderr)
