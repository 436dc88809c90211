"""TensorFlow programs to time, on either engine. Prints the best milliseconds of each, as JSON."""

import functools
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

# What runs once for each timing, and how many steps or elements that is.
Work = tuple[Callable[[], object], int]

rng = np.random.default_rng(0)
IMAGES, DIGITS = rng.uniform(size=(12_800, 784)).astype("float32"), rng.integers(0, 10, 12_800)


def loop(step: Callable[..., Any], data: Any, size: int, steps: int, is_compiled: bool) -> Work:
    batches = tf.data.Dataset.from_tensor_slices(data).take(size * steps).shuffle(1000).batch(size)
    step = tf.function(step) if is_compiled else step
    return lambda: [float(step(*batch)) for batch in batches], steps


def raw_loop(is_compiled: bool) -> Work:
    shapes = (784, 128), (128,), (128, 10), (10,)
    weights = [tf.Variable(tf.random.normal(shape, stddev=0.05)) for shape in shapes]

    def step(x: Any, y: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = tf.nn.relu(tf.matmul(x, weights[0]) + weights[1]) @ weights[2] + weights[3]
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(0.01 * gradient)
        return loss

    return loop(step, (IMAGES, DIGITS), 32, 200, is_compiled)


def keras_step(model: Any) -> Callable[..., Any]:
    optimizer = tf.keras.optimizers.Adam()
    score = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def step(x: Any, y: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = score(y, model(x, training=True))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    return step


def mlp() -> Any:
    layers = tf.keras.layers
    return tf.keras.Sequential([layers.Dense(128, "relu"), layers.Dense(10)])


def keras_loop(is_compiled: bool) -> Work:
    return loop(keras_step(mlp()), (IMAGES, DIGITS), 32, 200 if is_compiled else 30, is_compiled)


def lstm_loop(is_compiled: bool) -> Work:
    model = tf.keras.Sequential([tf.keras.layers.LSTM(64), tf.keras.layers.Dense(10)])
    data = IMAGES.reshape(-1, 28, 28), DIGITS
    return loop(keras_step(model), data, 32, 40 if is_compiled else 3, is_compiled)


def pictures() -> Work:
    folder, count = tempfile.TemporaryDirectory(), 128
    for i in range(count):
        picture = Image.fromarray(rng.integers(0, 256, (40, 50, 3), "uint8"))
        picture.resize((440 + i, 375)).save(Path(folder.name, f"{i}.jpg"), quality=90)

    def load(path: Any) -> Any:
        image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
        return tf.image.resize(image, [224, 224]) / 255

    files = tf.data.Dataset.list_files(f"{folder.name}/*.jpg").repeat(4)
    batches = files.map(load, tf.data.AUTOTUNE).batch(32).prefetch(tf.data.AUTOTUNE)
    return lambda: (folder, [batch.shape for batch in batches]), 4 * count


def mapped_rows() -> Work:
    rows = tf.data.Dataset.from_tensor_slices(((IMAGES * 255).astype("uint8"), DIGITS))
    batches = rows.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y)).batch(32)
    return lambda: [x.shape for x, _ in batches], len(IMAGES)


def fit(is_dataset: bool) -> Work:
    model = mlp()
    model.compile("adam", tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    rows = tf.data.Dataset.from_tensor_slices((IMAGES, DIGITS))
    data = [rows.shuffle(10_000).batch(32)] if is_dataset else [IMAGES, DIGITS]
    return lambda: model.fit(*data, epochs=2, verbose=0), 2 * len(IMAGES) // 32


WORKLOADS: dict[str, Callable[[], Work]] = {
    **{
        f"{f.__name__}, {way}": functools.partial(f, way == "tf.function")
        for f in (raw_loop, keras_loop, lstm_loop)
        for way in ("tf.function", "eager")
    },
    "pictures": pictures,
    "mapped_rows": mapped_rows,
    "fit, arrays": functools.partial(fit, False),
    "fit, dataset": functools.partial(fit, True),
}


def best_milliseconds(run: Callable[[], object], count: int) -> float:
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds) / count


if __name__ == "__main__":
    chosen = {name: make for name, make in WORKLOADS.items() if sys.argv[1] in name}
    print(json.dumps({name: best_milliseconds(*make()) for name, make in chosen.items()}))
