"""The Keras side of test_nn_exchange.py, for a Python with Keras on any backend.

keras_side.py make FOLDER NAME...        Saves each model after a step, and its data.
keras_side.py continue FOLDER NAME...    Trains each as driver.cpp does, and opens what that saved.
"""

import json
import sys
import warnings
from pathlib import Path

import keras
import numpy as np
from keras import layers, losses, metrics, optimizers, regularizers

ROWS = 8
# A shorter last batch has JAX compile the step again, so only one model has it.
BATCH_SIZES = {"classifier": 4}
random = np.random.default_rng(0)


class Gate(layers.Layer):
    def __init__(self, offset, **kwargs):
        super().__init__(**kwargs)
        self.offset = offset
        self.supports_masking = True

    def build(self, shape):
        self.scale = self.add_weight(shape[-1:], "ones")
        self.inner = layers.Dense(shape[-1], "sigmoid")
        self.inner.build(shape)

    def call(self, x):
        self.add_loss(0.01 * keras.ops.mean(x * x))
        return x * self.inner(x) * self.scale + self.offset

    def get_config(self):
        return {**super().get_config(), "offset": self.offset}


def floats(*shape):
    return random.normal(size=(ROWS, *shape)).astype("float32")


def integers(count, *shape):
    return random.integers(0, count, (ROWS, *shape)).astype("int32")


def padded(*shape):
    x = floats(*shape)
    x[::2, -2:] = x[1, 0] = 0
    return x


def classifier():
    """Every activation, regularisers, frozen layers, normalisation and class weights."""
    names = "relu6 leaky_relu elu selu gelu log_sigmoid hard_sigmoid swish hard_silu softplus"
    names += " softsign mish exponential log_softmax"
    x = keras.Input((2, 3))
    h = layers.Flatten()(layers.BatchNormalization(axis=1, momentum=0.8)(layers.Rescaling(2, 1)(x)))
    h = layers.Dense(
        4,
        kernel_regularizer=regularizers.L1L2(0.01, 0.02),
        activity_regularizer=regularizers.L2(0.1),
    )(h)
    parts = [layers.Activation(name)(h) for name in names.split()]
    parts += [layers.ReLU(0.7, 0.1, 0.2)(h), layers.LeakyReLU()(h), layers.ELU(0.5)(h)]
    h = layers.Dense(5, trainable=False, bias_regularizer="l1")(layers.Concatenate()(parts))
    h = layers.BatchNormalization(trainable=False, scale=False)(h)
    h = layers.LayerNormalization(gamma_regularizer="l2")(Gate(0.25)(h))
    model = keras.Model(x, layers.Dense(1, "sigmoid", use_bias=False)(h))
    model.compile(
        optimizers.RMSprop(0.01, momentum=0.5, centered=True, clipvalue=0.1),
        losses.BinaryCrossentropy(label_smoothing=0.1),
        metrics=[
            "accuracy",
            "AUC",
            metrics.AUC(20, "PR", name="pr"),
            metrics.Precision(0.4),
            "recall",
        ],
        weighted_metrics=["accuracy"],
    )
    return model, {"x0": floats(2, 3), "y0": np.arange(ROWS) % 2, "class_weight": np.zeros(1)}


def text():
    """A Sequential model with a mask that passes through each kind of sequence layer."""
    model = keras.Sequential(
        [
            keras.Input((None,)),
            layers.Embedding(6, 4, mask_zero=True, embeddings_regularizer="l2"),
            layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
            layers.TimeDistributed(layers.Dense(3, "tanh")),
            layers.GRU(3, reset_after=False, go_backwards=True),
            layers.Dense(3, "softmax"),
        ]
    )
    model.compile(
        optimizers.Adam(0.01, amsgrad=True, global_clipnorm=0.1),
        "sparse_categorical_crossentropy",
        metrics=["acc", metrics.SparseCategoricalCrossentropy()],
    )
    return model, {"x0": integers(6, 5), "y0": integers(3), "sample_weight": random.random(ROWS)}


def states():
    """Initial and final states, with inputs and outputs by name."""
    source, target = keras.Input((4, 2)), keras.Input((3, 2))
    both = layers.Bidirectional(layers.GRU(3, return_state=True), "sum")
    joint, ahead, back = both(layers.Masking()(source))
    decoded = layers.LSTM(3, "softsign", return_sequences=True)(target, initial_state=[ahead, back])
    last = layers.SimpleRNN(3, use_bias=False)(target, initial_state=joint)
    model = keras.Model({"to": target, "from": source}, {"steps": decoded, "end": last})
    model.compile(
        optimizers.AdamW(0.01, weight_decay=0.1, clipnorm=0.05),
        {"steps": "mse", "end": losses.Huber(0.3)},
        loss_weights={"steps": 0.5, "end": 2.0},
        metrics={"steps": ["mae", metrics.RootMeanSquaredError()]},
    )
    return model, {"x0": padded(4, 2), "x1": floats(3, 2), "y0": floats(3), "y1": floats(3, 3)}


