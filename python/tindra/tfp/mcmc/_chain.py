"""`sample_chain`: nested kernels become a run of the sampler, and its draws their results."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf import nest
from tindra.tf._function import NeedsValues
from tindra.tf._staging import is_traced
from tindra.tf._tensors import host, op, tensor
from tindra.tfp import random
from tindra.tfp._tensors import as_float, common_float
from tindra.tfp.mcmc import _steps
from tindra.tfp.mcmc._kernels import Kernel, Mover, RandomWalkMetropolis
from tindra.tfp.mcmc._results import Step, outermost
from tindra.tfp.mcmc._runs import Draws, Sampler
from tindra.tfp.mcmc._targets import densities_of
from tindra.tfp.mcmc._wrappers import Adaptation, TransformedTransitionKernel, Wrapper

# The most elements of draws that are held only to be thinned afterwards.
_MOST_UNTHINNED = 1 << 24


class StatesAndTrace(NamedTuple):
    """The draws and their trace."""

    all_states: Any
    trace: Any


class CheckpointableStatesAndTrace(NamedTuple):
    """The draws, their trace, and the results that a later run can go on from."""

    all_states: Any
    trace: Any
    final_kernel_results: Any


def require_values() -> None:
    """Makes an enclosing `tf.function` run eagerly. The sampler compiles the model by itself."""
    if _core.is_tracing():
        raise NeedsValues("The sampler cannot run inside jit or another transform")


def _traceably(target: Callable[..., Any], parts: list[Array]) -> Any:
    """Python's `if` and `while` on tensors need AutoGraph, which is slow to load."""
    try:
        return target(*parts)
    except TypeError:
        from tindra.tf._autograph import converted

        return converted(target)(*parts)  # A fault of the function's own shows again.


