#!/usr/bin/env python3
"""Times tokpick.step_batch beside a C loop over the same rows, and on two threads.

The contenders take turns in a shuffled order, and each one's tokens are checked.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tokpick
import torch
from lib.tables import table
from lib.timer import Slice, Timer, count, timed

ROOT = Path(__file__).resolve().parents[1]
ROWS = 64
CALLS_IN_ROUND = 24
# temperature, top-k, top-p, min-p, and the top logprobs
RECIPES: dict[str, tuple[float, int, float, float, int | None]] = {
    "greedy": (0, 0, 1, 0, None),
    "temperature": (0.8, 0, 1, 0, None),
    "top-k chain": (0.8, 40, 0.95, 0.05, None),
    "top-p": (0.9, 0, 0.95, 0, None),
    "top-p, 5 logprobs": (0.9, 0, 0.95, 0, 5),
}


def build_loop(folder: str) -> Any:
    subprocess.run([sys.executable, ROOT / "tools/amalgamate.py", folder], check=True)
    sources = [f"{ROOT}/bench/lib/batch_loop.c", f"{folder}/tokpick.c"]
    flags = ["-std=c11", "-O3", "-fPIC", "-fno-semantic-interposition", "-shared", f"-I{folder}"]
    subprocess.run(["cc", *flags, *sources, "-lm", "-o", f"{folder}/loop.so"], check=True)
    loop = ctypes.CDLL(f"{folder}/loop.so").time_loop
    array, size = np.ctypeslib.ndpointer(), ctypes.c_size_t
    loop.argtypes = [array, size, size, array, array, ctypes.c_int, array]
    loop.restype = ctypes.c_double
    return loop


def measure(loop: Any, logits: Any, recipe: str, rounds: int) -> dict[str, object]:
    *numbers, top_n = RECIPES[recipe]
    params: Any = dict(zip(("temperature", "top_k", "top_p", "min_p"), numbers, strict=True))
    seeds = tokpick.default_rng(0).seeds(ROWS)
    columns = {name: np.full(ROWS, value) for name, value in params.items()}
    columns |= {"seed": seeds, "positions": np.zeros(ROWS, np.int64)}
    samplers = [tokpick.Sampler(logits.shape[1], 4096, seed=seed, **params) for seed in seeds]
    expected = np.empty(ROWS, np.int32)

    def in_c() -> Iterator[Slice]:
        wanted = -1 if top_n is None else top_n
        for _ in range(CALLS_IN_ROUND):
            seconds = loop(logits, *logits.shape, seeds, np.array(numbers, float), wanted, expected)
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
        "Recipe": recipe,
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
    with tempfile.TemporaryDirectory() as folder:
        loop = build_loop(folder)

    torch.set_num_threads(2)
    print(f"{ROWS} rows of {logits.shape[1]:,} on {tokpick.isa()}, in {rounds} rounds.\n")
    print(table([measure(loop, logits, recipe, rounds) for recipe in RECIPES]))


if __name__ == "__main__":
    main()
