"""The files that the manual's commands take as given. Each is made for the pages that name it."""

import json

import ml_dtypes
import numpy as np
import pytest

M, K, N = 8, 256, 64


def floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype("f4")


def bits(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


def npy(array):
    return lambda path: np.save(path, array)


def safetensors(tensors):
    """Each tensor is a dtype's name and an array."""
    header, data = {}, b""
    for name, (dtype, array) in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return lambda path: path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def gguf_model(path):
    gguf = pytest.importorskip("gguf", reason="PyPI's gguf is not here; ./dev test fetches it")
    kind = gguf.GGMLQuantizationType.Q8_0
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tensor("blk.0.ffn_up.weight", gguf.quantize(floats(N, K), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


INPUTS = {
    "a.npy": npy(floats(M, K)),
    "b.npy": npy(floats(K, N)),
    "x.npy": npy(floats(M, K)),
    "model.gguf": gguf_model,
    "model.safetensors": safetensors(
        {"up.weight": ("F32", floats(N, K)), "up.bias": ("F32", floats(N))}
    ),
    "awq.safetensors": safetensors(
        {
            "up.qweight": ("I32", bits("i4", K, N // 8)),
            "up.qzeros": ("I32", bits("i4", K // 128, N // 8)),
            "up.scales": ("F16", floats(K // 128, N).astype("f2")),
        }
    ),
    "fp8.safetensors": safetensors(
        {
            "up.weight": ("F8_E4M3", floats(N, K).astype(ml_dtypes.float8_e4m3fn)),
            "up.weight_scale_inv": ("F32", floats(1, K // 128)),
        }
    ),
    "mxfp4.safetensors": safetensors(
        {
            "up_blocks": ("U8", bits("u1", N, K // 32, 16)),
            "up_scales": ("U8", 120 + bits("u1", N, K // 32) % 8),
        }
    ),
}
