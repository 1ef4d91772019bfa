#!/usr/bin/env python3
"""Tokens a second of transformers' `generate`, patched over stock, for each of several jobs.

Each contender makes a whole call, and they take turns token by token. The head is built first, but
for the cold jobs. Whisper's speech comes from espeak-ng. Some jobs need xgrammar, outlines or TRL.
"""

import argparse
import copy
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import greenlet  # type: ignore[import-untyped]
import huggingface_hub
import numpy as np
import tokpick
import torch
import transformers as hf
from lib.tables import table
from lib.timer import Slice, Timer, count, cpu_name

SETTINGS: dict[str, dict[str, Any]] = {
    "greedy": {"do_sample": False},
    "sampling": {"do_sample": True, "temperature": 1.0},
    "top-p": {"do_sample": True, "temperature": 0.9, "top_k": 0, "top_p": 0.95},
    "chain": {"do_sample": True, "temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05},
    "temperature": {"do_sample": True, "temperature": 0.8, "top_k": 0},
}
TOPICS = ["a lighthouse", "the economy", "two friends", "a storm", "football", "a robot", "Rome"]
FORMS = ["Write a long story about", "Here is the news about", "A letter to you on"]
FIELDS = {"title": "string", "year": "integer", "is_true": "boolean", "summary": "string"}
SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in FIELDS.items()},
        "required": list(FIELDS),
    }
)
TEXTS = Path(__file__).parent.parent / "tools/capture_texts.jsonl"


def speech(text: str) -> Any:
    """At Whisper's 16 kHz."""
    command = ["espeak-ng", "--stdout", "--stdin"]
    wave = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    rate, samples = int.from_bytes(wave[24:28], "little"), np.frombuffer(wave[44:], "<i2")
    return np.interp(np.arange(0, len(samples), rate / 16000), range(len(samples)), samples) / 2**15


