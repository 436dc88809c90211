"""Makes a file fail on an empty array where a runtime would give a wrong number, or crash.

ONNX Runtime's mean of nothing is 0, its LSTM forgets the initial state, and a batch of 0 kills it.
"""

import functools
from collections.abc import Sequence

from tindra.export._arithmetic import apply, number
from tindra.export._nodes import Node, constant, in_order
from tindra.export._sizes import Extent, Size, count, evaluate, open_axis
from tindra.export._views import gather


def _must_not_be_empty(x: Node, ones: Sequence[int]) -> Sequence[Extent]:
    if x.op in ("lstm", "gru", "rnn"):
        return x.inputs[0].shape[:2]
    if x.op == "reduce" and x.options["by"] != "add":
        return [x.inputs[0].shape[axis] for axis in x.options["axes"]]
    if x.op == "slice":  # It may be empty, but a runtime takes a negative extent for "the rest".
        return [n + 1 for n in x.shape if evaluate(n, ones) < 0]
    if x.op == "attention":
        return [x.inputs[1].shape[2]]
    if x.op == "loop" and len(x.options["body"].results) >= len(x.options["body"].parameters):
        return [x.options["length"]]  # Its stacked rows would lose their shape.
    return ()


def emptiness_check(
    results: Sequence[Node], sizes: Sequence[int], least: Sequence[int]
) -> Node | None:
    """A node that no result needs, whose index is out of bounds if such an array is empty.

    No function is traced with an open axis of 0, so that fails too, unless it empties every result.
    `sizes` are any at which the function has been traced. An axis also fails below its `least`.
    """
    extents: list[Extent] = []
    for axis in range(len(sizes)):
        emptied = [0 if i == axis else n for i, n in enumerate(sizes)]
        if least[axis]:
            extents.append(open_axis(axis) - (least[axis] - 1))
        elif any(evaluate(count(x.shape), emptied) for x in results):
            extents.append(open_axis(axis))
    extents += [n for x in in_order(results) for n in _must_not_be_empty(x, [1] * len(sizes))]
    numbers = [number(n, "int32") for n in dict.fromkeys(extents) if isinstance(n, Size)]
    if not numbers:
        return None
    fewest = functools.reduce(functools.partial(apply, "minimum"), numbers, constant(1, "int32"))
    return gather(constant([0], "int32"), apply("subtract", 1, fewest))
