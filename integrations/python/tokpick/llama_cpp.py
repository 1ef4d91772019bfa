"""Makes llama-cpp-python sample, and compute its logprobs, with tokpick.

`python -m tokpick.llama_cpp` runs its server so, and takes that server's options.
"""

import ctypes
import functools
import inspect
import logging
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import llama_cpp
import numpy as np
from numpy.typing import NDArray

import tokpick
from tokpick._needs import require

__all__ = ["patch"]

_log = logging.getLogger("tokpick")
_Model = TypeVar("_Model")
_Floats = NDArray[np.float32]
_TOKEN_DATA = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
_KEYWORDS = frozenset(tokpick.Params.__annotations__) - {"endless"}
_NO_PENALTIES = {"repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}
_signature = functools.cache(inspect.signature)
_CALLS = ["__call__", "create_completion", "create_chat_completion", "generate"]
_NEEDS = {
    "Llama.__init__": "_seed last_n_tokens_size input_ids n_tokens scores _model _logits_all",
    "Llama._create_completion": "prompt logprobs echo",
    "Llama._init_sampler": "temp top_k top_p min_p typical_p repeat_penalty frequency_penalty "
    "presence_penalty mirostat_mode mirostat_tau mirostat_eta logits_processor grammar",
    "Llama.sample": "_init_sampler _sampler sample",
    "Llama._input_ids": "",
    "_internals.LlamaContext.get_logits_ith": "",
    "_internals.LlamaSampler.add_grammar": "",
    "_internals.LlamaSampler.accept": "",
    "llama_sampler_apply": "",
    "llama_sampler_chain_get": "",
    "llama_vocab_is_eog": "",
}


def _seed(llm: Any) -> int | None:
    seed: int = llm._seed % 2**32
    return None if seed == llama_cpp.LLAMA_DEFAULT_SEED else seed


def _params(llm: Any, request: dict[str, Any]) -> tokpick.Params:
    """The meaning of the chain that Llama._init_sampler builds. Values out of range become those
    in range that llama.cpp treats alike. Raises tokpick.Error if there is no such meaning."""

    def unit(name: str) -> float:
        return float(min(max(request[name], 0), 1))

    params = tokpick.Params(order="llama.cpp", seed=_seed(llm))
    if llm.last_n_tokens_size > 0:
        params["penalty_window"] = llm.last_n_tokens_size
        params["repetition_penalty"] = request["repeat_penalty"]
        params["frequency_penalty"] = request["frequency_penalty"]
        params["presence_penalty"] = request["presence_penalty"]

    if request["temp"] <= 0:  # 0 is greedy, and less draws from the row as it is
        params["temperature"] = 1 if request["temp"] < 0 else 0
    elif request["mirostat_mode"] == 1:
        raise tokpick.Error("Mirostat 1 is not implemented")
    elif request["mirostat_mode"] == 2:
        if request["mirostat_tau"] <= 0:
            raise tokpick.Error("mirostat_tau is not above 0")
        params["temperature"] = 1
        params["mirostat_tau"] = request["mirostat_tau"]
        params["mirostat_eta"] = request["mirostat_eta"]
    else:
        params["temperature"] = request["temp"]
        params["top_k"] = request["top_k"]
        params["typical_p"] = unit("typical_p")
        params["top_p"] = unit("top_p")
        params["min_p"] = unit("min_p")
    return params


class _Grammar:
    """llama.cpp's grammar as a callback, which checks a few tokens at a time."""

    def __init__(self, llm: Any, grammar: Any) -> None:
        self.chain = llama_cpp._internals.LlamaSampler()
        self.chain.add_grammar(llm._model, grammar)
        if not llama_cpp.llama_sampler_chain_get(self.chain.sampler, 0):
            raise ValueError("the grammar does not parse")
        self._vocab, self._checked = llm.n_vocab(), 0
        self._all: NDArray[np.bool_] | None = None

    def accept(self, token: int) -> None:
        self.chain.accept(token)
        self._checked, self._all = 0, None

    def __call__(self, ids: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Each call into llama.cpp is expensive, so a step that needs many checks all in one."""
        self._checked += len(ids)
        if self._all is None and self._checked > self._vocab // 32:
            self._all = self._check(np.arange(self._vocab, dtype=np.int32))
        return self._check(ids) if self._all is None else self._all[ids]

    def _check(self, ids: NDArray[np.int32]) -> NDArray[np.bool_]:
        candidates = np.zeros(len(ids), _TOKEN_DATA)
        candidates["id"] = ids
        data = candidates.ctypes.data_as(llama_cpp.llama_token_data_p)
        array = llama_cpp.llama_token_data_array(data, len(ids), -1, False)
        llama_cpp.llama_sampler_apply(self.chain.sampler, array)
        return np.isfinite(candidates["logit"])


def _end_tokens(llm: Any) -> list[int]:
    """Every token that ends a generation. Finding them takes a call for each token, so once."""
    if "_tokpick_ends" not in vars(llm):
        is_end = functools.partial(llama_cpp.llama_vocab_is_eog, llm._model.vocab)
        llm._tokpick_ends = list(filter(is_end, range(llm.n_vocab())))
    return list(llm._tokpick_ends)


class _Sampler:
    """Stands in for the chain of one generation. As there, the penalties do not see the prompt."""

    def __init__(self, llm: Any, request: dict[str, Any], added: tokpick.Params) -> None:
        self._llm = weakref.proxy(llm)
        self._vocab = llm.n_vocab()
        self._holds_prompt = any(map(added.get, ("dry_multiplier", "no_repeat_ngram", "bad_words")))
        params = _params(llm, request) | added
        params["endless"] = not self._holds_prompt
        self._seed, self._window = params["seed"], params.get("penalty_window", 0)
        if "end_tokens" not in added and (added.get("min_tokens") or added.get("xtc_probability")):
            params["end_tokens"] = _end_tokens(llm)
        history = llm.n_ctx() + 1 if self._holds_prompt else 2 * max(self._window, 128)
        self._sequence = tokpick.Sampler(self._vocab, history, **params)
        self._penalties: Any = {name: params.get(name, off) for name, off in _NO_PENALTIES.items()}
        self._end: tuple[int, int] | None = None  # the text's length, and its last token
        self._rows: dict[int, _Floats] = {}  # by address, since making a view takes long
        self._processors = request["logits_processor"]
        self._grammar = None if request["grammar"] is None else _Grammar(llm, request["grammar"])

    def _follow(self, text: NDArray[np.intc]) -> None:
        """For a first sample, or after the caller has evaluated tokens of its own."""
        if self._holds_prompt:
            self._sequence.reset()
            self._sequence.prompt(text)
        else:
            self._sequence.new_turn()
            self._sequence.reseed(_seed(self._llm) if self._end else self._seed, position=0)
            self._sequence.context(text)

    def _keep_penalties_from_prompt(self) -> None:
        """DRY and the bans need the prompt in the history, so the window grows with the output."""
        drawn = self._sequence.position
        if self._window <= 0 or drawn <= self._window:
            penalties = self._penalties if drawn else _NO_PENALTIES
            self._sequence.update(penalty_window=drawn, **penalties)

    def sample(self, ctx: Any, idx: int = -1) -> int:
        """The model has just emptied the caches, so each further call here costs microseconds."""
        llm = self._llm
        length = llm.n_tokens + idx + 1
        if self._end != (length, llm.input_ids.item(length - 1)):
            self._follow(llm.input_ids[:length])
        if self._holds_prompt and self._penalties != _NO_PENALTIES:
            self._keep_penalties_from_prompt()
        row = ctx.get_logits_ith(idx)
        address = ctypes.addressof(row.contents)
        logits = self._rows.get(address)
        if logits is None:
            logits = self._rows[address] = np.ctypeslib.as_array(row, (self._vocab,))
        if self._processors:
            logits = logits.copy()
            for processor in self._processors:
                logits[:] = processor(llm._input_ids, logits)
        token = self._sequence.sample(logits, grammar=self._grammar)
        self._sequence.accept(token)
        self._end = length + 1, token
        if self._grammar:
            self._grammar.accept(token)
        return token


def _init_sampler(stock: Callable[..., Any], llm: Any, *args: Any, **kwargs: Any) -> Any:
    request = _signature(stock).bind(llm, *args, **kwargs)
    request.apply_defaults()
    added, llm._tokpick_drawn = vars(llm).get("_tokpick_keywords", {}), []
    try:
        return _Sampler(llm, request.arguments, added)
    except tokpick.Error as reason:
        if added:
            raise
        _log.warning("tokpick: the stock chain samples this request: %s", reason)
        return stock(llm, *args, **kwargs)


@functools.cache
def _keywords_added_to(stock: Callable[..., Any]) -> frozenset[str]:
    return _KEYWORDS.difference(_signature(stock).parameters)


def _take_keywords(stock: Callable[..., Any], llm: Any, *args: Any, **kwargs: Any) -> Any:
    """Leaves the keywords that only tokpick knows with the model, whenever this call runs."""
    own = _keywords_added_to(stock)
    if own.isdisjoint(kwargs):
        return stock(llm, *args, **kwargs)
    added = {name: value for name in own if (value := kwargs.pop(name, None)) is not None}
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
    token: int = _take_keywords(stock, llm, *args, **kwargs)
    vars(llm).setdefault("_tokpick_drawn", []).append((llm.n_tokens, token))
    return token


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


def _create_completion(stock: Callable[..., Any], llm: Any, *args: Any, **kwargs: Any) -> Any:
    """The stock code sorts the whole vocabulary for each token's logprobs. So it is asked for
    none, and its responses get them here, from the logits that it keeps."""
    call = _signature(stock).bind(llm, *args, **kwargs)
    if (top_n := call.arguments.get("logprobs")) is None or top_n < 0 or not llm._logits_all:
        yield from stock(llm, *args, **kwargs)
        return
    call.arguments["logprobs"], prompt, sent = None, call.arguments["prompt"], 0
    for response in stock(*call.args, **call.kwargs):
        (choice,), start = response["choices"], llm._tokpick_drawn[0][0]
        text = llm.input_ids[:start].tolist() + [token for _, token in llm._tokpick_drawn]
        if "usage" in response:  # which counts a BOS that stands in for an empty prompt
            end = start + response["usage"]["completion_tokens"] - (len(prompt) == 0)
            first, offset = (0, 0) if call.arguments.get("echo") else (start, len(prompt))
            choice["logprobs"] = _logprobs(llm, text[:end], first, first, offset, top_n)
        elif not choice["finish_reason"]:  # a chunk has the fewest tokens that spell its text
            begin = start + sent
            for end in range(begin + 1, len(text) + 1):
                if len(_spell(llm, text[begin:end], text[:begin])) >= len(choice["text"]):
                    break
            choice["logprobs"] = _logprobs(llm, text[:end], start, begin, len(prompt), top_n)
            sent = end - start
        yield response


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
        if "tokpick_replaced" not in vars(getattr(llm, "_init_sampler", patch)):
            llm.__class__ = _patched_subclass(llm.__class__)  # type: ignore[arg-type]
        return llm
    require(llama_cpp, _NEEDS)
    _replace(llm, "_init_sampler", _init_sampler)
    for name in _CALLS:
        _replace(llm, name, _take_keywords)
    _replace(llm, "sample", _sample)
    _replace(llm, "_create_completion", _create_completion)
    _log.info("tokpick %s: on", tokpick.__version__)
    return llm


def _serve() -> None:
    import pydantic
    from llama_cpp.server import types as requests

    for name in ("CreateCompletionRequest", "CreateChatCompletionRequest"):
        stock = getattr(requests, name)
        known = {*stock.model_fields, *inspect.signature(llama_cpp.Llama.__call__).parameters}
        added: dict[str, Any] = {
            keyword: (kind | None, None)
            for keyword, kind in tokpick.Params.__annotations__.items()
            if keyword in _KEYWORDS - known
        }
        setattr(requests, name, pydantic.create_model(name, __base__=stock, **added))
    from llama_cpp.server.__main__ import main  # which binds those names

    _log.addHandler(logging.StreamHandler())
    _log.setLevel(logging.INFO)
    patch(llama_cpp.Llama)
    main()


if __name__ == "__main__":
    _serve()
