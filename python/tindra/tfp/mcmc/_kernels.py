"""The kernels that move a chain."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import tindra
from tindra.tf._tensors import op, tensor
from tindra.tfp._refusals import unsupported
from tindra.tfp.mcmc import _results
from tindra.tfp.mcmc._results import Step


class Kernel:
    """Its arguments are its attributes."""

    is_calibrated = True

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.parameters = {name: x for name, x in arguments.items() if name != "self"}
        vars(self).update(self.parameters)

    def _warn_of_changed(self, **fixed: Any) -> None:
        """For settings that the sampler does not have, and that leave the posterior as it is."""
        for name, value in fixed.items():
            if (given := self.parameters[name]) is not value and given != value:
                warnings.warn(
                    f"{type(self).__name__}: Tindra's sampler has no setting for {name}={given}, "
                    "and runs as it does by default. The draws have the same distribution.",
                    stacklevel=3,
                )

    def copy(self, **override_parameter_kwargs: Any) -> Self:
        """Another like it, but for the arguments in `override_parameter_kwargs`."""
        return type(self)(**self.parameters | override_parameter_kwargs)

    def bootstrap_results(self, init_state: Any) -> Any:
        """The results that the first step from `init_state` takes."""
        from tindra.tfp.mcmc._chain import Chain  # It imports the kernels.

        return Chain(self, init_state).first_results()

    def one_step(self, current_state: Any, previous_kernel_results: Any, seed: Any = None) -> Any:
        """The state and results after `current_state` and `previous_kernel_results`, from `seed`.

        It compiles at each call, so `sample_chain` is much quicker.
        """
        from tindra.tfp.mcmc._chain import Chain

        path = Chain(self, current_state, previous_kernel_results).run(1, 0, 1, seed)
        return path.last()

    def _report(self, step: Step, level: int) -> Any:
        """The results of `step` for a kernel inside so many transformations."""
        raise NotImplementedError


class Mover(Kernel):
    """The innermost kernel."""

    target_log_prob_fn: Callable[..., Any]
    step_size: Any

    def _options(self) -> dict[str, Any]:
        """Those of `tindra.mcmc.sample`."""
        raise NotImplementedError


def _accepted_or_not(accepted_results: Any, step: Step) -> Any:
    return _results.MetropolisHastingsKernelResults(
        accepted_results,
        step.stats["moved"],
        tindra.log(step.stats["acceptance_rate"]),
        [],
        step.seed,
    )


class NoUTurnSampler(Mover):
    """NUTS on `target_log_prob_fn`, with `step_size` and `max_tree_depth`.

    `max_energy_diff` and `unrolled_leapfrog_steps` only warn if they are changed, and
    `experimental_shard_axis_names` is refused.
    """

    def __init__(
        self,
        target_log_prob_fn: Callable[..., Any],
        step_size: Any,
        max_tree_depth: Any = 10,
        max_energy_diff: Any = 1000.0,
        unrolled_leapfrog_steps: Any = 1,
        parallel_iterations: int = 10,
        experimental_shard_axis_names: Any = None,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        unsupported("NoUTurnSampler", experimental_shard_axis_names=experimental_shard_axis_names)
        self._warn_of_changed(max_energy_diff=1000, unrolled_leapfrog_steps=1)

    def _options(self) -> dict[str, Any]:
        return {"method": "nuts", "max_depth": int(self.parameters["max_tree_depth"]), "jitter": 0}

    def _report(self, step: Step, level: int) -> Any:
        stats = step.stats
        leapfrogs = tindra.astype(stats["n_steps"], tindra.int32)
        return _results.NUTSKernelResults(
            target_log_prob=stats["lp"],
            grads_target_log_prob=step.gradients,
            step_size=step.step_size,
            log_accept_ratio=tindra.log(stats["acceptance_rate"]),
            leapfrogs_taken=leapfrogs,
            is_accepted=stats["moved"],
            reach_max_depth=leapfrogs == 2 ** self._options()["max_depth"] - 1,
            has_divergence=stats["diverging"],
            energy=-stats["energy"],  # There it has the sign of a log density.
            seed=step.seed,
        )


class HamiltonianMonteCarlo(Mover):
    """HMC on `target_log_prob_fn`, with `num_leapfrog_steps` of `step_size`.

    `state_gradients_are_stopped` and `store_parameters_in_results` have no effect, and
    `experimental_shard_axis_names` is refused.
    """

    def __init__(
        self,
        target_log_prob_fn: Callable[..., Any],
        step_size: Any,
        num_leapfrog_steps: Any,
        state_gradients_are_stopped: bool = False,
        store_parameters_in_results: bool = False,
        experimental_shard_axis_names: Any = None,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        unsupported(
            "HamiltonianMonteCarlo", experimental_shard_axis_names=experimental_shard_axis_names
        )

    def _options(self) -> dict[str, Any]:
        steps = int(tensor(self.parameters["num_leapfrog_steps"]))
        return {"method": "hmc", "steps": steps, "jitter": 0}

    def _report(self, step: Step, level: int) -> Any:
        accepted = _results.UncalibratedHamiltonianMonteCarloKernelResults(
            step.stats["lp"], step.gradients, step.step_size, tensor(self._options()["steps"])
        )
        return _accepted_or_not(accepted, step)


@dataclass
class _NormalWalk:
    scale: Any


@op
def random_walk_normal_fn(scale: Any = 1.0) -> _NormalWalk:
    """The proposal for `RandomWalkMetropolis`, with one `scale` or one for each part of
    the state.
    """
    return _NormalWalk(scale)


class RandomWalkMetropolis(Mover):
    """A random walk on `target_log_prob_fn`.

    `new_state_fn` must come from `random_walk_normal_fn`, and `experimental_shard_axis_names` is
    refused.
    """

    def __init__(
        self,
        target_log_prob_fn: Callable[..., Any],
        new_state_fn: Any = None,
        experimental_shard_axis_names: Any = None,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        unsupported(
            "RandomWalkMetropolis", experimental_shard_axis_names=experimental_shard_axis_names
        )
        if not isinstance(new_state_fn, _NormalWalk | None):
            raise NotImplementedError(
                "RandomWalkMetropolis: Tindra's only new_state_fn is tfp.mcmc.random_walk_normal_fn"
            )
        self.step_size = 1.0 if new_state_fn is None else new_state_fn.scale

    def _options(self) -> dict[str, Any]:
        return {"method": "metropolis", "jitter": 0}

    def _report(self, step: Step, level: int) -> Any:
        return _accepted_or_not(_results.UncalibratedRandomWalkResults(step.stats["lp"]), step)
