"""Trains a small convolutional network on MNIST to over 99% test accuracy, on any Keras backend.

KERAS_BACKEND=tindra python examples/mnist_convnet.py [mnist.npz]
"""

from typing import Any

import keras

from mnist_mlp import main


def convnet() -> Any:
    model = keras.Sequential(
        [
            keras.Input((28 * 28,)),
            keras.layers.Reshape((28, 28, 1)),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(64, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dropout(0.5),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


if __name__ == "__main__":
    main(convnet, __doc__, epochs=15)
