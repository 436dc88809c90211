"""The outputs and gradients of whole networks in training, from weights that NumPy draws.

whole_networks.py NAME DTYPE FILE writes them, on the backend that KERAS_BACKEND names.
"""

import sys

import keras
import numpy as np
from keras import layers, ops


def transformer():
    ids = keras.Input((24,), dtype="int32")
    x = layers.Embedding(50, 32, mask_zero=True)(ids)
    for is_causal in (False, True):
        attended = layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=is_causal)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
        mixed = layers.Dense(32)(layers.Dense(64, activation="gelu")(x))
        x = layers.LayerNormalization()(layers.Add()([x, mixed]))
    model = keras.Model(ids, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))
    return model, np.random.default_rng(0).integers(0, 50, (4, 24), np.int32)


def application(name):
    make = getattr(keras.applications, name)
    model = make(weights=None, input_shape=(96, 96, 3), classes=10, classifier_activation=None)
    images = np.random.default_rng(0).uniform(0, 255, (8, 96, 96, 3))
    return model, images.astype(np.float32).astype(keras.config.floatx())


def draw(weight, random):
    values = random.normal(size=weight.shape)
    if len(weight.shape) > 1:
        values /= np.sqrt(np.prod(weight.shape[:-1]))
    else:
        values = 0.1 * values + (weight.name == "gamma")
    return values.astype(np.float32).astype(weight.dtype)


def compute(name):
    model, x = transformer() if name == "transformer" else application(name)
    for layer in model.layers:
        if isinstance(layer, layers.Dropout):
            layer.rate = 0.0
    random = np.random.default_rng(1)
    weights = [ops.array(draw(weight, random)) for weight in model.trainable_variables]
    fixed = [variable.value for variable in model.non_trainable_variables]

    def outputs(weights, x):
        return model.stateless_call(weights, fixed, x, training=True)[0]

    def both(weights, x):
        return outputs(weights, x), ops.grad(lambda w: ops.sum(ops.sin(outputs(w, x))))(weights)

    engine = __import__(keras.backend.backend())
    return keras.tree.flatten(engine.jit(both)(weights, ops.array(x)))


if __name__ == "__main__":
    keras.config.set_floatx(sys.argv[2])
    keras.config.set_dtype_policy(sys.argv[2])
    np.savez(sys.argv[3], *map(np.asarray, compute(sys.argv[1])))
