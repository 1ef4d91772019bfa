"""`generate` gives the same tokens with a head as with TOKPICK_HEAD=0, from fewer projections."""

import copy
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
from conftest import CHATS, SCORES, T5, after_each_step, pretrained
from tokpick.transformers import _lazy, _shortcut, _sketch, patch

SCALE = int(os.environ.get("TOKPICK_TEST_SCALE", "1"))
VOCAB = 9001
PROMPTS = torch.tensor([[7, 8, 9], [10, 11, 12], [13, 14, 15], [16, 17, 18]])
SAMPLING = {"do_sample": True, "seed": 1}
SIZES = {"vocab_size": VOCAB, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = SIZES | {"hidden_size": 128, "intermediate_size": 8, "num_hidden_layers": 1}
DECODER |= {"num_attention_heads": 2, "num_key_value_heads": 2, "tie_word_embeddings": False}
PAIR = SIZES | {"d_model": 128, "decoder_start_token_id": 1}
for side in ("encoder", "decoder"):
    PAIR |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 8}

CONFIGS = {
    "plain": hf.LlamaConfig(**DECODER),
    "biased": hf.PhiConfig(**DECODER),
    "multiplied": hf.CohereConfig(logit_scale=0.3, **DECODER),
    "divided": hf.GraniteConfig(logits_scaling=6.0, **DECODER),
    "capped": hf.Gemma2Config(final_logit_softcapping=9.0, head_dim=8, **DECODER),
    "bart": hf.BartConfig(**PAIR),
}


def generated_model(kind="plain", dtype=torch.float32):
    torch.manual_seed(0)
    loader = hf.AutoModelForSeq2SeqLM if kind == "bart" else hf.AutoModelForCausalLM
    model = loader.from_config(copy.deepcopy(CONFIGS[kind]), dtype=dtype).eval()
    for each in (model.lm_head.weight, model.lm_head.bias, getattr(model, "final_logits_bias", 0)):
        if torch.is_tensor(each):
            each.data.normal_(0, 0.3)
    # As in a trained model, most tokens are far from the best.
    model.lm_head.weight.data[torch.rand(VOCAB) < 0.98] *= 0.15
    return model


def own_lines(caplog):
    """The log may also hold transformers' warnings."""
    return [each.getMessage() for each in caplog.records if each.name.startswith("tokpick")]


@pytest.fixture(autouse=True)
def projections(monkeypatch):
    """Gains an item for each product over a whole vocabulary.

    The library's own policy runs in these tests, on a clock by which such a product takes a second,
    and all else a microsecond between two readings.
    """
    linear, seen, ticks = torch.nn.functional.linear, [], [0]

    def counted(states, weight, bias=None):
        if len(weight) in (VOCAB, VOCAB + 9) or len(weight) > 30000:
            seen.append(states.shape)
            ticks[0] += 10**6
        return linear(states, weight, bias)

    def clock():
        ticks[0] += 1
        return ticks[0] / 1e6

    monkeypatch.setattr(torch.nn.functional, "linear", counted)
    monkeypatch.setattr(_sketch, "perf_counter", clock)
    return seen


def warm_up(model):
    """Generates until the policy has had the head built."""
    model.generate(PROMPTS, min_new_tokens=40, max_new_tokens=40)


@pytest.fixture
def small():
    """A patched model that has its head."""
    model = generated_model()
    patch(model)
    warm_up(model)
    return model


@pytest.fixture
def compare(monkeypatch, projections):
    """Asserts that a call gives the same either way. Returns the share of projections it saves."""

    def run(model, inputs=PROMPTS, **arguments):
        results, counts = [], []
        for switch in "01":
            monkeypatch.setenv("TOKPICK_HEAD", switch)
            projections.clear()
            torch.manual_seed(0)
            results.append(model.generate(inputs, **{"max_new_tokens": 12} | arguments))
            counts.append(len(projections))
        if not torch.is_tensor(results[0]):
            results = [{k: v for k, v in each.items() if "cache" not in k} for each in results]
        torch.testing.assert_close(*results, rtol=0, atol=1e-5)
        return 1 - counts[1] / counts[0]

    return run


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kind", CONFIGS)
def test_architectures(eager, compare, caplog, kind, dtype):
    model, steps = generated_model(kind, dtype), 32 * SCALE
    length = {"min_new_tokens": steps, "max_new_tokens": steps}
    with patch(model), caplog.at_level(logging.INFO, "tokpick"):
        assert compare(model, **SAMPLING, top_k=3, **length) > 0.5
        assert compare(model, repetition_penalty=1.3, **length) > 0.5
    assert len(own_lines(caplog)) == 1  # no logit fell outside its bounds


