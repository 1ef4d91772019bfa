"""Asks the stock server and tokpick's the same thing."""

import random
import re
import time
from collections import Counter

import pytest

STORY = "The keeper lit the lamp. The keeper lit the stove. At dusk the keeper lit the"
OPEN = "My favourite thing to do is"
STOCK_LINE = "tokpick: the stock chain samples this request"


def logged(server, text, after=0, times=1):
    """The log from `after` on, once it has `text` so many times. It has a thread of its own."""
    deadline = time.monotonic() + 60
    while (log := server.log()[after:]).count(text) < times:
        assert time.monotonic() < deadline, log
        time.sleep(0.01)
    return log


def complete_and_count(server, prompt, **fields):
    """The answer, and how many lines of the log gave the request to the stock chain."""
    before = len(server.log())
    result = server.complete(prompt, **fields)
    return result, logged(server, "stop processing", before).count(STOCK_LINE)


def verdicts(server, whose="the"):
    """The head's steps so far, by its latest line in the log."""
    log = server.log()
    lines = re.findall(rf"{whose} head has (served \d+) of \d+ steps([^;\n]*)", log)
    counts = re.findall(r"(\w+) (\d+)", "".join(lines[-1]) if lines else "")
    return Counter({verdict: int(count) for verdict, count in counts})


def build_head(server, whose="the"):
    """Generates until the head serves. However slow it proves, the policy gives it a first turn."""
    for seed in range(200):
        complete_and_count(server, OPEN, n_predict=24, ignore_eos=True, seed=seed)
        if verdicts(server, whose)["served"]:
            return
    pytest.fail(server.log()[-2000:])


def ask_both(servers, prompt, on_stock=False, **fields):
    stock, ours = servers
    fields = {"seed": 1, "cache_prompt": False} | fields
    answer, lines = complete_and_count(ours, prompt, **fields)
    assert lines == on_stock
    return stock.complete(prompt, **fields), answer


def distribution(answer, step=0):
    return {
        each["id"]: each["prob"] for each in answer["completion_probabilities"][step]["top_probs"]
    }


def assert_same_distribution(expected, actual, case=None):
    """llama.cpp sums a whole row in float32, which is good to about 1e-3."""
    assert actual == pytest.approx(expected, rel=2e-3, abs=1e-7), case


def mixed_fields(seed):
    rng = random.Random(seed)
    choices = {
        "temperature": [0, 0.7, 1.5, -1],
        "top_k": [0, 1, 100],
        "top_p": [0, 0.5, 1.5],
        "min_p": [0, 0.3],
        "typical_p": [0.5],
        "top_n_sigma": [1],
        "xtc_probability": [0.5],
        "dynatemp_range": [0.5],
        "repeat_penalty": [1.3],
        "dry_multiplier": [0.8],
        "mirostat": [1, 2],
        "adaptive_target": [0.3],
        "samplers": ["tmk", "edkypmxta", "kte"],
        "n_probs": [1, 20],
        "post_sampling_probs": [True],
        "logit_bias": [[[" the", False], [" a", 3]]],
        "grammar": ['root ::= [a-z ]+ "."', 'root ::= "yes" | "no"'],
        "seed": [seed],
        "stream": [True],
    }
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.25}
