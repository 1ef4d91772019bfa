"""`generate` gives the same tokens with a head as with TOKPICK_HEAD=0, from fewer projections."""

import copy
import functools
import gc
import logging
import math
import os
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokpick
import torch
import transformers as hf
from conftest import (
    CHATS,
    PROMPTS,
    SAMPLING,
    SCORES,
    T5,
    VOCAB,
    after_each_step,
    generated_model,
    pretrained,
)
from tokpick.transformers import _lazy, patch

SCALE = int(os.environ.get("TOKPICK_TEST_SCALE", "1"))


@pytest.mark.parametrize(
    ("name", "dtype", "rows"), [("distilbert/distilgpt2", "float32", 5), (T5, "bfloat16", 2)]
)
def test_real_models(compare, name, dtype, rows):
    texts = [chat["prompt"] for chat in CHATS] * rows * SCALE
    model = pretrained(name, dtype=dtype)
    tokenizer = hf.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    with patch(model) as handle:
        handle.build(**tokenizer("Tell me a story.", return_tensors="pt"))
        for turn in range(2 * SCALE):
            arguments = {"min_new_tokens": 12, "max_new_tokens": 12}
            arguments |= {"do_sample": True, "temperature": 0.9, "seed": turn} if turn % 2 else {}
            batch = tokenizer(texts[turn * rows :][:rows], padding=True, return_tensors="pt")
            arguments["attention_mask"] = batch.attention_mask
            assert compare(model, batch.input_ids, **arguments) > 0.5
    assert handle.steps["unbuilt"] == 16  # no logit fell outside its bounds


@pytest.mark.parametrize("rows", [1, 2, 5, 16])
def test_any_batch(small, compare, rows):
    prompts = torch.arange(3, 3 + 2 * rows).view(rows, 2)
    assert compare(small, prompts, eos_token_id=None) > 0.8
    assert compare(small, prompts, eos_token_id=None, **SAMPLING, top_k=2) > 0.8


PADDED = torch.tensor([[0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 1, 1]])


@pytest.mark.parametrize("mode", [{}, SAMPLING | {"top_k": 4}], ids=["greedy", "sampling"])
def test_processors_that_a_head_serves(small, compare, mode):
    likely = small.generate(PROMPTS, max_new_tokens=4, **mode)[:, 3:].tolist()
    first = [row[0] for row in likely]
    for arguments in [
        {"suppress_tokens": [*likely[0], -1, VOCAB], "begin_suppress_tokens": first},
        {"bad_words_ids": [likely[0][:2], likely[1][:1]], "suppress_tokens": [5]},
        {"eos_token_id": first, "min_new_tokens": 3, "forced_eos_token_id": 2},
        {"eos_token_id": first[:2], "min_length": 4},
        {"eos_token_id": first[:2]},
        {"no_repeat_ngram_size": 1, "encoder_no_repeat_ngram_size": 1, "attention_mask": PADDED},
        {"repetition_penalty": 0.4, "attention_mask": PADDED},
        {"dry_multiplier": 2, "presence_penalty": 1},
        {"use_cache": False},
        {"prefill_chunk_size": 2},
    ]:
        assert compare(small, **mode, **arguments) > 0.5, arguments
    assert compare(small, PROMPTS[:1, :1], **mode, forced_bos_token_id=5) > 0.5


def test_scores_of_a_top_k(small, compare):
    assert compare(small, PROMPTS[:1], **SAMPLING, **SCORES, top_k=2, num_return_sequences=2) > 0.5


def test_the_handle_says_why_a_call_needs_every_logit(small, compare):
    for outcome, arguments in [
        ("needs_all", SCORES),
        ("needs_all", SAMPLING | SCORES | {"top_k": 0}),
        ("needs_all", SAMPLING | {"return_dict_in_generate": True, "output_logits": True}),
        ("needs_all", SAMPLING | {"top_k": 0, "typical_p": 0.9}),
        ("processor", {"sequence_bias": [[[4], 3.0]]}),
        ("processor", {"renormalize_logits": True}),
        ("search", {"num_beams": 2}),
        ("search", {"assistant_model": generated_model()}),
        ("one_token", {"max_new_tokens": 1}),
        ("loose", SAMPLING | {"top_k": VOCAB - 1, "temperature": 50.0, "max_new_tokens": 2}),
    ]:
        before = small.handle.steps
        assert compare(small, PROMPTS[:1], **arguments) == 0, arguments
        assert set(small.handle.steps - before) - {"off"} == {outcome}
    before = small.handle.steps
    compare(small, eos_token_id=None)
    assert small.handle.steps - before == {"off": 48, "served": 48}


