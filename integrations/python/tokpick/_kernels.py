"""The kernels, one at a time. All but top_p and min_p also take a matrix."""

from collections.abc import Iterable
from typing import overload

import numpy as np
from numpy.typing import NDArray

from tokpick import _native
from tokpick._arrays import (
    Doubles,
    Floats,
    Ids,
    Logits,
    Mask,
    Row,
    by_row,
    is_one_row,
    rows_of,
    shaped_as,
)


@overload
def argmax(logits: Row, *, mask: Mask = None) -> int: ...
@overload
def argmax(logits: object, *, mask: Mask = None) -> int | Ids: ...
def argmax(logits: Logits, *, mask: Mask = None) -> int | Ids:
    """The best token, or that of each of several rows. Ties go to the lower id."""
    rows = rows_of(logits, mask)
    best = _native.top_k(rows, 1)[0][:, 0]
    return int(best[0]) if is_one_row(logits, rows) else by_row(logits, best)


def softmax(
    logits: Logits, temperature: float = 1.0, *, mask: Mask = None, precise: bool = False
) -> Floats:
    """softmax(logits / temperature). `precise` needs a build with SLEEF."""
    return shaped_as(logits, _native.softmax(rows_of(logits, mask), temperature, False, precise))


def log_softmax(
    logits: Logits, temperature: float = 1.0, *, mask: Mask = None, precise: bool = False
) -> Floats:
    return shaped_as(logits, _native.softmax(rows_of(logits, mask), temperature, True, precise))


@overload
def logsumexp(logits: Row, *, mask: Mask = None) -> float: ...
@overload
def logsumexp(logits: object, *, mask: Mask = None) -> float | Doubles: ...
def logsumexp(logits: Logits, *, mask: Mask = None) -> float | Doubles:
    """ln(sum(exp(logits))), or that of each of several rows."""
    rows = rows_of(logits, mask)
    results = _native.logsumexp(rows)
    return float(results[0]) if is_one_row(logits, rows) else by_row(logits, results)


def top_k(logits: Logits, k: int, *, mask: Mask = None) -> tuple[Ids, Doubles]:
    """The ids and logits of the k best, ranked; fewer if fewer are eligible.

    Several rows give two matrices, which are padded with -1 and -inf.
    """
    rows = rows_of(logits, mask)
    ids, best = _native.top_k(rows, k)
    if not is_one_row(logits, rows):
        return by_row(logits, ids), by_row(logits, best)
    count = np.count_nonzero(ids >= 0)
    return ids[0, :count], best[0, :count]


def top_p(logits: Logits, temperature: float, top_p: float, *, mask: Mask = None) -> Ids:
    """The ids that top-p alone keeps, ascending."""
    return _native.kept_ids(rows_of(logits, mask), temperature, top_p, False)


def min_p(logits: Logits, temperature: float, min_p: float, *, mask: Mask = None) -> Ids:
    """The ids that min-p alone keeps, ascending."""
    return _native.kept_ids(rows_of(logits, mask), temperature, min_p, True)


def top_p_filter(logits: Logits, temperature: float, top_p: float) -> Doubles:
    """The distribution after temperature and top-p, in token order, with 0 for dropped tokens."""
    fields = {"temperature": temperature, "top_p": top_p}
    probs = shaped_as(logits, _native.filter(rows_of(logits), fields)).astype(np.float64)
    probs /= probs.sum(axis=-1, keepdims=True)
    return probs


def mask_allow(ids: Iterable[int], vocab: int) -> NDArray[np.uint32]:
    """The mask that allows exactly `ids`."""
    return _native.mask_allow(ids, vocab)


def isa() -> str:
    """The instruction set in use."""
    return _native.isa()


def supported_isas() -> list[str]:
    return _native.supported_isas()


def use_isa(name: str) -> None:
    """Forces one of `supported_isas()` on every thread; "auto" takes the fastest."""
    _native.use_isa(name)
