"""From a log density for a batch of chains to the one for a single chain that the sampler takes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tindra
from tindra import Array, _core
from tindra.tf._tensors import host

Density = Callable[[Sequence[Array]], Array]
# Another program for the same function rounds otherwise.
_LOOSE = 1e-4


def densities_of(batched: Density, parts: list[Array], batch: tuple[int, ...]) -> list[Density]:
    """One density that all chains share, or one for each chain if their targets differ.

    A function may have the number of chains built in, or other data for each. Only its values tell,
    so it is tried at a point near each chain's start.
    """
    chains, alone = math.prod(batch), _as_batch_of_one(batched, len(batch))
    if chains == 1:
        return [alone]
    with tindra.device("cpu"):  # A GPU would compile kernels for these few calls.
        whole = tindra.jit(lambda xs: batched([x.reshape((*batch, *x.shape[1:])) for x in xs]))
        starts = [host(x).reshape((chains, *x.shape[len(batch) :])) for x in parts]
        for reach in 0.25, 1e-3, 0:
            points = _near(starts, reach)
            if np.isfinite(expected := host(whole(points)).ravel()).all():
                break
        at_one_point = host(whole([np.repeat(x[:1], chains, 0) for x in points])).ravel()
        if _are_close(at_one_point, at_one_point[0], 16 * np.finfo(expected.dtype).eps):
            for shared in alone, _as_chain(batched, batch, 0):
                if _agrees(shared, points, expected):
                    return [shared]
        own = [_as_chain(batched, batch, i) for i in range(chains)]
        found = [
            host(whole([np.repeat(x[i : i + 1], chains, 0) for x in points])).flat[i]
            for i in range(chains)
        ]
    if not _are_close(np.array(found), expected, _LOOSE):
        raise ValueError(
            "sample_chain: the target's value for one chain depends on the states of the others, "
            "or is random. Look for a reduction that takes in the axes of the chains."
        )
    return own


def _near(starts: list[NDArray[Any]], reach: float) -> list[NDArray[Any]]:
    """Points that differ between chains, and keep the signs of the start."""
    generator = np.random.default_rng(0)
    shifts = [np.where(x == 0, 1, -x) * generator.uniform(0, reach, x.shape) for x in starts]
    return [(x + shift).astype(x.dtype) for x, shift in zip(starts, shifts, strict=True)]


def _as_batch_of_one(batched: Density, rank: int) -> Density:
    return lambda parts: batched([x.reshape((1,) * rank + x.shape) for x in parts]).reshape(())


def _as_chain(batched: Density, batch: tuple[int, ...], chain: int) -> Density:
    """The engine leaves out the work for the other chains."""

    def density(parts: Sequence[Array]) -> Array:
        values = batched([tindra.broadcast_to(x, (*batch, *x.shape)) for x in parts])
        return values.reshape(-1)[chain]

    return lambda parts: _core.pruned(density, parts)


def _agrees(density: Density, points: list[NDArray[Any]], expected: NDArray[Any]) -> bool:
    try:
        return _are_close(host(tindra.jit(tindra.vmap(density))(points)), expected, _LOOSE)
    except Exception:  # A function that expects so many chains may object in any way.
        return False


def _are_close(found: NDArray[Any], expected: Any, tolerance: float) -> bool:
    scale = np.abs(found[np.isfinite(found)]).max(initial=1)
    return bool(np.allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=True))
