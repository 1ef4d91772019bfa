"""What the binding does with arguments that are left out, and with those that cannot act."""

import contextlib
import json
import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tokpick
import torch

FLAT = np.zeros(1 << 16, np.float32)
THREE = np.log([0.5, 0.3, 0.2])


def after(change, sampler):
    change(sampler)
    return sampler.sample(FLAT)


UNSEEDED = tokpick.Sampler(len(FLAT), temperature=1)
FROM_UNSEEDED = tokpick.default_rng().sampler(len(FLAT), temperature=1)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: tokpick.sample(FLAT, temperature=1),
        lambda: tokpick.sample(FLAT, temperature=1, seed=None, position=0),
        lambda: tokpick.sample(FLAT, temperature=1, seed=-1),
        lambda: tokpick.sample(FLAT, temperature=0, stages=["top_k"]),
        lambda: tokpick.default_rng().sample(FLAT, temperature=1),
        lambda: tokpick.default_rng(np.int64(-1)).sample(FLAT, temperature=1),
        lambda: tokpick.Sampler(len(FLAT), temperature=1).sample(FLAT),
        lambda: tokpick.step_batch([FLAT], [{"temperature": 1}]).tokens[0],
        lambda: after(tokpick.Sampler.reset, UNSEEDED),
        lambda: after(tokpick.Sampler.reset, UNSEEDED.clone()),
        lambda: after(tokpick.Sampler.reset, FROM_UNSEEDED),
        lambda: after(tokpick.Sampler.reseed, tokpick.Sampler(len(FLAT), temperature=1, seed=1)),
        lambda: after(lambda sampler: sampler.update(seed=None), UNSEEDED),
    ],
)
def test_no_seed_means_fresh_noise(draw):
    assert len({draw() for _ in range(4)}) > 1


def test_a_seed_repeats_after_a_reset():
    rng = pickle.loads(pickle.dumps(tokpick.default_rng(3)))
    for sampler in (rng.sampler(len(FLAT), top_p=1), tokpick.Sampler(len(FLAT), top_p=1, seed=-2)):
        assert len({after(tokpick.Sampler.reset, sampler) for _ in range(4)}) == 1
    assert sampler.sample(FLAT) == tokpick.sample(FLAT, top_p=1, seed=2**64 - 2, position=0)


def test_one_seed_favours_no_token_across_prompts():
    random, tokens = np.random.default_rng(0), set()
    common = random.normal(0, 1, 3000)
    for prompt in random.integers(3000, size=(200, 8)):
        sampler = tokpick.Sampler(3000, temperature=1, seed=42)
        sampler.prompt(prompt)
        tokens.add(sampler.sample(common + random.normal(0, 0.1, 3000)))
    assert len(tokens) > 160


def test_neighbouring_seeds_share_no_row():
    drawn = [tokpick.sample([FLAT] * 4, temperature=1, seed=seed, position=0) for seed in (0, 1)]
    assert len(set(np.ravel(drawn))) == 8


def read_case(line):
    def read(name, text):
        if name in ("stages", "end_tokens", "probs"):
            return [read(None, each) for each in text.split(",")]
        return json.loads(text) if text[0].isdigit() else text

    return {name: read(name, text) for name, text in (word.split("=") for word in line.split())}


CASES = (Path(__file__).parents[2] / "golden/settings.txt").read_text().splitlines()


@pytest.mark.parametrize("line", [line for line in CASES if line and line[0] != "#"])
def test_settings_mean_what_they_do_everywhere(line):
    params, row = read_case(line), [2, 1, 0]
    probs, needs, refused = (params.pop(name, None) for name in ("probs", "needs", "refused"))

    def refusal(words):
        return pytest.raises(tokpick.Error, match=words) if words else contextlib.nullcontext()

    updated = tokpick.Sampler(3)
    for make in (lambda: tokpick.Sampler(3, **params), lambda: updated.update(**params) or updated):
        with refusal(refused):
            assert make().filter(row) == pytest.approx(probs, abs=1e-6)
    for at in (None, 0):
        words = refused or (None if needs == "position" and at == 0 else needs)
        with refusal(words):
            token = tokpick.sample(row, position=at, **params)
            assert probs[token] > 0
        for settings, shared in ((None, params), ([params], {})):
            with refusal(words):
                batch = tokpick.step_batch(
                    [row], settings, positions=at, top_n=0, scores="processed", **shared
                )
                assert np.exp(batch.logprobs[0]) == pytest.approx(probs[batch.tokens[0]], abs=1e-5)


