"""The rules for named operations. One that has no rule, or whose rule declines, is decomposed."""

from collections.abc import Sequence

from tindra.export import _recurrences, _windows
from tindra.export._arithmetic import apply, cast, iota, matmul, reduce
from tindra.export._nodes import Node, constant, make
from tindra.export._reading import Call, Nodes, Rule
from tindra.export._sizes import count
from tindra.export._views import broadcast, compact, full, reshape, stored, transpose, with_rank

# Added to a hidden key's score, which it absorbs, so a query that sees no key weighs all alike.
_HIDDEN = -1e30


def _activation(call: Call) -> Node | None:
    x = call.inputs[0]
    options = {"approximate": call["approximate"]} if call.name == "gelu" else {}
    if x.dtype != "float32":
        return None
    if call.name == "silu":
        return apply("multiply", x, apply("sigmoid", x))
    return apply(call.name, x, **options)


def _softmax(call: Call) -> Node | None:
    x, axes = call.inputs[0], call["axes"]
    if len(axes) != 1 or not x.is_float:
        return None
    order = list(range(x.rank))
    order[axes[0]], order[-1] = order[-1], order[axes[0]]
    x = transpose(x, order)
    return transpose(make(call.name, [x], x.shape), order)


def _moments_of(x: Node, axes: Sequence[int]) -> list[Node]:
    mean = reduce("mean", x, axes)
    centred = apply("subtract", x, mean)
    return [mean, reduce("mean", apply("multiply", centred, centred), axes)]


def _moments(call: Call) -> Nodes | None:
    return _moments_of(call.inputs[0], call["axes"]) if call.inputs[0].is_float else None


def _mean(call: Call) -> Node:
    return reshape(reduce("mean", call.inputs[0], call["axes"]), call.shape())


def _normalize(call: Call) -> Node | None:
    if any(x.dtype != call.dtype for x in call.inputs):
        return None
    x, mean, variance = call.inputs[:3]
    scale, offset = call.role("scale"), call.role("offset")
    axes = mean.options["axes"] if mean.op == "reduce" else ()
    if axes == (x.rank - 1,) and [mean, variance] == _moments_of(x, axes):
        gains = [scale or constant(1, x.dtype), offset or constant(0, x.dtype)]
        gains = [compact(gain) for gain in gains]
        if all(count(gain.shape[:-1]) == 1 and gain.rank <= x.rank for gain in gains):
            rows = [broadcast(reshape(y, y.shape[-1:]), x.shape[-1:]) for y in gains]
            return make("layer_norm", [x, *map(stored, rows)], x.shape, epsilon=call["epsilon"])
    gain = apply("divide", scale or 1, apply("sqrt", apply("add", variance, call["epsilon"])))
    if compact(mean).is_constant and compact(gain).is_constant:  # It can join a convolution.
        shift = apply("subtract", offset or 0, apply("multiply", mean, gain))
        return apply("add", apply("multiply", x, gain), shift)
    y = apply("multiply", apply("subtract", x, mean), gain)
    return apply("add", y, offset) if offset else y


def _attention(call: Call) -> Node | None:
    if call["dropout"] > 0:
        return None
    q, k, v = (transpose(cast(x, call.dtype), [0, 2, 1, 3]) for x in call.inputs[:3])
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    bias, seen = call.role("bias"), call.role("mask")
    bias, seen = bias and cast(bias, call.dtype), seen and cast(seen, "bool")
    if call["is_causal"]:
        earlier = apply("less_equal", iota(keys), reshape(iota(queries), [queries, 1]))
        seen = apply("logical_and", seen, earlier) if seen else earlier
    if seen:
        bias = apply("where", seen, bias or full((), 0, call.dtype), _HIDDEN)
    bias = bias and compact(with_rank(bias, 4))
    shape = (batch, heads, queries, v.shape[3])
    if "attention" in call.reader.whole and call.dtype == "float32":
        biases = [broadcast(bias, (*bias.shape[:2], queries, keys))] if bias else []
        y = make("attention", [q, k, v, *biases], shape, scale=call["scale"])
        return transpose(y, [0, 2, 1, 3])
    # The queries of the heads that share a key are rows of one product.
    shared = k.shape[1]
    rows = queries * (heads // shared) if isinstance(shared, int) else queries
    q = reshape(apply("multiply", q, call["scale"]), (batch, shared, rows, q.shape[3]))
    scores = reshape(matmul(q, transpose(k, [0, 1, 3, 2])), (batch, heads, queries, keys))
    scores = apply("add", scores, bias) if bias else scores
    weights = reshape(make("softmax", [scores], scores.shape), (batch, shared, rows, keys))
    return transpose(reshape(matmul(weights, v), shape), [0, 2, 1, 3])


RULES: dict[str, Rule] = {
    **dict.fromkeys(["relu", "relu6", "gelu", "silu", "hard_silu"], _activation),
    **dict.fromkeys(["softmax", "log_softmax"], _softmax),
    **dict.fromkeys(["max_pool", "average_pool"], _windows.pool),
    **dict.fromkeys(["lstm", "gru"], _recurrences.fused),
    "mean": _mean,
    "moments": _moments,
    "normalize": _normalize,
    "conv": _windows.conv,
    "conv_transpose": _windows.conv_transpose,
    "attention": _attention,
}
