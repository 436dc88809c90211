"""`tf.keras`. This module puts in its own place the package that Keras keeps for TensorFlow."""

import functools
import importlib
import sys
from types import ModuleType
from typing import NoReturn

if "keras" not in sys.modules:
    import _tindra_keras_bridge  # noqa: F401

import keras
from keras.src.legacy import backend as legacy

from tindra import tf
from tindra.tf._keras_backend import FUNCTIONS


def _refuse(name: str, *args: object, **kwargs: object) -> NoReturn:
    raise NotImplementedError(
        f"tf.keras.backend.{name} is written in TensorFlow 1, which is left out of Tindra. "
        "Use keras.ops or keras.random instead."
    )


def _package() -> ModuleType:
    if keras.config.backend() != "tindra":
        raise ImportError(
            f"tf.keras needs Keras on Tindra, but it was imported on {keras.config.backend()}. "
            "Set KERAS_BACKEND=tindra before Keras is imported."
        )
    package = importlib.import_module("keras._tf_keras.keras")
    # It lacks a few of Keras's names, and its AlphaDropout is written in TensorFlow.
    vars(package).setdefault("saving", keras.saving)
    for part in ("layers", "losses", "metrics"):
        public = {name: each for name, each in vars(getattr(keras, part)).items() if name[0] != "_"}
        vars(getattr(package, part)).update(public)
    backend = vars(package.backend)
    for name, function in backend.items():
        is_legacy = getattr(function, "__module__", None) == legacy.__name__
        if is_legacy and "v1" in function.__code__.co_names:
            backend[name] = functools.partial(_refuse, name)
    backend.update(FUNCTIONS)
    legacy.tf = tf
    return package


def _register(module: ModuleType, name: str) -> None:
    """Otherwise an import from below `tindra.tf.keras` would run Keras's files a second time."""
    sys.modules[name] = module
    for part, member in vars(module).items():
        path = member.__name__.split(".") if isinstance(member, ModuleType) else [""]
        if (path[0], path[-1]) == ("keras", part) and part not in ("src", "keras", "_tf_keras"):
            _register(member, f"{name}.{part}")


_register(_package(), __name__)
