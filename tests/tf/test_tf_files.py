"""Checkpoints, summaries and `gfile`."""

import os
import struct

import keras
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import tindra.tf as tf


@pytest.fixture
def prefix(tmp_path):
    return tf.train.Checkpoint(w=tf.Variable([1.0, 2.0])).save(tmp_path / "ckpt")


def test_a_checkpoint_is_numpys_archive_with_a_version(prefix, tmp_path):
    stored = {name: x.tolist() for name, x in np.load(f"{prefix}.npz").items()}
    assert stored == {"/save_counter": 1, "/w": [1, 2], "tindra_checkpoint_version": 1}
    assert sorted(os.listdir(tmp_path)) == ["checkpoints.json", "ckpt-1.npz"]
    assert tf.train.list_variables(tmp_path) == [("save_counter", []), ("w", [2])]
    assert tf.train.load_variable(prefix, "w").tolist() == [1, 2]


def test_a_failed_save_leaves_the_earlier_files(prefix, tmp_path, monkeypatch):
    def fail(file, **values):
        file.write(b"half")
        raise OSError("The disk is full")

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="full"):
        tf.train.Checkpoint(w=tf.Variable([3.0, 4.0])).save(tmp_path / "ckpt")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_other_files_are_refused_by_name(prefix, tmp_path):
    state = tf.train.Checkpoint(w=tf.Variable([0.0]))
    with pytest.raises(ValueError, match=r"shape \(2,\) for /w"):
        state.restore(prefix)
    np.savez(tmp_path / "later.npz", tindra_checkpoint_version=2)
    with pytest.raises(ValueError, match="version 2, expected 1"):
        state.restore(tmp_path / "later")
    os.truncate(f"{prefix}.npz", 100)
    with pytest.raises(ValueError, match="damaged"):
        state.restore(prefix)
    (theirs := tmp_path / "theirs").mkdir()
    for name in "checkpoint", "ckpt-1.index":
        (theirs / name).touch()
    with pytest.raises(ValueError, match=r"ckpt-1\.index is TensorFlow's own"):
        state.restore(theirs / "ckpt-1")
    with pytest.raises(ValueError, match="TensorFlow's own"):
        tf.train.latest_checkpoint(theirs)


@pytest.mark.parametrize("wrap", [tf.function, lambda f: f], ids=["compiled", "eager"])
def test_variables_that_are_made_later_get_their_values(tmp_path, wrap):
    def start():
        model = keras.Sequential([keras.layers.Dense(2), keras.layers.BatchNormalization()])
        state = tf.train.Checkpoint(model=model, optimizer=keras.optimizers.Adam(0.1))

        def step():
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.exp(model(tf.eye(3), training=True)))
            weights = model.trainable_weights
            state.optimizer.apply(tape.gradient(loss, weights), weights)
            return loss

        return state, tf.train.CheckpointManager(state, tmp_path, 1), wrap(step)

    _, manager, step = start()
    step()
    manager.save()
    expected = [step() for _ in range(3)]
    state, manager, step = start()
    status = state.restore(manager.latest_checkpoint)
    np.testing.assert_allclose([step() for _ in range(3)], expected, 1e-6)
    status.assert_consumed()


def events_in(folder):
    """Each record has its length and a checksum before it, and a checksum after."""
    (path,) = folder.iterdir()
    data = path.read_bytes()
    while data:
        (length,) = struct.unpack("<Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        yield from ((value.tag, event.step, value.simple_value) for value in event.summary.value)


def test_summaries_are_written_at_each_call(tmp_path):
    writer = tf.summary.create_file_writer(tmp_path)

    @tf.function
    def log(step):
        with writer.as_default(), tf.summary.record_if(step != 1):
            tf.summary.scalar("half", step / 2, step)

    for step in range(4):
        log(tf.constant(step, tf.int64))
    with writer.as_default(step=7):
        tf.summary.histogram("weights", tf.range(9.0))
        tf.summary.image("picture", tf.ones((1, 4, 4, 1)))
        tf.summary.text("note", "fine")
    writer.close()
    events = list(events_in(tmp_path))
    assert events[:3] == [("half", 0, 0), ("half", 2, 1), ("half", 3, 1.5)]
    assert [(tag[:4], step) for tag, step, _ in events[3:]] == [
        ("weig", 7),
        ("pict", 7),
        ("note", 7),
    ]


def test_gfile(tmp_path):
    gfile, folder = tf.io.gfile, str(tmp_path / "a")
    gfile.makedirs(gfile.join(folder, "b"))
    gfile.mkdir(folder)
    tf.io.write_file(first := gfile.join(folder, "1.txt"), "text")
    gfile.copy(first, second := gfile.join(folder, "2.txt"))
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.rename(first, second)
    assert gfile.glob(f"{folder}/*.txt") == [first, second]
    assert tf.io.matching_files(f"{folder}/1*").numpy().tolist() == [first.encode()]
    gfile.remove(first)
    assert sorted(gfile.listdir(folder)) == ["2.txt", "b"]
    assert next(gfile.walk(folder)) == (folder, ["b"], ["2.txt"])
    assert (gfile.stat(second).length, gfile.isdir(second)) == (4, False)
    gfile.rmtree(folder)
    assert not gfile.exists(folder)
