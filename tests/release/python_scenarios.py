"""python_scenarios.py SCALE PACKAGE_FOLDER: prints what the release's Python names answer."""

import copy
import enum
import hashlib
import random
import sys
from pathlib import Path

import numpy as np
import tokpick
import torch
from inputs import bans_across_prompt, bans_by_edit, invent_params, invent_rows, likely_ids

# A result keeps its type, and a named tuple its length, since callers unpack it.
FIELDS = {
    "Shortlist": ["ids", "logits", "probs"],
    "Logprobs": ["logprob", "top_ids", "top_logprobs"],
    "BeamResult": ["tokens", "score"],
}
APPROXIMATE = {"logprobs", "logsumexp", "softmax", "log_softmax", "results"}


def words(value, approximate):
    if isinstance(value, tokpick.Error):
        return f"status={value.status.value} {value.status.name} {isinstance(value, ValueError)}"
    if isinstance(value, np.ndarray):
        kind = f"{value.dtype}{list(value.shape)}"
        if approximate and value.dtype.kind == "f":
            return f"{kind} {words(value.ravel()[:8].tolist(), approximate)}"
        return f"{kind} #{hashlib.sha256(value.tobytes()).hexdigest()[:8]}"
    if isinstance(value, tuple | list):
        named = [getattr(value, field) for field in FIELDS.get(type(value).__name__, [])]
        items = " ".join(words(item, approximate) for item in [*value, *named])
        return f"{type(value).__name__}( {items} )"
    if isinstance(value, float) and approximate:
        return f"~{value}"
    if isinstance(value, int | float | bytes | str | enum.Enum | None):
        return repr(value)
    return type(value).__name__


def say(function, *arguments, **keywords):
    """Calls, prints the result or the error, and returns the result or None."""
    name = function.__name__
    try:
        result = function(*arguments, **keywords)
    except (tokpick.Error, TypeError) as error:
        print(name, words(error, False))
        return None
    print(name, words(result, name in APPROXIMATE))
    return result


def held(rng, rows):
    """The rows in one of the forms that callers hold."""
    padded = np.pad(rows.astype(np.float32), [(0, 0)] * (rows.ndim - 1) + [(1, 2)])
    forms = [
        lambda: rows,
        rows.tolist,
        lambda: rows.astype(np.float32),
        lambda: rows.astype(np.float16),
        lambda: padded[..., 1:-2],
        lambda: np.asfortranarray(rows, np.float32),
        lambda: torch.tensor(rows, dtype=rng.choice([torch.float32, torch.half, torch.bfloat16])),
        lambda: torch.tensor(rows, dtype=torch.float32, requires_grad=True),
    ]
    return rng.choice(forms)()


def invent_mask(rng, vocab, rows=None):
    if rng.random() < 0.7:
        return None
    masks = [tokpick.mask_allow(rng.sample(range(vocab), 5), vocab) for _ in range(rows or 1)]
    mask = np.stack(masks) if rows and rng.random() < 0.5 else masks[0]
    return mask.view(rng.choice([np.int32, np.uint32]))


def play_kernels(rng, vocab):
    rows, mask = invent_rows(rng, 3, vocab), invent_mask(rng, vocab)
    inexact = mask is None and rng.random() < 0.3
    row = rows[0] * 1.0000001 + 1000 if inexact else held(rng, rows[0])
    temperature, share = rng.choice([0, 0.7, 2]), rng.choice([0.05, 0.9])
    say(tokpick.argmax, logits=row, mask=mask)
    say(tokpick.logsumexp, logits=row, mask=mask)
    say(tokpick.top_k, logits=row, k=rng.choice([0, 3, 999]), mask=mask)
    say(tokpick.top_p, logits=row, temperature=temperature, top_p=share, mask=mask)
    say(tokpick.min_p, logits=row, temperature=temperature, min_p=share, mask=mask)
    for logits in (row, held(rng, rows)):
        say(tokpick.top_p_filter, logits=logits, temperature=temperature, top_p=share)
        say(tokpick.softmax, logits=logits, temperature=temperature, mask=mask)
        say(tokpick.log_softmax, logits, mask=mask, precise=rng.random() < 0.1)


