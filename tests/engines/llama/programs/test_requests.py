"""Every sampling field means what it means on the stock chain."""

import json
import random

import pytest
from comparing import OPEN, STORY, ask_both, assert_same_distribution, distribution

NEXT = {"n_predict": 1, "n_probs": 25, "post_sampling_probs": True}
UNFILTERED = {"top_k": 0, "top_p": 1, "min_p": 0}
WIDE = {"top_k": 20, "top_p": 1, "min_p": 0}
ADAPTIVE = {"samplers": ["adaptive_p", "top_k"], "top_k": 12}

ON_TOKPICK = [
    {},
    UNFILTERED,
    UNFILTERED | {"top_p": 0.6},
    UNFILTERED | {"min_p": 0.02, "temperature": 1.7},
    UNFILTERED | {"top_n_sigma": 0.8},
    UNFILTERED | {"typical_p": 0.4},
    {"top_p": 0.1, "min_p": 0.9, "min_keep": 6},
    WIDE | {"xtc_probability": 1, "xtc_threshold": 0.03},
    WIDE | {"dynatemp_range": 0.6, "dynatemp_exponent": 2},
    WIDE | {"repeat_penalty": 1.4, "presence_penalty": 0.3, "frequency_penalty": 0.5},
    WIDE | {"repeat_penalty": 1.4, "repeat_last_n": 3},
    WIDE | {"repeat_penalty": 1.4, "repeat_last_n": 0},
    WIDE | {"dry_multiplier": 0.8},
    WIDE | {"dry_multiplier": 0.8, "dry_base": 3, "dry_sequence_breakers": ["keeper"]},
    WIDE | {"dry_multiplier": 0.8, "dry_penalty_last_n": 0},
    WIDE | {"logit_bias": [[" lamp", False], [" fire", 2.5], [" fire", 1], [" to", -3]]},
    {"mirostat": 2, "mirostat_tau": 3, "repeat_penalty": 2, "temperature": 1.2},
    ADAPTIVE | {"adaptive_target": 0.2},
    ADAPTIVE | {"adaptive_target": 0},
    ADAPTIVE | {"adaptive_target": -1},
    {"adaptive_target": 0.2},
    {"samplers": ["temperature", "min_p", "top_k"], "temperature": 2},
    {"samplers": ["top_k", "temperature", "top_p", "top_n_sigma"], "top_n_sigma": 2},
    {"samplers": "tpk", "temperature": 0.6},
    {"samplers": ["top_k", "penalties", "dry"]},
    {"samplers": ["dry", "penalties", "top_k"], "dry_multiplier": 1, "presence_penalty": 1},
    {"samplers": [], "temperature": 0, "repeat_penalty": 2},
    {"temperature": 0},
    {"temperature": 0, "xtc_probability": 1, "xtc_threshold": 0.03},
    {"temperature": -1},
    {"top_p": 1.5, "min_p": -1},
    {"top_p": -1},
    {"min_p": 7},
    {"top_k": -5},
    {"top_k": 10**9},
    {"typical_p": 3, "top_n_sigma": 0, "dynatemp_range": -1},
    {"typical_p": -1},
    {"xtc_probability": 5, "xtc_threshold": 0.7},
    WIDE | {"dry_multiplier": 1, "dry_base": 0.5},
    WIDE | {"presence_penalty": -2, "repeat_penalty": 0.5, "repeat_last_n": 10**6},
]

ON_STOCK = [
    {"mirostat": 1},
    {"mirostat": 2, "mirostat_tau": 0},
    {"samplers": ["top_k", "infill"]},
    {"samplers": ["top_k", "temperature", "temperature"]},
    {"samplers": ["top_k", "penalties"], "repeat_penalty": 1.5},
    {"samplers": ["dry", "penalties", "top_k"], "dry_multiplier": 1, "repeat_penalty": 1.5},
    {"dry_multiplier": 1, "dry_allowed_length": 0},
    {"dry_multiplier": -1},
    {"dynatemp_range": 0.5, "dynatemp_exponent": -1},
    {"backend_sampling": True},
]


