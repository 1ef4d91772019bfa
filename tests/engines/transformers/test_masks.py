"""Processors that only ban tokens keep the head, and any other sees the real logits."""

import copy
import ctypes
import json
import math

import numpy as np
import outlines
import pytest
import torch
import transformers as hf
import xgrammar
from conftest import PROMPTS, SAMPLING, VOCAB, after_each_step, pretrained
from outlines.backends import get_json_schema_logits_processor
from tokpick.transformers import patch
from transformers.modeling_outputs import BaseModelOutput

ODD = torch.arange(VOCAB) % 2 == 1
ADDED = torch.zeros(VOCAB).masked_fill(ODD, -math.inf)


def in_place(edit):
    return lambda scores: (edit(scores), scores)[1]


def assign(scores, index, value):
    scores[index] = value


BANS = [
    lambda x: x,
    lambda x: x.masked_fill(ODD, -math.inf),
    lambda x: torch.where(ODD, -math.inf, x.clone()),
    lambda x: x.where(ODD, torch.full_like(x, -math.inf)).to("cpu", torch.float32),
    lambda x: ADDED + x.to(x.device),
    lambda x: x.add_(ADDED[: x.size(-1)]),
    in_place(lambda x: assign(x, (slice(None), ODD.nonzero()), -math.inf)),
    in_place(lambda x: x[1].unsqueeze(0)[:, ::3].fill_(-math.inf)),
    in_place(lambda x: x.clone().fill_(-math.inf)),
    in_place(torch.compile(lambda x: x.masked_fill_(ODD, -math.inf), backend="eager")),
]
READS = [
    lambda x: x.masked_fill(x == x.max(), -math.inf),
    lambda x: x.masked_fill(ODD, -math.inf).masked_fill(x > 3, -math.inf),
    lambda x: x.masked_fill(ODD, 0.0),
    lambda x: x + ODD * 2.0,
    lambda x: x * 1 + ADDED,
    lambda x: x[:, torch.arange(VOCAB).flip(0)],
    lambda x: x[:1].expand(len(x), -1),
    lambda x: x.half().float(),
    lambda x: x[0].inner(ODD.float()) - x.real.clamp(min=-9),
    lambda x: torch.where(ODD, x, -x),
    lambda x: torch.full_like(x, -math.inf).index_copy_(1, PROMPTS[0], x[:, 7:10]),
    lambda x: torch.from_numpy(-x.numpy()),
    lambda x: torch.tensor(x.tolist()).neg(),
    in_place(lambda x: assign(x, (slice(None), ODD), 0)),
    in_place(lambda x: assign(x, 0, x[1])),
    in_place(lambda x: x[0].neg_()),
    in_place(lambda x: np.negative(np.from_dlpack(x), out=x.numpy())),
    in_place(lambda x: ctypes.memmove(x.data_ptr(), x.data_ptr() + 4, 4000)),
]
MODES = [{}, SAMPLING | {"top_k": 3}]


def calling(*edits):
    return {"logits_processor": [lambda ids, x, edit=edit: edit(x) for edit in edits]}


@pytest.mark.parametrize("mode", MODES, ids=["greedy", "sampling"])
def test_bans_are_served_and_reads_are_not(small, compare, mode):
    mode = mode | {"max_new_tokens": 3}
    for place, ban in enumerate(BANS):
        assert compare(small, **calling(ban), **mode) == 1, place
    for place, read in enumerate(READS):
        assert compare(small, **calling(read), **mode) == 0, place
        assert compare(small, **calling(BANS[7], read, BANS[8]), **mode) == 0, place
    assert small.handle.steps["processor"] == 2 * len(READS) * 3 * len(PROMPTS)


@pytest.mark.parametrize("part", [lambda x: x, lambda x: x.clone(), lambda x: x[1, 5:9]])
def test_scores_that_are_kept_are_real(small, compare, part):
    kept = []
    keep = in_place(lambda x: kept.append(part(x)))
    with torch.inference_mode():
        assert compare(small, **calling(BANS[1], keep), max_new_tokens=2) == 0
    small.lm_head.weight.data.neg_()
    assert kept[2].equal(kept[0]) and kept[2].tolist() == kept[0].tolist()


