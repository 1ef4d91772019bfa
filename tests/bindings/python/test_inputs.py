"""Logits, masks, grammars and arguments in the forms that callers hold them."""

import math
from unittest.mock import Mock

import ml_dtypes
import numpy as np
import pytest
import tokpick
import torch

ROWS = np.random.default_rng(1).normal(0, 2.5, (3, 1000)).astype(np.float32)
CLOSE = [1000.00001, 1000.00002, 0]


def test_a_row_is_narrowed_whatever_its_neighbours_are():
    samplers = [tokpick.Sampler(3), tokpick.Sampler(3, repetition_penalty=1.5)]
    samplers[1].prompt([0])
    assert list(tokpick.step_batch([CLOSE, [1.4, 1.1, 0.1]], samplers).tokens) == [1, 1]


@pytest.mark.parametrize("top", [1e3, 1e9, 1e30, 1e300])
@pytest.mark.parametrize(
    "removal",
    [
        {"bias": {0: -math.inf}},
        {"bad_words": [[0]]},
        {"allowed_ids": [1, 2]},
        {"min_tokens": 1, "end_tokens": [0]},
        {"mask": [False, True, True]},
        {"grammar": lambda ids: ids > 0},
    ],
    ids=lambda removal: next(iter(removal)),
)
def test_removing_the_top_of_a_float64_row_loses_no_gap(top, removal):
    row = [top, 0.1, 0.100001]
    assert tokpick.sample(row, position=0, **removal) == 2
    assert tokpick.step_batch([row], positions=0, **removal).tokens[0] == 2
    np.testing.assert_allclose(tokpick.shortlist(row, 1, **removal).logits, row[2:], atol=1e-7)


def test_a_bias_a_mask_or_a_history_moves_the_shift_too():
    assert tokpick.sample([1e9, 0.1, 0.2], bias={0: -1e9}) == 2
    assert tokpick.argmax([1e9, 0.1, 0.2], mask=[False, True, True]) == 2
    sampler = tokpick.Sampler(3, no_repeat_ngram=1)
    sampler.prompt([0])
    assert sampler.sample([1e9, 0.1, 0.2]) == 2


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, np.ndarray.tolist])
def test_masks_of_bools(form):
    allowed = np.random.default_rng(2).random(ROWS.shape) < 0.1
    expected = np.where(allowed, ROWS, -np.inf).argmax(-1)
    assert list(tokpick.sample(ROWS, mask=form(allowed))) == list(expected)
    assert tokpick.sample(ROWS[1], mask=form(allowed[1])) == expected[1]
    assert tokpick.sample(ROWS[0], mask=form(np.ones(33, bool))) == ROWS[0, :33].argmax()


@pytest.mark.parametrize(("vocab", "length"), [(5, 5), (1000, 1000), (1000, 990)])
def test_a_number_for_each_token_is_not_taken_for_words(vocab, length):
    with pytest.raises(tokpick.Error, match="flag for each token"):
        tokpick.sample(ROWS[0, :vocab], mask=np.ones(length, "i4"))


def test_a_batch_takes_one_mask_or_spare_ones():
    masks = np.stack([tokpick.mask_allow([r + 40], 1000) for r in range(8)])
    assert list(tokpick.sample(ROWS, mask=masks[:1])) == [40, 40, 40]
    assert list(tokpick.sample(ROWS, mask=masks)) == [40, 41, 42]
    assert list(tokpick.sample(ROWS, mask=torch.from_numpy(masks[:3].view("i4")))) == [40, 41, 42]
    assert list(tokpick.sample(ROWS, mask=masks[::-1])) == [47, 46, 45]
    with pytest.raises(tokpick.Error, match="one for each row"):
        tokpick.sample(ROWS, mask=masks[:2])


