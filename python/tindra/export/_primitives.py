"""The rules that turn primitives into nodes."""

import functools

import numpy as np

from tindra.export import _loops
from tindra.export._arithmetic import apply, argsort, cast, iota, matmul, number, reduce_middle
from tindra.export._errors import ExportError, misfit
from tindra.export._nodes import Node, constant, make
from tindra.export._reading import Call, Rule
from tindra.export._sizes import Extent, count
from tindra.export._views import (
    broadcast,
    compact,
    concat,
    full,
    gather,
    part,
    reshape,
    reverse,
    sliced,
    transpose,
)

_ELEMENTWISE = """
    negative abs floor round sqrt exp log tanh sigmoid sin cos erf add subtract multiply divide fmod
    pow maximum minimum equal not_equal less less_equal bitwise_and bitwise_or bitwise_xor where
"""
# log(erfc(x) / t) + x^2 as a polynomial in t = 2 / (2 + x), from its highest power.
_ERFC_TAIL = (
    -0.22053122,
    0.87458715,
    -1.1903605,
    0.503754,
    -0.11061017,
    0.4123908,
    0.99609755,
    -1.2653426,
)


def _constant(call: Call) -> Node:
    values = call.each("value")
    if len(set(map(repr, values))) == 1:
        return constant(np.array(values[0]).astype(call.dtype))
    if call.dtype == "bool":
        raise misfit("a condition")
    if not call.dtype.startswith("float"):
        return cast(number(call.fit.extent(values), "int32"), call.dtype)
    factor, extent, power = call.fit.real(values)
    x = cast(number(extent, "int32"), call.dtype)
    x = apply("sqrt", x) if abs(power) == 0.5 else x
    if power < 0:
        return apply("divide", factor, x)
    return x if factor == 1 else apply("multiply", x, factor)


def _slice(call: Call) -> Node:
    x, steps = call.inputs[0], call["steps"]
    starts: list[Extent] = []
    shape: list[Extent] = []
    each_start = zip(*call.each("starts"), strict=True)
    for axis, (begins, lengths) in enumerate(zip(each_start, call.extents(), strict=True)):
        whole, step = x.shape[axis], abs(steps[axis])
        start = call.fit.extent(begins, whole)
        if steps[axis] < 0:
            x, start = reverse(x, axis), whole - 1 - start
        is_strided = step > 1 and len(set(lengths)) > 1
        found = call.fit.quotients(lengths, whole, step) if is_strided else []
        shape.append(call.fit.only(found) if found else call.fit.extent(lengths, whole))
        starts.append(start)
    return sliced(x, starts, [abs(step) for step in steps], shape)


def _check_index(call: Call) -> Node:
    """A bad index makes the runtime fail, as it looks past the end of an array of one zero."""
    x = call.inputs[0]
    low, size = (
        cast(number(call.fit.extent(call.each(k)), "int32"), "int64") for k in ("low", "size")
    )
    is_bad = apply("logical_or", apply("less", x, low), apply("less_equal", size, x))
    if any(call.each("low")):
        x = apply("where", apply("less", x, 0), apply("add", x, size), x)
    y = apply("add", x, gather(constant([0], "int64"), cast(is_bad, "int64")))
    compact(y).options["is_checked"] = True
    return y


def _gather(call: Call) -> Node:
    x, indices = call.inputs
    source = compact(indices)
    if not (source.inputs[0] if source.op == "reshape" else source).options.get("is_checked"):
        last = cast(number(x.shape[0] - 1, "int32"), "int64")
        indices = apply("minimum", apply("maximum", indices, 0), last)
    return gather(x, indices)


def _totals(values: Node, indices: Node, rows: Extent) -> Node:
    """Sums the rows of `values` by their indices. One out of range goes to a spare row."""
    spare = cast(number(rows, "int32"), "int64")
    is_inside = apply("logical_and", apply("less_equal", 0, indices), apply("less", indices, spare))
    places = reshape(apply("where", is_inside, indices, spare), (*indices.shape, 1))
    wide = cast(values, "int32") if values.dtype == "bool" else values
    sums = make("scatter_add", [wide, places], (rows + 1, *values.shape[1:]))
    return cast(part(sums, 0, 0, rows), values.dtype)


def _by_sum(call: Call) -> None:
    if call["by"] != "add":
        raise ExportError(f"{call.name} by {call['by']} has no operator in the format")


