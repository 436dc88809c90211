"""What `pm.sample` returns, from a fit of the unconstrained values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pymc
import xarray
from pymc.backends import arviz as conversion

import tindra as td
from tindra import mcmc
from tindra.pymc._model import Point, translate
from tindra.pymc._rewrites import without_compilers

_OPTIONS = ("coords", "dims", "include_transformed", "log_likelihood", "log_prior")


def _chosen(variables: Sequence[Any], names: Any, option: str) -> list[Any]:
    """The variables that an option names, or all or none of them if it is a bool."""
    if names is None or isinstance(names, bool):
        return list(variables) if names else []
    wanted = [names] if isinstance(names, str) else list(names)
    known = [each.name for each in variables]
    if unknown := [name for name in wanted if name not in known]:
        raise ValueError(f"sample: received {unknown[0]!r} in {option}, expected some of {known}")
    return [each for each in variables if each.name in wanted]


class Results:
    """It is made before sampling, so that what it cannot do costs no run."""

    def __init__(self, model: Any, var_names: Any, options: Mapping[str, Any]) -> None:
        if unknown := [name for name in options if name not in _OPTIONS]:
            raise TypeError(f"sample: received {unknown[0]!r} in idata_kwargs, expected {_OPTIONS}")
        self._model = model
        coords, dims = conversion.coords_and_dims_for_inferencedata(model)
        self._coords = coords | dict(options.get("coords") or {})
        self._dims = dims | dict(options.get("dims") or {})
        with without_compilers():
            groups = {"posterior": self._posterior(var_names, options)}
            for group, variables in (
                ("log_likelihood", model.observed_RVs),
                ("log_prior", model.free_RVs),
            ):
                if chosen := _chosen(variables, options.get(group), group):
                    terms = model.logp(chosen, jacobian=False, sum=False)
                    groups[group] = {rv.name: x for rv, x in zip(chosen, terms, strict=True)}
        self._groups = groups
        self._functions = {name: translate(model, outputs) for name, outputs in groups.items()}

    def _posterior(self, var_names: Any, options: Mapping[str, Any]) -> dict[str, Any]:
        model = self._model
        named = model.free_RVs + model.deterministics
        free = [x for x in model.value_vars if x.name not in model.named_vars]
        if var_names is None:
            chosen = named + (free if options.get("include_transformed") else [])
        else:
            chosen = _chosen(named + free, var_names, "var_names")
        values = model.replace_rvs_by_values(chosen)
        return {each.name: value for each, value in zip(chosen, values, strict=True)}

    def check(self, point: Mapping[str, Any]) -> None:
        """Raises now what translating the results would raise after the run."""
        with td.default_float("float64"), td.device("cpu"):
            for function in self._functions.values():
                td.trace(function, dict(point))

    def _dataset(self, arrays: Mapping[str, Any], **options: Any) -> Any:
        return conversion.dict_to_dataset_drop_incompatible_coords(
            arrays, inference_library=pymc, coords=self._coords, dims=self._dims, **options
        )

    def _mapped(self, group: str, fit: mcmc.Fit, to_point: Callable[[Point], Point]) -> Any:
        # Transforms alone are less work than compiling them for a GPU.
        device = "cpu" if group == "posterior" and not self._model.deterministics else None
        values = fit.map(lambda draw: self._functions[group](to_point(draw)), device=device)
        types = {name: variable.type.dtype for name, variable in self._groups[group].items()}
        return {name: x.astype(types[name], copy=False) for name, x in values.items()}

    def tree(
        self, fit: mcmc.Fit, to_point: Callable[[Point], Point], tune: int, max_depth: int
    ) -> Any:
        attrs = {"sampling_time": fit.seconds, "tuning_steps": tune, "sampler": "tindra"}
        drawn = {"sample_dims": ["chain", "draw"], "check_conventions": False}
        groups = {
            group: self._dataset(
                self._mapped(group, fit, to_point),
                attrs=attrs if group == "posterior" else None,
                skip_event_dims=group != "posterior",
                **drawn,
            )
            for group in self._groups
        }
        stats = {name: values.copy() for name, values in fit.stats.items()}
        stats["reached_max_treedepth"] = stats["tree_depth"] >= max_depth
        groups["sample_stats"] = conversion.dict_to_dataset(
            stats, attrs=attrs, inference_library=pymc, **drawn
        )
        with without_compilers():
            observed = conversion.find_observations(self._model)
        constant = conversion.find_constants(self._model)
        for group, arrays in (("observed_data", observed), ("constant_data", constant)):
            if arrays:
                groups[group] = self._dataset(arrays, sample_dims=[])
        return xarray.DataTree.from_dict(groups)
