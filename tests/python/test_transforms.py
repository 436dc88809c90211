"""grad, jit, scan, cond and variables, alone and inside each other."""

import collections
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

Point = collections.namedtuple("Point", "x y")


def derivative(f, x, step=1e-5):
    return (f(x + step) - f(x - step)) / (2 * step)


def test_gradients_are_nested_as_the_arguments_are(device):
    def f(tree, scale, power):
        return t.sum(tree["p"].x ** power) * tree["p"].y * scale, {"label": "aux", "y": tree["p"].y}

    tree = {"p": Point(np.array([1.0, 2.0], "float32"), 3.0), "unused": [t.ones(2), None]}
    (value, aux), (by_tree, by_scale) = t.value_and_grad(f, (0, 1), True)(tree, 2.0, power=2)
    t.evaluate(value, *by_tree["p"], by_scale)
    assert (value.item(), aux["label"], aux["y"].item()) == (30, "aux", 3)
    assert (by_tree["p"].x.tolist(), by_tree["p"].y.item(), by_scale.item()) == ([12, 24], 10, 15)
    assert (by_tree["unused"][0].tolist(), by_tree["unused"][1]) == ([0, 0], None)


def test_derivatives_nest(device):
    third = t.grad(t.grad(t.grad(lambda x: t.sin(x) * x)))(np.float64(0.7))
    assert third.item() == pytest.approx(-3 * np.sin(0.7) - 0.7 * np.cos(0.7))
    # The inner derivative is 1 whatever x is: it must not mistake x for its own argument.
    assert t.grad(lambda x: x * t.grad(lambda y: x + y)(x))(2.0).item() == 1


def test_stop_gradient_and_reads_inside_grad(device):
    assert t.grad(lambda x: x * t.stop_gradient(x))(3.0).item() == 3
    assert t.grad(lambda x: y * x if (y := x * x) > 1 else x)(2.0).item() == 12


def test_vjp(device):
    x, seed = np.array([1.0, 2.0]), np.array([10.0, 100.0])
    value, (gradient,) = t.vjp(lambda a: {"a": a * a, "b": a}, [x], {"b": seed, "a": seed})
    assert (value["a"].tolist(), gradient.tolist()) == ([1, 4], [30, 500])


def test_jit_traces_once_for_each_signature(device):
    traces = []

    @t.jit
    def f(x, scale=1):
        traces.append(scale)
        return {"rows": list(x * scale), "count": len(x)}

    for _ in range(2):
        for rows, scale in [(1, 1), (2, 1), (1, 1.0)]:
            result = f(np.full(rows, 3, "int32"), scale=scale)
            assert [row.item() for row in result["rows"]] == [3] * rows == [3] * result["count"]
            assert result["rows"][0].dtype == t.result_type(scale)
    assert len(traces) == 3


def test_jit_passes_arguments_and_constants_through(device):
    captured = t.asarray([1, 2]) * 2
    f = t.jit(lambda x: (x, x, captured, t.zeros(1), x + captured))
    first, second = f(np.array([1, 1])), f(np.array([5, 5]))
    assert [y.tolist() for y in first] == [[1, 1], [1, 1], [2, 4], [0], [3, 5]]
    assert second[-1].tolist() == [7, 9]


def test_jit_and_grad_compose_in_both_orders(device):
    cube = t.jit(lambda x: x**3)
    x = np.float32(2)
    assert cube(x).item() == 8
    assert t.grad(cube)(x).item() == t.jit(t.grad(cube))(x).item() == 12


def test_a_failed_trace_changes_nothing(device):
    counter = t.Variable(0)

    @t.jit
    def f(x):
        counter.assign(counter.value + 1)
        return x if x > 0 else -x

    with pytest.raises((TypeError, ValueError), match="trace"):
        f(np.float32(1))
    assert not t._core.is_tracing()
    assert counter.value.item() == 0


class Model:
    def __init__(self, start):
        self.total = t.Variable(start)
        self.step = t.jit(lambda x: self.add(x * 1))
        self.traces = 0

    @t.jit
    def add(self, x):
        self.traces += 1
        self.total.assign(self.total.value + x)
        return self.total.value


def test_methods_are_compiled_for_each_object(device):
    a, b = Model(0), Model(100)
    results = [model.add(np.int32(1)).item() for model in [a, b, a, b]]
    assert (results, a.traces, b.traces) == ([1, 101, 2, 102], 1, 1)


def test_compiled_functions_do_not_keep_their_owner_alive(device):
    model = Model(0)
    model.add(np.int32(1))
    assert model.step(np.int32(1)).item() == 2
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_variables_under_jit(device):
    a, b = t.Variable([1.0]), t.Variable([2.0])

    @t.jit
    def fibonacci():
        old = a.value
        a.assign(b.value)
        b.assign(b.value + old)
        return old

    before = a.value
    assert fibonacci().tolist() == [1]
    between = a.value
    assert fibonacci.repeat(3).tolist() == [5]
    assert [x.item() for x in [before, between, a.value, b.value]] == [1, 2, 8, 13]
    b.assign([0.0])
    fibonacci()
    assert (a.value.item(), b.value.item()) == (0, 8)


