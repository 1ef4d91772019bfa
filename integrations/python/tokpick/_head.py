"""Sampling from the hidden state, without computing the logits that cannot matter."""

import warnings
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tokpick import _native
from tokpick._arrays import Floats, as_floats, as_numpy
from tokpick._batch import team_of
from tokpick._keywords import Params
from tokpick._params import Error


class Head:
    """Stands in for a model's output projection, `hidden @ weight.T + bias`.

    weight: (vocab, width), in float32, float16 or bfloat16. It is read in place, and so must not
        change. Any other type or layout is copied.
    examples: a few of the model's hidden states on any text, (..., width); 16 will do. They change
        only the speed.
    threads: a count, or "torch" for the OpenMP threads that torch computes on.

    Any number of threads may call one head.
    """

    def __init__(
        self, weight: Any, examples: Any, bias: Any = None, *, threads: int | Literal["torch"] = 1
    ) -> None:
        self._weight = _in_place(weight)
        self.vocab, self.width = self._weight.shape
        self._bias = None if bias is None else as_floats(bias, "bias")
        if self._bias is not None and self._bias.shape != (self.vocab,):
            raise Error(f"bias must have the shape ({self.vocab},), not {self._bias.shape}")
        self._host = _native.Host(*team_of(threads), None)
        states = self._states(examples, "examples").reshape(-1, self.width)
        self._native = _native.Head(self._weight, self._bias, states, self._host, None, 0)

    def __call__(self, hidden: Any) -> "HeadLogits":
        """The logits of hidden states of the shape (..., width), none of them computed yet."""
        if self.stale:
            message = "the head's weights have changed, so it computes every logit; make it anew"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        states = self._states(hidden, "hidden")
        rows = [self._native.project(each, self._host) for each in states.reshape(-1, self.width)]
        return HeadLogits(self, rows, (*states.shape[:-1], self.vocab))

    @property
    def nbytes(self) -> int:
        """The size of the sketch."""
        return self._native.stats()[0]

    @property
    def stale(self) -> bool:
        """Whether a logit has lain outside its bounds, as when the weights have changed."""
        return self._native.stats()[2]

    def _states(self, values: Any, name: str) -> Floats:
        states = as_floats(values, name)
        if states.shape[-1:] != (self.width,):
            raise Error(f"{name} must have the shape (..., {self.width}), not {states.shape}")
        return states


class HeadLogits:
    """What a `Head` gives. It stands wherever logits do, and `numpy.asarray` computes them all."""

    dtype = np.dtype(np.float32)

    def __init__(self, owners: object, rows: list[_native.Head], shape: tuple[int, ...]) -> None:
        self._owners = owners  # of the sketch, weights and hosts that the rows point to
        self._head_rows = rows
        self.shape, self.ndim = shape, len(shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a head's logits have to be computed, which makes a new array")
        logits = np.empty(self.shape, np.float32)
        for row, out in zip(self._head_rows, logits.reshape(-1, self.shape[-1]), strict=True):
            row.write_logits(out)
        return np.asarray(logits, dtype)

    @property
    def computed(self) -> int:
        """How many of the logits have been computed so far."""
        return sum(row.stats()[1] for row in self._head_rows)


def needs_all_logits(**params: Unpack[Params]) -> bool:
    """Whether sampling with these parameters needs every logit, so that a `Head` saves nothing."""
    return _native.needs_all_logits(params)


def _in_place(weight: Any) -> NDArray[Any]:
    """As f32, f16, or bf16 in int16, with each row in one piece."""
    array, is_bf16 = as_numpy(weight)
    if array.ndim != 2 or array.size == 0:
        raise Error(f"weight must have the shape (vocab, width), not {array.shape}")
    if not is_bf16 and array.dtype not in (np.float32, np.float16):
        return as_floats(array, "weight")
    is_in_rows = array.strides[1] == array.itemsize and array.strides[0] >= array[0].nbytes
    return array if is_in_rows else array.copy(order="C")
