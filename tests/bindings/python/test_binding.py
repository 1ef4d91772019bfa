"""The Python package: that each call reaches the library, with the right arguments."""

import copy
import json
import math
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tokpick
import torch

ROW = np.random.default_rng(0).normal(0, 2.5, 3000).astype(np.float32)
HALVES = np.log([0.5, 0.25, 0.15, 0.1])
GOLDEN = Path(__file__).resolve().parents[2] / "golden/vectors.txt"


def draws(logits, **params):
    return [
        tokpick.sample(logits, position=p, seed=0, temperature=1.5, **params) for p in range(30)
    ]


def test_every_container_gives_the_same_tokens():
    exact = torch.tensor(ROW).bfloat16().half().float()
    array = exact.numpy()
    forms = [
        exact,
        exact.bfloat16(),
        exact.half(),
        exact.double(),
        exact.clone().requires_grad_(),
        array.tolist(),
        array.astype(">f4"),
        array.astype(np.float16),
        np.repeat(array, 2)[::2],
        array[::-1].copy()[::-1],
    ]
    for form in forms:
        assert draws(form) == draws(array)
    assert tokpick.sample([1, 5, 3]) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tensors_are_not_copied(dtype):
    last_position = torch.zeros(4, 3, 100_000, dtype=dtype)[:, -1, :]
    tracemalloc.start()
    tokpick.sample(last_position)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000


def test_top_p_filter_loses_nothing_near_1000():
    probs = tokpick.top_p_filter([1000.0002, 1000.0001, 998.0], 1e-4, 0.9)
    assert probs.dtype == np.float64
    np.testing.assert_allclose(probs, [1 / (1 + math.exp(-1)), 1 / (1 + math.e), 0], rtol=1e-6)
    assert np.count_nonzero(tokpick.top_p_filter(HALVES + 1000, 1, 0.75)) == 2


def test_kernels():
    wide = ROW.astype(np.float64) + 1000.123
    expected = torch.tensor(wide).log_softmax(0).numpy()
    assert tokpick.argmax(wide) == wide.argmax()
    np.testing.assert_allclose(tokpick.log_softmax(wide), expected, atol=1e-5)
    np.testing.assert_allclose(tokpick.softmax([2 * wide] * 2, 2)[1], np.exp(expected), rtol=2e-5)
    assert tokpick.logsumexp(wide) == pytest.approx(wide[0] - expected[0], abs=1e-6)
    ids, best = tokpick.top_k(wide, 5)
    assert list(ids) == list(np.argsort(-wide)[:5])
    np.testing.assert_allclose(best, wide[ids], atol=1e-6)
    assert list(tokpick.top_p(HALVES, 1, 0.8)) == [0, 1, 2]
    assert list(tokpick.min_p(HALVES, 1, 0.5)) == [0, 1]
    short = tokpick.shortlist(HALVES, 9, temperature=1, top_k=2)
    np.testing.assert_allclose([short.logits, short.probs], [HALVES[:2], [2 / 3, 1 / 3]], rtol=1e-6)
    raw = tokpick.logprobs(HALVES, 3, 1)
    assert (raw.logprob, list(raw.top_ids)) == (pytest.approx(HALVES[3]), [0])
    assert tokpick.logprobs(HALVES, 3, temperature=1, top_k=2).logprob == -math.inf


@pytest.mark.parametrize("name", tokpick.Params.__annotations__)
def test_each_parameter_is_known_to_the_library(name):
    with pytest.raises((TypeError, tokpick.Error), match=f"^{name} (has the wrong|must)"):
        tokpick.check_params(4, **{name: "text"})


def test_array_parameters():
    kept = tokpick.filter(
        HALVES,
        temperature=1,
        bias={0: -math.inf},
        bad_words=[[1], [7]],
        min_tokens=1,
        end_tokens=[2],
    )
    assert list(kept) == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        (lambda: tokpick.sample([1, math.nan]), "NAN_LOGIT", "NaN"),
        (lambda: tokpick.sample([-math.inf]), "NO_CANDIDATE", "banned"),
        (lambda: tokpick.sample([]), "BAD_ARGUMENT", "empty"),
        (lambda: tokpick.sample([1], top_p=95), "BAD_ARGUMENT", "top_p"),
        (lambda: tokpick.sample([1], bad_words=[[0, -1, 0]]), "BAD_ARGUMENT", "bad_words"),
        (lambda: tokpick.sample(1.5), "BAD_ARGUMENT", "shape"),
        (lambda: tokpick.top_p(np.zeros((2, 3)), 1, 1), "BAD_ARGUMENT", "one row"),
        (lambda: tokpick.Sampler(3).filter(np.zeros((2, 3))), "BAD_ARGUMENT", "one row"),
        (lambda: tokpick.sample(torch.zeros(1, device="meta")), "BAD_ARGUMENT", "cpu"),
        (lambda: tokpick.Sampler(1 << 25), "TOO_LARGE", "vocab"),
        (lambda: tokpick.softmax([1], precise=True), "NOT_BUILT", "SLEEF"),
    ],
)
def test_errors_name_their_cause(call, status, words):
    with pytest.raises(tokpick.Error, match=words) as caught:
        call()
    assert caught.value.status.name == status


