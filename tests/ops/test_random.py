"""What random numbers promise beyond the table's element-by-element checks."""

import math

import numpy as np
import pytest

import references as ref
import tindra as t
from tindra import random

COUNT = 100_000


def test_the_generator_is_philox(device):
    # The published first words for a key and a counter of zeros.
    expected = 0xE169C58D_6627E8D5
    assert ref.philox(0, (1,))[0] == expected
    assert random.uniform(0, dtype="float64").item() == (expected >> 11) / 2**53


def test_uniforms_have_the_same_bits_on_every_device(device):
    low, high = np.float32(-0.0537), np.float32(0.3)
    expected = low + ref.unit(7, (COUNT,), "float32").astype("float32") * (high - low)
    np.testing.assert_array_equal(random.uniform(7, COUNT, minval=low, maxval=high), expected)


def test_uniforms_stay_below_the_upper_bound(device):
    assert t.max(random.uniform(0, 1000, minval=2**23, maxval=2**23 + 2)).item() == 2**23 + 1


def normal_cdf(x):
    return ref.erfc(-x / math.sqrt(2)) / 2


@pytest.mark.parametrize(
    ("draw", "cdf"),
    [
        (random.uniform, lambda x: x),
        (random.normal, normal_cdf),
        (random.truncated_normal, lambda x: (normal_cdf(x) - normal_cdf(-2)) / math.erf(2**0.5)),
    ],
)
def test_distributions_and_independence_of_keys(device, draw, cdf):
    keys = [random.key(3), random.key(4), *random.split(3)]
    samples = np.array([draw(key, COUNT) for key in keys], float)
    distance = np.abs(cdf(np.sort(samples[0])) - np.arange(COUNT) / COUNT).max()
    assert distance < 1.95 / math.sqrt(COUNT)  # Kolmogorov and Smirnov's bound at 0.1%.
    assert np.abs(np.corrcoef(samples) - np.eye(4)).max() < 4 / math.sqrt(COUNT)


def test_categorical_follows_softmax(device):
    chances = np.array([[0.1, 0.5], [0.9, 0.2], [0.0, 0.3]], "float32")
    draws = np.asarray(random.categorical(1, t.log(chances), (COUNT, 2), axis=0))
    np.testing.assert_allclose(ref.one_hot(draws, 3).mean(0).T, chances, atol=0.006)
    assert not (draws[:, 0] == 2).any()


def test_a_new_seed_needs_no_new_program(device):
    t.evaluate(random.normal(1, (5, 5)))
    before = device.statistics().programs_compiled
    t.evaluate(random.normal(2, (5, 5)))
    assert device.statistics().programs_compiled == before
