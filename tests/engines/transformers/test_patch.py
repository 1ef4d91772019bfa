"""The patched `generate` against stock on GPT-2 and Flan-T5."""

import copy
import math
import pickle
import re

import numpy as np
import pytest
import tokpick
import torch
import transformers as hf
from conftest import ROOT, SCORES, T5, pretrained
from tokpick.transformers import patch

END = 50256
SAMPLING = {"do_sample": True, "max_new_tokens": 6, "pad_token_id": END}
REPORTING = SCORES | {"output_logits": True}
PROMPT = torch.tensor([[464, 3290, 2497, 262, 3290, 13, 383, 3290]])  # The dog saw the dog. The dog


def generate(model, inputs=PROMPT, torch_seed=0, **arguments):
    hf.set_seed(torch_seed)
    if inputs is not None:
        arguments.setdefault("attention_mask", torch.ones_like(inputs))
    return model.generate(inputs, **SAMPLING | arguments)


def stock_scores(model, sequences, monkeypatch, inputs, **arguments):
    """What stock's processors make of each step, while it is forced to give `sequences`."""
    noted, processors = [], model._get_logits_processor

    def replay(input_ids, scores):
        noted.append(scores)
        forced = sequences[:, input_ids.shape[1], None]
        return torch.full_like(scores, -math.inf).scatter(1, forced, 0)

    with monkeypatch.context() as undo:
        undo.setitem(
            vars(model),
            "_get_logits_processor",
            lambda **given: hf.LogitsProcessorList([*processors(**given), replay]),
        )
        assert generate(model, inputs, **arguments).equal(sequences)
    return noted


def assert_as_stock(model, monkeypatch, inputs=PROMPT, **arguments):
    with patch(model), monkeypatch.context() as undo:
        undo.delattr(torch, "multinomial")  # stock's draw
        ours = generate(model, inputs, **arguments, **REPORTING)
    theirs = stock_scores(model, ours.sequences, monkeypatch, inputs, **arguments)
    assert len(theirs) == len(ours.scores)
    for step, (own, stock) in enumerate(zip(ours.scores, theirs, strict=True)):
        assert type(own) is torch.Tensor
        both = own.isfinite() & stock.isfinite()
        # Stock adds up probabilities in float32, which moves a cut-off among the least likely.
        disputed = own.isfinite() != stock.isfinite()
        assert (own.maximum(stock).softmax(-1) * disputed).sum(-1).max() < 2e-4
        np.testing.assert_allclose(own[both], stock[both], rtol=1e-5, atol=1e-4)
        assert own[0, ours.sequences[0, step - len(theirs)]].isfinite()
    return ours


def halve_even_ids(input_ids, scores):
    scores[:, ::2] -= math.log(2)
    return scores


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"top_k": 0, "temperature": 0.7, "num_return_sequences": 3},
        {"top_k": 0, "top_p": 0.9, "renormalize_logits": True},
        {"temperature": 1.5, "top_k": 200, "top_p": 0.95, "min_p": 0.02, "typical_p": 0.9},
        {"top_k": 0, "epsilon_cutoff": 3e-4, "eta_cutoff": 2e-2},
        {
            "repetition_penalty": 1.03,
            "no_repeat_ngram_size": 2,
            "bad_words_ids": [[3290, 373], [318]],
        },
        {"min_new_tokens": 3, "eos_token_id": [373, 262, 13], "bad_words_ids": [[13], [11]]},
        {"min_length": 10, "eos_token_id": [373, 262, 13]},
        {"repetition_penalty": 1.03, "logits_processor": [halve_even_ids]},
        {"top_k": 0, "logits_processor": [hf.TopPLogitsWarper(0.1, min_tokens_to_keep=9)]},
        {"temperature": 0.8, "top_h": 0.4, "suppress_tokens": [373], "forced_eos_token_id": END},
        {"watermarking_config": hf.WatermarkingConfig()},
    ],
    ids="-".join,
)
def test_scores_are_stocks(model, monkeypatch, arguments):
    assert_as_stock(model, monkeypatch, max_new_tokens=4, **arguments)


