"""How a compiled step finds its own batch, so that many steps can run in one call."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

from keras.src import tree

import tindra
from tindra import Array, _core

# Long enough to hide Python's share of the work, and short enough to answer Ctrl-C at once.
_SECONDS_PER_CALL = 0.075


def arrays_of(data: Any) -> list[Array]:
    return [x for x in tree.flatten(data) if x is not None]


class Cursor(_core.Cursor):
    """The engine's cursor, for nested data and for steps that are queued from Python."""

    _steps_per_call: int | None = None

    def batch_of(self, data: Any, count: int) -> Any:
        """The next `count` rows of each array in `data`."""
        rows = iter(self.take(arrays_of(data), count))
        return tree.map_structure(lambda _: next(rows), data, none_is_leaf=False)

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
