"""Merges the scaling, the bias and the activation that follow a layer into that layer's node."""

from collections import Counter
from collections.abc import Sequence

from tindra.export._arithmetic import apply
from tindra.export._nodes import Node, in_order, operands
from tindra.export._sizes import count
from tindra.export._views import broadcast, reshape, stored


def _weights_after(layer: Node, op: str, operand: Node) -> list[Node] | None:
    """The kernel and the bias of a layer that also adds, or multiplies by, `operand`."""
    if not (operand.is_constant and count(operand.shape[:-1]) == 1):
        return None
    row = stored(broadcast(reshape(operand, operand.shape[-1:]), layer.shape[-1:]))
    kernel, *bias = layer.inputs[1:]
    if op == "add":
        return [kernel, apply("add", bias[0], row) if bias else row]
    return [apply("multiply", x, row) for x in (kernel, *bias)] if kernel.is_constant else None


def merge(results: Sequence[Node], activations: bool) -> None:
    """Changes nodes in place, so that each still stands for the same value."""
    nodes = in_order(results)
    uses = Counter([*results, *(x for node in nodes for x in operands(node))])
    for node in nodes:
        for i, layer in enumerate(node.inputs[:2]):
            if uses[layer] > 1 or "activation" in layer.options or layer.shape != node.shape:
                continue
            is_layer = layer.op in ("conv", "dense")
            if is_layer and node.op in ("add", "multiply"):
                if weights := _weights_after(layer, node.op, node.inputs[1 - i]):
                    node.op, node.options = layer.op, layer.options
                    node.inputs, node.origin = (layer.inputs[0], *weights), layer.origin
                    break
            elif activations and node.op in ("relu", "relu6") and (is_layer or layer.op == "add"):
                node.options = {**layer.options, "activation": node.op}
                node.op, node.inputs, node.origin = layer.op, layer.inputs, layer.origin
