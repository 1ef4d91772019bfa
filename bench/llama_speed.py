#!/usr/bin/env python3
"""Times llama-server and llama-cpp-python with their own samplers and with tokpick, as Markdown.

The sides take turns token by token, and every round starts new servers and models.
"""

import argparse
import contextlib
import importlib
import itertools
import json
import os
import re
import signal
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from lib.llama_server import JSON_TASKS, Json, Server, chat_prompt, llama_server
from lib.tables import CONTROL, table
from lib.timer import Slice, Timer, count, cpu_name, timed

QUESTIONS = [
    "Tell me a story about a lighthouse keeper.",
    "Explain why the sky is blue.",
    "Write a Python function that merges two sorted lists.",
]
UNFILTERED = {"top_k": 0, "top_p": 1, "min_p": 0}
TOP_P = UNFILTERED | {"top_p": 0.95}
SCHEMA = {"json_schema": True}
SETTINGS: dict[str, Json] = {
    CONTROL: {},
    "Defaults": {},
    "Top-p alone": TOP_P,
    "JSON schema": SCHEMA,
    "JSON schema, top-p alone": SCHEMA | TOP_P,
    "JSON schema, top-n-sigma": SCHEMA | {"top_n_sigma": 1},
    "JSON schema, Mirostat 2": SCHEMA | {"mirostat": 2},
    "JSON schema, dynamic temperature": SCHEMA | UNFILTERED | {"top_k": 64, "dynatemp_range": 0.3},
    "JSON schema, typical": SCHEMA | {"typical_p": 0.9},
    "JSON schema, XTC": SCHEMA | {"xtc_probability": 0.5},
    "JSON schema, top-k alone": SCHEMA | UNFILTERED | {"top_k": 40},
    "`n_probs: 10`": {"n_probs": 10},
    "`n_probs: 10` after sampling": {"n_probs": 10, "post_sampling_probs": True},
    "Greedy": {"temperature": 0},
    "Temperature alone": UNFILTERED,
    "Typical alone": UNFILTERED | {"typical_p": 0.9},
    "Penalties and DRY": {"repeat_penalty": 1.1, "dry_multiplier": 0.8},
    "XTC and top-n-sigma": {"xtc_probability": 0.5, "top_n_sigma": 2},
    "Mirostat 2": {"mirostat": 2},
    "Adaptive-p": {"samplers": ["min_p", "adaptive_p"], "adaptive_target": 0.5},
}
BUSY_SETTINGS = [CONTROL, "Defaults", "Top-p alone", "JSON schema"]
PYTHON_SETTINGS: dict[str, Json] = {
    CONTROL: {},
    "Defaults": {},
    "`logprobs=5`": {"logprobs": 5},
    "JSON schema": SCHEMA,
    "JSON schema, Mirostat 2": SCHEMA | {"mirostat_mode": 2},
}
# The traced servers give only the sampling time, since their log would slow the others' tokens.
TIMED = ["stock", "twin", "headless", "tokpick"]
TRACED = ["stock", "headless"]
TRACE = re.compile(r"sampling took (\S+) us, and tokpick asked the grammar about (\d+) tokens\n")


def request_of(setting: Json, number: int) -> Json:
    if "json_schema" not in setting:
        question = QUESTIONS[number % len(QUESTIONS)]
        return setting | {"prompt": chat_prompt(question), "seed": number}
    question, schema = JSON_TASKS[number % len(JSON_TASKS)]
    return setting | {"prompt": chat_prompt(question), "seed": number, "json_schema": schema}


def sides(name: str, contenders: dict[str, Any]) -> dict[str, Any]:
    """In the control, a twin of stock takes tokpick's place."""
    if name == CONTROL:
        return {"stock": contenders["stock"], "tokpick": contenders["twin"]}
    return {side: each for side, each in contenders.items() if side != "twin"}


def logged_steps(server: Server, after: int, least: int) -> list[tuple[str, str]]:
    while len(steps := TRACE.findall(server.log(), after)) < least:
        time.sleep(0.01)  # the log has a thread of its own
    return steps


