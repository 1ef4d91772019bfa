"""A sequence's parameters and history."""

from collections.abc import Iterable
from typing import Any, Literal, Self, Unpack

from tokpick import _native
from tokpick._arrays import Floats, Grammar, Logits, Mask, probabilities, rows_of, shaped_as
from tokpick._keywords import Params
from tokpick._stateful import Stateful
from tokpick._steps import Logprobs, Shortlist

MAX_HISTORY = 1 << 20


class Sampler(Stateful):
    """Samples one sequence. One thread may use it at a time.

    No seed means 0. Pass `seed=None`, or make it with `default_rng().sampler`, for new noise.
    """

    _native_type = _native.Sampler
    _native: _native.Sampler

    def __init__(
        self, vocab: int, max_history: int = MAX_HISTORY, **params: Unpack[Params]
    ) -> None:
        self._native = _native.Sampler(params, vocab, max_history)

    @property
    def position(self) -> int:
        """The number of tokens in the answer."""
        return self._native.position()

    def update(self, **params: Unpack[Params]) -> None:
        """Changes the given parameters, and keeps the others and the history."""
        self._native.update(params)

    def clone(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _native=self._native.clone())
        return twin

    __copy__ = clone

    def copy_from(self, other: "Sampler") -> None:
        """Makes this a clone of `other`, in the memory that it has if that suffices."""
        self._native.copy_from(other._native)

    def save(self) -> bytes:
        """The whole sampler, as bytes that open on any CPU and in any later release."""
        return self._native.save()

    @classmethod
    def restore(cls, data: bytes | bytearray | memoryview) -> Self:
        """Opens what `save` wrote. Bytes that are damaged, or from a newer format, are refused."""
        sampler = object.__new__(cls)
        sampler._native = _native.Sampler.restore(bytes(memoryview(data)))
        return sampler

    def prompt(self, ids: Iterable[int]) -> None:
        """Appends to the prompt, which must come before the answer."""
        self._native.prompt(ids)

    def accept(self, token: int | Iterable[int]) -> None:
        """Appends a token to the answer, or several."""
        self._native.accept(token)

    def rewind(self, count: int) -> None:
        """Takes back the latest `count` accepted tokens."""
        self._native.rewind(count)

    def new_turn(self) -> None:
        """The answer joins the prompt, which may then grow, and the noise goes on."""
        self._native.new_turn()

    def reset(self) -> None:
        """Forgets prompt and answer, and starts the same noise again."""
        self._native.reset()

    def reseed(self, seed: int | None = None, position: int = 0) -> None:
        """Gives the next token the noise of `seed` at `position`. None is fresh entropy."""
        self._native.reseed(seed, position)

    def sample(self, logits: Logits, *, mask: Mask = None, grammar: Grammar | None = None) -> int:
        """Draws a token, and does not accept it."""
        return int(_native.sample(rows_of(logits, mask, grammar), self._native, 0, None))

    def filter(
        self, logits: Logits, *, mask: Mask = None, grammar: Grammar | None = None
    ) -> Floats:
        return shaped_as(logits, _native.filter(rows_of(logits, mask, grammar), self._native))

    def shortlist(
        self, logits: Logits, n: int, *, mask: Mask = None, grammar: Grammar | None = None
    ) -> Shortlist:
        return Shortlist(*_native.shortlist(rows_of(logits, mask, grammar), self._native, n))

    def logprobs(
        self,
        logits: Logits,
        token: int,
        top_n: int = 0,
        *,
        mask: Mask = None,
        grammar: Grammar | None = None,
    ) -> Logprobs:
        rows = rows_of(logits, mask, grammar)
        return Logprobs(*_native.logprobs(rows, self._native, token, top_n))

    def verify(
        self,
        logits: Logits,
        draft: Iterable[int],
        acceptance: Literal["match", "ratio"] = "match",
        draft_probs: Any = None,
        *,
        mask: Mask = None,
    ) -> list[int]:
        """Checks a draft against len(draft) + 1 rows. Accepts and returns the tokens that pass,
        and one more. For "ratio", `draft_probs` is what each was drawn from; None if greedy."""
        rows = rows_of(logits, mask)
        return _native.verify(rows, self._native, draft, acceptance, probabilities(draft_probs))
