#!/usr/bin/env python3
"""Writes the C source of `embedded_files` (see real.h): embed.py OUTPUT FILE..."""

import sys
from pathlib import Path


def main() -> None:
    output, *inputs = map(Path, sys.argv[1:])
    lines = ['#include "real.h"', "const embedded_file embedded_files[] = {"]
    for path in inputs:
        content = path.read_bytes()
        lines.append(f'{{"{path.stem}", {len(content)},')
        for start in range(0, len(content), 1024):
            lines.append('"\\x' + content[start : start + 1024].hex(" ").replace(" ", "\\x") + '"')
        lines.append("},")
    output.write_text("\n".join([*lines, "{0}};", ""]))


if __name__ == "__main__":
    main()
