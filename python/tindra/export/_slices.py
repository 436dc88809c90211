"""Tests that say at which sizes the fitted start and length of a slice are the true ones.

A few traces cannot tell how a bound is clamped, but the slice as it was written does.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tindra.export._errors import ExportError
from tindra.export._fitting import Fitter
from tindra.export._guards import Expression
from tindra.export._probing import Probe


def _resolved(extent: Any, start: Any, stop: Any, step: Any) -> tuple[Any, Any]:
    """The start and the length, as Python finds them. All but the step may be arrays."""
    low, high = (0, extent) if step > 0 else (-1, extent - 1)
    defaults = (low, high) if step > 0 else (high, low)
    first, end = (
        default if n is None else np.clip(np.where(n < 0, n + extent, n), low, high)
        for n, default in zip((start, stop), defaults, strict=True)
    )
    return first, np.maximum(-((first - end) // step), 0)


def _is_right(start: Any, length: Any, *written: Any) -> Any:
    true_start, true_length = _resolved(*written)
    return (length == true_length) & ((start == true_start) | (true_length == 0))


def slice_tests(probes: Sequence[Probe], fit: Fitter) -> Iterator[Expression]:
    """`fit` was made from `probes`."""
    for each in dict.fromkeys(zip(*(x.slices for x in probes), strict=False)):
        *written, steps = zip(*each, strict=True)
        if len(set(each)) == 1 or len(set(steps)) > 1:
            continue
        with contextlib.suppress(ExportError):  # The graph has no such slice, or it would not fit.
            extent, start, stop = (None if None in x else fit.extent(x) for x in written)
            resolved = zip(*(map(int, _resolved(*x)) for x in each), strict=True)
            fitted = [fit.extent(x, extent or 0) for x in resolved]
            yield _is_right, *fitted, extent, start, stop, steps[0]
