"""A checkpoint is PREFIX.npz, and its folder's `checkpoints.json` lists the prefixes there."""

import json
import os
import zipfile
from typing import Any

import numpy as np

import tindra
from tindra.tf._files import replacing

_VERSION = 1
_VERSION_KEY = "tindra_checkpoint_version"
_LIST = "checkpoints.json"
_FOREIGN = (
    "{} is TensorFlow's own checkpoint, which Tindra cannot read. In TensorFlow, save the weights "
    "with model.save_weights('model.weights.h5') or numpy.savez, and load those."
)


def _check_version(path: str, found: Any) -> None:
    if found != _VERSION:
        raise ValueError(f"{path} has the format version {found}, expected {_VERSION}")


def _is_writer() -> bool:
    return tindra.distributed.rank() == 0


def write(prefix: str, values: dict[str, Any]) -> None:
    if _is_writer():
        with replacing(f"{prefix}.npz") as file:
            np.savez(file, **values, **{_VERSION_KEY: _VERSION})  # type: ignore[arg-type]
    tindra.distributed.barrier()


def read(prefix: str) -> dict[str, Any]:
    path = f"{prefix}.npz"
    if not os.path.exists(path) and os.path.exists(f"{prefix}.index"):
        raise ValueError(_FOREIGN.format(f"{prefix}.index"))
    with open(path, "rb") as file:
        try:
            values = dict(np.load(file))
        except (zipfile.BadZipFile, EOFError, ValueError) as error:
            raise ValueError(f"{path} is damaged or is not a checkpoint: {error}") from None
    _check_version(path, values.pop(_VERSION_KEY, None))
    return values


def remove(prefix: str) -> None:
    if _is_writer() and os.path.exists(f"{prefix}.npz"):
        os.remove(f"{prefix}.npz")


def listed(folder: str) -> list[str]:
    """The folder's prefixes, oldest first."""
    path = os.path.join(folder, _LIST)
    if not os.path.exists(path):
        if os.path.isfile(theirs := os.path.join(folder, "checkpoint")):
            raise ValueError(_FOREIGN.format(theirs))
        return []
    with open(path, "rb") as file:
        try:
            state = json.load(file)
            version, names = state["version"], state["checkpoints"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a list of checkpoints: {error!r}") from None
    _check_version(path, version)
    return [os.path.join(folder, os.path.basename(name)) for name in names]


def record(folder: str, prefixes: list[str]) -> None:
    if _is_writer():
        state = {"version": _VERSION, "checkpoints": list(map(os.path.basename, prefixes))}
        with replacing(os.path.join(folder, _LIST)) as file:
            file.write(json.dumps(state, indent=1).encode())
    tindra.distributed.barrier()