@pytest.mark.parametrize(
    ("name", "dtype", "rows"),
    [
        ("distilbert/distilgpt2", "float32", 4),
        (T5, "bfloat16", 2),
        ("openai/whisper-tiny", "float32", 2),
    ],
)
def test_real_models(monkeypatch, compare, caplog, name, dtype, rows):
    monkeypatch.setattr(_sketch, "STEPS_BEFORE_BUILD", 8)
    texts = [chat["prompt"] for chat in CHATS] * SCALE
    model = pretrained(name, dtype=dtype)
    tokenizer = hf.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    with patch(model), caplog.at_level(logging.INFO, "tokpick"):
        for turn in range(2 * SCALE):
            arguments = {"min_new_tokens": 24, "max_new_tokens": 24}
            arguments |= {"do_sample": True, "temperature": 0.9, "seed": turn} if turn % 2 else {}
            if "whisper" in name:
                inputs, arguments["language"] = None, "en"
                sound = torch.randn(rows, 1500, 384, generator=torch.manual_seed(turn))
                arguments["encoder_outputs"] = hf.modeling_outputs.BaseModelOutput(sound)
            else:
                batch = tokenizer(texts[turn * rows :][:rows], padding=True, return_tensors="pt")
                inputs, arguments["attention_mask"] = batch.input_ids, batch.attention_mask
            assert compare(model, inputs, **arguments) > 0.5
    assert len(own_lines(caplog)) == 1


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


def test_calls_that_need_every_logit(small, compare):
    def plain(input_ids, scores):
        assert type(scores) is torch.Tensor
        return scores

    for arguments in [
        SCORES,
        SAMPLING | SCORES | {"top_k": 0},
        SAMPLING | {"return_dict_in_generate": True, "output_logits": True},
        SAMPLING | {"top_k": 0, "typical_p": 0.9},
        SAMPLING | {"top_k": 0, "top_p": 0.5},
        SAMPLING | {"top_k": 0, "top_p": 0.9, "temperature": 1.5},
        {"logits_processor": [plain]},
        {"sequence_bias": [[[4], 3.0]]},
        {"num_beams": 2},
        {"assistant_model": small},
        {"max_new_tokens": 1},
    ]:
        assert compare(small, PROMPTS[:1], **arguments) == 0, arguments
    assert compare(small, PROMPTS.repeat(2, 1)) == 0
    with torch.autocast("cpu"):
        assert compare(small) == 0


def test_a_lower_matmul_precision_keeps_the_head_off(small, compare, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn.matmul, "fp32_precision", "bf16")
    assert compare(small) == 0


def test_a_penalty_is_told_each_token_once(small, compare, monkeypatch):
    prompt, told = tokpick.Sampler.prompt, []
    monkeypatch.setattr(
        tokpick.Sampler, "prompt", lambda s, ids: told.extend(ids) or prompt(s, ids)
    )
    assert compare(small, PROMPTS[:1], repetition_penalty=1.3, eos_token_id=None) == 1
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
def test_a_model_that_does_something_else_to_its_logits(eager, compare, odd):
    class Odd(hf.LlamaForCausalLM):
        def forward(self, input_ids, **arguments):
            output = super().forward(input_ids, **arguments)
            output.logits = odd(output.logits)
            return output

    model = Odd(CONFIGS["plain"]).eval()
    with patch(model):
        assert compare(model, **SAMPLING) == 0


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
        lambda model: model.set_output_embeddings(generated_model("biased").lm_head),
    ],
)
def test_changed_weights_are_followed(small, compare, change):
    change(small)
    assert 0.3 < compare(small) < 1
    assert compare(small) > 0.8


def test_a_changed_bias_is_followed(eager, compare):
    model = generated_model("bart")
    with patch(model):
        compare(model)
        model.final_logits_bias.data[0, 77] = 99
        assert compare(model) > 0.3


