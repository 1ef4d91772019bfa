"""Times llama-server and llama-cpp-python with their own samplers and with tokpick, as Markdown.

The two sides take turns, request by request, and change places in every round.
"""

import argparse
import importlib
import json
import os
import platform
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median

from lib.llama_server import JSON_TASKS, Json, Server, chat_prompt, llama_server

QUESTIONS = [
    "Tell me a story about a lighthouse keeper.",
    "Explain why the sky is blue.",
    "Write a Python function that merges two sorted lists.",
]
UNFILTERED = {"top_k": 0, "top_p": 1, "min_p": 0}
TOP_P = UNFILTERED | {"top_p": 0.95}
SCHEMA = {"json_schema": True}
SETTINGS: dict[str, Json] = {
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
BUSY_SETTINGS = ["Defaults", "Top-p alone", "JSON schema"]
PYTHON_SETTINGS: dict[str, Json] = {
    "Defaults": {},
    "`logprobs=5`": {"logprobs": 5},
    "JSON schema": SCHEMA,
    "JSON schema, Mirostat 2": SCHEMA | {"mirostat_mode": 2},
}
TRACE = re.compile(r"sampling took (\S+) us, and tokpick asked the grammar about (\d+) tokens\n")


@dataclass
class Tally:
    tokens: int = 0
    seconds: float = 0
    sampling_us: list[float] = field(default_factory=list)
    asked: list[float] = field(default_factory=list)  # shares of the vocabulary

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


Tallies = dict[str, tuple[Tally, Tally]]  # stock's and tokpick's, by setting


def request_of(setting: Json, number: int) -> Json:
    if "json_schema" not in setting:
        question = QUESTIONS[number % len(QUESTIONS)]
        return setting | {"prompt": chat_prompt(question), "seed": number}
    question, schema = JSON_TASKS[number % len(JSON_TASKS)]
    return setting | {"prompt": chat_prompt(question), "seed": number, "json_schema": schema}


def interleave(
    settings: Mapping[str, Json], rounds: int, run: Callable[[int, Json, int, Tally], None]
) -> Tallies:
    tallies: Tallies = defaultdict(lambda: (Tally(), Tally()))
    for number in range(rounds):
        for name, setting in settings.items():
            for side in (number % 2, 1 - number % 2):
                run(side, setting, number, tallies[name][side])
    return tallies


def time_requests(server: Server, requests: list[Json], tokens: int, tally: Tally) -> None:
    """Sends the requests at once, each to a slot that has already read its prompt."""

    def send(slot: int, **more: object) -> int:
        fields = requests[slot] | {"id_slot": slot} | more
        return int(server.post("/completion", **fields)["tokens_predicted"])

    def trace(after: int, count: int) -> list[tuple[str, str]]:
        while len(lines := TRACE.findall(server.log(), after)) < count:
            time.sleep(0.01)  # the log has a thread of its own
        return lines

    slots = range(len(requests))
    logged = len(server.log())
    with ThreadPoolExecutor(len(requests)) as pool:
        primed = sum(pool.map(lambda slot: send(slot, n_predict=1), slots))
        start = time.perf_counter()
        made = sum(pool.map(lambda slot: send(slot, n_predict=tokens), slots))
        tally.seconds += time.perf_counter() - start
    tally.tokens += made
    vocab = json.loads(server.call("/v1/models")[1])["data"][0]["meta"]["n_vocab"]
    for microseconds, questions in trace(logged, primed + made)[primed:]:
        tally.sampling_us.append(float(microseconds))
        tally.asked.append(int(questions) / vocab)


def time_servers(args: argparse.Namespace, slots: int, names: list[str], rounds: int) -> Tallies:
    options = (args.prefix, args.model, "--parallel", slots, "--ctx-size", 256 * slots)
    with (
        llama_server(*options, tokpick=False, threads=args.threads) as stock,
        llama_server(*options, tokpick=True, threads=args.threads) as ours,
    ):

        def run(side: int, setting: Json, number: int, tally: Tally) -> None:
            # A slot keeps its question, so that its prompt is read once.
            numbers = [number] if slots == 1 else range(48 * number, 48 * number + slots)
            requests = [request_of(setting, each) for each in numbers]
            time_requests((stock, ours)[side], requests, args.tokens, tally)

        tallies = interleave({name: SETTINGS[name] for name in names}, rounds, run)
        if "the stock chain samples" in ours.log():
            raise SystemExit("a setting did not run on tokpick")
        return tallies


def time_python(args: argparse.Namespace) -> Tallies:
    os.environ["LLAMA_CPP_LIB_PATH"] = str(args.prefix / "bin")
    llama_cpp = importlib.import_module("llama_cpp")
    options = {"n_threads": args.threads, "n_threads_batch": args.threads, "verbose": False}
    models = [llama_cpp.Llama(str(args.model), logits_all=True, **options) for _ in range(2)]
    importlib.import_module("tokpick.llama_cpp").patch(models[1])

    def run(side: int, setting: Json, number: int, tally: Tally) -> None:
        request = request_of(setting, number)
        if schema := request.pop("json_schema", None):
            request["grammar"] = llama_cpp.LlamaGrammar.from_json_schema(json.dumps(schema))
        models[side](request["prompt"], max_tokens=1)
        start = time.perf_counter()
        answer = models[side](max_tokens=args.tokens, **request)
        tally.seconds += time.perf_counter() - start
        tally.tokens += answer["usage"]["completion_tokens"]

    return interleave(PYTHON_SETTINGS, args.rounds // 2, run)


def table(tallies: Tallies, traced: bool = True) -> Iterator[str]:
    sampling = "Sampling, µs: stock | tokpick | Times lower | " if traced else ""
    yield f"| Setting | {sampling}Tokens/s: stock | tokpick | Ratio |"
    yield "|---|" + "--:|" * (6 if traced else 3)
    for name, (stock, ours) in tallies.items():
        cells = [f"{stock.rate:.1f}", f"{ours.rate:.1f}", f"{ours.rate / stock.rate:.2f}"]
        if traced:
            before, after = fmean(stock.sampling_us), fmean(ours.sampling_us)
            cells = [f"{before:,.0f}", f"{after:,.0f}", f"{before / after:.1f}", *cells]
        yield f"| {' | '.join([name, *cells])} |"


def remarks(tallies: Tallies) -> Iterator[str]:
    for side, name in enumerate(("stock", "tokpick")):
        plain, scored = tallies["Defaults"][side], tallies["`n_probs: 10`"][side]
        added = fmean(scored.sampling_us) - fmean(plain.sampling_us)
        yield f"- With {name}, `n_probs: 10` adds {added * plain.rate / 1e6:.2%} to a token."
    for name in ("JSON schema", "JSON schema, top-p alone"):
        asked = tallies[name][1].asked
        yield (
            f"- {name}: over {len(asked)} steps the grammar is asked about "
            f"{fmean(asked):.2%} of the vocabulary on average "
            f"(median {median(asked):.2%}, most {max(asked):.0%})."
        )


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the PREFIX of tools/build-llama.sh")
    parser.add_argument("model", type=Path, help="a GGUF file with ChatML's turns, as SmolLM2's")
    parser.add_argument("--threads", type=int, default=1, help="the model's threads [1]")
    parser.add_argument("--tokens", type=int, default=32, help="the most in an answer [32]")
    parser.add_argument("--rounds", type=int, default=6, help="for one slot; 3 or more [6]")
    args = parser.parse_args()
    if args.rounds < 3:
        parser.error("--rounds must be 3 or more")

    single = time_servers(args, 1, list(SETTINGS), args.rounds)
    print(f"{args.model.name} runs with --threads {args.threads}, on {cpu_name()}.\n")
    print("llama-server, one slot:\n", *table(single), "", sep="\n")
    print(*remarks(single), "", sep="\n", flush=True)
    busy = time_servers(args, 16, BUSY_SETTINGS, args.rounds // 3)
    print("llama-server, sixteen slots:\n", *table(busy), "", sep="\n", flush=True)
    print("llama-cpp-python:\n", *table(time_python(args), traced=False), sep="\n")


if __name__ == "__main__":
    main()
