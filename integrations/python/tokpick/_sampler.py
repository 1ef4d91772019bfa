"""A sequence's parameters and history, and batches of sequences."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, Self, Unpack

from numpy.typing import NDArray

from tokpick import _native
from tokpick._arrays import Floats, Ids, Logits, Mask, mask_words, rows_and_shift, unshift
from tokpick._params import Error, Params
from tokpick._steps import Logprobs, Shortlist


class Sampler:
    """Samples one sequence. One thread may use it at a time."""

    def __init__(self, vocab: int, max_history: int = 1 << 20, **params: Unpack[Params]) -> None:
        self._native = _native.Sampler(params, vocab, max_history)
        self._params = copy.deepcopy(params)

    def _may_shift(self) -> bool:
        """The repetition penalty depends on a logit's sign and size."""
        return self._params.get("repetition_penalty", 1) == 1

    def _rows(self, logits: Logits) -> NDArray[Any]:
        return rows_and_shift(logits, self._may_shift())[0]

    @property
    def position(self) -> int:
        """The number of tokens in the answer."""
        return self._native.position()

    def update(self, **params: Unpack[Params]) -> None:
        """Changes the given parameters, and keeps the others and the history."""
        merged = self._params | copy.deepcopy(params)
        self._native.set_params(merged)
        self._params = merged

    def clone(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _native=self._native.clone())
        return twin

    __copy__ = clone

    def prompt(self, ids: Sequence[int]) -> None:
        self._native.prompt(list(ids))

    def accept(self, token: int) -> None:
        self._native.accept(token)

    def rewind(self, count: int) -> None:
        self._native.rewind(count)

    def reset(self) -> None:
        self._native.reset()

    def sample(self, logits: Logits, *, mask: Mask = None) -> int:
        """Draws a token, and does not accept it."""
        return int(_native.sample(self._rows(logits), mask_words(mask), self._native, 0))

    def filter(self, logits: Logits, *, mask: Mask = None) -> Floats:
        return _native.filter(self._rows(logits), mask_words(mask), self._native)

    def shortlist(self, logits: Logits, n: int, *, mask: Mask = None) -> Shortlist:
        row, shift = rows_and_shift(logits, self._may_shift())
        ids, best, probs = _native.shortlist(row, mask_words(mask), self._native, n)
        return Shortlist(ids, unshift(best, shift), probs)

    def logprobs(
        self, logits: Logits, token: int, top_n: int = 0, *, mask: Mask = None
    ) -> Logprobs:
        row = self._rows(logits)
        return Logprobs(*_native.logprobs(row, mask_words(mask), self._native, token, top_n))

    def verify(
        self,
        logits: Logits,
        draft: Sequence[int],
        acceptance: Literal["match", "ratio"] = "match",
        draft_probs: Any = None,
        *,
        mask: Mask = None,
    ) -> list[int]:
        """Checks a draft against len(draft) + 1 rows. Accepts and returns the tokens that pass,
        and one more. For "ratio", `draft_probs` is what each was drawn from; None if greedy."""
        if acceptance not in ("match", "ratio"):
            raise Error("acceptance must be 'match' or 'ratio'")
        rows, by_ratio = self._rows(logits), acceptance == "ratio"
        return self._native.verify(rows, mask_words(mask), list(draft), by_ratio, draft_probs)


def sample_batch(
    logits: Logits,
    settings: Sequence[Params] | Sequence[Sampler],
    *,
    positions: Sequence[int] | None = None,
    mask: Mask = None,
) -> tuple[Ids, list[Error | None]]:
    """Samples each row with its own parameters or sampler. A bad row gets the token -1 and its
    error, and spoils no other."""
    natives = [each._native if isinstance(each, Sampler) else each for each in settings]
    may_shift = all(each._may_shift() for each in settings if isinstance(each, Sampler))
    rows, _ = rows_and_shift(logits, may_shift)
    tokens, outcomes = _native.sample_batch(rows, mask_words(mask), natives, positions)
    return tokens, [Error(cause, status) if status else None for cause, status in outcomes]
