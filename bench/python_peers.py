#!/usr/bin/env python3
"""Times the tokpick package beside transformers' processors, torch and NumPy, on one thread.

The two take turns row by row (of a long file, a sample), and every peer's result is checked.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokpick
import torch
import transformers as hf
from lib.tables import table
from lib.timer import Slice, Timer, count, timed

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


# By task: tokpick's call, the peer's, and the check of the peer's result.
CONTESTS: dict[str, tuple[Call, Call, Callable[[Any, Any], bool]]] = {
    name: (partial(tokpick.sample, **params), with_transformers(params), partial(is_kept, params))
    for name, params in RECIPES.items()
}
CONTESTS["greedy, beside NumPy"] = tokpick.sample, np.argmax, partial(is_kept, {})
CONTESTS["softmax"] = (
    tokpick.softmax,
    lambda row: row.softmax(-1),
    lambda row, probs: np.allclose(tokpick.softmax(row), probs.numpy(), rtol=1e-3),
)
CONTESTS["top-1000"] = (
    partial(tokpick.top_k, k=1000),
    lambda row: row.topk(min(1000, len(row))),
    lambda row, best: np.array_equal(tokpick.top_k(row, 1000)[1], best.values.numpy()),
)


def peaked_rows() -> Any:
    random = np.random.default_rng(0)
    rows = random.normal(0, 2.5, (16, 128256))
    for row in rows:
        row[random.integers(len(row), size=20)] = random.uniform(14, 24, 20)
    return rows


def calls(call: Call, rows: Any, results: list[Any]) -> Iterator[Slice]:
    for index, row in enumerate(rows):
        call(rows[index - 1])  # brings back the code that the other side pushed out of the caches
        row.sum()  # brings the row into them
        start = time.thread_time()
        seconds, result = timed(call, row)
        on_core = time.thread_time() - start
        results.append(result)
        yield Slice(min(seconds, on_core))  # one turn of another process outweighs many calls


def measure(task: str, rows: Any, rounds: int) -> dict[str, object]:
    own, peer, check = CONTESTS[task]
    given, timer = rows.numpy() if "NumPy" in task else rows, Timer()
    for _ in range(rounds):
        results: list[Any] = []
        timer.run_round({"tokpick": calls(own, given, []), "peer": calls(peer, given, results)})
        if not all(map(check, rows, results)):
            sys.exit(f"python_peers.py: the peer disagrees with tokpick at {task}")
    times = {f"{side}, µs": 1e6 / timer.rate(side) for side in ("tokpick", "peer")}
    return {"task": task, **times, "speed-up": timer.speed_up("tokpick", over="peer")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logits", type=Path, help="a .npy file (default: peaked rows of 128,256)")
    parser.add_argument("--rounds", type=count, default=7)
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
        f"transformers {hf.__version__}, NumPy {np.__version__}.\n"
    )
    print(table([measure(task, rows, args.rounds) for task in CONTESTS]))


if __name__ == "__main__":
    main()
