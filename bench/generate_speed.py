#!/usr/bin/env python3
"""Tokens per second of transformers' `generate`, as it comes and patched by tokpick.

The two take turns at every setting. A run's time is its median step, so the prompt is left out.
"""

import argparse
import contextlib
import itertools
import statistics
import time
from typing import Any

import tokpick
import torch
import transformers as hf

TOKENS = 8
BATCHES = [1, 16, 64]
SETTINGS: dict[str, dict[str, Any]] = {
    "top-p": {"temperature": 0.9, "top_k": 0, "top_p": 0.95},
    "top-k chain": {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05},
    "temperature": {"temperature": 0.8, "top_k": 0},
    "with scores": {"top_k": 0, "output_scores": True, "return_dict_in_generate": True},
}


class Clock:
    """A streamer that notes when the prompt and each step arrive."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, tokens: object) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def speed(model: Any, prompts: Any, setting: str, is_patched: bool) -> float:
    clock = Clock()
    with tokpick.transformers.patch(model) if is_patched else contextlib.nullcontext():
        model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            do_sample=True,
            max_new_tokens=TOKENS + 1,
            eos_token_id=None,
            streamer=clock,
            **SETTINGS[setting],
        )
    return len(prompts) / statistics.median(b - a for a, b in itertools.pairwise(clock.times[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--seconds", type=float, default=210, help="runs the rounds that fit")
    args = parser.parse_args()
    model = hf.AutoModelForCausalLM.from_pretrained(args.model, dtype="float32")
    prompt = hf.AutoTokenizer.from_pretrained(args.model)(
        "Once upon", return_tensors="pt"
    ).input_ids

    cases = list(itertools.product(SETTINGS, BATCHES))
    pairs: dict[tuple[str, int], list[tuple[float, float]]] = {case: [] for case in cases}
    start, rounds = time.perf_counter(), 0
    while rounds == 0 or (time.perf_counter() - start) / rounds * (rounds + 1) < args.seconds:
        for setting, batch in cases:
            turns = (False, True) if rounds % 2 else (True, False)
            rates = {turn: speed(model, prompt.repeat(batch, 1), setting, turn) for turn in turns}
            pairs[setting, batch].append((rates[False], rates[True]))
        rounds += 1

    print(f"{args.model} in float32, transformers {hf.__version__},", end=" ")
    print(f"{torch.get_num_threads()} threads, {tokpick.isa()}. Medians of {rounds} rounds.\n")
    print("| Setting | Batch | Stock, tokens/s | Patched, tokens/s | Gain (least to most) |")
    print("|---|---|---|---|---|")
    for (setting, batch), measured in pairs.items():
        stock, ours = (statistics.median(side) for side in zip(*measured, strict=True))
        gains = sorted(b / a for a, b in measured)
        gain = f"{statistics.median(gains):.2f} ({gains[0]:.2f} to {gains[-1]:.2f})"
        print(f"| {setting} | {batch} | {stock:,.1f} | {ours:,.1f} | {gain} |")


if __name__ == "__main__":
    main()
