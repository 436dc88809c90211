"""Columns and frames in arithmetic with traced arrays."""

import operator

import numpy as np
import pandas as pd
import pytest

import tindra as td

FRAME = pd.DataFrame({"a": [1.0, 2, 4], "b": [3, 5, 7]})
X = np.array([0.5, 2, 3], np.float32)


@pytest.mark.parametrize("f", [operator.sub, operator.mul, operator.truediv, operator.lt])
@pytest.mark.parametrize("data", [FRAME.a, FRAME.b, FRAME.T], ids=["floats", "integers", "frame"])
def test_either_side(f, data):
    left, right = td.jit(lambda x: (f(x, data), f(data, x)))(td.asarray(X))
    np.testing.assert_allclose(left, f(X, data.to_numpy()), rtol=1e-6)
    np.testing.assert_allclose(right, f(data.to_numpy(), X), rtol=1e-6)
    assert left.dtype != td.float64


def test_products():
    for f in (lambda x: x @ FRAME), (lambda x: td.asarray(FRAME.T) @ x):
        np.testing.assert_allclose(td.jit(f)(td.asarray(X)), X @ FRAME.to_numpy())


# pandas' own `@` defers to nothing.
@pytest.mark.parametrize("f", [np.exp, lambda x: X[x], lambda x: X[x[0]], lambda x: FRAME.T @ x])
def test_reading_a_traced_array_says_what_to_do(f):
    with pytest.raises(TypeError, match=r"Tindra's function.*tindra\.asarray"):
        td.jit(f)(td.arange(3))