class Text:
    """A plain prompt for each row. Each other job changes a part of this one."""

    name = "distilbert/distilgpt2"

    def __init__(self, args: argparse.Namespace, batch: int = 1) -> None:
        self.name, self.batch, self.tokens = (
            args.model or self.name,
            args.batch or batch,
            args.tokens,
        )
        config = hf.AutoConfig.from_pretrained(self.name)
        architecture = getattr(hf, config.architectures[0])
        self.stock = architecture.from_pretrained(self.name, dtype=args.dtype)
        self.tokenizer = hf.AutoTokenizer.from_pretrained(self.name, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.prepare()
        self.patched = copy.copy(self.stock)  # with the same layers
        self.handle = tokpick.transformers.patch(self.patched)

    def prepare(self) -> None:
        pass

    def start_round(self, turn: int) -> None:
        if turn == 0:
            self.handle.build(**self.inputs(turn))

    def inputs(self, turn: int) -> dict[str, Any]:
        rows = range(turn, turn + self.batch)
        texts = [f"{FORMS[row % len(FORMS)]} {TOPICS[row % len(TOPICS)]}." for row in rows]
        return {**self.tokenizer(texts, padding=True, return_tensors="pt"), "eos_token_id": None}

    def call(self, model: Any, turn: int) -> Callable[..., Any]:
        """Takes more arguments for `generate`."""
        return functools.partial(model.generate, **self.inputs(turn), max_new_tokens=self.tokens)


class Json(Text):
    def __init__(self, args: argparse.Namespace, library: str) -> None:
        super().__init__(args)
        self._library = library

    def _processor(self) -> Any:
        if self._library == "xgrammar":
            import xgrammar

            size = self.stock.config.vocab_size
            words = xgrammar.TokenizerInfo.from_huggingface(self.tokenizer, vocab_size=size)
            grammar = xgrammar.GrammarCompiler(words).compile_json_schema(
                SCHEMA, any_whitespace=False
            )
            return xgrammar.contrib.hf.LogitsProcessor(grammar)
        import outlines

        model = outlines.from_transformers(self.stock, self.tokenizer)
        return outlines.backends.get_json_schema_logits_processor(self._library, model, SCHEMA)

    def call(self, model: Any, turn: int) -> Callable[..., Any]:
        more = {
            "logits_processor": [self._processor()],
            "eos_token_id": self.tokenizer.eos_token_id,
        }
        return functools.partial(super().call(model, turn), **more)


class AfterTraining(Text):
    """A trainer has set `forward`, and by default to one under bfloat16 autocast."""

    def prepare(self) -> None:
        import datasets
        import trl

        with tempfile.TemporaryDirectory() as folder, torch.enable_grad():
            settings = trl.SFTConfig(folder, use_cpu=True, max_steps=1, save_strategy="no")
            texts = datasets.Dataset.from_dict({"text": TOPICS})
            trl.SFTTrainer(self.stock, settings, train_dataset=texts).train()
        self.stock.activation_checkpointing_disable()
        self.stock.eval()


class BeingTrained(Text):
    """The output layer changes before each call, so no head can last."""

    def start_round(self, turn: int) -> None:
        self.stock.get_output_embeddings().train().weight.mul_(1)


class Cold(Text):
    """A new model's first call, which may make 512 tokens and stops sooner."""

    def __init__(self, args: argparse.Namespace, tokens: int) -> None:
        super().__init__(args)
        self.tokens = tokens

    def start_round(self, turn: int) -> None:
        layer = copy.copy(self.stock.get_output_embeddings())  # a head belongs to its layer
        self.stock.set_output_embeddings(layer)

    def call(self, model: Any, turn: int) -> Callable[..., Any]:
        inputs = self.inputs(turn)
        stop = hf.MaxLengthCriteria(inputs["input_ids"].shape[1] + self.tokens)
        return lambda stopping_criteria, **more: model.generate(
            **inputs,
            **more,
            max_new_tokens=512,
            stopping_criteria=[*stopping_criteria, stop.__call__],
        )


class Speech(Text):
    """Whisper's decoder alone."""

    name = "openai/whisper-tiny"

    def __init__(self, args: argparse.Namespace, has_timestamps: bool) -> None:
        super().__init__(args)
        self._options = {"return_timestamps": has_timestamps, "force_unique_generate_call": True}

    def prepare(self) -> None:
        lines = TEXTS.read_text(encoding="utf-8").splitlines()
        texts = [json.loads(line)["answer"] for line in lines]
        self.sounds = [speech(" ".join(texts[first:][:3])) for first in (0, 2, 4, 6)]
        self.extractor = hf.AutoFeatureExtractor.from_pretrained(self.name)
        heard = self.extractor(self.sounds, sampling_rate=16000, return_tensors="pt")
        encoded = self.stock.get_encoder()(heard.input_features.to(self.stock.dtype))
        self._states = encoded.last_hidden_state

    def inputs(self, turn: int) -> dict[str, Any]:
        rows = torch.arange(turn, turn + self.batch) % len(self._states)
        encoded = hf.modeling_outputs.BaseModelOutput(self._states[rows])
        return {"encoder_outputs": encoded, "language": "en", **self._options}


class LongSpeech(Speech):
    """The pipeline on 45 seconds, with its encoder."""

    def call(self, model: Any, turn: int) -> Callable[..., Any]:
        parts = {"tokenizer": self.tokenizer, "feature_extractor": self.extractor}
        pipeline = hf.pipeline("automatic-speech-recognition", model, **parts)
        sound = np.concatenate(self.sounds[turn % 2 :])[: 45 * 16000]
        return lambda **more: pipeline(
            sound,
            return_timestamps=True,
            generate_kwargs={"num_beams": 1, "language": "en", **more},
        )


JOBS: dict[str, Callable[[argparse.Namespace], Text]] = {
    "text": Text,
    "batch-8": lambda args: Text(args, 8),
    "batch-16": lambda args: Text(args, 16),
    "xgrammar": lambda args: Json(args, "xgrammar"),
    "outlines": lambda args: Json(args, "outlines_core"),
    "llguidance": lambda args: Json(args, "llguidance"),
    "speech": lambda args: Speech(args, has_timestamps=False),
    "timestamps": lambda args: Speech(args, has_timestamps=True),
    "long-speech": lambda args: LongSpeech(args, has_timestamps=True),
    "after-training": AfterTraining,
    "being-trained": BeingTrained,
    "cold-64": lambda args: Cold(args, 64),
    "cold-135": lambda args: Cold(args, 135),
}


def tokens_of(call: Callable[..., Any], settings: Any, tokens: list[Any]) -> Iterator[Slice]:
    """One call, which is suspended after each token. Threads would not share torch's own."""
    timer = greenlet.getcurrent()

    def pause(input_ids: Any, scores: Any) -> Any:
        tokens.append(input_ids[:, -1].tolist())
        timer.switch(len(input_ids))
        return torch.zeros(len(input_ids), dtype=torch.bool)

    running = greenlet.greenlet(lambda: call(**settings, stopping_criteria=[pause]))
    while not running.dead:
        start = time.perf_counter()
        work = running.switch()
        yield Slice(time.perf_counter() - start, 0 if running.dead else work)


def measure(job: Text, setting: str, rounds: int) -> dict[str, Any]:
    timer, tokens = Timer(), {"stock": [], "patched": []}  # type: ignore[var-annotated]
    for turn in range(1 + rounds):
        job.start_round(turn)
        calls = {
            name: tokens_of(job.call(getattr(job, name), turn), SETTINGS[setting], tokens[name])
            for name in tokens
        }
        (timer if turn else Timer()).run_round(calls)  # the first only warms up
        if turn == 0:
            before = job.handle.steps
    steps = job.handle.steps - before
    return {
        "Stock, tokens/s": timer.rate("stock"),
        "Patched, tokens/s": timer.rate("patched"),
        "Over stock": timer.speed_up("patched", over="stock"),
        "Served": f"{steps['served'] / steps.total():.0%}",
        "Stock's tokens": str(tokens["stock"] == tokens["patched"]) if setting == "greedy" else "",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["greedy"])
    parser.add_argument("--model", help="in place of each job's own")
    parser.add_argument("--batch", type=count, help="likewise")
    parser.add_argument("--threads", type=count, default=1)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--tokens", type=count, default=32, help="in a call")
    parser.add_argument("--rounds", type=count, default=8)
    args = parser.parse_args()
    hf.logging.set_verbosity_error()
    torch.set_grad_enabled(False)  # for good, since calls that take turns end in any order
    torch.set_num_threads(args.threads)
    os.environ.pop("TOKPICK_HEAD", None)
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # which TRL's trainers send

    lines = []
    for name in args.jobs:
        job = JOBS[name](args)
        for setting in args.settings:
            line = {"Job": name, "Model": Path(job.name).name, "Setting": setting}
            lines.append(line | measure(job, setting, args.rounds))
            print(*lines[-1].values(), file=sys.stderr)
    print(f"{args.dtype}, {args.tokens} tokens a call, {args.rounds} rounds,", end=" ")
    print(f"{args.threads} threads, transformers {hf.__version__},", end=" ")
    print(f"on {cpu_name()} ({tokpick.isa()}).\n")
    print(table(lines))


if __name__ == "__main__":
    main()
