"""The diagnostics as TensorFlow Probability defines them, which is without ranks or folding."""

import math
from typing import Any

import tindra
from tindra import Array
from tindra.tf import nest
from tindra.tf._tensors import ints, op
from tindra.tfp import stats
from tindra.tfp._tensors import floats


def _each(structure: Any, option: Any) -> list[Any]:
    """An option for each part of `structure`, from one for all or a list that is as long."""
    if not nest.is_nested(structure) or not nest.is_nested(option):
        return [option] * len(nest.flatten(structure))
    return [option[key] for key in sorted(option)] if isinstance(option, dict) else list(option)


def _sample_size(states: Any, threshold: Any, lags: Any, by_pairs: bool, chain_axes: Any) -> Array:
    (x,) = floats(states)
    draws, chains = len(x), 1
    covariances = stats.auto_correlation(x, 0, lags, normalize=False)
    if chain_axes is None:
        correlations = covariances / covariances[0]
    else:
        axes = tuple(axis % x.ndim for axis in ints(chain_axes))
        if (chains := math.prod(x.shape[axis] for axis in axes)) < 2 or 0 in axes:
            raise ValueError(
                f"effective_sample_size: received cross_chain_dims={chain_axes} for the shape "
                f"{x.shape}, expected axes after the first that hold at least two chains"
            )
        between = tindra.var(x.mean(0, keepdims=True), axis=axes, correction=1)
        within = covariances.mean(axes)
        correlations = 1 - (within[0] - within) / (within[0] + between)
    lag = tindra.arange(len(correlations), dtype=x.dtype).reshape(
        -1, *[1] * (correlations.ndim - 1)
    )
    terms = correlations * (1 - lag / draws)
    if by_pairs:
        correlations, terms = (y[:-1:2] + y[1::2] for y in (correlations, terms))
        threshold = 0
    if threshold is not None:
        terms = terms * (tindra.cumulative_sum(correlations < threshold, axis=0) == 0)
    return chains * draws / (2 * terms.sum(0) - 1)


@op
def effective_sample_size(
    states: Any,
    filter_threshold: Any = 0.0,
    filter_beyond_lag: Any = None,
    filter_beyond_positive_pairs: Any = False,
    cross_chain_dims: Any = None,
    validate_args: bool = False,
) -> Any:
    """The effective size of `states` along the first axis: for each chain, or for all of them if
    `cross_chain_dims` names them.

    Correlations count until `filter_threshold`, `filter_beyond_lag` or
    `filter_beyond_positive_pairs` cuts them off.
    """
    options = filter_threshold, filter_beyond_lag, filter_beyond_positive_pairs, cross_chain_dims
    rows = zip(nest.flatten(states), *(_each(states, x) for x in options), strict=True)
    return nest.pack_sequence_as(states, [_sample_size(*row) for row in rows])


@op
def potential_scale_reduction(
    chains_states: Any,
    independent_chain_ndims: int = 1,
    split_chains: bool = False,
    validate_args: bool = False,
) -> Any:
    """The ratio of variances of Brooks and Gelman (1998), with no square root.

    `chains_states` has the draws first, and then `independent_chain_ndims` axes of chains, which
    `split_chains` halves.
    """
    rank = int(independent_chain_ndims)

    def reduction(states: Any) -> Array:
        (x,) = floats(states)
        if not 1 <= rank < x.ndim or len(x) < (4 if split_chains else 2):
            raise ValueError(
                f"potential_scale_reduction: received the shape {x.shape}, expected at least "
                f"{4 if split_chains else 2} draws and then {rank} axes of chains, at least one"
            )
        x = x.reshape(len(x), math.prod(x.shape[1 : rank + 1]), *x.shape[rank + 1 :])
        if split_chains:
            x = tindra.concat([x[: len(x) // 2], x[len(x) // 2 : len(x) // 2 * 2]], axis=1)
        draws, chains = x.shape[:2]
        within = tindra.var(x, axis=0, correction=1).mean(0)
        pooled = within * (1 - 1 / draws) + tindra.var(x.mean(0), axis=0, correction=1)
        ratio: Array = (1 + 1 / chains) * pooled / within - (1 - 1 / draws) / chains
        return ratio

    return nest.map_structure(reduction, chains_states)
