"""Gives a model a context whose output projection the llama.cpp adapter's head can skip."""

import contextlib
import ctypes
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import llama_cpp

from tokpick.llama_cpp import _adapter


class HeadStats(NamedTuple):
    steps: Counter[str]  # "served", and each reason for which a step was not
    obstacle: str | None  # why the head is off altogether


class HeadContext(llama_cpp._internals.LlamaContext):  # type: ignore[misc]
    """The head acts only within `serving`, where nothing but the sampler reads logits. Whoever asks
    for `ctx` elsewhere may read them too, so a row that was skipped is computed first."""

    is_serving = _may_have_skipped = False

    def __init__(self, llm: Any, library: ctypes.CDLL) -> None:
        self._library, self._head = library, ctypes.c_void_p()
        params = type(llm.context_params).from_buffer_copy(llm.context_params)
        path = os.fsencode(os.path.realpath(llm.model_path))
        library.tokpick_llama_head_create(path, ctypes.byref(params), ctypes.byref(self._head))
        library.tokpick_llama_head_pause(self._head, True)
        super().__init__(model=llm._model, params=params, verbose=llm.verbose)
        self._exit_stack.callback(self._destroy_head)

    def _destroy_head(self) -> None:
        self._library.tokpick_llama_head_destroy(self._head)
        self._head, self._may_have_skipped = ctypes.c_void_p(), False

    @property
    def ctx(self) -> Any:
        if self._may_have_skipped and not self.is_serving:
            self._may_have_skipped = False
            self.get_logits_ith(-1)
        return self._pointer

    @ctx.setter
    def ctx(self, pointer: Any) -> None:
        self._pointer = pointer

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        self.is_serving = True
        self._library.tokpick_llama_head_pause(self._head, False)
        try:
            yield
        finally:
            self._library.tokpick_llama_head_pause(self._head, True)
            self.is_serving = False

    def decode(self, batch: Any) -> None:
        self._may_have_skipped = False
        super().decode(batch)
        self._may_have_skipped = self.is_serving

    def get_logits_ith(self, i: int) -> Any:
        return self._library.tokpick_llama_head_logits(self._head, self._pointer, i)

    @contextlib.contextmanager
    def row(self, i: int) -> Iterator[_adapter.Row]:
        """The head times the block, to learn whether it pays."""
        try:
            yield self._library.tokpick_llama_head_row(self._head, self._pointer, i, None, None)
        finally:
            self._library.tokpick_llama_head_done(self._head)

    def stats(self) -> HeadStats:
        stats = self._library.tokpick_llama_head_stats(self._head)
        steps = {stats.verdict_names[i].decode(): n for i, n in enumerate(stats.steps) if n}
        obstacle = self._library.tokpick_llama_head_obstacle(self._head)
        return HeadStats(Counter(steps), obstacle and obstacle.decode())


def _obstacle(llm: Any) -> str | None:
    if os.environ.get("TOKPICK_HEAD") == "0":
        return "TOKPICK_HEAD=0"
    if llm._logits_all:
        return "with logits_all or a draft model, every logit is kept"
    if llm.context_params.embeddings or llm.model_params.vocab_only:
        return "the model is not loaded to generate"
    if llm.model_params.n_gpu_layers != 0 and llama_cpp.llama_supports_gpu_offload():
        return "the model has layers on a GPU"
    if not _adapter.path().exists():
        return "it is not compiled; run python -m tokpick.llama_cpp.compile_head"
    return None


def give_head(llm: Any) -> str | None:
    """Returns the obstacle, if any. llama.cpp takes the head's callback only as it makes a context,
    so the model gets a new one, which is brought to where the old one was."""
    if isinstance(llm._ctx, HeadContext):
        return None
    if obstacle := _obstacle(llm):
        return obstacle
    try:
        library = _adapter.load()
    except OSError as error:
        return f"it must be compiled again ({error})"
    llm._ctx.close()  # first, since two contexts may not fit in memory
    llm._ctx = llm._stack.enter_context(contextlib.closing(HeadContext(llm, library)))
    if llm._lora_adapter:
        adapters = (llama_cpp.llama_adapter_lora_p_ctypes * 1)(llm._lora_adapter)
        llama_cpp.llama_set_adapters_lora(
            llm.ctx, adapters, 1, (ctypes.c_float * 1)(llm.lora_scale)
        )
    # A chat handler may have evaluated images, and starts every request afresh.
    text = [] if llm.chat_handler else llm._input_ids.tolist()
    llm.reset()
    if text:
        llm.eval(text)
    return None
