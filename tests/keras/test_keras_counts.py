"""Speed, by counting what a device is asked to do."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers
from keras_support import dense_model, table, text_model, texts

from keras_tindra.src import loops


def counted(device, action):
    """How much each of the device's counters grows during `action`."""
    names = ["programs_compiled", "kernels_compiled", "launches", "allocations", "waits"]
    device.synchronize()
    before = device.statistics()
    action()
    after = device.statistics()
    return {name: getattr(after, name) - getattr(before, name) for name in names}


def quietly(method, *data, **options):
    return lambda: method(*data, batch_size=4, verbose=0, **options)


@pytest.mark.opencl
@pytest.mark.parametrize("kind", ["dense", "text"])
def test_a_steady_step_never_compiles_allocates_or_waits(device, kind):
    scores = {"metrics": ["accuracy", keras.metrics.AUC()]}
    model = dense_model(0.2, **scores) if kind == "dense" else text_model(**scores)
    data = table(200) if kind == "dense" else texts(200)
    quietly(model.fit, *data, epochs=2)()
    few, many = (counted(device, quietly(model.fit, *data, steps_per_epoch=n)) for n in (5, 50))
    assert many["programs_compiled"] == many["kernels_compiled"] == many["allocations"] == 0
    assert many["waits"] == few["waits"] <= 2
    assert many["launches"] > few["launches"]


def test_new_data_of_the_same_shape_is_not_traced_again(device):
    traces = []

    class Counting(keras.Model):
        def compute_loss(self, *arguments, **options):
            traces.append(None)
            return super().compute_loss(*arguments, **options)

    model = dense_model(kind=Counting)

    def use(seed):
        quietly(model.fit, *table(seed=seed), validation_data=table(10, seed))()
        quietly(model.evaluate, *table(seed=seed))()
        quietly(model.predict, table(seed=seed)[0])()
        model.train_on_batch(*table(seed=seed))

    use(0)
    traces.clear()
    assert counted(device, lambda: use(1))["programs_compiled"] == 0
    assert not traces


def test_callbacks_of_whole_epochs_leave_many_steps_to_a_call(device, tmp_path, monkeypatch):
    model, counts = dense_model(), []
    hooks = [callbacks.ModelCheckpoint(tmp_path / "m.keras"), callbacks.EarlyStopping("loss")]
    monkeypatch.setattr("keras_tindra.src.feed._SECONDS_PER_CALL", 1e6)
    step = model.make_train_function()
    repeat = type(step).repeat

    def recording(self, count, *arguments):
        counts.append(count)
        return repeat(self, count, *arguments)

    monkeypatch.setattr(type(step), "repeat", recording)
    model.fit(*table(402), batch_size=4, verbose=2, callbacks=hooks)
    assert counts == [1, 1, 98, 1]


@pytest.mark.parametrize("cell", [pytest.param(layers.LSTM, marks=pytest.mark.opencl), layers.GRU])
def test_launches_do_not_depend_on_the_sequence_length(device, cell):
    model, launches = text_model(cell), []
    for steps in (600, 4800):
        data = texts(16, steps)
        model.train_on_batch(*data)
        launches.append(counted(device, lambda data=data: model.train_on_batch(*data))["launches"])
    # A GPU gives a few of the larger sums a second kernel, but no kernel is launched for each step.
    spare = 0 if device.name.startswith("cpu") else 6
    assert launches[0] > 0
    assert abs(launches[1] - launches[0]) <= spare


@pytest.mark.opencl
def test_each_batch_size_costs_no_kernels_and_no_lasting_memory(device):
    model, (x, _) = dense_model(), table(299)
    expected = model.predict_on_batch(x)
    reserved = device.statistics().bytes_reserved

    def sweep():
        for rows in range(1, 300):
            np.testing.assert_allclose(model.predict_on_batch(x[:rows]), expected[:rows], atol=1e-6)

    assert counted(device, sweep)["kernels_compiled"] <= 12
    assert device.statistics().bytes_reserved - reserved < 8 << 20


def test_predictions_do_not_pile_up_on_the_device(device, monkeypatch):
    monkeypatch.setattr(loops, "_HELD_BYTES", 1 << 20)
    model = keras.Sequential([keras.Input((1,)), layers.Dense(4096, kernel_initializer="ones")])
    x, reserved = np.arange(8192, dtype="float32")[:, None], []

    def rows():
        for start in range(0, len(x), 64):
            reserved.append(device.statistics().bytes_reserved)
            yield (x[start : start + 64],)

    outputs = model.predict(rows(), verbose=0)
    assert (outputs == x).all()
    assert max(reserved) - reserved[0] < outputs.nbytes / 8
