"""The names that Keras takes from a backend."""

from keras.src.backend.common.name_scope import name_scope

from keras_tindra.src import distribution_lib, ops, random, rnn
from keras_tindra.src.symbolic import compute_output_spec
from keras_tindra.src.tensors import Variable
from tindra import device as device_scope

# If true, Keras would hand each batch's callbacks to a thread, which costs more than a small step.
IS_THREAD_SAFE = False
SUPPORTS_COMPLEX_DTYPES = False
SUPPORTS_GRADIENT = True
SUPPORTS_RAGGED_TENSORS = False
SUPPORTS_SPARSE_TENSORS = False

__all__ = [
    "IS_THREAD_SAFE",
    "SUPPORTS_COMPLEX_DTYPES",
    "SUPPORTS_GRADIENT",
    "SUPPORTS_RAGGED_TENSORS",
    "SUPPORTS_SPARSE_TENSORS",
    "Variable",
    "compute_output_spec",
    "device_scope",
    "distribution_lib",
    "name_scope",
    "ops",
    "random",
    "rnn",
]
