"""SIMD kernels that turn an LLM's logits into a token. tokpick.h is the reference for each call."""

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
