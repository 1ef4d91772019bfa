"""Ends a request that cannot be sampled with an error, and no other.

Only the scheduler can do that. The worker tells it through the count of NaNs that vLLM carries for
each request, where -1 stands for any other cause.
"""

import functools
import pkgutil
import sys
from collections.abc import Mapping
from typing import Any

from vllm.v1.core.sched.scheduler import Scheduler

NOT_NAN = -1


class WithWatcher(int):
    """A worker's free memory, which makes the process that receives it watch for failures.

    So the user names no scheduler, and an engine without this worker runs none of this code.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return watch_scheduler, (int(self),)


def watch_scheduler(free_memory: int) -> int:
    stock = Scheduler.update_from_output
    if not hasattr(stock, "tokpick_watches"):

        @functools.wraps(stock)
        def update(scheduler: Any, scheduled: Any, output: Any) -> Any:
            _mark_failed(scheduler, output)
            return stock(scheduler, scheduled, output)

        vars(update)["tokpick_watches"] = True
        Scheduler.update_from_output = update
    return free_memory


def _mark_failed(scheduler: Any, output: Any) -> None:
    """Takes back what this step gave them. The scheduler ends those of that set with an error."""
    failed = [request for request, count in (output.num_nans_in_logits or {}).items() if count]
    worker = scheduler.vllm_config.parallel_config.worker_cls
    if not failed or not hasattr(pkgutil.resolve_name(worker), "reports_failures"):
        return
    scheduler.encoder_cache_mismatch_reqs.update(failed)
    for request in failed:
        output.sampled_token_ids[output.req_ids.index(request)] = []
        output.prompt_logprobs_dict.pop(request, None)
        getattr(output, "prompt_token_id_logprobs_dict", {}).pop(request, None)


def raise_only_for_nans() -> None:
    """Keeps VLLM_RAISE_ON_LOGIT_NANS from stopping the engine for the other causes."""
    stock = pkgutil.resolve_name("vllm.v1.worker.utils.raise_if_nan_logits")

    def check(counts: Mapping[str, int]) -> None:
        stock({request: count for request, count in counts.items() if count != NOT_NAN})

    for name, module in list(sys.modules.items()):
        is_user = name.startswith("vllm.v1.worker.") and name != "vllm.v1.worker.utils"
        if is_user and vars(module).get("raise_if_nan_logits") is stock:
            vars(module)["raise_if_nan_logits"] = check