@pytest.mark.parametrize("rows", [ROWS, ROWS[:, None], ROWS[:1, None], torch.tensor(ROWS)[:, None]])
def test_each_row_has_its_result(rows):
    wide = torch.as_tensor(rows).double().reshape(-1, 1000)
    assert tokpick.sample(rows).tolist() == tokpick.argmax(rows).tolist() == wide.argmax(1).tolist()
    np.testing.assert_allclose(tokpick.logsumexp(rows), wide.logsumexp(1), rtol=1e-6, strict=True)
    ids, best = tokpick.top_k(rows, 4)
    assert (ids.tolist(), best.tolist()) == tuple(part.tolist() for part in wide.topk(4))[::-1]
    assert tokpick.softmax(rows).shape == tokpick.filter(rows).shape == tuple(rows.shape)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LikeMlx(OnlyDLPack):
    def __array__(self, *_, **__):
        raise ValueError("'bfloat16' is not a valid PEP 3118 buffer format string")


@pytest.mark.parametrize("form", [OnlyDLPack, LikeMlx])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_an_array_that_offers_dlpack(form, dtype):
    rows = torch.tensor(ROWS, dtype=dtype)
    for part in (rows, rows[1], rows[1:, 5:], rows[:, ::2], rows.T, rows.reshape(3, 2, 500)):
        np.testing.assert_array_equal(
            tokpick.softmax(form(part)), tokpick.softmax(part), strict=True
        )
        np.testing.assert_array_equal(tokpick.argmax(form(part)), part.argmax(-1).numpy())


def test_what_numpy_cannot_take_by_dlpack_is_read_or_refused_by_name(monkeypatch):
    monkeypatch.setattr(np, "from_dlpack", Mock(side_effect=BufferError("Unsupported dtype")))
    test_an_array_that_offers_dlpack(LikeMlx, torch.bfloat16)
    with pytest.raises(tokpick.Error, match="convert it to float32"):
        tokpick.argmax(OnlyDLPack(torch.zeros(3, dtype=torch.float8_e5m2)))


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "bfloat16"])
def test_narrow_floats(name):
    row = [2, 1, 0.5]
    for form in (
        np.array(row, getattr(ml_dtypes, name)),
        torch.tensor(row).to(getattr(torch, name)),
    ):
        np.testing.assert_array_equal(tokpick.softmax(form), tokpick.softmax(row))


@pytest.mark.parametrize("form", [np.array, torch.tensor, list])
def test_arguments_with_the_leading_axes(form):
    logits, given = np.zeros((2, 2, 4), "f4"), form([[0, 1], [2, 3]])
    batch = tokpick.step_batch(logits, given=given, top_n=0)
    np.testing.assert_allclose(batch.logprobs, np.full((2, 2), -1.3863), atol=1e-4)
    assert batch.tokens.tolist() == [[0, 1], [2, 3]]
    tokpick.step_batch(logits, given=form([[3, -2], [1, 0]]), top_n=0, out=batch)
    assert batch.tokens.tolist() == [[3, -1], [1, 0]]

    rows = ROWS.reshape(3, 2, 500)
    per_row = {name: np.arange(6) for name in ("positions", "temperature", "seed", "top_n")}
    shaped = {name: form(each.reshape(3, 2).tolist()) for name, each in per_row.items()}
    expected = tokpick.step_batch(rows.reshape(6, 500), **per_row).tokens.reshape(3, 2)
    assert tokpick.step_batch(rows, **shaped).tokens.tolist() == expected.tolist()
    with pytest.raises(tokpick.Error, match=r"given must have the shape of the rows, \(3, 2\)"):
        tokpick.step_batch(rows, given=form([[0, 1, 2], [3, 4, 5]]))


def test_a_trainers_ignored_label_is_told_how_to_skip():
    with pytest.raises(tokpick.Error, match=r"row 1: .*-2 .* skips a row"):
        tokpick.step_batch(ROWS, given=[5, -100, 7], top_n=0)


def test_top_k_pads_a_matrix_and_cuts_a_row():
    rows = [[1, -math.inf], [1, 2]]
    assert [part.tolist() for part in tokpick.top_k(rows, 5)] == [
        [[0, -1], [1, 0]],
        [[1, -math.inf], [2, 1]],
    ]
    assert [part.tolist() for part in tokpick.top_k(rows[:1], 5)] == [[0], [1]]


