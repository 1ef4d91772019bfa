#!/usr/bin/env python3
"""Times llama-server and llama-cli with their own samplers and with tokpick, as Markdown.

The servers take turns token by token, once their heads are built, and every round starts new ones.
llama-cli is timed from its start to its exit. No side has a core to spare.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from lib.llama_server import JSON_TASKS, Json, Server, llama_server
from lib.tables import CONTROL, table
from lib.timer import Slice, Timer, count, cpu_name, timed

QUESTIONS = [
    "Tell me a story about a lighthouse keeper.",
    "Explain why the sky is blue.",
    "Write a Python function that merges two sorted lists.",
]
HINDI = ["एक किसान की लंबी कहानी हिंदी में सुनाइए।", "आसमान नीला क्यों होता है? विस्तार से समझाइए।"]
JAPANESE = ["灯台守の長い物語を日本語で書いてください。", "空が青い理由を詳しく説明してください。"]
# An output that repeats its prompt is what n-gram drafts are for.
COPYING = [
    "Copy this text exactly, and say nothing else:\n\nThe supply boat was nine days late, so the "
    "keeper counted her stores. She had twelve tins of lamp oil, three coils of rope and very "
    "little tea. Each dawn she climbed the stairs, looked at the sea, and wrote the weather in a "
    "green book that her father had begun forty years before."
]
UNFILTERED = {"top_k": 0, "top_p": 1, "min_p": 0}
TOP_P = UNFILTERED | {"top_p": 0.95}
SCHEMA = {"json_schema": True}
SETTINGS: dict[str, Json] = {
    CONTROL: {},
    "Defaults": {},
    "Hindi": {"questions": HINDI},
    "Japanese": {"questions": JAPANESE},
    "Copying": {"questions": COPYING},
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
# Each side's sampler and head, and whether it takes the draft.
SIDES = {
    "stock": (False, False, True),
    "twin": (False, False, True),
    "headless": (True, False, True),
    "tokpick": (True, True, True),
    "stock, no draft": (False, False, False),
    "tokpick, no draft": (True, True, False),
}
# The traced servers give only the sampling time, since their log would slow the others' tokens.
TRACED = ["stock", "headless"]
TRACE = re.compile(r"sampling took (\S+) us, and tokpick asked the grammar about (\d+) tokens\n")


def request_of(args: argparse.Namespace, server: Server, setting: Json, number: int) -> Json:
    fields: Json = setting | {"seed": number, "n_predict": args.tokens}
    questions = fields.pop("questions", QUESTIONS)
    question = questions[number % len(questions)]
    if "json_schema" in setting:
        question, fields["json_schema"] = JSON_TASKS[number % len(JSON_TASKS)]
    if not args.base:
        turns = [{"role": "user", "content": question}]
        question = server.post("/apply-template", messages=turns)["prompt"]
    return fields | {"prompt": question}


def sides(name: str, contenders: dict[str, Server]) -> dict[str, Server]:
    """In the control, a twin of stock takes tokpick's place."""
    if name == CONTROL:
        return {"stock": contenders["stock"], "tokpick": contenders["twin"]}
    return {side: each for side, each in contenders.items() if side != "twin"}


def post_all(server: Server, requests: list[Json]) -> list[Json]:
    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(lambda request: server.post("/completion", **request), requests))


def logged_steps(server: Server, after: int, least: int) -> list[tuple[str, str]]:
    while len(steps := TRACE.findall(server.log(), after)) < least:
        time.sleep(0.01)  # the log has a thread of its own
    return steps


def traced(server: Server, requests: list[Json], asked: list[float]) -> Iterator[Slice]:
    """The logged sampling time, as one slice, since a pause could fall within a step's time.

    Adds to `asked` the share of the vocabulary that each step put to the grammar.
    """
    logged = len(server.log())
    made = sum(each["tokens_predicted"] for each in post_all(server, requests))
    steps = logged_steps(server, logged, made)
    vocab = json.loads(server.call("/v1/models")[1])["data"][0]["meta"]["n_vocab"]
    asked += (int(tokens) / vocab for _, tokens in steps)
    yield Slice(1e-6 * sum(float(microseconds) for microseconds, _ in steps), len(steps))


