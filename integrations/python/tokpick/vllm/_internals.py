"""All that tokpick knows of vLLM's internals.

vLLM has two CPU runners: CPUModelRunner on x86, whose kernels are Triton's, and a standalone one
elsewhere, which has no drafts. Their parts have the same names and nearly the same shapes.
"""

import dataclasses
import sys
import zlib
from typing import Any

import numpy as np
import torch
import vllm.envs
from vllm.v1.outputs import LogprobsTensors
from vllm.v1.worker.cpu_worker import CPUWorker

from tokpick import _vllm_plugin
from tokpick._needs import missing, require
from tokpick.vllm._batch import Batch, Grammar, log
from tokpick.vllm._requests import Drawn, Requests
from tokpick.vllm._scores import Scores, score_prompt

_NOT_NAN = -1  # as a request's count of NaNs: it has failed for another cause
_RUNNER_NEEDS = {
    "sampler": "add_request compute_nans get_logprobs_dims logits_processors logprobs_mode",
    "sampler.req_states": "all_token_ids prefill_len prompt_len total_len",
    "sampler.sampling_states": "seeds",
    "structured_outputs_worker": "apply_grammar_bitmask",
    "decode_query_len": "",
    "max_num_reqs": "",
}
_BY_REQUEST = ("idx_mapping", "idx_mapping_np", "seq_lens", "seq_lens_cpu_upper_bound")
_BY_ROW = ("expanded_idx_mapping", "expanded_local_pos", "logits_indices")
# Names in the stock sampler's module.
_MODULE_NEEDS = {
    "InputBatch": " ".join(_BY_REQUEST + _BY_ROW)
    + " req_ids num_reqs input_ids cu_num_logits cu_num_logits_np",
    "SamplerOutput": "sampled_token_ids logprobs_tensors num_nans num_sampled num_rejected",
}


class Worker(CPUWorker):  # type: ignore[misc]
    """vLLM's CPU worker, with tokpick in place of its sampler."""

    reports_failures = True

    def execute_model(self, scheduler_output: Any) -> Any:
        if isinstance(sampler := self.model_runner.sampler, _Sampler):
            for request_id in scheduler_output.finished_req_ids:
                sampler.media.pop(request_id, None)
            for request in scheduler_output.scheduled_new_reqs:
                sampler.media[request.req_id] = _fingerprints(request)
        return super().execute_model(scheduler_output)

    def load_model(self, **options: Any) -> None:
        if not _vllm_plugin.is_registered:
            raise RuntimeError("tokpick's worker needs its plug-in: add tokpick to VLLM_PLUGINS")
        super().load_model(**options)
        require(vllm, {"model_runner.sampler": ""}, self)
        runner = self.model_runner
        if runner.sampler is None:  # a pooling model, or an early stage of a pipeline
            return
        if feature := _stock_feature(runner):
            log.warning("tokpick cannot express %s, so the stock sampler runs.", feature)
            return
        require(vllm, _RUNNER_NEEDS, runner)
        module = type(runner.sampler).__module__.removeprefix("vllm.")
        require(vllm, {f"{module}.{name}": names for name, names in _MODULE_NEEDS.items()})
        if getattr(vllm.envs, "VLLM_RAISE_ON_LOGIT_NANS", False):
            _raise_only_for_nans()
        sampler = _Sampler(runner)
        runner.sampler = runner.structured_outputs_worker = sampler
        if sampler.stock_verifier is not None:
            runner.rejection_sampler = sampler
        if not missing(runner, {"prompt_logprobs_worker": "compute_prompt_logprobs"}):
            _score_prompts(runner.prompt_logprobs_worker)
        log.info("Sampling with tokpick.")


def _raise_only_for_nans() -> None:
    """Keeps VLLM_RAISE_ON_LOGIT_NANS from stopping the engine for the other causes."""
    stock = sys.modules["vllm.v1.worker.utils"].raise_if_nan_logits

    def check(counts: dict[str, int]) -> None:
        stock({request: count for request, count in counts.items() if count != _NOT_NAN})

    for name, module in list(sys.modules.items()):
        is_user = name.startswith("vllm.v1.worker.") and name != "vllm.v1.worker.utils"
        if is_user and vars(module).get("raise_if_nan_logits") is stock:
            vars(module)["raise_if_nan_logits"] = check


