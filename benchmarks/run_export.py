"""Times an LSTM and ResNet50, as Keras exports them on Tindra and on TensorFlow, in one runtime.

The files have the same weights and take turns on one thread. Each figure is the best of all calls.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SHAPES = {"lstm": (1, 100, 64), "lstm-32": (32, 100, 64), "resnet50": (1, 224, 224, 3)}
SUFFIXES = {"onnx": "onnx", "litert": "tflite"}


def write(name: str, folder: Path) -> None:
    """Runs on each backend. Shapes are fixed, or TensorFlow's LSTM would need its own operators."""
    import _tindra_keras_bridge  # noqa: F401, I001
    import keras

    if name == "resnet50":
        model = keras.applications.ResNet50(weights=None, classifier_activation=None)
    else:
        x = keras.Input(batch_shape=SHAPES[name])
        model = keras.Model(x, keras.layers.Dense(10)(keras.layers.LSTM(256)(x)))
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        if len(weight.shape) > 1:
            weight.assign(random.normal(size=weight.shape) / np.prod(weight.shape[:-1]) ** 0.5)
    model(np.zeros(SHAPES[name], "float32"))
    signature = [keras.InputSpec("float32", SHAPES[name], name="x")]
    for format, suffix in SUFFIXES.items():
        path = folder / f"{keras.backend.backend()}.{suffix}"
        model.export(str(path), format=format, verbose=False, input_signature=signature)


def runner(path: Path, x: Any) -> Callable[[], Any]:
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options)
        return lambda: session.run(None, {session.get_inputs()[0].name: x})[0]
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=1)
    source, target = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    interpreter.resize_tensor_input(source["index"], x.shape)
    interpreter.allocate_tensors()

    def run() -> Any:
        interpreter.set_tensor(source["index"], x)
        interpreter.invoke()
        return interpreter.get_tensor(target["index"])

    return run


def compare(name: str, folder: Path, suffix: str, rounds: int) -> str:
    x = np.random.default_rng(1).normal(size=SHAPES[name]).astype("float32")
    runs = [runner(folder / f"{backend}.{suffix}", x) for backend in ("tindra", "tensorflow")]
    ours, theirs = (run() for run in runs)
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())
    best = [np.inf, np.inf]
    for i in [0, 1] * rounds:
        start = time.thread_time()
        runs[i]()
        best[i] = min(best[i], 1000 * (time.thread_time() - start))
    return f"{best[0]:.3g} | {best[1]:.3g} | {best[1] / best[0]:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has TensorFlow and tf2onnx")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--only", default="", help="a part of the names of the models to time")
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        return write(arguments.write[0], Path(arguments.write[1]))
    if not arguments.peer_python:
        parser.error("--peer-python is required")
    print("| Model | Format | Tindra, ms | TensorFlow, ms | Speed-up |\n|---|---|---|---|---|")
    for name in (name for name in SHAPES if arguments.only in name):
        with tempfile.TemporaryDirectory() as folder:
            for backend, python in (
                ("tindra", sys.executable),
                ("tensorflow", arguments.peer_python),
            ):
                command = [python, __file__, "--write", name, folder]
                settings = os.environ | {"KERAS_BACKEND": backend}
                done = subprocess.run(command, env=settings, capture_output=True, check=False)
                if done.returncode:
                    sys.exit(f"{backend} failed on {name}:\n{done.stderr.decode()}")
            for format, suffix in SUFFIXES.items():
                times = compare(name, Path(folder), suffix, arguments.rounds)
                print(f"| {name} | {format} | {times} |", flush=True)
    return None


if __name__ == "__main__":
    main()
