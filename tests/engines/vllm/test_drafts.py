"""Speculative decoding, which only the runner of x86 builds has."""

import pytest
from engines import INTERPRETED, NGRAM, REASONING, WORKER, answers, assert_same, run, start
from tiny_model import END
from vllm.sampling_params import StructuredOutputsParams

pytestmark = pytest.mark.skipif(not INTERPRETED, reason="the standalone runner has no drafts")

# With so few tokens to choose from, a draft is often right.
TWO = {"allowed_token_ids": [300, 301], "max_tokens": 12}
PROMPT = {"prompt_token_ids": [300, 301, 301, 300, 300, 301]}


def count(engine, name):
    return sum(m.value for m in engine.get_metrics() if m.name == f"vllm:spec_decode_num_{name}")


@pytest.mark.parametrize("mode", ["raw_logprobs", "processed_logprobs"])
def test_drafts_change_no_token_or_logprob(model, pair, mode):
    options = {"speculative_config": NGRAM, "logprobs_mode": mode, "disable_log_stats": False}
    drafting = start(model, worker_cls=WORKER, **options)
    letters = StructuredOutputsParams(regex="(aab)+")
    requests = [
        TWO | {"temperature": 0, "logprobs": 2, "frequency_penalty": 0.5},
        TWO | {"temperature": 2, "seed": 1, "logprobs": 1, "repetition_penalty": 1.2},
        {"temperature": 0, "logit_bias": {300: 30, END: 60}, "min_tokens": 6, "max_tokens": 9},
        {"seed": 2, "structured_outputs": letters, "max_tokens": 10, "logprobs": 2},
    ]
    plain, _ = pair(logprobs_mode=mode)
    assert_same(run(drafting, requests, PROMPT), run(plain, requests, PROMPT))
    assert 5 < count(drafting, "accepted_tokens") < count(drafting, "draft_tokens")


def test_a_draft_model_that_is_the_target_is_always_right(model, ours):
    drafts = {"method": "draft_model", "model": model, "num_speculative_tokens": 2}
    drafting = start(model, worker_cls=WORKER, speculative_config=drafts, disable_log_stats=False)
    requests = [{"temperature": 0, "max_tokens": 7}]
    assert answers(drafting, requests) == answers(ours, requests)
    assert count(drafting, "accepted_tokens") == count(drafting, "draft_tokens") > 0


def test_a_request_left_to_stock_has_its_drafts_verified_by_stock(model, ours, log):
    options = {"speculative_config": NGRAM, "reasoning_config": REASONING}
    plain = TWO | {"temperature": 2, "seed": 1, "logprobs": 1}
    special = plain | {"thinking_token_budget": 100}
    mixed = run(start(model, worker_cls=WORKER, **options), [plain, special], PROMPT)
    assert_same(mixed[:1], run(ours, [plain], PROMPT))
    assert_same(mixed[1:], run(start(model, **options), [special], PROMPT))
    assert "thinking_token_budget" in log.pop()


def test_a_lossy_rule_of_acceptance_stays_with_stock(model, log):
    synthetic = {"rejection_sample_method": "synthetic", "synthetic_acceptance_length": 3}
    options = {"speculative_config": NGRAM | synthetic}
    requests = [TWO | {"seed": 1, "max_tokens": 4}]
    got = answers(start(model, worker_cls=WORKER, **options), requests, PROMPT)
    assert got == answers(start(model, **options), requests, PROMPT)
    assert "synthetic" in log.pop()
