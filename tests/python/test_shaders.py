"""Shaders from a test."""

import struct
from pathlib import Path

import numpy as np
import pytest
import vkmat

GEMM = Path(__file__).parents[1] / "modules/shaders/gemm.comp"
SCALE = """#version 450
layout(local_size_x = 4) in;
layout(constant_id = 3) const float offset = 0;
layout(push_constant) uniform Push { float factor; };
layout(binding = 0) buffer Data { float data[]; };
void main() { data[gl_GlobalInvocationID.x] = data[gl_GlobalInvocationID.x] * factor + offset; }
"""
COPY = """#version 450
layout(local_size_x = 2) in;
layout(binding = 0) readonly buffer From { float from[]; };
layout(binding = 1) writeonly buffer To { float to[]; };
void main() { to[gl_LocalInvocationIndex] = from[gl_LocalInvocationIndex]; }
"""


@pytest.fixture
def product(whole):
    a, b = whole(11, 21), whole(21, 13)
    return {"inputs": {"A": a, 1: b}, "push": {"m": 11, "n": 13, "k": 21}, "groups": (2, 2)}, a @ b


def test_a_right_shader_runs_and_passes(product):
    arguments, expected = product
    shader, c = vkmat.Shader(GEMM), np.empty((13, 11), "f4").T
    shader.run(outputs={"C": c}, **arguments)
    assert c.tolist() == expected.tolist()
    report = shader.check(expect={"C": expected}, strict=True, **arguments)
    assert [check["verdict"] for check in report["checks"]] == ["passed", "passed"]


def test_a_mismatch_raises_with_the_report(product):
    arguments, expected = product
    expected[3, 5] += 1
    shader, c = vkmat.Shader(GEMM), np.zeros((11, 13), "f4")
    with pytest.raises(vkmat.CheckError, match=r"(?s)RDNA3.*1 wrong of 143.*\[3, 5\]") as caught:
        shader.check(outputs={"C": c}, expect={"C": expected}, device="emu:rdna3", **arguments)
    assert isinstance(caught.value, AssertionError)
    assert caught.value.report["check"]["worst"]["index"] == [3, 5]
    assert c[3, 5] == expected[3, 5] - 1
    shader.check(expect={"C": expected}, atol=1.5, device="cpu", **arguments)


def test_a_finding_raises_with_its_line_unless_it_is_allowed(product):
    arguments, expected = product
    arguments |= {"outputs": {"C": expected}, "device": "emu:ampere"}
    faulty = {"FORGET_BARRIER": True}
    with pytest.raises(vkmat.CheckError, match=r"(?s)\[race\].*gemm\.comp:\d+"):
        vkmat.Shader(GEMM, defines=faulty).check(**arguments)
    with pytest.warns(vkmat.CheckWarning, match="race"):
        vkmat.Shader(GEMM, defines=faulty, allow="race").run(**arguments)


def test_text_constants_and_a_buffer_that_is_read_and_written():
    data = np.arange(8, dtype="f4")
    shader = vkmat.Shader(SCALE, constants={"offset": 0.5})
    shader.run({"data": data}, {"data": data}, push={"factor": 2}, groups=2, device="cpu")
    assert data.tolist() == [2 * i + 0.5 for i in range(8)]


def test_values_are_converted_and_bytes_are_not():
    shader, halves = vkmat.Shader(COPY), np.array([1, 2, 3, 4], "bfloat16")
    to, narrow = np.zeros(2, "f4"), np.zeros(4, "bfloat16")
    with pytest.warns(vkmat.CheckWarning, match="bf16.*naming it in raw binds the bytes"):
        shader.run({0: halves}, {1: to}, device="cpu")
    assert to.tolist() == [1, 2]
    shader.run({0: halves}, {1: narrow}, raw=[0, 1], device="cpu")
    assert narrow.tolist() == [1, 2, 3, 4]
    shader.run({0: struct.pack("2f", 5, 6)}, {1: to}, device="cpu")
    assert to.tolist() == [5, 6]
    pair = np.zeros(1, "c8")
    shader.run({0: np.complex64([7 + 8j])}, {1: pair}, device="cpu")
    assert pair.tolist() == [7 + 8j]


def test_inspecting_for_a_device():
    shader = vkmat.Shader(GEMM)
    facts = shader.inspect("emu:rdna3")
    assert (facts["runs"], facts["local_size"], facts["shared_bytes"]) == (True, [8, 8, 1], 512)
    small = vkmat.Device("emu:rdna3", limits={"maxComputeSharedMemorySize": 256})
    facts = shader.inspect(small)
    assert not facts["runs"]
    assert [need["what"] for need in facts["needs"] if not need["met"]] == [
        "512 bytes of shared memory"
    ]
    with pytest.raises(NotImplementedError, match="shared memory"):
        shader.run({}, {}, device=small)


def test_refusals(tmp_path):
    with pytest.raises(FileNotFoundError):
        vkmat.Shader(tmp_path / "none.comp")
    with pytest.raises(ValueError, match=r"shader\.comp:2.*nothing"):
        vkmat.Shader("#version 450\nvoid main() { nothing(); }\n")
    with pytest.raises(ValueError, match="SPIR-V"):
        vkmat.Shader(b"\x03\x02\x23\x07" + bytes(16))
    shader = vkmat.Shader(SCALE)
    with pytest.raises(ValueError, match=r'(?s)inputs\["0"\].*push\["factor"\]'):
        shader.run({}, {}, device="cpu")
    with pytest.raises(ValueError, match="raw names date"):
        shader.run({"data": [1.0]}, {}, raw=["date"], device="cpu")
    with pytest.raises(TypeError, match="NumPy array"):
        shader.run({}, {"data": [1.0]}, device="cpu")