@pytest.mark.parametrize("kind", ["llama", "phi"], ids=["plain", "biased"])
def test_autocast_around_a_call(compare, kind):
    model = generated_model(kind)
    with patch(model) as handle, torch.autocast("cpu"):
        handle.build(PROMPTS)
        assert compare(model, eos_token_id=None, max_new_tokens=40) == 1


def test_a_lower_matmul_precision_keeps_the_head_off(small, compare, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn.matmul, "fp32_precision", "bf16")
    assert compare(small) == 0


def test_a_penalty_is_told_each_token_once(small, compare, monkeypatch):
    prompt, told = tokpick.Sampler.prompt, []
    monkeypatch.setattr(
        tokpick.Sampler, "prompt", lambda s, ids: told.extend(ids) or prompt(s, ids)
    )
    assert compare(small, PROMPTS[:1], repetition_penalty=1.3, eos_token_id=None) > 0.8
    assert len(told) == 3 + 11


def test_rows_without_a_token(small, compare):
    everything = {"suppress_tokens": range(VOCAB), "max_new_tokens": 2}
    assert compare(small, **everything) == 0
    with pytest.raises(tokpick.Error, match="banned"):
        small.generate(PROMPTS, **SAMPLING, **everything)
    small.model.norm.weight.data[0] = math.nan
    compare(small)


@pytest.mark.parametrize(
    "odd",
    [
        lambda logits: -logits,
        lambda logits: logits * -2,
        lambda logits: (logits.mul_(0.1), logits)[1],
        lambda logits: (logits * 2, logits[..., ::2].fill_(-9))[0],
        lambda logits: logits.tanh() + torch.arange(VOCAB) / VOCAB,
        lambda logits: logits + torch.randn(VOCAB),
        lambda logits: logits.bfloat16(),
        lambda logits: torch.cat([logits[..., 9:], logits[..., :9]], -1),
        lambda logits: torch.from_numpy(logits.numpy()),
    ],
)
def test_a_model_that_does_something_else_to_its_logits(small, compare, odd):
    def forward(input_ids, **arguments):
        output = type(small).forward(small, input_ids, **arguments)
        output.logits = odd(output.logits)
        return output

    small.forward = functools.wraps(small.forward)(forward)
    assert compare(small, **SAMPLING) == 0
    assert small.handle.steps.keys() & {"model", "served"} <= {"model"}


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model(PROMPTS, labels=PROMPTS).loss.backward()
    optimizer.step()


def favour_one_token(model):
    """No other logit changes, so no exact one leaves its bounds."""
    logits, weight = model(PROMPTS).logits[0, -1], model.lm_head.weight
    weight.data[logits.argmin()] = 3 * weight.data[logits.argmax()]


@pytest.mark.parametrize(
    "change",
    [
        train,
        favour_one_token,
        lambda model: model.lm_head.weight.data.addmm_(torch.randn(VOCAB, 1), torch.ones(1, 128)),
        lambda model: model.resize_token_embeddings(VOCAB + 9, mean_resizing=False),
        lambda model: model.to(torch.bfloat16),
        lambda model: model.half(),
        lambda model: model.share_memory(),
        lambda model: model.set_output_embeddings(generated_model("phi").lm_head),
    ],
)
def test_changed_weights_are_followed(small, compare, change):
    change(small)
    assert compare(small) == 0
    small.handle.build(PROMPTS)
    assert compare(small) == 1


def test_any_number_of_threads_find_the_same_checksums(small, compare):
    before = torch.get_num_threads()
    torch.set_num_threads(before + 2)
    try:
        assert compare(small) == 1
        favour_one_token(small)
        assert compare(small) == 0
    finally:
        torch.set_num_threads(before)


def test_a_changed_bias_is_followed(compare):
    model = generated_model("phi")
    with patch(model) as handle:
        handle.build()
        model.lm_head.bias.data[77] = 99
        assert compare(model) == 0


def test_weights_that_change_during_a_call(small, monkeypatch):
    def negate(input_ids):
        if input_ids.shape[1] in (5, 15):
            small.lm_head.weight.data.neg_()

    arguments = {"stopping_criteria": after_each_step(negate), "max_new_tokens": 12}
    ours = small.generate(PROMPTS, **arguments)
    assert small.handle.steps["served"] == 2 * len(PROMPTS)
    monkeypatch.setenv("TOKPICK_HEAD", "0")
    assert small.generate(PROMPTS, **arguments).equal(ours)


def test_a_deleted_model_is_freed_at_once(clock):
    model = generated_model()
    handle = patch(model)
    handle.build()
    gc.disable()
    try:
        model.generate(PROMPTS, max_new_tokens=9, **SAMPLING)
        generate, weight = model.generate, weakref.ref(model.lm_head.weight)
        del model
        generate(PROMPTS, max_new_tokens=9, repetition_penalty=1.3)
        del generate
        assert weight() is None
    finally:
        gc.enable()
    handle.remove()