def test_wrong_types():
    with pytest.raises(TypeError, match="temprature"):
        tokpick.sample(ROW, temprature=1)
    with pytest.raises(TypeError, match="real numbers"):
        tokpick.sample(["a"])
    with pytest.raises(TypeError, match="mask_allow"):
        tokpick.sample(ROW, mask=ROW)


def test_a_sampler_keeps_its_history():
    sampler = tokpick.Sampler(4, temperature=1, repetition_penalty=2)
    sampler.prompt(np.array([-1, 0, 0, 1, 4]))
    assert list(sampler.shortlist([2, -2, 1, 0.1], 4).logits) == pytest.approx([1, 1, 0.1, -4])
    twin = copy.copy(sampler)
    sampler.accept(2)
    sampler.update(top_k=1, presence_penalty=9)
    assert (sampler.sample([2, 0, 3, 0]), sampler.position, twin.position) == (0, 1, 0)
    assert sampler.logprobs([2, 0, 3, 0], 0).logprob == 0
    sampler.rewind(1)
    assert list(sampler.filter([2, 0, 3, 0])) == [0, 0, 1, 0]
    sampler.reset()
    assert sampler.verify(np.eye(4)[:3], [0, 3]) == [0, 1]
    assert sampler.verify(np.eye(4)[2:], [2], "ratio", np.full((1, 4), 0.25)) == [2, 3]


def test_stopper_choice_and_beams():
    stopper = tokpick.Stopper(["aab"])
    assert [stopper.push(0, piece)[0] for piece in "aaa"] == [b"", b"", b"a"]
    assert (stopper.push(0, b"b"), stopper.match) == ((b"", tokpick.StopReason.STRING), 0)

    choice = tokpick.Choice([[1], [1, 2]], 4, end_token=3)
    assert choice.accept(tokpick.sample(HALVES, mask=choice.mask)) is None
    assert choice.accept(tokpick.sample(HALVES, mask=choice.mask)) == 1

    beams = tokpick.Beams(2, 20, end_tokens=range(4), early_stopping="never")
    assert beams.step([5, 5, 5, 5, 1, 0]) == ([0, 0], [4, 5])
    assert [result.tokens for result in beams.results()] == [[0], [1]]


def test_every_instruction_set_agrees():
    expected = draws(ROW, top_p=0.9)
    for name in tokpick.supported_isas():
        tokpick.use_isa(name)
        assert (tokpick.isa(), draws(ROW, top_p=0.9)) == (name, expected)
    tokpick.use_isa("auto")


def test_filters_run_in_the_order_given():
    warm = HALVES / 4
    for stages, kept in [
        (["min_p", "temperature"], warm[:2]),
        (["temperature", "min_p"], warm),
        (None, warm),
    ]:
        probs = tokpick.filter(HALVES, temperature=4, min_p=0.4, stages=stages)
        np.testing.assert_allclose(probs[probs > 0], np.exp(kept) / np.exp(kept).sum(), rtol=1e-5)
    np.testing.assert_allclose(tokpick.filter(HALVES, stages=[]), np.exp(HALVES), rtol=1e-5)
    with pytest.raises(tokpick.Error, match="stages must be 'top_n_sigma', 'top_k'"):
        tokpick.sample(HALVES, stages=["top-k"])


def test_adaptive_p_favours_its_target():
    distance = np.abs(np.exp(HALVES) - 0.25) / 0.3
    weights = np.exp(-10 * distance**2 / (1 + distance))
    probs = tokpick.filter(HALVES, temperature=1, adaptive_target=0.25)
    np.testing.assert_allclose(probs, weights / weights.sum(), rtol=1e-4)