def test_training_with_variable_grad(device):
    x = np.random.default_rng(0).normal(size=(32, 3)).astype("float32")
    y = x @ np.array([1, -2, 3], "float32") + 0.5
    weights = {"w": t.Variable(t.zeros(3)), "b": t.Variable(0.0)}

    @t.jit
    def step(x, y):
        def loss():
            return t.mean((x @ weights["w"].value + weights["b"].value - y) ** 2)

        value, gradients = t.variable_grad(loss, weights)
        for name, weight in weights.items():
            weight.assign(weight.value - 0.2 * gradients[name])
        return value

    x, y = t.asarray(x), t.asarray(y)
    assert step.repeat(200, x, y).item() < 1e-8
    assert_allclose(weights["w"].value, [1, -2, 3], atol=1e-4)

    for _ in range(3):
        step(x, y)
    before = device.statistics()
    for _ in range(10):
        step(x, y)
    after = device.statistics()
    for count in ["programs_compiled", "kernels_compiled", "allocations", "waits"]:
        assert getattr(after, count) == getattr(before, count), count


def test_explain_runs_nothing(device):
    model = Model(0.0)
    f = t.jit(lambda x: model.add(t.sum(x @ x)))
    assert "matmul" in f.explain(np.ones((4, 4), "float32"))
    assert model.total.value.item() == 0


@pytest.mark.parametrize("reverse", [False, True])
def test_scan(device, reverse):
    def body(carry, x):
        total = carry["total"] + x[0] * x[1]
        return {"count": carry["count"] + 1, "total": total}, (total, None)

    a, b = np.arange(8.0).reshape(4, 2), np.array([1.0, -1, 2, 3])
    carry, (totals, nothing) = t.scan(
        body, {"total": np.zeros(2), "count": 0}, (a, b), reverse=reverse
    )
    order = np.s_[:: -1 if reverse else 1]
    assert_allclose(totals, np.cumsum((a * b[:, None])[order], 0)[order])
    assert (carry["total"].tolist(), carry["count"].item(), nothing) == ((b @ a).tolist(), 4, None)


@pytest.mark.parametrize("length", [0, 1, 1000])
def test_scan_is_traced_once_and_follows_variables(device, length):
    traces, counter = [], t.Variable(0)

    def body(carry, _):
        traces.append(carry)
        counter.assign(counter.value + 2)
        return carry[::-1], counter.value

    (a, b), seen = t.scan(body, (1, 2), length=length)
    assert (a.item(), b.item()) == ((2, 1) if length % 2 else (1, 2))
    assert seen.tolist() == list(range(2, 2 * length + 1, 2))
    assert (counter.value.item(), len(traces)) == (2 * length, 1)


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_has_first_and_second_derivatives(device, reverse):
    rng = np.random.default_rng(0)
    w, h, xs = rng.normal(size=(3, 3)), rng.normal(size=3), rng.normal(size=(5, 3))

    # The scale reaches the loop as a captured value, as its carry and as its inputs.
    def scanned(scale):
        def body(state, x):
            state = t.tanh(state @ (w * scale) + x)
            return state, t.sum(state * x)

        last, ys = t.scan(body, h * scale, xs * scale, reverse=reverse)
        return t.sum(last) + t.sum(ys * np.arange(5.0))

    def looped(scale):
        state, total = h * scale, 0
        for i in range(5)[:: -1 if reverse else 1]:
            state = np.tanh(state @ (w * scale) + xs[i] * scale)
            total += i * np.sum(state * xs[i] * scale)
        return total + state.sum()

    at = np.float64(0.6)
    first, second = t.jit(t.value_and_grad(t.grad(scanned)))(at)
    assert first.item() == pytest.approx(derivative(looped, at), rel=1e-7)
    assert second.item() == pytest.approx(
        derivative(lambda s: derivative(looped, s, 1e-4), at, 1e-4), rel=1e-5
    )


def test_scans_nest_and_index_by_their_carry(device):
    def power(x):
        def outer(carry, _):
            row, total = carry
            total, _ = t.scan(lambda c, y: (c * y, None), total, x[row])
            return (row + 1, total), None

        return t.scan(outer, (0, np.float64(1)), length=2)[0][1]

    x = np.array([[1.0, 2, 3], [4, 5, 6]])
    value, gradient = t.value_and_grad(power)(x)
    assert_allclose(gradient, 720 / x)
    assert value.item() == 720


def test_the_branch_not_taken_has_no_effect(device):
    table, count = t.asarray([10.0, 20.0]), t.Variable(0)

    def f(x, index):
        def risky():
            count.assign(count.value + 1)
            return t.sqrt(x) * table[index]

        return t.cond(x > 0, risky, lambda: -x)

    compiled = t.jit(t.value_and_grad(f))
    assert [y.item() for y in compiled(np.float32(-4), np.int32(99))] == [4, -1]
    assert count.value.item() == 0
    assert [y.item() for y in compiled(np.float32(4), np.int32(1))] == [40, 5]
    assert count.value.item() == 1


def test_cond_inside_scan(device):
    def collatz(n, _):
        n = t.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1)
        return n, n

    assert t.scan(collatz, 6, length=8)[1].tolist() == [3, 10, 5, 16, 8, 4, 2, 1]
