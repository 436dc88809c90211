"""Forward-mode derivatives, and functions with derivatives of their own."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t
from random_graphs import Graph, batches, check, few_seeds

X = np.array([0.3, -1.2, 2.0])


@batches
def test_jvp_of_random_graphs(device, batch):
    for seed in few_seeds(device, batch)[::2]:
        graph = Graph(seed, length=10, most=3000)
        tangents = [graph.rng.normal(size=x.shape) for x in graph.inputs]
        up, down = (
            graph.run(np, [x + step * d for x, d in zip(graph.inputs, tangents, strict=True)])
            for step in [1e-7, -1e-7]
        )
        _, changes = t.jvp(functools.partial(graph.run, t), [graph.inputs], [tangents])
        t.evaluate(*changes)
        check(changes, [(a - b) / 2e-7 for a, b in zip(up, down, strict=True)], seed, 1e-4)


def test_jvp_goes_through_scan_and_cond(on_cpu):
    def step(xp, total, x):
        if xp is np:
            return np.sin(total) * (np.sqrt(x) if x > 0 else x)
        return t.sin(total) * t.cond(x > 0, t.sqrt, t.positive, x)

    def f(tree):
        last, _ = t.scan(lambda total, x: (step(t, total, x), None), tree["start"], tree["xs"])
        return {"last": last, "count": t.asarray(3)}

    def exact(shift):
        return functools.reduce(functools.partial(step, np), X + shift * X[::-1], 1 + shift)

    primals, tangents = {"start": np.float64(1), "xs": X}, {"xs": X[::-1], "start": 1.0}
    values, changes = t.jvp(f, [primals], [tangents])
    assert values["last"].item() == pytest.approx(exact(0))
    assert changes["last"].item() == pytest.approx((exact(1e-6) - exact(-1e-6)) / 2e-6)
    assert changes["count"].item() == 0


def test_jvp_nests_with_grad_and_itself(on_cpu):
    def slope(x):
        return t.jvp(lambda x: x**4, [x], [t.ones_like(x)])[1]

    results = [
        t.jvp(t.grad(lambda x: t.sum(x**4)), [X], [np.ones(3)])[1],
        t.grad(lambda x: t.sum(slope(x)))(X),
        t.jvp(slope, [X], [np.ones(3)])[1],
    ]
    assert_allclose(t.stack(results), [12 * X**2] * 3)
    with pytest.raises(ValueError, match=r"jvp: .* has float64\(2,\) at position 0, expected"):
        t.jvp(t.sin, [X], [X[:2]])


# Its rule is that of a * exp(2 x), so that a derivative which bypasses the rule shows.
@t.custom_vjp
def growth(x, a):
    return a * t.exp(x)


def growth_forward(x, a):
    y = growth(x, a)
    return y, (y, a)


growth.defvjp(growth_forward, lambda saved, g: (2 * saved[0] * g, saved[0] / saved[1] * g))


def test_the_rule_holds_under_every_transform(device):
    def everything(x, a):
        def mapped(x, a):
            return t.sum(t.vmap(growth, (0, None))(x, a))

        def looped(x, a):
            return t.scan(lambda total, x: (total + growth(x, a), None), a * 0, x)[0]

        def branched(x, a):
            return t.cond(x > 0, growth, growth, x, a)

        by_x, by_a = t.vmap(t.grad(branched, (0, 1)), (0, None))(x, a)
        forward = t.jvp(lambda x: t.vmap(growth, (0, None))(x, a), [x], [t.ones_like(x)])[1]
        pairs = [t.grad(f, (0, 1))(x, a) for f in [mapped, looped]] + [(by_x, t.sum(by_a))]
        return mapped(x, a), forward, pairs

    value, forward, pairs = t.jit(everything)(X, np.float64(1.5))
    assert value.item() == pytest.approx(1.5 * np.exp(X).sum())
    assert_allclose(forward, 3 * np.exp(X))
    for by_x, by_a in pairs:
        assert_allclose(by_x, 3 * np.exp(X))
        assert by_a.item() == pytest.approx(np.exp(X).sum())


def test_numbers_stay_weak(on_cpu):
    assert t.grad(growth)(np.float64(0), 0.1).item() == 0.2


def test_a_rule_that_calls_its_function_gives_three_orders(on_cpu):
    f, results = functools.partial(growth, a=np.float64(1)), []
    for _ in range(4):
        f = t.grad(f)
        results.append(t.vmap(f)(X))
    assert_allclose(t.stack(results[:3]), np.outer([2, 4, 8], np.exp(X)))
    with pytest.raises(NotImplementedError, match=r"custom_vjp: .* more than 3 rules"):
        results[3].tolist()


def test_it_gives_a_loop_with_no_bound_a_gradient(device):
    @functools.partial(t.custom_vjp, nondiff_argnums=[0])
    def solve(f, a, tolerance=1e-13):
        return t.while_loop(lambda x: abs(f(x, a) - x) > tolerance, lambda x: f(x, a), a)

    def forward(f, a, tolerance):
        x = solve(f, a, tolerance)
        return x, (x, a)

    def backward(f, saved, g):
        by_x, by_a = t.grad(f, (0, 1))(*saved)
        return g * by_a / (1 - by_x), None

    solve.defvjp(forward, backward)
    root = functools.partial(solve, lambda x, a: (x + a / x) / 2)
    a = np.array([2.0, 9.0])
    assert_allclose(t.vmap(t.grad(t.grad(root)))(a), -0.25 * a**-1.5)


def test_trees_integers_and_captured_arrays(on_cpu):
    def loss(x, scale):
        @t.custom_vjp
        def pick(tree):
            return {"picked": tree["x"][tree["at"]] * scale, "at": tree["at"]}

        def backward(_, g):
            return ({"at": None, "x": t.full(3, g["picked"] * scale)},)

        pick.defvjp(lambda tree: (pick(tree), None), backward)
        return pick({"x": x, "at": t.asarray(2)})["picked"]

    by_x, by_scale = t.vmap(t.grad(loss, (0, 1)), (None, 0))(X, np.array([5.0, 7.0]))
    assert (by_x.tolist(), by_scale.tolist()) == ([[5] * 3, [7] * 3], [2, 2])


def test_it_keeps_its_rule_inside_a_recurrent_cell(on_cpu):
    w, xs = np.array([[0.5, -0.3], [0.2, 0.1]]), np.linspace(-1, 1, 12).reshape(3, 2, 2)
    halved = t.custom_vjp(t.positive)
    halved.defvjp(lambda x: (x, None), lambda _, g: (g / 2,))

    def loss(xs):
        return t.sum(t.scan(lambda h, x: (halved(h @ w + halved(x)), None), xs[0] * 0, xs)[0])

    rows = [np.linalg.matrix_power(w / 2, 2 - i).sum(1) / 4 for i in range(3)]
    assert_allclose(t.grad(loss)(xs), np.stack([rows, rows], 1))


def test_bad_rules_are_refused():
    f, v = t.custom_vjp(t.sin), t.Variable(X)
    with pytest.raises(TypeError, match="custom_vjp: the function has no rule"):
        f(X)
    for error, message, forward, backward in [
        (TypeError, "fwd returned no tuple, expected 2", t.sin, None),
        (TypeError, "bwd returned 2 items, expected 1", None, lambda _, g: (g, g)),
        (ValueError, r"what the rule returns has float64\(\) ", None, lambda _, g: (g[0],)),
        (TypeError, "the function assigns a Variable", None, lambda _, g: (v.assign(g),)),
    ]:
        f.defvjp(forward or (lambda x: (x, None)), backward)
        with pytest.raises(error, match=f"custom_vjp: {message}"):
            f(X)
