"""The patch accepts what stock accepts, and its own keywords act or raise. The models are tiny."""

import copy
import inspect
import math
import pydoc
import random

import pytest
import tokpick
import torch
import transformers as hf
from conftest import SCORES, after_each_step
from tokpick.transformers import patch

PROMPTS = torch.tensor([[1, 2, 1, 2], [3, 3, 4, 5]])
ODD = {
    "temperature": [0.01, 0.7, 30.0, math.inf, 0.0, -1.0, 2],
    "top_k": [0, 1, 3, 10**20, None, -1],
    "top_p": [0.0, 0.35, 1.0, 1.5],
    "min_p": [0.0, 0.2, 1.0],
    "typical_p": [0.3, 1.0, 0.0],
    "epsilon_cutoff": [0.02, 2.0],
    "eta_cutoff": [0.05, -1.0],
    "repetition_penalty": [0.5, 1.7, math.inf],
    "no_repeat_ngram_size": [1, 2, 10**6],
    "bad_words_ids": [[[2]], [[1, 2], [7]], [[2, 1, 2, 1, 2, 1]]],
    "min_new_tokens": [1, 10**19],
    "min_length": [5, 0],
    "eos_token_id": [-1, 2, [5, 29], [7, 10**6]],
    "renormalize_logits": [True, 1, False],
    "suppress_tokens": [[0, 1]],
    "sequence_bias": [[[[4], 3.0]]],
    "remove_invalid_values": [True],
    "num_return_sequences": [2],
    "attention_mask": [torch.tensor([[1, 1, 1, 1], [1, 1, 1, 1]])],
    "stopping_criteria": [[hf.MaxLengthCriteria(9)]],
}


def outcome(model, **arguments):
    try:
        return model.generate(PROMPTS, max_new_tokens=2, pad_token_id=0, **arguments)
    except (ValueError, RuntimeError, OverflowError) as error:
        return error


@pytest.mark.filterwarnings("ignore")
def test_odd_calls_succeed_and_keep_what_stock_does(tiny):
    rng, compared = random.Random(1), 0
    for _ in range(400):
        arguments = {name: rng.choice(ODD[name]) for name in rng.sample(sorted(ODD), 4)}
        arguments |= {"do_sample": rng.random() < 0.85}
        stock = outcome(tiny, **arguments, **SCORES)
        if isinstance(stock, Exception):
            continue
        with patch(tiny):
            ours = outcome(tiny, seed=1, **arguments, **SCORES)
            plain = outcome(tiny, seed=1, **arguments)
        assert not isinstance(ours, Exception), (arguments, ours)
        assert ours.scores[0].isfinite().equal(stock.scores[0].isfinite()), arguments
        assert ours.scores[0].allclose(stock.scores[0], atol=1e-4), arguments
        assert plain.equal(ours.sequences if arguments["do_sample"] else stock.sequences), arguments
        compared += 1
    assert compared > 200


@pytest.mark.parametrize("own", [{"order": "llama.cpp"}, {"stages": ["temperature"]}])
def test_greedy_scores_are_stocks_in_any_order_of_filters(tiny, own):
    stock = outcome(tiny, **SCORES)
    with patch(tiny, **own):
        torch.testing.assert_close(outcome(tiny, **SCORES).scores, stock.scores)


def test_the_users_own_length_outlasts_the_configs(tiny):
    with patch(tiny):
        longer = [hf.MaxLengthCriteria(60)]
        assert tiny.generate(PROMPTS, do_sample=True, stopping_criteria=longer).shape == (2, 60)


def test_scores_under_another_default_dtype(tiny):
    torch.set_default_dtype(torch.float16)
    try:
        with patch(tiny):
            scores = outcome(tiny, do_sample=True, top_k=3, **SCORES).scores[0]
    finally:
        torch.set_default_dtype(torch.float32)
    assert (scores.dtype, scores.isfinite().sum()) == (torch.float32, 6)


def test_only_a_finished_row_may_have_no_token(tiny):
    def allowed(row, ids):
        return [7] if row == 0 else range(10, 30)

    arguments = {"prefix_allowed_tokens_fn": allowed, "no_repeat_ngram_size": 1}
    with patch(tiny, dry_multiplier=0.8):
        assert outcome(tiny, eos_token_id=7, **arguments)[0, 4:].tolist() == [7, 0]
        assert isinstance(outcome(tiny, allowed_ids=[]), tokpick.Error)


def test_keywords_in_a_generation_config_act_or_raise(tiny):
    def generate(**fields):
        config = hf.GenerationConfig(max_new_tokens=2, **fields)
        return tiny.generate(PROMPTS, generation_config=config)[:, 4:].unique().tolist()

    with patch(tiny, allowed_ids=[3]):
        assert generate(allowed_ids=[9]) == [9]
        with pytest.raises(ValueError, match="min_new_tokens"):
            generate(min_tokens=2)
    with patch(tiny), pytest.raises(ValueError, match="dry_multiplier"):
        generate(dry_multiplier=0.8, num_beams=2)


def test_leaving_a_patch_brings_the_earlier_one_back(tiny):
    signature, attributes = inspect.signature(tiny.generate), set(vars(tiny))
    with patch(tiny, allowed_ids=[3]):
        with patch(tiny, allowed_ids=[4]):
            assert outcome(tiny)[0, -1] == 4
        assert outcome(tiny)[0, -1] == 3
        assert inspect.signature(tiny.generate) == signature
        assert "generate(inputs" in pydoc.plain(pydoc.render_doc(tiny.generate))
    assert vars(tiny).keys() == attributes


