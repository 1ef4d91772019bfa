#!/usr/bin/env python3
"""Times a token from the hidden state on real models' heads, beside the fastest whole product.

All runs on one thread, with weights that come from memory. Each head's token is checked against
its full row's. Needs torch and transformers.
"""

import argparse
import ctypes
import itertools
import runpy
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokpick
import torch
from lib.in_c import RECIPES, ROOT, build
from lib.tables import table
from lib.timer import Slice, Timer, count, cpu_name, timed
from threadpoolctl import threadpool_limits

MODELS = [
    "google/flan-t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilbert/distilgpt2",
    "FacebookAI/xlm-roberta-base",
]
EXAMPLES, STATES_IN_ROUND = 16, 16
OTHER_DATA = np.ones(24 << 20, np.uint32)  # reading it empties the caches
GGML_TYPES = {"f32": 0, "bf16": 30, "Q8_0": 8}

# From a hidden state, a recipe and a position to a token.
Step = Callable[[Any, str, int], int]


class Weights(NamedTuple):
    """One type's contenders: a head, the same made to compute every logit, and whole products."""

    head: Step
    whole_head: Step
    peers: dict[str, Step]


def capture_head(name: str, state_count: int) -> tuple[Any, Any, Any, Any]:
    """The weights, the bias or None, the examples, and hidden states from other texts."""
    capture = runpy.run_path(str(ROOT / "tools/capture.py"))
    model, texts = capture["Model"](name), capture["read_texts"](capture["DEFAULT_TEXTS"])
    layer, seen = model.network.get_output_embeddings(), []
    layer.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0][0].numpy().copy()))
    capture["capture"](model, texts[:2], EXAMPLES)
    capture["capture"](model, texts[2:], state_count)
    states = np.concatenate(seen)
    bias = None if layer.bias is None else layer.bias.detach()
    order = np.random.default_rng(0).permutation(len(states) - EXAMPLES)
    return layer.weight.detach(), bias, states[:EXAMPLES], states[EXAMPLES:][order]


def sampling(logits_of: Callable[[Any], Any]) -> Step:
    def step(state: Any, recipe: str, position: int) -> int:
        return int(tokpick.sample(logits_of(state), **RECIPES[recipe], seed=0, position=position))

    return step


def dense_weights(weight: Any, bias: Any, head: tokpick.Head) -> Weights:
    def with_torch(state: Any) -> Any:
        return torch.nn.functional.linear(torch.from_numpy(state).to(weight.dtype), weight, bias)

    peers = {"torch": sampling(with_torch)}
    if weight.dtype == torch.float32:
        peers["OpenBLAS"] = sampling(partial(np.dot, weight.numpy()))
    return Weights(sampling(head), sampling(lambda state: np.asarray(head(state))), peers)


def build_ggml(prefix: Path) -> Any:
    headers = prefix / "llama-cpp-python/vendor/llama.cpp/ggml/include"
    link = [f"-L{prefix}/bin", f"-Wl,-rpath,{prefix}/bin,-Bsymbolic", "-lggml-cpu", "-lggml-base"]
    ggml = build("ggml_head.c", "-DTOKPICK_HEAD", f"-I{headers}", *link)
    address, number = ctypes.c_void_p, ctypes.c_int64
    weights, examples = (ctypes.c_int, address, number, number), (address, number)
    ggml.open_projection.argtypes = [*weights, *examples, ctypes.c_char_p]
    ggml.open_projection.restype = address
    ggml.sample.argtypes = [address, address, address, number, ctypes.c_int]
    return ggml


def ggml_steps(ggml: Any, kind: str, weight: Any, examples: Any) -> list[Step]:
    """ggml's own product, a head over its kernel, and that head computing every logit."""
    states = (examples.ctypes.data, len(examples)) if kind == "Q8_0" else (None, 0)
    projection = ggml.open_projection(
        GGML_TYPES[kind], weight.data_ptr(), *weight.shape, *states, tokpick.isa().encode()
    )
    if not projection:
        sys.exit("head_speed.py: the head over ggml's weights could not be made")
    recipes = {name: (ctypes.c_double * 4)(*each.values()) for name, each in RECIPES.items()}

    def step(how: int, state: Any, recipe: str, position: int) -> int:
        return int(ggml.sample(projection, state.ctypes.data, recipes[recipe], position, how))

    return [partial(step, how) for how in range(3)]


