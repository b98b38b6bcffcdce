"""The command line itself, on devices that need no driver."""

import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest

CPU = ("--device", "cpu")
PRODUCT = ("gemm", "random:2x3", "random:3x2", *CPU)
COMMANDS = ["probe", "gemm", "attention", "op", "shader", "inspect", "tune"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(tool, root, command):
    assert f"\n  {command} " in tool.run("--help").stdout
    text = tool.run(command, "--help").stdout
    assert max(len(line) for line in text.splitlines() if line.startswith(" ")) <= 80
    options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
    assert "--json" in options
    man_page = (root / "docs/vkmat-run.1").read_text().replace("\\-", "-")
    assert options - set(re.findall(r"--[\w-]+", man_page)) == set()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "a command is missing"),
        (("multiply",), "'multiply' is not a command"),
        (("gemm", "random:2x2"), "an operand is missing"),
        ((*PRODUCT, "extra"), "'extra' is one operand too many"),
        ((*PRODUCT, "--bogus"), "no option --bogus"),
        ((*PRODUCT, "--alpha"), "--alpha needs a value"),
        ((*PRODUCT, "--alpha", "1,5"), "--alpha: '1,5' is not a number"),
        ((*PRODUCT, "--beta", "2"), "needs --c"),
        ((*PRODUCT, "--act", "tanh"), "relu gelu silu"),
        ((*PRODUCT, "--repeat", "0"), "--repeat"),
        ((*PRODUCT, "--spirv", "1.7"), "--spirv"),
        ((*PRODUCT, "--a-type", "f12"), "f12"),
        ((*PRODUCT, "--emit", "kernel.txt"), ".spv or .spvasm"),
        ((*PRODUCT, "--disable", "warp-drive"), "warp-drive"),
        (("gemm", "random:2x3", "random:4x2", *CPU), "A is 2x3 and B is 4x2"),
        ((*PRODUCT, "-o", "-"), "name a file"),
        (("gemm", "random:2xx", "random:2x2"), "not a shape"),
        (("gemm", "random:999999x999999", "random:2x2"), "past the limit"),
        (("gemm", "missing.npy", "random:2x2"), "missing.npy: cannot open"),
        (("gemm", ".", "random:2x2"), "directory"),
        (("op", "invert", "random:2x2"), "matrix-times-matrix"),
        (("op", "slice", "random:2x2", "--start", "0,0"), "slice needs --size"),
        (("op", "transpose", "random:2x2", "--axis", "0"), "--axis does not go with transpose"),
        (("op", "cmpf", "random:2", "--pred", "oeq"), "takes two operands"),
        (("op", "cmpi", "random:2", "random:2", "--pred", "oeq"), "eq ne slt"),
        (("op", "pad", "random:2:i64", "--padding=1,1", "--value", 2**53 + 1), "exactly"),
        (("probe", "--device", "emu:abacus"), "abacus"),
        (("tune", "--seconds", "0"), "--seconds"),
    ],
)
def test_bad_usage_is_exit_2_with_the_cause(tool, arguments, cause):
    assert cause in tool.refusal(*arguments)


def test_an_error_is_json_too_whatever_bytes_it_quotes(tool):
    answer = tool.json("gemm", tool.file("a.csv", b'1,2\n3,\xff"\\\n'), "random:2x2", code=2)
    assert answer["error"]["code"] == 2
    assert "line 2, column 2" in answer["error"]["message"]


def test_a_small_result_is_printed_and_a_large_one_summarised(tool):
    small = ("gemm", tool.file("a.csv", "1,2\n3,4\n"), "a.csv", *CPU)
    assert tool.run(*small).stdout.split()[-4:] == ["7", "10", "15", "22"]
    assert tool.json(*small)["result"]["values"] == [[7, 10], [15, 22]]
    large = np.arange(1001, dtype="f4")
    large[-1] = np.nan
    assert "from 0 to 999, mean 499.5, 1 NaN" in tool.run("op", "copy", large, *CPU).stdout


def test_random_operands_follow_the_seed_and_differ_from_each_other(tool):
    def pair(seed):
        operands = ["random:1x50:f16"] * 2
        return tool.result("op", "concat", *operands, "--axis=0", "--seed", seed, *CPU)

    first = pair(1)
    assert first.dtype == np.float16
    assert 0.5 < np.abs(first).max() <= 1
    assert (first == pair(1)).all()
    assert (first != pair(2)).any()
    assert (first[0] != first[1]).any()


def test_the_environment_names_the_device_unless_the_option_does(tool):
    environment = {**os.environ, "VKMAT_DEVICE": "emu:hopper"}
    hopper = tool.json("probe", "--device", "emu:hopper")["device"]
    assert tool.json("probe", env=environment)["device"] == hopper
    assert tool.json("probe", "--device", "emu:rdna3", env=environment)["device"] != hopper


def test_a_feature_that_the_device_lacks_is_exit_3(tool):
    arguments = ("gemm", "random:2x2:f64", "random:2x2:f64", "--device", "emu:vulkan-1.0-minimum")
    assert "shaderFloat64" in tool.refusal(*arguments, code=3)


def test_no_driver_is_exit_4(tool):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("VK_", "VKMAT_DEVICE"))}
    environment["VK_DRIVER_FILES"] = str(tool.folder / "none.json")
    assert "Vulkan" in tool.run("probe", code=4, env=environment).stderr


def test_a_failed_check_is_exit_1(tool):
    """Sums in f32 cannot match a more precise reference with no tolerance at all."""
    arguments = ("gemm", "random:9x200", "random:200x9", "--device", "emu:vulkan-1.0-minimum")
    answer = tool.json(*arguments, "--check", "--rtol", 0, "--atol", 0, code=1)
    assert answer["check"]["passed"] is False
    assert answer["check"]["mismatches"] > 0


@pytest.mark.parametrize("profile", ["hopper", "rdna4"])
def test_emulated_tuples_are_listed(tool, profile):
    text = tool.run("probe", "--device", f"emu:{profile}").stdout
    assert "16x16x16 f16 x f16 + f32 -> f32" in text
    assert (
        "16x16x16" not in tool.run("probe", f"--device=emu:{profile}", "--disable=coopmat").stdout
    )


def test_progress_appears_on_a_terminal():
    """The run would take hours, and is ended as soon as its progress shows."""
    ours, theirs = pty.openpty()
    command = ["vkmat-run", "gemm", "random:64x64", "random:64x64", *CPU, "--repeat", "9999999"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        seen = b""
        while b"%" not in seen:
            seen += os.read(ours, 100)
        process.kill()
    os.close(ours)
    assert seen.startswith(b"\r")


def test_json_is_all_that_stdout_holds(tool):
    done = tool.run(
        "gemm", tool.file("a.csv", "x,y\n1,2\n3,4\n"), "a.csv", *CPU, "--check", "--json"
    )
    assert "headings" in done.stderr
    assert json.loads(done.stdout)["check"]["passed"] is True
