"""Noise that is new at every call."""

from collections.abc import Mapping
from typing import Unpack, overload

import numpy as np
from numpy.typing import NDArray

from tokpick import _native
from tokpick._arrays import Grammars, Ids, Logits, Mask, Matrix, Row, by_row, rows_of
from tokpick._keywords import Params
from tokpick._sampler import MAX_HISTORY, Sampler, is_seed


def _refuse_seed(params: Mapping[str, object]) -> None:
    if "seed" in params:
        raise TypeError("a generator makes the seeds; give yours to default_rng")


class Generator:
    """Gives every row that it samples, and every sampler that it makes, noise of its own.

    The n-th of them gets tokpick_stream_seed(seed, n). Threads may share a generator.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._streams = _native.Streams(seed, 0)
        self._is_seeded = is_seed(seed)

    def __getstate__(self) -> tuple[int, ...]:
        return *self._streams.state(), self._is_seeded

    def __setstate__(self, state: tuple[int, ...]) -> None:
        self._streams = _native.Streams(*state[:2])
        self._is_seeded = all(state[2:])  # which the first format did not record

    def seeds(self, count: int) -> NDArray[np.uint64]:
        """The next `count` seeds, such as for the rows of `step_batch`."""
        return self._streams.take(count)

    def sampler(
        self, vocab: int, max_history: int = MAX_HISTORY, **params: Unpack[Params]
    ) -> Sampler:
        _refuse_seed(params)
        params["seed"] = int(self.seeds(1)[0])
        sampler = Sampler(vocab, max_history, **params)
        sampler._is_seeded = self._is_seeded
        return sampler

    # fmt: off
    @overload
    def sample(self, logits: Row, *, mask: Mask = None, grammar: Grammars = None,
               **params: Unpack[Params]) -> int: ...
    @overload
    def sample(self, logits: Matrix, *, mask: Mask = None, grammar: Grammars = None,
               **params: Unpack[Params]) -> Ids: ...
    @overload
    def sample(self, logits: object, *, mask: Mask = None, grammar: Grammars = None,
               **params: Unpack[Params]) -> int | Ids: ...
    # fmt: on
    def sample(
        self,
        logits: Logits,
        *,
        mask: Mask = None,
        grammar: Grammars = None,
        **params: Unpack[Params],
    ) -> int | Ids:
        """Draws a token: an int for one row, and an int32 array for several."""
        _refuse_seed(params)
        rows = rows_of(logits, mask, grammar)
        seeds = self.seeds(len(rows[0]) if rows[0].ndim == 2 else 1)
        return by_row(logits, _native.sample(rows, params, None, seeds))


def default_rng(seed: int | Generator | None = None) -> Generator:
    """As in numpy: a generator from a seed, from fresh entropy for None, or the one given."""
    return seed if isinstance(seed, Generator) else Generator(seed)
