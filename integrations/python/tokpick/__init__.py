"""SIMD kernels that turn an LLM's logits into a token. tokpick.h is the reference for each call."""

import importlib
from typing import TYPE_CHECKING

from tokpick import _native
from tokpick._batch import Batch, step_batch
from tokpick._decoding import BeamResult, Beams, Choice, Stopper, StopReason
from tokpick._generator import Generator, default_rng
from tokpick._head import Head, HeadLogits, needs_all_logits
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
from tokpick._keywords import Params
from tokpick._params import Error, Status
from tokpick._sampler import Sampler
from tokpick._steps import Logprobs, Shortlist, check_params, filter, logprobs, sample, shortlist

__version__ = _native.version()

__all__ = [
    "Batch",
    "BeamResult",
    "Beams",
    "Choice",
    "Error",
    "Generator",
    "Head",
    "HeadLogits",
    "Logprobs",
    "Params",
    "Sampler",
    "Shortlist",
    "Status",
    "StopReason",
    "Stopper",
    "argmax",
    "check_params",
    "default_rng",
    "filter",
    "isa",
    "log_softmax",
    "logprobs",
    "logsumexp",
    "mask_allow",
    "min_p",
    "needs_all_logits",
    "sample",
    "shortlist",
    "softmax",
    "step_batch",
    "supported_isas",
    "top_k",
    "top_p",
    "top_p_filter",
    "use_isa",
]

# A pickle names its class, and must outlive any move between private modules.
for _class in (Batch, Beams, Choice, Error, Generator, Head, Sampler, Status, Stopper):
    _class.__module__ = __name__

if TYPE_CHECKING:
    from tokpick import transformers as transformers
else:

    def __getattr__(name):
        """Each plug-in imports its engine, and so is loaded on first use."""
        if name in ("llama_cpp", "transformers", "vllm"):
            return importlib.import_module(f"tokpick.{name}")
        raise AttributeError(f"module 'tokpick' has no attribute {name!r}")
