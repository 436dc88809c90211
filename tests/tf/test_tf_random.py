"""Draws cannot equal TensorFlow's, so they are compared with their distributions' moments."""

import numpy as np
import pytest

import tindra.tf as tf

N, SEED = 20_000, [1, 2]
LOGITS = np.log([[0.2, 0.8]])

# A function's name and arguments, and the type, mean and variance of its draws.
DRAWS = [
    ("normal", {"mean": 2, "stddev": 3}, "float32", 2, 9),
    ("truncated_normal", {"stddev": 2.0}, "float32", 0, 4 * 0.7737),
    ("uniform", {"minval": -1, "maxval": 3}, "float32", 1, 16 / 12),
    ("uniform", {"maxval": 4, "dtype": tf.int64}, "int64", 1.5, 1.25),
    ("gamma", {"alpha": 3.0, "beta": 2.0}, "float32", 1.5, 0.75),
    ("poisson", {"lam": 4.0}, "float32", 4, 4),
]


def assert_moments(x, mean, variance):
    x = np.asarray(x, float)
    assert x.mean() == pytest.approx(mean, abs=5 * (variance / x.size) ** 0.5)
    assert x.var() == pytest.approx(variance, rel=0.1)


@pytest.fixture(autouse=True)
def seeded():
    tf.random.set_seed(0)


@pytest.mark.parametrize(("name", "options", "dtype", "mean", "variance"), DRAWS)
def test_moments(name, options, dtype, mean, variance):
    def draw():
        return getattr(tf.random, name)([N], **options)

    found = [
        draw(),
        tf.function(draw)(),
        getattr(tf.random, f"stateless_{name}")([N], SEED, **options),
    ]
    if hasattr(tf.random.Generator, name):
        found.append(getattr(tf.random.get_global_generator(), name)([N], **options))
    for x in found:
        assert (x.shape, x.dtype) == ((N,), dtype)
        assert_moments(x, mean, variance)


def test_choices():
    assert_moments(tf.random.categorical(LOGITS, N), 0.8, 0.16)
    assert_moments(tf.random.stateless_categorical(LOGITS, N, SEED), 0.8, 0.16)
    assert_moments(tf.nn.dropout(tf.ones(N), 0.2), 1, 0.25)
    order = tf.random.shuffle(tf.range(50)).numpy().tolist()
    assert order != sorted(order) == list(range(50))
    drawn = tf.random.log_uniform_candidate_sampler([[0]], 1, N, False, 7).sampled_candidates
    np.testing.assert_allclose(
        np.bincount(drawn) / N, np.diff(np.log(range(1, 9))) / np.log(8), 0.1
    )
    assert sorted(tf.random.uniform_candidate_sampler([[0]], 1, 5, True, 5)[0]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("wrap", [tf.function, lambda f: f], ids=["compiled", "eager"])
@pytest.mark.parametrize("seed", [None, 5])
def test_a_seed_starts_the_same_sequence_again(wrap, seed):
    draw = wrap(lambda: tf.random.normal([], seed=seed))
    first = [float(draw()) for _ in range(3)]
    tf.random.set_seed(0)
    assert [float(draw()) for _ in range(3)] == first
    assert len(set(first)) == 3


def test_derived_seeds_differ():
    seeds = [*tf.random.split(SEED, 2), *[tf.random.fold_in(SEED, i) for i in range(2)]]
    seeds += list(tf.transpose(tf.random.Generator.from_seed(1).make_seeds(2)))
    assert len({float(tf.random.stateless_normal([], seed)) for seed in seeds}) == 6


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("brightness", [0.2]),
        ("contrast", [0.5, 1.5]),
        ("crop", [[3, 3, 3]]),
        ("flip_left_right", []),
        ("flip_up_down", []),
        ("hue", [0.2]),
        ("jpeg_quality", [10, 90]),
        ("saturation", [0.5, 1.5]),
    ],
)
def test_an_augmentation_varies_unless_its_seed_is_fixed(kind, arguments):
    image = tf.random.uniform([8, 8, 3])

    def results(prefix, *seed):
        f = getattr(tf.image, f"{prefix}random_{kind}")
        return {f(image, *arguments, *seed).numpy().tobytes() for _ in range(20)}

    assert len(results("")) > 1
    assert len(results("stateless_", SEED)) == 1


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "compiled"])
def test_each_row_of_a_vectorized_map_has_its_own_draw(wrap):
    draw = wrap(lambda: tf.vectorized_map(lambda x: x + tf.random.normal(()), tf.zeros(4)))
    assert len({*draw().tolist(), *draw().tolist()}) == 8
