"""Each field of SamplingParams means what it means to the stock sampler."""

import pytest
from engines import (
    INTERPRETED,
    LENGTH,
    PROMPT,
    answers,
    assert_same,
    assert_same_logprobs,
    kept,
    replay,
    run,
    tokens,
)
from tiny_model import END, VOCAB
from vllm.sampling_params import StructuredOutputsParams

MODES = ["raw_logprobs", "processed_logprobs", "raw_logits", "processed_logits"]
GREEDY = {"temperature": 0}
FEW = {"allowed_token_ids": [300, 301, 302, 303, VOCAB - 1]}
FILTERS = [
    {"temperature": 0.7},
    {"temperature": 1.5, "top_k": 7},
    {"temperature": 0.8, "top_p": 0.9},
    {"temperature": 1.2, "min_p": 0.1},
    {"temperature": 2, "min_p": 0.2, "top_k": 20, "top_p": 0.6},
    {"top_p": 0.8, "repetition_penalty": 1.3, "frequency_penalty": 0.5, "logit_bias": {300: 9}},
    {"top_k": 4, "presence_penalty": 1} | FEW,
    {"top_k": 2**63, "top_p": 0.5},
]


def grammar(**kind):
    return {"structured_outputs": StructuredOutputsParams(**kind)}


def edits(stock):
    """Pairs of a greedy request and an edit that changes its text."""
    first, second, third, *_ = answers(stock, [GREEDY])[0]
    decode = stock.get_tokenizer().decode
    wants_end = {"logit_bias": {END: 30}}
    says_fox = {"logit_bias": dict.fromkeys(stock.get_tokenizer().encode(" fox"), 30)}
    return [
        (FEW, {"repetition_penalty": 5}),
        ({}, {"repetition_penalty": 0.3}),
        (FEW, {"presence_penalty": 2}),
        (FEW, {"frequency_penalty": 2}),
        ({}, {"presence_penalty": -2, "frequency_penalty": -2}),
        ({}, {"logit_bias": {second: -100, 7: 3.5}}),
        ({}, {"logit_bias": {first: float("-inf")}}),
        ({"repetition_penalty": 2}, {"logit_bias": {300: 20}}),
        ({}, FEW),
        ({}, {"bad_words": [decode([first])]}),
        (says_fox, {"bad_words": ["fox fox fox"]}),
        # Its first word is the prompt's last, where it does not count.
        (says_fox, {"bad_words": ["dog fox", "fox fox"]}),
        (wants_end, {"min_tokens": 3}),
        (wants_end, {"ignore_eos": True}),
        ({"stop_token_ids": [third]}, {"min_tokens": 4}),
        ({}, grammar(regex="[a-f]{3}-[0-9]+")),
        ({}, grammar(json={"type": "array", "items": {"type": "integer"}})),
        # The finished grammar allows only the end token, which min_tokens then does not ban.
        ({"min_tokens": LENGTH}, grammar(choice=["a", "b"])),
    ]


@pytest.mark.parametrize("mode", MODES[:2] if INTERPRETED else MODES)
def test_greedy_text_and_logprobs_under_each_edit(pair, mode):
    ours, stock = pair(logprobs_mode=mode)
    requests = [GREEDY | base | edit | {"logprobs": 6} for base, edit in edits(stock)]
    assert_same(run(ours, requests), run(stock, requests))


@pytest.mark.skipif(INTERPRETED, reason="it checks the cases, not the runner")
def test_each_edit_changes_the_text(pair, ours):
    cases = edits(pair()[1])
    plain = answers(ours, [GREEDY | base for base, _ in cases])
    edited = answers(ours, [GREEDY | base | edit for base, edit in cases])
    assert [case for case, a, b in zip(cases, plain, edited, strict=True) if a == b] == []


@pytest.mark.parametrize("mode", MODES)
def test_kept_sets_and_logprobs_of_sampled_tokens(pair, mode):
    ours, stock = pair(logprobs_mode=mode)
    requests = [each | {"logprobs": -1, "seed": 5} for each in FILTERS]
    results = run(ours, requests)
    assert_same(results, replay(stock, requests, results))
    if mode.startswith("processed"):
        sizes = [{len(kept(at)) for at in result.outputs[0].logprobs} for result in results]
        assert sizes[:2] == [{VOCAB}, {7}]
        assert all(max(size) < VOCAB / 2 for size in sizes[2:])


@pytest.mark.parametrize("mode", MODES)
def test_prompt_logprobs_over_chunks_beside_decoding(pair, mode):
    ours, stock = pair(logprobs_mode=mode, max_num_batched_tokens=8, max_num_seqs=4)
    requests = [
        {"logprobs": 2},
        {"prompt_logprobs": 0},
        {"prompt_logprobs": 4, "logprobs": 0, "repetition_penalty": 1.5},
        {"prompt_logprobs": -1, "prompt_logprob_start": 2},
    ]
    requests = [GREEDY | each | {"max_tokens": 3} for each in requests]
    prompts = ["the", PROMPT, PROMPT * 2, PROMPT]
    results = run(ours, requests, prompts)
    assert_same(results, run(stock, requests, prompts))
    assert max(e.rank for at in results[1].prompt_logprobs[1:] for e in at.values()) > 50


@pytest.mark.parametrize("mode", ["raw_logprobs", "raw_logits"])
def test_listed_tokens(pair, mode):
    ours, stock = pair(logprobs_mode=mode)
    listed = {"logprob_token_ids": [VOCAB - 1, 0, *stock.get_tokenizer().encode("7")]}
    requests = [listed, listed | FEW, listed | grammar(regex="[0-9]+"), {"logprobs": 1}, {}]
    requests = [GREEDY | each | {"max_tokens": 3} for each in requests]
    assert_same(run(ours, requests), run(stock, requests))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.skipif(INTERPRETED, reason="Triton's interpreter has no bfloat16 arithmetic")
def test_ranks_count_the_ties_of_16_bit_logits(pair, dtype):
    ours, stock = pair(dtype=dtype)
    requests = [{"temperature": 2, "seed": seed, "logprobs": 0} for seed in range(8)]
    results = run(ours, requests)
    assert_same(results, replay(stock, requests, results))


def test_a_sampled_answer_follows_its_grammar(ours):
    request = grammar(choice=["red bird", "seven", "snow"]) | {"temperature": 2, "max_tokens": 12}
    (result,) = run(ours, [request | {"n": 8, "seed": 1}])
    texts = {output.text for output in result.outputs}
    assert len(texts) > 1
    assert texts <= {"red bird", "seven", "snow"}


def test_prompt_token_id_logprobs_still_come(pair):
    ours, stock = pair()
    rows = len(stock.get_tokenizer().encode(PROMPT)) - 1
    request = GREEDY | {"prompt_logprob_token_ids": [[5, 300]] * rows, "prompt_logprobs": 1}
    (got,), (expected,) = (run(each, [request | {"max_tokens": 1}]) for each in (ours, stock))
    assert tokens(got) == tokens(expected)
    assert_same_logprobs(got.prompt_logprobs, expected.prompt_logprobs)
    assert got.prompt_token_id_logprobs == pytest.approx(expected.prompt_token_id_logprobs)
