"""`pm.sample`, on Tindra's NUTS."""

import inspect
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tindra import mcmc
from tindra.pymc._model import Point, continuous_model, impossible_terms, initial_point, log_density
from tindra.pymc._options import in_pymc_terms, sampler_options, seed_of
from tindra.pymc._results import Results
from tindra.pymc._values import array

_DEFAULTS = {name: each.default for name, each in inspect.signature(mcmc.sample).parameters.items()}


def _starts(model: Any, initvals: Any, chains: int, seed: int) -> tuple[Any, dict[str, Any]]:
    """The point that chains start around, and the starts that differ between chains."""
    if initvals is None or isinstance(initvals, Mapping):
        return initial_point(model, initvals, seed), {}
    if not isinstance(initvals, Sequence) or not all(
        each is None or isinstance(each, Mapping) for each in initvals
    ):
        raise TypeError("sample: expected initvals to be a dict, or a list of one for each chain")
    if len(initvals) != chains:
        raise ValueError(f"sample: received {len(initvals)} initvals for {chains} chains")
    points = [initial_point(model, each, seed + i) for i, each in enumerate(initvals)]
    given = {getattr(key, "name", key) for each in initvals for key in each or ()}
    names = [x.name for x in model.value_vars if given & {x.name, model.values_to_rvs[x].name}]
    centre = points[0]
    return centre, {name: np.stack([x[name] - centre[name] for x in points]) for name in names}


def _run(
    model: Any, density: Callable[[Point], Any], centre: Mapping[str, Any], options: dict[str, Any]
) -> mcmc.Fit:
    parameters = {name: mcmc.real(np.shape(value)) for name, value in centre.items()}
    try:
        with warnings.catch_warnings(action="ignore", category=mcmc.SamplingWarning):
            return mcmc.sample(density, parameters, **options)
    except ValueError as error:
        if "start" not in str(error):
            raise
        for sentence in (impossible := impossible_terms(model, centre)):
            error.add_note(sentence)
        if impossible or "initial" in options:
            raise
    # The support is too narrow for random starts, but PyMC's own point lies in it.
    return _run(model, density, centre, options | {"initial": dict.fromkeys(centre, 0.0)})


def _sample_bambi(model: Any, **options: Any) -> Any:
    """Does around `sample` what Bambi's `fit` does around `pm.sample`."""
    omit_offsets = options.pop("omit_offsets", True)
    include_response_params = options.pop("include_response_params", False)
    if not model.built:
        model.build()
    built = model.backend.model
    if options["var_names"] is None:
        derived = [x for x in built.deterministics if x.name not in model.family.likelihood.params]
        options["var_names"] = [each.name for each in built.free_RVs + derived]
    tree = sample(model=built, **options)
    model.backend.fit = True
    return model.backend._clean_results(tree, omit_offsets, include_response_params)


def sample(
    draws: int = 1000,
    *,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool | str | None = None,
    quiet: bool = False,
    var_names: Sequence[str] | None = None,
    initvals: Mapping[Any, Any] | Sequence[Mapping[Any, Any] | None] | None = None,
    init: str = "auto",
    compute_convergence_checks: bool = True,
    idata_kwargs: Mapping[str, Any] | None = None,
    model: Any = None,
    **others: Any,
) -> Any:
    """Samples a PyMC or Bambi `model`, or the PyMC model in context, as `pm.sample` would.

    It returns the same `xarray.DataTree`. An option that is left out has the default of
    `tindra.mcmc.sample`.

    Args:
        draws: The draws that each chain keeps.
        tune: The iterations of warm-up.
        chains: The number of chains.
        cores: If `chains` is not given, there are this many, and at least 2. They run on Tindra's
            own threads.
        random_seed: None, an integer, a sequence of them, or one of NumPy's generators. The draws
            differ from those of PyMC with that seed.
        progressbar: Whether to draw Tindra's bar. By default, in a terminal or a notebook.
        quiet: Whether to leave out the bar and the warnings.
        var_names: The variables to keep.
        initvals: A dict changes PyMC's initial point, as a variable's `initval` does. Chains start
            within 1 of that point in the unconstrained space, or exactly there if no random start
            near it is possible. With a list of dicts, each chain starts exactly at its own values.
        init: "auto", or "adapt_diag" or "adapt_full" for a diagonal or a dense mass matrix. Those
            two start every chain exactly at the initial point, unless they have the prefix
            "jitter+". "jitter+adapt_diag_grad" is accepted too.
        compute_convergence_checks: Whether the sampler's warnings are issued. They name
            unconstrained variables, such as `tau_log__`.
        idata_kwargs: It may have `log_likelihood` and `log_prior`, each a bool or a list of names,
            and `include_transformed`, `coords` and `dims`.
        model: A model of PyMC or Bambi.
        **others: PyMC's `target_accept`, `max_treedepth` and `nuts`, and the sampler's `device`,
            among others that docs/reference/pymc.md lists.
    """
    if isinstance(model, getattr(sys.modules.get("bambi"), "Model", ())):
        named = {name: value for name, value in locals().items() if name != "others"}
        return _sample_bambi(**named, **others)
    if not isinstance(draws, (int, np.integer)):
        raise TypeError(
            f"sample: received {type(draws).__name__} as the draws, expected an integer. A model "
            "goes in `model=`"
        )
    model = continuous_model(model)
    options = sampler_options(init, others)
    if chains is None and cores is not None:
        chains = max(cores, 2)
    progress = False if quiet else None if progressbar is None else bool(progressbar)
    given = {"warmup": tune, "chains": chains, "progress": progress}
    options |= {name: value for name, value in given.items() if value is not None}
    settings, seed = _DEFAULTS | options, seed_of(random_seed)

    centre, initial = _starts(model, initvals, settings["chains"], seed)
    if init.startswith("adapt"):  # These have no jitter.
        initial = dict.fromkeys(centre, 0.0) | initial
    # The sampler starts its chains within 2 of 0, and PyMC within 1 of its own point. A step size
    # or a mass matrix that is given is in the model's own units.
    scale = 1 if options.keys() & {"step_size", "inverse_mass"} else 0.5
    if initial:
        options["initial"] = {name: offsets / scale for name, offsets in initial.items()}
    density, results = log_density(model), Results(model, var_names, idata_kwargs or {})
    results.check(centre)

    def to_point(offsets: Point) -> Point:
        return {name: array(value) + scale * offsets[name] for name, value in centre.items()}

    options |= {"draws": draws, "seed": seed}
    fit = _run(model, lambda offsets: density(to_point(offsets)), centre, options)
    for text in fit.warnings if compute_convergence_checks and not quiet else ():
        warnings.warn(in_pymc_terms(text), mcmc.SamplingWarning, stacklevel=2)
    return results.tree(fit, to_point, settings["warmup"], settings["max_depth"])
