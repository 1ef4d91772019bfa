"""tokpick against transformers' own processors."""

import numpy as np
import pytest
import tokpick
import torch
import transformers as hf
from conftest import TEXT

WARM = hf.TemperatureLogitsWarper(0.8)
# Tokpick's parameters, and the processors that should do the same.
CASES = {
    "chain": (
        {"top_k": 40, "top_p": 0.95, "min_p": 0.05},
        [WARM, hf.TopKLogitsWarper(40), hf.TopPLogitsWarper(0.95), hf.MinPLogitsWarper(0.05)],
    ),
    "top-p": ({"top_p": 0.9}, [WARM, hf.TopPLogitsWarper(0.9)]),
    "min-keep": (
        {"top_p": 0.3, "min_keep": 5},
        [WARM, hf.TopPLogitsWarper(0.3, min_tokens_to_keep=5)],
    ),
    "typical": ({"typical_p": 0.7}, [WARM, hf.TypicalLogitsWarper(0.7)]),
    "epsilon": ({"epsilon_cutoff": 3e-4}, [WARM, hf.EpsilonLogitsWarper(3e-4)]),
    "eta": ({"eta_cutoff": 2e-3}, [WARM, hf.EtaLogitsWarper(2e-3)]),
    "vllm": (
        {"order": "vllm", "min_p": 0.02, "top_k": 30, "top_p": 0.8},
        [WARM, hf.MinPLogitsWarper(0.02), hf.TopKLogitsWarper(30), hf.TopPLogitsWarper(0.8)],
    ),
    "repetition": (
        {"repetition_penalty": 1.03125, "min_p": 1e-4},
        [hf.RepetitionPenaltyLogitsProcessor(1.03125), WARM, hf.MinPLogitsWarper(1e-4)],
    ),
    "bans": (
        {"no_repeat_ngram": 2, "bad_words": [[11], [13, 383]], "bias": {262: 2.5}, "min_p": 1e-4},
        [
            hf.SequenceBiasLogitsProcessor([[[262], 2.5]]),
            hf.NoRepeatNGramLogitsProcessor(2),
            hf.NoBadWordsLogitsProcessor([[11], [13, 383]]),
            WARM,
            hf.MinPLogitsWarper(1e-4),
        ],
    ),
}


@pytest.fixture(scope="module")
def steps(model, tokenizer):
    """A few hundred of GPT-2's rows, each with its history."""
    ids = torch.tensor([tokenizer.encode(TEXT)[:300]])
    logits = model(ids).logits[0]
    assert len(logits) == 300
    return [(ids[:, : r + 1], logits[r]) for r in range(len(logits))]


@pytest.mark.parametrize("name", CASES)
def test_kept_sets(name, steps):
    """transformers runs in float64 here, so only ties and a token on the line may differ."""
    params, processors = CASES[name]
    differing = 0
    for ids, logits in steps:
        sampler = tokpick.Sampler(len(logits), 300, temperature=0.8, **params)
        sampler.prompt(ids[0].tolist())
        ours = sampler.filter(logits)
        theirs = (
            hf.LogitsProcessorList(processors)(ids, logits[None].double()).softmax(-1)[0].numpy()
        )
        disputed = (ours > 0) != (theirs > 0)
        differing += disputed.any()
        assert len(logits[disputed].unique()) <= 1
        if not disputed.any():
            np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    assert differing <= 3
