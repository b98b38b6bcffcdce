"""The package as a user gets it, outside the checkout. `./dev wheel --test` runs this."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/llama"), str(ROOT / "samples")]
WHEEL = Path(os.environ["VKMAT_TEST_WHEEL"])
OLDEST, NEWEST = os.environ["VKMAT_TEST_PYTHONS"].split(os.pathsep)
EXAMPLES = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))


class User:
    """A new virtual environment, and nothing of the SDK but a driver."""

    def __init__(self, python, folder):
        self.folder, self.venv = folder, folder / "venv"
        ours = ("LD_LIBRARY_PATH", "PYTHONPATH", "CMAKE_PREFIX_PATH", "VK_ADD_LAYER_PATH")
        self.variables = {name: value for name, value in os.environ.items() if name not in ours}
        sdk = os.environ["VKMAT_DEV_DIR"]
        path = [each for each in os.get_exec_path() if not each.startswith(sdk)]
        self.variables["PATH"] = os.pathsep.join([str(self.venv / "bin"), *path])
        self.run(python, "-m", "venv", self.venv)

    def run(self, *command, **variables):
        options = {"cwd": self.folder, "env": self.variables | variables, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *packages, **variables):
        self.run("pip", "install", "--no-compile", *packages, **variables)

    def tries_the_manual_and_the_tool(self):
        self.run("python", "-W", "error", "-c", EXAMPLES)
        np.savez_compressed(self.folder / "packed.npz", a=np.eye(3, dtype="f4"))
        printed = self.run("vkmat-run", "gemm", "packed.npz:a", "random:3x3", "--check", "--json")
        assert json.loads(printed)["check"]["verdict"] == "passed"


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """With the oldest Python and dependencies that the package claims."""
    user = User(OLDEST, tmp_path_factory.mktemp("oldest"))
    needs = re.search(r"^dependencies = (.*)", (ROOT / "pyproject.toml").read_text(), re.M)
    user.install(WHEEL, "pytest", *(need.replace(">=", "==") for need in json.loads(needs[1])))
    return user


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    user = User(NEWEST, tmp_path_factory.mktemp("newest"))
    user.install(WHEEL, "huggingface_hub", "safetensors", "tokenizers>=1")
    return user


def test_the_wheel_is_for_every_python_and_has_its_licences():
    assert re.fullmatch(r"vkmat-[\d.]+-cp311-abi3-manylinux.*\.whl", WHEEL.name)
    names = zipfile.ZipFile(WHEEL).namelist()
    assert {"vkmat/py.typed", "vkmat/_native.pyi"} <= set(names)
    assert [name for name in names if re.search(r"libstdc|liblzo|\.(h|a|cmake)$", name)] == []
    for licence in "LICENSE", "spirv-tools/", "glslang/", "jansson/", "libvulkan-loader/", "volk/":
        assert any(f".dist-info/licenses/{licence}" in name for name in names)


def test_the_manual_on_two_pythons(user, newest):
    user.tries_the_manual_and_the_tool()
    newest.tries_the_manual_and_the_tool()


def test_the_packages_own_tests(user):
    user.run("python", "-m", "pytest", ROOT / "tests/python")


def test_it_needs_only_a_driver_and_the_systems_runtimes(user):
    (package,) = user.venv.glob("lib/python*/site-packages/vkmat")
    runtimes = r"lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so"
    for binary in "_native.abi3.so", "bin/vkmat-run", "loader/libvulkan.so.1":
        for name, path in re.findall(r"(\S+) => (\S+)", user.run("ldd", package / binary)):
            assert path.startswith(str(user.venv)) or re.match(runtimes, name), f"{name} is {path}"
    maps = user.run(
        "python", "-c", "import vkmat; vkmat.zeros(1); print(open('/proc/self/maps').read())"
    )
    (loader,) = set(re.findall(r"/\S*/libvulkan\.so\S*", maps))
    assert loader.startswith((str(package), "/usr/", "/lib"))


def test_a_git_url(tmp_path):
    """The repository is made of the working tree, so that what is not yet committed is tried."""
    user, repository = User(NEWEST, tmp_path), tmp_path / "repository"
    files = user.run("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard")
    for file in files.split("\0"):
        if (ROOT / file).is_file():
            (repository / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, repository / file)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ["init"], ["add", "."], ["commit", "-m", "all"]:
        user.run(*git, *command)
    user.install(f"git+{repository.as_uri()}", CMAKE_PREFIX_PATH=os.environ["CMAKE_PREFIX_PATH"])
    shutil.rmtree(repository)
    user.tries_the_manual_and_the_tool()


GENERATE = """
import json, runpy, sys
sample = runpy.run_path(sys.argv[1])
prompt = sample["tokenizer"].encode(sys.argv[2]).ids
tokens = list(sample["generate"](prompt, 24))
path = sample["hf_hub_download"](sample["MODEL"], "model.safetensors")
print(json.dumps([prompt, tokens, sample["config"], path]))
"""


def read_bfloat16(path):
    data = np.memmap(path, np.uint8, "r")
    size = int(data[:8].view("<u8")[0])
    header = json.loads(data[8 : 8 + size].tobytes())
    header.pop("__metadata__", None)
    return {
        name: data[8 + size :][slice(*entry["data_offsets"])]
        .view("bfloat16")
        .reshape(entry["shape"])
        for name, entry in header.items()
    }


def test_the_language_model(newest):
    import ml_dtypes  # noqa: F401 - for the name "bfloat16"
    from llama_gguf import write_model
    from llama_reference import Reference

    sample = ROOT / "samples/generate.py"
    assert newest.run("python", sample).startswith("The capital of France is Paris.")
    text = "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
    prompt, tokens, config, path = json.loads(newest.run("python", "-c", GENERATE, sample, text))
    write_model(newest.folder / "model.gguf", config, read_bfloat16(path), "F32")
    assert len(tokens) == 24
    assert tokens == Reference(newest.folder / "model.gguf").choices(prompt, tokens)
    (newest.folder / "model.gguf").unlink()
