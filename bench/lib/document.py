"""A report as a list of blocks, and its two forms: Markdown, and one HTML file."""

import base64
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from .tables import table

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d0d7de; }
p { max-width: 48rem; overflow-wrap: anywhere; }
img { max-width: 100%; }
.scrolls { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .6rem; text-align: left; }
th { border-bottom: 2px solid #8c959f; vertical-align: bottom; }
td { white-space: nowrap; }
tbody tr:nth-child(even) { background: #f3f5f7; }
summary { cursor: pointer; }
"""


class Heading(NamedTuple):
    text: str
    level: int = 2


class Table(NamedTuple):
    lines: Sequence[Mapping[str, object]]
    is_folded: bool = False


class Chart(NamedTuple):
    name: str
    description: str
    figure: Figure


# A plain string is a paragraph. No text is markup.
Block = Heading | Table | Chart | str


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(text.split()))


def _markdown(block: Block, folder: Path) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_as_text(block.text)}"
    if isinstance(block, Table):
        return table(block.lines, escape=_as_text)
    if isinstance(block, Chart):
        block.figure.savefig(folder / f"{block.name}.png", dpi=90)
        return f"![{block.description}]({block.name}.png)"
    return _as_text(block)


def write_markdown(blocks: Iterable[Block], path: Path) -> None:
    """The charts go beside the page, as PNG."""
    text = "\n\n".join(_markdown(block, path.parent) for block in blocks)
    path.write_text(f"{text}\n", encoding="utf-8")


def _html(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h{block.level}>{escape(block.text)}</h{block.level}>"
    if isinstance(block, Table):
        html = f'<div class="scrolls">{table(block.lines, "html")}</div>'
        summary = f"<summary>Show {len(block.lines):,} lines</summary>"
        return f"<details>{summary}{html}</details>" if block.is_folded else html
    if isinstance(block, Chart):
        svg = io.BytesIO()
        block.figure.savefig(svg, format="svg")
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
        return f'<img alt="{escape(block.description)}" src="{source}">'
    return f"<p>{escape(block)}</p>"


def write_html(blocks: Iterable[Block], title: str, path: Path) -> None:
    """The page has no script, and loads nothing."""
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>",
        *map(_html, blocks),
        "</html>\n",
    ]
    path.write_text("\n".join(lines), encoding="utf-8")