def test_allowed_ids_may_be_any_collection():
    for ids in ([1, 3], {1, 3}, np.array([1, 3]), torch.tensor([1, 3]), range(1, 4, 2)):
        probs = tokpick.filter(HALVES, temperature=1, allowed_ids=ids)
        np.testing.assert_allclose(probs, [0, 5 / 7, 0, 2 / 7], rtol=1e-5)


def test_the_stoppers_options():
    late = tokpick.Stopper(["\n"], min_tokens=4, show_string=True)
    steps = [late.push(0, piece) for piece in "a\naa\n"]
    assert [bool(reason) for _, reason in steps] == [False] * 4 + [True]
    assert b"".join(text for text, _ in steps) == b"a\naa\n"


def test_shown_text_is_what_pythons_decoder_gives():
    random = np.random.default_rng(0)
    for _ in range(300):
        text = (
            bytes(random.choice(list(b"a\x80\x9f\xa0\xc3\xe0\xed\xf0\xf4\xff"), 12).tolist()) + b"."
        )
        stopper = tokpick.Stopper()
        shown = [stopper.push(0, text[at : at + 2])[0].decode() for at in range(0, len(text), 2)]
        assert "".join(shown) == text.decode(errors="replace")


@pytest.mark.parametrize(
    ("renormalize", "best"),
    [({"renormalize": "mask"}, [0, 0]), ({"renormalize": True}, [0, 0]), ({}, [1, 0])],
)
def test_beams_renormalize_as_asked(renormalize, best):
    beams = tokpick.Beams(2, 2, **renormalize)
    beams.step(np.log([0.6, 0.4]))
    beams.step(np.log([[0.1, 0.9], [0.9, 0.1]]), mask=[[True, False], [True, True]])
    assert beams.results()[0].tokens == best


@pytest.mark.parametrize(
    ("edit", "best"),
    [
        ({}, 0),
        ({"min_tokens": 1, "end_tokens": [0]}, 1),
        ({"prompt": [0], "no_repeat_ngram": 1}, 1),
        ({"prompt": [0], "repetition_penalty": 3}, 1),
        ({"prompt": [3], "bad_words": [[0], [3, 1]]}, 2),
    ],
)
def test_each_edit_reaches_the_beams(edit, best):
    beams = tokpick.Beams(1, 1, **edit)
    beams.step(HALVES)
    assert beams.results()[0].tokens == [best]


def golden_row():
    """As the top of vectors.txt defines it."""
    bits = np.uint64(2026) + np.arange(1, 50258, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return ((bits % 4096 + bits // 4096 % 4096 + (bits < 2**54) * 6000) / 512).astype(np.float32)


def golden_value(name, text):
    if name == "order":
        return text
    if name == "bias":
        return {int(id): float(bias) for id, bias in (one.split(":") for one in text.split(","))}
    if name in ("bad_words", "dry_breakers"):
        return [json.loads(f"[{part}]") for part in text.removesuffix(",-1").split(",-1,")]
    if name == "stages":
        return text.split(",")
    return json.loads(
        f"[{text}]" if name in ("prompt", "tokens", "end_tokens", "allowed_ids") else text
    )


@pytest.mark.parametrize(
    "line",
    [line for line in GOLDEN.read_text().splitlines() if line[:1].isalpha()],
    ids=lambda _: "",
)
def test_golden_vectors(line):
    words = dict(word.split("=") for word in line.split())
    row, dtype = torch.from_numpy(golden_row()), words.pop("dtype", None)
    if dtype:
        dropped, kind = {"f16": (13, torch.float16), "bf16": (16, torch.bfloat16)}[dtype]
        row = (row.view(torch.int32) >> dropped << dropped).view(torch.float32).to(kind)
    given = {name: golden_value(name, text) for name, text in words.items()}
    mask = np.arange(len(row)) % given.pop("allow_every", 1) == 0
    prompt, kept, logprob, tokens = (
        given.pop(n, []) for n in ("prompt", "kept", "logprob", "tokens")
    )
    sampler = tokpick.Sampler(len(row), **given)
    sampler.prompt(prompt)
    assert len(sampler.shortlist(row, len(row), mask=mask).ids) == kept
    assert sampler.logprobs(row, tokens[0], mask=mask).logprob == pytest.approx(logprob, abs=1e-4)
    for token in tokens:
        assert sampler.sample(row, mask=mask) == token
        sampler.accept(token)
