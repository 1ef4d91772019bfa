#!/usr/bin/env python3
"""Tokens per second of transformers' `generate`, with its own sampling and with tokpick's."""

import argparse
import statistics
import time

import tokpick
from transformers import AutoModelForCausalLM, AutoTokenizer

TOKENS, ROUNDS = 32, 9
SETTINGS: list[tokpick.Params] = [
    {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05},
    {"temperature": 0.9, "top_k": 0, "top_p": 0.95},
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a name on the Hugging Face hub, or a folder")
name = parser.parse_args().model
model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
prompt = AutoTokenizer.from_pretrained(name)("Once upon a time", return_tensors="pt")


def speed(**arguments: object) -> float:
    start = time.perf_counter()
    model.generate(
        **prompt, min_new_tokens=TOKENS, max_new_tokens=TOKENS, pad_token_id=0, **arguments
    )
    return TOKENS / (time.perf_counter() - start)


for params in SETTINGS:
    pairs = [
        (speed(do_sample=True, **params), speed(**tokpick.for_generate(**params)))
        for _ in range(ROUNDS)
    ]
    stock, ours = (statistics.median(side) for side in zip(*pairs, strict=True))
    gain = statistics.median(b / a for a, b in pairs)
    print(f"{params}: {stock:.1f} tokens/s, {ours:.1f} with tokpick; paired ratio {gain:.3f}")