def test_a_generator_refuses_what_cannot_act():
    rng = tokpick.default_rng()
    with pytest.raises(TypeError, match="makes the seeds"):
        rng.sample(THREE, seed=7)
    with pytest.raises(tokpick.Error, match="min_tokens needs a position"):
        rng.sample(THREE, min_tokens=2, end_tokens=[0])
    with pytest.raises(tokpick.Error, match=r"mirostat_tau.*sampler"):
        rng.sample(THREE, mirostat_tau=3)


def test_a_filter_with_no_temperature_samples():
    greedy = tokpick.Sampler(3, temperature=0)
    greedy.update(top_k=2)
    rows = [THREE] * 100
    for tokens in (
        tokpick.default_rng(1).sample(rows, top_p=0.75),
        tokpick.step_batch(rows, top_k=np.full(100, 2)).tokens,
        tokpick.step_batch(rows, [{"min_p": 0.5}] * 100).tokens,
    ):
        assert set(tokens) == {0, 1}
    assert set(tokpick.step_batch(rows, [{"top_k": 2}] * 100, temperature=0).tokens) == {0}
    assert set(tokpick.step_batch(rows, [{"top_k": 2}] + [{}] * 99).tokens[1:]) == {0}
    assert greedy.filter(THREE).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "probability"),
    [
        *((params, 0.3) for params in ({}, {"top_p": 1.0}, {"bias": {}}, {"order": "llama.cpp"})),
        *(({"seed": seed}, 0.3) for seed in (1, None)),
        ({"grammar": lambda ids: ids > 0}, 0.6),
        ({"mask": [False, True, True]}, 0.6),
    ],
)
def test_logprobs_are_never_greedy_by_accident(arguments, probability):
    logprob = tokpick.logprobs(THREE, 1, **arguments).logprob
    assert logprob == pytest.approx(math.log(probability), abs=1e-5)


def test_a_constraint_never_fails_open():
    with pytest.raises(tokpick.Error) as caught:
        tokpick.sample(THREE, allowed_ids=[])
    assert caught.value.status == tokpick.Status.NO_CANDIDATE
    assert tokpick.sample(THREE, allowed_ids=None) == 0
    row = np.random.default_rng(1).normal(size=3200)
    for k in (1, 5, 40, 100, 3200):
        with pytest.raises(tokpick.Error, match="token ids"):
            tokpick.sample(row, mask=tokpick.top_k(row, k)[0])


def test_a_failed_row_raises_and_no_sampler_accepts():
    samplers = [tokpick.Sampler(2), tokpick.Sampler(2)]
    with pytest.raises(tokpick.Error, match=r"row 1: .*NaN") as caught:
        tokpick.step_batch([[0, 1], [0, math.nan]], samplers, accept=True)
    assert caught.value.status == tokpick.Status.NAN_LOGIT
    assert [sampler.position for sampler in samplers] == [0, 0]


def test_float64_gives_one_answer_in_every_call():
    probs = tokpick.filter([-30.1, -30.6, -33.1, -34.1, -10000], temperature=1, top_n_sigma=1)
    np.testing.assert_allclose(probs, [0.622459, 0.377541, 0, 0, 0], atol=1e-6)
    batch = tokpick.step_batch([[1000.00001, 1000.00002]], scores="raw_logits", top_n=0)
    assert (batch.tokens[0], batch.logprobs[0]) == (1, pytest.approx(1000))

    rows = [[0.1, 5.1, 0.2, 0.3], [1e9, 0.1, 0.7, 0.2]]
    sampler = tokpick.Sampler(4, bad_words=[[1, 0]])
    batch = tokpick.step_batch(rows, [sampler] * 2, follows=[0, 1], draft=[1, -1])
    assert batch.tokens.tolist() == sampler.verify(rows, [1]) == [1, 2]


def test_leading_axes_are_kept():
    logits = torch.randn(2, 8, 1026)
    best = logits.argmax(-1).tolist()
    assert tokpick.sample(logits).tolist() == tokpick.argmax(logits).tolist() == best
    assert tokpick.default_rng().sample(logits, mask=logits > 0).tolist() == best
    assert tokpick.step_batch(logits, top_n=1).top_ids[..., 0].tolist() == best
    assert tokpick.top_k(logits, 3)[0].shape == (2, 8, 3)
    assert tokpick.filter(logits).shape == logits.shape


@pytest.mark.parametrize(
    "call",
    ["sample(row, top_p=0.9)", "step_batch([row] * 4, grammar=lambda ids: ids > 0, threads=2)"],
)
def test_python_exits_while_a_daemon_thread_samples(call):
    script = f"""import numpy, threading, time, tokpick
row = numpy.zeros(50_000, "f4")
def work():
    while True:
        tokpick.{call}
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)"""
    assert [subprocess.run([sys.executable, "-c", script]).returncode for _ in range(3)] == [0] * 3
