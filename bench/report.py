#!/usr/bin/env python3
"""Turns saved runs of tokpick-bench into Markdown and charts. Needs matplotlib."""

import argparse
import re
import statistics
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import charts
from runs import ISAS, Case, Run, load

CONTEXT = ["cpu", "compiler", "tokpick_version", "date", "llama.cpp", "onednn", "highway", "sleef"]
EVERYDAY_SHAPES = ["peaked", "zipf", "flat"]
HARD_SHAPES = ["equal", "two-values", "ascending", "descending", "shifted", "banned", "bf16-ties"]
HEADLINE_LENGTH = 128256


def as_text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(str(value).split()))


def table(header: list[str], lines: Iterable[list[str]]) -> Iterator[str]:
    yield "| " + " | ".join(map(as_text, header)) + " |"
    yield "|---" * len(header) + "|"
    yield from ("| " + " | ".join(map(as_text, line)) + " |" for line in lines)
    yield ""


def matrix(title: str, corner: str, cells: dict[tuple[str, str], str]) -> Iterator[str]:
    if cells:
        lines, columns = (list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1))
        yield f"### {title}\n"
        yield from table(
            [corner, *columns],
            ([line, *(cells.get((line, c), "") for c in columns)] for line in lines),
        )


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def column(case: Case) -> str:
    return f"{case.rows} {case.length // 1000}k" if case.length >= 1000 else case.rows


def is_headline(case: Case) -> bool:
    """Real rows at their own size, and invented ones at two."""
    return case.rows not in EVERYDAY_SHAPES or case.length in (HEADLINE_LENGTH, 262144)


def section_of(case: Case, grid_tasks: set[str]) -> str:
    if case.task.endswith("+cold"):
        return "Rows from memory"
    if (
        case.rows in HARD_SHAPES
        or case.length > 1 << 20
        or re.match(r"top-k-half|top-p-\d", case.task)
    ):
        return "Hard rows and parameters"
    return "Rows in cache" if case.task in grid_tasks else "Options and decoding, in cache"


def reads_sections(run: Run) -> Iterator[str]:
    yield "## Mean time, in reads of the row\n"
    grid = {
        *charts.RECIPES,
        "argmax",
        "softmax",
        "log-softmax",
        "logsumexp",
        "top-1000",
        "top-p-set",
        "min-p-set",
    }
    isas = [
        isa for isa in ISAS if isa != "scalar" and any(c.engine == isa for c in run.results)
    ] or ["scalar"]
    yield f"A cell gives {' / '.join(isas)}.\n"
    sections: dict[str, dict[tuple[str, str], str]] = {}
    for case in run.results:
        if case.engine == isas[0] and (is_headline(case) or case.length > 1 << 20):
            found = filter(None, (run.results.get(case._replace(engine=isa)) for isa in isas))
            cells = sections.setdefault(section_of(case, grid), {})
            cells[case.task, column(case)] = " / ".join(number(each.reads) for each in found)
    for title, cells in sections.items():
        yield from matrix(title, "task", cells)


def peers_sections(run: Run) -> Iterator[str]:
    peers = [case for case in run.results if case.engine not in ISAS]

    def ratio(case: Case, isa: str) -> float | None:
        own = run.results.get(case._replace(engine=isa))
        return run.results[case].mean / own.mean if own else None

    yield f"## A peer's mean time over tokpick's on {run.isa}\n"
    shown = [case for case in peers if is_headline(case) and case.length != 262144]
    cells = {
        (f"{case.task}: {case.engine}", column(case)): f"{number(times)}x"
        for case in sorted(shown, key=lambda case: case.task)
        if (times := ratio(case, run.isa))
    }
    yield from matrix("Speed-up", "task: peer", cells)

    yield "### Where a peer wins\n"
    yield f"The peers use instruction sets up to {run.isa}, whichever tokpick's is.\n"
    for isa in ISAS:
        wins: dict[tuple[str, str], list[float]] = {}
        compared = [(case, times) for case in peers if (times := ratio(case, isa))]
        for case, times in compared:
            if times < 1:
                wins.setdefault((case.engine, case.task), []).append(1 / times)
        named = [
            f"{as_text(peer)} at {as_text(task)} (cases: {len(by)}, up to {number(max(by))}x)"
            for (peer, task), by in wins.items()
        ]
        if compared:
            yield f"- Against {isa}: {'; '.join(named) or 'nowhere'}."
    yield ""


def latency_table(run: Run, cases: Iterable[Case]) -> Iterator[str]:
    lines = (
        [
            case.task,
            case.engine,
            column(case),
            *map(number, (r.read, r.median, r.mean, r.p99)),
            f"±{r.spread:.0%}",
        ]
        for case in cases
        if (r := run.results[case])
    )
    yield from table(["task", "engine", "rows", "read", "median", "mean", "p99", "spread"], lines)


def summary(run: Run, folder: Path) -> Iterator[str]:
    yield "# Benchmark results\n"
    spread = statistics.median(result.spread for result in run.results.values())
    facts = [[key, run.context[key]] for key in CONTEXT if key in run.context]
    yield from table(
        ["run", ""], [*facts, ["spread", f"±{spread:.0%} between repetitions, in the median case"]]
    )

    first = next(iter(run.results))
    rows, length = next(
        (c[2:] for c in run.results if c[2:] == ("peaked", HEADLINE_LENGTH)), first[2:]
    )
    if charts.beside_peers(run, rows, length, folder / "peers.png"):
        yield "![tokpick beside its peers](peers.png)\n"
    if charts.against_vocabulary(run, rows, folder / "vocabulary.png"):
        yield "![Time against vocabulary](vocabulary.png)\n"
    yield from reads_sections(run)
    yield from peers_sections(run)
    yield "## The recipes, in µs\n"
    recipes = (
        c
        for c in run.results
        if c.task.removesuffix("+cold") in charts.RECIPES and c.engine == run.isa
    )
    yield from latency_table(
        run, (c for c in recipes if c.length == length and c.rows not in HARD_SHAPES)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", metavar="RUN.json", type=Path, nargs="+", help="from --benchmark_out"
    )
    parser.add_argument(
        "-o", "--out", type=Path, default=Path("report"), help="a folder (default: report)"
    )
    args = parser.parse_args()
    try:
        run = load(args.runs)
        args.out.mkdir(parents=True, exist_ok=True)
        pages = {
            "README.md": summary(run, args.out),
            "cases.md": ["# Every case, in µs\n", *latency_table(run, run.results)],
        }
        for name, lines in pages.items():
            (args.out / name).write_text("\n".join(lines), encoding="utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"report.py: {error}")
    print(args.out / "README.md")


if __name__ == "__main__":
    main()
