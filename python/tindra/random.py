"""Counter-based random numbers: each draw is a pure function of its key.

A key is an integer array of shape (2,), or an integer seed. Integers, uniforms and masks have the
same bits on every device; other distributions agree to rounding.
"""

from tindra._core import (
    bernoulli,
    categorical,
    dropout,
    key,
    normal,
    randint,
    truncated_normal,
    uniform,
)
from tindra._core import split_key as split

# fmt: off
__all__ = [
    "bernoulli", "categorical", "dropout", "key", "normal", "randint", "split", "truncated_normal",
    "uniform",
]
# fmt: on