def merging():
    """Masks through every merge and into the loss, shared and nested layers, and arithmetic."""
    inner = keras.Input((4, 3))
    nested = keras.Model(inner, layers.Dense(3)(inner))
    a, b = keras.Input((4, 3)), keras.Input((4, 3))
    shared = layers.Dense(3, "tanh")
    u, v = shared(layers.Masking()(a)), nested(shared(layers.Masking()(b)))
    kinds = (layers.Add, layers.Subtract, layers.Multiply, layers.Average, layers.Maximum)
    steps = layers.Concatenate()([kind()([u, v]) for kind in (*kinds, layers.Minimum)])
    steps = layers.Dense(3, "softmax")(layers.BatchNormalization()(steps))
    pooled = layers.GlobalAveragePooling1D()(u)
    spread = layers.Permute((2, 1))(layers.RepeatVector(2)(2.0 * pooled - 1))
    product = layers.Dot((2, 1), normalize=True)([layers.Reshape((-1, 3))(b), spread])
    tail = keras.Sequential([layers.TimeDistributed(layers.BatchNormalization()), layers.Dense(3)])
    model = keras.Model([a, b], [steps, nested(a), layers.GlobalMaxPooling1D()(tail(product))])
    model.compile(
        optimizers.SGD(0.05, momentum=0.9, nesterov=True),
        [losses.CategoricalCrossentropy(label_smoothing=0.2), "log_cosh", "cosine_similarity"],
        metrics=[["accuracy"], [], [metrics.CosineSimilarity()]],
    )
    classes = np.eye(3, dtype="float32")[integers(3, 4)]
    targets = {"y0": classes, "y1": floats(4, 3), "y2": floats(3)}
    return model, {"x0": padded(4, 3), "x1": padded(4, 3)[:, ::-1].copy(), **targets}


def objectives():
    """The remaining losses."""
    chosen = ["mae", "mape", "msle", "kl_divergence", "poisson", "hinge", "squared_hinge"]
    chosen += [losses.MeanSquaredError("sum"), losses.BinaryCrossentropy(from_logits=True)]
    sparse = losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0)
    x = keras.Input((2,))
    model = keras.Model(x, [layers.Dense(3, "sigmoid")(x) for _ in range(len(chosen) + 1)])
    model.compile("sgd", [*chosen, sparse])
    targets = {f"y{i}": random.uniform(0.2, 1, (ROWS, 3)).astype("float32") for i in range(9)}
    return model, {"x0": floats(2), **targets, "y5": integers(2, 3), "y9": integers(3)}


def images():
    """Convolution, pooling and padding."""
    x = keras.Input((7, 6, 2))
    h = layers.Conv2D(4, (3, 2), 2, "same", groups=2, kernel_regularizer="l2")(x)
    h = layers.Conv2DTranspose(3, 3, (2, 1), "same", output_padding=(1, 0), activation="tanh")(h)
    h = layers.SeparableConv2D(2, 2, dilation_rate=2, depth_multiplier=2)(
        layers.ZeroPadding2D(((0, 1), (2, 1)))(h)
    )
    first = layers.MaxPooling2D((2, 1), 1, "same", data_format="channels_first")(h)
    first = layers.GlobalMaxPooling2D("channels_first")(
        layers.DepthwiseConv2D(2, data_format="channels_first")(first)
    )
    steps = layers.Reshape((-1, 2))(layers.AveragePooling2D(3, 2, "same")(h))
    steps = layers.Conv1DTranspose(2, 2, 3)(
        layers.Conv1D(3, 3, padding="causal", use_bias=False)(steps)
    )
    steps = layers.Flatten()(layers.AveragePooling1D(5)(layers.ZeroPadding1D((1, 2))(steps)))
    model = keras.Model(x, layers.Dense(2)(layers.Concatenate()([first, steps])))
    model.compile("sgd", "mse")
    return model, {"x0": floats(7, 6, 2), "y0": floats(2)}


