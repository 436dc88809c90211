"""What neither Keras's tests nor the comparison with JAX check of signals, images and matrices."""

import inspect

import keras
import numpy as np
import pytest
from keras import layers, ops

import tindra
from keras_tindra.src import ops as backend

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(("length", "stride", "points"), [(32, 8, 32), (6, 2, 9), (100, 25, 128)])
def test_istft_undoes_stft_to_the_very_ends(on_cpu, length, stride, points):
    x = RANDOM.normal(size=(2, 201)).astype("float32")
    spectrum = ops.stft(x, length, stride, points)
    np.testing.assert_allclose(ops.istft(spectrum, length, stride, points, 201), x, atol=1e-5)
    assert ops.istft(spectrum, length, stride, points, 500).shape == (2, 500)


def test_istft_undoes_stft_with_no_window(on_cpu):
    x = np.sin(np.arange(64, dtype="float32"))
    spectrum = ops.stft(x, 16, 4, 16, window=None)
    np.testing.assert_allclose(ops.istft(spectrum, 16, 4, 16, window=None), x, atol=1e-5)


def test_labels_that_cannot_fit_cost_infinity_and_leave_the_other_gradients(on_cpu):
    def total(logits, labels):
        return ops.sum(ops.ctc_loss(labels, logits, [2] * len(labels), [2] * len(labels)))

    logits, labels = ops.zeros((2, 2, 3)), np.array([[1, 2], [1, 1]])
    loss, gradient = tindra.value_and_grad(total)(logits, labels)
    assert float(loss) == np.inf
    expected = [1 / 3 - np.eye(3)[[1, 2]], np.zeros((2, 3))]
    np.testing.assert_allclose(gradient, expected, atol=1e-6)


def test_eig_and_its_gradient(on_cpu):
    basis = RANDOM.normal(size=(2, 3, 3)) + 2 * np.eye(3)
    x = tindra.asarray(basis * [1, 2, -3] @ np.linalg.inv(basis))
    weights, direction = RANDOM.normal(size=(2, 2, 3, 3))

    def score(x):
        values, vectors = ops.linalg.eig(x)
        return tindra.sum(vectors * vectors * values[:, None, :] * weights[..., :1])

    values, vectors = map(np.asarray, tindra.jit(ops.linalg.eig)(x))
    np.testing.assert_allclose(np.asarray(x) @ vectors, vectors * values[:, None, :], atol=1e-12)
    slope = (score(x + 1e-6 * direction) - score(x - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(tindra.sum(tindra.grad(score)(x) * direction), slope, 1e-6)


def test_complex_results_are_refused(on_cpu):
    with pytest.raises(ValueError, match="eig: received a matrix with complex eigenvalues"):
        np.asarray(ops.linalg.eig(np.array([[0.0, -1], [1, 0]]))[0])
    with pytest.raises(NotImplementedError, match="no complex types"):
        ops.polar(np.ones(2), np.ones(2))


def test_a_traced_cholesky_gives_nan_where_an_eager_one_raises(on_cpu):
    x = -np.eye(2, dtype="float32")
    assert np.isnan(np.asarray(tindra.jit(ops.linalg.cholesky)(x))[0, 0])
    with pytest.raises(ValueError, match="not positive definite"):
        ops.linalg.cholesky(x)


def test_grey_pixels_have_finite_gradients(on_cpu):
    x = tindra.asarray([[[0.0, 0, 0], [0.5, 0.5, 0.5]]])
    gradient = tindra.grad(lambda x: tindra.sum(ops.image.rgb_to_hsv(x)))(x)
    assert np.isfinite(np.asarray(gradient)).all()


def test_elastic_displacements_have_the_spread_of_blurred_noise(on_cpu):
    """A blur divides the spread by 2 sqrt(pi) sigma, and the noise grows with sigma."""
    ramp = np.tile(np.arange(160, dtype="float32"), (160, 1))[..., None]
    warp = tindra.jit(lambda sigma: ops.image.elastic_transform(ramp, 2.0, sigma, seed=1))
    moved = np.asarray(warp(tindra.asarray(2.0))) - ramp
    np.testing.assert_allclose(moved[10:-10, 10:-10].std(), 1 / np.sqrt(np.pi), 0.1)
    np.testing.assert_array_equal(warp(tindra.asarray(0.0)), ramp)


def test_positions_in_16_bit_images_stay_exact(on_cpu):
    x = ops.cast(RANDOM.integers(0, 9, (1, 600, 1)), "bfloat16")
    moved = ops.image.affine_transform(x, ops.cast([1, 0, 1, 0, 1, 0, 0, 0], "bfloat16"))
    assert ops.all(moved[:, :-1] == x[:, 1:])


def test_a_model_with_augmentation_and_ctc_trains_in_a_compiled_step(on_cpu):
    labels = RANDOM.integers(1, 4, (32, 2))
    x = np.repeat(np.eye(4, dtype="float32")[labels], 4, axis=1)[..., None]
    model = keras.Sequential(
        [
            keras.Input((8, 4, 1)),
            layers.RandomRotation(0.005),
            layers.RandomElasticTransform(scale=0.1, value_range=(0, 1)),
            layers.Resizing(6, 4),
            layers.Reshape((6, 4)),
            layers.Dense(4),
        ]
    )
    model.compile(keras.optimizers.Adam(0.1), "ctc")
    losses = model.fit(x, labels, epochs=20, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("namespace", ["image", "linalg", "math", "nn"])
def test_parameters_have_the_names_and_defaults_of_keras(namespace):
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    ours, theirs = vars(getattr(backend, namespace)), getattr(keras.src.ops, namespace)
    # Keras passes the inputs of two by position, and gives the third only some of its parameters.
    exempt = {"multi_hot", "unfold", "layer_normalization"}
    for name in ours.keys() & vars(theirs).keys() - exempt:
        if hasattr(function := getattr(theirs, name), "_api_export_path"):
            assert parameters(ours[name]) == parameters(function), name
