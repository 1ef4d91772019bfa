"""A Llama with random weights and its own tokenizer, which an engine loads in a moment."""

from pathlib import Path

import tokenizers
import torch
import transformers

# Not a whole number of mask words or SIMD blocks.
VOCAB = 523
END, POISON = 1, 2
WORDS = "the quick brown fox jumps over a lazy dog while seven red birds sing of rain and snow"


def write_tokenizer(folder: Path) -> None:
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = byte_level(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=VOCAB,
        special_tokens=["<pad>", "<end>", "<poison>"],
        initial_alphabet=byte_level.alphabet(),
        show_progress=False,
    )
    words = WORDS.split()
    tokenizer.train_from_iterator([WORDS, *(f" {a}{b}" for a in words for b in words)], trainer)
    assert tokenizer.get_vocab_size() == VOCAB
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")
    fast.save_pretrained(folder)


def write(folder: Path, *, poisoned: bool = False, layers: int = 1) -> str:
    """If `poisoned`, every logit that follows the token POISON is NaN."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCAB,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=layers,
        num_attention_heads=2,
        max_position_embeddings=256,
        initializer_range=0.3,
        bos_token_id=None,
        eos_token_id=END,
    )
    model = transformers.LlamaForCausalLM(config)
    if poisoned:
        model.model.embed_tokens.weight.data[POISON] = torch.nan
    model.save_pretrained(folder)
    write_tokenizer(folder)
    return str(folder)
