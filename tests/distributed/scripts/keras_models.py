"""Usage: keras_models.py FOLDER NAME... Trains, evaluates and predicts, with no word of ranks."""

import os
import pickle
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

ROWS, BATCH = 49, 12  # The last batch has one row.


def text():
    model = keras.Sequential(
        [
            keras.Input((7,), dtype="int32"),
            layers.Embedding(20, 6, mask_zero=True),
            layers.Bidirectional(layers.LSTM(5, return_sequences=True, dropout=0.2)),
            layers.GRU(4, recurrent_dropout=0.2),
            layers.Dropout(0.3),
            layers.Dense(1, "sigmoid", kernel_regularizer="l2"),
        ]
    )
    model.compile(
        keras.optimizers.Adam(0.01, clipnorm=1), "binary_crossentropy", metrics=["accuracy", "auc"]
    )
    ids = np.random.randint(1, 20, (ROWS, 7)) * (np.arange(7) < np.random.randint(1, 8, (ROWS, 1)))
    return model, ids, np.random.randint(0, 2, ROWS), {"class_weight": {0: 0.5, 1: 3}}


def tagger():
    tokens = keras.Input((6,), dtype="int32")
    x = layers.Embedding(20, 8, mask_zero=True)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    model = keras.Model(tokens, layers.Dense(5)(layers.SimpleRNN(4, return_sequences=True)(x)))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.1, momentum=0.9), loss, weighted_metrics=["accuracy"])
    ids = np.random.randint(1, 20, (ROWS, 6)) * (np.arange(6) < np.random.randint(1, 7, (ROWS, 1)))
    return model, ids, ids % 5, {"sample_weight": np.random.rand(ROWS, 6)}


def images():
    model = keras.Sequential(
        [
            keras.Input((8, 8, 2)),
            layers.RandomFlip(),
            layers.Conv2D(4, 3, use_bias=False),
            layers.BatchNormalization(momentum=0.5),
            layers.Activation("tanh"),
            layers.MaxPooling2D(),
            layers.DepthwiseConv2D(2),
            layers.Flatten(),
            layers.GaussianNoise(0.1),
            layers.Dense(3, "softmax"),
        ]
    )
    model.compile(
        keras.optimizers.SGD(0.05), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    return model, np.random.randn(ROWS, 8, 8, 2), np.random.randint(0, 3, ROWS), {}


class Batches(keras.utils.PyDataset):
    def __init__(self, x, y):
        super().__init__()
        self.x, self.y = x, y

    def __len__(self):
        return len(range(0, ROWS, BATCH))

    def __getitem__(self, index):
        rows = slice(index * BATCH, (index + 1) * BATCH)
        return self.x[rows], self.y[rows]


def streamed():
    model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh"), layers.Dense(1)])
    model.compile("rmsprop", "mse", metrics=["mae", keras.metrics.R2Score()], steps_per_execution=2)
    x, y = np.random.randn(ROWS, 3), np.random.randn(ROWS, 1)
    listener = keras.callbacks.LambdaCallback(on_batch_end=lambda batch, logs: None)
    return model, x, y, {"x": Batches(x, y), "y": None, "batch_size": None, "callbacks": [listener]}


def run(make, folder):
    keras.utils.set_random_seed(1)
    model, x, y, options = make()
    usual = {"x": x, "y": y, "batch_size": BATCH, "validation_data": (x[:14], y[:14])}
    results = model.fit(**usual | options, epochs=2, verbose=2).history
    results["on a batch"] = model.train_on_batch(x[:5], y[:5])
    results["evaluation"] = model.evaluate(x, y, batch_size=16, verbose=0)
    path = folder / f"{make.__name__}.keras"
    model.save(path)
    results["predictions"] = model.predict(x, batch_size=16, verbose=0)
    weights = keras.saving.load_model(path, compile=False).weights
    return results | {f"weight {i}": weight.numpy() for i, weight in enumerate(weights)}


if __name__ == "__main__":
    where = Path(sys.argv[1])
    outcome = {name: run(globals()[name], where) for name in sys.argv[2:]}
    # Every rank leaves its own, so that they can be compared.
    (where / f"results-{os.getpid()}.pickle").write_bytes(pickle.dumps(outcome))
