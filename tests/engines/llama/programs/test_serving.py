"""Drafts, busy slots, llama-cli and the build."""

import json
import math
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import jsonschema
import pytest
from comparing import OPEN, STOCK_LINE, STORY, ask_both, mixed_fields
from llama_server import JSON_TASKS, chat_prompt, llama_server

BUILD = Path(__file__).parents[4] / "tools/build-llama.sh"


def drafting(model, how):
    """The model drafts for itself."""
    options = ["--spec-type", "draft-simple", "--model-draft", model, "--spec-draft-sampling", how]
    return [*options, "--spec-draft-n-max", 3, "--threads-draft", 1, "-c", 256, "--parallel", 1]


def test_greedy_drafts_are_stocks(start, model):
    with start(*drafting(model, "greedy"), "--spec-draft-p-min", 0.3) as servers:
        fields = {"n_predict": 24, "temperature": 0, "repeat_penalty": 1.5, "n_probs": 2}
        stock, ours = ask_both(servers, STORY, **fields)
    assert ours["content"] == stock["content"]
    for count in ("draft_n", "draft_n_accepted"):
        assert ours["timings"][count] == stock["timings"][count]
    assert 0 < ours["timings"]["draft_n_accepted"] < ours["timings"]["draft_n"]
    expected, actual = (
        [step["logprob"] for step in each["completion_probabilities"]] for each in (stock, ours)
    )
    assert actual == pytest.approx(expected, abs=2e-3)


def test_sampled_drafts_keep_the_targets_distribution(prefix, model):
    """The draft knows nothing of the request's bias, grammar or top-k, so many are rejected."""
    with llama_server(prefix, model, *drafting(model, "probabilistic"), tokpick=True) as server:
        fields = {"n_predict": 20, "cache_prompt": False}
        first, again, other = (server.complete(OPEN, seed=seed, **fields) for seed in (1, 1, 2))
        assert first["content"] == again["content"] != other["content"]
        assert first["timings"]["draft_n_accepted"] > 0

        (comma,) = server.post("/tokenize", content=",")["tokens"]
        banned = {"logit_bias": [[comma, False]], "return_tokens": True}
        narrow = server.complete("1, 2, 3,", seed=1, **banned, **fields)
        assert comma not in narrow["tokens"]
        assert narrow["timings"]["draft_n_accepted"] < narrow["timings"]["draft_n"]

        question, schema = JSON_TASKS[2]
        answer = server.complete(chat_prompt(question), json_schema=schema, seed=1)
        jsonschema.validate(json.loads(answer["content"]), schema)
        assert answer["timings"]["draft_n_accepted"] > 0
        assert STOCK_LINE not in server.log()


def test_a_draft_model_that_gives_nan_only_costs_its_drafts(prefix, model, servers, tmp_path):
    broken = shutil.copy(model, tmp_path / "broken.gguf")
    tensors = gguf.GGUFReader(broken, "r+").tensors
    next(each for each in tensors if each.name == "output_norm.weight").data[:] = math.nan
    fields = {"n_predict": 8, "temperature": 0, "cache_prompt": False}
    expected = servers[0].complete(STORY, **fields)["content"]
    for how in ("greedy", "probabilistic"):
        with llama_server(prefix, model, *drafting(broken, how), tokpick=True) as server:
            assert server.complete(STORY, **fields)["content"] == expected
            assert server.complete(OPEN, n_predict=8, ignore_eos=True)["tokens_predicted"] == 8


def mixed_request(seed):
    prompt = ["Once", "1, 2,", "def"][seed % 3]
    return mixed_fields(seed) | {"prompt": prompt, "n_predict": 1 + seed % 4}


def resident_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024


def test_500_mixed_requests_on_four_slots(prefix, model):
    options = ["--parallel", 4, "--ctx-size", 1024]
    with (
        llama_server(prefix, model, *options, tokpick=True) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        memory = []
        for first in range(0, 500, 50):
            requests = [mixed_request(seed) for seed in range(first, first + 50)]
            answers = pool.map(lambda request: server.call("/completion", request), requests)
            for request, (status, text) in zip(requests, answers, strict=True):
                assert status == 200, (request, text)
                assert '"stop":true' in text, (request, text)
            memory.append(resident_megabytes(server))
        assert 0 < server.log().count(STOCK_LINE) < 150
        assert "ending the sequence" not in server.log()
    # The heap wanders by a few MB. Leaking each request's sampler adds about 40 between these.
    assert min(memory[-3:]) < max(memory[2:5]) + 5, memory


def test_the_cli_samples_with_tokpick(prefix, model):
    said = []

    def answer(tokpick, *options, head="1"):
        command = [prefix / "bin/llama-cli", "-m", model, "-t", "1", "-c", "256", "-n", "16"]
        command += ["-p", "Name a colour.", "--single-turn", "--simple-io", "--no-show-timings"]
        done = subprocess.run(
            [*command, "--offline", *options],
            env=os.environ | {"TOKPICK": tokpick, "TOKPICK_HEAD": head},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        )
        said.append(done.stderr)
        return done.stdout.split("Name a colour.")[1]

    assert answer("1", "--temp", "0") == answer("0", "--temp", "0")
    hot = ["--temp", "3", "--min-p", "0", "--seed", "1"]
    assert answer("1", *hot) == answer("1", *hot) != answer("0", *hot)
    assert answer("1", *hot, "--no-repack", head="0") == answer("1", *hot, "--no-repack")
    assert ("the head is on" in said[-2], "the head is on" in said[-1]) == (False, True)
    answer("1", "--mirostat", "1")
    assert (": on" in said[0], STOCK_LINE in said[0], STOCK_LINE in said[-1]) == (True, False, True)


def test_a_source_that_does_not_fit_is_refused_and_left_alone(prefix, tmp_path):
    pinned, source = prefix / "llama-cpp-python/vendor/llama.cpp", tmp_path / "source"

    def build():
        result = subprocess.run([BUILD, tmp_path / "out", source], capture_output=True, text=True)
        assert result.returncode != 0
        return " ".join(result.stderr.split())

    assert "is no checkout of llama.cpp" in build()
    for path in ("CMakeLists.txt", "include/llama.h", "common/sampling.cpp"):
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(pinned / path, source / path)
    assert "does not fit this llama.cpp: it has no tools/server/server-context.cpp" in build()

    sampling = source / "common/sampling.cpp"
    sampling.write_text(changed := sampling.read_text().replace("set_logits", "load_row"))
    assert "common/sampling.cpp lacks `gsmpl->set_logits(`" in build()
    assert sampling.read_text() == changed
