"""A head's logits stand wherever an array of them does, and give the same results."""

import copy
import gc
import operator
import pickle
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
HEAD = tokpick.Head(WEIGHT.copy(), EXAMPLES, BIAS)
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


def test_a_head_without_examples_learns_and_counts_its_steps():
    head, expected = tokpick.Head(WEIGHT.copy(), bias=BIAS), np.asarray(HEAD(STATES)).argmax(1)
    assert head.built == 0
    for _ in range(20):
        assert list(tokpick.argmax(head(STATES))) == list(expected)
    steps = head.steps
    assert head.built == 1 and steps["unbuilt"] > 0 and steps["served"] > 0
    assert steps["unbuilt"] + steps["served"] == 20 * len(STATES)
    tokpick.logprobs(head(STATES[0]), 7)
    assert head.steps == steps | {"needs_all": 1}


def test_a_build_aside():
    head, expected = tokpick.Head(WEIGHT.copy(), bias=BIAS), np.asarray(HEAD(HIDDEN)).argmax(1)
    tokpick.argmax(head(EXAMPLES))
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(head.build)
        assert list(tokpick.argmax(head(HIDDEN))) == list(expected)
        building.result()
    logits = head(HIDDEN)
    assert list(tokpick.argmax(logits)) == list(expected)
    assert logits.computed < 0.1 * len(HIDDEN) * VOCAB


def test_a_step_takes_the_rows_of_earlier_ones_that_are_gone(monkeypatch):
    head, new_row, made = tokpick.Head(WEIGHT.copy(), EXAMPLES), tokpick._native.Sketch.new_row, []
    monkeypatch.setattr(tokpick._native.Sketch, "new_row", lambda s: made.append(1) or new_row(s))
    kept = head(HIDDEN)
    tokens = tokpick.argmax(kept)
    for first in range(9):
        tokpick.argmax(head(STATES[first:][:4]))
    assert len(made) == len(HIDDEN) + 4
    assert list(tokpick.argmax(kept)) == list(tokens)


def test_a_soft_cap():
    head = tokpick.Head([[60], [50]], [[1]], soft_cap=30)
    np.testing.assert_allclose(tokpick.softmax(head([1])), [0.7286, 0.2714], atol=1e-4)
    capped = tokpick.Head(WEIGHT.copy(), EXAMPLES, BIAS, soft_cap=30)
    expected = 30 * np.tanh(np.asarray(HEAD(HIDDEN)) / 30)
    np.testing.assert_allclose(tokpick.top_k(capped(HIDDEN), 2), tokpick.top_k(expected, 2), 1e-5)


def favouring_token_0(vocab):
    weight = np.zeros((vocab, WIDTH), np.float32)
    weight[:, 0] = -np.arange(vocab)
    return weight


UNIT = np.eye(WIDTH, dtype=np.float32)[0]


def test_an_array_is_read_only_while_any_head_has_it():
    weight, bias = favouring_token_0(VOCAB), BIAS.copy()
    view = weight[1:]
    heads = [tokpick.Head(view, EXAMPLES), tokpick.Head(weight, EXAMPLES, bias)]
    assert heads[0].nbytes < weight.nbytes / 8
    del heads[0]
    for each in (weight, view, weight.T, bias):
        with pytest.raises(ValueError, match="read-only"):
            each[-1] = 9
    del heads[0]
    weight[-1] = view[-1] = bias[-1] = 9


def test_an_array_over_a_tensor_stays_writable_and_is_followed():
    weight = torch.from_numpy(favouring_token_0(256)).numpy()
    head = tokpick.Head(weight, EXAMPLES)
    weight[-1, 0] = 9
    assert head.stale and tokpick.argmax(head(UNIT)) == 255 and not head.stale


def optimiser_step(layer, **options):
    layer(torch.from_numpy(UNIT)).log_softmax(0)[-1].neg().backward()
    torch.optim.SGD([layer.weight], lr=1e4, weight_decay=1e-6, **options).step()