def streamed(server: Server, requests: list[Json], drafts: Counter[str]) -> Iterator[Slice]:
    """A slice is a token for each request. A server cannot be asked to wait in the middle of a
    request, so its process is stopped whenever the clock is. Counts the drafted tokens."""
    made = [0] * len(requests)
    start = time.perf_counter()
    links = [server.send("/completion", request | {"stream": True}) for request in requests]
    streams = [filter(bytes.strip, link.getresponse()) for link in links]
    while any(events := [next(stream, b"") for stream in streams]):
        server.process.send_signal(signal.SIGSTOP)
        seconds, before = time.perf_counter() - start, sum(made)
        for slot, event in enumerate(events):
            if event:
                news = json.loads(event.removeprefix(b"data:"))
                made[slot] = news["tokens_predicted"]
                drafts.update({k: n for k, n in news.get("timings", {}).items() if "draft" in k})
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


def build_heads(server: Server) -> None:
    """Generates until the model's head has served, and so has its draft's if there is one."""
    for seed in range(200):
        server.complete(QUESTIONS[seed % 3], n_predict=32, ignore_eos=True, seed=seed)
        served = dict(re.findall(r"tokpick: (.*) has served (\d+)", server.log()))
        if served and "0" not in served.values():
            return
    raise SystemExit(f"the model gets no head:\n{server.log()[-1000:]}")


def draft_options(args: argparse.Namespace) -> list[Any]:
    if not args.draft or args.draft.startswith("ngram-"):
        return ["--spec-type", args.draft or "none"]
    threads = ["--threads-draft", args.threads]
    return ["--spec-type", "draft-simple", "--model-draft", args.draft, *threads]


@contextlib.contextmanager
def started(args: argparse.Namespace, side: str, trace: bool) -> Iterator[Server]:
    ours, head, drafts = SIDES[side]
    options = ["--parallel", max(args.slots), "--ctx-size", (192 + args.tokens) * max(args.slots)]
    options += draft_options(args) if drafts else []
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
        if head:
            build_heads(server)
        yield server
        if "the stock chain samples" in server.log():
            raise SystemExit("a setting did not run on tokpick")


@dataclass
class Measures:
    speed: Timer = field(default_factory=Timer)
    sampling: Timer = field(default_factory=Timer)
    asked: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    drafts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def time_servers(args: argparse.Namespace) -> dict[tuple[int, str], Measures]:
    measured = {
        (slots, name): Measures()
        for slots, name in itertools.product(args.slots, SETTINGS)
        if name in args.settings and (slots == 1 or name in BUSY_SETTINGS)
    }
    timed_sides = ["stock", "headless", "tokpick", *["twin"] * (CONTROL in args.settings)]
    timed_sides += ["stock, no draft", "tokpick, no draft"] if args.draft else []
    for number in range(args.rounds):
        with contextlib.ExitStack() as stack:
            servers = {s: stack.enter_context(started(args, s, False)) for s in timed_sides}
            tracers = {s: stack.enter_context(started(args, s, True)) for s in args.traced}
            for (slots, name), each in measured.items():
                requests = [
                    request_of(args, servers["stock"], SETTINGS[name], number * slots + slot)
                    | {"id_slot": slot}
                    for slot in range(slots)
                ]
                if tracers and name != CONTROL:
                    each.sampling.run_round(
                        {s: traced(it, requests, each.asked[s]) for s, it in tracers.items()}
                    )
                taking = sides(name, servers).items()
                # This reads the prompts, and lets a head time both ways for this many rows.
                for side, server in taking:
                    length = 8 if SIDES[side][1] else 1
                    post_all(server, [request | {"n_predict": length} for request in requests])
                each.speed.run_round(
                    {s: streamed(it, requests, each.drafts[s]) for s, it in taking}
                )
    return measured


