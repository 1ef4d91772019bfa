"""The processors that run before the draw, or before greedy search's argmax, with no logits yet."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers as hf
from numpy.typing import NDArray

import tokpick
from tokpick.transformers._draw import Draw
from tokpick.transformers._lazy import LazyLogits
from tokpick.transformers._methods import shared
from tokpick.transformers._unread import Unread, Zeros

# For speed alone, since these search the whole vocabulary at every step: the attribute with the
# tokens that they ban, and whether they act at a length.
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
_HAS_RULE = "_detect_timestamp_from_logprob"
# Stock compares rounded logprobs, so it is left to decide anything closer than this.
_CLOSE_CALL = 1e-3


class Processed(NamedTuple):
    scores: Callable[[], Any]  # computes them all, as stock's processors would leave them
    allowed: NDArray[np.bool_] | None  # None: no token is banned
    needs_all: bool  # a processor did more than ban tokens


def _apply(processor: Any, input_ids: Any, scores: Any) -> Any:
    if type(processor) in _BANS_BY_LENGTH:
        name, acts = _BANS_BY_LENGTH[type(processor)]
        if not acts(processor, input_ids.shape[1]):
            return scores
        ids = getattr(processor, name).flatten().long()
        return scores.index_fill(1, ids[(ids >= 0) & (ids < scores.shape[1])], -math.inf)
    if type(processor) is hf.PrefixConstrainedLogitsProcessor and type(scores) is Unread:
        # It reads the scores only to see whether it has banned every token, which zeros show too.
        return scores.after(lambda backing: processor(input_ids, backing))
    # A compiled kernel would be compiled again for these scores, and could not be watched.
    with shared("eager", lambda: torch.compiler.set_stance("force_eager")):
        return processor(input_ids, scores)


class Processors:
    """Of one loop. Two that read the scores at every step are done from a head's rows instead: the
    repetition penalty if it comes first, and Whisper's rule for timestamps if it comes last."""

    def __init__(self, processors: list[Any], draw: Draw | None) -> None:
        self._others = list(processors[:-1] if draw else processors)
        self._penalty, self._timestamps = None, None
        self.penalty: float = 1
        first: Any = self._others[0] if self._others else None
        last: Any = self._others[-1] if self._others else None
        is_penalty = type(first) is hf.RepetitionPenaltyLogitsProcessor
        if is_penalty and 1e-4 < first.penalty < 1e4 and (not draw or draw.has_history_of(first)):
            # Rounded as torch rounds it, the penalty gives logits that have stock's bits.
            self._penalty, self.penalty = self._others.pop(0), float(np.float32(first.penalty))
        elif type(last) is hf.WhisperTimeStampLogitsProcessor and vars(last).get(_HAS_RULE):
            self._timestamps, self._others[-1] = last, copy.copy(last)
            setattr(self._others[-1], _HAS_RULE, False)
        self._samplers: list[tokpick.Sampler] = []
        self._accepted = 0  # of each row's ids

    def run(self, input_ids: Any, logits: LazyLogits) -> Processed:
        def penalised() -> Any:
            whole = logits.computed()
            return self._penalty(input_ids, whole) if self._penalty else whole

        if not self._others:
            return Processed(penalised, None, needs_all=False)
        zeros = Zeros(logits.shape, penalised)
        scores = zeros.lend(zeros.first)
        for each in self._others:
            scores = _apply(each, input_ids, scores)
        has_zeros = type(scores) is Unread  # a forced token's scores, say, need no logit
        scores = scores.backing if has_zeros else scores

        def processed() -> Any:
            if has_zeros:
                zeros.read()
            return self._timestamps(input_ids, scores) if self._timestamps else scores

        allowed = zeros.allowed(scores)
        return Processed(processed, allowed, needs_all=allowed is None)

    def rule_on_timestamps(self, rows: tokpick.HeadLogits, allowed: Any) -> bool:
        """Bans a row's text if its timestamps together are likelier than any one token of it. The
        row's total cancels out of that. False if the call is too close."""
        if self._timestamps is None:
            return True
        begin = self._timestamps.timestamp_begin
        stamps = allowed.copy()
        stamps[:, :begin] = False
        try:
            best = tokpick.step_batch(rows, mask=allowed).tokens
            stamps[range(len(best)), best] = True
            ids, logits = np.atleast_2d(
                *tokpick.top_k(rows, rows.shape[1] - begin + 1, mask=stamps)
            )
        except tokpick.Error:  # a NaN or an empty row, for which stock has an answer
            return False
        # Where the best token is a timestamp, the best of the text need not be found.
        mass = np.logaddexp.reduce(np.where(ids >= begin, logits, -math.inf), 1)
        lead = np.where(best >= begin, math.inf, mass - logits[:, 0])
        allowed[lead > 0, :begin] = False
        return bool((abs(lead) > _CLOSE_CALL).all())

    def greedy_settings(self, input_ids: Any, vocab: int) -> list[Any]:
        """For each row, what makes tokpick's best token the one that stock's argmax finds."""
        if self._penalty is None:
            return [{"temperature": 0}] * len(input_ids)
        starts: Any = self._accepted
        if not self._samplers:
            self._samplers = [
                tokpick.Sampler(vocab, repetition_penalty=self.penalty) for _ in input_ids
            ]
            skipped = getattr(self._penalty, "prompt_ignore_length", None)
            starts = 0 if skipped is None else skipped
        starts = np.broadcast_to(starts, len(input_ids))
        for sampler, ids, start in zip(self._samplers, input_ids.numpy(), starts, strict=True):
            sampler.prompt(ids[start:][ids[start:] < vocab])
        self._accepted = input_ids.shape[1]
        return self._samplers
