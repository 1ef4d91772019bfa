"""A server gives the same tokens and probabilities with the head and without.

The head's policy is the real one, which follows the clock. So these tests count only on what it
promises: that the first batches of each size go to the head, once that size's bits are known.
"""

import contextlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from comparing import OPEN, STORY, build_head, logged, mixed_fields, verdicts
from llama_server import llama_server
from tiny_models import write_lora, write_model

SCALE = float(os.environ.get("TOKPICK_TEST_SCALE", "1"))
PROMPTS = [OPEN, STORY, "def merge(left, right):", "1, 2, 3,", "灯台の光が", "एक बार की बात है"]
EXACT = {"return_tokens": True, "cache_prompt": False, "seed": 1}
# Probabilities show a logit's last bits, which tokens seldom do.
BITS = {"n_probs": 4, "post_sampling_probs": True}
HAS_AMX = "amx_int8" in Path("/proc/cpuinfo").read_text()
LONG = {"n_predict": 40, "ignore_eos": True}


@contextlib.contextmanager
def without_and_with(prefix, model, *options, threads=1):
    def start(head):
        return llama_server(prefix, model, *options, tokpick=True, head=head, threads=threads)

    with start(False) as plain, start(True) as ours:
        build_head(ours)
        yield plain, ours
        assert "the head is off: TOKPICK_HEAD=0" in plain.log()
        assert not verdicts(plain)
        assert verdicts(ours)["stale"] == 0
        assert "cannot reproduce" not in ours.log()


def outputs(server, request):
    status, text = server.call("/completion", EXACT | request)
    assert status == 200, (request, text)
    results = json.loads(text)
    results = results if isinstance(results, list) else [results]
    return [(each["tokens"], each.get("completion_probabilities")) for each in results]


def assert_same(servers, requests, clients=1):
    """Returns the verdicts on these requests' steps."""
    before, start, answers = verdicts(servers[1]), len(servers[1].log()), []
    for server in servers:
        with ThreadPoolExecutor(clients) as pool:
            answers.append(list(pool.map(outputs, [server] * len(requests), requests)))
    for request, expected, actual in zip(requests, *answers, strict=True):
        assert actual == expected, request
    logged(servers[1], "stop processing", start, times=sum(map(len, answers[1])))
    print(steps := verdicts(servers[1]) - before)
    return steps


def mixed_requests(count, length):
    """A sampler on the backend reads the logits within the graph."""
    return [
        mixed_fields(seed)
        | {"prompt": PROMPTS[seed % 6], "seed": seed, "n_predict": length, "stream": False}
        | {"backend_sampling": seed % 16 == 5}
        for seed in range(round(count * SCALE))
    ]


def assert_batches_are_served(servers, sizes, length):
    """The prompts of one request are decoded together, so both servers get the same batches."""
    for size in sizes:
        prompts = [f"{number}. {PROMPTS[number % 4][:9]}" for number in range(size)]
        request = LONG | BITS | {"prompt": prompts, "n_predict": round(length * SCALE)}
        assert assert_same(servers, [request])["served"] >= size


def test_a_real_model_on_busy_slots(prefix, model):
    """With one token to a graph, a logit's bits do not depend on the requests' timing."""
    options = ["--parallel", 3, "--ctx-size", 768, "--batch-size", 3, "--ubatch-size", 1]
    with without_and_with(prefix, model, *options) as servers:
        usual = [LONG | {"prompt": PROMPTS[-n], "seed": n} for n in range(round(3 * SCALE))]
        assert assert_same(servers, usual, clients=3)["served"] > 0
        assert_same(servers, mixed_requests(9, 16), clients=3)


def test_a_real_model_with_drafts_and_batches(prefix, model):
    options = ["--spec-type", "ngram-simple", "--parallel", 5, "--ctx-size", 1280]
    options += ["--spec-ngram-simple-size-n", 1, "--spec-ngram-simple-size-m", 3]
    with without_and_with(prefix, model, *options) as servers:
        drafted = LONG | {"prompt": STORY, "n_predict": round(32 * SCALE)}
        assert assert_same(servers, [drafted])["served"] > 0
        assert_batches_are_served(servers, [5], 8)
        assert servers[1].complete(STORY, n_predict=12, seed=1)["timings"]["draft_n"] > 0