def play_step(rng, vocab):
    rows, params = invent_rows(rng, 3, vocab), invent_params(rng)
    inexact = rng.random() < 0.2
    row, mask = (
        rows[0] * 1.0000001 + 1000 if inexact else held(rng, rows[0]),
        invent_mask(rng, vocab),
    )
    print("given", params)
    if inexact and (bans_by_edit(params) or mask is not None):
        print("may narrowing")
    if params and set(params) <= {"seed", "order"}:
        print("may seed-alone")
    say(tokpick.check_params, vocab=vocab, **params)
    for position in range(4):
        say(tokpick.sample, logits=row, position=position, mask=mask, **params)
    say(tokpick.filter, logits=row, mask=mask, **params)
    say(tokpick.shortlist, logits=row, n=rng.choice([0, 3, 999]), mask=mask, **params)
    say(tokpick.sample, held(rng, rows), mask=invent_mask(rng, vocab, 3), **params)
    say(tokpick.filter, held(rng, rows), mask=invent_mask(rng, vocab, 3), **params)
    say(tokpick.logprobs, row, 1, mask=mask)
    say(tokpick.logprobs, logits=row, token=2, top_n=3, mask=mask, **params)


def play_batch(rng, vocab):
    settings = [invent_params(rng) | {"dry_base": 2, "top_p": 0.9} for _ in range(4)]
    print("given", settings)
    logits, mask = held(rng, invent_rows(rng, 4, vocab)), invent_mask(rng, vocab, 4)
    settings = [params | {"temperature": rng.choice([0, 1, 2])} for params in settings]
    positions = rng.choice([None, [5, 0, 1, 99]])
    say(tokpick.sample_batch, logits=logits, settings=settings, positions=positions, mask=mask)
    say(tokpick.sample_batch, logits, [tokpick.Sampler(vocab, 9, **one) for one in settings])


def verify(rng, sampler, vocab, end_tokens):
    rows, draft = invent_rows(rng, 3, vocab), likely_ids(rng, 2)
    probs = rng.choice([None, np.full((2, vocab), 1 / vocab, np.float32)])
    if not set(draft).isdisjoint(end_tokens):
        print("may draft-ends")
    acceptance = rng.choice(["match", "ratio"])
    say(sampler.verify, held(rng, rows), draft=draft, acceptance=acceptance, draft_probs=probs)


def play_sequence(rng, vocab):
    params = invent_params(rng)
    sampler = say(tokpick.Sampler, vocab=vocab, max_history=rng.choice([30, 999]), **params)
    if sampler is None:
        return
    say(sampler.prompt, ids=[*likely_ids(rng, 9), -1, *likely_ids(rng, 3)])
    for _ in range(30):
        print("given", params, sampler.position)
        if bans_across_prompt(params) and sampler.position < 2:
            print("may vllm-bad-words")
        row, mask = held(rng, invent_rows(rng, 1, vocab)[0]), invent_mask(rng, vocab)
        token = say(sampler.sample, logits=row, mask=mask)
        say(sampler.filter, logits=row, mask=mask)
        say(sampler.shortlist, logits=row, n=3, mask=mask)
        say(sampler.logprobs, logits=row, token=1, top_n=2, mask=mask)
        say(sampler.accept, token=token or 0)
        action = rng.randrange(20)
        if action < 3:
            verify(rng, sampler, vocab, params.get("end_tokens", []))
        elif action == 3:
            say(sampler.rewind, count=rng.choice([1, 4]))
        elif action == 4:
            sampler = rng.choice([copy.copy, tokpick.Sampler.clone])(sampler)
        elif action == 5:
            changes = invent_params(rng) | {"temperature": 1, "top_p": 0.99, "dry_base": 2}
            say(sampler.update, **changes)
            params |= changes
        elif action == 6:
            say(sampler.reset)


def play_decoding(rng, vocab):
    limits = {"max_tokens": rng.choice([0, 9]), "context_length": 20, "prompt_length": 8}
    stopper = tokpick.Stopper(strings=["ab", b"\n\n"], end_tokens=[7], **limits)
    for _ in range(20):
        piece = rng.choice(["a", "b", "\n", "é", b"\xc3", b"\xa9", "cc"])
        if say(stopper.push, token=rng.randrange(30), piece=piece) is None or rng.random() < 0.1:
            say(stopper.flush)
            print("match", stopper.match)
            stopper.reset()

    choice = tokpick.Choice(labels=[[0, 1], [0, 1, 2], [3]], vocab=vocab, end_token=4)
    for token in [rng.randrange(5) for _ in range(20)]:
        print("mask", words(choice.mask, False))
        if say(choice.accept, token=token) is not None:
            choice.reset()

    early = rng.choice([False, True, "never"])
    options = {"length_penalty": rng.choice([1, 2]), "end_tokens": [0], "early_stopping": early}
    beams = rng.choice([tokpick.Beams(), tokpick.Beams(width=3, max_tokens=6, **options)])
    live = 1
    while live:
        logits, mask = held(rng, invent_rows(rng, live, vocab)), invent_mask(rng, vocab, live)
        step = say(beams.step, logits=logits, mask=mask)
        live = len(step[0]) if step else live
    say(beams.results)
    say(beams.reset)


