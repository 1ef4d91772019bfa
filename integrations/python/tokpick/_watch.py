"""Notices that weights have changed, which would leave a head with a sketch of the old ones."""

import collections
import itertools
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpick._arrays import as_numpy

# Reading this much takes a few percent of the time of a head's step.
_PIECE_BYTES = 1 << 18


def checksum(array: NDArray[Any]) -> int:
    import xxhash  # which nothing but a head needs

    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(array).view(np.uint8).data)


def stamp_of(tensor: Any) -> object:
    """What torch knows of changes. It misses `.data` and the fused optimisers."""
    version = 0 if tensor.is_inference() else tensor._version
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, version


class Watch:
    """Finds the changes to an array or a tensor, and never reads all of it to do so.

    Each look compares torch's stamp, and the checksum of one more piece. So it finds at once what
    torch counts, and any change to all the rows. Other changes are found when their turn comes.
    """

    def __init__(self, values: Any) -> None:
        self._tensor = values if hasattr(values, "is_inference") else None
        self._stamp = self._stamp_now()
        array = as_numpy(values)[0]
        rows = max(_PIECE_BYTES // array[:1].nbytes, 1)
        pieces = [array[first : first + rows] for first in range(0, len(array), rows)]
        self._pieces = [(piece, checksum(piece)) for piece in pieces]
        self._looks, self._has_changed = itertools.count(), False

    def _stamp_now(self) -> object:
        return None if self._tensor is None else stamp_of(self._tensor)

    def sees_change(self) -> bool:
        piece, before = self._pieces[next(self._looks) % len(self._pieces)]
        if self._stamp_now() != self._stamp or checksum(piece) != before:
            self._has_changed = True
        return self._has_changed


# By the id of an array that is no view: how many owners it has, and the arrays to thaw.
_owners: collections.Counter[int] = collections.Counter()
_frozen: dict[int, list[NDArray[Any]]] = {}
_lock = threading.RLock()  # the garbage collector may thaw at any moment


def freeze(array: NDArray[Any], owner: object) -> None:
    """NumPy counts no writes, so an array and its base are read-only while `owner` lives."""
    chain = [array]
    while isinstance(chain[0].base, np.ndarray):
        chain.insert(0, chain[0].base)
    root = chain[0]
    try:
        memoryview(b"" if root.base is None else root.base)
    except TypeError:  # NumPy would refuse to thaw an array over a tensor's memory
        return
    with _lock:
        _owners[id(root)] += 1
        for each in chain:
            if each.flags.writeable:
                _frozen.setdefault(id(root), []).append(each)
                each.flags.writeable = False
    weakref.finalize(owner, _thaw, root)


def _thaw(root: NDArray[Any]) -> None:
    with _lock:
        _owners[id(root)] -= 1
        if _owners[id(root)] == 0:
            del _owners[id(root)]
            for each in _frozen.pop(id(root), []):
                each.flags.writeable = True
