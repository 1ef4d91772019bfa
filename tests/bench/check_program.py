#!/usr/bin/env python3
"""That tokpick-bench runs and reports, whatever the times are: check_program.py PROGRAM"""

import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = Path(sys.argv.pop(1)).resolve()
ROOT = Path(__file__).resolve().parents[2]
BRIEFLY = ["--benchmark_min_time=0.00001", "--benchmark_repetitions=1"]
RECIPES = ["greedy", "min-p", "top-k-chain", "temperature", "top-p"]
WARM = "--benchmark_filter=-after-model"


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        generator = random.Random(1)
        rows = (" ".join(f"{generator.gauss(0, 2):.5f}" for _ in range(3000)) for _ in range(4))
        (self.folder / "rows.txt").write_text("\n".join(rows))

    def bench(self, *arguments, status=0, defaults=BRIEFLY):
        command = [PROGRAM, *defaults, *arguments]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, encoding="utf-8", check=False
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result


class Reports(InFolder):
    def test_every_task_and_peer_runs_and_is_saved(self):
        chosen = "--benchmark_filter=/peaked/128256|^(argmax|sampler-.*|step-.*)/.*/zipf/50257"
        saved = json.loads(self.bench(chosen, "--benchmark_format=json").stdout)
        self.assertEqual(saved["context"]["tokpick_format"], "1")
        cases = {tuple(case["name"].split("/")[:2]) for case in saved["benchmarks"]}
        self.assertLessEqual(
            {("top-p", "sort"), ("beam-step", "scalar"), ("top-1000", "heap")}, cases
        )
        self.assertLessEqual({("step-dry+long", "scalar"), ("sampler-restore", "scalar")}, cases)
        for task, peer in [("greedy", "numpy"), ("top-p", "vllm"), ("top-p", "onnxruntime")]:
            self.assertEqual((task, peer) in cases, peer in saved["context"])
        for case in saved["benchmarks"]:
            self.assertGreaterEqual(case["p99_us"], case["median_us"])
            self.assertAlmostEqual(case["reads"] * case["read_us"] / case["real_time"], 1, 3)

    def test_the_default_report_is_short_and_has_real_rows_first(self):
        report = self.bench("--benchmark_out=run.json").stdout
        self.assertLessEqual(len(report.splitlines()), 42)
        self.assertRegex(report, r"(?s)^tokpick .*Real rows.*After a model.*Invented rows")
        self.assertRegex(report, r"(?s)hidden state.* top-p\n.*all logits( +[\d.]+){5}\n$")
        for recipe in RECIPES:
            self.assertEqual(len(re.findall(rf"(?m)^  {recipe} ", report)), 3)

        saved = json.loads((self.folder / "run.json").read_text())
        means = {
            case["name"].split("/")[1]: case["real_time"]
            for case in saved["benchmarks"]
            if re.match("top-p/.*/gpt2/", case["name"])
        }
        own = means[saved["context"]["tokpick_isa"]]
        peers = [name for name in means if not re.match("avx|neon|scalar", name)]
        line = re.search(r"(?m)^  top-p +gpt2 +50257 +(\S+) .* (\S+)x (\S+)$", report)
        self.assertEqual(line[3], min(peers, key=means.get))
        self.assertAlmostEqual(float(line[1]) / own, 1, delta=0.01)
        self.assertAlmostEqual(float(line[2]) * own / means[line[3]], 1, delta=0.01)

    def test_a_suite_has_a_column_for_each_file_even_of_one_name(self):
        (self.folder / "rows.csv").write_text("1,2,3.5\n")
        files = ["--logits", "rows.txt", "--logits", "rows.csv"]
        table = self.bench("--suite", "real", "--isa", "scalar", WARM, *files).stdout
        self.assertRegex(table, r"rows +rows-2\ntokens +3000 +3\nrows +4 +1\n")
        self.assertRegex(table, r"\ntop-1000 +scalar +[0-9.]+ +[0-9.]+\n")

    def test_googles_flags_keep_the_table_and_the_defaults_draw_no_warning(self):
        flags = ["--benchmark_filter=^greedy/", "--benchmark_report_aggregates_only=true"]
        result = self.bench("--logits", "rows.txt", *flags, defaults=[])
        self.assertRegex(result.stdout, r"scalar( +[0-9.]+){3} +1.00x")
        self.assertEqual(result.stderr, "")

    def test_a_users_rows_get_a_table_and_a_bad_file_a_message(self):
        path = self.folder / 'my "rows".txt'
        path.write_text("1.5 2.5 3.5\n3.5 2.5 -inf\n")
        result = self.bench("--logits", path, "--detail")
        self.assertIn("my__rows_: 2 rows of 3 logits", result.stdout)
        self.assertRegex(result.stdout, r"scalar( +[0-9.]+){3} +1.00x")
        path.write_text("1.5 2.5 3.5\n3.5 2.5 nan\n")
        self.assertIn("row 1: a logit is NaN", self.bench("--logits", path, status=1).stderr)

    def test_a_mistaken_option_is_named(self):
        for arguments, words in [
            ("--suite fast", "--suite needs a suite"),
            ("--detail --full", "only one of"),
            ("--suite hard --logits rows.txt", "no task for these rows"),
            ("--benchmark_speed=1", "--benchmark_speed"),
            ("rows.txt", "--logits"),
            ("--engine absent.so", "absent.so: No such file"),
            ("--engine rows.txt", "does not load as a shared library"),
        ]:
            self.assertIn(words, self.bench(*arguments.split(), status=1).stderr)


