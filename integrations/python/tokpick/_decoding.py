"""Stop conditions, constrained choice and beam search."""

import enum
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpick import _native
from tokpick._arrays import Logits, Mask, mask_words, rows_and_shift
from tokpick._params import Error


class StopReason(enum.IntEnum):
    NONE = 0
    END_TOKEN = 1
    STRING = 2
    MAX_TOKENS = 3
    CONTEXT = 4


class Stopper:
    """Tells when generation ends, and which of its bytes are safe to show. A limit of 0 is none."""

    def __init__(
        self,
        strings: Sequence[str | bytes] = (),
        *,
        end_tokens: Sequence[int] = (),
        max_tokens: int = 0,
        context_length: int = 0,
        prompt_length: int = 0,
    ) -> None:
        if isinstance(strings, str | bytes):
            raise TypeError("strings must be a list of stop strings, not one string")
        limits = max_tokens, context_length, prompt_length
        self._native = _native.Stopper(list(end_tokens), list(strings), *limits)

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

    def reset(self) -> None:
        self._native.reset()


class Choice:
    """Makes a model pick one of several labels. If one is a prefix of another, `end_token` picks
    the shorter."""

    def __init__(
        self, labels: Sequence[Sequence[int]], vocab: int, end_token: int | None = None
    ) -> None:
        self._native = _native.Choice(labels, -1 if end_token is None else end_token, vocab)

    @property
    def mask(self) -> NDArray[np.uint32]:
        """The tokens that are allowed next."""
        return self._native.mask()

    def accept(self, token: int) -> int | None:
        """Returns the label's index once it is chosen."""
        label = self._native.accept(token)
        return label if label >= 0 else None

    def reset(self) -> None:
        self._native.reset()


class BeamResult(NamedTuple):
    tokens: list[int]
    score: float


class Beams:
    """Beam search, with the meanings that transformers gives these arguments."""

    def __init__(
        self,
        width: int = 4,
        max_tokens: int = 20,
        *,
        length_penalty: float = 1.0,
        end_tokens: Sequence[int] = (),
        early_stopping: bool | Literal["never"] = False,
    ) -> None:
        modes = [False, True, "never"]  # by tokpick_early_stopping
        if early_stopping not in modes:
            raise Error("early_stopping must be False, True or 'never'")
        mode = modes.index(early_stopping)
        self._native = _native.Beams(mode, width, max_tokens, length_penalty, list(end_tokens))

    def step(self, logits: Logits, *, mask: Mask = None) -> tuple[list[int], list[int]]:
        """Takes a row for each live beam, one at first. Returns each new beam's parent and token;
        none once the search is over."""
        return self._native.step(rows_and_shift(logits)[0], mask_words(mask))

    def results(self) -> list[BeamResult]:
        """The finished sequences, best first."""
        return [BeamResult(*result) for result in self._native.results()]

    def reset(self) -> None:
        self._native.reset()