def run_rounds(kinds: dict[str, Weights], states: Any, sketch_bytes: int) -> Timer:
    def turns(
        step: Step, recipe: str, positions: range, full: Step | None = None
    ) -> Iterator[Slice]:
        for position in positions:
            OTHER_DATA.max()
            seconds, token = timed(step, states[position], recipe, position)
            if full and token != full(states[position], recipe, position):
                sys.exit(f"head_speed.py: {recipe} gave another token than the full row")
            yield Slice(seconds)

    like_sketch = np.ones(sketch_bytes // 4, np.uint32)
    timer = Timer()
    for first in range(0, len(states) - STATES_IN_ROUND + 1, STATES_IN_ROUND):
        positions = range(first, first + STATES_IN_ROUND)
        contenders = {"read": turns(lambda *_: int(like_sketch.max()), "", positions)}
        for kind, weights in kinds.items():
            full = weights.peers["ggml"] if kind == "Q8_0" else weights.whole_head
            for recipe in RECIPES:
                contenders[f"{kind} {recipe}"] = turns(weights.head, recipe, positions, full)
            # A whole product is followed by greedy sampling, which is the quickest.
            for name, step in {**weights.peers, "all": weights.whole_head}.items():
                contenders[f"{kind} {name}"] = turns(step, "greedy", positions)
        timer.run_round(contenders)
    return timer


def measure(name: str, rounds: int, ggml: Any) -> tuple[dict[str, object], list[dict[str, object]]]:
    weight, bias, examples, states = capture_head(name, rounds * STATES_IN_ROUND)
    build_seconds, head = timed(tokpick.Head, weight, examples, bias)
    half, half_bias = weight.bfloat16(), None if bias is None else bias.bfloat16()
    kinds = {
        "f32": dense_weights(weight, bias, head),
        "bf16": dense_weights(half, half_bias, tokpick.Head(half, examples, half_bias)),
    }
    for kind in GGML_TYPES if ggml else ():
        product, lazy, whole = ggml_steps(ggml, kind, weight, examples)
        kinds.setdefault(kind, Weights(lazy, whole, {})).peers["ggml"] = product
    timer = run_rounds(kinds, states, head.nbytes)

    model = name.split("/")[-1]
    lines = []
    for kind, weights in kinds.items():
        peer = max(weights.peers, key=lambda each: timer.rate(f"{kind} {each}"))
        line: dict[str, object] = {"Model": model, "Weights": kind, "Fastest product": peer}
        line["Its µs"] = 1e6 / timer.rate(f"{kind} {peer}")
        for recipe, heading in zip([*RECIPES, "all"], [*RECIPES, "every logit"], strict=True):
            ratio = timer.speed_up(f"{kind} {recipe}", over=f"{kind} {peer}")
            line[heading.capitalize()] = f"{ratio.value:.2f} ± {ratio.high - ratio.value:.2f}"
        lines.append(line)

    sketch: dict[str, object] = {
        "Model": model,
        "Head": "{:,} by {}".format(*weight.shape),
        "Sketch, bits a weight": 8 * head.nbytes / weight.numel(),
        "Build, s for 50M weights": build_seconds * 50e6 / weight.numel(),
        "Greedy, in reads of the sketch": timer.speed_up("read", over="f32 greedy"),
    }
    for recipe in RECIPES:
        rows = [head(state) for state in states]
        for position, row in enumerate(rows):
            tokpick.sample(row, **RECIPES[recipe], seed=0, position=position)
        share = sum(row.computed for row in rows) / len(rows) / head.vocab
        sketch[f"{recipe.capitalize()}, % computed"] = 100 * share
    return sketch, lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="names on the hub, or folders")
    parser.add_argument("--llama", type=Path, help="a PREFIX of tools/build-llama.sh; adds ggml")
    parser.add_argument("--rounds", type=count, default=16, help="of 16 hidden states each")
    parser.add_argument("--isa", default="auto", help="tokpick's instruction set")
    args = parser.parse_args()
    tokpick.use_isa(args.isa)
    torch.set_num_threads(1)
    threadpool_limits(1)

    ggml = build_ggml(args.llama.resolve()) if args.llama else None
    sketches, lines = zip(*(measure(name, args.rounds, ggml) for name in args.models), strict=True)
    print(f"Times sooner than the fastest whole product, on {cpu_name()} ({tokpick.isa()}).\n")
    print(table(list(itertools.chain(*lines))), table(sketches), sep="\n\n")


if __name__ == "__main__":
    main()
