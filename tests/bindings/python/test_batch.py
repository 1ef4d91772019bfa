"""step_batch, against torch in float64 and against each row's own call."""

import math

import numpy as np
import pytest
import tokpick
import torch
from test_threads import threads_that_take_rows

COUNT, VOCAB = 12, 700
# bf16 makes ties common.
ROWS = torch.tensor(np.random.default_rng(4).normal(0, 2.5, (COUNT, VOCAB))).bfloat16()
COLUMNS = {
    "temperature": np.linspace(0.5, 3, COUNT),
    "top_k": torch.arange(COUNT) * 30,
    "seed": [2**64 - 1 - r for r in range(COUNT)],
}


def params_of(r):
    return {name: np.asarray(c[r]).item() for name, c in COLUMNS.items()}


def make_samplers(**more):
    return [tokpick.Sampler(VOCAB, 99, **params_of(r), **more) for r in range(COUNT)]


def test_arrays_dicts_and_samplers_give_each_rows_own_token():
    positions = np.arange(COUNT) % 3
    alone = [
        tokpick.sample(ROWS[r], position=r % 3, min_p=0.01, **params_of(r)) for r in range(COUNT)
    ]
    samplers = make_samplers(min_p=0.01)
    for sampler, seed, position in zip(samplers, COLUMNS["seed"], positions, strict=True):
        sampler.reseed(seed, position)
    dicts = [params_of(r) for r in range(COUNT)]
    for batch in (
        tokpick.step_batch(ROWS, positions=positions, min_p=0.01, **COLUMNS),
        tokpick.step_batch(ROWS, dicts, positions=positions, min_p=0.01, temperature=9),
        tokpick.step_batch(ROWS, samplers),
    ):
        assert (batch.tokens.tolist(), *batch[1:]) == (alone, *[None] * 4, {}, None)


def test_one_seed_gives_streams_and_none_gives_new_noise():
    flat = np.zeros((50, 10_000), np.float32)
    seeded = [
        tokpick.step_batch(flat, temperature=1, seed=seed, positions=0).tokens for seed in (0, 1)
    ]
    assert list(seeded[0]) == list(tokpick.default_rng(0).sample(flat, temperature=1))
    assert len({*seeded[0], *seeded[1]}) > 95
    assert len({tokpick.step_batch(flat, temperature=1).tokens.tobytes() for _ in range(3)}) == 3


@pytest.mark.parametrize("form", ["", "_logits"])
@pytest.mark.parametrize("kind", ["raw", "processed", "unfiltered"])
def test_scores_ranks_and_entropies(kind, form):
    asked = {"top_n": 5, "ranks": True, "entropies": True, "scores": kind + form}
    batch = tokpick.step_batch(ROWS, bias={3: 4}, positions=0, **asked, **COLUMNS)
    for r, token in enumerate(batch.tokens):
        row, params = ROWS[r].double(), params_of(r)
        if kind != "raw":
            row[3] += 4
            row /= params["temperature"]
        if kind == "processed":
            row[row.argsort(descending=True, stable=True)[params["top_k"] or VOCAB :]] = -math.inf
        entropy = torch.special.entr(row.softmax(0)).sum().item()
        assert batch.entropies[r] == pytest.approx(entropy, abs=1e-4)
        if not form:
            row = row.log_softmax(0)
        best = row.argsort(descending=True, stable=True)[:5]
        assert batch.top_ids[r].tolist() == best.tolist()
        np.testing.assert_allclose(batch.top_logprobs[r], row[best], atol=4e-5)
        assert batch.logprobs[r] == pytest.approx(row[token].item(), abs=4e-5)
        assert batch.ranks[r] == (row >= row[token]).sum()


def test_entropies_fill_out_and_a_failed_row_has_none():
    out = tokpick.Batch(np.zeros(2, np.int32), entropies=np.zeros(2, np.float32))
    rows = np.float32([[1, 1], [1, math.nan]])
    batch = tokpick.step_batch(rows, entropies=True, out=out, raise_errors=False)
    assert out.entropies.tolist() == pytest.approx([math.log(2), math.inf])
    assert list(batch.errors) == [1] and batch.logprobs is None


