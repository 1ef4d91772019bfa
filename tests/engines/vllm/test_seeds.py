"""What a seed promises, and what its absence does."""

import numpy as np
import pytest
import tokpick
import torch
from engines import INTERPRETED, LENGTH, NGRAM, WORKER, answers, run, start, tokens
from tiny_model import VOCAB

FILTERS = {"temperature": 1.3, "top_p": 0.95, "top_k": 100}
PENALTIES = {"repetition_penalty": 1.2, "frequency_penalty": 0.4, "min_tokens": LENGTH}


@pytest.mark.parametrize("seed", [0, 7, -5, 2**63 - 1])
def test_the_tokens_are_those_of_tokpicks_sampler(pair, seed):
    ours, _ = pair(logprobs_mode="raw_logits")
    (result,) = run(ours, [FILTERS | {"seed": seed, "logprobs": -1}])
    sampler = tokpick.Sampler(VOCAB, order="vllm", seed=seed, **FILTERS)
    sampler.prompt(result.prompt_token_ids)
    for token, logits in zip(tokens(result), result.outputs[0].logprobs, strict=True):
        assert sampler.sample(np.float32([logits[id].logprob for id in range(VOCAB)])) == token
        sampler.accept(token)


def test_one_seed_favours_no_token_across_prompts(model, ours):
    requests = [{"seed": 42, "temperature": 2, "max_tokens": 1}] * 16
    prompts = [{"prompt_token_ids": [300 + word, 9]} for word in range(16)]
    assert len({token for (token,) in answers(ours, requests, prompts)}) > 13
    if INTERPRETED:  # only that runner takes embeddings
        torch.manual_seed(0)
        engine = start(model, worker_cls=WORKER, enable_prompt_embeds=True)
        prompts = [{"prompt_embeds": embeds} for embeds in torch.randn(16, 2, 64)]
        assert len({token for (token,) in answers(engine, requests, prompts)}) > 13


def test_a_seeded_answer_does_not_depend_on_its_batch(ours):
    request = FILTERS | PENALTIES | {"seed": 3}
    others = [{"temperature": 0}, {"seed": 3, "logprobs": 3}, {"top_k": 2, "max_tokens": 2}]
    (alone,) = answers(ours, [request])
    crowd = answers(ours, [*others, request, request | {"logprobs": 1}])
    assert crowd[-2:] == [alone, alone]


def test_a_text_sent_back_as_a_prompt_goes_on_as_it_would_have(ours):
    request = FILTERS | {"seed": 3, "ignore_eos": True}
    (whole,) = run(ours, [request])
    prompt = {"prompt_token_ids": whole.prompt_token_ids + tokens(whole)[:2]}
    assert answers(ours, [request | {"max_tokens": LENGTH - 2}], prompt) == [tokens(whole)[2:]]


def test_preemption_changes_no_answer(model, ours):
    """Three requests outgrow their first block at once, in a cache that holds four."""
    options = {"block_size": 32, "num_gpu_blocks_override": 5, "max_model_len": 64}
    cramped = start(model, worker_cls=WORKER, disable_log_stats=False, **options)
    few = {"allowed_token_ids": list(range(300, 306))}  # so that the penalties matter
    requests = [FILTERS | PENALTIES | few | {"seed": seed} for seed in range(3)]
    prompt = {"prompt_token_ids": list(range(280, 309))}
    assert answers(cramped, requests, prompt) == answers(ours, requests, prompt)
    (preemptions,) = (m.value for m in cramped.get_metrics() if m.name == "vllm:num_preemptions")
    assert preemptions > 0


def test_the_warm_up_of_a_default_engine_leaves_nothing_behind(model, ours, monkeypatch):
    options = {"enforce_eager": False, "max_num_seqs": 2}
    if INTERPRETED:  # where nothing can be compiled ahead, but the warm-up's requests can run
        registry = "vllm.model_executor.warmup.jit_warmup.JitWarmupRegistry"
        monkeypatch.setattr(f"{registry}.warmup", lambda _: None)
        options["speculative_config"] = NGRAM
    warmed = start(model, worker_cls=WORKER, **options)
    requests = [FILTERS | PENALTIES | {"seed": seed} for seed in range(2)]
    assert answers(warmed, requests) == answers(ours, requests)


def test_unseeded_requests_and_the_n_answers_of_one_differ(ours):
    unseeded = answers(ours, [FILTERS] * 3) + answers(ours, [FILTERS])
    requests = [FILTERS | {"n": 3}, FILTERS | {"n": 3, "seed": 9}]
    children = [output.token_ids for result in run(ours, requests) for output in result.outputs]
    assert len({tuple(answer) for answer in unseeded + children}) == 10


@pytest.mark.skipif(INTERPRETED, reason="it takes thousands of tokens")
def test_unseeded_tokens_follow_the_stock_distribution(pair):
    ours, stock = pair(logprobs_mode="processed_logprobs")
    request = {"temperature": 1.5, "top_k": 8, "max_tokens": 1}
    (result,) = run(stock, [request | {"logprobs": 8}])
    draws = 2000
    expected = {t: draws * np.exp(e.logprob) for t, e in result.outputs[0].logprobs[0].items()}
    drawn = [answer[0] for answer in answers(ours, [request] * draws)]
    assert set(drawn) == expected.keys()
    chi_squared = sum((drawn.count(t) - count) ** 2 / count for t, count in expected.items())
    assert chi_squared < 30  # passed 9,999 times in 10,000 at 7 degrees of freedom
