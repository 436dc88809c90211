"""What `mcmc.sample` returns."""

from __future__ import annotations

import contextlib
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tindra import _core
from tindra._diagnostics import Summary, summarise

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    from tindra._core import Device

_PICKLE_VERSION = 1
# fmt: off
_GROUPS = (
    "posterior", "sample_stats", "log_likelihood", "log_prior", "posterior_predictive",
    "predictions", "prior", "prior_predictive", "observed_data", "constant_data",
    "predictions_constant_data",
)
# fmt: on


class SamplingWarning(UserWarning):
    """A reason to distrust the draws."""


@contextlib.contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Callable[[str], None] | None]:
    """Goes through `sys.stderr`, which is where a notebook looks."""
    stream = sys.stderr
    if wanted is None:
        wanted = stream is not None and (stream.isatty() or "ipykernel" in sys.modules)
    shown = False

    def show(text: str) -> None:
        nonlocal shown
        shown = True
        print(f"\r{text}", end="", file=stream, flush=True)

    try:
        yield show if wanted and _core.rank() == 0 else None
    finally:
        if shown:
            print(file=stream)


class Fit:
    """The draws of a run, and how it went, as `sample` returns them.

    A pickled fit keeps everything but its model, so it cannot be resumed.

    Attributes:
        draws: Each parameter, as a read-only NumPy array of (chains, draws, ...).
        stats: Arrays of (chains, draws), called `lp`, `energy`, `acceptance_rate`, `step_size`,
            `n_steps`, `tree_depth` and `diverging`. `lp` includes the Jacobians.
        warnings: The reasons to distrust the draws, each with advice.
        interrupted: Whether Ctrl-C stopped the run. The chains are then cut to the shortest.
        step_size: The step that each chain's warm-up arrived at.
        device: The name of the device that it ran on.
        explanation: How the model was run, and its kernels.
        gradients: The evaluations of the model by all chains, warm-up included.
        seconds: The time of warm-up and sampling, without the diagnostics.
        compile_seconds: The time before that, for tracing, compiling and starting the device.
    """

    def __init__(self, run: _core.Run, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self._run: _core.Run | None = run
        self._shapes = dict(shapes)
        self._inverse_mass: npt.NDArray[np.float64] | None = None
        rows = run.rows()
        rows.flags.writeable = False  # They are the sampler's own, which `resume` goes on from.
        self.draws: dict[str, npt.NDArray[Any]] = {}
        column = 0
        for name, shape in shapes.items():
            size = math.prod(shape)
            self.draws[name] = rows[..., column : column + size].reshape(rows.shape[:2] + shape)
            column += size
        self.stats: dict[str, npt.NDArray[Any]] = {
            name: rows[..., i].astype(dtype or rows.dtype, copy=False)
            for i, (name, dtype) in enumerate(_core.statistic_columns().items(), column)
        }
        self.warnings = tuple(run.warnings())
        self.interrupted = run.interrupted()
        self.step_size = run.step_size()
        self.device = run.device()
        self.explanation = run.explanation()
        self.gradients = run.gradients()
        self.seconds = run.seconds()
        self.compile_seconds = run.compile_seconds()

    @property
    def inverse_mass(self) -> npt.NDArray[np.float64]:
        """What each chain's warm-up arrived at, over the n unconstrained elements in their order.

        It is (chains, n), or (chains, n, n) if any chain's is not diagonal.
        """
        if self._inverse_mass is None:
            assert self._run is not None
            self._inverse_mass = self._run.inverse_mass()
        return self._inverse_mass

    def summary(self) -> Summary:
        """A table of moments, quantiles, MCSE, ESS and R-hat, with a row for each element."""
        return summarise(self.draws)

    def resume(self, draws: int | None = None, *, progress: bool | None = None) -> Fit:
        """A new fit with more draws, which is the same as the fit of one longer run.

        Args:
            draws: How many more each chain keeps. By default, those that Ctrl-C cut off.
            progress: Whether to draw a bar. By default, in a terminal or a notebook.
        """
        if self._run is None:
            raise ValueError(
                "resume: a fit that was pickled has no model. Call sample with warmup=0, and with "
                "this one's last draws, step_size and inverse_mass"
            )
        with progress_bar(progress) as show:
            run = self._run.resume(draws, show)
        return announced(Fit(run, self._shapes))

    def map(
        self,
        f: Callable[..., Any],
        *,
        seed: int | None = None,
        batch_size: int | None = None,
        device: Device | str | None = None,
    ) -> Any:
        """Computes a function of each draw, as NumPy arrays of (chains, draws, ...).

        Args:
            f: From a dict of the parameters to an array or a dict of arrays. It is traced once.
            seed: If it is given, `f` also gets a random key for each draw, as its second argument.
            batch_size: How many draws are computed at once. By default, as many as fit in about 16
                MiB on the CPU or 1 GiB on a GPU.
            device: By default, the one that the fit ran on.
        """
        if not callable(f):
            raise TypeError(f"map: received {type(f).__name__}, expected a function")
        names: list[str] | None = None

        def by_name(draw: dict[str, _core.Array], key: _core.Array) -> dict[str, Any]:
            nonlocal names
            result = f(draw) if seed is None else f(draw, key)
            if isinstance(result, tuple):
                raise TypeError("map: the function returned a tuple, expected an array or a dict")
            if not isinstance(result, Mapping):
                return {"": result}
            names = list(result)
            return dict(result)

        if device is None and self._run is not None:  # A pickle may come from another machine.
            device = self.device
        options = {"seed": seed or 0, "batch_size": batch_size, "device": device}
        results = _core.map_draws(by_name, self.draws, options)
        return results[""] if names is None else {name: results[name] for name in names}

    def to_arviz(self, **options: Any) -> Any:
        """The draws and stats as the `xarray.DataTree` that ArviZ 1 takes.

        Args:
            **options: One that names a group, such as `log_likelihood` or `observed_data`, is a
                dict of arrays to add to it. Others, such as `dims` and `coords`, go to
                `arviz.from_dict`.
        """
        try:
            import arviz_base
        except ImportError as error:
            raise ImportError("to_arviz needs ArviZ 1: pip install 'tindra[arviz]'") from error
        import numpy as np

        groups = {"posterior": dict(self.draws), "sample_stats": dict(self.stats)}
        for group in _GROUPS:
            if (arrays := options.pop(group, None)) is None:
                continue
            if not isinstance(arrays, Mapping):
                kind = type(arrays).__name__
                raise TypeError(f"to_arviz: received {kind} as {group}, expected a dict by name")
            groups.setdefault(group, {}).update({k: np.asarray(x) for k, x in arrays.items()})
        with warnings.catch_warnings():
            # ArviZ guesses that the axes are swapped.
            warnings.filterwarnings("ignore", ".*chain dimension")
            return arviz_base.from_dict(groups, **options)

    def __repr__(self) -> str:
        chains, draws = self.stats["lp"].shape
        names = ", ".join(self.draws)
        return f"<Fit of {names}: {chains} chains of {draws} draws on {self.device}>"

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        return _PICKLE_VERSION, {**vars(self), "_run": None, "_inverse_mass": self.inverse_mass}

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        if state[0] != _PICKLE_VERSION:
            raise ValueError(f"this fit has format {state[0]}, which needs a newer Tindra")
        vars(self).update(state[1])


def announced(fit: Fit) -> Fit:
    """Issues its warnings, as from the user's call."""
    for text in fit.warnings:
        warnings.warn(text, SamplingWarning, stacklevel=3)
    return fit
