"""The manual's C blocks run, its commands are the project's own, and its links lead somewhere."""

import os
import re
from pathlib import Path

import pytest
from hosts import ROOT, block, blocks, run

PAGES = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))
PAGES += ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"]

# The pages whose blocks of a language have a test, here or beside the tests of their subject.
TESTED = {
    "c": "README CONTRIBUTING guide head llama-cpp vendoring",
    "python": "head llama-cpp-python python transformers",
    "js": "javascript",
    "rust": "rust",
    "cmake": "vendoring",
    "meson": "vendoring",
    "console": "command",
}


def test_the_guide_runs_from_top_to_bottom(prefix, tmp_path):
    guide = blocks("docs/guide.md", "c")
    statements = [text for text in guide if not text.startswith("static")]
    statements += ["{\n", *blocks("docs/head.md", "c"), "}\n"]
    program = Path(__file__).with_name("manual_host.c.in").read_text()
    program = program.replace("FUNCTIONS", "".join(set(guide) - set(statements)))
    (tmp_path / "host.c").write_text(program.replace("STATEMENTS", "".join(statements)))
    flags = [
        f"-I{prefix}/include",
        f"-L{prefix}/lib",
        f"-Wl,-rpath,{prefix}/lib",
        "-ltokpick",
        "-lm",
    ]
    run("cc -std=c11 -Wall -Wextra -Werror host.c", *flags, cwd=tmp_path)
    assert run("./a.out", cwd=tmp_path) == "piece 4 beams, no error\n"


def test_the_readmes_program_is_the_example():
    assert block("README.md", "int main") == (ROOT / "examples/minimal.c").read_text()


def test_the_contributors_recipes_compile(tmp_path):
    test, stage = blocks("CONTRIBUTING.md", "c")
    (tmp_path / "test.c").write_text(test)
    (tmp_path / "stage.c").write_text(f'#include "sampler/stages/stages.h"\n{stage}')
    command = "cc -fsyntax-only -Werror -Dtop_a=min_p -I. -Iinclude -Itests/support -Itools/rows"
    run(command, *tmp_path.iterdir(), cwd=ROOT)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_has_no_untested_block_or_dead_link(page):
    text = (ROOT / page).read_text()
    for language in set(re.findall(r"^ *```(\w*)\n", text, re.MULTILINE)[::2]) - {"sh", "text"}:
        assert Path(page).stem in TESTED[language].split()
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-").lower() for it in headings]


@pytest.mark.parametrize("page", PAGES)
def test_shell_blocks_parse_and_name_scripts_that_exist(page):
    """The stages run these scripts, and other tests run the quick blocks as they stand."""
    for commands in blocks(page, "sh"):
        run("bash -nc", commands)
        for script in re.findall(r"(?<![\w/.-])(?:tools|bench|tests)/[\w/-]+\.(?:sh|py)", commands):
            assert os.access(ROOT / script, os.R_OK if f"python {script}" in commands else os.X_OK)
