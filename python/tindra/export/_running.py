"""Computes with Tindra what a graph of nodes means, at given sizes of the open axes."""

from collections.abc import Callable, Sequence
from typing import Any

import tindra
from tindra import Array, nn
from tindra.export._nodes import Node, in_order
from tindra.export._sizes import Extent, evaluate
from tindra.export._writing import slice_bounds

_MOST_ITERATIONS = 4  # Of a `while_loop`, which may never end on random numbers.
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "mean": "mean"}


class Runner:
    """Where a runtime would fail, it raises a `ValueError` or an `IndexError`."""

    def __init__(self, sizes: Sequence[int], values: dict[Node, Any], wraps: bool) -> None:
        """With `wraps`, an index that is out of range wraps round instead."""
        self.sizes, self.values, self.wraps = sizes, values, wraps

    def __call__(self, roots: Sequence[Node]) -> list[Array]:
        for x in in_order(roots, self.values.__contains__, lambda x: x.inputs):
            inputs = [self.values[y] for y in x.inputs]
            if x.op in _RULES:
                self.values[x] = _RULES[x.op](self, x, *inputs)
            else:
                self.values[x] = _function(x.op)(*inputs)
        return [self.values[x] for x in roots]

    def numbers(self, extents: Sequence[Extent]) -> list[int]:
        return [evaluate(n, self.sizes) for n in extents]


def _function(name: str) -> Any:
    return getattr(nn if hasattr(nn, name) else tindra._core, name)


def _divide(run: Runner, x: Node, a: Array, b: Array) -> Array:
    return a / b if x.is_float else (a - tindra.fmod(a, b)) // b


def _slice(run: Runner, x: Node, a: Array) -> Array:
    return a[tuple(map(slice, *map(run.numbers, slice_bounds(x))))]


def _biased(y: Array, bias: Sequence[Array]) -> Array:
    return y + bias[0] if bias else y


def _sliding(x: Node) -> dict[str, Any]:
    window = x.options["window"]
    padding = window.padding or ("same" if window.is_same else "valid")
    return {"strides": window.strides, "padding": padding, "dilation": window.dilation}


def _pool(run: Runner, x: Node, a: Array) -> Any:
    return _function(x.op)(a, x.options["window"].size, **_sliding(x))


def _layer_norm(run: Runner, x: Node, a: Array, scale: Array, offset: Array) -> Array:
    mean, variance = nn.moments(a, axis=-1)
    return nn.normalize(a, mean, variance, scale=scale, offset=offset, **x.options)


def _attention(run: Runner, x: Node, *inputs: Array) -> Array:
    q, k, v = (tindra.moveaxis(y, 1, 2) for y in inputs[:3])
    y = nn.attention(q, k, v, bias=next(iter(inputs[3:]), None), **x.options)
    return tindra.moveaxis(y, 1, 2)


def _recurrent(run: Runner, x: Node, steps: Array, *inputs: Array) -> list[Array]:
    states, has_bias = 2 if x.op == "lstm" else 1, x.options["has_bias"]
    (kernel, recurrent, *bias), lengths = inputs[states:][: 2 + has_bias], inputs[states:][2:]
    gate, activation = map(_function, x.options["activations"])
    units = recurrent.shape[0]

    def cell(h: Array, y: Array) -> Array:
        if x.op == "rnn":
            return tindra.asarray(activation(y + h @ recurrent))
        both = gate(y[:, : 2 * units] + h @ recurrent[:, : 2 * units])
        z, r = both[:, :units], both[:, units:]
        new = activation(y[:, 2 * units :] + (r * h) @ recurrent[:, 2 * units :])
        return tindra.asarray(z * h + (1 - z) * new)

    limits = lengths[-1] if len(lengths) > has_bias else tindra.full(steps.shape[1], len(steps))
    if x.op == "lstm" or x.options["reset_after"]:
        options = {"activation": activation, "recurrent_activation": gate, "time_major": True}
        _, sequence, final = _function(x.op)(
            steps,
            kernel,
            recurrent,
            *bias,
            initial_state=inputs[:states],
            lengths=limits,
            **options,
        )
        return [sequence, *final]

    def iteration(h: Array, row: Sequence[Array]) -> tuple[Array, Array]:
        h = tindra.where((row[1] < limits)[:, None], cell(h, row[0]), h)
        return h, h

    rows = _biased(steps @ kernel, bias), tindra.arange(len(steps))
    return list(tindra.scan(iteration, inputs[0], rows))[::-1]


