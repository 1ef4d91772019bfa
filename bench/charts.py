"""The report's charts."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from runs import ISAS, Case, Run

RECIPES = ["greedy", "min-p", "top-k-chain", "temperature", "top-p"]
BLUES = {"avx512": "#08519c", "avx2": "#4292c6", "neon": "#08519c", "scalar": "#9ecae1"}
PEER, FLOOR = "#e08a3c", "#555555"
PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def _panels(tasks: list[str], title: str, height: float) -> tuple[Figure, list[Any]]:
    columns = min(len(tasks), 3)
    lines = -(-len(tasks) // columns)
    figure = Figure(figsize=(4 * columns, height * lines + 0.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = [figure.add_subplot(lines, columns, i + 1, title=task) for i, task in enumerate(tasks)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def against_vocabulary(run: Run, rows: str, path: Path) -> bool:
    """Time against length, for each instruction set. False if there is nothing to draw."""
    lengths = sorted({case.length for case in run.results if case.rows == rows})
    tasks = (
        [
            task
            for task in [*RECIPES, "softmax"]
            if Case(task, run.isa, rows, lengths[0]) in run.results
        ]
        if lengths
        else []
    )
    if len(lengths) < 2 or not tasks:
        return False
    figure, panels = _panels(tasks, f"Mean µs per {rows} row, against vocabulary", 3)
    for task, panel in zip(tasks, panels, strict=True):
        for isa in ISAS:
            found = {n: r for n in lengths if (r := run.results.get(Case(task, isa, rows, n)))}
            if found:
                panel.loglog(
                    found.keys(), [r.mean for r in found.values()], "o-", c=BLUES[isa], label=isa
                )
            if isa == run.isa:
                panel.loglog(
                    found.keys(), [r.read for r in found.values()], "--", c=FLOOR, label="one read"
                )
        panel.set_xticks(lengths, [f"{n / 1000:.0f}k" for n in lengths], fontsize=8, rotation=45)
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.yaxis.set_major_formatter(PLAIN)
        panel.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=90)
    return True


def beside_peers(run: Run, rows: str, length: int, path: Path) -> bool:
    """Each engine's time, beside the read. False if there is nothing to draw."""
    tasks = [
        task for task in [*RECIPES, "softmax"] if Case(task, run.isa, rows, length) in run.results
    ]
    if not tasks:
        return False
    figure, panels = _panels(
        tasks, f"Mean µs per {rows} row of {length:,} logits (log scale; dashed: one read)", 2.7
    )
    for task, panel in zip(tasks, panels, strict=True):
        means = {
            case.engine: result.mean
            for case, result in run.results.items()
            if case == (task, case.engine, rows, length)
        }
        engines = sorted(means, key=lambda engine: -means[engine])
        bars = panel.barh(
            [f"tokpick {e}" if e in ISAS else e for e in engines],
            [means[e] for e in engines],
            color=[BLUES.get(e, PEER) for e in engines],
            log=True,
        )
        panel.bar_label(
            bars,
            [f"{means[e]:,.{0 if means[e] > 99 else 1}f}" for e in engines],
            padding=2,
            fontsize=9,
        )
        read = run.results[Case(task, run.isa, rows, length)].read
        panel.axvline(read, color=FLOOR, linestyle="--")
        panel.set_xlim(read / 2, max(means.values()) * 8)
        panel.tick_params(labelsize=9)
        panel.xaxis.set_major_formatter(PLAIN)
        panel.xaxis.set_major_locator(LogLocator(numticks=4))
    figure.savefig(path, dpi=90)
    return True
