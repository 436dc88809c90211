"""Step sizes. One for each element of the state is, to the sampler, a step and a mass matrix."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tindra import Array
from tindra.tf import nest
from tindra.tf._tensors import host, tensor


def tuning_of(step_size: Any, parts: list[Array], batch: tuple[int, ...]) -> dict[str, Any]:
    """The sampler's `step_size` and `inverse_mass` for each chain."""
    given = [host(x).astype(np.float64) for x in nest.flatten(step_size)]
    if len(given) not in (1, len(parts)):
        raise ValueError(
            f"sample_chain: received {len(given)} step sizes, expected one, or one for each of the "
            f"state's {len(parts)} parts"
        )
    columns = []
    for size, part in zip(given * (len(parts) // len(given)), parts, strict=True):
        if not (np.isfinite(size) & (size > 0)).all():
            raise ValueError(f"sample_chain: received the step size {size}, expected it above 0")
        try:
            columns.append(np.broadcast_to(size, part.shape).reshape(math.prod(batch), -1))
        except ValueError:
            raise ValueError(
                f"sample_chain: received a step size of shape {size.shape}, expected one that "
                f"broadcasts to its part of the state, of shape {part.shape}"
            ) from None
    sizes = np.concatenate(columns, axis=1)
    largest = sizes.max(axis=1)
    return {"step_size": largest, "inverse_mass": (sizes / largest[:, None]) ** 2}


def scaled(step_size: Any, factors: NDArray[Any], parts: list[Array], are_alike: bool) -> Any:
    """`step_size` times each chain's factor.

    Chains that share a step size take their median if their targets are alike. Otherwise they take
    the least, since a longer step would freeze the chain with the narrowest target.
    """
    pool: Any = np.median if are_alike else np.min
    sizes = []
    for size, part in zip(nest.flatten(step_size), parts, strict=False):
        padded = host(size).reshape((1,) * (part.ndim - size.ndim) + tuple(size.shape))
        shared = tuple(axis for axis in range(factors.ndim) if padded.shape[axis] == 1)
        pooled = pool(factors, shared, keepdims=True) if shared else factors
        product = padded * pooled.reshape(pooled.shape + (1,) * (part.ndim - factors.ndim))
        sizes.append(tensor(product.reshape(size.shape), size.dtype))
    return nest.pack_sequence_as(step_size, sizes)
