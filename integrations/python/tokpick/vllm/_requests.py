"""The engine's running requests, each with a tokpick.Sampler that follows its history."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from vllm import SamplingParams

import tokpick
from tokpick._arrays import Ids
from tokpick.vllm._batch import Batch, log
from tokpick.vllm._scores import Scores, lay_out, score_listed


class Drawn(NamedTuple):
    """For each row."""

    tokens: Ids  # -1 after a rejected draft, and within a prompt
    scores: Scores | None
    failures: dict[int, str]


# What is translated below, and what no sampler reads. Any other field is left to the stock sampler.
_KNOWN_FIELDS = """
temperature top_k top_p min_p seed logit_bias repetition_penalty presence_penalty frequency_penalty
allowed_token_ids bad_words min_tokens logprobs logprob_token_ids structured_outputs
n max_tokens stop stop_token_ids ignore_eos prompt_logprobs prompt_logprob_token_ids
prompt_logprob_start flat_logprobs detokenize skip_special_tokens spaces_between_special_tokens
include_stop_str_in_output output_kind stream_interval skip_clone output_text_buffer_length
extra_args skip_reading_prefix_cache repetition_detection routed_experts_prompt_start watermarking
"""
_OTHER_DEFAULTS = {
    name: getattr(SamplingParams(), name)
    for name in SamplingParams.__struct_fields__
    if name not in _KNOWN_FIELDS.split() and not name.startswith("_")
}


def _translate(params: SamplingParams, vocab: int) -> tokpick.Params:
    # End tokens also cut a draft short, which is the scheduler's business.
    ends = sorted(params.all_stop_token_ids) if params.min_tokens else []
    return {
        "order": "vllm",
        "temperature": params.temperature,
        "top_k": min(params.top_k, vocab),  # vLLM takes any integer
        "top_p": params.top_p,
        "min_p": params.min_p,
        "bias": params.logit_bias or {},
        "repetition_penalty": params.repetition_penalty,
        "presence_penalty": params.presence_penalty,
        "frequency_penalty": params.frequency_penalty,
        "allowed_ids": params.allowed_token_ids or None,
        "bad_words": params.bad_words_token_ids or [],
        "min_tokens": params.min_tokens if ends else 0,
        "end_tokens": ends,
    }


def _top_n(params: SamplingParams) -> int:
    """How many of the best tokens to report; -1 for no logprobs at all."""
    if params.logprob_token_ids:
        return 0
    if params.logprobs is None:
        return -1
    return np.iinfo(np.int32).max if params.logprobs == -1 else int(params.logprobs)


def _stock_field(params: SamplingParams, logprobs_mode: str) -> str | None:
    """A field of the request that only the stock sampler serves."""
    for name, default in _OTHER_DEFAULTS.items():
        if getattr(params, name) != default:
            return str(name)
    if params.logprob_token_ids and logprobs_mode.startswith("processed"):
        return f"logprob_token_ids with {logprobs_mode}"
    return None


@dataclass
class _Request:
    params: SamplingParams
    # Made at its first token, once the rows' length is known.
    sampler: tokpick.Sampler | None = None
    has_failed: bool = False


class Requests:
    """Indexed by vLLM's slots. A preempted request comes back as a new one, with its output."""

    def __init__(self, slot_count: int, logprobs_mode: str) -> None:
        self._requests: dict[int, _Request] = {}
        self._mode = logprobs_mode
        self._scores: Any = logprobs_mode.removesuffix("_logprobs")
        self._causes_logged: set[str] = set()
        self._uses_stock = np.zeros(slot_count, bool)
        self._lists_tokens = np.zeros(slot_count, bool)
        self._top_n = np.zeros(slot_count, np.int32)
        self._held = np.zeros(slot_count, np.int32)  # tokens in its sampler's history

    @property
    def is_empty(self) -> bool:
        return not self._requests

    def add(self, slot: int, params: SamplingParams) -> None:
        self._requests[slot] = _Request(params)
        self._held[slot] = 0
        self._uses_stock[slot] = False
        self._lists_tokens[slot] = bool(params.logprob_token_ids)
        self._top_n[slot] = _top_n(params)
        if field := _stock_field(params, self._mode):
            self.leave_to_stock(slot, field)

    def leave_to_stock(self, slot: int, cause: str) -> None:
        self._uses_stock[slot] = True
        if cause not in self._causes_logged:
            self._causes_logged.add(cause)
            log.warning("tokpick cannot express %s, so such requests use the stock sampler.", cause)

    def sample(self, batch: Batch, ask_stock: Callable[[NDArray[np.intp]], Drawn]) -> Drawn:
        """Which sampler serves a request never depends on the rest of the batch."""
        slots = batch.slots
        behind = batch.samples & ~self._uses_stock[slots] & (self._held[slots] != batch.lengths)
        for request in np.flatnonzero(behind):
            self._catch_up(batch, int(request))

        for_stock = batch.samples & self._uses_stock[slots]
        drawn = self._draw(batch, (batch.samples & ~for_stock)[batch.owners])
        if for_stock.any():
            rows = np.flatnonzero(for_stock[batch.owners])
            _merge(drawn, rows, ask_stock(np.flatnonzero(for_stock)))
        for row, cause in sorted(drawn.failures.items(), reverse=True):  # a draft ends at its first
            self._fail(batch, drawn, row, cause)
        if drawn.scores:  # the engine may decode any id of a row, and stops if it cannot
            np.maximum(drawn.scores.ids, 0, out=drawn.scores.ids)
        return drawn

    def _catch_up(self, batch: Batch, index: int) -> None:
        """Gives a sampler the tokens that it has not drawn itself: its prompt, its output from
        before a preemption, and those that another rank drew."""
        slot, length = batch.slots[index], batch.lengths[index]
        request = self._requests[slot]
        try:
            if request.sampler is None:
                request.sampler = _start(request.params, batch, index)
                self._held[slot] = batch.prompt_lengths[slot]
            request.sampler.accept(batch.histories[slot, self._held[slot] : length])
            self._held[slot] = length
        except (tokpick.Error, TypeError) as error:
            self.leave_to_stock(slot, f"a value that it refuses ({error})")

    def _draw(self, batch: Batch, ours: NDArray[np.bool_]) -> Drawn:
        slots = batch.slots[batch.owners]
        samplers = [
            self._requests[slot].sampler if is_ours else None
            for slot, is_ours in zip(slots.tolist(), ours.tolist(), strict=True)
        ]
        options: dict[str, Any] = {"accept": True, "threads": "torch", "raise_errors": False}
        if batch.grammar:
            options |= {"mask": batch.grammar.masks, "mask_rows": batch.mask_rows}
        if batch.has_drafts:
            draft = np.where(batch.has_sampled[batch.owners], np.roll(batch.inputs, -1), -1)
            options |= {"follows": ours & (batch.depths > 0), "draft": draft}
        if batch.top_n is not None:
            wanted = np.where(ours, np.minimum(self._top_n[slots], batch.top_n), -1)
            options |= {"top_n": wanted, "ranks": True, "scores": self._scores}
        result = tokpick.step_batch(batch.logits, samplers, **options)
        self._held[batch.slots] += batch.count(result.tokens >= 0)

        scores = None
        if batch.top_n is not None:
            scores = lay_out(result, batch.top_n, wanted)
            for row in np.flatnonzero(self._lists_tokens[slots] & (result.tokens >= 0)).tolist():
                score_listed(
                    scores, batch, row, self._requests[slots[row]].params.logprob_token_ids
                )
        return Drawn(result.tokens, scores, {row: str(e) for row, e in result.errors.items()})

    def _fail(self, batch: Batch, drawn: Drawn, row: int, cause: str) -> None:
        """The runner needs a token, which the scheduler drops as it ends the request."""
        owner = batch.owners[row]
        request = self._requests[batch.slots[owner]]
        drawn.tokens[row : batch.first_rows[owner + 1]] = -1
        drawn.tokens[row] = 0
        if not request.has_failed:  # it may already be in the next step
            request.has_failed = True
            log.error("Request %s cannot be sampled: %s.", batch.request_ids[owner], cause)


def _start(params: SamplingParams, batch: Batch, index: int) -> tokpick.Sampler:
    slot, vocab = batch.slots[index], batch.logits.shape[1]
    history = batch.histories[slot]
    # The last draft may run past the end of the output.
    longest = min(int(batch.lengths[index]) + (params.max_tokens or len(history)), len(history))
    settings = _translate(params, vocab)
    settings["seed"] = int(batch.seeds[slot]) % 2**64
    sampler = tokpick.Sampler(vocab, longest + batch.most_rows, **settings)
    sampler.context(batch.media.get(batch.request_ids[index], []))
    sampler.prompt(history[: batch.prompt_lengths[slot]])
    return sampler


def _merge(drawn: Drawn, rows: NDArray[np.intp], part: Drawn) -> None:
    drawn.tokens[rows] = part.tokens
    drawn.failures.update({int(rows[row]): cause for row, cause in part.failures.items()})
    if drawn.scores and part.scores:
        width = part.scores.ids.shape[1]
        drawn.scores.ids[rows, :width] = part.scores.ids
        drawn.scores.values[rows, :width] = part.scores.values
        drawn.scores.ranks[rows] = part.scores.ranks
