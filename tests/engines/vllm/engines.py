"""Starting engines, running them, and comparing what they return."""

import os

import pytest
import vllm
import vllm.envs

WORKER = "tokpick.vllm.Worker"
PROMPT = "the quick brown fox jumps over the lazy dog"
# Triton's interpreter takes some 30 ms for each token.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
LENGTH = 6 if INTERPRETED else 24

NGRAM = {
    "method": "ngram",
    "num_speculative_tokens": 3,
    "prompt_lookup_min": 1,
    "prompt_lookup_max": 2,
}
REASONING = {"reasoning_start_str": " fox", "reasoning_end_str": " snow"}
OPTIONS = {
    "dtype": "float32",
    "enforce_eager": True,
    "kv_cache_memory_bytes": 1 << 23,
    "max_num_seqs": 32,
    "max_logprobs": -1,
    "enable_prefix_caching": False,
}


# An engine that is collected takes with it the process groups that all of them share.
started = []


def start(model, **options):
    vllm.envs.disable_envs_cache()  # the last engine has frozen the environment
    started.append(vllm.LLM(model, **OPTIONS | options))
    return started[-1]


def run(engine, requests, prompts=PROMPT):
    """One batch, in which each request is a dict of SamplingParams' fields."""
    params = [vllm.SamplingParams(**{"max_tokens": LENGTH} | each) for each in requests]
    if not isinstance(prompts, list):
        prompts = [prompts] * len(requests)
    return engine.generate(prompts, params, use_tqdm=False)


def tokens(result):
    return list(result.outputs[0].token_ids)


def answers(engine, requests, prompts=PROMPT):
    return [tokens(result) for result in run(engine, requests, prompts)]


def replay(stock, requests, results, prompts=PROMPT):
    """Has the stock engine score the tokens that another has drawn."""
    traces = [{"trace_decode_token_ids": tokens(result)} for result in results]
    return run(stock, [a | b for a, b in zip(requests, traces, strict=True)], prompts)


def assert_same_logprobs(got, expected):
    """Tokens that a filter or a ban has dropped only fill the list, so their ids are free."""
    assert (got is None) == (expected is None)
    for ours, theirs in zip(got or [], expected or [], strict=True):
        assert len(ours or {}) == len(theirs or {})
        ours, theirs = kept(ours), kept(theirs)
        assert ours.keys() == theirs.keys()
        for token, entry in ours.items():
            assert entry.logprob == pytest.approx(theirs[token].logprob, abs=1e-4)
            if entry.rank != theirs[token].rank:  # a list's order among exact ties is free
                tied = [e.rank for e in theirs.values() if e.logprob == theirs[token].logprob]
                assert entry.rank in tied


def kept(position):
    return {token: e for token, e in (position or {}).items() if e.logprob != float("-inf")}


def assert_same(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        assert tokens(ours) == tokens(theirs)
        assert_same_logprobs(ours.outputs[0].logprobs, theirs.outputs[0].logprobs)
        assert_same_logprobs(ours.prompt_logprobs, theirs.prompt_logprobs)
