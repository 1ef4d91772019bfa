"""Tiny models of the common architectures all keep the head, so a new way to lose it shows."""

import pytest
import torch
import transformers as hf
from conftest import DECODER, PROMPTS, SAMPLING, as_if_trained, generated_model
from tokpick.transformers import patch

PAIR = {"d_model": 128, "decoder_start_token_id": 1, "forced_eos_token_id": None}
for side in ("encoder", "decoder"):
    PAIR |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 8}
T5 = {"decoder_start_token_id": 1, "d_ff": 8, "num_layers": 1, "num_decoder_layers": 1}
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8}
LOCAL_EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 1}
LATENT = {"n_routed_experts": 2, "n_group": 1, "topk_group": 1, "num_experts_per_tok": 1}
LATENT |= {"moe_intermediate_size": 8, "kv_lora_rank": 8, "q_lora_rank": 8}
HYBRID = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
HYBRID |= {"linear_num_key_heads": 1, "linear_num_value_heads": 1}
PER_LAYER = {"vocab_size_per_layer_input": DECODER["vocab_size"], "hidden_size_per_layer_input": 8}

PLAIN = """apertus biogpt bloom exaone4 falcon falcon_mamba gemma gemma3_text glm glm4 gpt2
gpt_bigcode gpt_neox gptj lfm2 llama mamba mistral mpt nemotron olmo olmo2 olmo3 persimmon phi phi3
qwen2 qwen3 smollm3 stablelm starcoder2 xglm"""
SETTINGS = {kind: {} for kind in PLAIN.split()} | {
    "bart": PAIR,
    "cohere": {"logit_scale": 0.3},
    "cohere2": {"logit_scale": 0.3},
    "deepseek_v3": LATENT,
    "gemma2": {"final_logit_softcapping": 9.0},
    "gemma4_text": PER_LAYER | {"final_logit_softcapping": 9.0},
    "gpt_neo": {"attention_types": [[["global"], 1]], "num_layers": 1},
    "gpt_oss": LOCAL_EXPERTS,
    "granite": {"logits_scaling": 6.0},
    "granitemoe": LOCAL_EXPERTS | {"logits_scaling": 6.0},
    "helium": {"head_dim": 64},
    "llama4_text": LOCAL_EXPERTS | {"intermediate_size_mlp": 8},
    "m2m_100": PAIR,
    "mamba2": {"num_heads": 4, "n_groups": 1, "state_size": 8, "chunk_size": 4},
    "marian": PAIR,
    "mbart": PAIR,
    "ministral": {"head_dim": 64},
    "mixtral": LOCAL_EXPERTS,
    "mt5": T5,
    "olmoe": EXPERTS,
    "opt": {"ffn_dim": 8},
    "pegasus": PAIR,
    "qwen2_moe": EXPERTS | {"shared_expert_intermediate_size": 8},
    "qwen3_5_text": HYBRID,
    "qwen3_moe": EXPERTS,
    "qwen3_next": HYBRID | EXPERTS,
    "t5": T5,
}
# One for each thing that a model does to its logits.
IN_BFLOAT16 = ["llama", "phi", "cohere", "granite", "gemma2", "bart", "mamba"]


def assert_served(model, compare, **inputs):
    length = {"min_new_tokens": 6, "max_new_tokens": 6}
    with patch(model) as handle:
        handle.build(PROMPTS, **length, **inputs)
        assert compare(model, **SAMPLING, top_k=2, **length, **inputs) == 1
        assert compare(model, repetition_penalty=1.3, **length, **inputs) == 1
    assert handle.steps == {"unbuilt": 24, "off": 48, "served": 48}


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [(kind, "float32") for kind in SETTINGS] + [(kind, "bfloat16") for kind in IN_BFLOAT16],
)
def test_a_language_model(compare, kind, dtype):
    assert_served(generated_model(kind, getattr(torch, dtype), **SETTINGS[kind]), compare)


@pytest.mark.parametrize("kind", ["gemma3", "idefics3", "llava", "mistral3", "paligemma"])
def test_a_model_that_also_sees(compare, kind):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 1}
    config = hf.AutoConfig.for_model(kind, text_config=dict(DECODER), vision_config=vision)
    assert_served(as_if_trained(hf.AutoModelForImageTextToText.from_config(config)), compare)
