"""A sequence's parameters and history."""

from collections.abc import Iterable
from typing import Any, Literal, Self, Unpack

from tokpick import _native
from tokpick._arrays import Floats, Grammar, Logits, Mask, probabilities, rows_of, shaped_as
from tokpick._keywords import Params
from tokpick._stateful import Stateful
from tokpick._steps import Logprobs, Shortlist

MAX_HISTORY = 1 << 20


def is_seed(seed: int | None) -> bool:
    """None and -1 ask for fresh noise."""
    return seed is not None and bool(seed != -1)


class Sampler(Stateful):
    """Samples one sequence. One thread may use it at a time.

    Its noise depends on its seed, which is fresh if none is given, and on the text so far.
    """

    # Saved bytes hold a seed and a temperature, whether or not the user gave them.
    _is_seeded = _has_temperature = True

    _native_type = _native.Sampler
    _native: _native.Sampler

    def __init__(
        self, vocab: int, max_history: int = MAX_HISTORY, **params: Unpack[Params]
    ) -> None:
        self._native = _native.Sampler(params, vocab, max_history)
        self._is_seeded = is_seed(params.get("seed"))
        self._has_temperature = "temperature" in params

    @property
    def position(self) -> int:
        """The number of generated tokens."""
        return self._native.position()

    def update(self, **params: Unpack[Params]) -> None:
        """Changes the given parameters, and keeps the others and the history."""
        self._native.update(params, self._has_temperature)
        self._has_temperature |= "temperature" in params
        if "seed" in params:
            self._is_seeded = is_seed(params["seed"])

    def clone(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _native=self._native.clone())
        return twin

    __copy__ = clone

    def copy_from(self, other: "Sampler") -> None:
        """Makes this a clone of `other`, in the memory that it has if that suffices."""
        self._native.copy_from(other._native)
        self._is_seeded, self._has_temperature = other._is_seeded, other._has_temperature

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
        """Appends to the prompt, which must come before the output."""
        self._native.prompt(ids)

    def context(self, ids: Iterable[int]) -> None:
        """Appends tokens that only the noise follows, such as an encoder's input."""
        self._native.context(ids)

    def accept(self, token: int | Iterable[int]) -> None:
        """Appends a token to the output, or several."""
        self._native.accept(token)

    def rewind(self, count: int) -> None:
        """Takes back the latest `count` accepted tokens."""
        self._native.rewind(count)

    def new_turn(self) -> None:
        """The output joins the prompt, which may then grow, and the noise goes on."""
        self._native.new_turn()

    def reset(self) -> None:
        """Forgets prompt and output. A sampler that was given no seed takes a fresh one."""
        self._native.reset()
        if not self._is_seeded:
            self.reseed()

    def reseed(self, seed: int | None = None, position: int | None = None) -> None:
        """Changes the seed; None is a fresh one. A `position` stands in for the text so far."""
        self._native.reseed(seed, position)
        self._is_seeded = is_seed(seed)

    def sample(self, logits: Logits, *, mask: Mask = None, grammar: Grammar | None = None) -> int:
        """Draws a token, and does not accept it."""
        return int(_native.sample(rows_of(logits, mask, grammar), self._native, None, None))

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
