"""SIMD kernels that turn an LLM's logits into a token. tokpick.h is the reference for each call."""

import importlib
from typing import TYPE_CHECKING

from tokpick import _native
from tokpick._decoding import BeamResult, Beams, Choice, Stopper, StopReason
from tokpick._kernels import (
    argmax,
    isa,
    log_softmax,
    logsumexp,
    mask_allow,
    min_p,
    softmax,
    supported_isas,
    top_k,
    top_p,
    top_p_filter,
    use_isa,
)
from tokpick._params import Error, Params, Status
from tokpick._sampler import Sampler, sample_batch
from tokpick._steps import Logprobs, Shortlist, check_params, filter, logprobs, sample, shortlist
from tokpick._transformers import for_generate

__version__ = _native.version()

__all__ = [
    "BeamResult",
    "Beams",
    "Choice",
    "Error",
    "Logprobs",
    "Params",
    "Sampler",
    "Shortlist",
    "Status",
    "StopReason",
    "Stopper",
    "argmax",
    "check_params",
    "filter",
    "for_generate",
    "isa",
    "log_softmax",
    "logprobs",
    "logsumexp",
    "mask_allow",
    "min_p",
    "sample",
    "sample_batch",
    "shortlist",
    "softmax",
    "supported_isas",
    "top_k",
    "top_p",
    "top_p_filter",
    "use_isa",
]

if not TYPE_CHECKING:  # a type checker would take any misspelt name for a plug-in

    def __getattr__(name):
        """Each plug-in imports its engine, and so is loaded on first use."""
        if name in ("llama_cpp", "transformers", "vllm"):
            return importlib.import_module(f"tokpick.{name}")
        raise AttributeError(f"module 'tokpick' has no attribute {name!r}")
