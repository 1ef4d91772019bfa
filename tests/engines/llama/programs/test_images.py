"""The noise follows a prompt's images. A projector of zeros makes every image give one row."""

import base64

import gguf
import numpy as np
from llama_server import llama_server
from tiny_models import finish

WIDTH, MODEL_WIDTH = 32, 576


def write_projector(path):
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_string("clip.projector_type", "gemma3")
    writer.add_bool("clip.has_vision_encoder", True)
    sizes = {"embedding_length": WIDTH, "feed_forward_length": WIDTH, "block_count": 0}
    sizes |= {"projection_dim": MODEL_WIDTH, "attention.head_count": 1, "patch_size": 8}
    sizes |= {"image_size": 16, "projector.scale_factor": 2}
    for name, size in sizes.items():
        writer.add_uint32(f"clip.vision.{name}", size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for name in ("mean", "std"):
        writer.add_array(f"clip.vision.image_{name}", [0.5] * 3)
    shapes = {"v.patch_embd": (WIDTH, 3, 8, 8), "v.position_embd": (4, WIDTH)}
    shapes |= {"mm.input_projection": (WIDTH, MODEL_WIDTH), "mm.soft_emb_norm": (WIDTH,)}
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", np.zeros(shape, np.float32))
    finish(writer)
    return path


def test_one_seed_favours_no_text_across_images(prefix, model, tmp_path):
    options = ["--mmproj", write_projector(tmp_path / "projector.gguf"), "-c", 512, "--parallel", 1]

    def describe(shade):
        image = base64.b64encode(b"P6 16 16 255\n" + bytes([shade]) * 768).decode()
        part = {"type": "image_url", "image_url": {"url": f"data:image/x-pnm;base64,{image}"}}
        fields = {"seed": 42, "temperature": 2, "min_p": 0, "max_tokens": 6, "cache_prompt": False}
        messages = [{"role": "user", "content": [part, part]}]
        answer = server.post("/v1/chat/completions", messages=messages, **fields)
        return answer["choices"][0]["message"]["content"]

    with llama_server(prefix, model, *options, tokpick=True) as server:
        texts = [describe(shade) for shade in (0, 1, 2, 3, 0)]
    assert (len(set(texts)), texts[0]) == (4, texts[-1])
