"""`custom_vjp`: a function with a derivative of its author's own."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tindra import _core, _tree
from tindra._core import Array


class custom_vjp:
    """A decorator that gives a function a derivative of your own, which `defvjp` then sets.

    Args:
        f: The function. Its value always comes from here, and not from the rule.
        nondiff_argnums: The positions of arguments that have no derivative. They may be any
            objects, and reach `f` and the rule as they came.
    """

    def __init__(self, f: Callable[..., Any], /, nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(f):
            raise TypeError(f"custom_vjp: received {type(f).__name__}, expected a function")
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._fixed = sorted(nondiff_argnums)
        self._rule: tuple[Callable[..., Any], Callable[..., Any]] | None = None

    def __repr__(self) -> str:
        return f"custom_vjp({getattr(self._f, '__qualname__', self._f)})"

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Sets the rule.

        `fwd(*args)` returns `(f(*args), residuals)`. `bwd(*nondiff_args, residuals, cotangent)`
        returns a tuple with the cotangent of each other argument, or None for zeros.
        """
        self._rule = fwd, bwd

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._rule is None:
            raise TypeError("custom_vjp: the function has no rule, expected a call of defvjp first")
        fwd, bwd = self._rule
        args = self._positional(args, kwargs)
        free = [i for i in range(len(args)) if i not in self._fixed]
        # Python's numbers have no derivative, so they stay as they came, and weak.
        arrays, structure = _tree.arrays(tuple(args[i] for i in free))
        results: _tree.Structure = None

        def call(f: Callable[..., Any], traced: list[Array]) -> Any:
            replaced = dict(zip(free, _tree.unflatten(structure, traced), strict=True))
            return f(*[replaced.get(i, arg) for i, arg in enumerate(args)])

        def function(traced: list[Array]) -> list[Array]:
            nonlocal results
            leaves, results = _tree.numbers(call(self._f, traced))
            return leaves

        def rule(traced: list[Array]) -> list[Array]:
            _, residuals = _items("fwd", call(fwd, traced), 2, "the results and the residuals")
            cotangent = _tree.unflatten(results, traced[len(arrays) :])
            pulled = bwd(*[args[i] for i in self._fixed], residuals, cotangent)
            pulled = _items("bwd", pulled, len(free), "a cotangent for each argument")
            leaves = _tree.spread(pulled, structure, "custom_vjp: what bwd returns")
            return [_cotangent(leaf, x) for leaf, x in zip(leaves, arrays, strict=True)]

        outputs = _core.custom_vjp(function, rule, arrays)
        return _tree.unflatten(results, outputs)

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The rule takes every argument by position, those left to their defaults included."""
        if kwargs or getattr(self._f, "__defaults__", None):
            import inspect  # It would be a third of `import tindra`.

            bound = inspect.signature(self._f).bind(*args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(
                    f"custom_vjp: received the keyword-only arguments {list(bound.kwargs)}, "
                    "expected ones that have a position"
                )
            args = bound.args
        if not all(0 <= i < len(args) for i in self._fixed):
            raise ValueError(
                f"custom_vjp: received nondiff_argnums={self._fixed}, "
                f"expected positions among {len(args)} arguments"
            )
        return args


def _items(name: str, result: Any, count: int, meaning: str) -> tuple[Any, ...]:
    if not (isinstance(result, (tuple, list)) and len(result) == count):
        found = f"{len(result)} items" if isinstance(result, (tuple, list)) else "no tuple"
        raise TypeError(f"custom_vjp: {name} returned {found}, expected {count}: {meaning}")
    return tuple(result)


def _cotangent(leaf: Any, primal: Array) -> Array:
    if leaf is None:
        return _core.zeros_like(primal)
    return _core.asarray(leaf, dtype=primal.dtype if type(leaf) in (int, float) else None)
