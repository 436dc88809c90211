"""Bad input and Ctrl-C end a call clearly, and leave the model intact and usable."""

import signal
import time

import keras
import numpy as np
import pytest
from keras import callbacks
from keras_support import (
    assert_same,
    dense_model,
    finish,
    run_code,
    start_script,
    state_of,
    table,
    text_model,
    texts,
)

X, Y = table()

CALLS = {
    "fit": lambda model, x, y: model.fit(x, y, verbose=0),
    "watched": lambda model, x, y: model.fit(
        x,
        y,
        verbose=0,
        callbacks=[callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: None)],
    ),
    "train_on_batch": lambda model, x, y: model.train_on_batch(x, y),
    "evaluate": lambda model, x, y: model.evaluate(x, y, verbose=0),
    "test_on_batch": lambda model, x, y: model.test_on_batch(x, y),
    "predict": lambda model, x, y: model.predict(x, verbose=0),
    "predict_on_batch": lambda model, x, y: model.predict_on_batch(x),
}


@pytest.mark.parametrize(
    "call", [pytest.param(name, marks=[pytest.mark.opencl] * (name == "fit")) for name in CALLS]
)
def test_an_id_out_of_range_is_named_and_changes_nothing(device, call):
    ids, y = texts()
    bad = ids.copy()
    bad[3, 2] = 999
    expected, model = text_model(), text_model()
    for each in (expected, model):
        each.fit(ids, y, verbose=0)
    with pytest.raises(IndexError, match=r"Embedding.*999.*`input_dim` is 20\b"):
        CALLS[call](model, bad, y)
    assert_same(state_of(model), state_of(expected))
    assert_same(model.fit(ids, y, verbose=0).history, expected.fit(ids, y, verbose=0).history)


@pytest.mark.parametrize("eagerly", [False, True])
def test_training_ends_at_the_bad_step_and_before_the_epoch_hooks(device, eagerly):
    ids, y = texts(40)
    ids[17, 0] = 999
    expected, model, ended = text_model(), text_model(run_eagerly=eagerly), []
    options = {"batch_size": 8, "shuffle": False, "verbose": 0}
    expected.fit(ids[:16], y[:16], **options)
    hook = callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: ended.append(epoch))
    with pytest.raises(IndexError, match="999"):
        model.fit(ids, y, epochs=2, callbacks=[hook], **options)
    assert not ended
    assert_same(state_of(model), state_of(expected), 1e-6)


def test_a_label_out_of_range_is_an_error(device):
    model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(3, "softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    before = model.get_weights()
    with pytest.raises(IndexError, match=r"\b7\b.*\b3\b"):
        model.fit(X, np.full(len(X), 7), verbose=0)
    assert_same(model.get_weights(), before)


@pytest.mark.parametrize(
    ("x", "y", "options", "error", "message"),
    [
        (X[:, :5], Y, {}, ValueError, r"shape"),
        (X, np.ones((50, 3)), {}, ValueError, r"\(32, 3\)"),
        (X, Y[:-1], {}, ValueError, "cardinality"),
        (X[:0], Y[:0], {}, ValueError, "no batches"),
        (X.astype("complex64"), Y, {}, TypeError, "complex64"),
        (X.astype(str), Y, {}, (TypeError, ValueError), "str"),
        (X, Y, {"batch_size": -1}, ValueError, "batch_size=-1"),
        (X, Y, {"class_weight": [1, 2]}, ValueError, "class_weight"),
        (X, Y, {"class_weight": {0: 1}, "sample_weight": Y}, ValueError, "class_weight"),
    ],
    ids="features targets rows empty complex text batch_size class_weight both".split(),  # noqa: SIM905
)
def test_bad_data_is_refused(device, x, y, options, error, message):
    expected, model = dense_model(0.3), dense_model(0.3)
    for each in (expected, model):
        each.fit(X, Y, verbose=0)
    with pytest.raises(error, match=message):
        model.fit(x, y, verbose=0, **options)
    for each in (expected, model):
        each.fit(X, Y, verbose=0)
    assert_same(state_of(model), state_of(expected))


SHORT_OF_MEMORY = """
import keras, numpy as np
layers = keras.layers
model = keras.Sequential([keras.Input((1,)), layers.Dense(4096, "tanh"), layers.Dense(1)])
model.compile("adam", "mse")
x = np.ones((8192, 1), "float32")
model.fit(x[:64], x[:64], verbose=0)
before = [v.numpy() for v in model.weights + model.optimizer.variables]
try:
    model.fit(x, x, batch_size=8192, verbose=0)
except MemoryError as error:
    print("refused:", error)
after = [v.numpy() for v in model.weights + model.optimizer.variables]
print("intact:", all((a == b).all() for a, b in zip(before, after)))

wide = np.ones((6000, 2048), "float32")  # More than the device holds, so it must be streamed.
model = keras.Sequential([keras.Input((2048,)), layers.Dense(1)])
model.compile("sgd", "mae")
model.fit(wide, wide[:, 0], batch_size=100, verbose=0)
print("steps:", int(model.optimizer.iterations))
"""


def test_too_little_memory_is_an_error_and_large_data_is_streamed(device, tmp_path):
    limit = str(32 << 20)
    output = run_code(
        tmp_path, SHORT_OF_MEMORY, TINDRA_DEVICE=device.name, TINDRA_MEMORY_LIMIT=limit
    )
    refused, intact, steps = output.strip().splitlines()[-3:]
    assert refused.startswith("refused:")
    assert "memory" in refused
    assert (intact, steps) == ("intact: True", "steps: 60")


ENDLESS = """
import signal, keras, numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)
layers = keras.layers
model = keras.Sequential([layers.Dense(1024), layers.Dense(1024), layers.Dense(1)])
model.compile(keras.optimizers.Adam(1e-6), "mse")
x = np.ones((1_000_000, 1), "float32")
model.fit(x, x, batch_size=1, steps_per_epoch=20, verbose=0)
try:
    ready = keras.callbacks.LambdaCallback(lambda *_: print("training", flush=True))
    model.fit(x, x, batch_size=1, verbose=0, callbacks=[ready])
except KeyboardInterrupt:
    steps = int(model.optimizer.iterations)
    model.fit(x[:8], x[:8], batch_size=1, verbose=0)
    print(steps, int(model.optimizer.iterations) - steps, np.isfinite(model(x[:1])).all())
"""


def test_ctrl_c_ends_an_epoch_early(device, tmp_path):
    script = tmp_path / "endless.py"
    script.write_text(ENDLESS)
    process = start_script(script, TINDRA_DEVICE=device.name)
    assert process.stdout.readline() == "training\n", finish(process)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    steps, later_steps, finite = finish(process).split()
    assert 20 < int(steps) < 500_000
    assert (later_steps, finite) == ("8", "True")


def test_an_id_never_wraps_into_range(device):
    model = keras.Sequential([keras.layers.Embedding(5, 2)])
    with pytest.raises(IndexError, match=r"-1.*\b5\b"):
        model.predict(np.array([[1, -1]]), verbose=0)
    with pytest.raises(ValueError, match=str(2**32 + 1)):
        model.predict(np.array([[2**32 + 1]]), verbose=0)
    assert keras.ops.take(np.arange(5), [-1], axis=0).tolist() == [4]
