"""What the report says about a run. A section with no cases is left out."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from . import charts
from .document import Block, Chart, Heading, Table
from .runs import AFTER_MODEL, ISAS, RECIPES, USERS_SAMPLER, Case, Run, speed_up
from .tables import number

FACTS = ["cpu", "cpu_generation", "compiler", "tokpick_version", "date"]
PEERS = ["llama.cpp", "vllm", "onnxruntime", "numpy", "onednn", "highway", "sleef"]
EVERYDAY_SHAPES = ["zipf", "peaked", "flat"]
HARD_SHAPES = ["equal", "two-values", "ascending", "descending", "shifted", "banned", "bf16-ties"]
USUAL_LENGTH = 128256


def is_real(case: Case) -> bool:
    return case.rows not in EVERYDAY_SHAPES + HARD_SHAPES


def is_everyday(case: Case) -> bool:
    return case.task.removesuffix(AFTER_MODEL) in RECIPES


def column(case: Case) -> str:
    return f"{case.rows} {case.length // 1000}k" if case.length >= 1000 else case.rows


def matrix(corner: str, cells: Iterable[tuple[str, str, object]]) -> Table:
    """A cell is its line's name, its column's, and its value."""
    lines: dict[str, dict[str, object]] = {}
    for name, heading, value in cells:
        lines.setdefault(name, {corner: name})[heading] = value
    return Table(list(lines.values()))


def beside_fastest_peer(run: Run, case: Case) -> dict[str, object]:
    own = run.results[case]
    line: dict[str, object] = {"task": case.task.removesuffix(AFTER_MODEL), "rows": column(case)}
    line |= {"µs": own.mean, "p99": own.p99, "reads": own.reads}
    if peer := run.fastest_peer(case):
        line |= {"fastest peer": peer.contender, "its µs": run.results[peer].mean}
        line["speed-up"] = speed_up(own, run.results[peer])
    if users := run.by(USERS_SAMPLER, case):
        line["yours, µs"] = users.mean
    return line


def headline(run: Run) -> Iterator[Block]:
    """Of the real rows, the set that gets the chart, and the rows that suit the peers best."""
    sets = Counter((is_real(c), c.rows, c.length) for c in run.results if is_everyday(c))
    if not sets:
        return
    _, rows, length = max(sets, key=lambda each: (each[0], sets[each], each[2] == USUAL_LENGTH))
    yield Heading("Beside the fastest peer")
    if figure := charts.beside_peers(run, rows, length):
        yield Chart("peers", "tokpick beside its peers", figure)
    invented = [(rows, length), ("peaked", USUAL_LENGTH)]
    shown = [case for case in run.own_cases() if is_real(case) or case[2:] in invented]
    shown = [c for c in shown if is_everyday(c) or (c.rows == rows and run.fastest_peer(c))]
    tasks = list(dict.fromkeys([*RECIPES, *(case.task for case in shown)]))
    shown.sort(key=lambda case: (tasks.index(case.task), not is_real(case)))
    if counts := {c.rows: count for c in shown if (count := run.results[c].row_count)}:
        yield f"Rows in each set: {', '.join(f'{rows} {n:,}' for rows, n in counts.items())}."
    for title, is_cold in [("In cache", False), ("After a model: only the row is warm", True)]:
        if cases := [case for case in shown if case.task.endswith(AFTER_MODEL) == is_cold]:
            yield from (Heading(title, 3), Table([beside_fastest_peer(run, c) for c in cases]))


def recipes(run: Run) -> Iterator[Block]:
    """Of real rows, the headline has the best instruction set, and this has the others."""
    cells = []
    for case, result in run.results.items():
        recipe, _, form = case.task.partition("+")
        is_best = case.contender == run.isa
        is_shown = is_best != (is_real(case) and is_everyday(case))
        if recipe in RECIPES and case.contender in ISAS and is_shown:
            words = [column(case), form, "" if is_best else case.contender]
            cells.append((", ".join(filter(None, words)), recipe, result.reads))
    if cells:
        yield Heading("The recipes on other rows and instruction sets, in reads")
        yield matrix("rows", cells)
    for rows in EVERYDAY_SHAPES:
        if figure := charts.against_vocabulary(run, rows):
            yield Chart("vocabulary", "Time against vocabulary", figure)
            return


def other_calls(run: Run) -> Iterator[Block]:
    """A task shares its line with its variants, as in "typical / +k40"."""
    sections: dict[str, dict[tuple[str, str], dict[str, str]]] = {}
    for case in run.own_cases():
        task, plus, variant = case.task.partition("+")
        result = run.results[case]
        title, text = "Other calls, in reads", number(result.reads)
        if task.startswith(("sampler-", "step-")):
            title, text = "Sequences, in µs", number(result.mean)
            text += f" ({number(result.megabytes)} MB for 1,000)" if result.megabytes else ""
        elif case.rows in [*HARD_SHAPES, "flat"] or re.match(r"top-k-half|top-p-\d", task):
            title = "Selection on hard rows, in reads"
        if task not in RECIPES:
            cell = sections.setdefault(title, {}).setdefault((task, column(case)), {})
            cell[plus + variant or task] = text
    for title, cells in sections.items():
        joined = ((" / ".join(c), rows, " / ".join(c.values())) for (_, rows), c in cells.items())
        yield from (Heading(title), matrix("task", joined))


def peers_wins(run: Run) -> Iterator[Block]:
    wins = [
        f"{peer.contender} at {case.task} on {column(case)}, {ratio}"
        for case in run.own_cases()
        if (peer := run.fastest_peer(case))
        and run.results[peer].mean < run.results[case].mean
        and (ratio := speed_up(run.results[peer], run.results[case])) != "level"
    ]
    if run.peer_cases():
        yield from (Heading("Where a peer wins"), f"{'; '.join(wins) or 'Nowhere'}.")


def summary(run: Run) -> Iterator[Block]:
    spread = statistics.median(result.spread for result in run.results.values())
    yield Heading("Benchmark results", 1)
    yield (
        f"tokpick on {run.context.get('cpu', 'an unknown CPU')}, with {run.isa} for it and its "
        "peers. Times are means for one row. A read is the time of one pass that loads the f32 "
        f"row and does nothing with it. Repetitions differ by ±{spread:.0%} in the median case. "
        'A speed-up has its 95% interval, and is "level" if that holds 1.'
    )
    yield from str(run.context.get("engine_check", "")).splitlines()
    for section in (headline, peers_wins, recipes, other_calls):
        yield from section(run)
    yield Heading("The run")
    yield Table([{"run": k, "": run.context[k]} for k in FACTS + PEERS if k in run.context])


def every_case(run: Run, level: int) -> Iterator[Block]:
    lines = [
        {"task": case.task, "contender": case.contender, "rows": column(case)}
        | {name: getattr(result, name) for name in ("read", "median", "mean", "p99")}
        | {"spread": f"±{result.spread:.0%}"}
        for case, result in run.results.items()
    ]
    yield from (Heading("Every case, in µs", level), Table(lines, is_folded=True))
