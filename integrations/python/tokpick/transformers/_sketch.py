"""An output layer's head. It follows the layer's changes, and does as the library's plan says."""

import functools
import logging
import threading
import weakref
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch

import tokpick
from tokpick import _native
from tokpick._arrays import as_floats, as_numpy
from tokpick._batch import team_of
from tokpick._head import RowPool
from tokpick._watch import checksum, stamp_of
from tokpick.transformers._lazy import LazyLogits

_SERVES = 0  # of tokpick_head_verdict

_log = logging.getLogger(__package__)


class Sketch:
    """It belongs to the layer, and any number of threads may use it.

    It holds no weights, so those that the model lets go of are freed. The head reads them only in a
    step that has found them in the same place, and its exact logits come from that step.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._identity: object = None
        self._bias: Any = None
        self._steps = 0  # since the layer last changed

    def _start_again(self, logits: LazyLogits) -> None:
        weight, formula = logits.projection.weight, logits.formula
        self._bias = None if logits.bias is None else logits.bias.detach().clone()
        self._head = _native.Sketch(
            as_numpy(weight)[0],
            None if self._bias is None else as_floats(self._bias, "bias"),
            None,
            team_of("torch"),
            formula.tolerance,
            formula.cap,
            self._steps,
        )
        self._pool = RowPool(self._head)
        self._identity, self._steps = (stamp_of(weight), formula), 0
        self._checksum: int | None = None
        self._checked: weakref.WeakSet[object] = weakref.WeakSet()  # the loops that compared it

    def _has_changed(self, logits: LazyLogits) -> bool:
        """As far as that costs nothing to see."""
        has_both = logits.bias is not None and self._bias is not None
        return (
            (stamp_of(logits.projection.weight), logits.formula) != self._identity
            or not (torch.equal(logits.bias, self._bias) if has_both else logits.bias is self._bias)
            or bool(self._head.stats().stale)
        )

    def _is_as_sketched(self, weight: Any, loop: object) -> bool:
        """An edit through `.data` leaves torch's version as it was, and no exact logit can reveal
        one to a token that is never computed. So each loop reads all the weights once."""
        if loop in self._checked:
            return True
        self._checked.add(loop)
        before, self._checksum = self._checksum, checksum(as_numpy(weight)[0])
        return before in (None, self._checksum)

    def _prepare(self, logits: LazyLogits, loop: object) -> int:
        """Builds for as long as the plan says, and returns its verdict."""
        if self._has_changed(logits):
            self._start_again(logits)
        verdict, seconds = self._head.plan(len(logits), 0)
        end, weight = perf_counter() + seconds, logits.projection.weight
        if (verdict == _SERVES or seconds > 0) and not self._is_as_sketched(weight, loop):
            self._start_again(logits)
            return self._prepare(logits, loop)
        while seconds > 0 and perf_counter() < end:
            if self._head.build(team_of("torch")) == 1:
                _log.info("tokpick has sketched the output layer, %d by %d", *weight.shape)
                break
        self._steps += len(logits)
        return verdict

    def step(self, logits: LazyLogits, loop: object, draw: Callable[[Any], Any]) -> Any:
        """Returns `draw` of a head's rows or of None, as the plan says, and reports its time."""
        states = as_floats(logits.projection.hidden[:, -1].float() * logits.formula.scale, "hidden")
        parts = [functools.partial(logits.some, row) for row in range(len(states))]
        start = perf_counter()
        with self._lock:
            verdict, head, pool = self._prepare(logits, loop), self._head, self._pool
        prepared = perf_counter()
        rows = pool.rows(states, team_of("torch"), parts) if verdict == _SERVES else []
        try:
            scores = draw(
                rows and tokpick.HeadLogits(lambda _: rows, states, logits.shape[1]) or None
            )
        finally:
            _native.release(rows)
        with self._lock:
            head.report(verdict, states, 0, perf_counter() - prepared, prepared - start)
        return scores


# Kept apart from the layer, so that no copy or pickle of the model sees it.
_sketches: weakref.WeakKeyDictionary[Any, Sketch] = weakref.WeakKeyDictionary()


def sketch_of(layer: Any) -> Sketch:
    return _sketches.setdefault(layer, Sketch())
