"""What a format's writer is given, and the part of its work that is the same for all."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from tindra.export._arithmetic import number, vector
from tindra.export._errors import ExportError
from tindra.export._nodes import Node, in_order, make
from tindra.export._sizes import Extent, Shape, Size, open_axis

Tensor = TypeVar("Tensor")


@dataclass
class Model:
    inputs: dict[str, Node]
    outputs: dict[str, Node]
    axis_names: Sequence[str]
    least_sizes: Sequence[int]  # Small sizes of the open axes at which no array is empty.
    check: Node | None  # It is written first, and fails at sizes that the file does not take.

    @functools.cached_property
    def used_results(self) -> set[tuple[Node, int]]:
        nodes = in_order(self.outputs.values())
        return {(x.inputs[0], x.options["index"]) for x in nodes if x.op == "result"}


class Scope(ABC, Generic[Tensor]):
    """The main graph or a loop's body, as it is written.

    A rule returns the format's tensor for a node, or another node of the same value to write.
    """

    format: ClassVar[str]
    index_type: ClassVar[str]

    def __init__(
        self,
        model: Model,
        rules: Mapping[str, Callable[[Any, Node], Any]],
        parent: Self | None = None,
        depth: int = 0,
    ) -> None:
        self.model, self.rules, self.parent, self.depth = model, rules, parent, depth
        self.tensors: dict[Node, Any] = {}  # A node with several results has a list.
        self._derived: dict[Any, Tensor] = {}

    @abstractmethod
    def constant(self, node: Node) -> Tensor: ...

    @abstractmethod
    def capture(self, node: Node) -> Tensor:
        """The tensor, in this body, of a node that is computed outside it."""

    def __call__(self, root: Node) -> Tensor:
        if root not in self.tensors:
            if root.is_constant:
                self.tensors[root] = self.constant(root)
            elif root.depth < self.depth:
                self.tensors[root] = self.capture(root)
            else:
                for node in in_order([root], self._needs_no_rule, lambda x: x.inputs):
                    if node not in self.tensors:
                        self.tensors[node] = self._write(node)
        tensor: Tensor = self.tensors[root]
        return tensor

    def _needs_no_rule(self, node: Node) -> bool:
        return node in self.tensors or node.is_constant or node.depth < self.depth

    def _write(self, node: Node) -> Any:
        try:
            if node.op == "result":
                return self.tensors[node.inputs[0]][node.options["index"]]
            if node.op == "open_axis":
                return self(self._measured(node.options["number"], node.dtype))
            if node.op == "slice" and 0 in node.shape:  # LiteRT would give the whole axis.
                raise ExportError("a slice is empty at every size, which runtimes get wrong")
            if node.op not in self.rules:
                raise self.lacks(node.op)
            written = self.rules[node.op](self, node)
            return self(written) if isinstance(written, Node) else written
        except ExportError as error:
            error.operation = node.origin if error.operation is None else error.operation
            raise

    def _measured(self, axis: int, dtype: str) -> Node:
        size = open_axis(axis)
        source = next(x for x in self.model.inputs.values() if size in x.shape)
        return make("extent", [source], (), dtype, axis=source.shape.index(size))

    def lacks(self, what: str) -> ExportError:
        return ExportError(f"{self.format} has no operator for {what}")

    def indices(self, extents: Extent | Sequence[Extent]) -> Tensor:
        """A scalar or a vector of integers, which may depend on the open axes."""
        key = extents if isinstance(extents, (int, Size)) else tuple(extents)
        if key not in self._derived:
            kind = self.index_type
            self._derived[key] = self(
                vector(key, kind) if isinstance(key, tuple) else number(key, kind)
            )
        return self._derived[key]

    def new_shape(self, shape: Shape) -> Tensor:
        """The operand of a reshape. It is a constant if the runtime can infer the open extent."""
        if sum(isinstance(n, Size) for n in shape) == 1 and 0 not in shape:
            shape = tuple(-1 if isinstance(n, Size) else n for n in shape)
        return self.indices(shape)


def slice_bounds(node: Node) -> list[Sequence[Extent]]:
    """The starts, the ends and the steps. They are constants where the extents allow."""
    starts: list[Extent] = []
    ends: list[Extent] = []
    axes = zip(
        node.inputs[0].shape, node.options["starts"], node.options["steps"], node.shape, strict=True
    )
    for whole, start, step, length in axes:
        end = start + (length - 1) * step + 1
        from_end = start - whole
        starts.append(from_end if isinstance(start, Size) and isinstance(from_end, int) else start)
        # An end that is computed could fall below 0, and would then count from the other end.
        short = end - whole
        is_short = isinstance(end, Size) and isinstance(short, int) and short < 0
        ends.append(2**31 - 1 if end == whole else short if is_short else end)
    return [starts, ends, node.options["steps"]]
