"""Transformers' own processors, applied to logits that have not been computed."""

from typing import Any

import numpy as np
import torch
import transformers as hf
from numpy.typing import NDArray

import tokpick

# These ban tokens whatever their scores, so a row of zeros shows which.
_BANS = (
    hf.NoRepeatNGramLogitsProcessor,
    hf.EncoderNoRepeatNGramLogitsProcessor,
    hf.NoBadWordsLogitsProcessor,
)
# For the others: the attribute with the tokens that they ban, and whether they act at a length.
# Running them would search the whole vocabulary at every step.
_BANS_BY_LENGTH: dict[type, tuple[str, Any]] = {
    hf.SuppressTokensLogitsProcessor: ("suppress_tokens", lambda p, n: True),
    hf.SuppressTokensAtBeginLogitsProcessor: (
        "begin_suppress_tokens",
        lambda p, n: n == p.begin_index,
    ),
    hf.MinLengthLogitsProcessor: ("eos_token_id", lambda p, n: n < p.min_length),
    hf.MinNewTokensLengthLogitsProcessor: (
        "eos_token_id",
        lambda p, n: n - p.prompt_length_to_skip < p.min_new_tokens,
    ),
}
# These replace the scores at one length, and do nothing at any other.
_FORCES: dict[type, Any] = {
    hf.ForcedBOSTokenLogitsProcessor: lambda p, n: n == 1,
    hf.ForcedEOSTokenLogitsProcessor: lambda p, n: n == p.max_length - 1,
}


class Edits:
    """The processors that run before tokpick's draw, or before the argmax of greedy search."""

    def __init__(self, processors: list[Any], is_greedy: bool) -> None:
        self._processors, self._penalty = list(processors), None
        self._samplers: list[tokpick.Sampler] = []
        self._accepted = 0  # of each row's ids
        if is_greedy and processors and type(processors[0]) is hf.RepetitionPenaltyLogitsProcessor:
            self._penalty = self._processors.pop(0)

    def are_known(self) -> bool:
        known = {*_BANS, *_BANS_BY_LENGTH, *_FORCES}
        is_plain = self._penalty is None or 1e-4 < self._penalty.penalty < 1e4
        return is_plain and all(type(each) in known for each in self._processors)

    def force_a_token(self, length: int) -> bool:
        return any(_FORCES[type(p)](p, length) for p in self._processors if type(p) in _FORCES)

    def allowed(self, input_ids: Any, vocab: int) -> NDArray[np.bool_] | None:
        if not self._processors:
            return None
        allowed = np.ones((len(input_ids), vocab), bool)
        for each in self._processors:
            if type(each) in _BANS:
                zeros = torch.zeros(allowed.shape, dtype=torch.float32, device="cpu")
                allowed &= each(input_ids, zeros).numpy() == 0
            elif type(each) in _BANS_BY_LENGTH:
                name, acts = _BANS_BY_LENGTH[type(each)]
                if acts(each, input_ids.shape[1]):
                    ids = getattr(each, name).numpy().astype(int)
                    allowed[:, ids[(ids >= 0) & (ids < vocab)]] = False
        return allowed

    def greedy_settings(self, input_ids: Any, vocab: int) -> list[Any]:
        """For each row, what makes tokpick's best token the one that stock's argmax finds."""
        if self._penalty is None:
            return [{"temperature": 0}] * len(input_ids)
        starts: Any = self._accepted
        if not self._samplers:
            # With the penalty rounded as torch rounds it, the penalised logits have stock's bits.
            penalty = float(np.float32(self._penalty.penalty))
            self._samplers = [tokpick.Sampler(vocab, repetition_penalty=penalty) for _ in input_ids]
            skipped = getattr(self._penalty, "prompt_ignore_length", None)
            starts = 0 if skipped is None else skipped
        starts = np.broadcast_to(starts, len(input_ids))
        for sampler, ids, start in zip(self._samplers, input_ids.numpy(), starts, strict=True):
            sampler.prompt(ids[start:][ids[start:] < vocab])
        self._accepted = input_ids.shape[1]
        return self._samplers
