"""Masked arrays, pandas tables and arrays of objects as plain arrays, with NaN in their gaps."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_pandas(x: Any) -> bool:
    return hasattr(type(x), "iloc")


def is_host_tensor(x: Any) -> bool:
    """Whether it is one of the tensors that `tindra.tf` has for text."""
    return hasattr(type(x), "is_on_host")


def is_text(x: Any) -> bool:
    if not isinstance(x, np.ndarray):
        return is_host_tensor(x)
    return x.dtype.kind in "SU" or (x.size > 0 and isinstance(x.flat[0], (str, bytes)))


def _is_missing(item: Any) -> bool:
    return item is None or item is np.ma.masked or type(item).__name__ == "NAType"


def plain(x: Any) -> NDArray[Any]:
    """`numpy.asarray(x)`, which would drop a mask, and make objects of columns that differ."""
    if is_pandas(x) and x.ndim == 2 and x.shape[1] > 0:
        kinds = set(x.dtypes)
        if len(kinds) > 1 or not isinstance(kinds.pop(), np.dtype):
            return np.stack([plain(column) for _, column in x.items()], axis=1)
    if isinstance(x, (list, tuple)) and any(map(np.ma.isMaskedArray, x)):
        x = [plain(item) for item in x]
    if np.ma.is_masked(x) and np.ma.isMaskedArray(x):
        return np.where(x.mask, math.nan, x.data)
    values = np.asarray(x)
    if values.dtype == object:
        items = [math.nan if _is_missing(item) else item for item in values.flat]
        if all(isinstance(item, (int, float, np.number, np.bool_)) for item in items):
            return np.reshape(items, values.shape)
    return values


def has_gaps(x: Any) -> bool:
    """Whether a masked array or a table marks any of its elements as missing."""
    if is_pandas(x):
        return bool(np.asarray(x.isna()).any())
    return np.ma.isMaskedArray(x) and bool(np.ma.is_masked(x))


def rounds_to_other_integers(values: NDArray[Any]) -> bool:
    """Whether float32 would take an element for a whole number that it is not."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return bool(((rounded != values) & (rounded == np.floor(rounded))).any())
