"""An output layer's head: when to build it, and whether the layer has changed since."""

import collections
import contextlib
import dataclasses
import functools
import logging
import threading
import time
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

import tokpick
from tokpick import _native
from tokpick._arrays import Floats, Ids, as_floats, as_numpy
from tokpick._batch import team_of
from tokpick.transformers._lazy import LazyLogits

# A build takes about as long as 60 full projections, which a short run would never win back. It
# waits for this many steps that a head could have served. Their hidden states are its examples.
STEPS_BEFORE_BUILD = 128

_log = logging.getLogger(__package__)


@dataclasses.dataclass
class Progress:
    """Of one generation loop."""

    steps_left: int = 0  # at most, with this one
    is_first_step: bool = True
    checked: object = None  # the head whose checksum it has compared


def _identity(logits: LazyLogits) -> object:
    """All but the bias that a head depends on and that costs nothing to read."""
    weight = logits.projection.weight
    version = 0 if weight.is_inference() else weight._version
    return weight.data_ptr(), weight.shape, weight.dtype, version, logits.formula


def _host(logits_of: Callable[[Ids], Floats] | None = None) -> _native.Host:
    return _native.Host(*team_of("torch"), logits_of)


def _checksum(weight: Any) -> int:
    return _native.checksum(as_numpy(weight)[0], _host())


class Sketch:
    """It belongs to the layer, and any number of threads may use it.

    It holds no weights, so those that the model lets go of are freed. Every exact logit comes from
    the step's own `LazyLogits`.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._identity: object = None
        self._bias: Any = None
        self._head: _native.Head | None = None
        self._examples: collections.deque[Floats] = collections.deque(maxlen=STEPS_BEFORE_BUILD)
        self._wait = STEPS_BEFORE_BUILD
        self._steps = 0  # since the layer last changed, while it had no head
        self._served = 0  # by this head
        self._checksum = self._computed = 0

    def _forget(self) -> None:
        """While the layer changes too often for a head to repay its build, builds get rarer."""
        if self._head:
            self._wait = 2 * self._wait if self._served < STEPS_BEFORE_BUILD else STEPS_BEFORE_BUILD
        self._head = None
        self._examples.clear()
        self._steps = self._served = 0

    def _follow(self, logits: LazyLogits) -> None:
        identity, bias = _identity(logits), logits.bias
        has_both = bias is not None and self._bias is not None
        is_same_bias = torch.equal(bias, self._bias) if has_both else bias is self._bias
        if identity != self._identity or not is_same_bias or (self._head and self._head.stats()[2]):
            self._identity, self._bias = identity, None if bias is None else bias.clone()
            self._forget()

    def _build(self, logits: LazyLogits) -> None:
        start, weight, formula = time.perf_counter(), logits.projection.weight, logits.formula
        self._checksum = _checksum(weight)
        self._head = _native.Head(
            as_numpy(weight)[0],
            None if self._bias is None else as_floats(self._bias, "bias"),
            as_floats(self._examples, "examples"),
            _host(),
            formula.tolerance,
            formula.cap,
        )
        self._examples.clear()
        _log.info(
            "tokpick sketched the output layer, %d by %d, in %.1f MB and %.2f s",
            *weight.shape,
            self._head.stats()[0] / 1e6,
            time.perf_counter() - start,
        )

    def _is_worth_building(self, state: Floats, progress: Progress) -> bool:
        if (abs(state) < 1e30).all():
            self._examples.append(state.copy())
            self._steps += 1
        has_time = progress.is_first_step or progress.steps_left >= STEPS_BEFORE_BUILD
        return self._steps > self._wait and has_time

    def _head_for(
        self, logits: LazyLogits, states: Floats, progress: Progress
    ) -> _native.Head | None:
        self._follow(logits)
        if not self._head and self._is_worth_building(states[0], progress):
            self._build(logits)
            progress.checked = self._head
        computed, self._computed = self._computed, 0
        if not self._head or not self._head.pays(len(states), computed):
            return None
        # An edit through `.data` leaves torch's version as it was, and no exact logit can reveal
        # one to a token that is never computed. So each loop reads all the weights once, in place
        # of its first projection.
        if progress.checked is not self._head:
            if progress.steps_left < 2:
                return None
            if _checksum(logits.projection.weight) != self._checksum:
                self._forget()
            progress.checked = self._head
        return self._head

    @contextlib.contextmanager
    def rows(self, logits: LazyLogits, progress: Progress) -> Iterator[tokpick.HeadLogits | None]:
        """A step's logits as tokpick takes them, or None if the full projection is better."""
        projection, rows = logits.projection, None
        states = as_floats(projection.hidden[:, -1].float() * logits.formula.scale, "hidden")
        with self._lock:
            if head := self._head_for(logits, states, progress):
                hosts = [_host(functools.partial(logits.some, row)) for row in range(len(states))]
                natives = [head.project(*each) for each in zip(states, hosts, strict=True)]
                vocab, owners = logits.shape[1], (head, hosts)
                source = types.SimpleNamespace(vocab=vocab, _project=lambda _: (natives, owners))
                rows = tokpick.HeadLogits(source, states)
                self._served += 1
        try:
            yield rows
        finally:
            if rows:
                self._computed = projection.cost // len(states)
                for host in hosts:  # an exception, such as Ctrl-C's, could not pass through C
                    host.check()


# Kept apart from the layer, so that no copy or pickle of the model sees it.
_sketches: weakref.WeakKeyDictionary[Any, Sketch] = weakref.WeakKeyDictionary()


def sketch_of(layer: Any) -> Sketch:
    return _sketches.setdefault(layer, Sketch())
