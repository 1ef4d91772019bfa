#!/usr/bin/env python3
"""Times llama-cpp-python's streams, stock and patched, as Markdown.

The sides take turns token by token, and every round loads new models. Compile the head first.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llama_cpp
from lib.llama_server import JSON_TASKS, Json
from lib.tables import CONTROL, table
from lib.timer import Slice, Timer, count, cpu_name, timed
from tokpick.llama_cpp import head_stats, patch

ENGLISH = [
    "Here is a long story about a lighthouse keeper.\n\n",
    "The sky is blue for several reasons. First,",
    "# Merges two sorted lists, and tests the result.\ndef merge(",
]
HINDI = ["एक समय की बात है, एक छोटे से गाँव में", "भारत की नदियों पर एक निबंध:\n\nभारत में"]
COLD = "Defaults, the first 256 tokens"
SETTINGS: dict[str, Json] = {
    COLD: {},
    CONTROL: {},
    "Defaults": {},
    "Defaults, in Hindi": {"prompts": HINDI},
    "JSON schema": {"has_schema": True},
    "JSON schema, Mirostat 2": {"has_schema": True, "mirostat_mode": 2},
    "`logprobs=5`": {"logprobs": 5},
}


def request_of(name: str, number: int) -> Json:
    request: Json = {**SETTINGS[name], "seed": number}
    prompts = request.pop("prompts", ENGLISH)
    if not request.pop("has_schema", False):
        return request | {"prompt": prompts[number % len(prompts)]}
    question, schema = JSON_TASKS[number % len(JSON_TASKS)]
    grammar = llama_cpp.LlamaGrammar.from_json_schema(json.dumps(schema))
    return request | {"prompt": f"{question}\n", "grammar": grammar}


def generated(llm: Any, name: str, number: int, tokens: int) -> Iterator[Slice]:
    """A slice is a chunk. The first of a request holds its prompt's time, and is left out."""
    while tokens > 0:
        chunks = llm(max_tokens=min(tokens, 128) + 1, stream=True, **request_of(name, number))
        chunk, number = next(chunks), number + 1
        while not chunk["choices"][0]["finish_reason"]:
            before = llm.n_tokens
            seconds, chunk = timed(next, chunks)
            tokens -= llm.n_tokens - before
            yield Slice(seconds, llm.n_tokens - before)


def load(args: argparse.Namespace, logits_all: bool) -> dict[str, Any]:
    options = {"n_threads": args.threads, "n_threads_batch": args.threads, "verbose": False}
    stock, twin, ours = (
        llama_cpp.Llama(str(args.model), logits_all=logits_all, **options) for _ in range(3)
    )
    if (obstacle := head_stats(patch(ours)).obstacle) and not logits_all:
        raise SystemExit(f"the head is off: {obstacle}")
    return {"stock": stock, "twin": twin, "tokpick": ours}


def build_head(llm: Any) -> None:
    while head_stats(llm).steps["served"] == 0 and not head_stats(llm).obstacle:
        llm(ENGLISH[0], max_tokens=64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--threads", type=count, default=1, help="the model's threads [1]")
    parser.add_argument("--tokens", type=count, default=64, help="for a setting, each round [64]")
    parser.add_argument("--rounds", type=count, default=6, help="more narrow the intervals [6]")
    parser.add_argument("--settings", nargs="*", choices=SETTINGS, default=SETTINGS, metavar="NAME")
    args = parser.parse_args()

    timers = {name: Timer() for name in SETTINGS if name in args.settings or name == CONTROL}
    for number in range(args.rounds):
        loaded: dict[bool, dict[str, Any]] = {}
        for name, timer in timers.items():
            logits_all = "logprobs" in SETTINGS[name]
            models = loaded[logits_all] = loaded.get(logits_all) or load(args, logits_all)
            if name not in (COLD, CONTROL):
                build_head(models["tokpick"])
            ours = models["twin" if name == CONTROL else "tokpick"]
            tokens = 256 if name == COLD else args.tokens
            pair = {"stock": models["stock"], "tokpick": ours}.items()
            timer.run_round({side: generated(it, name, number, tokens) for side, it in pair})

    lines = [{"Setting": name, **timer.beside_stock()} for name, timer in timers.items()]
    print(f"{args.model.name} runs with --threads {args.threads}, on {cpu_name()}.\n")
    print(table(lines))


if __name__ == "__main__":
    main()
