"""Sampling posteriors with NUTS, HMC or Metropolis. docs/guides/mcmc.md is the guide."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from tindra import _core, _fit
from tindra._constraints import (
    Constraint,
    as_constraints,
    constraint,
    corr_cholesky,
    interval,
    ordered,
    positive,
    positive_ordered,
    real,
    simplex,
)
from tindra._diagnostics import Summary, ess, mcse, rhat, summarise
from tindra._fit import Fit, SamplingWarning
from tindra._optimise import ConvergenceWarning, Laplace, Optimum, laplace, optimise

if TYPE_CHECKING:
    import numpy.typing as npt

    from tindra.distributions import Distribution

# fmt: off
__all__ = [
    "Constraint", "Fit", "SamplingWarning", "Summary", "constraint", "corr_cholesky", "ess",
    "interval", "mcse", "ordered", "positive", "positive_ordered", "real", "rhat", "sample",
    "simplex", "summarise",
]
__all__ += ["ConvergenceWarning", "Laplace", "Optimum", "laplace", "optimise"]
# fmt: on


def sample(
    log_density: Callable[[dict[str, _core.Array]], Any],
    parameters: Mapping[str, Constraint | Distribution],
    *,
    chains: int = 4,
    warmup: int = 1000,
    draws: int = 1000,
    thin: int = 1,
    seed: int = 0,
    initial: Mapping[str, npt.ArrayLike] | None = None,
    method: Literal["nuts", "hmc", "metropolis"] = "nuts",
    target_acceptance: float | None = None,
    max_depth: int = 10,
    steps: int | None = None,
    jitter: float | None = None,
    step_size: npt.ArrayLike | None = None,
    adapt_step_size: bool = True,
    mass: Literal["diagonal", "dense"] | None = None,
    estimator: Literal["gradients", "draws"] | None = None,
    inverse_mass: npt.ArrayLike | None = None,
    dtype: _core._Type = "float64",
    device: _core._Place = None,
    progress: bool | None = None,
) -> Fit:
    """Draws from the density that `log_density` gives up to a constant.

    It is traced once, on a dict of arrays that lie in the constraints of `parameters`, and returns
    a scalar. The sampler adds the Jacobians. Ctrl-C returns the draws so far.

    `initial` values, `step_size` and `inverse_mass` are for all chains, or have a first axis of
    chains. With no `device` named here or elsewhere, a model too small to gain from a GPU runs on
    the CPU.
    """
    options = dict(locals())
    if not callable(log_density):
        raise TypeError(f"sample: received {type(log_density).__name__}, expected a function")
    options["initial"] = {} if initial is None else initial
    for name in ("parameters", "initial"):
        if not isinstance(options[name], Mapping):
            kind = type(options[name]).__name__
            raise TypeError(f"sample: received {kind} as the {name}, expected a dict by name")
        options[name] = dict(options[name])
    constraints = as_constraints(parameters)
    with _fit.progress_bar(progress) as show:
        run = _core.sample(log_density, constraints, options, show)
    return _fit.announced(Fit(run, {name: each.shape for name, each in constraints.items()}))
