"""Resetting, copying and pickling of the objects that wrap one of the library's."""

from typing import Any, ClassVar


class Stateful:
    """`copy` and `pickle` go through the library's saved bytes, which open in later releases."""

    _native: Any
    _native_type: ClassVar[Any]

    def reset(self) -> None:
        self._native.reset()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_native": self._native.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _native=self._native_type.restore(state["_native"]))
