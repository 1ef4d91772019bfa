#!/usr/bin/env python3
"""Turns cases.jsonl into the definition of `cases` (see cases.h): cases_to_c.py INPUT OUTPUT"""

import json
import sys
from pathlib import Path


def number(value):
    return {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}.get(value, repr(value))


def array(kind, values):
    return f"(const {kind}[]){{{', '.join(map(number, values))}}}"


def initialiser(case):
    params = {"temperature": 0, "top_k": 0, "top_p": 1, "min_p": 0} | case["params"]
    fields = {
        "name": json.dumps(case["name"]),
        "length": len(case["logits"]),
        "logits": array("float", case["logits"]),
        "probs": array("double", case.get("probs", [0])),
        "status": case.get("status", "TOKPICK_OK"),
    } | {name: number(value) for name, value in params.items()}
    return "{" + ", ".join(f".{name} = {value}" for name, value in fields.items()) + "},"


cases = [initialiser(json.loads(line)) for line in Path(sys.argv[1]).read_text().splitlines()]
lines = [
    "#include <math.h>",
    '#include "cases.h"',
    "const worked_case cases[] = {",
    *cases,
    "{0}};",
]
Path(sys.argv[2]).write_text("\n".join(lines) + "\n")