def test_a_generate_that_the_model_held_is_kept(tiny):
    own = tiny.generate = lambda *args, **kwargs: -type(tiny).generate(tiny, *args, **kwargs)
    with patch(tiny, allowed_ids=[3]), patch(tiny, allowed_ids=[4]):
        assert outcome(tiny)[0, -1] == -4
    assert tiny.generate is own


def test_other_models_of_the_class_are_not_patched(tiny):
    other = copy.copy(tiny)
    stock = outcome(other)
    with patch(tiny, allowed_ids=[3]):
        assert outcome(other).equal(stock)
        assert type(tiny).generate is hf.GenerationMixin.generate


SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def blip():
    text = SMALL | {"vocab_size": 3000, "bos_token_id": 1, "sep_token_id": 2}
    vision = SMALL | {"image_size": 8, "patch_size": 4}
    config = hf.BlipConfig(text_config=text, vision_config=vision)
    return hf.BlipForConditionalGeneration(config).eval()


def test_an_inner_decoder_gets_the_keywords():
    model = blip()
    with patch(model):
        tokens = model.generate(torch.rand(1, 3, 8, 8), max_new_tokens=3, allowed_ids=[9])
    assert tokens[0, 1:].tolist() == [9, 9, 9]
    assert "_tokpick" not in vars(model.text_decoder)


def test_musicgen():
    config = hf.MusicgenConfig(
        text_encoder=hf.T5Config(vocab_size=30, d_model=8, d_ff=8, num_layers=1, num_heads=1),
        audio_encoder=hf.EncodecConfig(hidden_size=8, num_filters=2, codebook_size=32),
        decoder=hf.MusicgenDecoderConfig(vocab_size=32, num_codebooks=2, ffn_dim=8, **SMALL),
    )
    model, seen = hf.MusicgenForConditionalGeneration(config).eval(), []
    note = after_each_step(lambda ids: seen.extend(ids[:, -1].tolist()))
    special = {"pad_token_id": 32, "decoder_start_token_id": 32, "guidance_scale": 3.0}
    with patch(model, allowed_ids=[5, 6]):
        model.generate(PROMPTS, do_sample=True, max_new_tokens=8, stopping_criteria=note, **special)
    assert set(seen) == {5, 6}


def test_one_seed_favours_no_token_across_inputs():
    torch.manual_seed(0)
    small = {"vocab_size": 3000, "d_model": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    t5 = hf.T5ForConditionalGeneration(hf.T5Config(decoder_start_token_id=0, **small)).eval()
    gpt2 = hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=3000, n_embd=8, n_layer=1, n_head=1)).eval()
    prompts = [torch.tensor([[word, 9]]) for word in range(16)]
    arguments = {"do_sample": True, "top_k": 0, "temperature": 9.0, "max_new_tokens": 1, "seed": 42}
    for model, inputs in [(gpt2, prompts), (t5, prompts), (blip(), torch.rand(16, 1, 3, 8, 8))]:
        with patch(model):
            tokens = [int(model.generate(one, **arguments)[0, -1]) for one in [*inputs, inputs[0]]]
        assert len(set(tokens)) >= 15
        assert tokens[-1] == tokens[0]


def test_a_mask_that_is_not_the_encoders_input():
    small = {"vocab_size": 30, "d_model": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    t5 = hf.T5Config(decoder_start_token_id=0, pad_token_id=0, bos_token_id=2, **small)
    question = hf.DPRConfig(vocab_size=30, intermediate_size=8, **SMALL)
    config = hf.RagConfig(question_encoder=question.to_dict(), generator=t5.to_dict(), n_docs=2)
    rag = hf.RagSequenceForGeneration(config).eval()
    documents, calls = torch.ones(4, 7, dtype=torch.long), {"do_sample": True, "max_new_tokens": 3}
    found = {"context_input_ids": documents, "context_attention_mask": documents}
    with patch(rag, allowed_ids=[9]):
        mask = torch.ones_like(PROMPTS)
        tokens = rag.generate(
            None, attention_mask=mask, doc_scores=torch.ones(2, 2), **found, **calls
        )
    assert tokens[:, 1:].tolist() == [[9] * 3] * 2
    encoded = hf.modeling_outputs.BaseModelOutput(torch.randn(2, 7, 8))
    with patch(rag.generator, allowed_ids=[9]):
        tokens = rag.generator.generate(
            PROMPTS, encoder_outputs=encoded, attention_mask=documents[:2], **calls
        )
    assert tokens[:, 1:].tolist() == [[9] * 3] * 2


def test_arguments_are_found_by_name(tiny):
    class Own(hf.GPT2LMHeadModel):
        def generate(self, inputs, assistant_model, **arguments):
            return super().generate(inputs, assistant_model=assistant_model, **arguments)

    own = Own(tiny.config)
    with patch(own, dry_multiplier=1), pytest.raises(ValueError, match="dry_multiplier"):
        own.generate(PROMPTS[:1], tiny, max_new_tokens=2)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (hf.GenerationMixin, "_sample"),
        (hf.GenerationMixin, "_has_unfinished_sequences"),
        (torch._C, "DisableTorchFunctionSubclass"),
        (torch.nn.Module, "_compiled_call_impl"),
        (torch.nn.modules.module, "_global_forward_hooks"),
        (torch.utils._pytree, "tree_map_only"),
    ],
)
def test_an_internal_that_is_missing_is_named(tiny, monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    with pytest.raises(ImportError, match=f"lacks: .*{name}"):
        patch(tiny)
