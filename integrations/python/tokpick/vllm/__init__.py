"""Samples with tokpick in vLLM's CPU engine: `vllm serve MODEL --worker-cls tokpick.vllm.Worker`.

Offline, pass `worker_cls="tokpick.vllm.Worker"` to `vllm.LLM`.
"""

import vllm
from vllm.platforms import current_platform

from tokpick._needs import require

# vLLM has no hook for a sampler. These stand in for one, with the runner's own in _internals.py.
_NEEDS = {
    "SamplingParams": "all_stop_token_ids bad_words_token_ids logprob_token_ids",
    "v1.outputs.LogprobsTensors": "",
    "v1.outputs.ModelRunnerOutput": "num_nans_in_logits prompt_logprobs_dict req_ids",
    "v1.worker.cpu_worker.CPUWorker": "load_model execute_model",
    "v1.core.sched.scheduler.Scheduler.update_from_output": "encoder_cache_mismatch_reqs",
}

if not current_platform.is_cpu():
    raise ImportError("tokpick.vllm needs vLLM's CPU build, but this one is for another device")
require(vllm, _NEEDS)

from tokpick.vllm._internals import Worker  # noqa: E402

__all__ = ["Worker"]
