#!/usr/bin/env python3
"""Prints tokpick/_keywords.py from the library's table of parameters.

The keywords work without it, but a type checker cannot read the table. After adding a parameter,
install the package, and write this script's output over that file.
"""

from tokpick import _native

# By tokpick_param_type.
ANNOTATIONS = [
    "float",
    "int",
    "int | None",
    "{names}",
    "Sequence[int] | None",
    "Sequence[Sequence[int]]",
    "Sequence[{names}] | None",
    "Mapping[int, float]",
]
HEAD = '''"""Written by write_keywords.py from the library's table of parameters. Do not edit."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict
'''

aliases, fields = "", ""
for name, kind, *_, names in _native.param_table():
    alias = f"_{name.title()}"
    if names:
        aliases += f"{alias} = Literal[\n" + "".join(f'    "{one}",\n' for one in names) + "]\n"
    fields += f"    {name}: {ANNOTATIONS[kind].format(names=alias)}\n"
print(f"{HEAD}\n{aliases}\n\nclass Params(TypedDict, total=False):\n{fields}", end="")
