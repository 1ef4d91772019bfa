"""Rows that have no token, and engines that the worker does not know."""

import importlib
import sys

import pytest
import tiny_model
import vllm
from engines import PROMPT, WORKER, answers, assert_same, run, start, tokens
from tiny_model import END, POISON

HEALTHY = [{"temperature": 0}, {"seed": 1, "top_p": 0.9, "logprobs": 2}]
# The model's logits are NaN once it has said this token.
DOOMED = {"allowed_token_ids": [POISON], "logprobs": 1}
IMPOSSIBLE = [
    {"allowed_token_ids": [300], "logit_bias": {300: float("-inf")}},
    {"allowed_token_ids": [END], "min_tokens": 2, "logprobs": 1, "logprob_token_ids": [5]},
]


def scheduler_of(engine):
    return engine.llm_engine.engine_core.engine_core.scheduler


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
    assert (tokens(doomed), doomed.outputs[0].finish_reason) == ([POISON], "error")
    report = log.pop()
    assert f"Request {doomed.request_id}" in report
    assert "NaN" in report
    if "thinking_token_budget" in fields:
        assert "stock sampler" in log.pop()


def test_nan_in_a_prompts_logprobs_is_reported(poisoned, log):
    engine = start(poisoned, worker_cls=WORKER)
    prompt = {"prompt_token_ids": [300, POISON, 301]}
    (result,) = run(engine, [{"prompt_logprobs": 1, "ignore_eos": True}], prompt)
    assert (tokens(result), result.outputs[0].finish_reason) == ([], "error")
    assert "of a prompt" in log.pop()
    assert "cannot be sampled" in log.pop()


def test_vllms_own_nan_check_sees_it(poisoned, log, monkeypatch):
    monkeypatch.setenv("VLLM_RAISE_ON_LOGIT_NANS", "1")
    engine = start(poisoned, worker_cls=WORKER)
    assert run(engine, [IMPOSSIBLE[0]])[0].outputs[0].finish_reason == "error"
    assert "banned" in log.pop()
    with pytest.raises(RuntimeError, match=f"NaN.*{tiny_model.VOCAB}"):
        run(engine, [HEALTHY[0], DOOMED])
    assert "NaN" in log.pop()


@pytest.mark.parametrize("impossible", IMPOSSIBLE, ids=str)
def test_a_request_that_bans_every_token_fails_alone(ours, log, impossible):
    *healthy, failed = run(ours, [*HEALTHY, impossible], PROMPT)
    assert_same(healthy, run(ours, HEALTHY))
    assert (tokens(failed), failed.outputs[0].finish_reason) == ([], "error")
    assert "banned" in log.pop()


def test_a_request_fails_in_an_engine_with_no_kv_cache(tmp_path, log):
    engine = start(tiny_model.write(tmp_path, layers=0), worker_cls=WORKER)
    assert not scheduler_of(engine).kv_cache_config.kv_cache_groups
    (failed,) = run(engine, IMPOSSIBLE[:1])
    assert (tokens(failed), failed.outputs[0].finish_reason) == ([], "error")
    assert "banned" in log.pop()


def test_the_plug_in_leaves_an_engine_with_another_worker_alone(pair):
    watched = ["update_from_output" in vars(scheduler_of(engine)) for engine in pair()]
    assert watched == [True, False]


def test_the_worker_does_not_start_without_the_plug_in(ours, monkeypatch):
    monkeypatch.setattr("tokpick._vllm_plugin.is_registered", False)
    with pytest.raises(RuntimeError, match="add tokpick to VLLM_PLUGINS"):
        ours.collective_rpc("load_model")


def test_only_what_is_needed_is_checked(monkeypatch):
    def load():
        monkeypatch.delitem(sys.modules, "tokpick.vllm", raising=False)
        importlib.import_module("tokpick.vllm")

    monkeypatch.setattr(vllm, "__version__", "9.9")
    load()
    monkeypatch.setattr("vllm.v1.core.sched.scheduler.Scheduler.update_from_output", lambda: None)
    with pytest.raises(
        ImportError, match=r"vllm 9\.9, which lacks: encoder_cache_mismatch_reqs in"
    ):
        load()
