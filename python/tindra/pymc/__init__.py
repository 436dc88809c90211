"""Samples PyMC's and Bambi's models with Tindra's NUTS. docs/guides/pymc.md is the guide."""

import importlib.util

if importlib.util.find_spec("pymc") is None:
    raise ImportError("tindra.pymc needs PyMC: pip install 'tindra[pymc]'")

from tindra.pymc._model import log_density
from tindra.pymc._sample import sample

__all__ = ["log_density", "sample"]