@pytest.mark.parametrize(
    "change",
    [
        optimiser_step,
        lambda layer: optimiser_step(layer, fused=True),
        lambda layer: layer.weight.detach()[-1].fill_(9),
        lambda layer: layer.bias.detach()[-1].fill_(1e4),
        lambda layer: layer.bias.data[-1].fill_(1e4),
        lambda layer: layer.weight.data.neg_(),
        lambda layer: layer.double().weight.data[-1].fill_(9),
    ],
)
def test_a_changed_tensor_is_followed_at_once(change):
    layer = torch.nn.Linear(WIDTH, VOCAB)
    layer.weight.data = torch.from_numpy(favouring_token_0(VOCAB))
    layer.bias.data.zero_()
    head = tokpick.Head(layer.weight, EXAMPLES, layer.bias)
    assert tokpick.argmax(head(UNIT)) == 0
    early = head(UNIT)
    change(layer)
    assert tokpick.argmax(early) == tokpick.argmax(head(UNIT)) == VOCAB - 1


@pytest.mark.parametrize("way", ["an earlier view", ".data"])
def test_a_write_that_nothing_counts_is_found_in_its_turn(way):
    weight = favouring_token_0(VOCAB)
    tensor, view = torch.from_numpy(weight), weight[:]
    head = tokpick.Head(tensor if way == ".data" else weight, EXAMPLES)
    (tensor.data if way == ".data" else view)[-1, 0] = 9
    tokens = [tokpick.argmax(head(UNIT)) for _ in range(weight.nbytes // 2**18 + 1)]
    assert tokens[-1] == VOCAB - 1


@pytest.mark.parametrize(
    "index",
    [
        np.s_[0, -1],
        np.s_[:, -1, :],
        np.s_[..., 1:, :],
        np.s_[1, ...],
        np.s_[None, [1, 1], ::-2],
        np.s_[np.eye(2, 3, dtype=bool)],
        np.s_[torch.arange(2), torch.tensor([2, 0])],
    ],
    ids=repr,
)
def test_picking_rows_computes_nothing(index):
    hidden = HIDDEN.reshape(2, 3, -1)
    picked = HEAD(hidden)[index]
    assert picked.computed == 0
    np.testing.assert_equal(np.asarray(picked), np.asarray(HEAD(hidden))[index])


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x[0, 5],
        lambda x: x[..., :9],
        lambda x: x[..., None],
        lambda x: x[:, :, None],
        lambda x: x / 0.8,
        lambda x: 1 - x * x,
        lambda x: operator.itruediv(x, 2),
        lambda x: np.stack(list(x)),
        lambda x: np.array(list(x[0])),
        copy.deepcopy,
    ],
)
def test_any_other_use_gives_what_the_array_would(use):
    np.testing.assert_array_equal(use(HEAD(HIDDEN)), use(np.asarray(HEAD(HIDDEN))), strict=True)


def test_an_edit_says_what_to_do():
    with pytest.raises(TypeError, match="mask="):
        HEAD(HIDDEN)[:, 5] = -np.inf


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_follows_its_own_weights(twin_of):
    weight = torch.from_numpy(favouring_token_0(256))
    head = tokpick.Head(weight, EXAMPLES)
    own_weight, twin = twin_of((weight, head))
    own_weight[-1, 0] = 9
    assert [tokpick.argmax(each(UNIT)) for each in (head, twin)] == [0, 255]


def test_needs_all_logits():
    assert tokpick.needs_all_logits(typical_p=0.9) and not tokpick.needs_all_logits(**CHAIN)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: tokpick.Head(WEIGHT[0], EXAMPLES), r"weight must have the shape \(vocab, width\)"),
        (lambda: tokpick.Head(WEIGHT.T, EXAMPLES), r"examples must have the shape \(..., 5000\)"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES[:0]), "example"),
        (lambda: tokpick.Head(WEIGHT, soft_cap=-1), "soft_cap"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES * np.nan), "finite"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES, BIAS[1:]), "bias must have the shape"),
        (lambda: tokpick.Head(WEIGHT, EXAMPLES, threads=0), "threads"),
        (lambda: tokpick.Head(WEIGHT.astype(np.int8), EXAMPLES), "int8.* scales"),
        (lambda: tokpick.Head(torch.ones(9, WIDTH, dtype=torch.int32), EXAMPLES), "scales"),
        (lambda: tokpick.Head(torch.ones(9, WIDTH).to(torch.float8_e5m2), EXAMPLES), "scales"),
        (lambda: HEAD(HIDDEN[:, 1:]), "hidden must have the shape"),
        (lambda: tokpick.sample(HEAD(HIDDEN[0] * np.nan)), "NaN"),
        (lambda: tokpick.needs_all_logits(top_p=2), "top_p"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(tokpick.Error, match=words):
        call()
