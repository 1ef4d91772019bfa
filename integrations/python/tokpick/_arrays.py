"""From what callers hold to the arrays that the library reads, without a copy where it can."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokpick._params import Error

# A numpy array, a CPU torch tensor or a list. Torch is optional, so its type cannot be named.
Logits: TypeAlias = Any
# Words of 32 bits, as xgrammar and llguidance write them: one mask, or one for each row.
Mask: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float32]
Ids: TypeAlias = NDArray[np.int32]

_F32 = np.dtype(np.float32)
_F32_MAX = float(np.finfo(np.float32).max)


def _as_numpy(values: Any) -> tuple[NDArray[Any], bool]:
    """Also tells whether the array holds the bits of bf16 values."""
    torch = sys.modules.get("torch")
    if torch and isinstance(values, torch.Tensor):
        if values.device.type != "cpu":
            raise Error(f"the tensor is on {values.device}; move it with .cpu()")
        if values.dtype == torch.bfloat16:
            return values.detach().view(torch.int16).numpy(), True
        return values.detach().numpy(), False
    array = np.asarray(values)
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # from ml_dtypes
        return array.view(np.int16), True
    return array, False


def _in_rows(array: NDArray[Any], name: str) -> NDArray[Any]:
    if array.ndim not in (1, 2):
        raise Error(f"{name} must have one or two dimensions, not the shape {array.shape}")
    rows_apart = array.ndim == 1 or array.strides[0] >= array.shape[1] * array.itemsize
    in_place = array.strides[-1] == array.itemsize and rows_apart
    return array if in_place else np.ascontiguousarray(array)


def _narrow(wide: NDArray[np.float64], may_shift: bool) -> tuple[Floats, Any]:
    """Shifts each row that float32 cannot hold by its maximum, so that the best gaps survive."""
    finite = np.isfinite(wide)
    with np.errstate(over="ignore", invalid="ignore"):
        inexact = (finite & (wide.astype(np.float32) != wide)).any(axis=-1, keepdims=True)
        top = wide.max(axis=-1, keepdims=True, where=finite, initial=-np.inf)
        shift = np.where(inexact & may_shift, top, 0.0)
        shifted = np.where(finite, np.clip(wide - shift, -_F32_MAX, _F32_MAX), wide)
    return shifted.astype(np.float32, order="C"), shift


def rows_and_shift(logits: Logits, may_shift: bool = True) -> tuple[NDArray[Any], Any]:
    """The rows as f32, f16, or bf16 in int16; and what was subtracted from each."""
    if type(logits) is np.ndarray and logits.dtype is _F32 and logits.strides == (4,):
        return logits, 0.0
    array, is_bf16 = _as_numpy(logits)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"logits must be real numbers, not {array.dtype}")
    array = _in_rows(array, "logits")
    if is_bf16 or array.dtype in (np.float32, np.float16):
        return array, 0.0
    return _narrow(array.astype(np.float64), may_shift)


def unshift(logits: Floats, shift: Any) -> NDArray[np.float64]:
    return logits.astype(np.float64) + np.ravel(shift)


def mask_words(mask: Mask) -> NDArray[Any] | None:
    if mask is None:
        return None
    array, _ = _as_numpy(mask)
    if array.dtype not in (np.int32, np.uint32):
        raise TypeError(f"a mask is int32 or uint32 words, not {array.dtype}; see mask_allow")
    return _in_rows(array, "mask")
