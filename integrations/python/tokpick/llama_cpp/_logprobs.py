"""The logprobs of a completion, in llama-cpp-python's form."""

import inspect
from collections.abc import Iterator
from typing import Any

import tokpick


def _spell(llm: Any, tokens: list[int], after: list[int]) -> str:
    return str(llm.detokenize(tokens, prev_tokens=after), "utf-8", "ignore")


def _logprobs(llm: Any, text: list[int], first: int, begin: int, offset: int, top_n: int) -> Any:
    """Of text[begin:]. The response starts at the token `first`, which has the given offset."""
    found: Any = {"tokens": [], "text_offset": [], "token_logprobs": [], "top_logprobs": []}
    for place in (each for each in range(begin, len(text)) if text[each] != llm.token_bos()):
        token, before, logprob, best = text[place], text[:place], None, None
        if first > 0 or found["tokens"]:  # an echo's first token has none
            row = llm.scores[place - 1]
            logprob, ids, values = tokpick.logprobs(row, token, min(top_n, len(row)))
            pairs = zip([*ids.tolist(), token], [*values.tolist(), logprob], strict=True)
            best = {_spell(llm, [each], before): value for each, value in pairs}
        found["tokens"].append(_spell(llm, [token], before))
        found["text_offset"].append(offset + len(_spell(llm, before[first:], before[:first])))
        found["token_logprobs"].append(logprob)
        found["top_logprobs"].append(best)
    return found


def with_logprobs(stock: Any, llm: Any, call: inspect.BoundArguments) -> Iterator[Any]:
    """The stock code sorts the whole vocabulary for each token's logprobs. So it is asked for
    none, and its responses get them here, from the logits that it keeps."""
    if (top_n := call.arguments.get("logprobs")) is None or top_n < 0 or not llm._logits_all:
        yield from stock(*call.args, **call.kwargs)
        return
    call.arguments["logprobs"], prompt, sent = None, call.arguments["prompt"], 0
    for number, response in enumerate(stock(*call.args, **call.kwargs)):
        (choice,), start = response["choices"], llm._tokpick_drawn[0][0]
        text = llm.input_ids[:start].tolist() + [token for _, token in llm._tokpick_drawn]
        if "usage" in response:  # which counts a BOS that stands in for an empty prompt
            end = start + response["usage"]["completion_tokens"] - (len(prompt) == 0)
            first, offset = (0, 0) if call.arguments.get("echo") else (start, len(prompt))
            choice["logprobs"] = _logprobs(llm, text[:end], first, first, offset, top_n)
        elif number == len(prompt) == 0 and not (choice["text"] or choice["finish_reason"]):
            continue  # the chunk of that BOS
        elif not choice["finish_reason"]:  # a chunk has the fewest tokens that spell its text
            begin = start + sent
            for end in range(begin + 1, len(text) + 1):
                if len(_spell(llm, text[begin:end], text[:begin])) >= len(choice["text"]):
                    break
            choice["logprobs"] = _logprobs(llm, text[:end], start, begin, len(prompt), top_n)
            sent = end - start
        yield response
