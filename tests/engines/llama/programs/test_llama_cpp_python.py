"""tokpick.llama_cpp.patch against the same model without it. LLAMA_CPP_LIB_PATH is PREFIX/bin."""

import itertools
import json
import pickle
import re
import subprocess
import sys
import weakref
from pathlib import Path

import jsonschema
import llama_cpp
import numpy as np
import pytest
import tokpick
from comparing import OPEN, STORY
from llama_server import JSON_TASKS, serve
from tiny_models import write_lora, write_model
from tokpick.llama_cpp import _adapter, head_stats, patch


def load(model, **options):
    threads = {"n_threads": 1, "n_threads_batch": 1}
    return llama_cpp.Llama(str(model), n_ctx=256, verbose=False, **threads, **options)


@pytest.fixture(scope="module")
def loaded(model):
    return load(model, logits_all=True), tokpick.llama_cpp.patch(load(model, logits_all=True))


@pytest.fixture
def models(loaded):
    """A cached prompt is evaluated in other batches, which moves the logits a little."""
    for llm in loaded:
        llm.reset()
    return loaded


def text(llm, prompt=OPEN, **fields):
    llm.reset()
    return llm(prompt, **{"max_tokens": 12} | fields)["choices"][0]["text"]


def assert_alike(actual, expected):
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        for key in expected.keys() - {"id", "created"}:
            assert_alike(actual[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, float | np.floating):
        assert actual == pytest.approx(expected, abs=1e-4)
    else:
        assert actual == expected


def ban_the_best(input_ids, scores):
    scores[np.argmax(scores)] = -np.inf if len(input_ids) % 2 else 1e3
    return scores


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {
            "repeat_penalty": 1.5,
            "frequency_penalty": 0.3,
            "presence_penalty": 0.2,
            "max_tokens": 24,
        },
        {"logit_bias": {198: 8.0}},
        {"logits_processor": llama_cpp.LogitsProcessorList([ban_the_best])},
        {"grammar": llama_cpp.LlamaGrammar.from_string('root ::= " " [A-Z]{9} "."')},
        {"logprobs": 3, "max_tokens": 4},
        {"logprobs": 0, "max_tokens": 2},
        {"logprobs": 2, "max_tokens": 2, "echo": True, "prompt": "<|im_start|>One, two"},
        {"logprobs": 1, "stop": ["."], "prompt": [2767, 28]},
        {"logprobs": 1, "logit_bias": {2: 100}},
        {"logprobs": 2, "max_tokens": 5, "stream": True, "stop": ". The end"},
        {"stream": True},
        {"temperature": 1, "top_p": -1},
        {"temperature": 1, "top_p": 3, "min_p": 2},
        {"temperature": 1, "typical_p": 0},
        {"temperature": 1, "mirostat_mode": 2, "mirostat_tau": 1e-3, "mirostat_eta": 0},
    ],
    ids=lambda fields: ",".join(fields),
)
def test_a_completion_that_leaves_no_choice_is_stocks(models, fields, caplog):
    fields = {"prompt": STORY, "max_tokens": 10, "temperature": 0} | fields
    stock, ours = (llm.create_completion(**fields) for llm in models)
    assert_alike(*((list(ours), list(stock)) if "stream" in fields else (ours, stock)))
    assert not caplog.records


@pytest.mark.parametrize("stream", [False, True])
def test_chat_with_logprobs_is_stocks(models, stream):
    fields = {"logprobs": True, "top_logprobs": 3, "max_tokens": 3, "temperature": 0}
    messages = [{"role": "user", "content": "Hello"}]
    stock, ours = (llm.create_chat_completion(messages, stream=stream, **fields) for llm in models)
    assert_alike(*((list(ours), list(stock)) if stream else (ours, stock)))


@pytest.mark.parametrize(
    ("fields", "params"),
    [
        ({}, {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05}),
        ({"temperature": -1, "top_k": 1}, {"temperature": 1}),
        ({"mirostat_mode": 2, "temperature": 3}, {"temperature": 1, "mirostat_tau": 5}),
    ],
)
def test_the_tokens_are_tokpicks(models, fields, params):
    llm = models[1]
    llm(OPEN, max_tokens=9, seed=11, **fields)
    sampler = tokpick.Sampler(llm.n_vocab(), order="llama.cpp", seed=11, **params)
    sampler.context(llm.input_ids[: llm.n_tokens - 8])
    for place in range(llm.n_tokens - 8, llm.n_tokens):
        assert sampler.sample(llm.scores[place - 1]) == llm.input_ids[place]
        sampler.accept(int(llm.input_ids[place]))


