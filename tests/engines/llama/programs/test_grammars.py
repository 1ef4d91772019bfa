"""Grammars, schemas and the reasoning budget."""

import json
import re
from statistics import fmean

import jsonschema
import pytest
from comparing import OPEN, ask_both, assert_same_distribution, complete_and_count, distribution
from llama_server import JSON_TASKS, chat_prompt

VOCAB = 49152


def grammar_checks(server, task, **fields):
    """Generates JSON that fits, and gives how many tokens the grammar checked at each step."""
    (question, schema), before = task, len(server.log())
    fields |= {"json_schema": schema, "n_predict": 200}
    answer, lines = complete_and_count(server, chat_prompt(question), **fields)
    assert (answer["stop_type"], lines) == ("eos", 0)
    jsonschema.validate(json.loads(answer["content"]), schema)
    return [int(count) for count in re.findall(r"grammar about (\d+)", server.log()[before:])]


def test_json_fits_its_schema_and_takes_few_questions(servers):
    asked = []
    for seed in range(9):
        asked += grammar_checks(servers[1], JSON_TASKS[seed % 3], seed=seed)
    assert len(asked) > 200
    assert min(asked) >= 1
    assert fmean(asked) <= 0.01 * VOCAB


WEIGHING = [
    {"top_n_sigma": 1},
    {"mirostat": 2},
    {"dynatemp_range": 0.3, "top_k": 64, "top_p": 1, "min_p": 0},
    {"typical_p": 0.9},
    {"xtc_probability": 1, "xtc_threshold": 0.45},
    {"samplers": ["top_k", "adaptive_p"], "adaptive_target": 0.9},
    {"top_p": 1, "min_p": 0, "n_probs": 5, "post_sampling_probs": True},
]


@pytest.mark.parametrize("fields", WEIGHING, ids=json.dumps)
def test_a_filter_that_weighs_every_token_asks_only_what_stock_does(servers, fields):
    """That is one question, and the whole vocabulary only if the first draw was illegal."""
    asked = grammar_checks(servers[1], JSON_TASKS[0], seed=1, **fields)
    assert set(asked) <= {1, 1 + VOCAB}
    assert asked.count(1) > 0.7 * len(asked)


def test_a_second_draw_follows_the_masked_distribution(servers):
    """Typical keeps no digit at first, so each token is a second draw."""
    fields = {"grammar": "root ::= [24579]", "typical_p": 0.99, "top_k": 3, "min_p": 0, "top_p": 1}
    fields |= {"n_predict": 1, "n_probs": 5, "post_sampling_probs": True}
    stock, ours = ask_both(servers, OPEN, **fields)
    assert len(distribution(ours)) == 3
    assert_same_distribution(distribution(stock), distribution(ours))


@pytest.mark.parametrize(("question", "schema"), JSON_TASKS)
def test_greedy_json_is_stocks(servers, question, schema):
    fields = {"json_schema": schema, "temperature": 0, "n_predict": 40}
    stock, ours = ask_both(servers, chat_prompt(question), **fields)
    assert ours["content"] == stock["content"]


def test_chat_with_a_response_format_and_logprobs(servers):
    question, schema = JSON_TASKS[2]
    choice = servers[1].post(
        "/v1/chat/completions",
        messages=[{"role": "user", "content": question}],
        response_format={"type": "json_schema", "json_schema": {"schema": schema}},
        logprobs=True,
        top_logprobs=3,
        seed=1,
    )["choices"][0]
    jsonschema.validate(json.loads(choice["message"]["content"]), schema)
    assert {len(step["top_logprobs"]) for step in choice["logprobs"]["content"]} == {3}


@pytest.mark.parametrize("fields", [{}, {"top_k": 0, "min_p": 0.001, "top_p": 0.8}], ids=json.dumps)
def test_the_grammar_comes_first(servers, fields):
    """Some of the likeliest tokens are legal and some are not. A large bias on the legal ones makes
    stock filter them alone."""
    stock, ours = servers
    prompt, digits = "The number of apples is ", "24579"
    fields = fields | {"n_predict": 1, "n_probs": 20, "post_sampling_probs": True}
    fields["cache_prompt"] = False
    expected = stock.complete(prompt, logit_bias=[[digit, 60] for digit in digits], **fields)
    actual = ours.complete(prompt, grammar=f"root ::= [{digits}]", **fields)
    assert len(distribution(actual)) > 1
    assert_same_distribution(distribution(expected), distribution(actual))


def test_a_lazy_grammar_waits_for_its_trigger(servers):
    fields = {"grammar_lazy": True, "grammar_triggers": [{"type": 2, "value": "7"}]}
    fields |= {"grammar": 'root ::= "7 dwarfs" [a-z ]{5} "!"', "temperature": 0, "n_predict": 30}
    stock, ours = ask_both(servers, "1, 2, 3, 4, 5,", **fields)
    assert re.fullmatch(r" 6, 7 dwarfs[a-z ]{5}!", ours["content"])
    assert ours["content"] == stock["content"]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_spent_reasoning_budget_forces_its_end(servers, lazy):
    """The model counts, and its 4 starts the thought."""
    fields = {
        "reasoning_budget_start_tag": "4",
        "reasoning_budget_end_tag": "</think>",
        "reasoning_budget_message": " Enough.",
        "reasoning_budget_tokens": 7,
        "n_predict": 18,
    }
    if lazy:  # the trigger does not count while the model thinks
        fields |= {"grammar_lazy": True, "grammar_triggers": [{"type": 2, "value": "5"}]}
        fields["grammar"] = 'root ::= "5 gold rings"'
    stock, ours = ask_both(servers, "0, 1, 2, 3,", temperature=0, **fields)
    assert ours["content"] == stock["content"]
    fields["logit_bias"] = [[" Enough", False]]  # the budget's message is forced all the same
    drawn, _ = complete_and_count(servers[1], "0, 1, 2, 3,", seed=2, min_p=0.5, **fields)
    assert "ending the sequence" not in servers[1].log()
    for answer in (ours, drawn):
        assert answer["content"].startswith(" 4, 5, 6, Enough.</think>")


def test_a_dead_end_is_an_error_for_that_request_alone(servers):
    ours = servers[1]
    request = {"prompt": OPEN, "grammar": 'root ::= "7"', "logit_bias": [["7", False]]}
    status, text = ours.call("/completion", request)
    assert status == 500
    assert "tokpick: " in text
    assert ours.complete(OPEN, n_predict=2)["tokens_predicted"] == 2
