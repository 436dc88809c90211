"""The part of the compiled module that bindings/statistics.cpp defines."""

from typing import Any, final

import numpy as np
import numpy.typing as npt

from tindra._core import Array, _Ints, _Like

@final
class Constraint:
    """A set of arrays of one shape, with a smooth map onto it from a vector of free reals."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def free_size(self) -> int: ...
    def constrain(self, free: _Like, /) -> tuple[Array, Array]:
        """The member that `free` stands for, and the log determinant of the map there."""
    def unconstrain(self, value: _Like, /) -> Array:
        """The inverse. A value not strictly inside the set gives an element that is not finite."""

def constraint_real(shape: _Ints, /) -> Constraint: ...
def constraint_positive(shape: _Ints, /) -> Constraint: ...
def constraint_interval(low: _Like, high: _Like, shape: _Ints, /) -> Constraint: ...
def constraint_simplex(shape: _Ints, /) -> Constraint: ...
def constraint_ordered(shape: _Ints, /) -> Constraint: ...
def constraint_positive_ordered(shape: _Ints, /) -> Constraint: ...
def constraint_corr_cholesky(n: int, batch: _Ints, /) -> Constraint: ...
def summarise(draws: npt.NDArray[Any], everything: bool, /) -> npt.NDArray[np.float64]:
    """A row of `mcmc::Statistics` for each element of row-major (chains, draws, elements)."""
