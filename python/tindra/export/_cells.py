"""Recognises, in the body of a `scan`, a plain recurrent cell or a GRU that resets first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tindra.export._nodes import Node, constant
from tindra.export._recurrences import ACTIVATIONS, Layer, over_steps
from tindra.export._views import filler, reverse

# A sum of products: the matrix that each array is multiplied by, and under None the bias.
Affine = dict[Node | None, Any]


class _Cell(NamedTuple):
    name: str
    activations: tuple[str, str]
    gates: list[Affine]  # In which the state stands for itself, reset or not.


def _sequence(x: Node, step: Node) -> Node | None:
    """The array from outside the loop of which `x` is this iteration's row."""
    is_row = x.op == "gather" and x.inputs[1] is step and x.inputs[0].depth < step.depth
    return x.inputs[0] if is_row else None


def _affine(x: Node, step: Node) -> Affine | None:
    if x.is_constant:
        return {None: x.value[0]} if x.shape[0] == 1 else None
    product = _sequence(x, step) or x
    if product.op == "dense":
        source, matrix = product.inputs
        key = _sequence(source, step) or source
        return {key: matrix.value} if product is not x or source.depth == step.depth else None
    if x.op not in ("add", "slice"):
        return None
    total: Affine = {}
    for y in x.inputs:
        is_whole = y.shape == x.shape or (y.is_constant and y.shape[1] == x.shape[1])
        terms = _affine(y, step) if is_whole or x.op == "slice" else None
        if terms is None:
            return None
        total |= {key: total.get(key, 0) + value for key, value in terms.items()}
    if x.op == "add":
        return total
    first, width = x.options["starts"][1], x.shape[1]
    if x.shape[0] != x.inputs[0].shape[0] or x.options["steps"][1] != 1:
        return None
    if not (isinstance(first, int) and isinstance(width, int)):
        return None
    return {key: value[..., first : first + width] for key, value in total.items()}


def _gate(x: Node | None, state: Node, step: Node) -> Affine | None:
    if x is None or x.op not in ACTIVATIONS or x.shape != state.shape:
        return None
    return _affine(x.inputs[0], step)


def _cofactor(x: Node | None, factor: Node) -> Node | None:
    if x is None or x.op != "multiply" or factor not in x.inputs:
        return None
    return x.inputs[1 - x.inputs.index(factor)]


def _gru(kept: Node, rest: Node, state: Node, step: Node) -> _Cell | None:
    """`z * h + (1 - z) * f(x @ w + (r * h) @ u + b)`."""
    z = _cofactor(kept, state)
    for x in rest.inputs:
        if z and x.op == "subtract" and filler(x.inputs[0]) == 1 and x.inputs[1] is z:
            new = _cofactor(rest, x)
            candidate = _gate(new, state, step) or {}
            for reset in candidate:
                r = _cofactor(reset, state)
                update, forget = _gate(z, state, step), _gate(r, state, step)
                if new and r and r.op == z.op and update and forget and state not in candidate:
                    renamed = {state if key is reset else key: w for key, w in candidate.items()}
                    return _Cell("gru", (z.op, new.op), [update, forget, renamed])
    return None


def _cell(new: Node, state: Node, step: Node) -> _Cell | None:
    if new.op == "add":
        a, b = new.inputs
        return _gru(a, b, state, step) or _gru(b, a, state, step)
    gate = _gate(new, state, step)
    return _Cell("rnn", (new.op, new.op), [gate]) if gate else None


def recognised(
    initial: Sequence[Node], own: Sequence[Node], ends: Sequence[Node], step: Node, backwards: bool
) -> list[Node] | None:
    """The final carries and the stacked rows, in the order of the iterations, from one node.

    `own` are the body's carries, `ends` its results, and `step` the number of the row it reads.
    """
    if not own or any(x.rank != 2 or x.dtype != "float32" or x.shape != own[0].shape for x in ends):
        return None
    new, mask = ends[0], None
    if new.op == "where":
        keep, new, _ = new.inputs
        is_column = keep.op == "reshape" and keep.shape == (new.shape[0], 1)
        mask = _sequence(keep.inputs[0], step) if is_column else None
        if not mask or mask.rank != 2 or any(x.op != "where" for x in ends):
            return None
        if any(x.inputs[:2] != (keep, new) for x in ends):
            return None
    elif any(x is not new for x in ends):
        return None
    for i, state in enumerate(own):
        cell = _cell(new, state, step)
        if not cell or any(gate.keys() != cell.gates[0].keys() for gate in cell.gates):
            continue
        terms = {key: np.concatenate([g[key] for g in cell.gates], -1) for key in cell.gates[0]}
        sources = [key for key in terms if key and key is not state]
        if state not in terms or len(sources) != 1 or sources[0].depth == step.depth:
            continue
        zeroes = False
        if mask:
            # What the outputs are at a masked step: zeros, or the last one, which starts as zeros.
            others = [x.inputs[2] for j, x in enumerate(ends) if j != i]
            held = [
                x
                for x, start, end in zip(own, initial, ends, strict=False)
                if filler(start) == 0 and end.inputs[2] is x
            ]
            zeroes = all(filler(x) == 0 for x in others)
            if ends[i].inputs[2] is not state or not (zeroes or all(x in held for x in others)):
                continue
        weights = [constant(terms[key]) for key in (sources[0], state, None) if key in terms]
        x = reverse(sources[0], 0) if backwards else sources[0]
        mask = reverse(mask, 0) if mask and backwards else mask
        layer = Layer(cell.name, weights, cell.activations, reset_after=False)
        last, sequence, final = over_steps(layer, x, [initial[i]], mask, zeroes)
        return [final if j == i else last if j < len(own) else sequence for j in range(len(ends))]
    return None
