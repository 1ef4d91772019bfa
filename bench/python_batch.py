#!/usr/bin/env python3
"""Times tokpick.step_batch beside a C loop over the same rows, and on two threads.

The contenders take turns in a shuffled order, and each one's tokens are checked.
"""

import argparse
import ctypes
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import tokpick
import torch
from lib.in_c import RECIPES, ROOT, build
from lib.tables import table
from lib.timer import Slice, Timer, count, timed

ROWS = 64
CALLS_IN_ROUND = 24


def build_loop() -> Any:
    loop = build("batch_loop.c", "-std=c11", "-fno-semantic-interposition").time_loop
    array, size = np.ctypeslib.ndpointer(), ctypes.c_size_t
    loop.argtypes = [array, size, size, array, array, ctypes.c_int, array]
    loop.restype = ctypes.c_double
    return loop


def measure(
    loop: Any, logits: Any, recipe: str, rounds: int, top_n: int | None = None
) -> dict[str, object]:
    params = RECIPES[recipe]
    seeds = tokpick.default_rng(0).seeds(ROWS)
    columns = {name: np.full(ROWS, value) for name, value in params.items()}
    columns |= {"seed": seeds, "positions": np.zeros(ROWS, np.int64)}
    samplers = [tokpick.Sampler(logits.shape[1], 4096, seed=seed, **params) for seed in seeds]
    expected = np.empty(ROWS, np.int32)

    def in_c() -> Iterator[Slice]:
        numbers, wanted = np.array([*params.values()], float), -1 if top_n is None else top_n
        for _ in range(CALLS_IN_ROUND):
            seconds = loop(logits, *logits.shape, seeds, numbers, wanted, expected)
            if seconds < 0:
                sys.exit("python_batch.py: the C loop failed")
            yield Slice(seconds)

    def in_python(**arguments: Any) -> Iterator[Slice]:
        for _ in range(CALLS_IN_ROUND):
            seconds, batch = timed(tokpick.step_batch, logits, top_n=top_n, **arguments)
            if not np.array_equal(batch.tokens, expected):
                sys.exit(f"python_batch.py: {recipe} gave other tokens than the C loop")
            yield Slice(seconds)

    next(in_c())  # fills `expected`
    timer, on_torch = Timer(), Timer()
    for _ in range(rounds):
        one_thread = {"arrays": in_python(**columns), "samplers": in_python(settings=samplers)}
        timer.run_round({"c": in_c(), **one_thread, "pool": in_python(threads=2, **columns)})
    # Torch's idle threads spin, and would take the core that the pool's thread needs.
    for _ in range(rounds):
        two_threads = in_python(threads="torch", **columns)
        on_torch.run_round({"one": in_python(**columns), "two": two_threads})
    time.sleep(0.5)
    return {
        "Recipe": recipe if top_n is None else f"{recipe}, {top_n} logprobs",
        "C loop, µs": 1e6 / timer.rate("c"),
        "Arrays, time over C's": timer.speed_up("c", over="arrays"),
        "Samplers, time over C's": timer.speed_up("c", over="samplers"),
        "Two threads, rate over one's": timer.speed_up("pool", over="arrays"),
        "Torch's two threads": on_torch.speed_up("two", over="one"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=count, default=20)
    rounds = parser.parse_args().rounds
    real = np.load(ROOT / "tools/rows/data/smollm2.npy")
    logits = np.stack([np.roll(real[r % len(real)], 761 * r) for r in range(ROWS)])
    loop = build_loop()

    torch.set_num_threads(2)
    print(f"{ROWS} rows of {logits.shape[1]:,} on {tokpick.isa()}, in {rounds} rounds.\n")
    lines = [measure(loop, logits, recipe, rounds) for recipe in RECIPES if recipe != "min-p"]
    print(table([*lines, measure(loop, logits, "top-p", rounds, top_n=5)]))


if __name__ == "__main__":
    main()
