"""One instance of a function of a batch, with the work for the other instances left out."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as td
from tindra import _core

pytestmark = pytest.mark.usefixtures("on_cpu")
FREE = "broadcast", "copy", "reshape", "slice", "transpose"
COUNT, SIZE = 37, 4
RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(COUNT, SIZE)), RNG.normal(size=(SIZE, SIZE))
# Six places for each instance, in no order.
PLACES = RNG.permutation(
    np.stack([np.arange(6 * COUNT) // 6, RNG.integers(SIZE, size=6 * COUNT)], 1)
)


def matrices(x):
    return x[:, :, None] * x[:, None, :] + td.asarray(np.diag([1.0, 2, 3, 4]))


FUNCTIONS = {
    "views": lambda x: td.concat([td.flip(x.T**3, axis=0), x.T[::2] * X[:, 0]]).T,
    "a reshape across instances": lambda x: td.sin(x.T.reshape(2, -1)).reshape(SIZE, COUNT).T,
    "gather and scatter": lambda x: td.scatter_nd(PLACES, td.gather_nd(x, PLACES) ** 2, x.shape),
    "bincount": lambda x: td.bincount(PLACES[:, 0], td.exp(td.gather_nd(x, PLACES))),
    "an update": lambda x: td.scatter(td.sin(x).reshape(-1), np.arange(COUNT) * SIZE, x[:, 1] ** 2),
    "products": lambda x: (matrices(td.tanh(x @ W)) @ x[..., None]) ** 2,
    "running totals": lambda x: td.nn.softmax(td.cumulative_sum(x, axis=1)) * x,
    "cholesky": lambda x: td.linalg.solve_triangular(td.linalg.cholesky(matrices(x)), x[..., None]),
    "several results": lambda x: (
        td.linalg.eigvalsh(matrices(x)).sum(1) * td.linalg.slogdet(matrices(x))[1]
    ),
}
# These have instances that depend on each other, or steps that cannot be cut.
WHOLE = {
    "a mean of all": lambda x: (x - x.mean(0)) ** 2,
    "a loop": lambda x: td.scan(lambda c, row: (c * row, c), x[:, 0], x.T)[1].T,
    "traced indices": lambda x: td.segment_sum(td.sort(x)[:, 0], td.argsort(x[:, 1]), COUNT),
}


@pytest.mark.parametrize("name", FUNCTIONS | WHOLE)
def test_values_and_gradients_are_those_of_the_whole(name):
    def whole(x):
        return (FUNCTIONS | WHOLE)[name](x).reshape(COUNT, -1).sum(1)[5]

    def cut(x):
        return _core.pruned(lambda own: whole(own[0].reshape(x.shape)), [x.reshape(-1)])

    for found, expected in zip(
        td.jit(td.value_and_grad(cut))(X), td.value_and_grad(whole)(X), strict=True
    ):
        assert_allclose(found, expected, atol=1e-12)
    if name in FUNCTIONS:
        steps = [step for step in td.trace(cut, X).graph.operations if step.name not in FREE]
        assert max(math.prod(y.shape) for step in steps for y in step.outputs) < COUNT
