"""`keras.random` against the moments of each distribution, in compiled functions."""

import keras
import numpy as np
import pytest
from keras import ops, random

import tindra

pytestmark = pytest.mark.usefixtures("device")

SHAPE = (20_000, 2)
A = np.array([0.5, 6.0])

# A draw, its mean and its variance.
FAMILIES = {
    "normal": (lambda **k: random.normal(SHAPE, A, 2.0, **k), A, 4),
    "truncated_normal": (lambda **k: random.truncated_normal(SHAPE, 0, A, **k), 0, 0.7737 * A**2),
    "uniform": (lambda **k: random.uniform(SHAPE, 0, A, **k), A / 2, A**2 / 12),
    "gamma": (lambda **k: random.gamma(SHAPE, A, **k), A, A),
    "beta": (
        lambda **k: random.beta(SHAPE, A, 2, **k),
        A / (A + 2),
        2 * A / (A + 2) ** 2 / (A + 3),
    ),
    "binomial": (lambda **k: random.binomial(SHAPE, 20 * A, 0.25, **k), 5 * A, 3.75 * A),
}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", FAMILIES)
def test_moments(name, dtype):
    draw, mean, variance = FAMILIES[name]
    seeds = random.SeedGenerator(1)
    step = tindra.jit(lambda: draw(dtype=dtype, seed=seeds))
    first, second = step(), step()
    assert (first.shape, first.dtype) == (SHAPE, dtype)
    values = np.asarray(ops.cast(first, "float32"), "float64")
    assert np.all(abs(values.mean(axis=0) - mean) < 0.04 * np.sqrt(variance))
    np.testing.assert_allclose(values.var(axis=0), variance, 0.08)
    assert float(ops.mean(first == second)) < 0.5


def test_gamma_draws_have_a_gradient():
    slope = ops.grad(lambda alpha: ops.mean(random.gamma(SHAPE, alpha, seed=0)))(ops.array(2.5))
    assert float(slope) == pytest.approx(1, abs=0.02)


def test_shuffle_gives_every_order_equally_often():
    lines = np.tile(np.arange(3, dtype="int32"), (6000, 1))
    shuffled = tindra.jit(lambda x: random.shuffle(x, axis=1, seed=0))(lines)
    orders, counts = np.unique(np.asarray(shuffled), axis=0, return_counts=True)
    assert np.sort(orders).tolist() == [[0, 1, 2]] * 6
    assert np.all(abs(counts - 1000) < 120)


def test_degenerate_parameters_give_what_jax_gives():
    assert random.randint((2,), 3, 3).tolist() == [3, 3]
    assert random.binomial((2,), 3.5, 1.0).tolist() == [3, 3]
    assert random.dropout(ops.array([1, 2]), 0.0).dtype == "int32"


def test_bad_parameters():
    with pytest.raises(ValueError, match="gamma: received dtype=int32"):
        random.gamma((2,), 1.0, dtype="int32")
    draws = tindra.jit(lambda p: random.binomial((2,), 5, p, seed=0))(np.float32([1, 1.5]))
    np.testing.assert_equal(keras.ops.convert_to_numpy(draws), [5, np.nan])
