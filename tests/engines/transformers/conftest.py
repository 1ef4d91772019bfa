"""GPT-2, and a few hundred of its rows with their histories."""

import json
from pathlib import Path

import pytest
import torch
import transformers as hf
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "openai-community/gpt2"


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[3]


@pytest.fixture(scope="session")
def tokenizer():
    return AutoTokenizer.from_pretrained(NAME)


@pytest.fixture(scope="session")
def model():
    return AutoModelForCausalLM.from_pretrained(NAME).eval().requires_grad_(False)


@pytest.fixture(scope="session")
def steps(root, model, tokenizer):
    lines = (root / "tools/capture_texts.jsonl").read_text(encoding="utf-8").splitlines()
    ids = torch.tensor(
        [tokenizer.encode(" ".join(json.loads(line)["answer"] for line in lines))[:300]]
    )
    logits = model(ids).logits[0]
    assert len(logits) == 300
    return [(ids[:, : r + 1], logits[r]) for r in range(len(logits))]


@pytest.fixture
def tiny():
    torch.manual_seed(0)
    config = hf.GPT2Config(vocab_size=30, n_embd=8, n_layer=1, n_head=1, initializer_range=0.7)
    config.bos_token_id = config.eos_token_id = None
    return hf.GPT2LMHeadModel(config).eval()
