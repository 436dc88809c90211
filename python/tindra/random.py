"""Counter-based random numbers: each draw is a pure function of its key.

A key is an integer array of shape (2,), or an integer seed. Integers, uniforms and masks have the
same bits on every device; other distributions agree to rounding.
"""

from tindra import _core
from tindra._core import bernoulli as bernoulli
from tindra._core import categorical as categorical
from tindra._core import dropout as dropout
from tindra._core import key as key
from tindra._core import normal as normal
from tindra._core import randint as randint
from tindra._core import truncated_normal as truncated_normal
from tindra._core import uniform as uniform

split = _core.split_key