def test_sample_and_eval_in_a_loop_give_the_text_of_one_request(model):
    llm = tokpick.llama_cpp.patch(load(model))
    prompt = llm.tokenize(OPEN.encode())
    llm.set_seed(7)
    llm.eval(prompt)
    for _ in range(12):
        llm.eval([llm.sample(temp=1.2)])
    looped = llm.input_ids[len(prompt) : llm.n_tokens].tolist()
    llm.reset()
    assert list(itertools.islice(llm.generate(prompt, temp=1.2), 12)) == looped


def test_tokpicks_own_keywords_act_for_their_call_or_raise(models):
    llm, greedy = models[1], {"temperature": 0, "max_tokens": 3}
    (dog,) = llm.tokenize(b" dog", add_bos=False)
    plain = text(llm, STORY, **greedy)
    stream = llm(STORY, stream=True, allowed_ids=[dog], **greedy)
    assert text(llm, STORY, **greedy) == plain
    assert "".join(part["choices"][0]["text"] for part in stream) == " dog dog dog"
    chat = llm.create_chat_completion(
        [{"role": "user", "content": "Hi"}], allowed_ids=[dog], **greedy
    )
    assert chat["choices"][0]["message"]["content"] == " dog dog dog"
    refrain = STORY + " lamp. The keeper lit the lamp. The keeper lit the"
    assert text(llm, refrain, **greedy).startswith(" lamp")
    assert not text(llm, refrain, dry_multiplier=9, **greedy).startswith(" lamp")
    assert text(llm, xtc_probability=1, xtc_threshold=0.02, **greedy) != text(llm, **greedy)
    for fields in ({"xtc_probability": 2}, {"dry_multiplier": 1, "mirostat_mode": 1}):
        with pytest.raises(tokpick.Error):
            text(llm, **fields)
    with pytest.raises(TypeError, match="dry_multiplier"):
        text(models[0], dry_multiplier=1)
    assert type(pickle.loads(pickle.dumps(llm))) is llama_cpp.Llama


def test_min_tokens_and_xtc_know_every_token_that_ends_a_generation(models):
    llm = models[1]
    (end,) = llm.tokenize(b"<|endoftext|>", add_bos=False, special=True)
    assert end != llm.token_eos()

    def length(**fields):
        return llm(OPEN, max_tokens=12, seed=1, **fields)["usage"]["completion_tokens"]

    assert length(logit_bias={end: 100}) == 0
    assert length(logit_bias={end: 100}, min_tokens=8) == 8
    assert length(logit_bias={end: 100}, min_tokens=8, end_tokens=[2]) == 0
    assert length(logit_bias={end: 100}, bias={end: -1}, min_tokens=8) == 8

    def favour_the_end(_input_ids, scores):
        scores[[end, 500]] = 101, 100
        return scores

    # In llama.cpp's own order XTC spares no token.
    xtc = {"xtc_probability": 1, "logits_processor": [favour_the_end], "top_k": 2, "min_p": 0}
    assert length(**xtc) == 12
    assert length(order="default", **xtc) < 12


@pytest.mark.parametrize(
    ("idle", "penalties"),
    [
        ({"dry_multiplier": 1e-6}, {"presence_penalty": 5}),
        ({"no_repeat_ngram": 99}, {"repeat_penalty": 3, "penalty_window": 3, "temperature": 1}),
        ({"bad_words": [[7, 7]]}, {"frequency_penalty": -0.7, "penalty_window": 0}),
    ],
    ids=lambda fields: ",".join(fields),
)
def test_a_keyword_that_reads_the_prompt_does_not_show_it_to_the_penalties(models, idle, penalties):
    llm, refrain = models[1], "one two three, one two three, one two"
    fields = {"temperature": 0, "seed": 3} | penalties
    assert text(llm, refrain, **idle, **fields) == text(llm, refrain, **fields)


def test_a_version_that_lacks_something_is_named(monkeypatch):
    monkeypatch.delattr(llama_cpp._internals.LlamaSampler, "add_grammar")
    with pytest.raises(ImportError, match=r"lacks: _internals\.LlamaSampler\.add_grammar"):
        tokpick.llama_cpp.patch(type("Model", (llama_cpp.Llama,), {}))


