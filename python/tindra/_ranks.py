"""Joins the other ranks as the program starts, so that only the first prints from then on."""

import os
import re
import sys
import threading
import warnings
from typing import Any

from tindra import _core

_SECONDS_TO_END = 5


def _is_launcher() -> bool:
    """`python -m tindra` is about to become another process, which joins for itself."""
    if sys.argv[:1] != ["-m"]:
        return False
    return bool(re.fullmatch(r"(-\w*m)?tindra", sys.orig_argv[-len(sys.argv)]))


def _stop_all_if_held() -> None:
    processes = sys.modules.get("multiprocessing")
    workers = [*threading.enumerate(), *(processes.active_children() if processes else [])]
    if any(not each.daemon and each is not threading.main_thread() for each in workers):
        _core.stop_all_ranks()


def _watch_for_failure() -> None:
    """Python waits for its threads and children before it exits, and so would every other rank."""
    report = sys.excepthook

    def report_and_stop(*error: Any) -> None:
        timer = threading.Timer(_SECONDS_TO_END, _stop_all_if_held)
        timer.daemon = True
        timer.start()
        report(*error)

    sys.excepthook = report_and_stop


def join() -> None:
    if os.environ.get("TINDRA_DISTRIBUTE") and not _is_launcher() and _core.has_ranks():
        del os.environ["TINDRA_DISTRIBUTE"]  # A rank's own children are no ranks.
        if _core.rank() != 0:
            warnings.showwarning = lambda *_, **__: None
        if _core.rank_count() > 1:
            _watch_for_failure()
