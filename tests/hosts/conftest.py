"""Each test takes tokpick into a project outside the checkout, as a host would."""

import fcntl
import os
import shutil

import pytest
from hosts import ANSWERS_C, ROOT, block, run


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


@pytest.fixture(scope="session")
def prefix(build_once, source):
    def install(folder):
        checkout = shutil.copytree(source, folder / "checkout")
        commands = block("docs/vendoring.md", "meson install").replace(
            "/usr/local", f"{folder} --libdir=lib"
        )
        run(f"env PKG_CONFIG_PATH={folder}/lib/pkgconfig bash -ec", commands, cwd=checkout)
        assert len(run(f"env LD_LIBRARY_PATH={folder}/lib ./minimal", cwd=checkout).split()) == 8
        shutil.rmtree(checkout)

    return build_once("installed", install)
