"""Heads over real weights, on real hidden states."""

import ctypes
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tokpick
import transformers as hf
from conftest import GPT2, ROOT, T5, TEXT, pretrained

SETTINGS = [
    {},
    {"temperature": 1},
    {"min_p": 0.05, "repetition_penalty": 1.2, "dry_multiplier": 0.8},
    {"top_p": 0.9},
    {"top_k": 50},
    {"order": "llama.cpp", "top_k": 40, "top_p": 0.95, "min_p": 0.05, "xtc_probability": 0.5},
]


@pytest.fixture(scope="module", params=[GPT2, T5])
def projection(request):
    """The weights, and 200 hidden states."""
    ids = hf.AutoTokenizer.from_pretrained(request.param)(TEXT, return_tensors="pt").input_ids
    model, states = pretrained(request.param).requires_grad_(False), []
    model.lm_head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0][0]))
    model(ids[:, :200], **({"decoder_input_ids": ids[:, :200]} if request.param == T5 else {}))
    return model.lm_head.weight.numpy(), states[0].numpy()


@pytest.fixture(scope="module")
def sketch_errors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("errors")
    subprocess.run([sys.executable, ROOT / "tools/amalgamate.py", folder], check=True)
    source = Path(__file__).with_name("sketch_errors.c")
    command = ["cc", "-O1", "-shared", "-fPIC", f"-I{folder}", source, "-lm", "-o", folder / "e.so"]
    subprocess.run(command, check=True)
    call = ctypes.CDLL(folder / "e.so").sketch_errors
    array, size = np.ctypeslib.ndpointer(np.float32, flags="C"), ctypes.c_size_t
    call.argtypes = [array, size, size, array, size, array]
    return call


def test_tokens_are_the_full_rows_from_few_logits(projection):
    weight, states = projection
    head = tokpick.Head(weight, states[:16])
    full = np.asarray(head(states[16:]))
    for settings in SETTINGS:
        sampler, computed = tokpick.Sampler(head.vocab, seed=1, **settings), 0
        for state, logits in zip(states[16:], full, strict=True):
            token = sampler.sample(row := head(state))
            assert token == sampler.sample(logits)
            sampler.accept(token)
            computed += row.computed
        assert computed < 0.25 * full.size
    assert not head.stale


def test_errors_have_the_tail_that_the_proof_allows(projection, sketch_errors):
    weight, states = projection
    shares = np.empty((len(states) - 16, len(weight)), np.float32)
    assert sketch_errors(weight, *weight.shape, states, len(shares), shares) == 0
    deviations = np.abs(shares) * math.sqrt(2 * math.log(1 / 1e-8))  # the margin for one token
    rms = np.sqrt(np.mean(deviations**2))
    print(f"{shares.size} errors: rms {rms:.2f}, most {deviations.max():.2f}")
    for z in range(1, 8):
        assert np.mean(deviations > z) <= math.erfc(z / math.sqrt(2))
