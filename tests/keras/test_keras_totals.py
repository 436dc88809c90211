"""Sums of integers never wrap."""

import numpy as np
import pytest
from keras import ops

pytestmark = pytest.mark.usefixtures("device")
SUMS = {
    "sum": ops.sum,
    "cumsum": lambda x: ops.cumsum(x)[-1],
    "bincount": lambda x: ops.bincount([0, 0], x)[0],
    "segment_sum": lambda x: ops.segment_sum(x, np.array([0, 0]))[0],
    "trace": lambda x: ops.trace(np.diag(x)),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_total_has_32_bits_or_is_an_error(name):
    for narrow, wide in ("uint8", "uint32"), ("int16", "int32"):
        total = SUMS[name](np.full(2, np.iinfo(narrow).max, narrow))
        assert (total.item(), total.dtype.name) == (2 * np.iinfo(narrow).max, wide)
    with pytest.raises(IndexError, match="must fit in int32"):
        SUMS[name](np.full(2, 2**30, "int32")).item()