def server_report(args: argparse.Namespace) -> str:
    lines = []
    for (slots, name), each in time_servers(args).items():
        line = {"Setting": name, "Clients": slots, **each.speed.beside_stock()}
        if name != CONTROL:
            line["Over `TOKPICK_HEAD=0`"] = each.speed.speed_up("tokpick", over="headless")
        if name != CONTROL and args.traced:
            stock, ours = (1e6 / each.sampling.rate(side) for side in TRACED)
            asked = each.asked["headless"]
            line["Sampling alone, µs"] = f"{stock:,.0f} → {ours:,.0f}"
            line["Checked by the grammar"] = f"{fmean(asked):.2%}" if any(asked) else ""
        if name != CONTROL and args.draft:
            counts = [each.drafts[side] for side in ("stock", "tokpick")]
            shares = (it["draft_n_accepted"] / max(it["draft_n"], 1) for it in counts)
            line["Drafts that pass"] = "{:.0%} → {:.0%}".format(*shares)
            rates = (each.speed.rate(f"{side}, no draft") for side in ("stock", "tokpick"))
            line["Tokens/s with no draft"] = "{:,.1f} → {:,.1f}".format(*rates)
            line["Over tokpick with none"] = each.speed.speed_up("tokpick", "tokpick, no draft")
        lines.append(line)
    return table(lines)


def cli_run(args: argparse.Namespace, tokens: int, seed: int, tokpick: bool) -> Iterator[Slice]:
    command = [args.prefix / "bin/llama-cli", "--model", args.model, "--threads", args.threads]
    command += ["--prompt", QUESTIONS[seed % 3], "--predict", tokens, "--seed", seed]
    command += ["--ignore-eos", "--single-turn", "--offline", "--ctx-size", 1024 + tokens]
    seconds, _ = timed(
        subprocess.run,
        list(map(str, command)),
        env=os.environ | {"TOKPICK": str(int(tokpick))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    yield Slice(seconds, tokens)


def cli_report(args: argparse.Namespace) -> str:
    timers = {tokens: Timer() for tokens in args.cli}
    for seed, (tokens, timer) in itertools.product(range(args.rounds), timers.items()):
        timer.run_round(
            {s: cli_run(args, tokens, seed, s != "stock") for s in ("stock", "tokpick")}
        )
    return table([{"Tokens": tokens, **timer.beside_stock()} for tokens, timer in timers.items()])


def main() -> None:
    names = list(SETTINGS)
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prefix", type=Path, help="the PREFIX of tools/build-llama.sh")
    add("model", type=Path, help="a GGUF file")
    add("--base", action="store_true", help="the model takes plain text, as GPT-2 does")
    add("--threads", type=count, default=1, help="the model's threads [1]")
    add("--tokens", type=count, default=32, help="the most in an output [32]")
    add("--rounds", type=count, default=6, help="more narrow the intervals [6]")
    add("--slots", type=count, nargs="+", default=[1, 16], help="clients at once [1 16]")
    add("--settings", nargs="+", choices=names, default=names, metavar="NAME")
    add("--brief", action="store_true", help="leave out the control and the sampling times")
    add("--draft", help="a draft model's file, or a kind of n-gram draft such as ngram-simple")
    add("--cli", type=count, nargs="+", metavar="TOKENS", help="time llama-cli, not the server")
    args = parser.parse_args()
    args.settings = (
        [n for n in args.settings if n != CONTROL] if args.brief else [CONTROL, *args.settings]
    )
    args.traced = [] if args.brief or args.draft else TRACED  # drafted tokens are not traced
    # Every side gets the same cores, one for each thread. One core can be a fifth slower than the
    # next, and unbound threads often resume on a single core, which costs half a token's time.
    os.environ |= {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"}

    print(f"{args.model.name} runs with --threads {args.threads}, on {cpu_name()}.\n", flush=True)
    print(cli_report(args) if args.cli else server_report(args))


if __name__ == "__main__":
    main()
