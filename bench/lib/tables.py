"""Tables, in Markdown or HTML."""

import re
from collections.abc import Callable, Mapping, Sequence

from tabulate import tabulate

# An engine's benchmark gives this row to two equal contenders. Its ratio should be 1.
CONTROL = "Control: stock against stock"


def number(value: float) -> str:
    """To three figures or more."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def table(
    lines: Sequence[Mapping[str, object]], form: str = "pipe", escape: Callable[[str], str] = str
) -> str:
    """Each line maps headings to cells, and may leave some out. Figures are aligned right."""

    def text(cell: object) -> str:
        return number(cell) if isinstance(cell, float) else escape(str(cell))

    headings = dict.fromkeys(heading for line in lines for heading in line)
    columns = {text(each): [text(line.get(each, "")) for line in lines] for each in headings}
    sides = [
        "right" if all(re.match(r"[\d±]|level$|$", cell) for cell in cells) else "left"
        for cells in columns.values()
    ]
    return tabulate(columns, "keys", form, colalign=sides, disable_numparse=True)
