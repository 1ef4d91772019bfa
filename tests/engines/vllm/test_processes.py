"""Engines as they are deployed: in processes of their own, and behind `vllm serve`."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from engines import INTERPRETED, WORKER, answers, assert_same, run, start, tokens
from llama_server import serve

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "Three facts about the Moon:"


def histories(worker):
    """Runs in each rank, and gives the tokens that it believes its requests to hold."""
    states = worker.model_runner.req_states
    return getattr(states.all_token_ids, "gpu", states.all_token_ids).tolist()


def test_the_ranks_of_tensor_parallel_2_agree(model, ours, monkeypatch):
    monkeypatch.setenv("VLLM_ALLOW_INSECURE_SERIALIZATION", "1")  # to send them a function
    monkeypatch.setenv("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
    engine = start(model, worker_cls=WORKER, tensor_parallel_size=2)
    seeded = [{"seed": 1, "top_p": 0.9, "logprobs": 2, "repetition_penalty": 1.3}]
    try:
        first, *unseeded = run(engine, seeded + [{"temperature": 1.5}] * 3)
        one, other = engine.collective_rpc(histories)
        (failed,) = run(engine, [{"allowed_token_ids": [1], "min_tokens": 2}])
    finally:
        engine.llm_engine.model_executor.shutdown()
    assert (one, failed.outputs[0].finish_reason) == (other, "error")
    for result in unseeded:
        text = result.prompt_token_ids + tokens(result)
        assert text in [history[: len(text)] for history in other]
    assert len({tuple(tokens(result)) for result in unseeded}) == 3
    assert_same([first], run(ours, seeded))


@pytest.fixture(scope="module")
def server():
    if INTERPRETED:
        pytest.skip("the server does not depend on the runner")
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", REAL_MODEL]
    command += ["--worker-cls", WORKER, "--dtype", "float32", "--enforce-eager"]
    command += ["--max-model-len", 256, "--kv-cache-memory-bytes", 1 << 28]
    # vLLM's defaults: a process for the engine, and one for a worker with pinned threads.
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    defaults = {"VLLM_ENABLE_V1_MULTIPROCESSING": "1", "VLLM_CPU_OMP_THREADS_BIND": cores}
    with serve(command, "/health", **defaults) as server:
        yield server


def complete(server, **fields):
    body = {"prompt": QUESTION, "max_tokens": 12, "return_token_ids": True} | fields
    return server.post("/v1/completions", **body)["choices"]


@pytest.fixture(scope="module")
def real_stock(server):
    return start(REAL_MODEL, max_model_len=256, kv_cache_memory_bytes=1 << 28)


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"repetition_penalty": 1.5, "presence_penalty": 1, "frequency_penalty": 1},
        {"logit_bias": {2: 40}, "min_tokens": 6},
        {"bad_words": ["The Moon", "1"]},
        {"allowed_token_ids": list(range(200, 1000))},
    ],
    ids=str,
)
def test_the_server_gives_stocks_greedy_text_and_logprobs(server, real_stock, edit):
    request = {"temperature": 0, "max_tokens": 12, "logprobs": 3, "prompt_logprobs": 1} | edit
    (got,), (expected,) = complete(server, **request), run(real_stock, [request], QUESTION)
    answer = expected.outputs[0]
    assert got["text"] == answer.text
    for ours, theirs in zip(got["logprobs"]["top_logprobs"], answer.logprobs, strict=True):
        values = sorted(entry.logprob for entry in theirs.values())
        assert sorted(ours.values()) == pytest.approx(values, abs=1e-4)
    for ours, theirs in zip(got["prompt_logprobs"][1:], expected.prompt_logprobs[1:], strict=True):
        for token, entry in theirs.items():
            assert ours[str(token)]["logprob"] == pytest.approx(entry.logprob, abs=1e-4)
            assert ours[str(token)]["rank"] == entry.rank


def test_the_server_samples_with_tokpick(server):
    request = {"temperature": 1, "top_p": 0.95, "max_tokens": 12}
    offline = start(REAL_MODEL, worker_cls=WORKER, max_model_len=256, kv_cache_memory_bytes=1 << 28)
    expected = answers(offline, [request | {"seed": seed} for seed in range(5, 9)], QUESTION)
    assert [each["token_ids"] for each in complete(server, n=4, seed=5, **request)] == expected
    assert complete(server, **request) != complete(server, **request)
    assert "Sampling with tokpick" in server.log()
    assert "stock sampler" not in server.log()


def test_a_chat_follows_its_json_schema(server):
    city = {"enum": ["Paris", "Oslo"]}
    schema = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    reply = server.post(
        "/v1/chat/completions",
        messages=[{"role": "user", "content": "Name a city."}],
        response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
        seed=1,
        max_tokens=40,
    )
    assert json.loads(reply["choices"][0]["message"]["content"])["city"] in city["enum"]


def test_a_request_that_cannot_be_sampled_is_an_error_and_the_server_goes_on(server):
    impossible = {
        "allowed_token_ids": [2],
        "min_tokens": 2,
        "logprobs": 1,
        "logprob_token_ids": [5],
    }
    neighbour = {"temperature": 0, "logprobs": 1, "max_tokens": 30}
    with ThreadPoolExecutor(1) as pool:
        beside = pool.submit(complete, server, **neighbour)
        with pytest.raises(RuntimeError, match="answered 500"):
            complete(server, **impossible)
    assert beside.result()[0]["text"] == complete(server, **neighbour)[0]["text"]