def test_given_tokens_skipped_rows_and_a_top_n_for_each():
    batch = tokpick.step_batch(
        ROWS[:4], [{}, {}, None, {}], given=[9, -1, 9, -2], top_n=[1, 2, 2, 2]
    )
    expected = ROWS.double().log_softmax(1)
    assert (batch.tokens.tolist(), batch.errors) == ([9, ROWS[1].argmax(), -1, -1], {})
    np.testing.assert_allclose(
        batch.logprobs, [expected[0, 9], expected[1].max(), -math.inf, -math.inf], atol=4e-5
    )
    assert (batch.top_ids >= 0).sum(1).tolist() == [1, 2, 0, 0]
    assert tokpick.step_batch(ROWS, top_n=10**9).top_ids.shape == (COUNT, VOCAB)
    assert tokpick.step_batch(ROWS[:0], [], top_n=0, accept=True).logprobs.shape == (0,)


def test_only_some_rows_have_a_mask_or_a_grammar():
    masks = np.stack([tokpick.mask_allow([40 + r], VOCAB) for r in range(2)])
    grammars = [None, None, None, lambda ids: ids == 7]
    batch = tokpick.step_batch(ROWS[:4], mask=masks, mask_rows=[1, -1, 0, -1], grammar=grammars)
    assert batch.tokens.tolist() == [41, ROWS[1].argmax(), 40, 7]


def test_a_bad_request_spoils_no_other():
    settings = [{}, {"seed": 0.5}, {"top_k": None}, {"top_p": 2}, {"tpo_p": 1}, {"order": "x"}, {}]
    rows = np.tile([0.0, 1.0], (7, 1))
    rows[6, 0] = math.nan
    tokens, *_, errors, _ = tokpick.step_batch(rows, settings, raise_errors=False)
    assert (tokens.tolist(), sorted(errors)) == ([1] + [-1] * 6, [1, 2, 3, 4, 5, 6])
    for row, cause in enumerate(["seed", "top_k", "top_p", "tpo_p", "order", "NaN"], 1):
        assert isinstance(errors[row], tokpick.Error)
        assert cause in str(errors[row])

    batch = tokpick.step_batch(
        rows[:4], seed=[0, 2**64, 0, 0], top_p=[0, 1, None, 2], positions=0, raise_errors=False
    )
    assert (batch.tokens.tolist(), sorted(batch.errors)) == ([1, -1, -1, -1], [1, 2, 3])


def test_a_grammar_that_raises_changes_no_sampler():
    def tiring(ids):
        asked.append(ids)
        if len(asked) > 1:
            raise KeyError("tired")
        return np.ones(len(ids), bool)

    asked = []
    rows = np.tile(ROWS[:2].float().numpy(), 40)
    samplers = [tokpick.Sampler(rows.shape[1], temperature=1, typical_p=0.5) for _ in rows]
    batch = tokpick.step_batch(
        rows, samplers, grammar=[tiring, None], accept=True, top_n=1, raise_errors=False
    )
    assert isinstance(batch.errors[0].__cause__, KeyError)
    assert (batch.tokens[0], batch.logprobs[0], batch.top_ids[0, 0]) == (-1, -math.inf, -1)
    assert [sampler.position for sampler in samplers] == [0, 1]


@pytest.mark.parametrize("threads", [1, 2, "torch"])
@pytest.mark.parametrize("with_samplers", [False, True])
def test_drafts_give_the_tokens_of_a_run_without_them(threads, with_samplers):
    params = {"temperature": 2, "seed": 5}
    plain = [tokpick.sample(ROWS[r], position=r, **params) for r in range(4)]
    alone = tokpick.Sampler(VOCAB, **params)
    for r in range(4 if with_samplers else 0):
        plain[r] = alone.sample(ROWS[r])
        alone.accept(plain[r])
    # The first draft is right throughout, the second goes wrong at once, and the third is empty.
    rows, follows = ROWS[[0, 1, 2, 3, 0, 1, 2, 0]], [0, 1, 1, 1, 0, 1, 1, 0]
    draft = [*plain[:3], -1, plain[0] + 1, plain[1], -1, -1]
    a, b, c = samplers = [tokpick.Sampler(VOCAB, **params) for _ in range(3)]
    how = {"temperature": 2, "seed": [5] * 8, "positions": 0}
    if with_samplers:
        how = {"settings": [a, a, a, a, b, b, b, c], "accept": True}
    batch = tokpick.step_batch(rows, follows=follows, draft=draft, threads=threads, **how)
    assert (batch.tokens.tolist(), batch.errors) == ([*plain, plain[0], -1, -1, plain[0]], {})
    assert [sampler.position for sampler in samplers] == ([4, 1, 1] if with_samplers else [0] * 3)


