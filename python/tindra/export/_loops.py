"""The rules for loops. A `loop` node runs so many times, or while its first carry is true."""

from collections.abc import Sequence

from tindra.export._arithmetic import apply, number
from tindra.export._cells import recognised
from tindra.export._nodes import Body, Node, in_order, make, operands, result
from tindra.export._reading import Call, Nodes
from tindra.export._sizes import Extent
from tindra.export._views import gather, reverse


def _parameters(call: Call, carries: Sequence[Node]) -> list[Node]:
    types = [((), "int32"), *((x.shape, x.dtype) for x in carries)]
    return [Node("parameter", (), shape, dtype, depth=call.depth + 1) for shape, dtype in types]


def _loop(
    carries: list[Node], parameters: list[Node], ends: Nodes, length: Extent | None
) -> list[Node]:
    """The final carries, and then the stacked rows."""
    results = [x for x in ends if x]
    depth = parameters[0].depth
    inside = in_order(results, lambda x: x.depth < depth)
    shared = [x for x in (*results, *(y for x in inside for y in operands(x))) if x.depth < depth]
    inputs = [*carries, *dict.fromkeys(shared), number(length or 0, "int32")]
    loop = make("loop", inputs, (), body=Body(parameters, results), length=length)
    rows = results[len(carries) :]
    types = [(x.shape, x.dtype) for x in carries] + [
        ((length or 0, *x.shape), x.dtype) for x in rows
    ]
    return [result(loop, i, shape, dtype) for i, (shape, dtype) in enumerate(types)]


def scan(call: Call) -> Nodes:
    first_input, first_shared = call["carries"], call["carries"] + call["inputs"]
    carries, length = call.inputs[:first_input], call.fit.extent(call.each("length"))
    step, *own = parameters = _parameters(call, carries)
    if call["reverse"]:
        step = apply("subtract", number(length - 1, "int32"), step)
    rows = [gather(x, step) for x in call.inputs[first_input:first_shared]]
    computed = len(call.traces[0].outputs) - len(carries)
    kept = sorted({*range(len(carries)), *call.used})
    arguments = [*own, *rows, *call.inputs[first_shared:]]
    ends = [*call.body(arguments, [i for i in kept if i < computed], deeper=1), *own]
    outputs: list[Node | None] = [None] * len(ends)
    results, made = [x for i, x in enumerate(ends) if x and i in kept], None
    if "rnn" in call.reader.whole:
        made = recognised(carries, own, results, step, call["reverse"])
    for i, y in zip(kept, made or _loop(carries, parameters, results, length), strict=True):
        outputs[i] = reverse(y, 0) if call["reverse"] and i >= len(carries) else y
    return outputs


def while_loop(call: Call) -> Nodes:
    carries = call.inputs[: len(call.traces[0].outputs)]
    parameters = _parameters(call, carries)
    arguments = [*parameters[1:], *call.inputs[len(carries) :]]
    return _loop(carries, parameters, call.body(arguments, range(len(carries)), deeper=1), None)
