"""The parameters of a step, and how a call fails."""

import enum
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict


class Params(TypedDict, total=False):
    """The fields of tokpick_params, as keyword arguments. With none, sampling is greedy."""

    order: Literal["default", "llama.cpp", "vllm"]
    seed: int
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    min_keep: int
    bias: Mapping[int, float]
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    penalty_window: int
    dry_multiplier: float
    dry_base: float
    dry_allowed_length: int
    dry_window: int
    dry_breakers: Sequence[Sequence[int]]
    min_tokens: int
    end_tokens: Sequence[int]
    no_repeat_ngram: int
    bad_words: Sequence[Sequence[int]]
    top_n_sigma: float
    typical_p: float
    epsilon_cutoff: float
    eta_cutoff: float
    xtc_probability: float
    xtc_threshold: float
    dynatemp_range: float
    dynatemp_exponent: float
    mirostat_tau: float
    mirostat_eta: float


class Status(enum.IntEnum):
    """The failures of tokpick_status. Running out of memory raises MemoryError instead."""

    BAD_ARGUMENT = 1
    NAN_LOGIT = 2
    NO_CANDIDATE = 3
    TOO_LARGE = 4
    UNSUPPORTED_ISA = 5
    NOT_BUILT = 7


class Error(ValueError):
    """The library refused a call. The message names the cause."""

    def __init__(self, cause: str, status: int = Status.BAD_ARGUMENT) -> None:
        super().__init__(cause)
        self.status = Status(status)
