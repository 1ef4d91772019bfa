"""Seeded batches of odd but legal requests, against the stock sampler."""

import random

import pytest
from engines import INTERPRETED, NGRAM, WORKER, assert_same, assert_same_logprobs, run, start
from tiny_model import END, VOCAB
from vllm.sampling_params import StructuredOutputsParams

ODD = {
    "top_k": [-1, 0, 1, 5, VOCAB + 1],
    "top_p": [1e-9, 0.5, 1],
    "min_p": [0.3, 1],
    "seed": [-1, 0, 2**63 - 1],
    "repetition_penalty": [0.2, 1.5],
    "presence_penalty": [-2, 2],
    "frequency_penalty": [-2, 0.5],
    "logit_bias": [{}, {END: 30}, {300: float("-inf"), 301: 4}],
    "allowed_token_ids": [[300, 301, 302, 302, END], list(range(VOCAB))],
    "bad_words": [["fox"], ["lazy dog", "red"]],
    "min_tokens": [1, 3],
    "ignore_eos": [True],
    "stop_token_ids": [[301], [0, VOCAB - 1]],
    "prompt_logprobs": [0, 2],
    "logprobs": [0, 1, 7, -1],
    "structured_outputs": ["[a-f]+", "(aab)+x?"],
}


def odd_request(rng, temperatures):
    fields = {name: rng.choice(ODD[name]) for name in rng.sample(sorted(ODD), 5)}
    if "structured_outputs" in fields:
        fields["structured_outputs"] = StructuredOutputsParams(regex=fields["structured_outputs"])
        fields.pop("allowed_token_ids", None)  # together they leave no token
    return {"temperature": rng.choice(temperatures), "max_tokens": 4, "logprobs": 3} | fields


def batches(seed, temperatures):
    rng = random.Random(seed)
    for _ in range(2 if INTERPRETED else 20):
        yield [odd_request(rng, temperatures) for _ in range(8)]


@pytest.mark.parametrize("mode", ["raw_logprobs", "processed_logprobs"])
def test_greedy_answers_are_stocks(model, pair, mode):
    ours, stock = pair(logprobs_mode=mode)
    if INTERPRETED:
        ours = start(model, worker_cls=WORKER, logprobs_mode=mode, speculative_config=NGRAM)
    for requests in batches(1, [0]):
        if INTERPRETED:  # vLLM refuses these beside drafts
            requests = [each | {"min_p": 0} for each in requests]
        assert_same(run(ours, requests), run(stock, requests))


def test_kept_sets_are_stocks(pair):
    ours, stock = pair(logprobs_mode="processed_logprobs")
    for requests in batches(2, [0.05, 1, 2]):
        requests = [each | {"max_tokens": 1, "min_tokens": 0, "logprobs": -1} for each in requests]
        for got, expected in zip(run(ours, requests), run(stock, requests), strict=True):
            assert_same_logprobs(got.outputs[0].logprobs, expected.outputs[0].logprobs)
