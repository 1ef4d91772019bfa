#!/usr/bin/env python3
"""The tokpick command, as a user runs it: test_cli.py PROGRAM"""

import json
import math
import struct
import subprocess
import sys
import unittest

PROGRAM = sys.argv.pop(1)
NUCLEUS = [0.880797, 0.119203, 0]  # of 2, 1, 0 at -t 0.5 -p 0.9


def run(arguments, data=b"2 1 0"):
    data = data.encode() if isinstance(data, str) else data
    return subprocess.run(
        [PROGRAM, *arguments.split()], input=data, capture_output=True, check=False
    )


def rows(arguments, data=b"2 1 0"):
    result = run(f"{arguments} --json", data)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def npy(values, shape, descr="<f4", fortran=False, version=1):
    header = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    code = {"f2": "e", "f4": "f", "f8": "d", "i4": "i"}[descr[1:]]
    data = struct.pack(f"{descr[0]}{len(values)}{code}", *values)
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


class Command(unittest.TestCase):
    def assert_probs(self, arguments, data, *expected):
        got = [row["probs"] for row in rows(f"filter - {arguments}", data)]
        self.assertEqual([[round(p, 6) for p in row] for row in got], list(expected))

    def assert_refused(self, arguments, data, words):
        result = run(arguments, data)
        self.assertIn(result.returncode, (1, 2))
        self.assertEqual((result.stdout, result.stderr.count(b"\n")), (b"", 1), result.stderr)
        self.assertIn(words, result.stderr.decode())

    def test_a_row_however_it_is_written(self):
        forms = [
            "2 1 0",
            "2,1,0\n",
            "2, 1, 0,",
            "2\r\n1\r\n0\r\n",
            "2\t1\t0",
            "2;1;0",
            "[2.0, 1, 0]",
            "[[2,1,0]]",
            "(2, 1, 0)",
            "tensor([[2., 1., 0.]], grad_fn=<AddBackward0>)",
            "logits = [2, 1, 0]  # mine",
            "array([2., 1., 0.], dtype=float32)",
            "2e0 +1 -inf",
            "[2, 1, -Infinity]",
            "[2, 1, float('-inf')]",
            "\ufeff2 1 0",
            "0\u00a0\u22121 \u22122",
            "2 1 0".encode("utf-16"),
            "1000002.1 1000001.1 1000000.1",
            npy([2, 1, 0], (3,)),
            npy([2, 1, 0], (1, 1, 3), "<f2"),
            npy([2, 1, 0], (1, 3), ">f8", version=2),
            npy([1e9 + 2, 1e9 + 1, 1e9], (3,), "<f8"),
        ]
        for form in forms:
            with self.subTest(form):
                self.assert_probs("-t 0.5 -p 0.9", form, NUCLEUS)

    def test_many_rows(self):
        forms = [
            "2 1 0\n0 1 2\n",
            "[[2, 1, 0],\n [0, 1, 2]]",
            npy([2, 1, 0, 0, 1, 2], (1, 2, 3)),
            npy([2, 0, 1, 1, 0, 2], (2, 3), fortran=True),
        ]
        for form in forms:
            with self.subTest(form):
                self.assert_probs("-t 0.5 -p 0.9", form, NUCLEUS, NUCLEUS[::-1])

    def test_bad_files_get_one_line_with_the_place(self):
        files = [
            ("2 1\n0 oops", "line 2, column 3: 'oops'"),
            ("#DIV/0!,1,0\n2,1,0", "line 1, column 1: '#DIV/0!'"),
            ("2\n#N/A\n0", "line 2, column 1: '#N/A'"),
            ("2 1 #### 0", "line 1, column 5"),
            ("1,5 2,5", "ambiguous"),
            ("", "no numbers"),
            ("[1, 2", "never closed"),
            ("1 2\n3", "line 2"),
            ("[1, ..., 2]", "numpy.save"),
            ("1,,2", "missing"),
            ("1 nan", "token 1 is NaN"),
            ("-inf -inf", "banned"),
            (npy([1, 2], (2,))[:-1], "truncated"),
            (npy([1, 2], (2,))[:20], "truncated"),
            (npy([1], (1,), "<i4"), "<i4"),
            (npy([], (1 << 25,)), "limit"),
            (b"PK\x03\x04", ".npz"),
        ]
        for data, words in files:
            with self.subTest(data):
                self.assert_refused("sample -", data, words)
        self.assert_refused("sample absent.npy", "", "absent.npy: No such file")

    def test_bad_flags_are_named(self):
        flags = [
            ("-p 95", "--top-p"),
            ("-t -1", "--temp"),
            ("-t 0,8", "comma"),
            ("-k x", "--top-k"),
            ("--bogus", "bogus"),
            ("--seed -1", "--seed"),
            ("-n 0", "--num"),
            ("--isa sse", "avx512"),
            ("--typical 2", "--typical"),
            ("-l 3+1", "--logit-bias"),
            ("--prompt a", "token ids"),
            ("extra", "one FILE"),
        ]
        for flag, words in flags:
            with self.subTest(flag):
                self.assert_refused(f"sample - {flag}", "2 1 0", words)
        self.assert_refused("draw -", "", "sample, filter or info")

    def test_each_flag_reaches_its_parameter(self):
        halves = " ".join(str(math.log(p)) for p in (0.5, 0.25, 0.15, 0.1))
        kept = {
            "": "0123",
            "-k 2": "01",
            "-p 0.8": "012",
            "--min-p 0.5": "01",
            "-p 0.1 --min-keep 3": "012",
            "--typical 0.2": "1",
            "--top-nsigma 1.3": "01",
            "--epsilon-cutoff 0.12": "012",
            "--eta-cutoff 0.3": "01",
            "--xtc-probability 1 --xtc-threshold 0.2": "123",
            "--mirostat 2 --mirostat-ent 1.1": "01",
            "--dynatemp-range 1 --dynatemp-exp 999": "0",
            "-l 1-inf -l 2-inf": "03",
            "--bad-word 7,0 --answer 7": "123",
            "--min-tokens 1 --end-tokens 0,3": "12",
            "--no-repeat-ngram 2 --prompt 1,2,1": "013",
            "-k 1 --dry-multiplier 5 --prompt 3,3,0,3,3": "1",
            "-k 1 --presence-penalty 1 --answer 0": "1",
            "-k 1 --presence-penalty 1 --prompt 0": "0",
            "-k 1 --presence-penalty 1 --prompt 0 --order llama.cpp": "1",
            "-k 1 --frequency-penalty 0.4 --answer 0,0": "1",
            "-k 1 --frequency-penalty 0.4 --answer 0,0 --repeat-last-n 1": "0",
            "-k 1 --repetition-penalty 2.5 --prompt 0": "1",
        }
        for flags, ids in kept.items():
            with self.subTest(flags):
                (row,) = rows(f"filter - -t 1 {flags}", halves)
                self.assertEqual("".join(str(i) for i, p in enumerate(row["probs"]) if p), ids)

    def test_sampling_is_greedy_by_default_and_row_r_gets_seed_plus_r(self):
        self.assertEqual(rows("sample -", "1 2 3 0")[0]["token"], 2)
        first, second = rows("sample - -t 1 --seed 4 -n 40", "0 0 0\n0 0 0")
        self.assertNotEqual(first["tokens"], second["tokens"])
        self.assertEqual([second], rows("sample - -t 1 --seed 5 -n 40 --isa scalar", "0 0 0"))

    def test_the_table_lists_the_likeliest(self):
        lines = run("sample - -t 0.5 -p 0.9 --show 1").stdout.decode().splitlines()
        self.assertIn("2 of 3 kept", lines[0])
        self.assertEqual(lines[2].lstrip("> ").split(), ["0", "2", "0.880797", "#" * 35])
        self.assertEqual(len(lines), 3)

    def test_info_names_the_instruction_set(self):
        (info,) = rows("info")
        self.assertEqual(info["isa"], info["supported"][-1])
        self.assertIn("instruction set: scalar", run("info --isa scalar").stdout.decode())


unittest.main()
