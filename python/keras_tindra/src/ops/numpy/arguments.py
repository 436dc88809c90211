"""The conventions for arguments and types that NumPy's functions share."""

from collections.abc import Callable
from typing import Any

from keras.src.backend.common import standardize_dtype

import tindra
from keras_tindra.src.tensors import convert_to_tensor, floating
from tindra import Array


def optional_dtype(dtype: Any) -> str | None:
    return None if dtype is None else standardize_dtype(dtype)


def along(x: Any, axis: int | None) -> tuple[Array, int]:
    """No axis means the flattened array."""
    values = convert_to_tensor(x)
    return (tindra.reshape(values, values.size), 0) if axis is None else (values, axis)


def counted(x: Array) -> Array:
    """Bools as integers, for arithmetic that would leave their range."""
    return tindra.astype(x, tindra.int32) if x.dtype == tindra.bool else x


def widened(x: Any) -> Array:
    """Floats of at least 32 bits."""
    values = convert_to_tensor(x)
    return tindra.astype(values, tindra.result_type(floating(values), tindra.float32))


def rounded_once(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function` of arrays of one type. Integers become `floatx` only in the result."""
    return tindra.astype(function(*map(widened, arrays)), floating(arrays[0]).dtype)


def require_rank(operation: str, x: Any, least: int, most: float = float("inf")) -> Array:
    values = convert_to_tensor(x)
    if not least <= values.ndim <= most:
        bounds = f"at least {least}" if most == float("inf") else f"{least} to {most}"
        raise ValueError(
            f"{operation}: received shape {values.shape}, "
            f"expected a rank of {least if least == most else bounds}"
        )
    return values
