"""What lets a subclass in Python define a distribution or a bijector for the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tindra import _core

if TYPE_CHECKING:
    from typing import Self

    from tindra.typing import ArrayLike

_Inner = TypeVar("_Inner")
_T = TypeVar("_T")


def require(operation: str, value: object, kind: type[_T]) -> _T:
    """`value`, which must be of that kind."""
    if not isinstance(value, kind):
        raise TypeError(f"{operation}: received {type(value).__name__}, expected a {kind.__name__}")
    return value


def common_shape(values: Iterable[ArrayLike]) -> tuple[int, ...]:
    """The shape that `values` broadcast to."""
    return _core.broadcast_arrays(0, *values)[0].shape


class Definable(Generic[_Inner]):
    """Stands for an object of the engine, which is either built in or made from its own methods."""

    _built: _Inner | None = None
    _declaration: tuple[Callable[..., _Inner], dict[str, Any]] | None = None

    @property
    def _inner(self) -> _Inner:
        if self._built is not None:
            return self._built
        if self._declaration is None:
            raise TypeError(f"{type(self).__name__} must call super().__init__()")
        # It is not kept, since it refers to this object in a way that the collector cannot see.
        define, declared = self._declaration
        return define(self, declared)

    @_inner.setter
    def _inner(self, inner: _Inner) -> None:
        self._built = inner

    @classmethod
    def _around(cls, inner: _Inner) -> Self:
        made = cls.__new__(cls)
        made._inner = inner
        return made

    def _declare(self, base: type, define: Callable[..., _Inner], **declared: object) -> None:
        for name, method in vars(base).items():
            if name[0] != "_" and callable(method) and getattr(type(self), name) is not method:
                raise TypeError(
                    f"{type(self).__name__} overrides {name}, which nothing made from it would "
                    f"call. See help({base.__name__}) for what to define, such as _{name}"
                )
        self._declaration = define, declared
