"""Drafts follow their target's settings and noise, and change no text."""

import json
import math
import shutil

import gguf
import jsonschema
import pytest
from comparing import OPEN, STOCK_LINE, STORY, ask_both, build_head
from llama_server import JSON_TASKS, chat_prompt, llama_server
from tiny_models import write_eagle, write_model

REQUESTS = [
    {"seed": 1},
    {"seed": 2, "temperature": 1.5, "top_k": 8, "presence_penalty": 1},
    {"seed": 3, "temperature": 0, "frequency_penalty": 1},
]


def run(server):
    """The tokens of REQUESTS, and the share of the drafted ones that passed."""
    fields = {"n_predict": 60, "ignore_eos": True, "return_tokens": True, "cache_prompt": False}
    answers = [server.complete(OPEN, **fields | request) for request in REQUESTS]
    passed, drafted = (
        sum(each["timings"].get(name, 0) for each in answers)
        for name in ("draft_n_accepted", "draft_n")
    )
    return [each["tokens"] for each in answers], passed / max(drafted, 1)


@pytest.mark.parametrize("kind", ["draft-simple", "draft-mtp", "draft-eagle3"])
def test_more_drafts_pass_and_the_text_is_that_of_no_draft(prefix, tmp_path, kind):
    """Without a head, as on a GPU, MTP and EAGLE leave only their ten best logits."""
    tiny = write_model(prefix, tmp_path, "qwen35" if "mtp" in kind else "llama", "F32", mixing=1e-3)
    drafts = {"draft-simple": tiny, "draft-eagle3": write_eagle(tmp_path / "eagle.gguf")}
    plain = ["-c", 256, "--parallel", 1]
    options = [*plain, "--spec-type", kind, "--threads-draft", 1]
    options += ["--model-draft", drafts[kind]] if kind in drafts else []
    with llama_server(prefix, tiny, *plain, tokpick=True, head=False) as server:
        expected, _ = run(server)
    with llama_server(prefix, tiny, *options, tokpick=False) as server:
        _, stock_share = run(server)
    for head in (False, True):
        with llama_server(prefix, tiny, *options, tokpick=True, head=head) as server:
            if head:
                build_head(server, "the draft's")
            tokens, share = run(server)
        print(share, stock_share)
        assert tokens == expected
        assert share > 0.8 > 0.6 > stock_share


def drafting(model, how):
    """The model drafts for itself."""
    options = ["--spec-type", "draft-simple", "--model-draft", model, "--spec-draft-sampling", how]
    return [*options, "--spec-draft-n-max", 3, "--threads-draft", 1, "-c", 256, "--parallel", 1]


def test_greedy_drafts_are_stocks(start, model):
    with start(*drafting(model, "greedy"), "--spec-draft-p-min", 0.3) as servers:
        fields = {"n_predict": 24, "temperature": 0, "n_probs": 2}
        stock, ours = ask_both(servers, STORY, **fields)
    assert ours["content"] == stock["content"]
    for count in ("draft_n", "draft_n_accepted"):
        assert ours["timings"][count] == stock["timings"][count]
    assert ours["timings"]["draft_n_accepted"] > 0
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
