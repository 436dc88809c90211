"""The errors for what is left out, each with the nearest way."""

import functools
import importlib
from collections.abc import Mapping
from typing import Any

from tindra import _refusals

_SESSIONS = "TensorFlow 1's graphs and sessions", "tf.function"
_RECORDS = "TFRecord files", "tf.data.Dataset.from_generator, or .npz files"
_SAVED_MODEL = "SavedModels", "model.save('model.keras') or tf.train.Checkpoint"
_RAGGED = "Ragged tensors", "padding with a mask, as Dataset.padded_batch gives"
_SPARSE = "Sparse tensors", "dense ones, or tf.gather with tf.math.unsorted_segment_sum"

_FAMILIES = {
    _SESSIONS: """
        Graph InteractiveSession Session compat.v1 contrib get_default_graph get_variable
        global_variables_initializer placeholder reset_default_graph train.Saver variable_scope
    """,
    ("Symbolic gradients", "tf.GradientTape"): "gradients hessians",
    ("Estimators", "a Keras model"): "estimator",
    ("Feature columns", "Keras's preprocessing layers"): "feature_column",
    _RECORDS: """
        data.TFRecordDataset io.FixedLenFeature io.TFRecordWriter io.VarLenFeature io.parse_example
        io.parse_single_example train.BytesList train.Example train.Feature train.Features
        io.parse_single_sequence_example io.parse_tensor io.serialize_tensor train.FloatList
        train.Int64List train.SequenceExample
    """,
    _SAVED_MODEL: "lite.TFLiteConverter.from_saved_model saved_model",
    _RAGGED: "RaggedTensor RaggedTensorSpec ragged",
    _SPARSE: "SparseTensor SparseTensorSpec edit_distance nn.ctc_greedy_decoder sets sparse",
    ("Forward accumulators", "nested tapes, or tindra.jvp"): "autodiff",
    ("TensorFlow's profiler and its traces", "TINDRA_PROFILE=1"): "profiler",
    ("tf.experimental and its NumPy functions", "tindra's own functions"): "experimental",
    ("TensorFlow's private modules", "its public API"): "python raw_ops",
}


def reason(name: str) -> str:
    """Why there is no `tf.name`."""
    for (family, advice), members in _FAMILIES.items():
        if any(f"{name}.".startswith(f"{member}.") for member in members.split()):
            return f"tf.{name} is not available. {family} are left out of Tindra: use {advice}."
    return f"tf.{name} is not available in Tindra. Its docs/reference/tensorflow.md lists what is."


missing_from = functools.partial(_refusals.missing_from, reason)


def unsupported(operation: str, **given: object) -> None:
    _refusals.unsupported(f"tf.{operation}", **given)


def chosen(operation: str, argument: str, given: object, choices: Mapping[Any, Any]) -> Any:
    if given not in choices:
        raise ValueError(
            f"tf.{operation}: received {argument}={given!r}, expected one of {list(choices)}"
        )
    return choices[given]


def optional(module: str) -> Any:
    """A module of the `tf` extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. Images and summaries need: pip install pillow simplejpeg tensorboardX"
        ) from None