def test_ratio_acceptance_is_that_of_verify():
    probs = np.full((2, 4), 0.25) + np.array([0.5, -0.25, -0.125, -0.125])
    for seed in range(30):
        one, other = (tokpick.Sampler(4, temperature=1, seed=seed) for _ in range(2))
        how = {"follows": [0, 1], "draft": [0, -1], "acceptance": "ratio", "draft_probs": probs}
        tokens = tokpick.step_batch(np.zeros((2, 4)), [one, one], **how).tokens
        assert tokens[tokens >= 0].tolist() == other.verify(
            np.zeros((2, 4)), [0], "ratio", probs[:1]
        )


def test_torchs_threads_take_rows(request):
    before = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(before))
    torch.set_num_threads(2)
    assert threads_that_take_rows("torch") == 2


def test_out_is_filled():
    expected = tokpick.step_batch(ROWS, top_n=2, positions=0, **COLUMNS)
    tokens, top_ids = torch.full((COUNT + 1,), 777, dtype=torch.int32), np.zeros((COUNT, 2), "i4")
    batch = tokpick.step_batch(
        ROWS, top_n=2, out=tokpick.Batch(tokens, top_ids=top_ids), positions=0, **COLUMNS
    )
    assert tokens.tolist() == [*expected.tokens, 777]
    assert top_ids.tolist() == expected.top_ids.tolist()
    assert np.shares_memory(tokpick.step_batch(ROWS, top_n=2, out=batch).logprobs, batch.logprobs)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"out": tokpick.Batch(np.zeros(2, np.int64))}, "out.tokens must be"),
        ({"out": tokpick.Batch(np.zeros(1, np.int32))}, r"of shape \(2,\)"),
        ({"out": tokpick.Batch(np.zeros(4, np.int32)[::2])}, "contiguous"),
        ({"out": tokpick.Batch(np.frombuffer(bytes(8), np.int32))}, "writable"),
        ({"temperature": [1, 1, 1]}, "temperature needs an item for each of the 2 rows"),
        ({"settings": [{}]}, "settings needs an item"),
        ({"settings": [{}, tokpick.Sampler(VOCAB)]}, "every row a sampler"),
        ({"settings": [None, tokpick.Sampler(VOCAB)], "top_k": 1}, "their own parameters"),
        ({"mask": np.ones((2, 22), "i4"), "mask_rows": [0, 2]}, "mask_rows"),
        ({"mask_rows": [0, -1]}, "mask_rows"),
        ({"follows": [0, 1]}, "both follows and draft"),
        ({"accept": True}, "only samplers"),
        ({"scores": "edited"}, "scores must be 'raw', "),
        ({"top_n": -2}, "top_n"),
        ({"threads": 0}, "threads"),
    ],
)
def test_a_bad_call_is_refused(arguments, cause):
    with pytest.raises(tokpick.Error, match=cause):
        tokpick.step_batch(ROWS[:2], **arguments)


def test_two_sequences_cannot_share_a_sampler():
    sampler = tokpick.Sampler(VOCAB)
    with pytest.raises(RuntimeError, match="another row"):
        tokpick.step_batch(ROWS[:2], [sampler, sampler])
    assert sampler.sample(ROWS[0]) == ROWS[0].argmax()


@pytest.mark.parametrize("dtype", ["i8", "i4", "u8", "i2", ">i8"])
def test_an_array_of_any_integers_is_read_as_its_list(dtype):
    backwards = np.arange(2 * COUNT).astype(dtype)[::-2]
    columns = dict.fromkeys(["temperature", "top_k", "seed", "positions"], backwards)
    lists = {name: column.tolist() for name, column in columns.items()}
    assert list(tokpick.step_batch(ROWS, **columns).tokens) == list(
        tokpick.step_batch(ROWS, **lists).tokens
    )


def test_a_number_that_does_not_fit_is_never_wrapped():
    for top_k, failed in [(np.array([1, 2**63], "u8"), [1]), (np.array([1.5, 2.5]), [0, 1])]:
        assert list(tokpick.step_batch(ROWS[:2], top_k=top_k, raise_errors=False).errors) == failed
    with pytest.raises(TypeError, match="given"):
        tokpick.step_batch(ROWS[:2], given=np.array([1, 2**32]))