@pytest.mark.parametrize("fields", ON_TOKPICK, ids=json.dumps)
def test_the_distribution_is_stocks(servers, fields):
    for prompt in (STORY, OPEN):
        stock, ours = ask_both(servers, prompt, **NEXT | fields)
        assert_same_distribution(distribution(stock), distribution(ours))
        drawn = ours["completion_probabilities"][0]
        assert drawn["prob"] == distribution(ours).get(drawn["id"], drawn["prob"]) > 0


@pytest.mark.parametrize("fields", ON_STOCK, ids=json.dumps)
def test_what_tokpick_cannot_express_runs_on_the_stock_chain(servers, fields):
    stock, ours = ask_both(servers, STORY, on_stock=True, n_predict=5, **fields)
    assert ours["content"] == stock["content"]


@pytest.mark.parametrize("fields", [{"repeat_penalty": 0}, {"repeat_last_n": -1}], ids=json.dumps)
def test_what_stock_refuses_is_refused(servers, fields):
    stock, ours = (each.call("/completion", {"prompt": OPEN} | fields) for each in servers)
    assert ours == stock
    assert ours[0] == 400


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"repeat_penalty": 1.3, "frequency_penalty": 0.2, "repeat_last_n": 16},
        {"dry_multiplier": 2},
    ],
    ids=json.dumps,
)
def test_greedy_text_is_stocks(servers, fields):
    stock, ours = ask_both(servers, STORY, n_predict=32, temperature=0, **fields)
    assert ours["content"] == stock["content"]
    assert ours["tokens_predicted"] == 32


def test_raw_probabilities_are_stocks(servers):
    """The bias makes the token one that is not among the best."""
    fields = {"n_predict": 4, "n_probs": 10, "temperature": 0, "logit_bias": [[" purple", 20]]}
    stock, ours = (each["completion_probabilities"] for each in ask_both(servers, OPEN, **fields))
    assert ours[0]["id"] not in [each["id"] for each in ours[0]["top_logprobs"]]
    for theirs, mine in zip(stock, ours, strict=True):
        expected, actual = ([step, *step["top_logprobs"]] for step in (theirs, mine))
        assert [each["id"] for each in actual] == [each["id"] for each in expected]
        assert [each["logprob"] for each in actual] == pytest.approx(
            [each["logprob"] for each in expected], abs=2e-3
        )


def test_probabilities_after_sampling_precede_the_tokens_own_penalty(servers):
    """Each step's distribution is that of a new request whose prompt holds the answer so far."""
    stock, ours = servers
    fields = NEXT | WIDE | {"presence_penalty": 2, "seed": 3}
    prompt = stock.post("/tokenize", content=STORY)["tokens"]
    answer = ours.complete(prompt, **fields | {"n_predict": 4, "cache_prompt": False})
    for step, drawn in enumerate(answer["completion_probabilities"]):
        expected = stock.complete(prompt, cache_prompt=step > 0, **fields)
        assert_same_distribution(distribution(expected), distribution(answer, step))
        prompt.append(drawn["id"])


def test_a_seed_repeats_its_text_and_no_seed_does_not(servers):
    def text(seed, **more):
        fields = {"n_predict": 10, "temperature": 2, "min_p": 0, "cache_prompt": False}
        return servers[1].complete(OPEN, seed=seed, **fields, **more)["content"]

    assert text(5) == text(5) == text(5, n_probs=3, post_sampling_probs=True) != text(6)
    assert len({text(-1) for _ in range(3)}) == 3


def test_draws_follow_the_distribution(servers):
    fields = {"n_predict": 1, "top_k": 3, "min_p": 0, "top_p": 1}
    counts = dict.fromkeys(expected := distribution(servers[0].complete(OPEN, **NEXT | fields)), 0)
    for seed in range(150):
        counts[servers[1].complete(OPEN, seed=seed, return_tokens=True, **fields)["tokens"][0]] += 1
    assert sum((counts[i] - 150 * p) ** 2 / (150 * p) for i, p in expected.items()) < 18  # 1e-4


