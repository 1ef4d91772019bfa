"""Generates JSON that follows a schema. llguidance writes each mask, and tokpick reads it."""

import argparse

import llguidance.hf
import llguidance.numpy
import tokpick
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

FIELDS = {
    "name": {"type": "string", "maxLength": 24},
    "continent": {"enum": ["Africa", "America", "Asia", "Europe", "Oceania"]},
    "is_capital": {"type": "boolean"},
    "founded": {"type": "integer", "minimum": 0, "maximum": 2000},
}
SCHEMA = {
    "type": "object",
    "properties": FIELDS,
    "required": list(FIELDS),
    "additionalProperties": False,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--seed", type=int, help="default: a new one")
args = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(args.model)
model = AutoModelForCausalLM.from_pretrained(args.model)
grammar = llguidance.LLMatcher.grammar_from_json_schema(
    SCHEMA, overrides={"whitespace_flexible": False}
)
matcher = llguidance.LLMatcher(llguidance.hf.from_tokenizer(tokenizer), grammar)
mask = llguidance.numpy.allocate_token_bitmask(1, len(tokenizer))

prompt = tokenizer.encode("A famous city, as JSON:\n")
output: list[int] = []
rng = tokpick.default_rng(args.seed)
while not matcher.is_stopped():
    with torch.inference_mode():
        logits = model(torch.tensor([prompt + output])).logits[0, -1]
    llguidance.numpy.fill_next_token_bitmask(matcher, mask)
    token = rng.sample(logits, mask=mask, temperature=0.7)
    matcher.consume_token(token)
    output.append(token)
print(tokenizer.decode(output, skip_special_tokens=True))
