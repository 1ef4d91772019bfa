"""Tables as pandas and NumPy write them, in many shapes and slices. The command must read each
rightly or refuse it, and the advice of a refusal must work.

Run with pytest. TOKPICK_COMMAND names the command, unless it is in build/.
"""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

COMMAND = os.environ.get("TOKPICK_COMMAND", Path(__file__).parents[2] / "build/tools/tokpick")
ROUNDS = 30


def read(text, *flags):
    """Each row's probabilities, or the refusal."""
    command = [COMMAND, "filter", "-", "-t", "1", "--json", *flags]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode in (0, 1), result
    if result.returncode:
        return result.stderr
    return np.array([json.loads(line)["probs"] for line in result.stdout.splitlines()])


def check(text, logits, labels, may_refuse=True):
    """`labels` is what the writer of the text would answer, if asked."""
    got = read(text)
    if isinstance(got, str):
        assert may_refuse and "[ ]" not in got, (text, got)
        flags = re.findall(r"--labels (\w+)", got)
        advised = {each: read(text, "--labels", each) for each in flags}
        assert not any(isinstance(each, str) for each in advised.values()), (text, got, advised)
        assert labels in advised, (text, got)
        got = advised[labels]
    weights = np.exp(np.atleast_2d(logits).astype(float))
    expected = weights / weights.sum(axis=1, keepdims=True)
    assert got.shape == expected.shape and np.allclose(got, expected, atol=1e-5), text


def savetxt(array, **options):
    text = io.StringIO()
    np.savetxt(text, array, **options)
    return text.getvalue()


def frame_of(rng):
    columns = rng.choice([2, 3, 5, 8, 33, 60])
    frame = pd.DataFrame(rng.normal(2, 3, (40, columns)))
    count = rng.choice([1, 2, 3, 7, 8, 20])
    slices = [
        frame.head(count),
        frame.tail(count),
        frame[1 : count + 1],
        frame[: 2 * count : 2],
        frame[::-1].tail(count),
        frame.sample(count, random_state=rng),
    ]
    return slices[rng.integers(len(slices))]


def r_table(frame, separator=",", corner='"",', index=True):
    names = separator.join(f'"V{c + 1}"' for c in frame)
    lines = [
        [f'"{r + 1}"'] * index + list(map(str, row)) for r, row in enumerate(frame.values.tolist())
    ]
    return corner + names + "".join("\n" + separator.join(line) for line in lines)


READ_AS_THEY_ARE = {
    "csv": lambda frame: frame.to_csv(),
    "tsv": lambda frame: frame.to_csv(sep="\t"),
    "named index": lambda frame: frame.rename_axis("step").to_csv(),
    "no corner": lambda frame: frame.to_csv(index_label=False),
    "neither": lambda frame: frame.to_csv(header=False, index=False),
    "printed": lambda frame: frame.to_string(),
    "savetxt": savetxt,
    "list": lambda frame: str(frame.values.tolist()),
    "R's write.csv": r_table,
    "R's write.table": lambda frame: r_table(frame, " ", ""),
    "R's row.names=FALSE": lambda frame: r_table(frame, corner="", index=False),
}
WITH_AN_EDGE = {
    "no header": lambda frame: frame.to_csv(header=False),
    "no index": lambda frame: frame.to_csv(index=False),
    "printed with no header": lambda frame: frame.to_string(header=False, float_format="%.9f"),
    "printed with no index": lambda frame: frame.to_string(index=False),
    "index first": lambda frame: savetxt(np.c_[frame.index, frame]),
    "index last": lambda frame: savetxt(np.c_[frame, frame.index], fmt="%.9g", delimiter=","),
}


@pytest.mark.parametrize("writer", [*READ_AS_THEY_ARE, *WITH_AN_EDGE])
def test_rows_of_logits(writer):
    rng = np.random.default_rng(1)
    for _ in range(ROUNDS):
        frame = frame_of(rng)
        text = (READ_AS_THEY_ARE | WITH_AN_EDGE)[writer](frame)
        check(text, frame.values, "skip", may_refuse=writer in WITH_AN_EDGE)