def _fingerprints(request: Any) -> list[int]:
    """Stand in the noise for inputs that are not tokens, such as images and embeddings."""
    parts = [each.identifier.encode() for each in getattr(request, "mm_features", None) or ()]
    if (embeds := getattr(request, "prompt_embeds", None)) is not None:
        parts.append(embeds[:, :8].float().cpu().numpy().tobytes())
    return [zlib.crc32(part) >> 1 for part in parts]


def _stock_feature(runner: Any) -> str | None:
    """A setting of the engine that only the stock sampler serves."""
    drafts = runner.vllm_config.speculative_config
    if getattr(runner.vllm_config, "watermark_config", None) is not None:
        return "watermarking"
    if type(runner.sampler).__name__ not in ("Sampler", "CPUSampler"):
        return "this model's own sampler"
    if getattr(runner.sampler, "return_sampling_mask", False):
        return "return_sampling_mask"
    if drafts is None:
        return None
    # For greedy drafts, these two accept what matching the sampled token accepts.
    if drafts.rejection_sample_method not in ("standard", "block"):
        return f"rejection_sample_method={drafts.rejection_sample_method}"
    if drafts.draft_sample_method != "greedy":
        return f"draft_sample_method={drafts.draft_sample_method}"
    is_adaptive = getattr(drafts, "enable_adaptive_verification", False)
    return "adaptive verification" if is_adaptive else None


def _array(state: Any) -> Any:
    """CPUModelRunner wraps its tensors as it would for a GPU."""
    return getattr(state, "gpu", state).numpy()


def _tensors(scores: Scores, first_rows: list[int] | None = None) -> Any:
    return LogprobsTensors(*map(torch.from_numpy, scores), first_rows)


