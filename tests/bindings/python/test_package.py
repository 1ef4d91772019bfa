"""The package as it is shipped: its wheel, its imports, its help, its types and its docs."""

import os
import pydoc
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tokpick

ROOT = Path(__file__).resolve().parents[3]
PACKAGE = ROOT / "integrations/python/tokpick"
USE = "import tokpick; print(tokpick.top_p_filter([2, 1, 0], 0.5, 0.9).round(6).tolist())"


def run(*command, cwd=ROOT):
    return subprocess.check_output(command, cwd=cwd, text=True)


@pytest.mark.skipif("TOKPICK_WHEELS" not in os.environ, reason=".ci/stages/python.sh builds it")
def test_the_wheel_is_whole_and_works_in_a_new_environment(tmp_path):
    (wheel,) = Path(os.environ["TOKPICK_WHEELS"]).glob("*manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(n for n in names if n.endswith("METADATA"))).decode()
    sources = [*PACKAGE.rglob("*.py"), PACKAGE / "_native.pyi", PACKAGE / "py.typed"]
    assert {source.relative_to(PACKAGE.parent).as_posix() for source in sources} <= set(names)
    assert len([name for name in names if ".so" in name]) == 1
    assert (ROOT / "README.md").read_text(encoding="utf-8").strip() in metadata
    assert re.findall("Provides-Extra: (.*)", metadata) == ["llama-cpp", "transformers", "vllm"]

    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", wheel, cwd=tmp_path)
    assert run("env/bin/python", "-c", USE, cwd=tmp_path) == "[0.880797, 0.119203, 0.0]\n"


def test_an_engine_is_imported_only_with_its_plug_in():
    script = """import sys, tokpick
print({"torch", "transformers", "vllm", "llama_cpp"} & set(sys.modules), hasattr(tokpick, "x"))
print(tokpick.transformers.patch.__name__, "transformers" in sys.modules)"""
    assert run(sys.executable, "-c", script) == "set() False\npatch True\n"


def test_the_typed_keywords_are_those_of_the_table():
    written = run(sys.executable, ROOT / "tools/write_keywords.py")
    assert (PACKAGE / "_keywords.py").read_text() == written, "see write_keywords.py"


def test_help_has_each_parameter():
    text = " ".join(pydoc.plain(pydoc.render_doc(tokpick.Params)).replace("|", "").split())
    assert all(f" {name}" in text for name in tokpick.Params.__annotations__)
    assert "top_p = 1 (from 0 to 1)" in text
    assert "'llama.cpp'" in text


def test_a_type_checker_knows_the_results_and_keywords(monkeypatch):
    program = """import tokpick
reveal_type(tokpick.sample([1.0]))
reveal_type(tokpick.default_rng().sample([[1.0]]))
tokpick.Sampler(1, top_k=0.5)"""
    monkeypatch.setenv("MYPYPATH", str(PACKAGE.parent))
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent"]
    done = subprocess.run([*command, "-c", program], capture_output=True, text=True)
    one, many, wrong = done.stdout.splitlines()[:3]
    assert re.search(r'"(builtins\.)?int"', one)
    assert re.search('is "numpy.ndarray.*32', many)
    assert '"top_k"' in wrong


def test_the_docs_run_and_their_loops_do_not_repeat_themselves():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    row = np.zeros(1000, np.float32)
    names = {"prompt_ids": [1, 2], "vocab": 1000, "logits": row, "matrix": np.stack([row] * 3)}
    names["next_logits"] = lambda tokens: row
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    for block in blocks:
        exec(block, names)
        assert len(set(names["tokens"])) > 70
    assert len(blocks) > 2
    assert not names["batch"].errors

    weight = np.random.default_rng(0).standard_normal((1000, 64), np.float32)
    names["model"] = SimpleNamespace(lm_head=SimpleNamespace(weight=weight))
    names |= {"examples": weight[:16], "hidden": weight[7]}
    page = (ROOT / "docs/head.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["token"] == 7
