"""The graph that both formats are written from. Its shapes may depend on the open axes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tindra.export._sizes import Extent, Shape

_SMALL = 8  # Constants of so many elements are told apart by their values.


@dataclass(eq=False, repr=False)
class Node:
    op: str
    inputs: tuple["Node", ...]
    shape: Shape
    dtype: str
    options: dict[str, Any] = field(default_factory=dict)
    value: Any = None  # A constant's NumPy array.
    depth: int = 0  # How many loops it must be inside.
    origin: int | None = None  # The place in the trace of the operation that it came from.
    users: dict[Any, "Node"] = field(default_factory=dict)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.value is not None

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")


@dataclass(eq=False)
class Body:
    """A loop's. It takes the iteration's number and the carries, and returns carries and rows."""

    parameters: list[Node]
    results: list[Node]


def _identity(x: Node) -> Any:
    is_small = x.is_constant and x.value.size <= _SMALL
    return (x.dtype, x.shape, x.value.tobytes()) if is_small else x


def make(
    op: str, inputs: Sequence[Node], shape: Sequence[Extent], dtype: str = "", /, **options: Any
) -> Node:
    """A node, which is the same one each time that it is asked for."""
    depth = max(x.depth for x in inputs)
    node = Node(op, tuple(inputs), tuple(shape), dtype or inputs[0].dtype, options, depth=depth)
    key = op, tuple(map(_identity, inputs)), node.shape, node.dtype, tuple(options.items())
    holder = next((x for x in inputs if not x.is_constant), inputs[0])
    return holder.users.setdefault(key, node)


def constant(value: Any, dtype: str | None = None) -> Node:
    array = np.asarray(value, dtype)
    return Node("constant", (), array.shape, array.dtype.name, value=array)


def result(several: Node, index: int, shape: Sequence[Extent], dtype: str = "") -> Node:
    return make("result", [several], shape, dtype, index=index)


def operands(node: Node) -> list[Node]:
    """The inputs, and the results of a loop's body."""
    return [*node.inputs, *(node.options["body"].results if node.op == "loop" else ())]


def in_order(
    roots: Iterable[Node],
    stops: Callable[[Node], bool] = lambda _: False,
    children: Callable[[Node], Sequence[Node]] = operands,
) -> list[Node]:
    """The nodes that lead to `roots`, each after its own, as far back as those that stop it."""
    order, seen = [], set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif node not in seen and not stops(node):
            seen.add(node)
            stack += [(node, True), *((x, False) for x in reversed(children(node)))]
    return order


def outline(roots: Iterable[Node]) -> list[Any]:
    """What tells graphs apart, but for their large constants."""
    places = {x: place for place, x in enumerate(in_order(roots))}
    return [
        (
            (x.op, x.shape, x.dtype, [places[y] for y in operands(x)]),
            {name: value for name, value in x.options.items() if name != "body"},
            x.value.tobytes() if x.is_constant and x.value.size <= _SMALL else None,
        )
        for x in places
    ]
