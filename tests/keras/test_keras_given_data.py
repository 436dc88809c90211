"""Data is used as it is given: when it changes, batch by batch, and in its own types."""

import functools
import time
from operator import attrgetter
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import callbacks, layers, ops
from keras_support import assert_same

from keras_tindra.src import adapters, batches

pytestmark = pytest.mark.usefixtures("device")


def summing(width=1, dtype=None, loss="mae"):
    layer = layers.Dense(1, kernel_initializer="ones", use_bias=False, dtype=dtype)
    model = keras.Sequential([keras.Input((width,), dtype=dtype), layer])
    model.compile(keras.optimizers.SGD(0.0), loss)
    return model


def double(array, *_):
    array *= 2


class ThroughModel(callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        double(self.model.given)


def through_getter(box):
    return callbacks.LambdaCallback(on_epoch_end=lambda *_: double(attrgetter("inner")(box)))


CHANGERS = {
    "closure": lambda x: callbacks.LambdaCallback(on_epoch_end=lambda *_: double(x)),
    "partial": lambda x: callbacks.LambdaCallback(on_epoch_end=functools.partial(double, x)),
    "schedule": lambda x: callbacks.LearningRateScheduler(lambda n: (n and double(x)) or 0.0),
    "subclass": lambda x: ThroughModel(),
    "getter": lambda x: through_getter(SimpleNamespace(inner=x)),
    "file": lambda x: callbacks.LambdaCallback(
        on_epoch_end=lambda *_, path=str(x.filename): double(np.load(path, "r+"))
    ),
}


@pytest.mark.parametrize("name", CHANGERS)
def test_fit_sees_what_a_callback_changes(name, tmp_path):
    model = summing()
    np.save(tmp_path / "x.npy", np.ones((4, 1), "float32"))
    x = model.given = np.load(tmp_path / "x.npy", "r+")
    logs = model.fit(x, np.zeros(4), epochs=3, callbacks=[CHANGERS[name](x)], verbose=0).history
    assert logs["loss"] == [1, 2, 4]


@pytest.mark.parametrize("streamed", [False, True])
def test_changes_reach_converted_and_split_data_and_class_weights(monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(batches, "fits_on", lambda *_: False)
    x, y = np.array([[3.0], [3.0], [5.0], [5.0]]), np.zeros(4, "int64")

    def change(*_):
        x[:], y[:] = x + 4, 1

    options = {"validation_split": 0.5, "class_weight": {1: 10.0}, "epochs": 2, "verbose": 0}
    hook = callbacks.LambdaCallback(on_epoch_end=change)
    logs = summing().fit(x, y, callbacks=[hook], **options).history
    assert logs == {"loss": [3, 60], "val_loss": [5, 8]}


def test_data_that_does_not_change_is_uploaded_once(monkeypatch, tmp_path):
    uploads, upload = [], batches.ResidentBatches._upload
    monkeypatch.setattr(
        batches.ResidentBatches, "_upload", lambda self: uploads.append(1) or upload(self)
    )
    hooks = [
        callbacks.BackupAndRestore(tmp_path / "backup"),
        callbacks.CSVLogger(tmp_path / "log.csv"),
        callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True),
        callbacks.ModelCheckpoint(tmp_path / "model.keras", "loss", save_best_only=True),
        callbacks.ReduceLROnPlateau("loss"),
        callbacks.TerminateOnNaN(),
    ]
    x, model = np.ones((4, 1)), summing()
    for _ in range(2):  # By the second run the callbacks hold the functions that they choose.
        model.fit(x, x, epochs=2, callbacks=hooks)
    printing = callbacks.LambdaCallback(on_epoch_end=lambda *_: print(x))
    model.fit(x, ops.array(x), epochs=2, callbacks=[printing])
    assert len(uploads) == 3


def test_a_callback_that_only_keeps_time_costs_no_checksum(monkeypatch):
    class Timer(callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            ends.append(time.monotonic())
            self.model.stop_training = len(ends) == 2

    monkeypatch.delattr(adapters, "_checksum")
    x, ends = np.ones((4, 1)), []
    summing().fit(x, x, epochs=9, callbacks=[Timer()], verbose=0)
    assert len(ends) == 2


def numbered(count):
    x = np.zeros((1, 1), "float32")
    for number in range(count):
        x[:] = number
        yield x, np.zeros(1)


def test_each_batch_of_a_generator_is_used_once():
    model, train, held = summing(), numbered(99), numbered(99)
    options = {"steps_per_epoch": 1, "validation_steps": 3, "shuffle": False, "verbose": 0}
    logs = model.fit(train, validation_data=held, epochs=3, **options).history
    assert logs == {"loss": [0, 1, 2], "val_loss": [1, 4, 7]}
    assert [model.evaluate(train, steps=1, verbose=0) for _ in range(2)] == [3, 4]
    assert model.predict(train, steps=3, verbose=0)[:, 0].tolist() == [5, 6, 7]
    assert next(train)[0].item() == 8


def test_a_generator_that_has_ended_is_not_replayed():
    model = summing()
    with pytest.warns(UserWarning, match="ran out of data"):
        model.fit(numbered(3), epochs=2, shuffle=False, verbose=0)
    assert int(model.optimizer.iterations) == 3


def test_a_masked_feature_is_nan():
    x = np.ma.array([[1, 2], [3, 4]], mask=[[False, False], [True, False]])
    assert_same(summing(2).predict(x, verbose=0), np.array([[3], [np.nan]]))


def test_a_table_of_mixed_columns_trains():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "count": [1, 2, 3, 4],
            "flag": [True, False, True, False],
            "nullable": pd.array([10, 20, 30, 40], "Int64"),
            "maybe": pd.array([False, False, True, True], "boolean"),
            "share": pd.array([0.5] * 4, "Float32"),
            "level": pd.Categorical([100, 100, 200, 200]),
        }
    )
    sums, model = np.array([[112.5], [122.5], [235.5], [245.5]]), summing(6)
    for x in frame, frame.to_numpy(), ((frame[i : i + 2],) for i in (0, 2)):
        assert_same(model.predict(x, verbose=0), sums)
    logs = model.fit(frame, frame["nullable"], validation_split=0.5, verbose=0).history
    assert logs == {"loss": [102.5], "val_loss": [205.5]}
    frame.loc[0, "nullable"] = frame.loc[1, "maybe"] = pd.NA
    sums[:2] = np.nan
    assert_same(model.predict_on_batch(frame), sums)
    with pytest.raises(IndexError, match="whole numbers"):
        np.asarray(layers.Embedding(50, 1)(frame["nullable"]))
    with pytest.raises(ValueError, match="missing"):
        ops.cast(frame["nullable"], "int32")


