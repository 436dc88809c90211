"""The backend's way to `tindra.tf`, which it imports only for what needs it."""

import importlib
import sys
from typing import Any

_imported_here: list[Any] = []


def load() -> Any:
    if "tindra.tf" not in sys.modules:
        _imported_here.append(importlib.import_module("tindra.tf"))
    return sys.modules["tindra.tf"]


def is_used_by_program() -> bool:
    """Whether the program itself is written for TensorFlow."""
    return "tindra.tf" in sys.modules and not _imported_here