def test_old_weights_are_freed(small):
    storage = weakref.ref(small.lm_head.weight.untyped_storage())
    small.to(torch.bfloat16)
    gc.collect()
    assert storage() is None


def test_hooks_and_adapters_see_real_logits(small, compare):
    seen = []
    for module in (small, small.lm_head):
        with module.register_forward_hook(lambda *call: seen.append(call[2])):
            assert compare(small) == 0
    assert {type(getattr(each, "logits", each)) for each in seen} == {torch.Tensor}
    small.lm_head = torch.nn.Sequential(small.lm_head, torch.nn.Softplus())
    assert compare(small) == 0
    assert small.handle.steps["layer"] == 3 * 48
    with pytest.raises(ValueError, match="no head can serve that call: layer"):
        small.handle.build()


def test_the_model_is_untouched_during_a_call_and_after(small, compare):
    del small.handle
    before, inner = set(vars(small)), small.generate(PROMPTS, max_new_tokens=2, num_beams=2)

    def use_model(_):
        assert type(small(PROMPTS).logits) is torch.Tensor
        assert small.generate(PROMPTS, max_new_tokens=2, num_beams=2).equal(inner)
        assert copy.deepcopy(small)(PROMPTS).logits.equal(small(PROMPTS).logits)

    assert compare(small, stopping_criteria=after_each_step(use_model), max_new_tokens=3) > 0
    assert "forward" not in vars(small.lm_head)
    assert set(vars(small)) == before and b"Sketch" not in pickle.dumps(small)


def test_an_interruption_reaches_the_caller(small, compare, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as undo, pytest.raises(KeyboardInterrupt):
        undo.setattr(_lazy.LazyLogits, "some", interrupt)
        small.generate(PROMPTS, max_new_tokens=2, **SAMPLING)
    assert "forward" not in vars(small.lm_head)
    compare(small)


@pytest.mark.parametrize("own", [{}, {"presence_penalty": 1}])
def test_threads_share_a_head_and_get_their_own_texts(clock, monkeypatch, own):
    model, meeting = generated_model(), threading.Barrier(3, timeout=60)
    handle = patch(model, **own)
    handle.build()
    meet = after_each_step(lambda ids: meeting.wait() if ids.shape[1] < 12 else None)

    def text(row, **more):
        mode = SAMPLING | {"top_k": 3} if row else {}
        with torch.inference_mode(row == 2):
            prompt = PROMPTS[row, None]
            return model.generate(prompt, max_new_tokens=20 + 9 * row, **mode, **more).tolist()

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda row: text(row, stopping_criteria=meet), range(3)))
    assert handle.steps["served"] > 60
    monkeypatch.setenv("TOKPICK_HEAD", "0")
    assert together == [text(row) for row in range(3)]


def steps_of(model, tokens, **arguments):
    """The outcomes of a call that stops by itself after `tokens`."""
    stop = [lambda input_ids, scores: torch.tensor([input_ids.shape[1] == 3 + tokens])]
    with patch(model) as handle:
        arguments |= {"stopping_criteria": stop, "max_new_tokens": 2000, "eos_token_id": None}
        model.generate(PROMPTS[:1], **arguments)
    return handle.steps


def test_the_build_follows_the_tokens_that_were_generated(clock, caplog):
    model = generated_model()
    with caplog.at_level(logging.INFO, "tokpick"):
        assert steps_of(model, 20) + steps_of(model, 12) == {"unbuilt": 32}
        assert "sketch" not in caplog.text
        assert steps_of(model, 9) == {"unbuilt": 1, "served": 8}
        assert "sketch" in caplog.text


def test_the_build_takes_only_the_time_that_the_plan_gives_it(clock, monkeypatch):
    clock.tick, pieces = 0.01, []
    monkeypatch.setattr(tokpick._native.Sketch, "build", lambda *_: pieces.append(1) or 0)
    assert steps_of(generated_model(), 72) == {"unbuilt": 72}
    assert 0.4 * 40 < len(pieces) * clock.tick < 0.5 * 40


def test_a_head_that_is_slower_steps_back(clock, monkeypatch):
    model, some = generated_model(), _lazy.LazyLogits.some
    patch(model).build()

    def slow(logits, row, ids):
        torch.nn.functional.linear(logits.projection.hidden, logits.projection.weight)
        torch.nn.functional.linear(logits.projection.hidden, logits.projection.weight)
        return some(logits, row, ids)

    monkeypatch.setattr(_lazy.LazyLogits, "some", slow)
    steps = steps_of(model, 80)
    assert steps["slower"] > 60 and steps["served"] > 0