@pytest.mark.parametrize("streamed", [False, True])
def test_a_float64_model_gets_its_data_unrounded(monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(batches, "fits_on", lambda *_: False)
    model = summing(dtype="float64", loss=keras.losses.MeanAbsoluteError(dtype="float64"))
    x = np.full((2, 1), 1e8 + 0.1)
    for outputs in model.predict(x, verbose=0), model.predict_on_batch(x), model(x):
        assert outputs.tolist() == x.tolist()
    logs = model.fit(x, x - 0.25, validation_split=0.5, verbose=0).history
    assert_same(logs, {"loss": [0.25], "val_loss": [0.25]}, 1e-7)
    assert model.train_on_batch(x, x - 0.25) == pytest.approx(0.25)


@pytest.mark.parametrize("tenth", [0.1, [0.1], np.float64(0.1), np.array([0.1])], ids=repr)
def test_operands_join_float64_work_unrounded(tenth):
    one, vector = ops.ones(1, "float64"), np.reshape(tenth, 1) if np.ndim(tenth) == 0 else tenth
    results = [
        ops.multiply(one, tenth),
        ops.minimum(tenth, one),
        ops.where([False], one, tenth),
        ops.matmul(one, vector),
        ops.concatenate([one, vector])[1],
        ops.solve(one[None], vector),
        ops.cast(ops.convert_to_tensor(tenth), "float64"),
        layers.Identity(dtype="float64")(np.reshape(tenth, 1)),
    ]
    assert [each.item() for each in results] == [0.1] * len(results)
    assert ops.equal(one / 10, tenth).item()
    assert ops.multiply(one, ops.cast(ops.array(tenth), "float32")).item() == float(np.float32(0.1))
