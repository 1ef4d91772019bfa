"""Written by write_keywords.py from the library's table of parameters. Do not edit."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

_Order = Literal[
    "default",
    "llama.cpp",
    "vllm",
]
_Stages = Literal[
    "top_n_sigma",
    "top_k",
    "temperature",
    "top_p",
    "min_p",
    "typical",
    "epsilon",
    "eta",
    "xtc",
    "mirostat",
    "adaptive_p",
]


class Params(TypedDict, total=False):
    order: _Order
    seed: int | None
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
    end_tokens: Sequence[int] | None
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
    adaptive_target: float
    adaptive_decay: float
    stages: Sequence[_Stages] | None
    endless: int
    allowed_ids: Sequence[int] | None
