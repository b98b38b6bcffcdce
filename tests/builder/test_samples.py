"""The builder's two samples, run as a user would."""

import json
import os
import re
import subprocess

import pytest


def run(*command, device=None):
    environment = {**os.environ, "VKMAT_DEVICE": device} if device else None
    return subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=120, check=False
    )


def assert_tile_is_right(result):
    assert result.returncode == 0, result.stderr
    depth, first, last = re.fullmatch(
        r"\d+x\d+x(\d+): (\d+) \.\.\. (\d+)\n", result.stdout
    ).groups()
    assert int(first) == int(last) == 2 * int(depth)


def assert_tile_is_refused(result):
    assert (result.returncode, result.stdout) == (1, "")
    assert "cooperativeMatrix" in result.stderr


@pytest.mark.parametrize("device", [None, "emu:vulkan-1.0-minimum"])
def test_points_are_turned_and_moved(device):
    result = run("sample_transform_points", device=device)
    assert (result.returncode, result.stdout) == (0, "10 21 30\n9 20 30\n8 21 33\n"), result.stderr


@pytest.mark.parametrize("device", ["emu:rdna3", "emu:hopper", "emu:intel-xe2"])
def test_the_tile_takes_a_listed_shape(device):
    assert_tile_is_right(run("sample_coop_tile", device=device))


def test_the_tile_is_refused_without_cooperative_matrices():
    assert_tile_is_refused(run("sample_coop_tile", device="emu:vulkan-1.0-minimum"))


def test_the_tile_on_the_vulkan_device():
    probe = json.loads(run("vkmat-run", "probe", "--json").stdout)
    check = assert_tile_is_right if probe["tuples"] else assert_tile_is_refused
    check(run("sample_coop_tile"))
