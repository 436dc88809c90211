"""Loops, maps, custom gradients and rematerialisation, above all in compiled steps."""

import itertools
import re

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import assert_same, state_of, table

import keras_tindra
import tindra

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.opencl
def test_a_compiled_while_loop_needs_no_bound_or_takes_a_traced_one():
    turns = keras.Variable(0, dtype="int32")

    def halve(x, count):
        turns.assign_add(1)
        return x / 2, count + 1

    @tindra.jit
    def halvings(x, bound=None):
        return ops.while_loop(lambda x, _: x > 1, halve, [x, 0], bound)[1]

    big = np.float32(1000)
    assert [int(halvings(big)), int(halvings(big, np.int32(3))), int(halvings(big / big))] == [
        10,
        3,
        0,
    ]
    assert int(turns) == 13


def test_a_loop_over_constants_is_not_unrolled():
    calls = []

    def body(i, x):
        calls.append(i)
        return i + 1, x + 1

    count = tindra.jit(lambda x: ops.while_loop(lambda i, _: i < 50, body, (0, x))[1])
    assert (float(count(np.float32(0))), len(calls)) == (50, 1)


def test_fori_loop_takes_traced_bounds():
    total = tindra.jit(lambda low, high: ops.fori_loop(low, high, lambda i, s: s + i * i, 0))
    assert [int(total(np.int32(2), np.int32(n))) for n in (5, 2, -1)] == [29, 0, 0]


def test_a_python_number_in_a_carry_takes_the_type_of_the_body():
    halves = ops.full((3,), 0.5)
    assert float(ops.scan(lambda total, x: (total + x, None), 0, halves)[0]) == 1.5
    grow = tindra.jit(lambda step: ops.while_loop(lambda x: x < 2, lambda x: x + step, 0))
    assert float(grow(np.float32(0.75))) == 2.25
    with pytest.raises(TypeError, match="scan: the carry"):
        ops.scan(lambda total, x: (total + x, None), ops.array(0), halves)


@pytest.mark.parametrize("length", [1, 2, 3, 11])
@pytest.mark.parametrize("reverse", [False, True])
def test_associative_scan_keeps_the_order_and_has_gradients(length, reverse):
    matrices = np.random.default_rng(0).normal(size=(2, length, 2, 2))
    order = range(length)[:: -1 if reverse else 1]

    def in_turn(xs):
        products = {order[0]: xs[:, order[0]]}
        for before, i in itertools.pairwise(order):
            products[i] = products[before] @ xs[:, i]
        return ops.stack([products[i] for i in range(length)], axis=1)

    def with_gradient(f):
        return tindra.jit(lambda xs: tindra.vjp(f, [xs], xs))(matrices)

    at_once = with_gradient(lambda xs: ops.associative_scan(ops.matmul, xs, reverse, axis=1))
    assert_same(at_once, with_gradient(in_turn), 1e-10)


def test_vectorized_map_batches_and_advances_a_seed_once():
    seeds, kernel = keras.random.SeedGenerator(3), keras.Variable(np.eye(2, dtype="float32"))

    @tindra.jit
    def noisy(xs):
        return ops.vectorized_map(lambda x: x @ kernel + keras.random.normal((2,), seed=seeds), xs)

    xs = np.arange(8, dtype="float32").reshape(4, 2)
    first, second = (np.asarray(noisy(xs)) - xs for _ in range(2))
    assert len(np.unique(first.round(4))) == first.size
    assert seeds.state.numpy().tolist() == [3, 2]
    assert not np.allclose(first, second)
    assert "|" not in noisy.explain(xs)


RULES = {
    "jax": lambda x, w: lambda upstream: (upstream[0] * 10, upstream[1] * x, None),
    "tensorflow": lambda x, w: lambda first, second: (first * 10, second * x, None),
    "torch": lambda x, w: lambda *args, upstream: (upstream[0] * 10, upstream[1] * args[0], None),
}


@pytest.mark.parametrize("style", RULES)
def test_custom_gradient_reaches_variables(style):
    given, captured = keras.Variable(2.0), keras.Variable(3.0)

    @ops.custom_gradient
    def pair(x, w, power):
        return (ops.round(x) * captured, w**power), RULES[style](x, w)

    @tindra.jit
    def gradients(x):
        by_variables = keras_tindra.variable_grad(lambda: sum(pair(x, given, 2)), [given, captured])
        return by_variables, ops.grad(lambda x: sum(pair(x, given, 2)))(x)

    assert_same(gradients(np.float32(4.25)), ((16, [4.25, 4]), 10))


def test_custom_gradient_names_a_rule_that_returns_too_little():
    add = ops.custom_gradient(lambda a, b: (a + b, lambda upstream: upstream))
    with pytest.raises(
        ValueError, match=r"custom_gradient: .* 1 values, expected one for each of 2"
    ):
        add(ops.ones(2), ops.ones(2))


class Block(layers.Layer):
    """Weights, moving statistics, a seed and a loss of its own, inside one call."""

    def __init__(self):
        super().__init__()
        wide = layers.Dense(64, "tanh", activity_regularizer="l2")
        self.steps = [wide, layers.BatchNormalization(), layers.Dropout(0.3), layers.Dense(6)]

    def call(self, x, training=False):
        for step in self.steps:
            x = step(x)
        return x

    def build(self, shape):
        self.call(keras.KerasTensor(shape))


def blocks(count, **scope):
    keras.utils.set_random_seed(0)
    with keras.RematScope(**scope):
        model = keras.Sequential([keras.Input((6,)), *(Block() for _ in range(count))])
    model.compile("sgd", "mse")
    return model


@pytest.mark.parametrize("mode", ["full", "activations", "larger_than"])
def test_a_rematerialised_model_trains_as_a_plain_one_does(mode):
    def train(model):
        x = table(16)[0]
        return model.fit(x, x, batch_size=8, epochs=2, verbose=0).history, state_of(model)

    assert_same(
        train(blocks(2, mode=mode, output_size_threshold=8)), train(blocks(2, mode=None)), 1e-5
    )


def test_remat_saves_memory_in_a_model():
    def megabytes(mode):
        model = blocks(8, mode=mode)

        def step(x):
            def loss():
                return ops.sum(model(x, training=True) ** 2)

            return keras_tindra.variable_grad(loss, model.trainable_weights)

        report = tindra.explain(step, np.zeros((4096, 6), "float32"))
        return float(re.search(r"temporaries +([\d.]+) MiB", report)[1])

    assert megabytes("full") < megabytes(None) / 2


def test_remat_passes_masks_on():
    ids = np.array([[3, 0]])
    masked = keras.remat(lambda x: layers.Masking()(x * 2))(ops.cast(ids[..., None], "float32"))
    assert keras.src.backend.common.get_keras_mask(masked).tolist() == [[True, False]]
