"""Stop conditions, constrained choice and beam search."""

import enum
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpick import _native
from tokpick._arrays import Logits, Mask, rows_of
from tokpick._params import Error
from tokpick._stateful import Stateful


class StopReason(enum.IntEnum):
    NONE = 0
    END_TOKEN = 1
    STRING = 2
    MAX_TOKENS = 3
    CONTEXT = 4


class Stopper(Stateful):
    """Tells when generation ends, and which of its bytes are safe to show. A limit of 0 is none.

    A stop string counts only if it ends in a later token than `min_tokens`, and `show_string` shows
    it too. The text that is shown is always valid UTF-8.
    """

    _native_type = _native.Stopper
    _native: _native.Stopper

    def __init__(
        self,
        strings: Sequence[str | bytes] = (),
        *,
        end_tokens: Sequence[int] = (),
        max_tokens: int = 0,
        context_length: int = 0,
        prompt_length: int = 0,
        min_tokens: int = 0,
        show_string: bool = False,
    ) -> None:
        if isinstance(strings, str | bytes):
            raise TypeError("strings must be a list of stop strings, not one string")
        self._native = _native.Stopper(locals())  # which reads each argument by its name

    def push(self, token: int, piece: bytes | str) -> tuple[bytes, StopReason]:
        """Takes a token with its text, and returns the text to show now."""
        text, reason = self._native.push(token, piece)
        return text, StopReason(reason)

    def flush(self) -> bytes:
        """Releases what is held back, for a caller that ends generation itself."""
        return self._native.flush()

    @property
    def match(self) -> int | None:
        """The index of the end token or stop string that stopped generation."""
        index = self._native.match()
        return index if index >= 0 else None


class Choice(Stateful):
    """Makes a model pick one of several labels. If one is a prefix of another, `end_token` picks
    the shorter."""

    _native_type = _native.Choice
    _native: _native.Choice

    def __init__(
        self, labels: Sequence[Sequence[int]], vocab: int, end_token: int | None = None
    ) -> None:
        self._native = _native.Choice(labels, -1 if end_token is None else end_token, vocab)
        self._vocab = int(vocab)

    @property
    def mask(self) -> NDArray[np.uint32]:
        """The tokens that are allowed next."""
        return self._native.mask(self._vocab)

    def accept(self, token: int) -> int | None:
        """Returns the label's index once it is chosen."""
        label = self._native.accept(token)
        return label if label >= 0 else None


class BeamResult(NamedTuple):
    tokens: list[int]
    score: float


class Beams(Stateful):
    """Beam search, with the meanings that transformers gives these arguments.

    The penalty and the bans see `prompt` before the output; for T5 that is the decoder's start
    token. Logprobs are made to sum to 1 before the mask and those logits processors.
    `renormalize=True` does that again after both, as `renormalize_logits` does, and "mask" does it
    between the two.
    """

    _native_type = _native.Beams
    _native: _native.Beams

    def __init__(
        self,
        width: int = 4,
        max_tokens: int = 20,
        *,
        length_penalty: float = 1.0,
        end_tokens: Sequence[int] = (),
        early_stopping: bool | Literal["never"] = False,
        prompt: Iterable[int] = (),
        min_tokens: int = 0,
        no_repeat_ngram: int = 0,
        repetition_penalty: float = 1.0,
        bad_words: Sequence[Sequence[int]] = (),
        renormalize: bool | Literal["mask"] = False,
    ) -> None:
        modes = [False, True, "never"]  # by tokpick_early_stopping
        if early_stopping not in modes:
            raise Error("early_stopping must be False, True or 'never'")
        renormalizations = ["mask", False, True]  # by tokpick_renormalize
        if renormalize not in renormalizations:
            raise Error("renormalize must be False, True or 'mask'")
        enums = modes.index(early_stopping), renormalizations.index(renormalize)
        self._native = _native.Beams(*enums, locals())  # which reads the others by their names
        self._width, self._max_tokens = int(width), int(max_tokens)

    def step(self, logits: Logits, *, mask: Mask = None) -> tuple[list[int], list[int]]:
        """Takes a row for each live beam, one at first. Returns each new beam's parent and token;
        none once the search is over."""
        return self._native.step(rows_of(logits, mask), self._width)

    def results(self) -> list[BeamResult]:
        """The finished sequences, best first."""
        return [BeamResult(*result) for result in self._native.results(self._max_tokens)]