LEFT_PADDED = torch.tensor([[0, 0, 1], [1, 1, 1], [0, 1, 1], [1, 1, 1]])


@pytest.mark.parametrize("mode", MODES, ids=["greedy", "sampling"])
@pytest.mark.parametrize("mask", [None, LEFT_PADDED], ids=["plain", "padded"])
def test_a_processor_is_called_once_a_step_whenever_it_reads(small, compare, mode, mask):
    def fresh():
        turns = iter(range(12))
        return calling(lambda x: -x if next(turns) % 3 == 0 else x + ADDED)

    mode = mode | {"repetition_penalty": 0.3, "attention_mask": mask, "eos_token_id": None}
    assert compare(small, fresh=fresh, **mode) == pytest.approx(2 / 3)


def test_a_penalty_that_sees_other_tokens_than_the_draw_needs_every_logit(small, compare):
    mode = SAMPLING | {"repetition_penalty": 0.3, "attention_mask": LEFT_PADDED.flip(1)}
    assert compare(small, **calling(BANS[1]), **mode) == 0


def test_allowed_prefixes(small, compare):
    def allowed(row, ids):
        return range(row + len(ids), VOCAB, 3)

    assert compare(small, prefix_allowed_tokens_fn=allowed) == 1


SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {"town": {"type": "string", "maxLength": 6}, "big": {"type": "boolean"}},
        "required": ["town", "big"],
        "additionalProperties": False,
    }
)


@pytest.fixture(scope="module")
def gpt2():
    model = pretrained("distilbert/distilgpt2")
    patch(model).build()
    return model


@pytest.mark.parametrize("library", ["xgrammar", "outlines_core", "llguidance"])
def test_json_through_a_grammar_library(gpt2, tokenizer, compare, library):
    def fresh():
        if library == "xgrammar":
            compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
            processor = xgrammar.contrib.hf.LogitsProcessor(compiler.compile_json_schema(SCHEMA))
        else:
            wrapped = outlines.from_transformers(gpt2, copy.deepcopy(tokenizer))
            processor = get_json_schema_logits_processor(library, wrapped, SCHEMA)
        return {"logits_processor": [processor], "stopping_criteria": after_each_step(seen.append)}

    seen, prompt = [], tokenizer("A town, as JSON:", return_tensors="pt").input_ids
    with torch.compiler.set_stance("force_eager"):  # stock's side would take long to compile
        assert compare(gpt2, prompt, fresh) > 0.5
    assert '"town"' in tokenizer.decode(seen[-1][0])


def test_whispers_timestamps(compare):
    model = pretrained("openai/whisper-tiny")
    sound = torch.randn(1, 1500, 384, generator=torch.manual_seed(0))

    def fresh():
        return {"encoder_outputs": BaseModelOutput(sound)}

    with patch(model) as handle:
        handle.build(**fresh(), language="en")
        stamped = {"return_timestamps": True, "force_unique_generate_call": True}
        for more in ({}, stamped, stamped | {"temperature": 0.7, "seed": 1}):
            assert compare(model, None, fresh, language="en", min_new_tokens=12, **more) > 0.5


def test_timestamps_that_together_outweigh_the_best_text(small, compare):
    config = hf.GenerationConfig(no_timestamps_token_id=VOCAB - 1500, eos_token_id=2)
    seen = []
    arguments = {"stopping_criteria": after_each_step(seen.append), "max_new_tokens": 24}
    small.model.norm.weight.data *= 0.7
    small.handle.build(PROMPTS)
    texts = []
    for has_rule in (False, True):
        rule = hf.WhisperTimeStampLogitsProcessor(config, 3, has_rule)
        assert compare(small, logits_processor=[rule], eos_token_id=None, **arguments) > 0.5
        texts.append(seen[-1])
    assert not texts[0].equal(texts[1])
