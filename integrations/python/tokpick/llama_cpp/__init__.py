"""Makes llama-cpp-python sample, skip its output projection and compute logprobs with tokpick."""

import functools
import inspect
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import llama_cpp

import tokpick
from tokpick._needs import require
from tokpick.llama_cpp._head import HeadContext, HeadStats, give_head
from tokpick.llama_cpp._logprobs import with_logprobs
from tokpick.llama_cpp._sampler import LogitBias, Sampler

__all__ = ["HeadStats", "head_stats", "patch"]

_log = logging.getLogger("tokpick")
_Model = TypeVar("_Model")
_KEYWORDS = frozenset(tokpick.Params.__annotations__) - {"endless"}
_signature = functools.cache(inspect.signature)
_CALLS = ["__call__", "create_completion", "create_chat_completion", "generate"]
_NEEDS = {
    "Llama.__init__": "_seed last_n_tokens_size input_ids n_tokens scores _model _logits_all "
    "_ctx _stack _lora_adapter context_params model_params",
    "Llama.generate": "sample",
    "Llama._create_completion": "prompt logprobs echo logit_bias logits_processor",
    "Llama._init_sampler": "temp top_k top_p min_p typical_p repeat_penalty frequency_penalty "
    "presence_penalty mirostat_mode mirostat_tau mirostat_eta logits_processor grammar",
    "Llama.sample": "_init_sampler _sampler sample",
    "Llama._input_ids": "",
    "_internals.LlamaContext.__init__": "model params verbose ctx _exit_stack",
    "_internals.LlamaContext": "decode get_logits_ith",
    "_internals.LlamaSampler.add_grammar": "",
    "_internals.LlamaSampler.accept": "",
    "MinTokensLogitsProcessor.__init__": "min_tokens token_eos",
    "llama_sampler_apply": "",
    "llama_sampler_chain_get": "",
    "llama_vocab_is_eog": "",
}


def _init_sampler(stock: Callable[..., Any], llm: Any, *args: Any, **kwargs: Any) -> Any:
    request = _signature(stock).bind(llm, *args, **kwargs)
    request.apply_defaults()
    added, llm._tokpick_drawn = vars(llm).get("_tokpick_keywords", {}), []
    try:
        return Sampler(llm, request.arguments, added)
    except tokpick.Error as reason:
        if added:
            raise
        _log.warning("tokpick: the stock chain samples this request: %s", reason)
        return stock(llm, *args, **kwargs)


def _take_keywords(stock: Callable[..., Any], llm: Any, *args: Any, **kwargs: Any) -> Any:
    """Leaves the keywords that only tokpick knows with the model, whenever this call runs."""
    own = _KEYWORDS.intersection(kwargs).difference(_signature(stock).parameters)
    added = {name: value for name in own if (value := kwargs.pop(name)) is not None}
    if not added:
        return stock(llm, *args, **kwargs)

    def run(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        llm._tokpick_keywords = added
        try:
            return call(*args, **kwargs)
        finally:
            llm._tokpick_keywords = {}

    def stream(steps: Any) -> Any:
        try:
            sent = yield run(next, steps)
            while True:
                sent = yield run(next, steps) if sent is None else run(steps.send, sent)
        except StopIteration:
            return

    if stock.__name__ == "sample":
        llm._sampler = None  # an earlier generation's would be used, with its own settings
    result = run(stock, llm, *args, **kwargs)
    return stream(result) if isinstance(result, Iterator) else result


def _sample(stock: Callable[..., int], llm: Any, *args: Any, **kwargs: Any) -> int:
    """Notes the token for the logprobs, since `input_ids` holds it only once it is evaluated."""
    if getattr(llm._ctx, "is_serving", False) and not isinstance(llm._sampler, Sampler):
        llm._ctx.get_logits_ith(-1)  # which the stock chain will read
    token: int = _take_keywords(stock, llm, *args, **kwargs)
    vars(llm).setdefault("_tokpick_drawn", []).append((llm.n_tokens, token))
    return token


def _create_completion(stock: Callable[..., Any], llm: Any, *args: Any, **kwargs: Any) -> Any:
    call = _signature(stock).bind(llm, *args, **kwargs)
    if biases := call.arguments.pop("logit_bias", None):
        bias = LogitBias({int(token): float(value) for token, value in biases.items()})
        call.arguments["logits_processor"] = [*(call.arguments.get("logits_processor") or []), bias]
    responses = with_logprobs(stock, llm, call)
    if not isinstance(llm._ctx, HeadContext):
        yield from responses
        return
    while True:
        with llm._ctx.serving():
            response = next(responses, None)
        if response is None:
            return
        if response["choices"][0]["finish_reason"]:
            _log.info("tokpick: the head's steps so far: %s", dict(head_stats(llm).steps))
        yield response


def _open_head(llm: Any) -> None:
    llm._tokpick_obstacle = obstacle = give_head(llm)
    _log.info("tokpick: the head is %s", f"off: {obstacle}" if obstacle else "on")


def _init(stock: Callable[..., None], llm: Any, *args: Any, **kwargs: Any) -> None:
    stock(llm, *args, **kwargs)
    _open_head(llm)


def head_stats(llm: Any) -> HeadStats:
    """How many of a model's steps the head has served, and why not the others."""
    if isinstance(llm._ctx, HeadContext):
        return llm._ctx.stats()
    obstacle = vars(llm).get("_tokpick_obstacle", "the model has not been given to patch")
    return HeadStats(Counter(), obstacle)


def _replace(model: type, name: str, method: Callable[..., Any]) -> None:
    current = getattr(model, name)
    stock = getattr(current, "tokpick_replaced", current)

    @functools.wraps(stock)
    def replacement(llm: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method(stock, llm, *args, **kwargs)

    vars(replacement)["tokpick_replaced"] = stock
    setattr(model, name, replacement)


@functools.cache
def _patched_subclass(model: type) -> type:
    """For one model, since Python looks for `__call__` in the class alone."""

    def reduce(llm: Any, protocol: int) -> tuple[Any, ...]:
        return object.__new__, (model,), llm.__getstate__()

    return patch(type(model.__name__, (model,), {"__reduce_ex__": reduce}))


def patch(llm: _Model) -> _Model:
    """Makes a `llama_cpp.Llama` use tokpick for completions, chat and streams, and returns it.
    Given the class, it does so for every model, those of llama-cpp-python's server too."""
    if not issubclass(llm if isinstance(llm, type) else type(llm), llama_cpp.Llama):
        raise TypeError(f"patch takes a llama_cpp.Llama or that class, not {type(llm).__name__}")
    if not isinstance(llm, type):
        if not hasattr(getattr(llm, "_init_sampler", None), "tokpick_replaced"):
            llm.__class__ = _patched_subclass(llm.__class__)  # type: ignore[arg-type]
        _open_head(llm)
        return llm
    require(llama_cpp, _NEEDS)
    _replace(llm, "__init__", _init)
    _replace(llm, "_init_sampler", _init_sampler)
    for name in _CALLS:
        _replace(llm, name, _take_keywords)
    _replace(llm, "sample", _sample)
    _replace(llm, "_create_completion", _create_completion)
    _log.info("tokpick %s: on", tokpick.__version__)
    return llm