def test_an_answer_outlives_context_shifts(servers):
    """It is also longer than the sampler's history, which must forget."""
    fields = {"temperature": 0, "repeat_penalty": 1.2, "dry_multiplier": 0.5, "ignore_eos": True}
    stock, ours = ask_both(servers, STORY * 12, n_predict=320, **fields)
    assert (ours["tokens_predicted"], ours["stop_type"]) == (320, "limit")
    assert ours["content"] == stock["content"]


def test_ignore_eos_bans_the_end(servers):
    fields = {"n_predict": 3, "logit_bias": [[2, 100]]}
    for ignore_eos, stop in ((False, "eos"), (True, "limit")):
        answers = ask_both(servers, OPEN, ignore_eos=ignore_eos, **fields)
        assert [each["stop_type"] for each in answers] == [stop, stop]


def test_one_seed_favours_no_name_across_prompts(servers):
    pets = (
        "dog cat horse rabbit parrot hamster goat pig duck mouse turtle snake lizard cow hen frog"
    )
    fields = {"seed": 42, "temperature": 1, "top_k": 0, "min_p": 0, "n_predict": 1}
    names = {
        servers[1].complete(f"My new {pet} is named", **fields)["content"] for pet in pets.split()
    }
    assert len(names) >= 11


def test_a_text_asked_for_a_token_at_a_time_is_that_of_one_request(servers):
    ours, fields = servers[1], {"seed": 7, "temperature": 1.2, "return_tokens": True}
    text = ours.post("/tokenize", content=OPEN)["tokens"]
    whole = ours.complete(text, n_predict=12, cache_prompt=False, **fields)["tokens"]
    for step in range(12):
        text += ours.complete(text, n_predict=1, cache_prompt=step > 0, **fields)["tokens"]
    assert text[-12:] == whole


ODD = {
    "temperature": [-3, 1e-6, 0.7, 50],
    "top_k": [-1, 0, 1, 7, 10**9],
    "top_p": [-1, 0, 0.6, 9],
    "min_p": [-1, 0, 0.2, 2],
    "typical_p": [0, 0.5, 4],
    "top_n_sigma": [-2, 0.4],
    "min_keep": [-4, 3],
    "dynatemp_range": [-1, 0.4],
    "xtc_probability": [-1, 1, 6],
    "repeat_penalty": [0.3, 1.5, 0],
    "repeat_last_n": [0, 2, 10**9],
    "presence_penalty": [-9, 1],
    "frequency_penalty": [0.5],
    "dry_multiplier": [-1, 0.9],
    "dry_base": [0, 1, 40],
    "dry_allowed_length": [0, 1, 10**6],
    "dry_sequence_breakers": [["assistant", "keeper", "é"], ["x" * 90], [""]],
    "logit_bias": [[[" lamp", False]], [[10**6, 1], [-1, 1], [260, 3]]],
    "samplers": ["mpkt", "edk", "tk", []],
    "ignore_eos": [True],
}


def test_odd_requests_succeed_and_keep_what_stock_does(servers):
    rng, compared = random.Random(1), 0
    for _ in range(60):
        fields = {name: rng.choice(ODD[name]) for name in rng.sample(sorted(ODD), 5)}
        greedy = fields | {"temperature": 0, "dynatemp_range": 0, "samplers": "edkypmxt"}
        greedy["grammar"] = rng.choice(["", 'root ::= [a-z ]+ "."'])
        common = {"prompt": STORY, "seed": 1, "cache_prompt": False}
        for request in (NEXT | fields, greedy | {"n_predict": 4, "xtc_probability": 0}):
            (status, stock), ours = (each.call("/completion", common | request) for each in servers)
            assert ours[0] == status, (request, ours)
            if status != 200:
                continue
            compared += 1
            stock, ours = json.loads(stock), json.loads(ours[1])
            if "n_probs" in request:
                assert_same_distribution(distribution(stock), distribution(ours), request)
            else:
                assert ours["content"] == stock["content"], request
    assert compared > 80
