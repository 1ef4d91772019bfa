"""Compares what the release and the present code answered to the same scenarios.

A transcript is lines of words:

    scenario NAME   starts a scenario, which depends on no other
    given ...       describes the inputs of the lines that follow
    may NAME        a listed correction applies, until the next `given`
    CALL ...        an answer. `~NUMBER` is a logarithm that promises 2e-5; all else is exact.

A corrected answer changes the state, so the rest of its scenario is not compared.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

from corrections import CORRECTIONS

# Both sides may be 2e-5 from the true value. A float that is large rounds by more than that.
ABSOLUTE_TOLERANCE = 4e-5
RELATIVE_TOLERANCE = 1e-6


@dataclass
class Comparison:
    equal_answers: int = 0
    corrected: Counter = field(default_factory=Counter)
    differences: list = field(default_factory=list)


def same_word(old, new):
    if old == new or not (old.startswith("~") and new.startswith("~")):
        return old == new
    return math.isclose(
        float(old[1:]), float(new[1:]), rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
    )


def same_line(old, new):
    return old == new or all(
        same_word(*pair) for pair in zip_longest(old.split(), new.split(), fillvalue="")
    )


def split_scenarios(transcript):
    scenarios = (text.splitlines() for text in ("\n" + transcript).split("\nscenario ")[1:])
    return {name: lines for name, *lines in scenarios}


def compare_scenario(name, old_lines, new_lines, result):
    given, applicable = {}, []
    for number, (old, new) in enumerate(zip_longest(old_lines, new_lines, fillvalue="(nothing)")):
        if not same_line(old, new):
            excuses = [one for one in applicable if re.search(CORRECTIONS[one].released, old)]
            if excuses:
                result.corrected[excuses[-1]] += 1
            else:
                lines = [f"{name}, line {number + 1}", *given.values()]
                lines += [f"release: {old[:400]}", f"present: {new[:400]}"]
                result.differences.append("\n    ".join(lines))
            return
        if old.startswith("given "):
            given[old.partition("=")[0]] = old
            applicable = []
        elif old.startswith("may "):
            applicable.append(old.removeprefix("may "))
        else:
            result.equal_answers += 1


def compare(old_transcript, new_transcript):
    result = Comparison()
    new_scenarios = split_scenarios(new_transcript)
    for name, lines in split_scenarios(old_transcript).items():
        compare_scenario(name, lines, new_scenarios.get(name, []), result)
    return result
