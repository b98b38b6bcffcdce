"""Runs vkmat-run, from PATH, in a folder of the test's own."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest


class Tool:
    def __init__(self, folder):
        self.folder = folder
        self.saved = 0

    def file(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def word(self, argument):
        """An array stands for a .npy file that holds it."""
        if not isinstance(argument, np.ndarray):
            return str(argument)
        self.saved += 1
        np.save(self.folder / f"operand{self.saved}.npy", argument)
        return f"operand{self.saved}.npy"

    def run(self, *arguments, code=0, program="vkmat-run", **options):
        done = subprocess.run(
            [program, *map(self.word, arguments)],
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=300,
            **options,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def result(self, *arguments):
        self.run(*arguments, "-o", "result.npy")
        return np.load(self.folder / "result.npy")

    def refusal(self, *arguments, code=2):
        return self.run(*arguments, code=code).stderr

    def read(self, operand, *options):
        return self.result("op", "copy", operand, "--device", "cpu", *options)

    def read_aloud(self, operand, *options):
        """The array, and the notices."""
        done = self.run("op", "copy", operand, "--device=cpu", "-o", "result.npy", *options)
        return np.load(self.folder / "result.npy"), done.stderr

    def unreadable(self, operand, *options):
        message = self.refusal("op", "copy", operand, "--device=cpu", "-o", "no.npy", *options)
        assert not (self.folder / "no.npy").exists()
        return message

    def write(self, operand, name, *options):
        self.run("op", "copy", operand, "--device", "cpu", "-o", name, *options)
        return self.folder / name.split(":")[0]

    def safetensors(self, name, tensors):
        """Each tensor is a dtype's name and an array."""
        header, data = {"__metadata__": {"format": "pt"}}, b""
        for key, (dtype, array) in tensors.items():
            offsets = [len(data), len(data) + array.nbytes]
            header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
            data += array.tobytes()
        text = json.dumps(header).encode()
        return self.file(name, len(text).to_bytes(8, "little") + text + data)


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path)


@pytest.fixture
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture
def whole():
    """Makes arrays of small whole numbers, whose sums and products are exact."""
    generator = np.random.default_rng(7)
    return lambda *shape, dtype="f4": generator.integers(-4, 5, shape).astype(dtype)
