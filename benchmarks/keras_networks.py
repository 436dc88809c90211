"""The convolutional networks and the Transformer, in Keras."""

from typing import Any

import keras
from keras import layers

from workloads import Images, Transformer


def _convnet(workload: Images) -> Any:
    return keras.Sequential(
        [
            keras.Input(workload.shape),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(workload.classes, activation="softmax"),
        ]
    )


def _transformer(workload: Transformer) -> Any:
    width = workload.width
    ids = keras.Input((workload.length,), dtype="int32")
    positions = layers.Lambda(lambda x: keras.ops.arange(x.shape[1])[None])(ids)
    x = layers.Embedding(workload.vocabulary, width)(ids)
    x = x + layers.Embedding(workload.length, width)(positions)
    for _ in range(workload.layers):
        attended = layers.MultiHeadAttention(workload.heads, width // workload.heads)(x, x)
        x = layers.LayerNormalization()(x + layers.Dropout(0.1)(attended))
        mixed = layers.Dense(width)(layers.Dense(4 * width, activation="gelu")(x))
        x = layers.LayerNormalization()(x + layers.Dropout(0.1)(mixed))
    pooled = layers.GlobalAveragePooling1D()(x)
    return keras.Model(ids, layers.Dense(workload.classes, activation="softmax")(pooled))


def classifier(workload: Images | Transformer) -> Any:
    keras.config.set_dtype_policy(workload.policy)
    if isinstance(workload, Transformer):
        model = _transformer(workload)
    elif workload.network == "convnet":
        model = _convnet(workload)
    else:
        model = keras.applications.ResNet50(weights=None, classes=workload.classes)
    keras.config.set_dtype_policy("float32")
    optimizer = keras.optimizers.Adam(1e-4)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model
