"""The Python examples and the capture tool, on GPT-2."""

import json
import subprocess
import sys

import numpy as np
import torch
from conftest import GPT2, ROOT


def run(script, *arguments):
    return subprocess.check_output([sys.executable, ROOT / script, *arguments], text=True)


def test_stream_holds_back_its_stop_string():
    arguments = ["--model", GPT2, "--temperature", "0", "--stop", ", 9", "1, 2, 3, 4, 5,"]
    assert run("examples/python/stream.py", *arguments) == " 6, 7, 8\n"


def test_json_follows_its_schema():
    city = json.loads(run("examples/python/json_schema.py", "--model", GPT2, "--seed", "0"))
    assert list(city) == ["name", "continent", "is_capital", "founded"]
    assert isinstance(city["is_capital"], bool)
    assert 0 <= city["founded"] <= 2000


def test_capture_saves_the_next_tokens_logits(model, tokenizer, tmp_path):
    run("tools/capture.py", GPT2, tmp_path / "rows.npy", "--prompt", "Once upon a")
    expected = model(torch.tensor([tokenizer.encode("Once upon a")])).logits[:, -1]
    np.testing.assert_allclose(np.load(tmp_path / "rows.npy"), expected, atol=1e-3)
