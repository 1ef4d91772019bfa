"""The timer of every Python benchmark: contenders take short turns, and ratios get an interval.

A shared machine's speed moves by tens of percent within a second. So a contender's work is cut into
slices, such as one token, and the contenders take turns slice by slice, which gives all of them the
same machine. Neighbouring slices are far from independent, and so are those of one process. So the
interval comes from whole rounds, and a round should make afresh whatever can be lucky for life.
"""

import math
import platform
import random
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

# Student's t for a two-sided 95% interval, by degrees of freedom.
STUDENT_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31, 9: 2.26}


class Slice(NamedTuple):
    seconds: float
    work: float = 1  # tokens, rows or calls


class Ratio(NamedTuple):
    """With its 95% interval, which is unbounded after a single round."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        places = 3 if self.value < 2 else 2 if self.value < 20 else 1
        return "{:,.{p}f} ({:,.{p}f} to {:,.{p}f})".format(*self, p=places)


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    """The call's seconds, and its result."""
    start = time.perf_counter()
    result = call(*arguments, **keywords)
    return time.perf_counter() - start, result


def count(text: str) -> int:
    """For argparse: a whole number above 0."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def _total(slices: list[Slice]) -> Slice:
    return Slice(sum(each.seconds for each in slices), sum(each.work for each in slices))


def _rate(rounds: list[dict[str, Slice]], name: str) -> float:
    total = _total([each[name] for each in rounds])
    return total.work / total.seconds


class Timer:
    def __init__(self, seed: int | None = None) -> None:
        self._random = random.Random(seed)
        self._rounds: list[dict[str, Slice]] = []

    def run_round(self, contenders: Mapping[str, Iterable[Slice]]) -> None:
        """A contender is a generator that does a slice of work for each item, until all have ended.

        A shuffled order is followed by its reverse, as in ABC CBA, which cancels a steady drift.
        """
        running = {name: iter(slices) for name, slices in contenders.items()}
        done: dict[str, list[Slice]] = {name: [] for name in contenders}
        while running:
            order = self._random.sample(list(running), len(running))
            for name in order + order[::-1]:
                if name in running and (taken := next(running[name], None)):
                    done[name].append(taken)
                else:
                    running.pop(name, None)
        self._rounds.append({name: _total(slices) for name, slices in done.items()})

    def rate(self, name: str) -> float:
        """Work a second. It is a mean, since a median would hide a sampler's rare slow steps."""
        return _rate(self._rounds, name)

    def speed_up(self, name: str, over: str) -> Ratio:
        """One rate over another. The error is the jackknife's: each round is left out in turn."""
        rounds, freedom = self._rounds, len(self._rounds) - 1
        value = self.rate(name) / self.rate(over)
        if freedom == 0:
            return Ratio(value, 0, math.inf)
        others = (rounds[:i] + rounds[i + 1 :] for i in range(len(rounds)))
        logs = [math.log(_rate(each, name) / _rate(each, over)) for each in others]
        error = math.sqrt(freedom) * statistics.pstdev(logs)
        factor = math.exp(error * STUDENT_T.get(freedom, 1.96 + 2.7 / freedom))
        return Ratio(value, value / factor, value * factor)

    def beside_stock(self) -> dict[str, object]:
        """The columns of a table, for contenders named "stock" and "tokpick"."""
        rates = {f"Tokens/s: {name}": self.rate(name) for name in ("stock", "tokpick")}
        return {**rates, "Over stock": self.speed_up("tokpick", over="stock")}
