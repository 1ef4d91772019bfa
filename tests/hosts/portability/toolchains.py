"""Where the compilers are, and the programs that judge what they build."""

import os
from pathlib import Path

from hosts import ANSWERS_C, ROOT, run

HERE = Path(__file__).resolve().parent
OLDEST = Path(os.environ["TOKPICK_CI_TOOLCHAINS"]) / "oldest"
NEWEST = OLDEST.with_name("newest")
NEWEST_CLANG = NEWEST / "bin/clang-23"
COMPILERS = {
    "oldest gcc": OLDEST / "bin/x86_64-conda-linux-gnu-gcc",
    "newest gcc": NEWEST / "bin/x86_64-conda-linux-gnu-gcc",
    "oldest clang": OLDEST / "bin/clang-11",
    "newest clang": NEWEST_CLANG,
}


def golden_isas(host, compiler, runner=""):
    """Links tokpick.o to the golden vectors' check, and gives the instruction sets that it ran."""
    golden, rows = ROOT / "tests/golden", ROOT / "tools/rows"
    sources = [golden / "check.c", golden / "vectors.c", rows / "shapes.c"]
    run(f"{compiler} -O1 -o golden.exe -I. -I", rows, *sources, "tokpick.o", "-lm", cwd=host)
    return run(f"{runner} ./golden.exe", golden / "vectors.txt", cwd=host).split()


def check_float_modes(host, expected, compiler, emulator=""):
    """Runs answers.c with tokpick.o in each rounding mode, and with every trap on. Under an
    emulator, each mode takes a quarter of the recipes."""
    sources = [ANSWERS_C, HERE / "float_mode.c"]
    run(f"{compiler} -O1 -I. -o answers", *sources, "tokpick.o", "-lm", cwd=host)
    for index, mode in enumerate(["nearest", "upward", "downward", "towardzero"]):
        first, stride = (index, 4) if emulator else (0, 1)
        answers = run(f"env ROUNDING={mode} {emulator} ./answers", first, stride, cwd=host)
        assert answers.splitlines() == expected.splitlines()[first::stride], mode