def test_an_encoder_decoder_and_its_own_config(monkeypatch):
    t5 = pretrained(T5)
    t5.generation_config.update(do_sample=True, top_k=7, repetition_penalty=1.3, min_new_tokens=6)
    tokenizer = hf.AutoTokenizer.from_pretrained(T5)
    texts = ["Write a story.", "Describe a very big dog."]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    arguments = {"attention_mask": inputs.attention_mask, "num_return_sequences": 2}
    ours = assert_as_stock(t5, monkeypatch, inputs.input_ids, pad_token_id=0, **arguments)
    assert ours.scores[0].isfinite().sum(-1).tolist() == [7] * 4


def test_tokens_follow_stocks_distribution(tiny):
    arguments = {"top_p": 0.9, "temperature": 1.3, "max_new_tokens": 1}
    prompt = torch.tensor([[1, 2]])
    expected = 4000 * generate(tiny, prompt, **arguments, **REPORTING).scores[0][0].softmax(0)
    with patch(tiny):
        tokens = generate(tiny, prompt, num_return_sequences=4000, **arguments)[:, -1]
    counts, kept = tokens.bincount(minlength=30), expected > 0
    assert (counts[~kept].sum(), kept.sum() > 5) == (0, True)
    assert ((counts - expected) ** 2 / expected)[kept].sum() < 3 * kept.sum()


def test_set_seed_repeats_a_run_and_nothing_else_does(model):
    stock = generate(model)
    with patch(model):
        texts = [generate(model, torch_seed=seed, num_return_sequences=3) for seed in (0, 1, 0)]
        assert generate(model, num_return_sequences=3, **REPORTING).sequences.equal(texts[0])
        assert generate(model, num_return_sequences=3, seed=None).equal(texts[0])
        texts.append(model.generate(PROMPT, num_return_sequences=3, **SAMPLING))
    assert texts[0].equal(texts[2])
    assert len(torch.cat([*texts, stock]).unique(dim=0)) == 10
    assert generate(model).equal(stock)
    assert "_tokpick" not in vars(model)


def test_padding_is_not_penalised(model):
    padded = torch.cat([torch.full((1, 3), END), PROMPT], 1)
    arguments = {"top_k": 0, "repetition_penalty": 1.5, "max_new_tokens": 2, **REPORTING}
    with patch(model):
        alone = generate(model, **arguments)
        ours = generate(model, padded, attention_mask=(padded != END).long(), **arguments)
    np.testing.assert_allclose(torch.cat(ours.scores), torch.cat(alone.scores), atol=1e-2)


@pytest.mark.parametrize("do_sample", [True, False])
def test_tokpicks_own_filters_give_a_plain_loops_tokens(model, do_sample):
    own = {"dry_multiplier": 5, "dry_allowed_length": 1, "presence_penalty": 1}
    with patch(model, **own, frequency_penalty=9):
        ours = generate(model, do_sample=do_sample, frequency_penalty=0.5, seed=4, **REPORTING)
    own |= {"temperature": int(do_sample), "top_k": 50, "frequency_penalty": 0.5}
    sampler = tokpick.default_rng(4).sampler(END + 1, **own)
    sampler.prompt(PROMPT[0])
    for logits, token in zip(ours.logits, ours.sequences[0, PROMPT.shape[1] :], strict=True):
        assert sampler.sample(logits) == token
        sampler.accept(token)
    assert not ours.sequences.equal(generate(model, do_sample=False))
    assert ours.scores[0].isfinite().sum() == (50 if do_sample else END + 1)


def test_streamers_stopping_criteria_and_embeddings(model, tokenizer):
    def after_three(input_ids, scores, **_):
        return torch.tensor([input_ids.shape[1] == PROMPT.shape[1] + 3])

    streamer = hf.TextIteratorStreamer(tokenizer)
    with patch(model):
        whole = generate(model)
        cut = generate(model, streamer=streamer, stopping_criteria=[after_three])
        embedded = generate(model, None, inputs_embeds=model.get_input_embeddings()(PROMPT))
    assert cut.equal(whole[:, :-3])
    assert "".join(streamer) == tokenizer.decode(cut[0])
    assert embedded.shape == (1, 6)


