#!/usr/bin/env python3
"""Tokens a second of transformers' `generate`: stock, patched with the head off, and patched.

Each contender makes a whole call, and they take turns token by token. The heads are built first.
Whisper's encoder is left out, and its speech comes from espeak-ng.
"""

import argparse
import copy
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import greenlet  # type: ignore[import-untyped]
import numpy as np
import tokpick
import torch
import transformers as hf
from lib.tables import table
from lib.timer import Slice, Timer, count, cpu_name

MODELS = [
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "google/flan-t5-small",
    "openai/whisper-tiny",
]
SETTINGS: dict[str, dict[str, Any]] = {
    "greedy": {"do_sample": False},
    "sampling": {"do_sample": True, "temperature": 1.0},
    "top-p": {"do_sample": True, "temperature": 0.9, "top_k": 0, "top_p": 0.95},
    "chain": {"do_sample": True, "temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05},
    "temperature": {"do_sample": True, "temperature": 0.8, "top_k": 0},
    "scores": {
        "do_sample": True,
        "top_k": 0,
        "output_scores": True,
        "return_dict_in_generate": True,
    },
}
TOPICS = ["a lighthouse", "the economy", "two friends", "a storm", "football", "a robot", "Rome"]
TEXTS = Path(__file__).parent.parent / "tools/capture_texts.jsonl"
PRECISION = 1.03
FEWEST_ROUNDS = 6


def speech(text: str) -> Any:
    """At Whisper's 16 kHz."""
    command = ["espeak-ng", "--stdout", "--stdin"]
    wave = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    rate, samples = int.from_bytes(wave[24:28], "little"), np.frombuffer(wave[44:], "<i2")
    return np.interp(np.arange(0, len(samples), rate / 16000), range(len(samples)), samples) / 2**15


class Model:
    def __init__(self, name: str, dtype: str, prompt_length: int | None) -> None:
        config = hf.AutoConfig.from_pretrained(name)
        self.stock = getattr(hf, config.architectures[0]).from_pretrained(name, dtype=dtype)
        self.patched = copy.copy(self.stock)  # with the same layers
        tokpick.transformers.patch(self.patched)
        is_whisper = config.model_type == "whisper"
        self._inputs = self._heard(name) if is_whisper else self._read(name, prompt_length)
        for turn in range(6):  # which builds the head
            self.patched.generate(**self.inputs(turn, 1), max_new_tokens=28)

    def _read(self, name: str, length: int | None) -> list[dict[str, Any]]:
        tokenizer = hf.AutoTokenizer.from_pretrained(name)
        prompts = [f"Write a long story about {topic}." for topic in TOPICS]
        return [
            {
                **tokenizer(each, return_tensors="pt", truncation=True, max_length=length),
                "eos_token_id": None,
            }
            for each in prompts
        ]

    def _heard(self, name: str) -> list[dict[str, Any]]:
        lines = TEXTS.read_text(encoding="utf-8").splitlines()
        texts = [json.loads(line)["answer"] for line in lines]
        sounds = [speech(" ".join(texts[first:][:3])) for first in (0, 2, 4, 6)]
        extractor = hf.AutoFeatureExtractor.from_pretrained(name)
        features = extractor(sounds, sampling_rate=16000, return_tensors="pt").input_features
        states = self.stock.get_encoder()(features.to(self.stock.dtype)).last_hidden_state
        return [{"encoder_outputs": each[None], "language": "en"} for each in states]

    def inputs(self, turn: int, batch: int) -> dict[str, Any]:
        inputs = {
            name: torch.cat([value] * batch) if torch.is_tensor(value) else value
            for name, value in self._inputs[turn % len(self._inputs)].items()
        }
        if "encoder_outputs" in inputs:
            outputs = hf.modeling_outputs.BaseModelOutput(inputs["encoder_outputs"])
            inputs["encoder_outputs"] = outputs
        return inputs


def tokens_of(model: Any, head: str, arguments: dict[str, Any]) -> Iterator[Slice]:
    """One call, which is suspended after each token. Threads would not share torch's own."""
    timer = greenlet.getcurrent()

    def pause(input_ids: Any, scores: Any) -> Any:
        timer.switch(len(input_ids))
        return torch.zeros(len(input_ids), dtype=torch.bool)

    call = greenlet.greenlet(lambda: model.generate(**arguments, stopping_criteria=[pause]))
    os.environ["TOKPICK_HEAD"] = head
    while not call.dead:
        start = time.perf_counter()
        tokens = call.switch()
        yield Slice(time.perf_counter() - start, 0 if call.dead else tokens)


class Case(NamedTuple):
    model: str
    setting: str
    batch: int
    threads: int


def is_precise(timer: Timer) -> bool:
    gains = (timer.speed_up("head", over) for over in ("stock", "off"))
    return all(gain.high < PRECISION * gain.value for gain in gains)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["greedy", "sampling"])
    parser.add_argument("--batches", nargs="+", type=count, default=[1])
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2])
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--tokens", type=count, default=32, help="in a call")
    parser.add_argument(
        "--no-prompt", action="store_true", help="cuts it to two tokens, and does not time its step"
    )
    parser.add_argument("--seconds", type=float, default=480, help="then no new round starts")
    args = parser.parse_args()
    hf.logging.set_verbosity_error()
    torch.set_grad_enabled(False)  # for good, since calls that take turns end in any order
    os.environ.pop("TOKPICK_HEAD", None)

    deadline = time.perf_counter() + args.seconds
    models = {name: Model(name, args.dtype, 2 if args.no_prompt else None) for name in args.models}
    cases = itertools.product(args.models, args.settings, args.batches, args.threads)
    timers = {Case(*case): Timer() for case in cases}
    unfinished = dict(timers)
    for turn in itertools.count():
        for case, timer in list(unfinished.items()):
            model = models[case.model]
            torch.set_num_threads(case.threads)
            contenders = [("stock", model.stock, "0"), ("off", model.patched, "0")]
            settings = SETTINGS[case.setting] | {"max_new_tokens": args.tokens}
            calls = {}
            for name, each, head in [*contenders, ("head", model.patched, "1")]:
                call = tokens_of(each, head, model.inputs(turn, case.batch) | settings)
                calls[name] = itertools.islice(call, int(args.no_prompt), None)
            timer.run_round(calls)
            if turn + 1 >= FEWEST_ROUNDS and is_precise(timer):
                del unfinished[case]
        print(f"round {turn + 1}: {len(unfinished)} cases need more", file=sys.stderr)
        if not unfinished or time.perf_counter() > deadline:
            break

    print(f"{args.dtype}, {args.tokens} tokens a call, transformers {hf.__version__},", end=" ")
    print(f"on {cpu_name()} ({tokpick.isa()}).\n")
    lines = [
        {
            "Model": case.model.split("/")[-1],
            "Setting": case.setting,
            "Batch": case.batch,
            "Threads": case.threads,
            "Stock, tokens/s": timer.rate("stock"),
            "Patched, tokens/s": timer.rate("head"),
            "Over stock": timer.speed_up("head", over="stock"),
            "Over head off": timer.speed_up("head", over="off"),
        }
        for case, timer in timers.items()
    ]
    print(table(lines))


if __name__ == "__main__":
    main()
