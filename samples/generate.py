"""Answers a question with SmolLM2-135M-Instruct, wholly on the device: generate.py [QUESTION]

Needs the packages vkmat, huggingface_hub, safetensors and tokenizers 1.0 or later.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import vkmat
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes())
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
stored = load_file(hf_hub_download(MODEL, "model.safetensors"))
weights = {name: vkmat.asarray(stored.pop(name)) for name in list(stored)}  # in bfloat16


def generate(tokens: list[int], most: int) -> Iterator[int]:
    layers, length = config["num_hidden_layers"], len(tokens) + most
    width, epsilon = config["hidden_size"] // config["num_attention_heads"], config["rms_norm_eps"]
    cache = vkmat.empty((layers, 2, length, config["num_key_value_heads"], width), np.float16)
    angles = np.outer(range(length), config["rope_theta"] ** (np.arange(0, width, 2) / -width))
    cos = vkmat.asarray(np.cos(angles)[:, None, None], np.float32)
    sin = vkmat.asarray(np.sin(angles)[:, None, None] * [[-1], [1]], np.float32)

    def rotated(x: vkmat.Array, at: slice) -> vkmat.Array:
        halves = x.reshape(len(x), -1, 2, width // 2)
        turned = vkmat.map("a * b + c * d", halves, cos[at], halves[:, :, ::-1], sin[at])
        return turned.reshape(len(x), -1, width)

    def layer(x: vkmat.Array, number: int, at: slice) -> vkmat.Array:
        def w(name: str) -> vkmat.Array:
            return weights[f"model.layers.{number}.{name}.weight"].T

        keys, values = cache[number, :, : at.stop]
        h = vkmat.rms_norm(x, w("input_layernorm"), epsilon=epsilon)
        queries = rotated(h @ w("self_attn.q_proj"), at)
        keys[at] = rotated(h @ w("self_attn.k_proj"), at)
        vkmat.matmul(h, w("self_attn.v_proj"), out=values[at].reshape(len(x), -1))
        h = vkmat.attention(*(y.swapaxes(0, 1) for y in (queries, keys, values)), causal=True)
        x = vkmat.matmul(h.swapaxes(0, 1).reshape(len(x), -1), w("self_attn.o_proj"), c=x)
        h = vkmat.rms_norm(x, w("post_attention_layernorm"), epsilon=epsilon)
        up = h @ w("mlp.up_proj")
        h = vkmat.matmul(h, w("mlp.gate_proj"), expression="silu(x) * a", operands=[up])
        return vkmat.matmul(h, w("mlp.down_proj"), c=x)

    embeddings, seen = weights["model.embed_tokens.weight"], 0
    for _ in range(most):
        x = embeddings[tokens].astype(np.float32)
        for number in range(layers):
            x = layer(x, number, slice(seen, seen + len(tokens)))
        x = vkmat.rms_norm(x[-1], weights["model.norm.weight"], epsilon=epsilon)
        seen, tokens = seen + len(tokens), [int((x @ embeddings.T).argmax())]  # int() waits
        if tokens[0] == config["eos_token_id"]:
            return
        yield tokens[0]


if __name__ == "__main__":
    question = " ".join(sys.argv[1:]) or "What is the capital of France?"
    prompt = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    print(tokenizer.decode(list(generate(tokenizer.encode(prompt).ids, 64))))
