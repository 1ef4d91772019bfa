#!/usr/bin/env python3
"""Times tokens from hidden states on real models' heads, beside the fastest whole product.

All runs on one thread, with weights that come from memory. Each head's tokens are checked against
its full rows'. A last table has the share of the logits that each language needs. Needs torch and
transformers.
"""

import argparse
import ctypes
import json
import runpy
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokpick
import torch
from lib.in_c import RECIPES, ROOT, build
from lib.tables import table
from lib.timer import Slice, Timer, count, cpu_name, timed
from threadpoolctl import threadpool_limits

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
TIMED_RECIPES = ["greedy", "top-k chain", "top-p"]
LANGUAGES = Path(__file__).with_name("languages.jsonl")
EXAMPLES, BATCHES_IN_ROUND, MOST_ROWS = 16, 8, 16
OTHER_DATA = np.ones(24 << 20, np.uint32)  # reading it empties the caches
GGML_TYPES = {"f32": 0, "bf16": 30, "Q8_0": 8, "Q6_K": 14}
CAPTURE = runpy.run_path(str(ROOT / "tools/capture.py"))

Line = dict[str, object]
Product = Callable[[Any], Any]  # from hidden states to logits


class Contenders(NamedTuple):
    """For one type of weights."""

    head: Callable[[Any, str, int], Any]  # from states, a recipe and a seed to tokens
    exact: Product  # the logits that the head stands for
    peers: dict[str, Product]
    sketch_bytes: int
    build_seconds: float


class Projection:
    def __init__(self, name: str) -> None:
        self.name, self._model = name.rstrip("/").split("/")[-1], CAPTURE["Model"](name)
        self._layer = self._model.network.get_output_embeddings()
        self.weight = self._layer.weight.detach()
        self.bias = None if self._layer.bias is None else self._layer.bias.detach()
        self.examples = self.states(CAPTURE["read_texts"](CAPTURE["DEFAULT_TEXTS"])[:2], EXAMPLES)

    def states(self, texts: list[tuple[str, str]], most: int) -> Any:
        seen: list[Any] = []
        with self._layer.register_forward_hook(
            lambda _, x, __: seen.append(x[0][0].numpy().copy())
        ):
            CAPTURE["capture"](self._model, texts, most)
        return np.concatenate(seen)


def draw(logits: Any, recipe: str, seed: int) -> Any:
    return tokpick.sample(logits, **RECIPES[recipe], order="llama.cpp", seed=seed, position=0)


def dense_contenders(layer: Projection, dtype: torch.dtype) -> Contenders:
    weight, bias = layer.weight.to(dtype), None if layer.bias is None else layer.bias.to(dtype)
    seconds, head = timed(tokpick.Head, weight, layer.examples, bias)

    def with_torch(states: Any) -> Any:
        return torch.nn.functional.linear(torch.from_numpy(states).to(dtype), weight, bias)

    peers: dict[str, Product] = {"torch": with_torch}
    if dtype == torch.float32:
        peers["OpenBLAS"] = lambda states: states @ weight.numpy().T
    return Contenders(
        lambda states, recipe, seed: draw(head(states), recipe, seed),
        lambda states: np.asarray(head(states)),
        peers,
        head.nbytes,
        seconds,
    )


def build_ggml(prefix: Path) -> Any:
    headers = prefix / "llama-cpp-python/vendor/llama.cpp/ggml/include"
    adapter = ROOT / "integrations/llama"
    flags = ["-DTOKPICK_HEAD", f"-I{headers}", f"-I{headers.parents[1]}/include", f"-I{adapter}"]
    flags += [*map(str, adapter.glob("head/*.cpp")), f"-L{prefix}/bin", "-lllama", "-lggml"]
    flags += ["-lggml-base", "-lstdc++", f"-Wl,-rpath,{prefix}/bin,-Bsymbolic"]
    ggml = build("ggml_head.cpp", *flags)
    address, number = ctypes.c_void_p, ctypes.c_int64
    signatures: list[tuple[Any, Any, list[Any]]] = [
        (ggml.open_projection, address, [ctypes.c_int, address, number, number]),
        (ggml.open_head, number, [address, address, number, ctypes.c_char_p]),
        (ggml.multiply, ctypes.POINTER(ctypes.c_float), [address, address, number]),
        (ggml.sample, ctypes.c_bool, [address, address, number, address, number, address]),
    ]
    for function, result, arguments in signatures:
        function.restype, function.argtypes = result, arguments
    return ggml


def contenders_of(layer: Projection, kind: str, ggml: Any) -> Contenders:
    vocab, width = layer.weight.shape
    own = ggml and ggml.open_projection(GGML_TYPES[kind], layer.weight.data_ptr(), vocab, width)

    def multiply(states: Any) -> Any:
        logits = ggml.multiply(own, states.ctypes.data, len(states))
        return np.ctypeslib.as_array(logits, (len(states), vocab))

    if dtype := {"f32": torch.float32, "bf16": torch.bfloat16}.get(kind):
        dense = dense_contenders(layer, dtype)
        return dense._replace(peers=dense.peers | ({"ggml": multiply} if ggml else {}))

    recipes = {name: (ctypes.c_double * 4)(*each.values()) for name, each in RECIPES.items()}

    def with_head(states: Any, recipe: str, seed: int) -> Any:
        tokens = np.empty(len(states), np.int32)
        place = states.ctypes.data, len(states)
        if not ggml.sample(own, *place, recipes[recipe], seed, tokens.ctypes.data):
            sys.exit("head_speed.py: the head over ggml's weights failed")
        return tokens

    examples = layer.examples.ctypes.data, len(layer.examples)
    seconds, size = timed(ggml.open_head, own, *examples, tokpick.isa().encode())
    if not size:
        sys.exit("head_speed.py: the head over ggml's weights could not be made")
    return Contenders(with_head, multiply, {"ggml": multiply}, size, seconds)


