"""Usage: split_graphs.py COUNT. Functions of split batches give what they do in one process."""

import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as td
from random_graphs import Graph
from tindra import distributed

RNG = np.random.default_rng(0)


def close(got, expected, name):
    for a, b in zip(got, expected, strict=True):
        scale = 1 + np.abs(b).max(initial=0)
        assert_allclose(np.asarray(a), np.asarray(b), 0, 1e-9 * scale, err_msg=name, strict=True)


def with_gradients(f):
    def both(*inputs):
        def loss(inputs):
            outputs = list(f(*distributed.split(inputs)))
            return sum(td.sum(td.sin(y)) for y in outputs), outputs

        (_, outputs), gradients = td.value_and_grad(loss, has_aux=True)(inputs)
        return [*outputs, *gradients]

    return td.jit(both)


def compare(name, f, *inputs):
    compiled = with_gradients(f)
    got = compiled(*inputs)
    with distributed.local():
        close(got, compiled(*inputs), name)
    return got


def random_graphs(count):
    for seed in range(count):
        graph = Graph(seed, 14, extents=[1, 2, 4, 5, 6, 8, 17], most=4000)
        expected = graph.run(np, graph.inputs)
        got = compare(f"graph {seed}", lambda *x, graph=graph: graph.run(td, x), *graph.inputs)
        close(got[: len(expected)], expected, f"graph {seed} against NumPy")


def recurrence(x):
    def turn(carry, row):
        state = td.tanh(carry[0] @ WEIGHT + td.cumulative_sum(row, axis=1))
        return (state, carry[1] + td.sum(state)), state

    (state, total), states = td.scan(turn, (td.zeros(x.shape[::2]), 0.0), td.moveaxis(x, 1, 0))
    return state, total, states


def normalised_in_a_loop(x):
    return td.scan(lambda c, _: (c - td.mean(c, axis=0), td.max(c)), x, td.arange(3))


def until_small(x):
    rows = td.stop_gradient(x)
    counted = td.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * 0.5), (0, rows))[1]
    return counted + x, td.while_loop(lambda y: td.max(y) > 0.1, lambda y: y / 2, rows) + x


def stacked_twice(x):
    both = td.concat([x, x * 2], axis=0)
    return [td.tanh(both)[len(x) :] * x, td.reshape(td.moveaxis(both, 0, 1), (-1, 4)) @ WEIGHT]


def picked(x):
    labels = np.arange(x.shape[0] * 3).reshape(-1, 3, 1) % 4
    return [
        td.take_along_axis(x, td.asarray(labels), axis=2),
        td.take(x, td.asarray([2, -1, 2]), axis=0),
    ]


def solved(x):
    square = td.matrix_transpose(x) @ x + td.eye(4)
    return td.linalg.cholesky(square), td.linalg.solve(square, td.matrix_transpose(x))


def attended(x):
    heads = td.reshape(x, (len(x), 3, 2, 2))
    bias = td.reshape(td.sum(x, axis=0)[:, :3], (1, 1, 3, 3))
    return [td.nn.attention(heads, heads * 2, td.sin(heads), bias=bias)]


CASES = {
    "recurrence": recurrence,
    "normalised in a loop": normalised_in_a_loop,
    "a turn for each row": lambda x: td.scan(lambda c, row: (c * 0.5 + row, c), x[0], x),
    "until small": until_small,
    "stacked twice": stacked_twice,
    "picked": picked,
    "solved": solved,
    "attended": attended,
    "pairs of rows": lambda x: [x[:, 0] @ td.matrix_transpose(x[:, 1]), td.flip(x, axis=0) * x],
    "sorted": lambda x: [td.sort(x, axis=0), td.sort(x, axis=2), td.cumulative_sum(x, axis=0)],
    "extremes": lambda x: [td.max(x, axis=0), td.min(x), td.prod(x, axis=0)],
    "convolved": lambda x: [td.nn.conv(x, td.reshape(WEIGHT, (2, 4, 2)) * td.mean(x))],
    "noisy": lambda x: [x * td.random.normal(0, x.shape)],
    "mapped": lambda x: [td.vmap(lambda row: td.sum(row @ WEIGHT, axis=0))(x)],
}


def sums_in(text):
    return [int(size) for size in re.findall(r"start of a sum across ranks of \w+\((\d+),", text)]


def activations_stay_where_they_are():
    def step(w, x, labels):
        x, labels = distributed.split((x, labels))

        def loss(w):
            logits = td.tanh(x @ w * td.random.bernoulli(0, shape=x.shape)) @ w
            own = td.take_along_axis(logits, labels[:, None], axis=1)[:, 0]
            return td.mean(td.logsumexp(logits, axis=1) - own)

        return td.value_and_grad(loss)(w)

    rows = 12 * 101
    text = td.explain(step, np.eye(8), np.ones((rows, 8)), np.zeros(rows, "int32"))
    # The gradient, the loss, and for each row the place and the value of the logit that it picks.
    assert sum(sums_in(text)) <= 64 + 1 + 3 * rows, text
    assert f"({rows}, 8)" not in text.partition("\n")[2], text


def gradients_leave_during_the_backward_pass():
    def loss(weights, x):
        x = distributed.split(x)
        for w in weights:
            x = td.tanh(x @ w)
        return td.sum(x)

    weights = [td.zeros((1024, 1024), dtype="float32")] * 4
    text = td.explain(td.grad(loss), weights, td.zeros((64, 1024), dtype="float32"))
    assert sums_in(text) == [1024 * 1024] * 4, text
    assert text.index("start of a sum") < text.rindex("matmul") < text.index("wait for a sum"), text


def a_bad_index_on_one_rank():
    total = td.Variable(np.zeros(4))
    step = td.jit(
        lambda i: total.assign(td.sum(td.take(WEIGHT, distributed.split(i), axis=0), axis=0))
    )
    is_last = distributed.rank() == distributed.size() - 1

    def run():
        step(np.array([0, 1, 2, 3, 0, 1, 2, 9]))
        td.current_device().synchronize()

    with pytest.raises(IndexError, match="index 9" if is_last else "another rank's rows"):
        run()
    assert_array_equal(total.value, np.zeros(4))


def variables_are_those_of_rank_0():
    rank = distributed.rank()
    start = td.asarray(10.0 + rank)
    total, scale = td.Variable(start), td.Variable(start)
    step = td.jit(lambda x: total.assign(total.value + scale.value * td.sum(distributed.split(x))))
    double = td.jit(lambda: scale.assign(scale.value * 2))
    step(np.ones(8))
    if rank == 0:
        double()
    else:
        total.assign(td.asarray(-1.0))
    step(np.ones(8))
    assert (float(total.value), float(start)) == (10 + 80 + 160, 10 + rank)


def constants_that_differ_are_refused():
    rank = distributed.rank()
    own = td.asarray(np.full(8, rank + 1.0))
    with pytest.raises(ValueError, match="constants"):
        td.jit(lambda x: td.sum(distributed.split(x) * own))(np.ones(8))


with td.default_float("float64"):
    WEIGHT = td.asarray(RNG.normal(size=(4, 4)))
    random_graphs(int(sys.argv[1]))
    for name, f in CASES.items():
        for rows in 3, 7:
            compare(f"{name}, of {rows} rows", f, RNG.normal(size=(rows, 3, 4)))
    gradients_leave_during_the_backward_pass()
    a_bad_index_on_one_rank()
    if distributed.size() > 1:
        activations_stay_where_they_are()
        variables_are_those_of_rank_0()
        constants_that_differ_are_refused()
print(f"checked by {distributed.size()}")
