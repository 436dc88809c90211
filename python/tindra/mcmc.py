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

    from tindra._core import Device
    from tindra.distributions import Distribution
    from tindra.typing import DTypeLike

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
    dtype: DTypeLike = "float64",
    device: Device | str | None = None,
    progress: bool | None = None,
) -> Fit:
    """Draws from a posterior, and returns a `Fit`. Ctrl-C returns the draws so far.

    `initial` values, `step_size` and `inverse_mass` are for all chains, or have a first axis of
    chains.

    Args:
        log_density: From a dict of the constrained parameters to a scalar, up to a constant. It is
            traced once, and the sampler adds the Jacobians.
        parameters: A constraint for each name, such as `real(3)`. A distribution in its place gives
            only its support and its shape.
        chains: The number of chains.
        warmup: The iterations that tune the sampler. Fewer than 20 adapt only the step size.
        draws: The draws that each chain keeps.
        thin: The iterations for each kept draw.
        seed: With a chain's number, it decides that chain's random numbers.
        initial: Constrained starting values by name. Other parameters start between -2 and 2 in the
            unconstrained space, and get 100 tries at a finite density.
        method: NUTS, HMC, or a random walk that needs no gradient.
        target_acceptance: What the step size is tuned for. By default NUTS chooses it, from 0.8 up.
            It is 0.8 for HMC, and 0.234 for Metropolis.
        max_depth: The most doublings of a trajectory of NUTS, up to 24.
        steps: The leapfrog steps of HMC, which needs them.
        jitter: Each iteration's step is off by up to this fraction, so that HMC cannot fall into a
            period. By default it is 0.2 for HMC, and otherwise 0.
        step_size: The first step size. By default it is searched for.
        adapt_step_size: Whether warm-up changes the step size.
        mass: The form of the mass matrix, which by default each chain chooses. A dense one undoes
            linear correlations. For n free elements, up to 2,048, it takes 4 n² numbers a chain.
        estimator: What the mass matrix is estimated from. The default, "gradients", uses draws and
            their gradients, as nutpie does. "draws" is Stan's way, and the only one for Metropolis.
        inverse_mass: A fixed diagonal or matrix, over the unconstrained elements in the order of
            the parameters.
        dtype: "float64" or "float32".
        device: If none is named here or elsewhere, a model too small to gain from a GPU runs on the
            CPU.
        progress: Whether to draw a bar. By default, in a terminal or a notebook.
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