PAIRS = {
    "savetxt": lambda top: savetxt(np.c_[top.index, top]),
    "savetxt with %g": lambda top: savetxt(np.c_[top.index, top], fmt="%g"),
    "ids last": lambda top: savetxt(np.c_[top, top.index]),
    "ids above": lambda top: savetxt([top.index, top]),
    "printed array": lambda top: repr(np.c_[top.index, top]),
    "tuples": lambda top: str(list(top.items())),
    "series": lambda top: top.to_csv(),
    "series with no header": lambda top: top.to_csv(header=False),
    "printed series": lambda top: top.to_string(),
    "named": lambda top: top.rename_axis("token").rename("logit").to_csv(),
    "reset index": lambda top: top.rename("logit").reset_index().to_csv(),
    "R's data frame": lambda top: pd.DataFrame(
        top.items(), range(1, len(top) + 1), ["id", "x"]
    ).to_csv(),
    "unnamed frame": lambda top: pd.DataFrame(np.c_[top.index, top]).to_csv(),
    "frame with no index": lambda top: pd.DataFrame(top.items()).to_csv(index=False),
    "frame with no header": lambda top: pd.DataFrame(top.items()).to_csv(header=False),
    "frame of two lines": lambda top: pd.DataFrame([top.index, top.values]).to_csv(),
}


@pytest.mark.parametrize("writer", PAIRS)
def test_ids_beside_their_logits(writer):
    rng = np.random.default_rng(2)
    for _ in range(ROUNDS):
        row = pd.Series(rng.normal(2, 3, 200))
        count = rng.choice([2, 3, 5, 8, 40])
        top = [row.nlargest(count), row.head(count), row.tail(count)][rng.integers(3)]
        logits = top.reindex(range(top.index.max() + 1), fill_value=-np.inf)
        check(PAIRS[writer](top), logits, "ids")


@pytest.mark.parametrize("step", [1, 1 / 8])
def test_logits_that_are_whole_by_chance_are_never_lost(step):
    """As those of a bfloat16 model often are."""
    rng = np.random.default_rng(3)
    for _ in range(ROUNDS):
        frame = (frame_of(rng) / step).round() * step
        check(frame.to_csv(), frame.values, "logits")
        check(savetxt(frame), frame.values, "logits")


def test_a_row_as_a_series_under_its_name():
    rng = np.random.default_rng(4)
    for _ in range(ROUNDS):
        row = frame_of(rng).iloc[0]
        check(row.to_csv(index=False), row, "skip")
        check(row.rename("logit").to_csv(), row, "skip", may_refuse=False)


def test_a_slice_of_the_columns_is_not_advised_into_one_row():
    rng = np.random.default_rng(5)
    for _ in range(ROUNDS):
        frame = frame_of(rng).iloc[:, 1:]
        assert "[ ]" not in read(frame.to_string())
        assert "is missing" in read(frame.to_csv())


ROW = np.float32([2.5, 1.5, 0.5])
CONTAINERS = {
    "npz": lambda path: np.savez(path, logits=ROW),
    "pt": lambda path: torch.save(torch.tensor(ROW).bfloat16().requires_grad_(), path),
    "safetensors": lambda path: safetensors.torch.save_file({"x": torch.tensor(ROW)}, path),
    "json": lambda path: path.write_text(json.dumps({"model": "m", "logits": ROW.tolist()})),
}


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_the_line_that_converts_a_file_works(suffix, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    CONTAINERS[suffix](path := tmp_path / f"logits.{suffix}")
    _, *arguments, _ = shlex.split(run(COMMAND, "filter", path).stderr.split("with: ")[1])
    run(sys.executable, *arguments, path).check_returncode()
    probs = json.loads(run(COMMAND, "filter", "rows.npy", "-t", "1", "--json").stdout)["probs"]
    assert probs == pytest.approx([0.665241, 0.244728, 0.090031], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "advice", "mended"),
    [
        ("2.5 1.5\n0.5", "put [ ] around them", "[2.5 1.5\n0.5]"),
        ("My logits\n2.5 1.5 0.5", "begin it with '# '", "# My logits\n2.5 1.5 0.5"),
        ("2,5 1,5 0,5", "write a decimal comma as a point", "2.5 1.5 0.5"),
    ],
)
def test_advice_to_edit_the_text_works(text, advice, mended):
    assert advice in read(text)
    check(mended, ROW, None, may_refuse=False)
