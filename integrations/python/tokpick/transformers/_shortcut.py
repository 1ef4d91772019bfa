"""Skips the output layer in the steps of a generation loop that a head can serve.

While such a loop runs, and only in its own thread and its own calls of the model, the layer gives
`LazyLogits`. They reach `Shortcut`, the loop's only logits processor, which either samples from
their hidden state, or computes them and runs the processors that it stands for.
"""

import collections
import contextlib
import contextvars
import os
from typing import Any

import torch
import transformers as hf

import tokpick
from tokpick.transformers._draw import MAX_VOCAB, Draw, with_tokens
from tokpick.transformers._lazy import DTYPES, LazyLogits
from tokpick.transformers._methods import is_overridden, overriding
from tokpick.transformers._processors import Processed, Processors
from tokpick.transformers._sketch import Run, sketch_of

_MAX_WIDTH = 20480  # TOKPICK_MAX_WIDTH

Steps = collections.Counter[str]


class Shortcut:
    def __init__(
        self, processors: Any, draw: Draw | None, model: Any, layer: Any, run: Run, steps: Steps
    ) -> None:
        self.model, self.layer = model, layer
        self.expects_logits = True  # the loop's next call of the model is for its next token
        self.gave_lazy_logits = False
        self._stock, self._draw, self._run, self._steps = processors, draw, run, steps
        self._processors = Processors(processors, draw)
        self._sketch = sketch_of(layer)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self.expects_logits = False
        if type(scores) is LazyLogits and not scores.projection.results and input_ids.is_cpu:
            scores, outcome = self._step(input_ids, scores)
        else:
            real = scores.computed() if type(scores) is LazyLogits else scores
            scores = self._stock(input_ids, real)
            outcome = "model" if self.gave_lazy_logits else "layer"
        self.gave_lazy_logits = False
        self._steps[outcome] += len(input_ids)
        return scores

    def _step(self, input_ids: Any, logits: LazyLogits) -> tuple[Any, str]:
        processed = self._processors.run(input_ids, logits)

        def draw(rows: tokpick.HeadLogits | None) -> Any:
            if rows is not None:
                drawn = self._from_head(input_ids, rows, processed)
                if drawn is not None:
                    return drawn
            return self._draw(input_ids, processed.scores()) if self._draw else processed.scores()

        if processed.needs_all:
            return draw(None), "processor"
        return self._sketch.step(logits, self._run, draw)

    def _from_head(self, input_ids: Any, rows: tokpick.HeadLogits, processed: Processed) -> Any:
        """None if the full row must decide."""
        mask, like = processed.allowed, torch.empty((), device="cpu").expand(rows.shape)
        if not self._processors.rule_on_timestamps(rows, mask):
            return None
        if self._draw:
            return self._draw.step(input_ids, rows, like, self._processors.penalty, mask=mask)
        settings = self._processors.greedy_settings(input_ids, rows.shape[1])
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
        and input.dtype in (DTYPES if torch.is_autocast_enabled("cpu") else [layer.weight.dtype])
        and _has_plain_weights(layer)
        and not (torch.is_grad_enabled() or _rounds_its_inputs(layer))
    ):
        loop.gave_lazy_logits = True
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


def output_layer(model: Any) -> Any:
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
        or hasattr(model.forward, "_torchdynamo_orig_callable")
    )
    return None if is_watched else layer


def counted(processors: Any, steps: Steps, outcome: str) -> Any:
    """The processors of a loop that no head serves."""

    def count(input_ids: Any, scores: Any) -> Any:
        steps[outcome] += len(input_ids)
        return scores

    return hf.LogitsProcessorList([count, *processors])


def _needs_all_logits(draw: Draw | None, config: Any) -> bool:
    if config.return_dict_in_generate and config.output_logits:
        return True
    wants_scores = bool(config.return_dict_in_generate and config.output_scores)
    return draw.needs_all_logits(wants_scores) if draw else wants_scores


def around(
    processors: Any,
    draw: Draw | None,
    model: Any,
    config: Any,
    start: int,
    steps: Steps,
    cleanup: contextlib.ExitStack,
) -> Any:
    """The processors for a loop that is about to start. `draw` is the last of them, if any."""
    _running.set(None)
    if os.environ.get("TOKPICK_HEAD") == "0":
        return counted(processors, steps, "off")
    layer = output_layer(model)
    # A loop that still samples by itself is one on another device.
    if layer is None or config.compile_config is not None or config.do_sample:
        return counted(processors, steps, "layer")
    if _needs_all_logits(draw, config):
        return counted(processors, steps, "needs_all")
    run = Run(config.max_length - start)
    if run.most_steps <= 1:  # the checksums would only take the product's place
        return counted(processors, steps, "one_token")
    cleanup.enter_context(overriding(layer, "forward", _forward))
    cleanup.enter_context(overriding(model, "_has_unfinished_sequences", _has_unfinished_sequences))
    shortcut = Shortcut(processors, draw, model, layer, run, steps)
    _running.set(shortcut)
    return hf.LogitsProcessorList([shortcut])
