#!/usr/bin/env python3
"""Loosens each margin of docs/exactness.md past its budget, and shows that a test then fails.

It works on a copy of the sources, and finds each margin by its text.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
LIBRARY_FOLDERS = ["kernels", "sampler", "decode"]


class Loosening(NamedTuple):
    name: str
    edits: dict[str, str]  # each old text occurs once in the library
    program: str
    test: str


SCORE, VERDICTS, SELECTION = (f"bounds/test_{name}" for name in ("score", "verdicts", "selection"))
MASSES, DRAW = "bounds/test_masses", "sampler/test_draw"

LOOSENINGS = [
    Loosening(
        "score margin 0",
        {"SCORE_MARGIN 0x1p-8f": "SCORE_MARGIN 0.0f"},
        DRAW,
        "the_luckiest_blocks_keep_a_margin",
    ),
    Loosening(
        "score margin negative",
        {"SCORE_MARGIN 0x1p-8f": "SCORE_MARGIN -0x1p-8f"},
        SCORE,
        "the_tightest_bounds_keep_their_winners",
    ),
    Loosening(
        "in-block threshold 1% tighter",
        {"set->temperature * TP_LN2;": "set->temperature * TP_LN2 * 0.99;"},
        SCORE,
        "near_ties_go_to_the_best_score",
    ),
    Loosening(
        "lowest score -80",
        {"LOWEST_SCORE_BITS (-140)": "LOWEST_SCORE_BITS (-80)"},
        SCORE,
        "the_lightest_residual_is_drawn",
    ),
    Loosening(
        "weights end at 18 below the top",
        {"temperature, -70)": "temperature, -18)"},
        SCORE,
        "the_luckiest_tokens_win_from_far_below",
    ),
    Loosening(
        "approximation excess 1.06",
        {"APPROXIMATION_EXCESS 1.062": "APPROXIMATION_EXCESS 1.06"},
        VERDICTS,
        "skewed_estimates_misjudge_no_winner",
    ),
    Loosening(
        "approximation slack 1e-6",
        {"APPROXIMATION_SLACK 4e-4": "APPROXIMATION_SLACK 1e-6"},
        VERDICTS,
        "a_skipped_tail_misjudges_no_winner",
    ),
    Loosening(
        "approximation skips e^-7",
        {"(10 + log(": "(7 + log("},
        VERDICTS,
        "a_skipped_tail_misjudges_no_winner",
    ),
    Loosening(
        "slack 1e-6, and skips e^-5",
        {"APPROXIMATION_SLACK 4e-4": "APPROXIMATION_SLACK 1e-6", "(10 + log(": "(5 + log("},
        VERDICTS,
        "top_p_draws_as_top_k_of_its_nucleus",
    ),
    Loosening(
        "top-p skips tokens of 1.001 shares",
        {"0.9 * amount": "1.001 * amount"},
        SELECTION,
        "top_p_reaches_into_a_level_tail",
    ),
    Loosening(
        "top-k trusts its guess",
        {"list_best_blocks(set, guess) >= count": "list_best_blocks(set, guess) >= guess"},
        SELECTION,
        "top_k_finds_tokens_in_any_blocks",
    ),
    Loosening(
        "a bias raises its block's bound by 99.9%",
        {"*maximum + raises[i].amount": "*maximum + 0.999 * raises[i].amount"},
        SELECTION,
        "a_lifted_token_raises_its_block",
    ),
    Loosening(
        "edited maxima count as mass",
        {"if (judge->set->edited)": "if (false)"},
        VERDICTS,
        "loose_maxima_misjudge_no_winner",
    ),
    Loosening(
        "grammar: the most may end below the frontier",
        {"return most->range.last.logit >= self->frontier": "return true"},
        VERDICTS,
        "a_grammar_gives_what_its_mask_does",
    ),
    Loosening(
        "grammar: the least counts unasked tokens",
        {"tp_narrow(&least, tp_cutoff_at_logit(self->frontier));": ""},
        VERDICTS,
        "a_grammar_gives_what_its_mask_does",
    ),
    Loosening(
        "pending: any filter is tested on the best few",
        {"traits_of_all & TP_MONOTONE &&": ""},
        VERDICTS,
        "every_filter_judges_its_winner",
    ),
    Loosening(
        "pending: the test takes the last temperature",
        {"best.temperature = before->temperature;": ""},
        VERDICTS,
        "every_filter_judges_its_winner",
    ),
    Loosening(
        "sums end at 36 below the top",
        {"WEIGHTLESS_NATS 38": "WEIGHTLESS_NATS 36"},
        MASSES,
        "skipped_tokens_add_nothing",
    ),
    Loosening(
        "fast mass skips e^-11.5",
        {"FAST_MASS_NATS 13": "FAST_MASS_NATS 11.5"},
        MASSES,
        "a_fast_mass_is_within_its_budget",
    ),
    Loosening(
        "fast mass trusted to 2e-6",
        {"log_weight - 2 * TP_FAST_MASS_ERROR": "log_weight - 2e-6"},
        MASSES,
        "a_fast_mass_moves_no_cutoff",
    ),
    Loosening(
        "typical's key margin negative",
        {"KEY_MARGIN 0x1p-10": "KEY_MARGIN (-0x1p-5)"},
        MASSES,
        "typical_lists_all_that_it_keeps",
    ),
    Loosening(
        "beam slack 0",
        {"LOGPROB_SLACK 1e-4": "LOGPROB_SLACK 0.0"},
        SELECTION,
        "a_beam_that_barely_places_is_read",
    ),
]


def file_holding(sources: dict[Path, str], text: str) -> Path:
    places = [path for path, code in sources.items() for _ in range(code.count(text))]
    if len(places) != 1:
        sys.exit(f"{text!r} occurs {len(places)} times in the library; update this script.")
    return places[0]


def run_test(build: Path, loosening: Loosening) -> subprocess.CompletedProcess[str]:
    program = f"tests/{loosening.program}"
    made = subprocess.run(["ninja", "-C", build, program], capture_output=True, text=True)
    if made.returncode != 0:
        sys.exit(made.stdout + made.stderr)
    command = [str(build / program), "auto", loosening.test]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def is_caught(build: Path, sources: dict[Path, str], loosening: Loosening) -> bool:
    paths = {old: file_holding(sources, old) for old in loosening.edits}
    for old, new in loosening.edits.items():
        paths[old].write_text(paths[old].read_text().replace(old, new))
    caught = run_test(build, loosening).returncode != 0
    for path in paths.values():
        path.write_text(sources[path])
    print(f"{'caught' if caught else 'MISSED'}  {loosening.name}: {loosening.test}", flush=True)
    return caught


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="only the margins whose names hold it")
    parser.add_argument("--work", type=Path, default=ROOT / "build-ci/margins")
    options = parser.parse_args()
    chosen = [each for each in LOOSENINGS if options.word in each.name]
    if not chosen:
        parser.error(f"no margin's name holds {options.word!r}")

    copy, build = options.work / "source", options.work / "build"
    for folder in (copy, build):
        shutil.rmtree(folder, ignore_errors=True)
    names = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=ROOT)
    for name in names.decode().split("\0")[:-1]:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    settings = ["-Dtests=enabled", "-Dbench=disabled", "-Dsleef=disabled", "-Doptimization=1"]
    subprocess.run(
        ["meson", "setup", build, copy, *settings], check=True, stdout=subprocess.DEVNULL
    )

    for loosening in {each.test: each for each in chosen}.values():
        result = run_test(build, loosening)
        if result.returncode != 0 or f"OK ] {loosening.test}" not in result.stdout:
            sys.exit(
                f"{result.stdout}{result.stderr}{loosening.test} must pass as the code stands."
            )
    paths = (path for folder in LIBRARY_FOLDERS for path in (copy / folder).rglob("*.[ch]"))
    sources = {path: path.read_text() for path in paths}
    outcomes = [is_caught(build, sources, loosening) for loosening in chosen]
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
