"""Ends a request that tokpick's vLLM worker cannot sample with an error, and no other.

Only the scheduler can do that. The worker tells it through the count of NaNs that vLLM carries for
each request. Every process of any vLLM loads this file, so it lies outside `tokpick.vllm`.
"""

import pkgutil
from typing import Any

is_registered = False


def register() -> None:
    """The entry point. vLLM calls it once, before it is known which worker an engine will have."""
    global is_registered
    if not pkgutil.resolve_name("vllm.platforms:current_platform").is_cpu():
        return
    scheduler_type = pkgutil.resolve_name("vllm.v1.core.sched.scheduler:Scheduler")
    stock = scheduler_type.__init__

    def create(scheduler: Any, *args: Any, **kwargs: Any) -> None:
        stock(scheduler, *args, **kwargs)
        name = scheduler.vllm_config.parallel_config.worker_cls
        if not name.startswith("vllm.") and hasattr(pkgutil.resolve_name(name), "reports_failures"):
            _watch(scheduler)

    scheduler_type.__init__, is_registered = create, True


def _watch(scheduler: Any) -> None:
    stock = scheduler.update_from_output

    def update(scheduled: Any, output: Any) -> Any:
        """Takes back what the step gave a failed request. Those in that set end with an error."""
        for request, count in (output.num_nans_in_logits or {}).items():
            if count:
                scheduler.encoder_cache_mismatch_reqs.add(request)
                output.sampled_token_ids[output.req_ids.index(request)] = []
                output.prompt_logprobs_dict.pop(request, None)
                getattr(output, "prompt_token_id_logprobs_dict", {}).pop(request, None)
        return stock(scheduled, output)

    scheduler.update_from_output = update
