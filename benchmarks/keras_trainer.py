"""The workloads through `model.fit`, on the backend that KERAS_BACKEND names."""

import time
from collections.abc import Callable
from typing import Any

import keras

from keras_networks import network
from timing import MOST_EPOCHS, EngineUnavailableError, Stop
from workloads import Data, Dense, Recurrent, Workload

# A backend's version, and how to ask it for the most device memory that has been in use.
Backend = tuple[str, Callable[[], int | None]]


def _tindra(on_gpu: bool, tf32: bool | None) -> Backend:
    import tindra

    device = tindra.current_device()
    if (device.name != "cpu") != on_gpu:
        raise EngineUnavailableError(f"Tindra chose {device.name}")
    return f"on {device.description}", lambda: device.statistics().peak_bytes_in_use


def _jax(on_gpu: bool, tf32: bool | None) -> Backend:
    import jax

    device = jax.devices()[0]
    if on_gpu and device.platform != "gpu":
        raise EngineUnavailableError("JAX finds no GPU")
    return jax.__version__, lambda: (device.memory_stats() or {}).get("peak_bytes_in_use")


def _tensorflow(on_gpu: bool, tf32: bool | None) -> Backend:
    import tensorflow as tf

    if on_gpu and not tf.config.list_physical_devices("GPU"):
        raise EngineUnavailableError("TensorFlow finds no GPU")
    options = tf.config.experimental
    if tf32 is not None:
        options.enable_tensor_float_32_execution(tf32)
    return tf.__version__, lambda: options.get_memory_info("GPU:0")["peak"] if on_gpu else None


def _torch(on_gpu: bool, tf32: bool | None) -> Backend:
    import torch

    from torch_trainer import allow_tf32

    if on_gpu and not torch.cuda.is_available():
        raise EngineUnavailableError("PyTorch finds no GPU")
    allow_tf32(tf32)
    return torch.__version__, lambda: torch.cuda.max_memory_allocated() if on_gpu else None


# Tindra and JAX take their precision from the environment, which run.py sets.
_BACKENDS = {"tindra": _tindra, "jax": _jax, "tensorflow": _tensorflow, "torch": _torch}


class PeepholeCell(keras.layers.Layer):  # type: ignore[misc]
    """An LSTM cell whose gates also see the memory, as a user would write it."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.state_size = [units, units]
        self.output_size = units

    def build(self, input_shape: tuple[int, ...]) -> None:
        units = self.output_size
        self.kernel = self.add_weight((input_shape[-1], 4 * units), "glorot_uniform")
        self.recurrent_kernel = self.add_weight((units, 4 * units), "orthogonal")
        self.bias = self.add_weight((4 * units,), "zeros")
        self.input_peephole = self.add_weight((units,), "random_uniform")
        self.forget_peephole = self.add_weight((units,), "random_uniform")
        self.output_peephole = self.add_weight((units,), "random_uniform")

    def call(self, x: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        ops = keras.ops
        h, c = states
        z = ops.matmul(x, self.kernel) + ops.matmul(h, self.recurrent_kernel) + self.bias
        i, f, g, o = ops.split(z, 4, axis=-1)
        i = ops.sigmoid(i + c * self.input_peephole)
        f = ops.sigmoid(f + c * self.forget_peephole)
        c = f * c + i * ops.tanh(g)
        h = ops.sigmoid(o + c * self.output_peephole) * ops.tanh(c)
        return h, [h, c]


def _recurrent_layer(workload: Recurrent) -> Any:
    if workload.cell == "peephole":
        return keras.layers.RNN(PeepholeCell(workload.units))
    layer = getattr(keras.layers, workload.cell)
    return layer(workload.units, recurrent_dropout=workload.recurrent_dropout)


def _recurrent_model(workload: Recurrent) -> Any:
    model = keras.Sequential(
        [
            keras.Input((workload.length,), dtype="int32"),
            keras.layers.Embedding(
                workload.vocabulary,
                workload.features,
                mask_zero=workload.masked,
                embeddings_regularizer=keras.regularizers.L2(workload.l2) if workload.l2 else None,
            ),
            _recurrent_layer(workload),
            keras.layers.Dense(1, activation="sigmoid"),
        ]
    )
    optimizer = keras.optimizers.Adam(workload.learning_rate)
    metrics = ["accuracy", keras.metrics.AUC()] if workload.imbalanced else ["accuracy"]
    model.compile(optimizer, "binary_crossentropy", metrics=metrics)
    return model


def _dense_model(workload: Dense) -> Any:
    model = keras.Sequential([keras.Input((workload.features,))])
    for _ in range(2):
        model.add(keras.layers.Dense(workload.units, activation="relu"))
        model.add(keras.layers.Dropout(workload.dropout))
    model.add(keras.layers.Dense(workload.classes, activation="softmax"))
    optimizer = keras.optimizers.RMSprop(workload.learning_rate)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


class KerasTrainer:
    def __init__(self, workload: Workload, data: Data, on_gpu: bool, tf32: bool | None) -> None:
        version, self._peak_bytes = _BACKENDS[keras.backend.backend()](on_gpu, tf32)
        self.version = f"{version}, Keras {keras.__version__}"
        self.note = ""
        self.loss = float("nan")
        self._data = data
        self._batch = workload.batch
        self._options = {}
        keras.utils.set_random_seed(0)
        keras.config.set_dtype_policy(getattr(workload, "policy", "float32"))
        if isinstance(workload, Recurrent):
            self.model = _recurrent_model(workload)
            if workload.imbalanced:
                self._options["class_weight"] = dict(enumerate(workload.class_weights))
        elif isinstance(workload, Dense):
            self.model = _dense_model(workload)
        else:
            self.model = network(workload)

    def train(self, steps: int, stop: Stop) -> list[float]:
        ends: list[float] = []

        def end_epoch(_: int, logs: dict[str, float]) -> None:
            # The loss is the last step's, so reading it waits for the device.
            self.loss = float(logs["loss"])
            ends.append(time.monotonic())
            self.model.stop_training = stop(ends)

        x, y = (array[: steps * self._batch] for array in self._data)
        self.model.fit(
            x,
            y,
            batch_size=self._batch,
            epochs=MOST_EPOCHS + 1,
            verbose=0,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=end_epoch)],
            **self._options,
        )
        return ends

    def peak_bytes(self) -> int | None:
        return self._peak_bytes()
