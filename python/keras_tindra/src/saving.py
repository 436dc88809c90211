"""Makes Keras's models, weights and backups replace the old ones whole or not at all."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]
from keras.src.utils import file_utils

from keras_tindra.src.staging import move, replacing, stage_in
from keras_tindra.src.wrapping import Function, around

_PROGRESS = "tindra_training_metadata"


def _is_local(path: Any) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    return not (file_utils.is_remote_path(path) or str(path).startswith("hf://"))


@around
def _saving_model(save: Function, /, model: Any, filepath: Any, *args: Any, **kwargs: Any) -> None:
    if not _is_local(filepath):
        save(model, filepath, *args, **kwargs)
    elif str(filepath).endswith((".keras", ".h5", ".hdf5")):
        if not str(filepath).endswith(".keras"):
            Path(filepath).parent.mkdir(parents=True, exist_ok=True)  # As Keras does for these.
        with replacing(filepath) as staged:
            save(model, str(staged), *args, **kwargs)
    elif kwargs.get("zipped", True):
        save(model, filepath, *args, **kwargs)  # It refuses the name.
    else:
        Path(filepath).mkdir(parents=True, exist_ok=True)
        with stage_in(Path(filepath)) as stage:
            save(model, str(stage), *args, **kwargs)
            move(stage, Path(filepath))


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # The file system has no hard links.
        shutil.copyfile(source, target)


def _move_shards(stage: Path, folder: Path) -> None:
    """The index names the shards, so it points to spare links while the old ones are replaced."""
    (index,) = stage.glob("*.json")
    shards = sorted(stage.glob("*.h5"))
    spare_prefix = f".{index.name}.spare"
    if (folder / index.name).exists():
        spares = {shard.name: f"{spare_prefix}{stage.name}.{shard.name}" for shard in shards}
        for shard in shards:
            _link(shard, stage / "spare")
            move(stage / "spare", folder / spares[shard.name])
        interim = json.loads(index.read_text())
        for path, names in interim["weight_map"].items():
            names_now = spares[names] if isinstance(names, str) else [spares[x] for x in names]
            interim["weight_map"][path] = names_now
        (stage / "interim").write_text(json.dumps(interim))
        move(stage / "interim", folder / index.name)
    for file in *shards, index:
        move(file, folder / file.name)
    for file in folder.iterdir():
        if file.name.startswith(spare_prefix):
            file.unlink()


@around
def _saving_weights(
    save: Function,
    /,
    model: Any,
    filepath: Any,
    max_shard_size: Any = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    ends = ".weights.h5" if max_shard_size is None else ("weights.h5", "weights.json")
    if not (_is_local(filepath) and str(filepath).endswith(ends)):
        save(model, filepath, max_shard_size, *args, **kwargs)
    elif max_shard_size is None:
        with replacing(filepath) as staged:
            save(model, staged, None, *args, **kwargs)
    else:
        with stage_in(folder := Path(filepath).parent) as stage:
            save(model, stage / Path(filepath).name, max_shard_size, *args, **kwargs)
            _move_shards(stage, folder)


def _write_progress(callback: Any, progress: str) -> None:
    with replacing(callback._training_metadata_path) as staged:
        staged.write_text(progress)


@around
def _backing_up(save: Function, callback: Any) -> None:
    """A backup is two files. The weights hold a copy of the other, so one move commits both."""
    if not _is_local(callback.backup_dir):
        save(callback)
        return
    os.makedirs(callback.backup_dir, exist_ok=True)
    for latest, previous in (
        (callback._weights_path, callback._prev_weights_path),
        (callback._training_metadata_path, callback._prev_training_metadata_path),
    ):
        if callback.double_checkpoint and os.path.exists(latest):
            with replacing(previous) as staged:
                shutil.copyfile(latest, staged)
    progress = json.dumps({"epoch": callback._current_epoch, "batch": callback._last_batch_seen})
    with replacing(callback._weights_path) as staged:
        callback.model.save_weights(filepath=str(staged), overwrite=True)
        with h5py.File(staged, "r+") as file:
            file.attrs[_PROGRESS] = progress
    _write_progress(callback, progress)


@around
def _restoring(load: Function, callback: Any) -> None:
    if _is_local(callback.backup_dir):
        if not os.path.exists(callback._weights_path):  # The backup was half deleted.
            Path(callback._training_metadata_path).unlink(missing_ok=True)
        else:
            with h5py.File(callback._weights_path, "r") as file:
                if _PROGRESS in file.attrs:
                    _write_progress(callback, file.attrs[_PROGRESS])
    load(callback)


def install() -> None:
    from keras.src.callbacks import BackupAndRestore
    from keras.src.legacy.saving import legacy_h5_format as legacy
    from keras.src.saving import saving_lib

    saving_lib.save_model = _saving_model(saving_lib.save_model)
    saving_lib.save_weights_only = _saving_weights(saving_lib.save_weights_only)
    legacy.save_model_to_hdf5 = _saving_model(legacy.save_model_to_hdf5)
    BackupAndRestore._save_model = _backing_up(BackupAndRestore._save_model)
    BackupAndRestore._load_model = _restoring(BackupAndRestore._load_model)
