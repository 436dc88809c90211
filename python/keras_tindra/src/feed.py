"""How a compiled step finds its own batch, so that many steps can run in one call."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
from keras.src import tree
from numpy.typing import NDArray

import tindra

# Long enough to hide Python's share of the work, and short enough to answer Ctrl-C at once.
_SECONDS_PER_CALL = 0.075


class Feed:
    """The order of an epoch's rows and the place reached in it, both on the device."""

    def __init__(self, rows: int, shuffled: bool) -> None:
        self._order = tindra.Variable(np.zeros(rows, "int32")) if shuffled else None
        self._cursor = tindra.Variable(np.zeros((), "int32"))
        self._steps_per_call: int | None = None

    def seek(self, order: NDArray[np.int32] | None, row: int) -> None:
        """Moves to a place in `order`, which if None stays as it was."""
        if self._order is not None and order is not None:
            self._order.assign(order)
        self._cursor.assign(np.array(row, "int32"))

    def take(self, data: Any, count: int) -> Any:
        """The next `count` rows of each array in `data`."""
        start = self._cursor.value
        rows = start + tindra.arange(count, dtype="int32")
        if self._order is not None:
            rows = tindra.take(self._order.value, rows)
        self._cursor.assign(start + count)
        return tree.map_structure(lambda x: tindra.take(x, rows, axis=0), data, none_is_leaf=False)

    def paced(self, steps: int) -> Iterator[int]:
        """Divides `steps` among calls, and keeps the host at most two calls ahead of the device."""
        device = tindra.current_device()
        start, queued = perf_counter(), 0
        while queued < steps:
            count = min(self._steps_per_call or 1, steps - queued)
            yield count
            if self._steps_per_call is None:
                # That call compiled the step, so its time says nothing about the next.
                start, self._steps_per_call = perf_counter(), 1
            device.throttle()
            if queued:
                # Only the steps before the last call are known to have ended, so this errs low.
                rate = queued / max(perf_counter() - start, 1e-6)
                self._steps_per_call = max(1, int(_SECONDS_PER_CALL * rate))
            queued += count
