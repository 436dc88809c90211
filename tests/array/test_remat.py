"""`remat` changes the memory that a derivative needs, and nothing else."""

import re

import numpy as np
import pytest

import tindra as td
from slow_devices import skip_if_slow

rng = np.random.default_rng(0)
X, W = rng.normal(size=(3, 4)), rng.normal(size=(4, 4))


def plain(f):
    return f


def test_memory_no_longer_grows_with_what_is_inside(device):
    def megabytes(wrap):
        def loss(weights, x):
            for up, down in weights:
                x = wrap(lambda x, up=up, down=down: td.tanh(x @ up) @ down)(x)
            return td.sum(x * x)

        weights = [(td.zeros((8, 256)), td.zeros((256, 8))) for _ in range(12)]
        report = td.explain(td.grad(loss), weights, td.zeros((1024, 8)))
        return float(re.search(r"temporaries +([\d.]+) MiB", report)[1])

    # A hidden layer takes 1 MiB.
    assert megabytes(plain) > 12
    assert megabytes(td.remat) < 6


def total(f):
    return lambda x, w: td.sum(f(x, w) ** 2)


TRANSFORMS = {
    "grad": lambda f: td.grad(total(f), (0, 1)),
    "second derivative": lambda f: td.grad(total(td.grad(total(f))), (0, 1)),
    "jvp": lambda f: lambda x, w: td.jvp(f, (x, w), (x, w)),
    "vmap": lambda f: td.vmap(td.grad(total(f), (0, 1)), (0, None)),
    "scan": lambda f: td.grad(
        total(lambda x, w: td.scan(lambda h, _: (f(h, w), h), x, length=3)[1]), (0, 1)
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_derivatives_are_unchanged(device, name):
    skip_if_slow(device, unless=name == "grad")

    def results(wrap):
        def f(x, w):
            scaled = w / 2
            inner = wrap(lambda h: {"h": td.sin(h @ scaled), "best": td.argmax(h), "same": h})
            parts = wrap(lambda h: inner(td.tanh(h @ w)))(x)
            return parts["h"] * parts["same"] + parts["best"]

        return td.jit(TRANSFORMS[name](f))(X, W)

    for found, expected in zip(results(td.remat), results(plain), strict=True):
        np.testing.assert_allclose(found, expected, 1e-10)


def test_effects_happen_once_and_the_second_pass_sees_the_same_noise(device):
    key, calls = td.Variable(td.random.key(1)), []

    @td.remat
    def drop(x):
        calls.append(x)
        key.assign(key.value + 1)
        return td.random.dropout(key.value, x * x, 0.5)

    ones = td.ones(64)
    value, (slopes,) = td.jit(lambda x: td.vjp(drop, [x], ones))(ones)
    assert (len(calls), key.value.tolist(), set(value.tolist())) == (1, [2, 1], {0, 2})
    np.testing.assert_array_equal(slopes, 2 * value)


def test_a_loop_with_no_bound_is_an_error_only_if_it_is_differentiated(device):
    @td.remat
    def scaled(x, limit):
        return x * td.while_loop(lambda n: n < limit, lambda n: 2 * n, limit / 5)

    assert float(td.grad(scaled)(td.asarray(1.0), td.asarray(5.0))) == 8
    with pytest.raises(NotImplementedError, match="while_loop"):
        td.grad(scaled, 1)(td.asarray(1.0), td.asarray(5.0))
