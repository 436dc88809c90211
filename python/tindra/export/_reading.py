"""Turns the traces of one function, at several sizes, into one graph of nodes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tindra._trace import Graph, Operation
from tindra.export._errors import ExportError, misfit
from tindra.export._fitting import Fitter
from tindra.export._nodes import Node, in_order
from tindra.export._sizes import Shape

Nodes = Sequence[Node | None]  # None stands for a value that nothing uses.

_IMPURE = {"callback": "a callback into Python", "philox": "drawing random numbers"}


def type_in_file(dtype: str) -> str:
    """16-bit floats are stored and computed as float32."""
    if dtype.startswith("complex"):
        raise ExportError("complex numbers have no operators in the format")
    return "float32" if dtype in ("float16", "bfloat16") else dtype


@dataclass
class Call:
    """One operation as each trace has it, with the nodes of its inputs."""

    reader: "Reader"
    traces: Sequence[Operation]
    inputs: list[Node]
    used: list[int]  # The outputs that are needed.
    depth: int

    @property
    def name(self) -> str:
        return self.traces[0].name

    @property
    def fit(self) -> Fitter:
        return self.reader.fit

    @property
    def dtype(self) -> str:
        return type_in_file(self.traces[0].outputs[0].dtype)

    def each(self, key: str) -> list[Any]:
        return [trace.attributes[key] for trace in self.traces]

    def __getitem__(self, key: str) -> Any:
        """An attribute that must be the same at every size."""
        first, *others = self.each(key)
        if any(other != first for other in others):
            raise misfit(f"the {key} of {self.name}")
        return first

    def extents(self, output: int = 0) -> list[tuple[int, ...]]:
        """For each axis of an output, its extent in each trace."""
        return list(zip(*(trace.outputs[output].shape for trace in self.traces), strict=True))

    def shape(self) -> Shape:
        return tuple(map(self.fit.extent, self.extents()))

    def roles(self, name: str) -> list[Node]:
        return [x for x, role in zip(self.inputs, self["roles"], strict=False) if role == name]

    def role(self, name: str) -> Node | None:
        return next(iter(self.roles(name)), None)

    def body(self, arguments: Nodes, used: Collection[int], deeper: int = 0) -> list[Node | None]:
        bodies = [trace.body for trace in self.traces if trace.body]
        return self.reader.read(bodies, arguments, used, self.depth + deeper)


# A named operation's rule returns None to have the decomposition read instead.
Rule = Callable[[Call], Node | Nodes | None]


def needed_for(graph: Graph, results: Collection[int]) -> set[int]:
    """The numbers of the values that lead to the results at those positions."""
    needed = {graph.results[i].number for i in results}
    for operation in reversed(graph.operations):
        if any(y.number in needed for y in operation.outputs):
            needed.update(x.number for x in operation.inputs)
    return needed


def _first_impure(graph: Graph, needed: Collection[int]) -> int | None:
    for place, x in enumerate(graph.operations):
        if x.name in _IMPURE and any(y.number in needed for y in x.outputs):
            return place
    return None


def _order(graph: Graph, needed: Collection[int]) -> Iterator[int]:
    """The places of the operations that are needed.

    A broadcast comes just before its first use, as its extents may follow from the other operands'.
    """
    waiting: dict[int, int] = {}

    def with_sources(place: int) -> Iterator[int]:
        for x in graph.operations[place].inputs:
            if x.number in waiting:
                yield from with_sources(waiting.pop(x.number))
        yield place

    for place, x in enumerate(graph.operations):
        if x.name == "broadcast" and x.outputs[0].number in needed:
            waiting[x.outputs[0].number] = place
        elif any(y.number in needed for y in x.outputs):
            yield from with_sources(place)
    yield from waiting.values()


def _form(x: Operation) -> Any:
    outputs = [(y.number, len(y.shape), y.dtype) for y in x.outputs]
    return x.name, [y.number for y in x.inputs], outputs


def _difference(a: Graph, b: Graph) -> int | None:
    """The place of the first operation in which the graphs differ by more than numbers."""
    for place, (x, y) in enumerate(zip(a.operations, b.operations, strict=False)):
        if _form(x) != _form(y):
            return place
    ends = [[x.number for x in (*graph.parameters, *graph.results)] for graph in (a, b)]
    is_alike = len(a.operations) == len(b.operations) and ends[0] == ends[1]
    return None if is_alike else max(min(len(a.operations) - 1, len(b.operations)), 0)


@dataclass
class Reader:
    fit: Fitter
    primitives: Mapping[str, Rule]
    named: Mapping[str, Rule]
    whole: Collection[str]  # Which of attention, lstm, gru and rnn the format has operators for.
    _is_inside: bool = False

    def read(
        self, graphs: Sequence[Graph], arguments: Nodes, used: Collection[int], depth: int = 0
    ) -> list[Node | None]:
        """The results of the graphs, of which those at the positions `used` are nodes."""
        first, was_inside, place = graphs[0], self._is_inside, None
        needed = needed_for(first, used)
        values = {
            x.number: node for x, node in zip(first.parameters, arguments, strict=True) if node
        }
        self._is_inside = True
        try:
            for other in graphs[1:]:
                if (place := _difference(first, other)) is not None:
                    raise misfit("the choice of operations")
            # What leads to such an operation may lack operators too, but would tell the user less.
            if (place := _first_impure(first, needed)) is not None:
                what = _IMPURE[first.operations[place].name]
                raise ExportError(f"{what} has no operator in the format")
            for place in _order(first, needed):
                traces = [x.operations[place] for x in graphs]
                outputs = traces[0].outputs
                wanted = [i for i, y in enumerate(outputs) if y.number in needed]
                inputs = [values[x.number] for x in traces[0].inputs]
                made = self._nodes(Call(self, traces, inputs, wanted, depth))
                values.update({outputs[i].number: node for i, node in made.items()})
                if not was_inside:
                    for node in in_order(made.values(), lambda x: x.origin is not None):
                        node.origin = place
        except ExportError as error:
            error.operation = place  # The outermost graph has the last word.
            raise
        finally:
            self._is_inside = was_inside
        return [values.get(x.number) for x in first.results]

    def _nodes(self, call: Call) -> dict[int, Node]:
        if "roles" in call.traces[0].attributes:
            made = self.named[call.name](call) if call.name in self.named else None
            made = made or call.body(call.inputs, call.used)
        elif call.name in self.primitives:
            made = self.primitives[call.name](call)
        else:
            raise ExportError(f"{call.name} has no operator in the format")
        nodes = {}
        for i in call.used:
            node = made if isinstance(made, Node) else (made or ())[i]
            assert node is not None
            if [self.fit.values(self.fit.noted(n)) for n in node.shape] != call.extents(i):
                raise misfit(f"the shape of {call.name}")
            assert node.dtype == type_in_file(call.traces[0].outputs[i].dtype), call.name
            node.shape = tuple(map(self.fit.noted, node.shape))
            nodes[i] = node
        return nodes
