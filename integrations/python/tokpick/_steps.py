"""One step with no history. No seed means fresh noise, and each row of a matrix has its own."""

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
    by_row,
    flat,
    rows_of,
    shaped_as,
)
from tokpick._keywords import Params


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
def sample(logits: Row, *, position: int | None = None, mask: Mask = None,
           grammar: Grammars = None, **params: Unpack[Params]) -> int: ...
@overload
def sample(logits: Matrix, *, position: PerRow = None, mask: Mask = None, grammar: Grammars = None,
           **params: Unpack[Params]) -> Ids: ...
@overload
def sample(logits: object, *, position: PerRow = None, mask: Mask = None, grammar: Grammars = None,
           **params: Unpack[Params]) -> int | Ids: ...
# fmt: on
def sample(
    logits: Logits,
    *,
    position: PerRow = None,
    mask: Mask = None,
    grammar: Grammars = None,
    **params: Unpack[Params],
) -> int | Ids:
    """Draws a token: an int for one row, and an int32 array for several.

    With a seed, the noise depends only on it and on `position`, the number of tokens generated so
    far, which must then be given. `default_rng` needs no position.
    """
    if position is not None and not isinstance(position, int):
        position = flat(logits, position, "position")
    return by_row(logits, _native.sample(rows_of(logits, mask, grammar), params, position, None))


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
    """Log-probabilities of `token` and of the best `top_n`, after the constraints, the logits
    processors and the filters. The temperature defaults to 1, so with none of those they are raw.
    """
    params.setdefault("temperature", 1)
    return Logprobs(*_native.logprobs(rows_of(logits, mask, grammar), params, token, top_n))


def check_params(vocab: int, **params: Unpack[Params]) -> None:
    """Raises what a `Sampler` would raise for these parameters, without any logits."""
    _native.check_params(params, vocab)
