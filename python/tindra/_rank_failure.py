"""Stops all ranks when one has raised, but its threads or children keep it from exiting."""

import sys
import threading
from typing import Any

from tindra import _core

_SECONDS_TO_END = 5


def _stop_all_if_held() -> None:
    processes = sys.modules.get("multiprocessing")
    workers = [*threading.enumerate(), *(processes.active_children() if processes else [])]
    if any(not each.daemon and each is not threading.main_thread() for each in workers):
        _core.stop_all_ranks()


def watch() -> None:
    """Python waits for its threads and children before it exits, and so would every other rank."""
    report = sys.excepthook

    def report_and_stop(*error: Any) -> None:
        timer = threading.Timer(_SECONDS_TO_END, _stop_all_if_held)
        timer.daemon = True
        timer.start()
        report(*error)

    sys.excepthook = report_and_stop
