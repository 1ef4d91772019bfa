"""Sampling from the hidden state, without computing the logits that cannot matter."""

import collections
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NoReturn, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tokpick import _native
from tokpick._arrays import Floats, Ids, as_floats, as_numpy
from tokpick._batch import team_of
from tokpick._keywords import Params
from tokpick._params import Error
from tokpick._watch import Watch, freeze

_QUANTISED = re.compile(r"int(2|4|8|16|32)$|float[468]_|bool")
_MOST_SPARE_ROWS = 64


class _LentRows(list[_native.Row]):
    def __init__(self, spare: collections.deque[_native.Row]) -> None:
        self._spare = spare

    def __del__(self) -> None:
        self._spare.extend(self)


class RowPool:
    """A row takes megabytes for a large vocabulary, so later steps use those of earlier ones."""

    def __init__(self, sketch: _native.Sketch) -> None:
        self.sketch = sketch
        self._spare: collections.deque[_native.Row] = collections.deque(maxlen=_MOST_SPARE_ROWS)

    def rows(
        self,
        states: Floats,
        team: tuple[int, int],
        functions: Sequence[Callable[[Ids], Floats]] = (),
    ) -> list[_native.Row]:
        rows = _LentRows(self._spare)
        for _ in states:
            try:
                rows.append(self._spare.pop())
            except IndexError:
                rows.append(self.sketch.new_row())
        _native.project(rows, states, team, functions)
        return rows


class Head:
    """Stands in for a model's output projection, `hidden @ weight.T + bias`, summed in float32.

    weight: (vocab, width). Float32, float16 and bfloat16 are read in place, and other floats are
        copied. A NumPy array is read-only while the head lives. When a tensor changes, the head
        starts again.
    examples: a few of the model's hidden states on any text, (..., width); 16 will do. With
        them the sketch is built now. Without, the head learns from its first states, and then
        builds a piece in each step.
    soft_cap: if not 0, the logits are `soft_cap * tanh(product / soft_cap)`.
    threads: a count, or "torch" for the OpenMP threads that torch computes on.

    Any number of threads may call one head.
    """

    def __init__(
        self,
        weight: Any,
        examples: Any = None,
        bias: Any = None,
        *,
        soft_cap: float = 0,
        threads: int | Literal["torch"] = 1,
    ) -> None:
        self._weight, self._bias, self._soft_cap, self._threads = weight, bias, soft_cap, threads
        self._start(examples)
        for each in (weight, bias):
            if isinstance(each, np.ndarray):
                freeze(each, self)

    def _start(self, examples: Any) -> None:
        weight = _in_place(self._weight)
        self.vocab, self.width = weight.shape
        bias = None if self._bias is None else as_floats(self._bias, "bias")
        if bias is not None and bias.shape != (self.vocab,):
            raise Error(f"bias must have the shape ({self.vocab},), not {bias.shape}")
        if examples is not None:
            examples = self._states(examples, "examples").reshape(-1, self.width)
        team = team_of(self._threads)
        sketch = _native.Sketch(weight, bias, examples, team, None, self._soft_cap, 0)
        self._pool = RowPool(sketch)
        self._watches = [Watch(each) for each in (self._weight, self._bias) if each is not None]

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(type(self), soft_cap=self._soft_cap, threads=self._threads)
        return make, (self._weight, None, self._bias)

    def __call__(self, hidden: Any) -> "HeadLogits":
        """The logits of hidden states of the shape (..., width), none of them computed yet."""
        return HeadLogits(self._project, self._states(hidden, "hidden"), self.vocab)

    def _project(self, states: Floats) -> list[_native.Row]:
        if self.stale:
            self._start(None)
        return self._pool.rows(states, team_of(self._threads))

    def build(self) -> None:
        """Finishes the sketch, from the states so far. Other threads may use the head meanwhile."""
        while self._pool.sketch.build(team_of(self._threads)) < 1:
            pass

    @property
    def built(self) -> float:
        """From 0 to 1, at which the sketch is ready."""
        return self._pool.sketch.stats().built

    @property
    def steps(self) -> dict[str, int]:
        """How many rows were "served" since the weights changed, and why the others were not."""
        return self._pool.sketch.stats().steps

    @property
    def nbytes(self) -> int:
        """The size of the sketch."""
        return self._pool.sketch.stats().sketch_bytes

    @property
    def stale(self) -> bool:
        """Whether the weights are seen to have changed, so that the next step starts again."""
        has_strayed = bool(self._pool.sketch.stats().stale)
        return has_strayed or any(each.sees_change() for each in self._watches)

    def _states(self, values: Any, name: str) -> Floats:
        states = as_floats(values, name).copy()
        if states.shape[-1:] != (self.width,):
            raise Error(f"{name} must have the shape (..., {self.width}), not {states.shape}")
        return states


