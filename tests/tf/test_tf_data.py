"""What comparing outcomes cannot show of datasets: order, memory, threads and the device feed."""

import codecs
import gzip
import threading
import weakref

import keras
import numpy as np
import pytest

import tindra.tf as tf
from keras_tindra.src import batches

Dataset = tf.data.Dataset
TABLE = 'age,town\n22,"Bath, UK"\n38,Ély\n'


def numbers(dataset):
    return [int(x) for x in dataset]


@pytest.mark.parametrize("size", [1, 5, 50, 500])
def test_a_shuffle_is_a_permutation_within_its_buffer(size):
    streamed = Dataset.range(50).shuffle(size, seed=1)
    in_memory = Dataset.from_tensor_slices(np.arange(50)).shuffle(size, seed=1)
    first, second = numbers(streamed), numbers(streamed)
    assert [first, second] == [numbers(in_memory), numbers(in_memory)]
    assert sorted(first) == list(range(50))
    assert all(x < place + size for place, x in enumerate(first))
    assert (first == second) == (size == 1)
    fixed = Dataset.range(50).shuffle(size, reshuffle_each_iteration=False)
    assert numbers(fixed) == numbers(fixed)


def test_a_shuffle_holds_only_its_buffer():
    alive = weakref.WeakValueDictionary()

    def elements():
        for i in range(200):
            yield alive.setdefault(i, np.zeros(2))

    assert max(len(alive) for _ in Dataset(elements).shuffle(10)) <= 12


def test_datasets_with_one_seed_stay_in_step_when_one_is_printed():
    images, masks = (Dataset.range(20).shuffle(20, seed=3).repeat(2) for _ in range(2))
    images = images.prefetch(2).map(lambda x: -x)
    repr(images)
    assert all(x == -y for x, y in Dataset.zip(images, masks))


def test_a_mapped_function_keeps_its_names_but_a_py_function_follows_them():
    scale, offset = 2, 0

    def shifted(x):
        return x + offset

    def scaled(x):
        return x * scale

    dataset = Dataset.range(3).map(lambda x: tf.numpy_function(shifted, [scaled(x)], tf.int64))
    scale, offset = 100, 1
    assert numbers(dataset) == [1, 3, 5]


def test_a_parallel_map_overlaps_its_calls_and_keeps_their_order():
    meeting = threading.Barrier(2, timeout=60)

    def wait(x):
        if x > 0:  # The first call runs alone.
            meeting.wait()
        return x

    dataset = Dataset.range(9).map(lambda x: tf.numpy_function(wait, [x], tf.int64), 2)
    assert numbers(dataset.prefetch(2)) == list(range(9))


def test_an_error_in_another_thread_reaches_the_reader():
    dataset = Dataset.from_tensor_slices(["1", "2", "x"]).map(tf.strings.to_number, 2).prefetch(1)
    with pytest.raises(ValueError, match="x"):
        list(dataset)


def test_each_element_gets_its_own_random_numbers():
    noise = Dataset.range(20).map(lambda _: tf.random.normal([]), 2)
    assert len({float(x) for x in noise.repeat(2)}) == 40


def test_resampling_reaches_its_target():
    rare = Dataset.range(3000).map(lambda x: tf.cast(x % 5 == 0, tf.int32))
    kinds = [int(kind) for kind, _ in rare.rejection_resample(lambda x: x, [0.5, 0.5], seed=0)]
    assert np.mean(kinds) == pytest.approx(0.5, abs=0.05)


PIPELINES = {
    "shuffled": (lambda rows: rows.shuffle(7, seed=0).batch(8).prefetch(1), {}),
    "endless": (lambda rows: rows.repeat().shuffle(30, seed=0).batch(8), {"steps_per_epoch": 7}),
    "repeated": (lambda rows: rows.batch(8).shuffle(2, seed=0).repeat(2).cache(), {}),
    "partial": (lambda rows: rows.skip(3).batch(4, True).take(3), {"steps_per_epoch": 2}),
}


@pytest.mark.filterwarnings("ignore:Your input ran out of data")
@pytest.mark.parametrize("name", PIPELINES)
def test_rows_in_memory_train_from_the_device_as_they_would_streamed(device, monkeypatch, name):
    make, options = PIPELINES[name]
    rng = np.random.default_rng(0)
    rows = Dataset.from_tensor_slices(({"x": rng.normal(size=(21, 3))}, rng.normal(size=21)))

    def losses(dataset):
        x = keras.Input((3,))
        model = keras.Model({"x": x}, keras.layers.Dense(1, kernel_initializer="ones")(x))
        model.compile("sgd", "mse")
        return model.fit(dataset, epochs=3, verbose=0, **options).history["loss"]

    streamed = losses(make(rows).map(lambda x, y: (x, y)))
    monkeypatch.delattr(batches.StreamedBatches, "groups")
    np.testing.assert_allclose(losses(make(rows)), streamed, 1e-5)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(TABLE.encode(), id="plain"),
        pytest.param(codecs.BOM_UTF8 + TABLE.replace("\n", "\r\n").encode(), id="windows"),
        pytest.param(TABLE.encode("utf-16"), id="utf-16"),
        pytest.param(TABLE.rstrip().encode(), id="unended"),
    ],
)
def test_text_files_are_read_as_people_save_them(tmp_path, data):
    (path := tmp_path / "table.csv").write_bytes(data)
    (packed := tmp_path / "table.gz").write_bytes(gzip.compress(data))
    for lines in tf.data.TextLineDataset(path), tf.data.TextLineDataset(packed, "GZIP"):
        assert [x.decode() for x in lines.as_numpy_iterator()] == TABLE.splitlines()
    (table,) = tf.data.experimental.make_csv_dataset(str(path), 2, num_epochs=1, shuffle=False)
    assert table["age"].numpy().tolist() == [22, 38]
    assert table["town"].numpy().tolist() == [b"Bath, UK", "Ély".encode()]


def test_a_bad_record_is_named_by_its_line(tmp_path):
    (path := tmp_path / "table.csv").write_text(TABLE + "old,York\n", encoding="utf-8")
    records = tf.data.experimental.CsvDataset(path, [0, ""], header=True)
    with pytest.raises(ValueError, match=r"Line 4 of .*table\.csv has 'old'"):
        list(records)
    assert len(list(records.ignore_errors())) == 2


def test_a_setting_that_changes_after_map_is_reported():
    options = {"shift": 0}

    class Loader:
        def scaled(self, x):
            return x * self.scale + options["shift"]

        def load(self, scale):
            self.scale = scale
            return tf.data.Dataset.range(2).map(self.scaled)

    loader = Loader()
    first = loader.load(2)
    options["shift"] = 1
    second = loader.load(3)
    with pytest.warns(UserWarning, match="scaled reads scale of self, shift of options") as caught:
        assert list(first.as_numpy_iterator()) == list(second.as_numpy_iterator()) == [1, 4]
    assert len(caught) == 1
