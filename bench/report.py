#!/usr/bin/env python3
"""Turns saved runs of tokpick-bench into Markdown or HTML, with charts. Needs matplotlib
and tabulate."""

import argparse
import sys
from pathlib import Path

from lib.document import write_html, write_markdown
from lib.runs import load
from lib.sections import every_case, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", metavar="RUN.json", type=Path, nargs="+", help="from --benchmark_out"
    )
    parser.add_argument("-o", "--out", type=Path, help="a folder for Markdown (default: report)")
    parser.add_argument("--html", type=Path, metavar="FILE", help="one file that holds it all")
    args = parser.parse_args()
    try:
        run = load(args.runs)
        blocks = list(summary(run))
        if args.html:
            write_html([*blocks, *every_case(run, level=2)], "tokpick benchmark", args.html)
            print(args.html)
        if args.out or not args.html:
            folder = args.out or Path("report")
            folder.mkdir(parents=True, exist_ok=True)
            write_markdown(blocks, folder / "README.md")
            write_markdown(every_case(run, level=1), folder / "cases.md")
            print(folder / "README.md")
    except (OSError, ValueError) as error:
        sys.exit(f"report.py: {error}")


if __name__ == "__main__":
    main()
