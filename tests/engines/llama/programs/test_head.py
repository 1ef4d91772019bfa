"""A server gives the same tokens and probabilities with the head and without."""

import contextlib
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from comparing import OPEN, STORY, mixed_fields
from llama_server import llama_server
from tiny_models import write_lora, write_model

SCALE = float(os.environ.get("TOKPICK_TEST_SCALE", "1"))
PROMPTS = [OPEN, STORY, "def merge(left, right):", "1, 2, 3,"]
EXACT = {"return_tokens": True, "cache_prompt": False, "seed": 1}
# Probabilities show a logit's last bits, which tokens seldom do.
BITS = {"n_probs": 4, "post_sampling_probs": True}
LONG = {"n_predict": 40, "ignore_eos": True}


@contextlib.contextmanager
def without_and_with(prefix, model, *options, threads=1):
    def start(head):
        return llama_server(prefix, model, *options, tokpick=True, head=head, threads=threads)

    with start(False) as plain, start(True) as ours:
        yield plain, ours
        assert "the head is off: TOKPICK_HEAD=0" in plain.log()
        assert head_steps(plain) == 0
        assert "outside its bounds" not in ours.log()


def head_steps(server):
    return server.log().count("the head computed")


def outputs(server, request):
    status, text = server.call("/completion", EXACT | request)
    assert status == 200, (request, text)
    results = json.loads(text)
    results = results if isinstance(results, list) else [results]
    return [(each["tokens"], each.get("completion_probabilities")) for each in results]


def assert_same(servers, requests, clients=1):
    """Returns how many tokens were compared, and the share of them that the head served."""
    before, answers = head_steps(servers[1]), []
    for server in servers:
        with ThreadPoolExecutor(clients) as pool:
            answers.append(list(pool.map(outputs, [server] * len(requests), requests)))
    for request, expected, actual in zip(requests, *answers, strict=True):
        assert actual == expected, request
    time.sleep(0.1)  # the log has a thread of its own
    count = sum(len(tokens) for answer in answers[0] for tokens, _ in answer)
    print(f"{count} tokens, {head_steps(servers[1]) - before} through the head")
    return count, (head_steps(servers[1]) - before) / count


def mixed_requests(count, length):
    """A sampler on the backend reads the logits within the graph."""
    return [
        mixed_fields(seed)
        | {"prompt": PROMPTS[seed % 4], "seed": seed, "n_predict": length, "stream": False}
        | {"backend_sampling": seed % 16 == 5}
        for seed in range(round(count * SCALE))
    ]


def batches(length):
    """The prompts of one request are decoded together, so both servers get the same batches."""
    return [
        LONG | BITS | {"prompt": PROMPTS[:size], "n_predict": length, "seed": seed}
        for seed in range(max(1, round(SCALE)))
        for size in (1, 2, 3, 4)
    ]


def test_a_real_model_on_busy_slots(prefix, model):
    """With one token to a graph, a logit's bits do not depend on the requests' timing."""
    options = ["--parallel", 3, "--ctx-size", 768, "--ubatch-size", 1, "--no-repack"]
    with without_and_with(prefix, model, *options) as servers:
        assert re.search(r"the head is on, and took [\d.]+ MB and [\d.]+ s\n", servers[1].log())
        usual = [LONG | {"prompt": PROMPTS[n % 4], "seed": n} for n in range(round(4 * SCALE))]
        assert assert_same(servers, usual, clients=2)[1] > 0.9
        assert assert_same(servers, mixed_requests(16, 24), clients=3)[1] > 0.1


def test_a_real_model_with_drafts_and_batches(prefix, model):
    options = ["--spec-type", "ngram-simple", "--parallel", 4, "--no-repack"]
    options += ["--spec-ngram-simple-size-n", 1, "--spec-ngram-simple-size-m", 1]
    with without_and_with(prefix, model, *options, "--ctx-size", 1024) as servers:
        drafted = LONG | {"prompt": STORY, "n_predict": round(32 * SCALE)}
        assert assert_same(servers, [drafted])[1] > 0.5
        assert assert_same(servers, batches(12))[1] > 0.1
        assert servers[1].complete(STORY, n_predict=12, seed=1)["timings"]["draft_n"] > 0


@pytest.mark.parametrize(
    ("architecture", "kind", "shape", "threads"),
    [
        ("gemma2", "Q8_0", {}, 1),
        ("gemma2", "Q6_K", {"vocab": 32003}, 1),
        ("granite", "Q5_1", {}, 1),
        ("phi2", "BF16", {"vocab": 32001}, 1),
        ("llama", "F16", {}, 2),
        ("llama", "Q4_K", {"vocab": 64000, "parts": 2}, 1),  # which is repacked on most CPUs
    ],
)
def test_every_kind_of_projection(prefix, tmp_path, architecture, kind, shape, threads):
    tiny = write_model(prefix, tmp_path, architecture, kind, **shape)
    options = ["--parallel", 4, "--ctx-size", 1024, "--context-shift"]
    options += [] if "parts" in shape else ["--no-repack"]
    with without_and_with(prefix, tiny, *options, threads=threads) as servers:
        if "amx_int8" in Path("/proc/cpuinfo").read_text() and "parts" in shape:
            pytest.skip("AMX packs weights in a way of its own")
        shifting = LONG | {"prompt": OPEN, "n_predict": round(600 * SCALE), "temperature": 1.5}
        count, share = assert_same(servers, [shifting, *batches(40), *mixed_requests(32, 40)])
        assert count > 2000 * SCALE and share > 0.25
        assert "context shift" in servers[1].log()


def test_a_lora_on_the_projection_is_computed_in_full(prefix, tmp_path):
    tiny, lora = write_model(prefix, tmp_path, "llama", "F32"), write_lora(tmp_path / "lora.gguf")
    request = LONG | BITS | {"prompt": OPEN}
    with without_and_with(prefix, tiny, "--lora-scaled", f"{lora}:0", "-c", 256) as servers:
        adapted = request | {"lora": [{"id": 0, "scale": 1}]}
        assert assert_same(servers, [adapted])[1] == 0
        assert assert_same(servers, [request])[1] > 0.9
        assert outputs(servers[1], adapted) != outputs(servers[1], request)
        assert (
            assert_same(servers, [request | {"n_probs": 2, "post_sampling_probs": False}])[1] < 0.1
        )


def test_a_head_that_cannot_pay_is_off(prefix, tmp_path):
    with without_and_with(prefix, write_model(prefix, tmp_path, "llama", "Q2_K")) as servers:
        assert assert_same(servers, [LONG | {"prompt": OPEN}])[1] == 0
        assert "the head is off: the projection is too small" in servers[1].log()


def test_a_server_that_has_slept_has_a_head_again(prefix, tmp_path):
    tiny = write_model(prefix, tmp_path, "granite", "F16")
    with without_and_with(prefix, tiny, "--sleep-idle-seconds", 1, "-c", 256) as servers:
        while "entering sleeping state" not in servers[1].log():
            time.sleep(0.1)
        assert assert_same(servers, [LONG | BITS | {"prompt": OPEN}])[1] > 0.9
        assert servers[1].log().count("the head is on") == 2
