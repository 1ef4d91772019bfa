"""Makes llama-cpp-python sample, and compute its logprobs, with tokpick.

`python -m tokpick.llama_cpp` runs its server so, and takes that server's options.
"""

import functools
import inspect
import logging
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import llama_cpp
import numpy as np
from llama_cpp._internals import LlamaSampler
from numpy.typing import NDArray

import tokpick

__all__ = ["patch"]

_log = logging.getLogger("tokpick")
_Model = TypeVar("_Model")
_Floats = NDArray[np.float32]
_TOKEN_DATA = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


def _params(llm: Any, request: dict[str, Any]) -> tokpick.Params:
    """The meaning of the chain that Llama._init_sampler builds. Values out of range become those
    in range that llama.cpp treats alike. Raises tokpick.Error if there is no such meaning."""

    def unit(name: str) -> float:
        return float(min(max(request[name], 0), 1))

    seed = llm._seed % 2**32
    params = tokpick.Params(order="llama.cpp", endless=True)
    params["seed"] = None if seed == llama_cpp.LLAMA_DEFAULT_SEED else seed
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
    """llama.cpp's grammar, asked about a few tokens at a time."""

    def __init__(self, llm: Any, grammar: Any) -> None:
        self.chain = LlamaSampler()
        self.chain.add_grammar(llm._model, grammar)
        if not llama_cpp.llama_sampler_chain_get(self.chain.sampler, 0):
            raise ValueError("the grammar does not parse")

    def __call__(self, ids: NDArray[np.int32]) -> NDArray[np.bool_]:
        questions = np.zeros(len(ids), _TOKEN_DATA)
        questions["id"] = ids
        data = questions.ctypes.data_as(llama_cpp.llama_token_data_p)
        array = llama_cpp.llama_token_data_array(data, len(ids), -1, False)
        llama_cpp.llama_sampler_apply(self.chain.sampler, array)
        return np.isfinite(questions["logit"])


class _Sampler:
    """Stands in for the chain of one generation. As there, the penalties do not see the prompt."""

    def __init__(self, llm: Any, request: dict[str, Any]) -> None:
        self._llm = weakref.proxy(llm)
        self._vocab = llm.n_vocab()
        history = 2 * max(llm.last_n_tokens_size, 128)
        self._sequence = tokpick.Sampler(self._vocab, history, **_params(llm, request))
        self._processors = request["logits_processor"]
        self._grammar = None if request["grammar"] is None else _Grammar(llm, request["grammar"])

    def sample(self, ctx: Any, idx: int = -1) -> int:
        logits = np.ctypeslib.as_array(ctx.get_logits_ith(idx), (self._vocab,))
        if self._processors:
            logits = logits.copy()
            for processor in self._processors:
                logits[:] = processor(self._llm._input_ids, logits)
        token = self._sequence.sample(logits, grammar=self._grammar)
        self._sequence.accept(token)
        if self._grammar:
            self._grammar.chain.accept(token)
        return token


def _init_sampler(stock: Callable[..., Any], llm: Any, *args: Any, **kwargs: Any) -> Any:
    request = inspect.signature(stock).bind(llm, *args, **kwargs)
    request.apply_defaults()
    try:
        return _Sampler(llm, request.arguments)
    except tokpick.Error as reason:
        _log.warning("tokpick: the stock chain samples this request: %s", reason)
        return stock(llm, *args, **kwargs)


class _Logprobs:
    """The log-softmax of a row or a matrix, of which only what is read is computed."""

    def __init__(self, logits: _Floats) -> None:
        self.logits = logits

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, index: Any) -> Any:
        if self.logits.ndim == 2:
            return _Logprobs(self.logits[index])
        return tokpick.logprobs(self.logits, index).logprob

    def __iter__(self) -> Iterator[Any]:
        if self.logits.ndim == 2:
            return map(_Logprobs, self.logits)
        return map(float, tokpick.log_softmax(self.logits))

    def tolist(self) -> "_Logprobs":
        return self


class _LlamaWithLazyLogprobs(llama_cpp.Llama):  # type: ignore[misc]
    logits_to_logprobs = _Logprobs


def _create_completion(stock: Any, llm: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs llama-cpp-python's own code, so that every answer keeps its form.

    That code has no hook for logprobs. For each token it takes `Llama.logits_to_logprobs(row)`,
    sorts `zip(logprobs, ids)` over the whole vocabulary, and keeps the first few. So it runs here
    with those two global names rebound: the first is lazy, and the second gives only the best few.
    """
    top_n = inspect.signature(stock).bind(llm, *args, **kwargs).arguments.get("logprobs")
    if top_n is None or top_n < 0:
        return stock(llm, *args, **kwargs)

    def zip_best(*columns: Any, strict: bool = False) -> Any:
        match columns:
            case (_Logprobs(logits=row), range()) if row.ndim == 1:
                best = tokpick.logprobs(row, 0, min(top_n, len(row)))
                columns = best.top_logprobs.tolist(), best.top_ids.tolist()
        return zip(*columns, strict=strict)

    names = stock.__globals__ | {"Llama": _LlamaWithLazyLogprobs, "zip": zip_best}
    rebound = types.FunctionType(stock.__code__, names, None, stock.__defaults__, stock.__closure__)
    return rebound(llm, *args, **kwargs)


def _replace(target: Any, method: Callable[..., Any]) -> None:
    is_class = isinstance(target, type)
    current = getattr(target if is_class else type(target), method.__name__)
    stock = getattr(current, "tokpick_replaced", current)
    # A strong reference would be a cycle, and keep the model's memory after `del llm`.
    owner = weakref.ref(target)

    @functools.wraps(stock)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        bound = () if is_class else (owner(),)
        return method(stock, *bound, *args, **kwargs)

    vars(replacement)["tokpick_replaced"] = stock
    setattr(target, method.__name__, replacement)


def patch(llm: _Model) -> _Model:
    """Makes a `llama_cpp.Llama` use tokpick for completions, chat and streams, and returns it.
    Given the class, it does so for every model, those of llama-cpp-python's server too."""
    if not issubclass(llm if isinstance(llm, type) else type(llm), llama_cpp.Llama):
        raise TypeError(f"patch takes a llama_cpp.Llama or that class, not {type(llm).__name__}")
    _replace(llm, _init_sampler)
    _replace(llm, _create_completion)
    return llm


if __name__ == "__main__":
    from llama_cpp.server.__main__ import main

    patch(llama_cpp.Llama)
    main()
