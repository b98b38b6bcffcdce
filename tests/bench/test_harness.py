"""The benchmark must never report a figure for a wrong result."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

QUICK = ["--rounds", "1", "--seconds", "0"]


def bench(*arguments, **options):
    return subprocess.run(["vkmat-bench", *arguments], capture_output=True, text=True, **options)


def against_impostor(folder, fault, *cases):
    source = Path(__file__).parent / "impostor/openblas.c"
    compile_it = ["cc", "-shared", "-fPIC", "-O1", f"-DFAULT={fault}", source]
    subprocess.run([*compile_it, "-o", folder / "libopenblas.so.0"], check=True)
    path = os.pathsep.join([str(folder), os.environ.get("LD_LIBRARY_PATH", "")])
    saving = ["--json", folder / "bench.json", "--chart", folder / "bench.svg"]
    environment = {**os.environ, "LD_LIBRARY_PATH": path}
    done = bench("--against", "openblas", *QUICK, *saving, *cases, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((folder / "bench.json").read_text())


def test_right_results_are_timed_judged_and_drawn(tmp_path):
    results = against_impostor(tmp_path, "NONE", "f32-256")
    (case,) = results["cases"]
    for entry in case["entries"]:
        assert entry["gflops"] == pytest.approx(2 * 256**3 / entry["seconds"] / 1e9, rel=1e-4)
    assert [entry["library"] for entry in case["entries"]] == ["vkmat", "openblas"]
    assert [entry.get("device_seconds", 0) > 0 for entry in case["entries"]] == [True, False]

    verdicts = {target["target"]: target["verdict"] for target in results["targets"]}
    assert verdicts["every case, against ggml-vulkan"] == "not measured"
    assert verdicts["scratch memory, against the operands"] == "met"
    labels = [element.text for element in ElementTree.parse(tmp_path / "bench.svg").iter()]
    assert {"vkmat", "OpenBLAS", "f32 256³"} <= set(labels)


@pytest.mark.parametrize(
    ("fault", "status"),
    [("DROPS_A_TERM", "wrong"), ("GOES_WRONG_LATER", "wrong"), ("EXITS", "failed")],
)
def test_a_faulty_library_gets_no_figure(tmp_path, fault, status):
    ours, theirs = against_impostor(tmp_path, fault, "f32-tiny")["cases"][0]["entries"]
    assert (ours["status"], theirs["status"]) == ("ok", status)
    assert "gflops" not in theirs


@pytest.mark.parametrize(("fault", "status"), [("NONE", "ok"), ("DROPS_A_TERM", "wrong")])
def test_level_3_is_checked_and_timed_beside_a_real_gemm(tmp_path, fault, status):
    flops_of_a_term = {"f32-syrk-256": 1, "f32-trsm-256": 1, "c64-256": 8}
    cases = against_impostor(tmp_path, fault, *flops_of_a_term)["cases"]
    assert len(cases) == 3
    for case in cases:
        ours, theirs = case["entries"]
        assert (ours["status"], theirs["status"]) == ("ok", status)
        for entry, flops in (ours, flops_of_a_term[case["name"]]), (case["baseline"], 2):
            assert entry["gflops"] * entry["seconds"] == pytest.approx(flops * 256**3 / 1e9, 1e-4)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["f32-7"], "no case matches"), (["--against", "mkl"], "'mkl'"), (["--rounds", "x"], "1 to")],
)
def test_bad_usage(arguments, words):
    done = bench(*arguments)
    assert done.returncode == 2
    assert words in done.stderr
