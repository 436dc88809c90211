"""What needs a process of its own: the examples, lazy loading, and living beside TensorFlow."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tindra

EXAMPLES = Path(__file__).parents[2] / "examples"

PLAIN_KERAS = """
import pathlib, sys
import _tindra_keras_bridge, keras, numpy as np
from keras import layers, utils
from PIL import Image

assert "tindra.tf" not in sys.modules
for kind, text in {"bad": "A dull film", "good": "A fine, fine film!"}.items():
    pathlib.Path("data", kind).mkdir(parents=True)
    pathlib.Path("data", kind, "0.txt").write_text(text)
    Image.new("RGB", (5, 4), (len(text), 0, 0)).save(f"data/{kind}/0.png")
texts = utils.text_dataset_from_directory("data", shuffle=False)
words = layers.TextVectorization(output_sequence_length=4)
words.adapt(texts.map(lambda text, label: text))
assert words.get_vocabulary() == ["", "[UNK]", "fine", "film", "a", "dull"]
model = keras.Sequential([words, layers.Embedding(6, 3), layers.LSTM(3), layers.Dense(1)])
model.compile(keras.optimizers.Adam(0.1), "mse")
assert model.fit(texts, epochs=30, verbose=0).history["loss"][-1] < 0.05

((images, labels),) = utils.image_dataset_from_directory("data", image_size=(2, 2), shuffle=False)
assert np.asarray(images)[:, 0, 0, 0].tolist() == [11, 18] and labels.tolist() == [0, 1]
((windows, targets),) = utils.timeseries_dataset_from_array(np.arange(4), np.arange(2, 6), 3)
assert windows.tolist() == [[0, 1, 2], [1, 2, 3]] and targets.tolist() == [2, 3]
assert layers.StringLookup(vocabulary=["a", "b"])(["b", "c"]).tolist() == [2, 0]
assert layers.IntegerLookup(vocabulary=[7, 3])([3, 4]).tolist() == [2, 0]
assert layers.Hashing(3)(["A", "B", "C", "D", "E"]).tolist() == [1, 0, 1, 1, 2]
assert layers.Discretization([0.0, 1.0])(np.array([-1.0, 0.5])).tolist() == [0, 1]
assert not [name for name in sys.modules if name.startswith("tensorflow")]
"""

MIXED = """
import tensorflow as tf, tindra
print(tf.__name__, float(tf.reduce_sum(tindra.ones(2))))
print(tindra.jit(tf.reduce_sum)(tindra.ones(3)))
"""


@pytest.fixture
def run(tmp_path):
    def run(*arguments, python=sys.executable):
        folder = str(Path(tindra.__file__).parents[1])
        return subprocess.run(
            [python, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": folder, "PYTHONDONTWRITEBYTECODE": ""},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )

    return run


def test_nothing_loads_until_it_is_used(run, tmp_path):
    code = """
import sys, tindra
assert "tindra.tf" not in sys.modules
import tindra.tf as tf
tf.reduce_sum(tf.ones(2)), tf.data.Dataset.range(2), tf.image, tf.io, tf.train
print({"keras", "malt", "PIL", "tensorboardX"} & sys.modules.keys())
print(tf.function(lambda x: x if x > 0 else -x)(tf.constant(-2)))
"""
    (tmp_path / "script.py").write_text(code)
    done = run("-W", "error::UserWarning", "script.py")
    assert done.stdout == "set()\n2\n", done.stderr


def test_keras_loads_text_images_and_series_with_no_tensorflow(run):
    done = run("-c", PLAIN_KERAS)
    assert done.returncode == 0, done.stderr


def test_a_real_operation_on_a_traced_array_names_the_flag(run, tensorflow_python, tmp_path):
    (tmp_path / "mixed.py").write_text(MIXED)
    done = run("-m", "tindra", "mixed.py", python=tensorflow_python)
    assert done.stdout == "tensorflow 2.0\n", done.stderr
    assert "python -m tindra --no-tensorflow" in done.stderr
    done = run("-m", "tindra", "--no-tensorflow", "mixed.py", python=tensorflow_python)
    assert done.stdout == "tindra.tf 2.0\n3.0\n", done.stderr


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("tf_training_loop.py", r"held-out accuracy: (0\.9[5-9]|1\.0)"),
        ("tf_characters.py", r"(?s)final loss: 0\.[0-4].*(day, \d\d [A-Z][a-z]+\n.*){5}"),
    ],
)
def test_examples_learn(run, name, pattern):
    done = run("-m", "tindra", EXAMPLES / name)
    assert re.search(pattern, done.stdout), done.stdout + done.stderr
    assert "cannot be compiled" not in done.stderr


def test_the_launcher_serves_tensorflow_probability(run, tmp_path):
    code = """
import sys, tensorflow_probability as tfp
print("tindra.tfp.mcmc" in sys.modules)
from tensorflow_probability import distributions
from tensorflow_probability.python.mcmc import sample_chain
print(sample_chain is tfp.mcmc.sample_chain, distributions.Normal(3.0, 1.0).mean().item())
print({"keras", "malt"} & sys.modules.keys())
import tensorflow_probability.sts
"""
    (tmp_path / "script.py").write_text(code)
    done = run("-m", "tindra", "script.py")
    assert done.stdout == "False\nTrue 3.0\nset()\n", done.stderr
    assert "ModuleNotFoundError" in done.stderr
    assert "tfp.sts is not available" in done.stderr
