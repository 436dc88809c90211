"""Where `fit` gets its batches from, and when."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers
from keras_support import assert_same, dense_model, state_of, table

pytestmark = pytest.mark.usefixtures("device")
X, Y = table(24)


class Logged(keras.utils.PyDataset):
    def __init__(self, events, batches=3):
        super().__init__()
        self.events, self.batches = events, batches

    def __len__(self):
        return self.batches

    def __getitem__(self, index):
        self.events.append(f"get {index}")
        return X[8 * index : 8 * index + 8], Y[8 * index : 8 * index + 8]

    def on_epoch_end(self):
        self.events.append("end")


@pytest.mark.parametrize(
    ("method", "mode"), [("fit", "train"), ("evaluate", "test"), ("predict", "predict")]
)
def test_the_next_batch_is_prepared_before_the_host_waits_for_a_step(method, mode):
    events = []
    hooks = {
        f"on_{mode}_begin": lambda logs: events.clear(),
        f"on_{mode}_batch_end": lambda batch, logs: events.append(f"done {batch}"),
    }
    options = {"shuffle": False} if method == "fit" else {}
    run = getattr(dense_model(), method)
    run(Logged(events), callbacks=[callbacks.LambdaCallback(**hooks)], verbose=0, **options)
    assert events == ["get 0", "get 1", "done 0", "get 2", "done 1", "done 2", "end"]


def test_a_generator_may_fill_one_buffer_again_and_again():
    def refilled():
        x, y = np.empty_like(X[:8]), np.empty_like(Y[:8])
        for start in 0, 8, 16:
            x[:], y[:] = X[start : start + 8], Y[start : start + 8]
            yield x, y

    expected, model = dense_model(), dense_model(steps_per_execution=2)
    for x, y in refilled():
        expected.train_on_batch(x, y)
    hook = callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)
    model.fit(refilled(), shuffle=False, callbacks=[hook], verbose=0)
    assert_same(state_of(model), state_of(expected), 1e-6)


@pytest.mark.parametrize("eagerly", [False, True])
def test_an_empty_batch_changes_nothing(eagerly):
    def outcome(batches):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((6,)), layers.BatchNormalization(), layers.Dense(1)])
        model.compile("adam", "mse", run_eagerly=eagerly)
        data = Logged([], batches)
        history = model.fit(data, epochs=2, validation_data=data, shuffle=False, verbose=0).history
        return history, state_of(model)

    assert_same(outcome(batches=4), outcome(batches=3))
