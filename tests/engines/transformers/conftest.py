"""The models and texts that the tests share."""

import json
from pathlib import Path

import pytest
import torch
import transformers as hf

ROOT = Path(__file__).resolve().parents[3]
GPT2, T5 = "openai-community/gpt2", "google/flan-t5-small"
CHATS = list(map(json.loads, (ROOT / "tools/capture_texts.jsonl").read_bytes().splitlines()))
TEXT = " ".join(chat["answer"] for chat in CHATS)
SCORES = {"return_dict_in_generate": True, "output_scores": True}


def pretrained(name, **options):
    architecture = hf.AutoConfig.from_pretrained(name).architectures[0]
    return getattr(hf, architecture).from_pretrained(name, **options)


def after_each_step(action):
    """Stopping criteria that call `action` with the ids so far, and stop no row."""

    def criterion(input_ids, scores, **_):
        action(input_ids)
        return torch.zeros(len(input_ids), dtype=torch.bool)

    return [criterion]


@pytest.fixture(scope="session")
def tokenizer():
    return hf.AutoTokenizer.from_pretrained(GPT2)


@pytest.fixture(scope="session")
def model():
    return pretrained(GPT2).requires_grad_(False)


@pytest.fixture
def tiny():
    torch.manual_seed(0)
    config = hf.GPT2Config(vocab_size=30, n_embd=8, n_layer=1, n_head=1, initializer_range=0.7)
    config.bos_token_id = config.eos_token_id = None
    return hf.GPT2LMHeadModel(config).eval()
