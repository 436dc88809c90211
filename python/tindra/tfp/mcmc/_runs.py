"""Calls of the sampler. Everything here is in NumPy, with one axis of chains."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tindra import Array, DType, mcmc
from tindra.tfp.mcmc._targets import Density

_STATS = "lp", "energy", "acceptance_rate", "n_steps", "diverging"


@dataclass
class Draws:
    parts: list[NDArray[Any]]  # Each is (chains, draws, ...).
    stats: dict[str, NDArray[Any]]  # Each is (chains, draws).


class Sampler:
    """Chains that go on from one call to the next."""

    def __init__(
        self,
        densities: list[Density],
        position: list[NDArray[Any]],
        dtype: DType,
        seed: Any,
        options: dict[str, Any],
    ) -> None:
        self.position = position
        self.are_alike = len(densities) == 1  # Whether all chains have one target.
        self._densities = densities
        self._options: dict[str, Any] = options | {"dtype": dtype, "progress": False}
        self._seeds = np.random.default_rng(np.asarray(seed).astype(np.uint32))
        self._names = [f"part {i} of the state" for i in range(len(position))]

    def adapt(self, warmup: int, target: float, **start: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each chain's step size and inverse mass after `warmup` iterations. It takes one more."""
        fits = self._fit(start, warmup=warmup, draws=1, target_acceptance=target)
        return (
            np.concatenate([fit.step_size for fit in fits]),
            np.concatenate([fit.inverse_mass for fit in fits]),
        )

    def draw(self, count: int, skip: int, thin: int, **tuning: Any) -> Draws:
        """Every `thin`th state after the first `skip`. `moved` compares it with the one before."""
        before = self.position
        extra = 1 if skip >= thin else 0  # To tell whether the first has moved.
        fits = self._fit(
            tuning,
            warmup=skip - extra * thin,
            draws=count + extra,
            thin=thin,
            adapt_step_size=False,
        )
        parts = [np.concatenate([fit.draws[name] for fit in fits]) for name in self._names]
        stats = {name: np.concatenate([fit.stats[name] for fit in fits]) for name in _STATS}
        stats["moved"] = np.zeros(stats["lp"].shape, bool)
        for x, first in zip(parts, before, strict=True):
            changes = np.diff(x, axis=1, prepend=first[:, None]) != 0
            stats["moved"] |= changes.any(tuple(range(2, x.ndim)))
        return Draws([x[:, extra:] for x in parts], {k: x[:, extra:] for k, x in stats.items()})

    def _fit(self, by_chain: dict[str, Any], **options: Any) -> list[mcmc.Fit]:
        chains, fits = len(self.position[0]) // len(self._densities), []
        shapes = {
            n: mcmc.real(x.shape[1:]) for n, x in zip(self._names, self.position, strict=True)
        }
        for i, density in enumerate(self._densities):
            own = slice(i * chains, (i + 1) * chains)
            given: dict[str, Any] = {
                "initial": {n: x[own] for n, x in zip(self._names, self.position, strict=True)}
            }
            for name, x in by_chain.items():
                given[name] = None if x is None else x[i * chains] if _is_shared(x) else x[own]

            def log_density(point: dict[str, Array], density: Density = density) -> Array:
                return density([point[name] for name in self._names])

            seed = int(self._seeds.integers(2**63))
            # The warnings' advice is in terms of options that these programs do not have.
            with warnings.catch_warnings(action="ignore", category=mcmc.SamplingWarning):
                settings = self._options | given | options
                fits.append(
                    mcmc.sample(
                        log_density, shapes, chains=chains, seed=seed, mass="diagonal", **settings
                    )
                )
            if fits[-1].interrupted:  # The sampler answers Ctrl-C with the draws so far.
                raise KeyboardInterrupt
        self.position = [np.concatenate([fit.draws[n][:, -1] for fit in fits]) for n in self._names]
        return fits


def _is_shared(x: NDArray[Any]) -> bool:
    return bool((x == x[0]).all())
