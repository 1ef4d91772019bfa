"""Skips the output layer in the steps of a generation loop that a head can serve.

While such a loop runs, and only in its own thread and its own calls of the model, the layer gives
`LazyLogits`. They reach `Shortcut`, the loop's only logits processor, which either samples from
their hidden state, or computes them and runs the processors that it stands for.
"""

import contextlib
import contextvars
import os
from typing import Any

import torch
import transformers as hf

import tokpick
from tokpick.transformers._draw import MAX_VOCAB, Draw, with_tokens
from tokpick.transformers._edits import Edits
from tokpick.transformers._lazy import DTYPES, LazyLogits
from tokpick.transformers._methods import is_overridden, overriding
from tokpick.transformers._sketch import sketch_of

_MAX_WIDTH = 20480  # TOKPICK_MAX_WIDTH


class Shortcut:
    def __init__(
        self, processors: Any, draw: Draw | None, edits: Edits, model: Any, layer: Any
    ) -> None:
        self.model, self.layer = model, layer
        self.expects_logits = True  # the loop's next call of the model is for its next token
        self._processors, self._draw, self._edits = processors, draw, edits
        self._sketch = sketch_of(layer)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self.expects_logits = False
        if type(scores) is not LazyLogits:
            return self._processors(input_ids, scores)

        def draw(rows: tokpick.HeadLogits | None) -> Any:
            drawn = None if rows is None else self._from_head(input_ids, rows)
            return self._processors(input_ids, scores.real()) if drawn is None else drawn

        is_forced = self._edits.force_a_token(input_ids.shape[1])
        if is_forced or scores.projection.results or not input_ids.is_cpu:
            return draw(None)
        return self._sketch.step(scores, self, draw)

    def _from_head(self, input_ids: Any, rows: tokpick.HeadLogits) -> Any:
        mask = self._edits.allowed(input_ids, rows.shape[1])
        like = torch.empty((), device="cpu").expand(rows.shape)
        if self._draw:
            return self._draw.step(input_ids, rows, like, mask=mask)
        settings = self._edits.greedy_settings(input_ids, rows.shape[1])
        batch = tokpick.step_batch(rows, settings, mask=mask, raise_errors=False)
        # Stock's argmax has an answer even for a row with a NaN, or with every token banned.
        return None if batch.errors else with_tokens(like, torch.from_numpy(batch.tokens).long())


_running: contextvars.ContextVar[Shortcut | None] = contextvars.ContextVar("loop", default=None)


def leave_loop_until(cleanup: contextlib.ExitStack) -> None:
    """A streamer or a stopping criterion may call `generate` from inside another's loop."""
    cleanup.callback(_running.reset, _running.set(None))


def _forward(layer: Any, input: Any) -> Any:
    loop = None if torch.compiler.is_compiling() else _running.get()
    if (
        loop
        and loop.layer is layer
        and loop.expects_logits
        and type(input) is torch.Tensor
        and input.ndim == 3
        and all(input.stride())
        and input.dtype == layer.weight.dtype
        and _has_plain_weights(layer)
        and not _rounds_its_inputs(layer)
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    ):
        return LazyLogits.of(layer, input)
    return type(layer).forward(layer, input)


def _has_unfinished_sequences(model: Any, *args: Any, **kwargs: Any) -> Any:
    """The loop's condition, which comes just before each of its calls of the model."""
    goes_on = type(model)._has_unfinished_sequences(model, *args, **kwargs)
    loop = _running.get()
    if loop and loop.model is model:
        loop.expects_logits = True
        if not goes_on:
            _running.set(None)
    return goes_on


def _has_plain_weights(layer: Any) -> bool:
    weight = layer.weight
    return (
        type(weight) is torch.nn.Parameter
        and weight.is_cpu
        and weight.dtype in DTYPES
        and weight.layout == torch.strided
        and weight.is_contiguous()
        and weight.shape[0] <= MAX_VOCAB
        and weight.shape[1] <= _MAX_WIDTH
    )


def _rounds_its_inputs(layer: Any) -> bool:
    """At a lower matmul precision torch does for some shapes, so parts differ from the whole."""
    is_lower = torch.backends.mkldnn.matmul.fp32_precision not in ("none", "ieee")
    return is_lower and layer.weight.dtype == torch.float32


def _output_layer(model: Any) -> Any:
    """None unless it is a plain product whose result no hook or compiler sees."""
    try:
        layer = model.get_output_embeddings()
    except (AttributeError, NotImplementedError):
        return None
    if type(layer) is not torch.nn.Linear or not _has_plain_weights(layer):
        return None
    is_watched = (
        torch.nn.modules.module._global_forward_hooks
        or any(each._forward_hooks or each._compiled_call_impl for each in (model, layer))
        or is_overridden(layer, "forward", but_by=_forward)
        or is_overridden(model, "forward")
    )
    return None if is_watched else layer


def around(
    processors: Any, draw: Draw | None, model: Any, config: Any, cleanup: contextlib.ExitStack
) -> Any:
    """The processors for a loop that is about to start. `draw` is the last of them, if any."""
    _running.set(None)
    wants_scores = config.return_dict_in_generate and config.output_scores
    if (
        os.environ.get("TOKPICK_HEAD") == "0"
        or (config.return_dict_in_generate and config.output_logits)
        or config.compile_config is not None
        or (draw.needs_all_logits(wants_scores) if draw else wants_scores or config.do_sample)
    ):
        return processors
    edits = Edits(processors[:-1] if draw else processors, is_greedy=draw is None)
    layer = _output_layer(model)
    if layer is None or not edits.are_known():
        return processors
    cleanup.enter_context(overriding(layer, "forward", _forward))
    cleanup.enter_context(overriding(model, "_has_unfinished_sequences", _has_unfinished_sequences))
    shortcut = Shortcut(processors, draw, edits, model, layer)
    _running.set(shortcut)
    return hf.LogitsProcessorList([shortcut])
