"""Generators, long sequences, and copies of everything that has a state."""

import copy
import pickle

import numpy as np
import pytest
import tokpick

ROWS = np.random.default_rng(5).normal(0, 2, (40, 50)).astype(np.float32)
FLAT = np.zeros(1 << 16, np.float32)
RULES = {"temperature": 1.5, "frequency_penalty": 0.01, "dry_multiplier": 1, "dry_window": 16}


def run(sampler, steps=40):
    tokens = []
    for step in range(steps):
        tokens.append(sampler.sample(ROWS[step % len(ROWS)]))
        sampler.accept(tokens[-1])
    return tokens


def test_a_generator_in_a_loop_follows_the_distribution():
    rng, probs = tokpick.default_rng(1), np.array([0.5, 0.25, 0.15, 0.1])
    tokens = [rng.sample(np.log(probs), temperature=1) for _ in range(4000)]
    pairs = np.bincount(np.dot(np.reshape(tokens, (-1, 2)), [4, 1]))
    expected = 2000 * np.outer(probs, probs).ravel()
    assert ((pairs - expected) ** 2 / expected).sum() < 45  # chi-squared with 15 degrees


def test_rows_samplers_and_seeds_take_the_generators_streams_in_turn():
    seeds = tokpick.default_rng(7).seeds(5)
    expected = [tokpick.sample(FLAT, temperature=1, seed=seed, position=0) for seed in seeds]
    rng = tokpick.default_rng(7)
    assert rng.sample(FLAT, temperature=1) == expected[0]
    assert rng.sample([FLAT, FLAT], temperature=1).tolist() == expected[1:3]
    assert rng.sampler(len(FLAT), temperature=1).sample(FLAT) == expected[3]
    assert tokpick.default_rng(rng).seeds(1)[0] == seeds[4]
    assert tokpick.default_rng(42).seeds(8)[7] == 0x1AFEEBCCE0D1DECA  # as the C tests pin it
    assert len({s for seed in range(100) for s in tokpick.default_rng(seed).seeds(100)}) == 10_000
    with pytest.raises(TypeError, match="default_rng"):
        rng.sample(FLAT, seed=1)


def test_reseeding_sets_the_noise_and_its_position():
    sampler = tokpick.Sampler(50, temperature=3)
    sampler.reseed(9, position=100)
    sampler.update(top_k=30)
    settings = {"temperature": 3, "top_k": 30, "seed": 9}
    assert sampler.sample(ROWS[0]) == tokpick.sample(ROWS[0], position=100, **settings)


def test_an_endless_sampler_gives_the_tokens_of_one_that_forgets_nothing():
    endless = tokpick.Sampler(50, 64, endless=True, seed=1, **RULES)
    assert run(endless, 1000) == run(tokpick.Sampler(50, 1000, seed=1, **RULES), 1000)


def test_a_new_turn_makes_the_answer_a_prompt_and_keeps_the_noise_going():
    sampler = tokpick.Sampler(50, temperature=1, seed=1, presence_penalty=5)
    sampler.accept([1, 2, 3])
    sampler.new_turn()
    sampler.prompt([4])
    assert sampler.position == 0
    other = tokpick.Sampler(50, temperature=1)
    other.context([1, 2, 3, 4])
    other.reseed(1)
    assert [sampler.sample(row) for row in ROWS] == [other.sample(row) for row in ROWS]


def test_tokens_that_do_not_fit_are_all_refused():
    sampler = tokpick.Sampler(50, 3)
    sampler.accept(np.array([1, 2]))
    with pytest.raises(tokpick.Error, match="history"):
        sampler.accept([3, 4])
    assert sampler.position == 2


def test_an_update_keeps_the_arrays_and_a_refused_one_changes_nothing():
    sampler = tokpick.Sampler(4, bias={0: -9}, bad_words=[[1]], stages=["top_k"])
    sampler.update(top_k=1)
    with pytest.raises(tokpick.Error, match="top_p"):
        sampler.update(bias={}, top_p=2)
    assert sampler.filter([4, 3, 2, 1]).tolist() == [0, 0, 1, 0]


def copied_into_another(sampler):
    other = tokpick.Sampler(3, 2)
    other.copy_from(sampler)
    other.copy_from(other)
    return other


def used_sampler():
    sampler = tokpick.Sampler(50, 999, seed=None, mirostat_tau=3, bias={1: 2}, **RULES)
    sampler.prompt([1, 2, 3])
    return sampler


def step_beams(beams):
    live = getattr(beams, "live", 1)
    parents, tokens = beams.step(ROWS[:live])
    beams.live = len(parents)
    return parents, tokens, beams.results()


# How to make each object, and a step whose result depends on the steps before it.
STATEFUL = {
    "sampler": (used_sampler, run),
    "generator": (tokpick.default_rng, lambda rng: rng.sample(ROWS, temperature=1).tolist()),
    "stopper": (lambda: tokpick.Stopper(["aaa"]), lambda stopper: stopper.push(0, "a")),
    "choice": (
        lambda: tokpick.Choice([[1, 1, 1], [1, 2]], 40),
        lambda c: (c.mask.tolist(), c.accept(1)),
    ),
    "beams": (lambda: tokpick.Beams(3, 3, no_repeat_ngram=1), step_beams),
}
COPIES = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda original: pickle.loads(pickle.dumps(original)),
    "pickle-0": lambda original: pickle.loads(pickle.dumps(original, 0)),
}
SAMPLER_COPIES = {
    "copy_from": copied_into_another,
    "restore": lambda sampler: tokpick.Sampler.restore(bytearray(sampler.save())),
}


@pytest.mark.parametrize(
    ("kind", "how"),
    [(kind, how) for kind in STATEFUL for how in COPIES]
    + [("sampler", how) for how in SAMPLER_COPIES],
)
def test_a_copy_goes_on_as_its_original_and_apart_from_it(kind, how):
    make, step = STATEFUL[kind]
    original = make()
    step(original)
    twin = (COPIES | SAMPLER_COPIES)[how](original)
    expected = [step(original), step(original)]
    assert expected[0] != expected[1]
    assert [step(twin), step(twin)] == expected


def test_damaged_bytes_are_refused():
    saved = used_sampler().save()
    for damaged in (b"", saved[:-1], saved[:20] + bytes([saved[20] ^ 1]) + saved[21:]):
        with pytest.raises(tokpick.Error):
            tokpick.Sampler.restore(damaged)


def test_pickles_of_the_first_format_open():
    rng = pickle.loads(b"\x80\x02ctokpick\nGenerator\n)\x81K*K\x07\x86b.")
    assert rng.seeds(1)[0] == tokpick.default_rng(42).seeds(8)[7]
    batch = pickle.loads(b"\x80\x02ctokpick\nBatch\n(NNNNN}K\x01Vwhy\nst\x81.")
    assert (batch.errors, batch.entropies) == ({1: "why"}, None)


def test_a_pickle_names_no_private_module():
    error = tokpick.Error("why", tokpick.Status.NAN_LOGIT)
    assert pickle.loads(pickle.dumps(error)).status == tokpick.Status.NAN_LOGIT
    assert b"tokpick._" not in pickle.dumps([error, *(make() for make, _ in STATEFUL.values())])
