"""The parameters' help, and how a call fails."""

import enum

from tokpick import _native
from tokpick._keywords import Params

_SEED_TYPE = 2  # of tokpick_param_type; the other numbers come before it
NUMBERS = frozenset(name for name, kind, *_ in _native.param_table() if kind <= _SEED_TYPE)


def _help() -> str:
    lines = [
        "The parameters, as keyword arguments. With none, sampling is greedy.",
        "With a filter the temperature defaults to 1, and no seed means fresh noise.",
        "",
    ]
    for name, kind, default, allowed, purpose, names in _native.param_table():
        heading = f"{name} = {default:g}" if kind < _SEED_TYPE else name
        lines += [f"{heading} ({', '.join(map(repr, names)) or allowed})", f"    {purpose}"]
    return "\n".join(lines)


Params.__doc__ = _help()


class Status(enum.IntEnum):
    """The failures of tokpick_status. Running out of memory raises MemoryError instead."""

    BAD_ARGUMENT = 1
    NAN_LOGIT = 2
    NO_CANDIDATE = 3
    TOO_LARGE = 4
    UNSUPPORTED_ISA = 5
    NOT_BUILT = 7


class Error(ValueError):
    """The library refused a call. The message names the cause."""

    def __init__(self, cause: str, status: int = Status.BAD_ARGUMENT) -> None:
        super().__init__(cause)
        self.status = Status(status)
