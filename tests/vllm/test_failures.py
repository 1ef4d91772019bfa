"""Rows that have no token, and engines that the worker does not know."""

import importlib
import math
import sys

import pytest
import tiny_model
import vllm
from engines import PROMPT, WORKER, answers, run, start, tokens
from tiny_model import END, POISON

HEALTHY = [{"temperature": 0}, {"seed": 1, "top_p": 0.9, "logprobs": 2}]
# The model's logits are NaN once it has said this token.
DOOMED = {"allowed_token_ids": [POISON], "logprobs": 1}


@pytest.fixture(scope="module")
def poisoned(tmp_path_factory):
    return tiny_model.write(tmp_path_factory.mktemp("poisoned"), poisoned=True)


@pytest.mark.parametrize(
    "fields",
    [{"temperature": 0}, {"top_p": 0.5, "min_tokens": 4}, {"thinking_token_budget": 100}],
    ids=["greedy", "sampled", "stock"],
)
def test_nan_ends_its_request_and_spoils_no_other(poisoned, ours, log, fields):
    reasoning = {"reasoning_start_str": " fox", "reasoning_end_str": " dog"}
    engine = start(poisoned, worker_cls=WORKER, reasoning_config=reasoning)
    first, doomed, last = run(engine, [HEALTHY[0], DOOMED | fields, HEALTHY[1]])
    assert [tokens(first), tokens(last)] == answers(ours, HEALTHY)
    assert tokens(doomed) == [POISON, END]
    assert math.isnan(doomed.outputs[0].cumulative_logprob)
    report = log.pop()
    assert f"Request {doomed.request_id}" in report
    assert "NaN" in report
    if "thinking_token_budget" in fields:
        assert "stock sampler" in log.pop()


def test_a_request_that_cannot_be_ended_is_reported_once(poisoned, log):
    engine = start(poisoned, worker_cls=WORKER)
    assert answers(engine, [DOOMED | {"ignore_eos": True, "max_tokens": 4}]) == [
        [POISON] + [END] * 3
    ]
    assert "NaN" in log.pop()


def test_nan_in_a_prompts_logprobs_is_reported(poisoned, log):
    engine = start(poisoned, worker_cls=WORKER)
    prompt = {"prompt_token_ids": [300, POISON, 301]}
    (result,) = run(engine, [{"prompt_logprobs": 1}], prompt)
    assert math.isnan(result.prompt_logprobs[2][301].logprob)
    assert tokens(result) == [END]
    assert "of a prompt" in log.pop()
    assert "cannot be sampled" in log.pop()


def test_vllms_own_nan_check_sees_it(poisoned, log, monkeypatch):
    monkeypatch.setenv("VLLM_RAISE_ON_LOGIT_NANS", "1")
    engine = start(poisoned, worker_cls=WORKER)
    with pytest.raises(RuntimeError, match=f"NaN.*{tiny_model.VOCAB}"):
        run(engine, [HEALTHY[0], DOOMED])
    assert "NaN" in log.pop()


def test_a_request_that_bans_every_token_ends(ours, log):
    impossible = {"allowed_token_ids": [300], "logit_bias": {300: float("-inf")}}
    *healthy, ended = answers(ours, [*HEALTHY, impossible], PROMPT)
    assert healthy == answers(ours, HEALTHY)
    assert ended == [END]
    assert "banned" in log.pop()


@pytest.mark.parametrize("version", ["0.34.2", "0.36.0", "0.350.1", "dev"])
def test_another_version_is_refused_with_the_supported_one(monkeypatch, version):
    monkeypatch.setattr(vllm, "__version__", version)
    monkeypatch.delitem(sys.modules, "tokpick.vllm", raising=False)
    with pytest.raises(ImportError, match=f"supports vLLM 0.35, but this is {version}"):
        importlib.import_module("tokpick.vllm")
