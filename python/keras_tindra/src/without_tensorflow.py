"""Runs the parts of Keras that are written in TensorFlow on `tindra.tf`, if there is no TensorFlow.

Those are the lookup, text and hashing layers, and the functions that make datasets.
"""

import contextlib
import importlib
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from keras.src import backend
from keras.src.utils import backend_utils, dataset_utils, module_utils, rng_utils

from keras_tindra.src import ops, tf_package
from keras_tindra.src.datasets import is_dataset

_LAYERS = "hashing", "integer_lookup", "string_lookup", "text_vectorization"


class _Served(module_utils.LazyModule):  # type: ignore[misc]
    """Keras's handle on TensorFlow. Where it is not `available`, Keras uses it only if it must."""

    def __init__(self, is_available: Callable[[], bool]) -> None:
        super().__init__("tensorflow")
        self._is_available = is_available

    @property
    def available(self) -> bool:
        return self._is_available()

    def initialize(self) -> None:
        self.module = tf_package.load()


class _Backend:
    """What those parts get for Keras's TensorFlow backend, which is this one."""

    __name__ = "tensorflow"
    ops = ops

    def __getattr__(self, name: str) -> Any:
        return getattr(ops, name)  # Keras 3.15 has no `ops` between.


def install() -> None:
    # A mere folder of that name has no origin.
    if "tensorflow" in sys.modules or getattr(find_spec("tensorflow"), "origin", None):
        return
    shared = module_utils.tensorflow
    shared.__class__ = _Served
    shared._is_available = lambda: False
    for name in _LAYERS:
        layers = importlib.import_module(f"keras.src.layers.preprocessing.{name}")
        vars(layers)["tf"] = _Served(lambda: True)
    rng_utils.tf = _Served(tf_package.is_used_by_program)
    backend.tensorflow = _Backend()
    # FeatureSpace enters this to switch its layers to that backend.
    backend_utils.TFGraphScope = contextlib.nullcontext
    dataset_utils.is_tf_dataset = is_dataset