def test_logprobs_belong_to_their_tokens_in_an_echo_and_in_split_characters(models, monkeypatch):
    monkeypatch.delattr(llama_cpp.Llama, "logits_to_logprobs")  # the stock code takes no part
    llm, prompt = models[1], "नमस्ते नमस्ते नमस्ते"
    fields = {"max_tokens": 9, "temperature": 0, "logprobs": 1}
    whole = llm(prompt, echo=True, **fields)["choices"][0]
    ids, logprobs = llm._input_ids[1:], whole["logprobs"]["token_logprobs"]
    expected = tokpick.log_softmax(llm.scores[: len(ids)])[np.arange(len(ids)), ids]
    assert_alike(logprobs[:-1], [None, *expected])
    llm.reset()
    *chunks, _ = (each["choices"][0] for each in llm(prompt, stream=True, **fields))
    assert prompt + "".join(each["text"] for each in chunks) == whole["text"]
    assert [x for each in chunks for x in each["logprobs"]["token_logprobs"]] == logprobs[-9:]
    assert len(chunks) < 9


def test_a_seed_repeats_its_text_and_no_seed_does_not(models):
    llm, hot = models[1], {"temperature": 2, "min_p": 0}
    assert text(llm, seed=4, **hot) == text(llm, seed=4, **hot)
    assert text(llm, seed=-1, **hot) != text(llm, seed=-1, **hot)
    assert text(llm, **hot) != text(llm, **hot)


def test_a_seed_keyword_outlasts_the_tokens_that_a_caller_sends(models):
    def tokens(llm):
        llm.reset()
        llm.set_seed(-1)
        steps = llm.generate([2767, 28], seed=5, temp=2, min_p=0)
        return [next(steps), steps.send([28]), *itertools.islice(steps, 9)]

    assert tokens(models[1]) == tokens(models[1])


def test_json_fits_its_schema(models):
    question, schema = JSON_TASKS[2]
    answer = models[1].create_chat_completion(
        [{"role": "user", "content": question}],
        response_format={"type": "json_object", "schema": schema},
        seed=1,
    )
    jsonschema.validate(json.loads(answer["choices"][0]["message"]["content"]), schema)


def test_mirostat_1_runs_on_the_stock_chain(models, caplog):
    stock, ours = (text(llm, mirostat_mode=1, seed=3, logit_bias={260: 4}) for llm in models)
    assert ours == stock
    assert len(caplog.records) == 1


def test_mistakes_are_named(models):
    with pytest.raises(ValueError, match="grammar does not parse"):
        text(models[1], grammar=llama_cpp.LlamaGrammar.from_string("root ::= ("))
    with pytest.raises(TypeError, match="not str"):
        tokpick.llama_cpp.patch("model.gguf")


def test_drafts_change_no_greedy_text_and_the_model_is_freed_at_once(models, model):
    draft = llama_cpp.llama_speculative.LlamaPromptLookupDecoding(num_pred_tokens=3)
    llm = tokpick.llama_cpp.patch(tokpick.llama_cpp.patch(load(model, draft_model=draft)))
    prompt = "one two three four five six, one two three four five six, one two"
    assert text(llm, prompt, temperature=0) == text(models[0], prompt, temperature=0)
    alive = weakref.ref(llm)
    del llm
    assert alive() is None


def test_its_server_samples_with_tokpick(models, model):
    command = [sys.executable, "-m", "tokpick.llama_cpp", "--model", model, "--n_ctx", 256]
    fields = {"max_tokens": 8, "seed": 5, "temperature": 1.5, "repeat_penalty": 1, "logprobs": 2}
    with serve([*command, "--n_threads", 1, "--n_threads_batch", 1], "/v1/models") as server:
        served = server.post("/v1/completions", prompt=OPEN, **fields)["choices"][0]
        dogs = server.post("/v1/completions", prompt=OPEN, max_tokens=2, allowed_ids=[2767])
        assert dogs["choices"][0]["text"] == models[0].detokenize([2767] * 2).decode()
        held = server.post("/v1/completions", prompt=OPEN, min_tokens=3, logit_bias={"0": 100})
        assert held["usage"]["completion_tokens"] == 3  # 0 ends a generation, but is not EOS
        assert f"tokpick {tokpick.__version__}: on" in server.log()
    assert_alike(
        served["logprobs"]["token_logprobs"],
        models[1](OPEN, **fields)["choices"][0]["logprobs"]["token_logprobs"],
    )
    assert served["text"] != text(models[0], **fields | {"logprobs": None})


