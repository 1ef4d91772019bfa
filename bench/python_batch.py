#!/usr/bin/env python3
"""Times tokpick.step_batch beside a C loop over the same rows, and on two threads.

The contestants take turns in a shuffled order, and each one's tokens are checked.
"""

import argparse
import ctypes
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tokpick
import torch

ROOT = Path(__file__).resolve().parents[1]
ROWS = 64
# temperature, top-k, top-p, min-p, and the top logprobs
RECIPES: dict[str, tuple[float, int, float, float, int | None]] = {
    "greedy": (0, 0, 1, 0, None),
    "temperature": (0.8, 0, 1, 0, None),
    "top-k chain": (0.8, 40, 0.95, 0.05, None),
    "top-p": (0.9, 0, 0.95, 0, None),
    "top-p, 5 logprobs": (0.9, 0, 0.95, 0, 5),
}
Contestant = Callable[[], tuple[float, Any]]


def build_loop(folder: str) -> Any:
    subprocess.run([sys.executable, ROOT / "tools/amalgamate.py", folder], check=True)
    sources = [f"{ROOT}/bench/lib/batch_loop.c", f"{folder}/tokpick.c"]
    flags = ["-std=c11", "-O3", "-fPIC", "-fno-semantic-interposition", "-shared", f"-I{folder}"]
    subprocess.run(["cc", *flags, *sources, "-lm", "-o", f"{folder}/loop.so"], check=True)
    loop = ctypes.CDLL(f"{folder}/loop.so").time_loop
    array, size, real = np.ctypeslib.ndpointer(), ctypes.c_size_t, ctypes.c_double
    loop.argtypes = [
        array,
        size,
        size,
        array,
        real,
        ctypes.c_int64,
        real,
        real,
        ctypes.c_int,
        array,
    ]
    loop.restype = real
    return loop


def contestants(loop: Any, logits: Any, recipe: str) -> dict[str, Contestant]:
    *numbers, top_n = RECIPES[recipe]
    params: Any = dict(zip(("temperature", "top_k", "top_p", "min_p"), numbers, strict=True))
    seeds = tokpick.default_rng(0).seeds(ROWS)
    columns = {name: np.full(ROWS, value) for name, value in params.items()}
    columns |= {"seed": seeds, "positions": np.zeros(ROWS, np.int64)}
    samplers = [tokpick.Sampler(logits.shape[1], 4096, seed=seed, **params) for seed in seeds]

    def in_c() -> tuple[float, Any]:
        tokens = np.empty(ROWS, np.int32)
        wanted = -1 if top_n is None else top_n
        return loop(logits, *logits.shape, seeds, *numbers, wanted, tokens), tokens

    def in_python(**arguments: Any) -> Contestant:
        def call() -> tuple[float, Any]:
            start = time.perf_counter()
            batch = tokpick.step_batch(logits, top_n=top_n, **arguments)
            return time.perf_counter() - start, batch.tokens

        return call

    return {
        "c": in_c,
        "arrays": in_python(**columns),
        "samplers": in_python(settings=samplers),
        "threads": in_python(threads=2, **columns),
        "torch": in_python(threads="torch", **columns),
    }


def time_in_turns(calls: dict[str, Contestant], rounds: int) -> dict[str, Any]:
    expected = calls["c"]()[1]
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name in random.sample(list(calls), len(calls)):
            seconds, tokens = calls[name]()
            if seconds < 0 or not np.array_equal(tokens, expected):
                sys.exit(f"python_batch.py: '{name}' failed, or gave other tokens than the C loop")
            times[name].append(seconds)
    return {name: np.array(seconds) for name, seconds in times.items()}


def quartiles(ratios: Any) -> str:
    low, median, high = np.percentile(ratios, [25, 50, 75])
    return f"{median:.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=500, choices=range(1, 10**5), metavar="N")
    rounds = parser.parse_args().rounds
    real = np.load(ROOT / "tools/rows/data/smollm2.npy")
    logits = np.stack([np.roll(real[r % len(real)], 761 * r) for r in range(ROWS)])
    with tempfile.TemporaryDirectory() as folder:
        loop = build_loop(folder)

    print(f"{ROWS} rows of {logits.shape[1]:,} on {tokpick.isa()}.", end=" ")
    print(f"Each ratio is the median of {rounds} rounds, with its quartiles.\n")
    print("| Recipe | C loop, µs | Arrays, time over C's | Samplers, time over C's |", end=" ")
    print("Two threads, rate over one's | Torch's two threads |\n|---|---|---|---|---|---|")
    torch.set_num_threads(2)
    for recipe in RECIPES:
        calls = contestants(loop, logits, recipe)
        # Torch's idle threads spin, and would take the core that the pool's thread needs.
        on_torch = {"c": calls["c"], "arrays": calls["arrays"], "torch": calls.pop("torch")}
        times, torch_times = time_in_turns(calls, rounds), time_in_turns(on_torch, rounds)
        time.sleep(0.5)
        pairs = [("arrays", "c"), ("samplers", "c"), ("arrays", "threads")]
        cells = [quartiles(times[above] / times[below]) for above, below in pairs]
        cells.append(quartiles(torch_times["arrays"] / torch_times["torch"]))
        print(f"| {recipe} | {np.median(times['c']) * 1e6:,.0f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
