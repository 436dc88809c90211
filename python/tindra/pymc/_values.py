"""The values of a PyTensor graph's variables while it is translated.

Whatever depends on no parameter stays on the host, as NumPy's array or SciPy's sparse matrix, so
shapes and indices are known. The rest are Tindra's arrays, whose floats have the default type.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

import tindra as td


class NotConstantError(NotImplementedError):
    """A shape, or something that decides one, is not known while the model is traced."""


class Stopped(NamedTuple):
    """The output of a loop that may stop early, of which only the first `length` rows count."""

    rows: td.Array
    length: td.Array


def is_constant(value: object) -> bool:
    return not isinstance(value, (td.Array, Stopped))


def engine_type(dtype: Any) -> Any:
    """Tindra's type for one of PyTensor's."""
    return td.current_float() if np.dtype(dtype).kind == "f" else np.dtype(dtype).name


def array(value: Any, dtype: Any = None) -> td.Array:
    """`value` as Tindra's array, of the type that stands for `dtype` or for its own."""
    if isinstance(value, td.Array):
        return value if dtype is None else td.astype(value, engine_type(dtype), copy=False)
    host = value.toarray() if scipy.sparse.issparse(value) else np.asarray(value)
    wanted = engine_type(host.dtype if dtype is None else dtype)
    host = host.astype(host.dtype if dtype is None else np.dtype(wanted), copy=False)
    if host.size > 0 and (host == host.flat[0]).all():
        # The compiler simplifies arithmetic with a number, and reads no memory for it.
        return td.full(host.shape, host.flat[0].item(), dtype=wanted)
    return td.asarray(host, dtype=wanted)


def known(value: Any, what: str) -> Any:
    """`value` on the host, where `what` has to be."""
    if not isinstance(value, td.Array):
        return np.asarray(value)
    try:
        return td.asarray(value, device="cpu").numpy()
    except (TypeError, ValueError):
        raise NotConstantError(
            f"tindra.pymc: {what} depends on a parameter, expected a constant"
        ) from None


def extents(values: Any, what: str) -> tuple[int, ...]:
    """A shape, from a vector or from a sequence of scalars."""
    items = values if isinstance(values, (list, tuple)) else known(values, what)
    return tuple(int(known(each, what)) for each in items)
