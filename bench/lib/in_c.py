"""For the benchmarks that have a part in C: its build, and the recipes that it takes."""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# As in tokpick-bench. The C takes a recipe as its four values, in this order.
RECIPES: dict[str, Any] = {
    "greedy": {"temperature": 0, "top_k": 0, "top_p": 1, "min_p": 0},
    "temperature": {"temperature": 0.8, "top_k": 0, "top_p": 1, "min_p": 0},
    "min-p": {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0.05},
    "top-k chain": {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05},
    "top-p": {"temperature": 0.9, "top_k": 0, "top_p": 0.95, "min_p": 0},
}


def build(source: str, *flags: str) -> ctypes.CDLL:
    """Compiles a file of this folder with the amalgamated library, and loads it."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, ROOT / "tools/amalgamate.py", folder], check=True)
        command = ["cc", "-O3", "-fPIC", "-shared", f"-I{folder}", f"{ROOT}/bench/lib/{source}"]
        command += [f"{folder}/tokpick.c", *flags, "-lm", f"-o{folder}/built.so"]
        subprocess.run(command, check=True)
        return ctypes.CDLL(f"{folder}/built.so")
