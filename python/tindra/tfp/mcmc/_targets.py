"""From a log density for a batch of chains to the one for a single chain that the sampler takes."""

import math
from collections.abc import Callable, Iterator, Sequence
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
    so it is tried at a point near each chain's start. If it refuses a batch of one, it is tried far
    from the start too, where a bound or a threshold may differ between chains.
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
        if _is_alike(whole, [x[0] for x in points], chains):
            if _agrees(alone, points, expected):
                return [alone]
            first, far = _as_chain(batched, batch, 0), _far([x[0] for x in points])
            if _agrees(first, points, expected) and all(_is_alike(whole, x, chains) for x in far):
                return [first]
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


def _far(point: list[NDArray[Any]]) -> Iterator[list[NDArray[Any]]]:
    """Points at many distances, each with one part moved, so that no other's bound hides it."""
    generator = np.random.default_rng(0)
    for i, x in enumerate(point):
        for reach in 2.0 ** np.arange(-2, 11):
            shift = reach * np.maximum(np.abs(x), 1) * generator.uniform(0.5, 1, x.shape)
            for moved in x + shift, x - shift:
                yield [*point[:i], np.asarray(moved, x.dtype), *point[i + 1 :]]


def _is_alike(whole: Callable[..., Array], point: list[NDArray[Any]], chains: int) -> bool:
    """Whether every chain has the same density at this one point."""
    try:
        values = host(whole([np.repeat(x[None], chains, 0) for x in point])).ravel()
    except IndexError:  # The state picks an element, and no chain can come here.
        return True
    return _are_close(values, values[0], 16 * np.finfo(values.dtype).eps)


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
