"""Keras 3.15, which has no plug-ins, and which the bridge serves under a borrowed name."""

import json
import os

import pytest
from keras_support import assert_same, run_code

TRAIN = """
import json, sys
import keras, numpy as np, keras_tindra
from keras import layers

ids = np.random.default_rng(0).integers(0, 9, (24, 5))
model = keras.Sequential([
    keras.Input((5,), dtype="int32"),
    layers.Embedding(9, 4, mask_zero=True),
    layers.Bidirectional(layers.GRU(2, return_sequences=True)),
    layers.LSTM(3),
    layers.Rescaling(2.0),  # It finds its operations through DynamicBackend.
    layers.LayerNormalization(),
    layers.Dense(1, "sigmoid"),
])
for seed, weight in enumerate(model.weights):
    weight.assign(np.random.default_rng(seed).normal(size=weight.shape) / 2)
model.compile("adam", "binary_crossentropy", metrics=["auc"])
history = model.fit(ids, ids[:, 0] % 2, batch_size=8, epochs=2, shuffle=False, verbose=0).history
path = sys.path[0] + "/model.keras"
model.save(path)
outputs = keras.saving.load_model(path).predict(ids, verbose=0)
print(json.dumps({
    "version": keras.__version__,
    "backend": [keras.backend.backend(), type(keras.ops.ones(1)).__module__.split(".")[0]],
    "devices": keras.distribution.list_devices("cpu"),
    "results": [history, outputs.tolist()],
}))
"""


@pytest.fixture
def older_keras():
    """The PYTHONPATH under which Keras is 3.15."""
    if not (folder := os.environ.get("TINDRA_TEST_OLDER_KERAS")):
        pytest.skip("TINDRA_TEST_OLDER_KERAS does not name a folder with Keras 3.15")
    return os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


def test_a_model_trains_as_on_the_newest_keras(tmp_path, older_keras):
    old = json.loads(run_code(tmp_path, TRAIN, PYTHONPATH=older_keras, TINDRA_DEVICE="cpu"))
    new = json.loads(run_code(tmp_path, TRAIN, TINDRA_DEVICE="cpu"))
    assert old["version"].startswith("3.15.")
    assert old["backend"] == ["tindra", "tindra"]
    assert old["devices"] == ["cpu:0"]
    assert_same(old["results"], new["results"], 1e-5)


def test_the_borrowed_backend_is_left_alone_when_it_is_the_choice(tmp_path, older_keras):
    errors = run_code(
        tmp_path, "import keras", succeeds=False, PYTHONPATH=older_keras, KERAS_BACKEND="openvino"
    )
    assert "No module named 'openvino'" in errors
