"""One step with no history. In a matrix of logits, row r gets seed + r."""

from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from tokpick import _native
from tokpick._arrays import Floats, Ids, Logits, Mask, mask_words, rows_and_shift, unshift
from tokpick._params import Params


class Shortlist(NamedTuple):
    ids: Ids
    logits: NDArray[np.float64]
    probs: Floats


class Logprobs(NamedTuple):
    logprob: float
    top_ids: Ids
    top_logprobs: Floats


def sample(
    logits: Logits, *, position: int = 0, mask: Mask = None, **params: Unpack[Params]
) -> Any:
    """Draws a token: an int for one row, and an int32 array for a matrix.

    `position` is the number of tokens generated so far; with the seed, it decides the noise.
    """
    return _native.sample(rows_and_shift(logits)[0], mask_words(mask), params, position)


def filter(logits: Logits, *, mask: Mask = None, **params: Unpack[Params]) -> Floats:
    """The distribution that `sample` draws from, in the shape of `logits`."""
    return _native.filter(rows_and_shift(logits)[0], mask_words(mask), params)


def shortlist(logits: Logits, n: int, *, mask: Mask = None, **params: Unpack[Params]) -> Shortlist:
    """The best `n` tokens of that distribution, ranked."""
    row, shift = rows_and_shift(logits)
    ids, best, probs = _native.shortlist(row, mask_words(mask), params, n)
    return Shortlist(ids, unshift(best, shift), probs)


def logprobs(
    logits: Logits, token: int, top_n: int = 0, *, mask: Mask = None, **params: Unpack[Params]
) -> Logprobs:
    """Log-probabilities of `token` and of the best `top_n`: raw, unless parameters are given."""
    row, _ = rows_and_shift(logits)
    return Logprobs(*_native.logprobs(row, mask_words(mask), params or None, token, top_n))


def check_params(vocab: int, **params: Unpack[Params]) -> None:
    """Raises what `sample` would raise for these parameters, without any logits."""
    _native.check_params(params, vocab)
