"""Logits that are not computed until something reads them.

Between its output layer and the logits processors, a model may scale, bias or cap its logits, and
the loop takes the last position in float32. Those operations are only recorded. Any other computes
the layer and replays the record, so a model that does something unforeseen gets its real logits.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from tokpick._arrays import Floats, Ids, as_floats

DTYPES = (torch.float32, torch.bfloat16, torch.float16)

_METADATA = {torch.Tensor.size, torch.Tensor.dim} | {
    getattr(torch.Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")
}
_LAST_POSITION = [(slice(None), -1), (slice(None), -1, slice(None))]
# Gathered weights should still be in the cache when they are multiplied.
_GATHERED_BYTES = 1 << 20
# For fewer tokens, BLAS multiplies several states with another kernel, which rounds differently.
_FEWEST_GATHERED = 64


class Formula(NamedTuple):
    """logits = cap * tanh((scale * product + bias) / cap), or without the cap if that is 0."""

    scale: float = 1
    cap: float = 0
    tolerance: float = 0  # the roundings so far, each as a share of the value that it rounds

    def rounded(self, dtype: Any) -> "Formula":
        """The 1% more covers the errors of errors."""
        return self._replace(tolerance=self.tolerance + 0.505 * torch.finfo(dtype).eps)


class _Operation(NamedTuple):
    source: int  # its input's place among the results; the layer's own is 0
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def _autocast_now() -> Any:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None


class Projection:
    """One call of the output layer, and what has been done to its result."""

    def __init__(self, layer: Any, hidden: Any) -> None:
        # Torch chooses its kernel, and so its rounding, by the strides.
        self.hidden = hidden.new_empty_strided(hidden.shape, hidden.stride()).copy_(hidden)
        self.weight, self.bias = layer.weight, layer.bias
        self.is_trained = layer.training and layer.weight.requires_grad
        self.autocast = _autocast_now()
        self.dtype = self.autocast or hidden.dtype  # of the product
        self.operations: list[_Operation] = []
        self.results: list[Any] = []
        self.gathered_count = 0

    def _replay(self, product: Any, ids: Any = slice(None)) -> list[Any]:
        results = [product]
        for source, function, args, kwargs in self.operations:
            operands = [each[..., ids] if torch.is_tensor(each) else each for each in args]
            results.append(function(results[source], *operands, **kwargs))
        return results

    def _autocasting(self) -> Any:
        """As when the layer was called. A trainer's autocast ends with the model's `forward`."""
        if _autocast_now() == self.autocast:
            return contextlib.nullcontext()
        return torch.autocast("cpu", self.autocast, enabled=self.autocast is not None)

    def computed(self) -> list[Any]:
        """All results at once, since some are views of others, which may then change in place."""
        if not self.results:
            with self._autocasting():
                product = torch.nn.functional.linear(self.hidden, self.weight, self.bias)
            self.results = self._replay(product)
        return self.results

    def gathered(self, ids: Any) -> list[Any]:
        """The same for some tokens, by the same kernels. Even `requires_grad` selects those."""
        self.gathered_count += len(ids)
        size = max(_GATHERED_BYTES // self.weight[0].nbytes, 2 * _FEWEST_GATHERED)
        # Each part is cast here, since autocast would keep its own copy of it until it ends.
        requires_grad = self.weight.requires_grad
        with self._autocasting():
            products = [
                torch.nn.functional.linear(
                    self.hidden,
                    self.weight.index_select(0, part).to(self.dtype).requires_grad_(requires_grad),
                    None if self.bias is None else self.bias[part],
                )
                for part in ids.tensor_split(math.ceil(len(ids) / size))
            ]
        return self._replay(torch.cat(products, -1), ids)


class Deferred(torch.Tensor):  # type: ignore[misc]
    """A tensor with no memory. An operation that no subclass answers gets its `computed()`."""

    def computed(self) -> Any:
        raise NotImplementedError

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        args, kwargs = torch.utils._pytree.tree_map_only(cls, cls.computed, (args, kwargs or {}))
        return function(*args, **kwargs)


class LazyLogits(Deferred):
    projection: Projection
    place: int  # among the projection's results
    formula: Formula
    bias: Any  # the formula's, in float32; or None

    @staticmethod
    def of(layer: Any, hidden: Any) -> "LazyLogits":
        """`hidden` has the shape (batch, positions, width)."""
        projection, bias = Projection(layer, hidden), layer.bias
        shape, dtype = (*hidden.shape[:-1], len(layer.weight)), projection.dtype
        formula = Formula().rounded(dtype)
        if layer.weight.dtype != dtype:  # autocast rounds each weight, and the bias
            formula = formula.rounded(dtype)
        if bias is not None:
            formula, bias = formula.rounded(dtype), bias.float()
        return _lazy(projection, shape, dtype, formula, bias)

    def states(self) -> Floats:
        """For each row, the state that the formula multiplies by the weights."""
        last = self.projection.hidden[:, -1].to(self.projection.dtype)
        return as_floats(last.float() * self.formula.scale, "hidden")

    def computed(self) -> Any:
        return self.projection.computed()[self.place]

    def some(self, row: int, ids: Ids) -> Floats:
        """The logits of `ids`, once the last position has been taken in float32."""
        projection, count = self.projection, len(ids)
        # Gathering moves each weight three times, where the whole product reads it once.
        if projection.results or 3 * (projection.gathered_count + count) > len(projection.weight):
            return self.computed().numpy()[row, ids]  # type: ignore[no-any-return]
        if count < _FEWEST_GATHERED and projection.hidden.shape[:2] != (1, 1):
            ids = np.resize(ids, _FEWEST_GATHERED)
        logits = projection.gathered(torch.from_numpy(ids))[self.place]
        return logits.numpy()[row, :count]  # type: ignore[no-any-return]

    def _recorded(self, function: Any, args: Any, kwargs: Any) -> "LazyLogits | None":
        """The result of an operation that a formula can express."""
        shape, dtype, formula, bias = self.shape, self.dtype, self.formula, self.bias
        name = getattr(function, "__name__", "").replace("__", "")  # so "mul_" stays unknown
        operand: Any = args[0] if len(args) == 1 and not kwargs else None
        if name == "getitem" and len(shape) == 3 and _is_last_position(operand):
            shape = (shape[0], shape[2])
        elif name == "contiguous" and not (args or kwargs):
            pass
        elif function in (torch.Tensor.to, torch.Tensor.float):
            if any(map(torch.is_tensor, [*args, *kwargs.values()])):
                return None
            sample = function(torch.empty(0, dtype=dtype, device="cpu"), *args, **kwargs)
            if sample.dtype not in (dtype, torch.float32) or not sample.is_cpu:
                return None
            dtype = sample.dtype
        elif name in ("mul", "rmul", "div", "truediv") and _is_scale(operand):
            factor = operand if name.endswith("mul") else 1 / operand
            scaled = formula._replace(scale=formula.scale * factor, cap=formula.cap * factor)
            formula, bias = scaled.rounded(dtype), None if bias is None else bias * factor
        elif name == "tanh" and not (args or kwargs or formula.cap):
            formula = formula._replace(cap=1).rounded(dtype).rounded(dtype)
        elif name == "add" and bias is None and not formula.cap and _is_bias(operand, shape):
            dtype = torch.promote_types(dtype, operand.dtype)
            formula, bias = formula.rounded(dtype), operand.flatten().float()
        else:
            return None
        self.projection.operations.append(_Operation(self.place, function, args, kwargs))
        return _lazy(self.projection, shape, dtype, formula, bias)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            if function in _METADATA:
                return function(*args, **kwargs)
            if args and type(args[0]) is cls and not args[0].projection.results:
                result = args[0]._recorded(function, args[1:], kwargs)
                if result is not None:
                    return result
        return cls.__torch_dispatch__(function, types, args, kwargs)


def _lazy(
    projection: Projection, shape: Any, dtype: Any, formula: Formula, bias: Any
) -> LazyLogits:
    lazy: LazyLogits = torch.Tensor._make_wrapper_subclass(
        LazyLogits, shape, dtype=dtype, device="cpu"
    )
    lazy.projection, lazy.place = projection, len(projection.operations)
    lazy.formula, lazy.bias = formula, bias
    return lazy


def _is_last_position(index: Any) -> bool:
    is_plain = type(index) is tuple and all(type(each) in (slice, int) for each in index)
    return is_plain and index in _LAST_POSITION


def _is_scale(value: Any) -> bool:
    return type(value) in (int, float) and 1e-4 < value < 1e4


def _is_bias(value: Any, shape: Any) -> bool:
    return (
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.dtype in DTYPES
        and value.shape in (shape[-1:], (1, shape[-1]))
    )
