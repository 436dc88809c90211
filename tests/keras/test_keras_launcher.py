"""`python -m tindra` runs a program as Python does, and serves `tensorflow` to it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tindra

LAUNCH = ("-m", "tindra")

KERAS_SCRIPT = """
import importlib, importlib.util, os, pickle, sys
os.environ["KERAS_BACKEND"] = "tensorflow"

import tensorflow as tf
assert "keras" not in sys.modules
import tensorflow.keras
import tensorflow.keras.backend as K
from tensorflow import keras as tf_keras
from tensorflow.keras import layers, saving
from tensorflow.keras.layers import *
from tensorflow.keras.losses import mean_squared_error
from tensorflow.keras.optimizers.schedules import ExponentialDecay
from tensorflow.keras.preprocessing import sequence
from tensorflow.keras.preprocessing.text import Tokenizer
import keras, numpy as np

assert K.backend() == "tindra"
assert tf.keras is tensorflow.keras is tf_keras and tf_keras.Model is keras.Model
assert importlib.import_module("tensorflow.keras.layers") is layers
assert (Dense, AlphaDropout) == (keras.layers.Dense, keras.layers.AlphaDropout)
assert ExponentialDecay is keras.optimizers.schedules.ExponentialDecay
assert tf is importlib.import_module("tindra.tf")

def recall(y, p):
    return K.sum(K.round(K.clip(y * p, 0, 1))) / (K.sum(y) + K.epsilon())

texts, y = ["a good film", "bad", "good", "a bad film"] * 4, np.array([[1.0], [0], [1], [0]] * 4)
words = Tokenizer()
words.fit_on_texts(texts)
x = sequence.pad_sequences(words.texts_to_sequences(texts))
tf.keras.utils.set_random_seed(0)
model = tf.keras.Sequential([Embedding(5, 4), LSTM(4), Dense(1, "sigmoid")])
model.compile(tf.keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=[recall])
checkpoint = tf.keras.callbacks.ModelCheckpoint("model.keras")
history = model.fit(x, y, batch_size=1, epochs=3, verbose=0, callbacks=[checkpoint]).history
assert history["loss"][-1] < 0.2 and history["recall"][-1] > 0.49, history
loaded = saving.load_model("model.keras", compile=False)
assert np.array_equal(loaded.predict(x, verbose=0), model.predict(x, verbose=0))
K.clear_session()

sys.path.append("site-packages")
import library
assert library.layers is layers and not library.has_tensorflow
assert not keras.src.utils.module_utils.tensorflow.available
assert importlib.util.find_spec("tensorflow") is None
assert not [name for name in sys.modules if name.startswith("tensorflow")]

for line in sys.argv[1:]:
    try:
        exec(line)
    except Exception as error:
        print(line, "->", type(error).__name__, error)
"""

LIBRARY = """
from tensorflow.keras import layers
try:
    import tensorflow
    has_tensorflow = True
except ImportError:
    has_tensorflow = False
"""

# Each line's error, the name that it gives, and its advice.
REFUSALS = {
    "tf.data.TFRecordDataset": ("AttributeError", "tf.data.TFRecordDataset", "from_generator"),
    "from tensorflow import keras, estimator": ("ImportError", "tf.estimator", "Keras model"),
    "import tensorflow.python.ops": ("ModuleNotFoundError", "tf.python", "public API"),
    "import tensorflow.keras.engine": ("ModuleNotFoundError", "keras.engine", "no attribute"),
    "K.gradients(1, 2)": ("NotImplementedError", "backend.gradients", "keras.ops"),
}

SELF_PORTRAIT = """
import sys
print(sys.argv, sys.path, __name__, __file__, __spec__ and __spec__.name, sorted(globals()))
print(sys.flags, sys.warnoptions, sys.stdout.write_through, sys.modules["sitecustomize"].MARK)
import warning
import failing
"""

PARENT = """
import multiprocessing, sys
import tensorflow as tf

def describe(_):
    return tf.__doc__

if __name__ == "__main__":
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(describe, [0]) == [tf.__doc__]
    sys.exit(7)
"""


@pytest.fixture
def start(tmp_path):
    def start(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        folders = [Path(tindra.__file__).parents[1], tmp_path / "lib" / "site-packages"]
        variables = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TINDRA_DEVICE": "cpu"}
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | variables | {"KERAS_BACKEND": "jax", "PYTHONUNBUFFERED": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A test run in the background would pass on that Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )

    return start


def ending(process):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    return process.returncode, output, errors


def test_a_tensorflow_keras_script_trains_and_nothing_sees_tensorflow(start):
    files = {"train.py": KERAS_SCRIPT, "site-packages/library.py": LIBRARY}
    status, output, errors = ending(start(files, *LAUNCH, "train.py", *REFUSALS))
    assert status == 0, errors
    assert "in spite of KERAS_BACKEND=tensorflow" in errors
    answers = dict(line.split(" -> ") for line in output.splitlines())
    for line, parts in REFUSALS.items():
        assert all(part in answers[line] for part in parts), answers[line]


@pytest.mark.parametrize("program", [["app/main.py"], ["-m", "app.main"]], ids=["script", "module"])
def test_a_program_cannot_tell_it_from_python(start, program):
    files = {
        "app/main.py": SELF_PORTRAIT,
        "lib/site-packages/sitecustomize.py": "MARK = 'the site has one too'",
        "lib/site-packages/warning.py": "import warnings; warnings.warn('old', stacklevel=2)",
        "lib/site-packages/failing.py": "raise KeyError('broken')",
    }
    arguments = [*program, "--help", "-m", "two words"]
    plain = ending(start(files, "-W", "always", "-u", *arguments))
    assert "the site has one too" in plain[1]
    assert "main.py:5: UserWarning: old" in plain[2]
    assert plain[2].endswith("KeyError: 'broken'\n")
    assert ending(start({}, "-W", "always", "-um", "tindra", *arguments)) == plain


def test_an_installed_main_module_and_its_children_are_served(start):
    files = {
        "lib/site-packages/app/__init__.py": "import tensorflow",
        "lib/site-packages/app/main.py": PARENT,
    }
    assert ending(start(files, *LAUNCH, "-m", "app.main")) == (7, "", "")


def test_ctrl_c_interrupts_the_program(start):
    files = {"wait.py": "import time; print(flush=True); time.sleep(300)"}
    process = start(files, *LAUNCH, "wait.py")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    status, _, errors = ending(process)
    assert status == -signal.SIGINT
    assert errors.endswith("KeyboardInterrupt\n")


def test_an_installed_tensorflow_is_left_alone(start):
    files = {
        "lib/site-packages/tensorflow/__init__.py": "",
        "lib/site-packages/tensorflow/keras.py": "import os; print(os.environ['KERAS_BACKEND'])",
        "script.py": "import tensorflow.keras",
    }
    assert ending(start(files, *LAUNCH, "script.py")) == (0, "tindra\n", "")


def test_an_installed_tensorflow_is_hidden_on_request(start):
    files = {
        "lib/site-packages/tensorflow/__init__.py": "raise SystemExit('the real one')",
        "script.py": "import importlib.util, tensorflow as tf\n"
        "print(tf.__name__, importlib.util.find_spec('tensorflow'))",
    }
    found = ending(start(files, *LAUNCH, "--no-tensorflow", "script.py"))
    assert found == (0, "tindra.tf None\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "received nothing"), (["-m"], "received the option -m"), (["absent.py"], "absent.py")],
)
def test_bad_arguments_are_named(start, arguments, message):
    status, _, errors = ending(start({}, *LAUNCH, *arguments))
    assert status == 2
    assert message in errors