class Chain:
    """A batch of chains at their start, with the kernels taken apart."""

    def __init__(self, kernel: Any, state: Any, previous: Any = None) -> None:
        require_values()
        self.kernel, self.dtype = kernel, common_float([state])
        state = nest.map_structure(self._as_part, state)
        self.bijectors: list[Any] = []  # From the outermost in.
        self.adaptation: tuple[Adaptation, int] | None = None  # With the bijectors outside it.
        states = [state]
        while isinstance(kernel, Wrapper):
            if isinstance(kernel, TransformedTransitionKernel):
                self.bijectors.append(kernel._bijector_for(states[-1]))
                states.append(self.bijectors[-1].inverse(states[-1]))
            elif isinstance(kernel, Adaptation):
                if self.adaptation:
                    raise NotImplementedError("sample_chain: two kernels adapt the same step size")
                self.adaptation = kernel, len(self.bijectors)
            kernel = kernel.inner_kernel
        if not isinstance(kernel, Mover):
            raise TypeError(
                f"sample_chain: received a kernel of type {type(kernel).__name__}, expected "
                "NoUTurnSampler, HamiltonianMonteCarlo or RandomWalkMetropolis"
            )
        if self.adaptation and isinstance(kernel, RandomWalkMetropolis):
            raise ValueError("sample_chain: RandomWalkMetropolis has no step size to adapt")
        self.mover, self.structure, self.parts = kernel, states[-1], nest.flatten(states[-1])
        self.batch = tuple(tensor(kernel.target_log_prob_fn(*nest.flatten(state))).shape)
        for part in self.parts:
            if part.shape[: len(self.batch)] != self.batch:
                raise ValueError(
                    f"sample_chain: the target has the shape {self.batch}, which is that of the "
                    f"chains, so each part of the state must begin with it; one has {part.shape}. "
                    "Sum the target over any axis that is not for chains."
                )
        earlier = outermost(previous, "new_step_size"), outermost(previous, "step_size")
        step_size = next(x for x in (*earlier, kernel.step_size) if x is not None)
        self.step_size = nest.map_structure(lambda x: tensor(x, self.dtype), step_size)
        self.count = 0 if outermost(previous, "step") is None else int(outermost(previous, "step"))

    def _as_part(self, x: Any) -> Array:
        if hasattr(x, "dtype") and not (dtype := tensor(x).dtype).is_floating:
            raise TypeError(f"sample_chain: received a state of {dtype}, expected floats")
        return as_float(x if not hasattr(x, "dtype") else tensor(x), self.dtype)

    def states_of(self, parts: Sequence[Array]) -> list[Any]:
        """The caller's state, and then that inside each transformation, from the innermost one."""
        typed = [tensor(x, model.dtype) for x, model in zip(parts, self.parts, strict=True)]
        states = [nest.pack_sequence_as(self.structure, typed)]
        for bijector in reversed(self.bijectors):
            states.insert(0, bijector.forward(states[0]))
        return states

    def log_density(self, parts: Sequence[Array]) -> Array:
        """That of each chain, in the space where it moves."""
        states = self.states_of(parts)
        total: Array = tensor(_traceably(self.mover.target_log_prob_fn, nest.flatten(states[0])))
        for bijector, state in zip(self.bijectors, states[1:], strict=True):
            ranks = nest.map_structure(lambda x: x.ndim - len(self.batch), state)
            total = total + bijector.forward_log_det_jacobian(state, ranks)
        return tindra.astype(total, self.dtype)

    def step_of(self, parts: list[Array], stats: dict[str, Array], count: Any, seed: Any) -> Step:
        gradients = []
        if not isinstance(self.mover, RandomWalkMetropolis):
            gradients = tindra.grad(lambda x: self.log_density(x).sum())(parts)
        return Step(self.states_of(parts), gradients, stats, self.step_size, count, seed)

    def first_step(self) -> Step:
        lp = self.log_density(self.parts)
        no = tindra.zeros(self.batch, dtype=tindra.bool)
        stats = {"lp": lp, "energy": -lp, "acceptance_rate": tindra.ones_like(lp)}
        stats |= {"n_steps": tindra.zeros_like(lp), "diverging": no, "moved": no}
        return self.step_of(self.parts, stats, tensor(self.count), tensor([0, 0]))

    def first_results(self) -> Any:
        return self.kernel._report(self.first_step(), 0)

    def sampler(self, seed: Any) -> Sampler:
        position = [host(x).reshape(-1, *x.shape[len(self.batch) :]) for x in self.parts]
        densities = densities_of(self.log_density, self.parts, self.batch)
        return Sampler(densities, position, self.dtype, host(seed), self.mover._options())

    def tuning(self) -> dict[str, Any]:
        return _steps.tuning_of(self.step_size, self.parts, self.batch)

    def run(self, count: int, burn_in: int, thin: int, seed: Any, each_step: bool = True) -> "Path":
        """`each_step` says that `moved` must be of the last iteration, even with thinning."""
        seed = random.sanitize_seed(seed)
        sampler = self.sampler(seed)
        burn_in -= self._adapt(sampler)
        # The first draw is the state after the burn-in and one more iteration.
        skip, tuning = max(burn_in + 1 - thin, 0), self.tuning()
        if thin == 1 or not each_step:
            draws = sampler.draw(count, skip, thin, **tuning)
        else:
            draws = self._thinned(sampler, count, skip, thin, tuning)
        return self.path_of(draws, self.count + skip, thin, seed)

    def _adapt(self, sampler: Sampler) -> int:
        """Does all that is left of the adaptation, and returns the iterations that it took."""
        if self.adaptation is None:
            return 0
        kernel, level = self.adaptation
        if (warmup := int(tensor(kernel.num_adaptation_steps)) - self.count) <= 0:
            return 0
        with tindra.device("cpu"):
            kernel._check_accessors(self.first_step(), level)
        start = self.tuning()
        found, _ = sampler.adapt(warmup, kernel._target(), **start)
        factors = (found / start["step_size"]).reshape(self.batch)
        self.step_size = _steps.scaled(self.step_size, factors, self.parts, sampler.are_alike)
        self.count += warmup + 1
        return warmup + 1

    def _thinned(self, sampler: Sampler, count: int, skip: int, thin: int, tuning: Any) -> Draws:
        most = max(_MOST_UNTHINNED // (thin * sum(x.size for x in self.parts)), 1)
        parts, stats = [], []
        for first in range(0, count, most):
            run = sampler.draw(min(most, count - first) * thin, 0 if first else skip, 1, **tuning)
            parts.append([x[:, thin - 1 :: thin].copy() for x in run.parts])
            stats.append({name: x[:, thin - 1 :: thin].copy() for name, x in run.stats.items()})
        return Draws(
            [np.concatenate(pieces, 1) for pieces in zip(*parts, strict=True)],
            {name: np.concatenate([each[name] for each in stats], 1) for name in stats[0]},
        )

    def path_of(self, draws: Draws, earlier: int, thin: int, seed: Array) -> "Path":
        count = draws.stats["lp"].shape[1]

        def by_draw(x: Any) -> Any:
            return tensor(np.moveaxis(x, 1, 0).reshape(count, *self.batch, *x.shape[2:]))

        parts, stats = nest.map_structure(by_draw, (draws.parts, draws.stats))
        counts = earlier + thin * tindra.arange(1, count + 1, dtype=tindra.int32)
        return Path(self, (parts, stats, counts, random.split_seed(seed, tensor(count))))

    def reads_moves(self, trace_fn: Callable[..., Any]) -> bool:
        """Whether what `trace_fn` returns depends on `is_accepted`."""
        step = self.first_step()
        step.stats["moved"] = _core.placeholder(self.batch, tindra.bool)
        traced = trace_fn(step.states[0], self.kernel._report(step, 0))
        return any(map(is_traced, nest.flatten(traced)))


@dataclass
class Path:
    chain: Chain
    rows: tuple[Any, ...]  # The arguments of `Chain.step_of`, each with a first axis of draws.

    def states(self) -> Any:
        return tindra.vmap(lambda parts: self.chain.states_of(parts)[0])(self.rows[0])

    def trace(self, trace_fn: Callable[..., Any]) -> Any:
        def of_draw(*row: Any) -> Any:
            return nest.map_structure(_as_output, trace_fn(*self._outcome(row)))

        try:
            return tindra.vmap(of_draw)(*self.rows)
        except TypeError:
            # It may assign a variable, as a random draw with no seed does. A fault shows again.
            return tindra.scan(lambda _, row: ((), of_draw(*row)), (), self.rows)[1]

    def last(self) -> tuple[Any, Any]:
        return self._outcome(nest.map_structure(operator.itemgetter(-1), self.rows))

    def _outcome(self, row: Any) -> tuple[Any, Any]:
        step = self.chain.step_of(*row)
        return step.states[0], self.chain.kernel._report(step, 0)


def _as_output(x: Any) -> Any:
    return None if x is None else tensor(x)


def checked_count(operation: str, name: str, value: Any, least: int) -> int:
    if (count := int(tensor(value))) < least:
        raise ValueError(f"{operation}: received {name}={count}, expected at least {least}")
    return count


def _all_results(state: Any, results: Any) -> Any:
    return results


@op
def sample_chain(
    num_results: Any,
    current_state: Any,
    previous_kernel_results: Any = None,
    kernel: Kernel | None = None,
    num_burnin_steps: Any = 0,
    num_steps_between_results: Any = 0,
    trace_fn: Callable[[Any, Any], Any] | None = _all_results,
    return_final_kernel_results: bool = False,
    parallel_iterations: int = 10,
    seed: Any = None,
) -> Any:
    """Runs `kernel` from `current_state` and any `previous_kernel_results`, with `seed`.

    The draws have a first axis of `num_results`, and then the shape of the state. They come after
    `num_burnin_steps`, with `num_steps_between_results` left out. `trace_fn` is mapped over them
    after the run, and `return_final_kernel_results` adds what a later run needs.
    """
    chain = Chain(kernel, current_state, previous_kernel_results)
    count = checked_count("sample_chain", "num_results", num_results, 1)
    burn_in = checked_count("sample_chain", "num_burnin_steps", num_burnin_steps, 0)
    thin = 1 + checked_count(
        "sample_chain", "num_steps_between_results", num_steps_between_results, 0
    )
    each_step = thin > 1 and (
        return_final_kernel_results or (trace_fn is not None and chain.reads_moves(trace_fn))
    )
    path = chain.run(count, burn_in, thin, seed, each_step)
    states, trace = path.states(), () if trace_fn is None else path.trace(trace_fn)
    if return_final_kernel_results:
        return CheckpointableStatesAndTrace(states, trace, path.last()[1])
    return states if trace_fn is None else StatesAndTrace(states, trace)
