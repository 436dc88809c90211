"""Small models and data, and a way to run a script as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

import _tindra_keras_bridge

EXAMPLES = Path(__file__).parents[2] / "examples"
VOCABULARY = 20

# Reads the .pth file beside the bridge, as Python's start does in an installation.
_START = (
    "import runpy, site, sys, os;"
    f"site.addsitedir({str(Path(_tindra_keras_bridge.__file__).parent)!r});"
    "del sys.argv[0]; sys.path.insert(0, os.path.dirname(sys.argv[0]));"
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def start_script(path, *arguments, **environment):
    """Starts Python on `path`. A variable given as None is removed from the environment."""
    variables = {name: value for name, value in {**os.environ, **environment}.items() if value}
    return subprocess.Popen(
        [sys.executable, "-c", _START, str(path), *map(str, arguments)],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, succeeds=True):
    """What the process printed: its output if it is to succeed, else its errors."""
    try:
        output, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    assert (process.returncode == 0) == succeeds, output + errors
    return output if succeeds else errors


def run_code(folder, code, succeeds=True, **environment):
    script = folder / "script.py"
    script.write_text(code)
    return finish(start_script(script, **environment), succeeds)


def table(rows=50, seed=0):
    """Six features and a label that depends on them."""
    x = np.random.default_rng(seed).normal(size=(rows, 6)).astype("float32")
    return x, (x[:, 0] + x[:, 1] > 0).astype("float32")


def texts(rows=20, steps=7, seed=0):
    """Ids, some of them padding, and labels."""
    rng = np.random.default_rng(seed)
    ids = rng.integers(1, VOCABULARY, (rows, steps)) * (rng.random((rows, steps)) < 0.7)
    return ids.astype("int32"), rng.integers(0, 2, rows).astype("float32")


def _binary(stack, optimizer="adam", kind=keras.Model, **options):
    outputs = inputs = stack[0]
    for layer in [*stack[1:], layers.Dense(1, "sigmoid")]:
        outputs = layer(outputs)
    model = kind(inputs, outputs)
    model.compile(optimizer, "binary_crossentropy", **{"metrics": ["accuracy"], **options})
    return model


def dense_model(dropout=0.0, **options):
    keras.utils.set_random_seed(0)
    stack = [keras.Input((6,)), layers.Dense(8, "relu"), layers.Dropout(dropout)]
    return _binary(stack, **options)


def text_model(cell=layers.LSTM, **options):
    keras.utils.set_random_seed(0)
    embedding = layers.Embedding(VOCABULARY, 4, mask_zero=True)
    return _binary([keras.Input((None,), dtype="int32"), embedding, cell(8)], **options)


def state_of(model):
    return [variable.numpy() for variable in model.weights + model.optimizer.variables]


def assert_same(actual, expected, tolerance=0.0):
    """Compares nested arrays, in shape too."""
    keras.tree.assert_same_structure(actual, expected)
    pairs = zip(keras.tree.flatten_with_path(actual), keras.tree.flatten(expected), strict=True)
    for (path, a), b in pairs:
        assert np.shape(a) == np.shape(b), path
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, err_msg=f"at {path}")