@pytest.mark.parametrize(
    ("architecture", "kind", "shape", "threads"),
    [
        ("gemma2", "Q8_0", {"vocab": 32002}, 1),
        ("gemma2", "Q6_K", {"vocab": 32003}, 1),
        ("granite", "Q5_1", {}, 1),
        ("phi2", "BF16", {"vocab": 32001}, 1),
        ("llama", "F16", {"vocab": 32012}, 2),
        ("llama", "Q4_K", {"parts": 2}, 1),  # these two are repacked on most CPUs
        ("qwen3moe", "Q4_0", {"vocab": 32008}, 1),
        ("qwen35", "Q6_K", {"vocab": 32012}, 1),
    ],
)
def test_every_kind_of_projection(
    prefix, tmp_path, architecture, kind, shape, threads, monkeypatch
):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # the cores may all be busy
    tiny = write_model(prefix, tmp_path, architecture, kind, **shape)
    options = ["--parallel", 19, "--ctx-size", 19 * 256, "--context-shift"]
    if HAS_AMX:
        options.append("--no-repack")  # AMX packs weights in a way of its own
    with without_and_with(prefix, tiny, *options, threads=threads) as servers:
        assert_batches_are_served(servers, [2, 3, 4, 7, 8, 19], 8)
        shifting = LONG | {"prompt": OPEN, "n_predict": round(300 * SCALE), "temperature": 1.5}
        steps = assert_same(servers, [shifting, *mixed_requests(24, 24)])
        assert steps["served"] > 0 and steps["needs_all"] > 0


def test_a_request_for_every_logit_leaves_the_head_to_the_others(prefix, tmp_path):
    """The first request is still running when the others have ended. It joins their batches, but
    F32's bits for three rows and for four differ too little to change these tokens."""
    tiny = write_model(prefix, tmp_path, "llama", "F32", mixing=0)
    with without_and_with(prefix, tiny, "--parallel", 4, "-c", 1024, "--context-shift") as servers:
        request = LONG | {"prompt": PROMPTS[:3]}
        expected, start = outputs(servers[0], request), len(servers[1].log())
        before = verdicts(servers[1])
        endless = {"prompt": OPEN, "n_predict": 10**6, "ignore_eos": True, "n_probs": 2}
        with contextlib.closing(servers[1].send("/completion", endless | {"stream": True})) as link:
            stream = link.getresponse()
            stream.readline()
            assert outputs(servers[1], request) == expected
        logged(servers[1], "stop processing", start, times=4)
        steps = verdicts(servers[1]) - before
        assert steps["served"] >= 3 and steps["needs_all"] >= 40


def test_a_lora_on_the_projection_is_computed_in_full(prefix, tmp_path):
    tiny, lora = write_model(prefix, tmp_path, "llama", "F32"), write_lora(tmp_path / "lora.gguf")
    request = LONG | BITS | {"prompt": OPEN}
    with without_and_with(prefix, tiny, "--lora-scaled", f"{lora}:0", "-c", 256) as servers:
        adapted = request | {"lora": [{"id": 0, "scale": 1}]}
        assert not assert_same(servers, [adapted])
        assert "has a LoRA" in servers[1].log()
        assert assert_same(servers, [request])["served"] > 0
        raw = request | {"n_probs": 2, "post_sampling_probs": False}
        assert assert_same(servers, [raw]) == {"needs_all": 40}
        assert outputs(servers[1], adapted) != outputs(servers[1], request)


def test_a_file_that_is_cut_short_before_the_build_gives_no_sketch(prefix, tmp_path):
    """Repacked weights are read back from the file, as Q4_0 is unless AMX has packed it."""
    tiny = write_model(prefix, tmp_path, "llama", "Q4_0")
    with llama_server(prefix, tiny, "--load-mode", "none", "-c", 256, tokpick=True) as server:
        expected = outputs(server, request := LONG | {"prompt": OPEN, "n_predict": 20})
        os.truncate(tiny, tiny.stat().st_size * 3 // 4)
        assert all(outputs(server, request) == expected for _ in range(30))
        logged(server, "it is off" if HAS_AMX else "weights cannot be read back")


def test_a_server_starts_and_wakes_with_nothing_built(prefix, tmp_path):
    tiny = write_model(prefix, tmp_path, "granite", "F16")
    options = ["--sleep-idle-seconds", 1, "--batch-size", 2, "--parallel", 1, "-c", 256]
    with llama_server(prefix, tiny, *options, tokpick=True) as server:
        for _ in range(2):
            start = len(server.log())
            server.complete(OPEN, n_predict=8, ignore_eos=True)
            assert "served 0 of" in logged(server, "stop processing", start)
            build_head(server)
            logged(server, "in all, a head served", start)
            logged(server, "entering sleeping state", start)


def test_a_build_that_can_offload_has_a_head_where_there_is_no_gpu(prefix, tmp_path, monkeypatch):
    """As one with GGML_RPC does."""
    source = "_Bool llama_supports_gpu_offload(void) { return 1; }"
    shim = tmp_path / "offload.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", shim], input=source, text=True, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(shim))
    tiny = write_model(prefix, tmp_path, "llama", "Q8_0")
    with llama_server(prefix, tiny, "-c", 256, tokpick=True) as server:
        build_head(server)