def attending():
    """Attention by keyword, the other norms, resampling, stacked cells and keras.ops."""
    ids, image = keras.Input((4,), dtype="int32"), keras.Input((3, 3, 2))
    adapted = layers.Normalization()
    adapted.adapt(floats(3, 3, 2))
    seen = layers.Cropping2D((1, 2))(layers.UpSampling2D(interpolation="bilinear")(adapted(image)))
    seen = layers.Reshape((-1, 2))(layers.PReLU()(layers.GroupNormalization(1)(seen)))
    words = layers.Embedding(6, 2, mask_zero=True)(ids)
    heads = layers.MultiHeadAttention(2, 2, use_gate=True, kernel_regularizer="l2")
    words = heads(query=words, value=seen[:, ::2] * np.float32([1, 2]), use_causal_mask=True)
    words = layers.AdditiveAttention()([words, layers.RMSNormalization()(seen)])
    last = layers.RNN([layers.GRUCell(3), layers.SimpleRNNCell(2)])(words)
    model = keras.Model([ids, image], keras.ops.tanh(layers.ActivityRegularization(0.1)(last)))
    model.compile(optimizers.SGD(0.05, momentum=0.9), "mse")
    return model, {"x0": integers(6, 4), "x1": floats(3, 3, 2), "y0": floats(2)}


def dropout():
    """Only on Tindra's backend do the same seeds give the same masks.

    Keras also draws a recurrent layer's masks when it predicts, so this model only trains.
    """
    model = keras.Sequential(
        [
            keras.Input((5, 3)),
            layers.SpatialDropout1D(0.2, seed=1),
            layers.LSTM(4, dropout=0.2, recurrent_dropout=0.3, return_sequences=True, seed=2),
            layers.GRU(4, dropout=0.3, return_sequences=True, seed=3),
            layers.SimpleRNN(3, dropout=0.2, recurrent_dropout=0.2, seed=4),
            layers.Dropout(0.4, noise_shape=(None, 1), seed=5),
        ]
    )
    model.compile("adam", "mse")
    return model, {"x0": floats(5, 3), "y0": floats(3), "only_trains": np.zeros(1)}


def arguments(model, data):
    def packed(structure, prefix):
        arrays = [data[f"{prefix}{i}"] for i in range(len(keras.tree.flatten(structure)))]
        return keras.tree.pack_sequence_as(structure, arrays)

    graph = getattr(model, "_functional", model)
    return packed(graph._inputs_struct, "x"), packed(graph._outputs_struct, "y")


def fit(model, data, **options):
    x, y = arguments(model, data)
    weights = {0: 0.5, 1: 3} if "class_weight" in data else None
    options |= {"sample_weight": data.get("sample_weight"), "class_weight": weights}
    return model.fit(x, y, shuffle=False, verbose=0, **options).history


def load(path):
    model = keras.saving.load_model(path, custom_objects={"Gate": Gate})
    if keras.backend.backend() == "jax":  # The reference drops their masks unless it is told.
        for layer in model._flatten_layers():
            if isinstance(layer, (layers.RNN, layers.Bidirectional, layers.TimeDistributed)):
                layer.supports_masking = True
    return model


def state_of(model):
    return [np.array(v.numpy()) for v in model.weights + model.optimizer.variables]


def make(stem):
    model, data = globals()[stem.name]()
    model.optimizer.build(model.trainable_weights)
    # As if it had trained, without the time that compiling a step takes.
    for variable in model.weights + model.optimizer.variables[2:]:
        is_square = "velocity" in variable.path or "variance" in variable.path
        step = random.uniform(0.01, 0.1, variable.shape)
        variable.assign(variable + (step if is_square else step - 0.055))
    model.optimizer.iterations.assign(3)
    model.save(f"{stem}.keras")
    np.savez(f"{stem}.npz", **data)


def train_on(stem):
    model, data = load(f"{stem}.keras"), dict(np.load(f"{stem}.npz"))
    if "only_trains" not in data:
        predictions = keras.tree.flatten(model.predict(arguments(model, data)[0], verbose=0))
        np.savez(f"{stem}-keras.npz", **{f"p{i}": p for i, p in enumerate(predictions)})
    if stem.name not in ("made_text", "made_vision"):  # Their noise is Tindra's own.
        split = 0 if "only_trains" in data else 0.25
        size = BATCH_SIZES.get(stem.name, 3)
        history = fit(model, data, batch_size=size, epochs=2, validation_split=split)
        Path(f"{stem}-keras.json").write_text(json.dumps(history))
    np.savez(f"{stem}-expected.npz", *state_of(model))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Skipping variable loading")
        np.savez(f"{stem}-reloaded.npz", *state_of(load(f"{stem}-cpp.keras")))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    for name in sys.argv[3:]:
        {"make": make, "continue": train_on}[sys.argv[1]](Path(sys.argv[2]) / name)
