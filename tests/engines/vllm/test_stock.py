"""What tokpick cannot express goes to the stock sampler, with one line in the log."""

import pytest
from engines import INTERPRETED, REASONING, WORKER, answers, assert_same, run, start, tokens
from vllm.sampling_params import StructuredOutputsParams

SEEDED = {"seed": 4, "temperature": 1.3, "logprobs": 2}
DIGITS = {"structured_outputs": StructuredOutputsParams(regex="[0-9]+")}


@pytest.mark.parametrize(
    ("cause", "options", "fields"),
    [
        ("thinking_token_budget", {"reasoning_config": REASONING}, {"thinking_token_budget": 7}),
        ("trace_decode", {"enable_trace_replay": True}, {"trace_decode_token_ids": [9, 8, 7]}),
        (
            "logprob_token_ids",
            {"logprobs_mode": "processed_logprobs"},
            {"logprob_token_ids": [20, 300], "logprobs": 2} | DIGITS,
        ),
        ("refuses", {}, {"logit_bias": {300: float("nan")}}),
    ],
)
def test_only_those_requests_go_to_the_stock_sampler(model, log, cause, options, fields):
    """The two samplers give a seed different tokens, which shows who served each request."""
    ours, stock = start(model, worker_cls=WORKER, **options), start(model, **options)
    special = [SEEDED | fields, SEEDED | fields | {"seed": 5}]
    plain = [SEEDED | DIGITS, SEEDED | {"logprobs": 5}]
    mixed = run(ours, [plain[0], special[0], plain[1], special[1]])
    assert_same(mixed[1::2], run(stock, special))
    assert_same(mixed[0::2], run(ours, plain))
    assert tokens(mixed[2]) != answers(stock, plain[1:])[0]
    assert cause in log.pop()


@pytest.mark.skipif(not INTERPRETED, reason="the standalone runner has no custom processors")
def test_a_custom_processor_keeps_the_requests_that_it_acts_on(model, ours, log):
    from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

    class Force(LogitsProcessor):
        tokens = {}  # noqa: RUF012

        def add_request(self, slot, params):
            self.tokens[slot] = (params.extra_args or {}).get("force")
            return self.tokens[slot] is not None

        def apply(self, logits, context):
            for row, slot in enumerate(context.expanded_idx_mapping.tolist()):
                if self.tokens[slot] is not None:
                    logits[row, self.tokens[slot]] = 1000
            return logits

    engine = start(model, worker_cls=WORKER, logits_processors=[Force])
    forced = {"extra_args": {"force": 77}, "max_tokens": 3}
    assert answers(engine, [SEEDED, forced]) == [*answers(ours, [SEEDED]), [77] * 3]
    assert "Force" in log.pop()


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("watermarking", {"watermark_config": {"key": 42}}),
        ("sampling_mask", {"return_sampling_mask": True, "logprobs_mode": "processed_logprobs"}),
    ],
)
def test_some_engines_keep_the_stock_sampler(model, log, cause, options):
    requests = [SEEDED | {"top_k": 20}]
    ours = start(model, worker_cls=WORKER, **options)
    assert_same(run(ours, requests), run(start(model, **options), requests))
    assert cause in log.pop()
