"""Has one rank write each of Keras's files, while the others wait for it."""

import functools
import os
import sys
import traceback
from typing import Any

from keras_tindra.src import ranks
from keras_tindra.src.wrapping import Function, around
from tindra import _core, distributed


def _once(owner: Any, name: str, path_of: Function) -> None:
    write = getattr(owner, name)

    @functools.wraps(write)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        path = path_of(*args, **kwargs)
        if not isinstance(path, str | os.PathLike):
            write(*args, **kwargs)  # To a file object, which is this rank's own.
            return
        pending = sys.exception()
        try:
            _core.once_for(os.fsencode(path), lambda: write(*args, **kwargs))
        except ValueError:
            # As after `try: fit() finally: save()`, where Keras would hide what this rank raised.
            if pending is not None:
                traceback.print_exception(pending)
            raise

    setattr(owner, name, wrapper)


@around
def _on_first_rank(hook: Function, /, *args: Any, **kwargs: Any) -> None:
    if distributed.rank() == 0:
        with distributed.local():
            hook(*args, **kwargs)


@around
def _sharing_best(save: Function, /, callback: Any, *args: Any, **kwargs: Any) -> None:
    save(callback, *args, **kwargs)
    callback.best = ranks.from_first("a checkpoint", callback.best)


@functools.cache
def install() -> None:
    # These modules import the backend, so they are not there yet when it loads.
    from keras.src import callbacks
    from keras.src.legacy.saving import legacy_h5_format
    from keras.src.saving import saving_lib

    for module, name in (
        (saving_lib, "save_model"),
        (saving_lib, "save_weights_only"),
        (legacy_h5_format, "save_model_to_hdf5"),
    ):
        _once(module, name, lambda model, filepath, *_, **__: filepath)
    _once(callbacks.ModelCheckpoint, "_save_model", lambda self, *_, **__: self.filepath)
    callbacks.ModelCheckpoint._save_model = _sharing_best(callbacks.ModelCheckpoint._save_model)
    for name in "on_train_begin", "_save_model", "on_train_end":
        _once(callbacks.BackupAndRestore, name, lambda self, *_, **__: self.backup_dir)
    for name in "on_train_begin", "on_epoch_end", "on_train_end":
        _once(callbacks.CSVLogger, name, lambda self, *_, **__: self.filename)
    for kind in callbacks.TensorBoard, callbacks.RemoteMonitor:
        for name, hook in list(vars(kind).items()):
            if name.startswith("on_") or name == "set_model":
                setattr(kind, name, _on_first_rank(hook))
