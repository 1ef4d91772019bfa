"""What the packaging and portability tests share: a host's commands, and what they build."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
ANSWERS_C = HERE / "answers.c"
STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Werror"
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


def block(page, words):
    """The one fenced block of a page that has these words."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    (found,) = [text for text in blocks if words in text]
    return found


def global_symbols(path, *options):
    return sorted(run("nm --defined-only --extern-only -j", *options, path).split())


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """Fills a named folder once, however many pytest-xdist workers ask for it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def build(name, fill):
        folder = shared / name
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                folder.mkdir()
                fill(folder)
        return folder

    return build


@pytest.fixture(scope="session")
def source(build_once):
    """A git repository of the working tree, at a path with a space in it."""

    def copy(folder):
        names = run("git ls-files -z --cached --others --exclude-standard", cwd=ROOT).split("\0")
        for name in filter(lambda name: (ROOT / name).is_file(), names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        run("git init --initial-branch=main", cwd=folder)
        run("git add .", cwd=folder)
        run("git -c user.name=test -c user.email=test@localhost commit -m copy", cwd=folder)

    return build_once("the source", copy)


@pytest.fixture(scope="session")
def expected(build_once, source):
    """What answers.c prints when the library is built from its sources by a C compiler alone."""

    def build(folder):
        layers = ["kernels", "dispatch", "sampler", "decode"]
        sources = [path for layer in layers for path in (source / layer).rglob("*.c")]
        run("cc -O2 -I. -Iinclude -o", folder / "answers", ANSWERS_C, *sources, "-lm", cwd=source)

    answers = run("./answers", cwd=build_once("expected", build))
    assert len({line.split()[-1] for line in answers.splitlines()}) > 10
    return answers


@pytest.fixture
def host(source, tmp_path):
    """A folder with the two files."""
    run("tools/amalgamate.py", tmp_path, cwd=source)
    return tmp_path
