"""Tindra's arrays and transforms. Names and signatures follow the Python array API standard."""

# The version, classes, types and operations are those in `_core.__all__`. The other names are
# imported `as` themselves, which tells a type checker that they are public.
import importlib as _importlib
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi
from typing import TYPE_CHECKING

from tindra import _libraries, _methods, _ranks, _standard
from tindra import linalg as linalg
from tindra import nn as nn
from tindra import random as random
from tindra._callback import callback as callback
from tindra._core import *  # noqa: F403
from tindra._core import DeviceError as DeviceError
from tindra._core import digamma as digamma
from tindra._core import lgamma as lgamma
from tindra._core import log_ndtr as log_ndtr
from tindra._core import stop_gradient as stop_gradient
from tindra._custom import custom_vjp as custom_vjp
from tindra._jit import Compiled as Compiled
from tindra._jit import explain as explain
from tindra._jit import jit as jit
from tindra._standard import can_cast as can_cast
from tindra._standard import finfo as finfo
from tindra._standard import iinfo as iinfo
from tindra._standard import isdtype as isdtype
from tindra._standard import unique_all as unique_all
from tindra._standard import unique_counts as unique_counts
from tindra._standard import unique_inverse as unique_inverse
from tindra._standard import unique_values as unique_values
from tindra._trace import Traced as Traced
from tindra._trace import trace as trace
from tindra._transforms import cond as cond
from tindra._transforms import grad as grad
from tindra._transforms import jvp as jvp
from tindra._transforms import remat as remat
from tindra._transforms import scan as scan
from tindra._transforms import value_and_grad as value_and_grad
from tindra._transforms import variable_grad as variable_grad
from tindra._transforms import vjp as vjp
from tindra._transforms import vmap as vmap
from tindra._transforms import while_loop as while_loop

__array_api_version__ = _standard.API_VERSION
__array_namespace_info__ = _standard.NamespaceInfo
newaxis = None

if TYPE_CHECKING:
    from tindra import bijectors as bijectors
    from tindra import ctc as ctc
    from tindra import distributed as distributed
    from tindra import distributions as distributions
    from tindra import export as export
    from tindra import fft as fft
    from tindra import fourier as fourier
    from tindra import image as image
    from tindra import mcmc as mcmc
    from tindra import ode as ode
    from tindra import special as special
else:
    __all__ = [name for name in dir() if name[0] != "_" and name != "TYPE_CHECKING"]
    __all__ += ["ctc", "distributed", "distributions", "fft", "fourier", "image", "mcmc"]
    __all__ += ["bijectors", "export", "ode", "special"]

    def __getattr__(name: str) -> object:
        """The modules that are not here yet are imported at first use, for a quick start."""
        if name not in __all__:
            raise AttributeError(f"module 'tindra' has no attribute {name!r}")
        return _importlib.import_module(f"tindra.{name}")


_methods.install()
_libraries.find_wheels()
_ranks.join()
