"""LiteRT's built-in operators for each kind of node."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ai_edge_litert import schema_py_generated as schema

from tindra.export import _litert_layers as layers
from tindra.export._arithmetic import apply, cast
from tindra.export._litert_loops import loop
from tindra.export._nodes import Node, constant, make
from tindra.export._views import broadcast
from tindra.export._writing import slice_bounds

if TYPE_CHECKING:
    from tindra.export._litert import Subgraph

Rule = Callable[["Subgraph", Node], Any]

# LiteRT takes narrower integers to be quantised, so it may only move and cast those.
_FLOAT, _NUMBER, _BOOL = ("float32",), ("float32", "int32", "int64"), ("bool",)
_ELEMENTWISE = {
    _FLOAT: """
        floor round sqrt exp log tanh sigmoid:LOGISTIC sin cos relu relu6 hard_silu:HARD_SWISH
        log_softmax
    """,
    ("float32", "int32"): "divide:DIV pow",
    _NUMBER: "negative:NEG add subtract:SUB multiply:MUL floor_mod maximum minimum less less_equal",
    _NUMBER + _BOOL: "equal not_equal where:SELECT_V2",
    _BOOL: "logical_and logical_or logical_not",
    ("int32",): "bitwise_xor",
}
_WITH_ACTIVATION = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}
_REDUCTIONS = {
    "add": "SUM",
    "multiply": "REDUCE_PROD",
    "maximum": "REDUCE_MAX",
    "minimum": "REDUCE_MIN",
    "mean": "MEAN",
}


def _require(g: "Subgraph", x: Node, types: tuple[str, ...], rank: int = 8) -> None:
    source = x.inputs[-1] if x.op == "where" else x.inputs[0]
    if source.dtype not in types:
        raise g.lacks(f"{x.op} of {source.dtype}")
    if source.rank > rank:
        raise g.lacks(f"{x.op} of more than {rank} axes")


def _elementwise(op: str, types: tuple[str, ...]) -> Rule:
    def rule(g: "Subgraph", x: Node) -> int:
        _require(g, x, types)
        inputs = x.inputs
        if x.rank > (6 if op in ("ADD", "SUB", "MUL") else 4):  # It broadcasts no more axes.
            inputs = tuple(broadcast(y, x.shape) for y in inputs)
        if op in _WITH_ACTIVATION:
            return g.add(op, x, inputs, _WITH_ACTIVATION[op], **layers.activation(x))
        return g.add(op, x, inputs)

    return rule


def _abs(g: "Subgraph", x: Node) -> Node | int:
    (y,) = x.inputs
    return g.add("ABS", x, [y]) if y.is_float else apply("maximum", y, apply("negative", y))


def _fmod(g: "Subgraph", x: Node) -> Node:
    rest = apply("floor_mod", *(apply("abs", y) for y in x.inputs))
    return apply("where", apply("less", x.inputs[0], 0), apply("negative", rest), rest)


def _erf(g: "Subgraph", x: Node) -> Node:
    """There is no such operator, but GELU holds one: gelu(z) = z (1 + erf(z / sqrt 2)) / 2."""
    (y,) = x.inputs
    z = apply("multiply", apply("minimum", apply("maximum", y, -6), 6), math.sqrt(2))
    half = apply("divide", apply("gelu", z, approximate=False), z)
    is_small = apply("less", apply("abs", y), 1e-3)
    far = apply("subtract", apply("multiply", half, 2), 1)
    return apply("where", is_small, apply("multiply", y, 2 / math.sqrt(math.pi)), far)


def _extent(g: "Subgraph", x: Node) -> int:
    (source,) = x.inputs
    shape = make("shape", [source], [source.rank], "int32")
    bounds = [x.options["axis"]], [x.options["axis"] + 1], [1]
    inputs = [g(shape), *map(g.indices, bounds)]
    return g.add("STRIDED_SLICE", x, inputs, "StridedSlice", shrinkAxisMask=1)


def _slice(g: "Subgraph", x: Node) -> int:
    if x.rank > 5:
        raise g.lacks("a slice of more than 5 axes")
    inputs = [g(x.inputs[0]), *map(g.indices, slice_bounds(x))]
    return g.add("STRIDED_SLICE", x, inputs, "StridedSlice")


def _pad(g: "Subgraph", x: Node) -> int:
    _require(g, x, _FLOAT, 5)
    inputs = [x.inputs[0], constant(x.options["padding"], "int32")]
    if x.options["fill"] == 0:
        return g.add("PAD", x, inputs)
    return g.add("PADV2", x, [*inputs, constant(x.options["fill"], x.dtype)])


def _transpose(g: "Subgraph", x: Node) -> int:
    if x.rank > 6:
        raise g.lacks("a transpose of more than 6 axes")
    return g.add("TRANSPOSE", x, [*x.inputs, g.indices(x.options["order"])])


def _reduce(g: "Subgraph", x: Node) -> int:
    _require(g, x, _NUMBER)
    inputs = [g(x.inputs[0]), g.indices(x.options["axes"])]
    return g.add(_REDUCTIONS[x.options["by"]], x, inputs, "Reducer", keepDims=True)


def _cumsum(g: "Subgraph", x: Node) -> int:
    _require(g, x, _NUMBER)
    return g.add("CUMSUM", x, [*x.inputs, g.indices(x.options["axis"])], "Cumsum")


def _argsort(g: "Subgraph", x: Node) -> int:
    _require(g, x, _NUMBER)
    (y,) = x.inputs
    falling = apply("negative", y) if y.is_float else apply("subtract", -1, y)
    places = Node("result", (), x.shape, "int32")
    order = g.several("TOPK_V2", [y, places], [falling, g.indices(x.shape[-1])])[1]
    return g.add("CAST", x, [order])


def _scatter_add(g: "Subgraph", x: Node) -> int:
    _require(g, x, _NUMBER)
    values, places = x.inputs
    return g.add("SCATTER_ND", x, [cast(places, "int32"), values, g.indices(x.shape)])


def _matmul(g: "Subgraph", x: Node) -> int:
    _require(g, x, _FLOAT)
    return g.add("BATCH_MATMUL", x, x.inputs, "BatchMatMul")


def _write_rows(g: "Subgraph", x: Node) -> int:
    _require(g, x, _NUMBER + _BOOL)
    return g.add("DYNAMIC_UPDATE_SLICE", x, x.inputs)


RULES: dict[str, Rule] = {
    **{
        name: _elementwise(op or name.upper(), types)
        for types, entries in _ELEMENTWISE.items()
        for name, _, op in (entry.partition(":") for entry in entries.split())
    },
    "abs": _abs,
    "fmod": _fmod,
    "erf": _erf,
    "gelu": lambda g, x: g.add("GELU", x, x.inputs, "Gelu", approximate=x.options["approximate"]),
    "softmax": lambda g, x: g.add("SOFTMAX", x, x.inputs, "Softmax", beta=1.0),
    "cast": lambda g, x: g.add("CAST", x, x.inputs),
    "shape": lambda g, x: g.add("SHAPE", x, x.inputs, "Shape", outType=schema.TensorType.INT32),
    "extent": _extent,
    "range": lambda g, x: g.add("RANGE", x, [g.indices(0), *x.inputs, g.indices(1)]),
    "reshape": lambda g, x: g.add("RESHAPE", x, [*x.inputs, g.new_shape(x.shape)]),
    "expect": lambda g, x: g.add("RESHAPE", x, [*x.inputs, g.indices(x.shape)]),
    "broadcast": lambda g, x: g.add("BROADCAST_TO", x, [*x.inputs, g.indices(x.shape)]),
    "transpose": _transpose,
    "concat": lambda g, x: g.add(
        "CONCATENATION", x, x.inputs, "Concatenation", axis=x.options["axis"]
    ),
    "slice": _slice,
    "reverse": lambda g, x: g.add("REVERSE_V2", x, [*x.inputs, g.indices([x.options["axis"]])]),
    "pad": _pad,
    "gather": lambda g, x: g.add("GATHER", x, x.inputs, "Gather"),
    "scatter_add": _scatter_add,
    "argsort": _argsort,
    "reduce": _reduce,
    "cumsum": _cumsum,
    "matmul": _matmul,
    "dense": layers.dense,
    "conv": layers.conv,
    "conv_transpose": layers.conv_transpose,
    "max_pool": layers.pool,
    "average_pool": layers.pool,
    "layer_norm": layers.layer_norm,
    "rsqrt": _elementwise("RSQRT", _FLOAT),
    "loop": loop,
    "write_rows": _write_rows,
}
