"""What `tensorflow.keras` is under `python -m tindra`: the package that Keras keeps for it."""

import functools
import importlib
from types import ModuleType
from typing import NoReturn

import keras

from keras_tindra.src.legacy_backend import FUNCTIONS


def _refuse(name: str, *args: object, **kwargs: object) -> NoReturn:
    raise NotImplementedError(
        f"tensorflow.keras.backend.{name} needs TensorFlow, which is not installed. "
        "Use keras.ops or keras.random instead."
    )


def namespace() -> ModuleType:
    package = importlib.import_module("keras._tf_keras.keras")
    # It lacks a few of Keras's names, and its AlphaDropout is written in TensorFlow.
    vars(package).setdefault("saving", keras.saving)
    for part in ("layers", "losses", "metrics"):
        public = {name: each for name, each in vars(getattr(keras, part)).items() if name[0] != "_"}
        vars(getattr(package, part)).update(public)

    backend = vars(package.backend)
    for name, function in backend.items():
        is_legacy = getattr(function, "__module__", None) == "keras.src.legacy.backend"
        if is_legacy and "tf" in function.__code__.co_names:
            backend[name] = functools.partial(_refuse, name)
    backend.update(FUNCTIONS)
    return package
