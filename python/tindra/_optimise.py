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

    from tindra._core import Device
    from tindra._distribution import Distribution


class ConvergenceWarning(UserWarning):
    """The search for a mode ended somewhere else."""


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search for a mode ended.

    Attributes:
        values: Each parameter, constrained, as a NumPy array.
        position: The same point as one unconstrained vector, in the order of the parameters.
        log_density: The value there, with the Jacobians if they were asked for.
        iterations: The steps that the search took.
        gradients: Its evaluations of the model.
        warning: Why it did not converge, or else an empty string.
    """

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
    """A normal distribution in the unconstrained space, centred on the mode there.

    Attributes:
        mode: The `Optimum`.
        covariance: The inverse of minus the Hessian, over the elements of `mode.position`.
        draws: Draws of the distribution, constrained, as (draws, ...).
        log_evidence: Its estimate of the log of the density's integral. That is the marginal
            likelihood if the density has all its constants.
    """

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
    device: Device | str | None = None,
) -> Optimum:
    """Climbs to a local maximum of a density, by L-BFGS in float64.

    Args:
        log_density: As in `sample`.
        parameters: As in `sample`.
        jacobian: If false, the result is the mode of the density as it is written. If true, it is
            the mode in the unconstrained space.
        initial: Constrained starting values by name. Other parameters start as in `sample`.
        seed: It decides that start.
        max_iterations: The search stops there, with a `ConvergenceWarning`.
        tolerance: The search ends once no element's gradient, times its size if that is above 1,
            exceeds this, or once rounding hides any further gain. It goes on if a slope is small
            only because its element has a very large scale.
        device: Where the density and its gradient are computed, chosen as in `sample`. The search
            itself runs on the host.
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
    device: Device | str | None = None,
) -> Laplace:
    """Fits a normal distribution to the mode and the curvature in the unconstrained space.

    Args:
        log_density: As in `sample`.
        parameters: As in `sample`.
        draws: How many draws of that distribution to make.
        initial: As in `optimise`.
        seed: It decides the start and the draws.
        max_iterations: As in `optimise`.
        tolerance: As in `optimise`.
        device: As in `optimise`.
    """
    fields = _search(_core.laplace, dict(locals()))
    return Laplace(Optimum(**fields.pop("mode")), **fields)
