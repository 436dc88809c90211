"""Writes an ONNX file with the `onnx` package."""

import functools
import itertools
import re
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from tindra.export._files import write_atomically
from tindra.export._nodes import Node
from tindra.export._onnx_rules import RULES, element_type
from tindra.export._sizes import open_axis
from tindra.export._writing import Model, Scope

OPSETS = range(20, 24)
# A protobuf message holds 2 GiB, of which the graph needs a little.
MOST_BYTES_INSIDE = 2**31 - 2**26
_LEAST_BYTES_OUTSIDE = 1024
_PAGE = 4096


@functools.cache
def _takes(op: str, position: int, dtype: str) -> bool:
    operands = onnx.defs.get_schema(op, OPSETS[-1]).inputs
    name = onnx.TensorProto.DataType.Name(element_type(dtype)).lower()
    return f"tensor({name})" in operands[min(position, len(operands) - 1)].types


class Graph(Scope[str]):
    format, index_type = "ONNX", "int64"

    def __init__(self, model: Model, parent: "Graph | None" = None, depth: int = 0) -> None:
        super().__init__(model, RULES, parent, depth)
        self.nodes: list[Any] = []
        self.weights: dict[str, Any] = parent.weights if parent else {}
        self._numbers: Iterator[int] = parent._numbers if parent else itertools.count()

    def fresh_name(self) -> str:
        names = (f"t{number}" for number in self._numbers)
        return next(x for x in names if x not in self.model.inputs and x not in self.model.outputs)

    def constant(self, node: Node) -> str:
        if self.parent:
            return self.parent(node)
        name = self.fresh_name()
        self.weights[name] = node.value
        return name

    def capture(self, node: Node) -> str:
        assert self.parent
        return self.parent(node)

    def several(
        self, op: str, inputs: Sequence[Node | str], count: int, **options: Any
    ) -> list[str]:
        for position, x in enumerate(inputs):
            if isinstance(x, Node) and not _takes(op, position, x.dtype):
                raise self.lacks(f"{op} of {x.dtype}")
        names = [x if isinstance(x, str) else self(x) for x in inputs]
        outputs = [self.fresh_name() for _ in range(count)]
        self.nodes.append(helper.make_node(op, names, outputs, **options))
        return outputs

    def add(self, op: str, *inputs: Node | str, **options: Any) -> str:
        return self.several(op, inputs, 1, **options)[0]

    def described(self, name: str, node: Node) -> Any:
        names = {open_axis(i): text for i, text in enumerate(self.model.axis_names)}
        shape = [n if isinstance(n, int) else names.get(n) for n in node.shape]
        return helper.make_tensor_value_info(name, element_type(node.dtype), shape)

    def finish(self, inputs: dict[str, Node], outputs: dict[str, Node]) -> Any:
        for name, node in outputs.items():
            source = self(node)
            self.nodes.append(helper.make_node("Identity", [source], [name]))
        ends = ([self.described(*item) for item in side.items()] for side in (inputs, outputs))
        return helper.make_graph(self.nodes, "body" if self.parent else "main", *ends)

    def body(self, depth: int) -> "Graph":
        return Graph(self.model, self, depth)


def _outside(proto: Any, weights: dict[str, Any], location: str) -> Iterator[Any]:
    """The pieces of the data file, whose places are noted in the model as they are given."""
    offset = 0
    for name, array in weights.items():
        tensor = proto.graph.initializer.add(name=name, dims=array.shape)
        tensor.data_type, tensor.data_location = element_type(array.dtype.name), tensor.EXTERNAL
        for key, value in {"location": location, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        yield np.ascontiguousarray(array).data
        yield bytes(-array.nbytes % _PAGE)
        offset += array.nbytes + -array.nbytes % _PAGE


def write(model: Model, path: Path, opset: int) -> None:
    """The data file has a new name each time, so renaming the model replaces both at once."""
    main = Graph(model)
    main.tensors.update({node: name for name, node in model.inputs.items()})
    if model.check:
        main(model.check)
        main.nodes[-1].name = "an_open_axis_is_empty_or_too_short"  # A runtime's error quotes this.
    opsets = [helper.make_opsetid("", opset)]
    proto = helper.make_model(
        main.finish(model.inputs, model.outputs),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="tindra",
    )
    is_large = sum(array.nbytes for array in main.weights.values()) > MOST_BYTES_INSIDE
    outside = {}
    for name, array in main.weights.items():
        if is_large and array.nbytes >= _LEAST_BYTES_OUTSIDE:
            outside[name] = array
        else:
            proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    data = path.with_name(f"{path.name}.{secrets.token_hex(8)}.data")
    try:
        if outside:
            write_atomically(data, _outside(proto, outside, data.name))
        write_atomically(path, [proto.SerializeToString()])
    except BaseException:
        data.unlink(missing_ok=True)
        raise
    for other in path.parent.iterdir():
        if other != data and re.fullmatch(
            rf"{re.escape(path.name)}\.[0-9a-f]{{16}}\.data", other.name
        ):
            other.unlink(missing_ok=True)
