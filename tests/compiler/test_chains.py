"""Kernels with several reductions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def launches(f, *arrays):
    return int(f.explain(*map(t.asarray, arrays)).split(": ")[1].split()[0])


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.parametrize("shape", [(1, 7), (37, 10), (3, 5, 132), (70, 1001), (300, 16388)])
def test_a_softmax_and_its_gradient_are_one_kernel(device, shape):
    x, g = normal(*shape), normal(*shape)
    f = t.jit(lambda x, g: t.vjp(t.nn.softmax, (x,), g))
    y, (pulled,) = f(t.asarray(x), t.asarray(g))
    expected = softmax(x.astype(np.float64))
    assert_allclose(y.numpy(), expected, rtol=1e-5)
    slope = expected * (g - (g * expected).sum(-1, keepdims=True))
    assert_allclose(pulled.numpy(), slope, rtol=1e-4, atol=1e-6 * expected.max())
    assert device.name == "cpu" or launches(f, x, g) == 1


def test_a_layer_norm_is_one_kernel(device):
    x, scale = normal(33, 96) + 100, normal(96)
    f = t.jit(lambda x, s: t.nn.normalize(x, *t.nn.moments(x, axis=-1), scale=s, epsilon=1e-3))
    wide = x.astype(np.float64)
    expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-3)
    assert_allclose(f(t.asarray(x), t.asarray(scale)).numpy(), expected * scale, atol=1e-4)
    assert device.name == "cpu" or launches(f, x, scale) == 1


def test_a_cross_entropy_stores_nothing_as_large_as_its_scores(device):
    x, labels = normal(2048, 1000), RNG.integers(0, 1000, 2048, dtype=np.int32)
    f = t.jit(t.grad(lambda x, y: t.sum(t.nn.sparse_categorical_cross_entropy(x, y))))
    expected = softmax(x.astype(np.float64)) - np.eye(1000)[labels]
    assert_allclose(f(x, labels).numpy(), expected, atol=1e-6)
    temporaries = f.explain(x, labels).partition("temporaries")[2].splitlines()[0]
    assert device.name == "cpu" or "MiB" not in temporaries


@pytest.mark.parametrize(
    "use",
    [
        lambda xp, x, sums: x - sums,
        lambda xp, x, sums: x - xp.flip(sums)[:, None],
        lambda xp, x, sums: x[1:] - sums[:-1, None],
        lambda xp, x, sums: xp.sum(xp.exp(x / sums[:, None] ** 2).T, axis=1),
    ],
)
def test_a_row_that_needs_another_waits_for_it(device, use):
    x = normal(300, 300) + 1
    got = t.jit(lambda x: use(t, x, t.sum(x, axis=1)))(t.asarray(x))
    assert_allclose(got.numpy(), use(np, x, x.astype(np.float64).sum(1)), rtol=1e-5)


def test_sums_down_the_columns_share_a_pass_with_what_makes_their_terms(device):
    def sums(xp, x, g):
        y = xp.tanh(x) * g
        return y, xp.sum(y, axis=0), xp.sum(y * x, axis=0), xp.max(y, axis=0)

    x, g = normal(30001, 40), normal(30001, 40)
    f = t.jit(lambda x, g: sums(t, x, g))
    for got, expected in zip(
        f(t.asarray(x), t.asarray(g)), sums(np, x.astype(np.float64), g), strict=True
    ):
        assert_allclose(got.numpy(), expected, rtol=1e-5, atol=1e-6 * abs(expected).max())
    assert device.name == "cpu" or launches(f, x, g) == 2


def test_a_variable_is_not_overwritten_while_others_read_it(device):
    start = normal(64, 64)
    w = t.Variable(start)

    def step():
        old = w.value
        w.assign(old - t.mean(old, axis=1, keepdims=True))
        return t.sum(old * old.T, axis=0)

    assert_allclose(t.jit(step)().numpy(), (start * start.T).sum(0), atol=1e-4)
    assert_allclose(w.numpy(), start - start.mean(1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("shape", [(1500, 768), (9, 2052), (3000, 10, 36)])
def test_rows_that_stay_in_registers(device, shape):
    def f(xp, x, g):
        axes = tuple(range(1, x.ndim))
        y = x + g
        centred = y - xp.mean(y, axis=axes, keepdims=True)
        size = xp.sqrt(xp.mean(centred**2, axis=axes, keepdims=True))
        along = xp.max(centred * g, axis=axes, keepdims=True)
        return y, size, centred / size * g[:1] - along

    x, g = normal(*shape), normal(*shape)
    compiled = t.jit(lambda x, g: f(t, x, g))
    for got, expected in zip(compiled(x, g), f(np, x.astype(np.float64), g), strict=True):
        assert_allclose(got.numpy(), expected, atol=1e-5)
    assert device.name == "cpu" or launches(compiled, x, g) == 1


def test_an_activation_keeps_only_its_argument_for_its_derivative(device):
    if device.name == "cpu":
        pytest.skip("only a GPU computes it again")
    x, w = normal(1 << 16, 4), normal(4, 32)
    f = t.jit(t.grad(lambda w, x: t.sum((t.nn.gelu(x @ w, approximate=True) @ w.T) ** 2)))

    def loss(w):
        z = x @ w
        return np.sum(
            (z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3))) @ w.T) ** 2
        )

    step = 1e-6 * RNG.normal(size=w.shape)
    assert_allclose(
        np.sum(f(w, x).numpy() * step), (loss(w + step) - loss(w - step)) / 2, rtol=1e-4
    )
    # The argument, the result and a cotangent have 8 MiB each.
    size = f.explain(w, x).partition("temporaries")[2].split()[0]
    assert float(size) < 28


def test_a_sum_may_update_what_its_producer_reads(device):
    rng = np.random.default_rng(0)
    x, start = (
        rng.normal(size=(36_000, 32)).astype(np.float32),
        rng.normal(size=32).astype(np.float32),
    )
    bias = t.Variable(start)

    @t.jit
    def step(x):
        y = t.tanh(x + bias)
        bias.assign(bias - t.sum(y, axis=0) / 36_000)
        return y

    expected = np.tanh(x.astype(float) + start)
    assert_allclose(step(x), expected, atol=1e-6)
    assert_allclose(bias.numpy(), start - expected.mean(0), atol=1e-5)
    assert device.name == "cpu" or "(36000, 32): in " in step.explain(x)
