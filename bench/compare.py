#!/usr/bin/env python3
"""Lists tokpick's cases that changed between two saved runs. Exits with 1 if any got slower.

Times are compared as multiples of the read beside them, which cancels most of a machine's drift.
A case has changed if its median moved by the threshold and the repetitions do not overlap.
"""

import argparse
import sys
from pathlib import Path

from lib.runs import ISAS, load


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--threshold", type=float, default=10, help="in percent (default: 10)")
    args = parser.parse_args()
    if not args.threshold >= 0:
        parser.error("the threshold must be 0 or more")
    try:
        old, new = load([args.old]), load([args.new])
    except ValueError as error:
        parser.exit(2, f"compare.py: {error}\n")
    shared = [case for case in new.results if case in old.results and case.contender in ISAS]
    if not shared:
        parser.exit(2, "compare.py: the runs share no case\n")
    if old.context.get("cpu") != new.context.get("cpu"):
        print("The runs are of different CPUs.")

    slower, factor = 0, 1 + args.threshold / 100
    for case in shared:
        was, now = old.results[case], new.results[case]
        worse = now.reads > was.reads * factor and min(now.each_reads) > max(was.each_reads)
        better = now.reads * factor < was.reads and max(now.each_reads) < min(was.each_reads)
        if worse or better:
            name, way = "/".join(map(str, case)), "slower" if worse else "faster"
            print(f"{way}  {name}  {was.reads:.2f} -> {now.reads:.2f} reads")
        slower += worse
    print(f"{slower} of {len(shared)} cases are slower")
    return 1 if slower else 0


if __name__ == "__main__":
    sys.exit(main())