def test_a_pipeline(model, tokenizer):
    generator = hf.pipeline("text-generation", model, tokenizer=tokenizer)
    with patch(model, allowed_ids=[3290]):
        assert generator("A", max_new_tokens=2) == [{"generated_text": "A dog dog"}]
        assert generator("A", max_new_tokens=1, allowed_ids=[3797]) == [{"generated_text": "A cat"}]


def test_the_docs_run(capsys):
    page = (ROOT / "docs/transformers.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    out = capsys.readouterr().out
    assert out.count("'generated_text'") == 2 and "'served'" in out


def test_other_modes_run_as_before(tiny):
    def loop(model, input_ids, **arguments):
        return hf.GenerationMixin._sample(model, input_ids, **arguments)

    prompt, assistant = torch.tensor([[1, 2, 1]]), copy.deepcopy(tiny)
    modes = [
        {"do_sample": False},
        {"num_beams": 3},
        {"prompt_lookup_num_tokens": 2},
        {"assistant_model": assistant},
        {"custom_generate": loop},
    ]
    stock = [generate(tiny, prompt, **mode) for mode in modes]
    with patch(tiny), patch(assistant):
        for mode, expected in zip(modes, stock, strict=True):
            assert generate(tiny, prompt, **mode).equal(expected)
        for mode in modes[1:]:
            with pytest.raises(ValueError, match="dry_multiplier"):
                generate(tiny, prompt, dry_multiplier=1, **mode)
            with patch(tiny, dry_multiplier=1), pytest.raises(ValueError, match="dry_multiplier"):
                generate(tiny, prompt, **mode)


def test_a_generate_that_the_model_wrote_runs_as_before(tiny):
    class Own(hf.GPT2LMHeadModel):
        def generate(self, config):
            return [type(one) for one in self._get_logits_processor(config)], config.do_sample

    own = Own(tiny.config)
    with patch(own):
        config = hf.GenerationConfig(do_sample=True, top_k=3)
        assert own.generate(config) == ([hf.TopKLogitsWarper], True)


def test_a_copy_of_the_model_has_a_patch_of_its_own(tiny):
    prompt = torch.tensor([[1, 2]])
    first, second = patch(tiny, allowed_ids=[3]), patch(tiny, allowed_ids=[4])
    first.remove()
    twins = [copy.deepcopy(tiny), pickle.loads(pickle.dumps(tiny))]
    assert generate(tiny, prompt)[0, -1] == 4
    second.remove()
    torch.nn.init.constant_(tiny.lm_head.weight, math.nan)
    assert [generate(twin, prompt)[0, -1] for twin in twins] == [4, 4]
    with patch(tiny), pytest.raises(tokpick.Error, match="NaN"):
        generate(tiny, prompt)


def test_a_pickle_opens_where_no_model_was_patched(tiny):
    patch(tiny, allowed_ids=[3])
    saved = pickle.dumps(tiny)
    del type(tiny).generate, type(tiny)._get_logits_processor
    assert generate(pickle.loads(saved), torch.tensor([[1, 2]]))[0, -1] == 3


def test_a_model_that_was_pickled_with_a_patch_of_2_0(tiny):
    old = object.__new__(tokpick.transformers.Patch)
    vars(old).update(_model=tiny, _params={"allowed_ids": [3]})
    method = tokpick.transformers._Method
    tiny.generate = method(type(old)._generate, old)
    tiny._get_logits_processor = method(tokpick.transformers._get_logits_processor, old, tiny)
    twin = pickle.loads(pickle.dumps(tiny))
    assert [generate(twin, torch.tensor([[1, 2]]))[0, -1] for _ in range(2)] == [3, 3]


def test_patch_refuses_what_it_cannot_honour(tiny):
    with pytest.raises(TypeError, match="pass no_repeat_ngram_size to generate"):
        patch(tiny, no_repeat_ngram=2)
    with pytest.raises(tokpick.Error, match="xtc_probability"):
        patch(tiny, xtc_probability=2)
    with pytest.raises(TypeError, match="can generate"):
        patch(tiny.transformer)
    with pytest.raises(TypeError, match="loop of its own"):
        patch(type("Own", (hf.GPT2LMHeadModel,), {"_sample": None})(tiny.config))
    assert "_tokpick" not in vars(tiny)