def test_weights_that_change_during_a_call(small, compare):
    def swap(input_ids):
        if input_ids.shape[1] in (5, 14):
            small.lm_head.weight[:2] = small.lm_head.weight[[1, 0]] * 1
            small.lm_head.weight.neg_()

    assert compare(small, stopping_criteria=after_each_step(swap)) > 0.3


def test_a_deleted_model_is_freed_at_once(eager):
    model = generated_model()
    handle = patch(model)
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


def test_the_model_is_untouched_during_a_call_and_after(small, compare):
    before, inner = pickle.dumps(small), small.generate(PROMPTS, max_new_tokens=2, num_beams=2)

    def use_model(_):
        assert type(small(PROMPTS).logits) is torch.Tensor
        assert small.generate(PROMPTS, max_new_tokens=2, num_beams=2).equal(inner)
        assert copy.deepcopy(small)(PROMPTS).logits.equal(small(PROMPTS).logits)

    assert compare(small, stopping_criteria=after_each_step(use_model), max_new_tokens=3) > 0
    assert "forward" not in vars(small.lm_head)
    assert len(pickle.dumps(small)) == len(before)


def test_an_interruption_reaches_the_caller(small, compare, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as undo, pytest.raises(KeyboardInterrupt):
        undo.setattr(_lazy.LazyLogits, "some", interrupt)
        small.generate(PROMPTS, max_new_tokens=2, **SAMPLING)
    assert "forward" not in vars(small.lm_head)
    assert compare(small) > 0.3


def test_threads_share_a_head(eager, projections, monkeypatch):
    model, meeting = generated_model(), threading.Barrier(3, timeout=60)
    patch(model)
    meet = after_each_step(lambda ids: meeting.wait() if ids.shape[1] < 12 else None)

    def text(row, **more):
        mode = SAMPLING | {"top_k": 3} if row else {}
        with torch.inference_mode(row == 2):
            prompt = PROMPTS[row, None]
            return model.generate(prompt, max_new_tokens=20 + 9 * row, **mode, **more).tolist()

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda row: text(row, stopping_criteria=meet), range(3)))
    assert len(projections) < 20
    monkeypatch.setenv("TOKPICK_HEAD", "0")
    assert together == [text(row) for row in range(3)]


def test_when_the_head_is_built(monkeypatch, caplog):
    def lines_after(model, *lengths):
        caplog.clear()
        with patch(model), caplog.at_level(logging.INFO, "tokpick"):
            for length in lengths:
                model.generate(PROMPTS[:1], max_new_tokens=length, eos_token_id=None)
        return own_lines(caplog)

    monkeypatch.setattr(_sketch, "STEPS_BEFORE_BUILD", 8)
    assert not lines_after(generated_model(), 16)  # it is too small to gain
    monkeypatch.setattr(_shortcut, "FEWEST_BYTES", 0)
    assert not lines_after(generated_model(), 15)
    assert not lines_after(generated_model(), 7, 2)
    assert len(lines_after(generated_model(), 7, 2, 2, 2)) == 1
    assert "9001 by 128, in 0." in lines_after(generated_model(), 16)[0]


def test_builds_get_rarer_while_the_weights_keep_changing(eager, caplog):
    model = generated_model()
    with patch(model), caplog.at_level(logging.INFO, "tokpick"):
        for _ in range(40):
            model.generate(PROMPTS[:1], max_new_tokens=2, eos_token_id=None)
            model.lm_head.weight.data[0] += 0.01
    assert len(own_lines(caplog)) == 4  # after 4, 8, 16 and 32 steps


def test_a_head_that_rules_out_little_steps_back(monkeypatch, compare):
    monkeypatch.setattr(_shortcut, "FEWEST_BYTES", 0)
    monkeypatch.setattr(_sketch, "STEPS_BEFORE_BUILD", 4)
    model, project, tried = generated_model(), tokpick._native.Head.project, []
    monkeypatch.setattr(tokpick._native.Head, "project", lambda *a: tried.append(1) or project(*a))
    with patch(model):
        compare(
            model, PROMPTS[:1], **SAMPLING, top_k=VOCAB - 1, temperature=50.0, max_new_tokens=80
        )
    assert 0 < len(tried) < 30
