"""The rule that keeps a recurrent layer as one node, which runs forwards over unmasked steps."""

from typing import NamedTuple

from tindra.export._arithmetic import apply, argsort, cast, iota, number, reduce
from tindra.export._nodes import Node, make, result
from tindra.export._reading import Call, Nodes
from tindra.export._sizes import count
from tindra.export._views import full, gather, part, reshape, reverse, stored, transpose

ACTIVATIONS = {"tanh", "sigmoid", "relu"}


class Layer(NamedTuple):
    name: str  # "lstm", "gru" or "rnn".
    weights: list[Node]  # The kernel, the recurrent kernel and any bias.
    activations: tuple[str, str]  # Of the gates, and of the rest.
    reset_after: bool


def _take_steps(x: Node, steps: Node) -> Node:
    """`x[steps[t, b], b]`, for `x` of shape (steps, batch, width)."""
    batch = x.shape[1]
    rows = apply("add", apply("multiply", steps, number(batch, "int32")), iota(batch, "int32"))
    return gather(reshape(x, (count(x.shape[:2]), x.shape[2])), rows)


def _mask(call: Call) -> Node | None:
    """As (steps, batch), in the order that the steps are taken in."""
    mask = call.role("mask")
    if mask and not call["time_major"]:
        mask = transpose(mask, [1, 0])
    return reverse(mask, 0) if mask and call["go_backwards"] else mask


def fused(call: Call) -> Nodes | None:
    activations = call["recurrent_activation"], call["activation"]
    weights = [stored(x) for x in (*call.inputs[1:3], *call.roles("bias"))]
    if not (
        call.name in call.reader.whole
        and call.dtype == "float32"
        and set(activations) <= ACTIVATIONS
        and not {"input_dropout", "state_dropout", "lengths"} & set(call["roles"])
    ):
        return None
    order = [0, 1, 2] if call["time_major"] else [1, 0, 2]
    x = transpose(call.inputs[0], order)
    x = reverse(x, 0) if call["go_backwards"] else x
    zeros = full((x.shape[1], weights[1].shape[0]), 0, x.dtype)
    initial = call.roles("initial_state") or [zeros] * (2 if call.name == "lstm" else 1)
    layer = Layer(call.name, weights, activations, call["reset_after"])
    last, sequence, *states = over_steps(
        layer, x, initial, _mask(call), call["zero_output_for_mask"]
    )
    return [last, transpose(sequence, order), *states]


def over_steps(
    layer: Layer, x: Node, initial: list[Node], mask: Node | None, zeroes_masked: bool
) -> list[Node]:
    """The last output, all outputs and the states, for `x` of shape (steps, batch, features).

    With a mask, each row's steps are moved to the front, and their outputs put back after.
    """
    steps, batch, units = *x.shape[:2], layer.weights[1].shape[0]
    lengths = []
    if mask:
        taken = cast(mask, "int32")
        total = reshape(reduce("add", taken, [0]), [batch])
        lengths = [apply("maximum", total, 1)]
        sources = argsort(transpose(apply("subtract", 1, taken), [1, 0]))
        x = _take_steps(x, transpose(cast(sources, "int32"), [1, 0]))
    node = make(
        layer.name,
        [x, *initial, *layer.weights, *lengths],
        (),
        activations=layer.activations,
        has_bias=len(layer.weights) == 3,
        reset_after=layer.reset_after,
    )
    sequence = result(node, 0, (steps, batch, units))
    states = [result(node, 1 + i, (batch, units)) for i in range(len(initial))]
    last = states[0]
    if mask:
        so_far = make("cumsum", [taken], taken.shape, axis=0)
        sequence = _take_steps(sequence, apply("maximum", apply("subtract", so_far, 1), 0))
        shown = mask if zeroes_masked else cast(so_far, "bool")
        sequence = apply("where", reshape(shown, (steps, batch, 1)), sequence, 0)
        last = apply("where", reshape(part(shown, 0, steps - 1, 1), (batch, 1)), last, 0)
        has_run = reshape(cast(total, "bool"), (batch, 1))
        states = [apply("where", has_run, *pair) for pair in zip(states, initial, strict=True)]
    return [last, sequence, *states]
