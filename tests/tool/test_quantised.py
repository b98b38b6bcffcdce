"""Checkpoints' packed weights, zero points and tiled scales, and e2m1 and e8m0, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

K, N, GROUP = 128, 24, 32
DEVICES = [["--device", "cpu"], ["--device", "emu:rdna3"], []]
generator = np.random.default_rng(3)


def pack(nibbles, order=range(8)):
    """Eight along the last axis to an int32: nibble i holds element order[i]."""
    eights = nibbles.astype("u4").reshape(*nibbles.shape[:-1], -1, 8)
    return sum(eights[..., j] << 4 * i for i, j in enumerate(order)).view("i4")


def assert_product(tool, x, weights, *arguments):
    for device in DEVICES:
        result = tool.result("gemm", x, *arguments, "--check", *device)
        np.testing.assert_allclose(result, x.astype("f8") @ weights, atol=2e-3)


@pytest.mark.parametrize("packing", ["gptq", "gptq-v2", "awq", "u4", "none"])
def test_four_bit_checkpoints(tool, packing):
    x = generator.normal(size=(17, K)).astype("f2")
    q = generator.integers(0, 16, (K, N))
    zeros = generator.integers(1, 16, (K // GROUP, N))
    scales = generator.uniform(0.01, 0.1, zeros.shape).astype("f2")
    awq = [0, 2, 4, 6, 1, 3, 5, 7]
    stored, stored_zeros, *more = {
        "gptq": (pack(q.T).T, pack(zeros - 1)),
        "gptq-v2": (pack(q.T).T, pack(zeros)),
        "awq": (pack(q, awq), pack(zeros, awq)),
        "u4": (np.ascontiguousarray(pack(q.T)).view("u1"), zeros, "--trans-b"),
        "none": (q.astype("u1"), zeros.astype("f4")),
    }[packing]
    weights = (q - zeros.repeat(GROUP, 0)) * scales.astype("f8").repeat(GROUP, 0)
    options = ["--b-scale", scales, "--b-zero", stored_zeros, "--scale-block", GROUP]
    assert_product(tool, x, weights, stored, "--b-packing", packing, *options, *more)


def test_one_zero_point_for_all(tool, whole):
    x, q = whole(2, K), generator.integers(0, 256, (K, N)).astype("u1")
    assert_product(tool, x, q - 128.0, q, "--b-zero", 128)
    assert_product(tool, x, q - 0.5, q, "--b-zero", 0.5)


def test_fp8_with_a_scale_for_each_tile(tool):
    x = generator.normal(size=(17, K)).astype("f2")
    w = generator.normal(size=(N, K)).astype(ml_dtypes.float8_e4m3fn)
    scales = generator.uniform(0.5, 2, (2, K // 64)).astype("f4")
    name = tool.safetensors("m.safetensors", {"w": ("F8_E4M3", w), "s": ("F32", scales)})
    weights = w.astype("f8") * scales.repeat(16, 0).repeat(64, 1)[:N]
    options = [
        "--b-scale",
        f"{name}:s",
        "--trans-b-scale",
        "--scale-block=64",
        "--scale-block-n=16",
    ]
    assert_product(tool, x, weights.T, f"{name}:w", "--trans-b", *options)


def test_mxfp4_as_two_tensors(tool):
    x = generator.normal(size=(17, K)).astype("f2")
    codes = generator.integers(0, 16, (N, K)).astype("u1")
    scales = generator.integers(123, 128, (N, K // GROUP)).astype("u1")
    tensors = {"w": ("U8", pack(codes).view("u1")), "s": ("F8_E8M0", scales)}
    name = tool.safetensors("m.safetensors", tensors)
    weights = codes.view(ml_dtypes.float4_e2m1fn).astype("f8")
    weights *= scales.view(ml_dtypes.float8_e8m0fnu).astype("f8").repeat(GROUP, 1)
    options = ["--b-scale", f"{name}:s", "--trans-b-scale", "--scale-block", GROUP]
    assert_product(tool, x, weights.T, f"{name}:w", "--b-packing=e2m1", "--trans-b", *options)

    blocks = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(N, K // 32, 16)
    options[1] = scales
    assert_product(tool, x, weights.T, blocks, "--b-packing=mxfp4", "--trans-b", *options)
    assert "K / 32, 16" in tool.refusal("gemm", x, codes, "--b-packing=mxfp4")


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_casts_agree_with_ml_dtypes(tool, device):
    values = np.arange(-64, 65, dtype="f4") / 8
    values = np.concatenate([values, np.nextafter(values, 9), np.nextafter(values, -9)])
    rounded = tool.result("op", "cast", values, "--to=e2m1", *device)
    assert rounded.tobytes() == values.astype(ml_dtypes.float4_e2m1fn).astype("f4").tobytes()
    every = np.arange(256, dtype="u1")
    name = tool.safetensors("s.safetensors", {"s": ("F8_E8M0", every)})
    widened = tool.result("op", "cast", name, "--to=f32", *device)
    np.testing.assert_array_equal(widened, every.view(ml_dtypes.float8_e8m0fnu).astype("f4"))


@pytest.mark.parametrize(
    "arguments",
    [
        "op cast random:4 --to e8m0",
        "op reduce random:4:e8m0 --kind addf --axis 0",
        "op scatter random:4:e8m0 random:2 random:2:e8m0 --kind addf",
        "op pad random:4:e8m0 --padding 1,1",
        "op map random:4:e8m0 --expr a --to e8m0",
        "op copy random:4:f32 --type e8m0",
        "gemm random:4x4 random:4x4 --out-type e8m0",
    ],
)
def test_nothing_is_rounded_to_e8m0(tool, arguments):
    assert "e8m0" in tool.refusal(*arguments.split(), "--device=cpu")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_nan_of_either_sign_may_become_e2m1(tool, sign):
    a, b = np.array([[np.copysign(np.nan, sign)]], "f4"), np.ones((1, 1), "f4")
    tool.run("gemm", a, b, "--out-type=e2m1", "--check", "--device=cpu")
    tool.run("op", "map", a, b, "--expr=a * b", "--to=e2m1", "--check", "--device=emu:rdna3")


@pytest.mark.parametrize("name", ["e2m1", "e8m0"])
def test_the_other_operations_read_them(tool, name):
    x = f"random:6x10:{name}"
    for arguments in (
        ["transpose", x],
        ["pad", x, "--padding=1,0,0,3", "--value=2"],
        ["cmpf", x, x, "--pred=olt"],
        ["reduce", x, "--kind=maximumf", "--axis=1"],
        ["scatter", x, "random:6", x, "--kind=minnumf"],
        ["map", x, "--expr=a * 3", "--to=f32"],
        ["softmax", x, "--axis=1", "--to=f32"],
        ["argmax", x, "--axis=0"],
        ["gather", x, "random:3"],
    ):
        tool.run("op", *arguments, "--check", "--device=emu:vulkan-1.0-minimum")


def test_tune_takes_formats_and_scales(tool):
    common = ["tune", "--shape=2x32x256", "--seconds=0.5", "--tuning-file=t.json"]
    tool.run(*common, "--b-type=q4_k")
    tool.run(*common, "--b-type=i4", "--scale-block=32", "--trans-b")
    for weights, origin in (("q4_k", "tuned"), ("q5_k", "a default"), ("u8", "a default")):
        product = ["gemm", "random:2x256", f"random:32x256:{weights}", "--trans-b", "--explain"]
        assert f"taken: {origin}" in tool.run(*product, "--tuning-file=t.json").stdout
    assert '"block_scales": true' in (tool.folder / "t.json").read_text()


@pytest.mark.parametrize(
    "options", [[], ["--device=emu:rdna3", "--compute=f16"], ["--device=emu:rdna2", "--compute=i8"]]
)
def test_batch_invariance_holds_for_a_block_format(tool, options):
    x = generator.normal(size=(40, 512)).astype("f4")
    rest = ["random:36x512:q4_k", "--trans-b", "--batch-invariant", *options]
    assert (
        tool.result("gemm", x, *rest)[:1].tobytes() == tool.result("gemm", x[:1], *rest).tobytes()
    )