def time_batches(by_recipe: dict[str, Contenders], states: Any, rows: int, rounds: int) -> Line:
    """A whole product is followed by greedy sampling, which is the quickest."""

    def with_head(recipe: str, batches: dict[int, Any]) -> Iterator[Slice]:
        own = by_recipe[recipe]
        for seed, batch in batches.items():
            OTHER_DATA.max()
            seconds, tokens = timed(own.head, batch, recipe, seed)
            is_checked = seed % BATCHES_IN_ROUND == 0
            if is_checked and not np.array_equal(tokens, draw(own.exact(batch), recipe, seed)):
                sys.exit(f"head_speed.py: {recipe} gave another token than the full row")
            yield Slice(seconds)

    def with_peer(product: Product, batches: dict[int, Any]) -> Iterator[Slice]:
        for batch in batches.values():
            OTHER_DATA.max()
            yield Slice(timed(lambda states: draw(product(states), "greedy", 0), batch)[0])

    ways, recipes = by_recipe["greedy"], TIMED_RECIPES if rows == 1 else TIMED_RECIPES[:2]
    timer, random = Timer(), np.random.default_rng(rows)
    for recipe in recipes:  # each row's memory is allocated once
        by_recipe[recipe].head(random.choice(states, rows), recipe, 0)
    in_round = BATCHES_IN_ROUND * (4 if rows == 1 else 1)  # top-p has rare, slow steps
    for first in range(0, rounds * in_round, in_round):
        batches = {first + i: random.choice(states, rows) for i in range(in_round)}
        timer.run_round(
            {recipe: with_head(recipe, batches) for recipe in recipes}
            | {name: with_peer(product, batches) for name, product in ways.peers.items()}
        )
    peer = max(ways.peers, key=timer.rate)
    line: Line = {"Rows": rows, "Fastest product": peer, "Its ms": 1e3 / timer.rate(peer)}
    for recipe in recipes:
        ratio = timer.speed_up(recipe, over=peer)
        line[recipe.capitalize()] = f"{ratio.value:.2f} ± {ratio.high - ratio.value:.2f}"
    return line


def shares_by_language(layer: Projection) -> Iterator[Line]:
    """Each language gets a new head, made from English examples, and its first steps count."""
    for text in map(json.loads, LANGUAGES.read_text(encoding="utf-8").splitlines()):
        states = layer.states([(text["prompt"], text["answer"])], 64)
        head = tokpick.Head(layer.weight, layer.examples, layer.bias)
        line: Line = {"Model": layer.name, "Text": text["language"], "Steps": len(states)}
        for recipe in TIMED_RECIPES[:2]:
            computed = 0
            for seed, state in enumerate(states):
                draw(row := head(state), recipe, seed)
                computed += row.computed
            line[f"{recipe.capitalize()}, %"] = 100 * computed / len(states) / head.vocab
        yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=MODELS, help="names on the hub, or folders")
    add("--llama", type=Path, help="a PREFIX of tools/build-llama.sh; adds ggml")
    add("--types", nargs="*", choices=GGML_TYPES, help="of weights; all that can be had by default")
    add("--rows", nargs="+", type=count, default=[1, 2, 4, 8, 16], help=f"up to {MOST_ROWS}")
    add("--texts", type=Path, help="to time, as for tools/capture.py; English and code by default")
    add("--languages", action="store_true", help="also count each language's logits")
    add("--rounds", type=count, default=10, help=f"of {BATCHES_IN_ROUND} batches or more")
    add("--isa", default="auto", help="tokpick's instruction set")
    args = parser.parse_args()
    if max(args.rows) > MOST_ROWS:
        parser.error(f"--rows goes up to {MOST_ROWS}")
    if not args.llama and any(kind.startswith("Q") for kind in args.types or []):
        parser.error("quantised types need --llama")
    tokpick.use_isa(args.isa)
    torch.set_num_threads(1)
    threadpool_limits(1)
    ggml = build_ggml(args.llama.resolve()) if args.llama else None
    texts = CAPTURE["read_texts"](args.texts or CAPTURE["DEFAULT_TEXTS"])[0 if args.texts else 2 :]

    speeds: list[Line] = []
    sketches: list[Line] = []
    shares: list[Line] = []
    for layer in map(Projection, args.models):
        states, (vocab, width) = layer.states(texts, 512), layer.weight.shape
        for kind in [*GGML_TYPES][: 4 if ggml else 2] if args.types is None else args.types:
            if width % {"Q8_0": 32, "Q6_K": 256}.get(kind, 1):
                print(f"{layer.name}'s width of {width} does not suit {kind}", file=sys.stderr)
                continue
            # A head's margins follow its recent steps, so each recipe has a head of its own.
            heads = {recipe: contenders_of(layer, kind, ggml) for recipe in TIMED_RECIPES}
            label: Line = {"Model": layer.name, "Weights": kind}
            speeds += [label | time_batches(heads, states, rows, args.rounds) for rows in args.rows]
            bits = 8 * heads["greedy"].sketch_bytes / vocab / width
            seconds = statistics.median(each.build_seconds for each in heads.values())
            sketches.append(label | {"Bits a weight": bits, "Build, s": seconds})
        shares += shares_by_language(layer) if args.languages else []
    print(f"Times sooner than the fastest whole product, on {cpu_name()} ({tokpick.isa()}).\n")
    print(*(table(lines) for lines in (speeds, sketches, shares) if lines), sep="\n\n")


if __name__ == "__main__":
    main()