class HeadLogits(np.lib.mixins.NDArrayOperatorsMixin):
    """What a `Head` gives. It stands wherever logits do, and so do its rows, as in `logits[:, -1]`.

    Anything else computes all the logits, and gives an array: `numpy.asarray`, arithmetic, or
    picking tokens. So give a temperature or a mask to the call that samples.
    """

    dtype = np.dtype(np.float32)

    def __init__(
        self, project: Callable[[Floats], list[_native.Row]], states: Floats, vocab: int
    ) -> None:
        self._project, self._states = project, states
        self.shape, self.ndim = (*states.shape[:-1], vocab), states.ndim

    @functools.cached_property
    def _head_rows(self) -> list[_native.Row]:
        return self._project(self._states.reshape(-1, self._states.shape[-1]))

    @property
    def computed(self) -> int:
        """How many of the logits have been computed so far."""
        return sum(row.computed() for row in vars(self).get("_head_rows", []))

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self)) if self.ndim == 1 else (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        index = index if isinstance(index, tuple) else (index,)
        if _spares_last_axis(index, self.ndim):
            return HeadLogits(self._project, self._states[index].copy(), self.shape[-1])
        return np.asarray(self)[index]

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("a head's logits cannot be edited; use mask=, bias= or numpy.asarray")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a head's logits have to be computed, which makes a new array")
        logits = np.empty(self.shape, np.float32)
        for row, out in zip(self._head_rows, logits.reshape(-1, self.shape[-1]), strict=True):
            row.write_logits(out)
        return np.asarray(logits, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if options.get("out", [None])[0] is self:  # as in `logits /= 2`
            del options["out"]
        arrays = (np.asarray(each) if isinstance(each, HeadLogits) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)


def _spares_last_axis(index: tuple[Any, ...], ndim: int) -> bool:
    """Whether indexing only picks rows."""
    if index and type(index[-1]) is slice and index[-1] == slice(None):
        return True
    arrays = [np.asarray(each) for each in index if each is not None and each is not ...]
    axes = sum(each.ndim if each.dtype == bool else 1 for each in arrays)
    return axes < ndim and not any(each is ... for each in index[:-1])


def needs_all_logits(**params: Unpack[Params]) -> bool:
    """Whether sampling with these parameters needs every logit, so that a `Head` saves nothing."""
    return _native.needs_all_logits(params)


def _in_place(weight: Any) -> NDArray[Any]:
    """As f32, f16, or bf16 in int16, with each row in one piece."""
    if _QUANTISED.search(dtype := str(getattr(weight, "dtype", ""))):
        raise Error(f"weight is {dtype}, which means nothing without its scales; dequantise it")
    array, is_bf16 = as_numpy(weight)
    if array.ndim != 2 or array.size == 0:
        raise Error(f"weight must have the shape (vocab, width), not {array.shape}")
    if not is_bf16 and array.dtype not in (np.float32, np.float16):
        return as_floats(array, "weight")
    is_in_rows = array.strides[1] == array.itemsize and array.strides[0] >= array[0].nbytes
    return array if is_in_rows else array.copy(order="C")