def traced(server: Server, requests: list[Json], asked: list[float]) -> Iterator[Slice]:
    """The logged sampling time, as one slice, since a pause could fall within a step's time.

    Adds to `asked` the share of the vocabulary that each step put to the grammar.
    """
    logged = len(server.log())
    with ThreadPoolExecutor(len(requests)) as pool:
        outputs = pool.map(lambda request: server.post("/completion", **request), requests)
        steps = logged_steps(server, logged, sum(each["tokens_predicted"] for each in outputs))
    vocab = json.loads(server.call("/v1/models")[1])["data"][0]["meta"]["n_vocab"]
    asked += (int(tokens) / vocab for _, tokens in steps)
    yield Slice(1e-6 * sum(float(microseconds) for microseconds, _ in steps), len(steps))


def streamed(server: Server, requests: list[Json]) -> Iterator[Slice]:
    """A slice is a token for each request. A server cannot be asked to wait in the middle of a
    request, so its process is stopped whenever the clock is."""
    made = [0] * len(requests)
    start = time.perf_counter()
    links = [server.send("/completion", request | {"stream": True}) for request in requests]
    streams = [filter(bytes.strip, link.getresponse()) for link in links]
    while any(events := [next(stream, b"") for stream in streams]):
        server.process.send_signal(signal.SIGSTOP)
        seconds, before = time.perf_counter() - start, sum(made)
        for slot, event in enumerate(events):
            if event:
                made[slot] = json.loads(event.removeprefix(b"data:"))["tokens_predicted"]
        yield Slice(seconds, sum(made) - before)
        start = time.perf_counter()
        server.process.send_signal(signal.SIGCONT)
    for link in links:
        link.close()


def unbind_helpers(server: Server) -> None:
    """The HTTP and log threads inherit the decoding thread's core, and would interrupt it."""
    pid = server.process.pid
    for thread in (int(path.name) for path in Path(f"/proc/{pid}/task").glob("*")):
        if thread != pid and os.sched_getaffinity(thread) == os.sched_getaffinity(pid):
            os.sched_setaffinity(thread, os.sched_getaffinity(0))


@contextlib.contextmanager
def started(args: argparse.Namespace, slots: int, side: str, trace: bool) -> Iterator[Server]:
    options = ["--parallel", slots, "--ctx-size", 256 * slots]
    ours, head = side in ("tokpick", "headless"), side == "tokpick"
    with llama_server(
        args.prefix,
        args.model,
        *options,
        tokpick=ours,
        head=head,
        trace=trace,
        threads=args.threads,
    ) as server:
        unbind_helpers(server)
        yield server
        if "the stock chain samples" in server.log():
            raise SystemExit("a setting did not run on tokpick")


@dataclass
class Measures:
    speed: Timer = field(default_factory=Timer)
    sampling: Timer = field(default_factory=Timer)
    asked: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def time_servers(args: argparse.Namespace, slots: int, names: Iterable[str]) -> dict[str, Measures]:
    measured = {name: Measures() for name in names if name in args.settings}
    for number in range(args.rounds):
        with contextlib.ExitStack() as stack:
            servers = {s: stack.enter_context(started(args, slots, s, False)) for s in TIMED}
            tracers = {s: stack.enter_context(started(args, slots, s, True)) for s in TRACED}
            for name, each in measured.items():
                requests = [
                    request_of(SETTINGS[name], number * slots + slot)
                    | {"id_slot": slot, "n_predict": args.tokens}
                    for slot in range(slots)
                ]
                if name != CONTROL:
                    each.sampling.run_round(
                        {s: traced(it, requests, each.asked[s]) for s, it in tracers.items()}
                    )
                taking = sides(name, servers).items()
                for (_, server), request in itertools.product(taking, requests):
                    server.post("/completion", **request | {"n_predict": 1})  # reads the prompt
                each.speed.run_round({side: streamed(it, requests) for side, it in taking})
    return measured


