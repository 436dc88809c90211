"""`tfp.experimental.mcmc`: samplers for a joint distribution, which also adapt the mass matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tindra
from tindra.tf import nest
from tindra.tf._tensors import host, ints, tensor
from tindra.tfp import mcmc, random
from tindra.tfp._refusals import missing_from, unsupported
from tindra.tfp.distributions._pinned import JointDistributionPinned
from tindra.tfp.mcmc._chain import Chain, checked_count, require_values
from tindra.tfp.mcmc._results import DiagonalMassMatrixAdaptationResults, outermost

__getattr__ = missing_from("experimental.mcmc")

_USUAL: Any = object()


def _usual_trace(results: Any, variances: list[Any]) -> dict[str, Any]:
    trace = {
        "step_size": outermost(results, "step_size"),
        "tune": False,
        "target_log_prob": outermost(results, "target_log_prob"),
        "accept_ratio": tindra.exp(outermost(results, "log_accept_ratio")),
        "variance_scaling": variances,
        "is_accepted": outermost(results, "is_accepted"),
    }
    if (steps := outermost(results, "leapfrogs_taken")) is not None:
        return trace | {"diverging": outermost(results, "has_divergence"), "n_steps": steps}
    return trace | {"diverging": trace["accept_ratio"] == 0}


def _first_state(pinned: Any, bijector: Any, chains: tuple[int, ...], given: Any) -> Any:
    """With none given, it is only a stand-in for the sampler's own starts."""
    joint = pinned.distribution
    for name in pinned._free:
        if joint._outline[name]._is_discrete:
            raise ValueError(f"The part {name!r} is not continuous, so it must be pinned")
    shapes = {k: chains + d.batch_shape + d.event_shape for k, d in joint._outline.items()}
    if given is not None:
        values = joint._parse(pinned._free, [given], {}, True)
        return pinned._pack({k: tindra.broadcast_to(x, shapes[k]) for k, x in values.items()})
    free = bijector.inverse_event_shape(pinned._pack(shapes))
    return bijector.forward(
        nest.map_structure(
            lambda shape, dtype: tindra.zeros(shape, dtype=dtype), free, pinned.dtype
        )
    )


def _windowed(
    mover: Callable[..., Any],
    target_accept_prob: float,
    n_draws: Any,
    joint_dist: Any,
    *,
    n_chains: Any = 64,
    num_adaptation_steps: Any = 500,
    current_state: Any = None,
    init_step_size: Any = None,
    dual_averaging_kwargs: dict[str, Any] | None = None,
    trace_fn: Any = _USUAL,
    return_final_kernel_results: bool = False,
    discard_tuning: bool = True,
    chain_axis_names: Any = None,
    seed: Any = None,
    **pins: Any,
) -> Any:
    require_values()
    operation = "A windowed sampler"
    unsupported(operation, chain_axis_names=chain_axis_names)
    if not discard_tuning:
        raise NotImplementedError(
            f"{operation}: Tindra keeps no draws of warm-up; drop discard_tuning"
        )
    count = checked_count(operation, "n_draws", n_draws, 1)
    warmup = checked_count(operation, "num_adaptation_steps", num_adaptation_steps, 0)
    is_pinned = isinstance(joint_dist, JointDistributionPinned)
    pinned = (
        joint_dist.experimental_pin(pins)
        if is_pinned
        else JointDistributionPinned(joint_dist, pins)
    )
    bijector, chains = pinned.experimental_default_event_space_bijector(), ints(n_chains)
    state = _first_state(pinned, bijector, chains, current_state)

    def target(*parts: Any) -> Any:
        return pinned.unnormalized_log_prob(nest.pack_sequence_as(state, parts))

    # The mass matrix has the scales of the parts, so their step size is one number.
    first_step = None if init_step_size is None else host(init_step_size).astype(float).reshape(-1)
    usual = {"num_adaptation_steps": warmup, "target_accept_prob": target_accept_prob}
    settings: dict[str, Any] = usual | (dual_averaging_kwargs or {})
    adaptation = mcmc.DualAveragingStepSizeAdaptation(mover(target, 1.0), **settings)
    chain = Chain(mcmc.TransformedTransitionKernel(adaptation, bijector), state)
    size, seed = int(np.prod(chain.batch)), random.sanitize_seed(seed)
    sampler = chain.sampler(seed)
    start: dict[str, Any] = {} if current_state is not None else {"initial": None}
    if first_step is not None:
        start["step_size"] = np.broadcast_to(first_step, size)
    steps, inverse_mass = sampler.adapt(
        int(adaptation.num_adaptation_steps), adaptation._target(), **start
    )
    # Chains share a step size there. Each keeps its own by way of its mass matrix.
    step = np.median(steps)
    inverse_mass = inverse_mass * (steps[:, None] / step) ** 2
    chain.step_size = tensor(step, chain.dtype)
    draws = sampler.draw(count, 0, 1, step_size=np.full(size, step), inverse_mass=inverse_mass)
    path = chain.path_of(draws, int(adaptation.num_adaptation_steps) + 1, 1, seed)

    ends = np.cumsum([x.size // size for x in chain.parts])[:-1]
    variances = [
        tensor(x.reshape(*chain.batch, -1), chain.dtype)
        for x in np.split(inverse_mass, ends, axis=1)
    ]

    def traced(state: Any, outer: Any) -> Any:
        results = DiagonalMassMatrixAdaptationResults(outer.inner_results)
        if trace_fn is _USUAL:
            return _usual_trace(results, variances)
        return trace_fn(outer.transformed_state, bijector, tensor(False), results)

    states, trace = path.states(), () if trace_fn is None else path.trace(traced)
    if return_final_kernel_results:
        last = DiagonalMassMatrixAdaptationResults(path.last()[1].inner_results)
        return mcmc.CheckpointableStatesAndTrace(states, trace, last)
    return states if trace_fn is None else mcmc.StatesAndTrace(states, trace)


def windowed_adaptive_nuts(
    n_draws: Any,
    joint_dist: Any,
    *,
    max_tree_depth: Any = 10,
    max_energy_diff: Any = 1000.0,
    unrolled_leapfrog_steps: Any = 1,
    parallel_iterations: int = 10,
    **options: Any,
) -> Any:
    """`n_draws` of `joint_dist` by NUTS with `max_tree_depth`, after Tindra's own warm-up.

    The `options` that are not a sampler's pin the parts of those names. `max_energy_diff` and
    `unrolled_leapfrog_steps` only warn if they are changed.
    """

    def mover(target: Any, step: Any) -> Any:
        return mcmc.NoUTurnSampler(
            target, step, max_tree_depth, max_energy_diff, unrolled_leapfrog_steps
        )

    return _windowed(mover, 0.85, n_draws, joint_dist, **options)


def windowed_adaptive_hmc(
    n_draws: Any, joint_dist: Any, *, num_leapfrog_steps: Any, **options: Any
) -> Any:
    """`n_draws` of `joint_dist` by HMC with `num_leapfrog_steps`.

    The `options` are those of `windowed_adaptive_nuts`.
    """

    def mover(target: Any, step: Any) -> Any:
        return mcmc.HamiltonianMonteCarlo(target, step, num_leapfrog_steps)

    return _windowed(mover, 0.75, n_draws, joint_dist, **options)
