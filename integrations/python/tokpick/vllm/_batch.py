"""One step of the engine, as plain arrays."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpick._arrays import Ids, Logits

# Under vLLM's logger, so that its level and format apply.
log = logging.getLogger("vllm.tokpick")


class Grammar(NamedTuple):
    """The masks of structured output: for each of these requests, one for each row it may have."""

    request_ids: list[str]
    masks: Ids

    @property
    def stride(self) -> int:
        return len(self.masks) // len(self.request_ids)

    def only(self, request_ids: list[str]) -> "Grammar":
        wanted = set(request_ids)
        kept = [each in wanted for each in self.request_ids]
        ids = [each for each in self.request_ids if each in wanted]
        return Grammar(ids, self.masks[np.repeat(kept, self.stride)])


@dataclass
class Batch:
    """A request has one row of logits, and one more for each token of its draft."""

    logits: Logits
    first_rows: Ids  # of each request, and then the number of rows
    inputs: Ids  # the token that each row follows
    most_rows: int  # that a request can have
    grammar: Grammar | None
    top_n: int | None  # logprobs to return for every row, beside its token's
    media: dict[str, list[int]]  # by request id: what else its noise follows

    # For each request:
    request_ids: list[str]
    slots: NDArray[np.intp]
    samples: NDArray[np.bool_]  # false until the last chunk of its prompt
    has_sampled: NDArray[np.bool_]  # until it has, its draft is only padding
    lengths: Ids  # of prompt and output

    # For each slot, which a request keeps until it ends or is preempted:
    histories: Ids
    prompt_lengths: Ids
    seeds: NDArray[np.int64]

    @property
    def has_drafts(self) -> bool:
        return len(self.inputs) > len(self.slots)

    @cached_property
    def owners(self) -> NDArray[Any]:
        """Each row's request."""
        return np.repeat(np.arange(len(self.slots)), np.diff(self.first_rows))

    @cached_property
    def depths(self) -> NDArray[Any]:
        """Each row's place among its request's."""
        return np.asarray(np.arange(len(self.inputs)) - self.first_rows[self.owners])

    @cached_property
    def mask_rows(self) -> NDArray[Any] | None:
        """Each row's place among the grammar's masks, or -1."""
        if self.grammar is None:
            return None
        places = {each: place for place, each in enumerate(self.grammar.request_ids)}
        place = np.array([places.get(each, -1) for each in self.request_ids])[self.owners]
        return np.where(place < 0, -1, place * self.grammar.stride + self.depths)

    def count(self, rows: NDArray[np.bool_]) -> Ids:
        """How many of each request's rows are marked."""
        return np.add.reduceat(rows, self.first_rows[:-1], dtype=np.int32)
