"""Processes that tune at once all leave their winners in the one file."""

import json
import os
import subprocess


def test_no_winner_is_lost(tmp_path):
    path = tmp_path / "tuning.json"
    environment = {**os.environ, "VKMAT_TUNING_FILE": str(path)}
    command = ["vkmat-run", "tune", "--device", "emu:apple-m1", "--seconds", "0.01", "--shape"]
    sides = [2, 4, 8, 16]
    tuners = [subprocess.Popen([*command, f"{n}x{n}x{n}"], env=environment) for n in sides]
    assert [tuner.wait() for tuner in tuners] == [0] * len(sides)
    (device,) = json.loads(path.read_text())["devices"]
    assert sorted(rule["k"][1] for rule in device["rules"]) == [2 * n - 1 for n in sides]
