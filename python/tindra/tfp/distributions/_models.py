"""The three ways to write a joint model. Each becomes a generator of its distributions."""

import functools
import inspect
from collections import OrderedDict, namedtuple
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from tindra.tfp.distributions._base import Distribution

Steps = Generator[Any, Any, Any]


class Root(NamedTuple):
    """A distribution that depends on no other, and so is the one to draw many times."""

    distribution: Any


@functools.cache
def _struct_tuple(names: tuple[str, ...]) -> Any:
    return namedtuple("StructTuple", names)


def _parents(maker: Any) -> list[str]:
    if isinstance(maker, Distribution):
        return []
    if not callable(maker):
        raise TypeError(
            f"A joint model holds a {type(maker).__name__}, expected distributions and functions "
            "that return them"
        )
    parameters = inspect.signature(maker).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]


def _made(maker: Any, parents: Sequence[Any]) -> Any:
    made = maker if isinstance(maker, Distribution) else maker(*parents)
    return made if parents else Root(made)


class Model:
    is_ordered = True  # Whether values may be given by position.

    def steps(self) -> Steps:
        """Yields each distribution, and is sent its value."""
        raise NotImplementedError

    def names(self, given: list[str | None]) -> list[str]:
        """Those of the parts, from the names that their distributions were given."""
        raise NotImplementedError

    def parents(self, names: list[str]) -> list[list[str]]:
        """Those that each part depends on."""
        raise NotImplementedError("A model that is a generator does not say what its parts take")

    def pack(self, parts: dict[str, Any]) -> Any:
        """Some or all of the parts, in the structure that this kind of model has."""
        raise NotImplementedError


class Coroutine(Model):
    def __init__(self, f: Callable[[], Steps]) -> None:
        if not callable(f):
            raise TypeError(
                f"Received a {type(f).__name__} as a model, expected a generator function"
            )
        self._f = f

    def steps(self) -> Steps:
        return self._f()

    def names(self, given: list[str | None]) -> list[str]:
        return [name or f"var{i}" for i, name in enumerate(given)]

    def pack(self, parts: dict[str, Any]) -> Any:
        return _struct_tuple(tuple(parts))(*parts.values())


class Sequential(Model):
    """A function's arguments are the values before it, from the latest back."""

    def __init__(self, makers: Sequence[Any]) -> None:
        if not isinstance(makers, list | tuple):
            raise TypeError(f"Received a {type(makers).__name__} as a model, expected a list")
        self._makers, self._parents = makers, [_parents(each) for each in makers]
        for i, parents in enumerate(self._parents):
            if len(parents) > i:
                raise ValueError(f"Part {i} of the model takes {parents}, but only {i} come before")

    def steps(self) -> Steps:
        values: list[Any] = []
        for maker, parents in zip(self._makers, self._parents, strict=True):
            values.insert(0, (yield _made(maker, values[: len(parents)])))

    def names(self, given: list[str | None]) -> list[str]:
        names = list(given)
        for i, parents in enumerate(self._parents):
            for back, name in enumerate(parents, 1):
                if not name.startswith("_"):
                    names[i - back] = names[i - back] or name
        spare = (name for i in range(2 * len(names)) if (name := f"x{i or ''}") not in names)
        return [name or next(spare) for name in names[::-1]][::-1]

    def parents(self, names: list[str]) -> list[list[str]]:
        return [names[:i][::-1][: len(each)] for i, each in enumerate(self._parents)]

    def pack(self, parts: dict[str, Any]) -> Any:
        return (list if isinstance(self._makers, list) else tuple)(parts.values())


class Named(Model):
    """A function's arguments are named after the parts that it depends on."""

    def __init__(self, makers: Any) -> None:
        self._is_tuple = hasattr(makers, "_asdict")
        if not (self._is_tuple or isinstance(makers, dict)):
            raise TypeError(f"Received a {type(makers).__name__} as a model, expected a dict")
        self.is_ordered = self._is_tuple or isinstance(makers, OrderedDict)
        self._makers = makers._asdict() if self._is_tuple else dict(makers)
        self._parents: dict[str, list[str]] = {}  # Each after its own.
        for name in self._makers:
            self._add(name, ())
        if self.is_ordered and list(self._parents) != list(self._makers):
            raise ValueError("In an ordered model, each part must come after those that it takes")

    def _add(self, name: str, children: tuple[str, ...]) -> None:
        if name in children:
            raise ValueError(f"The part {name!r} of the model depends on itself")
        if name not in self._makers:
            raise ValueError(f"The part {children[-1]!r} takes {name!r}, which the model lacks")
        if name not in self._parents:
            parents = _parents(self._makers[name])
            for parent in parents:
                self._add(parent, (*children, name))
            self._parents[name] = parents

    def steps(self) -> Steps:
        values: dict[str, Any] = {}
        for name, parents in self._parents.items():
            values[name] = yield _made(self._makers[name], [values[each] for each in parents])

    def names(self, given: list[str | None]) -> list[str]:
        return list(self._parents)

    def parents(self, names: list[str]) -> list[list[str]]:
        return list(self._parents.values())

    def pack(self, parts: dict[str, Any]) -> Any:
        return _struct_tuple(tuple(parts))(*parts.values()) if self._is_tuple else dict(parts)