def speeds(timer: Timer) -> Json:
    return {
        "Tokens/s: stock": timer.rate("stock"),
        "Tokens/s: tokpick": timer.rate("tokpick"),
        "Over stock": timer.speed_up("tokpick", over="stock"),
    }


def server_report(measured: dict[str, Measures]) -> str:
    lines = []
    for name, each in measured.items():
        line = {"Setting": name, **speeds(each.speed)}
        if name != CONTROL:
            stock, ours = (1e6 / each.sampling.rate(side) for side in ("stock", "headless"))
            asked = each.asked["headless"]
            line["Over `TOKPICK_HEAD=0`"] = each.speed.speed_up("tokpick", over="headless")
            line["Sampling alone, µs"] = f"{stock:,.0f} → {ours:,.0f}"
            line["Checked by the grammar"] = f"{fmean(asked):.2%}" if any(asked) else ""
        lines.append(line)
    return table(lines)


def generated(model: Any, request: Json, tokens: int) -> Iterator[Slice]:
    """A slice is a token. The last chunk stands for one only if that is the end token."""
    model(request["prompt"], max_tokens=1)
    chunks = model(max_tokens=tokens, stream=True, **request)
    reason = None
    while not reason:
        seconds, chunk = timed(next, chunks)
        reason = chunk["choices"][0]["finish_reason"]
        yield Slice(seconds, 0 if reason == "length" else 1)


def python_report(args: argparse.Namespace) -> str:
    os.environ["LLAMA_CPP_LIB_PATH"] = str(args.prefix / "bin")
    llama_cpp = importlib.import_module("llama_cpp")
    options = {"n_threads": args.threads, "n_threads_batch": args.threads, "verbose": False}
    timers = {name: Timer() for name in PYTHON_SETTINGS if name in args.settings}
    for number in range(args.rounds):
        models = {
            side: llama_cpp.Llama(str(args.model), logits_all=True, **options)
            for side in ("stock", "twin", "tokpick")
        }
        importlib.import_module("tokpick.llama_cpp").patch(models["tokpick"])
        for name, timer in timers.items():
            request = request_of(PYTHON_SETTINGS[name], number)
            if schema := request.pop("json_schema", None):
                request["grammar"] = llama_cpp.LlamaGrammar.from_json_schema(json.dumps(schema))
            pair = sides(name, models).items()
            timer.run_round({side: generated(it, request, args.tokens) for side, it in pair})
    return table([{"Setting": name, **speeds(timer)} for name, timer in timers.items()])


def main() -> None:
    names = list(SETTINGS | PYTHON_SETTINGS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the PREFIX of tools/build-llama.sh")
    parser.add_argument("model", type=Path, help="a GGUF file with ChatML's turns, as SmolLM2's")
    parser.add_argument("--threads", type=count, default=1, help="the model's threads [1]")
    parser.add_argument("--tokens", type=count, default=32, help="the most in an output [32]")
    parser.add_argument("--rounds", type=count, default=6, help="more narrow the intervals [6]")
    parser.add_argument("--slots", type=count, nargs="+", default=[1, 16], help="[1 16]")
    parser.add_argument("--settings", nargs="*", choices=names, default=names, metavar="NAME")
    parser.add_argument("--no-python", action="store_true", help="leave out llama-cpp-python")
    args = parser.parse_args()
    args.settings = [CONTROL, *args.settings]
    # Every side gets the same cores, one for each thread. One core can be a fifth slower than the
    # next, and unbound threads often resume on a single core, which costs half a token's time.
    os.environ |= {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"}

    print(f"{args.model.name} runs with --threads {args.threads}, on {cpu_name()}.")
    for slots in args.slots:
        measured = time_servers(args, slots, SETTINGS if slots == 1 else BUSY_SETTINGS)
        print(f"\nllama-server with --parallel {slots}:\n\n{server_report(measured)}", flush=True)
    if not args.no_python:
        print(f"\nllama-cpp-python:\n\n{python_report(args)}")


if __name__ == "__main__":
    main()
