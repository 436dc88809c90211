"""The kernels that hold another: for a change of variables, and to adapt its step size."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf import nest
from tindra.tf._tensors import host, tensor
from tindra.tfp import bijectors
from tindra.tfp._refusals import unsupported
from tindra.tfp.mcmc import _results
from tindra.tfp.mcmc._kernels import Kernel
from tindra.tfp.mcmc._results import Step, outermost


class Wrapper(Kernel):
    inner_kernel: Kernel


class TransformedTransitionKernel(Wrapper):
    """Runs `inner_kernel` in the space that `bijector` maps onto the state."""

    def __init__(self, inner_kernel: Kernel, bijector: Any, name: str | None = None) -> None:
        self._keep(locals())

    def _bijector_for(self, state: Any) -> Any:
        """One that takes the whole of `state`. A single bijector serves each of its parts."""
        given, count = nest.flatten(self.parameters["bijector"]), len(nest.flatten(state))
        if len(given) == 1 and given[0]._is_joint:
            return given[0]
        if len(given) not in (1, count):
            raise ValueError(
                f"TransformedTransitionKernel: received {len(given)} bijectors, expected one for "
                f"each of the state's {count} parts"
            )
        return bijectors.JointMap(nest.pack_sequence_as(state, given * (count // len(given))))

    def _report(self, step: Step, level: int) -> Any:
        return _results.TransformedTransitionKernelResults(
            step.states[level + 1], self.inner_kernel._report(step, level + 1)
        )


class Adaptation(Wrapper):
    num_adaptation_steps: Any
    target_accept_prob: Any

    def _target(self) -> float:
        values = np.unique(host(self.target_accept_prob))
        if len(values) != 1:
            raise NotImplementedError(
                f"{type(self).__name__}: received target_accept_prob={values}, expected one number"
            )
        return float(values[0])

    def _check_accessors(self, step: Step, level: int) -> None:
        """The sampler cannot call these functions, so they must do what it does by itself."""
        rates = tindra.full_like(step.stats["lp"], 0.375)
        step = replace(step, stats=step.stats | {"acceptance_rate": rates})
        results = self.inner_kernel._report(step, level)
        doubled = nest.map_structure(lambda x: 2 * x, step.step_size)
        checks: dict[str, tuple[Callable[[Any], Any], Any]] = {
            "step_size_getter_fn": (lambda f: f(results), step.step_size),
            "step_size_setter_fn": (lambda f: outermost(f(results, doubled), "step_size"), doubled),
            "log_accept_prob_getter_fn": (lambda f: f(results), tindra.log(rates)),
        }
        for name, (apply, expected) in checks.items():
            if (f := self.parameters[name]) is not None and not _are_close(apply(f), expected):
                raise NotImplementedError(
                    f"{type(self).__name__}: Tindra's sampler adapts the innermost kernel's "
                    f"step_size by its log_accept_ratio, and this {name} does something else"
                )

    def _common_results(self, step: Step, level: int) -> dict[str, Any]:
        return {
            "inner_results": self.inner_kernel._report(step, level),
            "target_accept_prob": tensor(self.target_accept_prob, step.stats["lp"].dtype),
            "step": step.count,
            "new_step_size": step.step_size,
        }


def _are_close(found: Any, expected: Any) -> bool:
    ours, theirs = nest.flatten(found), nest.flatten(expected)
    return len(ours) == len(theirs) and all(
        isinstance(x, Array) and np.allclose(host(x), host(y), atol=0)
        for x, y in zip(ours, theirs, strict=True)
    )


class DualAveragingStepSizeAdaptation(Adaptation):
    """Adapts the step of `inner_kernel` for `num_adaptation_steps`, towards `target_accept_prob`.

    Each chain adapts alone. `step_size_setter_fn`, `step_size_getter_fn` and
    `log_accept_prob_getter_fn` must reach the innermost kernel. `exploration_shrinkage`,
    `shrinkage_target`, `step_count_smoothing`, `decay_rate` and `reduce_fn` only warn if they are
    changed, and `experimental_reduce_chain_axis_names` is refused.
    """

    def __init__(
        self,
        inner_kernel: Kernel,
        num_adaptation_steps: Any,
        target_accept_prob: Any = 0.75,
        exploration_shrinkage: Any = 0.05,
        shrinkage_target: Any = None,
        step_count_smoothing: Any = 10,
        decay_rate: Any = 0.75,
        step_size_setter_fn: Any = None,
        step_size_getter_fn: Any = None,
        log_accept_prob_getter_fn: Any = None,
        reduce_fn: Any = None,
        experimental_reduce_chain_axis_names: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        unsupported(
            "DualAveragingStepSizeAdaptation",
            experimental_reduce_chain_axis_names=experimental_reduce_chain_axis_names,
        )
        self._warn_of_changed(
            exploration_shrinkage=0.05,
            shrinkage_target=None,
            step_count_smoothing=10,
            decay_rate=0.75,
            reduce_fn=None,
        )

    def _report(self, step: Step, level: int) -> Any:
        return _results.DualAveragingStepSizeAdaptationResults(
            **self._common_results(step, level),
            num_adaptation_steps=tensor(self.num_adaptation_steps, tindra.int32),
        )


class SimpleStepSizeAdaptation(Adaptation):
    """Adapts the step of `inner_kernel` for `num_adaptation_steps`, towards `target_accept_prob`,
    but by dual averaging.

    So `adaptation_rate` only warns if it is changed. `step_size_setter_fn`, `step_size_getter_fn`,
    `log_accept_prob_getter_fn`, `reduce_fn` and `experimental_reduce_chain_axis_names` are as in
    `DualAveragingStepSizeAdaptation`.
    """

    def __init__(
        self,
        inner_kernel: Kernel,
        num_adaptation_steps: Any,
        target_accept_prob: Any = 0.75,
        adaptation_rate: Any = 0.01,
        step_size_setter_fn: Any = None,
        step_size_getter_fn: Any = None,
        log_accept_prob_getter_fn: Any = None,
        reduce_fn: Any = None,
        experimental_reduce_chain_axis_names: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        unsupported(
            "SimpleStepSizeAdaptation",
            experimental_reduce_chain_axis_names=experimental_reduce_chain_axis_names,
        )
        self._warn_of_changed(adaptation_rate=0.01, reduce_fn=None)

    def _report(self, step: Step, level: int) -> Any:
        return _results.SimpleStepSizeAdaptationResults(**self._common_results(step, level))