WITHOUT_KEEP = ("void tokpick_engine_keep", "void unused_keep")
GREEDY = "recipe->temperature == 0"
TOP_K = "recipe->top_k && recipe->top_p == 1"
MIN_P = "!recipe->top_k && recipe->min_p > 0"
TOP_P = "!recipe->top_k && recipe->top_p < 1"
TEMPERATURE = "!recipe->top_k && recipe->temperature == 0.8"
# The recipe that a sampler takes, what it must be told, and the edits that plant its fault.
FAULTS = [
    (
        TOP_K,
        r"k40: on row 0 of flat .* 41 and the reference 40: .*rank 41.* top-k drops",
        ("? recipe->top_k : 1", "? recipe->top_k + 1 : 1"),
    ),
    (
        TOP_P,
        r"top-p: on row .* token \d+ \(rank \d+, logit .*\) is missing",
        ("above < top_p * total", "above + tokens[kept].weight < top_p * total"),
    ),
    (
        MIN_P,
        r"min-p: on row .* it draws token .* which min-p drops",
        ("count, recipe->min_p)", "count, recipe->min_p / 2)"),
        WITHOUT_KEEP,
    ),
    (
        TEMPERATURE,
        r"temperature: on the rows of flat .* it draws rank 1 too often",
        ("top) / temperature", "top) / (0.8f * temperature)"),
    ),
    (  # a cap on the candidates, which only a long row shows
        TEMPERATURE,
        r"temperature: on the rows of rows .* ranks \d+ to \d+ too seldom",
        ("recipe->top_k ? recipe->top_k : 1", "256"),
        ("recipe->top_k == 0", "0"),
        WITHOUT_KEEP,
    ),
    (
        TEMPERATURE,
        r"temperature: on .*shifted",
        ("tokens[i].weight - top", "tokens[i].weight"),
    ),
    (
        GREEDY,
        r"greedy: on row .* it writes to the logits",
        ("size_t count = take_best", "*(float *)logits -= 1; size_t count = take_best"),
    ),
    (
        GREEDY,
        r"greedy: on row .* it draws -1, which is outside the row",
        ("return self->tokens[drawn].id", "return -1"),
    ),
]


class UsersEngine(InFolder):
    def with_example(self, *edits, takes="1", status=0):
        source = (ROOT / "examples/engine/sampler.c").read_text()
        for old, new in [*edits, ("= malloc(", f"= !({takes}) ? NULL : malloc(")]:
            self.assertEqual(source.count(old), 1, old)
            source = source.replace(old, new)
        (self.folder / "mine.c").write_text(source)
        command = f"{os.environ.get('CC', 'cc')} -O2 -shared -fPIC mine.c -lm -o mine.so"
        subprocess.run([*shlex.split(command), f"-I{ROOT}/bench"], cwd=self.folder, check=True)
        options = ["--suite", "report", WARM, "--logits", "rows.txt"]
        return self.bench("--engine", "mine.so", *options, status=status)

    @staticmethod
    def timed_recipes(report):
        return re.findall(r"(?m)^  (\S+) +rows +3000(?: +[0-9.]+)+x ", report)

    def test_the_example_is_right_and_is_timed(self):
        report = self.with_example().stdout
        self.assertRegex(report, r"agrees with a float64 sort, in 600 kept sets and \d{4,} draws")
        self.assertEqual(self.timed_recipes(report), RECIPES)

    def test_ties_may_go_either_way_and_a_recipe_may_be_declined(self):
        (self.folder / "rows.txt").write_text(" ".join(str(id % 7 + 0.5) for id in range(3000)))
        ties = ("logits[id] <= best", "logits[id] < best"), ("weight < logits", "weight <= logits")
        report = self.with_example(*ties, takes=f"{GREEDY} || recipe->top_k").stdout
        self.assertIn("top-p: declined at 3000 tokens", report)
        self.assertEqual(self.timed_recipes(report), ["greedy", "top-k-chain"])

    def test_a_wrong_sampler_is_told_where_and_is_not_timed(self):
        for takes, told, *edits in FAULTS:
            with self.subTest(told):
                report = self.with_example(*edits, takes=takes, status=1).stdout
                self.assertRegex(report, told)
                self.assertEqual(self.timed_recipes(report), [])

    def test_a_library_that_cannot_be_checked_is_refused(self):
        result = self.with_example(("int32_t tokpick_engine_sample", "int32_t sample"), status=1)
        self.assertIn("does not export tokpick_engine_sample", result.stderr)
        self.assertIn("declines every recipe", self.with_example(takes="0", status=1).stderr)


unittest.main()
