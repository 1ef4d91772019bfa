"""The benchmark's report and comparison. Every file in runs/ must open in every later release."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SAVED = HERE / "runs/format-1.json"


def run(script, *arguments):
    command = [sys.executable, HERE.parents[1] / "bench" / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def edited(folder, change):
    saved = json.loads(SAVED.read_text())
    change(saved)
    (folder / "run.json").write_text(json.dumps(saved))
    return folder / "run.json"


def scale(engine, factor):
    def change(saved):
        for case in saved["benchmarks"]:
            if f"/{engine}/" in case["name"]:
                case["real_time"] *= factor
                case["reads"] *= factor

    return change


@pytest.mark.parametrize("path", sorted(HERE.glob("runs/*.json")), ids=lambda path: path.stem)
def test_a_saved_run_opens_whole(path, tmp_path):
    assert run("report.py", path, "-o", tmp_path).returncode == 0
    cases = [
        case
        for case in json.loads(path.read_text())["benchmarks"]
        if case["run_type"] == "iteration"
    ]
    assert (tmp_path / "cases.md").read_text().count("±") == len({case["name"] for case in cases})
    reads = statistics.median(
        c["reads"] for c in cases if "greedy/avx512/peaked/128256" in c["name"]
    )
    assert f"| greedy | {reads:.2f} |" in (tmp_path / "README.md").read_text()
    assert sorted(chart.name for chart in tmp_path.glob("*.png")) == ["peers.png", "vocabulary.png"]


def test_a_winning_peer_is_named(tmp_path):
    run("report.py", edited(tmp_path, scale("sort", 1e-3)), "-o", tmp_path)
    assert "Against avx512: sort at greedy (cases: 2" in (tmp_path / "README.md").read_text()


def test_text_stays_text(tmp_path):
    path = edited(tmp_path, lambda saved: saved["context"].update(cpu="a|b\n<i>[x](y)"))
    run("report.py", path, "-o", tmp_path)
    assert r"| cpu | a\|b \<i\>\[x\](y) |" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda saved: saved["context"].update(tokpick_format="99"), "format is '99'"),
        (lambda saved: saved.pop("context"), "not a run of tokpick-bench"),
        (lambda saved: saved["benchmarks"].clear(), "no repetitions"),
    ],
)
def test_other_files_are_refused(change, words, tmp_path):
    result = run("report.py", edited(tmp_path, change), "-o", tmp_path / "out")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert words in result.stderr
    assert not (tmp_path / "out").exists()


def test_compare_finds_a_regression_and_only_that(tmp_path):
    assert run("compare.py", SAVED, edited(tmp_path, scale("sort", 50))).returncode == 0
    slower = edited(tmp_path, scale("avx512", 50))
    result = run("compare.py", SAVED, slower)
    assert (result.returncode, result.stdout.count("slower  greedy")) == (1, 3)
    result = run("compare.py", slower, SAVED)
    assert (result.returncode, result.stdout.count("faster  greedy")) == (0, 3)
