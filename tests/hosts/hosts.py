"""What the packaging and portability tests share: a host's commands, and what they build."""

import re
import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
ANSWERS_C = HERE / "answers.c"
WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Werror"
STRICT = f"{WARNINGS} -DTOKPICK_HEAD"
AS_C = "-x c -std=c11"
AS_CPP = "-x c++ -std=c++17"
EXPORTS = (HERE / "packaging/exported-symbols.txt").read_text().split()


def attempt(command, *arguments, cwd=None):
    """`command` is split as a shell would split it; each of `arguments` stays one word."""
    words = [*shlex.split(command), *map(str, arguments)]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)


def run(command, *arguments, cwd=None):
    result = attempt(command, *arguments, cwd=cwd)
    assert result.returncode == 0, f"{result.args}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def blocks(page, language=r"\w+"):
    text = (ROOT / page).read_text()
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)


def block(page, words):
    """The one fenced block of a page that has these words."""
    (found,) = [text for text in blocks(page) if words in text]
    return found


def global_symbols(path, *options):
    return sorted(run("nm --defined-only --extern-only -j", *options, path).split())
