"""The mode of a posterior, and the normal approximation around it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tindra import _core
from tindra._constraints import as_constraints
from tindra._diagnostics import Summary, summarise

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    from tindra._distribution import Distribution


class ConvergenceWarning(UserWarning):
    """The search for a mode ended somewhere else."""


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search ended: constrained `values`, and the same point as an unconstrained vector."""

    values: dict[str, npt.NDArray[np.float64]]
    position: npt.NDArray[np.float64] = field(repr=False)
    log_density: float
    iterations: int
    gradients: int
    warning: str

    @property
    def converged(self) -> bool:
        """Whether it is a stationary point. If not, `warning` says why."""
        return not self.warning


@dataclass(frozen=True, eq=False)
class Laplace:
    """A normal distribution in the unconstrained space, and constrained draws as (draws, ...)."""

    mode: Optimum
    covariance: npt.NDArray[np.float64] = field(repr=False)
    draws: dict[str, npt.NDArray[np.float64]] = field(repr=False)
    log_evidence: float

    def summary(self) -> Summary:
        """The statistics of the draws, taken as one chain."""
        return summarise({name: each[None] for name, each in self.draws.items()})


def _search(run: Callable[..., dict[str, Any]], given: dict[str, Any]) -> dict[str, Any]:
    name, log_density = run.__name__, given["log_density"]
    if not callable(log_density):
        raise TypeError(f"{name}: received {type(log_density).__name__}, expected a function")
    given["initial"] = {} if given["initial"] is None else given["initial"]
    for key in ("parameters", "initial"):
        if not isinstance(given[key], Mapping):
            kind = type(given[key]).__name__
            raise TypeError(f"{name}: received {kind} as the {key}, expected a dict by name")
    given["initial"] = dict(given["initial"])
    fields = run(log_density, as_constraints(given["parameters"]), given)
    if warning := fields.get("mode", fields)["warning"]:
        warnings.warn(warning, ConvergenceWarning, stacklevel=3)
    return fields


def optimise(
    log_density: Callable[[dict[str, _core.Array]], Any],
    parameters: Mapping[str, _core.Constraint | Distribution],
    *,
    jacobian: bool = False,
    initial: Mapping[str, npt.ArrayLike] | None = None,
    seed: int = 0,
    max_iterations: int = 10_000,
    tolerance: float = 1e-8,
    device: _core._Place = None,
) -> Optimum:
    """Climbs to a local maximum of a model such as `sample` takes, by L-BFGS in float64.

    That is the mode of the density as it is written, or with `jacobian` the mode in the
    unconstrained space.
    """
    return Optimum(**_search(_core.optimise, dict(locals())))


def laplace(
    log_density: Callable[[dict[str, _core.Array]], Any],
    parameters: Mapping[str, _core.Constraint | Distribution],
    *,
    draws: int = 1000,
    initial: Mapping[str, npt.ArrayLike] | None = None,
    seed: int = 0,
    max_iterations: int = 10_000,
    tolerance: float = 1e-8,
    device: _core._Place = None,
) -> Laplace:
    """Fits a normal distribution to the mode and curvature in the unconstrained space."""
    fields = _search(_core.laplace, dict(locals()))
    return Laplace(Optimum(**fields.pop("mode")), **fields)
