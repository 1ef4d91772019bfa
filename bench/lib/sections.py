"""What the report says about a run. A section with no cases is left out."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from . import charts
from .document import Block, Chart, Heading, Table
from .runs import AFTER_MODEL, ISAS, RECIPES, USERS_SAMPLER, Case, Run
from .tables import number

FACTS = ["cpu", "cpu_generation", "compiler", "tokpick_version", "date"]
PEERS = ["llama.cpp", "numpy", "onednn", "highway", "sleef"]
EVERYDAY_SHAPES = ["zipf", "peaked", "flat"]
HARD_SHAPES = ["equal", "two-values", "ascending", "descending", "shifted", "banned", "bf16-ties"]
USUAL_LENGTH = 128256
OTHER_CALLS = r"softmax|top-1000|chain-.*-logprobs"
KERNELS = r"argmax|(log-)?softmax|logsumexp|top-1000|(top|min)-p-set"


def is_real(case: Case) -> bool:
    return case.rows not in EVERYDAY_SHAPES + HARD_SHAPES


def is_recipe(case: Case) -> bool:
    return case.task.removesuffix(AFTER_MODEL) in RECIPES


def column(case: Case) -> str:
    return f"{case.rows} {case.length // 1000}k" if case.length >= 1000 else case.rows


def by_task(cases: Iterable[Case]) -> list[Case]:
    """Keeps the order in which the tasks first come."""
    cases = list(cases)
    tasks = list(dict.fromkeys(case.task for case in cases))
    return sorted(cases, key=lambda case: tasks.index(case.task))


def matrix(corner: str, cells: Iterable[tuple[str, Case, object]]) -> Table:
    """A cell is its line's name, a case on its column's rows, and its value."""
    lines: dict[str, dict[str, object]] = {}
    for name, case, value in cells:
        lines.setdefault(name, {corner: name})[column(case)] = value
    return Table(list(lines.values()))


def glance_at(run: Run, case: Case, contenders: list[str]) -> dict[str, object]:
    """The instruction sets side by side, then the fastest peer."""
    task = case.task.removesuffix(AFTER_MODEL)
    line: dict[str, object] = {"task": task, "rows": case.rows, "tokens": f"{case.length:,}"}
    for name in contenders:
        result = run.by(name, case)
        line[f"{name}, µs"] = result.mean if result else ""
        line[f"{name}, reads"] = result.reads if result else ""
    if peer := run.fastest_peer(case):
        mean = run.results[peer].mean
        speed_up = f"{number(mean / run.results[case].mean)}x"
        line |= {"fastest peer": peer.contender, "its µs": mean, "speed-up": speed_up}
    return line


def glance(run: Run, title: str, cases: Iterable[Case]) -> Iterator[Block]:
    if cases := by_task(cases):
        timed = [name for name in [*ISAS, USERS_SAMPLER] if any(run.by(name, c) for c in cases)]
        yield from (Heading(title, 3), Table([glance_at(run, case, timed) for case in cases]))


def real_rows(run: Run) -> Iterator[Block]:
    """A run without real rows gets the chart all the same."""
    sets = Counter((is_real(c), c.rows, c.length) for c in run.results if is_recipe(c))
    if sets:
        real, rows, length = max(
            sets, key=lambda each: (each[0], sets[each], each[2] == USUAL_LENGTH)
        )
        yield Heading("Real rows" if real else "Beside the peers")
        if figure := charts.beside_peers(run, rows, length):
            yield Chart("peers", "tokpick beside its peers", figure)
    cases = list(filter(is_real, run.own_cases()))
    if counts := {c.rows: count for c in cases if (count := run.results[c].row_count)}:
        yield f"Rows in each set: {', '.join(f'{rows} {n:,}' for rows, n in counts.items())}."
    yield from glance(run, "In cache", (case for case in cases if case.task in RECIPES))
    after = (case for case in cases if case.task.endswith(AFTER_MODEL))
    yield from glance(run, "After a model: the row is warm, and nothing else is", after)
    others = (c for c in cases if re.fullmatch(OTHER_CALLS, c.task))
    yield from glance(run, "Other calls", others)


def vocabulary(run: Run) -> Iterator[Block]:
    for rows in EVERYDAY_SHAPES:
        if figure := charts.against_vocabulary(run, rows):
            yield Heading("Invented rows, against vocabulary")
            yield Chart("vocabulary", "Time against vocabulary", figure)
            cases = [c for c in run.own_cases() if c.rows == rows and c.task in RECIPES]
            cases.sort(key=lambda case: (RECIPES.index(case.task), case.length))
            yield from glance(run, "In cache", cases)
            return


def section_of(case: Case) -> str:
    if case.task.endswith("+cold"):
        return "Rows from memory"
    is_hard_row = case.rows in HARD_SHAPES or case.length > 1 << 20
    if is_hard_row or re.match(r"top-k-half|top-p-\d", case.task):
        return "Hard rows and parameters"
    if case.task in RECIPES or re.fullmatch(KERNELS, case.task):
        return "Rows in cache"
    return "Options and decoding, in cache"


def in_reads(run: Run) -> Iterator[Block]:
    """What the tables above leave out. Of the invented everyday rows, it takes two lengths."""
    isas = [isa for isa in run.isas if isa != "scalar"] or ["scalar"]
    sections: dict[str, list[tuple[str, Case, str]]] = {}
    for case in run.own_cases():
        is_above = is_real(case) and (is_recipe(case) or re.fullmatch(OTHER_CALLS, case.task))
        is_shown = (
            case.rows not in EVERYDAY_SHAPES or case.length == USUAL_LENGTH or case.length >= 262144
        )
        if is_shown and not is_above and not is_of_sequence(case):
            found = filter(None, (run.by(isa, case) for isa in isas))
            reads = " / ".join(number(each.reads) for each in found)
            sections.setdefault(section_of(case), []).append((case.task, case, reads))
    if sections:
        yield Heading("Mean time, in reads of the row")
        yield f"A cell gives {' / '.join(isas)}."
    for title, cells in sections.items():
        yield from (Heading(title, 3), matrix("task", cells))


def is_of_sequence(case: Case) -> bool:
    return case.task.startswith(("sampler-", "step-"))


def sequences(run: Run) -> Iterator[Block]:
    cells = []
    for case in filter(is_of_sequence, run.own_cases()):
        result = run.results[case]
        cells.append((case.task, case, result.mean))
        if result.megabytes:
            cells.append((f"{case.task}, MB for 1,000", case, result.megabytes))
    if cells:
        yield from (Heading("Sequences, in µs"), matrix("task", cells))


def peers(run: Run) -> Iterator[Block]:
    ratios = {
        case: run.results[case].mean / own.mean
        for case in by_task(run.peer_cases())
        if (own := run.by(run.isa, case))
    }
    if not ratios:
        return
    yield Heading(f"A peer's mean time over tokpick's on {run.isa}")
    cells = [
        (f"{case.task}: {case.contender}", case, f"{number(ratio)}x")
        for case, ratio in ratios.items()
        if is_real(case) or case.length == USUAL_LENGTH
    ]
    if cells:
        yield matrix("task: peer", cells)

    wins: dict[tuple[str, str], list[float]] = {}
    for case, ratio in ratios.items():
        if ratio < 1:
            wins.setdefault((case.contender, case.task), []).append(1 / ratio)
    named = [
        f"{peer} at {task} (cases: {len(by)}, up to {number(max(by))}x)"
        for (peer, task), by in wins.items()
    ]
    yield Heading("Where a peer wins", 3)
    yield f"Against {run.isa}: {'; '.join(named) or 'nowhere'}."


def latency(run: Run, case: Case) -> dict[str, object]:
    result = run.results[case]
    times = {name: getattr(result, name) for name in ("read", "median", "mean", "p99")}
    names = {"task": case.task, "contender": case.contender, "rows": column(case)}
    return names | times | {"spread": f"±{result.spread:.0%}"}


def tails(run: Run) -> Iterator[Block]:
    recipes = [case for case in run.own_cases() if is_recipe(case) and is_real(case)]
    if recipes:
        yield Heading("The recipes' median and tail, in µs")
        yield Table([latency(run, case) for case in recipes if case.rows == recipes[0].rows])


def summary(run: Run) -> Iterator[Block]:
    spread = statistics.median(result.spread for result in run.results.values())
    yield Heading("Benchmark results", 1)
    yield (
        f"tokpick on {run.context.get('cpu', 'an unknown CPU')}, with its peers held to {run.isa}. "
        "Times are means for one row. A read is the time to load the f32 row and do nothing with "
        f"it. Repetitions differ by ±{spread:.0%} in the median case."
    )
    yield from str(run.context.get("engine_check", "")).splitlines()
    for section in (real_rows, vocabulary, in_reads, sequences, peers, tails):
        yield from section(run)
    yield Heading("The run")
    yield Table([{"run": k, "": run.context[k]} for k in FACTS + PEERS if k in run.context])


def every_case(run: Run, level: int) -> Iterator[Block]:
    yield Heading("Every case, in µs", level)
    yield Table([latency(run, case) for case in run.results], is_folded=True)
