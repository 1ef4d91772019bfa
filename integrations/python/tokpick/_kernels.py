"""The kernels, one at a time. Those that return a whole row also take a matrix."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokpick import _native
from tokpick._arrays import Floats, Ids, Logits, Mask, mask_words, rows_and_shift, unshift


def argmax(logits: Logits, *, mask: Mask = None) -> int:
    """The best token; ties go to the lower id."""
    return int(top_k(logits, 1, mask=mask)[0][0])


def softmax(
    logits: Logits, temperature: float = 1.0, *, mask: Mask = None, precise: bool = False
) -> Floats:
    """softmax(logits / temperature). `precise` needs a build with SLEEF."""
    rows, _ = rows_and_shift(logits)
    return _native.softmax(rows, mask_words(mask), temperature, False, precise)


def log_softmax(
    logits: Logits, temperature: float = 1.0, *, mask: Mask = None, precise: bool = False
) -> Floats:
    rows, _ = rows_and_shift(logits)
    return _native.softmax(rows, mask_words(mask), temperature, True, precise)


def logsumexp(logits: Logits, *, mask: Mask = None) -> float:
    row, shift = rows_and_shift(logits)
    return _native.logsumexp(row, mask_words(mask)) + float(np.sum(shift))


def top_k(logits: Logits, k: int, *, mask: Mask = None) -> tuple[Ids, NDArray[np.float64]]:
    """The ids and logits of the k best, ranked; fewer if fewer are eligible."""
    row, shift = rows_and_shift(logits)
    ids, best = _native.top_k(row, mask_words(mask), k)
    return ids, unshift(best, shift)


def top_p(logits: Logits, temperature: float, top_p: float, *, mask: Mask = None) -> Ids:
    """The ids that top-p alone keeps, ascending."""
    return _native.top_p(rows_and_shift(logits)[0], mask_words(mask), temperature, top_p)


def min_p(logits: Logits, temperature: float, min_p: float, *, mask: Mask = None) -> Ids:
    """The ids that min-p alone keeps, ascending."""
    return _native.min_p(rows_and_shift(logits)[0], mask_words(mask), temperature, min_p)


def top_p_filter(logits: Logits, temperature: float, top_p: float) -> NDArray[np.float64]:
    """The distribution after temperature and top-p, in token order, with 0 for dropped tokens."""
    fields = {"temperature": temperature, "top_p": top_p}
    probs = _native.filter(rows_and_shift(logits)[0], None, fields).astype(np.float64)
    probs /= probs.sum(axis=-1, keepdims=True)
    return probs


def mask_allow(ids: Sequence[int], vocab: int) -> NDArray[np.uint32]:
    """The mask that allows exactly `ids`."""
    return _native.mask_allow(list(ids), vocab)


def isa() -> str:
    """The instruction set in use."""
    return _native.isa()


def supported_isas() -> list[str]:
    return _native.supported_isas()


def use_isa(name: str) -> None:
    """Forces "scalar", "avx2", "avx512" or "neon" on every thread; "auto" takes the fastest."""
    _native.use_isa(name)
