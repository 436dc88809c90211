"""Joins the other ranks as the program starts, so that only the first prints from then on."""

import os
import re
import sys
import warnings

from tindra import _core


def _is_launcher() -> bool:
    """`python -m tindra` is about to become another process, which joins for itself."""
    if sys.argv[:1] != ["-m"]:
        return False
    return bool(re.fullmatch(r"(-\w*m)?tindra", sys.orig_argv[-len(sys.argv)]))


def join() -> None:
    if os.environ.get("TINDRA_DISTRIBUTE") and not _is_launcher() and _core.has_ranks():
        del os.environ["TINDRA_DISTRIBUTE"]  # A rank's own children are no ranks.
        if _core.rank() != 0:
            warnings.showwarning = lambda *_, **__: None
        if _core.rank_count() > 1:
            from tindra import _rank_failure  # One process need not load `threading`.

            _rank_failure.watch()
