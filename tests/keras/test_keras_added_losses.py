"""A loss counts once for each time that its branch or turn runs, and so does its gradient."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import assert_same

import tindra

pytestmark = pytest.mark.usefixtures("device")


class Penalising(layers.Layer):
    """`flow(x, add)` calls `add(c)` to add the loss c * w**2, where w is 3."""

    def __init__(self, flow):
        super().__init__()
        self.flow, self.w = flow, self.add_weight((), keras.initializers.Constant(3))

    def call(self, x):
        def add(factor):
            self.add_loss(ops.cast(factor, "float32") * self.w**2)
            return factor

        self.flow(ops.cast(x[0, 0], "int32"), add)
        return x


def counting(bound):
    return lambda n, add: ops.while_loop(lambda i: i < n, lambda i: add(i) + 1, 1, bound)


# Each with the sum of its factors for n = 3 and for n = 0.
FLOWS = {
    "first": (lambda n, add: ops.cond(n > 0, lambda: add(n), lambda: n), 3, 0),
    "second": (lambda n, add: ops.cond(n > 0, lambda: n, lambda: add(n + 5)), 0, 5),
    "undefined": (lambda n, add: ops.cond(n > 0, lambda: add(6 / n), lambda: 0.0), 2, 0),
    "switch": (lambda n, add: ops.switch(n, [lambda k=k: add(k + 1) for k in range(4)]), 4, 1),
    "scan": (lambda n, add: ops.scan(lambda c, x: (add(c), x), n, ops.zeros(2)), 6, 0),
    "map": (lambda n, add: ops.vectorized_map(add, ops.arange(3) + n), 12, 3),
    "while": (counting(5), 3, 0),
    "nested": (
        lambda n, add: ops.fori_loop(
            0, 5, lambda i, c: ops.cond(i >= n, lambda: c, lambda: add(i)), 0
        ),
        3,
        0,
    ),
}


def penalised(flow, **options):
    model = keras.Sequential([keras.Input((1,)), Penalising(flow)])
    model.compile(keras.optimizers.SGD(1.0), "mse", **options)
    return model


@pytest.mark.parametrize("eagerly", [False, True])
@pytest.mark.parametrize("name", FLOWS)
@pytest.mark.filterwarnings("ignore:No gradient reaches")
def test_only_what_runs_is_charged(name, eagerly):
    flow, *factors = FLOWS[name]
    model = penalised(flow, run_eagerly=eagerly)
    for n, factor in zip((3, 0), factors, strict=True):
        model.set_weights([np.float32(3)])
        x = np.full((1, 1), n, "float32")
        assert_same(
            [model.train_on_batch(x, x), *model.get_weights()], [9 * factor, 3 - 6 * factor]
        )


def test_a_loop_with_no_bound_is_charged_for_each_turn():
    x = np.full((1, 1), 5, "float32")
    assert penalised(counting(None)).test_on_batch(x, x) == 9 * (1 + 2 + 3 + 4)


def test_a_stateless_call_returns_only_the_losses_of_the_branch_taken():
    layer = Penalising(FLOWS["second"][0])
    layer.build((1, 1))
    losses = tindra.jit(lambda x: layer.stateless_call([2.0], [], x, return_losses=True)[2])
    assert [float(sum(losses(ops.full((1, 1), n)))) for n in (3, 0)] == [0, 20]


def test_a_cell_is_charged_for_the_activity_of_each_step():
    cell = layers.SimpleRNNCell(2, activity_regularizer=keras.regularizers.L1(1.0))
    layer, x = layers.RNN(cell, return_sequences=True), np.ones((1, 4, 3), "float32")
    outputs = np.asarray(layer(x))
    # The cell returns its output twice, once as its state.
    assert float(sum(layer.losses)) == pytest.approx(2 * np.abs(outputs).sum())
