"""Follows open extents through small arrays, such as `tf.shape(x)[1] > 8`, that Python reads.

The array's pending operations are done again on NumPy's arrays of `OpenNumber`s.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tindra import Array, _core
from tindra._trace import Operation, read_graph
from tindra.export._guards import Watch
from tindra.export._open_numbers import OpenNumber, followed

MOST_EXTENTS = 64  # In one array. A larger one is data, and no shape.
_USUAL_RANK = 4  # An extent up to this may be the length of a shape.


def _each(function: Callable[..., Any], *arrays: Any) -> Any:
    return np.frompyfunc(function, len(arrays), 1)(*arrays, out=np.empty(arrays[0].shape, object))


def _is_float(x: Operation) -> bool:
    return "float" in x.outputs[0].dtype


def _cast(x: Operation, a: Any) -> Any:
    if x.outputs[0].dtype == "bool":
        return _each(bool, a)
    return _each(lambda n: n * 1.0 if _is_float(x) else math.trunc(n), a)


def _divide(x: Operation, a: Any, b: Any) -> Any:
    return _each(lambda m, n: m / n if _is_float(x) else math.trunc(m / n), a, b)


def _slice(x: Operation, a: Any) -> Any:
    for axis, length in enumerate(x.outputs[0].shape):
        start, step = x.attributes["starts"][axis], x.attributes["steps"][axis]
        a = a.take(start + step * np.arange(length), axis)
    return a


def _reduce(x: Operation, a: Any) -> Any:
    by = _ELEMENTWISE[x.attributes["by"]]
    return functools.reduce(functools.partial(_each, by), a.swapaxes(0, 1))


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["copy", "stop_gradient"], lambda a: a),
    "negative": operator.neg,
    "abs": abs,
    "floor": math.floor,
    "round": round,
    "sqrt": lambda a: a**0.5,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "fmod": lambda a, b: followed(np.fmod, np.fmod, a, b),
    "pow": operator.pow,
    "maximum": max,
    "minimum": min,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "where": lambda condition, a, b: a if condition else b,
}
_RULES: dict[str, Callable[..., Any]] = {
    **{name: lambda x, *arrays: _each(_ELEMENTWISE[x.name], *arrays) for name in _ELEMENTWISE},
    "cast": _cast,
    "divide": _divide,
    "iota": lambda x: np.arange(x.outputs[0].shape[0]).astype(object),
    "reshape": lambda x, a: a.reshape(x.outputs[0].shape),
    "broadcast": lambda x, a: np.broadcast_to(a, x.outputs[0].shape),
    "transpose": lambda x, a: a.transpose(x.attributes["order"]),
    "slice": _slice,
    "concat": lambda x, *parts: np.concatenate(parts, x.attributes["axis"]),
    "check_index": lambda x, a: a,
    "gather": lambda x, a, indices: a[indices.astype(int), ...],
    "reduce": _reduce,
}


def open_elements(x: Array, watch: Watch, read: Callable[[Array], Any]) -> Any:
    """The elements of `x`, some of which are `OpenNumber`s. None if it is to be read as usual.

    `read` is `Array.numpy` as it is outside a watch.
    """
    if x._is_traced:
        return None
    work = _core.pending_work(x)
    graph = read_graph(work)

    def recognised(numbers: Any) -> Any:
        known = {**{float(np.float32(n)): y for n, y in watch.by_value.items()}, **watch.by_value}
        return _each(lambda n: OpenNumber(n, known[n]) if n in known else n, numbers.astype(object))

    values = {
        y.number: recognised(np.asarray(read(array)))
        for y, array in zip(graph.parameters, work.constants(), strict=True)
        if math.prod(y.shape) <= MOST_EXTENTS
    }
    rest = [y for y in graph.operations if y.name != "constant"]
    for y in graph.operations:
        if y.name == "constant":
            values[y.outputs[0].number] = recognised(np.array(y.attributes["value"]))
    shapes = [z.shape for z in (*graph.parameters, *(z for y in rest for z in y.outputs))]
    has_open_shape = any(n > _USUAL_RANK and n in watch.extents for shape in shapes for n in shape)
    if not (has_open_shape or any(OpenNumber in map(type, a.flat) for a in values.values())):
        return None
    is_small = all(0 < math.prod(shape) <= MOST_EXTENTS for shape in shapes)
    if has_open_shape or not is_small or any(y.name not in _RULES for y in rest):
        watch.note_conversion()
        return None
    for y in rest:
        values[y.outputs[0].number] = _RULES[y.name](y, *(values[z.number] for z in y.inputs))
    return values[graph.results[0].number]
