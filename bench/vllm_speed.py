#!/usr/bin/env python3
"""Times decoding steps of vLLM's CPU engine with its own samplers and with tokpick's, in turn.

Run it in the environment that tools/build-vllm-cpu.sh makes. It prints Markdown. An engine can be a
few percent quicker than its twin for life, so every round makes new ones, in a new process.
"""

import argparse
import contextlib
import itertools
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any
from unittest import mock

from lib.tables import CONTROL, table
from lib.timer import Slice, Timer, count, cpu_name, timed

os.environ |= {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_LOGGING_LEVEL": "ERROR"}
# Stock min-p and logprobs are meant to be compiled, and the cache is sized below.
for name in ("TORCHDYNAMO_DISABLE", "VLLM_CPU_KVCACHE_SPACE"):
    os.environ.pop(name, None)

import tokpick  # noqa: E402
import torch  # noqa: E402
import vllm  # noqa: E402
from vllm.sampling_params import StructuredOutputsParams  # noqa: E402

TOP_P = {"temperature": 0.8, "top_p": 0.95}
SETTINGS: dict[str, dict[str, Any]] = {
    CONTROL: {"temperature": 0.8},
    "Greedy": {"temperature": 0},
    "Temperature": {"temperature": 0.8},
    "Top-p": TOP_P,
    "Top-k, top-p": TOP_P | {"top_k": 40},
    "Min-p": {"temperature": 0.8, "min_p": 0.05},
    "Penalties": {"temperature": 0.8, "repetition_penalty": 1.1, "frequency_penalty": 0.3},
    "Bias, bad words": {
        "temperature": 0.8,
        "logit_bias": dict.fromkeys(range(1000, 1100), -5),
        "bad_words": ["once upon a time", "suddenly"],
    },
    "Grammar": {
        "temperature": 0.8,
        "structured_outputs": StructuredOutputsParams(regex="[A-Za-z ,.]+"),
        "min_tokens": 200,
    },
    "Greedy, 5 logprobs": {"temperature": 0, "logprobs": 5},
    "Top-p, 5 logprobs": TOP_P | {"logprobs": 5},
}

WORKERS = {"Stock": "auto", "Fused draw": "auto", "tokpick": "tokpick.vllm.Worker"}  # by path
BLOCK = 32
STEPS_IN_ROUND = 4
PREFACE = (
    "This book collects the tales that were told in the harbour towns of the north, on winter "
    "evenings when the boats could not go out. Some came from sailors and some from farmers, and "
    "a few are so old that nobody knows who told them first. They have been written down as they "
    "were heard, with nothing added and as little as possible left out. Each is short enough to be "
    "read aloud before the fire burns low, and each begins with somebody who wants what they "
    "cannot have. The first of them is still told today.\n\nThere was once a very"
)
ADJECTIVES = (
    "old young poor rich wise lazy proud small tall kind cruel brave shy sad clever strange"
)
NOUNS = "king queen fox sailor farmer girl boy cat wolf doctor soldier bird horse priest cook giant"


class Engine:
    """An engine in this process, with a clock around all that follows the model's logits."""

    def __init__(self, model: str, batch: int, dtype: str, worker: str) -> None:
        self._llm = vllm.LLM(
            model,
            worker_cls=worker,
            dtype=dtype,
            enforce_eager=True,
            block_size=BLOCK,
            max_model_len=512,
            max_num_seqs=batch,
            kv_cache_memory_bytes=2 << 30,
        )
        self._core = self._llm.llm_engine
        self._running: list[str] = []
        self._names = map(str, itertools.count())
        self.sampling_seconds = 0.0
        (runner,) = self._llm.collective_rpc(lambda worker: worker.model_runner)
        runner.sample = self._clocked(runner.sample, 1)
        runner.model.compute_logits = self._clocked(runner.model.compute_logits, -1)

    def _clocked(self, function: Callable[..., Any], sign: int) -> Callable[..., Any]:
        def clocked(*arguments: Any) -> Any:
            seconds, result = timed(function, *arguments)
            self.sampling_seconds += sign * seconds
            return result

        return clocked

    def start(self, batch: int, setting: dict[str, Any]) -> None:
        """Replaces the running requests. Their shared preface is whole blocks, computed once."""
        self._core.abort_request(self._running)
        encode = self._llm.get_tokenizer().encode
        preface = encode(PREFACE)
        preface = preface[len(preface) % BLOCK :]
        heroes = itertools.cycle(itertools.product(ADJECTIVES.split(), NOUNS.split()))
        self._running = list(itertools.islice(self._names, batch))
        for request, (adjective, noun) in zip(self._running, heroes, strict=False):
            prompt = preface + encode(f" {adjective} {noun}", add_special_tokens=False)
            params = vllm.SamplingParams(max_tokens=200, ignore_eos=True, **setting)
            self._core.add_request(request, {"prompt_token_ids": prompt}, params)
        while len(self._core.step()) < batch:
            pass
        self.step()  # in which stock compiles
        self.sampling_seconds = 0.0

    def step(self) -> Slice:
        seconds, outputs = timed(self._core.step)
        if len(outputs) != len(self._running):
            raise RuntimeError(f"{len(outputs)} of {len(self._running)} requests took a step")
        return Slice(seconds, len(outputs))


def fused_draw(
    logits: Any, slots: Any, temperatures: Any, seeds: Any, places: Any, **_: Any
) -> Any:
    """Two C++ kernels that vLLM ships, and that neither runner calls."""
    if not temperatures[slots].any():
        return torch.ops._C.greedy_argmax(logits.float())
    return torch.ops._C.fused_gumbel_argmax(logits.float(), seeds[slots] + places)


def kernels(path: str) -> contextlib.AbstractContextManager[Any]:
    """Puts vLLM's other C++ kernels into its standalone sampler."""
    if path != "Fused draw":
        return contextlib.nullcontext()
    return mock.patch.object(sys.modules["vllm.v1.worker.cpu.sampler"], "gumbel_sample", fused_draw)


def steps(engine: Engine, path: str) -> Iterator[Slice]:
    for _ in range(STEPS_IN_ROUND):
        with kernels(path):
            taken = engine.step()
        yield taken


@dataclass
class Measures:
    batch: int
    name: str
    speed: Timer = field(default_factory=Timer)
    sampling: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def run_round(args: argparse.Namespace, measured: list[Measures]) -> list[Measures]:
    """Each path has an engine of its own, so that their contexts grow alike."""
    engines = {
        path: Engine(args.model, max(args.batches), args.dtype, worker)
        for path, worker in WORKERS.items()
    }
    twins = {"Stock": engines["Stock"], "tokpick": engines["Fused draw"]}  # with its usual kernels
    for each in measured:
        taking = (twins if each.name == CONTROL else engines).items()
        for path, engine in taking:
            with kernels(path):
                engine.start(each.batch, SETTINGS[each.name])
        each.speed.run_round({path: steps(engine, path) for path, engine in taking})
        for path, engine in taking:
            each.sampling[path].append(engine.sampling_seconds / STEPS_IN_ROUND)
    return measured


def report_line(measures: Measures) -> dict[str, object]:
    batch, timer = measures.batch, measures.speed
    sampling = {path: fmean(seconds) for path, seconds in measures.sampling.items()}
    best = min(sampling.keys() - {"tokpick"}, key=lambda path: sampling[path])
    shares = [sampling[path] * timer.rate(path) / batch for path in (best, "tokpick")]
    return {
        f"Batch {batch}": measures.name,
        **{f"{path}, ms": 1e3 * sampling[path] if path in sampling else "" for path in WORKERS},
        "Share of a step, best stock → tokpick": "{:.1%} → {:.2%}".format(*shares),
        "Tokens/s": f"{timer.rate(best):.0f} → {timer.rate('tokpick'):.0f}",
        "Ratio": timer.speed_up("tokpick", over=best),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--batches", type=count, nargs="+", default=[64, 256])
    parser.add_argument("--settings", nargs="*", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--rounds", type=count, default=6)
    args = parser.parse_args()

    print(
        f"{cpu_name()} ({tokpick.isa()}), {torch.get_num_threads()} threads,"
        f" vLLM {vllm.__version__}, {args.model} in {args.dtype}, {args.rounds} rounds."
    )
    names = dict.fromkeys([CONTROL, *args.settings])
    for batch in args.batches:
        measured = [Measures(batch, name) for name in names]
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            for _ in range(args.rounds):
                measured = pool.submit(run_round, args, measured).result()
        print(f"\n{table([report_line(each) for each in measured])}", flush=True)


if __name__ == "__main__":
    main()
