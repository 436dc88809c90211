"""The convolutional networks, the Transformers and the larger recurrent ones, in Keras."""

from typing import Any

import keras
from keras import layers

from workloads import Images, Series, Tokens, Transformer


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


def _pre_norm_blocks(x: Any, heads: int, dropout: float, is_causal: bool) -> Any:
    """Six blocks on `x`, with learnt positions before them and a norm after."""
    _, length, width = x.shape
    positions = layers.Lambda(lambda x: keras.ops.arange(x.shape[1])[None])(x)
    x = x + layers.Embedding(length, width)(positions)
    for _ in range(6):
        normed = layers.LayerNormalization()(x)
        attention = layers.MultiHeadAttention(heads, width // heads, dropout=dropout)
        x = x + attention(normed, normed, use_causal_mask=is_causal)
        hidden = layers.Dense(4 * width, activation="gelu")(layers.LayerNormalization()(x))
        x = x + layers.Dense(width)(hidden)
    return layers.LayerNormalization()(x)


def _images(workload: Images) -> Any:
    if workload.network == "convnet":
        return _convnet(workload)
    if workload.network == "resnet50":
        return keras.applications.ResNet50(weights=None, classes=workload.classes)
    if workload.network == "mobilenet":
        return keras.applications.MobileNetV2(weights=None, classes=workload.classes)
    images = keras.Input(workload.shape)
    patches = layers.Reshape((-1, 384))(layers.Conv2D(384, 16, strides=16)(images))
    pooled = layers.GlobalAveragePooling1D()(_pre_norm_blocks(patches, 6, 0.1, is_causal=False))
    return keras.Model(images, layers.Dense(workload.classes, activation="softmax")(pooled))


def _tokens(workload: Tokens) -> Any:
    ids = keras.Input((workload.length,), dtype="int32")
    if workload.network == "gpt":
        x = _pre_norm_blocks(layers.Embedding(workload.vocabulary, 768)(ids), 12, 0, is_causal=True)
    else:
        x = layers.Embedding(workload.vocabulary, 300)(ids)
        for _ in range(2):
            x = layers.Bidirectional(layers.LSTM(400, return_sequences=True))(x)
    return keras.Model(ids, layers.Dense(workload.classes)(x))


class NormCell(keras.layers.Layer):  # type: ignore[misc]
    """An LSTM cell that normalises its gates, as a user would write it."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.state_size = [units, units]
        self.output_size = units
        self.norm = layers.LayerNormalization()

    def build(self, input_shape: tuple[int, ...]) -> None:
        units = self.output_size
        self.kernel = self.add_weight((input_shape[-1], 4 * units), "glorot_uniform")
        self.recurrent_kernel = self.add_weight((units, 4 * units), "orthogonal")
        self.norm.build((None, 4 * units))

    def call(self, x: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        ops = keras.ops
        h, c = states
        z = self.norm(ops.matmul(x, self.kernel) + ops.matmul(h, self.recurrent_kernel))
        i, f, g, o = ops.split(z, 4, axis=-1)
        c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
        h = ops.sigmoid(o) * ops.tanh(c)
        return h, [h, c]


def _series(workload: Series) -> Any:
    if workload.network == "convlstm":
        layer = layers.ConvLSTM2D(workload.units, 3, padding="same", return_sequences=True)
    elif workload.network == "normcell":
        layer = layers.RNN(NormCell(workload.units))
    else:
        layer = layers.LSTM(workload.units)
    return keras.Sequential([keras.Input(workload.shape), layer, layers.Dense(1)])


def network(workload: Images | Transformer | Tokens | Series) -> Any:
    optimizer = keras.optimizers.Adam(1e-4)
    if isinstance(workload, Series):
        model = _series(workload)
        model.compile(optimizer, "mse")
    elif isinstance(workload, Tokens):
        model = _tokens(workload)
        model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    else:
        model = _images(workload) if isinstance(workload, Images) else _transformer(workload)
        model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model
