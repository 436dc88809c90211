"""`keras.ops.core`: conversion, indexed updates, control flow and derivatives."""

from keras_tindra.src.missing import missing_from
from keras_tindra.src.ops.core.control_flow import (
    associative_scan,
    cond,
    fori_loop,
    map,
    scan,
    switch,
    vectorized_map,
    while_loop,
)
from keras_tindra.src.ops.core.derivatives import custom_gradient, grad, remat, stop_gradient
from keras_tindra.src.ops.core.slices import (
    scatter,
    scatter_update,
    shape,
    slice,
    slice_update,
    unstack,
)
from keras_tindra.src.tensors import convert_to_numpy, convert_to_tensor, is_tensor
from keras_tindra.src.tensors import rounding_cast as cast

# fmt: off
__all__ = [
    "associative_scan", "cast", "cond", "convert_to_numpy", "convert_to_tensor", "custom_gradient",
    "fori_loop", "grad", "is_tensor", "map", "remat", "scan", "scatter", "scatter_update", "shape",
    "slice", "slice_update", "stop_gradient", "switch", "unstack", "vectorized_map", "while_loop",
]
# fmt: on

__getattr__ = missing_from("keras.ops")
