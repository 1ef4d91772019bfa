"""The models and texts that the tests share."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers as hf
from tokpick.transformers import _sketch, patch

ROOT = Path(__file__).resolve().parents[3]
GPT2, T5 = "openai-community/gpt2", "google/flan-t5-small"
CHATS = list(map(json.loads, (ROOT / "tools/capture_texts.jsonl").read_bytes().splitlines()))
TEXT = " ".join(chat["answer"] for chat in CHATS)
SCORES = {"return_dict_in_generate": True, "output_scores": True}

VOCAB = 9001
PROMPTS = torch.tensor([[7, 8, 9], [10, 11, 12], [13, 14, 15], [16, 17, 18]])
SAMPLING = {"do_sample": True, "seed": 1}
DECODER = {"vocab_size": VOCAB, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER |= {"hidden_size": 128, "intermediate_size": 8, "num_hidden_layers": 1}
DECODER |= {"num_attention_heads": 2, "num_key_value_heads": 2, "tie_word_embeddings": False}


def pretrained(name, **options):
    architecture = hf.AutoConfig.from_pretrained(name).architectures[0]
    return getattr(hf, architecture).from_pretrained(name, **options)


def as_if_trained(model):
    """As in a trained model, most tokens are far from the best."""
    layer, random = model.get_output_embeddings(), torch.manual_seed(0)
    for each in (layer.weight, layer.bias, getattr(model, "final_logits_bias", None)):
        if each is not None:
            each.data.normal_(0, 0.3, generator=random)
    layer.weight.data[torch.rand(len(layer.weight)) < 0.98] *= 0.15
    return model.eval()


def generated_model(kind="llama", dtype=torch.float32, **settings):
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(kind, **DECODER | settings)
    loader = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    return as_if_trained(loader.from_config(config, dtype=dtype))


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


@pytest.fixture
def clock(monkeypatch):
    """The library's own policy runs in the tests, on a clock by which a product over a whole
    vocabulary takes `product` seconds, and anything else `tick` between two readings."""
    linear, clock = torch.nn.functional.linear, SimpleNamespace(product=1, tick=1e-6, products=0)
    now = [0.0]

    def counted(states, weight, bias=None):
        if len(weight) >= VOCAB:
            clock.products += 1
            now[0] += clock.product
        return linear(states, weight, bias)

    def read():
        now[0] += clock.tick
        return now[0]

    monkeypatch.setattr(torch.nn.functional, "linear", counted)
    monkeypatch.setattr(_sketch, "perf_counter", read)
    return clock


@pytest.fixture
def small(clock):
    """A patched model that has its head, and the patch as its `handle`."""
    model = generated_model()
    model.handle = patch(model)
    model.handle.build(PROMPTS)
    return model


@pytest.fixture
def compare(monkeypatch, clock):
    """Asserts that a call gives the same with TOKPICK_HEAD=0, and returns the share of products
    that the head saves. `fresh` makes the arguments that keep state."""

    def run(model, inputs=PROMPTS, fresh=dict, **arguments):
        results, counts = [], []
        for switch in "01":
            monkeypatch.setenv("TOKPICK_HEAD", switch)
            clock.products = 0
            torch.manual_seed(0)
            results.append(model.generate(inputs, **{"max_new_tokens": 12} | arguments | fresh()))
            counts.append(clock.products)
        if not torch.is_tensor(results[0]):
            results = [{k: v for k, v in each.items() if "cache" not in k} for each in results]
        torch.testing.assert_close(*results, rtol=0, atol=1e-5)
        return 1 - counts[1] / counts[0]

    return run
