"""Seeded rows and parameters for the scenarios of Python and of the command."""

import math

import numpy as np

FILTERS = {
    "top_k": [-1, 1, 3, 40],
    "top_p": [0, 0.5, 0.9, 0.95],
    "min_p": [0.001, 0.05, 0.3],
    "min_keep": [2, 5],
    "top_n_sigma": [0.5, 2],
    "typical_p": [0.3, 0.9],
    "epsilon_cutoff": [3e-4, 0.05],
    "eta_cutoff": [3e-4, 0.05],
    "xtc_probability": [0.5, 1],
    "xtc_threshold": [0.01, 0.2],
    "dynatemp_range": [0.3, 1],
    "dynatemp_exponent": [0.5, 2],
    "mirostat_tau": [2, 4],
    "mirostat_eta": [0.5, 1],
}
EDITS = {
    "repetition_penalty": [0.8, 1.3],
    "presence_penalty": [-0.5, 1],
    "frequency_penalty": [0.1, 0.7],
    "penalty_window": [-1, 0, 2, 8],
    "dry_multiplier": [0.8, 3],
    "dry_base": [1.1, 3],
    "dry_allowed_length": [1, 3],
    "dry_window": [-1, 0, 6],
    "min_tokens": [2, 9],
    "no_repeat_ngram": [2, 3],
}
# What must be set for each of these to act.
NEEDS = {
    "xtc_threshold": "xtc_probability",
    "dynatemp_exponent": "dynatemp_range",
    "mirostat_eta": "mirostat_tau",
    "penalty_window": "presence_penalty",
    "dry_base": "dry_multiplier",
    "dry_allowed_length": "dry_multiplier",
    "dry_window": "dry_multiplier",
    "dry_breakers": "dry_multiplier",
    "min_tokens": "end_tokens",
}
LIKELY = 4  # the first ids are raised, and edits and histories use them


def likely_ids(random, count):
    return [random.randrange(LIKELY) for _ in range(count)]


def invent_rows(random, count, vocab):
    """In float64, which float32 holds exactly."""
    rows = np.array([[random.gauss(0, 2) for _ in range(vocab)] for _ in range(count)])
    rows[:, :LIKELY] = rows[:, :LIKELY] / 2 + math.log(vocab) + 1
    if random.random() < 0.15:
        odd = random.choice([-math.inf, -math.inf, math.inf, math.nan])
        rows[random.randrange(count), random.randrange(vocab)] = odd
    return rows.astype(np.float32).astype(np.float64)


def invent_params(random):
    sequences = [likely_ids(random, random.randint(1, 3)) for _ in range(2)]
    choices = {
        **FILTERS,
        **EDITS,
        "bias": [{1: 1.5, 2: -2.0}, {0: -math.inf}, {3: math.inf}],
        "dry_breakers": [sequences],
        "bad_words": [sequences],
        "end_tokens": [[0], [1, 2]],
        "order": ["default", "llama.cpp", "llama.cpp", "vllm"],
    }
    names = random.sample(sorted(choices), random.choice([0, 1, 2, 4, 8]))
    names += [NEEDS[name] for name in names if name in NEEDS]
    params = {name: random.choice(choices[name]) for name in names}
    if random.random() < 0.9:
        params["temperature"] = random.choice([0, 0.7, 1, 1, 1.5])
    if random.random() < 0.8:
        params["seed"] = random.choice([1, random.getrandbits(64)])
    if random.random() < 0.04:
        params[random.choice(["temperature", "top_p", "dry_base"])] = random.choice([-1, math.nan])
    return params


def bans_across_prompt(params):
    return params.get("order") == "vllm" and "bad_words" in params


def bans_by_edit(params):
    bans = {"bias", "bad_words", "min_tokens", "no_repeat_ngram"}
    return not bans.isdisjoint(params)
