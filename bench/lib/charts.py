"""The report's charts. Times span four decades, so axes are logarithmic and values are dots: a
bar's length would depend on where the axis happens to start."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from .runs import AFTER_MODEL, ISAS, RECIPES, USERS_SAMPLER, Case, Run
from .tables import number

COLOURS = {
    "avx512": "#08306b",
    "avx2": "#2171b5",
    "neon": "#2171b5",
    "scalar": "#86b9dc",
    USERS_SAMPLER: "#1b9e77",
}
PEER, FLOOR, GRID = "#d9731a", "#555555", "#e6e6e6"
PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def _panels(tasks: list[str], title: str, height: float) -> tuple[Figure, list[Any]]:
    columns = min(len(tasks), 3)
    lines = -(-len(tasks) // columns)
    size = (max(4 * columns, 7), height * lines + 0.7)
    figure = Figure(figsize=size, layout=ConstrainedLayoutEngine(h_pad=0.08))
    figure.suptitle(title, parse_math=False)
    panels = [figure.add_subplot(lines, columns, i + 1, title=task) for i, task in enumerate(tasks)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
        panel.set_axisbelow(True)
    return figure, panels


def _label(contender: str) -> str:
    return f"tokpick {contender}" if contender in ISAS else contender


def _draw_lines(panel: Any, run: Run, cases: list[Case]) -> None:
    def draw(means: dict[int, float], style: str, colour: str, label: str) -> None:
        if means:
            panel.loglog(means.keys(), means.values(), style, c=colour, label=label, markersize=4)

    peers = filter(None, map(run.fastest_peer, cases))
    draw({peer.length: run.results[peer].mean for peer in peers}, "o-", PEER, "the fastest peer")
    for contender, colour in COLOURS.items():
        means = {c.length: r.mean for c in cases if (r := run.by(contender, c))}
        draw(means, "o-", colour, _label(contender))
    draw({case.length: run.results[case].read for case in cases}, "--", FLOOR, "one read")


def against_vocabulary(run: Run, rows: str) -> Figure | None:
    """Time against length, for each contender. None if there is nothing to draw."""
    own = sorted(case for case in run.own_cases() if case.rows == rows)
    by_task = {task: [case for case in own if case.task == task] for task in [*RECIPES, "softmax"]}
    tasks = [task for task, cases in by_task.items() if len(cases) > 1]
    if not tasks:
        return None
    figure, panels = _panels(tasks, f"Mean µs for a {rows} row, against vocabulary", 2.7)
    legend: dict[str, Line2D] = {}
    for task, panel in zip(tasks, panels, strict=True):
        _draw_lines(panel, run, by_task[task])
        panel.set_xticks([32000, 64000, 128000, 256000], ["32k", "64k", "128k", "256k"])
        panel.xaxis.set_minor_locator(NullLocator())
        panel.yaxis.set_major_formatter(PLAIN)
        panel.yaxis.set_minor_formatter(NullFormatter())
        panel.grid(axis="y", color=GRID)
        if panel is not panels[0]:
            panel.sharey(panels[0])
        legend |= {line.get_label(): line for line in panel.lines}
    panels[0].autoscale(axis="y")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _draw_dots(panel: Any, run: Run, own: Case) -> None:
    cases = [case for case in run.results if case._replace(contender=run.isa) == own]
    cases.sort(key=lambda case: -run.results[case].mean)
    for y, case in enumerate(cases):
        colour, means = COLOURS.get(case.contender, PEER), [run.results[case].mean]
        if after := run.results.get(case._replace(task=case.task + AFTER_MODEL)):
            means.append(after.mean)
            panel.plot(after.mean, y, "o", c=colour, markerfacecolor="white")
        panel.plot(means[0], y, "o", c=colour)
        text = " / ".join(map(number, means))
        panel.annotate(text, (max(means), y), (7, -3), textcoords="offset points", fontsize=8)
    panel.set_yticks(
        range(len(cases)), [_label(case.contender) for case in cases], parse_math=False
    )
    panel.set_ylim(-0.6, len(cases) - 0.4)
    panel.axvline(run.results[own].read, color=FLOOR, linestyle="--", linewidth=1)


def beside_peers(run: Run, rows: str, length: int) -> Figure | None:
    """Each contender's time, on one scale. None if there is nothing to draw."""
    here = {case: result for case, result in run.results.items() if case[2:] == (rows, length)}
    tasks = [task for task in [*RECIPES, "softmax"] if Case(task, run.isa, rows, length) in here]
    if not tasks:
        return None
    figure, panels = _panels(tasks, f"Mean µs for a {rows} row of {length:,} logits", 2.1)
    least = min(result.read for result in here.values())
    most = max(result.mean for case, result in here.items() if case.task in tasks)
    for task, panel in zip(tasks, panels, strict=True):
        _draw_dots(panel, run, Case(task, run.isa, rows, length))
        panel.set_xscale("log")
        panel.set_xlim(least / 2, most * 40)
        panel.set_xticks(
            [10**power for power in range(-2, 7) if least / 2 <= 10**power <= most * 3]
        )
        panel.xaxis.set_major_formatter(PLAIN)
        panel.xaxis.set_minor_locator(NullLocator())
        panel.grid(axis="x", color=GRID)
    dot: dict[str, Any] = {"marker": "o", "linestyle": "", "color": FLOOR}
    legend = {"one read": Line2D([], [], color=FLOOR, linestyle="--", linewidth=1)}
    if any(case.task.endswith(AFTER_MODEL) for case in here):
        legend["in cache"] = Line2D([], [], **dot)
        legend["after a model"] = Line2D([], [], markerfacecolor="white", **dot)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    return figure
