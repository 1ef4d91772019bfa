#!/usr/bin/env python3
"""Builds the release from git history, and compares a source tree with it on seeded scenarios."""

import argparse
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import transcripts
from corrections import CORRECTIONS

RELEASE = "1139c9d08397405b309c0e82e698445e246bd33f"
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
ISAS = ["scalar", "avx2", "avx512", "neon"]
UNSUPPORTED_ISA = 77


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, check=False, **options)
    if done.returncode != 0:
        output = (done.stdout[-1500:] + b"\n" + done.stderr[-3000:]).decode(errors="replace")
        sys.exit(f"{output}\nexit status {done.returncode}: {' '.join(map(str, command))}")
    return done.stdout


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def check_out_release(work):
    source = work / RELEASE[:7]
    if not source.exists():
        probe = ["git", "-C", ROOT, "cat-file", "-e", RELEASE + "^{commit}"]
        if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
            sys.exit(
                f"The released commit {RELEASE[:7]} is not in this checkout's git history."
                " In a shallow clone, run `git fetch --unshallow` first."
            )
        unpacked = work / "unpacking"
        unpacked.mkdir(parents=True, exist_ok=True)
        run("tar", "-xC", unpacked, input=run("git", "-C", ROOT, "archive", RELEASE))
        unpacked.rename(source)
    return source


def build(source, work, target):
    folder = work / f"build-{digest(source)}"
    if not (folder / "build.ninja").exists():
        run("meson", "setup", folder, source, "-Dtests=disabled", "-Dbench=disabled")
    run("ninja", "-C", folder, "build.ninja")  # or Meson looks the target up in a stale list
    run("meson", "compile", "-C", folder, target)
    return folder


def build_scenarios(release, library, work):
    """The program sees nothing of the present tree: its header and its rows are the release's."""
    program = work / f"scenarios-{digest(*(f.read_bytes() for f in sorted(HERE.glob('*.[ch]'))))}"
    if not program.exists():
        rows = release / "tools/rows"
        flags = ["-std=c11", "-O2", "-Wall", "-Wextra", f"-I{release}/include", f"-I{rows}"]
        sources = [*HERE.glob("*.c"), rows / "shapes.c"]
        run("cc", *flags, *sources, f"-L{library}", "-ltokpick", "-lm", "-o", program)
    return program


def c_transcripts(release, options):
    libraries = [
        build(source, options.work, "tokpick:shared_library") for source in (release, options.tree)
    ]
    program = build_scenarios(release, libraries[0], options.work)
    rows = sorted(release.glob("tools/rows/data/*.npy"))
    for isa in options.isa or ISAS:
        command = [program, isa, str(options.scale), *rows]
        old, new = ({**os.environ, "LD_LIBRARY_PATH": str(folder)} for folder in libraries)
        saved = Path(f"{program}-{isa}-{options.scale}.txt")
        if not saved.exists():
            probe = subprocess.run([program, isa, "0", *rows], env=old, stdout=subprocess.DEVNULL)
            if probe.returncode == UNSUPPORTED_ISA:
                print(f"c, {isa}: skipped, as this CPU cannot run it")
                continue
            saved.write_bytes(run(*command, env=old))
        yield f"c, {isa}", saved.read_text(), run(*command, env=new).decode()


def command_transcripts(release, options):
    def transcript(source):
        command = build(source, options.work, "tools/tokpick:executable") / "tools/tokpick"
        script = [sys.executable, HERE / "command_scenarios.py"]
        return run(*script, str(options.scale), command, release / "tools/rows/data").decode()

    yield "command", transcript(release), transcript(options.tree)


def python_transcripts(release, options):
    def transcript(source):
        package = options.work / f"python-{digest(source)}"
        if source != release or not package.exists():
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade"]
            # Only the binding is C++, and it compiles twice as fast without optimisation.
            run(*pip, "-Csetup-args=-Dcpp_args=-O0", "--target", package, source)
        script = [sys.executable, HERE / "python_scenarios.py"]
        environment = {**os.environ, "PYTHONPATH": str(package), "OMP_NUM_THREADS": "1"}
        return run(*script, str(options.scale), package, env=environment).decode()

    with ThreadPoolExecutor() as pool:
        yield "python", *pool.map(transcript, [release, options.tree])


PARTS = {"c": c_transcripts, "command": command_transcripts, "python": python_transcripts}


def report(name, result):
    corrected = ", ".join(f"{one} {count}" for one, count in sorted(result.corrected.items()))
    print(
        f"{name}: {result.equal_answers} answers equal, {len(result.differences)} scenarios differ"
        + (f"; corrected: {corrected}" if corrected else ""),
        flush=True,
    )
    for difference in result.differences[:5]:
        print("  " + difference)
    return result.equal_answers > 0 and not result.differences


def absolute(path):
    return Path(path).resolve()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("--isa", action="append", choices=ISAS, help="default: all that run here")
    parser.add_argument("--tree", type=absolute, default=ROOT, help="default: this checkout")
    parser.add_argument("--work", type=absolute, default=ROOT / "build-ci/release")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the scenarios")
    options = parser.parse_args()
    release = check_out_release(options.work)
    passed, unmet = [], set(CORRECTIONS)
    for part in options.part or PARTS:
        for name, old, new in PARTS[part](release, options):
            result = transcripts.compare(old, new)
            passed.append(report(name, result))
            unmet -= set(result.corrected)
    if unmet and not (options.part or options.isa or options.scale < 1):
        sys.exit(f"These corrections are listed, but changed nothing: {', '.join(sorted(unmet))}")
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
