"""tokpick against transformers' own processors and `generate`."""

import numpy as np
import pytest
import tokpick
import torch
import transformers as hf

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


@pytest.mark.parametrize(
    ("width", "length_penalty", "early_stopping", "end_tokens"),
    [
        (4, 1.0, False, [50256]),
        (3, 2.0, "never", [13, 11]),
        (5, 0.0, True, [13, 198, 290]),
        (2, -0.5, False, [13]),
    ],
)
@pytest.mark.parametrize("text", ["The capital of France", "She opened the door and"])
def test_beams(model, tokenizer, text, width, length_penalty, early_stopping, end_tokens):
    prompt = tokenizer(text, return_tensors="pt").input_ids
    shared = {"length_penalty": length_penalty, "early_stopping": early_stopping}
    expected = model.generate(
        prompt,
        num_beams=width,
        num_return_sequences=width,
        max_new_tokens=12,
        eos_token_id=end_tokens,
        pad_token_id=50255,
        return_dict_in_generate=True,
        output_scores=True,
        **shared,
    )

    beams = tokpick.Beams(width, 12, end_tokens=end_tokens, **shared)
    output = model(prompt)
    while (step := beams.step(output.logits[:, -1])) != ([], []):
        parents, tokens = map(torch.tensor, step)
        output.past_key_values.reorder_cache(parents)
        output = model(tokens[:, None], past_key_values=output.past_key_values)

    results = beams.results()
    theirs = [
        [t for t in row[prompt.shape[1] :].tolist() if t != 50255] for row in expected.sequences
    ]
    assert [result.tokens for result in results] == theirs
    assert [result.score for result in results] == pytest.approx(
        expected.sequences_scores.tolist(), abs=1e-3
    )
