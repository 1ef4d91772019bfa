"""An output layer's head. It follows the layer's changes, and does as the library's plan says."""

import dataclasses
import functools
import logging
import math
import threading
import weakref
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import torch

import tokpick
from tokpick import _native
from tokpick._arrays import as_floats, as_numpy
from tokpick._batch import team_of
from tokpick._head import RowPool
from tokpick._watch import checksum, stamp_of
from tokpick.transformers._lazy import LazyLogits

_SERVES = 0  # of tokpick_head_verdict
_SAMPLED_ROWS = 8
_CHECKSUMS = 32  # so that threads can share them

_log = logging.getLogger(__package__)


def _identity(weight: Any) -> object:
    """What costs next to nothing to read. A few rows show the steps of a fused optimiser."""
    array = as_numpy(weight)[0]
    return stamp_of(weight), checksum(array[:: len(array) // _SAMPLED_ROWS + 1])


def _checksums(weight: Any) -> list[int]:
    """On as many threads as torch has. An executor would refuse once the main thread has ended."""
    parts, count = np.array_split(as_numpy(weight)[0], _CHECKSUMS), torch.get_num_threads()
    checksums = [0] * _CHECKSUMS

    def take(first: int) -> None:
        checksums[first::count] = map(checksum, parts[first::count])

    helpers = [threading.Thread(target=take, args=[first]) for first in range(1, count)]
    for each in helpers:
        each.start()
    take(0)
    for each in helpers:
        each.join()
    return checksums


@dataclasses.dataclass
class Run:
    """One generation loop, as a sketch knows it."""

    most_steps: int
    checked: object = None  # the head whose checksums it has compared


class Sketch:
    """It belongs to the layer, and any number of threads may use it.

    It holds no weights, so those that the model lets go of are freed. The head reads them only in a
    step that has found them in the same place, and its exact logits come from that step.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._identity: object = None
        self._steps = 0  # since the layer last changed

    def _start_again(self, logits: LazyLogits, run: Run) -> None:
        weight, formula = logits.projection.weight, logits.formula
        bias = None if logits.bias is None else logits.bias.detach().clone()
        # Until they have changed once, weights that are being trained are taken to last one call.
        lifetime = self._steps or run.most_steps * logits.projection.is_trained
        self._head = _native.Sketch(
            as_numpy(weight)[0],
            None if bias is None else as_floats(bias, "bias"),
            None,
            team_of("torch"),
            formula.tolerance,
            formula.cap,
            lifetime,
        )
        self._pool, self._verdicts = RowPool(self._head), list(self._head.stats().steps)
        self._identity, self._formula, self._bias = _identity(weight), formula, bias
        self._checksums: list[int] = []
        self._steps = 0

    def _has_changed(self, logits: LazyLogits) -> bool:
        if _identity(logits.projection.weight) != self._identity or self._head.stats().stale:
            return True
        has_both = logits.bias is not None and self._bias is not None
        is_same = torch.equal(logits.bias, self._bias) if has_both else logits.bias is self._bias
        return logits.formula != self._formula or not is_same

    def _is_as_sketched(self, weight: Any, run: Run) -> bool:
        """An edit through `.data` leaves torch's version as it was, and no exact logit can reveal
        one to a token that is never computed. So each loop reads all the weights once."""
        if run.checked is self._head:
            return True
        run.checked, before, self._checksums = self._head, self._checksums, _checksums(weight)
        return before in ([], self._checksums)

    def _build(self, end: float) -> None:
        while perf_counter() < end:
            if self._head.build(team_of("torch")) == 1:
                _log.info("tokpick has a sketch of %d bytes", self._head.stats().sketch_bytes)
                return

    def _follow_plan(self, logits: LazyLogits, run: Run) -> int:
        """Builds for as long as the plan says, and returns its verdict."""
        if self._has_changed(logits):
            self._start_again(logits, run)
        verdict, seconds = self._head.plan(logits.shape[0])
        if verdict == _SERVES or seconds > 0:
            end = perf_counter() + seconds
            if not self._is_as_sketched(logits.projection.weight, run):
                self._start_again(logits, run)
                return self._follow_plan(logits, run)
            self._build(end)
        self._steps += 1
        return verdict

    def step(
        self, logits: LazyLogits, run: Run, draw: Callable[[tokpick.HeadLogits | None], Any]
    ) -> tuple[Any, str]:
        """Calls `draw` with a head's rows or with None, as the plan says, and reports the time.

        Returns its result, and the name of the verdict.
        """
        start, states = perf_counter(), logits.states()
        with self._lock:
            verdict, pool = self._follow_plan(logits, run), self._pool
        ready = perf_counter()
        if verdict == _SERVES:
            exact = [functools.partial(logits.some, row) for row in range(len(states))]
            rows = pool.rows(states, team_of("torch"), exact)
            try:
                scores = draw(tokpick.HeadLogits(lambda _: rows, states, logits.shape[1]))
            finally:
                _native.release(rows)
        else:
            scores = draw(None)
        with self._lock:
            pool.sketch.report(verdict, states, perf_counter() - ready, ready - start)
        is_loose = verdict == _SERVES and logits.projection.results
        return scores, "loose" if is_loose else self._verdicts[verdict]

    def finish(self, weight: Any) -> bool:
        """Builds the rest at once. False if no step has shown these weights."""
        with self._lock:
            if _identity(weight) != self._identity:
                return False
            self._checksums = self._checksums or _checksums(weight)
            self._build(math.inf)
            return True


# Kept apart from the layer, so that no copy or pickle of the model sees it.
_sketches: weakref.WeakKeyDictionary[Any, Sketch] = weakref.WeakKeyDictionary()


def sketch_of(layer: Any) -> Sketch:
    return _sketches.setdefault(layer, Sketch())
