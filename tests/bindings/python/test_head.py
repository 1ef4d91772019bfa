"""A head's logits stand wherever an array of them does, and give the same results."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokpick
import torch

VOCAB, WIDTH = 5000, 192
RANDOM = np.random.default_rng(0)
WEIGHT = RANDOM.standard_normal((VOCAB, WIDTH), np.float32)
BIAS = RANDOM.standard_normal(VOCAB, np.float32)
STATES = WEIGHT[RANDOM.integers(VOCAB, size=(22, 2))].sum(1) * 20 / WIDTH
EXAMPLES, HIDDEN = STATES[:16], STATES[16:]
HEAD = tokpick.Head(WEIGHT, EXAMPLES, BIAS)
CHAIN = {"temperature": 1.5, "top_k": 2, "top_p": 0.95, "seed": 1}

ONE_ROW = {
    "sample": lambda x: tokpick.sample(x, position=3, grammar=lambda ids: ids % 3 > 0, **CHAIN),
    "generator": lambda x: tokpick.default_rng(2).sample(x, temperature=2),
    "sampler": lambda x: tokpick.Sampler(VOCAB, repetition_penalty=2, **CHAIN).sample(x),
    "shortlist": lambda x: tokpick.shortlist(x, 3, **CHAIN),
    "logprobs": lambda x: tokpick.logprobs(x, 7, 3),
    "min_p": lambda x: tokpick.min_p(x, 1, 0.01),
    "beams": lambda x: tokpick.Beams(2, 4).step(x),
}
ANY_SHAPE = {
    "sample": lambda x: tokpick.sample(x, position=0, mask=np.arange(VOCAB) % 2 == 0, **CHAIN),
    "argmax": tokpick.argmax,
    "top_k": lambda x: tokpick.top_k(x, 4),
    "softmax": tokpick.softmax,
    "logsumexp": tokpick.logsumexp,
    "filter": lambda x: tokpick.filter(x, **CHAIN),
    "batch": lambda x: tokpick.step_batch(x, positions=0, top_n=2, threads=2, **CHAIN)[:5],
}


@pytest.mark.parametrize("call", ONE_ROW.values(), ids=ONE_ROW)
def test_calls_on_one_row(call):
    for hidden in HIDDEN:
        np.testing.assert_equal(call(HEAD(hidden)), call(np.asarray(HEAD(hidden))))


@pytest.mark.parametrize("call", ANY_SHAPE.values(), ids=ANY_SHAPE)
def test_calls_on_any_shape(call):
    for hidden in (HIDDEN[0], HIDDEN[:1], HIDDEN, HIDDEN.reshape(2, 3, -1), HIDDEN[:, None]):
        assert HEAD(hidden).shape == (*hidden.shape[:-1], VOCAB)
        np.testing.assert_equal(call(HEAD(hidden)), call(np.asarray(HEAD(hidden))))


@pytest.mark.parametrize("threads", [1, 3, "torch"])
@pytest.mark.parametrize(
    "stored",
    [
        np.asfortranarray,
        lambda w: np.pad(w, ((0, 0), (0, 5)))[:, :WIDTH],
        lambda w: w[::-1],
        lambda w: w.astype(np.float64),
        lambda w: w.astype(np.float16),
        lambda w: torch.nn.Parameter(torch.from_numpy(w).bfloat16()),
    ],
)
def test_weights_of_any_type_and_layout(stored, threads):
    weight = stored(WEIGHT)
    values = weight.detach().double().numpy() if torch.is_tensor(weight) else weight.astype(float)
    logits = tokpick.Head(weight, torch.from_numpy(EXAMPLES), list(BIAS), threads=threads)(HIDDEN)
    del weight
    gc.collect()
    expected = HIDDEN @ values.T + BIAS
    assert list(tokpick.argmax(logits)) == list(expected.argmax(1))
    assert logits.computed < 0.1 * expected.size
    np.testing.assert_allclose(logits, expected, atol=1e-4)
    assert logits.computed == expected.size


def test_threads_share_a_head():
    with ThreadPoolExecutor(4) as pool:
        tokens = pool.map(lambda hidden: tokpick.argmax(HEAD(hidden)), list(HIDDEN) * 20)
    assert list(tokens) == list(np.asarray(HEAD(HIDDEN)).argmax(1)) * 20


def test_changed_weights_give_their_own_token_and_a_warning():
    weight = WEIGHT.copy()
    head = tokpick.Head(weight, EXAMPLES)
    assert head.nbytes < weight.nbytes / 8 and not head.stale
    weight *= -1
    assert tokpick.argmax(head(HIDDEN[0])) == (weight @ HIDDEN[0]).argmax()
    with pytest.warns(RuntimeWarning, match="weights have changed"):
        head(HIDDEN[0])


def test_needs_all_logits():
    assert tokpick.needs_all_logits(typical_p=0.9) and not tokpick.needs_all_logits(**CHAIN)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: tokpick.Head(WEIGHT[0], EXAMPLES), r"weight must have the shape \(vocab, width\)"),
        (lambda: tokpick.Head(WEIGHT.T, EXAMPLES), r"examples must have the shape \(..., 5000\)"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES[:0]), "needs an example"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES * np.nan), "finite"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES, BIAS[1:]), "bias must have the shape"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES, threads=0), "threads"),
        (lambda: HEAD(HIDDEN[:, 1:]), "hidden must have the shape"),
        (lambda: tokpick.sample(HEAD(HIDDEN[0] * np.nan)), "NaN"),
        (lambda: tokpick.needs_all_logits(top_p=2), "top_p"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(tokpick.Error, match=words):
        call()
