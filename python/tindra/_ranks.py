"""Joins the other ranks as the program starts, so that only the first prints from then on."""

import os
import sys
import warnings

from tindra import _core


def join() -> None:
    # `python -m tindra` is about to become another process, which joins for itself.
    if os.environ.get("TINDRA_DISTRIBUTE") and sys.argv[:1] != ["-m"] and _core.has_ranks():
        del os.environ["TINDRA_DISTRIBUTE"]  # A rank's own children are no ranks.
        if _core.rank() != 0:
            warnings.showwarning = lambda *_, **__: None
