"""Whenever a save is killed, what it leaves loads as the old model or as the new one."""

import os
import shutil
import sys

import keras
import numpy as np
import pytest
from keras import callbacks, layers
from keras_support import run_code


def filled(value):
    model = keras.Sequential([keras.Input((16,)), layers.Dense(16), layers.Dense(16)])
    model.set_weights([np.full(weight.shape, value) for weight in model.weights])
    return model


def values_in(model):
    return set(np.concatenate([weight.ravel() for weight in model.get_weights()]).tolist())


def states_during(action, folder, copies):
    """Copies of `folder` as a kill would leave it, whenever a file or a weight is touched."""
    states = []

    def copy(frame, event, function):
        name = frame.f_code.co_name if event == "call" else getattr(function, "__name__", "")
        if name in ("convert_to_numpy", "dumps", "replace", "unlink", "link"):
            states.append(shutil.copytree(folder, copies / str(len(states))))

    sys.setprofile(copy)
    try:
        action()
    finally:
        sys.setprofile(None)
    return [*states, folder]


def by_weights(path):
    model = filled(0)
    model.load_weights(path)
    return model


FORMATS = {
    "m.keras": (lambda model, path: model.save(path), keras.saving.load_model),
    "m.h5": (lambda model, path: model.save(path), keras.saving.load_model),
    "m": (lambda model, path: model.save(path, zipped=False), keras.saving.load_model),
    "m.weights.h5": (lambda model, path: model.save_weights(path), by_weights),
    "m.weights.json": (lambda model, path: model.save_weights(path, True, 1.2e-6), by_weights),
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_old_file_stays_whole_until_the_new_one_is(name, tmp_path):
    (save, load), folder = FORMATS[name], tmp_path / "models"
    folder.mkdir()
    save(filled(1), folder / name)
    files, new = sorted(folder.rglob("*")), filled(2)
    states = states_during(lambda: save(new, folder / name), folder, tmp_path)
    found = [values_in(load(state / name)) for state in states]
    assert found == [{1}] * found.count({1}) + [{2}] * found.count({2})
    assert (found[0], found[-1]) == ({1}, {2})
    assert sorted(folder.rglob("*")) == files


def test_a_backup_always_resumes_at_the_epoch_of_its_weights(tmp_path):
    def backup_of(model, folder):
        model.compile(None, "mse")
        backup = callbacks.BackupAndRestore(folder)
        backup.set_model(model)
        return backup

    folder = tmp_path / "backup"
    backup_of(filled(1), folder).on_epoch_end(0)
    later = backup_of(filled(2), folder)
    for state in states_during(lambda: later.on_epoch_end(1), folder, tmp_path):
        backup_of(model := filled(0), state).on_train_begin()
        assert values_in(model) == {model._initial_epoch}
    (folder / "latest.weights.h5").unlink()
    backup_of(model := filled(0), folder).on_train_begin()
    assert not model._initial_epoch


KILLED = """
import os, signal, sys, keras, numpy as np
model = keras.Sequential([keras.Input((16,)), keras.layers.Dense(16)])
model.layers[0].save_own_variables = lambda store: os.kill(os.getpid(), signal.SIGKILL)
model.compile("sgd", "mse")
checkpoint = keras.callbacks.ModelCheckpoint(sys.path[0] + "/m.keras")
model.fit(np.ones((1, 16)), np.ones((1, 16)), callbacks=[checkpoint], verbose=0)
"""


def test_the_next_save_clears_up_after_a_killed_checkpoint(tmp_path):
    filled(1).save(tmp_path / "m.keras")
    run_code(tmp_path, KILLED, succeeds=False, TINDRA_DEVICE="cpu")
    assert values_in(keras.saving.load_model(tmp_path / "m.keras")) == {1}
    assert len(os.listdir(tmp_path)) == 3
    filled(2).save(tmp_path / "m.keras")
    assert sorted(os.listdir(tmp_path)) == ["m.keras", "script.py"]


def test_a_link_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.keras"
    real.touch(0o640)
    link.symlink_to(real)
    filled(1).save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert values_in(keras.saving.load_model(link)) == {1}


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent'"):
        filled(1).save(tmp_path / "absent" / "m.keras")
