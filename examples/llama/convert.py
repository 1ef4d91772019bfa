"""Converts a small Hugging Face model to a Q8_0 GGUF file, for the example and the tests.

It knows GPT-2 and SmolLM2. For any other model use llama.cpp's convert_hf_to_gguf.py.
"""

import argparse
import json
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM, AutoTokenizer

# Each model's architecture and pre-tokenizer, under llama.cpp's names.
MODELS = {
    "openai-community/gpt2": (gguf.MODEL_ARCH.GPT2, "gpt-2"),
    "distilbert/distilgpt2": (gguf.MODEL_ARCH.GPT2, "gpt-2"),
    "HuggingFaceTB/SmolLM2-360M-Instruct": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (gguf.MODEL_ARCH.LLAMA, "smollm"),
}


def add_shape(writer: Any, config: Any) -> None:
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def add_tokenizer(writer: Any, tokenizer: Any, pre_tokenizer: str) -> None:
    ids = range(len(tokenizer))
    special = tokenizer.added_tokens_decoder
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(ids))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in ids]
    )
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)


def ggml_layout(name: str, weight: NDArray[np.float32], config: Any) -> NDArray[np.float32]:
    if name.endswith(("c_attn.weight", "c_proj.weight", "c_fc.weight")):
        return weight.T  # GPT-2 stores its matrices transposed
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # Rotary pairs are half a head apart in transformers, and neighbours in ggml.
        halves = weight.reshape(-1, 2, config.head_dim // 2, weight.shape[1])
        return halves.swapaxes(1, 2).reshape(weight.shape)
    return weight


def add_weights(writer: Any, model: Any, architecture: Any) -> None:
    names = gguf.get_tensor_name_map(architecture, model.config.num_hidden_layers)
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    for name, parameter in model.named_parameters():
        weight = ggml_layout(name, parameter.detach().float().numpy(), model.config)
        ggml_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if weight.ndim == 2 and ggml_name != "position_embd.weight":
            writer.add_tensor(ggml_name, gguf.quantize(weight, q8_0), raw_dtype=q8_0)
        else:
            writer.add_tensor(ggml_name, weight)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("output", help="the GGUF file to write")
    args = parser.parse_args()

    architecture, pre_tokenizer = MODELS[args.model]
    model = AutoModelForCausalLM.from_pretrained(args.model)
    writer = gguf.GGUFWriter(args.output, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_name(args.model)
    add_shape(writer, model.config)
    add_tokenizer(writer, AutoTokenizer.from_pretrained(args.model), pre_tokenizer)
    add_weights(writer, model, architecture)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