def play_generate(rng, vocab):
    """Calls the logits processor as transformers' generate does."""
    params = {"temperature": 1, "presence_penalty": 1, "top_p": 0.9, "seed": rng.getrandbits(64)}
    arguments = tokpick.for_generate(**params)
    print("generate", arguments["do_sample"], arguments["num_beams"])
    tokens = torch.tensor([likely_ids(rng, 5), likely_ids(rng, 5)])
    for _ in range(8):
        scores = torch.tensor(invent_rows(rng, 2, vocab)).float().nan_to_num(0, 9, -9)
        for processor in arguments["logits_processor"]:
            scores = processor(tokens, scores)
        tokens = torch.cat([tokens, scores.argmax(-1, keepdim=True)], -1)
    print("tokens", tokens.tolist())


def say_names():
    print("scenario names")
    statuses = "BAD_ARGUMENT NAN_LOGIT NO_CANDIDATE TOO_LARGE UNSUPPORTED_ISA NOT_BUILT"
    print("statuses", [tokpick.Status[name].value for name in statuses.split()])
    reasons = "NONE END_TOKEN STRING MAX_TOKENS CONTEXT"
    print("reasons", [tokpick.StopReason[name].value for name in reasons.split()])
    print("types", [getattr(tokpick, name).__name__ for name in FIELDS], tokpick.Params(top_k=1))
    say(tokpick.supported_isas)
    for name in ("scalar", "none", "auto"):
        say(tokpick.use_isa, name=name)
        say(tokpick.isa)
    say(tokpick.sample, [1, 2], no_such_parameter=1)
    say(tokpick.sample, [])
    say(tokpick.sample, np.array([1, 3, 2]))
    say(tokpick.mask_allow, ids=[1, 40], vocab=41)


def push_to_copy():
    stopper = tokpick.Stopper(max_tokens=2)
    copy.copy(stopper).push(1, "a")
    return stopper.push(1, "a")


def say_corrected():
    rows = np.array([[2, 1, 0, 5, 3], [0, 1, 2, 3, 9]], np.float32)
    cases = [
        ("narrowing", tokpick.sample, [[1e9, 0.1, 0.2]], {"bias": {0: -np.inf}}),
        ("seed-alone", tokpick.logprobs, [[2, 1, 0], 1], {"seed": 1}),
        ("bad-row-alone", tokpick.sample_batch, [rows, [{}, {"top_k": None}]], {}),
        ("mask-of-flags", tokpick.sample, [rows[0]], {"mask": np.ones(5, "i4")}),
        ("shared-copies", push_to_copy, [], {}),
        ("more-shapes", tokpick.sample, [rows[0]], {"mask": np.ones(5, bool)}),
        ("more-shapes", tokpick.sample, [rows[:, None]], {}),
        ("more-shapes", tokpick.argmax, [rows], {}),
    ]
    for number, (correction, function, arguments, keywords) in enumerate(cases):
        print(f"scenario corrected-{number}\nmay {correction}")
        say(function, *arguments, **keywords)


def main(scale, package_folder):
    assert Path(tokpick.__file__).is_relative_to(package_folder), tokpick.__file__
    say_names()
    say_corrected()
    counts = {play_kernels: 100, play_step: 500, play_batch: 100, play_sequence: 150}
    for play, count in (counts | {play_decoding: 50, play_generate: 10}).items():
        for number in range(int(count * float(scale))):
            name = f"{play.__name__.removeprefix('play_')}-{number}"
            print("scenario", name)
            rng = random.Random(name)
            play(rng, rng.choice([6, 40, 300]))


if __name__ == "__main__":
    main(*sys.argv[1:])
