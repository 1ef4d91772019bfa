#!/usr/bin/env python3
"""That tokpick-bench runs and reports, whatever the times are: test_bench.py PROGRAM"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = sys.argv.pop(1)
BRIEFLY = ["--benchmark_min_time=0.00001", "--benchmark_repetitions=1"]


def run(*arguments):
    return subprocess.run(
        [PROGRAM, *BRIEFLY, *arguments], capture_output=True, text=True, check=False
    )


class Bench(unittest.TestCase):
    def test_every_task_and_peer_runs_and_is_saved(self):
        result = run("--benchmark_filter=/peaked/128256", "--benchmark_format=json")
        self.assertEqual(result.returncode, 0, result.stderr)
        saved = json.loads(result.stdout)
        self.assertEqual(saved["context"]["tokpick_format"], "1")
        cases = {tuple(case["name"].split("/")[:2]) for case in saved["benchmarks"]}
        self.assertLessEqual(
            {("top-p", "sort"), ("beam-step", "scalar"), ("top-1000", "heap")}, cases
        )
        for case in saved["benchmarks"]:
            self.assertGreaterEqual(case["p99_us"], case["median_us"])
            self.assertAlmostEqual(case["reads"] * case["read_us"] / case["real_time"], 1, 3)

    def test_a_users_rows_get_a_table_and_a_bad_file_a_message(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, 'my "rows".txt')
            path.write_text("1 2 3\n3 2 -inf\n")
            result = run("--logits", path, "--detail")
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertIn("my__rows_: 2 rows of 3 logits", result.stdout)
            self.assertRegex(result.stdout, r"scalar( +[0-9.]+){3} +1.00x")
            path.write_text("1 2 3\n3 2 nan\n")
            result = run("--logits", path)
            self.assertEqual(result.returncode, 1)
            self.assertIn("row 1: a logit is NaN", result.stderr)


unittest.main()
