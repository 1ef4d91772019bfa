#!/usr/bin/env python3
"""The tokpick command, as a user runs it: test_cli.py PROGRAM"""

import io
import json
import math
import struct
import subprocess
import sys
import unittest
import zipfile
from pathlib import Path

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
    code = {"f2": "e", "f4": "f", "f8": "d", "i4": "i"}[descr[-2:]]
    data = struct.pack(f"{descr[:-2].strip('|')}{len(values)}{code}", *values)
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


def zipped(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, "")
    return data.getvalue()


def csv(table, header=False, index=False, separator=","):
    """What pandas' to_csv writes."""
    lines = [[r] * index + row for r, row in enumerate(table)]
    if header:
        lines.insert(0, [""] * index + list(range(len(table[0]))))
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


class Command(unittest.TestCase):
    def assert_probs(self, arguments, data, *expected):
        with self.subTest(arguments=arguments, data=data[:60]):
            got = [row["probs"] for row in rows(f"filter - {arguments}", data)]
            self.assertEqual([[round(p, 6) for p in row] for row in got], list(expected))

    def assert_refused(self, arguments, data, words):
        with self.subTest(arguments=arguments, data=data[:60]):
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
            "\t2 1 0",
            "2,\t\t1,\t\t0",
            "[\n\t\t2,\n\t\t1,\n\t\t0\n]",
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
            "logit\n2\n1\n0",
            "token_id,logit\n0,2\n1,1\n2,0",
            'Logits of my model\n\n"token id";"logit"\n0;2\n1;1\n2;0',
            ",token_id,logit\n0,0,2.0\n1,1,1.0\n2,2,0.0\n",
            "logit,token_id\n2,0\n1,1\n0,2",
            ",0,1,2\n7,2.0,1.0,0.0\n",
            "0: 2.000\n1: 1.000\n2: 0.000\n",
            npy([2, 1, 0], (3,)),
            npy([2, 1, 0], (3,), "=f4"),
            npy([2, 1, 0], (3,), "f4"),
            npy([2, 1, 0], (1, 1, 3), "<f2"),
            npy([2, 1, 0], (1, 3), ">f8", version=2),
            npy([1e9 + 2, 1e9 + 1, 1e9], (3,), "<f8"),
        ]
        for form in forms:
            self.assert_probs("-t 0.5 -p 0.9", form, NUCLEUS)

    def test_many_rows(self):
        forms = [
            "2.5 1.5 0.5\n0.5 1.5 2.5\n",
            '"","V1","V2","V3"\n"1",2,1,0\n"2",0,1,2',
            "   0  1  2\n8  2  1  0\n9  0  1  2",
            "[[2, 1, 0],\n [0, 1, 2]]",
            npy([2, 1, 0, 0, 1, 2], (1, 2, 3)),
            npy([2, 0, 1, 1, 0, 2], (2, 3), fortran=True),
        ]
        for form in forms:
            self.assert_probs("-t 0.5 -p 0.9", form, NUCLEUS, NUCLEUS[::-1])

    def test_ids_are_not_logits(self):
        frame = [[(7 * r + 3 * c) % 11 / 4 + 1.1 for c in range(9)] for r in range(8)]
        series = [[logit] for logit in frame[0]]
        forms = [(frame, h, i) for h in (False, True) for i in (False, True)]
        forms += [(series, h, True) for h in (False, True)]
        forms += [(frame[:2], True, i) for i in (False, True)]
        forms += [(series[:3], True, True)]
        for table, header, index in forms:
            clean = run("filter - -t 1 --json", csv(table))
            for separator in ",;\t":
                with self.subTest(text := csv(table, header, index, separator)):
                    result = run("filter - -t 1 --json", text)
                    self.assertEqual((result.stdout, result.stderr), (clean.stdout, b""))
                    self.assertEqual(result.returncode, 0)

    def test_ids_may_come_last(self):
        text = csv([[i / 2, i] for i in range(8)])
        self.assertEqual(rows("sample -", text), rows("sample -", str([i / 2 for i in range(8)])))

    def test_numbers_as_people_type_them_are_logits(self):
        shapes = {
            "0 1.5 2.5": (1, 3),
            "0 1 2 3 4 5 6 7 8 9": (1, 10),
            "0 -0.693147 -1.386294": (1, 3),
            "[0, 0.123456789]": (1, 2),
            "10\n5\n0": (1, 3),
            "0.5 1 0.5\n0.5 1.5 2.5": (2, 3),
            str([list(range(8)), list(range(8, 16))]): (2, 8),
            str([[i, i, 5] for i in range(8)]): (8, 3),
        }
        for text, shape in shapes.items():
            with self.subTest(text):
                got = rows("filter -", text)
                self.assertEqual((len(got), len(got[0]["probs"])), shape)
                self.assertEqual(run("filter -", text).stderr, b"")

    def test_what_may_be_ids_is_refused_until_a_flag_settles_it(self):
        logits = [9.5 if i == 7 else i * 37 % 101 / 16 - 4.03 for i in range(1000)]
        pairs = [[i, logit] for i, logit in enumerate(logits)]
        whole = [[i, int(logit)] for i, logit in pairs]

        def by_logit(table):
            return sorted(table, key=lambda pair: -pair[1])

        files = [
            ("skip", csv([[logit] for logit in logits], header=True)),
            ("skip", csv([[logit] for _, logit in whole], header=True)),
            ("skip", csv([logits], index=True)),
            ("skip", csv([[5, *logits]])),
            ("skip", csv([[i + 1, logit] for i, logit in pairs])),
            ("skip", csv([list(range(1, 1001)), logits])),
            ("skip", csv([[logit for _, logit in whole]], header=True)),
            ("ids", csv([list(range(1, 1000)), logits[1:]])),
            ("ids", csv(by_logit(pairs))),
            ("ids", csv(by_logit(pairs)[:5])),
            ("ids", csv(by_logit(pairs), index=True)),
            ("ids", csv(by_logit(whole))),
            ("ids", csv([pair[::-1] for pair in by_logit(pairs)])),
            ("ids", csv([[f"{x:e}" for x in pair] for pair in by_logit(pairs)])),
            ("ids", "token_id,logit\n" + csv(by_logit(pairs)[:3])),
            ("ids", str([tuple(pair) for pair in by_logit(pairs)[:5]])),
            ("ids", csv(pairs[:3] + pairs[4:])),
            ("ids", csv(whole)),
            ("ids", csv(whole, header=True)),
            ("ids", csv(pairs, header=True, index=True)),
            ("ids", csv([[i, i, logit] for i, logit in by_logit(pairs)])),
            ("ids", csv([[i, logit, i] for i, logit in by_logit(pairs)])),
            ("ids", "7: 2.5\n2: 1.5"),
            ("logits", csv([[0, *logits[1:]]])),
            ("logits", "0\n" * 7 + "9.5"),
            ("skip", "39,0.12573022,0,0,0,0,0,0,9.5"),
        ]
        for labels, text in files:
            with self.subTest(text[:60]):
                self.assert_refused("sample -", text, f"--labels {labels}")
                self.assertEqual(
                    [r["token"] for r in rows(f"sample - --labels {labels}", text)], [7]
                )

    def test_labels_that_cannot_act_are_refused(self):
        self.assert_probs("-t 1 --labels ids", "3,0.5\n1,0.5", [0, 0.5, 0, 0.5])
        self.assert_refused("sample - --labels skip", "2.5 1.5", "--labels needs")
        self.assert_refused("sample - --labels ids", "0\n2.5\n1.5", "one id for each")
        two_sets = csv([[9 - i, 20 - i, i / 2] for i in range(8)])
        self.assert_refused("sample - --labels ids", two_sets, "so may others")
        self.assert_refused("sample - --labels ids", npy([2, 1, 0], (3,)), "is for text")
        self.assert_refused("sample - --labels ids --raw float16", "ab", "is for text")
        self.assert_refused("filter - -n 2", "2 1 0", "--num")

    def test_a_finite_mask_survives_the_shift(self):
        text = "-30.1 -30.6 -33.1 -34.1 -10000"
        self.assert_probs("-t 1 --top-nsigma 1", text, [0.622459, 0.377541, 0, 0, 0])

    def test_settings_mean_what_they_do_everywhere(self):
        lines = (Path(__file__).parents[1] / "golden/settings.txt").read_text().splitlines()
        for line in (line for line in lines if line and line[0] != "#"):
            words = dict(word.split("=") for word in line.replace("_", "-").split())
            probs, _, refused = (words.pop(name, "") for name in ("probs", "needs", "refused"))
            flags = " ".join(f"--{name} {value}" for name, value in words.items())
            flags = flags.replace("--mirostat-tau", "--mirostat 2 --mirostat-ent")
            if refused:
                self.assert_refused(f"filter - {flags}", "2 1 0", f"--{refused}")
            else:
                self.assert_probs(flags, "2 1 0", json.loads(f"[{probs}]"))
        self.assert_probs("--mirostat 2", "2 1 0", [0.665241, 0.244728, 0.090031])
        self.assert_probs("-l 0-5", "2 1 0", [0, 1, 0])

    def test_raw_floats(self):
        for name, code in (("float16", "e"), ("float32", "f"), ("float64", "d")):
            data = struct.pack(f"6{code}", 2, 1, 0, 0, 1, 2)
            flags = f"-t 0.5 -p 0.9 --raw {name}"
            self.assert_probs(flags, data[: len(data) // 2], NUCLEUS)
            self.assert_probs(f"{flags} --length 3", data, NUCLEUS, NUCLEUS[::-1])
            self.assert_refused(f"filter - {flags} --length 4", data, "rows of 4")
            self.assert_refused(f"filter - {flags}", data[:-1], "bytes each")
            self.assert_refused("filter -", data, "--raw")
        self.assert_refused("filter - --raw float32", npy([2, 1, 0], (3,)), "not raw")

    def test_a_large_logit_that_is_removed_hides_no_gap(self):
        edits = ["-l 0-inf", "-l 0-2e300", "--bad-word 0", "--min-tokens 1 --end-tokens 0"]
        for large in ("1e9", "1e300"):
            for flags in edits[:: 1 if large == "1e9" else 2]:
                self.assert_probs(f"-t 1 {flags}", f"{large} .1 .2", [0, 0.475021, 0.524979])
        self.assertEqual(rows("sample - -l 0-1e9", "1e9 .1 .2")[0]["token"], 2)
        (row,) = rows("sample - -n 4 --no-repeat-ngram 1", "1e9 .1 .2 1e300")
        self.assertEqual(row["tokens"], [3, 0, 2, 1])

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
            ("1\t\t3\t9", "column 4: a number is missing"),
            ("\t3\t9", "column 2: a number is missing"),
            ('2.5\n""\n0.5\n', "line 2, column 1"),
            ("NA\n2\n1", "'NA' is not a number"),
            ("oops 1 0\n2 1 0", "'oops' is not a number"),
            ("log([2, 1])", "'log' is not a number"),
            ("token_id,logit\n1,2.5\n1,1.5", "one column of logits"),
            ("token_id,logit,prob\n0,2.5,0.7\n1,1.5,0.3", "one column of logits"),
            ("logit\nunknown\n2\n1", "title"),
            (",0,1\n2.5,1.5,\n", "header fits neither"),
            ("token_id,logit\n" + "".join(f"{i},\n" for i in (3, 1, 2)), "header fits neither"),
            ("token_id\n0\n1\n2", "--labels logits"),
            ('"","a","b"\n"1",2.5,1.5\n"2",0.5,1.5', "header fits neither"),
            ("token_id\n464\n13", "--labels logits"),
            ('{"model": "m", "logits": [2, 1, 0]}', "['logits'], float))\" FILE"),
            ("1 nan", "token 1 is NaN"),
            ("-inf -inf", "banned"),
            (npy([1, 2], (2,))[:-1], "truncated"),
            (npy([1, 2], (2,))[:20], "truncated"),
            (npy([1], (1,), "<i4"), "<i4"),
            (npy([], (1 << 25,)), "limit"),
            (zipped("arr_0.npy"), "np.load("),
            (zipped("logits/data.pkl"), "torch.load("),
            (zipped("[Content_Types].xml"), "as CSV"),
            (struct.pack("<Q", 2) + b"{}", "st.load_file("),
        ]
        for data, words in files:
            self.assert_refused("sample -", data, words)
        self.assert_refused("sample absent.npy", "", "absent.npy: No such file")

    def test_bad_flags_are_named(self):
        flags = [
            ("-t -1", "--temp"),
            ("-t 0,8", "comma"),
            ("-k x", "--top-k"),
            ("--bogus", "bogus"),
            ("--seed 1.5", "--seed"),
            ("--mirostat-ent 3", "--mirostat 2"),
            ("--raw int8", "float32"),
            ("--length 3", "--raw"),
            ("-n 0", "--num"),
            ("--isa sse", "avx512"),
            ("--typical 2", "--typical"),
            ("--stages top_k,nucleus", "top_p"),
            ("--stages top_k,top_k", "--stages"),
            ("--adaptive-decay 1", "--adaptive-decay"),
            ("-l 3+1", "--logit-bias"),
            ("--prompt a", "token ids"),
            ("extra", "one FILE"),
        ]
        for flag, words in flags:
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
            "-k 1 --frequency-penalty 9 --answer 0 --repeat-last-n 0": "0",
            "-k 1 --dry-multiplier 5 --prompt 3,3,0,3,3 --dry-penalty-last-n 0": "0",
            "--allowed-ids 1,3": "13",
            "-k 3 -p 0.8 --stages top-k,top_p,temperature": "01",
            "-k 3 -p 0.8 --stages top_p;top_k;temperature": "012",
            "-k 1 --repetition-penalty 2.5 --prompt 0": "1",
        }
        for flags, ids in kept.items():
            with self.subTest(flags):
                (row,) = rows(f"filter - -t 1 {flags}", halves)
                self.assertEqual("".join(str(i) for i, p in enumerate(row["probs"]) if p), ids)

    def test_adaptive_p_favours_its_target(self):
        (row,) = rows("filter - -t 1 --adaptive-target 0.24")
        self.assertEqual(row["probs"].index(max(row["probs"])), 1)

    def test_sampling_is_greedy_by_default_and_no_two_seeds_share_a_row(self):
        self.assertEqual(rows("sample -", "1 2 3 0")[0]["token"], 2)
        drawn = [rows(f"sample - -t 1 --seed {s} -n 40", "0 0 0\n" * 4) for s in (0, 1, -2)]
        self.assertEqual(len({tuple(row["tokens"]) for four in drawn for row in four}), 12)
        same = rows(f"sample - -t 1 --seed {2**64 - 2} -n 40 --isa scalar", "0 0 0\n" * 4)
        self.assertEqual(drawn[2], same)

    def test_a_seed_of_minus_one_is_fresh(self):
        first, second = (rows("sample - -t 1 --seed -1 -n 64", "0 0") for _ in range(2))
        self.assertNotEqual(first, second)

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
