#!/usr/bin/env python3
"""Times the tokpick package beside transformers' processors, torch and NumPy, on one thread.

Engines take turns, each going through all the rows (of a long file, a sample), and every peer's
answer is checked.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokpick
import torch
import transformers as hf

Call = Callable[[Any], Any]
MOST_ROWS = 32
RECIPES: dict[str, tokpick.Params] = {
    "greedy": {},
    "min-p": {"temperature": 1.0, "min_p": 0.05},
    "top-k-chain": {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05},
    "temperature": {"temperature": 0.8},
    "top-p": {"temperature": 0.9, "top_p": 0.95},
    "epsilon": {"temperature": 1.0, "epsilon_cutoff": 3e-4},
    "eta": {"temperature": 1.0, "eta_cutoff": 3e-4},
}
WARPERS = {
    "temperature": "Temperature",
    "top_k": "TopK",
    "top_p": "TopP",
    "min_p": "MinP",
    "epsilon_cutoff": "Epsilon",
    "eta_cutoff": "Eta",
}


def with_transformers(params: tokpick.Params) -> Call:
    """As `generate` samples."""
    chain = [
        getattr(hf, f"{WARPERS[name]}LogitsWarper")(value)
        for name, value in params.items()
        if value != 1
    ]

    def sample(row: Any) -> int:
        scores = row[None]
        for warper in chain:
            scores = warper(None, scores)
        return int(torch.multinomial(scores.softmax(-1), 1) if params else scores.argmax(-1))

    return sample


def is_kept(params: tokpick.Params, row: Any, token: int) -> bool:
    looser = params | {"top_p": min(1, params.get("top_p", 1) + 0.002)}  # for float32 sums
    return bool((row[tokpick.filter(row, **looser) > 0] == row[token]).any())


def contests() -> dict[str, tuple[Call, Call, Callable[[Any, Any], bool]]]:
    """By task: tokpick's call, the peer's, and the check of the peer's answer."""
    return {
        **{
            name: (
                partial(tokpick.sample, **params),
                with_transformers(params),
                partial(is_kept, params),
            )
            for name, params in RECIPES.items()
        },
        "greedy, beside NumPy": (tokpick.sample, np.argmax, partial(is_kept, {})),
        "softmax": (
            tokpick.softmax,
            lambda row: row.softmax(-1),
            lambda row, probs: np.allclose(tokpick.softmax(row), probs.numpy(), rtol=1e-3),
        ),
        "top-1000": (
            partial(tokpick.top_k, k=1000),
            lambda row: row.topk(min(1000, len(row))),
            lambda row, best: np.array_equal(tokpick.top_k(row, 1000)[1], best.values.numpy()),
        ),
    }


def peaked_rows() -> Any:
    random = np.random.default_rng(0)
    rows = random.normal(0, 2.5, (16, 128256))
    for row in rows:
        row[random.integers(len(row), size=20)] = random.uniform(14, 24, 20)
    return rows


def timed(call: Call, row: Any) -> tuple[float, Any]:
    row.sum()  # brings it into cache
    start = time.perf_counter()
    answer = call(row)
    return (time.perf_counter() - start) * 1e6, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logits", type=Path, help="a .npy file (default: peaked rows of 128,256)")
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    try:
        rows = torch.tensor(np.load(args.logits) if args.logits else peaked_rows()).float()
    except (OSError, ValueError, EOFError) as error:
        parser.exit(1, f"python_peers.py: {args.logits}: {error}\n")
    rows = rows.reshape(-1, rows.shape[-1])
    rows = rows[:: -(-len(rows) // MOST_ROWS)]
    torch.set_num_threads(1)

    print(
        f"{len(rows)} rows of {rows.shape[1]:,} logits; tokpick on {tokpick.isa()}, torch "
        f"{torch.__version__} on {torch.backends.cpu.get_cpu_capability().lower()}, "
        f"transformers {hf.__version__}, NumPy {np.__version__}."
    )
    print("\n| task | tokpick, µs | peer, µs | speed-up |\n|---|--:|--:|--:|")
    for task, (own, peer, check) in contests().items():
        rounds, given = [], rows.numpy() if "NumPy" in task else rows
        for _ in range(args.rounds):
            sides = [[timed(call, row) for row in given] for call in (own, peer)]
            if not all(check(row, each[1]) for row, each in zip(rows, sides[1], strict=True)):
                parser.exit(1, f"python_peers.py: the peer disagrees with tokpick at {task}\n")
            rounds.append([statistics.mean(each[0] for each in side) for side in sides])
        ours, theirs = np.median(rounds, axis=0)
        print(f"| {task} | {ours:,.1f} | {theirs:,.1f} | {theirs / ours:,.1f}x |")


if __name__ == "__main__":
    main()
