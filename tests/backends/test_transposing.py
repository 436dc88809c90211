"""Loops that read an array across its rows, which are done in blocks."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tindra as t


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64", "complex64"])
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((128, 64), (1, 0)),
        ((1031, 1039), (1, 0)),
        ((5, 1100), (1, 0)),
        ((3, 65, 3, 2, 970), (0, 4, 2, 3, 1)),
    ],
)
def test_blocks_and_what_they_leave_over(device, shape, order, dtype):
    x = np.random.default_rng(0).integers(0, 50, shape).astype(dtype)
    y = x.transpose(order).copy()

    def f(xp, x, y):
        turned = xp.permute_dims(x, order)
        places = xp.astype(xp.arange(y.shape[-1]) % 7, y.dtype)
        return turned + y + places, xp.concat([xp.flip(turned, axis=-1), y], axis=-1)

    for got, expected in zip(t.jit(lambda *a: f(t, *a))(x, y), f(np, x, y), strict=True):
        assert_array_equal(got, expected)
