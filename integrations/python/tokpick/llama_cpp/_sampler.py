"""tokpick in place of the chain of samplers that `Llama._init_sampler` builds."""

import functools
import weakref
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

import tokpick

_TOKEN_DATA = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
_NO_PENALTIES = {"repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}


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


class LogitBias(dict[int, float]):
    """`logit_bias` as a logits processor that can be told from the others."""

    def __call__(self, _input_ids: Any, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        scores[list(self)] += np.array(list(self.values()), np.float32)
        return scores


def _absorb(llm: Any, processor: Any, params: tokpick.Params) -> bool:
    """Turns one of llama-cpp-python's own processors into parameters, which need no full row."""
    is_min_tokens = type(processor) is llama_cpp.MinTokensLogitsProcessor  # as its server makes
    if is_min_tokens and processor.token_eos == llm.token_eos():
        params["min_tokens"] = max(processor.min_tokens, params.get("min_tokens", 0))
    elif isinstance(processor, LogitBias) and "bias" not in params:
        params["bias"] = {token: float(np.float32(bias)) for token, bias in processor.items()}
    else:
        return False
    return True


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


class Sampler:
    """Stands in for the chain of one generation. As there, the penalties do not see the prompt."""

    def __init__(self, llm: Any, request: dict[str, Any], added: tokpick.Params) -> None:
        self._llm = weakref.proxy(llm)
        self._vocab = llm.n_vocab()
        self._holds_prompt = any(map(added.get, ("dry_multiplier", "no_repeat_ngram", "bad_words")))
        params = _params(llm, request) | added
        processors = request["logits_processor"] or []
        self._processors = [each for each in processors if not _absorb(llm, each, params)]
        params["endless"] = not self._holds_prompt
        self._seed, self._has_own_seed = params["seed"], "seed" in added
        self._window = params.get("penalty_window", 0)
        if "end_tokens" not in params and any(map(params.get, ("min_tokens", "xtc_probability"))):
            params["end_tokens"] = _end_tokens(llm)
        history = llm.n_ctx() + 1 if self._holds_prompt else 2 * max(self._window, 128)
        self._sequence = tokpick.Sampler(self._vocab, history, **params)
        self._penalties: Any = {name: params.get(name, off) for name, off in _NO_PENALTIES.items()}
        self._end: tuple[int, int] | None = None  # the text's length, and its last token
        self._needs_all = bool(self._processors) or tokpick.needs_all_logits(**params)
        self._grammar = None if request["grammar"] is None else _Grammar(llm, request["grammar"])

    def _follow(self, text: NDArray[np.intc]) -> None:
        """For a first sample, or after the caller has evaluated tokens of its own."""
        if self._holds_prompt:
            self._sequence.reset()
            self._sequence.prompt(text)
        else:
            self._sequence.new_turn()
            follows_model = self._end and not self._has_own_seed  # whose seed may have been set
            self._sequence.reseed(_seed(self._llm) if follows_model else self._seed, position=0)
            self._sequence.context(text)

    def _keep_penalties_from_prompt(self) -> None:
        """DRY and the bans need the prompt in the history, so the window grows with the output."""
        drawn = self._sequence.position
        if self._window <= 0 or drawn <= self._window:
            penalties = self._penalties if drawn else _NO_PENALTIES
            self._sequence.update(penalty_window=drawn, **penalties)

    def _logits(self, ctx: Any, idx: int) -> NDArray[np.float32]:
        logits = np.ctypeslib.as_array(ctx.get_logits_ith(idx), (self._vocab,))
        if self._processors:
            logits = logits.copy()
            for processor in self._processors:
                logits[:] = processor(self._llm._input_ids, logits)
        return logits

    def sample(self, ctx: Any, idx: int = -1) -> int:
        llm = self._llm
        length = llm.n_tokens + idx + 1
        if self._end != (length, llm.input_ids.item(length - 1)):
            self._follow(llm.input_ids[:length])
        if self._holds_prompt and self._penalties != _NO_PENALTIES:
            self._keep_penalties_from_prompt()
        if getattr(ctx, "is_serving", False) and not self._needs_all:
            with ctx.row(idx) as row:
                token = self._sequence.sample(row, grammar=self._grammar)
        else:
            token = self._sequence.sample(self._logits(ctx, idx), grammar=self._grammar)
        self._sequence.accept(token)
        self._end = length + 1, token
        if self._grammar:
            self._grammar.accept(token)
        return token