def test_each_row_has_a_stream_and_a_position():
    seeds = tokpick.default_rng(5).seeds(3)
    for position in (2, [7, 8, 9], np.arange(7, 10), torch.arange(7, 10)):
        each = zip(ROWS, seeds, np.broadcast_to(position, 3), strict=True)
        alone = [tokpick.sample(row, temperature=5, seed=seed, position=p) for row, seed, p in each]
        assert list(tokpick.sample(ROWS, temperature=5, seed=5, position=position)) == alone
    with pytest.raises(tokpick.Error, match="position needs an item for each of the 3 rows"):
        tokpick.sample(ROWS, position=[1, 2])


def test_draft_probs_in_any_form():
    def verified(probs):
        samplers = [tokpick.Sampler(4, temperature=1, seed=seed) for seed in range(40)]
        return [one.verify(np.zeros((2, 4)), torch.tensor([0]), "ratio", probs) for one in samplers]

    probs = torch.tensor([[0.75, 0.125, 0.125, 0]])
    expected = verified(probs.numpy())
    assert {len(tokens) for tokens in expected} == {1, 2}
    for form in (probs.bfloat16(), probs.clone().requires_grad_(), probs.tolist(), probs[:, :3]):
        assert verified(form) == expected


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("k", lambda: tokpick.top_k([1], -1)),
        ("position", lambda: tokpick.sample([1], position=-1)),
        ("temperature", lambda: tokpick.softmax([1], None)),
        ("grammar", lambda: tokpick.sample([1], grammar=1)),
        ("vocab", lambda: tokpick.Sampler(-1)),
        ("token", lambda: tokpick.Sampler(2).accept(1.5)),
        ("ids", lambda: tokpick.Sampler(2).prompt([[1]])),
        ("max_tokens", lambda: tokpick.Stopper(max_tokens=None)),
        ("labels", lambda: tokpick.Choice([1], 2)),
        ("width", lambda: tokpick.Beams("4")),
        ("seed", lambda: tokpick.default_rng(2**64)),
    ],
)
def test_a_wrong_argument_is_named(name, call):
    with pytest.raises(TypeError, match=f"^{name} has the wrong type"):
        call()


@pytest.mark.parametrize("rows", [ROWS, ROWS * np.float64(1.0000001)], ids=["f32", "f64"])
@pytest.mark.parametrize("params", [{}, {"top_k": 40, "top_p": 0.9}, {"typical_p": 0.5}])
def test_a_grammar_gives_what_its_mask_gives_and_is_asked_once(rows, params):
    legal = np.random.default_rng(3).random(1000) < 0.2
    asked = []

    def grammar(ids):
        asked.extend(ids.tolist())
        assert tokpick.sample(ROWS[2], temperature=1, top_p=0.5) >= 0  # it may call tokpick itself
        return legal[ids]

    def check(row, **settings):
        sampler = tokpick.Sampler(1000, **settings)
        for call in (
            lambda **how: tokpick.sample(row, position=0, **settings, **how),
            lambda **how: sampler.sample(row, **how),
            lambda **how: sampler.filter(row, **how).tolist(),
            lambda **how: sampler.shortlist(row, 3, **how).ids.tolist(),
        ):
            asked.clear()
            assert call(grammar=grammar) == call(mask=legal)
            assert 0 < len(asked) == len(set(asked))

    for seed in range(20):
        check(rows[seed % 3], temperature=0.8, seed=seed, **params)


def test_a_grammars_faults_come_out_of_the_call():
    with pytest.raises(ZeroDivisionError):
        tokpick.sample(ROWS[0], grammar=lambda ids: 1 / 0)
    for grammar in (lambda ids: ids, lambda ids: True, lambda ids: [True] * (len(ids) + 1)):
        with pytest.raises(tokpick.Error, match="a bool for each id"):
            tokpick.sample(ROWS[0], grammar=grammar)
