"""One step with no history. No seed means 0, and in a matrix of logits row r gets seed + r."""

from typing import NamedTuple, Unpack, overload

from tokpick import _native
from tokpick._arrays import (
    Doubles,
    Floats,
    Grammar,
    Grammars,
    Ids,
    Logits,
    Mask,
    Matrix,
    PerRow,
    Row,
    rows_of,
    shaped_as,
)
from tokpick._keywords import Params

# These say how to sample, and by themselves ask for no edit or filter.
_NO_PROCESSING = {"seed", "order", "endless"}


class Shortlist(NamedTuple):
    ids: Ids
    logits: Doubles
    probs: Floats


class Logprobs(NamedTuple):
    logprob: float
    top_ids: Ids
    top_logprobs: Floats


# fmt: off
@overload
def sample(logits: Row, *, position: int = 0, mask: Mask = None, grammar: Grammars = None,
           **params: Unpack[Params]) -> int: ...
@overload
def sample(logits: Matrix, *, position: PerRow = 0, mask: Mask = None, grammar: Grammars = None,
           **params: Unpack[Params]) -> Ids: ...
@overload
def sample(logits: object, *, position: PerRow = 0, mask: Mask = None, grammar: Grammars = None,
           **params: Unpack[Params]) -> int | Ids: ...
# fmt: on
def sample(
    logits: Logits,
    *,
    position: PerRow = 0,
    mask: Mask = None,
    grammar: Grammars = None,
    **params: Unpack[Params],
) -> int | Ids:
    """Draws a token: an int for one row, and an int32 array for a matrix.

    The noise depends only on the seed, 0 if none is given, and on `position`, the number of tokens
    generated so far. A loop must therefore advance `position`, or use `default_rng`.
    """
    return _native.sample(rows_of(logits, mask, grammar), params, position, None)


def filter(
    logits: Logits, *, mask: Mask = None, grammar: Grammars = None, **params: Unpack[Params]
) -> Floats:
    """The distribution that `sample` draws from, in the shape of `logits`."""
    return shaped_as(logits, _native.filter(rows_of(logits, mask, grammar), params))


def shortlist(
    logits: Logits,
    n: int,
    *,
    mask: Mask = None,
    grammar: Grammar | None = None,
    **params: Unpack[Params],
) -> Shortlist:
    """The best `n` tokens of that distribution, ranked."""
    return Shortlist(*_native.shortlist(rows_of(logits, mask, grammar), params, n))


def logprobs(
    logits: Logits,
    token: int,
    top_n: int = 0,
    *,
    mask: Mask = None,
    grammar: Grammar | None = None,
    **params: Unpack[Params],
) -> Logprobs:
    """Log-probabilities of `token` and of the best `top_n`, in the distribution that `sample` draws
    from. With no edit or filter they are raw: of the row behind its mask, without the grammar."""
    if params.keys() - _NO_PROCESSING:
        return Logprobs(*_native.logprobs(rows_of(logits, mask, grammar), params, token, top_n))
    if params:
        check_params(1, **params)
    return Logprobs(*_native.logprobs(rows_of(logits, mask), None, token, top_n))


def check_params(vocab: int, **params: Unpack[Params]) -> None:
    """Raises what `sample` would raise for these parameters, without any logits."""
    _native.check_params(params, vocab)