class _Sampler:
    """Stands in for the runner's sampler, rejection sampler and structured outputs worker. The
    stock sampler still hears of every request, as the runner and its drafter read its state."""

    enable_adaptive_verification = False
    compute_nans = True  # so that batch-sharded sampling gathers the failures

    def __init__(self, runner: Any) -> None:
        self.stock = runner.sampler
        self.stock_verifier: Any = getattr(runner, "rejection_sampler", None)
        self.stock_grammar = runner.structured_outputs_worker
        self._rows_per_request = runner.decode_query_len
        self._sharded = getattr(runner.parallel_config, "enable_batch_sharded_sampling", False)
        self._output_type = sys.modules[type(self.stock).__module__].SamplerOutput
        self._grammar: Grammar | None = None
        self.media: dict[str, list[int]] = {}  # by request
        self._requests = Requests(runner.max_num_reqs, self.stock.logprobs_mode)
        for processor in self.stock.logits_processors[3:]:  # after bias, penalties and bad words
            self._watch(processor)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stock, name)

    def _watch(self, processor: Any) -> None:
        """A custom processor says which requests it acts on only as it is given them."""
        add_request = processor.add_request

        def watched(slot: int, params: Any) -> Any:
            if acts := add_request(slot, params):
                self._requests.leave_to_stock(slot, f"the processor {type(processor).__name__}")
            return acts

        processor.add_request = watched

    def add_request(self, slot: int, params: Any) -> None:
        self._requests.add(slot, params)
        self.stock.add_request(slot, params)

    def apply_grammar_bitmask(self, _logits: Any, _batch: Any, ids: list[str], masks: Any) -> None:
        """Keeps the masks for the call that follows, which reads the logits through them."""
        self._grammar = Grammar(ids, masks) if ids else None

    def __call__(self, logits: torch.Tensor, inputs: Any, _draft_logits: None = None) -> Any:
        if self._requests.is_empty:  # the run that measures memory
            nans = torch.zeros(len(logits), dtype=torch.int32)
            return dataclasses.replace(self.stock(logits, inputs), num_nans=nans)
        batch = self._read(logits, inputs)
        drawn = self._requests.sample(batch, lambda chosen: self._ask_stock(batch, inputs, chosen))

        counts = batch.count(drawn.tokens >= 0)
        rejected = np.where(batch.samples, np.diff(batch.first_rows) - counts, 0).astype(np.int32)
        tokens = np.zeros((len(counts), self._rows_per_request if batch.has_drafts else 1), "i8")
        tokens[batch.owners, batch.depths] = np.maximum(drawn.tokens, 0)
        first_rows = batch.first_rows.tolist() if batch.has_drafts else None
        nans = None
        if drawn.failures or self._sharded or self.stock.compute_nans:
            # Counts are read by request, except by the gather of batch-sharded sampling.
            nans = torch.zeros(len(logits) if self._sharded else len(counts), dtype=torch.int32)
            for row in drawn.failures:
                count = int(logits[row].isnan().sum()) or _NOT_NAN
                nans[row if self._sharded else batch.owners[row]] = count
        return self._output_type(
            sampled_token_ids=torch.from_numpy(tokens),
            logprobs_tensors=drawn.scores and _tensors(drawn.scores, first_rows),
            num_nans=nans,
            num_sampled=torch.from_numpy(counts),
            num_rejected=torch.from_numpy(rejected),
        )

    def _read(self, logits: torch.Tensor, inputs: Any) -> Batch:
        states, slots = self.stock.req_states, inputs.idx_mapping_np
        grammar, self._grammar = self._grammar, None
        widths = self.stock.get_logprobs_dims(slots)
        prefilled = _array(states.prefill_len)[slots]
        lengths = _array(states.total_len)[slots]
        return Batch(
            logits=logits,
            first_rows=inputs.cu_num_logits_np,
            inputs=inputs.input_ids.numpy()[inputs.logits_indices.numpy()],
            most_rows=self._rows_per_request,
            grammar=grammar,
            top_n=widths and max(widths),
            request_ids=inputs.req_ids,
            media=self.media,
            slots=slots,
            samples=inputs.seq_lens.numpy()[: len(slots)] >= prefilled,
            has_sampled=lengths > prefilled,
            lengths=lengths,
            histories=_array(states.all_token_ids),
            prompt_lengths=_array(states.prompt_len),
            # For an unseeded request vLLM has drawn one, the same in every rank.
            seeds=_array(self.stock.sampling_states.seeds),
        )

    def _ask_stock(self, batch: Batch, inputs: Any, chosen: Any) -> Drawn:
        """Runs the stock sampler on the chosen requests alone."""
        rows = np.flatnonzero(np.isin(batch.owners, chosen))
        logits, depths = batch.logits[rows], batch.depths[rows]
        first_rows = np.append(np.flatnonzero(depths == 0), len(rows)).astype(np.int32)
        inputs = dataclasses.replace(
            inputs,
            req_ids=[inputs.req_ids[i] for i in chosen],
            num_reqs=len(chosen),
            cu_num_logits=torch.from_numpy(first_rows),
            cu_num_logits_np=first_rows,
            **{name: getattr(inputs, name)[chosen] for name in _BY_REQUEST},
            **{name: getattr(inputs, name)[rows] for name in _BY_ROW},
        )
        if batch.grammar:
            ids, masks = batch.grammar.only(inputs.req_ids)
            self.stock_grammar.apply_grammar_bitmask(logits, inputs, ids, masks)
        has_nan = logits.isnan().any(dim=1).numpy()
        output = (self.stock_verifier if depths.any() else self.stock)(logits, inputs)

        owners = np.cumsum(depths == 0) - 1
        tokens = output.sampled_token_ids.numpy()[owners, depths]
        tokens[depths >= output.num_sampled.numpy()[owners]] = -1
        failures = dict.fromkeys(np.flatnonzero(has_nan & (tokens >= 0)).tolist(), "a logit is NaN")
        scores = output.logprobs_tensors
        return Drawn(tokens, scores and Scores(*(each.numpy() for each in scores[:3])), failures)


def _score_prompts(worker: Any) -> None:
    """Swaps the one function that scores a chunk of prompt logits, for this worker's calls only."""
    module: Any = sys.modules[type(worker).__module__]
    compute = worker.compute_prompt_logprobs
    if not hasattr(module, "compute_topk_scores"):  # then stock scores the prompts
        return

    def score(logits: torch.Tensor, top_n: int, tokens: torch.Tensor, *, logits_mode: bool) -> Any:
        return _tensors(score_prompt(logits, tokens.numpy(), top_n, as_logits=logits_mode))

    def compute_with_tokpick(*arguments: Any) -> Any:
        stock, module.compute_topk_scores = module.compute_topk_scores, score
        try:
            return compute(*arguments)
        finally:
            module.compute_topk_scores = stock

    worker.compute_prompt_logprobs = compute_with_tokpick
