#!/usr/bin/env python3
"""Loosens each margin of docs/exactness.md past its budget, and shows that a test then fails.

It works on a copy of the sources, and finds each margin by its text.
"""

import argparse
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
TABLE = Path(__file__).with_name("loosenings.toml")
LIBRARY_FOLDERS = ["kernels", "sampler", "decode"]


class Loosening(NamedTuple):
    name: str
    edits: dict[str, str]
    test: str


LOOSENINGS = [
    Loosening(name, edits, test)
    for test, table in tomllib.loads(TABLE.read_text()).items()
    for name, edits in table.items()
]


def file_holding(sources: dict[Path, str], text: str) -> Path:
    places = [path for path, code in sources.items() for _ in range(code.count(text))]
    if len(places) != 1:
        sys.exit(f"{text!r} occurs {len(places)} times in the library; update loosenings.toml.")
    return places[0]


def run_test(build: Path, loosening: Loosening) -> subprocess.CompletedProcess[str]:
    sources = (ROOT / "tests").glob("*/test_*.c")
    (source,) = (path for path in sources if f"TEST({loosening.test})" in path.read_text())
    program = f"tests/{source.stem}"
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
