"""Ways to stand in for a method of one model or layer."""

import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self


class Method(functools.partial[Any]):
    """`help` sees a method in it."""

    def __get__(self, *owner: object) -> Self:
        return self


class Wrapper:
    """Until it is removed, `model.name(...)` calls `function(model, stock_method, ...)`.

    A method that the model itself held would hold the model in turn, and `del model` would free
    nothing. So the model holds only its wrappers, and its class binds the latest one. They follow a
    copy or a pickle of the model.
    """

    def __init__(self, model: Any, name: str, function: Callable[..., Any]) -> None:
        earlier, own = Wrapper.of(model, name), vars(model).pop(name, None)
        if own is None or isinstance(own, Method):
            own = earlier._own if earlier else None
        self._kind, self._name, self._function = type(model), name, function
        self._own: Any = own  # a method that the model held before, or None
        self.__setstate__({})
        vars(model)["_tokpick"] = (*vars(model).get("_tokpick", ()), self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not isinstance(vars(self._kind).get(self._name), _Binder):
            setattr(self._kind, self._name, _Binder(self._kind, self._name))

    @staticmethod
    def of(model: Any, name: str) -> "Wrapper | None":
        wrappers = reversed(vars(model).get("_tokpick", ()))
        return next((each for each in wrappers if each._name == name), None)

    def remove(self, model: Any) -> None:
        was_latest = Wrapper.of(model, self._name) is self
        if others := tuple(each for each in vars(model).pop("_tokpick", ()) if each is not self):
            vars(model)["_tokpick"] = others
        if was_latest:
            vars(model).pop(self._name, None)
            earlier = Wrapper.of(model, self._name)
            if self._own and not (earlier and earlier._own is self._own):
                vars(model)[self._name] = self._own


class _Binder:
    """A class's attribute that gives its stock method, unless the instance has a `Wrapper`."""

    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._name, self._stock = kind, name, vars(kind).get(name)

    def __get__(self, model: Any, kind: Any = None) -> Any:
        if self._stock:
            stock = self._stock.__get__(model, kind)
        else:
            stock = getattr(super(self._kind, kind if model is None else model), self._name)
        wrapper = None if model is None else Wrapper.of(model, self._name)
        if wrapper is None or wrapper._kind is not self._kind:  # as through super()
            return stock
        stock = wrapper._own or stock
        return functools.update_wrapper(Method(wrapper._function, model, stock), stock, updated=())


_users: collections.Counter[object] = collections.Counter()
_exits: dict[object, contextlib.ExitStack] = {}
_lock = threading.Lock()


@contextlib.contextmanager
def shared(key: object, make: Callable[[], Any]) -> Iterator[None]:
    """Is inside the context `make()` from the first thread's entry to the last one's exit."""
    with _lock:
        if key not in _users:
            stack = contextlib.ExitStack()
            stack.enter_context(make())
            _exits[key] = stack
        _users[key] += 1
    try:
        yield
    finally:
        with _lock:
            _users[key] -= 1
            if _users[key] == 0:
                del _users[key]
                _exits.pop(key).close()


def is_overridden(module: Any, name: str, but_by: object = None) -> bool:
    method = vars(module).get(name)
    return method is not None and getattr(method, "func", method) is not but_by


def overriding(module: Any, name: str, function: Callable[..., Any]) -> Any:
    """A context in which `module.name(...)` calls `function(module, ...)`."""

    @contextlib.contextmanager
    def override() -> Iterator[None]:
        vars(module).setdefault(name, functools.partial(function, module))
        try:
            yield
        finally:
            if not is_overridden(module, name, but_by=function):
                vars(module).pop(name, None)

    return shared((id(module), name), override)
