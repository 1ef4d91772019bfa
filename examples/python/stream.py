"""Streams a model's continuation of a prompt, up to a stop string."""

import argparse
import sys

import tokpick
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prompt")
parser.add_argument(
    "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="with a byte-level tokenizer"
)
parser.add_argument("--temperature", type=float, default=0.8)
parser.add_argument("--seed", type=int, help="default: a new one")
parser.add_argument("--stop", default="\n\n")
args = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(args.model)
model = AutoModelForCausalLM.from_pretrained(args.model)
# A token may end inside a character, so the stopper gets bytes rather than decoded text.
byte_of = {character: byte for byte, character in bytes_to_unicode().items()}

ids = tokenizer.encode(args.prompt)
sampler = tokpick.Sampler(
    model.config.vocab_size, temperature=args.temperature, top_p=0.95, seed=args.seed
)
sampler.prompt(ids)
stopper = tokpick.Stopper([args.stop], end_tokens=[tokenizer.eos_token_id], max_tokens=200)

cache, reason = None, tokpick.StopReason.NONE
while not reason:
    with torch.inference_mode():
        output = model(torch.tensor([ids]), past_key_values=cache)
    token = sampler.sample(output.logits[0, -1])
    sampler.accept(token)
    text, reason = stopper.push(
        token, bytes(byte_of[c] for c in tokenizer.convert_ids_to_tokens(token))
    )
    sys.stdout.buffer.write(text)
    sys.stdout.flush()
    ids, cache = [token], output.past_key_values
print()
