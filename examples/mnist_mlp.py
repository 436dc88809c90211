"""Trains a small dense network on MNIST to about 98% test accuracy, on any Keras backend.

KERAS_BACKEND=tindra python examples/mnist_mlp.py [mnist.npz]
"""

import argparse
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

Digits = tuple[NDArray[Any], NDArray[Any]]


def load(path: Path | None) -> tuple[Digits, Digits]:
    """The training and the test set, as rows of pixels from 0 to 1 and their labels."""
    if path is None:
        parts = keras.datasets.mnist.load_data()
    else:
        with np.load(path) as file:
            parts = [(file[f"x_{part}"], file[f"y_{part}"]) for part in ("train", "test")]
    train, test = ((x.reshape(len(x), -1).astype("float32") / 255, y) for x, y in parts)
    return train, test


def dense_network() -> Any:
    model = keras.Sequential(
        [
            keras.Input((28 * 28,)),
            keras.layers.Dense(512, activation="relu"),
            keras.layers.Dropout(0.2),
            keras.layers.Dense(512, activation="relu"),
            keras.layers.Dropout(0.2),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def main(make_model: Callable[[], Any], description: str, epochs: int) -> None:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, help="mnist.npz; downloaded if left out")
    parser.add_argument("--epochs", type=int, default=epochs)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        train, test = load(options.path)
    except (OSError, KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        sys.exit(f"{options.path}: expected x_train, y_train, x_test and y_test ({error})")

    keras.utils.set_random_seed(options.seed)
    model = make_model()
    history = model.fit(*train, batch_size=128, epochs=options.epochs, verbose=2)
    _, accuracy = model.evaluate(*test, batch_size=128, verbose=0)
    print("loss curve:", *(f"{loss:.4f}" for loss in history.history.get("loss", [])))
    print(f"test accuracy: {accuracy:.4f}")


if __name__ == "__main__":
    main(dense_network, __doc__, epochs=10)
