"""Predictions from several threads, which take turns: layers keep state while they are traced."""

import os
import threading


class _Turns:
    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


turns = _Turns()
os.register_at_fork(after_in_child=turns.__init__)  # type: ignore[misc]
