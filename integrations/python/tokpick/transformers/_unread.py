"""Scores for a logits processor that may turn out to do nothing but ban tokens.

A processor may keep state, so it can be called only once for a step, and what it does cannot be
learnt by trying. It is watched instead. Its scores hold 0 for each logit, and take only operations
that ban tokens whatever their values. Before any other operation, the real logits take the place of
the zeros. So a processor that reads its scores, or keeps them, has what it would have in stock.
"""

import math
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tokpick.transformers._lazy import Deferred

# These read no value.
_BLIND = {"shape", "size", "ndim", "dim", "len", "numel", "stride", "is_contiguous", "dtype"}
_BLIND |= {"device", "is_cpu", "is_cuda", "new_zeros", "new_ones", "new_full"}
_BLIND |= {"empty_like", "zeros_like", "ones_like", "full_like"}
# These may give a view, and those a copy with each value in its place.
_VIEWS = {"getitem", "unsqueeze", "squeeze", "view", "reshape", "narrow", "detach"}
_COPIES = {"clone", "contiguous", "to", "cpu", "float"}
# These ban tokens if their one other float is -inf; or 0 too, if it is added.
_FILLS = {"setitem", "where", "fill_", "masked_fill", "masked_fill_", "index_fill", "index_fill_"}
_SUMS = {"add", "radd", "iadd", "add_"}
_ANY_ORDER = {"add", "where"}  # the others act on their first argument
# What is done through an address cannot be watched, so only a kernel that is known gets it unread.
_ONLY_BANS = "xgrammar.kernels.apply_token_bitmask_inplace_cpu"


class Zeros:
    """One step's tensors of 0 and -inf, until they are read."""

    def __init__(self, shape: Any, real: Callable[[], Any]) -> None:
        self._real, self.are_read = real, False
        self.first = torch.zeros(shape, dtype=torch.float32, device="cpu")
        self._tensors = [self.first]
        self._lent: list[weakref.ref[Unread]] = []

    def lend(self, backing: Any) -> "Unread":
        """`backing` is one of the tensors, or a view of one."""
        unread: Unread = torch.Tensor._make_wrapper_subclass(
            Unread, backing.shape, backing.stride(), dtype=backing.dtype, device="cpu"
        )
        unread.zeros, unread.backing = self, backing
        self._lent.append(weakref.ref(unread))
        return unread

    def allowed(self, backing: Any) -> NDArray[np.bool_] | None:
        """Once the processors have returned `backing`: for each token, whether it is not banned.

        None if they did more than ban tokens.
        """
        if any(each() is not None for each in self._lent):
            self.read()  # one has kept its scores
        if self.are_read or not self.is_whole(backing):
            return None
        values = backing.numpy()
        allowed: NDArray[np.bool_] = values == 0
        return allowed if (allowed | (values == -math.inf)).all() else None

    def read(self) -> None:
        if not self.are_read:
            self.are_read, real = True, self._real().detach().numpy()
            for each in map(torch.Tensor.numpy, self._tensors):
                np.copyto(each, real, where=each == 0)

    def is_whole(self, tensor: Any) -> bool:
        return any(tensor.is_set_to(each) for each in self._tensors)

    def adopt(self, result: Any, source: Any, may_be_copy: bool) -> bool:
        """Whether `read` can fill in the result of an operation on `source`, as it then will."""
        if result.dtype != source.dtype or not result.is_cpu:
            return False
        if result.untyped_storage() is source.untyped_storage():
            return True
        is_copy = may_be_copy and result.shape == source.shape and self.is_whole(source)
        self._tensors += [result] * is_copy
        return is_copy


class Unread(Deferred):
    zeros: Zeros
    backing: Any

    def computed(self) -> Any:
        self.zeros.read()
        return self.backing

    def after(self, ban: Callable[[Any], Any]) -> Any:
        """For a function of plain scores that is known only to ban tokens, in a copy of them."""
        result = ban(self.backing if self.zeros.is_whole(self.backing) else self.computed())
        is_unread = not self.zeros.are_read and self.zeros.adopt(result, self.backing, True)
        return self.zeros.lend(result) if is_unread else result

    def _unseen(self, name: str, call: Callable[[], Any], others: list[Any]) -> Any:
        """The result of an operation that needs no logit, or NotImplemented."""
        if name in _BLIND:
            return call()
        if not (name in _VIEWS or name in _COPIES or _only_bans(name, others)):
            return NotImplemented
        result = call()
        if result is None:  # of an assignment
            return None
        if result is self.backing:
            return self
        is_known = self.zeros.adopt(result, self.backing, may_be_copy=name not in _VIEWS)
        return self.zeros.lend(result) if is_known else NotImplemented

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name, operands = _name_of(function), [*args, *kwargs.values()]
        own = [each for each in args if type(each) is cls]
        others = [each for each in operands if type(each) is not cls]
        is_alone = len(own) == 1 and len(others) == len(operands) - 1
        if is_alone and not own[0].zeros.are_read and (args[0] is own[0] or name in _ANY_ORDER):
            scores = own[0]
            if name == "data_ptr" and sys._getframe(1).f_globals.get("__name__") == _ONLY_BANS:
                return scores.backing.data_ptr()
            plain = [scores.backing if each is scores else each for each in args]
            result = scores._unseen(name, lambda: function(*plain, **kwargs), others)
            if result is not NotImplemented:
                return result
        return cls.__torch_dispatch__(function, types, args, kwargs)


def _name_of(function: Any) -> str:
    """A property's getter has the property's name."""
    name: str = getattr(function, "__name__", "")
    return _name_of(function.__self__) if name == "__get__" else name.replace("__", "")


def _only_bans(name: str, others: list[Any]) -> bool:
    floats = [
        torch.as_tensor(each)
        for each in others
        if isinstance(each, float) or (torch.is_tensor(each) and each.is_floating_point())
    ]
    if len(floats) != 1 or not (name in _FILLS or name in _SUMS):
        return False
    bans = floats[0] == -math.inf
    return bool((bans | (floats[0] == 0) if name in _SUMS else bans).all())
