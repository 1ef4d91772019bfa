#!/usr/bin/env python3
"""Tokens per second of transformers' `generate`, as it comes and patched by tokpick.

The two take turns at every setting, two steps at a time. The prompt's step is left out.
"""

import argparse
import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import Any

import tokpick
import torch
import transformers as hf
from lib.tables import CONTROL, table
from lib.timer import Slice, Timer, cpu_name

STEPS = 2
SLICES_BY_BATCH = {1: 6, 16: 2, 64: 1}  # in a round
SETTINGS: dict[str, dict[str, Any]] = {
    CONTROL: {"temperature": 0.8, "top_k": 0},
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


def generated(model: Any, prompts: Any, setting: str, is_patched: bool) -> Iterator[Slice]:
    for _ in range(SLICES_BY_BATCH[len(prompts)]):
        clock = Clock()
        with tokpick.transformers.patch(model) if is_patched else contextlib.nullcontext():
            model.generate(
                prompts,
                attention_mask=torch.ones_like(prompts),
                do_sample=True,
                max_new_tokens=STEPS + 1,
                eos_token_id=None,
                streamer=clock,
                **SETTINGS[setting],
            )
        yield Slice(clock.times[-1] - clock.times[1], STEPS * len(prompts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--seconds", type=float, default=210, help="runs the rounds that fit")
    args = parser.parse_args()
    model = hf.AutoModelForCausalLM.from_pretrained(args.model, dtype="float32")
    tokenizer = hf.AutoTokenizer.from_pretrained(args.model)
    prompt = tokenizer("Once upon", return_tensors="pt").input_ids

    timers = {case: Timer() for case in itertools.product(SETTINGS, SLICES_BY_BATCH)}
    start, rounds = time.perf_counter(), 0
    while rounds == 0 or (time.perf_counter() - start) / rounds * (rounds + 1) < args.seconds:
        for (setting, batch), timer in timers.items():
            case = model, prompt.repeat(batch, 1), setting
            patched = generated(*case, is_patched=setting != CONTROL)
            timer.run_round({"stock": generated(*case, is_patched=False), "patched": patched})
        rounds += 1

    print(f"{args.model} in float32, transformers {hf.__version__}, {rounds} rounds,", end=" ")
    print(f"on {torch.get_num_threads()} threads of {cpu_name()} ({tokpick.isa()}).\n")
    lines = [
        {
            "Setting": setting,
            "Batch": batch,
            "Stock, tokens/s": timer.rate("stock"),
            "Patched, tokens/s": timer.rate("patched"),
            "Gain": timer.speed_up("patched", over="stock"),
        }
        for (setting, batch), timer in timers.items()
    ]
    print(table(lines))


if __name__ == "__main__":
    main()
