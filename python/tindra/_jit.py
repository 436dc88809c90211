"""`jit`: a function of nested arguments, compiled once for each signature."""

import functools
import weakref
from collections import OrderedDict
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, TypeVar

from tindra import _core, _tree
from tindra._core import Array

_Result = TypeVar("_Result")

_SIGNATURES_KEPT = 512


class _Trace:
    """One signature's program. It never holds the function, so it hides no cycle from `gc`."""

    __slots__ = ("precedents", "program", "results")

    def __init__(self, sibling: "_Trace | None") -> None:
        # A function's signatures choose alike, so that a new one compiles no new kernel.
        self.precedents: _core.Precedents = sibling.precedents if sibling else _core.Precedents()
        self.program = _core.Program()
        self.results: _tree.Structure = None


class Compiled(Generic[_Result]):
    """What `jit` returns."""

    def __init__(self, f: Callable[..., _Result], /) -> None:
        if not callable(f):
            raise TypeError(f"jit: received {type(f).__name__}, expected a function")
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._traces: OrderedDict[object, _Trace] = OrderedDict()
        self._traces_by_owner: dict[int, OrderedDict[object, _Trace]] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> _Result:
        """Queues one run, and returns without waiting for it."""
        return self.repeat(1, *args, **kwargs)

    def repeat(self, count: int, /, *args: Any, **kwargs: Any) -> _Result:
        """Queues `count` runs and returns the last one's results. Runs differ through variables."""
        trace, flat, arrays = self._prepare(args, kwargs)
        leaves = trace.precedents.call(trace.program.run, flat, arrays, count)
        result: _Result = _tree.unflatten(trace.results, leaves)
        return result

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The kernels, implementations and memory of the program for these arguments."""
        trace, flat, arrays = self._prepare(args, kwargs)
        text: str = trace.precedents.call(trace.program.explain, flat, arrays)
        return text

    def __get__(self, owner: object, kind: type | None = None) -> "Compiled[_Result]":
        """As a method it has separate programs for each object, which go when the object does."""
        if owner is None:
            return self
        bound: Compiled[_Result] = Compiled(MethodType(self._f, owner))
        if id(owner) not in self._traces_by_owner:
            weakref.finalize(owner, self._traces_by_owner.pop, id(owner), None)
        bound._traces = self._traces_by_owner.setdefault(id(owner), bound._traces)
        return bound

    def _prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[_Trace, Callable[[list[Array]], list[Array]], list[Array]]:
        # Plain arrays, the usual case, need no taking apart.
        plain = not kwargs and {Array}.issuperset(map(type, args))
        arrays, structure = (list(args), None) if plain else _tree.arrays((args, kwargs))
        # Shapes are in the key because the structure of the results may depend on them.
        types = [(array.shape, array.dtype.name) for array in arrays]
        key = structure, _core.current_float().name, *types
        try:
            trace = self._traces.pop(key, None) or _Trace(next(iter(self._traces.values()), None))
            self._traces[key] = trace
        except TypeError as error:
            raise TypeError(f"jit: expected arrays or hashable arguments, but: {error}") from None
        if len(self._traces) > _SIGNATURES_KEPT:
            self._traces.popitem(last=False)

        def flat(traced: list[Array]) -> list[Array]:
            positional, named = (traced, {}) if plain else _tree.unflatten(structure, traced)
            leaves, trace.results = _tree.arrays(self._f(*positional, **named))
            return leaves

        return trace, flat, arrays


def jit(f: Callable[..., _Result], /) -> Compiled[_Result]:
    """Compiles `f`, whose arguments and results may be nested in tuples, lists and dicts.

    It is traced once for each device, default float and set of array shapes and types. Other
    arguments are static: each new value traces it again. Arrays that it captures are constants;
    variables are not.
    """
    return Compiled(f)


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """How `jit(f)` would run on these arguments, as text to print.

    It has the implementation of each big operation with the reasons, the kernels in the order of
    their launches, and the peak memory. `f`, which may be jitted, is compiled but not run.
    """
    if not callable(f):
        raise TypeError(f"explain: received {type(f).__name__}, expected a function")
    return (f if isinstance(f, Compiled) else Compiled(f)).explain(*args, **kwargs)
