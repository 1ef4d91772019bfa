"""Models of a few random layers, with each kind of output projection and any of ggml's types."""

import ctypes
import functools
import itertools
import string

import gguf
import numpy as np

WIDTH, INNER, HEAD, EXPERTS = 256, 32, 64, 64
ATTENTION = {f"attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
ATTENTION |= {"attn_norm": (WIDTH,)}
UNGATED = {"ffn_up": (INNER, WIDTH), "ffn_down": (WIDTH, INNER)}
GATED = UNGATED | {"ffn_gate": (INNER, WIDTH)}
DENSE = ATTENTION | GATED | {"ffn_norm": (WIDTH,)}
POST_NORM = {"post_attention_norm": (WIDTH,)}
HEAD_NORMS = {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
MIXTURE = {f"{name}_exps": (EXPERTS, *shape) for name, shape in GATED.items()}
MIXTURE |= {"ffn_gate_inp": (EXPERTS, WIDTH), "ffn_norm": (WIDTH,)}
RECURRENT = {"attn_norm": (WIDTH,), "attn_qkv": (3 * HEAD, WIDTH), "attn_gate": (HEAD, WIDTH)}
RECURRENT |= {"ssm_conv1d": (3 * HEAD, 4), "ssm_alpha": (1, WIDTH), "ssm_beta": (1, WIDTH)}
RECURRENT |= {"ssm_norm": (HEAD,), "ssm_out": (WIDTH, HEAD)} | GATED | POST_NORM
QWEN35 = ATTENTION | {"attn_q": (2 * WIDTH, WIDTH)} | HEAD_NORMS | GATED | POST_NORM
LAYERS = {
    "llama": [DENSE],
    "granite": [DENSE],  # whose logits are scaled
    "gemma2": [DENSE | POST_NORM | {"post_ffw_norm": (WIDTH,)}],  # soft-capped
    "phi2": [ATTENTION | UNGATED],  # biased
    "qwen3moe": [ATTENTION | HEAD_NORMS | MIXTURE],
    "qwen35": [RECURRENT, QWEN35, QWEN35],  # a hybrid, whose last layer drafts
    "eagle3": [{}],
}
SIZES = {"context_length": 4096, "embedding_length": WIDTH, "feed_forward_length": INNER}
SIZES |= {"attention.head_count": WIDTH // HEAD}
OWN_SIZES = {
    "qwen3moe": {"expert_count": EXPERTS, "expert_used_count": 2},
    "qwen35": {"nextn_predict_layers": 1, "full_attention_interval": 2, "ssm.conv_kernel": 4},
    "eagle3": {"target_hidden_size": WIDTH},
}
OWN_SIZES["qwen3moe"] |= {"expert_feed_forward_length": INNER}
OWN_SIZES["qwen35"] |= {"ssm.inner_size": HEAD, "ssm.state_size": HEAD}
OWN_SIZES["qwen35"] |= {"ssm.time_step_rank": 1, "ssm.group_count": 1}

ONES, SAME = np.ones(WIDTH, np.float32), np.eye(WIDTH, dtype=np.float32)
FIRST_HALF = np.hstack([SAME, 0 * SAME])
OUTPUT_NORM = np.random.default_rng(2).standard_normal(WIDTH, np.float32)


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


def start_model(path, architecture, vocab, parts=1):
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=7 * (parts > 1))
    sizes = SIZES | OWN_SIZES.get(architecture, {}) | {"block_count": len(LAYERS[architecture])}
    for name, size in sizes.items():
        writer.add_uint32(f"{architecture}.{name}", size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_layer_norm_eps(1e-5)
    add_tokenizer(writer, vocab)
    writer.add_tensor("output_norm.weight", OUTPUT_NORM)
    return writer


def write_model(prefix, folder, architecture, type_name, vocab=32000, parts=1, mixing=1.0):
    """Returns the path of its first part. With little `mixing`, the layers hardly change a token's
    embedding, so a draft that knows only the last token is a good one."""
    kind, rng = gguf.GGMLQuantizationType[type_name], np.random.default_rng(0)
    writer = start_model(folder / "tiny.gguf", architecture, vocab, parts)
    is_tied = architecture in ("granite", "gemma2")
    for name in ["token_embd"] + ["output"] * (not is_tied):
        weights = quantised(prefix, token_weights(vocab, name == "output"), kind)
        writer.add_tensor(f"{name}.weight", weights, raw_dtype=kind)

    tensors = {}
    for number, layer in enumerate(LAYERS[architecture]):
        for name, shape in layer.items():
            is_mixed = "_out" in name or "_down" in name
            size = 1 if len(shape) == 1 else (mixing if is_mixed else 1) / 16
            tensors[f"blk.{number}.{name}.weight"] = size * rng.standard_normal(shape, np.float32)
    if architecture == "granite":
        writer.add_logit_scale(3.0)
    if architecture == "gemma2":
        writer.add_final_logit_softcapping(9.0)
    if architecture == "phi2":
        lengths = {name: len(weights) for name, weights in tensors.items()}
        for name, length in (lengths | {"output_norm.weight": WIDTH}).items():
            tensors[name.replace("weight", "bias")] = rng.standard_normal(length, np.float32) / 16
        tensors["output.bias"] = rng.standard_normal(vocab, np.float32)
    if architecture == "qwen35":
        writer.add_array("qwen35.rope.dimension_sections", [11, 11, 10, 0])
        tensors |= {"blk.0.ssm_a": -ONES[:1], "blk.0.ssm_dt.bias": ONES[:1]}
        drafting = {"eh_proj": FIRST_HALF, "enorm": ONES, "hnorm": ONES}
        tensors |= {f"blk.2.nextn.{name}.weight": each for name, each in drafting.items()}
    for name, weights in tensors.items():
        writer.add_tensor(name, weights)
    finish(writer)
    return min(folder.glob("tiny*.gguf"))


def write_eagle(path, vocab=32000):
    """For a tiny llama, whose projection it borrows. It copies the last token, by attention."""
    writer = start_model(path, "eagle3", vocab)
    writer.add_array("eagle3.target_layers", [0, 0, 0])
    writer.add_bool("eagle3.norm_before_residual", True)
    writer.add_tensor("fc.weight", np.hstack([SAME] * 3))
    layer = {name: np.zeros(shape, np.float32) for name, shape in DENSE.items()}
    layer |= {"attn_q": 2 * FIRST_HALF, "attn_k": 2 * FIRST_HALF, "attn_v": FIRST_HALF}
    layer |= {"attn_output": SAME, "attn_norm": ONES, "attn_norm_2": 0 * ONES}
    for name, weights in layer.items():
        writer.add_tensor(f"blk.0.{name}.weight", weights)
    finish(writer)
    return path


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


def write_projector(path, model_width):
    """For images. It is all zeros, so every image gives one row."""
    width = 32
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_string("clip.projector_type", "gemma3")
    writer.add_bool("clip.has_vision_encoder", True)
    sizes = {"embedding_length": width, "feed_forward_length": width, "block_count": 0}
    sizes |= {"projection_dim": model_width, "attention.head_count": 1, "patch_size": 8}
    sizes |= {"image_size": 16, "projector.scale_factor": 2}
    for name, size in sizes.items():
        writer.add_uint32(f"clip.vision.{name}", size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for name in ("mean", "std"):
        writer.add_array(f"clip.vision.image_{name}", [0.5] * 3)
    shapes = {"v.patch_embd": (width, 3, 8, 8), "v.position_embd": (4, width)}
    shapes |= {"mm.input_projection": (width, model_width), "mm.soft_emb_norm": (width,)}
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", np.zeros(shape, np.float32))
    finish(writer)
    return path
