"""command_scenarios.py SCALE COMMAND ROWS_FOLDER: prints what the command answers."""

import hashlib
import io
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
from inputs import bans_across_prompt, bans_by_edit, invent_params, invent_rows, likely_ids

# Every spelling of each flag that is not its parameter's name with hyphens.
SPELLINGS = {
    "temperature": ["-t", "--temp", "--temperature"],
    "top_k": ["-k", "--top-k"],
    "top_p": ["-p", "--top-p"],
    "seed": ["-s", "--seed"],
    "bias": ["-l", "--logit-bias"],
    "repetition_penalty": ["--repetition-penalty", "--repeat-penalty"],
    "penalty_window": ["--repeat-last-n"],
    "dry_window": ["--dry-penalty-last-n"],
    "dry_breakers": ["--dry-breaker"],
    "bad_words": ["--bad-word"],
    "top_n_sigma": ["--top-nsigma", "--top-n-sigma"],
    "typical_p": ["--typical", "--typical-p"],
    "dynatemp_exponent": ["--dynatemp-exp"],
    "mirostat_tau": ["--mirostat-ent"],
    "mirostat_eta": ["--mirostat-lr"],
    "num": ["-n", "--num"],
    "prompt": ["--prompt", "--prompt-ids"],
    "answer": ["--answer", "--answer-ids"],
}
FIXED = [
    ("sample - -t 1 -n 9 --mirostat 2", "2 1 0 -1 -2 -3 -9"),
    ("sample - -t 1 --mirostat 1", "2 1 0"),
    ("sample - -n 0", "2 1 0"),
    ("sample - --isa scalar", "1 2 3 4 5"),
    ("sample - --isa none", "2 1 0"),
    ("sample - --no-such-flag", "2 1 0"),
    ("sample - -l 9+1", "2 1 0"),
    ("sample", ""),
    ("sample no-such-file", ""),
    ("sample -", ""),
    ("sample -", "1,5"),
    ("sample -", "1 2 3\n4 5"),
    ("filter - -t 1", "1000.00001 1000.00002 -inf # a comment"),
    ("filter - -t 1", "tensor([[ 2.5000, -1.0000],\n  [ 0.2500,  1.0000]])"),
    ("filter - -t 1", "0.5\n1.5\n-2\n"),
]
FRACTIONS = [n * 0.37 - 1.1 for n in range(9)]
NATIVE_NPY = b"\x93NUMPY\1\0\x36\0{'descr':'=f4','fortran_order':False,'shape':(2,)}   \n"
CORRECTED = [
    ("narrowing", "sample - -l 0-inf", b"1e9 .1 .2"),
    ("ids-in-files", "sample -", f"0,1,2,3,4,5,6,7,8\n{','.join(map(str, FRACTIONS))}".encode()),
    ("ids-in-files", "sample -", b"token_id,logit\n0,0.5\n1,2.5\n"),
    ("empty-cells", "sample -", b"1\t\t3\t9"),
    ("more-inputs", "sample -", b"0: 1.234\n1: 2.5\n"),
    ("more-inputs", "sample -", NATIVE_NPY + bytes(8)),
    ("more-inputs", "sample - --seed -1", b"2 1 0"),
]


def ids(tokens):
    return ",".join(map(str, tokens))


def flags_of(rng, params):
    flags = ["--mirostat", "2"] if "mirostat_tau" in params and rng.random() < 0.9 else []
    for name, value in params.items():
        if name == "bias":
            texts = [f"{token}{amount:+}" for token, amount in value.items()]
        elif name in ("bad_words", "dry_breakers"):
            texts = map(ids, value)
        else:
            texts = [ids(value) if isinstance(value, list) else str(value)]
        for text in texts:
            flag = rng.choice(SPELLINGS.get(name, ["--" + name.replace("_", "-")]))
            flags += [f"{flag}={text}"] if flag[1] == "-" and rng.random() < 0.3 else [flag, text]
    return flags


def saved(rng, rows):
    kind = rng.choice(["<f2", "<f4", ">f4", "<f8", " ", ", ", ";", "\t", "list", "utf-16"])
    if "f" in kind[1:2]:
        file = io.BytesIO()
        np.save(file, rows.astype(kind, order=rng.choice("CF")))
        return file.getvalue()
    if kind in ("list", "utf-16"):
        return str(rows.tolist()).encode("utf-16" if kind == "utf-16" else "ascii")
    return "\n".join(kind.join(map(str, row)) for row in rows.tolist()).encode()


def say(command, arguments, content=b""):
    """Messages may be reworded, so of standard error only its presence on failure counts."""
    done = subprocess.run([command, *arguments], input=content, capture_output=True, check=False)
    print(f"run status={done.returncode} explained={done.returncode == 0 or bool(done.stderr)}")
    for line in done.stdout.decode().splitlines():
        print("out", repr(line[:200]), hashlib.sha256(line.encode()).hexdigest()[:8])


def play(rng, command, real_rows):
    params = invent_params(rng)
    extras = {
        "num": rng.choice([3, 20]),
        "show": rng.choice([0, 2, 50]),
        "prompt": likely_ids(rng, 12),
        "answer": likely_ids(rng, 5),
    }
    params |= {name: value for name, value in extras.items() if rng.random() < 0.6}
    rows = invent_rows(rng, rng.choice([1, 1, 3]), rng.choice([5, 40, 300]))
    inexact = rng.random() < 0.2
    content = saved(rng, rows * 1.0000001 + 1000 if inexact else rows)
    file = str(rng.choice(real_rows)) if rng.random() < 0.05 else "-"
    arguments = [rng.choice(["sample", "sample", "filter"]), file, *flags_of(rng, params)]
    arguments += rng.choice([[], ["--json"]])
    print("given", *arguments)
    if bans_across_prompt(params) and "answer" not in params:
        print("may vllm-bad-words")
    if inexact and bans_by_edit(params):
        print("may narrowing")
    say(command, arguments, content)


def main(scale, command, rows_folder):
    print("scenario info")
    info = json.loads(subprocess.check_output([command, "info", "--json"]))
    print("info", info["isa"], info["supported"], info["sleef"], type(info["version"]))
    for flag in ("-h", "--help", "--version", "info"):
        print(flag, len(subprocess.check_output([command, flag])) > 0)
    for number, (arguments, text) in enumerate(FIXED):
        print(f"scenario fixed-{number}\ngiven {arguments} < {text!r}")
        say(command, arguments.split(), text.encode())
    for number, (correction, arguments, content) in enumerate(CORRECTED):
        print(f"scenario corrected-{number}\ngiven {arguments} < {content!r}\nmay {correction}")
        say(command, arguments.split(), content)
    real_rows = sorted(Path(rows_folder).glob("*.npy"))
    for number in range(int(600 * float(scale))):
        print(f"scenario command-{number}")
        play(random.Random(number), command, real_rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
