"""Saved benchmark runs: Google Benchmark's JSON, with "tokpick_format" in its context."""

import json
import random
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = "1"
ISAS = ["avx512", "avx2", "neon", "scalar"]
USERS_SAMPLER = "yours"  # the sampler that --engine loads
RECIPES = ["greedy", "min-p", "top-k-chain", "temperature", "top-p"]
AFTER_MODEL = "+after-model"
MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}


class Case(NamedTuple):
    task: str
    contender: str
    rows: str
    length: int


@dataclass(frozen=True)
class Result:
    """Medians over the repetitions, in microseconds."""

    mean: float
    median: float
    p99: float
    read: float
    reads: float
    spread: float  # half the range of the repetitions' means, as a share of their median
    each_mean: list[float]
    each_reads: list[float]
    row_count: int  # 0 in runs that did not save it
    megabytes: float  # 0 unless the task measures memory


@dataclass(frozen=True)
class Run:
    context: dict[str, Any]
    results: dict[Case, Result]

    @property
    def isa(self) -> str:
        return str(self.context["tokpick_isa"])

    def by(self, contender: str, case: Case) -> Result | None:
        """The same task and rows, by that contender."""
        return self.results.get(case._replace(contender=contender))

    def own_cases(self) -> list[Case]:
        return [case for case in self.results if case.contender == self.isa]

    def peer_cases(self) -> list[Case]:
        return [case for case in self.results if case.contender not in ISAS]

    def fastest_peer(self, case: Case) -> Case | None:
        """Of those that do the whole job."""
        peers = (
            peer
            for peer in self.peer_cases()
            if peer._replace(contender=case.contender) == case
            and peer.contender != USERS_SAMPLER
            and not peer.contender.endswith("-nofill")
        )
        return min(peers, key=lambda peer: self.results[peer].mean, default=None)


def speed_up(of: Result, over: Result) -> str:
    """To two figures, with a bootstrap's 95% interval if there are repetitions enough."""
    resample = random.Random(0).choices

    def median(result: Result) -> float:
        return statistics.median(resample(result.each_mean, k=len(result.each_mean)))

    def text(ratio: float) -> str:
        rounded = ratio if ratio < 2 else float(f"{ratio:.2g}")
        return f"{rounded:,.{2 if rounded < 2 else 1 if rounded < 10 else 0}f}"

    ratio = f"{text(over.mean / of.mean)}x"
    if min(len(of.each_mean), len(over.each_mean)) < 5:
        return ratio
    low, *_, high = statistics.quantiles([median(over) / median(of) for _ in range(2000)], n=40)
    return "level" if low <= 1 <= high else f"{ratio} ({text(low)} to {text(high)})"


def _summarise(repetitions: list[dict[str, Any]]) -> Result:
    means = [each["real_time"] * MICROSECONDS[each["time_unit"]] for each in repetitions]
    mean = statistics.median(means)
    median, p99, read, reads = (
        statistics.median(each[key] for each in repetitions)
        for key in ("median_us", "p99_us", "read_us", "reads")
    )
    spread = (max(means) - min(means)) / 2 / mean
    each_reads = [each["reads"] for each in repetitions]
    row_count, megabytes = (float(repetitions[0].get(key, 0)) for key in ("rows", "MB"))
    return Result(
        mean, median, p99, read, reads, spread, means, each_reads, int(row_count), megabytes
    )


def _read(path: Path) -> Run:
    saved = json.loads(path.read_bytes())
    context = saved["context"]
    if context["tokpick_format"] != FORMAT:
        raise ValueError(
            f"its format is {context['tokpick_format']!r}, and this tool reads {FORMAT}"
        )
    if context["tokpick_isa"] not in ISAS:
        raise ValueError("its instruction set is unknown")
    repetitions = defaultdict(list)
    for each in sorted(saved["benchmarks"], key=lambda each: each["family_index"]):
        if each["run_type"] == "iteration":
            task, contender, rows, length = each["name"].split("/")[:4]
            repetitions[Case(task, contender, rows, int(length))].append(each)
    if not repetitions:
        raise ValueError(
            "it holds no repetitions; save it without --benchmark_report_aggregates_only"
        )
    return Run(context, {case: _summarise(each) for case, each in repetitions.items()})


def load(paths: list[Path]) -> Run:
    """Joins runs of one machine and instruction set; of a case in several, the last counts.

    Raises ValueError with the cause.
    """
    runs = []
    for path in paths:
        try:
            runs.append(_read(path))
        except OSError as error:
            raise ValueError(f"{path}: {error.strerror}") from error
        except (KeyError, TypeError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"{path}: not a run of tokpick-bench ({error!r})") from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
    if len({(run.context.get("cpu"), run.isa) for run in runs}) > 1:
        raise ValueError("the runs are of different CPUs or instruction sets; report each alone")
    context = {key: value for run in reversed(runs) for key, value in run.context.items()}
    return Run(context, {case: result for run in runs for case, result in run.results.items()})
