"""The calls of tokpick_llama_head.h, in the library that compile_head.py makes."""

import ctypes
import functools
import hashlib
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path

import llama_cpp

from tokpick import _native

LIBLLAMA = Path(llama_cpp.llama_cpp._lib._name).absolute()
_VERDICTS = 7


class Row(ctypes.Structure):
    """A tokpick_row, which stands wherever tokpick takes logits."""

    _fields_ = (
        ("size", c_size_t),
        ("dtype", c_int32),
        ("logits", c_void_p),
        ("shape", c_size_t * 1),
        ("constraints", c_void_p * 4),
        ("shift", c_double),
    )
    ndim = 1

    @property
    def _head_rows(self) -> list[bytes]:
        return [bytes(self)]


class Stats(ctypes.Structure):
    _fields_ = (
        ("sketch_bytes", c_size_t),
        ("computed", c_size_t),
        ("stale", c_int32),
        ("built", c_double),
        ("steps", c_uint64 * _VERDICTS),
        ("verdict_names", POINTER(c_char_p)),
    )


_CALLS = {
    "create": (c_int32, [c_char_p, c_void_p, c_void_p]),
    "destroy": (None, [c_void_p]),
    "pause": (None, [c_void_p, c_bool]),
    "logits": (POINTER(c_float), [c_void_p, c_void_p, c_int32]),
    "row": (Row, [c_void_p, c_void_p, c_int32, c_void_p, c_void_p]),
    "done": (None, [c_void_p]),
    "stats": (Stats, [c_void_p]),
    "obstacle": (c_char_p, [c_void_p]),
}


@functools.cache
def path() -> Path:
    """It lies beside llama-cpp-python. Its name follows the two libraries whose layouts it knows,
    so one that an upgrade has outdated is never loaded."""
    digest = hashlib.sha256(LIBLLAMA.read_bytes() + Path(_native.__file__).read_bytes())
    return Path(llama_cpp.__file__).parents[1] / f"tokpick-head-{digest.hexdigest()[:16]}.so"


def load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(path()))
    for name, (result, arguments) in _CALLS.items():
        function = getattr(library, f"tokpick_llama_head_{name}")
        function.restype, function.argtypes = result, arguments
    return library