def _loop(run: Runner, x: Node, *inputs: Array) -> list[Array]:
    body = x.options["body"]
    carried = len(body.parameters) - 1

    def iteration(carries: list[Array], step: Array) -> tuple[list[Array], list[Array]]:
        own = dict(zip(body.parameters, [step, *carries], strict=True))
        results = Runner(run.sizes, run.values | own, run.wraps)(body.results)
        return results[:carried], results[carried:]

    if x.options["length"] is None:
        return tindra.while_loop(  # type: ignore[no-any-return]
            lambda carries: carries[0],
            lambda carries: iteration(carries, tindra.asarray(0))[0],
            list(inputs[:carried]),
            _MOST_ITERATIONS,
        )
    steps = tindra.arange(evaluate(x.options["length"], run.sizes), dtype="int32")
    carries, rows = tindra.scan(iteration, list(inputs[:carried]), steps)
    return [*carries, *rows]


_RULES: dict[str, Callable[..., Any]] = {
    "constant": lambda run, x: tindra.asarray(x.value, dtype=x.dtype),
    "open_axis": lambda run, x: tindra.asarray(run.sizes[x.options["number"]], dtype=x.dtype),
    "result": lambda run, x, several: several[x.options["index"]],
    "range": lambda run, x, _: tindra.arange(run.numbers(x.shape)[0], dtype=x.dtype),
    "cast": lambda run, x, a: tindra.astype(a, x.dtype),
    "divide": _divide,
    "gelu": lambda run, x, a: nn.gelu(a, **x.options),
    **dict.fromkeys(
        ["reshape", "expect"], lambda run, x, a: tindra.reshape(a, run.numbers(x.shape))
    ),
    "broadcast": lambda run, x, a: tindra.broadcast_to(a, run.numbers(x.shape)),
    "transpose": lambda run, x, a: tindra.permute_dims(a, x.options["order"]),
    "concat": lambda run, x, *parts: tindra.concat(parts, **x.options),
    "slice": _slice,
    "reverse": lambda run, x, a: tindra.flip(a, **x.options),
    "pad": lambda run, x, a: tindra.pad(a, x.options["padding"], constant_values=x.options["fill"]),
    "gather": lambda run, x, a, indices: tindra.take(
        a, indices % len(a) if run.wraps else indices, axis=0
    ),
    "scatter_add": lambda run, x, a, places: tindra.segment_sum(
        a, places[..., 0], run.numbers(x.shape)[0]
    ),
    "argsort": lambda run, x, a: tindra.astype(tindra.argsort(a), x.dtype),
    "reduce": lambda run, x, a: tindra.astype(
        _function(_REDUCTIONS[x.options["by"]])(a, axis=x.options["axes"], keepdims=True), x.dtype
    ),
    "cumsum": lambda run, x, a: tindra.cumulative_sum(a, dtype=x.dtype, **x.options),
    "dense": lambda run, x, a, kernel, *bias: _biased(a @ kernel, bias),
    "conv": lambda run, x, a, kernel, *bias: _biased(nn.conv(a, kernel, **_sliding(x)), bias),
    "conv_transpose": lambda run, x, a, kernel: nn.conv_transpose(
        a, kernel, run.numbers(x.shape[1:-1]), groups=x.options["groups"], **_sliding(x)
    ),
    **dict.fromkeys(["max_pool", "average_pool"], _pool),
    "layer_norm": _layer_norm,
    "attention": _attention,
    **dict.fromkeys(["lstm", "gru", "rnn"], _recurrent),
    "loop": _loop,
}
