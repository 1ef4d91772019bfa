"""Saved benchmark runs: Google Benchmark's JSON, with "tokpick_format" in its context."""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = "1"
ISAS = ["avx512", "avx2", "neon", "scalar"]
MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}


class Case(NamedTuple):
    task: str
    engine: str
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
    each_reads: list[float]


@dataclass(frozen=True)
class Run:
    context: dict[str, Any]
    results: dict[Case, Result]

    @property
    def isa(self) -> str:
        return str(self.context["tokpick_isa"])


def _summarise(repetitions: list[dict[str, Any]]) -> Result:
    means = [each["real_time"] * MICROSECONDS[each["time_unit"]] for each in repetitions]
    mean = statistics.median(means)
    median, p99, read, reads = (
        statistics.median(each[key] for each in repetitions)
        for key in ("median_us", "p99_us", "read_us", "reads")
    )
    spread = (max(means) - min(means)) / 2 / mean
    return Result(mean, median, p99, read, reads, spread, [each["reads"] for each in repetitions])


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
            task, engine, rows, length = each["name"].split("/")[:4]
            repetitions[Case(task, engine, rows, int(length))].append(each)
    if not repetitions:
        raise ValueError(
            "it holds no repetitions; save it without --benchmark_report_aggregates_only"
        )
    return Run(context, {case: _summarise(each) for case, each in repetitions.items()})


def load(paths: list[Path]) -> Run:
    """Joins runs of one machine and instruction set. Raises ValueError with the cause."""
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
    return Run(
        runs[0].context, {case: result for run in runs for case, result in run.results.items()}
    )
