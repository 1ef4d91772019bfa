"""The benchmark's report and comparison. Every file in runs/ must open in every later release."""

import json
import os
import re
import statistics
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BENCH = HERE.parents[1] / "bench"
SAVED = HERE / "runs/format-1.json"


def run(script, *arguments):
    command = [sys.executable, BENCH / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def summary(folder):
    """Without the padding of its tables."""
    return re.sub(" +", " ", (folder / "README.md").read_text())


def edited(folder, change):
    saved = json.loads(SAVED.read_text())
    change(saved)
    (folder / "run.json").write_text(json.dumps(saved))
    return folder / "run.json"


def scale(contender, factor):
    def change(saved):
        for case in saved["benchmarks"]:
            if f"/{contender}/" in case["name"]:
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
    assert f"| peaked 128k | {reads:.2f} |" in summary(tmp_path)
    assert sorted(chart.name for chart in tmp_path.glob("*.png")) == ["peers.png", "vocabulary.png"]


@pytest.mark.parametrize("path", sorted(BENCH.glob("*.py")), ids=lambda path: path.name)
def test_each_script_runs_by_its_name(path):
    assert path.read_text().startswith("#!") and os.access(path, os.X_OK)


def test_a_winning_peer_is_named(tmp_path):
    run("report.py", edited(tmp_path, scale("sort", 1e-3)), "-o", tmp_path)
    assert summary(tmp_path).count("sort at greedy on peaked") == 2


def test_text_stays_text(tmp_path):
    path = edited(tmp_path, lambda saved: saved["context"].update(cpu="a|b\n<i>[x](y)"))
    run("report.py", path, "-o", tmp_path)
    assert r"| cpu | a\|b \<i\>\[x\](y) |" in summary(tmp_path)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.lines = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        if tag in ("tr", "p", "h2", "h3", "summary"):
            self.lines.append([])

    def handle_data(self, data):
        if self.lines and data.strip():
            self.lines[-1].append(data.strip())


def test_the_html_is_one_file_with_its_charts_and_every_case(tmp_path):
    hostile = '<script src="//x">&amp;</script>'
    path = edited(tmp_path, lambda saved: saved["context"].update(cpu=hostile, engine_check="<b>"))
    assert run("report.py", path, "--html", tmp_path / "page.html").returncode == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["page.html", "run.json"]
    page = Page(tmp_path / "page.html")
    assert [link.split(",")[0] for link in page.links] == ["data:image/svg+xml;base64"] * 2
    assert not page.tags & {"script", "link", "b"}
    assert ["cpu", hostile] in page.lines
    assert ["<b>"] in page.lines
    assert sum(line[-1].startswith("±") for line in page.lines if line) == 5


def test_real_rows_stand_beside_the_fastest_whole_peer(tmp_path):
    def add_real_rows(saved):
        times = {"avx512": 2, "sort": 90, "llama.cpp": 50, "llama.cpp-nofill": 10, "yours": 4}
        for contender, time in times.items():
            for task, factor in [("top-p", 1), ("top-p+after-model", 3)]:
                name = f"{task}/{contender}/my-model/50000/manual_time"
                measured = {"name": name, "real_time": time * factor, "reads": time * factor / 2}
                saved["benchmarks"].append(saved["benchmarks"][0] | measured | {"p99_us": 9.0})

    run("report.py", edited(tmp_path, add_real_rows), "-o", tmp_path)
    lines = [line for line in summary(tmp_path).splitlines() if "| my-model" in line]
    assert lines == [
        "| top-p | my-model 50k | 2.00 | 9.00 | 1.00 | llama.cpp | 50.0 | 25x | 4.00 |",
        "| top-p | my-model 50k | 6.00 | 9.00 | 3.00 | llama.cpp | 150 | 25x | 12.0 |",
    ]


@pytest.mark.parametrize(
    ("peers_times", "told"), [(range(30, 37), "2.5x (2.1 to 3.1)"), (range(11, 18), "level")]
)
def test_a_speed_up_has_an_interval_and_noise_is_no_speed_up(peers_times, told, tmp_path):
    def change(saved):
        saved["benchmarks"] = [
            saved["benchmarks"][0] | {"name": f"top-p/{contender}/mine/9", "real_time": time}
            for contender, times in [("avx512", range(10, 17)), ("vllm", peers_times)]
            for time in times
        ]

    run("report.py", edited(tmp_path, change), "-o", tmp_path)
    assert f"| {told} |" in summary(tmp_path)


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
