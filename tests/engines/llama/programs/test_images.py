"""The noise follows a prompt's images. A projector of zeros makes every image give one row."""

import base64

from llama_server import llama_server
from tiny_models import write_projector


def test_one_seed_favours_no_text_across_images(prefix, model, tmp_path):
    projector = write_projector(tmp_path / "projector.gguf", 576)
    options = ["--mmproj", projector, "-c", 512, "--parallel", 1]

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
