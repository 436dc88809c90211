"""`trace`: a function's graph as a value, to read, to call or to export."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from tindra import _core, _tree
from tindra._core import Array, Variable
from tindra._jit import flatten

_Result = TypeVar("_Result")


class Value(NamedTuple):
    """An array of a graph. Its number tells it from the others there."""

    number: int
    shape: tuple[int, ...]
    dtype: str


class Operation(NamedTuple):
    """A primitive or a named operation. The body is a loop's, or a named one's decomposition."""

    name: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    attributes: dict[str, Any]
    body: "Graph | None"


class Graph(NamedTuple):
    """Operations, in an order in which they can run."""

    parameters: tuple[Value, ...]
    operations: tuple[Operation, ...]
    results: tuple[Value, ...]


def _graph(data: dict[str, Any]) -> Graph:
    values = [Value(i, tuple(x["shape"]), x["dtype"]) for i, x in enumerate(data["values"])]

    def picked(numbers: list[int]) -> tuple[Value, ...]:
        return tuple(values[number] for number in numbers)

    operations = tuple(
        Operation(
            x["name"],
            picked(x["inputs"]),
            picked(x["outputs"]),
            x["attributes"],
            x["body"] and _graph(x["body"]),
        )
        for x in data["operations"]
    )
    return Graph(picked(data["parameters"]), operations, picked(data["results"]))


def read_graph(traced: _core.Traced) -> Graph:
    import json  # It would slow `import tindra`.

    return _graph(json.loads(traced.graph()))


class Traced(Generic[_Result]):
    """What `trace` returns. Printing it gives a line for each operation."""

    def __init__(
        self, traced: _core.Traced, arguments: _tree.Structure, count: int, results: _tree.Structure
    ) -> None:
        self._traced, self._results = traced, results
        self._arguments, self._count = arguments, count  # With so many arrays.

    def __call__(self, /, *args: Any, **kwargs: Any) -> _Result:
        """Does what the function does, for arguments like those that it was traced for."""
        arrays, structure = _tree.arrays((args, kwargs))
        if structure != self._arguments:
            given = _tree.unflatten(structure, ["array"] * len(arrays))
            traced = _tree.unflatten(self._arguments, ["array"] * self._count)
            raise ValueError(f"trace: received the arguments {given}, expected {traced}")
        result: _Result = _tree.unflatten(self._results, self._traced.run(arrays))
        return result

    def __repr__(self) -> str:
        return self._traced.text()

    def legalise(self) -> "Traced[_Result]":
        """The same function in the primitives that the compiler takes."""
        return Traced(self._traced.legalise(), self._arguments, self._count, self._results)

    @property
    def graph(self) -> Graph:
        """It takes the arguments' arrays, then `variables`, then `constants`.

        It returns the arrays of the function's result, then a new value for each of `assigns`.
        """
        return read_graph(self._traced)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that the function reads or assigns."""
        return self._traced.variables()

    @property
    def constants(self) -> tuple[Array, ...]:
        """The arrays that the function captured."""
        return self._traced.constants()

    @property
    def assigns(self) -> tuple[int, ...]:
        """The positions in `variables` of those that it assigns."""
        return self._traced.assigns()


def trace(f: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> Traced[_Result]:
    """The graph of a function, to print, to read, to call or to export. Nothing is run.

    Softmax, normalisation, pooling, attention and the recurrent layers keep their names in it.

    Args:
        f: A function such as `jit` takes.
        *args: The arguments to trace it for.
        **kwargs: Its keyword arguments.
    """
    if not callable(f):
        raise TypeError(
            f"trace: received {type(f).__name__}, expected a function; the sum of a diagonal is "
            "tindra.linalg.trace"
        )
    traced, results = _core.trace_function(*flatten(f, args, kwargs)[:2])
    arrays, arguments = _tree.arrays((args, kwargs))
    return Traced(traced, arguments, len(arrays), results)
