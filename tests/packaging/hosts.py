"""What the packaging tests share: running a host's commands, and reading what they built."""

import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
ANSWERS_C = HERE / "answers.c"
EXPORTS = (HERE / "exported-symbols.txt").read_text().split()


def attempt(command, *arguments, cwd=None):
    """`command` is split as a shell would split it; each of `arguments` stays one word."""
    words = [*shlex.split(command), *map(str, arguments)]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)


def run(command, *arguments, cwd=None):
    result = attempt(command, *arguments, cwd=cwd)
    assert result.returncode == 0, f"{result.args}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def global_symbols(path, *options):
    return sorted(run("nm --defined-only --extern-only -j", *options, path).split())
