"""TensorFlow Probability's API on Tindra. Each part loads at its first use.

docs/reference/tfp.md says what is served, and what differs.
"""

import importlib as _importlib
import sys as _sys
from typing import Any as _Any

from tindra.tfp import _refusals

# The release whose behaviour is followed.
__version__ = "0.26.0"
__all__ = ["bijectors", "distributions", "experimental", "math", "mcmc", "random", "stats"]


def __getattr__(name: str) -> _Any:
    if name == "python":  # Programs also import the public modules from under this one.
        return _sys.modules[__name__]
    if name not in __all__:
        raise AttributeError(_refusals.reason(name))
    return _importlib.import_module(f"tindra.tfp.{name}")


def __dir__() -> list[str]:
    return __all__
