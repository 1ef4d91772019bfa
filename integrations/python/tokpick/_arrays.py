"""From what callers hold to the arrays that the library reads, without a copy where it can."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokpick import _native
from tokpick._params import Error

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int32]

# A list, what a Head gives, or an array on the CPU, of numpy or any library that offers DLPack.
Logits: TypeAlias = Any
# The logits whose shape a type checker can see.
Row: TypeAlias = "Sequence[float] | np.ndarray[tuple[int], Any]"
Matrix: TypeAlias = "Sequence[Sequence[float]] | np.ndarray[tuple[int, int], Any]"
# Words of 32 bits, as xgrammar and llguidance write them, or a bool for each token. There is one
# mask, or one for each row.
Mask: TypeAlias = Any
# Says for each of a few ids whether it is legal.
Grammar: TypeAlias = Callable[[Ids], Sequence[bool] | NDArray[np.bool_]]
Grammars: TypeAlias = Grammar | Iterable[Grammar | None] | None
# A list, an array or a tensor with an item for each row; or one item for all.
PerRow: TypeAlias = Any
# What the native calls take: logits, masks, each row's mask, grammars, and a head for each row.
Rows: TypeAlias = tuple[
    NDArray[Any], NDArray[Any] | None, PerRow, Grammars, list[_native.Head] | None
]

_Results = TypeVar("_Results")
_F32 = np.dtype(np.float32)


def _array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack__"):
        return np.asarray(values)
    with contextlib.suppress(TypeError, ValueError, RuntimeError):  # as MLX's bfloat16 raises
        if (array := np.asarray(values)).dtype != object:
            return array
    return np.from_dlpack(values)


def as_numpy(values: Any) -> tuple[NDArray[Any], bool]:
    """Also tells whether the array holds the bits of bf16 values."""
    torch = sys.modules.get("torch")
    if torch and isinstance(values, torch.Tensor):
        if not values.is_cpu:
            raise Error(f"the tensor is on {values.device}; move it with .cpu()")
        if values.dtype == torch.bfloat16:
            return values.detach().view(torch.int16).numpy(), True
        return values.detach().numpy(), False
    try:
        array = _array(values)
    except (BufferError, RuntimeError):  # numpy knows no bfloat16, unless ml_dtypes is loaded
        return _native.bf16_from_dlpack(values.__dlpack__()), True
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # from ml_dtypes
        return array.view(np.int16), True
    return array, False


def _real(values: Any, name: str, kinds: str) -> tuple[NDArray[Any], bool]:
    """As `as_numpy`, but floats of 8 bits or fewer are widened, and other `kinds` are refused."""
    if getattr(values, "itemsize", 0) == 1 and hasattr(values, "is_floating_point"):  # of torch
        values = values.float() if values.is_floating_point() else values
    array, is_bf16 = as_numpy(values)
    if array.itemsize == 1 and array.dtype.name.startswith("float"):  # from ml_dtypes
        return array.astype(_F32), False
    if array.dtype.kind not in kinds:
        raise TypeError(f"{name} must be real numbers, not {array.dtype}")
    return array, is_bf16


def _shape(values: Any) -> tuple[int, ...]:
    return tuple(values.shape if hasattr(values, "shape") else as_numpy(values)[0].shape)


def _in_rows(array: NDArray[Any], name: str) -> NDArray[Any]:
    if array.ndim == 0:
        raise Error(f"{name} must have an item for each token, not the shape ()")
    if array.ndim > 2:
        array = array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
    in_place = array.strides[-1] == array.itemsize and array.flags.aligned
    return array if in_place else array.copy()


def _logits(logits: Logits) -> NDArray[Any]:
    """As f32, f16, f64, or bf16 in int16."""
    is_f32 = type(logits) is np.ndarray and logits.dtype is _F32
    if is_f32 and logits.ndim in (1, 2) and logits.strides[-1] == 4:
        return logits  # type: ignore[no-any-return]
    array, is_bf16 = _real(logits, "logits", "fiu")
    if not is_bf16 and array.dtype != _F32 and array.dtype != np.float16:
        array = array.astype(np.float64, copy=False)
    return _in_rows(array, "logits")


def _words(mask: Mask, vocab: int) -> NDArray[Any]:
    array = _in_rows(as_numpy(mask)[0], "mask")
    length = array.shape[-1]
    if array.dtype == np.bool_:
        packed = np.zeros((*array.shape[:-1], (length + 31) // 32 * 4), np.uint8)
        packed[..., : (length + 7) // 8] = np.packbits(array, axis=-1, bitorder="little")
        return packed.view("<u4").astype(np.uint32, copy=False)
    if array.dtype not in (np.int32, np.uint32):
        raise TypeError(f"a mask is bools or 32-bit words, not {array.dtype}; see mask_allow")
    _native.check_mask(np.atleast_2d(array), vocab)
    return array


def rows_of(
    logits: Logits, mask: Mask = None, grammar: Grammars = None, mask_rows: PerRow = None
) -> Rows:
    heads = getattr(logits, "_head_rows", None)
    if heads is None:
        array = _logits(logits)
    else:
        shape = logits.shape if logits.ndim == 1 else (len(heads), logits.shape[-1])
        array = np.ndarray(shape, _F32, bytes(4), strides=(0,) * len(shape))
    words = None if mask is None else _words(mask, array.shape[-1])
    return array, words, mask_rows, grammar, heads


def shaped_as(logits: Logits, values: Floats) -> Floats:
    """Gives back the axes that `rows_of` joins."""
    return values.reshape(_shape(logits)) if values.ndim == 2 else values


def by_row(logits: Logits, results: _Results) -> _Results:
    """The same for a result for each row. A model's one position, (rows, 1, vocab), is no axis."""
    if not isinstance(results, np.ndarray):
        return results
    axes = _shape(logits)[:-1]
    if len(axes) < 2 or axes[1:] == (1,):
        return results
    return results.reshape(*axes, *results.shape[1:])  # type: ignore[return-value]


def flat(logits: Logits, values: PerRow, name: str) -> PerRow:
    """Joins the axes of an argument that has an item for each row, as `rows_of` joins theirs."""
    if not hasattr(values, "__dlpack__") and not isinstance(values, list | tuple):
        return values
    array = np.array(values, object) if isinstance(values, list | tuple) else as_numpy(values)[0]
    axes = _shape(logits)[:-1]
    if array.ndim > 1 and array.shape != axes:
        raise Error(f"{name} must have the shape of the rows, {axes}, not {array.shape}")
    return array.reshape(-1) if array.ndim > 1 else values


def is_one_row(logits: Logits, rows: Rows) -> bool:
    """Whether a kernel gives one result, as it does for the shapes (vocab,) and (1, vocab)."""
    return rows[0].ndim == 1 or (len(rows[0]) == 1 and len(_shape(logits)) == 2)


def as_floats(values: Any, name: str) -> Floats:
    """Packed float32, in the same shape."""
    array, is_bf16 = _real(values, name, "fiub")
    if is_bf16:
        array = (array.astype(np.int32) << 16).view(_F32)
    return np.require(array, _F32, ["C", "A"])


def probabilities(values: Any) -> Floats | None:
    return None if values is None else _in_rows(as_floats(values, "draft_probs"), "draft_probs")
