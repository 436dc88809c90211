"""What a kernel reports of a step, under TensorFlow Probability's names."""

from collections import namedtuple
from dataclasses import dataclass
from typing import Any, NoReturn

from tindra import Array


@dataclass
class Step:
    """What is known of one iteration of all chains. Each kernel takes its results from it."""

    states: list[Any]  # The caller's, and then that inside each transformation in turn.
    gradients: list[Array]
    stats: dict[str, Array]  # The sampler's, and `moved`.
    step_size: Any
    count: Array  # Of the iterations so far.
    seed: Array


def _results(name: str, fields: str) -> Any:
    def refuse(self: Any, field: str) -> NoReturn:
        raise AttributeError(f"In Tindra, {name} has no {field}. It has {', '.join(self._fields)}.")

    members = {"__slots__": (), "__getattr__": refuse, "__module__": __name__}
    return type(name, (namedtuple(name, fields),), members)


NUTSKernelResults = _results(
    "NUTSKernelResults",
    "target_log_prob grads_target_log_prob step_size log_accept_ratio leapfrogs_taken is_accepted "
    "reach_max_depth has_divergence energy seed",
)
MetropolisHastingsKernelResults = _results(
    "MetropolisHastingsKernelResults", "accepted_results is_accepted log_accept_ratio extra seed"
)
UncalibratedHamiltonianMonteCarloKernelResults = _results(
    "UncalibratedHamiltonianMonteCarloKernelResults",
    "target_log_prob grads_target_log_prob step_size num_leapfrog_steps",
)
UncalibratedRandomWalkResults = _results("UncalibratedRandomWalkResults", "target_log_prob")
TransformedTransitionKernelResults = _results(
    "TransformedTransitionKernelResults", "transformed_state inner_results"
)
DualAveragingStepSizeAdaptationResults = _results(
    "DualAveragingStepSizeAdaptationResults",
    "inner_results target_accept_prob step num_adaptation_steps new_step_size",
)
SimpleStepSizeAdaptationResults = _results(
    "SimpleStepSizeAdaptationResults", "inner_results target_accept_prob step new_step_size"
)
DiagonalMassMatrixAdaptationResults = _results(
    "DiagonalMassMatrixAdaptationResults", "inner_results"
)


def outermost(results: Any, field: str) -> Any:
    """The first such field on the way into nested results, or None."""
    while results is not None and not hasattr(results, field):
        results = getattr(results, "inner_results", getattr(results, "accepted_results", None))
    return getattr(results, field, None)
