"""What a program computes depends on nothing but its graph and its device."""

import numpy as np
from numpy.testing import assert_array_equal

import tindra as t


def test_the_shapes_that_came_before_change_no_bit(device):
    def f(x, w):
        return x.T @ t.tanh(x @ w), t.sum(x, axis=0)

    rng = np.random.default_rng(0)
    w, rows = (rng.normal(size=shape).astype(np.float32) for shape in [(24, 40), (6000, 24)])
    fresh = t.jit(f)(rows[:700], w)
    for first in (3, 6000):
        seasoned = t.jit(f)
        seasoned(rows[:first], w)
        for got, expected in zip(seasoned(rows[:700], w), fresh, strict=True):
            assert_array_equal(got.numpy(), expected.numpy())
