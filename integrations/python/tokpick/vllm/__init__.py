"""Samples with tokpick in vLLM's CPU engine: `vllm serve MODEL --worker-cls tokpick.vllm.Worker`.

Offline, pass `worker_cls="tokpick.vllm.Worker"` to `vllm.LLM`.
"""

import vllm
from vllm.platforms import current_platform

# vLLM has no hook for a sampler, and moves the internals that stand in for one between releases.
_SUPPORTED = "0.35"

if not vllm.__version__.startswith(f"{_SUPPORTED}."):
    raise ImportError(f"tokpick.vllm supports vLLM {_SUPPORTED}, but this is {vllm.__version__}")
if not current_platform.is_cpu():
    raise ImportError("tokpick.vllm needs vLLM's CPU build, but this one is for another device")

from tokpick.vllm._internals import Worker  # noqa: E402

__all__ = ["Worker"]
