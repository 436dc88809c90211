"""LiteRT's `WHILE`, whose carries are everything that its body needs or fills."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tindra.export._arithmetic import apply, iota, number
from tindra.export._nodes import Node, constant, make
from tindra.export._sizes import Extent
from tindra.export._views import concat, full, gather, reshape

if TYPE_CHECKING:
    from tindra.export._litert import Subgraph

_BLOCK_OF_OPEN_LENGTH = 32


def _parameter(like: Node, depth: int, *leading: Extent) -> Node:
    return Node("parameter", (), (*leading, *like.shape), like.dtype, depth=depth)


def _written(stack: Node, rows: Node, at: Node) -> Node:
    corner = concat([reshape(at, [1]), *[constant([0], "int32")] * (stack.rank - 1)], 0)
    return make("write_rows", [stack, rows, corner], stack.shape)


def _body(g: "Subgraph", parameters: Sequence[Node]) -> "Subgraph":
    body = g.body(parameters[0].depth)
    for node in parameters:
        body.parameter(node)
    return body


def _while(
    g: "Subgraph", body: "Subgraph", parameters: list[Node], goes_on: Node, initial: list[Node]
) -> list[int]:
    """The parameters for which the body has no output, and what it captured, stay as they are."""
    body.graph.outputs += body.graph.inputs[len(body.graph.outputs) :]
    carries = [*parameters, *body.captured]
    condition = _body(g, carries)
    condition.output(goes_on)
    graphs = {"condSubgraphIndex": condition.number, "bodySubgraphIndex": body.number}
    return g.several("WHILE", carries, [*initial, *body.captured], "While", **graphs)


def loop(g: "Subgraph", x: Node) -> list[int]:
    body, length = x.options["body"], x.options["length"]
    step, *carries = body.parameters
    initial = [constant(0, "int32"), *x.inputs[: len(carries)]]
    if len(body.results) > len(carries):
        return _stacking(g, x, initial)
    stop = _parameter(step, step.depth)
    parameters = [step, *carries, stop]
    inner = _body(g, parameters)
    for node in apply("add", step, 1), *body.results:
        inner.output(node)
    goes_on = carries[0] if length is None else apply("less", step, stop)
    return _while(g, inner, parameters, goes_on, [*initial, number(length or 0, "int32")])[1:]


def _stacking(g: "Subgraph", x: Node, initial: list[Node]) -> list[int]:
    """LiteRT copies every carry at each iteration, so the time of a plain loop would be quadratic.

    An inner loop therefore fills a block of rows, and an outer one puts the blocks together.
    """
    body, length = x.options["body"], x.options["length"]
    step, *carries = body.parameters
    depth, rows = step.depth, body.results[len(carries) :]
    size = math.isqrt(length) + 1 if isinstance(length, int) else _BLOCK_OF_OPEN_LENGTH
    blocks = [_parameter(y, depth, size) for y in rows]
    stacks = [_parameter(y, depth, (length + size - 1) // size * size) for y in rows]
    shared, stop, limit = (
        [step, *carries, *blocks],
        _parameter(step, depth),
        _parameter(step, depth),
    )

    outer, inner = _body(g, [*shared, *stacks, limit]), _body(g, [*shared, stop])
    place = apply("floor_mod", step, size)
    for node in apply("add", step, 1), *body.results[: len(carries)]:
        inner.output(node)
    for block, row in zip(blocks, rows, strict=True):
        inner.output(_written(block, reshape(row, (1, *row.shape)), place))

    starts = [*shared, apply("minimum", apply("add", step, size), limit)]
    tensors = _while(outer, inner, [*shared, stop], apply("less", step, stop), starts)
    ends = [_parameter(y, depth) for y in shared]
    outer.tensors.update(zip(ends, tensors, strict=False))
    for node in ends:
        outer.output(node)
    for stack, block in zip(stacks, ends[-len(rows) :], strict=True):
        outer.output(_written(stack, block, step))

    starts = [*initial, *(full(y.shape, 0, y.dtype) for y in (*blocks, *stacks))]
    starts.append(number(length, "int32"))
    tensors = _while(g, outer, [*shared, *stacks, limit], apply("less", step, limit), starts)
    padded = [_parameter(y, g.depth) for y in stacks]
    g.tensors.update(zip(padded, tensors[len(shared) :], strict=False))
    return [*tensors[1 : 1 + len(carries)], *(g(gather(y, iota(length, "int32"))) for y in padded)]
