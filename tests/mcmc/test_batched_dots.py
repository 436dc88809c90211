"""One dot product for each observation, as a varying-slopes model has."""

import numpy as np
import pytest

import tindra as td


@pytest.mark.parametrize(
    ("left", "right"),
    [((5, 1, 3), (5, 3, 1)), ((3,), (5, 3, 1)), ((2, 1, 1, 3), (4, 3, 1)), ((2, 1, 0), (2, 0, 1))],
)
def test_stacks_of_rows_and_columns(left, right):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=left), rng.normal(size=right)
    found = td.matmul(a, b)
    assert found.shape == (a @ b).shape
    np.testing.assert_allclose(found, a @ b)


def test_einsum_and_its_gradient():
    a, b = np.random.default_rng(0).normal(size=(2, 5, 3))
    np.testing.assert_allclose(td.einsum("ij,ij->i", a, b), np.einsum("ij,ij->i", a, b))
    gradient = td.grad(lambda a: td.sum(td.einsum("ij,ij->i", a, b)))
    np.testing.assert_allclose(gradient(td.asarray(a)), b)