def _segment(call: Call) -> Node:
    _by_sum(call)
    return _totals(call.inputs[0], call.inputs[1], call.shape()[0])


def _cumulative(call: Call) -> Node:
    _by_sum(call)
    x = cast(call.inputs[0], "int64" if call.dtype == "uint64" else call.dtype)
    return cast(make("cumsum", [x], x.shape, axis=1), call.dtype)


def _scatter(call: Call) -> Node:
    x, blocks, offsets = call.inputs
    places = first = reshape(offsets, (*offsets.shape, *[1] * x.rank))
    for axis, length in enumerate(blocks.shape[1:]):
        along = reshape(iota(length), (length, *[1] * (x.rank - 1 - axis)))
        stride = cast(number(count(x.shape[axis + 1 :]), "int32"), "int64")
        places = apply("add", places, apply("multiply", along, stride))
    flat = [count(blocks.shape)]
    places = reshape(apply("where", apply("less", first, 0), -1, places), flat)
    written, new = (
        reshape(_totals(values, places, count(x.shape)), x.shape)
        for values in (full(flat, True, "bool"), reshape(blocks, flat))
    )
    return apply("where", written, new, x)


def _argsort(call: Call) -> Node:
    x, kept = call.inputs[0], call.shape()[1]
    order = transpose(argsort(transpose(x, [0, 2, 1])), [0, 2, 1])
    return part(order, 1, x.shape[1] - kept, kept)


def _expm1(x: Node) -> Node:
    """This form does not cancel near 0."""
    half = apply("tanh", apply("multiply", x, 0.5))
    return apply("multiply", half, apply("add", apply("exp", x), 1))


def _log1p(x: Node) -> Node:
    """Near 0, the quotient makes up for the rounding of 1 + x."""
    rounded = apply("add", x, 1)
    plain = apply("log", rounded)
    mended = apply("multiply", plain, apply("divide", x, apply("subtract", rounded, 1)))
    near = apply("where", apply("equal", rounded, 1), x, mended)
    return apply("where", apply("less", apply("abs", x), 0.5), near, plain)


def _erfc(x: Node) -> Node:
    """1 - erf(x) cancels as x grows, so float32 then takes a fit of the tail."""
    plain = apply("subtract", 1, apply("erf", x))
    if x.dtype != "float32":
        return plain
    t = apply("divide", 2, apply("add", apply("abs", x), 2))
    fit = constant(_ERFC_TAIL[0], x.dtype)
    for coefficient in _ERFC_TAIL[1:]:
        fit = apply("add", apply("multiply", fit, t), coefficient)
    tail = apply("multiply", t, apply("exp", apply("subtract", fit, apply("multiply", x, x))))
    return apply("where", apply("less", 0.5, x), tail, plain)


def _tanh_slope(x: Node) -> Node:
    y = apply("tanh", x)
    return apply("subtract", 1, apply("multiply", y, y))


def _elementwise(op: str, call: Call) -> Node:
    return apply(op, *call.inputs)


RULES: dict[str, Rule] = {
    **{op: functools.partial(_elementwise, op) for op in _ELEMENTWISE.split()},
    **dict.fromkeys(["copy", "stop_gradient", "barrier", "with_slope"], lambda c: c.inputs[0]),
    "expm1": lambda call: _expm1(call.inputs[0]),
    "log1p": lambda call: _log1p(call.inputs[0]),
    "erfc": lambda call: _erfc(call.inputs[0]),
    "tanh_slope": lambda call: _tanh_slope(call.inputs[0]),
    "constant": _constant,
    "iota": lambda call: iota(call.shape()[0]),
    "cast": lambda call: cast(call.inputs[0], call.dtype),
    "reshape": lambda call: reshape(call.inputs[0], call.shape()),
    "broadcast": lambda call: broadcast(call.inputs[0], call.shape()),
    "transpose": lambda call: transpose(call.inputs[0], call["order"]),
    "slice": _slice,
    "concat": lambda call: concat(call.inputs, call["axis"]),
    "check_index": _check_index,
    "gather": _gather,
    "scatter": _scatter,
    "segment": _segment,
    "reduce": lambda call: reduce_middle(call["by"], call.inputs[0]),
    "cumulative": _cumulative,
    "argsort": _argsort,
    "matmul": lambda call: matmul(*call.inputs),
    "custom": lambda call: call.body(
        [*(None for _ in call.traces[0].outputs), *call.inputs], call.used
    ),
    "scan": _loops.scan,
    "while": _loops.while_loop,
}
