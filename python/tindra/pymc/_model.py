"""A PyMC model as functions of Tindra's arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc
from pymc.initial_point import make_initial_point_fn
from pytensor.graph.basic import Variable

import tindra as td

# Importing these registers their rules.
from tindra.pymc import _indexing, _inner_graphs, _linalg, _ode, _scan, _tensor_ops  # noqa: F401
from tindra.pymc._graph import evaluate
from tindra.pymc._rewrites import stabilised, without_compilers
from tindra.pymc._values import Stopped, array

Point = Mapping[str, td.Array]


def continuous_model(model: Any) -> Any:
    """The given model or the one in context, if NUTS can sample it."""
    if model is not None and not isinstance(model, pymc.Model):
        raise TypeError(f"tindra.pymc: received {type(model).__name__}, expected a PyMC model")
    model = pymc.modelcontext(model)
    if not model.free_RVs:
        raise ValueError("tindra.pymc: the model has no free variables, expected at least one")
    if discrete := [repr(model.values_to_rvs[x].name) for x in model.discrete_value_vars]:
        raise ValueError(
            f"tindra.pymc: NUTS cannot sample the discrete {', '.join(discrete)}. Sum discrete "
            "parameters out, as pm.Mixture does"
        )
    return model


def translate(model: Any, outputs: Mapping[str, Any]) -> Callable[[Point], dict[str, td.Array]]:
    """A function from the model's value variables, by name, to the variables of `outputs`."""
    inputs = model.value_vars
    with without_compilers():
        rewritten = stabilised(list(outputs.values()), model.check_bounds)

    def function(point: Point) -> dict[str, td.Array]:
        given = [(each, array(point[each.name], each.dtype)) for each in inputs]
        with without_compilers():
            results = dict(zip(outputs, evaluate(rewritten, given), strict=True))
        for name, value in results.items():
            if isinstance(value, Stopped):
                raise NotImplementedError(f"tindra.pymc: the length of {name!r} is not fixed")
        return {name: array(value) for name, value in results.items()}

    return function


def log_density(model: Any = None) -> Callable[[Point], td.Array]:
    """The log density of a PyMC `model`, or of the one in context, with its Jacobians.

    It takes a dict such as `model.initial_point()`, of unconstrained values, and computes in the
    default float. It works under `jit`, `grad` and `vmap`, and reads `pm.Data` when it is traced.
    """
    model = continuous_model(model)
    with without_compilers():
        function = translate(model, {"lp": model.logp()})
    return lambda point: function(point)["lp"]


def impossible_terms(model: Any, point: Mapping[str, Any]) -> list[str]:
    """A sentence for each variable whose log density is not finite at `point`."""
    names = _names(model.basic_RVs + model.potentials)
    with without_compilers():
        terms = dict(zip(names, model.logp(sum=False), strict=True))
    with td.default_float("float64"), td.device("cpu"):
        totals = {name: td.sum(x).item() for name, x in translate(model, terms)(point).items()}
    return [
        f"At the model's initial point, the log density of {name!r} is {total}."
        for name, total in totals.items()
        if not np.isfinite(total)
    ]


def _shaped(model: Any, shapes: Mapping[str, Any], key: Any, value: Any) -> Any:
    """An initial value with the shape of its variable, which may depend on the data."""
    name = getattr(key, "name", key)
    if name not in _names(model.free_RVs + model.value_vars):
        names = ", ".join(map(repr, _names(model.free_RVs)))
        raise ValueError(f"sample: received an initial value for {name!r}, expected one of {names}")
    if isinstance(value, (str, Variable)):
        return value
    shape = tuple(shapes[name])
    try:
        return np.broadcast_to(value, shape).astype(float)
    except ValueError:
        raise ValueError(
            f"sample: the initial value of {name!r} has shape {np.shape(value)}, expected {shape}"
        ) from None


def initial_point(model: Any, given: Mapping[Any, Any] | None, seed: int) -> dict[str, Any]:
    """Where PyMC starts before it adds its jitter, as unconstrained values by name."""
    with without_compilers(), np.errstate(all="ignore"):
        shapes = model.eval_rv_shapes() if given else {}
        shaped = {key: _shaped(model, shapes, key, value) for key, value in (given or {}).items()}
        values = make_initial_point_fn(model=model, overrides=shaped)(seed)
    point = dict(zip(_names(model.value_vars), values.values(), strict=True))
    for variable, value in zip(model.free_RVs, point.values(), strict=True):
        if not np.isfinite(value).all():
            raise ValueError(
                f"sample: the initial value of {variable.name!r} is not finite and strictly inside "
                "its support. Give another in `initvals`"
            )
    return point


def _names(variables: Sequence[Any]) -> list[str]:
    return [each.name for each in variables]
