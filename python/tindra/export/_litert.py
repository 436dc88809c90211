"""Writes a LiteRT file with the schema of `ai-edge-litert`."""

from collections.abc import Callable, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tindra.export._errors import ExportError
from tindra.export._litert_rules import RULES
from tindra.export._nodes import Node
from tindra.export._sizes import evaluate, fixed
from tindra.export._writing import Model, Scope

_TYPES = {"float32", "int64", "int32", "int16", "int8", "uint8", "bool"}
_VERSIONS = {"BROADCAST_TO": 2}  # The others are taken from their first.
_MOST_BYTES = 2**31 - 2**26
_ALIGNMENT = 16


class _Buffer(schema.BufferT):  # type: ignore[misc]
    def Pack(self, builder: Any) -> Any:
        builder.Prep(_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def _table(kind: str, **fields: Any) -> Any:
    table = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class Subgraph(Scope[int]):
    format, index_type = "LiteRT", "int32"

    def __init__(self, model: Model, parent: "Subgraph | None" = None, depth: int = 0) -> None:
        super().__init__(model, RULES, parent, depth)
        self.file: Any = (
            parent.file
            if parent
            else _table(
                "Model", version=3, operatorCodes=[], subgraphs=[], buffers=[_table("Buffer")]
            )
        )
        self._codes: dict[str, int] = parent._codes if parent else {}
        self._buffers: dict[Node, int] = parent._buffers if parent else {}
        self.number = len(self.file.subgraphs)
        self.graph = _table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.graph.name = f"loop_{self.number}" if parent else "main"
        self.file.subgraphs.append(self.graph)
        self.captured: list[Node] = []

    def tensor(self, like: Node) -> int:
        if like.dtype not in _TYPES:
            raise self.lacks(like.dtype)
        tensor = _table(
            "Tensor",
            name=f"{self.graph.name}/{len(self.graph.tensors)}",
            type=getattr(schema.TensorType, like.dtype.upper()),
            shape=[evaluate(n, self.model.least_sizes) for n in like.shape],
            hasRank=True,
        )
        if fixed(like.shape) is None:
            tensor.shapeSignature = [n if isinstance(n, int) else -1 for n in like.shape]
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, node: Node) -> int:
        if node not in self._buffers:
            self._buffers[node] = len(self.file.buffers)
            self.file.buffers.append(_Buffer())
            self.file.buffers[-1].data = np.ascontiguousarray(node.value).reshape(-1).view(np.uint8)
        tensor = self.tensor(node)
        self.graph.tensors[tensor].buffer = self._buffers[node]
        return tensor

    def parameter(self, node: Node) -> int:
        tensor = self.tensors[node] = self.tensor(node)
        self.graph.inputs.append(tensor)
        return tensor

    def capture(self, node: Node) -> int:
        self.captured.append(node)
        return self.parameter(node)

    def several(
        self,
        op: str,
        likes: Sequence[Node],
        inputs: Sequence[Node | int],
        options: str = "",
        /,
        **fields: Any,
    ) -> list[int]:
        """Adds an operator whose outputs have the types of `likes`. `options` names its table."""
        if op not in self._codes:
            self._codes[op] = len(self._codes)
            code = getattr(schema.BuiltinOperator, op)
            entry = _table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
            entry.version = _VERSIONS.get(op, 1)
            self.file.operatorCodes.append(entry)
        operator = _table("Operator", opcodeIndex=self._codes[op])
        operator.inputs = [x if isinstance(x, int) else self(x) for x in inputs]
        operator.outputs = outputs = [self.tensor(like) for like in likes]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = _table(f"{options}Options", **fields)
        self.graph.operators.append(operator)
        return outputs

    def add(
        self, op: str, like: Node, inputs: Sequence[Node | int], options: str = "", /, **fields: Any
    ) -> int:
        return self.several(op, [like], inputs, options, **fields)[0]

    def output(self, node: Node) -> int:
        """Each output needs a tensor of its own, which an operator writes."""
        tensor = self(node)
        if node.is_constant or tensor in self.graph.inputs or tensor in self.graph.outputs:
            tensor = self.add("RESHAPE", node, [tensor, self.new_shape(node.shape)])
        self.graph.outputs.append(tensor)
        return tensor

    def body(self, depth: int) -> "Subgraph":
        return Subgraph(self.model, self, depth)


def serialise(model: Model) -> bytearray:
    main = Subgraph(model)
    signature = _table("SignatureDef", signatureKey="serving_default", inputs=[], outputs=[])

    def add_all(nodes: dict[str, Node], place: Callable[[Node], int], entries: list[Any]) -> None:
        for name, node in nodes.items():
            tensor = place(node)
            main.graph.tensors[tensor].name = name
            entries.append(_table("TensorMap", name=name, tensorIndex=tensor))

    add_all(model.inputs, main.parameter, signature.inputs)
    if model.check:
        main(model.check)
    add_all(model.outputs, main.output, signature.outputs)
    main.file.signatureDefs, main.file.description = [signature], "Tindra"
    size = sum(len(buffer.data) + 64 for buffer in main.file.buffers[1:])
    if size > _MOST_BYTES:
        raise ExportError(f"the weights take {size} bytes, and a LiteRT file holds 2 GiB; use ONNX")
    builder = flatbuffers.Builder(size + 2**20)
    builder.Finish(main.file.Pack(builder), file_identifier=b"TFL3")
    content: bytearray = builder.Output()
    return content