def test_the_manuals_blocks_run(model, compiled_head, tmp_path, monkeypatch):
    page = (Path(__file__).parents[4] / "docs/llama-cpp-python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("model.gguf").symlink_to(model)
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert names["output"]["choices"][0]["text"]
    assert names["obstacle"] is None
    assert sum(names["steps"].values()) > 0


@pytest.fixture(scope="module")
def compiled_head(prefix):
    _adapter.path().unlink(missing_ok=True)
    command = [sys.executable, "-m", "tokpick.llama_cpp.compile_head"]
    refusal = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "give --source" in refusal.stderr
    subprocess.run([*command, "--source", prefix / "llama-cpp-python/vendor/llama.cpp"], check=True)


@pytest.fixture(scope="module")
def tiny(prefix, compiled_head, tmp_path_factory):
    return write_model(prefix, tmp_path_factory.mktemp("tiny"), "llama", "Q8_0")


def test_a_stream_from_an_empty_prompt_has_each_tokens_logprob(tiny):
    llm, fields = patch(load(tiny, logits_all=True)), {"max_tokens": 5, "seed": 1, "logprobs": 1}
    whole = llm("", **fields)["choices"][0]["logprobs"]["token_logprobs"]
    *chunks, _ = (each["choices"][0]["logprobs"] for each in llm("", stream=True, **fields))
    assert [each["token_logprobs"] for each in chunks] == [[each] for each in whole]


def repeat_until_served(path, monkeypatch, act, **options):
    """Compares a model that has a head with one that has none, until `act` meets a row that the
    head has just served. The real policy decides when that is."""
    ours = patch(load(path, **options))
    monkeypatch.setenv("TOKPICK_HEAD", "0")
    headless = patch(load(path, **options))
    for number in range(3000):
        results, prompt = [], [1, 300 + number]
        for llm in (headless, ours):
            start = text(llm, prompt[::-1], seed=number, max_tokens=3)
            served = head_stats(llm).steps["served"]
            first = text(llm, prompt, seed=number, max_tokens=1)
            was_served = head_stats(llm).steps["served"] > served
            results.append((start, first, act(llm, prompt)))
        assert results[0] == results[1]
        if was_served:
            assert head_stats(headless) == ({}, "TOKPICK_HEAD=0")
            return head_stats(ours)
    pytest.fail(f"the head never served: {head_stats(ours)}")


def going_on(**fields):
    """The prompt is cached, so the first token comes from the row that the last request left."""
    return lambda llm, prompt: llm(prompt, max_tokens=9, seed=1, **fields)["choices"]


AFTER_A_SKIPPED_ROW = {
    "defaults": going_on(),
    "penalties": going_on(temperature=0, repeat_penalty=1.5, dry_multiplier=1, min_tokens=5),
    "bias": going_on(logit_bias={5000: 30, 6000: 30}),
    "grammar": going_on(grammar=llama_cpp.LlamaGrammar.from_string("root ::= [a-f]+")),
    "processor": going_on(logits_processor=llama_cpp.LogitsProcessorList([ban_the_best])),
    "stock chain": going_on(mirostat_mode=1),
    "stream": lambda llm, prompt: [it["choices"] for it in llm(prompt, seed=1, stream=True)],
    "generate": lambda llm, prompt: list(itertools.islice(llm.generate(prompt), 3)),
    "low level": lambda llm, _: llama_cpp.llama_get_logits(llm.ctx)[: llm.n_vocab()],
}


@pytest.mark.parametrize("name", AFTER_A_SKIPPED_ROW)
def test_the_head_changes_no_token_and_no_logit(tiny, monkeypatch, name):
    steps, obstacle = repeat_until_served(tiny, monkeypatch, AFTER_A_SKIPPED_ROW[name])
    assert steps["unbuilt"] > 0
    assert obstacle is None


def test_a_model_in_use_keeps_its_text_and_its_lora(tiny, tmp_path):
    lora = str(write_lora(tmp_path / "lora.gguf"))
    stock, ours = (load(tiny, lora_path=lora) for _ in range(2))
    for llm in (stock, ours):
        llm.eval([1, 300, 301])
    patch(patch(ours))
    logits = [llama_cpp.llama_get_logits(llm.ctx)[:99] for llm in (stock, ours)]
    assert logits[0] == logits[1]
    assert text(ours, temperature=0) == text(stock, temperature=0)
    assert "LoRA" in head_stats(ours).obstacle


def test_a_patched_class_gives_each_model_a_head_or_says_why_not(tiny, monkeypatch, tmp_path):
    patched = patch(type("Model", (llama_cpp.Llama,), {}))

    def obstacle(**options):
        llm = patched(str(tiny), n_ctx=256, n_threads=1, verbose=False, **options)
        assert text(llm, [1, 300], temperature=0)
        stats, alive = head_stats(llm), weakref.ref(llm._ctx)
        del llm
        assert alive() is None
        return stats.obstacle

    assert obstacle() is None
    assert "logits_all" in obstacle(logits_all=True)
    assert "patch" in head_stats(load(tiny)).obstacle
    monkeypatch.setattr(_adapter, "path", lambda: tmp_path / "head.so")
    assert "run python -m tokpick.llama_cpp.compile_head" in obstacle()
    _adapter.path().write_text("damaged")
    assert "compiled again" in obstacle()
