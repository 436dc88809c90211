"""Predictions from several threads, which take turns on the engine."""

import contextlib
import os
import threading

import tindra


class _Queue:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.latest: Turns | None = None


_queue = _Queue()
os.register_at_fork(after_in_child=_queue.__init__)  # type: ignore[misc]


class Turns:
    """One call's access to the engine: `with turns:` goes round each piece of its work.

    Keras's layers keep state while they are traced, so two threads must not trace at once. And a
    device reports an index out of range to whoever waits for it next, so each thread first waits
    for the work of the one before it, and hands any error back to that one.
    """

    def __init__(self) -> None:
        self._device = tindra.current_device()
        self._error: IndexError | None = None

    def __enter__(self) -> None:
        with contextlib.ExitStack() as unless_it_fails:
            unless_it_fails.enter_context(_queue.lock)
            if _queue.latest not in (None, self):
                _queue.latest._settle()
            _queue.latest = self
            if self._error is not None:
                raise self._error
            unless_it_fails.pop_all()

    def __exit__(self, *exception: object) -> None:
        _queue.lock.release()

    def finish(self) -> None:
        """Says that all of this call's work has been waited for."""
        with _queue.lock:
            if _queue.latest is self:
                _queue.latest = None

    def _settle(self) -> None:
        try:
            self._device.synchronize()
        except IndexError as error:
            self._error = error
