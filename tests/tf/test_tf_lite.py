"""`tf.lite`: a converted model in LiteRT's interpreter."""

import numpy as np
import pytest

import tindra.tf as tf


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


def test_quantisation_is_refused(model):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    with pytest.raises(NotImplementedError, match="optimizations"):
        converter.convert()
