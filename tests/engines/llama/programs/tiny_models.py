"""Models of one random layer, with each kind of output projection and any of ggml's types."""

import ctypes
import functools
import itertools
import string

import gguf
import numpy as np

WIDTH, INNER = 256, 32
GATED = ["attn_norm", "ffn_norm", "ffn_gate"]
TENSORS = {
    "llama": [*GATED, "output"],
    "granite": GATED,  # whose logits are scaled
    "gemma2": [*GATED, "post_attention_norm", "post_ffw_norm"],  # soft-capped
    "phi2": ["attn_norm", "output"],  # biased
}
COMMON = ["token_embd", "output_norm", "attn_q", "attn_k", "attn_v", "attn_output"]
COMMON += ["ffn_up", "ffn_down"]


@functools.cache
def token_weights(vocab, seed):
    """As in a real model, a few hundred tokens are far likelier than the rest."""
    rng = np.random.default_rng(seed)
    sizes = np.where(rng.random((vocab, 1)) < 0.01, 0.25, 0.03).astype(np.float32)
    return sizes * rng.standard_normal((vocab, WIDTH), np.float32)


def quantised(prefix, weights, kind):
    quantise = ctypes.CDLL(str(next(prefix.glob("bin/libggml-base.*")))).ggml_quantize_chunk
    out = np.empty(gguf.quants.quant_shape_to_byte_shape(weights.shape, kind), np.uint8)
    sizes = map(ctypes.c_int64, (0, *weights.shape))
    quantise(int(kind), weights.ctypes, out.ctypes, *sizes, None)
    return out


def add_tokenizer(writer, vocab):
    letters = string.ascii_lowercase + "▁"
    runs = (itertools.product(letters, repeat=length) for length in range(1, 5))
    words = itertools.islice(map("".join, itertools.chain(*runs)), vocab - 259)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{i:02X}>" for i in range(256)), *words])
    writer.add_token_types(
        [kinds.UNKNOWN, *[kinds.CONTROL] * 2, *[kinds.BYTE] * 256, *[kinds.NORMAL] * (vocab - 259)]
    )


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_model(prefix, folder, architecture, type_name, vocab=32000, parts=1):
    """Returns the path of its first part."""
    names, kind = COMMON + TENSORS[architecture], gguf.GGMLQuantizationType[type_name]
    writer = gguf.GGUFWriter(folder / "tiny.gguf", architecture, split_max_tensors=7 * (parts > 1))
    sizes = {"context_length": 4096, "embedding_length": WIDTH, "feed_forward_length": INNER}
    for name, size in (sizes | {"block_count": 1, "attention.head_count": 4}).items():
        writer.add_uint32(f"{architecture}.{name}", size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_layer_norm_eps(1e-5)
    if architecture == "granite":
        writer.add_logit_scale(3.0)
    if architecture == "gemma2":
        writer.add_final_logit_softcapping(9.0)
    add_tokenizer(writer, vocab)

    rng = np.random.default_rng(0)
    shapes = {"ffn_up": (INNER, WIDTH), "ffn_gate": (INNER, WIDTH), "ffn_down": (WIDTH, INNER)}
    for name in names:
        path = name if name.startswith(("token", "output")) else f"blk.0.{name}"
        if name in ("token_embd", "output"):
            weights = token_weights(vocab, name == "output")
            writer.add_tensor(f"{path}.weight", quantised(prefix, weights, kind), raw_dtype=kind)
        else:
            shape = (WIDTH,) if name.endswith("norm") else shapes.get(name, (WIDTH, WIDTH))
            weights = rng.standard_normal(shape, np.float32) / (1 if len(shape) == 1 else 16)
            writer.add_tensor(f"{path}.weight", weights)
        if architecture == "phi2" and name != "token_embd":
            bias = rng.standard_normal(len(weights), np.float32)
            writer.add_tensor(f"{path}.bias", bias if name == "output" else bias / 16)
    finish(writer)
    return min(folder.glob("tiny*.gguf"))


def write_lora(path, vocab=32000):
    """For the output projection of a tiny llama."""
    writer, rng = gguf.GGUFWriter(path, "llama"), np.random.default_rng(1)
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 1)
    for name, shape in {"a": (4, WIDTH), "b": (vocab, 4)}.items():
        writer.add_tensor(f"output.weight.lora_{name}", rng.standard_normal(shape, np.float32))
    finish(writer)
    return path
