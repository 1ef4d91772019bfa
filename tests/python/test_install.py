"""pip's other routes, each into a new environment outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
USE = "import tokpick; print(tokpick.top_p_filter([2, 1, 0], 0.5, 0.9).round(6).tolist())"


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_route(route, tmp_path):
    source = f"git+file://{ROOT}"
    if route == "wheel":  # by way of the source archive
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        (source,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", source, cwd=tmp_path)
    assert run("env/bin/python", "-c", USE, cwd=tmp_path) == "[0.880797, 0.119203, 0.0]\n"
    assert list(tmp_path.glob("env/lib/*/site-packages/tokpick/py.typed"))
