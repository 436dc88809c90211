"""vmap gives what a loop over the instances gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t
from random_graphs import Graph, batches, check, few_seeds, next_state

rng = np.random.default_rng(0)


def real(*shape):
    return rng.normal(size=shape)


def looped(f, args, axes):
    """The results of `f`, a list of arrays, for each instance in turn."""
    count = next(x.shape[axis] for x, axis in zip(args, axes, strict=True) if axis is not None)
    rows = [
        f(*[x if axis is None else np.take(x, i, axis) for x, axis in zip(args, axes, strict=True)])
        for i in range(count)
    ]
    return [np.stack([np.asarray(y) for y in column]) for column in zip(*rows, strict=True)]


def agree(f, args, choices):
    """For each choice of axes, where None stands for the first instance. It is one program."""
    cases = [
        ([x[0] if axis is None else x for x, axis in zip(args, axes, strict=True)], axes)
        for axes in choices
    ]
    results = t.jit(lambda all: [t.vmap(f, axes)(*given) for given, axes in all])(cases)
    one = t.jit(f)
    for (given, axes), actual in zip(cases, results, strict=True):
        with t.device("cpu"):
            check(actual, looped(one, given, axes), axes)


def random_instances(graph):
    axes = [graph.pick([None, 0, -1]) for _ in graph.inputs]
    axes[graph.rng.integers(3)] = 0
    args = [
        x if axis is None else np.stack([x, x * 0.5, -x], axis)
        for x, axis in zip(graph.inputs, axes, strict=True)
    ]
    return args, axes


@batches
def test_random_graphs(device, batch):
    for seed in few_seeds(device, batch):
        graph = Graph(seed, length=15, most=3000)
        args, axes = random_instances(graph)
        results = t.jit(t.vmap(graph.run, (None, axes)))(t, args)
        check(results, looped(lambda *xs, graph=graph: graph.run(np, xs), args, axes), seed)


@batches
def test_gradients_of_random_loops(device, batch):
    for seed in few_seeds(device, batch)[::4]:
        graph = Graph(seed, length=4, most=300)

        def loss(*inputs, graph=graph):
            def body(state, _):
                outputs, state = next_state(t, graph, [*state[:2], inputs[2]])
                return state, t.sin(outputs[0])

            state, emitted = t.scan(body, list(inputs), length=3)
            return t.mean(emitted) + sum(t.mean(x * x) for x in state)

        args, axes = random_instances(graph)
        gradient = t.grad(loss, (0, 1, 2))
        results = t.jit(t.vmap(gradient, axes))(*args)
        with t.device("cpu"):
            check(results, looped(t.jit(gradient), args, axes), seed)


def test_axes_are_nested_as_arguments_and_results_are(on_cpu):
    def f(tree, label, power, *, shift):
        assert (label, power) == ("static", 2)
        return {"y": tree["a"] * tree["b"][0] ** power + shift, "same": tree["b"][1] + 1}

    a, b, shift = real(2, 3), real(3, 2), real(3)
    mapped = t.vmap(f, ({"b": [0, None], "a": -1}, 0, None), {"y": 1, "same": None})
    result = mapped({"a": a, "b": (b, t.ones(4))}, "static", 2, shift=shift)
    assert_allclose(result["y"], a * b.T**2 + shift)
    assert result["same"].tolist() == [2] * 4


def test_it_nests_with_itself_jit_and_grad_in_any_order(on_cpu):
    w, xs = real(4), real(2, 3, 4)

    def f(w, x):
        return t.sum(t.sin(w * x))

    def both(g):
        return t.vmap(t.vmap(g, (None, 0)), (None, 1))

    each = np.swapaxes(xs * np.cos(w * xs), 0, 1)
    assert_allclose(both(t.jit(t.grad(f)))(w, xs), each)
    assert_allclose(t.jit(t.grad(lambda w: t.sum(both(f)(w, xs))))(w), each.sum((0, 1)))
    outer = t.vmap(lambda a: t.vmap(lambda b: a - b)(w))(xs[0, 0])
    assert_allclose(outer, xs[0, 0][:, None] - w)


def test_no_instances_and_results_that_ignore_the_arguments(on_cpu):
    def f(x):
        return t.scan(lambda c, y: (c + y, c), x[0], x)[1], 7

    assert [y.shape for y in t.vmap(f)(t.ones((0, 3)))] == [(0, 3), (0,)]
    assert t.vmap(f)(t.ones((2, 3)))[1].tolist() == [7, 7]


def test_indices_may_be_shared_or_mapped(device):
    def f(x, ids):
        return [x[ids], t.segment_max(x, ids[0] - 1, 3, mode="drop").T[:, :1] > 0]

    ids = np.array([[[1, 0, 3, 1], [2, 2, -1, 0]], [[1, 1, 1, 2], [0, 0, 0, -4]]])
    agree(f, [real(2, 4, 3), ids], [(0, None), (None, 0), (0, 0)])
    with pytest.raises(IndexError, match="index 4 is out of range for an axis of size 4"):
        t.vmap(lambda x, i: x[i])(real(2, 4), np.array([4, 0])).tolist()


def test_shared_work_and_indices_are_not_repeated():
    ids, table = rng.integers(0, 7, 1000), real(1000)

    def loss(x, ids, scale):
        return t.sum((x * x)[ids] * t.exp(scale)) ** 2

    with t.device("cpu"):
        plan = t.explain(t.vmap(t.grad(loss), (0, None, None)), real(5, 7), ids, table)
    assert "segment sum of float64(1000, 5) into (7, 5)" in plan
    assert all(
        "5" not in line.partition("float64")[2] for line in plan.split("\n") if "exp" in line
    )


def test_a_carry_is_mapped_only_once_a_turn_makes_it_differ(device):
    def f(first, xs, shared):
        def body(carry, x):
            a, b, c, count = carry
            return (t.sin(a) + x, a * shared, b, count + 1), (c, count)

        carry, emitted = t.scan(body, (first, t.cos(first) * 0, first * 0, 0), xs, reverse=True)
        return [*carry, *emitted]

    agree(
        f, [real(3, 2), real(3, 4, 2), real(3)], [(0, None, None), (None, 0, None), (None, None, 0)]
    )


def test_recurrences_and_their_gradients(device):
    def f(x, kernel, recurrent, mask):
        def loss(*floats):
            return t.sum(t.nn.gru(*floats, mask=mask)[1] ** 2)

        value, gradients = t.value_and_grad(loss, (0, 1, 2))(x, kernel, recurrent)
        return [value, *gradients]

    args = [real(2, 3, 4, 2), real(2, 2, 6), real(2, 2, 6), real(2, 3, 4) > -0.5]
    choices = [(0, None, None, 0), (None, None, 0, None), (0, 0, None, None)]
    agree(f, args, choices if device.name == "cpu" else choices[:1])
    fused = t.vmap(lambda x: t.nn.gru(x, args[1][0], args[2][0])[0])
    with t.device("cpu"):
        assert "6 rows and 4 steps" in t.explain(fused, args[0])


def test_linear_algebra_and_sorting(device):
    def f(a, b):
        matrix = a @ a.T + t.eye(3)
        return [t.linalg.cholesky(matrix), t.linalg.solve(matrix, b), t.sort(a, axis=0)]

    choices = [(0, None), (None, 0), (0, 0)]
    agree(f, [real(2, 3, 3), real(2, 3)], choices if device.name == "cpu" else choices[:1])


def test_each_instance_takes_its_own_branch(on_cpu):
    table = t.asarray([1.0, 2.0])

    def f(x, i):
        return t.cond(i < 2, lambda x, i: t.sqrt(x) * table[i], lambda x, _: -x, x, i)

    values, gradients = t.vmap(t.value_and_grad(f))(t.asarray([4.0, -1.0]), t.asarray([1, 9]))
    assert (values.tolist(), gradients.tolist()) == ([4, 1], [0.5, -1])


def test_variables_are_read_but_not_assigned(on_cpu):
    v = t.Variable(2.0)
    _, gradient = t.variable_grad(lambda: t.sum(t.vmap(lambda x: x * v.value)(t.arange(4.0))), v)
    assert gradient.item() == 6
    with pytest.raises(TypeError, match=r"vmap: the function assigns a Variable of float32\(\)"):
        t.vmap(v.assign)(t.ones(3))
    assert v.value.item() == 2


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({}, r"received 3 instances along axis 0 of shape \(3,\), expected 2"),
        ({"in_axes": None}, "received no mapped array"),
        ({"in_axes": (1, None)}, "received axis 1, expected one from -1 to 0"),
        ({"in_axes": (0,)}, r"in_axes has \(0,\), expected one to match \(array, array\)"),
        ({"in_axes": (0, None), "out_axes": None}, "received no axis for result 0"),
        ({"in_axes": (0, None), "out_axes": 2}, "received axis 2, expected one from -2 to 1"),
        ({"in_axes": (0, None), "out_axes": (0, 0)}, r"out_axes has \(0, 0\), expected"),
    ],
)
def test_bad_axes(axes, message):
    with pytest.raises(ValueError, match=f"vmap: {message}"):
        t.vmap(t.add, **axes)(t.ones(2), t.ones(3))
