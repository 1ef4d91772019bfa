"""A plug-in runs on any version of its engine that has the few internals it uses."""

import dataclasses
import inspect
import operator
import pkgutil
from collections.abc import Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_varnames)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def names_of(thing: Any) -> set[str]:
    """A function's arguments and the attributes that it uses; or a class's fields and methods."""
    if inspect.isroutine(thing):
        return set(_names_in(inspect.unwrap(thing).__code__))
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    return {*dir(thing), *(field.name for field in fields)}


def missing(root: Any, needs: Mapping[str, str]) -> list[str]:
    """`needs` gives, for each dotted path in a package or an object, the names it must have."""
    lacks = []
    for path, names in needs.items():
        try:
            if isinstance(root, ModuleType):
                thing = pkgutil.resolve_name(f"{root.__name__}.{path}")
            else:
                thing = operator.attrgetter(path)(root)
        except (ImportError, AttributeError):
            lacks.append(path)
            continue
        lacks += [f"{name} in {path}" for name in names.split() if name not in names_of(thing)]
    return lacks


def require(engine: ModuleType, needs: Mapping[str, str], inside: Any = None) -> None:
    if lacks := missing(inside or engine, needs):
        name = f"{engine.__name__} {engine.__version__}"
        raise ImportError(f"tokpick does not fit {name}, which lacks: {', '.join(lacks)}")
