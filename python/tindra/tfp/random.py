"""`tfp.random`: seeds. An integer or None names a sequence of draws, and a pair names one draw."""

import zlib
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf import random
from tindra.tf._tensors import op, tensor
from tindra.tfp._refusals import missing_from

__getattr__ = missing_from("random")


@op
def sanitize_seed(seed: Any, salt: str | None = None) -> Array:
    """The pair of int32 that `seed` and `salt` stand for in this call."""
    is_stateful = seed is None or isinstance(seed, int | np.integer)
    pair: Array = random.next_key(seed) if is_stateful else tensor(seed)
    if pair.shape != (2,) or not tindra.isdtype(pair.dtype, "integral"):
        raise TypeError(
            f"Received a seed of {pair.dtype}{list(pair.shape)}, expected None, one of Python's "
            "integers, or a pair of integers"
        )
    pair = tindra.astype(pair, tindra.int32)
    return pair if salt is None else random.fold_in(pair, zlib.crc32(salt.encode()) >> 1)


@op
def split_seed(seed: Any, n: Any = 2, salt: str | None = None) -> Any:
    """A list of `n` independent seeds from `seed` and `salt`, or their matrix if `n` is a
    tensor.
    """
    seeds = random.split(sanitize_seed(seed, salt), int(n))
    return seeds if isinstance(n, Array) else list(seeds)
