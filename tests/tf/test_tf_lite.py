"""`tf.lite`: a converted model in LiteRT's interpreter."""

import numpy as np
import pytest

import tindra.tf as tf
from tindra.export import ExportError


@pytest.fixture
def model():
    layers = tf.keras.layers
    return tf.keras.Sequential([tf.keras.Input((5, 3), name="x"), layers.LSTM(4, name="y")])


def test_a_converted_model_gives_the_same_at_every_run(model):
    content = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    run = tf.lite.Interpreter(model_content=content).get_signature_runner()
    for batch in 2, 2, 3:
        x = np.random.default_rng(0).normal(size=(batch, 5, 3)).astype("float32")
        np.testing.assert_allclose(run(x=x)["y"], model(x), atol=1e-5)


APART, PLAIN = r" 600, 3\) apart", "into a plain number"


@pytest.mark.parametrize(
    ("is_special", "fault"),
    [
        (lambda x: x.shape[1] == 600, APART),
        (lambda x: x.shape[1:] == [600, 3], APART),
        (lambda x: tf.TensorShape(x.shape).as_list()[1] + 1 == 601, APART),
        (lambda x: tf.shape(x)[1] == 600, APART),
        (lambda x: tf.reduce_prod(tf.shape(x)[1:]) + 1 == 1801, APART),
        (lambda x: tf.equal(tf.shape(x)[1] // 2 * 2 - 1, 599), APART),
        (lambda x: int(tf.shape(x)[1]) + 1 == 601, PLAIN),
        (lambda x: tf.shape(x).numpy()[1] + 1 == 601, PLAIN),
        (lambda x: tf.keras.KerasTensor(x.shape).shape[1] == 600, PLAIN),
        (lambda x: tf.keras.layers.MaxPool1D().compute_output_shape(x.shape)[1] == 300, PLAIN),
        (lambda x: tf.get_static_value(tf.shape(x))[1] + 1 == 601, PLAIN),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["plain", "function"])
def test_a_branch_on_an_open_size_is_refused(is_special, fault, wrap):
    def scale(x):
        if is_special(x):
            return 2 * x
        return 3 * x

    wrapped = wrap(scale)
    layer = tf.keras.layers.Lambda(lambda x: wrapped(x) + 1, (None, 3), name="culprit")
    model = tf.keras.Sequential([tf.keras.Input((None, 3)), layer, tf.keras.layers.Dense(2)])
    with pytest.raises(ExportError, match=f"'culprit'.*{fault}"):
        tf.lite.TFLiteConverter.from_keras_model(model).convert()


def test_a_shape_serves_for_extents_and_for_arithmetic():
    def flattened(x):
        batch, length, _ = tf.unstack(tf.shape(x))
        return tf.reshape(x, (batch, length * 3)) * tf.cast(2 * length, x.dtype) + tf.reduce_max(x)

    layer = tf.keras.layers.Lambda(flattened, (None,), name="y")
    model = tf.keras.Sequential([tf.keras.Input((None, 3), name="x"), layer])
    content = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    x = np.arange(120, dtype="float32").reshape(2, 20, 3)
    y = tf.lite.Interpreter(model_content=content).get_signature_runner()(x=x)["y"]
    np.testing.assert_array_equal(y, x.reshape(2, 60) * 40 + 119)


def test_quantisation_is_refused(model):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    with pytest.raises(NotImplementedError, match="optimizations"):
        converter.convert()
