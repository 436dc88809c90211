"""ONNX's operators for each kind of node."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import helper

from tindra.export._arithmetic import apply, cast, number
from tindra.export._nodes import Node, constant, make
from tindra.export._sizes import count
from tindra.export._views import broadcast, concat, filler, full, part, reshape, stored, transpose
from tindra.export._writing import slice_bounds

if TYPE_CHECKING:
    from tindra.export._onnx import Graph

Rule = Callable[["Graph", Node], Any]

_SAME_MEANING = """
    negative:Neg abs:Abs floor:Floor round:Round sqrt:Sqrt exp:Exp log:Log tanh:Tanh sigmoid:Sigmoid
    sin:Sin cos:Cos erf:Erf add:Add subtract:Sub multiply:Mul divide:Div pow:Pow maximum:Max
    minimum:Min equal:Equal less:Less less_equal:LessOrEqual logical_and:And logical_or:Or
    logical_not:Not bitwise_and:BitwiseAnd bitwise_or:BitwiseOr bitwise_xor:BitwiseXor where:Where
    relu:Relu hard_silu:HardSwish softmax:Softmax log_softmax:LogSoftmax gather:Gather matmul:MatMul
"""
_REDUCTIONS = {"add": "Sum", "multiply": "Prod", "maximum": "Max", "minimum": "Min", "mean": "Mean"}


def element_type(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _plain(op: str, **options: Any) -> Rule:
    return lambda g, x: g.add(op, *x.inputs, **options)


def _fmod(g: "Graph", x: Node) -> Node | str:
    """ONNX Runtime 1.30 and earlier round 64-bit integers to floats for `fmod=1`."""
    if x.dtype != "int64":
        return g.add("Mod", *x.inputs, fmod=int(x.dtype != "uint64"))
    a, b = x.inputs
    b = apply("where", apply("equal", b, -1), 1, b)  # The least integer over -1 would overflow.
    return apply("subtract", a, apply("multiply", apply("divide", a, b), b))


def _slice(g: "Graph", x: Node) -> str:
    axes = [i for i, n in enumerate(x.shape) if n != x.inputs[0].shape[i]]
    starts, ends, steps = (g.indices([bound[i] for i in axes]) for bound in slice_bounds(x))
    return g.add("Slice", x.inputs[0], starts, ends, g.indices(axes), steps)


def _reverse(g: "Graph", x: Node) -> str:
    bounds = [-1], [-(2**63)], [x.options["axis"]], [-1]
    return g.add("Slice", x.inputs[0], *map(g.indices, bounds))


def _pad(g: "Graph", x: Node) -> str:
    amounts = [pair[side] for side in (0, 1) for pair in x.options["padding"]]
    return g.add("Pad", x.inputs[0], g.indices(amounts), constant(x.options["fill"], x.dtype))


def _extent(g: "Graph", x: Node) -> str:
    extent = g.add("Gather", g.add("Shape", x.inputs[0]), g.indices(x.options["axis"]))
    return extent if x.dtype == "int64" else g.add("Cast", extent, to=element_type(x.dtype))


def _dense(g: "Graph", x: Node) -> str:
    product = g.add("MatMul", *x.inputs[:2])
    return g.add("Add", product, x.inputs[2]) if x.inputs[2:] else product


def _windowed(op: str) -> Rule:
    """ONNX puts channels first. Runtimes cancel the transposes between one layer and the next."""

    def rule(g: "Graph", x: Node) -> str:
        window, last = x.options["window"], x.rank - 1
        options = {"kernel_shape": window.size, "strides": window.strides}
        if max(window.dilation) > 1:
            options["dilations"] = window.dilation
        if window.padding is not None:
            options["pads"] = [pair[side] for side in (0, 1) for pair in window.padding]
        elif window.is_same:
            options["auto_pad"] = "SAME_UPPER"
        inputs = [transpose(x.inputs[0], [0, last, *range(1, last)])]
        if x.inputs[1:]:
            inputs += [transpose(x.inputs[1], [last, last - 1, *range(last - 1)]), *x.inputs[2:]]
            options["group"] = x.options["groups"]
        elif any(
            max(pair) >= n for pair, n in zip(window.padding or (), window.size, strict=False)
        ):
            raise g.lacks("pooling whose padding is as wide as its window")
        return g.add("Transpose", g.add(op, *inputs, **options), perm=[0, *range(2, x.rank), 1])

    return rule


def _recurrent(op: str, states: int, gates: Sequence[int]) -> Rule:
    """`gates` gives ONNX's order of them, in Tindra's numbers."""

    def rule(g: "Graph", x: Node) -> list[str]:
        initial = x.inputs[1 : 1 + states]
        kernel, recurrent, *rest = x.inputs[1 + states :]
        units = recurrent.shape[0]

        def ordered(w: Node) -> Node:
            return concat([part(w, 1, units * gate, units) for gate in gates], 1)

        weights: list[Node | str] = [
            reshape(transpose(ordered(w), [1, 0]), (1, *w.shape[::-1])) for w in (kernel, recurrent)
        ]
        if x.options["has_bias"]:
            bias = rest.pop(0)
            if bias.rank == 1:
                row = reshape(bias, (1, *bias.shape))
                bias = concat([row, stored(full(row.shape, 0, row.dtype))], 0)
            weights.append(reshape(ordered(bias), (1, count(bias.shape))))
        else:
            weights.append("")
        starts = ["" if filler(s) == 0 else reshape(s, (1, *s.shape)) for s in initial]
        gate, activation = (name.capitalize() for name in x.options["activations"])
        functions = [activation] if op == "RNN" else [gate, *[activation] * states]
        options = {"hidden_size": units, "activations": functions}
        if op == "GRU":
            options["linear_before_reset"] = int(x.options["reset_after"])
        steps: Node | str = x.inputs[0]
        if g.model.check:  # It has to run first. Its value is 0, which here keeps an extent.
            steps = g.add("Reshape", steps, broadcast(cast(g.model.check, "int64"), (3,)))
        inputs = [steps, *weights, rest[0] if rest else "", *starts]
        outputs = g.several(op, inputs, 1 + states, **options)
        layer = g.nodes[-1]
        for i, y in enumerate(outputs):
            if (x, i) in g.model.used_results:
                outputs[i] = g.add("Squeeze", y, g.indices([int(i == 0)]))
            else:
                layer.output[i] = ""
        return outputs

    return rule


def _loop(g: "Graph", x: Node) -> list[str]:
    body, length = x.options["body"], x.options["length"]
    step, *carries = body.parameters
    inner = g.body(step.depth)
    turn, goes_on = (Node("parameter", (), (), t, depth=step.depth) for t in ("int64", "bool"))
    inputs = {inner.fresh_name(): node for node in (turn, goes_on, *carries)}
    inner.tensors.update({node: name for name, node in inputs.items()})
    inner.tensors[step] = inner(cast(turn, step.dtype))
    results = [body.results[0] if length is None else goes_on, *body.results]
    graph = inner.finish(inputs, {inner.fresh_name(): node for node in results})
    limits: list[Node | str] = ["", x.inputs[0]]
    if length is not None:
        limits = [number(length, "int64"), constant(True)]
    return g.several("Loop", [*limits, *x.inputs[: len(carries)]], len(body.results), body=graph)


def _argsort(g: "Graph", x: Node) -> str:
    return g.several("TopK", [x.inputs[0], g.indices(x.shape[-1:])], 2, largest=0)[1]


def _scatter_add(g: "Graph", x: Node) -> str:
    return g.add("ScatterND", full(x.shape, 0, x.dtype), *x.inputs[::-1], reduction="add")


RULES: dict[str, Rule] = {
    **{name: _plain(op) for name, op in (pair.split(":") for pair in _SAME_MEANING.split())},
    "not_equal": lambda g, x: apply("logical_not", make("equal", x.inputs, x.shape, "bool")),
    "fmod": _fmod,
    "relu6": lambda g, x: g.add("Clip", *x.inputs, constant(0, x.dtype), constant(6, x.dtype)),
    "gelu": lambda g, x: g.add(
        "Gelu", *x.inputs, approximate="tanh" if x.options["approximate"] else "none"
    ),
    "cast": lambda g, x: g.add("Cast", *x.inputs, to=element_type(x.dtype)),
    "extent": _extent,
    "range": lambda g, x: g.add("Range", constant(0, x.dtype), *x.inputs, constant(1, x.dtype)),
    "reshape": lambda g, x: g.add(
        "Reshape", *x.inputs, g.new_shape(x.shape), allowzero=int(0 in x.shape)
    ),
    "expect": lambda g, x: g.add("Reshape", *x.inputs, g.indices(x.shape), allowzero=1),
    "broadcast": lambda g, x: g.add("Expand", *x.inputs, g.indices(x.shape)),
    "transpose": lambda g, x: g.add("Transpose", *x.inputs, perm=x.options["order"]),
    "concat": lambda g, x: g.add("Concat", *x.inputs, axis=x.options["axis"]),
    "slice": _slice,
    "reverse": _reverse,
    "pad": _pad,
    "scatter_add": _scatter_add,
    "argsort": _argsort,
    "reduce": lambda g, x: g.add(
        f"Reduce{_REDUCTIONS[x.options['by']]}", *x.inputs, g.indices(x.options["axes"])
    ),
    "cumsum": lambda g, x: g.add("CumSum", *x.inputs, g.indices(x.options["axis"])),
    "dense": _dense,
    "conv": _windowed("Conv"),
    "conv_transpose": _windowed("ConvTranspose"),
    "max_pool": _windowed("MaxPool"),
    "average_pool": _windowed("AveragePool"),
    "layer_norm": lambda g, x: g.add(
        "LayerNormalization", *x.inputs, epsilon=float(x.options["epsilon"])
    ),
    "attention": lambda g, x: g.add("Attention", *x.inputs, scale=float(x.options["scale"])),
    "lstm": _recurrent("LSTM", 2, [0, 3, 1, 2]),
    "gru": _recurrent("GRU", 1, [0, 1, 2]),
    "rnn": _recurrent("RNN", 1, [0]),
    "loop": _loop,
}
