"""Uses an installed Tindra, with its extras `pymc` and `tf`, in each of the ways that it offers.

scripts/check-install and cibuildwheel run it, in a folder that it may write to.
"""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

os.environ["KERAS_BACKEND"] = "tindra"

import h5py
import keras
import numpy as np
import pymc as pm

import tindra
import tindra.pymc

COMMAND = Path(sys.prefix, "bin/tindra")
TENSORFLOW_SCRIPT = """
import tensorflow as tf

w = tf.Variable(0.0)

@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.square(w - 3)
    w.assign_sub(0.25 * tape.gradient(loss, w))

for _ in range(4):
    step()
print(float(w))
"""


def output_of(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_libraries():
    """The command is native, and finds the wheels' libraries before the system's."""
    assert tindra.__file__.startswith(sys.prefix), tindra.__file__
    assert COMMAND.read_bytes().startswith(b"\x7fELF")
    report = json.loads(output_of(COMMAND, "devices", "--json"))
    assert report["file_libraries"]["HDF5"] == h5py.version.hdf5_version, report
    openblas = ".".join(metadata.version("scipy-openblas32").split(".")[:3])
    assert report["devices"][0]["libraries"]["OpenBLAS"].startswith(openblas), report


def check_masked_lstm():
    assert keras.backend.backend() == "tindra"
    keras.utils.set_random_seed(0)
    x = np.random.default_rng(0).integers(0, 3, size=(256, 6))
    layers = keras.layers
    model = keras.Sequential(
        [layers.Embedding(3, 8, mask_zero=True), layers.LSTM(8), layers.Dense(1)]
    )
    model.compile(keras.optimizers.Adam(0.02), "mse")
    losses = model.fit(x, (x == 2).mean(axis=1), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2, losses

    model.save("lstm.keras")
    np.save("ids.npy", x)
    output_of(COMMAND, "predict", "lstm.keras", "ids.npy", "--out", "scores.npy")
    np.testing.assert_allclose(np.load("scores.npy"), model.predict(x, verbose=0), atol=1e-5)


def check_tensorflow_script():
    Path("script.py").write_text(TENSORFLOW_SCRIPT)
    assert float(output_of(sys.executable, "-m", "tindra", "script.py")) == 3 * (1 - 0.5**4)


def check_pymc_model():
    with pm.Model():
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[1.0, 2.0, 5.0])
        draws = tindra.pymc.sample(random_seed=0, progressbar=False).posterior["mu"].values
    np.testing.assert_allclose([draws.mean(), draws.std()], [2, 0.5], atol=0.06)


if __name__ == "__main__":
    check_libraries()
    check_masked_lstm()
    check_tensorflow_script()
    check_pymc_model()
