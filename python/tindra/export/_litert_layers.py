"""LiteRT's operators for products, convolutions, pooling and normalisation."""

import math
from typing import TYPE_CHECKING, Any

from ai_edge_litert import schema_py_generated as schema

from tindra.export._arithmetic import apply, reduce
from tindra.export._nodes import Node, make
from tindra.export._views import full, pad, reshape, stored, transpose
from tindra.export._windows import Window

if TYPE_CHECKING:
    from tindra.export._litert import Subgraph


def activation(x: Node) -> dict[str, int]:
    name = x.options.get("activation", "none").upper()
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, name)}


def _bias(x: Node) -> Node:
    return x.inputs[2] if x.inputs[2:] else stored(full(x.shape[-1:], 0, x.dtype))


def dense(g: "Subgraph", x: Node) -> int:
    inputs = [x.inputs[0], transpose(x.inputs[1], [1, 0]), _bias(x)]
    return g.add("FULLY_CONNECTED", x, inputs, "FullyConnected", keepNumDims=True, **activation(x))


def layer_norm(g: "Subgraph", x: Node) -> Node:
    y, scale, offset = x.inputs
    centred = apply("subtract", y, reduce("mean", y, [y.rank - 1]))
    variance = reduce("mean", apply("multiply", centred, centred), [y.rank - 1])
    unit = apply("multiply", centred, apply("rsqrt", apply("add", variance, x.options["epsilon"])))
    return apply("add", apply("multiply", unit, scale), offset)


def _in_two_axes(x: Node) -> Node:
    """An operation along one axis, as the same on an image of one row."""
    size, strides, dilation, padding, is_same = x.options["window"]
    window = Window(
        (1, *size), (1, *strides), (1, *dilation), padding and ((0, 0), *padding), is_same
    )
    image, *weights = x.inputs
    inputs = [reshape(image, (image.shape[0], 1, *image.shape[1:]))]
    inputs += [reshape(w, (1, *w.shape)) for w in weights[:1]] + weights[1:]
    shape = (x.shape[0], 1, *x.shape[1:])
    return make("reshape", [make(x.op, inputs, shape, **{**x.options, "window": window})], x.shape)


def _padded(x: Node, image: Node, fill: float) -> tuple[Node, dict[str, Any]]:
    """LiteRT pads as "same" or not at all, so any other padding is added first."""
    window = x.options["window"]
    fields = dict(zip(("strideW", "strideH", "strideD"), window.strides[::-1], strict=False))
    if window.is_same:
        return image, {**fields, "padding": schema.Padding.SAME}
    padding = ((0, 0), *(window.padding or ()), (0, 0))
    return pad(image, padding, fill), {**fields, "padding": schema.Padding.VALID}


def conv(g: "Subgraph", x: Node) -> Node | int:
    if x.rank == 3:
        return _in_two_axes(x)
    (image, fields), kernel, groups = _padded(x, x.inputs[0], 0), x.inputs[1], x.options["groups"]
    names = "dilationWFactor", "dilationHFactor", "dilationDFactor"
    fields |= dict(zip(names, x.options["window"].dilation[::-1], strict=False)) | activation(x)
    if x.rank == 5:
        if groups > 1:
            raise g.lacks("a convolution in groups along three axes")
        return g.add("CONV_3D", x, [image, kernel, _bias(x)], "Conv3D", **fields)
    if groups > 1 and kernel.shape[2] == 1:
        inputs = [image, transpose(kernel, [2, 0, 1, 3]), _bias(x)]
        fields["depthMultiplier"] = kernel.shape[3] // groups
        return g.add("DEPTHWISE_CONV_2D", x, inputs, "DepthwiseConv2D", **fields)
    inputs = [image, transpose(kernel, [3, 0, 1, 2]), _bias(x)]
    return g.add("CONV_2D", x, inputs, "Conv2D", **fields)


def conv_transpose(g: "Subgraph", x: Node) -> Node | int:
    if x.rank == 3:
        return _in_two_axes(x)
    (image, kernel), window = x.inputs, x.options["window"]
    if x.rank == 5 or x.options["groups"] > 1 or max(window.dilation) > 1:
        raise g.lacks("a transposed convolution with groups, dilation or three axes")
    fields = {
        "padding": schema.Padding.VALID,
        "strideH": window.strides[0],
        "strideW": window.strides[1],
    }
    inputs = [g.indices(x.shape), g(transpose(kernel, [2, 0, 1, 3])), g(image)]
    return g.add("TRANSPOSE_CONV", x, inputs, "TransposeConv", **fields)


def pool(g: "Subgraph", x: Node) -> Node | int:
    if x.rank == 3:
        return _in_two_axes(x)
    (source,), window = x.inputs, x.options["window"]
    if x.rank == 5 or max(window.dilation) > 1:
        raise g.lacks("pooling with dilation or three axes")

    def pooled(values: Node) -> int:
        image, fields = _padded(x, values, -math.inf if x.op == "max_pool" else 0)
        fields |= {"filterHeight": window.size[0], "filterWidth": window.size[1]}
        return g.add(f"{x.op.upper()}_2D", x, [image], "Pool2D", **fields)

    if x.op == "max_pool" or window.is_same or not any(map(any, window.padding)):
        return pooled(source)
    # Padding does not count in a mean.
    return g.add("DIV", x, [pooled(source), pooled(full(source.shape, 1, x.dtype))], "Div")
